"""From the `by` columns to groups: their typed keys, their order and their rows."""

import contextlib
import datetime
import math
import numbers
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from alescore.core.arrays import Ints
from alescore.core.errors import AlescoreError, listing
from alescore.core.keys import Group, Part
from alescore.core.text import as_number, as_text, natural_key
from alescore.data.checks import looks_like_dates
from alescore.data.table import Column, Table

MAX_GROUPS = 500
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def _in_years(day: pd.Timestamp) -> float:
    return float(day.year + (day.day_of_year - 1 + day.hour / 24) / (365 + day.is_leap_year))


def _written_position(text: str) -> float | None:
    if _ISO_DAY.fullmatch(text):
        with contextlib.suppress(ValueError):
            return _in_years(pd.Timestamp(text))
    number = as_number(text) if text not in ("True", "False") else math.nan
    return number if math.isfinite(number) else None


def _part(value: object, column: Column) -> Part:
    text = as_text(value)
    if isinstance(value, pd.Period):
        return Part(text, "period", _in_years(value.start_time), frequency=value.freqstr)
    if isinstance(value, datetime.date):
        return Part(text, "date", _in_years(pd.Timestamp(value)))
    if column.levels is not None or not isinstance(value, numbers.Number):
        return Part(text, "text", _written_position(text))
    if isinstance(value, numbers.Integral):  # long ones would merge as floats
        return Part(text, "number", float(value), int(value))
    (text,) = column.texts(np.array([value], dtype=float))
    if not math.isfinite(number := float(text)):
        return Part(text)
    return Part(text, "number", number, int(number) if number.is_integer() else number)


def parts_of(table: Table, name: str) -> tuple[list[Part], Ints]:
    """A column's values in natural order, and each row's position among them, or -1."""
    column, codes = table.column(name), table.codes(name)
    present, firsts = np.unique(codes, return_index=True)
    if not 0 < (count := np.count_nonzero(present >= 0)) <= MAX_GROUPS:
        raise AlescoreError(f"`by` must have 1 to {MAX_GROUPS} values; {name!r} has {count:,}.")
    values = pd.Series(table.container.column(table.position(name))).iloc[firsts[present >= 0]]
    parts = [_part(value, column) for value in values]
    if column.levels is None or column.temporal or column.ordered:
        return parts, codes
    texts = [part.text for part in parts]
    if looks_like_dates(texts) and not all(text[:4].isdigit() for text in texts):
        raise AlescoreError(
            f"{name!r} holds dates such as {texts[0]!r}, whose order cannot be told. "
            "Write them as year-month-day."
        )
    if all(part.position is not None for part in parts):
        order = sorted(range(count), key=lambda i: parts[i].position or 0.0)
    else:
        order = sorted(range(count), key=lambda i: natural_key(texts[i]))
    return [parts[i] for i in order], np.append(np.argsort(order), -1)[codes]


def groups_of(table: Table, by: Sequence[str]) -> list[tuple[Group | None, Ints]]:
    """The groups in natural order, each with its rows."""
    if not by:
        return [(None, np.arange(table.n_rows))]
    parts, codes = zip(*(parts_of(table, name) for name in by), strict=True)
    found = pd.DataFrame(np.column_stack(codes)).groupby(list(range(len(by)))).indices
    keyed = {key: rows for one, rows in found.items() if min(key := tuple(np.atleast_1d(one))) >= 0}
    if not 0 < len(keyed) <= MAX_GROUPS:
        raise AlescoreError(
            f"`by` must give 1 to {MAX_GROUPS} groups; {listing(by)} give {len(keyed):,}."
        )
    return [
        (Group(tuple(known[i] for known, i in zip(parts, key, strict=True))), keyed[key])
        for key in sorted(keyed)
    ]
