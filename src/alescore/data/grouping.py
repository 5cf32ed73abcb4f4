"""From the `by` columns to groups: their typed keys, their order and their rows."""

import datetime
import math
import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from alescore.base.arrays import Ints
from alescore.base.errors import AlescoreError, listing, unknown
from alescore.base.keys import Group, Part
from alescore.base.text import as_number, as_text, fold, natural_key
from alescore.data.table import Column, Table

_DAYS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d%b%Y",
    "%b %d, %Y",
    "%B %d, %Y",
]
_EITHER_WAY = [
    f"{a}{s}{b}{s}{y}" for a, b in (("%d", "%m"), ("%m", "%d")) for s in "/-." for y in ("%Y", "%y")
]
_MONTHS = [
    "%b %Y",
    "%B %Y",
    "%b-%y",
    "%b-%Y",
    "%B-%y",
    "%b %y",
    "%m/%Y",
    "%m-%Y",
    "%Y-%m",
    "%Y/%m",
    "%Ym%m",
    "%Y %b",
]
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)|\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d{2,4}"
    r"|[A-Za-z]{3,9} \d\d?, \d{4})([ T:]\d\d?:.*)?"
)
_QUARTER = re.compile(r"(?:Q([1-4])\W?(\d{4})|(\d{4})\W?Q([1-4]))", re.I)
_LEADING_YEAR = re.compile(r"(1[89]\d\d|2[01]\d\d)(?!\d)(?:\W?_?(\d\d)$)?")

MAX_GROUPS = 500


def looks_like_dates(levels: Sequence[str]) -> bool:
    """Tell whether most of a column's levels are written as days."""
    sample = levels[:: max(len(levels) // 50, 1)]
    return sum(bool(_DATE.fullmatch(level)) for level in sample) > 0.8 * len(sample)


def in_years(day: pd.Timestamp) -> float:
    return float(day.year + (day.day_of_year - 1 + day.hour / 24) / (365 + day.is_leap_year))


def _as_month(text: str) -> str:
    if not (found := _QUARTER.fullmatch(text)):
        return text
    return f"{found[2] or found[3]}-{3 * int(found[1] or found[4]) - 2}"


def written_dates(name: str, texts: Sequence[str]) -> tuple[list[float] | None, bool]:
    """Return each label's place in years, if one format reads them all.

    The second value says whether equal places are one date.
    """
    leading = [_LEADING_YEAR.match(text) for text in texts]
    years = [float(found[1]) for found in leading if found]
    if all(found and found[2] and int(found[2]) == (int(found[1]) + 1) % 100 for found in leading):
        return years, False  # school years, though 2009-10 could be October
    if all(any(map(str.isdigit, text)) for text in texts):
        labels = list(map(_as_month, texts))
        readings = {
            tuple(map(in_years, days))
            for form in (*_DAYS, *_EITHER_WAY, *_MONTHS)
            if (days := pd.to_datetime(labels, format=form, errors="coerce")).notna().all()
        }
        if len(readings) > 1:
            raise AlescoreError(
                f"{name!r} holds dates such as {texts[0]!r}, whose order cannot be told. "
                "Write them as year-month-day."
            )
        if readings:
            return list(readings.pop()), True
    return (years if len(set(years)) == len(texts) else None), False


def _written_position(text: str) -> float | None:
    number = as_number(text) if text not in ("True", "False") else math.nan
    return number if math.isfinite(number) else None


def _part(value: object, column: Column) -> Part:
    text = as_text(value)
    if isinstance(value, pd.Period):
        return Part(text, "period", in_years(value.start_time), frequency=value.freqstr)
    if isinstance(value, datetime.date):
        return Part(text, "date", in_years(pd.Timestamp(value)))
    if column.levels is not None or not isinstance(value, numbers.Number):
        return Part(text, "text", _written_position(text))
    if isinstance(value, numbers.Integral):  # long ones would merge as floats
        return Part(text, "number", float(value), int(value))
    (text,) = column.texts(np.array([value], dtype=float))
    if not math.isfinite(number := float(text)):
        return Part(text)
    return Part(text, "number", number, int(number) if number.is_integer() else number)


def _placed(name: str, parts: list[Part], time: Mapping[str, float], column: Column) -> list[Part]:
    """Return text labels, with the places that `time` gives them or that they spell."""
    texts = [part.text for part in parts]
    ordered = column.ordered
    if any(text in time for text in texts):
        if lacking := [text for text in texts if text not in time]:
            raise AlescoreError(
                f"`time` leaves out {listing(lacking)}. Give every {name} its place."
            )
        return [replace(part, position=time[part.text]) for part in parts]
    if column.temporal or all(part.position is not None for part in parts):
        return parts
    try:
        places, exact = written_dates(name, texts)
    except AlescoreError:
        if not ordered:
            raise
        return parts
    if places is None:
        if (
            not ordered
            and looks_like_dates(texts)
            and not all(text[:4].isdigit() for text in texts)
        ):
            raise AlescoreError(
                f"{name!r} holds dates in mixed forms, such as {listing(texts, 3)}. Write "
                "them as year-month-day."
            )
        return parts
    # 2020-3-4 and 2020-03-04 are one group, under the fuller spelling.
    spelt = {
        place: text
        for text, place in sorted(zip(texts, places, strict=True), key=lambda pair: len(pair[0]))
    }
    return [
        Part(spelt[place] if exact else text, "dated text", place)
        for text, place in zip(texts, places, strict=True)
    ]


def parts_of(table: Table, name: str, time: Mapping[str, float]) -> tuple[list[Part], Ints]:
    """Return a column's values in natural order, and each row's position among them, or -1."""
    column = table.column(name)
    codes = table.codes(name)
    present, firsts = np.unique(codes, return_index=True)
    if not 0 < (count := np.count_nonzero(present >= 0)) <= MAX_GROUPS:
        raise AlescoreError(f"`by` must have 1 to {MAX_GROUPS} values; {name!r} has {count:,}.")
    values = pd.Series(table.container.column(table.position(name))).iloc[firsts[present >= 0]]
    parts = _placed(name, [_part(value, column) for value in values], time, column)
    if column.ordered or (column.temporal and not time):
        order = parts
    elif all(part.position is not None for part in parts):
        order = sorted(parts, key=lambda part: part.position or 0.0)
    else:
        order = (
            parts
            if column.levels is None
            else sorted(parts, key=lambda part: natural_key(fold(part.text)))
        )
    order = list(dict.fromkeys(order))
    return order, np.array([*map(order.index, parts), -1])[codes]


def order_notes(by: Sequence[str], groups: Sequence[Group], table: Table) -> list[str]:
    """Return where nothing told the order, a change from first to last may run backwards."""
    notes = []
    for i, name in enumerate(by):
        parts = list(dict.fromkeys(group.parts[i] for group in groups))
        if (
            len(parts) > 1
            and not table.column(name).ordered
            and any(p.position is None for p in parts)
        ):
            notes.append(
                f"The values of {name!r} are in alphabetical order: {listing((p.text for p in parts), 6)}. "
                "If they follow one another in time, give their places in `time` (--time)."
            )
    return notes


def groups_of(
    table: Table, by: Sequence[str], time: Mapping[str, float]
) -> list[tuple[Group | None, Ints]]:
    """Return the groups in natural order, each with its rows."""
    if not by:
        return [(None, np.arange(table.n_rows))]
    parts, codes = zip(*(parts_of(table, name, time) for name in by), strict=True)
    if time and not any(part.text in time for known in parts for part in known):
        raise unknown(
            "group, for `time`, named", next(iter(time)), (p.text for k in parts for p in k)
        )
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
