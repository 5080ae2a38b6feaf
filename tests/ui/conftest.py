"""A browser, and one server that runs in the test process on the session's `Lab`."""

import logging
import shutil
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from morphlab.datasets.subjects import find_subjects
from run import find_browser

from helpers import PHOTO_A, load_image
from page_actions import TIMEOUT_MS, run_server, wait_until_idle

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    """Chromium, whose camera shows `PHOTO_A`."""
    video_path = tmp_path_factory.mktemp("camera") / "a.mjpeg"
    load_image(PHOTO_A).save(video_path, "JPEG", quality=95)
    flags = [*BROWSER_FLAGS, f"--use-file-for-fake-video-capture={video_path}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser(), args=flags)


@pytest.fixture(scope="session")
def server(lab, tmp_path_factory):
    """The controller of the shared server. It offers two subjects beside the examples, one with an invalid photo."""
    directory = tmp_path_factory.mktemp("faces")
    shutil.copy(PHOTO_A, directory / "Zoë <i>&amp;.jpg")
    (directory / "broken.jpg").write_text("no")
    with run_server(lab, find_subjects(directory)) as controller:
        yield controller


@pytest.fixture
def open_page(browser, server, caplog):
    """Return a function that opens the page as a new visitor, with the URL parameters `query`.

    A request to another host, a JavaScript error or an error in the server's log fails the test.
    """
    requested_urls, errors, contexts = [], [], []

    def open_new_page(query=None, url=None, wait=True, **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1366, "height": 900}, **options}))
        contexts[-1].set_default_timeout(TIMEOUT_MS)
        contexts[-1].on("request", lambda request: requested_urls.append(urlsplit(request.url)))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((url or server.services.config.url) + (f"?{urlencode(query)}" if query else ""))
        if wait:
            wait_until_idle(page)
        return page

    yield open_new_page
    for context in contexts:
        context.close()
    # The scheduler pauses the jobs of a closed page only after some seconds, which the next test would wait for.
    for visitor in server.visitors:
        for job in visitor.jobs.values():
            job.close()
    assert {url.hostname for url in requested_urls if url.scheme in ("http", "https")} <= {"127.0.0.1"}
    assert errors == []
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
def page(open_page):
    """The page as a new visitor finds it."""
    return open_page()
