import re

import pytest
from playwright.sync_api import expect

from helpers import compute_psnr, get_example_path
from page_actions import (
    DEFAULT_PAIR,
    click_button,
    download_file,
    expand_accordion,
    expect_action,
    expect_current,
    expect_stale,
    get_command,
    get_image,
    get_region,
    read_image,
    select_radio,
    set_slider,
    upload_with_button,
)

pytestmark = pytest.mark.slow
FAST_QUERY = {
    "tab": "compare",
    "compare.model": "compact",
    "compare.left": "turbo",
    "compare.right": "turbo,register=false",
}


def test_viewer_names_both_sides_and_supports_zoom_and_export(open_page, lab, tmp_path):
    page = open_page(FAST_QUERY)
    viewer = get_region(page, "compare.viewer")
    expect(viewer).to_contain_text(re.compile(r"Left\s+turbo, registered and composited.*Right\s+turbo, unreg", re.S))
    left, right = read_image(page, "Left"), read_image(page, "Right")
    assert right.tobytes() == lab.morph(*DEFAULT_PAIR, register=False).image.tobytes()
    expect(viewer).to_contain_text(f"PSNR {compute_psnr(left, right):.1f} dB, LPIPS not fetched")
    expect(get_region(page, "compare.scores")).to_contain_text("Control: no diffusion")

    page.get_by_role("slider", name="Zoom").fill("4")
    page.get_by_role("slider", name="Wipe").fill("20")
    expect(viewer.locator("img")).to_have_count(5)
    for image in viewer.locator("img").all():
        expect(image).to_have_css("transform", "matrix(4, 0, 0, 4, 0, 0)")
        expect(image).to_have_css("image-rendering", "pixelated")
    expect(page.locator(".wipe")).to_have_css("clip-path", re.compile("80%"))
    previous_difference = read_image(page, "Difference")
    set_slider(page, "Gain of the difference", 40)
    assert read_image(page, "Difference").tobytes() != previous_difference.tobytes()
    assert "--gain 40" in get_command(page, "compare")
    assert download_file(page, "PDF", tmp_path).read_bytes().startswith(b"%PDF")
    assert "Woman 1 (A)" in download_file(page, "Caption", tmp_path).read_text()
    assert "<text" in (svg := download_file(page, "SVG", tmp_path).read_text())
    assert "The first morph has blend" not in svg.partition("</metadata>")[2]


def test_blind_test_has_new_pair_and_blank_each_round_and_ends_with_p_value(open_page):
    query = {"compare.view": "blind", "compare.left": "average", "compare.right": "landmark"}
    page = open_page(FAST_QUERY | query)
    region, seen_images = get_region(page, "blind_test.round"), set()
    expect(get_image(page, "X")).to_have_css("animation-name", "appear")
    for round_number in range(1, 11):
        expect(region).to_contain_text(f"Round {round_number} of 10")
        a, b, x = (read_image(page, label).tobytes() for label in "ABX")
        assert a != b
        assert x in (a, b)
        assert len(set(region.locator("img").evaluate_all("images => images.map(image => image.src)"))) == 3
        seen_images.add(a)
        # A locator action would return only after the click, so the blank is read in the same JavaScript task.
        with expect_action(page):
            visibility = page.get_by_role("button", name=f"X is {'A' if x == a else 'B'}").evaluate(
                """button => {
                    button.click();
                    return getComputedStyle(button.closest("morphlab-region").querySelector("img")).visibility;
                }"""
            )
        assert visibility == "hidden"
    assert len(seen_images) == 10
    expect(region).to_contain_text("8 of 8 correct, p = 0.004. Easy control: 2 of 2.")
    click_button(page, "Start again")
    expect(region).to_contain_text("Round 1 of 10")


