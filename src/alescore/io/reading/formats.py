"""Parquet and Feather. Each reader returns the wanted columns, and the names of all."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from alescore.base.errors import AlescoreError, need
from alescore.io.reading import limits
from alescore.io.reading.request import Request, tidy
from alescore.io.reading.unpacking import Stored

_EXACT = 2**53  # a float holds every whole number up to here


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
