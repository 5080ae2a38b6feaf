"""The sentences that state what a result shows. Each is derived from the result's own numbers."""

from morphlab.demorphing.registry import DEMORPHERS
from morphlab.experiments import results
from morphlab.reporting import labels
from morphlab.reporting.detection import describe_detection
from morphlab.reporting.identity import describe_identity
from morphlab.reporting.table import format_number

DEMORPHING_CAUTION = "A de-morphed face is not evidence about anyone."


def describe_result(result: results.Result) -> list[str]:
    """Return the status lines of `result` or of its preview. Some results need none."""
    match result:
        case results.GeneratedImage(record=record):
            model = f"{record['model']} on {record['device']}" if record["model"] else "no model"
            return [f"{labels.label_result(result)}, {model}, {result.nfe} NFE, {result.seconds:.2f} s"]
        case results.BlendSweepResult():
            if all(score.threshold is None for score in result.morphs[0].scores):
                return ["No matcher is calibrated, so there is no verdict."]
            spans = " and ".join(f"from {low:.2f} to {high:.2f}" for low, high in result.matching_ranges)
            return [f"Both subjects match at blends {spans}." if spans else "No blend matches both subjects."]
        case results.CompareResult():
            return [labels.format_distance(distance) for distance in result.distances[:1]]
        case results.IdentityResult():
            return describe_identity(result)
        case results.NoiseResult():
            return [f"{result.injected.nfe} NFE, against {result.encoded.nfe} with encoding"]
        case results.DemorphResult():
            return _describe_reference(result) if result.request.reference else _describe_separation(result)
        case results.DetectionResult():
            return describe_detection(result)
    return []


def _describe_reference(result: results.DemorphResult) -> list[str]:
    output_similarity, input_similarity = (row[0] for row in result.similarities)
    lines = [
        f"The reference is subtracted with weight {result.request.strength:g}, in shape and in the (z, x_T) of "
        f"{result.record['model']}."
    ]
    if (input_similarity or 0) <= result.threshold:
        similarity = format_number(input_similarity, missing="undefined")
        lines.append(
            f"The reference does not match the input (similarity {similarity}), so it may not be a contributing "
            "subject, and the output may show no one."
        )
    elif (output_similarity or 0) > result.threshold:
        lines.append("The output still matches the reference, as for a bona fide photo or too low a strength.")
    return lines


def _describe_separation(result: results.DemorphResult) -> list[str]:
    method = DEMORPHERS.get(result.request.method)
    if result.declined:
        outcome = "Declined: the faces that it found do not explain the input."
    elif result.is_copy:
        outcome = "It returned the input twice, as it does for a bona fide photo and for a morph of unseen subjects."
    elif result.output_similarity is None:
        outcome = "The matcher detects no face in one output or both."
    elif result.output_similarity > result.threshold:
        outcome = "The two outputs match each other, so it found one subject, not two."
    else:
        outcome = "The two outputs do not match each other."
    assert result.training_overlap
    return [f"{method.label}. {outcome}", _describe_overlap(result.training_overlap), method.description]


def _describe_overlap(overlap: results.TrainingOverlap) -> str:
    subjects = overlap.is_training_subject  # for the gallery, the stored subjects
    if not subjects:
        return f"It has {overlap.training_subject_count} known subjects; it is not known if the input shows any."
    if unseen := [name for name, is_trained in subjects.items() if not is_trained]:
        return f"Its known subjects do not include {' or '.join(unseen)}."
    if len(subjects) == 1:
        return f"The input shows only {next(iter(subjects))}, who is one of its known subjects."
    return f"Both are among its known subjects, and this pair was {'' if overlap.is_held_out else 'not '}held out."