def test_another_tools_morph_replaces_right_side_until_preset_is_chosen(open_page, lab, tmp_path):
    lab.morph(*DEFAULT_PAIR, "landmark").save(path := tmp_path / "other.png")
    page = open_page(FAST_QUERY)
    upload_with_button(page, "Another tool's morph", path)
    expect(get_region(page, "compare.viewer")).to_contain_text(re.compile(r"Right\s+Another tool's morph"))
    assert read_image(page, "Right").tobytes() == lab.load_face(path).image.tobytes()
    (score,) = lab.score(path, [get_example_path("Woman 1").with_name("2-smiling.jpg")])
    expect(get_region(page, "compare.scores").locator(".card").nth(1)).to_contain_text(f"{score.similarity:.3f}")
    assert "--settings turbo --morph other-morph.png" in get_command(page, "compare")
    assert "upload" not in page.url
    select_radio(page, "average", "#right-settings")
    expect(get_region(page, "compare.viewer")).to_contain_text(re.compile(r"Right\s+average"))


def test_paper_buttons_set_controls_and_only_figure_5_runs_four_morphs(open_page, server):
    page = open_page({"tab": "compare"}, wait=False)
    expect(page.get_by_text("reports a slight loss at 20, and recommends 50")).to_be_visible()
    expect(page.locator("#left-settings").get_by_role("radio", name="dim-a")).to_be_checked()
    expand_accordion(page, "Right: Solver settings")
    steps_box = page.get_by_label("number input for Right: Sampling steps N", exact=True)
    expect(steps_box).to_have_value("20")

    def count_morphs():
        visitor = server.get_visitor(page.evaluate("sessionStorage.getItem('morphlab-visitor')"))
        return len(visitor.jobs["compare"].key.request.settings)

    click_button(page, "The paper's Figure 2", wait=False)
    expect(page.locator("#left-settings").get_by_role("radio", name="dim-c")).to_be_checked()
    click_button(page, "The paper's Figure 5", wait=False)
    expect(page.get_by_label("number input for Right: Encoding steps N_F")).to_have_value("100")
    assert count_morphs() == 4
    for preset in ("dim-a", "fast-dim-ode"):
        select_radio(page, preset, "#right-settings", wait=False)
    expect(page.locator("#left-settings").get_by_role("radio", name="fast-dim", exact=True)).to_be_checked()
    assert count_morphs() == 2
    click_button(page, "Cancel")
    expect(get_region(page, "compare.status")).to_contain_text("Cancelled")


def test_steps_end_on_morph_and_changed_setting_replaces_running_trace(open_page, lab):
    page = open_page(FAST_QUERY | {"compare.view": "steps"})
    frame = get_region(page, "trace.frame")
    expect(frame).to_contain_text("Encoding A, 1 of 6")
    set_slider(page, "Progress, %: to noise, then to the morph", 100)
    assert read_image(page, "Composited into the photos").tobytes() == lab.morph(*DEFAULT_PAIR).image.tobytes()

    select_radio(page, "dim-a", "#left-settings", wait=False)
    expect(page.get_by_role("progressbar", name="of 250")).to_be_visible()
    expect_stale(page, "trace.frame", "trace.export")
    select_radio(page, "landmark", "#left-settings")
    expect(page.get_by_role("alert")).to_contain_text("needs a diffusion morph")
    expect(page.get_by_role("progressbar")).to_have_count(0)
    expect_stale(page, "trace.frame", "trace.export")


def test_sweep_over_n_depends_on_left_side_only(open_page, monkeypatch):
    from morphlab.experiments import sampling
    from morphlab.ui.tabs import compare

    # The default step counts take minutes on one core.
    request_type = compare.StepSweepRequest
    monkeypatch.setattr(compare, "StepSweepRequest", lambda **fields: request_type(counts=(1, 2), **fields))
    monkeypatch.setattr(sampling, "CONVERGED_STEPS", 4)
    page = open_page(FAST_QUERY | {"compare.view": "sweep"})
    click_button(page, "Sweep N")
    expect(get_image(page, "Error against cost")).to_be_visible()
    expect(get_region(page, "step_sweep.figure").locator("img")).to_have_count(3)
    select_radio(page, "average", "#right-settings")
    expect_current(page, "step_sweep.figure")
    select_radio(page, "dim-c", "#left-settings")
    expect_stale(page, "step_sweep.figure")
    select_radio(page, "turbo", "#left-settings")
    expect_current(page, "step_sweep.figure")
