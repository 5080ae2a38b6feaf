"""The de-morphing pipelines and their captions. The methods themselves are tested in tests/demorphing."""

import json

import numpy as np
import pytest

from morphlab import InputError
from morphlab.demorphing.base import Demorpher, Separation
from morphlab.experiments.demorphing import run_demorphing
from morphlab.experiments.requests import DemorphRequest, MorphRequest, PairInput
from morphlab.metrics.image_quality import compute_laplacian_energy
from morphlab.reporting.panels import create_demorph_panels
from morphlab.reporting.views import create_figure, describe_result, summarize
from morphlab.tasks import run_to_completion

from helpers import compute_psnr, get_example_path, load_image, read_png_record, run_cli


class FixedDemorpher(Demorpher):
    name, subjects, held_out_pairs, noise_levels = "fixed", ("Man 1", "Man 7", "Man 3"), (("Man 7", "Man 1"),), (50, 0)

    def __init__(self, *inputs):
        self.outputs = tuple(photo.face.pixels for photo in inputs)

    def separate(self, face):
        return Separation(self.outputs)

    def separate_at_level(self, face, t):
        return face.pixels, *self.outputs


@pytest.fixture
def load_example(lab):
    return lambda name: lab.load_input(get_example_path(name), name=name, subject=name)


@pytest.fixture
def separate(lab, load_example):
    def run_request(demorpher, *names):
        photos = tuple(map(load_example, names))
        pair = PairInput(a=photos[0], b=photos[-1])
        morph = MorphRequest(model="compact", pair=pair, settings=lab.create_settings("average"))
        request = DemorphRequest(model="compact", image=morph if len(names) == 2 else photos[0], truths=photos)
        return run_to_completion(run_demorphing(request, photos[0].face, demorpher, lab.scorer))

    return run_request


def test_outputs_follow_the_order_of_the_truths_at_every_level(separate, load_example):
    a, b = load_example("Man 1"), load_example("Man 3")
    result = separate(FixedDemorpher(b, a), "Man 1", "Man 3")
    assert [level.t for level in result.levels] == [50, 0]
    for images in (result.images, *(level.images[1:] for level in result.levels)):
        assert [image.tobytes() for image in images] == [a.face.image.tobytes(), b.face.image.tobytes()]
    assert (np.array(result.similarities[:2]) > result.threshold).tolist() == [[True, False], [False, True]]
    assert "do not match each other" in describe_result(result)[0]


def test_declined_outputs_are_withheld_at_every_level(separate):
    result = separate(FixedDemorpher(), "Man 1", "Man 7")
    assert (result.images, result.declined, result.levels, len(create_figure(result).rows)) == ((), True, (), 1)
    assert list(summarize(result)["similarities"]) == ["Baseline: a copy of the input"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (("Man 1", "Man 7"), "Both are among its known subjects, and this pair was held out."),
        (("Man 1", "Man 3"), "Both are among its known subjects, and this pair was not held out."),
        (("Man 1", "Woman 4"), "Its known subjects do not include Woman 4."),
        (("Man 1",), "The input shows only Man 1, who is one of its known subjects."),
    ],
)
def test_training_overlap_describes_this_input(separate, names, expected):
    assert describe_result(separate(FixedDemorpher(), *names))[1] == expected


def test_output_nearer_to_a_training_subject_is_flagged(lab, separate, load_example):
    original, memorized = load_example("Woman 4"), load_example("Man 3")
    demorpher = FixedDemorpher(original, memorized)
    embedding = lab.scorer.get_embedding(lab.scorer.primary_matcher, memorized.face.image)
    demorpher.subject_embeddings = {"Man 3": embedding[None]}
    result = separate(demorpher, "Woman 4")
    assert result.nearest_subjects == (None, "Man 3")
    assert ["Nearer to training subject Man 3" in panel.label for panel in create_demorph_panels(result)[1:3]] == [
        False,
        True,
    ]


@pytest.mark.slow
def test_method_selects_the_demorpher_and_a_morph_request_equals_its_saved_image(lab):
    photos = get_example_path("Man 1"), get_example_path("Man 7")
    morph = lab.morph(*photos)
    result = lab.demorph(morph.image, method="gallery", truths=photos)
    assert result.summary()["method"] == "gallery"
    assert (np.array(result.similarities) > result.threshold).tolist() == [[True, False], [False, True], [True, True]]
    chained = run_to_completion(lab.run(result.request.replace(image=morph.request)))
    assert chained.similarities == result.similarities
    with pytest.raises(InputError, match="method must be one of sdemorph, gallery"):
        lab.demorph(morph.image, method="unknown")


@pytest.mark.slow
def test_reference_recovers_the_hidden_subject(lab, tmp_path, capsys):
    a, probe_a, b, probe_b = (get_example_path(name, probe) for name in ("Man 3", "Woman 4") for probe in (False, True))
    morph, output = tmp_path / "morph.png", tmp_path / "hidden.png"
    lab.morph(a, b).save(morph)
    assert run_cli("demorph", morph, "--reference", probe_a, "--truths", probe_a, probe_b, "-o", output, "--json") == 0
    similarities = json.loads(capsys.readouterr().out)["similarities"]
    hidden, copy = similarities["The hidden person"], similarities["Baseline: a copy of the input"]
    assert hidden["True A"] < lab.scorer.primary_threshold < min(copy["True A"], hidden["True B"])
    assert read_png_record(output)["synthetic"]
    energy = compute_laplacian_energy(np.asarray(load_image(output)))
    assert energy < 2 * compute_laplacian_energy(lab.load_face(b).pixels)
    assert compute_psnr(lab.demorph(morph, probe_a, strength=0).images[0], load_image(morph)) > 36
    assert lab.demorph(morph, probe_a).table().rows[0][0] == "Estimated hidden subject"


@pytest.mark.parametrize(
    ("reference", "remark"), [("Woman 4", "does not match the input"), ("Man 1", "still matches the reference")]
)
def test_output_is_not_called_a_hidden_subject_without_evidence(lab, reference, remark):
    result = lab.demorph(get_example_path("Man 1"), get_example_path(reference, probe=True))
    figure = result.figure()
    assert figure.rows[0][1].label == result.table().rows[0][0] == "Output"
    assert remark in figure.caption
