"""The pipeline that compares the forward solvers on one face: the paper's Table IV."""

from itertools import product

import numpy as np
import torch

from morphlab.diffusion.schedule import LAST_T
from morphlab.experiments.generation import LpipsFunction, create_probe, run_reconstruction
from morphlab.experiments.requests import ReconstructionTableRequest, ReconstructRequest
from morphlab.experiments.results import ReconstructionControl, ReconstructionResult, ReconstructionTableResult
from morphlab.faces.frame import to_image
from morphlab.io.provenance import mark_synthetic
from morphlab.metrics.image_quality import compute_mse
from morphlab.models.tensors import to_pixel_arrays, to_tensor
from morphlab.morphing.morpher import Morpher
from morphlab.morphing.settings import Settings, get_choices
from morphlab.recognition.scorer import Scorer
from morphlab.tasks import Progress, Task, run_subtask


def list_table_settings(request: ReconstructionTableRequest) -> list[Settings]:
    """List the settings of every forward solver at each N_F of `request`, cheapest first."""
    cells = product(sorted(set(request.counts)), get_choices("forward_solver"))
    return [request.settings.replace(forward_solver=solver, forward_steps=steps) for steps, solver in cells]


def run_reconstruction_table(
    request: ReconstructionTableRequest, morpher: Morpher, scorer: Scorer, measure_lpips: LpipsFunction
) -> Task[ReconstructionTableResult]:
    """Reconstruct the face with each forward solver and N_F. Each preview holds the reconstructions so far."""
    model, face, runs = morpher.model, request.face.face, list_table_settings(request)
    images = to_tensor([face.pixels]).to(model.device)
    pixels = to_pixel_arrays(model.denoise(torch.zeros_like(images), LAST_T, model.encode(images)))[0]
    image = mark_synthetic(to_image(pixels), "face predicted from z", {"model": model.name})
    control = ReconstructionControl(
        image,
        compute_mse(np.asarray(image), np.asarray(face.image)),
        measure_lpips(image, face.image),
        scorer.score(image, [create_probe(request.face.name, request.face)]),
    )
    results: list[ReconstructionResult] = []
    for index, settings in enumerate(runs):
        preview = ReconstructionTableResult(request, tuple(results), control) if results else None
        item = ReconstructRequest(model=request.model, face=request.face, settings=settings)
        task = run_reconstruction(item, morpher, scorer, measure_lpips)
        results.append((yield from run_subtask(Progress("Reconstructing", index, len(runs), preview), task)))
    return ReconstructionTableResult(request, tuple(results), control)
