"""Writes study directories whose scores are chosen by the test, so that the correct verdicts are known."""

from itertools import combinations

import numpy as np

from morphlab.evaluation.store import StudyStore
from morphlab.evaluation.study_plan import list_attacks
from morphlab.evaluation.study_records import FACES, PAIRS, FaceRecord, MorphRecord, PairRecord, ReconstructionError
from morphlab.evaluation.study_request import StudyRequest
from morphlab.evaluation.study_results import STUDY_RESULTS_FORMAT, ModelRecord, StudyResults, aggregate_pairs
from morphlab.experiments import paper
from morphlab.models.registry import MODELS

SUBJECT_NAMES = [f"{number:03}" for number in range(40)]


def write_study(directory, score_offsets, subjects=SUBJECT_NAMES, model="diffae", z_is_thumbnail=False):
    """Write a `--paper` study of all pairs of `subjects`, with the paper's reconstruction errors.

    A pair's lower similarity is uniform in [0.4, 0.8], plus the attack's `score_offsets`. The threshold is 0.5.
    """
    request = StudyRequest(model=model, subjects=directory, output=directory, closest=1, paper=True)
    settings = {name: item.get_effective_values() for name, item in list_attacks(request, MODELS.get(model)).items()}
    store, generator, pairs = StudyStore(directory), np.random.default_rng(0), []
    for index, names in enumerate(combinations(subjects, 2)):
        score = generator.uniform(0.4, 0.8)
        morphs = {
            name: MorphRecord(
                nfe=1, laplacian_energy_ratio=1, scores={"dlib": [[0.95], [None, score + score_offsets.get(name, 0)]]}
            )
            for name in settings
        }
        pairs.append(PairRecord(location=f"pair {index}", subjects=list(names), morphs=morphs))
        store.write(PAIRS, index, pairs[-1])
    for index, name in enumerate(subjects):
        errors = [
            ReconstructionError(solver=solver, steps=steps, mse=mse * (1 + index), lpips=None)
            for solver, by_steps in paper.MSE.items()
            for steps, mse in by_steps.items()
        ]
        store.write(FACES, index, FaceRecord(location=name, reconstructions=errors))
    results = StudyResults(
        model=ModelRecord(name=model, sha256="", is_compact=z_is_thumbnail),
        precision="cpu, float32",
        matchers={"dlib": 0.5},
        by=None,
        problems=[],
        photos={},
        reconstructions=[],
        **aggregate_pairs(pairs, settings, {"dlib": 0.5}),
    )
    STUDY_RESULTS_FORMAT.write(directory / "results.json", results.to_dict())
    return directory
