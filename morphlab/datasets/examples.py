"""The bundled example subjects."""

from morphlab.io.paths import ASSETS_DIRECTORY

EXAMPLES_DIRECTORY = ASSETS_DIRECTORY / "examples"
# dlib rejects each pair as non-mated, but matches the pair's `turbo` morph to both subjects.
SIMILAR_PAIRS = [
    ("Woman 1", "Woman 6"),
    ("Man 1", "Man 7"),
    ("Man 5", "Woman 3"),
    ("Man 3", "Woman 4"),
    ("Woman 2", "Woman 7"),
]
