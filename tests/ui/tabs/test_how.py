import numpy as np
import pytest
from playwright.sync_api import expect

from page_actions import DEFAULT_PAIR, get_image, open_tab, read_image

pytestmark = pytest.mark.slow


def open_stage(page, name):
    page.get_by_role("list", name="Stages").get_by_role("button", name=name, exact=True).click()


def test_stages_show_the_current_pair_and_link_to_the_glossary(open_page, lab):
    page = open_page({"morph.model": "compact"}, viewport={"width": 1366, "height": 768})
    morph = read_image(page)
    open_tab(page, "How it works")
    open_stage(page, "Alignment")
    assert read_image(page, "Aligned B").tobytes() == lab.load_face(DEFAULT_PAIR[1]).image.tobytes()
    open_stage(page, "Decoding")
    expect(get_image(page, "What diffusion adds")).to_be_in_viewport(ratio=1)
    decoded = np.asarray(read_image(page, "Decoded"), float)
    open_stage(page, "Compositing")
    assert read_image(page, "The morph").tobytes() == morph.tobytes()
    # The face is the model's output, and the periphery is not.
    error = np.abs(decoded - np.asarray(morph))
    assert error[110:190, 100:156].mean() < 2 < error[:50].mean()
    open_stage(page, "Probes")
    expect(page.get_by_role("region", name="Stage 9").get_by_text(", match")).to_have_count(2)

    page.get_by_role("button", name="threshold", exact=True).click()
    glossary = page.get_by_role("dialog", name="Glossary")
    expect(glossary.locator(":focus")).to_contain_text("above which a matcher declares a match")
    expect(glossary.locator(":focus")).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="Fast-DiM")).to_have_attribute("href", "https://arxiv.org/abs/2310.09484")

    page.clock.install()
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.get_by_role("heading", name="1. Landmarks")).to_be_visible()
    page.clock.run_for(25_000)
    expect(page.get_by_role("heading", name="5. x").locator("sub")).to_have_text("T")
    page.get_by_role("button", name="Pause").click()
    page.clock.run_for(13_000)
    expect(page.get_by_role("heading", name="5. x")).to_be_visible()


def test_unregistered_morph_has_nothing_pasted_in(open_page):
    page = open_page({"tab": "how", "morph.settings": "turbo,register=false,steps=2,forward_steps=2"})
    open_stage(page, "Decoding")
    decoded = read_image(page, "Decoded")
    open_stage(page, "Compositing")
    expect(page.get_by_text("every pixel of the morph is the model's output")).to_be_visible()
    assert read_image(page, "The morph").tobytes() == decoded.tobytes()
