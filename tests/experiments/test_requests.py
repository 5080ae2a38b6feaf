import json

import pytest

from morphlab import InputError
from morphlab.experiments import paper, requests
from morphlab.experiments.requests import FaceInput, PairInput
from morphlab.faces.face import align_face
from morphlab.io.photos import read_photo
from morphlab.morphing.settings import Settings

from helpers import PHOTO_A, PHOTO_B


@pytest.fixture
def pair(lab):
    return PairInput(a=lab.load_input(PHOTO_A, argument="A.jpg"), b=lab.load_input(PHOTO_B, name="B"))


def test_requests_are_compared_by_content(pair):
    request = requests.MorphRequest(model="compact", pair=pair, settings=Settings())
    realigned = request.replace(pair=pair.replace(a=FaceInput.from_face(align_face(read_photo(PHOTO_A)))))
    assert (realigned, hash(realigned)) == (request, hash(request))
    assert request.replace(pair=pair.replace(a=FaceInput.from_face(pair.b.face))) != request
    assert request.create_morph_request(blend=0.1) != request
    assert requests.TraceRequest(**dict(request)) != request


def test_json_holds_the_key_and_no_pixels(pair):
    morph = requests.MorphRequest(model="compact", pair=pair, settings=Settings())
    text = requests.DetectRequest(model="compact", image=morph).model_dump_json()
    assert json.loads(text)["image"]["pair"]["a"]["key"] == pair.a.face.key.hex()
    assert len(text) < 2000


@pytest.mark.parametrize(
    ("request_class", "fields", "message"),
    [
        (requests.BlendSweepRequest, {"frames": 1}, "frames must be a whole number from 2 to 101"),
        (requests.StepSweepRequest, {"counts": (3, 0)}, "counts.* from 1 to 1000"),
        (requests.StepSweepRequest, {"counts": ()}, "counts"),
        (requests.TraceRequest, {"settings": Settings(method="landmark")}, "needs a diffusion morph"),
        (requests.CompareRequest, {"settings": (Settings(),)}, "two settings or more"),
        (requests.CompareRequest, {"settings": (Settings(),) * 2, "gain": 65}, "gain must be a number from 1 to 64"),
    ],
)
def test_invalid_request_is_rejected(pair, request_class, fields, message):
    with pytest.raises(InputError, match=message):
        request_class(**{"model": "compact", "pair": pair, "settings": Settings()} | fields)


def test_paper_figures_have_the_published_settings():
    samplers = [(settings.solver, settings.steps, settings.pre_morph) for settings in paper.FIGURES[2]]
    assert samplers == [("ddim", 100, True), ("dpm++2m", 20, True)]
    encoders = [(settings.forward_solver, settings.forward_steps) for settings in paper.FIGURES[5]]
    assert encoders == [("diffae", 250), ("ddim", 100), ("dpm++2m", 100), ("dpm++2m", 50)]
