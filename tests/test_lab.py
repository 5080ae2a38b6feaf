import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image

from morphlab import InputError, Lab
from morphlab.datasets.examples import EXAMPLES_DIRECTORY
from morphlab.datasets.subjects import find_subjects
from morphlab.models.model import Model

from helpers import PHOTO_A, PHOTO_B, PROBE_A, PROBE_B, load_image, read_png_record, run_cli

FEW_STEPS = {"steps": 2, "forward_steps": 2}


class BrightnessMatcher:
    name = "brightness"

    def compute_embedding(self, image):
        return np.asarray(image.resize((2, 2)), np.float32).ravel()


@pytest.mark.slow
def test_concurrent_calls_equal_sequential_calls(lab):
    photos, shared_lab = [subject.photo for subject in find_subjects(EXAMPLES_DIRECTORY)[:8]], Lab("compact")

    def get_pixels_and_scores(instance, a, b):
        result = instance.morph(a, b, **FEW_STEPS)
        return result.image.tobytes(), result.scores

    with ThreadPoolExecutor(4) as pool:
        concurrent = list(pool.map(get_pixels_and_scores, [shared_lab] * 4, photos[:4], photos[4:]))
    assert concurrent == list(map(get_pixels_and_scores, [lab] * 4, photos[:4], photos[4:], strict=True))


def test_forget_clears_the_caches_and_equal_inputs_give_equal_pixels(lab):
    first = lab.morph(PHOTO_A, PHOTO_B)
    assert lab.morph(PHOTO_A, PHOTO_B).is_cached
    model = lab.get_model()
    lab.forget()
    with torch.inference_mode():
        second = lab.morph(load_image(PHOTO_A), load_image(PHOTO_B))
    assert not second.is_cached
    assert lab.get_model() is model
    assert second.image.tobytes() == first.image.tobytes()


def test_invalid_setting_is_reported_before_the_photos_are_read(lab):
    with pytest.raises(InputError, match="blend must be a number from 0 to 1"):
        lab.morph("missing.jpg", PHOTO_B, blend=2)


def test_saved_image_is_lossless_and_records_its_settings(lab, tmp_path):
    result = lab.morph(PHOTO_A, PHOTO_B, blend=np.float32(0.25), steps=np.int64(7))
    result.save(tmp_path / "morph.png")
    result.image.save(tmp_path / "plain.png")
    result.image.save(tmp_path / "plain.jpg")
    record = read_png_record(tmp_path / "morph.png")
    assert load_image(tmp_path / "morph.png").tobytes() == result.image.tobytes()
    assert (record["version"], record["synthetic"], record["preset"], record["model"]) == (1, True, None, "compact")
    assert "z_blend" not in record["settings"]
    assert lab.morph(PHOTO_A, PHOTO_B, **record["settings"]).image.tobytes() == result.image.tobytes()
    assert read_png_record(tmp_path / "plain.png") == record
    with Image.open(tmp_path / "plain.jpg") as image:
        assert image.info["comment"].startswith(b"Synthetic image")
    assert json.loads(json.dumps(result.summary()))["nfe"] == 13


def test_saved_morph_keeps_its_pixels_and_restores_its_settings(lab, tmp_path):
    first, second = tmp_path / "first.png", tmp_path / "second.png"
    changes = {"blend": 0.3, "z_blend": 0.8, "forward_steps": 4, "steps": 3, "jump": False, "solver": "unipc"}
    lab.morph(PHOTO_A, PHOTO_B, "dim-a", **changes).save(first)
    assert lab.load_face(first).image.tobytes() == load_image(first).tobytes()
    assert run_cli("morph", PHOTO_A, PHOTO_B, "-o", second, "--like", first) == 0
    assert load_image(second).tobytes() == load_image(first).tobytes()
    assert lab.settings_of(first) == read_png_record(second)["settings"]
    assert changes.items() <= lab.settings_of(first).items()
    with pytest.raises(InputError, match="records no settings"):
        lab.settings_of(PHOTO_A)


def test_probe_identical_to_the_morphed_photo_is_labeled_as_the_source(lab):
    scores = lab.morph(PHOTO_A, PHOTO_B, second_a=PHOTO_A, second_b=PROBE_B).scores
    assert [score.probe for score in scores] == ["source photo", "second photo"]


def test_score_of_a_saved_morph_equals_its_own_scores(lab, tmp_path):
    morph = lab.morph(PHOTO_A, PHOTO_B, second_a=PROBE_A, second_b=PROBE_B)
    morph.save(tmp_path / "morph.png")
    assert lab.score(tmp_path / "morph.png", [PROBE_A, PROBE_B]) == list(morph.scores)
    assert [score.match for score in lab.score(PHOTO_A, [PROBE_A, PROBE_B])] == [True, False]


def test_uncalibrated_custom_matcher_gives_scores_but_no_verdict():
    sweep = Lab("compact", matchers=[BrightnessMatcher()]).sweep_blend(PHOTO_A, PHOTO_B, 2, preset="average")
    assert [(score.matcher, score.match) for score in sweep.morphs[0].scores] == [("brightness", None)] * 2
    assert sweep.matching_ranges == []
    assert "no verdict" in sweep.table().note


def test_estimate_is_given_only_for_a_slow_model_and_uncached_work(lab, monkeypatch):
    request = lab.morph(PHOTO_A, PHOTO_B).request
    uncached = request.create_morph_request(blend=0.123)
    assert lab.estimate_seconds(uncached) is None
    monkeypatch.setattr(Model, "seconds_per_pass", property(lambda _: 2.0))
    assert lab.estimate_seconds(uncached) == 12
    assert lab.estimate_seconds(request) is None


def test_preview_has_the_final_pixels_and_results_are_frozen(lab):
    result = lab.morph(PHOTO_A, PHOTO_B)
    (preview,) = (progress.preview for progress in lab.run(result.request) if progress.preview)
    assert (preview.image.tobytes(), preview.scores) == (result.image.tobytes(), ())
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.nfe = 0
