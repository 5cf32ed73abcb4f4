"""Files as researchers save them, as one clean frame."""

import csv
import dataclasses
import filecmp
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import pandas as pd

from alescore.base.checking import names, one_of, several, whole_number
from alescore.base.errors import AlescoreError, listing, unknown
from alescore.base.files import PathLike
from alescore.base.text import counted, fold, printable
from alescore.data.annotations import Annotations
from alescore.io.reading import formats
from alescore.io.reading.cells import Cells, one_spelling, without_codes
from alescore.io.reading.delimited import read_delimited
from alescore.io.reading.formats import Stored, bytes_of, unpacked
from alescore.io.reading.labelled import READERS, read_labelled
from alescore.io.reading.layout import without_labelled_rows, without_sums
from alescore.io.reading.numbers import decimal_mark
from alescore.io.reading.r_files import read_r
from alescore.io.reading.request import MISSING, Request, tidy
from alescore.io.reading.stacking import stacked
from alescore.io.reading.workbooks import read_excel

_WORKBOOKS = (".xlsx", ".xlsm")

_MOST_STRAY = 5  # cells in a column without a name
_TYPED: dict[str, Callable[[Stored, Request], tuple[pd.DataFrame, list[str]]]] = {
    **dict.fromkeys([".parquet", ".pq"], formats.read_parquet),
    **dict.fromkeys([".feather", ".arrow"], formats.read_feather),
    **dict.fromkeys([".rds", ".rda", ".rdata"], read_r),
    **{suffix: partial(read_labelled, suffix) for suffix in READERS},
}
_FOREIGN = {
    ".xls",
    ".ods",
    ".json",
    ".pkl",
    ".numbers",
    ".pdf",
    ".zst",
    ".7z",
    ".rar",
    ".tar",
    ".tgz",
}
_STAND_INS = {"?", "??", ".", "-", "--", "n/a", "null"}
_UNREADABLE = (
    csv.Error,
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    ValueError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_files(
    paths: PathLike | Iterable[PathLike],
    *,
    columns: object = None,
    source: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    skip_rows: object = (),
    sheet: str | None = None,
    index_name: str | None = None,
    na_values: object = (),
    text: object = (),
    letter_case: str | None = None,
    quiet: bool = False,
    also: Callable[[str], bool] | None = None,
    verbatim: Mapping[str, Collection[str]] | None = None,
) -> pd.DataFrame:
    """Return the files as one frame. Beside the `columns`, it has any that `also` is true of.

    The `verbatim` columns keep even their spaces, and none of the levels listed for them is missing.
    """
    files = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not files:
        raise AlescoreError("Name at least one file.")
    _refuse_repeated(files)
    by_column = na_values if isinstance(na_values, Mapping) else {None: na_values}
    separator = {"tab": "\t", "\\t": "\t"}.get(separator or "", separator)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise AlescoreError(f"`separator` must be one character, or 'tab'; got {separator!r}.")
    request = Request(
        columns=None if columns is None else names(columns),
        also=also,
        verbatim=verbatim or {},
        encoding=encoding,
        separator=separator,
        decimal=None if decimal is None else one_of("decimal", decimal, (".", ",")),
        header_row=None if header_row is None else whole_number("header_row", header_row, 1),
        skip_rows=tuple(whole_number("skip_rows", row, 1) for row in several(skip_rows)),
        sheet=sheet,
        index_name=index_name,
        na_values={key: names(codes) for key, codes in by_column.items()},
        text=names(text),
        letter_case=None
        if letter_case is None
        else one_of("letter_case", letter_case, ("merge", "keep")),
    )

    def told(where: str, notes: list[str]) -> None:
        for note in () if quiet else notes:
            print(printable(f"Reading {where}: {note}"), file=sys.stderr)

    frames = []
    seen: dict[str, None] = {}
    for path in files:
        own = dataclasses.replace(request, notes=[])
        frame, all_names = _read_file(path, own)
        seen |= dict.fromkeys(all_names)
        frames.append(frame)
        told(path.name, own.notes)
    for name in (*(request.columns or ()), *request.text, *filter(None, request.na_values)):
        if fold(name) not in map(fold, seen):
            raise unknown("column", name, seen)
    frame = stacked(frames, files, source, request)
    frame = pd.DataFrame(
        {name: one_spelling(name, column, request) for name, column in frame.items()}, copy=False
    )
    Annotations(
        labels={name: text for name, text in request.labels.items() if name in frame and text},
        codes={name: sorted(own) for name, own in request.missing_codes.items() if name in frame},
    ).attach_to(frame)
    for name in frame:
        odd = sorted(
            text for text in request.spellings.get(fold(name), ()) if fold(text) in _STAND_INS
        )
        if odd and frame[name].dtype.kind == "O" and frame[name].isin(odd).any():
            said = f"kept {listing(odd)} as a level of {name!r}, though it may mean missing"
            request.note(said, f"--na-values '{name}={odd[0]}'")
    asked = names(code for codes in request.na_values.values() for code in codes)
    if unmatched := [code for code in asked if code not in (*request.matched, *MISSING)]:
        request.note(f"found no value {listing(unmatched)} to make missing", "--na-values")
    told(files[0].name if len(files) == 1 else f"{len(files)} files", request.notes)
    return frame


def _refuse_repeated(files: list[Path]) -> None:
    for first, second in combinations([path for path in files if path.is_file()], 2):
        if first.stat().st_size == second.stat().st_size and filecmp.cmp(first, second, False):
            raise AlescoreError(
                f"{first} and {second} are the same file, or copies of one, so every row would count "
                "twice. Name it once."
            )


def _read_file(path: Path, request: Request) -> tuple[pd.DataFrame, list[str]]:
    """Return one file's wanted columns, and the names of all that it has."""
    try:
        suffix, stored, sheet = unpacked(path, request.sheet)
        request = replace(request, sheet=sheet)
        if suffix in _FOREIGN:
            raise AlescoreError(
                f"{suffix} files are not supported. Save it as CSV, xlsx or Parquet; unpack an archive."
            )
        if suffix in _TYPED:
            raw, all_names = _TYPED[suffix](stored, request)
            columns = _named(raw, [tidy(str(name)) for name in raw.columns], request)
            # A typed file's text is text: "01" is not "1", and "NA" is an answer.
            text = (n for n, c in columns.items() if pd.api.types.infer_dtype(c) == "string")
            request = replace(request, text=(*request.text, *text))
            return _typed(columns, request.decimal, request), [*map(tidy, all_names), *columns]
        if suffix in _WORKBOOKS:
            raw, headings = read_excel(bytes_of(stored), request)
            decimal = request.decimal
        else:
            raw, headings, decimal = read_delimited(stored, request)
        raw = without_labelled_rows(_without_empty_rows(raw, request), request)
        columns = _named(raw, headings, request)
        return without_sums(_typed(columns, decimal, request), request), [*headings, *columns]
    except AlescoreError as error:
        raise AlescoreError(f"Cannot read {path}: {error}") from error
    except _UNREADABLE as error:
        cause = (
            getattr(error, "strerror", None)
            or f"it is damaged, or not what its ending says ({error})"
        )
        raise AlescoreError(f"Cannot read {path}: {cause}.") from error


def _without_empty_rows(raw: pd.DataFrame, request: Request) -> pd.DataFrame:
    if (blank := raw.iloc[:, 0].isna()).any():
        blank = raw[blank].isna().all(axis=1).reindex(raw.index, fill_value=False)
        if blank.any():
            request.note(f"left out {blank.sum():,} empty rows", "no option")
            return raw[~blank].reset_index(drop=True)
    return raw


def _named(raw: pd.DataFrame, headings: list[str], request: Request) -> dict[str, pd.Series]:
    """Return the wanted columns by name, without an index or stray cells that have no name."""
    if not len(raw):
        raise AlescoreError("it has no rows.")
    columns: dict[str, pd.Series] = {}
    for j, name in enumerate(headings):
        column = raw.iloc[:, j]
        unnamed = not name or re.fullmatch(r"Unnamed: \d+(\.\d+)?|\.\.\.1", name)
        if unnamed and column.isna().all():
            continue
        if unnamed and columns and column.count() <= min(_MOST_STRAY, len(raw) // 10):
            request.note(
                f"left out {counted(column.count(), 'cell')} beside the table", "name the column"
            )
            continue
        if unnamed and not columns and request.index_name is None:
            request.note(
                "left out the first column, which has no name, as an index", "--index-name"
            )
            continue
        if unnamed:
            name = f"column {j + 1}" if columns else str(request.index_name)
            request.note(f"called a column without a name {name!r}", "name it in the file")
        if name in columns and request.wants(name):
            raise AlescoreError(f"several columns are named {name!r}. Rename them.")
        columns[name] = column
    return {name: column for name, column in columns.items() if request.wants(name)}


def _typed(columns: dict[str, pd.Series], decimal: str | None, request: Request) -> pd.DataFrame:
    """Return the frame of these columns, each with the type that its cells have."""
    wordy = [
        name
        for name, column in columns.items()
        if request.as_text(name)
        or (
            column.dtype.kind == "O"
            and not isinstance(column.dtype, pd.CategoricalDtype | pd.PeriodDtype)
        )
    ]
    with ThreadPoolExecutor() as threads:
        cells = {c.name: c for c in threads.map(lambda n: Cells(n, columns[n], request), wordy)}
    for name, column in columns.items():
        texts = cells[name].texts if name in cells else getattr(column.dtype, "categories", ())
        request.spellings.setdefault(fold(name), set()).update(map(str, texts))
    decimal = decimal or decimal_mark(
        c.written for c in cells.values() if not request.as_text(c.name)
    )
    if decimal == "," and request.decimal is None:
        request.note("took the comma for the decimal mark", "--decimal")
    typed = {
        name: pd.Series(cells[name].typed(decimal)) if name in cells else c
        for name, c in columns.items()
    }
    return pd.DataFrame(
        {n: without_codes(n, c, decimal, request) for n, c in typed.items()}, copy=False
    )
