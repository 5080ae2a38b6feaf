"""Reads one attribute of each subject, such as gender, from a table."""

from pathlib import Path

from morphlab.datasets.index import SubjectIndex
from morphlab.datasets.names import normalize_name, split_tokens
from morphlab.datasets.tables import Rows, read_rows
from morphlab.errors import InputError


def read_subject_groups(table_path: Path, column: str, index: SubjectIndex) -> dict[str, str]:
    """Read one column of a table whose first column names the subjects.

    Args:
        table_path: The table.
        column: The column's header, or one token of it: "gender" also selects "face_gender".
        index: The subjects.

    Returns:
        The normalized value for each subject's name.

    Raises:
        InputError: The table is unreadable, names no subject, or does not have exactly one such column.
    """

    def match_rows(rows: Rows) -> list[tuple[str, list[str]]]:
        return [
            (subject.name, cells)
            for _, cells in rows
            if len(cells) > 1 and (subject := index.find_subject(cells[0], table_path.parent))
        ]

    rows = read_rows(table_path, lambda rows: len(match_rows(rows)))
    if not (subject_rows := match_rows(rows)):
        raise InputError(f"The first column of {table_path.name} names no subject in {index.directory}.")
    key = normalize_name(column)
    for _, header in rows:
        columns = [i for i, cell in enumerate(header) if normalize_name(cell) == key]
        columns = columns or [i for i, cell in enumerate(header) if key in split_tokens(cell)]
        if len(columns) == 1 and columns[0] > 0:
            return {name: normalize_name(cells[columns[0]]) for name, cells in subject_rows if len(cells) > columns[0]}
    raise InputError(f"{table_path.name} needs one column called {column}; its first row is: {', '.join(rows[0][1])}.")
