import base64

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from helpers import PHOTO_A, PHOTO_B, PROBE_A, compute_psnr, get_example_path, load_image
from page_actions import (
    DEFAULT_PAIR,
    click_button,
    expect_action,
    get_image,
    get_region,
    read_image,
    select_option,
    upload_photo,
)

pytestmark = pytest.mark.slow
# No diffusion, so that each new pair is quick.
QUERY = {"morph.settings": "average"}
CREATE_BLOB = "new Blob([Uint8Array.fromBase64(content)], {type})"


def open_chooser(page, letter):
    page.get_by_role("button", name=f"Choose or upload {letter}").click()
    return page.get_by_role("dialog", name=f"Chooser {letter}")


def drop_file(page, element_id, path, mime_type):
    data_transfer = page.evaluate_handle(
        f"""([content, type]) => {{
            const transfer = new DataTransfer();
            transfer.items.add(new File([{CREATE_BLOB}], "dropped.jpg", {{type}}));
            return transfer;
        }}""",
        [base64.b64encode(path.read_bytes()).decode(), mime_type],
    )
    with expect_action(page):
        page.locator(f"#{element_id} .upload-container").last.dispatch_event("drop", {"dataTransfer": data_transfer})


def test_uploads_show_their_aligned_crop_and_are_private_to_visitor(open_page, lab, tmp_path):
    page = open_page(QUERY)
    load_image(PHOTO_A).save(tmp_path / "a.heic")
    Image.fromarray(np.asarray(load_image(PHOTO_B).convert("L")).astype(np.uint16) * 257).save(tmp_path / "b.png")
    for letter, path in (("A", tmp_path / "a.heic"), ("B", tmp_path / "b.png")):
        # Browsers do not type every photo format as image/*.
        file = {"name": path.name, "mimeType": "application/octet-stream", "buffer": path.read_bytes()}
        upload_photo(page, f"photo-{letter.lower()}", file)
        assert read_image(page, f"Photo of {letter}").tobytes() == lab.load_face(path).image.tobytes()
    other_page = open_page(url=page.url)
    assert read_image(other_page, "A").tobytes() == lab.load_face(DEFAULT_PAIR[0]).image.tobytes()


def test_photo_stays_until_usable_one_replaces_it(open_page, lab, tmp_path):
    page = open_page(QUERY, permissions=["camera"])
    upload_photo(page, "photo-a", PHOTO_A)
    upload_photo(page, "probe-a", PROBE_A)
    open_chooser(page, "A")
    for name in ("Capture from camera", "Upload file"):
        page.locator("#photo-a").get_by_role("button", name=name).click()
    page.keyboard.press("Escape")
    page.get_by_label("Subject A", exact=True).focus()
    page.keyboard.press("Tab")
    Image.new("RGB", (200, 200), "gray").save(tmp_path / "wall.png")
    file = {"name": "<img src=x>.png", "mimeType": "image/png", "buffer": (tmp_path / "wall.png").read_bytes()}
    upload_photo(page, "photo-a", file)
    expect(page.get_by_role("alert")).to_contain_text("Photo A")
    expect(page.get_by_role("alert")).to_contain_text("no face")
    expect(page.get_by_role("alert").locator("img")).to_have_count(0)
    assert read_image(page, "A").tobytes() == lab.load_face(PHOTO_A).image.tobytes()

    select_option(page, "Subject A", "Woman 4")
    expect(page.get_by_role("alert")).to_have_count(0)
    select_option(page, "Subject A", "Your photo")
    assert read_image(page, "Probe of A").tobytes() == lab.load_face(PROBE_A).image.tobytes()

    for path, mime_type in ((PROBE_A, ""), (PHOTO_B, "image/jpeg")):
        open_chooser(page, "A")
        drop_file(page, "photo-a", path, mime_type)
        assert read_image(page, "A").tobytes() == lab.load_face(path).image.tobytes()
    # The new photo may be of another subject, so the old probe is removed.
    expect(get_region(page, "morph.scores")).to_contain_text("Against A's source photo")
    page.get_by_role("button", name="Add a probe").click()
    expect(page.locator("#probe-a")).to_be_visible()
    upload_photo(page, "probe-a", PROBE_A)
    click_button(page, "Remove probe")
    expect(get_image(page, "Probe of A")).to_have_count(0)


def test_host_subjects_are_offered_but_not_written_to_url(open_page, lab):
    page = open_page(QUERY)
    select_option(page, "Subject A", "Zoë <i>&amp;")
    assert read_image(page, "A").tobytes() == lab.load_face(PHOTO_A).image.tobytes()
    assert "Zo" not in page.url
    select_option(page, "Subject B", "broken")
    expect(page.get_by_role("alert")).to_contain_text("broken.jpg")
    expect(page.get_by_label("Subject B", exact=True)).to_have_value("Woman 6")


def test_photo_from_clipboard_and_camera(open_page, lab, tmp_path):
    page = open_page(QUERY, permissions=["clipboard-read", "clipboard-write", "camera"])
    load_image(PHOTO_A).save(tmp_path / "a.png")
    page.evaluate(
        f"([content, type]) => navigator.clipboard.write([new ClipboardItem({{[type]: {CREATE_BLOB}}})])",
        [base64.b64encode((tmp_path / "a.png").read_bytes()).decode(), "image/png"],
    )
    open_chooser(page, "A")
    with expect_action(page):
        page.locator("#photo-a").get_by_role("button", name="Paste from clipboard").click()
    assert compute_psnr(read_image(page, "A"), lab.load_face(PHOTO_A).image) > 40

    photo_input = open_chooser(page, "B").locator("#photo-b")
    photo_input.get_by_role("button", name="Capture from camera").click()
    photo_input.get_by_role("button", name="Access Webcam").click()
    page.wait_for_function("document.querySelector('#photo-b video').currentTime > 0")
    stream = page.evaluate_handle("document.querySelector('#photo-b video').srcObject")
    with expect_action(page):
        photo_input.get_by_role("button", name="capture photo").click()
    assert compute_psnr(read_image(page, "B"), lab.load_face(PHOTO_A).image) > 25
    page.wait_for_function("stream => !stream.active", arg=stream, timeout=10_000)


def test_subject_is_chosen_by_thumbnail(open_page, lab):
    page = open_page(QUERY)
    expect(page.locator("#photo-b")).to_be_hidden()
    assert not page.evaluate("performance.getEntriesByType('resource').some(entry => entry.name.includes('thumbnail'))")
    chooser = open_chooser(page, "B")
    expect(chooser.get_by_role("button", pressed=True)).to_have_text("Woman 6")
    expect(chooser).to_contain_text("Use only photos of people who agreed")
    expect(chooser.get_by_role("button", name="Man 7", exact=True).locator("img")).to_have_js_property(
        "naturalHeight", 160
    )
    click_button(page, "Man 7")
    expect(chooser).to_be_hidden()
    assert "b=Man+7" in page.url
    for label, path in (("Photo of B", get_example_path("Man 7")), ("Probe of B", get_example_path("Man 7", True))):
        assert read_image(page, label).tobytes() == lab.load_face(path).image.tobytes()
