"""Writes assets/precomputed/. Run it after changing the examples, alignment, or diffae-small's weights or `turbo`."""

from morphlab import Lab
from morphlab.datasets.example_faces import write_example_locations
from morphlab.datasets.examples import SIMILAR_PAIRS
from morphlab.experiments import paper, requests
from morphlab.tasks import run_to_completion
from morphlab.ui.subjects import SubjectCatalog

MODEL = "diffae-small"


def list_requests(lab):
    """Return the requests with which Compare opens on each similar pair, and Noise and Reconstruction on the first."""
    catalog, pairs = SubjectCatalog(lab, []), []
    for names in SIMILAR_PAIRS:
        a, b = (catalog.load_subject(name).create_inputs("A")[0] for name in names)
        pairs.append(requests.PairInput(a=a, b=b))
    return [
        *(requests.CompareRequest(model=MODEL, pair=pair, settings=paper.DEFAULT_COMPARISON) for pair in pairs),
        requests.NoiseRequest(model=MODEL, pair=pairs[0], settings=lab.create_settings(model=MODEL)),
        requests.ReconstructionTableRequest(model=MODEL, face=pairs[0].a, settings=paper.ROUND_TRIP),
    ]


def main():
    write_example_locations()
    lab, states = Lab(MODEL, device="cpu", precision="float32"), {}
    morpher = lab.get_morpher()
    morpher.precomputed.path.unlink(missing_ok=True)
    for request in list_requests(lab):
        run_to_completion(lab.run(request))
        states |= morpher.export_states()
    morpher.precomputed.write_states(states)


if __name__ == "__main__":
    main()
