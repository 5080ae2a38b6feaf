"""Compares current output with the released commit's, allowing only for floating-point differences between CPUs."""

import pytest

from helpers import compute_psnr, load_image
from scenarios import FIXTURES_DIRECTORY

# Other instruction sets and thread counts give 84 dB or more. One sampling step fewer in `turbo` gives 56 dB.
MIN_PSNR = 68
# dlib rounds landmarks to whole pixels, so a one-level change in an image can move a similarity by several thousandths.
SIMILARITY = {"abs": 0.01}
EXACT = {"rel": 1e-6}
# A key's tolerance also applies to the values nested under it.
TOLERANCE_BY_KEY = {
    **dict.fromkeys(["similarity", "similarities", "likeness", "scores", "worse_scores", "photos"], SIMILARITY),
    **dict.fromkeys(["threshold", "false_match_rate", "eer"], EXACT),
    **{key: {"abs": 0.03} for key in ("score", "scored_lower", "genuine_scored_higher")},
    **{key: {"rel": 0.01} for key in ("mse", "lpips", "detail")},
    "psnr": {"abs": 0.2},
}
# Timings, and prose that may be reworded. Only their type is compared.
UNSTABLE_KEYS = {"seconds", "solver_seconds", "note", "problem", "problems", "step"}


def is_histogram(value):
    return isinstance(value, dict) and bool(value) and all(key.removeprefix("-")[:2] in ("0.", "1.") for key in value)


def expand_histogram(histogram):
    return [float(edge) for edge, count in histogram.items() for _ in range(count)]


def assert_compatible(actual, expected, path="", tolerance=EXACT):
    """Assert that the JSON value `actual` has every key of `expected`, with equal values. It may have more keys."""
    if is_histogram(expected):
        assert_compatible(expand_histogram(actual), expand_histogram(expected), path, tolerance)
    elif isinstance(expected, dict):
        assert not expected.keys() - actual.keys(), f"{path} lacks the keys {sorted(expected.keys() - actual.keys())}"
        for key, value in expected.items():
            if key in UNSTABLE_KEYS and not isinstance(value, int):
                assert isinstance(actual[key], type(value)), f"{path}/{key} is {actual[key]!r}"
            else:
                assert_compatible(actual[key], value, f"{path}/{key}", TOLERANCE_BY_KEY.get(key, tolerance))
    elif path == "/frames":
        # A trace now appends the model's output and the composited morph to the released frames.
        assert_compatible(actual[:-2], expected, "/frames[:-2]", tolerance)
    elif isinstance(expected, list):
        assert len(actual) == len(expected), f"{path} has {len(actual)} items; expected {len(expected)}"
        for index, value in enumerate(expected):
            assert_compatible(actual[index], value, f"{path}/{index}", tolerance)
    else:
        allowed = pytest.approx(expected, **tolerance) if isinstance(expected, float) else expected
        assert actual == allowed, f"{path} is {actual!r}; expected {allowed!r}"


def assert_same_pixels(image, name):
    psnr = compute_psnr(image, load_image(FIXTURES_DIRECTORY / f"images/{name}.png"))
    assert psnr > MIN_PSNR, f"The PSNR against the released {name}.png is {psnr:.1f} dB"
