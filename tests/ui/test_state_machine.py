"""Random sequences of a visitor's actions in a real browser.

After each step, every result that the page shows as current must equal the result of a separate `Lab` for the controls
that the page shows, and every accepted upload must still be there. MORPHLAB_TEST_SEQUENCES sets the number of
sequences, and MORPHLAB_TEST_SEED the seed. `pytest -s` prints the number of steps and comparisons.
"""

import base64
import io
import itertools
import os
import sys
import time
from collections import Counter
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, Phase, assume, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from playwright.sync_api import expect
from stand_in_model import WEIGHTS_FORMAT, register_stand_in_model

from morphlab import Lab
from morphlab.tasks import Progress

import page_actions
from helpers import PHOTO_A, PHOTO_B, PROBE_A, PROBE_B, get_example_path, load_image
from page_actions import BLEND, get_region, has_action, run_server

pytestmark = pytest.mark.slow

SEQUENCE_COUNT = int(os.environ.get("MORPHLAB_TEST_SEQUENCES", 2))
SEED = int(os.environ.get("MORPHLAB_TEST_SEED", 7))
VARIANCES = {"low-variance": 0.005, "high-variance": 0.1}
UPLOAD_CHOICE = "Your photo"
SLIDERS = {
    "Morph": BLEND,
    "Compare": "Blend of both sides",
    "Noise": "Noise level, t / T",
    "De-morph": "Strength: the reference's fraction",
}
JOBS = {
    "Morph": "morph",
    "Compare": "compare",
    "Noise": "noise",
    "Reconstruction": "reconstruction",
    "De-morph": "demorph",
}
QUERY = {
    "compare.left": "turbo",
    "compare.right": "average",
    "reconstruction.counts": "2",
    "reconstruction.settings": "turbo",
    "demorph.method": "reference",
    "demorph.strength": 0.5,
}
# One synchronous call, so that the controls and the results are read from the same state of the DOM.
READ_PAGE = """([sliderLabel, jobName]) => {
    const readPixels = (image) => {
        const canvas = Object.assign(document.createElement("canvas"), {width: 256, height: 256});
        canvas.getContext("2d").drawImage(image, 0, 0);
        return canvas.toDataURL("image/png").split(",")[1];
    };
    const readImages = (images) => Object.fromEntries(
        images.filter((image) => image.naturalWidth).reverse().map((image) => [image.alt, readPixels(image)])
    );
    const select = (selector) => [...document.querySelectorAll(selector)].filter((item) => item.checkVisibility());
    const readValue = (label) => select(`input[aria-label="${label}"]`)[0]?.value;
    const current = `morphlab-region.result[name^="${jobName}."]:not([data-stale])`;
    return {
        sync: document.documentElement.dataset.sync,
        a: readValue("Subject A"),
        b: readValue("Subject B"),
        slider: Number(readValue(`range slider for ${sliderLabel}`)),
        model: select("#model input:checked")[0]?.value,
        preset: select("#morph-tab .presets input:checked")[0]?.value,
        images: readImages(select(`${current}:is([name$=images], [name$=viewer]) img`)),
        thumbnails: readImages(select(`morphlab-region[name^="subject."] img`)),
        scores: select(`${current}[name="morph.scores"] [role=meter]`).map((meter) => meter.ariaValueNow),
    };
}"""
slots = st.sampled_from("ab")


class PixelMatcher:
    """Replaces dlib, which would take most of the test's time."""

    def compute_embedding(self, image):
        pixels = np.asarray(image.resize((16, 16)), float).ravel()
        return pixels - pixels.mean()


class SuspendableLab(Lab):
    """Its jobs make no progress while `is_suspended` is set, so that actions reliably meet a running job."""

    is_suspended = False

    def run(self, request):
        while self.is_suspended:
            time.sleep(0.02)
            yield Progress("Suspended", 0, 1)
        return (yield from super().run(request))


@cache
def get_reference_lab(model):
    return Lab(model, device="cpu", matchers=[PixelMatcher()])


