import pytest
from playwright.sync_api import expect

from page_actions import (
    DEFAULT_PAIR,
    expand_accordion,
    expect_action,
    fill_box,
    get_command,
    get_image,
    get_region,
    read_image,
    select_radio,
)

pytestmark = pytest.mark.slow


def test_reconstruction_fills_in_and_labels_subject_and_quirks(open_page, lab):
    query = {"reconstruction.model": "compact", "reconstruction.settings": "fast-dim,steps=2"}
    page = open_page({"tab": "reconstruction", "reconstruction.counts": "2 1000", **query}, wait=False)
    table_rows = get_region(page, "reconstruction.errors").get_by_role("rowheader")
    expect(get_image(page, "DiffAE, N_F = 2")).to_be_visible()
    expect(table_rows).to_have_count(0)
    fill_box(page, "Encoding steps N_F to try", "")
    expect(page.get_by_role("alert")).to_contain_text("Enter 1 to 6 step counts")
    fill_box(page, "Encoding steps N_F to try", "2")
    expect(table_rows).to_have_count(4)

    select_radio(page, "B", wait=False)
    expand_accordion(page, "Reconstruction: Solver settings")
    with expect_action(page):
        page.get_by_label("Last jump to pure noise").uncheck()
    assert "'example:Woman 6'" in get_command(page, "reconstruction")
    assert "--no-jump" in get_command(page, "reconstruction")
    expected = lab.reconstruct(DEFAULT_PAIR[1], preset="fast-dim", forward_steps=2, steps=2, jump=False)
    assert read_image(page, "DiffAE without jump, N_F = 2").tobytes() == expected.image.tobytes()
    assert read_image(page, "Original: Woman 6").tobytes() == expected.face.tobytes()
    expect(get_image(page, "No diffusion: z alone")).to_be_visible()
    expect(get_region(page, "reconstruction.images")).to_contain_text(f"MSE {expected.mse:.1e}")
    expect(get_region(page, "reconstruction.images")).to_contain_text("dlib: Woman 6")
