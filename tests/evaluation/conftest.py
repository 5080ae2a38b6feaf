"""Fixtures for the tests of studies."""

import shutil

import pytest

from morphlab.evaluation import batch_evaluator, workers

from helpers import EXAMPLES_DIRECTORY

EXAMPLE_BY_SUBJECT = {"001": "Man 1", "002": "Man 7", "=Zoë <b>": "Woman 1", "Ann Lee": "Woman 6"}


@pytest.fixture
def subjects(tmp_path):
    """A directory of four subjects with a table of genders. A list of three pairs, pairs.csv, is beside it."""
    directory = tmp_path / "subjects"
    for name, example in EXAMPLE_BY_SUBJECT.items():
        shutil.copytree(EXAMPLES_DIRECTORY / example, directory / name)
    (directory / "people.csv").write_text("id;face_gender\n1;male\n2;Male\n=Zoë <b>;female\nAnn Lee;female\n", "utf-8")
    (directory / ".DS_Store").write_text("not a photo")
    (tmp_path / "pairs.csv").write_text("a,b\n001,002\n=Zoë <b>,Ann Lee\n001,Ann Lee\n", "utf-8")
    return directory


@pytest.fixture
def cached_alignment(lab, monkeypatch):
    """Align through the session's face cache, for speed. Worker processes cannot use it."""
    for module in (workers, batch_evaluator):
        monkeypatch.setattr(module, "load_face", lab.load_face)
