"""What a visitor does on the page, by role and label, and what the page shows."""

import io
import shlex
from contextlib import contextmanager

from playwright.sync_api import expect

from helpers import find_free_port, get_example_path, load_image, run_cli

TIMEOUT_MS = 120_000
DEFAULT_PAIR = get_example_path("Woman 1"), get_example_path("Woman 6")
BLEND = "Blend, from A to B"


def run_server(lab, subjects=(), **config):
    """Return a context manager that serves the page from this process, and yields its controller.

    Prefetching is off unless `config` asks for it: it would take CPU time from the other tests.
    """
    from morphlab.ui.config import ServerConfig
    from morphlab.ui.server import start_server

    return start_server(lab, ServerConfig(**{"port": find_free_port(), "prefetches": False, **config}), subjects)


def wait_until_idle(page):
    """Wait until the server has applied every action, no visible job is running, and the page shows the outcome."""
    page.locator("html[data-sync=idle]").wait_for()


def wait_until_synchronized(page):
    """Wait until the server has answered every action. Jobs may still be running."""
    page.locator("html[data-sync]:not([data-sync=pending])").wait_for()


def has_action(response, name=None):
    """Return whether `response` answers the action `name`, or by default any action."""
    actions = response.request.post_data_json["actions"] if response.url.endswith("/page/sync") else []
    return any(name in (None, action["name"]) for action in actions)


@contextmanager
def expect_action(page, wait=True):
    """Wait until the server has answered an action of the enclosed code, and if `wait` until the page is idle.

    While the page is offline, wait only until it has an unanswered action.
    """
    if not page.evaluate("navigator.onLine"):
        yield
        page.locator("html[data-sync=pending]").wait_for()
        return
    with page.expect_response(lambda response: has_action(response)):
        yield
    (wait_until_idle if wait else wait_until_synchronized)(page)


def get_region(page, name):
    return page.locator(f'morphlab-region[name="{name}"]').first


def expect_stale(page, *names):
    """Assert that the regions `names` still have their content, marked as out of date and with nothing to export."""
    for region in (get_region(page, name) for name in names):
        expect(region).to_have_attribute("data-stale", "")
        expect(region.locator("> *").first).to_have_css("opacity", "0.4")
        expect(region.get_by_role("link")).to_have_count(0)


def expect_current(page, *names):
    for region in (get_region(page, name) for name in names):
        expect(region).not_to_have_attribute("data-stale", "")
        expect(region).to_be_visible()


def get_image(page, label):
    return page.get_by_role("img", name=label, exact=True).first


def read_image(page, label="Morph"):
    """Return the visible image whose accessible name is `label`."""
    expect(get_image(page, label)).to_be_visible()
    return load_image(io.BytesIO(page.request.get(get_image(page, label).evaluate("image => image.src")).body()))


def click_button(page, name, wait=True):
    with expect_action(page, wait):
        page.get_by_role("button", name=name, exact=True).click()


def set_slider(page, label, value, wait=True):
    with expect_action(page, wait):
        page.get_by_role("slider", name=f"range slider for {label}", exact=True).fill(str(value))


def drag_slider(page, label, fractions):
    """Drag the slider through `fractions` of its width with the mouse, and return its value."""
    slider = page.get_by_role("slider", name=f"range slider for {label}", exact=True)
    slider.hover()
    box = slider.bounding_box()
    with expect_action(page, wait=False):
        page.mouse.down()
        for fraction in fractions:
            page.mouse.move(box["x"] + fraction * box["width"], box["y"] + box["height"] / 2, steps=3)
        page.mouse.up()
    return float(slider.input_value())


def fill_box(page, label, text, wait=True):
    with expect_action(page, wait):
        page.get_by_label(label, exact=True).fill(text)


def select_radio(page, name, within="body", wait=True):
    with expect_action(page, wait):
        page.locator(within).get_by_role("radio", name=name, exact=True).click()


def select_option(page, label, option, wait=True):
    page.get_by_label(label, exact=True).click()
    with expect_action(page, wait):
        page.get_by_role("option", name=option, exact=True).click()


def upload_photo(page, element_id, file, wait=True):
    with expect_action(page, wait):
        page.set_input_files(f"#{element_id} input[type=file]", file)


def upload_with_button(page, name, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=name, exact=True).click()
    with expect_action(page):
        chooser.value.set_files(path)


def expand_accordion(page, name):
    page.get_by_role("button", name=name).first.click()
    # Gradio mounts the content now, and takes a value that is set within the same frame as the initial one.
    page.evaluate("new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))")


def open_tab(page, name, wait=True):
    with expect_action(page, wait):
        if page.get_by_role("tab", name=name, exact=True).is_visible():
            page.get_by_role("tab", name=name, exact=True).click()
        else:
            page.get_by_role("button", name="More tabs").first.click()
            page.locator(".overflow-dropdown").get_by_role("button", name=name, exact=True).click()


def download_file(page, name, directory):
    """Click the link `name`, and return the path of the file, which keeps its suggested name."""
    with page.expect_download() as download:
        page.get_by_role("link", name=name, exact=True).first.click()
    download.value.save_as(path := directory / download.value.suggested_filename)
    return path


def get_command(page, job_name):
    return get_region(page, f"{job_name}.export").locator("code").inner_text()


def run_shown_command(page, job_name):
    """Run the command that is shown under a result, in the current directory."""
    for command in get_command(page, job_name).split(" && "):
        assert run_cli(*shlex.split(command)[1:]) == 0
