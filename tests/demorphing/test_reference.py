import numpy as np
import pytest

from morphlab.metrics.image_quality import compute_laplacian_energy

from helpers import compute_psnr, get_example_path


@pytest.mark.slow
def test_reference_recovers_hidden_subject(lab):
    a, reference, b, probe = (get_example_path(name, probe) for name in ("Man 3", "Woman 4") for probe in (False, True))
    morph = lab.morph(a, b).image
    result = lab.demorph(morph, reference, truths=[reference, probe])
    (*_, output_to_a, output_to_b), (*_, morph_to_a, _) = result.similarities
    assert output_to_a < result.threshold < min(morph_to_a, output_to_b)
    assert compute_laplacian_energy(np.asarray(result.images[0])) < 2 * compute_laplacian_energy(
        lab.load_face(b).pixels
    )
    assert compute_psnr(lab.demorph(morph, reference, strength=0).images[0], morph) > 36
