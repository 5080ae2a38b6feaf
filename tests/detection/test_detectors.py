import numpy as np
import pytest

from morphlab.datasets.subjects import find_photos
from morphlab.detection.preprocessing import FACE_BOX, crop_face_region
from morphlab.detection.registry import DETECTORS, DMAD, DMAD_BASELINE, SMAD, DetectorSpec
from morphlab.metrics.detection import DetectionScores
from morphlab.tasks import Progress

from helpers import PHOTO_A, PHOTO_B, PROBE_A, SHARED_DIRECTORY, requires_shared_data


@pytest.mark.slow
def test_every_detector_scores_a_morph_above_the_bona_fide_photo(lab):
    morph, bona_fide = lab.detect(lab.morph(PHOTO_A, PHOTO_B, "landmark").image, PROBE_A), lab.detect(PHOTO_A, PROBE_A)
    assert [reading.detector for reading in morph.readings] == [SMAD.name, DMAD.name, DMAD_BASELINE.name]
    for morph_reading, bona_fide_reading in zip(morph.readings, bona_fide.readings, strict=True):
        assert morph_reading.score > bona_fide_reading.score, morph_reading.detector


def test_score_ignores_metadata_and_comes_with_error_rates(lab, tmp_path):
    morph = lab.morph(PHOTO_A, PHOTO_B, "landmark")
    morph.save(tmp_path / "marked.png")
    unmarked = morph.image.copy()
    unmarked.info.clear()
    result = lab.detect(tmp_path / "marked.png")
    (reading,) = result.readings
    assert lab.detect(unmarked).score == result.score == reading.score
    (summary,) = result.summary()["readings"]
    assert summary["genuine_scored_higher"] == np.greater(reading.held_out["genuine"], reading.score).mean()
    assert summary["morphs"]["turbo"]["scored_lower"] == np.less_equal(reading.held_out["turbo"], reading.score).mean()
    assert "not evidence" in result.table().note


def test_registered_detector_appears_in_every_view(lab, monkeypatch):
    def compute_brightness(inputs):
        yield Progress("Measuring", 0, 1)
        return float(inputs.face.pixels.mean())

    monkeypatch.setattr(DETECTORS, "_entries", dict(DETECTORS._entries))
    DETECTORS.register(DetectorSpec("brightness", "Mean brightness", compute_brightness))
    result, expected = lab.detect(PHOTO_A), lab.load_face(PHOTO_A).pixels.mean()
    assert result.table().rows[-1][:3] == ["Mean brightness", "inconclusive (uncalibrated)", f"{expected:.2f}"]
    assert result.summary()["readings"][-1]["score"] == expected
    assert len(result.figure().plots) == 1


def test_preprocessing_ignores_the_background(lab):
    pixels, (left, top, right, bottom) = lab.load_face(PHOTO_A).pixels, FACE_BOX
    masked, region = np.zeros_like(pixels), np.s_[top - 8 : bottom + 8, left - 8 : right + 8]
    masked[region] = pixels[region]
    assert np.array_equal(crop_face_region(masked), crop_face_region(pixels))


@pytest.mark.slow
@requires_shared_data
def test_shipped_detector_generalizes_to_unseen_subjects(lab):
    london, training_subjects = find_photos(SHARED_DIRECTORY / "data/london/neutral"), lab.get_detector().subjects
    photos = [photo for photo in london if photo.stem[:3] not in training_subjects][:10]
    morphs = [lab.morph(a, b, "landmark").image for a, b in zip(photos[::2], photos[1::2], strict=True)]
    bona_fide_scores, morph_scores = ([lab.detect(image).score for image in images] for images in (photos, morphs))
    assert DetectionScores(bona_fide_scores, morph_scores).eer <= 0.2
