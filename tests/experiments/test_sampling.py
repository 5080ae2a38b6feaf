from itertools import batched

import pytest

from morphlab.reporting.images import render_noise

from helpers import PHOTO_A, PHOTO_B, compute_psnr


@pytest.mark.slow
def test_error_falls_with_n_and_faster_at_second_order(lab):
    result = lab.sweep_steps(PHOTO_A, PHOTO_B, counts=[12, 3])
    final_psnr = {}
    for few, many in batched(result.points, 2, strict=True):
        assert (few.settings.steps, many.settings.steps) == (3, 12)
        assert many.psnr > few.psnr
        final_psnr[many.settings.solver, many.settings.grid] = many.psnr
    assert final_psnr["dpm++2m", "low-noise"] > final_psnr["ddim", "low-noise"] + 5
    assert len(result.figure().plots[0].series) == len(result.table().rows) == len(result.summary()["points"]) / 2 == 9
    # The images are the measured pixels, with nothing composited.
    point = next(point for point in result.points if point.settings.grid == "log-snr")
    assert compute_psnr(point.image, result.converged) == pytest.approx(point.psnr, abs=0.5)


def test_trace_goes_to_noise_and_ends_on_the_morph(lab):
    frames = lab.trace(PHOTO_A, PHOTO_B, register=False).frames
    assert [frame.stage for frame in frames] == ["Encoding"] * 6 + ["Decoding"] * 6 + ["Output"]
    assert [frame.t for frame in frames[:7]] == sorted(frame.t for frame in frames[:7])
    assert (frames[0].t, frames[6].t) == (0, 999)
    assert compute_psnr(render_noise(frames[0].x_t, 0), lab.load_face(PHOTO_A).image) > 45
    assert frames[-1].prediction.tobytes() == lab.morph(PHOTO_A, PHOTO_B, register=False).image.tobytes()


def test_registered_trace_shows_the_compositing_and_ends_on_the_morph(lab):
    *_, output, composited = lab.trace(PHOTO_A, PHOTO_B, blend=0.4).frames
    assert (output.stage, composited.stage) == ("Output", "Compositing")
    assert composited.prediction.tobytes() == lab.morph(PHOTO_A, PHOTO_B, blend=0.4).image.tobytes()
    assert compute_psnr(output.prediction, composited.prediction) < 40
