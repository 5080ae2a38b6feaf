"""The solvers on Gaussian data, N(0.3, 0.5^2), whose denoiser and flow have closed forms."""

import math
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from morphlab.diffusion.grids import (
    GRIDS,
    get_forward_levels,
    get_sampling_levels,
    get_strided_levels,
    get_uniform_log_snr_levels,
    get_uniform_t_levels,
)
from morphlab.diffusion.interpolation import lerp, slerp
from morphlab.diffusion.schedule import CLEAN, get_noise_level
from morphlab.diffusion.solvers import SOLVERS, integrate, list_forward_solvers, list_sampling_solvers


def compute_variance(level):
    return 0.25 * level.alpha**2 + level.sigma**2


def predict_noise(x, t):
    level = get_noise_level(float(t))
    return level.sigma * (x - 0.3 * level.alpha) / compute_variance(level)


def denoise(x, t):
    return (x - get_noise_level(t).sigma * predict_noise(x, t)) / get_noise_level(t).alpha


def solve(x, levels, solver):
    *_, last = integrate(denoise, torch.tensor(x, dtype=torch.float64), levels, SOLVERS.get(solver))
    return last.item()


def solve_exactly(x, source, target):
    return 0.3 * target.alpha + math.sqrt(compute_variance(target) / compute_variance(source)) * (
        x - 0.3 * source.alpha
    )


@pytest.mark.parametrize(("t", "alpha_bar"), [(0, 0.9999), (500, 0.0777966584), (999, 4.03582977e-5)])
def test_schedule(t, alpha_bar):
    assert get_noise_level(t).alpha ** 2 == pytest.approx(alpha_bar, rel=1e-8)


@pytest.mark.parametrize(
    ("x", "levels", "solver", "expected"),
    [
        (0.8, get_uniform_t_levels(20), "ddim", 0.8694052),
        (0.8, get_uniform_t_levels(250), "ddim", 0.9905266),
        (0.8, get_uniform_t_levels(20), "dpm++2m", 0.9257758),
        (0.8, get_uniform_t_levels(250), "dpm++2m", 1.0003021),
        (1.0, get_uniform_t_levels(20)[::-1], "ddim", 0.7330380),
        (1.0, get_uniform_t_levels(250)[::-1], "ddim", 0.7935014),
        (1.0, get_uniform_t_levels(20)[::-1], "dpm++2m", 0.9125505),
        (1.0, get_uniform_t_levels(250)[::-1], "dpm++2m", 0.8001760),
        (1.0, get_sampling_levels("t", 20), "dpm++2m", 0.7760258),
        (0.8, get_forward_levels("strided", 20, jump=True), "diffae", 0.8674922),
        (0.8, get_forward_levels("strided", 250, jump=True), "diffae", 0.9886295),
        (1.0, [*get_strided_levels(20)[::-1], CLEAN], "diffae", 0.7323945),
        (1.0, [*get_strided_levels(250)[::-1], CLEAN], "diffae", 0.7933148),
    ],
)
def test_reference_values(x, levels, solver, expected):
    assert solve(x, levels, solver) == pytest.approx(expected, abs=1e-6)


def test_solver_choices_by_direction():
    assert list_forward_solvers() == ["diffae", "ddim", "dpm++2m"]
    assert list_sampling_solvers() == ["ddim", "dpm++2m", "unipc"]


def test_only_the_diffae_solver_clamps():
    levels = [get_noise_level(0), CLEAN]
    assert solve(1.5, levels, "diffae") == 1.0
    assert solve(1.5, levels, "ddim") > 1.49


@pytest.mark.parametrize(("solver", "ratio"), [("ddim", 1.99), ("dpm++2m", 3.80)])
def test_convergence_order(solver, ratio):
    expected = solve_exactly(0.8, get_noise_level(100), get_noise_level(900))
    coarse, fine = (
        solve(0.8, [get_noise_level(t) for t in np.linspace(100, 900, n + 1)], solver) - expected for n in (80, 160)
    )
    assert coarse / fine == pytest.approx(ratio, abs=0.01)


def test_log_snr_grid_is_uniform_and_invertible():
    assert np.ptp(np.diff([level.log_snr for level in get_uniform_log_snr_levels(37)])) < 1e-9
    x_T = solve(0.8, get_forward_levels("log-snr", 200), "dpm++2m")
    assert x_T == pytest.approx(1.0017707, abs=1e-3)
    assert solve(x_T, get_sampling_levels("log-snr", 200), "dpm++2m") == pytest.approx(0.8, abs=1e-3)


