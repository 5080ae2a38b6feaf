import re

import pytest
from playwright.sync_api import expect

from morphlab.datasets.subjects import find_subjects
from morphlab.detection.decisions import DetectorCalibration
from morphlab.detection.registry import DETECTORS
from morphlab.metrics.image_quality import compute_laplacian_energy

from helpers import PHOTO_A, PHOTO_B, SHARED_DIRECTORY, requires_shared_data
from page_actions import (
    DEFAULT_PAIR,
    click_button,
    expand_accordion,
    get_command,
    get_image,
    get_region,
    open_tab,
    read_image,
    run_server,
    select_radio,
    set_slider,
    upload_photo,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def calibrated_detectors(lab, monkeypatch):
    """Replace the shipped calibration: on a sharp image, any positive score is a morph, and every morph is detected."""
    sharpness, detector = compute_laplacian_energy(lab.load_face(DEFAULT_PAIR[0]).pixels), lab.get_detector()
    sharpness_limits = sharpness / 2, sharpness * 10
    table = {
        "clean": {
            kind: list(zip(score_limits, sharpness_limits, strict=True))
            for kind, score_limits in (("genuine", (-100, 0)), ("landmark", (0.01, 100)))
        }
    }
    calibrations = dict.fromkeys(DETECTORS.names, DetectorCalibration(calibration=table, test=table))
    metadata = detector.metadata.model_copy(update={"calibrations": calibrations, "matcher": "dlib"})
    monkeypatch.setattr(detector, "metadata", metadata)


def test_decisions_follow_the_controls(open_page, lab, calibrated_detectors):
    page = open_page({"tab": "detect"}, viewport={"width": 1366, "height": 768})
    decisions = get_region(page, "detect.decisions")
    leading_decision = decisions.get_by_role("listitem").first
    expect(get_region(page, "detect.images")).to_contain_text("A working attack")
    expect(get_image(page, "Live photo: Woman 1")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("radio", name="100,000")).to_be_in_viewport(ratio=1)
    expect(decisions.get_by_role("listitem")).to_have_count(3)
    expect(leading_decision).to_contain_text(re.compile(r"D-MAD.*by de-morphing\s+Morph: the face differs"))
    expect(get_region(page, "detect.caveats")).to_contain_text(re.compile("composites.*one sitting", re.DOTALL))

    # One true alarm for every BPCER * (image count - 1) false ones.
    expect(decisions).to_contain_text("At one morph in 100,000 images, about 1 alarm in 2,000 is true.")
    select_radio(page, "1,000")
    expect(decisions).to_contain_text("about 1 alarm in 21 is true")
    set_slider(page, "BPCER, %", 10)
    expect(decisions).to_contain_text("about 1 alarm in 100 is true")

    sharp_image = read_image(page, "Input: morph of Woman 1 and Woman 6")
    set_slider(page, "JPEG quality", 90, wait=False)
    set_slider(page, "Print and scan", 0.05, wait=False)
    set_slider(page, "Blur, px", 3)
    expect(leading_decision).to_contain_text("Inconclusive: the image is softer")
    assert read_image(page, "Input: morph of Woman 1 and Woman 6").tobytes() != sharp_image.tobytes()
    for flag in ("--bpcer 0.1", "--blur 3", "--jpeg-quality 90", "--print-scan 0.05"):
        assert flag in get_command(page, "detect")

    expand_accordion(page, "Scores and error rates")
    expect(get_image(page, "S-MAD logit map")).to_be_visible()
    expect(get_region(page, "detect.readings").get_by_role("rowheader")).to_have_count(3)

    expand_accordion(page, "Use your own image")
    set_slider(page, "JPEG quality", 100, wait=False)
    set_slider(page, "Print and scan", 0, wait=False)
    set_slider(page, "Blur, px", 0, wait=False)
    upload_photo(page, "detect-source", PHOTO_B)
    expect(page.get_by_role("radio", name="Your upload")).to_be_checked()
    expect(page.get_by_role("radio", name="None")).to_be_checked()
    assert read_image(page, "Input: Your upload").tobytes() == lab.load_face(PHOTO_B).image.tobytes()
    expect(decisions.get_by_role("listitem")).to_have_count(1)
    expect(get_region(page, "detect.caveats")).not_to_contain_text("composites")


@requires_shared_data
def test_real_look_alikes_replace_examples_but_never_an_upload(open_page, lab, monkeypatch):
    detector = lab.get_detector()
    monkeypatch.setattr(detector, "metadata", detector.metadata.model_copy(update={"people": []}))
    subjects = [item for item in find_subjects(SHARED_DIRECTORY / "data/london") if item.name in ("001", "062", "126")]
    with run_server(lab, subjects) as controller:
        page = open_page({"tab": "detect"}, controller.services.config.url)
        expect(
            get_image(page, "Input: morph of 126 and 062").or_(get_image(page, "Input: morph of 062 and 126"))
        ).to_be_visible()
        expect(get_region(page, "detect.images")).to_contain_text("A working attack")
        expect(get_region(page, "detect.caveats")).not_to_contain_text(re.compile("was trained on|composites"))

        open_tab(page, "Quiz")
        quiz = get_region(page, "quiz.question")
        expect(quiz).to_contain_text("Which is the morph?")
        click_button(page, "The first")
        expect(quiz).to_contain_text(
            re.compile(r"(Correct\. The first|Wrong\. The second) is a morph of (062|126) and")
        )
        expect(quiz.get_by_role("rowheader")).to_have_count(3)

        open_tab(page, "Detectors")
        select_radio(page, "Photo A (bona fide)", wait=False)
        click_button(page, "Use the selected examples")
        expect(get_image(page, "Input: Woman 1")).to_be_visible()
        click_button(page, "Use real look-alikes", wait=False)
        upload_photo(page, "photo-a", PHOTO_A)
        assert read_image(page, "Input: Photo A").tobytes() == lab.load_face(PHOTO_A).image.tobytes()