def decode_pixels(encoded_png):
    return load_image(io.BytesIO(base64.b64decode(encoded_png))).tobytes()


class PageMachine(RuleBasedStateMachine):
    """Rules do not wait for results. Preconditions read only the expected state, so a seed gives the same steps."""

    def __init__(self, open_page, controller, invalid_photo, counts):
        super().__init__()
        self.server_lab, self.invalid_photo, self.counts = controller.services.lab, invalid_photo, counts
        self.open_page, self.url, self.page = open_page, controller.services.config.url, None
        self.tab, self.preset, self.is_offline = "Morph", "turbo", False
        self.subjects = {"a": "Woman 1", "b": "Woman 6"}
        self.server_lab.is_suspended, self.unused_percentages = False, itertools.count(1)
        self.uploads = {}  # by slot: (photo, probe or None)
        self.slider_values = dict.fromkeys(SLIDERS, 0.5)
        self.models = dict.fromkeys(JOBS, self.server_lab.default_model)

    @property
    def model_tab(self):
        return "Morph" if self.tab == "De-morph" else self.tab

    def get_photos(self, slot, name):
        return self.uploads[slot] if name == UPLOAD_CHOICE else (get_example_path(name), get_example_path(name, True))

    @initialize(nonces=st.tuples(st.integers(0, 2**32), st.integers(0, 2**32)))
    def load_page(self, nonces):
        # Hypothesis starts with sequences whose draws are all minimal after the first. They repeat one rule.
        assume(all(nonces))
        self.tab = list(JOBS)[nonces[0] % len(JOBS)]
        self.page = self.open_page(QUERY | {"tab": JOBS[self.tab]}, self.url)

    @rule(slot=slots, name=st.sampled_from([UPLOAD_CHOICE, "Woman 4", "Man 3", "Woman 1"]))
    def choose_subject(self, slot, name):
        if name != self.subjects[slot] and (name != UPLOAD_CHOICE or slot in self.uploads):
            page_actions.select_option(self.page, f"Subject {slot.upper()}", name, wait=False)
            self.subjects[slot] = name
            self.counts["choose_subject"] += 1

    @precondition(lambda self: self.tab == "Morph")
    @rule(preset=st.sampled_from(["average", "fast-dim-ode", "turbo"]))
    def choose_preset(self, preset):
        if preset != self.preset:
            page_actions.select_radio(self.page, preset, "#morph-tab", wait=False)
            self.preset = preset
            self.counts["choose_preset"] += 1

    @precondition(lambda self: not self.is_offline)
    @rule()
    def choose_other_model(self):
        (model,) = VARIANCES.keys() - {self.models[self.model_tab]}
        page_actions.select_radio(self.page, model, wait=False)
        self.models[self.model_tab] = model
        self.counts["choose_other_model"] += 1

    @precondition(lambda self: self.tab in SLIDERS)
    @rule(fractions=st.lists(st.sampled_from([0.3, 0.4, 0.65, 0.8]), min_size=1, max_size=3))
    def drag_slider(self, fractions):
        self.slider_values[self.tab] = page_actions.drag_slider(self.page, SLIDERS[self.tab], fractions)
        self.counts["drag_slider"] += 1

    @rule(slot=slots, photo=st.sampled_from([PHOTO_A, PHOTO_B]))
    def upload_photo(self, slot, photo):
        """A photo that is chosen while offline must arrive when the connection returns."""
        with self.page.expect_response(lambda response: has_action(response, f"{slot}.upload")):
            self.page.set_input_files(f"#photo-{slot} input[type=file]", photo)
            if self.is_offline:
                self.page.wait_for_event("requestfailed", lambda request: "/upload?" in request.url)
                self.toggle_network()
        page_actions.wait_until_synchronized(self.page)
        self.counts["replace_photo" if slot in self.uploads else "upload_photo"] += 1
        self.subjects[slot], self.uploads[slot] = UPLOAD_CHOICE, (photo, None)

    @precondition(lambda self: UPLOAD_CHOICE in self.subjects.values() and not self.is_offline)
    @rule(probe=st.sampled_from([PROBE_A, PROBE_B]))
    def upload_probe(self, probe):
        slot = next(slot for slot, name in self.subjects.items() if name == UPLOAD_CHOICE)
        page_actions.upload_photo(self.page, f"probe-{slot}", probe, wait=False)
        self.uploads[slot] = self.uploads[slot][0], probe
        self.counts["upload_probe"] += 1

    @precondition(lambda self: not self.is_offline)
    @rule(slot=slots)
    def upload_invalid_photo(self, slot):
        page_actions.upload_photo(self.page, f"photo-{slot}", self.invalid_photo, wait=False)
        expect(get_region(self.page, f"message.{slot}")).to_contain_text(self.invalid_photo.name)
        self.counts["upload_invalid_photo"] += 1

    @rule(tab=st.sampled_from(list(JOBS)))
    def switch_tab(self, tab):
        if tab != self.tab:
            page_actions.open_tab(self.page, tab, wait=False)
            self.tab = tab
            self.counts["switch_tab"] += 1

    @precondition(lambda self: not self.is_offline)
    @rule()
    def reload_page(self):
        self.page.reload()
        page_actions.wait_until_synchronized(self.page)
        self.counts["reload_page"] += 1

    @rule()
    def toggle_network(self):
        self.is_offline = not self.is_offline
        self.page.context.set_offline(self.is_offline)
        if not self.is_offline:
            page_actions.wait_until_synchronized(self.page)
        self.counts["toggle_network"] += 1

    @rule()
    def toggle_suspension(self):
        self.server_lab.is_suspended = not self.server_lab.is_suspended
        self.counts["toggle_suspension"] += 1

    @precondition(lambda self: self.tab in SLIDERS and self.tab != "De-morph" and not self.is_offline)
    @rule()
    def cancel_job(self):
        self.server_lab.is_suspended = True
        # A new value below that of any drag, so that the job has no stored result.
        self.slider_values[self.tab] = next(self.unused_percentages) / 100
        page_actions.set_slider(self.page, SLIDERS[self.tab], self.slider_values[self.tab], wait=False)
        page_actions.click_button(self.page, "Cancel")
        expect(get_region(self.page, f"{JOBS[self.tab]}.status")).to_contain_text("Cancelled")
        assert self.read_page()["images"] == {}
        self.counts["cancel_job"] += 1
        self.server_lab.is_suspended = False

    @rule()
    def wait_for_result(self):
        """Once online, the page must reach a current result, restarting a cancelled job if necessary."""
        self.server_lab.is_suspended = False
        if self.is_offline:
            self.toggle_network()
        page_actions.wait_until_idle(self.page)
        if (button := get_region(self.page, f"{JOBS[self.tab]}.button").get_by_role("button")).count():
            expect(get_region(self.page, f"{JOBS[self.tab]}.status")).to_contain_text("Cancelled")
            with page_actions.expect_action(self.page):
                button.click()
        self.page.wait_for_function(
            "[...document.querySelectorAll('.result img')].every((image) => image.naturalWidth)"
        )
        lacks_reference = self.tab == "De-morph" and self.get_photos("a", self.subjects["a"])[1] is None
        assert bool(self.read_page()["images"]) != lacks_reference
        self.counts["wait_for_result"] += 1

    def read_page(self):
        return self.page.evaluate(READ_PAGE, [SLIDERS.get(self.tab), JOBS[self.tab]])

    @invariant()
    def check_page(self):
        shown = self.read_page()
        if shown["sync"] != "pending":
            self.check_controls(shown)
            self.check_thumbnails(shown)
        if shown["images"] or shown["scores"]:
            self.check_results(shown)
        self.counts["current" if shown["images"] else "stale"] += 1

    def check_controls(self, shown):
        expected = self.subjects | {"model": self.models[self.model_tab]}
        expected |= {"slider": self.slider_values[self.tab]} if self.tab in SLIDERS else {}
        expected |= {"preset": self.preset} if self.tab == "Morph" else {}
        assert {name: shown[name] for name in expected} == expected

    def check_thumbnails(self, shown):
        lab = get_reference_lab(self.server_lab.default_model)
        for label, encoded_png in shown["thumbnails"].items():
            slot = label[-1].lower()
            path = self.get_photos(slot, shown[slot])[label.startswith("Probe")]
            assert path, f"{label} is shown, but none was uploaded"
            assert decode_pixels(encoded_png) == lab.load_face(path).image.tobytes(), label

    def check_results(self, shown):
        lab = get_reference_lab(shown["model"])
        (a, probe_a), (b, probe_b) = (self.get_photos(slot, shown[slot]) for slot in "ab")
        match self.tab:
            case "Morph":
                morph = lab.morph(a, b, shown["preset"], blend=shown["slider"], second_a=probe_a, second_b=probe_b)
                assert shown["scores"] in ([], [f"{score.similarity:.3f}" for score in morph.scores])
                expected_images = {"Morph": morph.image}
            case "Compare":
                sides = {"Left": "turbo", "Right": "average"}
                expected_images = {
                    label: lab.morph(a, b, preset, blend=shown["slider"]).image for label, preset in sides.items()
                }
            case "Noise":
                expected_images = {"From noise": lab.inject_noise(a, b, shown["slider"]).image}
            case "Reconstruction":
                morphs = lab.reconstruction_table(a, [2], **lab.create_settings("turbo").get_effective_values())
                expected_pixels = {item.image.tobytes() for item in morphs.reconstructions}
                shown_pixels = set(map(decode_pixels, shown["images"].values()))
                assert lab.load_face(a).image.tobytes() in shown_pixels
                assert shown["sync"] == "busy" or expected_pixels <= shown_pixels
                return
            case "De-morph":
                morph = lab.morph(a, b, self.preset, blend=self.slider_values["Morph"]).image
                (output,) = lab.demorph(morph, probe_a, strength=shown["slider"]).images
                assert {morph.tobytes(), output.tobytes()} <= set(map(decode_pixels, shown["images"].values()))
                return
        for label in expected_images.keys() & shown["images"].keys():
            assert decode_pixels(shown["images"][label]) == expected_images[label].tobytes(), label
        assert not shown["images"] or expected_images.keys() <= shown["images"].keys()

    def teardown(self):
        """Select every upload again, including those that the sequence has deselected."""
        if self.page is None or sys.exception():
            return
        self.wait_for_result()
        self.check_page()
        for slot, (_, probe) in self.uploads.items():
            self.choose_subject(slot, UPLOAD_CHOICE)
            page_actions.read_image(self.page, f"{'Probe' if probe else 'Photo'} of {slot.upper()}")
            self.check_page()
        self.page.context.close()


def test_current_results_match_controls_and_no_upload_is_lost(open_page, monkeypatch, tmp_path):
    for name, variance in VARIANCES.items():
        WEIGHTS_FORMAT.write(path := tmp_path / f"{name}.safetensors", {"variance": torch.tensor(variance)}, {})
        register_stand_in_model(monkeypatch, name, path)
    (invalid_photo := tmp_path / "truncated.jpg").write_bytes(PHOTO_A.read_bytes()[:2000])
    counts = Counter()
    # Shrinking replays a sequence hundreds of times, so a failure is reported as it was found.
    options = settings(
        max_examples=SEQUENCE_COUNT,
        stateful_step_count=20,
        phases=[Phase.generate],
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    with run_server(
        SuspendableLab("low-variance", device="cpu", matchers=[PixelMatcher()]), prefetches=True
    ) as controller:
        create_machine = seed(SEED)(lambda: PageMachine(open_page, controller, invalid_photo, counts))
        run_state_machine_as_test(create_machine, settings=options)
    print(dict(counts))
    assert counts["current"] > 0
    assert counts["stale"] > 0
