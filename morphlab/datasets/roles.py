"""Directories organized by role, such as reference/001.jpg and probe/001.jpg, instead of by subject."""

import re
from collections import defaultdict
from pathlib import Path

from morphlab.datasets.names import split_tokens

_ROLE_PATTERN = re.compile(
    r"(?P<reference>neutral|references?|refs?|enroll?(ment|ed)?|gallery|passports?|documents?|bonafides?|sources?|fa"
    r"|(session|day|visit)0*1)"
    r"|(?P<probe>(smiling|probes?|live|quer(y|ies)|selfies?|verification|gate|fb)\d*|(session|day|visit)\d+)"
)
_IGNORED_TOKENS = {"front", "frontal", "image", "images", "photo", "photos", "set"}
# London file names end in a pose code: 001_03 is subject 001 neutral, and 001_08 is subject 001 smiling.
_LONDON_POSE_CODES = ("_03", "_08")


def get_role(name: str) -> str | None:
    """Return "reference" or "probe" if the directory name `name` denotes that role, and None otherwise."""
    match = _ROLE_PATTERN.fullmatch("".join(token for token in split_tokens(name) if token not in _IGNORED_TOKENS))
    return match.lastgroup if match else None


def get_subject_names(directory: Path, photos: list[Path]) -> dict[Path, str]:
    """Name each photo in a role's `directory` by its subdirectory, or by its stem without a role or pose suffix."""
    code = next((code for code in _LONDON_POSE_CODES if all(photo.stem.endswith(code) for photo in photos)), "")
    names = {}
    for photo in photos:
        stem = photo.stem.removesuffix(code)
        if (match := re.fullmatch(r"(.+)[-_ ]([^-_ ]+)", stem)) and get_role(match[2]) == get_role(directory.name):
            stem = match[1]
        names[photo] = stem if photo.parent == directory else photo.relative_to(directory).parts[0]
    return names


def match_probes(reference_names: list[str], probe_names: dict[Path, str]) -> dict[Path, str]:
    """Return the reference's name for each probe that has one.

    A probe's name is a reference's name, optionally followed by sample numbers (001_2). Failing that, the two may
    share a leading identifier that contains a digit and is unique among the references (00001_930831, 00001_940128).
    """
    by_tokens = {split_tokens(name): name for name in reversed(reference_names)}
    by_identifier = defaultdict(list)
    for tokens, name in by_tokens.items():
        if tokens and not tokens[0].isalpha():
            by_identifier[tokens[:1]].append(name)
    matches = {}
    for photo, name in probe_names.items():
        tokens = split_tokens(name)
        while tokens not in by_tokens and len(tokens) > 1 and tokens[-1].isdecimal():
            tokens = tokens[:-1]
        candidates = [by_tokens[tokens]] if tokens in by_tokens else by_identifier[tokens[:1]]
        if len(candidates) == 1:
            matches[photo] = candidates[0]
    return matches
