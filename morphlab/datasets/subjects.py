"""Finds the subjects in a directory, and each subject's photo and probes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from morphlab.datasets.names import normalize_name
from morphlab.datasets.roles import get_role, get_subject_names, match_probes
from morphlab.errors import InputError
from morphlab.io.paths import to_printable
from morphlab.io.photos import PHOTO_SUFFIXES

# Images that read_photo cannot decode. They are reported as skipped, whereas other files are ignored.
_UNSUPPORTED_SUFFIXES = (
    ".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".raw", ".rw2", ".exr", ".jxl", ".psd", ".tga", ".wsq",
    ".ppm.bz2", ".pgm.bz2", ".ppm.gz", ".pgm.gz",
)  # fmt: skip

# Each subject's name and photos, the morphed one first.
type _PhotoGroups = list[tuple[str, list[Path]]]


@dataclass(frozen=True)
class Subject:
    """One person's photos.

    Attributes:
        name: The subject's identifier.
        photo: The photo that is morphed.
        probes: The subject's other photos, against which a morph is scored.
    """

    name: str
    photo: Path
    probes: tuple[Path, ...] = ()

    @property
    def probe(self) -> Path | None:
        """The first probe, if there is one."""
        return self.probes[0] if self.probes else None

    def select_photo(self, photo: Path) -> Self:
        """Return a copy in which `photo` is morphed and the subject's other photos are the probes."""
        return replace(self, photo=photo, probes=tuple(path for path in (self.photo, *self.probes) if path != photo))


@dataclass(frozen=True)
class SkippedFile:
    """An image that belongs to no subject: its path relative to the scanned directory, and the reason."""

    path: str
    reason: str


@dataclass(frozen=True)
class DirectoryScan:
    """A directory's subjects, its unused images, and a description of its layout for reports."""

    subjects: list[Subject]
    skipped: list[SkippedFile]
    layout: str


def list_images(directory: Path, recursive: bool = False) -> tuple[list[Path], list[SkippedFile]]:
    """List the images in `directory`, excluding hidden files.

    Returns:
        The sorted paths of the photos, and the images that are broken links or have an unsupported format.

    Raises:
        InputError: `directory` is not a directory, or it or a subdirectory cannot be listed.
    """
    if not directory.is_dir():
        raise InputError(f"{to_printable(directory)} is not a directory.")
    photos, skipped = [], []
    for path in sorted(_walk_directory(directory, recursive, (directory.resolve(),))):
        if path.name.lower().endswith(_UNSUPPORTED_SUFFIXES):
            skipped.append(_skip_file(path, directory, "Its format is not supported. Convert it to JPEG or PNG."))
        elif path.suffix.lower() in PHOTO_SUFFIXES and path.is_file():
            photos.append(path)
        elif path.suffix.lower() in PHOTO_SUFFIXES:
            skipped.append(_skip_file(path, directory, "It is a broken link or not a regular file."))
    return photos, skipped


def find_photos(directory: Path, recursive: bool = False) -> list[Path]:
    """Return the photos of `list_images(directory, recursive)`."""
    return list_images(directory, recursive)[0]


