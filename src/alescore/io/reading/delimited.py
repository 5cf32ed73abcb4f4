"""CSV and TSV."""

import csv
import io
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import cast

import charset_normalizer
import pandas as pd

from alescore.base.errors import AlescoreError
from alescore.base.text import counted
from alescore.io.reading import limits
from alescore.io.reading.formats import Stored, bytes_of
from alescore.io.reading.layout import Layout, Row, filled, find_layout, without_questions
from alescore.io.reading.numbers import decimal_mark, is_long_id, lists_choices
from alescore.io.reading.request import MISSING, Request

_SEPARATORS = "\t;|,"  # on a tie the first wins: commas also stand inside numbers
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_ROWS = 200
_NO_MARK = "\x1f"  # as the decimal mark, it leaves every number with a mark for us to judge


def _decoded(data: bytes, request: Request) -> tuple[str, str]:
    """Return a file's text and its encoding."""
    if request.encoding:
        try:
            return data.decode(request.encoding), request.encoding
        except (LookupError, UnicodeError) as error:
            raise AlescoreError(
                f"its text cannot be read: {error}. Try another --encoding."
            ) from error
    # Text that is valid UTF-8 is that, however odd its symbols, so no reading is dropped as unlikely.
    readings = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not readings:
        raise AlescoreError("it is not text in an encoding that is known. Name its --encoding.")
    decoded = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding))
    encoding = decoded.encoding.replace("_", "-")
    if encoding != "utf-8":
        request.note(f"read it as {encoding}", "--encoding")
    return str(decoded), encoding


def _refuse_binary(start: str) -> None:
    for order, zeros in (("le", start[1:20:2]), ("be", start[:20:2])):
        if set(zeros) == {"\0"}:
            raise AlescoreError(
                f"it looks like UTF-16 without its mark. Pass --encoding utf-16-{order}."
            )
    if "\0" in start:
        raise AlescoreError(
            "it is not text, and its ending names no format that can be read. Give it its true "
            "ending, or save it as CSV, xlsx or Parquet."
        )


@dataclass(frozen=True)
class _Text:
    """A file's text. `path` is given if pandas can read the file itself, which it does on every core."""

    data: bytes
    encoding: str
    path: Path | None
    request: Request

    def lines(self) -> io.TextIOWrapper:
        lines = io.TextIOWrapper(io.BytesIO(self.data), self.encoding)
        if lines.read(1) != "\ufeff":
            lines.seek(0)
        return lines

    def rows(self, separator: str) -> Iterator[Row]:
        """Yield the rows that hold something and are not skipped."""
        reader = csv.reader(self.lines(), delimiter=separator, skipinitialspace=True)
        for number, cells in enumerate(reader, 1):
            limits.check_width(len(cells))
            declares = number == 1 and cells and cells[0].lower().startswith("sep=")
            if filled(cells) and number not in self.request.skip_rows and not declares:
                yield number, cells

    def separator(self) -> str:
        """Return the separator that the caller or the file names, or else that gives the evenest rows."""
        if self.request.separator is not None:
            return self.request.separator
        if declared := re.fullmatch(r'(?i)"?sep=([\t -~])"?[;,\t]*\n', self.lines().readline(99)):
            return declared[1]

        def evenness(separator: str) -> int:
            try:
                widths = Counter(
                    len(cells) for _, cells in islice(self.rows(separator), _HEAD_ROWS)
                )
            except csv.Error:
                return 0
            usual = (n for width, n in widths.items() if width > 1 and 2 * n >= widths.total())
            return max(usual, default=0)

        separator = max(_SEPARATORS, key=evenness)
        if not evenness(separator):
            self.request.note("found no separator, so it has one column", "--separator")
        elif separator != ",":
            self.request.note(f"split it at {separator!r}", "--separator")
        return separator


