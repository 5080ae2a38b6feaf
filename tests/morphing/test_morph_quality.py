"""Properties of the morphs that the shipped compact model and the baselines produce."""

import numpy as np
import pytest

from morphlab.datasets.examples import EXAMPLES_DIRECTORY, SIMILAR_PAIRS
from morphlab.datasets.index import SubjectIndex
from morphlab.datasets.pairs import read_pair_list
from morphlab.datasets.subjects import find_subjects
from morphlab.faces.frame import CANVAS_EXTENT
from morphlab.faces.registration import register_faces
from morphlab.metrics.image_quality import compute_laplacian_energy
from morphlab.morphing.presets import PRESETS

from helpers import (
    PHOTO_A,
    PHOTO_B,
    PROBE_A,
    PROBE_B,
    SHARED_DIRECTORY,
    compute_psnr,
    get_example_path,
    requires_shared_data,
)

# They differ in shape, hair and skin, so any residue of one in the other lowers the PSNR.
DISSIMILAR_PAIR = get_example_path("Woman 6"), get_example_path("Man 3")


def compute_energy_ratio(result):
    morph, a, b = (
        compute_laplacian_energy(np.asarray(image)) for image in (result.image, result.face_a, result.face_b)
    )
    return 2 * morph / (a + b)


@pytest.mark.parametrize("preset", PRESETS)
def test_blends_0_and_1_reproduce_the_two_faces(lab, preset):
    first, last = (lab.morph(*DISSIMILAR_PAIR, preset, blend=blend, steps=10, forward_steps=10) for blend in (0, 1))
    assert compute_psnr(first.image, first.face_a) > 30
    assert compute_psnr(last.image, last.face_b) > 30


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["dim-a", "dim-c", "fast-dim", "fast-dim-ode"])
def test_paper_presets_agree_with_turbo(lab, preset):
    result = lab.morph(*DISSIMILAR_PAIR, preset, steps=15, forward_steps=25)
    assert np.abs(result.x_T).max() < 15
    assert compute_psnr(result.image, lab.morph(*DISSIMILAR_PAIR).image) > 35


def test_unregistered_morph_at_blend_0_reproduces_face_a(lab):
    result = lab.morph(*DISSIMILAR_PAIR, blend=0, register=False)
    assert compute_psnr(result.image, result.face_a) > 40


@pytest.mark.parametrize("preset", ["turbo", "landmark", "registered", "average"])
def test_face_morphed_with_itself_is_unchanged(lab, preset):
    result = lab.morph(PHOTO_A, PHOTO_A, preset, blend=0.4)
    assert compute_psnr(result.image, result.face_a) > 40


def test_morph_is_symmetric_in_the_photos(lab):
    forward, backward = lab.morph(*DISSIMILAR_PAIR, blend=0.3), lab.morph(*DISSIMILAR_PAIR[::-1], blend=0.7)
    assert compute_psnr(forward.image, backward.image) > 35


@pytest.mark.parametrize("steps", [1, 2, 3])
@pytest.mark.parametrize("preset", ["turbo", "dim-a"])
def test_very_few_steps_stay_finite(lab, preset, steps):
    result = lab.morph(PHOTO_A, PHOTO_B, preset, steps=steps, forward_steps=steps)
    assert result.nfe == 2 * steps
    assert np.isfinite(result.x_T).all()
    assert compute_psnr(result.image, lab.morph(PHOTO_A, PHOTO_B).image) > 20


def test_similarity_is_monotonic_in_the_blend(lab):
    morphs = [lab.morph(PHOTO_A, PHOTO_B, blend=blend, second_a=PROBE_A, second_b=PROBE_B) for blend in (0.1, 0.5, 0.9)]
    to_a, to_b = ([morph.scores[index].similarity for morph in morphs] for index in (0, 1))
    assert to_a[0] > to_a[1] > to_a[2]
    assert to_b[0] < to_b[1] < to_b[2]
    assert {score.probe for score in morphs[0].scores} == {"second photo"}


def test_diffusion_retains_more_laplacian_energy_than_the_registered_blend(lab):
    baseline, diffusion = (lab.morph(PHOTO_A, PHOTO_B, preset) for preset in ("registered", "turbo"))
    assert compute_energy_ratio(baseline) < 0.8 < compute_energy_ratio(diffusion)


@pytest.mark.slow
@requires_shared_data
def test_turbo_retains_the_laplacian_energy_of_real_photos(lab):
    london = SHARED_DIRECTORY / "data/london"
    pairs = [entry.subjects for entry in read_pair_list(london / "pairs.csv", SubjectIndex(london))[::64]]
    assert 0.8 < np.mean([compute_energy_ratio(lab.morph(a.photo, b.photo)) for a, b in pairs]) < 1.25


@pytest.mark.slow
def test_turbo_is_closer_to_the_converged_solution_than_dim_a(lab):
    converged = lab.morph(PHOTO_A, PHOTO_B, steps=60, forward_steps=60, register=False).image
    turbo, dim_a = (lab.morph(PHOTO_A, PHOTO_B, preset, register=False).image for preset in ("turbo", "dim-a"))
    assert compute_psnr(turbo, converged) > compute_psnr(dim_a, converged) > 35


def test_registration_aligns_outlines_without_folding(lab):
    a, b = map(lab.load_face, DISSIMILAR_PAIR)
    pair = register_faces(a, b)

    def compute_outline_mismatch(first, second):
        return ((first.min(-1) > 185) != (second.min(-1) > 185)).mean()

    assert compute_outline_mismatch(pair.pixels_a, pair.pixels_b) < 0.6 * compute_outline_mismatch(a.pixels, b.pixels)
    for sign in (1, -1):
        gradient = np.gradient(sign * pair.displacement, 2 * CANVAS_EXTENT / len(pair.displacement), axis=(0, 1))
        (xy, yy), (xx, yx) = np.moveaxis(gradient, -1, 1)
        assert ((1 + xx) * (1 + yy) - xy * yx).min() > 0


@pytest.mark.slow
def test_each_example_matches_only_its_own_probe(lab):
    matcher, subjects = lab.scorer.primary_matcher, find_subjects(EXAMPLES_DIRECTORY)
    references, probes = (
        np.stack([matcher.compute_embedding(lab.load_face(getattr(subject, role)).image) for subject in subjects])
        for role in ("photo", "probe")
    )
    assert len(subjects) >= 12
    matches = matcher.compute_similarity(references[:, None], probes) > lab.scorer.primary_threshold
    assert np.array_equal(matches, np.eye(len(subjects)))


@pytest.mark.parametrize(("a", "b"), SIMILAR_PAIRS)
def test_morph_of_a_similar_pair_matches_both_probes(lab, a, b):
    probes = {"second_a": get_example_path(a, True), "second_b": get_example_path(b, True)}
    result = lab.morph(get_example_path(a), get_example_path(b), **probes)
    assert [score.match for score in result.scores] == [True, True]
