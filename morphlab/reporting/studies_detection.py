"""A detection study as tables of decisions and error rates, and DET curves."""

from collections.abc import Sequence

from morphlab.detection.decisions import (
    BONA_FIDE,
    BONA_FIDE_KINDS,
    DEFAULT_BPCER,
    OTHER_SOURCE,
    Decision,
    DecisionRule,
    DetectorCalibration,
    Measurement,
    select_morphs,
)
from morphlab.detection.degradations import CLEAN
from morphlab.detection.registry import DETECTORS, SMAD
from morphlab.evaluation.detection import ALL_ATTACKS, DETECTION_RESULTS_FORMAT, DetectionResults, ScoresByKind
from morphlab.evaluation.detection_attacks import LANDMARK, PAPER_PRESETS
from morphlab.evaluation.tabular_results import format_percent
from morphlab.metrics.detection import BPCER_TARGETS, DetectionScores
from morphlab.reporting.detection import DMAD_CAVEAT
from morphlab.reporting.figure import Plot, Series
from morphlab.reporting.studies_report import StudyReport
from morphlab.reporting.table import Table

# Table VIII's EER in percent. Its set A is three kinds of landmark morph; its set C is OpenCV, MIPGAN-II and DiM-C.
_PAPER_EER = {
    "landmark": {"landmark": 0, "dim-a": 34.31, "dim-c": 27.94, "fast-dim": 46.57, "fast-dim-ode": 39.71},
    "landmark + dim-c": {"landmark": 0, "dim-a": 0.98, "dim-c": 0, "fast-dim": 1.47, "fast-dim-ode": 2.45},
}
# The conditions in which S-MAD has a target, and the targets.
_BPCER_CONDITIONS = (CLEAN, "blur 0.6 px", "blur 1 px", "JPEG 50", "100 px face", "webcam noise")
_APCER_CONDITIONS = (CLEAN, "grain", "sharpened", "JPEG 50")
_MAX_BPCER, _MAX_APCER, _MIN_DECISION_RATE = 0.05, 0.1, 0.8
_DECISION_HEADER = "morph / inconclusive / bona fide"


def create_detection_report(results: DetectionResults) -> StudyReport:
    """Return the tables by condition, by attack, by left-out attack and of Table VIII. Missed targets are warnings."""
    labels = {ALL_ATTACKS: SMAD.label} | ({results.baseline: f"S-MAD, {results.baseline}"} if results.baseline else {})
    labels |= {detector.name: detector.label for detector in DETECTORS if detector.name in results.differential}
    counts = ", ".join(f"{count} {split}" for split, count in results.subject_counts.items())
    description = (
        f"Subjects: {counts}; {len(results.skipped)} inputs skipped. Thresholds are set on the calibration subjects "
        f"for a BPCER of {DEFAULT_BPCER:.0%}, and every rate is measured on the test subjects. "
        f"Backbone: {results.backbone}. Matcher: {results.matcher}." + f" {DMAD_CAVEAT}" * bool(results.differential)
    )
    tables = [_create_condition_table(label, results.calibrations[name]) for name, label in labels.items()]
    tables.insert(1, _create_attack_table(results.calibrations[ALL_ATTACKS]))
    tables += [_create_left_out_table(results), _create_paper_table(results)]
    tables.append(Table("Skipped", ["Reason"], [[reason] for reason in results.skipped]))
    scores = results.single | results.differential
    plots = [_create_det_plot(label, scores[name]) for name, label in labels.items()]
    warnings = _list_missed_targets(results.calibrations[ALL_ATTACKS])
    tables = [table for table in tables if table.rows]
    return StudyReport(results, DETECTION_RESULTS_FORMAT, "Detection study", description, tables, plots, warnings)


def _select_attacks(kinds: dict[str, list[Measurement]]) -> list[Measurement]:
    """Return the morphs of the attacks that are tested in every condition, so that the conditions are comparable."""
    return select_morphs([{kind: group for kind, group in kinds.items() if kind not in PAPER_PRESETS}])


def _list_missed_targets(calibration: DetectorCalibration) -> list[str]:
    rule, test, misses = calibration.create_rule(), calibration.test, []
    for condition in _BPCER_CONDITIONS:
        if (rate := rule.compute_decision_rates(test[condition][BONA_FIDE])[Decision.MORPH]) > _MAX_BPCER:
            misses.append(f"BPCER ({condition}) is {rate:.1%}, above {_MAX_BPCER:.0%}")
    for condition in _APCER_CONDITIONS:
        if (rate := rule.compute_decision_rates(_select_attacks(test[condition]))[Decision.BONA_FIDE]) > _MAX_APCER:
            misses.append(f"APCER ({condition}) is {rate:.1%}, above {_MAX_APCER:.0%}")
    for name, group in (("bona fide photos", test[CLEAN][BONA_FIDE]), ("morphs", _select_attacks(test[CLEAN]))):
        if (rate := 1 - rule.compute_decision_rates(group)[Decision.INCONCLUSIVE]) < _MIN_DECISION_RATE:
            misses.append(f"{rate:.1%} of clean {name} get a decision, under {_MIN_DECISION_RATE:.0%}")
    return [f"S-MAD misses a target: {miss}." for miss in misses]


