import pytest

from morphlab import Lab
from morphlab.io.paths import ASSETS_DIRECTORY
from morphlab.models.diffae_small import DIFFAE_SMALL_WEIGHTS
from morphlab.morphing.morpher import Morpher
from morphlab.tasks import run_to_completion
from scripts.precompute import MODEL, list_requests

from helpers import compute_psnr


@pytest.fixture(scope="module")
def small_lab():
    return Lab(MODEL, precision="float32")


@pytest.fixture(scope="module")
def shipped_requests(small_lab):
    return list_requests(small_lab)


def get_faces(request):
    return request.pair.a.face, request.pair.b.face


def test_shipped_requests_need_no_solver_step(small_lab, shipped_requests, monkeypatch):
    """If this fails after a change of the weights or of a preset, run `python -m scripts.precompute`."""
    monkeypatch.setattr(small_lab.get_model().batcher, "evaluate", lambda step: pytest.fail(f"Step at t = {step.t}"))
    compare, *_ = [run_to_completion(small_lab.run(request)) for request in shipped_requests]
    assert [(morph.nfe, morph.record["device"]) for morph in compare.morphs] == [
        (350, "precomputed"),
        (270, "precomputed"),
    ]


@pytest.mark.slow
def test_shipped_states_equal_recomputed_ones(small_lab, shipped_requests):
    """Recomputes one state of each kind. All of them take minutes."""
    shipped, fresh = small_lab.get_morpher(), Morpher(small_lab.get_model())
    compare, (noise, table) = shipped_requests[0], shipped_requests[-2:]
    for create_task in (
        lambda morpher: morpher.morph_pairs([get_faces(noise)], noise.settings),
        lambda morpher: morpher.morph_pairs([get_faces(noise)], noise.settings.replace(method="noise")),
        lambda morpher: morpher.reconstruct_faces([table.face.face], table.settings.replace(forward_steps=20)),
    ):
        (stored,), (computed,) = (run_to_completion(create_task(morpher)) for morpher in (shipped, fresh))
        assert stored.nfe == computed.nfe
        assert 45 < compute_psnr(stored.pixels, computed.pixels) < 70  # the stored pixels are rounded
    # Decoding the shipped x_T at a blend that is not shipped must give nearly the shipped image.
    stored, computed = (
        run_to_completion(shipped.morph_pairs([get_faces(compare)], compare.settings[1].replace(blend=blend)))[0]
        for blend in (0.5, 0.5001)
    )
    assert 45 < compute_psnr(stored.pixels, computed.pixels) < 70


def test_other_weights_settings_and_faces_do_not_use_shipped_states(small_lab, shipped_requests, tmp_path):
    faces, settings = get_faces(shipped_requests[0]), shipped_requests[0].settings[0]
    assert small_lab.get_morpher().count_passes(*faces, settings) == 0
    assert small_lab.get_morpher().count_passes(*faces, settings.replace(clamp=False)) == 600
    assert Morpher(small_lab.get_model()).count_passes(*faces, settings) == 600
    tensors, metadata = DIFFAE_SMALL_WEIGHTS.read(ASSETS_DIRECTORY / "diffae-small.safetensors")
    tensors["coarse.denoiser.stem.bias"] += 0.1
    DIFFAE_SMALL_WEIGHTS.write(path := tmp_path / "diffae-small.safetensors", tensors, metadata)
    assert small_lab.get_morpher(str(path)).count_passes(*faces, settings) == 600
