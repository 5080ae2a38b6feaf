"""The state's survival of reloads, network cuts and restarts, and links."""

import gc
import re
import weakref

import pytest
from playwright.sync_api import expect

from morphlab.ui import controller as controller_module
from morphlab.ui.controller import SyncRequest

from helpers import PHOTO_A, PHOTO_B, get_example_path, wait_until
from page_actions import (
    BLEND,
    DEFAULT_PAIR,
    download_file,
    expand_accordion,
    expect_action,
    expect_current,
    expect_stale,
    get_image,
    get_region,
    has_action,
    open_tab,
    read_image,
    select_option,
    select_radio,
    set_slider,
    upload_photo,
    wait_until_idle,
)

pytestmark = pytest.mark.slow


def get_visitor(server, page):
    return server.get_visitor(page.evaluate("sessionStorage.getItem('morphlab-visitor')"))


def test_uploads_settings_and_tab_survive_network_cut_and_reload(page, lab):
    select_radio(page, "average")
    upload_photo(page, "photo-a", PHOTO_A)
    page.context.set_offline(True)
    page.get_by_role("slider", name=f"range slider for {BLEND}").fill("0.2")
    expect(page.get_by_role("alert")).to_contain_text("No connection")
    expect_stale(page, "morph.images", "morph.export")
    page.context.set_offline(False)
    wait_until_idle(page)
    expected = lab.morph(PHOTO_A, DEFAULT_PAIR[1], "average", blend=0.2).image.tobytes()
    assert read_image(page).tobytes() == expected
    expect(page.get_by_role("alert")).to_have_count(0)

    open_tab(page, "Study", wait=False)
    page.reload()
    expect(page.get_by_role("tab", name="Study")).to_have_attribute("aria-selected", "true")
    expect(page.get_by_label("Subject A", exact=True)).to_have_value("Your photo")
    with expect_action(page):
        page.go_back()
    expect(page.get_by_label(f"number input for {BLEND}")).to_have_value("0.2")
    assert read_image(page).tobytes() == expected


def test_upload_and_image_requests_are_retried_after_network_cut(open_page, lab):
    page = open_page({"morph.settings": "average"})
    page.route("**/page/files/**", lambda route: route.abort())
    page.context.set_offline(True)
    with page.expect_event("requestfailed", lambda request: "/upload?" in request.url):
        page.set_input_files("#photo-a input[type=file]", PHOTO_A)
    with page.expect_response(lambda response: has_action(response, "a.upload")):
        page.context.set_offline(False)
    expect(page.get_by_label("Subject A", exact=True)).to_have_value("Your photo")
    wait_until_idle(page)
    assert read_image(page, "A").tobytes() == lab.load_face(PHOTO_A).image.tobytes()
    expect(get_image(page, "Morph")).to_have_js_property("naturalWidth", 0)
    page.unroute("**/page/files/**")
    page.context.set_offline(True)
    page.context.set_offline(False)
    expect(get_image(page, "Morph")).to_have_js_property("naturalWidth", 256)


def test_tab_that_is_first_opened_offline_gets_its_controls(open_page):
    page = open_page({"morph.settings": "average", "reconstruction.counts": "1000"})
    page.context.set_offline(True)
    open_tab(page, "Reconstruction")
    page.context.set_offline(False)
    expect(page.get_by_label("Encoding steps N_F to try")).to_have_value("1000")


def test_uploaded_face_leaves_memory_when_its_visitor_expires(server, monkeypatch):
    # The trailing byte makes the content differ from every other test's.
    path = server.services.upload_directory.path / "expiring.jpg"
    path.write_bytes(get_example_path("Man 2").read_bytes() + b"\0")
    actions = [{"name": "a.upload", "value": {"path": str(path)}}]
    visitor_id = server.synchronize(SyncRequest(batch="1", actions=actions, query="morph.settings=average"))["visitor"]
    wait_until(lambda: not server.synchronize(SyncRequest(visitor=visitor_id))["is_busy"])
    face_reference = weakref.ref(server.get_visitor(visitor_id).uploads["a"])
    wait_until(lambda: not server.services.scheduler._tasks)
    monkeypatch.setattr(controller_module, "EXPIRY_SECONDS", -1)
    server.delete_expired_data()
    assert face_reference() is None


def test_oversized_study_is_refused(server):
    (path := server.services.upload_directory.path / "results.json").write_bytes(bytes(5 * 10**6 + 1))
    actions = [{"name": "study.open", "value": {"path": str(path)}}]
    snapshot = server.synchronize(SyncRequest(batch="1", actions=actions, query="tab=study"))
    assert "(results.json) is larger than the page" in snapshot["regions"]["message.study"]["html"]


