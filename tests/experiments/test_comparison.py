import json

import numpy as np
import pytest
from PIL import Image

from morphlab import Lab

from helpers import PHOTO_A, PHOTO_B, PROBE_A, PROBE_B, compute_psnr

PAIR = PHOTO_A, PHOTO_B


def test_comparison_shares_one_encoding_and_measures_the_difference(lab):
    result = lab.compare(*PAIR, {"solver": "ddim", "steps": 3}, "turbo", "turbo", blend=0.4)
    left, right, _ = result.morphs
    assert np.array_equal(left.x_T, right.x_T)
    assert (left.nfe, right.nfe, right.reused_encoding) == (9, 12, True)
    assert result.distances[0].psnr == compute_psnr(left.image, lab.morph(*PAIR, blend=0.4).image) < 50
    assert result.distances[0].lpips is None
    assert "not fetched" in result.table().rows[1][3]
    assert lab.compare(*PAIR, "landmark", "landmark").summary()["against_first"] == [{"psnr": None, "lpips": None}]


def test_comparison_runs_only_the_requested_settings(lab):
    result = lab.compare(*PAIR, "fast-dim", "fast-dim-ode", steps=2, forward_steps=2)
    assert [morph.settings.forward_solver for morph in result.morphs] == ["diffae", "ddim"]


def test_another_tools_morph_is_a_side_with_its_own_scores_and_distance(lab):
    probes = {"second_a": PROBE_A, "second_b": PROBE_B}
    external = lab.morph(*PAIR, "landmark").image
    result = lab.compare(*PAIR, morph=external, **probes)
    assert [morph.record["preset"] for morph in result.morphs] == ["turbo"]
    assert list(result.external.scores) == lab.score(external, [PROBE_A, PROBE_B])
    summary = result.summary()
    assert summary["external"]["psnr"] == compute_psnr(result.morphs[0].image, result.external.image)
    assert summary["against_first"] == []
    assert result.table().rows[1][:3] == ["Another tool's morph", "n/a", "n/a"]
    top, bottom = result.figure().rows
    assert top[2].image is result.external.image
    assert f"PSNR {summary['external']['psnr']:.1f}" in bottom[2].label


@pytest.mark.parametrize(("register", "baseline"), [(False, "average"), (True, "registered")])
def test_controls_and_noise_level_0_equal_the_blend_without_diffusion(lab, register, baseline):
    expected = lab.morph(*PAIR, baseline, blend=0.4).image
    control = lab.compare(*PAIR, "turbo", "landmark", register=register, blend=0.4).control
    assert (control.nfe, control.image.tobytes()) == (0, expected.tobytes())
    noiseless = lab.inject_noise(*PAIR, level=0, register=register, blend=0.4)
    assert noiseless.nfe == 0
    assert compute_psnr(noiseless.image, expected) > 50


def test_blend_sweep_finds_the_matching_range_and_saves_animations(lab, tmp_path):
    sweep = lab.sweep_blend(*PAIR, frames=5, second_a=PROBE_A, second_b=PROBE_B)
    ((low, high),) = sweep.matching_ranges
    assert 0 < low < 0.5 < high < 1
    sweep.save_animation(tmp_path / "sweep.png")
    sweep.save_animation(tmp_path / "sweep.gif")
    with Image.open(tmp_path / "sweep.png") as png, Image.open(tmp_path / "sweep.gif") as gif:
        assert gif.info["comment"].startswith(b"Synthetic")
        assert json.loads(png.info["morphlab"])["synthetic"]
        assert png.n_frames == gif.n_frames == 8


@pytest.mark.slow
def test_noise_level_1_is_gaussian_and_seeded_and_decodes_to_a_face(lab):
    result = lab.inject_noise(*PAIR, level=1, seed=3)
    assert (result.x_T.std(), (result.x_T**4).mean()) == pytest.approx((1, 3), abs=0.05)
    assert result.scores[0].similarity > 0.4
    assert compute_psnr(result.image, lab.morph(*PAIR).image) > 28
    other_lab = Lab("compact")
    assert other_lab.inject_noise(*PAIR, level=1, seed=3).image.tobytes() == result.image.tobytes()
    assert other_lab.inject_noise(*PAIR, level=1, seed=4).image.tobytes() != result.image.tobytes()


@pytest.mark.parametrize(("level", "grid"), [(0.0001, "t"), (0.004, "log-snr"), (0.3, "low-noise")])
def test_any_noise_level_takes_n_steps(lab, level, grid):
    result = lab.inject_noise(*PAIR, level=level, grid=grid, steps=7, solver="unipc")
    assert result.nfe == 7
    assert compute_psnr(result.image, lab.morph(*PAIR, "registered").image) > 28
