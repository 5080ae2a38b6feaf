import numpy as np
import pytest
import torch

from morphlab.datasets.subjects import find_photos
from morphlab.faces.landmarks import refine_landmarks
from morphlab.tasks import run_to_completion
from morphlab.training.preparation import read_frames
from morphlab.training.synthesis import FaceBatch

from helpers import EXAMPLES_DIRECTORY


@pytest.fixture(scope="session")
def frames():
    """Ten aligned examples, as uint8 (10, 512, 512, 3)."""
    paths = find_photos(EXAMPLES_DIRECTORY, recursive=True)[::2][:10]
    return np.stack(list(run_to_completion(read_frames(paths, False, pytest.fail)).values()))


@pytest.fixture(scope="session")
def face_batch(frames):
    images = torch.nn.functional.avg_pool2d(torch.from_numpy(frames).permute(0, 3, 1, 2) / 255, 2)
    landmarks = torch.from_numpy(np.stack([refine_landmarks(frame) for frame in frames])).float()
    return FaceBatch(images, landmarks, torch.ones_like(images[:, :1]))
