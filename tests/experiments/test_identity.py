"""The grid of z against x_T."""

from dataclasses import replace

import numpy as np
import pytest

from morphlab import InputError
from morphlab.experiments.results import ScoredImage
from morphlab.reporting.identity import compute_identity_shifts
from morphlab.reporting.images import render_local_energy

from helpers import PHOTO_A, PHOTO_B, compute_psnr

PAIR = PHOTO_A, PHOTO_B
SETTINGS = {"steps": 2, "blend": 0.3}


@pytest.fixture(scope="module")
def grid(lab):
    return lab.cross_latents(*PAIR, z_blend=0.8, **SETTINGS)


@pytest.mark.slow
@pytest.mark.parametrize(("row", "column", "z_blend", "blend"), [(1, 1, 0.8, 0.3), (0, 2, 0, 1), (2, 0, 1, 0)])
def test_cell_is_the_unregistered_morph_with_its_two_blends(lab, grid, row, column, z_blend, blend):
    expected = lab.morph(*PAIR, register=False, z_blend=z_blend, **SETTINGS | {"blend": blend})
    assert compute_psnr(grid.rows[row][column].image, expected.image) > 50
    assert compute_psnr(grid.rows[row][column].image, grid.rows[row][3].image) < 45


@pytest.mark.slow
def test_views_list_every_cell_and_the_last_column_is_white_noise(grid):
    assert (grid.x_T[3].mean(), grid.x_T[3].std()) == pytest.approx((0, 1), abs=0.02)
    cell = grid.summary()["cells"][5]
    assert (cell["z"], cell["x_T"]) == ("blend", "blend")
    assert cell["scores"][0]["similarity"] == grid.rows[1][1].scores[0].similarity
    assert len(grid.table().rows) == 12
    assert [len(row) for row in grid.figure().rows] == [4] * 5


@pytest.mark.slow
def test_shift_is_attributed_to_the_part_that_changes_the_scores(grid):
    a, b = grid.rows[0][0].scores
    rows = [
        [ScoredImage(cell.image, (replace(a, similarity=1 - weight), replace(b, similarity=weight))) for cell in row]
        for row, weight in zip(grid.rows, (0.25, 0.5, 0.75), strict=True)
    ]
    assert compute_identity_shifts(replace(grid, rows=rows)) == {"z": 1, "x_T": 0}
    rows[2][2] = ScoredImage(rows[2][2].image, (replace(a, similarity=None), replace(b, similarity=None)))
    assert compute_identity_shifts(replace(grid, rows=rows)) is None


def test_local_energy_shows_a_region_of_higher_variance_and_nothing_in_white_noise():
    noise = np.random.default_rng(0).standard_normal((256, 256, 3))
    assert np.asarray(render_local_energy(noise)).std() < 8
    noise[64:128, 64:128] *= 2
    energy = np.asarray(render_local_energy(noise))
    assert energy[80:112, 80:112].min() > energy[160:].max() + 15


def test_baseline_is_rejected(lab):
    with pytest.raises(InputError, match="encodes no x_T"):
        lab.cross_latents(*PAIR, preset="landmark")
