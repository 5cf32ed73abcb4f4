"""Parquet, Feather and R's files. Each reader returns the wanted columns, and the names of all."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from alescore.base.errors import AlescoreError, error_text, listing, need
from alescore.base.text import find
from alescore.io.reading import limits
from alescore.io.reading.request import Request, tidy
from alescore.io.reading.unpacking import Stored, bytes_of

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
    table = need("pyarrow.ipc", "Reading Feather").open_file(stored).read_all()
    frame = _from_arrow(table.select(_wanted(table.column_names, request)), request)
    return frame, [*table.column_names, *map(str, frame.columns)]


def _r_dates(unit: str, counts: Any, _: object) -> Any:
    return pd.to_datetime(np.ma.filled(np.ma.asarray(counts, dtype=float), np.nan), unit=unit).array


def read_r(stored: Stored, request: Request) -> tuple[pd.DataFrame, list[str]]:
    """Return a data frame from an .rds or .rda file. Of several, `sheet` names one."""
    rdata = need("rdata", "Reading R's files")
    classes = {"Date": partial(_r_dates, "D"), "POSIXct": partial(_r_dates, "s")}
    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore", UserWarning
        )  # about classes, such as tibbles, that add nothing
        try:
            held = rdata.conversion.convert(
                rdata.parser.parse_data(bytes_of(stored)),
                constructor_dict={**rdata.conversion.DEFAULT_CLASS_MAP, **classes},
                default_encoding=request.encoding or "utf-8",
            )
        except (AssertionError, NotImplementedError, TypeError) as error:
            raise AlescoreError(
                f"it is not an R data file, or holds more than plain tables ({error_text(error)})."
            ) from error
    objects = held if isinstance(held, dict) else {"": held}
    frames = {str(name): one for name, one in objects.items() if isinstance(one, pd.DataFrame)}
    if not frames:
        raise AlescoreError("it holds no data frame. Save one with saveRDS.")
    if request.sheet is None and len(frames) > 1:
        raise AlescoreError(f"it holds the data frames {listing(frames)}. Name one with --sheet.")
    position = 0 if request.sheet is None else find(request.sheet, list(frames), "data frame")
    frame = list(frames.values())[position].rename(columns=str).reset_index(drop=True)
    all_names = list(frame.columns)
    return frame[_wanted(all_names, request)], all_names