def _format_decisions(rule: DecisionRule, measurements: list[Measurement] | None) -> str:
    if not measurements:
        return "n/a"
    rates = rule.compute_decision_rates(measurements)
    return " / ".join(format_percent(rates[key]) for key in (Decision.MORPH, Decision.INCONCLUSIVE, Decision.BONA_FIDE))


def _to_scores(bona_fide: Sequence[Measurement], morphs: Sequence[Measurement]) -> DetectionScores:
    return DetectionScores([item.score for item in bona_fide], [item.score for item in morphs])


def _create_condition_table(label: str, calibration: DetectorCalibration) -> Table:
    rule, clean = calibration.create_rule(), calibration.test[CLEAN]
    sources = {kind: name for kind, name in ((BONA_FIDE, "Bona fide"), (OTHER_SOURCE, "Other source")) if kind in clean}
    rows = [
        [
            condition,
            *(_format_decisions(rule, kinds[kind]) for kind in sources),
            _format_decisions(rule, _select_attacks(kinds)),
            format_percent(_to_scores(kinds[BONA_FIDE], _select_attacks(kinds)).eer),
        ]
        for condition, kinds in calibration.test.items()
    ]
    counts = [f"{name}: {len(clean[kind])} photos." for kind, name in sources.items()]
    note = " ".join([*counts, f"Morphs: {len(_select_attacks(clean))}."])
    return Table(f"{label}: % {_DECISION_HEADER}", ["Condition", *sources.values(), "Morphs", "EER"], rows, note)


def _create_attack_rows(calibration: DetectorCalibration, kinds: Sequence[str]) -> list[list[str]]:
    rule, clean = calibration.create_rule(), calibration.test[CLEAN]
    return [
        [
            kind,
            format_percent(_to_scores(clean[BONA_FIDE], clean[kind]).eer),
            _format_decisions(rule, clean[kind]),
            _format_decisions(
                rule, [item for name, row in calibration.test.items() if name != CLEAN for item in row.get(kind, [])]
            ),
        ]
        for kind in kinds
        if kind in clean
    ]


def _create_attack_table(calibration: DetectorCalibration) -> Table:
    clean = calibration.test[CLEAN]
    rows = _create_attack_rows(calibration, [kind for kind in clean if kind not in BONA_FIDE_KINDS])
    targets = [bpcer for bpcer in BPCER_TARGETS if bpcer * len(clean[BONA_FIDE]) >= 1]
    for row in rows:
        row += map(format_percent, map(_to_scores(clean[BONA_FIDE], clean[row[0]]).compute_apcer, targets))
    header = ["Attack", "Clean EER", "Clean", "Degraded", *(f"Clean APCER at {bpcer:.1%} BPCER" for bpcer in targets)]
    return Table(f"S-MAD by attack: % {_DECISION_HEADER}", header, rows)


def _create_left_out_table(results: DetectionResults) -> Table:
    rows = []
    for name, kinds in results.left_out.items():
        measured = results.calibrations[name]
        # An attack that is unknown in training is unknown in calibration too.
        known = {
            condition: {kind: group for kind, group in row.items() if kind not in kinds}
            for condition, row in measured.calibration.items()
        }
        calibration = measured.model_copy(update={"calibration": known})
        bona_fide = _format_decisions(calibration.create_rule(), measured.test[CLEAN][BONA_FIDE])
        rows += [[name, *row, bona_fide] for row in _create_attack_rows(calibration, kinds)]
    header = ["Trained on", "Tested on", "Clean EER", "Clean", "Degraded", "Clean bona fide"]
    return Table(f"Attacks left out of training and calibration: % {_DECISION_HEADER}", header, rows)


def _create_paper_table(results: DetectionResults) -> Table:
    kinds = (LANDMARK, *PAPER_PRESETS)
    rows = [
        [
            name,
            *(
                f"{format_percent(DetectionScores(scores[BONA_FIDE], scores[kind]).eer)} ({paper_eer[kind]})"
                for kind in kinds
            ),
        ]
        for name, paper_eer in _PAPER_EER.items()
        if (scores := results.single.get(name))
    ]
    note = f"Unregistered morphs of {results.model}. In brackets: the paper's, for SE-ResNeXt101 and DiffAE."
    return Table("Fast-DiM's Table VIII: EER, %", ["Trained on", *kinds], rows, note)


def _create_det_plot(title: str, scores: ScoresByKind) -> Plot:
    curves = {
        kind: 100 * DetectionScores(scores[BONA_FIDE], morph_scores).compute_det_curve()
        for kind, morph_scores in scores.items()
        if kind not in (*BONA_FIDE_KINDS, *PAPER_PRESETS)
    }
    series = [Series(kind, curve[:, 1].tolist(), curve[:, 0].tolist()) for kind, curve in curves.items()]
    x_label, y_label = "APCER: morphs classified as bona fide, %", "BPCER: bona fide classified as morphs, %"
    return Plot(title, x_label, y_label, series, "curves", "probit", "probit")
