"""Excel workbooks."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from alescore.core.errors import AlescoreError, listing, need
from alescore.core.text import as_text, counted, find
from alescore.data.reading import limits
from alescore.data.reading.layout import Layout, filled, find_layout, without_questions
from alescore.data.reading.request import Request

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet.worksheet import Worksheet
_HEAD_ROWS = 200
_Cells = list[list[object]]


def _opened(path: Path, *, formulas: bool) -> Workbook:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles, which are not read
        data = io.BytesIO(path.read_bytes())
        return need("openpyxl", "Reading .xlsx").load_workbook(
            data, read_only=True, data_only=not formulas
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
    path: Path, sheet: Worksheet, layout: Layout, request: Request
) -> None:
    written = _opened(path, formulas=True)[sheet.title]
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
    """A cell that spans rows under the header stands for each of them."""
    from openpyxl.utils import range_boundaries

    count = 0
    for left, top, _, bottom in (range_boundaries(reference.decode()) for reference in references):
        if layout.header_row < top < bottom and left <= len(rows[0]):
            count += 1
            for row in rows[top:bottom]:
                row[left - 1] = rows[top - 1][left - 1]
    if count:
        request.note(f"repeated {counted(count, 'merged cell')} in each of their rows", "no option")


def read_excel(path: Path, request: Request) -> tuple[pd.DataFrame, list[str]]:
    with zipfile.ZipFile(path) as archive:
        limits.check_size(sum(member.file_size for member in archive.infolist()))
    sheet, rows = _chosen(_opened(path, formulas=False), request)
    width = max(map(len, rows), default=0)
    rows = [row + [None] * (width - len(row)) for row in rows]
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
        _refuse_unsaved_formulas(path, sheet, layout, request)
    _fill_merged(
        rows, re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', markup), layout, request
    )
    body = [
        row for n, row in enumerate(rows, 1) if n > layout.header_row and n not in request.skip_rows
    ]
    return pd.DataFrame(body, dtype=object).infer_objects(), layout.names