def test_link_carries_subjects_and_settings_and_invalid_value_is_reported(page, open_page):
    select_radio(page, "landmark")
    select_option(page, "Subject B", "Man 7")
    set_slider(page, BLEND, 0.25)
    assert page.url.endswith("/?b=Man+7&morph.blend=0.25&morph.settings=landmark")
    other_page = open_page(url=f"{page.url}&noise.level=7&unknown=1")
    assert read_image(other_page).tobytes() == read_image(page).tobytes()
    expect(other_page.get_by_role("radio", name="landmark")).to_be_checked()
    expect(other_page.get_by_role("alert")).to_contain_text("noise.level was ignored: level must be a number from 0")


def test_downloads_last_as_long_as_visitor_and_expiry_is_reported(open_page, server, lab, tmp_path, monkeypatch):
    page = open_page({"morph.settings": "average"})
    upload_photo(page, "photo-b", PHOTO_B)
    files = server.services.renderer.files
    files._recent_files.clear()
    gc.collect()
    assert download_file(page, "SVG", tmp_path).read_text().startswith("<?xml")

    image_url = get_image(page, "Photo of B").evaluate("image => image.src")
    monkeypatch.setattr(controller_module, "EXPIRY_SECONDS", -1)
    server.delete_expired_data()
    set_slider(page, BLEND, 0.3)
    expect(page.get_by_text("This session had expired")).to_be_visible()
    expect(page.get_by_label("Subject B", exact=True)).to_have_value("Woman 6")
    assert read_image(page).tobytes() == lab.morph(*DEFAULT_PAIR, "average", blend=0.3).image.tobytes()
    files._recent_files.clear()
    gc.collect()
    assert page.request.get(image_url).status == 404


def test_long_job_does_not_block_other_visitor_and_pauses_when_its_page_closes(open_page, server):
    slow_page, quick_page = open_page(), open_page()
    expand_accordion(slow_page, "Solver settings")
    for label in ("Encoding steps N_F", "Sampling steps N"):
        set_slider(slow_page, label, 1000, wait=False)
    expect(slow_page.get_by_role("progressbar", name="Encoding")).to_be_visible()
    set_slider(quick_page, BLEND, 0.32)
    expect_current(quick_page, "morph.images")
    job = get_visitor(server, slow_page).jobs["morph"]
    assert job.is_active
    slow_page.close()
    wait_until(lambda: not job.is_active)
    assert job.status == "running"


def test_full_queue_is_reported(page, monkeypatch):
    monkeypatch.setattr("morphlab.ui.scheduler.MAX_TASKS", 0)
    set_slider(page, BLEND, 0.33)
    expect(get_region(page, "morph.status")).to_contain_text("queue is full")
    expect_stale(page, "morph.images")


def test_upload_over_quota_is_refused_with_reason(page, monkeypatch):
    monkeypatch.setattr("morphlab.ui.uploads.CLIENT_QUOTA_MEGABYTES", 0)
    page.set_input_files("#photo-a input[type=file]", PHOTO_A)
    expect(page.get_by_text("Your upload quota of 0 MB").first).to_be_visible()


def test_server_path_is_not_accepted_as_upload(server):
    actions = [{"name": "a.upload", "value": {"path": str(PHOTO_A)}}]
    snapshot = server.synchronize(SyncRequest(batch="1", actions=actions))
    assert "Files must be uploaded" in snapshot["regions"]["message.a"]["html"]
    assert snapshot["controls"]["a"]["value"] == "Woman 1"


def test_retried_batch_is_applied_once(server):
    visitor_id = server.synchronize(SyncRequest(query="morph.settings=average"))["visitor"]
    request = SyncRequest(visitor=visitor_id, batch="1", actions=[{"name": "next_pair"}])
    assert [server.synchronize(request)["controls"]["a"]["value"] for _ in range(2)] == ["Man 1", "Man 1"]


def test_every_tab_fits_phone_and_labels_its_controls(open_page):
    query = {
        "morph.settings": "average",
        "compare.left": "average",
        "compare.right": "landmark",
        "noise.settings": "turbo,steps=1",
        "reconstruction.counts": "1",
        "reconstruction.settings": "fast-dim,steps=1",
        "demorph.method": "gallery",
        "detect.live": "none",
        "study.view": "report",
    }
    page = open_page(query, viewport={"width": 375, "height": 800}, color_scheme="dark")
    for title in ("Compare", "Noise", "Reconstruction", "De-morph", "Detect", "Study", "Morph"):
        open_tab(page, title)
        panel = page.locator(f"#{title.lower().replace('-', '')}-tab")
        expect(panel.get_by_role("img").first).to_be_visible()
        overflowing = panel.locator("figure, svg.plot, input[type=range], .action").evaluate_all(
            "elements => elements.filter(item => item.getBoundingClientRect().right > 375).map(item => item.outerHTML)"
        )
        assert overflowing == []
        unlabeled_control = r"- (?:slider|button|radio|checkbox|textbox|spinbutton)(?: \[|:|$)"
        assert not re.findall(unlabeled_control, panel.aria_snapshot(), re.M)
