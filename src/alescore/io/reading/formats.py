"""Parquet, Feather and compressed files. Each reader returns the wanted columns, and the names of all."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from alescore.base.errors import AlescoreError, listing, need
from alescore.io.reading import limits
from alescore.io.reading.request import Request, tidy

_EXACT = 2**53  # a float holds every whole number up to here

_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_NO_TABLES = (".md", ".pdf", ".doc", ".docx", ".do", ".sps", ".sas", ".html")

# A file that a library can open: where it lies, or its unpacked bytes.
Stored = Path | io.BytesIO


def _from_arrow(table: Any, request: Request) -> pd.DataFrame:
    """Return an Arrow table as a frame, without the columns that hold lists."""
    types = need("pyarrow", "Reading Parquet and Feather").types
    for name in [column.name for column in table.schema if types.is_nested(column.type)]:
        if request.columns or table.num_columns == 1:
            raise AlescoreError(
                f"column {name!r} holds lists or records. Unpack it into plain columns."
            )
        request.note(f"left out {name!r}, which holds lists or records", "no option")
        table = table.drop_columns(name)
    frame = table.to_pandas(date_as_object=False)
    named_index = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named_index).reset_index(drop=True)
    for column in table.schema:
        name = column.name
        has_gaps = name in frame and types.is_integer(column.type) and table[name].null_count
        if has_gaps and frame[name].abs().max() >= _EXACT:
            dtype = "UInt64" if types.is_unsigned_integer(column.type) else "Int64"
            frame[name] = pd.array(table[name].to_pylist(), dtype)
    return frame


def _wanted(all_names: Sequence[str], request: Request) -> list[str]:
    limits.check_width(len(all_names))
    return [name for name in all_names if request.wants(tidy(name))] or list(all_names[:1])


def read_parquet(stored: Stored, request: Request) -> tuple[pd.DataFrame, list[str]]:
    dataset = need("pyarrow.parquet", "Reading Parquet").ParquetDataset(stored)
    table = dataset.read(_wanted(dataset.schema.names, request))
    frame = _from_arrow(table, request)
    return frame, [*dataset.schema.names, *map(str, frame.columns)]


def read_feather(stored: Stored, request: Request) -> tuple[pd.DataFrame, list[str]]:
    table = need("pyarrow.feather", "Reading Feather").read_table(stored)
    frame = _from_arrow(table.select(_wanted(table.column_names, request)), request)
    return frame, [*table.column_names, *map(str, frame.columns)]


def _member(archive: zipfile.ZipFile, wanted: str | None) -> zipfile.ZipInfo:
    """Return the member that is wanted, or else the only one that can be a table."""
    members = [
        one
        for one in archive.infolist()
        if not (one.is_dir() or one.filename.startswith("__MACOSX"))
    ]
    tables = [one for one in members if one.filename.strip() == wanted]
    tables = tables or [one for one in members if not one.filename.lower().endswith(_NO_TABLES)]
    if len(tables) != 1:
        held = listing(one.filename.strip() for one in tables or members) or "nothing"
        raise AlescoreError(f"it holds {held}. Name the table with --sheet, or unpack it.")
    if tables[0].flag_bits & 1:
        raise AlescoreError("it needs a password. Unpack it.")
    return tables[0]


def unpacked(path: Path, sheet: str | None) -> tuple[str, Stored, str | None]:
    """Return the ending that tells a file's format, its contents, and `sheet` unless that named a member."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            member = _member(archive, sheet)
            limits.check_size(member.file_size)
            name = member.filename.strip()
            try:
                contents = io.BytesIO(archive.read(member))
            except NotImplementedError as error:
                raise AlescoreError(
                    f"{name} is compressed in a way that Python cannot read. Unpack it."
                ) from error
        return Path(name).suffix.lower(), contents, None if sheet == name else sheet
    if suffix in _OPENERS:
        with _OPENERS[suffix](path) as file:
            data = file.read(limits.MAX_BYTES + 1)
        limits.check_size(len(data))
        return Path(path.stem).suffix.lower(), io.BytesIO(data), sheet
    path.stat()  # a missing file gets the same message whatever its format
    return suffix, path, sheet


def bytes_of(stored: Stored) -> bytes:
    if isinstance(stored, io.BytesIO):
        return stored.getvalue()
    limits.check_size(stored.stat().st_size)
    return stored.read_bytes()
