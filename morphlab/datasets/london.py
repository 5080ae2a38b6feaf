"""The Face Research Lab London Set as a download."""

import shutil
from pathlib import Path

from morphlab.artifacts.registry import ARTIFACTS, Artifact, GitHubFile
from morphlab.errors import InputError

_REPOSITORY = "debruine/webmorphR.stim/raw/HEAD"
_SUBJECT_ID_RANGES = (
    (1, 14), (16, 22), (24, 27), (29, 34), (36, 39), (41, 45), (61, 64), (66, 70), (81, 83), (86, 87), (90, 92),
    (94, 94), (96, 97), (99, 105), (107, 108), (112, 115), (117, 132), (134, 144), (172, 173),
)  # fmt: skip
_SUBJECT_IDS = [f"{number:03}" for first, last in _SUBJECT_ID_RANGES for number in range(first, last + 1)]
# The paths of a subject's reference photo and probe.
_PHOTO_PATHS = ("neutral_front/{}_03.jpg", "smiling_front/{}_08.jpg")
_PUBLISHED_TABLE = GitHubFile(_REPOSITORY, "data-raw/london_info.csv", is_optional=True)
# The name under which `morphlab study --by` finds a directory's table.
_TABLE_NAME = "people.csv"


def _install_london(source: Path, target: Path) -> None:
    from morphlab.datasets.subjects import find_subjects
    from morphlab.io.photos import read_photo

    photos = {subject.name: (subject.photo, subject.probe) for subject in find_subjects(source)}
    for subject_id in _SUBJECT_IDS:
        for template, photo in zip(_PHOTO_PATHS, photos.get(subject_id, (None, None)), strict=True):
            relative_path = template.format(subject_id)
            if photo is None:
                raise InputError(f"{source} is not the complete London set: {relative_path} is missing.")
            read_photo(photo)
            (target / relative_path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(photo, target / relative_path)
    # In a clone of the repository the photos are in inst/, which is beside data-raw/.
    candidates = source / _TABLE_NAME, source / _PUBLISHED_TABLE.name, source.resolve().parent / _PUBLISHED_TABLE.name
    if table := next(filter(Path.is_file, candidates), None):
        shutil.copyfile(table, target / _TABLE_NAME)


LONDON = ARTIFACTS.register(
    Artifact(
        "london",
        "Face Research Lab London Set: 102 subjects, two photos each",
        95,
        "CC BY 4.0, DeBruine & Jones 2017",
        install=_install_london,
        files=[
            *(GitHubFile(f"{_REPOSITORY}/inst", path.format(name)) for name in _SUBJECT_IDS for path in _PHOTO_PATHS),
            _PUBLISHED_TABLE,
        ],
        suffix="",
    )
)
