"""Stata, SPSS and SAS files, with their labels and dates."""

import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from alescore.base.errors import AlescoreError, listing, need
from alescore.base.text import as_text, fold
from alescore.io.reading import limits
from alescore.io.reading.cells import without_codes
from alescore.io.reading.formats import Stored
from alescore.io.reading.request import Request, tidy

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".xpt": "read_xport",
    ".sas7bdat": "read_sas7bdat",
}

T = TypeVar("T")


def _levels(codes: Sequence[Any], labels: Mapping[Any, str]) -> dict[Any, str]:
    """Return each code's level. Codes that share a label, or have none, stay different levels."""
    texts = {
        code: tidy(labels.get(code, "")) or as_text(code)
        for code in dict.fromkeys([*codes, *labels])
    }
    counts = Counter(texts.values())
    return {
        code: texts[code] if counts[texts[code]] == 1 else f"{texts[code]} ({as_text(code)})"
        for code in codes
    }


def labelled_column(
    name: str, codes: pd.Series, labels: Mapping[Any, str], ordinal: bool, request: Request
) -> pd.Series:
    """Return a column with value labels as levels, or as numbers if few of its values have one."""
    if pd.api.types.infer_dtype(codes) in ("integer", "floating", "mixed-integer-float"):
        codes = pd.to_numeric(codes)  # with a missing value, whole numbers arrive as objects
    missing = set(request.codes_for(name))
    by_label = {
        as_text(code): tidy(label) for code, label in labels.items() if tidy(label) in missing
    }
    texts = codes.map(as_text).str.strip()
    for text in {*missing, *by_label}.intersection(texts.unique()):
        request.matched.update([text, by_label.get(text, text)])
    codes = codes.mask(texts.isin(["", *missing, *by_label]))
    present = sorted(codes.dropna().unique())
    if not (named := [code for code in present if code in labels]):
        return codes
    if codes.dtype.kind in "iuf":
        # Labels on a few values ("89 or older"), or on negative codes, leave a number a number.
        values = [code for code in present if code >= 0 or code not in labels]
        if values and 2 * len(set(values) & set(named)) <= len(values):
            shown = listing(f"{as_text(code)} = {labels[code]}" for code in named)
            request.note(f"kept {name!r} as numbers, although it labels {shown}", "--na-values")
            if values[0] >= 0 and present[0] < 0:
                negative = (float(code) for code in present if code < 0)
                request.missing_codes.setdefault(tidy(name), set()).update(negative)
            return codes
        # Whatever its labels, code 1 is the event.
        ordinal = ordinal or present == [0, 1]
    levels = _levels(present, labels)
    request.codes.setdefault(fold(name), []).append({level: code for code, level in levels.items()})
    return codes.map(levels).astype(pd.CategoricalDtype(list(levels.values()), ordinal))


_SAS_PERIODS = r"MONYY|YYMON|YYMM(?!DD)|MMYY|YYQ"
# By the start of a display format: the day from which it counts, and the seconds in one unit.
_CLOCKS = {
    r"%-?(td|d)": ("1960-01-01", 86_400),
    r"%-?t[cC]": ("1960-01-01", 0.001),
    r"[AEJS]?DATE|YMDHMS|WKYR|MOYR|QYR": ("1582-10-14", 1),
    _SAS_PERIODS: ("1960-01-01", 86_400),
}
# Stata's counts of periods since 1960: how many a year has.
_PERIODS = {r"%-?tm": 12, r"%-?tq": 4, r"%-?th": 2, r"%-?tw": 52}
_FREQUENCIES = {r"%-?tm|MOYR|MONYY|YYMON|YYMM|MMYY": "M", r"%-?tq|QYR|YYQ": "Q"}
_SECONDS_TO_YEAR_9999 = 2.7e11


def _by_format(table: Mapping[str, T], display: str) -> T | None:
    return next((value for pattern, value in table.items() if re.match(pattern, display)), None)


def _dated(name: str, column: pd.Series, display: str) -> pd.Series:
    """Return a column of numbers as the dates, months or quarters that its display format says."""
    clock = _by_format(_CLOCKS, display)
    per_year = _by_format(_PERIODS, display) or 1
    counts = column.to_numpy(dtype=float, na_value=np.nan)
    known = ~np.isnan(counts)
    counts = np.where(known, counts, 0)
    if (
        np.abs(counts).max(initial=0) * (clock[1] if clock else 3.2e7 / per_year)
        > _SECONDS_TO_YEAR_9999
    ):
        raise AlescoreError(
            f"column {name!r} holds a date after the year 9999. Mend it, or name it in --na-values."
        )
    if clock:
        days = np.datetime64(clock[0], "s") + np.round(counts * clock[1]).astype("timedelta64[s]")
    else:
        year, period = np.divmod(counts.astype(int), per_year)
        days = np.datetime64("1960", "Y") + year.astype("timedelta64[Y]")
        weekly = per_year == 52
        days = days + (7 * period if weekly else period * 12 // per_year).astype(
            "m8[D]" if weekly else "m8[M]"
        )
    dates = pd.Series(days.astype("datetime64[s]"), index=column.index).where(known)
    frequency = _by_format(_FREQUENCIES, display)
    return dates.dt.to_period(frequency) if frequency else dates


def read_labelled(suffix: str, stored: Stored, request: Request) -> tuple[pd.DataFrame, list[str]]:
    """Return the wanted columns, and the names of all.

    Declared missing values are missing, value labels become levels, and variable labels are kept.
    """
    pyreadstat = need("pyreadstat", "Reading Stata, SPSS and SAS files")
    own_dates = suffix in (".dta", ".sav", ".zsav")  # pyreadstat knows only some of their formats

    def read(**options: object) -> Any:
        source = str(stored) if isinstance(stored, Path) else io.BytesIO(stored.getvalue())
        try:
            return getattr(pyreadstat, READERS[suffix])(
                source, encoding=request.encoding, **options
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise AlescoreError(f"it is damaged, or not what its ending says: {error}.") from error

    all_names = read(metadataonly=True)[1].column_names
    limits.check_width(len(all_names))
    wanted = [name for name in all_names if request.wants(tidy(name))]
    frame, meta = read(usecols=wanted or all_names[:1], disable_datetime_conversion=own_dates)
    for name in frame:
        display = meta.original_variable_types.get(name) or ""
        formats = "|".join([*_CLOCKS, *_PERIODS]) if own_dates else _SAS_PERIODS
        if re.match(formats, display):
            frame[name] = _dated(
                name, without_codes(name, pd.to_numeric(frame[name]), ".", request), display
            )
        elif labels := meta.variable_value_labels.get(name):
            ordinal = meta.variable_measure.get(name) == "ordinal"
            frame[name] = labelled_column(name, frame[name], labels, ordinal, request)
    request.labels.update(
        {tidy(name): tidy(text) for name, text in meta.column_names_to_labels.items() if text}
    )
    return frame, all_names
