"""Reads the pairs of a study from a pair list, or from the file names of another tool's morphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from morphlab.datasets.columns import SubjectResolver, count_subject_cells, has_photo_numbers, select_subject_columns
from morphlab.datasets.index import SubjectIndex
from morphlab.datasets.names import split_tokens
from morphlab.datasets.subjects import Subject, list_images
from morphlab.datasets.tables import get_cell, read_rows
from morphlab.errors import InputError
from morphlab.io.paths import to_printable
from morphlab.io.photos import PHOTO_SUFFIXES


@dataclass(frozen=True)
class PairEntry:
    """One pair of a study, or the reason why a row or file does not specify a pair.

    Attributes:
        location: The entry's origin, such as "line 12" or a file name.
        subjects: The two subjects. Empty if there is a problem.
        morph: The pair's morph, if another tool made it.
        problem: Why the entry is skipped.
    """

    location: str
    subjects: tuple[Subject, ...] = ()
    morph: Path | None = None
    problem: str | None = None


def read_pair_list(path: Path, index: SubjectIndex) -> list[PairEntry]:
    """Read a table in which each row names two subjects or photos of `index`.

    Raises:
        InputError: The file is unreadable, or does not have exactly two columns that name subjects.
    """
    find_subject = cache(partial(index.find_subject, relative_to=path.parent))
    rows = read_rows(path, partial(count_subject_cells, find_subject=find_subject))
    file_name = to_printable(path.name)
    columns = select_subject_columns(rows, find_subject, file_name)
    if len(columns) < 2:
        raise InputError(f"No row of {file_name} names two subjects or photos of {to_printable(index.directory)}.")
    is_numbered = has_photo_numbers(rows, columns, find_subject)

    entries: list[PairEntry] = []
    for line_number, cells in rows:
        names = [get_cell(cells, column) for column in columns]
        is_data = any(find_subject(name) or name.lower().endswith(PHOTO_SUFFIXES) or name.isdigit() for name in names)
        # Titles and a header precede the first pair. LFW's header is its counts of folds and pairs.
        if not entries and (not is_data or (is_numbered and len(cells) < 3)):
            continue
        numbers = [get_cell(cells, column + 1) if is_numbered else None for column in columns]
        if is_numbered and len(cells) == columns[1] + 1 and names[1].isdecimal():
            # LFW writes a mated pair as `name number number`.
            names, numbers = [names[0], names[0]], [None, None]
        try:
            subjects = [_resolve_subject(*reference, find_subject) for reference in zip(names, numbers, strict=True)]
            entries.append(_create_entry(f"line {line_number}", subjects))
        except InputError as error:
            entries.append(PairEntry(f"line {line_number}", problem=str(error)))
    return entries


def read_morph_directory(directory: Path, index: SubjectIndex) -> list[PairEntry]:
    """List the morphs in `directory` and its subdirectories. Each must name two subjects or photos of `index`.

    The names are in the file's name or, if that has none, in its parent directory's name.

    Raises:
        InputError: `directory` is not a directory, or contains no images.
    """
    paths, skipped = list_images(directory, recursive=True)
    entries = []
    for path in paths:
        relative_path = path.relative_to(directory)
        location = to_printable(relative_path.as_posix())
        subjects = index.match_name(path.stem) or index.match_name(relative_path.parent.name)
        problem = f"The file name must name two subjects, as A-vs-B.png does; it names {len(subjects)}."
        is_pair = len(subjects) == 2
        entries.append(_create_entry(location, subjects, path) if is_pair else PairEntry(location, problem=problem))
    entries += [PairEntry(file.path, problem=file.reason) for file in skipped]
    if not entries:
        raise InputError(f"{to_printable(directory)} contains no morphs.")
    return entries


def _resolve_subject(name: str, photo_number: str | None, find_subject: SubjectResolver) -> Subject:
    """Find a subject and, given a `photo_number`, select its photo whose file name contains that number."""
    subject = find_subject(name)
    if subject is None:
        raise InputError(f"No unique subject or photo is named {name!r}.")
    if photo_number is None:
        return subject
    name_tokens, photos = split_tokens(subject.name), []
    for photo in (subject.photo, *subject.probes):
        tokens = split_tokens(photo.stem)
        if tokens[:-1] == name_tokens:
            # In 002_0001, only the last token is a photo number.
            tokens = tokens[-1:]
        if photo_number.lstrip("0") in (token.lstrip("0") for token in tokens):
            photos.append(photo)
    if len(photos) != 1:
        raise InputError(f"{subject.name} has {len(photos)} photos with the number {photo_number!r} in the file name.")
    return subject.select_photo(photos[0])


def _create_entry(location: str, subjects: Sequence[Subject], morph: Path | None = None) -> PairEntry:
    if subjects[0].name == subjects[1].name:
        return PairEntry(location, problem=f"Both photos are of {subjects[0].name}.")
    return PairEntry(location, tuple(subjects), morph)
