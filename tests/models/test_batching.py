import pytest
import torch

from benchmarks.synthetic_weights import create_synthetic_diffae, create_synthetic_image
from morphlab.experiments.comparison import run_blend_sweep
from morphlab.experiments.requests import BlendSweepRequest, PairInput
from morphlab.models.model import Model, load_model
from morphlab.models.registry import MODELS
from morphlab.morphing import dim
from morphlab.morphing.morpher import Morpher
from morphlab.morphing.settings import Settings
from morphlab.tasks import run_to_completion
from morphlab.ui.scheduler import Scheduler

from helpers import PHOTO_A, PHOTO_B, compute_psnr

CPU = torch.device("cpu")


def record_passes(model, limit):
    """Give `model` a GPU's batch limit, and return a list that receives the timesteps of each of its passes."""
    passes, denoise = [], model.batcher._denoise
    model.batcher.limit = limit
    model.batcher._denoise = lambda x_t, timesteps, z: passes.append(timesteps) or denoise(x_t, timesteps, z)
    return passes


@pytest.fixture(scope="module")
def diffae_network():
    return create_synthetic_diffae()


def create_decoding(model, index, steps):
    x = create_synthetic_image(32).roll(5 * index, 3)
    z = torch.randn(1, 512, generator=torch.Generator().manual_seed(index))
    return dim.decode(model, dim.LatentState(z, x), Settings(steps=steps, solver="unipc", grid="log-snr"))


def test_clients_at_different_timesteps_share_passes_and_get_their_own_results(diffae_network):
    model = Model("diffae", MODELS.get("diffae"), diffae_network, CPU, torch.float32, "diffae", None)
    step_counts = 3, 4, 5
    expected = [run_to_completion(create_decoding(model, *item)).x for item in enumerate(step_counts)]
    passes, scheduler = record_passes(model, 4), Scheduler(concurrency=4)
    tasks = [scheduler.submit(create_decoding(model, *item)) for item in enumerate(step_counts)]
    with scheduler:
        results = [task.future.result(60) for task in tasks]
    assert [result.nfe for result in results] == list(step_counts)
    assert all((result.x - x).norm() < 1e-3 * x.norm() for result, x in zip(results, expected, strict=True))
    assert len(passes) == 7  # each task's first step, and then the remaining steps of the longest
    assert max(len(set(timesteps)) for timesteps in passes) == 3


def test_step_of_cancelled_task_is_not_computed(diffae_network):
    model = Model("diffae", MODELS.get("diffae"), diffae_network, CPU, torch.float32, "diffae", None)
    passes, cancelled = record_passes(model, 4), create_decoding(model, 0, 3)
    next(cancelled)
    cancelled.close()
    run_to_completion(create_decoding(model, 1, 2))
    assert list(map(len, passes)) == [1, 1, 1]


def test_frames_of_sweep_share_passes(lab):
    pair, model = PairInput(a=lab.load_input(PHOTO_A), b=lab.load_input(PHOTO_B)), load_model("compact", CPU)
    request = BlendSweepRequest(model="compact", pair=pair, settings=lab.create_settings(steps=3), frames=5)
    expected, passes = run_to_completion(lab.run(request)), record_passes(model, 4)
    result = run_to_completion(run_blend_sweep(request, Morpher(model), lab.scorer))
    assert list(map(len, passes))[-2:] == [4, 4]
    assert all(len(set(timesteps)) == 1 for timesteps in passes)
    assert all(compute_psnr(a.image, b.image) > 45 for a, b in zip(result.morphs, expected.morphs, strict=True))
