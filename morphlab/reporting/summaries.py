"""The JSON summary of each result, which `--json` prints. Its keys are a public interface."""

import math
from dataclasses import asdict
from typing import Any

from morphlab.experiments import results
from morphlab.reporting.descriptions import DEMORPHING_CAUTION, describe_result
from morphlab.reporting.detection import summarize_detection
from morphlab.reporting.identity import COLUMN_NAMES, ROW_NAMES, compute_identity_shifts
from morphlab.reporting.labels import label_frame
from morphlab.reporting.panels import list_target_roles


def summarize(result: results.Result) -> dict[str, Any]:
    """Return the numbers of `result` as JSON-serializable data. A PSNR of None means identical pixels."""
    match result:
        case results.MorphResult():
            return _summarize_image(result)
        case results.ReconstructionResult():
            scores = [asdict(score) | {"person": "A"} for score in result.scores]
            return _summarize_image(result) | {"scores": scores, "mse": result.mse, "lpips": result.lpips}
        case results.BlendSweepResult():
            return {"both_match": result.matching_ranges, "morphs": list(map(summarize, result.morphs))}
        case results.CompareResult():
            *distances, control = (
                {"psnr": None if math.isinf(psnr) else psnr, "lpips": lpips} for psnr, lpips in result.distances
            )
            summary: dict[str, Any] = {"morphs": list(map(summarize, result.morphs))}
            if result.external:
                summary["external"] = {"scores": list(map(asdict, result.external.scores)), **distances.pop()}
            return summary | {"against_first": distances, "control": summarize(result.control) | control}
        case results.IdentityResult():
            cells = [
                {"z": z, "x_T": x_T, "scores": list(map(asdict, cell.scores))}
                for z, row in zip(ROW_NAMES, result.rows, strict=True)
                for x_T, cell in zip(COLUMN_NAMES, row, strict=True)
            ]
            settings = result.request.settings.get_effective_values() | {"seed": result.request.settings.seed}
            return {"settings": settings, "cells": cells, "shifts": compute_identity_shifts(result)}
        case results.StepSweepResult():
            points = [
                {"settings": point.settings.get_effective_values(), "psnr": point.psnr} for point in result.points
            ]
            return {"points": points}
        case results.TraceResult():
            return {"frames": [{"step": label_frame(frame), "t": frame.t} for frame in result.frames]}
        case results.NoiseResult():
            others = {"control": summarize(result.control), "encoded": summarize(result.encoded)}
            return summarize(result.injected) | others | {"levels": list(map(summarize, result.levels))}
        case results.ReconstructionTableResult():
            control = {"mse": result.control.mse, "lpips": result.control.lpips}
            return {"results": list(map(summarize, result.reconstructions)), "control": control}
        case results.DemorphResult():
            outputs = ["The hidden person"] if result.request.reference else ["Output 1", "Output 2"]
            rows = zip(
                [*outputs[: len(result.images)], "Baseline: a copy of the input"], result.similarities, strict=True
            )
            return result.record | {
                "declined": result.declined,
                "likeness": result.output_similarity,
                "similarities": {name: dict(zip(list_target_roles(result), row, strict=True)) for name, row in rows},
                "nearest_training_subjects": list(result.nearest_subjects),
                "note": " ".join([*describe_result(result), DEMORPHING_CAUTION]),
            }
        case results.DetectionResult():
            return summarize_detection(result)


def _summarize_image(result: results.GeneratedImage) -> dict[str, Any]:
    return result.record | {
        "seconds": round(result.seconds, 3),
        "solver_seconds": None if result.is_precomputed else round(result.solver_seconds, 3),
        "scores": [asdict(score) for score in result.scores],
        "notes": list(result.notes),
    }
