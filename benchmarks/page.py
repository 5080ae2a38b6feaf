"""Seconds from an action to its result in a real browser, and the server's memory under load. Linux only."""

import argparse
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from gradio_client import Client, handle_file
from playwright.sync_api import sync_playwright

from morphlab.cli.benchmark import write_enlarged_photo
from morphlab.datasets.subjects import find_subjects
from run import find_browser

BROWSER_FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--no-first-run"]
CLIENT_COUNT = 30
TIMEOUT_MS = 300_000
# By tab: the region that shows its first result, and optionally a slider with values to move it to.
TABS = {
    "Compare": ("compare.viewer", None, ()),
    "Noise": ("noise.images", "Noise level", (0.2, 0.7, 0.8)),
    "Reconstruction": ("reconstruction.images", None, ()),
    "De-morph": ("demorph.images", None, ()),
    "Detect": ("detect.images", None, ()),
    "Study": ("study_claims.table", None, ()),
}
GET_CURRENT_HASH = """name => document.querySelector(`morphlab-region[name="${name}"]:not([data-stale])`)?.hash"""
# Timed in the browser, up to the next paint: Playwright's own latency exceeds that of a prefetched frame.
TIME_SLIDER_MOVE = """async (slider, [name, value]) => {
    const region = document.querySelector(`morphlab-region[name="${name}"]`);
    const [previousHash, startTime] = [region.hash, performance.now()];
    slider.value = value;
    slider.dispatchEvent(new Event("input", {bubbles: true}));
    do await new Promise(requestAnimationFrame); while (region.hash === previousHash);
    return (performance.now() - startTime) / 1000;
}"""
IDLE_MS = 10_000


def print_median(label, durations):
    print(f"{label:52} {statistics.median(durations):6.3f} s", flush=True)


