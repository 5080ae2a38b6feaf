"""The detection study, with a random backbone and a few steps."""

import json
import shutil

import pytest
from safetensors.torch import save_file

from morphlab import InputError, Lab
from morphlab.datasets.index import SubjectIndex
from morphlab.detection.degradations import CONDITIONS
from morphlab.detection.registry import DMAD, DMAD_BASELINE, SMAD
from morphlab.evaluation import detection, detection_attacks, detection_samples
from morphlab.evaluation.detection_samples import Split, collect_samples
from morphlab.evaluation.workers import WorkerPool
from morphlab.models.detector import DetectorNetwork
from morphlab.models.registry import MODELS
from morphlab.morphing.presets import create_settings
from morphlab.tasks import run_to_completion

from helpers import EXAMPLES_DIRECTORY, PHOTO_A, PROBE_A, compute_psnr, get_example_path, run_cli

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("data_directory", "cached_alignment")]


@pytest.fixture(autouse=True)
def align_through_cache(lab, monkeypatch):
    monkeypatch.setattr(detection_samples, "load_face", lab.load_face)


def collect_examples(lab, directory=EXAMPLES_DIRECTORY, given=None, other=None):
    matcher = lab.scorer.primary_matcher
    return run_to_completion(collect_samples(SubjectIndex(directory), 2, given, other, matcher, WorkerPool([matcher])))


def test_splits_share_no_subject(lab):
    data = collect_examples(lab)
    splits = {
        lab.load_face(get_example_path(name, probe)).key: split
        for name, split in data.subject_splits.items()
        for probe in (False, True)
    }
    assert [list(data.subject_splits.values()).count(split) for split in Split] == [6, 5, 3]
    assert [sum(pair.split is split for pair in data.pairs) for split in Split] == [8, 2, 2]
    for pair in data.pairs:
        assert {splits[face.key] for face in (*pair.faces, pair.live)} == {pair.split}
        assert pair.live not in pair.faces
    assert {splits[face.key] for face in data.training_faces["genuine"]} == {Split.TRAINING}


def test_given_morph_across_splits_is_skipped(lab, tmp_path):
    names = {split: [] for split in Split}
    for name, split in collect_examples(lab).subject_splits.items():
        names[split].append(name)
    (given := tmp_path / "given").mkdir()
    shutil.copy(PHOTO_A, given / f"{names[Split.TRAINING][0]}-vs-{names[Split.TEST][0]}.jpg")
    with pytest.raises(InputError, match="no usable morph of two training subjects"):
        collect_examples(lab, given=given)
    shutil.copy(PHOTO_A, given / f"{names[Split.TRAINING][0]}-vs-{names[Split.TRAINING][1]}.jpg")
    data = collect_examples(lab, given=given)
    assert [sample.split for sample in data.samples if sample.kind == "given"] == [Split.TRAINING]
    assert ["not in one split" in reason for reason in data.skipped] == [True]


def test_too_few_subjects_are_rejected(lab, tmp_path):
    for number in range(1, 5):
        shutil.copytree(EXAMPLES_DIRECTORY / f"Man {number}", tmp_path / "four" / f"Man {number}")
    with pytest.raises(InputError, match=r"needs two usable subjects.*found 4"):
        collect_examples(lab, tmp_path / "four")


def test_study_morphs_equal_those_of_the_morpher(lab, tmp_path):
    pair = collect_examples(lab).pairs[0]
    attacks = detection_attacks.list_attacks([lab.get_model()], None)[:4]
    samples = run_to_completion(detection_attacks.generate_morphs(attacks, [pair], tmp_path, WorkerPool([])))
    for attack, sample in zip(attacks, samples, strict=True):
        (expected,) = run_to_completion(lab.get_morpher().morph_pairs([pair.faces], attack.settings))
        assert compute_psnr(sample.pixels, expected.pixels.clip(0, 255)) > 50, attack.kind


def test_study_trains_calibrates_reports_and_resumes(tmp_path, monkeypatch, capsys):
    backbone, other, output = tmp_path / "model.safetensors", tmp_path / "other", tmp_path / "out"
    save_file(DetectorNetwork("resnet18").features.state_dict(), backbone)
    assert run_cli("fetch", "resnet18", "--from", backbone) == 0
    one_step = {"steps": 1, "forward_steps": 1}
    monkeypatch.setattr(
        detection_attacks, "create_settings", lambda *args, **changes: create_settings(*args, **changes | one_step)
    )
    monkeypatch.setattr(MODELS, "_entries", {"compact": MODELS.get("compact")})
    monkeypatch.setattr(detection_samples, "_TRAINING_PAIR_FACTOR", 1)
    monkeypatch.setattr(detection, "_SYNTHESIZED_PER_PAIR", 2)
    shutil.copytree(EXAMPLES_DIRECTORY / "Woman 7", other)

    command = ["assess", "detector", "examples", "-o", output, "--other", other, "--pairs", 1, "--batch-size", 2]
    assert run_cli(*command, "--steps", 1) == 0
    text = capsys.readouterr().out
    for expected in (*CONDITIONS, "all but compact", "Table VIII", "misses a target", DMAD.label, DMAD_BASELINE.label):
        assert expected in text
    assert (output / "report.html").read_text("utf-8").count("<svg") == 3
    results = json.loads((output / "results.json").read_text())
    assert list(results["single"]) == [
        "all attacks",
        "all but landmark",
        "all but compact",
        "landmark",
        "landmark + dim-c",
    ]
    assert {len(scores) for kind, scores in results["single"]["landmark"].items() if kind != "genuine"} == {1}
    assert list(results["differential"]) == [DMAD.name, DMAD_BASELINE.name]

    trained = Lab("compact", detector=output / "detector.safetensors")
    assert len(trained.get_detector().subjects) == 6
    readings = trained.detect(PHOTO_A, live=PROBE_A).readings
    assert [reading.detector for reading in readings if reading.rates] == [SMAD.name, DMAD.name, DMAD_BASELINE.name]
    # The stored measurements are those that `detect` computes with the stored network.
    test_subject = next(name for name, split in collect_examples(trained).subject_splits.items() if split is Split.TEST)
    stored = trained.get_detector().metadata.calibrations[SMAD.name].test["blur 1 px"]["genuine"][0]
    assert trained.detect(get_example_path(test_subject), blur=1).score == pytest.approx(stored.score, abs=2e-4)

    monkeypatch.setattr(detection, "train_detector", None)
    monkeypatch.setattr(detection_attacks, "_run_model", None)
    assert run_cli(*command, "--steps", 1) == 0
    assert json.loads((output / "results.json").read_text()) == results
    assert run_cli(*command, "--steps", 2) == 2
    assert "differs in 'settings'" in capsys.readouterr().err


def test_incomplete_backbone_is_rejected(tmp_path):
    tensors = DetectorNetwork("resnet18").features.state_dict()
    del tensors["conv1.weight"]
    save_file(tensors, tmp_path / "model.safetensors")
    assert run_cli("fetch", "resnet18", "--from", tmp_path / "model.safetensors") == 2
