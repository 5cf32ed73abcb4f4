"""Finding the table in a sheet: its header, its named columns, and the notes and totals under it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from alescore.base.errors import AlescoreError, listing
from alescore.base.text import counted
from alescore.io.reading.numbers import is_number
from alescore.io.reading.request import MISSING, Request, tidy

# A row's number, as a spreadsheet would show it, and its cells.
Row = tuple[int, Sequence[str]]

_TOTAL = re.compile(r"(grand )?(totals?|sum|soma)( geral)?\s*(:|\(.*\))?", re.I)
_STATISTIC = re.compile(
    r"(overall |grand )?(average|avg\.?|mean|median|m[eé]dia|sd|std\.?|min|max)\s*(:|\(.*\))?", re.I
)
_FOOTNOTE = re.compile(r"(notes?|sources?|notas?|fontes?)\b.*|[*†¹²³].+|\S+( \S+){3,}", re.I | re.S)
_LEAST_SUMMED = 5

_LAST_ROWS = 20  # among which a row of totals is looked for
_ROUNDING = 0.006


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


def _numbers(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.apply(pd.to_numeric, errors="coerce").dropna(axis=1, how="all").astype(float)


def _agreeing(row: pd.Series, statistics: pd.DataFrame) -> pd.Series:
    """Return, for each statistic, how many of the row's numbers equal it, up to their rounding."""
    row = row.dropna()
    slack = _ROUNDING * row.abs().clip(upper=100) + 1e-9 * row.abs()
    return (statistics[row.index] - row).abs().le(slack).loc[:, row != 0].sum(axis=1)


def _label(raw: pd.DataFrame, position: int) -> str:
    """Return a row's first cell if it is text that no other row has there, and else ""."""
    cells = raw.iloc[position].dropna()
    if not len(cells) or not isinstance(word := cells.iloc[0], str):
        return ""
    named = any(pattern.fullmatch(word.strip()) for pattern in (_TOTAL, _STATISTIC, _FOOTNOTE))
    return word.strip() if named and (raw[cells.index[0]] == word).sum() == 1 else ""


def _summarises(raw: pd.DataFrame, position: int) -> bool:
    """Tell whether a row's numbers prove it to be a total or a statistic of the rows above."""
    numbers = _numbers(raw.iloc[: position + 1].replace(",", ".", regex=True))
    row = numbers.iloc[-1]
    n_numbers = int((row.dropna() != 0).sum())
    total = bool(_TOTAL.fullmatch(_label(raw, position)))
    # Other summaries may stand between it and the data.
    for above in (numbers.iloc[: position - k] for k in range(min(4, position))):
        if not n_numbers:
            break
        if total:  # a rate's total is no sum, so one sum is proof
            hits = _agreeing(row, above.agg(["sum", "mean"]))
            if hits["sum"] or hits["mean"] == n_numbers:
                return True
            continue
        hits = _agreeing(row, above.agg(["mean", "median", "std", "min", "max"]))
        # A pupil named Max may well be the oldest, and then another row is just like his.
        has_twin = len(above) == position and (above == row)[row.dropna().index].all(axis=1).any()
        only_numbers = raw.iloc[position].count() == row.count() + 1
        if has_twin:
            return False
        if only_numbers and hits.max() == n_numbers:
            return True
    return False


def _what_ends(raw: pd.DataFrame, position: int) -> str | None:
    """Return what a last row is, if its label and its numbers say that it is no data."""
    label = _label(raw, position)
    alone = raw.iloc[position].count() == 1 and raw.shape[1] > 1
    if _TOTAL.fullmatch(label):
        if alone or _summarises(raw, position):
            return "a total"
        raise AlescoreError(
            f"its last row is labelled {label!r}, but its numbers are not the sums of those above. If "
            "it is data, rename it; if not, delete it or leave it out with --skip-rows."
        )
    if _STATISTIC.fullmatch(label):
        return "a summary" if _summarises(raw, position) else None
    in_first_column = pd.notna(raw.iloc[position, 0])
    return "a footnote" if alone and in_first_column and _FOOTNOTE.fullmatch(label) else None


def _refuse_total(rows_below: int, what: str) -> AlescoreError:
    return AlescoreError(
        f"{what} sums up the rows above it, and has {counted(rows_below, 'row')} under it. Delete it and "
        "any row under it that is no data, or leave them out with --skip-rows."
    )


def without_labelled_rows(raw: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Return the rows without the totals, summaries and footnotes that end them."""
    end = len(raw)
    while end > 1 and (what := _what_ends(raw, end - 1)):
        end -= 1
        word = str(raw.iloc[end].dropna().iloc[0])[:40]
        request.note(
            f"left out the last row, {word!r}, as {what}", "rename it in the file to keep it"
        )
    for position in range(max(end - _LAST_ROWS, _LEAST_SUMMED), end - 1):
        if _TOTAL.fullmatch(label := _label(raw, position)) and _summarises(raw, position):
            raise _refuse_total(end - 1 - position, f"the row {label!r}")
    return raw.iloc[:end].infer_objects() if end < len(raw) else raw


def without_sums(frame: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Return the rows without last ones that have no text, and hold their columns' sums or means."""
    numbers = frame.select_dtypes("number")
    text = frame.select_dtypes(exclude="number")
    for count in (2, 1):
        above = numbers.iloc[:-count]
        last = numbers.iloc[-count:]
        if len(above) < _LEAST_SUMMED or numbers.empty or text.iloc[-count:].notna().any(axis=None):
            continue
        statistics = pd.DataFrame([above.sum(), above.mean()], dtype=float)
        found = [
            (_agreeing(row.astype(float), statistics), (row.dropna() != 0).sum())
            for _, row in last.iterrows()
        ]
        # One number can be a sum by chance, and a row of typical values can be the mean.
        least = 1 if text.shape[1] or last.isna().any(axis=None) else 2
        sure = any(hits.iloc[0] == filled >= least for hits, filled in found)
        if sure and all(hits.max() == filled > 0 for hits, filled in found):
            request.note(
                f"left out the last {counted(count, 'row')}, which sums up the others",
                "give it a label to keep it",
            )
            return frame.iloc[:-count]
    last = numbers.iloc[-_LAST_ROWS:].astype(float)
    # Each row against the sum of all the rows above it.
    above = numbers.sum().astype(float) - last.fillna(0)[::-1].cumsum()[::-1]
    is_sum = ((last - above).abs() <= 1e-9 * last.abs()) & (last != 0)
    for below in range(1, min(len(last), len(frame) - _LAST_ROWS)):
        if is_sum.iloc[-1 - below].sum() == max(last.iloc[-1 - below].count(), 2):
            raise _refuse_total(below, "a row without a label")
    return frame
