"""Reads small delimited text tables, exported from a spreadsheet or typed."""

import csv
import io
from collections.abc import Callable
from pathlib import Path

from morphlab.errors import InputError

# The line number and the cells of each non-empty row.
type Rows = list[tuple[int, list[str]]]


def read_rows(path: Path, score_rows: Callable[[Rows], int]) -> Rows:
    """Read a table delimited by commas, semicolons, tabs or spaces. Lines that start with # are comments.

    Args:
        path: A UTF-8 text file.
        score_rows: Scores the rows that one delimiter gives. The delimiter with the highest score is used.

    Raises:
        InputError: The file is unreadable or is not UTF-8 text.
    """
    try:
        text = path.read_text("utf-8-sig")
        return max((_split_rows(text, delimiter) for delimiter in ",;\t "), key=score_rows)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8.") from error


def get_cell(cells: list[str], column: int) -> str:
    """Return the cell in `column`, or an empty string if the row is shorter."""
    return cells[column] if column < len(cells) else ""


def _split_rows(text: str, delimiter: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    return [(line_number, cells) for line_number, cells in rows if any(cells) and not cells[0].startswith("#")]
