"""Writes a study's scores for spreadsheets, for Ferrara et al.'s ComputeMAP.py and for dasec's mvr."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from urllib.parse import quote

from morphlab.evaluation.study_records import PairRecord
from morphlab.io.atomic import write_atomically
from morphlab.io.documents import write_json

type Thresholds = Mapping[str, float | None]

_HEADER = ("where", "a", "b", "group", "attack", "matcher", "score_a", "score_b", "both_match", "problem")


def write_scores_csv(path: Path, records: Sequence[PairRecord], thresholds: Thresholds) -> None:
    """Write one row per morph and matcher, with each subject's best probe. An undetected face is an empty cell."""
    # The byte-order mark makes Excel decode the file as UTF-8.
    _write_rows(
        path, [_HEADER, *(row for record in records for row in _create_rows(record, thresholds))], ",", "utf-8-sig"
    )


def write_exports(directory: Path, records: Sequence[PairRecord], thresholds: Thresholds) -> None:
    """Write the score of every probe in the input formats of ComputeMAP.py and mvr.

    For each attack and matcher, ATTACK/MATCHER.txt has tab-separated `morph subject score...` lines, and
    ATTACK/MATCHER.csv has `morph;subject;sample;score` lines. thresholds.json is ComputeMAP.py's FRS information
    file. Neither tool unquotes or has missing values: names are percent-encoded, and an undetected face scores -inf.

    Args:
        directory: The directory to write to.
        records: The pairs. Skipped pairs are omitted.
        thresholds: Each matcher's threshold, or None if it is not calibrated.
    """
    scored = [record for record in records if record.morphs]
    calibrated = {_to_file_name(name): [value, True] for name, value in thresholds.items() if value is not None}
    write_json(directory / "thresholds.json", calibrated)
    for attack, matcher in product(scored[0].morphs if scored else (), thresholds):
        rows = [
            (
                quote(record.location, " "),
                quote(subject, " "),
                *(-math.inf if score is None else score for score in scores),
            )
            for record in scored
            for subject, scores in zip(record.subjects, record.morphs[attack].scores[matcher], strict=True)
        ]
        samples = [(*row[:2], number, score) for row in rows for number, score in enumerate(row[2:], 1)]
        _write_rows(directory / _to_file_name(attack) / f"{_to_file_name(matcher)}.txt", rows, "\t")
        _write_rows(directory / _to_file_name(attack) / f"{_to_file_name(matcher)}.csv", samples, ";")


def _create_rows(record: PairRecord, thresholds: Thresholds) -> Iterator[list[object]]:
    prefix = [*map(_escape_formula, [record.location, *(record.subjects or ["", ""]), record.group])]
    if record.problem:
        yield [*prefix, *[""] * 5, _escape_formula(record.problem)]
    for attack, morph in record.morphs.items():
        for matcher, threshold in thresholds.items():
            best = [max((s for s in probes if s is not None), default=None) for probes in morph.scores[matcher]]
            both_match = "" if threshold is None else int(all(s is not None and s > threshold for s in best))
            yield [*prefix, attack, _escape_formula(matcher), *best, both_match, ""]


def _write_rows(path: Path, rows: Iterable[Sequence[object]], delimiter: str, encoding: str = "ascii") -> None:
    with write_atomically(path) as temporary_path, temporary_path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def _to_file_name(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-")


def _escape_formula(cell: str) -> str:
    """Prefix a cell that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
