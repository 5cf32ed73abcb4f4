"""CSV and TSV, plain or compressed."""

import codecs
import contextlib
import csv
import gzip
import io
import re
import tempfile
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import ftfy
import numpy as np
import pandas as pd

from alescore.core.errors import AlescoreError, listing
from alescore.data.reading import limits
from alescore.data.reading.layout import Layout, Row, filled, find_layout, without_questions
from alescore.data.reading.numbers import decimal_mark, is_long_id
from alescore.data.reading.request import MISSING, Request

_SEPARATORS = "\t;|,"  # on a tie the first wins: commas also stand inside numbers
_HEAD_ROWS = 200
_PIECE = 2**18
_NO_MARK = "\x1f"  # as the decimal mark, it leaves every number with a mark for us to judge


def _bytes(path: Path) -> bytes:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [
                m for m in archive.namelist() if not m.startswith("__MACOSX") and m[-1] != "/"
            ]
            tables = [m for m in members if m.lower().endswith((".csv", ".tsv"))] or members
            if len(tables) != 1:
                raise AlescoreError(
                    f"it holds {listing(tables) or 'nothing'}. Unpack the one table."
                )
            limits.check_size(archive.getinfo(tables[0]).file_size)
            return archive.read(tables[0])
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as file:
            limits.check_size(len(data := file.read(limits.MAX_BYTES + 1)))
        return data
    limits.check_size(path.stat().st_size)
    return path.read_bytes()


def _as_utf8(data: bytes, request: Request) -> bytes:
    try:
        named = request.encoding
        text, encoding = (data.decode(named), named) if named else ftfy.guess_bytes(data)
        recoded = data if encoding == "utf-8" else text.encode()
    except (LookupError, UnicodeError) as error:
        raise AlescoreError(f"its text cannot be read: {error}. Try another --encoding.") from error
    if not (named or encoding.startswith("utf-8")):
        request.note(f"read it as {encoding.removeprefix('sloppy-')}", "--encoding")
    if b"\0" in recoded:
        raise AlescoreError("it is not text. If it is UTF-16, pass --encoding utf-16-le.")
    return recoded.removeprefix(codecs.BOM_UTF8)


def _rows(data: bytes, separator: str, request: Request) -> Iterator[Row]:
    """Yield the rows that hold something and are not skipped."""
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    for number, cells in enumerate(
        csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    ):
        limits.check_width(len(cells))
        declares = number == 1 and cells and cells[0].lower().startswith("sep=")
        if filled(cells) and number not in request.skip_rows and not declares:
            yield number, cells


def _separator(data: bytes, request: Request) -> str:
    if request.separator is not None:
        return request.separator
    if declared := re.match(rb'(?i)"?sep=([\t -~])"?[;,\t]*[\r\n]', data):
        return declared[1].decode()

    def evenness(separator: str) -> int:
        try:
            widths = Counter(
                len(cells) for _, cells in islice(_rows(data, separator, request), _HEAD_ROWS)
            )
        except csv.Error:
            return 0
        return max(
            (count for width, count in widths.items() if width > 1 and 2 * count >= widths.total()),
            default=0,
        )

    separator = max(_SEPARATORS, key=evenness)
    if not evenness(separator):
        request.note("found no separator, so it has one column", "--separator")
    elif separator != ",":
        request.note(f"split it at {separator!r}", "--separator")
    return separator


def _refuse_ragged(data: bytes, separator: str, layout: Layout, request: Request) -> int:
    """Returns the most cells in a row, which empty cells at the end may push past the header's."""
    needed = max((i + 1 for i, name in enumerate(layout.names) if name), default=0)
    widest = len(layout.names)
    for number, cells in _rows(data, separator, request):
        if number > layout.header_row:
            if len(cells) < needed or filled(cells[len(layout.names) :]):
                raise AlescoreError(
                    f"row {number} has {len(cells)} cells where the header has {len(layout.names)}: "
                    f"{separator.join(cells)[:80]!r}. Mend it, or leave it out with --skip-rows {number}."
                )
            widest = max(widest, len(cells))
    return widest


def _pieces(data: bytes, start: int) -> Iterator[Any]:
    """Yield the bytes as arrays that fit the cache, each with the byte before it in front."""
    octets = np.frombuffer(data, np.uint8, offset=start - 1)
    return (octets[i : i + _PIECE + 1] for i in range(0, len(octets), _PIECE))


def _has_padded_cells(data: bytes, separator: str, start: int) -> bool:
    """pandas parses twice as fast when it need not look for spaces at the start of a cell."""
    for piece in _pieces(data, start):
        before = piece[:-1]
        opens = (before == ord(separator)) | (before <= ord("\r"))
        if (opens & (piece[1:] == ord(" "))).any():
            return True
    return False