def read_memory_gigabytes(process, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 2**20


@contextmanager
def run_server(directory):
    """Run `morphlab serve` with `directory` as its temporary directory. Yields its `url`, `process` and `directory`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", "morphlab", "serve", "--port", str(port), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(directory)}) as process:
        try:
            url = re.search(rb"http\S+", process.stdout.readline())[0].decode()
            yield SimpleNamespace(url=url, process=process, directory=directory)
        finally:
            process.terminate()


def open_page(playwright):
    browser = playwright.chromium.launch(executable_path=find_browser(), args=BROWSER_FLAGS)
    page = browser.new_page(viewport={"width": 1366, "height": 900})
    page.set_default_timeout(TIMEOUT_MS)
    return page


def create_client(url, **options):
    return Client(url, verbose=False, download_files=False, httpx_kwargs={"timeout": TIMEOUT_MS / 1000}, **options)


def measure_action(page, region, action):
    """Return the seconds from calling `action` until `region` shows new content that is current."""
    page.locator("html[data-sync=idle]").wait_for(timeout=TIMEOUT_MS)
    previous_hash, start_time = page.evaluate(GET_CURRENT_HASH, region), time.perf_counter()
    action()
    has_changed = f"([name, previous]) => {{ const now = ({GET_CURRENT_HASH})(name); return now && now != previous }}"
    page.wait_for_function(has_changed, arg=[region, previous_hash], polling=10, timeout=TIMEOUT_MS)
    return time.perf_counter() - start_time


def measure_slider(page, label, region, values):
    slider = page.get_by_label(f"range slider for {label}")
    return [measure_action(page, region, partial(slider.fill, str(value))) for value in values]


def measure_drag(page, label, region):
    """Return the seconds until each move shows another result, once the first has been shown for `IDLE_MS`."""
    page.locator("html[data-sync=idle]").wait_for()
    page.wait_for_timeout(IDLE_MS)
    slider = page.get_by_label(f"range slider for {label}")
    return [slider.evaluate(TIME_SLIDER_MOVE, [region, value]) for value in (0.55, 0.6, 0.65, 0.45, 0.4, 0.35, 0.5)]


def measure_tabs(page, photo):
    for title, (region, slider_label, values) in TABS.items():
        open_tab = page.get_by_role("tab", name=title, exact=True).click
        print_median(f"{title}: opening to first result", [measure_action(page, region, open_tab)])
        if title == "Noise":
            print_median("Noise: drag after 10 s", measure_drag(page, slider_label, region))
        if slider_label:
            print_median(f"{title}: slider move", measure_slider(page, slider_label, region, values))
    page.get_by_role("tab", name="Compare", exact=True).click()
    start_time = time.perf_counter()
    page.set_input_files("#photo-a input[type=file]", photo)
    page.get_by_alt_text("Running prediction").first.wait_for()
    print_median("Compare: upload to running prediction", [time.perf_counter() - start_time])
    page.get_by_role("tab", name="Morph", exact=True).click()
    page.get_by_role("button", name="Next similar pair").click()


def measure_morph_tab(page, photos, large_photos):
    print_median("Morph: drag after 10 s", measure_drag(page, "Blend, from", "morph.images"))
    for label, region, values in (
        ("blend move to image", "morph.images", (0.12, 0.88, 0.07, 0.93, 0.02)),
        ("blend move to scores", "morph.scores", (0.13, 0.87, 0.08)),
    ):
        print_median(f"Morph: {label}, not prefetched", measure_slider(page, "Blend, from", region, values))
    page.get_by_label("range slider for Blend, from").fill("0.5")
    for label, paths in (("upload to image", photos), ("upload to image, 48 MP", large_photos)):
        uploads = [partial(page.set_input_files, "#photo-a input[type=file]", path) for path in paths]
        print_median(f"Morph: {label}", [measure_action(page, "morph.images", upload) for upload in uploads])
    select_next_pair = page.get_by_role("button", name="Next similar pair").click
    # After an upload the button returns to the first pair, which is cached.
    measure_action(page, "morph.images", select_next_pair)
    for label, region in (("image", "morph.images"), ("scores", "morph.scores")):
        print_median(f"Morph: new pair to {label}", [measure_action(page, region, select_next_pair) for _ in range(2)])


def measure_class(url, process, photos, morph_count):
    """Let `CLIENT_COUNT` clients, each with its own pair, request one blend after another."""
    clients = [create_client(url) for _ in range(CLIENT_COUNT)]

    def request_morph(index):
        pair = (handle_file(photos[(index % CLIENT_COUNT + offset) % len(photos)]) for offset in (0, 1))
        clients[index % CLIENT_COUNT].predict(*pair, {"blend": index / (morph_count + 1)}, api_name="/morph")

    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        for start in range(0, morph_count, 100):
            start_time, end = time.perf_counter(), min(start + 100, morph_count)
            list(pool.map(request_morph, range(start, end)))
            gigabytes, seconds = read_memory_gigabytes(process, "VmRSS"), time.perf_counter() - start_time
            print(f"Class: {end} morphs, {gigabytes:.2f} GB, {seconds:.0f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="at least 31 subjects")
    parser.add_argument("--class-morphs", type=int, default=0, help="time a class instead of the page, such as 500")
    parser.add_argument("--morph-tab", action="store_true", help="omit the other tabs")
    options = parser.parse_args()
    photos = [subject.photo for subject in find_subjects(options.directory)]
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        large_photos = [write_enlarged_photo(photo, Path(directory, photo.name)) for photo in photos[3:5]]
        page, start_time = open_page(playwright), time.perf_counter()
        with run_server(Path(directory)) as server:
            print_median("Command to listening", [time.perf_counter() - start_time])
            if options.class_morphs:
                measure_class(server.url, server.process, photos, options.class_morphs)
            else:
                page.goto(server.url)
                page.locator("img[alt=Morph]").wait_for()
                print_median("Command to first morph", [time.perf_counter() - start_time])
                if not options.morph_tab:
                    measure_tabs(page, photos[5])
                measure_morph_tab(page, photos[:3], large_photos)
            print(f"Peak memory of the server: {read_memory_gigabytes(server.process, 'VmHWM'):.2f} GB")


if __name__ == "__main__":
    main()
