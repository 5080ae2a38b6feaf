from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from morphlab import InputError
from morphlab.datasets.examples import SIMILAR_PAIRS
from morphlab.datasets.subjects import find_photos
from morphlab.demorphing.memorization import find_nearer_subjects
from morphlab.demorphing.pairing import is_swapped
from morphlab.demorphing.registry import load_demorpher
from morphlab.io.paths import ASSETS_DIRECTORY
from morphlab.models.sdemorph import SDEMORPH_WEIGHTS, SHIPPED_WEIGHTS, BranchedUNet

from helpers import PHOTO_A, PHOTO_B, PROBE_B, SHARED_DIRECTORY, compute_psnr, get_example_path, requires_shared_data

CPU = torch.device("cpu")


def get_matches(result):
    return [[(similarity or 0) > result.threshold for similarity in row] for row in result.similarities]


@pytest.mark.slow
@pytest.mark.parametrize(("names", "preset"), list(zip(SIMILAR_PAIRS, ["turbo", "landmark"] * 3, strict=False)))
def test_held_out_pair_is_separated_from_jpeg(lab, tmp_path, names, preset):
    assert frozenset(names) in set(map(frozenset, lab.get_demorpher().held_out_pairs))
    photos = [get_example_path(name) for name in names]
    lab.morph(*photos, preset).image.save(tmp_path / "morph.jpg", quality=60)
    result = lab.demorph(tmp_path / "morph.jpg", truths=photos)
    (first_to_a, first_to_b), (second_to_a, second_to_b) = result.similarities[:2]
    assert min(first_to_a, second_to_b) > result.threshold
    # This sum is 0 for the morph returned twice. docs/results.md has the stricter restoration accuracy.
    assert (first_to_a - first_to_b) + (second_to_b - second_to_a) > 0.05


def test_outputs_come_from_decoders_alone(lab):
    face, demorpher = (
        lab.load_face(lab.morph(PHOTO_A, PHOTO_B, "landmark").image),
        load_demorpher("sdemorph", None, CPU),
    )
    first, second = demorpher.separate(face).outputs
    for parameter in demorpher.network.decoders[0].head.parameters():
        parameter.zero_()
    blank, unchanged = demorpher.separate(face).outputs
    assert np.ptp(blank) == 0 < np.ptp(first)
    assert np.array_equal(unchanged, second)


def test_weights_hold_only_network_tensors():
    assert SDEMORPH_WEIGHTS.read(SHIPPED_WEIGHTS)[0].keys() == BranchedUNet(128).state_dict().keys()


def test_outputs_at_noise_level_carry_input_noise(lab):
    face = lab.load_face(PHOTO_A)
    noisy, *outputs = lab.get_demorpher().separate_at_level(face, 100)
    assert all(compute_psnr(output, noisy) > compute_psnr(face.pixels, noisy) + 8 for output in outputs)


@pytest.mark.parametrize("photo", [PHOTO_A, PROBE_B])
def test_training_subjects_photo_is_returned_twice(lab, photo):
    result = lab.demorph(photo)
    assert [compute_psnr(image, result.image) > 26 for image in result.images] == [True, True]


@pytest.mark.slow
@requires_shared_data
def test_unseen_subjects_photos_are_returned_as_that_subject(lab):
    photos = find_photos(SHARED_DIRECTORY / "data/london/neutral")[::10][:10]
    assert sum(get_matches(lab.demorph(photo, truths=[photo]))[:2] == [[True], [True]] for photo in photos) >= 8


def test_output_nearer_to_training_subject_is_named(lab):
    matcher, photos = lab.scorer.dlib_matcher, {"Man 1": PHOTO_A, "Man 7": PHOTO_B}
    embeddings = {name: matcher.compute_embedding(lab.load_face(photo).image)[None] for name, photo in photos.items()}
    morph, stored = lab.morph(PHOTO_A, PHOTO_B, "landmark").image, lab.load_face(PHOTO_B).image
    outputs = [morph, stored, Image.new("RGB", (256, 256))]
    assert find_nearer_subjects(SimpleNamespace(subject_embeddings=embeddings), lab.scorer, morph, outputs) == (
        None,
        "Man 7",
        None,
    )


def test_outputs_are_paired_with_truths_by_total_similarity():
    assert is_swapped([[0.6, 0.5], [0.9, None]])
    assert not is_swapped([[0.6, 0.7], [0.1, 0.9]])


def test_file_of_another_format_is_refused():
    with pytest.raises(InputError, match=r"compact\.safetensors is not a de-morpher"):
        load_demorpher("sdemorph", ASSETS_DIRECTORY / "compact.safetensors", CPU)
