"""The four endpoints of the released docs/serving.md."""

import pytest
from gradio_client import Client, handle_file

from helpers import load_image, start_server
from scenarios import DEVICE_OPTIONS, FIXTURES_DIRECTORY, read_fixture
from tolerances import assert_compatible, assert_same_pixels

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server_url(tmp_path_factory):
    directory = tmp_path_factory.mktemp("server")
    options = *DEVICE_OPTIONS.split(), "--detector", FIXTURES_DIRECTORY / "detector.safetensors"
    with start_server(*options, directory=directory, env={"MORPHLAB_PASSWORD": "word"}) as url:
        yield url


@pytest.fixture
def client(server_url, tmp_path):
    client = Client(server_url, auth=("any name", "word"), verbose=False, download_files=tmp_path)
    yield client
    client.close()


def assert_released_response(response, name):
    expected = read_fixture(f"output/{name}.json")
    expected.pop("output", None)
    assert_compatible(response, expected)


def test_morphlab_password_is_required(server_url):
    with pytest.raises(ValueError, match="credentials"):
        Client(server_url, verbose=False)


def test_morph_endpoint(client):
    files = {"a": "a.jpg", "b": "b.jpg", "second_a": "a2.jpg", "second_b": "b2.jpg"}
    a, b, second_a, second_b = (handle_file(path) for path in files.values())
    response = client.predict(a, b, {"preset": "turbo"}, second_a, second_b, api_name="/morph")
    assert_same_pixels(load_image(response["image"]), "turbo")
    assert_released_response(response, "turbo")
    settings = {"method": "noise", "level": 0.3, "seed": 7, "steps": 3}
    response = client.predict(a=a, b=b, settings=settings, second_a=second_a, second_b=second_b, api_name="/morph")
    assert_same_pixels(load_image(response["image"]), "noise")


def test_reconstruct_endpoint_reports_progress(client):
    settings = {"forward_solver": "diffae", "clamp": False, "stride": False, "forward_steps": 4, "steps": 3}
    response = client.predict(photo=handle_file("a.jpg"), settings=settings, api_name="/reconstruct")
    assert_same_pixels(load_image(response["image"]), "reconstruction")
    assert_released_response(response, "reconstruction")
    job = client.submit(handle_file("a.jpg"), {"forward_steps": 60}, api_name="/reconstruct")
    assert job.result()["nfe"] == 66
    assert "progress" in job.outputs()[0]


def test_demorph_endpoint(client):
    morph = handle_file("morph.png")
    response = client.predict(morph=morph, reference=handle_file("a2.jpg"), strength=0.35, api_name="/demorph")
    (path,) = response["images"]
    assert_same_pixels(load_image(path), "reference")
    assert read_fixture("output/reference.json").keys() <= response.keys()
    assert len(client.predict(morph, api_name="/demorph")["images"]) == 2


def test_detect_endpoint(client):
    response = client.predict(photo=handle_file("morph.png"), live=handle_file("a2.jpg"), api_name="/detect")
    assert_released_response(response, "detect")
    assert load_image(response["heatmap"]).size == (256, 256)
