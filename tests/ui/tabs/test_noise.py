import pytest
from playwright.sync_api import expect

from helpers import compute_psnr, load_image
from page_actions import (
    DEFAULT_PAIR,
    click_button,
    expect_stale,
    fill_box,
    get_command,
    get_image,
    get_region,
    read_image,
    run_shown_command,
    set_slider,
)

pytestmark = pytest.mark.slow
INJECTED = "From noise, registered and composited"


def test_noise_follows_controls_and_shown_command_reproduces_it(open_page, tmp_path, monkeypatch):
    page = open_page({"tab": "noise", "noise.model": "compact", "noise.settings": "turbo,steps=1"})
    expect(get_image(page, "Similarity, by dlib")).to_be_visible()
    expect(get_image(page, "No diffusion: registered and composited")).to_be_visible()
    expect(page.get_by_text("The paper found that noise cannot replace encoding")).to_be_visible()
    previous_image = read_image(page, INJECTED)
    set_slider(page, "Noise level, t / T", 1, wait=False)
    fill_box(page, "Seed", "7")
    assert "--level 1.0 --seed 7" in get_command(page, "noise")
    monkeypatch.chdir(tmp_path)
    run_shown_command(page, "noise")
    assert load_image("noise.png").tobytes() == read_image(page, INJECTED).tobytes() != previous_image.tobytes()

    # The new pair's images arrive before its strip of levels, which must not pass for current meanwhile.
    click_button(page, "Next similar pair", wait=False)
    page.locator('[name="noise.images"]:not([data-stale])').wait_for()
    assert get_region(page, "noise.levels").get_attribute("data-stale") == ""
    fill_box(page, "Seed", "-1")
    expect(page.get_by_role("alert")).to_contain_text("seed must be a whole number")
    expect_stale(page, "noise.images", "noise.levels", "noise.export")


def test_identity_grid_follows_z_blend_and_fits_a_laptop(open_page, lab):
    query = {"tab": "noise", "noise.view": "identity", "noise.model": "compact", "noise.settings": "turbo,steps=1"}
    page = open_page(query, viewport={"width": 1366, "height": 768})
    expect(get_region(page, "identity.grid").locator("img")).to_have_count(12)
    expect(get_region(page, "identity.grid").locator("figcaption").last).to_contain_text("dlib: A 0.")
    expect(get_region(page, "identity.finding")).to_contain_text("toward B")
    for label in ("z: B, x_T: noise", "Energy: A"):
        expect(get_image(page, label)).to_be_in_viewport(ratio=1)
    set_slider(page, "Blend of z", 0.9)
    expected = lab.morph(*DEFAULT_PAIR, steps=1, register=False, z_blend=0.9).image
    assert compute_psnr(read_image(page, "z: blend, x_T: blend"), expected) > 50
    assert "--z-blend 0.9" in get_command(page, "identity")
