"""Sliders whose results are computed ahead of time, and the running prediction of a result that is not."""

import re

import pytest
from playwright.sync_api import expect

from helpers import compute_psnr
from page_actions import BLEND, DEFAULT_PAIR, get_region, read_image, run_server, wait_until_idle

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def prefetching_server(lab):
    with run_server(lab, prefetches=True) as controller:
        yield controller


def get_frame_values(controller, page, job_name):
    visitor = controller.get_visitor(page.evaluate("sessionStorage.getItem('morphlab-visitor')"))
    regions = visitor.jobs[job_name].prefetcher.list_regions().values()
    return list(dict.fromkeys(fields["frame"]["value"] for _, fields in regions))


def wait_for_frames(controller, page, job_name, count):
    """Wait until the browser has at least `count` frames, and return the values that the server has computed."""
    with page.expect_response(
        lambda response: (
            response.url.endswith("/page/sync")
            and sum(name.startswith(f"{job_name}.images@") for name in response.request.post_data_json["hashes"])
            >= count
        )
    ):
        pass
    return get_frame_values(controller, page, job_name)


def test_blend_moves_without_the_server(lab, open_page, prefetching_server):
    page = open_page({"morph.blend": 0.3}, url=prefetching_server.services.config.url)
    values = wait_for_frames(prefetching_server, page, "morph", 5)
    assert sorted(values[:5]) == [0.2, 0.25, 0.3, 0.35, 0.4]

    page.context.set_offline(True)
    slider, images = page.get_by_label(f"range slider for {BLEND}"), get_region(page, "morph.images")
    slider.fill("0.4")
    expect(images).to_have_attribute("data-frame", "Blend 0.40")
    expect(images).not_to_have_attribute("data-stale", "")
    expected = lab.morph(*DEFAULT_PAIR, blend=0.4)
    assert compute_psnr(read_image(page, "Morph"), expected.image) > 60

    # Between two positions, the nearest frame is shown under its own value until the exact result arrives.
    slider.fill("0.21")
    for name in ("morph.images", "morph.scores"):
        expect(get_region(page, name)).to_have_attribute("data-frame", "Blend 0.20")
        expect(get_region(page, name)).to_have_attribute("data-stale", "")
    page.context.set_offline(False)
    wait_until_idle(page)
    assert images.get_attribute("data-frame") is None
    assert compute_psnr(read_image(page, "Morph"), lab.morph(*DEFAULT_PAIR, blend=0.21).image) > 60


def test_frames_of_previous_pair_are_not_shown(open_page, prefetching_server):
    page = open_page(url=prefetching_server.services.config.url)
    wait_for_frames(prefetching_server, page, "morph", 3)
    page.context.set_offline(True)
    page.get_by_role("button", name="Next similar pair").click()
    page.get_by_label(f"range slider for {BLEND}").fill("0.55")
    expect(get_region(page, "morph.images")).to_have_attribute("data-stale", "")
    assert get_region(page, "morph.images").get_attribute("data-frame") is None


def test_noise_level_moves_without_the_server(open_page, prefetching_server):
    page = open_page({"tab": "noise", "noise.model": "compact"}, url=prefetching_server.services.config.url)
    wait_for_frames(prefetching_server, page, "noise", 3)
    page.context.set_offline(True)
    page.get_by_label("range slider for Noise level").fill("0.55")
    expect(get_region(page, "noise.scores")).to_have_attribute("data-frame", "Noise level 0.55")
    expect(get_region(page, "noise.images")).to_contain_text("Noised to 0.55")


def test_compare_shows_running_prediction_and_remaining_time(open_page):
    page = open_page({"tab": "compare", "compare.left": "dim-a,forward_steps=900"}, wait=False)
    status = get_region(page, "compare.status")
    expect(status.get_by_alt_text("Running prediction")).to_have_count(2)
    expect(status).to_contain_text(re.compile(r"About \d+ (seconds|minutes) left"))
