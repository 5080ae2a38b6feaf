"""The path that a study takes on CUDA, run on the CPU: batches of several pairs, and worker processes."""

import multiprocessing

import pytest

from morphlab import InputError
from morphlab.evaluation.claims.verdicts import CLAIMS
from morphlab.evaluation.study_request import StudyRequest
from morphlab.evaluation.vulnerability import run_study
from morphlab.experiments import paper
from morphlab.morphing import dim
from morphlab.morphing.morpher import Morpher
from morphlab.tasks import run_to_completion

from helpers import PHOTO_B

pytestmark = pytest.mark.slow

UNREGISTERED = {"steps": 2, "forward_steps": 2, "register": False}


@pytest.fixture
def run_in(lab, subjects, tmp_path):
    """Return a function that runs a study of pairs.csv in the directory `name`, and returns results and scores."""

    def run(name, settings, paper=False, **options):
        request = StudyRequest(
            model="compact",
            subjects=subjects,
            output=tmp_path / name,
            settings=tuple(lab.create_settings(**keywords) for keywords in settings),
            pairs=tmp_path / "pairs.csv",
            paper=paper,
        )
        results = run_to_completion(run_study(request, lab.get_model(), lab.scorer, **options))
        lines = [
            line for path in sorted(request.output.glob("exports/*/*.txt")) for line in path.read_text().splitlines()
        ]
        return results, [float(line.split("\t")[2]) for line in lines]

    return run


def test_batches_with_workers_match_the_sequential_study(run_in, subjects, tmp_path, monkeypatch):
    (subjects / "corrupt").mkdir()
    for name in ("1.jpg", "2.jpg"):
        (subjects / "corrupt" / name).write_text(name)
    (tmp_path / "pairs.csv").write_text("001,002\ncorrupt,002\n001,Ann Lee\n002,Ann Lee\n001,nobody\n")
    # The paper's experiments, reduced to a few steps.
    monkeypatch.setattr(paper, "MMPMR_TABLES", ())
    monkeypatch.setattr(paper, "FORWARD_STEPS", (1,))
    monkeypatch.setattr(paper, "ROUND_TRIP", paper.ROUND_TRIP.replace(steps=1))
    monkeypatch.setattr("morphlab.evaluation.study_plan.create_settings", lambda *_: paper.PRESETS["average"])
    settings = [UNREGISTERED, {**UNREGISTERED, "method": "noise"}, {"preset": "landmark"}]
    expected, expected_scores = run_in("sequential", settings, paper=True)

    batch_sizes, decode = [], dim.decode
    monkeypatch.setattr(dim, "decode", lambda *arguments: batch_sizes.append(len(arguments[1].x)) or decode(*arguments))
    results, scores = run_in("batched", settings, paper=True, batch_size=3, worker_count=2)
    # Two batches of pairs under two settings, then two batches of faces under three forward solvers.
    assert batch_sizes == [2, 2, 1, 1, 3, 3, 3, 1, 1, 1]
    assert len(scores) == 3 * 4 * 2
    assert scores == pytest.approx(expected_scores, abs=0.01)
    assert [claim.name for claim in results.claims] == list(CLAIMS)
    assert results.attacks["landmark"] == expected.attacks["landmark"]
    assert (results.problems, results.photos) == (expected.problems, expected.photos)
    assert [location for location, _ in results.problems] == ["line 2", "line 5", "corrupt"]
    assert [error.face_count for error in results.reconstructions] == [4, 4, 4]
    expected_errors = [error.mse for error in expected.reconstructions]
    assert [error.mse for error in results.reconstructions] == pytest.approx(expected_errors, rel=0.02)
    assert not multiprocessing.active_children()


@pytest.mark.usefixtures("cached_alignment")
def test_each_unregistered_face_is_encoded_once(run_in, monkeypatch):
    batch_sizes, encode = [], dim.encode
    monkeypatch.setattr(dim, "encode", lambda *arguments: batch_sizes.append(len(arguments[1])) or encode(*arguments))
    run_in("out", [UNREGISTERED, {**UNREGISTERED, "solver": "ddim"}], batch_size=3)
    assert batch_sizes == [4]


@pytest.mark.usefixtures("cached_alignment")
def test_divergence_of_one_pair_does_not_affect_its_batch(run_in, lab, monkeypatch):
    diverging_key, morph_pairs = lab.load_face(PHOTO_B).key, Morpher.morph_pairs

    def morph_or_diverge(self, pairs, settings):
        if any(b.key == diverging_key for _, b in pairs):
            raise InputError("Decoding diverged.")
        return morph_pairs(self, pairs, settings)

    monkeypatch.setattr(Morpher, "morph_pairs", morph_or_diverge)
    results, _ = run_in("out", [{"preset": "average"}], batch_size=3)
    assert (results.pair_count, results.problems) == (2, [("line 2", "Decoding diverged.")])
