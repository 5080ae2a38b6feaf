import json
import shutil

import pytest
import torch

from morphlab.errors import DeviceMemoryError
from morphlab.models.sdemorph import SDEMORPH_WEIGHTS, BranchedUNet
from morphlab.training.loop import seed_torch

from helpers import EXAMPLES_DIRECTORY, run_cli

pytestmark = pytest.mark.slow


def read_tables(directory):
    return [table["rows"] for table in json.loads((directory / "results.json").read_text())["tables"]]


def test_demorpher_is_reported_beside_both_baselines(tmp_path):
    for name in ("Man 3", "Woman 4"):
        shutil.copytree(EXAMPLES_DIRECTORY / name, tmp_path / "class" / name)
    with seed_torch(0, torch.device("cpu")):
        tensors = BranchedUNet(128).state_dict()  # untrained, so that it restores nobody
    metadata = {"image_size": 128, "people": ["Man 3", "Woman 4"], "held_out": [["Man 3", "Woman 4"]], "embeddings": {}}
    SDEMORPH_WEIGHTS.write(tmp_path / "weights.safetensors", tensors, metadata)
    options = "--demorpher", tmp_path / "weights.safetensors", "--presets", "landmark", "-o", tmp_path / "out"
    assert run_cli("assess", "demorpher", tmp_path / "class", *options) == 0
    restored = {tuple(row[:3]): row[4:6] for row in read_tables(tmp_path / "out")[0]}
    assert restored["Training subjects", "landmark", "The de-morpher"] == ["0.0", "0.0"]
    assert restored["Training subjects", "landmark", "Gallery lookup"] == ["100.0", "100.0"]
    assert restored["Training subjects", "landmark", "The input twice"] == ["0.0", "0.0"]
    assert restored["Their other photos", "landmark", "Gallery lookup"] != ["100.0", "100.0"]
    assert "Restoration accuracy" in (tmp_path / "out/report.html").read_text("utf-8")


def test_reference_study_has_morph_as_baseline_and_lists_skipped_rows(tmp_path):
    (tmp_path / "pairs.csv").write_text("Man 3,Woman 4\nMan 1,Nobody\n")
    options = "--pairs", tmp_path / "pairs.csv", "--presets", "turbo", "-o", tmp_path / "out"
    assert run_cli("assess", "reference", "examples", *options) == 0
    rates, skipped = read_tables(tmp_path / "out")
    assert [row[1:3] for row in rates] == [["100.0", "0.0"], ["100.0", "100.0"]]
    assert "Nobody" in skipped[0][1]


def test_out_of_memory_stops_reference_study(tmp_path, monkeypatch, capsys):
    def run_out_of_memory(*_):
        raise DeviceMemoryError("The GPU ran out of memory.")

    monkeypatch.setattr("morphlab.demorphing.reference.ReferenceDemorpher.recover", run_out_of_memory)
    (tmp_path / "pairs.csv").write_text("Man 3,Woman 4\n")
    options = "--pairs", tmp_path / "pairs.csv", "--presets", "average", "-o", tmp_path / "out"
    assert run_cli("assess", "reference", "examples", *options) == 2
    assert "ran out of memory" in capsys.readouterr().err
    assert not (tmp_path / "out/results.json").exists()
