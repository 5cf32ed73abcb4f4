"""Excel workbooks."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import pandas as pd

from alescore.base.errors import AlescoreError, listing, need
from alescore.base.text import as_text, counted, find
from alescore.io.reading import limits
from alescore.io.reading.layout import Layout, filled, find_layout, without_questions
from alescore.io.reading.request import Request

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet.worksheet import Worksheet
_HEAD_ROWS = 200

_MOST_STRAY = 10  # cells in a column of notes beside the table
_Cells = list[list[object]]


def _opened(data: bytes, *, formulas: bool) -> Workbook:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles, which are not read
        return need("openpyxl", "Reading .xlsx").load_workbook(
            io.BytesIO(data), read_only=True, data_only=not formulas
        )


def _rows(sheet: Worksheet, *, values: bool = True) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs write a wrong size
    yield from sheet.iter_rows(values_only=values)


def _chosen(book: Workbook, request: Request) -> tuple[Worksheet, _Cells]:
    sheets = [sheet for sheet in book.worksheets if request.sheet or sheet.sheet_state == "visible"]
    titles = [sheet.title for sheet in sheets]
    if request.sheet is not None:
        sheets = [sheets[find(request.sheet, titles, "sheet")]]
    tables = ((sheet, list(map(list, _rows(sheet)))) for sheet in sheets)
    sheet, rows = max(
        tables, key=lambda table: sum(any(cell is not None for cell in row) for row in table[1])
    )
    if len(sheets) > 1:
        request.note(
            f"read {sheet.title!r}, the longest of the sheets {listing(titles)}", "--sheet"
        )
    return sheet, rows


def _refuse_unsaved_formulas(
    data: bytes, sheet: Worksheet, layout: Layout, request: Request
) -> None:
    written = _opened(data, formulas=True)[sheet.title]
    for saved, formulas in zip(
        _rows(sheet, values=False), _rows(written, values=False), strict=True
    ):
        for name, value, formula in zip(layout.names, saved, formulas, strict=False):
            # A formula that gave empty text has a type of its own.
            unsaved = formula.data_type == "f" and value.value is None and value.data_type == "n"
            if unsaved and request.wants(name) and formula.row not in request.skip_rows:
                raise AlescoreError(
                    f"cell {formula.coordinate}, in column {name!r}, holds a formula with no saved "
                    "value. Open the workbook in a spreadsheet program, and save it again."
                )


def _fill_merged(
    rows: _Cells, references: Iterable[bytes], layout: Layout, request: Request
) -> None:
    """Repeat a cell that spans rows under the header in each of them."""
    from openpyxl.utils import range_boundaries

    count = 0
    for left, top, _, bottom in (range_boundaries(reference.decode()) for reference in references):
        if layout.header_row < top < bottom and left <= len(rows[0]):
            count += 1
            for row in rows[top:bottom]:
                row[left - 1] = rows[top - 1][left - 1]
    if count:
        request.note(f"repeated {counted(count, 'merged cell')} in each of their rows", "no option")


def _without_margin(rows: _Cells, request: Request) -> _Cells:
    """Return the rows without a few cells that stand to the right of the table, past an empty column."""
    counts = [sum(cell is not None for cell in column) for column in zip(*rows, strict=True)]
    for gap, count in enumerate(counts):
        beyond = counts[gap:]
        if count == 0 and any(beyond) and max(beyond) <= min(_MOST_STRAY, max(counts) // 4):
            request.note(f"left out {counted(sum(beyond), 'cell')} beside the table", "no option")
            return [row[:gap] for row in rows]
    return rows


def read_excel(data: bytes, request: Request) -> tuple[pd.DataFrame, list[str]]:
    """Return the cells of a workbook's sheet, and the names of its columns."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_size(sum(member.file_size for member in archive.infolist()))
    sheet, rows = _chosen(_opened(data, formulas=False), request)
    width = max(map(len, rows), default=0)
    rows = [row + [None] * (width - len(row)) for row in rows]
    rows = _without_margin(rows, request)
    texts = (
        (n, ["" if cell is None else as_text(cell) for cell in row])
        for n, row in enumerate(rows, 1)
        if n not in request.skip_rows
    )
    request, head = without_questions(
        list(islice((row for row in texts if filled(row[1])), _HEAD_ROWS)), request
    )
    layout = find_layout(head, request)
    # Reading row by row, which spares memory, tells of neither merged cells nor formulas.
    with sheet._get_source() as source:
        markup = source.read()
    if re.search(rb"<(\w+:)?f[ >]", markup):
        _refuse_unsaved_formulas(data, sheet, layout, request)
    _fill_merged(
        rows, re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', markup), layout, request
    )
    body = [
        row for n, row in enumerate(rows, 1) if n > layout.header_row and n not in request.skip_rows
    ]
    return pd.DataFrame(body, dtype=object).infer_objects(), layout.names
