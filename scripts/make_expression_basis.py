"""Writes assets/expression.safetensors from the examples' neutral and smiling photos."""

from morphlab import Lab
from morphlab.datasets.examples import EXAMPLES_DIRECTORY
from morphlab.datasets.subjects import find_subjects
from morphlab.demorphing.expression import SHIPPED_BASIS, ExpressionBasis

if __name__ == "__main__":
    lab = Lab("compact")
    faces = [
        (lab.load_face(subject.photo), lab.load_face(subject.probe)) for subject in find_subjects(EXAMPLES_DIRECTORY)
    ]
    ExpressionBasis.fit(faces).save(SHIPPED_BASIS)
