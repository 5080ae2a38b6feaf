"""Resolves the names and paths in a pair list, a table or a file name to subjects."""

import os
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

from morphlab.datasets.names import normalize_name, split_tokens
from morphlab.datasets.subjects import Subject, scan_directory
from morphlab.io.photos import PHOTO_SUFFIXES


class SubjectIndex:
    """The subjects of `directory`, indexed by name and by photo. `skipped` and `layout` are as in `DirectoryScan`."""

    def __init__(self, directory: Path) -> None:
        scan = scan_directory(directory)
        self.directory, self.subjects, self.skipped, self.layout = directory, scan.subjects, scan.skipped, scan.layout
        self._by_name = {normalize_name(subject.name): subject for subject in self.subjects}
        # A spreadsheet converts 007 to 7.
        self._by_number = {int(subject.name): subject for subject in self.subjects if subject.name.isdecimal()}
        self._by_path: dict[str, Subject] = {}
        # Each trailing part of a photo's path, with and without its extension, maps to all the photos that have it.
        self._by_path_suffix: dict[str, list[Subject]] = defaultdict(list)
        for subject in self.subjects:
            for photo in (subject.photo, *subject.probes):
                selected = self._by_path[_normalize_path(photo)] = subject.select_photo(photo)
                for suffix in _list_path_suffixes(normalize_name(photo.relative_to(directory).as_posix())):
                    self._by_path_suffix[suffix].append(selected)
        self._by_tokens = {
            split_tokens(name): matches[0]
            for name, matches in self._by_path_suffix.items()
            if len(matches) == 1 and "/" not in name and not name.isdigit()
        } | {split_tokens(subject.name): subject for subject in self.subjects}
        self._max_token_count = max(map(len, self._by_tokens))

    def find_subject(self, name: str, relative_to: Path) -> Subject | None:
        """Resolve a subject's name, or a photo's name or path.

        Args:
            name: A path need not exist: one from another machine or to a converted copy is matched by its longest
                trailing part that identifies one photo, down to the file's stem.
            relative_to: The directory at which a relative path may start.

        Returns:
            The subject, with the named photo selected, or None if `name` is unknown or ambiguous.
        """
        key = normalize_name(name).rstrip("/")
        if subject := self._by_path.get(_normalize_path(relative_to / key)) or self._by_name.get(key):
            return subject
        if number := re.fullmatch(r"(\d{1,18})(\.0+)?", key):
            return self._by_number.get(int(number[1])) or self._find_photo(key)
        return self._find_photo(key)

    def match_name(self, file_stem: str) -> list[Subject]:
        """Return the subjects whose name or photo occurs in a file stem such as 001_03-vs-002_03, in order."""
        tokens, subjects = split_tokens(file_stem), []
        while tokens:
            lengths = range(min(len(tokens), self._max_token_count), 0, -1)
            length = next((length for length in lengths if tokens[:length] in self._by_tokens), 0)
            subjects += [self._by_tokens[tokens[:length]]] if length else []
            tokens = tokens[length or 1 :]
        return subjects

    def _find_photo(self, path: str) -> Subject | None:
        matches = next(filter(None, map(self._by_path_suffix.get, _list_path_suffixes(path))), [])
        if len({match.name for match in matches}) != 1:
            return None
        # reference/001.jpg and probe/001.jpg share a stem, which then identifies the subject but not the photo.
        subject = matches[0] if len(matches) == 1 else self._by_name[normalize_name(matches[0].name)]
        # Ben/3.jpg must not resolve to Ada/3.jpg, even if that is the only photo with this stem.
        parent_subject = self._by_name.get(PurePosixPath(path).parent.name, subject)
        return subject if parent_subject.name == subject.name else None


def _normalize_path(path: Path) -> str:
    return normalize_name(os.path.abspath(path))  # noqa: PTH100


def _list_path_suffixes(path: str) -> list[str]:
    """Return the trailing parts of a normalized path, longest first: "a/b.jpg", "a/b", "b.jpg", "b"."""
    parts = path.split("/")
    suffixes = ["/".join(parts[start:]) for start in range(len(parts))]
    if not path.endswith(PHOTO_SUFFIXES):
        return suffixes
    return [variant for suffix in suffixes for variant in (suffix, suffix.rpartition(".")[0])]
