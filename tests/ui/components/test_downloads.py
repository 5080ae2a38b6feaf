import json
import shutil

import pytest
import torch
from playwright.sync_api import expect
from stand_in_model import WEIGHTS_FORMAT, register_stand_in_model

from morphlab import Lab
from morphlab.artifacts.registry import ARTIFACTS, Artifact, HubFile
from morphlab.datasets.london import LONDON

import fakes
from helpers import PHOTO_A
from page_actions import (
    DEFAULT_PAIR,
    click_button,
    download_file,
    expand_accordion,
    expect_current,
    expect_stale,
    get_command,
    get_region,
    open_tab,
    read_image,
    run_server,
    select_option,
    select_radio,
)

pytestmark = pytest.mark.slow


def test_absent_models_say_how_to_fetch_them(page):
    select_radio(page, "diffae")
    expect(page.get_by_role("alert")).to_contain_text("morphlab fetch diffae")
    expect(page.get_by_role("radio", name="compact")).to_be_checked()
    expand_accordion(page, "Perceptual distance")
    click_button(page, "Measure LPIPS")
    expect(page.get_by_role("alert")).to_contain_text("morphlab fetch lpips")
    expect_current(page, "morph.images")


def test_downloads_fail_stop_and_succeed_and_are_then_usable(open_page, download_server, data_directory, monkeypatch):
    with run_server(Lab("compact", device="cpu")) as controller:
        page = open_page(url=controller.services.config.url)
        expand_accordion(page, "Models and data")
        expect(get_region(page, "artifact.diffae")).to_contain_text("About 1400 MB. Licence: Non-commercial")
        assert download_server.requests == []
        click_button(page, "Get adaface")
        expect(get_region(page, "artifact.adaface").get_by_role("alert")).to_contain_text("404")
        expect_current(page, "morph.images")

        download_server.files[fakes.DIFFAE_URL] = fakes.send_slowly
        click_button(page, "Get diffae", wait=False)
        expect(get_region(page, "artifact.diffae").get_by_role("progressbar", name="Downloading")).to_be_visible()
        click_button(page, "Stop download")
        expect(get_region(page, "artifact.diffae")).to_contain_text("Stopped")
        assert not (data_directory / "diffae.safetensors").exists()

        for file in LONDON.files[:-1]:
            download_server.files[f"{fakes.LONDON_URL}inst/{file.name}"] = PHOTO_A.read_bytes()
        click_button(page, "Get london")
        select_option(page, "Subject A", "London 004")
        expect(page.get_by_role("heading", name="both subjects")).to_have_count(0)

        download_server.files[fakes.DIFFAE_URL] = fakes.serialize_checkpoint(
            fakes.create_constant_diffae(0.0, "ema_model.")
        )
        click_button(page, "Get diffae")
        expect(get_region(page, "artifact_button.diffae")).to_have_text("Installed")
        select_radio(page, "diffae")
        expect(get_region(page, "morph.status")).to_contain_text("This will take about")
        expect(get_region(page, "header")).to_contain_text("Model diffae")
        expect(page.get_by_role("radio", name="fast-dim-ode")).to_be_checked()
        expect_stale(page, "morph.images")
        click_button(page, "Morph", wait=False)
        click_button(page, "Cancel")
        expect(get_region(page, "morph.status")).to_contain_text("Cancelled")
        select_radio(page, "compact")
        expect(get_region(page, "morph.summary")).to_contain_text("12 network evaluations")
        expect_current(page, "morph.images")
    (data_directory / "diffae.safetensors").unlink()


def test_fetched_matcher_gets_bars_without_verdict_and_fetched_lpips_measures(open_page, download_server, monkeypatch):
    fakes.publish_arcface(download_server, monkeypatch)
    fakes.publish_lpips(download_server, monkeypatch)
    with run_server(Lab("compact", device="cpu")) as controller:
        page = open_page({"morph.settings": "average"}, controller.services.config.url)
        expand_accordion(page, "Models and data")
        click_button(page, "Get arcface")
        expect(page.get_by_role("meter")).to_have_count(4)
        expect(page.get_by_role("heading", name="arcface gives no verdict")).to_be_visible()
        expect(get_region(page, "header")).to_contain_text("dlib, arcface")
        click_button(page, "Get lpips")
        expand_accordion(page, "Perceptual distance")
        click_button(page, "Measure LPIPS")
        expect(get_region(page, "lpips.distances")).to_contain_text("LPIPS to B: 0.")


def test_downloaded_model_and_matcher_are_used_on_every_tab(open_page, download_server, monkeypatch, tmp_path):
    WEIGHTS_FORMAT.write(path := tmp_path / "model.safetensors", {"variance": torch.tensor(0.005)}, {})
    download_server.files["/tests/stand-in/resolve/main/model.safetensors"] = path.read_bytes()
    artifact = Artifact(
        "stand-in",
        "A stand-in",
        1,
        "CC0",
        lambda source, target: shutil.copy(source / path.name, target),
        [HubFile("tests/stand-in", path.name)],
    )
    monkeypatch.setitem(ARTIFACTS._entries, artifact.name, artifact)
    register_stand_in_model(monkeypatch, artifact.name, artifact)
    fakes.publish_arcface(download_server, monkeypatch)
    query = {
        "morph.settings": "turbo",
        "compare.left": "turbo",
        "compare.right": "average",
        "reconstruction.counts": "2",
        "reconstruction.settings": "turbo",
        "demorph.method": "reference",
        "detect.live": "none",
        "study.presets": '["turbo"]',
        "study.pair_count": 1,
    }
    with run_server(Lab("compact", device="cpu")) as controller:
        page = open_page({"morph.settings": "average"}, url := controller.services.config.url)
        expand_accordion(page, "Models and data")
        for name in ("stand-in", "arcface"):
            click_button(page, f"Get {name}")
            expect(get_region(page, f"artifact_button.{name}")).to_have_text("Installed")
        select_radio(page, "stand-in")
        select_radio(page, "turbo")
        assert read_image(page).tobytes() == Lab("stand-in", device="cpu").morph(*DEFAULT_PAIR).image.tobytes()
        page.close()

        tabs_with_model = ("morph", "compare", "noise", "reconstruction", "study")
        page = open_page(query | {f"{tab}.model": "stand-in" for tab in tabs_with_model}, url)
        for title, job_name, scores_region in (
            ("Compare", "compare", "compare.scores"),
            ("Noise", "noise", "noise.scores"),
            ("Reconstruction", "reconstruction", None),
            ("De-morph", "demorph", None),
            ("Detect", "detect", None),
            ("Morph", "morph", "morph.scores"),
        ):
            open_tab(page, title)
            expect_current(page, f"{job_name}.export")
            assert "--model stand-in" in get_command(page, job_name), title
            expect(get_region(page, "header")).to_contain_text("dlib, arcface")
            if scores_region:
                expect(get_region(page, scores_region)).to_contain_text("arcface")

        open_tab(page, "Study")
        expand_accordion(page, "Run a small study")
        click_button(page, "Run the study")
        results = json.loads(download_file(page, "results.json", tmp_path).read_text())
        assert (results["model"]["name"], list(results["matchers"])) == ("stand-in", ["dlib", "arcface"])