@pytest.mark.parametrize(("count", "last"), [(4, 750), (20, 950), (50, 980), (100, 990), (250, 996), (37, 972.973)])
def test_diffae_grid(count, last):
    assert get_strided_levels(count)[-1].t == pytest.approx(last, abs=1e-3)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(steps=st.integers(1, 1000))
@example(steps=1)
@example(steps=2)
@example(steps=3)
@example(steps=37)
@example(steps=81)
@example(steps=999)
@example(steps=1000)
def test_every_step_count_gives_distinct_levels(steps):
    for grid in GRIDS.names:
        runs = [
            (get_forward_levels(grid, steps), "dpm++2m"),
            (get_forward_levels("strided", steps, jump=True), "diffae"),
        ]
        runs += [(get_sampling_levels(grid, steps, t_max), "unipc") for t_max in (1, 300)]
        for levels, solver in runs + [(get_sampling_levels(grid, steps), solver) for solver in list_sampling_solvers()]:
            assert len(levels) == steps + 1
            assert all(source.log_snr != target.log_snr for source, target in pairwise(levels))
            if steps in (1, 2, 3, 37, 81, 999, 1000):
                assert math.isfinite(solve(0.8, levels, solver))


def test_slerp_and_lerp():
    u, v = torch.tensor([2.0, 0.0]), torch.tensor([1.0, math.sqrt(3)])
    assert slerp(u, v, 0.5).tolist() == pytest.approx([1.7320508, 1.0])
    assert slerp(u, v, 0.25).tolist() == pytest.approx([1.9318517, 0.5176381])
    assert lerp(u, v, 0.5).tolist() == pytest.approx([1.5, 0.8660254])
    assert torch.equal(slerp(v, v, 0.3), v)
    assert slerp(u, 0 * u, 0.3).isfinite().all()


SCHEDULE = {"num_train_timesteps": 1000, "beta_start": 1e-4, "beta_end": 0.02, "beta_schedule": "linear"}
DPM = {**SCHEDULE, "algorithm_type": "dpmsolver++", "timestep_spacing": "linspace", "lower_order_final": False}


def solve_with_diffusers(scheduler, x, steps, **step_options):
    scheduler.set_timesteps(steps)
    x = torch.full((1, 1, 1, 1), x, dtype=torch.float64)
    for t in scheduler.timesteps:
        x = scheduler.step(predict_noise(x, t), t, x, **step_options).prev_sample
    return x.item()


@pytest.mark.slow
@pytest.mark.parametrize("steps", [10, 50, 250])
@pytest.mark.parametrize(("solver", "order"), [("ddim", 1), ("dpm++2m", 2)])
def test_agrees_with_diffusers_in_both_directions(solver, order, steps):
    from diffusers import DPMSolverMultistepInverseScheduler, DPMSolverMultistepScheduler

    expected_sample = solve_with_diffusers(
        DPMSolverMultistepScheduler(solver_order=order, final_sigmas_type="zero", **DPM), 1.0, steps
    )
    expected_encoding = solve_with_diffusers(DPMSolverMultistepInverseScheduler(solver_order=order, **DPM), 0.8, steps)
    assert solve(1.0, get_sampling_levels("t", steps), solver) == pytest.approx(expected_sample, abs=1e-4)
    assert solve(0.8, get_forward_levels("t", steps), solver) == pytest.approx(expected_encoding, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("x", [1.0, 3.0])
def test_clamped_rule_agrees_with_diffusers(x):
    from diffusers import DDIMScheduler

    scheduler = DDIMScheduler(timestep_spacing="leading", set_alpha_to_one=True, clip_sample=True, **SCHEDULE)
    expected = solve_with_diffusers(scheduler, x, 20, use_clipped_model_output=True)
    assert solve(x, [*get_strided_levels(20)[::-1], CLEAN], "diffae") == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("steps", [10, 50, 250])
def test_unipc_agrees_with_diffusers(steps):
    from diffusers import UniPCMultistepScheduler

    options = {"timestep_spacing": "linspace", "lower_order_final": False, "final_sigmas_type": "sigma_min"}
    expected = solve_with_diffusers(
        UniPCMultistepScheduler(solver_order=2, solver_type="bh2", **options, **SCHEDULE), 1.0, steps
    )
    assert solve(1.0, get_uniform_t_levels(steps)[::-1], "unipc") == pytest.approx(expected, abs=2e-5)


def test_corrector_raises_convergence_order():
    expected = solve_exactly(1.0, get_noise_level(999), get_noise_level(0))
    coarse, fine = (solve(1.0, get_sampling_levels("log-snr", n), "unipc") - expected for n in (80, 160))
    assert abs(coarse / fine) > 6