@dataclass(frozen=True)
class _Body:
    """The rows under a file's header.

    Attributes
    ----------
    as_text : list of int
        The columns that pandas must leave as text.
    padded : bool
        Whether spaces follow the separators. pandas is twice as fast if it need not look.
    """

    text: _Text
    separator: str
    layout: Layout
    decimal: str | None
    as_text: list[int]
    padded: bool

    def parse(self, width: int, *, in_chunks: bool = True) -> pd.DataFrame:
        """Return the cells under the header, in `width` columns."""
        request = self.text.request
        header = self.layout.header_row
        source: Path | io.TextIOWrapper
        skipped: int | list[int]
        if self.text.path and header == 1 and not request.skip_rows:
            source = self.text.path
            skipped = 1
        else:
            source = self.text.lines()
            reader = csv.reader(source, delimiter=self.separator, skipinitialspace=True)
            list(islice(reader, header))
            skipped = [row - header - 1 for row in request.skip_rows if row > header]
        written = [j for j, name in enumerate(self.layout.names) if request.as_text(name)]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame = pd.read_csv(
                source,
                sep=self.separator,
                header=None,
                names=range(width),
                compression=None,
                decimal=self.decimal or ("." if self.separator == "," else _NO_MARK),
                skipinitialspace=self.padded,
                keep_default_na=False,
                low_memory=in_chunks,
                na_values={j: [""] if j in written else list(MISSING) for j in range(width)},
                dtype=dict.fromkeys(self.as_text, object) or None,
                skiprows=skipped,
            )
        # Chunks that disagree on a column's type would leave "01" in one and 1 in another.
        objects = (column for _, column in frame.items() if column.dtype == "O")
        if in_chunks and any("mixed" in pd.api.types.infer_dtype(column) for column in objects):
            return self.parse(width, in_chunks=False)
        return frame

    def checked_width(self) -> int:
        """Return the most cells in a row, having gone through every row. It is slow.

        It refuses a row that is ragged, or that has swallowed others.
        """
        names = self.layout.names
        needed = max((i + 1 for i, name in enumerate(names) if name), default=0)
        widest = len(names)
        for number, cells in self.text.rows(self.separator):
            if number <= self.layout.header_row:
                continue
            for position, cell in enumerate(cells):
                if "\n" in cell and self._holds_rows(cell, position):
                    raise AlescoreError(
                        f"a quote opens in row {number}, at {cell[:30]!r}, and takes in the next "
                        f"{counted(cell.count(chr(10)), 'row')}. Remove that quote, or close it."
                    )
            if len(cells) < needed or filled(cells[len(names) :]):
                raise AlescoreError(
                    f"row {number} has {len(cells)} cells where the header has {len(names)}: "
                    f"{self.separator.join(cells)[:80]!r}. Mend it, or leave it out with "
                    f"--skip-rows {number}."
                )
            widest = max(widest, len(cells))
        return widest

    def _holds_rows(self, cell: str, position: int) -> bool:
        """Tell whether the lines of a quoted cell are themselves rows of the table."""
        first, *whole, last = (line.count(self.separator) for line in cell.split("\n"))
        per_row = len(self.layout.names) - 1
        if whole:
            return per_row > 0 and 2 * whole.count(per_row) > len(whole) and first + last >= per_row
        unlikely_in_prose = self.separator != "," or per_row > 2
        return per_row > 0 and unlikely_in_prose and first + last >= per_row <= first + position

    def cells(self, width: int, n_separators: Callable[[], int]) -> pd.DataFrame:
        """Return the rows, once it is certain that none is ragged or lost.

        `n_separators` counts those of the body, and is called only if some row may be short.
        """
        names = self.layout.names
        try:
            frame = self.parse(width)
        except pd.errors.ParserError:
            return replace(self, padded=True).parse(self.checked_width())
        texts = [
            column.value_counts(sort=False)
            for _, column in frame.select_dtypes(exclude=["number", "bool"]).items()
        ]
        cells = [(str(text), count) for counts in texts for text, count in counts.items()]
        doubtful = any("\n" in text for text, _ in cells)
        doubtful |= bool(frame.iloc[:, len(names) :].notna().any(axis=None))
        # pandas pads a short row in silence, which leaves the last column empty.
        if frame[max((j for j, name in enumerate(names) if name), default=0)].isna().any():
            quoted = sum(text.count(self.separator) * count for text, count in cells)
            doubtful |= n_separators() - quoted != len(frame) * (frame.shape[1] - 1)
        if doubtful:
            self.checked_width()
        return frame


def _whole_numbers(frame: pd.DataFrame) -> list[int]:
    numbers = frame.select_dtypes("number")
    return [j for j, column in numbers.items() if not (column.head(_HEAD_ROWS).dropna() % 1).any()]


def read_delimited(stored: Stored, request: Request) -> tuple[pd.DataFrame, list[str], str | None]:
    """Return the cells under the header, the names, and the decimal mark if it is known yet."""
    data = bytes_of(stored)
    content, encoding = _decoded(data, request)
    _refuse_binary(content[:10_000])
    # pandas loses a row's leading empty cells after a lone carriage return.
    as_it_is = (
        isinstance(stored, Path) and encoding == "utf-8" and "\n" in content and stored.is_file()
    )
    text = _Text(data, encoding, cast("Path", stored) if as_it_is else None, request)
    separator = text.separator()
    request, head = without_questions(list(islice(text.rows(separator), _HEAD_ROWS)), request)
    text = replace(text, request=request)
    layout = find_layout(head, request)
    names = layout.names

    rows = [cells for number, cells in head if number > layout.header_row]
    columns = [{cells[j].strip() for cells in rows if j < len(cells)} for j in range(len(names))]
    as_text = [
        j
        for j, name in enumerate(names)
        if request.as_text(name) or any(map(is_long_id, columns[j])) or lists_choices(columns[j])
    ]
    judged = (column - set(MISSING) for j, column in enumerate(columns) if j not in as_text)
    decimal = request.decimal or decimal_mark(judged)
    padded = f'{separator} "' in content[:100_000] or f"{separator} " in text.lines().readline()
    body = _Body(text, separator, layout, decimal, as_text, padded and not request.verbatim)
    above = "".join(islice(text.lines(), layout.header_row)).count(separator)
    frame = body.cells(max(len(names), *map(len, rows)), lambda: content.count(separator) - above)

    # Whether 0110 and 110 are one value is judged from the whole column, as it is written.
    whole = [j for j in _whole_numbers(frame) if j < len(names) and request.wants(names[j])]
    starts = {"\n" if j == 0 else separator for j in whole}
    if whole and re.search('"[0-9]+"', content[:100_000]):
        starts.add('"')
    end = f'[{re.escape(separator)}"\\r\\n]'
    if any(re.search(f"{re.escape(start)}0[0-9]+{end}", content) for start in starts):
        frame = replace(body, as_text=[*as_text, *whole]).parse(frame.shape[1])

    wordy = [
        j for j in range(len(names)) if frame[j].dtype.kind == "O" and j not in as_text + whole
    ]
    if any("NA" in columns[j] for j in wordy):
        request.note("read NA as missing, also in columns of text", "--text COLUMN keeps it")
    fractions = ((column.dropna() % 1).any() for _, column in frame.select_dtypes("float").items())
    return frame.iloc[:, : len(names)], names, decimal or ("." if any(fractions) else None)
