import re

import pytest
from playwright.sync_api import expect

from helpers import PHOTO_A, PHOTO_B, PROBE_A, get_example_path
from page_actions import (
    BLEND,
    click_button,
    expand_accordion,
    get_image,
    get_region,
    open_tab,
    read_image,
    select_radio,
    set_slider,
    upload_photo,
)

pytestmark = pytest.mark.slow


def test_current_morph_is_separated_and_captions_describe_input(open_page):
    page = open_page({"demorph.method": "gallery"})
    set_slider(page, BLEND, 0.45)
    morph = read_image(page)
    open_tab(page, "De-morph")
    images = get_region(page, "demorph.images")
    expect(images).to_contain_text("this pair was held out")
    assert read_image(page, "Input: morph of Woman 1 and Woman 6").tobytes() == morph.tobytes()
    expect(page.get_by_role("row", name="Output 1")).to_contain_text(re.compile(r"\d, match.*no match"))
    expect(page.get_by_role("row", name="a copy of the input")).to_be_visible()

    select_radio(page, "Photo A (bona fide)")
    expect(images).to_contain_text("The input shows only Woman 1")
    click_button(page, "Next held-out pair")
    expect(images).to_contain_text("this pair was held out")
    expect(get_image(page, "True A: Woman 1")).to_have_count(0)


def test_sdemorph_shows_its_outputs_at_selected_noise_level(open_page):
    page = open_page({"tab": "demorph"})
    expect(page.get_by_role("radio", name="SDeMorph")).to_be_checked()
    set_slider(page, "Noise level t", 200)
    output = get_region(page, "demorph.levels").get_by_role("img").nth(2)
    expect(output).to_have_accessible_name("Output 2, t = 200")


def test_uploads_are_visible_choices(open_page, lab, tmp_path):
    lab.morph(PHOTO_A, PHOTO_B).save(path := tmp_path / "m.png")
    page = open_page({"tab": "demorph", "demorph.method": "gallery"})
    images = get_region(page, "demorph.images")
    expand_accordion(page, "Use your own morph")
    upload_photo(page, "demorph-source", path)
    expect(page.get_by_role("radio", name="Your upload")).to_be_checked()
    expect(images).to_contain_text("it is not known if the input shows any")

    select_radio(page, "With a reference")
    expect(page.get_by_role("alert")).to_contain_text("This method needs a reference")
    upload_photo(page, "demorph-reference", get_example_path("Woman 4"))
    expect(images).to_contain_text("The reference does not match the input")
    expect(images).not_to_contain_text("hidden subject")
    upload_photo(page, "demorph-reference", PROBE_A)
    expected = lab.demorph(path, reference=PROBE_A).images[0]
    expect(images).not_to_contain_text("The reference does not match the input")
    assert read_image(page, images.get_by_role("img").nth(1).get_attribute("alt")).tobytes() == expected.tobytes()
    set_slider(page, "Strength: the reference's fraction", 0.2)
    expect(images).to_contain_text("weight 0.2")

    select_radio(page, "Gallery lookup", wait=False)
    select_radio(page, "Photo A (bona fide)", wait=False)
    click_button(page, "Next held-out pair", wait=False)
    expect(page.get_by_role("radio", name="The current morph")).to_be_checked()
