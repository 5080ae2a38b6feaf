"""The sentences, table, plots and JSON summary of a detection result."""

from dataclasses import asdict
from typing import Any

from morphlab.detection.decisions import BONA_FIDE, MIN_FACE_WIDTH, Decision, Reason
from morphlab.detection.registry import DMAD, DMAD_BASELINE
from morphlab.experiments.results import DetectionResult, Reading
from morphlab.metrics.detection import DetectionScores
from morphlab.reporting.figure import Plot, Series
from morphlab.reporting.table import Table

DEFAULT_PREVALENCE = 1e-5
DETECTION_CAUTION = "A detector's decision is not evidence about anyone."
DMAD_CAVEAT = (
    "D-MAD's rates are optimistic if each subject's two photos are from one sitting, as London's are: "
    "a passport photo and a live photo are years apart."
)
_REPORTED_MORPH_KINDS = ("landmark", "turbo")
_REASON_TEXT = {
    Reason.UNCALIBRATED: "the weights file holds no calibration for this detector and matcher",
    Reason.TOO_SMALL: f"the face is under {MIN_FACE_WIDTH} px wide, which is too small to judge",
    Reason.TOO_SOFT: "the image is softer than any that the detector was calibrated on",
    Reason.TOO_NOISY: "the image is noisier or sharper than any that the detector was calibrated on",
    Reason.OUT_OF_RANGE: "the score is outside the range of the images that the detector was calibrated on",
    Reason.AMBIGUOUS: "both bona fide photos and morphs get scores like this one",
}
_SINGLE_IMAGE_TEXT = {
    Decision.MORPH: "the image looks like the morphs that this detector was calibrated on",
    Decision.BONA_FIDE: "this detector found no sign of morphing",
}
_DIFFERENTIAL_TEXT = {
    Decision.MORPH: "the face differs from the live photo as a morph, or another person, would",
    Decision.BONA_FIDE: "the face agrees with the live photo as another photo of that person would",
}


def describe_decision(reading: Reading) -> str:
    """Return one sentence that states the decision of `reading` and its basis."""
    texts = _DIFFERENTIAL_TEXT if reading.detector in (DMAD.name, DMAD_BASELINE.name) else _SINGLE_IMAGE_TEXT
    basis = _REASON_TEXT[reading.reason] if reading.reason else texts[reading.decision]
    return f"{reading.decision.capitalize()}: {basis}."


def describe_error_rates(reading: Reading) -> str:
    """Return one sentence with the measured error rates of `reading`, or "" if the detector is uncalibrated."""
    if not (rates := reading.rates):
        return ""
    conditions = "clean and degraded" if rates.includes_degraded else "all clean"
    return (
        f"Set for a BPCER of {100 * rates.target_bpcer:g}% and tested on {rates.bona_fide_count} bona fide photos and "
        f"{rates.morph_count} morphs of other subjects, {conditions}, it called {rates.bpcer:.1%} of the bona "
        f"fide photos morphs and {rates.apcer:.1%} of the morphs bona fide, and was inconclusive on "
        f"{rates.inconclusive_rate:.0%}."
    )


def describe_true_alarms(reading: Reading, prevalence: float = DEFAULT_PREVALENCE) -> str:
    """State how many alarms are true if the fraction `prevalence` of images are morphs, or "" if uncalibrated."""
    if not reading.rates:
        return ""
    fraction = reading.rates.compute_true_alarm_fraction(prevalence)
    if 0 < fraction < 0.1:
        finding = f"about 1 alarm in {float(f'{1 / fraction:.2g}'):,.0f} is true"
    else:
        finding = f"{fraction:.0%} of the alarms are true"
    return f"At one morph in {1 / prevalence:,.0f} images, {finding}."


def describe_detectors(result: DetectionResult) -> str:
    """Describe the detectors behind `result`, and the limits of their error rates."""
    differential = f"D-MAD: compact and {result.matcher}. {DMAD_CAVEAT} " * bool(result.request.live)
    return (
        f"S-MAD: {result.backbone}, trained on {result.trained_on}. {differential}The rates are from held-out subjects "
        f"of {result.dataset}, and may not hold for other cameras, retouched photos or other tools' morphs. "
        f"{DETECTION_CAUTION}"
    )


def describe_detection(result: DetectionResult) -> list[str]:
    """Return the leading detector's decision and error rates."""
    reading = result.leading_reading
    return list(filter(None, [describe_decision(reading), describe_error_rates(reading)]))


def create_detection_table(result: DetectionResult) -> Table:
    """Return each detector's decision, score and error rates, the leading detector first."""
    rows = []
    for reading in sorted(result.readings, key=lambda reading: reading is not result.leading_reading):
        rates = reading.rates
        rate_cells = (
            [f"{rate:.1%}" for rate in (rates.bpcer, rates.apcer, rates.inconclusive_rate)]
            if rates
            else ["not measured"] * 3
        )
        decision = f"{reading.decision} ({reading.reason})" if reading.reason else str(reading.decision)
        rows.append([reading.label, decision, f"{reading.score:.2f}", *rate_cells])
    header = ["Detector", "Decision", "Score", "Bona fide called morph", "Morphs called bona fide", "Inconclusive"]
    title = f"Decisions at a BPCER of {100 * result.request.bpcer:g}%, and each detector's measured error rates"
    return Table(title, header, rows, describe_detectors(result))


def create_reading_plot(reading: Reading) -> Plot:
    """Plot the histograms of the held-out scores, and mark the score of `reading` and the threshold for a morph."""
    series = [Series("bona fide", reading.held_out[BONA_FIDE])]
    series += [Series(f"{kind} morphs", reading.held_out[kind]) for kind in _list_morph_kinds(reading)]
    marks = {"input": reading.score} | ({"threshold": reading.rule.morph_threshold} if reading.rule else {})
    x_label = "Score (higher is more like a morph)"
    return Plot(reading.label, x_label, "Held-out images, %", series, "histogram", x_marks=marks)


def summarize_detection(result: DetectionResult) -> dict[str, Any]:
    """Return the leading detector's decision, and every reading."""
    readings = list(map(summarize_reading, result.readings))
    return {"decision": result.decision, "readings": readings, "note": describe_detectors(result)}


def summarize_reading(reading: Reading) -> dict[str, Any]:
    """Return the decision and score of `reading`, with the BPCER and each kind of morph's APCER at that score."""
    summary = {
        "detector": reading.detector,
        "decision": reading.decision,
        "reason": reading.reason,
        "sentence": describe_decision(reading),
        "error_rates": asdict(reading.rates) if reading.rates else None,
        "score": reading.score,
        "genuine_scored_higher": None,
    }
    morphs = {}
    for kind in _list_morph_kinds(reading):
        scores = DetectionScores(reading.held_out[BONA_FIDE], reading.held_out[kind])
        summary["genuine_scored_higher"], apcer = scores.compute_error_rates(reading.score)
        morphs[kind] = {"scored_lower": apcer, "eer": scores.eer}
    return {**summary, "morphs": morphs}


def _list_morph_kinds(reading: Reading) -> list[str]:
    return [kind for kind in _REPORTED_MORPH_KINDS if kind in reading.held_out]
