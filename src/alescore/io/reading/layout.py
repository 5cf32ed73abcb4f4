"""Finding the table in a sheet: its header row, and which columns have names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from alescore.base.errors import AlescoreError, listing
from alescore.io.reading.numbers import is_number
from alescore.io.reading.request import MISSING, Request, tidy

# A row's number, as a spreadsheet would show it, and its cells.
Row = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class Layout:
    header_row: int
    names: list[str]  # "" for a column without one


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _extent(cells: Sequence[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell.strip()), default=0)


def _find_header(rows: Sequence[Row], width: int) -> Row:
    """Return the first row that names most of the columns. What stands above it is a title."""
    full = [
        (number, cells)
        for number, cells in rows
        if 2 * (filled(cells) + (not cells[0].strip() and filled(cells) == width - 1)) > width
    ]
    for (number, cells), (_, below) in zip(full, [*full[1:], (0, [])], strict=True):
        # R's write.table gives the row names no header cell; a title is followed by the header.
        if len(cells) >= width or any(is_number(cell.strip()) for cell in below):
            return number, cells
    return rows[0]


def find_layout(rows: Sequence[Row], request: Request) -> Layout:
    """Return the header of a table whose first rows, without those that are empty or skipped, are these."""
    if not rows:
        raise AlescoreError("it is empty.")
    lengths = Counter(len(cells) for _, cells in rows[len(rows) // 2 :])
    usual = lengths.most_common(1)[0][0]
    width = max(_extent(cells) for _, cells in rows if len(cells) == usual)
    if request.header_row is None:
        number, cells = _find_header(rows, width)
    elif (number := request.header_row) in dict(rows):
        cells = dict(rows)[number]
    else:
        raise AlescoreError(
            f"row {number} cannot be the header: it is empty, skipped or too far down."
        )
    names = [tidy(cell) for cell in cells]
    body = [row for row in rows if row[0] > number]
    if not body:
        raise AlescoreError("it has a header but no rows.")
    if request.header_row is None:
        if number != rows[0][0]:
            request.note(
                f"took row {number} for the header, and what is above for a title", "--header-row"
            )
        _check_header(number, names, body)
    if len(names) == width - 1 and _has_row_names(body, width):
        names.insert(0, "")
    twice = (name for name, count in Counter(names).items() if name and count > 1)
    if repeated := list(filter(request.wants, twice)):
        raise AlescoreError(f"row {number} names several columns {listing(repeated)}. Rename them.")
    return Layout(number, names)


def _has_row_names(body: Sequence[Row], width: int) -> bool:
    firsts = [cells[0] for _, cells in body]
    return width > 2 and len(set(firsts)) == len(firsts) and all(len(c) == width for _, c in body)


def _check_header(number: int, names: Sequence[str], body: Sequence[Row]) -> None:
    """Refuse a header that cannot be the names of these columns."""
    below = [
        [cells[j].strip() for _, cells in body[1:] if j < len(cells)] for j in range(len(names))
    ]
    known = [[cell for cell in column if cell not in MISSING] for column in below]
    numeric = [
        j for j, column in enumerate(known) if len(column) > 1 and all(map(is_number, column))
    ]
    counting = [name for name in names if name] == [str(j) for j in range(filled(names))]
    if numeric and not counting and all(is_number(names[j]) for j in numeric):
        raise AlescoreError(
            f"row {number} holds numbers such as {names[numeric[0]]!r} where names should be. "
            f"Add a header row; or, if these are the names, pass --header-row {number}."
        )
    first_number, first = body[0]
    words = [
        first[j].strip() for j in numeric if j < len(first) and not is_number(first[j].strip())
    ]
    if len(words) == len(numeric) and (units := [word for word in words if word not in MISSING]):
        raise AlescoreError(
            f"row {first_number} holds {listing(units, 3)} above columns of numbers: units, or a second "
            f"header? Leave it out with --skip-rows {first_number}, or choose the header with "
            f"--header-row; if it is data, pass --header-row {number}."
        )


def without_questions(rows: list[Row], request: Request) -> tuple[Request, list[Row]]:
    """Return the request and rows without the questions and import codes that a survey tool exports."""
    if len(rows) < 3 or not all("ImportId" in cell for cell in rows[2][1] if cell.strip()):
        return request, rows
    request.labels.update(zip(map(tidy, rows[0][1]), map(tidy, rows[1][1]), strict=False))
    request.note("took the two rows under the header for questions and import codes", "--skip-rows")
    return replace(request, skip_rows=(*request.skip_rows, rows[1][0], rows[2][0])), [
        rows[0],
        *rows[3:],
    ]
