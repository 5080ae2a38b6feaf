from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from morphlab.datasets.subjects import find_photos
from morphlab.ui.scheduler import MAX_TASKS_PER_CLIENT

from helpers import EXAMPLES_DIRECTORY, PHOTO_A, PHOTO_B, PROBE_A, PROBE_B, load_image, read_png_record, wait_until

pytestmark = pytest.mark.slow
FAST_SETTINGS = {"blend": 0.3, "steps": 1, "forward_steps": 1, "register": False}


@pytest.fixture
def create_client(server, tmp_path):
    url = server.services.config.url
    return lambda: Client(url, verbose=False, download_files=tmp_path, httpx_kwargs={"timeout": 120})


def test_each_named_endpoint(create_client, lab):
    client = create_client()
    endpoints = client.view_api(return_format="dict", print_info=False)["named_endpoints"]
    assert set(endpoints) == {"/morph", "/reconstruct", "/demorph", "/detect"}
    a, b, probe = map(handle_file, (PHOTO_A, PHOTO_B, PROBE_A))
    morph = client.predict(a, b, {"blend": 0.4}, second_a=probe, api_name="/morph")
    assert read_png_record(morph["image"])["settings"]["blend"] == 0.4
    assert [score["probe"] for score in morph["scores"]] == ["second photo", "source photo"]
    assert client.predict(a, b, {"method": "noise", "level": 0.2}, api_name="/morph")["nfe"] == 6
    assert client.predict(a, api_name="/reconstruct")["mse"] == lab.reconstruct(PHOTO_A).mse
    assert len(client.predict(handle_file(morph["image"]), probe, api_name="/demorph")["images"]) == 1
    detection = client.predict(b, handle_file(PROBE_B), api_name="/detect")
    assert (len(detection["readings"]), load_image(detection["heatmap"]).size) == (3, (256, 256))
    for settings, message in (
        ({"steps": 10**6}, "steps must be a whole number from 1 to 1000"),
        ({"spec": 1}, "name must be one of"),
        ("fast", "settings must be"),
    ):
        with pytest.raises(AppError, match=message):
            client.predict(a, b, settings, api_name="/morph")
    assert len(client.predict(handle_file(morph["image"]), api_name="/demorph")["images"]) == 2


def test_thirty_clients_get_their_own_results(create_client, lab):
    photos = find_photos(EXAMPLES_DIRECTORY, recursive=True)[:6]
    pairs = [(a, b) for a in photos for b in photos if a != b]

    def request_morph(pair):
        response = create_client().predict(*map(handle_file, pair), FAST_SETTINGS, api_name="/morph")
        return load_image(response["image"]).tobytes()

    with ThreadPoolExecutor(30) as pool:
        images = list(pool.map(request_morph, pairs))
    assert images == [lab.morph(*pair, **FAST_SETTINGS).image.tobytes() for pair in pairs]
    assert len(set(images)) == 30


def test_client_over_its_limit_is_refused_and_does_not_block_others(create_client, server):
    client, photos = create_client(), (handle_file(PHOTO_A), handle_file(PHOTO_B))
    slow_settings = {"steps": 1000, "forward_steps": 1000}
    jobs = [client.submit(*photos, slow_settings, api_name="/morph") for _ in range(MAX_TASKS_PER_CLIENT + 1)]
    (refused,), _ = wait([job.future for job in jobs], timeout=120, return_when=FIRST_COMPLETED)
    assert f"{MAX_TASKS_PER_CLIENT} calls running" in str(refused.exception())
    assert create_client().predict(*photos, FAST_SETTINGS, api_name="/morph")["nfe"] == 2
    running_jobs = [job for job in jobs if not job.done()]
    assert len(running_jobs) == MAX_TASKS_PER_CLIENT
    assert set(running_jobs[0].outputs()[-1]["progress"]) == {"stage", "done", "total"}
    for job in running_jobs:
        job.cancel()
    wait_until(lambda: all(client.session_hash not in task.owners for task in server.services.scheduler._tasks), 120)


def test_path_or_url_is_not_read(create_client, server, download_server):
    url = server.services.config.url
    for path in (str(PHOTO_A), f"{download_server.url}/a.jpg"):
        body = {"data": [{"path": path, "meta": {"_type": "gradio.FileData"}}, None]}
        event_id = httpx.post(f"{url}gradio_api/call/reconstruct", json=body, timeout=60).json()["event_id"]
        assert "Files must be uploaded" in httpx.get(f"{url}gradio_api/call/reconstruct/{event_id}", timeout=60).text
    assert download_server.requests == []
    with pytest.raises(AppError, match="did not arrive"):
        create_client().predict(str(PHOTO_A), api_name="/reconstruct")
    assert httpx.get(f"{url}gradio_api/file={PHOTO_A}", timeout=60).status_code == 403
