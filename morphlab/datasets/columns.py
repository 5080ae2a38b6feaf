"""Identifies the two columns of a pair list that name subjects."""

import re
from collections import defaultdict
from collections.abc import Callable

from morphlab.datasets.names import split_tokens
from morphlab.datasets.subjects import Subject
from morphlab.datasets.tables import Rows, get_cell
from morphlab.errors import InputError

type SubjectResolver = Callable[[str], Subject | None]

_OTHER_COLUMN_HEADER = re.compile(
    r"|n|no|nr|num|number|index|idx|row|unnamed0|id|pair(id|no|number)?|label|class|target|(is)?(same|match|mated|morph)"
    r"|fold|split|group|score|rank|age.?|output|morph(id|path|file)"
)
_PHOTO_NUMBER_HEADER = re.compile(r"(image|img|photo|sample)?(n|no|nr|num|number|index|idx|id)?[12ab]?")


def count_subject_cells(rows: Rows, find_subject: SubjectResolver) -> int:
    """Return the number of cells that name a subject, in the rows that have at least two cells."""
    return sum(find_subject(cell) is not None for _, cells in rows if len(cells) > 1 for cell in cells)


def find_header(rows: Rows, find_subject: SubjectResolver) -> list[str]:
    """Return the row that precedes the first subject, with its cells as joined tokens, or [] if there is none."""
    header: list[str] = []
    for _, cells in rows:
        if any(map(find_subject, cells)):
            break
        header = [] if cells[0].isdecimal() else cells
    return ["".join(split_tokens(cell)) for cell in header]


def select_subject_columns(rows: Rows, find_subject: SubjectResolver, file_name: str) -> list[int]:
    """Return the indices of the columns that name subjects: two, or fewer if there are not two such columns.

    Row numbers, labels and photo numbers can equal numeric subject names. They are told apart by their header, then
    by not being written as the names are (1 for 001), then by their values.

    Raises:
        InputError: More than two columns remain.
    """
    header, values = find_header(rows, find_subject), defaultdict(list)
    for _, cells in rows:
        if any(map(find_subject, cells)):
            for column, cell in enumerate(cells):
                values[column].append(cell)

    def is_literal_name(cell: str) -> bool:
        return (subject := find_subject(cell)) is not None and (not _is_plain_number(cell) or cell == subject.name)

    filters: list[Callable[[int], bool]] = [
        lambda column: column >= len(header) or not _OTHER_COLUMN_HEADER.fullmatch(header[column]),
        lambda column: any(find_subject(cell) and not _is_plain_number(cell) for cell in values[column]),
        lambda column: "0" not in values[column] or find_subject("0") is not None,
        lambda column: not _is_index_or_label(values[column]),
    ]
    columns = [column for column, cells in values.items() if any(map(find_subject, cells))]
    for is_kept in filters:
        if len(columns) > 2 and len(remaining := list(filter(is_kept, columns))) >= 2:
            columns = remaining
    if len(columns) > 2:
        raise InputError(f"More than two columns of {file_name} could name subjects. Keep only the two.")
    # If one column of names matches nothing, an index beside it must not take its place.
    if len(values) > 2 and any(is_literal_name(cell) for column in columns for cell in values[column]):
        return [c for c in columns if any(map(is_literal_name, values[c])) or not _is_index_or_label(values[c])]
    return columns


def has_photo_numbers(rows: Rows, columns: list[int], find_subject: SubjectResolver) -> bool:
    """Return whether each subject's name is followed by a photo number, as in LFW's `name number name number`."""
    header = find_header(rows, find_subject)
    pair_rows = [cells for _, cells in rows if all(find_subject(get_cell(cells, column)) for column in columns)]
    return columns[1] - columns[0] == 2 and all(
        _PHOTO_NUMBER_HEADER.fullmatch(get_cell(header, column + 1))
        and any(get_cell(cells, column + 1).isdecimal() for cells in pair_rows)
        for column in columns
    )


def _is_plain_number(cell: str) -> bool:
    return bool(re.fullmatch(r"(0|[1-9]\d*)(\.0+)?", cell))


def _is_index_or_label(cells: list[str]) -> bool:
    indices = [str(number) for number in range(len(cells) + 1)]
    return cells in (indices[:-1], indices[1:]) or set(cells) <= {"-1", "0", "1"}
