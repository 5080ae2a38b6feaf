"""What the morpher passes to the model, and what it caches, observed with a fake network."""

import dataclasses

import numpy as np
import pytest
import torch

from morphlab import InputError
from morphlab.errors import DeviceMemoryError
from morphlab.morphing.morpher import Morpher
from morphlab.tasks import run_to_completion

from helpers import PHOTO_A, PHOTO_B, PROBE_A, compute_psnr

FEW_STEPS = {"steps": 10, "forward_steps": 10}


class RecordingNetwork:
    z_is_thumbnail = False

    def __init__(self):
        self.calls = []

    def encode(self, images):
        return images.mean((2, 3), keepdim=True)

    def denoise(self, x_t, t, z):
        self.calls.append((x_t[:, :, ::32, ::32].cpu(), z.cpu()))
        return z.expand_as(x_t)


@pytest.fixture
def faces(lab):
    return [lab.load_face(photo) for photo in (PHOTO_A, PHOTO_B, PROBE_A)]


@pytest.fixture
def morpher(lab):
    return Morpher(dataclasses.replace(lab.get_model(), network=RecordingNetwork()))


@pytest.fixture
def record_morph(lab, morpher, faces):
    def record_calls(preset, pairs=(faces[:2],), **changes):
        calls = morpher.model.network.calls = []
        settings = lab.create_settings(preset, register=False, **changes)
        return run_to_completion(morpher.morph_pairs(list(map(tuple, pairs)), settings))[0], calls

    return record_calls


@pytest.mark.parametrize(
    ("preset", "nfe"),
    [("dim-a", 350), ("dim-c", 350), ("fast-dim", 300), ("fast-dim-ode", 150), ("turbo", 12), ("landmark", 0),
     ("registered", 0), ("average", 0)],
)  # fmt: skip
def test_nfe_equals_the_papers_and_the_number_of_calls(record_morph, preset, nfe):
    morph, calls = record_morph(preset)
    assert morph.nfe == len(calls) == nfe


def test_changing_the_blend_or_sampler_reuses_the_encoding(record_morph):
    assert not record_morph("turbo")[0].reused_encoding
    for changes in ({"blend": 0.3}, {"z_blend": 0.1}, {"solver": "ddim"}, {"interpolation": "lerp"}):
        morph, calls = record_morph("turbo", **changes)
        assert (len(calls), morph.nfe, morph.reused_encoding, morph.is_cached) == (6, 12, True, False)
    for changes in ({"forward_solver": "ddim"}, {"grid": "t"}, {"pre_morph": True}):
        assert len(record_morph("turbo", **changes)[1]) == 12
    morph, calls = record_morph("turbo", blend=0.3)
    assert (calls, morph.is_cached) == ([], True)


def test_count_passes_allows_for_the_cache(lab, morpher, faces, record_morph):
    settings = lab.create_settings("turbo", register=False)
    assert morpher.count_passes(*faces[:2], settings) == 18
    record_morph("turbo")
    assert morpher.count_passes(*faces[:2], settings) == 0
    assert morpher.count_passes(*faces[:2], settings.replace(blend=0.1)) == 6


def test_dim_c_encodes_the_average_with_each_faces_z(record_morph):
    images, z = record_morph("dim-a", **FEW_STEPS)[1][0]
    _, calls = record_morph("dim-c", **FEW_STEPS)
    assert torch.allclose(calls[0][0], images.mean(0).expand_as(images), atol=1e-6)
    assert torch.equal(calls[0][1], z)
    assert torch.allclose(calls[-1][1], z.mean(0), atol=1e-6)


@pytest.mark.parametrize("method", ["dim", "noise"])
def test_z_blend_changes_z_and_not_x_T(record_morph, method):
    z_of_b = record_morph("turbo")[1][0][1][1:]
    default, _ = record_morph("turbo", method=method, blend=0.3)
    separate, calls = record_morph("turbo", method=method, blend=0.3, z_blend=1)
    assert torch.allclose(calls[-1][1], z_of_b, atol=1e-6)
    assert np.array_equal(separate.x_T, default.x_T)
    assert not np.array_equal(separate.pixels, default.pixels)
    assert np.array_equal(record_morph("turbo", method=method, blend=0.3, z_blend=0.3)[0].pixels, default.pixels)


def test_pairs_are_decoded_as_one_batch_and_shared_faces_are_encoded_once(record_morph, faces):
    a, b, c = faces
    _, calls = record_morph("turbo", [(a, b), (a, c), (b, c)])
    assert [len(x_t) for x_t, _ in calls] == [4] * 6 + [3] * 6  # Three faces are padded to a power of two.
    _, calls = record_morph("turbo", [(a, b), (c, a), (c, b)])
    assert [len(x_t) for x_t, _ in calls] == [2] * 6


@pytest.mark.parametrize("changes", [{}, {"register": False}, {"pre_morph": True}, {"method": "noise"}])
def test_batched_morphs_equal_single_morphs_beyond_the_cache_capacity(lab, faces, changes):
    pairs, settings = [tuple(faces[:2]), tuple(faces[1:])], lab.create_settings(steps=2, forward_steps=2, **changes)
    batch = run_to_completion(Morpher(lab.get_model(), 1, 1).morph_pairs(pairs, settings))
    for pair, batched in zip(pairs, batch, strict=True):
        (single,) = run_to_completion(lab.get_morpher().morph_pairs([pair], settings))
        assert compute_psnr(batched.pixels, single.pixels) > 45
        assert batched.nfe == single.nfe


def test_faces_are_reconstructed_as_one_batch_in_order(lab, morpher, faces):
    results = run_to_completion(morpher.reconstruct_faces(faces, lab.create_settings("dim-a", **FEW_STEPS)))
    assert [len(x_t) for x_t, _ in morpher.model.network.calls] == [3] * 20
    for face, result in zip(faces, results, strict=True):
        assert result.pixels.mean((0, 1)) == pytest.approx(face.pixels.mean((0, 1)), abs=0.5)


def test_divergence_raises_an_error_that_names_the_step(record_morph, monkeypatch):
    monkeypatch.setattr(RecordingNetwork, "denoise", lambda self, x_t, t, z: x_t * float("nan"))
    with pytest.raises(InputError, match=r"Encoding diverged.* step 1 of 6"):
        record_morph("turbo")


def test_out_of_memory_error_is_translated_and_the_next_morph_succeeds(record_morph, monkeypatch):
    def raise_out_of_memory(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    with monkeypatch.context() as patch:
        patch.setattr(RecordingNetwork, "denoise", raise_out_of_memory)
        with pytest.raises(DeviceMemoryError, match="out of memory"):
            record_morph("turbo")
    assert record_morph("turbo")[0].nfe == 12
