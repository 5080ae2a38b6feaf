"""Applies each claim's rule to a study, using only its stored records."""

from pathlib import Path

from morphlab.errors import InputError
from morphlab.evaluation.claims import fast_dim, sdemorph
from morphlab.evaluation.claims.measures import Evidence
from morphlab.evaluation.claims.results import ClaimResult, Estimate, Verdict
from morphlab.evaluation.claims.rules import MIN_SUBJECT_COUNT, Bound, Claim
from morphlab.evaluation.store import StudyStore
from morphlab.evaluation.study_records import FACES, PAIRS, FaceRecord, PairRecord
from morphlab.evaluation.study_results import StudyResults, aggregate_pairs, read_study_results
from morphlab.evaluation.tabular_results import TABULAR_RESULTS_FORMAT, TabularResults
from morphlab.io.paths import to_printable

CLAIMS = {claim.name: claim for claim in (*fast_dim.CLAIMS, *sdemorph.CLAIMS)}


def evaluate_claims(evidence: Evidence) -> tuple[ClaimResult, ...]:
    """Return the verdict on every claim of both papers."""
    results = []
    for claim in CLAIMS.values():
        ours, control = (item.estimate(evidence) if item else None for item in (claim.ours, claim.control))
        verdict, reason = _apply_rule(claim, evidence, ours, control)
        results.append(ClaimResult(name=claim.name, verdict=verdict, reason=reason, ours=ours, control=control))
    return tuple(results)


def evaluate_stored_study(directory: Path, demorphing: Path | None = None) -> StudyResults:
    """Evaluate the claims from a finished study's records. No model, matcher or photo is read.

    Args:
        directory: The output directory of `morphlab study`.
        demorphing: The results.json of `morphlab assess demorpher`, or its directory.

    Returns:
        The study's results, with `claims` and the scores of each pair.

    Raises:
        InputError: A file is missing or invalid, or the records are not those of the directory's results.json.
    """
    results, store = read_study_results(directory), StudyStore(directory)
    pairs, faces = store.read_all(PAIRS, PairRecord), store.read_all(FACES, FaceRecord)
    morphs = [pair.morphs for pair in pairs if pair.morphs]
    if len(morphs) != results.pair_count or any(
        {name: morph.scores.keys() for name, morph in item.items()}
        != dict.fromkeys(results.attacks, results.matchers.keys())
        for item in morphs
    ):
        raise InputError(
            f"{to_printable(directory)} must hold the records of the {results.pair_count} pairs in its results.json, "
            f"with the same attacks and matchers; found {len(morphs)} in {PAIRS}/."
        )
    settings = {name: attack.settings for name, attack in results.attacks.items()}
    results = results.model_copy(update=aggregate_pairs(pairs, settings, results.matchers))
    evidence = Evidence(results, pairs, faces, _read_demorphing_results(demorphing).conditions if demorphing else ())
    return results.model_copy(update={"claims": evaluate_claims(evidence)})


def _read_demorphing_results(path: Path) -> TabularResults:
    results = TABULAR_RESULTS_FORMAT.read(path / "results.json" if path.is_dir() else path, TabularResults)
    if not results.conditions:
        raise InputError(f"{to_printable(path)} has no key `conditions`. Run `morphlab assess demorpher` again.")
    return results


def _apply_rule(
    claim: Claim, evidence: Evidence, ours: Estimate | None, control: Estimate | None
) -> tuple[Verdict, str]:
    if claim.precondition and (reason := claim.precondition(evidence)):
        return Verdict.UNTESTABLE, reason
    if ours is None:
        return Verdict.UNTESTABLE, claim.missing_reason
    if ours.interval and ours.subject_count < MIN_SUBJECT_COUNT:
        return Verdict.UNTESTABLE, f"It needs {MIN_SUBJECT_COUNT} subjects; the study has {ours.subject_count}."
    subject = "Our whole interval" if ours.interval else "Our value"
    if (end_count := _count_ends_within(claim.bound, ours)) == 0:
        return Verdict.NOT_REPRODUCED, f"{subject} contradicts the claim."
    if end_count == 1:
        return Verdict.UNTESTABLE, "Undecided: our interval contains the bound. More subjects would narrow it."
    if claim.control_bound and not (control and _count_ends_within(claim.control_bound, control) == 2):
        return Verdict.UNTESTABLE, "The control shows no clear effect, so this study could miss a difference."
    return Verdict.REPRODUCED, f"{subject} supports the claim."


def _count_ends_within(bound: Bound, estimate: Estimate) -> int:
    return sum(map(bound.contains, estimate.interval or (estimate.value, estimate.value)))
