"""The detection pipeline: every applicable detector's score and decision for one image."""

from dataclasses import replace

from morphlab.detection.decisions import Decision, Measurement, Reason
from morphlab.detection.degradations import Degradation
from morphlab.detection.registry import DETECTORS, DetectorInput
from morphlab.experiments.requests import DetectRequest
from morphlab.experiments.results import DetectionResult, Reading
from morphlab.metrics.image_quality import compute_laplacian_energy
from morphlab.tasks import Task


def run_detection(request: DetectRequest, inputs: DetectorInput) -> Task[DetectionResult]:
    """Degrade the image as `request` specifies, and run the registered detectors. `inputs` holds the aligned faces."""
    smad, scorer, readings = inputs.load_smad(), inputs.scorer, list[Reading]()
    metadata = smad.metadata
    degradation = Degradation(blur=request.blur, print_scan=request.print_scan, jpeg_quality=request.jpeg_quality)
    face = degradation.apply_to_face(inputs.face)
    # D-MAD's thresholds hold only for the matcher that they were calibrated with.
    matchers = {matcher.name: matcher for matcher in (scorer.dlib_matcher, *scorer.matchers)}
    matcher = matchers.get(metadata.matcher or "", scorer.primary_matcher)
    inputs, sharpness = replace(inputs, face=face, matcher=matcher), compute_laplacian_energy(face.pixels)
    for spec in DETECTORS:
        if spec.needs_live and not inputs.live:
            continue
        score = yield from spec.compute_score(inputs)
        decision, rule, rates = (Decision.INCONCLUSIVE, Reason.UNCALIBRATED), None, None
        calibration = metadata.calibrations.get(spec.name)
        if calibration and (matcher.name == metadata.matcher or not spec.needs_live):
            rule, rates = calibration.create_rule(request.bpcer), calibration.compute_error_rates(request.bpcer)
            if not rule.sharpness_range and readings and (smad_rule := readings[0].rule):
                rule = replace(rule, sharpness_range=smad_rule.sharpness_range)
        outcome = rule.classify(Measurement(score, sharpness), face.width_in_photo) if rule else decision
        readings.append(
            Reading(spec.name, spec.label, score, metadata.scores.get(spec.name, {}), *outcome, rule, rates)
        )
    return DetectionResult(
        request,
        face.image,
        smad.compute_logit_map(face.pixels),
        tuple(readings),
        metadata.backbone,
        metadata.trained_on,
        metadata.source,
        matcher.name,
    )