def _every_row_is_full(data: bytes, frame: pd.DataFrame, separator: str, start: int) -> bool:
    """pandas pads a short row in silence. Counting separators finds one without parsing again."""
    quoted = 0
    if data.find(b'"', start) >= 0:
        for _, column in frame.select_dtypes(exclude=["number", "bool"]).items():
            counts = column.value_counts(sort=False)
            quoted += sum(str(text).count(separator) * count for text, count in counts.items())
    found = sum(np.count_nonzero(piece[1:] == ord(separator)) for piece in _pieces(data, start))
    return bool(found - quoted == len(frame) * (frame.shape[1] - 1))


def _body_start(data: bytes, separator: str, header_row: int) -> int:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    start = 0

    def counted() -> Iterator[str]:
        nonlocal start
        for line in lines:
            start += len(line.encode())
            yield line

    list(islice(csv.reader(counted(), delimiter=separator, skipinitialspace=True), header_row))
    return start


@dataclass(frozen=True)
class _Text:
    """A file's text, and what its first rows say about it."""

    data: bytes
    path: Path | None  # if the file holds these very bytes
    separator: str
    layout: Layout
    decimal: str | None
    verbatim: list[int]  # columns that pandas must leave as text
    request: Request

    @cached_property
    def start(self) -> int:
        return _body_start(self.data, self.separator, self.layout.header_row)

    @contextlib.contextmanager
    def _stored(self) -> Iterator[tuple[Path, int]]:
        """Yield a file with the rows, and the lines above them: pandas uses every core only on a file."""
        if self.path and self.layout.header_row == 1 and not self.request.skip_rows:
            yield self.path, 1
            return
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder) / "rows").write_bytes(memoryview(self.data)[self.start :])
            yield copy, 0

    def parse(self, width: int, *, in_chunks: bool = True) -> pd.DataFrame:
        header = self.layout.header_row
        names = self.layout.names
        skipped = [row - header - 1 for row in self.request.skip_rows if row > header]
        kept = [j for j, name in enumerate(names) if self.request.as_text(name)]
        with self._stored() as (source, above), warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame = pd.read_csv(
                source,
                sep=self.separator,
                header=None,
                names=range(width),
                compression=None,
                decimal=self.decimal or ("." if self.separator == "," else _NO_MARK),
                skipinitialspace=_has_padded_cells(self.data, self.separator, self.start),
                keep_default_na=False,
                low_memory=in_chunks,
                na_values={j: [""] if j in kept else list(MISSING) for j in range(width)},
                dtype=dict.fromkeys(self.verbatim, object) or None,
                skiprows=skipped or above,
            )
        # Chunks that disagree on a column's type would leave "01" in one and 1 in another.
        objects = (column for _, column in frame.items() if column.dtype == "O")
        if in_chunks and any("mixed" in pd.api.types.infer_dtype(column) for column in objects):
            return self.parse(width, in_chunks=False)
        return frame

    def cells(self, width: int) -> pd.DataFrame:
        """Return the rows under the header, once it is certain that none is ragged."""
        names = self.layout.names
        try:
            frame = self.parse(width)
        except pd.errors.ParserError:
            return self.parse(_refuse_ragged(self.data, self.separator, self.layout, self.request))
        last = max((j for j, name in enumerate(names) if name), default=0)
        full = frame[last].notna().all() or _every_row_is_full(
            self.data, frame, self.separator, self.start
        )
        if not full or frame.iloc[:, len(names) :].notna().any(axis=None):
            _refuse_ragged(self.data, self.separator, self.layout, self.request)
        return frame


def read_delimited(path: Path, request: Request) -> tuple[pd.DataFrame, list[str], str | None]:
    """Return the cells under the header, the names, and the decimal mark if it is known yet."""
    stored = _bytes(path)
    data = _as_utf8(stored, request)
    if b"\r" in data[:100_000] and b"\n" not in data[:100_000]:
        data = data.replace(b"\r", b"\n")  # pandas loses leading empty cells after a lone CR
    separator = _separator(data, request)
    head = list(islice(_rows(data, separator, request), _HEAD_ROWS))
    request, head = without_questions(head, request)
    layout = find_layout(head, request)
    names = layout.names
    body = [cells for number, cells in head if number > layout.header_row]
    columns = [{cells[j].strip() for cells in body if j < len(cells)} for j in range(len(names))]
    verbatim = [
        j
        for j, name in enumerate(names)
        if request.as_text(name) or any(map(is_long_id, columns[j]))
    ]
    judged = (column - set(MISSING) for j, column in enumerate(columns) if j not in verbatim)
    decimal = request.decimal or decimal_mark(judged)
    as_is = data is stored and path.suffix.lower() not in (".gz", ".zip") and path.is_file()
    text = _Text(data, path if as_is else None, separator, layout, decimal, verbatim, request)
    frame = text.cells(max(len(names), *map(len, body)))

    wordy = [j for j in range(len(names)) if frame[j].dtype.kind == "O" and j not in verbatim]
    if any("NA" in columns[j] for j in wordy):
        request.note("read NA as missing, also in columns of text", "--text COLUMN keeps it")
    fractions = ((column.dropna() % 1).any() for _, column in frame.select_dtypes("float").items())
    return frame.iloc[:, : len(names)], names, decimal or ("." if any(fractions) else None)