def scan_directory(directory: Path) -> DirectoryScan:
    """Find the subjects in `directory`.

    Each top-level photo is a subject. Each subdirectory is a subject whose first photo is morphed, unless the
    subdirectories are named by role, such as reference and probe. An extra directory level from an archive is ignored.

    Raises:
        InputError: `directory` is not a directory, or contains no subject.
    """
    photos, skipped = list_images(directory, recursive=True)
    loose_photos, subdirectories = _split_by_subdirectory(directory, photos)
    while not loose_photos and len(subdirectories) == 1 and _is_archive_root(*next(iter(subdirectories.items()))):
        loose_photos, subdirectories = _split_by_subdirectory(*subdirectories.popitem())
    groups = [(photo.stem, [photo]) for photo in loose_photos]
    if {"reference", "probe"} <= {get_role(path.name) for path in subdirectories}:
        layout = "one subdirectory per role"
        unused_reason = "It is neither in the reference directory nor a probe whose name matches a reference."
        groups += _group_by_role(subdirectories)
    else:
        layout = "one subdirectory or photo per subject"
        unused_reason = "It is nested too deeply. Put each subject's photos directly in one subdirectory."
        groups += [(path.name, _select_subject_photos(path, paths)) for path, paths in subdirectories.items()]

    subjects: dict[str, Subject] = {}
    for name, paths in groups:
        if normalize_name(name) in subjects:
            skipped += [_skip_file(path, directory, "Another subject has the same name.") for path in paths]
        elif paths:
            subjects[normalize_name(name)] = Subject(to_printable(name), paths[0], tuple(paths[1:]))
    grouped_photos = {path for _, paths in groups for path in paths}
    skipped += [_skip_file(path, directory, unused_reason) for path in photos if path not in grouped_photos]
    if not subjects:
        details = f" that can be used. {skipped[0].path}: {skipped[0].reason}" if skipped else "."
        raise InputError(f"{to_printable(directory)} contains no photos{details}")
    return DirectoryScan(list(subjects.values()), skipped, layout)


def find_subjects(directory: Path) -> list[Subject]:
    """Return `scan_directory(directory).subjects`."""
    return scan_directory(directory).subjects


def _walk_directory(directory: Path, recursive: bool, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    """Yield the files that are not hidden. Links to directories are followed, unless they lead to `ancestors`."""
    try:
        paths = [path for path in directory.iterdir() if not path.name.startswith((".", "__MACOSX", "lost+found"))]
    except OSError as error:
        raise InputError(f"Cannot list {to_printable(directory)}: {error.strerror}.") from error
    for path in paths:
        if not path.is_dir():
            yield path
        elif recursive and path.resolve() not in ancestors:
            yield from _walk_directory(path, recursive, (*ancestors, path.resolve()))


def _skip_file(path: Path, directory: Path, reason: str) -> SkippedFile:
    return SkippedFile(to_printable(path.relative_to(directory).as_posix()), reason)


def _split_by_subdirectory(directory: Path, photos: list[Path]) -> tuple[list[Path], dict[Path, list[Path]]]:
    """Split `photos` into those directly in `directory` and those at any depth below each of its subdirectories."""
    subdirectories = defaultdict(list)
    for photo in photos:
        subdirectories[directory / photo.relative_to(directory).parts[0]].append(photo)
    loose_photos = [photo for photo in photos if subdirectories.pop(photo, None)]
    return loose_photos, subdirectories


def _is_archive_root(directory: Path, photos: list[Path]) -> bool:
    """Return whether an only subdirectory holds subjects, as in class/class/Ada.jpg, instead of being one subject."""
    has_parent_name = normalize_name(directory.parent.resolve().name).startswith(normalize_name(directory.name))
    return has_parent_name or any(photo.parent != directory for photo in photos)


def _select_subject_photos(directory: Path, photos: list[Path]) -> list[Path]:
    """Return one subject's photos, or none if they are nested so that they could belong to several subjects."""
    loose_photos, subdirectories = _split_by_subdirectory(directory, photos)
    if loose_photos:
        return loose_photos
    if all(get_role(path.name) for path in subdirectories):
        return [photo for path in _sort_references_first(subdirectories) for photo in subdirectories[path]]
    return _select_subject_photos(*subdirectories.popitem()) if len(subdirectories) == 1 else []


def _sort_references_first(subdirectories: dict[Path, list[Path]]) -> list[Path]:
    return sorted(subdirectories, key=lambda path: get_role(path.name) != "reference")


def _group_by_role(subdirectories: dict[Path, list[Path]]) -> _PhotoGroups:
    """Take the subjects from the first reference directory, and their probes from the other role directories."""
    reference_names, *probe_names = (
        get_subject_names(path, subdirectories[path])
        for path in _sort_references_first(subdirectories)
        if get_role(path.name)
    )
    groups = defaultdict(list)
    for names in (reference_names, *(match_probes(list(reference_names.values()), names) for names in probe_names)):
        for photo, name in names.items():
            groups[name].append(photo)
    return list(groups.items())
