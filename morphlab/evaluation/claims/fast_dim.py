"""The claims of Fast-DiM (arXiv 2310.09484)."""

import math
from collections.abc import Callable
from itertools import pairwise

from morphlab.diffusion.schedule import TIMESTEPS, NoiseLevel, get_noise_level
from morphlab.evaluation.claims.measures import (
    Calculation,
    Evidence,
    Statistic,
    Unit,
    create_match_measure,
    create_mse_measure,
    create_sharpness_measure,
)
from morphlab.evaluation.claims.rules import (
    MARGIN_FACTOR,
    MARGIN_POINTS,
    Bound,
    Claim,
    Demonstration,
    Precondition,
    create_effect_bound,
)
from morphlab.experiments import paper
from morphlab.experiments.paper import PaperRow
from morphlab.models.registry import MODELS
from morphlab.morphing.presets import PRESETS

_DDIM_100, _DPM_50, _DPM_20 = paper.SAMPLERS.rows
_WHITE_NOISE, *_, _LOW_NOISE = paper.NOISE.rows
_LANDMARK, _DIM_A, _DIM_C, _FAST_DIM, _FAST_DIM_ODE = paper.ATTACKS.rows
_AVERAGE = PRESETS["average"]
# Far above float64 rounding, and far below the difference between any two distinct step rules.
_FORMULA_TOLERANCE = 1e-9


def _compute_equation_9(source: NoiseLevel, target: NoiseLevel) -> float:
    """Return the coefficient of the predicted x0. That of x_t is the ratio of the sigmas in both equations."""
    return target.sigma / source.sigma * source.alpha * math.expm1(target.log_snr - source.log_snr)


def _compute_equation_11(source: NoiseLevel, target: NoiseLevel) -> float:
    return -target.alpha * math.expm1(source.log_snr - target.log_snr)


def _compute_altered_equation_11(source: NoiseLevel, target: NoiseLevel) -> float:
    return -source.alpha * math.expm1(source.log_snr - target.log_snr)


def _compute_largest_difference(equation: Callable[[NoiseLevel, NoiseLevel], float]) -> float:
    steps = pairwise(map(get_noise_level, range(TIMESTEPS)))
    return max(abs(_compute_equation_9(*step) - equation(*step)) for step in steps)


def _compute_nfe_reduction(row: PaperRow) -> float:
    return 100 * (1 - row.settings.forward_steps / _FAST_DIM.settings.forward_steps)


def _require_learned_z(evidence: Evidence) -> str | None:
    return "This model's z is a thumbnail of the face, not a learned code." * evidence.results.model.is_compact or None


def _require_paper_setup(evidence: Evidence) -> str | None:
    options = evidence.results.options
    is_paper_network = options and any(spec.is_paper_network and spec.name == options.architecture for spec in MODELS)
    has_matchers = evidence.thresholds.keys() == {name.lower() for name in paper.MATCHERS}
    return None if is_paper_network and has_matchers else "An absolute rate needs the paper's network and matchers."


def _compare_mmpmr(label: str, first: PaperRow, second: PaperRow, unit: Unit = "points") -> Statistic:
    return Statistic(label, unit, (create_match_measure(first.settings), create_match_measure(second.settings)))


def _get_paper_values(first: PaperRow, second: PaperRow, unit: Unit = "points") -> tuple[float, ...]:
    return tuple(a / b if unit == "ratio" else a - b for a, b in zip(first.mmpmr, second.mmpmr, strict=True))


def _create_equivalence_claim(name: str, table: str, statement: str, cheap: PaperRow, costly: PaperRow) -> Claim:
    """A study in which x_T has no effect on the MMPMR cannot show that its solver has none, hence the control."""
    return Claim(
        name,
        f"Fast-DiM, {table}",
        statement,
        _get_paper_values(cheap, costly),
        Demonstration("compare", (costly.settings, cheap.settings)),
        _compare_mmpmr("Change in MMPMR", cheap, costly),
        Bound(-MARGIN_POINTS),
        _compare_mmpmr("White noise as x_T", _WHITE_NOISE, costly),
        Bound(-MARGIN_POINTS, is_upper=True),
    )


def _create_effect_claim(
    name: str,
    table: str,
    statement: str,
    rows: tuple[PaperRow, PaperRow],
    unit: Unit = "points",
    precondition: Precondition | None = _require_learned_z,
) -> Claim:
    first, second = rows
    paper_values, is_noise = _get_paper_values(first, second, unit), first.settings.method == "noise"
    control_measures = create_match_measure(_AVERAGE), create_match_measure(second.settings)
    return Claim(
        name,
        f"Fast-DiM, {table}",
        statement,
        paper_values,
        Demonstration("noise" if is_noise else "compare", (first.settings, second.settings)[: 1 if is_noise else 2]),
        _compare_mmpmr("Ratio of MMPMR" if unit == "ratio" else "Difference in MMPMR", first, second, unit),
        create_effect_bound(paper_values, float(unit == "ratio")),
        Statistic("Pixel average instead", unit, control_measures),
        precondition=precondition,
    )


