import os

import numpy as np
import pytest
import torch
from PIL import Image

from morphlab.artifacts.fetch import fetch_artifact
from morphlab.errors import InputError
from morphlab.recognition.lpips import Lpips, load_lpips
from morphlab.recognition.registry import LPIPS_ARTIFACT
from morphlab.tasks import run_to_completion

from fakes import publish_lpips

CPU = torch.device("cpu")
pytestmark = pytest.mark.slow


def measure_test_pattern():
    run_to_completion(fetch_artifact(LPIPS_ARTIFACT))
    lpips, (rows, columns) = load_lpips(CPU), np.mgrid[:96, :96]
    first = Image.fromarray(np.dstack([rows * 2, columns * 2, rows * columns % 256]).astype(np.uint8))
    second = Image.fromarray(np.dstack([rows + columns, 255 - rows, rows * columns % 128]).astype(np.uint8))
    assert lpips.compute_distance(first, first) == 0
    return lpips.compute_distance(first, second)


def test_incomplete_backbone_is_rejected(tmp_path):
    with pytest.raises(InputError, match="VGG-16"):
        Lpips({"0.weight": torch.zeros(64, 3, 3, 3)}, tmp_path, CPU)


def test_lpips_is_usable_only_after_its_fetch(download_server, monkeypatch):
    with pytest.raises(InputError, match="morphlab fetch lpips"):
        load_lpips(CPU)
    publish_lpips(download_server, monkeypatch)
    assert measure_test_pattern() > 0.01


@pytest.mark.skipif(not os.environ.get("MORPHLAB_TEST_DOWNLOADS"), reason="set MORPHLAB_TEST_DOWNLOADS=1: 553 MB")
def test_distance_with_the_published_backbone(data_directory):
    assert measure_test_pattern() == pytest.approx(0.6895, abs=2e-3)  # 0.647 for input in [0, 1]; 0.644 for BGR
