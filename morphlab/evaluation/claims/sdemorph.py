"""The claims of SDeMorph (arXiv 2308.11442), which are evaluated from the results of `assess demorpher`."""

from functools import partial

from morphlab.evaluation.claims.measures import Statistic, create_apcer_measure, create_restoration_measure
from morphlab.evaluation.claims.rules import MARGIN_POINTS, Bound, Claim, Demonstration
from morphlab.evaluation.demorphing_trials import (
    DEMORPHER,
    GALLERY_LOOKUP,
    INPUT_TWICE,
    TRAINING_SUBJECTS,
    UNSEEN_SUBJECTS,
)
from morphlab.morphing.presets import PRESETS

# Restoration accuracy of the two subjects on AMSL and on MorDIFF, and APCER on AMSL, in percent.
_LANDMARK_ACCURACY, _DIFFUSION_ACCURACY, _APCER = (97.70, 97.24), (78.0, 74.0), 2.08
_LANDMARK_DEMONSTRATION = Demonstration("demorph", (PRESETS["landmark"],), "sdemorph")

_create_claim = partial(
    Claim,
    missing_reason="The de-morphing results lack this. Give those of `morphlab assess demorpher --strangers` to "
    "`morphlab claims --demorphing`.",
)


def _create_rate(label: str, method: str, attack: str | None, group: str = TRAINING_SUBJECTS) -> Statistic:
    return Statistic(label, "percent", (create_restoration_measure(method, attack, group),))


def _create_unseen_gain(label: str, method: str) -> Statistic:
    measures = (create_restoration_measure(name, "landmark", UNSEEN_SUBJECTS) for name in (method, INPUT_TWICE))
    return Statistic(label, "points", tuple(measures))


CLAIMS = (
    *(
        _create_claim(
            f"restoration-{kind}",
            "SDeMorph, section 4.3",
            f"SDeMorph restores both subjects of a {kind} morph",
            accuracy,
            Demonstration("demorph", (PRESETS[preset],), "sdemorph"),
            _create_rate("Training subjects restored", DEMORPHER, preset),
            Bound(min(accuracy) - MARGIN_POINTS),
            _create_rate("The morph twice", INPUT_TWICE, preset),
        )
        for kind, preset, accuracy in (
            ("landmark", "landmark", _LANDMARK_ACCURACY),
            ("diffusion", "turbo", _DIFFUSION_ACCURACY),
        )
    ),
    _create_claim(
        "lookup",
        "SDeMorph, implied by section 4.1",
        "SDeMorph's protocol cannot be solved by a lookup",
        "Not measured",
        Demonstration("demorph", (PRESETS["landmark"],), "gallery"),
        _create_rate("Restored by a lookup", GALLERY_LOOKUP, "landmark"),
        Bound(min(_LANDMARK_ACCURACY) - MARGIN_POINTS, is_upper=True),
        _create_rate("The lookup on unseen subjects", GALLERY_LOOKUP, "landmark", UNSEEN_SUBJECTS),
        refutation="A lookup solves the protocol.",
    ),
    _create_claim(
        "unseen-subjects",
        "SDeMorph, implied by the abstract",
        "SDeMorph restores subjects that it was not trained on",
        "Not measured",
        _LANDMARK_DEMONSTRATION,
        _create_unseen_gain("Gain over the morph twice", DEMORPHER),
        Bound(MARGIN_POINTS),
        _create_unseen_gain("The lookup instead", GALLERY_LOOKUP),
    ),
    _create_claim(
        "bona-fide",
        "SDeMorph, Figure 5",
        "SDeMorph returns a bona fide photo twice",
        "Histograms only",
        Demonstration("demorph", (), "sdemorph"),
        _create_rate("Both outputs match", DEMORPHER, None),
        Bound(100 - MARGIN_POINTS),
        _create_rate("The lookup instead", GALLERY_LOOKUP, None),
    ),
    _create_claim(
        "demorphing-detection",
        "SDeMorph, section 4.3",
        "SDeMorph's two outputs reveal a landmark morph",
        (_APCER,),
        _LANDMARK_DEMONSTRATION,
        Statistic("APCER at 5% BPCER", "percent", (create_apcer_measure(DEMORPHER, "landmark"),)),
        Bound(_APCER + MARGIN_POINTS, is_upper=True),
        Statistic("The lookup instead", "percent", (create_apcer_measure(GALLERY_LOOKUP, "landmark"),)),
    ),
)
