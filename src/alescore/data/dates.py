"""The dates that groups' labels spell, such as "Jan 2020", "Q4 2019" or "2009_10"."""

import re
from collections.abc import Sequence

import pandas as pd

from alescore.base.errors import AlescoreError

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
