"""Files as researchers save them, as one clean frame."""

import contextlib
import csv
import dataclasses
import graphlib
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pandas as pd

from alescore.core.checking import names, one_of, several, whole_number
from alescore.core.errors import AlescoreError, listing, unknown
from alescore.core.files import PathLike
from alescore.core.text import fold, printable
from alescore.data.reading import formats
from alescore.data.reading.cells import Cells, one_spelling, without_codes
from alescore.data.reading.delimited import read_delimited
from alescore.data.reading.layout import is_total
from alescore.data.reading.numbers import decimal_mark
from alescore.data.reading.request import Request

_TYPED = {
    **dict.fromkeys([".xlsx", ".xlsm"], formats.read_excel),
    **dict.fromkeys([".parquet", ".pq"], formats.read_parquet),
    **dict.fromkeys([".dta", ".sav", ".zsav"], formats.read_labelled),
}
_FOREIGN = {".xls", ".ods", ".rds", ".rdata", ".sas7bdat", ".json", ".pkl", ".numbers", ".pdf"}
_UNREADABLE = (csv.Error, EOFError, KeyError, OSError, ValueError, zipfile.BadZipFile, zlib.error)


def read_files(
    paths: PathLike | Iterable[PathLike],
    *,
    columns: object,
    source: str | None,
    encoding: str | None,
    separator: str | None,
    decimal: str | None,
    header_row: int | None,
    skip_rows: object,
    sheet: str | None,
    index_name: str | None,
    na_values: object,
    text: object,
    letter_case: str | None,
    quiet: bool,
) -> pd.DataFrame:
    files = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not files:
        raise AlescoreError("Name at least one file.")
    by_column = na_values if isinstance(na_values, Mapping) else {None: na_values}
    separator = {"tab": "\t", "\\t": "\t"}.get(separator or "", separator)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise AlescoreError(f"`separator` must be one character, or 'tab'; got {separator!r}.")
    request = Request(
        columns=None if columns is None else names(columns),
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
    frame = _stack(frames, files, source, request)
    frame = pd.DataFrame(
        {name: one_spelling(name, column, request) for name, column in frame.items()}, copy=False
    )
    told(files[0].name if len(files) == 1 else f"{len(files)} files", request.notes)
    return frame


def _read_file(path: Path, request: Request) -> tuple[pd.DataFrame, list[str]]:
    suffix = path.suffix.lower()
    try:
        if suffix in _FOREIGN:
            raise AlescoreError("this format is not supported. Save it as CSV, xlsx or Parquet.")
        if suffix in _TYPED:
            (raw, headings), decimal = _TYPED[suffix](path, request), request.decimal
        else:
            raw, headings, decimal = read_delimited(path, request)
        columns = _named(raw, headings, request)
        return _typed(
            {n: c for n, c in columns.items() if request.wants(n)}, decimal, request
        ), list(columns)
    except AlescoreError as error:
        raise AlescoreError(f"Cannot read {path}: {error}") from error
    except _UNREADABLE as error:
        cause = (
            getattr(error, "strerror", None)
            or f"it is damaged, or not what its ending says ({error})"
        )
        raise AlescoreError(f"Cannot read {path}: {cause}.") from error


def _named(raw: pd.DataFrame, headings: list[str], request: Request) -> dict[str, pd.Series]:
    """The columns by name, without an index, empty rows, or empty columns that have no name."""
    if (blank := raw.iloc[:, 0].isna()).any():
        blank = raw[blank].isna().all(axis=1).reindex(raw.index, fill_value=False)
        if blank.any():
            request.note(f"left out {blank.sum():,} empty rows", "no option")
            raw = raw[~blank].reset_index(drop=True)
    if not len(raw):
        raise AlescoreError("it has no rows.")
    raw = _without_total(raw, request)
    columns: dict[str, pd.Series] = {}
    for j, name in enumerate(headings):
        column = raw.iloc[:, j]
        unnamed = not name or re.fullmatch(r"Unnamed: \d+(\.\d+)?|\.\.\.1", name)
        if unnamed and column.isna().all():
            continue
        if unnamed and not columns and request.index_name is None:
            request.note(
                "left out the first column, which has no name, as an index", "--index-name"
            )
            continue
        if unnamed:
            name = f"column {j + 1}" if columns else str(request.index_name)
            request.note(f"called a column without a name {name!r}", "name it in the file")
        if name in columns:
            raise AlescoreError(f"several columns are named {name!r}. Rename them.")
        columns[name] = column
    return columns


def _without_total(raw: pd.DataFrame, request: Request) -> pd.DataFrame:
    last = raw.iloc[-1].dropna()
    if not (
        len(last) and is_total(word := last.iloc[0]) and (raw[last.index[0]] == word).sum() == 1
    ):
        return raw
    request.note(f"left out the last row, {word!r}, as a total", "rename it in the file to keep it")
    return raw.iloc[:-1]


def _typed(columns: dict[str, pd.Series], decimal: str | None, request: Request) -> pd.DataFrame:
    wordy = [
        name
        for name, column in columns.items()
        if request.as_text(name)
        or (column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype))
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


def _stack(
    frames: list[pd.DataFrame], files: list[Path], source: str | None, request: Request
) -> pd.DataFrame:
    if source is not None:
        stems = [re.sub(r"(\.\w{1,7})?(\.gz|\.zip)?$", "", path.name, count=1) for path in files]
        stems = stems if len(set(stems)) == len(stems) else [str(path) for path in files]
        if any(source in frame for frame in frames):
            raise AlescoreError(
                f"The data already has a column {source!r}. Choose another `source`."
            )
        values = [int(stem) for stem in stems] if all(map(str.isdecimal, stems)) else stems
        frames = [
            pd.concat([f, pd.Series(v, f.index, name=source)], axis=1)
            for f, v in zip(frames, values, strict=True)
        ]
    if len(frames) == 1:
        return frames[0]
    spelling = {fold(name): name for frame in reversed(frames) for name in frame}
    if all(len(set(map(fold, frame))) == frame.shape[1] for frame in frames):
        frames = [frame.rename(columns=lambda name: spelling[fold(name)]) for frame in frames]
    order = list(dict.fromkeys(name for frame in frames for name in frame))
    if partial := [name for name in order if not all(name in frame for frame in frames)]:
        request.note(f"only some files have {listing(partial)}", "rename columns that are the same")
    for name in order:
        numeric = {
            f[name].dtype.kind in "iuf": path
            for f, path in zip(frames, files, strict=True)
            if name in f and f[name].notna().any()
        }
        if len(numeric) > 1:
            raise AlescoreError(
                f"Column {name!r} holds numbers in {numeric[True]} but not in {numeric[False]}. "
                f"Recode one, or read both as levels with --text '{name}'."
            )
    frames = [frame.dropna(axis=1, how="all") for frame in frames]
    stacked = pd.concat(frames, ignore_index=True).reindex(columns=order)
    for name in order:
        if levels := _shared_order(name, [f[name].dtype for f in frames if name in f], request):
            ordered = pd.CategoricalDtype(levels, ordered=True)
            if stacked[name].dropna().isin(levels).all():
                stacked[name] = stacked[name].astype(object).astype(ordered)
            else:
                request.note(
                    f"{name!r} has an order in only some files, so it has none", "--categories"
                )
    return stacked


def _shared_order(name: str, dtypes: Sequence[object], request: Request) -> list[str] | None:
    """The one order of levels that agrees with each file's."""
    orders = [
        list(d.categories) for d in dtypes if isinstance(d, pd.CategoricalDtype) and d.ordered
    ]
    sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for order in orders:
        for i, level in enumerate(order):
            sorter.add(level, *order[i - 1 : i])
    with contextlib.suppress(graphlib.CycleError):
        merged = list(sorter.static_order())
        # It is the only such order if some file puts each level straight before the next.
        if set(pairwise(merged)) <= {pair for order in orders for pair in pairwise(order)}:
            return merged
    request.note(f"the files do not settle the order of {name!r}, so it has none", "--categories")
    return None