def _create_reconstruction_claim(name: str, statement: str, solver: str, steps: int, is_effect: bool) -> Claim:
    paper_values, reference = (paper.MSE[solver][steps] / paper.MSE["diffae"][250],), create_mse_measure("diffae", 250)
    return Claim(
        name,
        "Fast-DiM, Table IV",
        statement,
        paper_values,
        Demonstration("reconstruction"),
        Statistic("Ratio of MSE", "ratio", (create_mse_measure(solver, steps), reference)),
        create_effect_bound(paper_values, 1) if is_effect else Bound(MARGIN_FACTOR, is_upper=True),
        Statistic("DiffAE in 20 steps", "ratio", (create_mse_measure("diffae", 20), reference)),
        Bound(MARGIN_FACTOR),
    )


CLAIMS = (
    _create_equivalence_claim(
        "sampler-50", "Table II", "50 steps of DPM++ 2M morph as well as 100 of DDIM", _DPM_50, _DDIM_100
    ),
    _create_equivalence_claim("sampler-20", "Table II", "20 steps of DPM++ 2M lose only a little", _DPM_20, _DDIM_100),
    _create_equivalence_claim(
        "encoder-100", "Table V", "Encoding in 100 DDIM steps loses only a little", _FAST_DIM_ODE, _FAST_DIM
    ),
    Claim(
        "encoder-nfe",
        "Fast-DiM, abstract",
        "Encoding needs 85% fewer NFE",
        (85,),
        Demonstration("compare", (_FAST_DIM.settings, _FAST_DIM_ODE.settings)),
        Calculation("From 250 steps to 100", "percent", lambda: _compute_nfe_reduction(_FAST_DIM_ODE)),
        Bound(85 - MARGIN_POINTS),
        Calculation("To 50, its fewest", "percent", lambda: _compute_nfe_reduction(paper.ENCODERS.rows[-1])),
    ),
    Claim(
        "equations",
        "Fast-DiM, section IV-C",
        "Equations 9 and 11 are different solvers",
        "No figure",
        Demonstration(
            "compare",
            (
                _FAST_DIM_ODE.settings.replace(forward_solver="diffae", clamp=False, stride=False, jump=False),
                _FAST_DIM_ODE.settings,
            ),
        ),
        Calculation("Largest gap in a coefficient", "error", lambda: _compute_largest_difference(_compute_equation_11)),
        Bound(_FORMULA_TOLERANCE),
        Calculation("One index altered", "error", lambda: _compute_largest_difference(_compute_altered_equation_11)),
        refutation="They are one formula.",
    ),
    _create_reconstruction_claim(
        "reconstruction-ddim", "In 250 steps, DDIM reconstructs far better than DiffAE's solver", "ddim", 250, True
    ),
    _create_reconstruction_claim(
        "reconstruction-dpm", "DPM++ 2M reconstructs as well in 50 steps as DiffAE's in 250", "dpm++2m", 50, False
    ),
    Claim(
        "sharpness",
        "Fast-DiM, Figure 5",
        "Encoding with DDIM gives sharper morphs",
        "By eye",
        Demonstration("compare", (_FAST_DIM.settings, _FAST_DIM_ODE.settings)),
        Statistic(
            "Ratio of Laplacian energy",
            "ratio",
            (create_sharpness_measure(_FAST_DIM_ODE.settings), create_sharpness_measure(_FAST_DIM.settings)),
        ),
        Bound(MARGIN_FACTOR),
        Statistic(
            "Changing the sampler instead",
            "ratio",
            (create_sharpness_measure(_DIM_A.settings), create_sharpness_measure(_FAST_DIM.settings)),
        ),
    ),
    _create_effect_claim(
        "white-noise", "Table III", "White noise cannot replace the encoded x_T", (_WHITE_NOISE, _FAST_DIM), "ratio"
    ),
    _create_effect_claim(
        "noise-level", "Table III", "Noise level 0.3 does better than 1.0", (_LOW_NOISE, _WHITE_NOISE)
    ),
    _create_effect_claim("pre-morph", "Table VI", "DiM-A does better than DiM-C", (_DIM_A, _DIM_C)),
    _create_effect_claim(
        "landmark", "Table VI", "Landmark morphs do better than DiM-A", (_LANDMARK, _DIM_A), precondition=None
    ),
    Claim(
        "attack-potential",
        "Fast-DiM, Table VII",
        "Most Fast-DiM-ode morphs pass all three matchers",
        paper.MAP["fast-dim-ode"][-1:],
        Demonstration("morph", (_FAST_DIM_ODE.settings,)),
        Statistic("Pass all our matchers", "percent", (create_match_measure(_FAST_DIM_ODE.settings, True),)),
        Bound(paper.MAP["fast-dim-ode"][-1] - MARGIN_POINTS),
        Statistic("Pixel average", "percent", (create_match_measure(_AVERAGE, True),)),
        precondition=_require_paper_setup,
    ),
    Claim(
        "gan",
        "Fast-DiM, Table VI",
        "Fast-DiM does better than MIPGAN",
        "MMPMR 90.18 to 93.05%, against 65.24 to 77.51%",
        Demonstration("compare", (_LANDMARK.settings, _FAST_DIM.settings)),
        missing_reason="morphlab has no GAN. `morphlab study --morphs` scores MIPGAN's images if you have them.",
    ),
    Claim(
        "detection",
        "Fast-DiM, Table VIII",
        "A detector misses Fast-DiM unless it was trained on DiM",
        "EER 46.57%, against 1.47%",
        Demonstration("detect", (_FAST_DIM.settings,)),
        missing_reason="It needs the paper's detector and GAN morphs. `morphlab assess detector` measures ours.",
    ),
)
