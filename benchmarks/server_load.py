"""Fairness, queueing, disk use and memory of the server under load. Linux only. Exits with 1 if a limit is exceeded."""

import argparse
import io
import json
import os
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from gradio_client import handle_file
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.page import (
    CLIENT_COUNT,
    TIMEOUT_MS,
    create_client,
    measure_slider,
    open_page,
    read_memory_gigabytes,
    run_server,
)
from morphlab.datasets.subjects import find_subjects
from morphlab.evaluation.study_results import list_shipped_studies
from morphlab.io.photos import MAX_MEGAPIXELS
from morphlab.ui.uploads import TOTAL_QUOTA_MEGABYTES
from morphlab.ui.visitor import MAX_DOCUMENT_MEGABYTES

HEAVY_CALL_COUNT = 64
HEAVY_SETTINGS = {"steps": 1000, "forward_steps": 1000}
MAX_SLOWDOWN = 2.5
MAX_WAIT_RATIO = 0.6
MAX_MEMORY_GIGABYTES = 4.0


def check_limit(label, value, limit):
    """Print `value` beside `limit`, and return whether it is within it."""
    print(f"{label:60} {value:8.2f}  (limit {limit:g}){'' if value <= limit else '  EXCEEDED'}", flush=True)
    return value <= limit


def read_cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")  # utime and stime


def measure_fairness(server, photos):
    """Time blend moves in a browser: before, during and after one API client's heavy calls."""
    blends = iter(index / 100 for index in range(11, 50))
    with sync_playwright() as playwright:
        page, client = open_page(playwright), create_client(server.url, max_workers=HEAVY_CALL_COUNT)
        page.goto(server.url, timeout=TIMEOUT_MS)

        def measure_moves(count):
            return measure_slider(page, "Blend, from", "morph.images", [next(blends) for _ in range(count)])

        idle_seconds = measure_moves(5)[1:]
        pair = [handle_file(photo) for photo in photos[:2]]
        jobs = [
            client.submit(*pair, HEAVY_SETTINGS | {"blend": index / HEAVY_CALL_COUNT}, api_name="/morph")
            for index in range(HEAVY_CALL_COUNT)
        ]
        while not all(job.done() or job.outputs() for job in jobs):
            time.sleep(0.1)
        loaded_seconds = measure_moves(8)
        running_jobs = [job for job in jobs if not job.done()]
        for job in running_jobs:
            job.cancel()
        time.sleep(3)
        idle_median = statistics.median(idle_seconds + measure_moves(4))
    print(f"Heavy calls: {len(running_jobs)} running, {len(jobs) - len(running_jobs)} refused")
    print(f"Blend move: {idle_median:.2f} s idle; under load {', '.join(f'{item:.2f}' for item in loaded_seconds)} s")
    return check_limit("Blend move, loaded / idle", statistics.median(loaded_seconds) / idle_median, MAX_SLOWDOWN)


def measure_queueing(server, photos):
    """Let `CLIENT_COUNT` clients each request the morph of a new pair at the same time."""
    clients = [create_client(server.url) for _ in range(CLIENT_COUNT)]
    start_time, start_cpu_seconds = time.perf_counter(), read_cpu_seconds(server.process)

    def request_morph(index):
        pair = (handle_file(photos[(2 * index + offset) % len(photos)]) for offset in (0, 1))
        clients[index].predict(*pair, api_name="/morph")
        return time.perf_counter() - start_time, read_cpu_seconds(server.process) - start_cpu_seconds

    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        waits, cpu_waits = zip(*sorted(pool.map(request_morph, range(CLIENT_COUNT))), strict=True)
    print(f"Waits: first {waits[0]:.1f} s, median {statistics.median(waits):.1f} s, last {waits[-1]:.1f} s")
    # On shared cores the server's speed varies during the run, which distorts the ratio of wall-clock times.
    print(f"Median wait / last wait, in the server's CPU time: {statistics.median(cpu_waits) / cpu_waits[-1]:.2f}")
    return check_limit("Median wait / last wait", statistics.median(waits) / waits[-1], MAX_WAIT_RATIO)


