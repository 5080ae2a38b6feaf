import pytest
from PIL import Image
from playwright.sync_api import expect

from morphlab.morphing.presets import PRESETS

from helpers import PHOTO_A, PHOTO_B, PROBE_A, load_image, read_png_record
from page_actions import (
    BLEND,
    DEFAULT_PAIR,
    click_button,
    download_file,
    expand_accordion,
    expect_current,
    expect_stale,
    fill_box,
    get_command,
    get_region,
    read_image,
    run_shown_command,
    select_radio,
    set_slider,
    upload_photo,
    upload_with_button,
)

pytestmark = pytest.mark.slow


def test_page_opens_on_morph_that_matches_both_subjects(page, lab):
    expect(page.get_by_role("heading", name="dlib matches both subjects")).to_be_visible()
    expect(get_region(page, "morph.summary")).to_contain_text("12 network evaluations (NFE)")
    expect(get_region(page, "morph.noise").get_by_role("img")).to_have_count(4)
    assert read_image(page).tobytes() == lab.morph(*DEFAULT_PAIR).image.tobytes()
    click_button(page, "Next similar pair")
    expect(page.get_by_label("Subject B", exact=True)).to_have_value("Man 7")
    assert read_image(page).tobytes() == lab.morph(PHOTO_A, PHOTO_B).image.tobytes()


def test_download_equals_library_result_for_uploads_and_sliders(page, lab, tmp_path):
    for element_id, photo in (("photo-a", PHOTO_A), ("photo-b", PHOTO_B), ("probe-a", PROBE_A)):
        upload_photo(page, element_id, photo)
    expect(get_region(page, "morph.scores")).to_contain_text("Against A's probe")
    expect(get_region(page, "morph.scores")).to_contain_text("Against B's source photo")
    set_slider(page, BLEND, 0.31)
    expect(get_region(page, "morph.summary")).to_contain_text("encoding reused")
    expand_accordion(page, "Solver settings")
    set_slider(page, "Sampling steps N", 2)
    set_slider(page, "Encoding steps N_F", 3)
    expect(get_region(page, "morph.summary")).to_contain_text("DPM++ 2M 3 + DPM++ 2M 2")
    expect(page.get_by_role("radio", name="turbo")).not_to_be_checked()
    assert get_command(page, "morph").startswith("morphlab morph A.jpg B.jpg --second-a A2.jpg ")

    path = download_file(page, "Download PNG", tmp_path)
    record = read_png_record(path)
    assert path.name == "morph-custom-0.31.png"
    assert (record["synthetic"], record["settings"]["steps"], record["settings"]["blend"]) == (True, 2, 0.31)
    expected = lab.morph(PHOTO_A, PHOTO_B, blend=0.31, steps=2, forward_steps=3).image
    assert load_image(path).tobytes() == read_image(page).tobytes() == expected.tobytes()


def test_each_preset_sets_its_own_controls(page, lab):
    expand_accordion(page, "Solver settings")
    for preset in reversed(PRESETS):
        settings = lab.create_settings(preset)
        # Only `turbo` and the baselines run to completion.
        is_fast = preset == "turbo" or not settings.uses_model
        select_radio(page, preset, wait=is_fast)
        expect(page.get_by_role("radio", name=preset, exact=True)).to_be_checked()
        steps_box = page.get_by_label("number input for Sampling steps N", exact=True)
        expect(steps_box).to_be_enabled(enabled=settings.uses_model)
        expect(steps_box).to_have_value(str(settings.steps))
        expect(page.get_by_label("number input for Encoding steps N_F")).to_have_value(str(settings.forward_steps))
        expect(page.get_by_role("checkbox", name="Pre-morph")).to_be_checked(checked=settings.pre_morph)
        if is_fast:
            assert f"--preset {preset} " in get_command(page, "morph")
            expect(get_region(page, "morph.noise").get_by_role("img")).to_have_count(4 * settings.uses_model)


def test_shown_command_reproduces_baseline(open_page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = open_page({"morph.settings": "registered", "morph.blend": 0.3})
    run_shown_command(page, "morph")
    assert load_image("morph.png").tobytes() == read_image(page).tobytes()


def test_cancel_after_blend_move_stops_run_and_keeps_old_result(page):
    previous_image = read_image(page)
    expand_accordion(page, "Solver settings")
    set_slider(page, "Encoding steps N_F", 1000, wait=False)
    expect(page.get_by_role("progressbar", name="Encoding")).to_be_visible()
    set_slider(page, BLEND, 0.4, wait=False)
    click_button(page, "Cancel")
    expect(get_region(page, "morph.status")).to_contain_text("Cancelled. The result shown is out of date.")
    expect_stale(page, "morph.images", "morph.summary", "morph.scores", "morph.export")
    assert read_image(page).tobytes() == previous_image.tobytes()

    click_button(page, "Morph", wait=False)
    expect(page.get_by_role("progressbar", name="Encoding")).to_be_visible()
    set_slider(page, "Encoding steps N_F", 4)
    expect(get_region(page, "morph.summary")).to_contain_text("10 network evaluations")
    expect_current(page, "morph.images", "morph.scores", "morph.export")


def test_invalid_number_is_reported_until_it_is_corrected(page):
    expand_accordion(page, "Solver settings")
    label = "number input for Sampling steps N"
    for text, message in (("5000", "steps must be a whole number from 1 to 1000"), ("", "Enter a value for")):
        fill_box(page, label, text)
        expect(page.get_by_role("alert")).to_contain_text(message)
        expect_stale(page, "morph.images")
    fill_box(page, label, "6")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect_current(page, "morph.images")


def test_downloaded_morph_restores_its_settings(page, lab, tmp_path):
    result = lab.morph(*DEFAULT_PAIR, "dim-a", blend=0.35, steps=3, forward_steps=4, jump=False)
    result.save(tmp_path / "m.png")
    upload_with_button(page, "Restore settings from a morph", tmp_path / "m.png")
    expect(page.get_by_text("Restored the settings of m.png")).to_be_visible()
    assert "--blend 0.35" in get_command(page, "morph")
    assert read_image(page).tobytes() == result.image.tobytes()
    upload_with_button(page, "Restore settings from a morph", PHOTO_A)
    expect(page.get_by_role("alert")).to_contain_text("records no settings")
    set_slider(page, BLEND, 0.36)
    expect(get_region(page, "message.restore")).to_be_empty()


def test_blend_sweep_is_out_of_date_only_after_change_that_it_depends_on(open_page, tmp_path):
    page = open_page({"morph.settings": "average"})
    expand_accordion(page, "Blend sweep")
    click_button(page, "Sweep the blend")
    expect(get_region(page, "blend_sweep.figure")).to_contain_text("Both subjects match at blends from")
    assert Image.open(download_file(page, "Download animated GIF", tmp_path)).n_frames == 20

    page.get_by_label("Subject A", exact=True).focus()
    page.keyboard.press("Tab")
    set_slider(page, BLEND, 0.3)
    expect_current(page, "blend_sweep.figure")
    click_button(page, "Next similar pair")
    expect_stale(page, "blend_sweep.figure", "blend_sweep.export")