def create_large_uploads(photo):
    """Yield the name and content of photos that are small on disk and as large as allowed when decoded."""
    side = int((MAX_MEGAPIXELS * 10**6) ** 0.5)
    face = Image.open(photo)
    for name, mode, options in (
        ("rgba.png", "RGBA", {"compress_level": 1}),
        ("cmyk.jpg", "CMYK", {"progressive": True}),
        ("16-bit.png", "I;16", {"compress_level": 1}),
        ("float.tif", "F", {"compression": "tiff_deflate"}),
        ("rgb.webp", "RGB", {"method": 0}),
    ):
        image = face.convert("L" if mode in ("I;16", "F") else "RGB").convert(mode).resize((side, side), 0)
        (buffer := io.BytesIO()).name = name
        image.save(buffer, **options)
        yield name, buffer.getvalue()
    Image.new("1", (3 * side, 3 * side)).save(buffer := io.BytesIO(), "PNG")
    yield "bomb.png", buffer.getvalue()


def create_large_study():
    """Return a valid results.json of almost the page's size limit, padded with the shortest skipped rows."""
    study = json.loads(list_shipped_studies()["compact"].read_bytes())
    row_count = int((MAX_DOCUMENT_MEGABYTES - 0.3) * 1e6 / len('["ab","cd"],'))
    return json.dumps(study | {"problems": [["ab", "cd"]] * row_count}, separators=(",", ":")).encode()


def measure_disk_megabytes(directory):
    return sum(path.stat().st_blocks * 512 for path in directory.rglob("*")) / 1e6


def measure_uploads(server, photos):
    """Fill the memory quota with studies, upload the largest photos, and fill the disk quota from six addresses."""

    def create_http_client(host_index):
        transport = httpx.HTTPTransport(local_address=f"127.0.0.{host_index}")
        return httpx.Client(base_url=server.url, transport=transport, timeout=TIMEOUT_MS / 1000, trust_env=False)

    def upload_files(client, *contents, name="file.jpg"):
        return client.post("gradio_api/upload", files=[("files", (name, content)) for content in contents])

    def open_as_new_visitor(client, action, name, content):
        (path,) = upload_files(client, content, name=name).json()
        body = {"batch": name, "actions": [{"name": action, "value": {"path": path}}], "query": "tab=study"}
        regions = client.post("page/sync", json=body).raise_for_status().json()["regions"]
        error = re.search(r'role="alert">(.*?)<', regions["message.a"]["html"] + regions["message.study"]["html"])
        peak = read_memory_gigabytes(server.process, "VmHWM")
        print(f"{name:12} {len(content) / 1e6:5.1f} MB, peak {peak:.2f} GB: {error[1] if error else 'OK'}", flush=True)
        return error is None

    with create_http_client(1) as client:
        while open_as_new_visitor(client, "study.open", "results.json", create_large_study()):
            pass
        for name, content in create_large_uploads(photos[0]):
            open_as_new_visitor(client, "a.upload", name, content)
        before = measure_disk_megabytes(server.directory)
        response = upload_files(client, *(os.urandom(8) for _ in range(1000)))
        used = measure_disk_megabytes(server.directory) - before
        print(f"1000 files of 8 bytes: HTTP {response.status_code}, {used:.1f} MB on disk")
    for host_index in range(1, 7):
        with create_http_client(host_index) as client:
            while (response := upload_files(client, os.urandom(16) + bytes(39 * 10**6))).is_success:
                pass
        print(f"Address {host_index}: HTTP {response.status_code}, {response.text}", flush=True)
    is_disk_bounded = check_limit("Disk, MB", measure_disk_megabytes(server.directory), TOTAL_QUOTA_MEGABYTES)
    peak = read_memory_gigabytes(server.process, "VmHWM")
    return check_limit("Peak memory, GB", peak, MAX_MEMORY_GIGABYTES) and is_disk_bounded


MEASUREMENTS = {"fairness": measure_fairness, "queueing": measure_queueing, "uploads": measure_uploads}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help=f"at least {2 * CLIENT_COUNT} subjects")
    parser.add_argument("--only", nargs="+", choices=MEASUREMENTS, default=list(MEASUREMENTS))
    options = parser.parse_args()
    photos = [subject.photo for subject in find_subjects(options.directory)]
    with tempfile.TemporaryDirectory() as directory, run_server(Path(directory)) as server:
        outcomes = [measure(server, photos) for name, measure in MEASUREMENTS.items() if name in options.only]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
