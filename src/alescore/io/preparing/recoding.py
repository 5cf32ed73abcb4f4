"""The steps on one column: keeping some of its values, recoding, bands, and expanding frequencies."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from alescore.ale.tally import tally
from alescore.base.arrays import Bools, Floats
from alescore.base.checking import is_several, names, several, whole_number
from alescore.base.errors import AlescoreError, listing
from alescore.base.text import as_number, as_text, find
from alescore.data.table import Table

Step = tuple[pd.DataFrame, list[str]]
_MOST_ROWS = 20_000_000


def _in_range(table: Table, name: str, rule: Mapping[str, Any]) -> tuple[Bools, str]:
    ends = {key: as_number(as_text(value)) for key, value in rule.items()}
    if not ends or set(ends) - {"min", "max"} or any(map(math.isnan, ends.values())):
        raise AlescoreError(
            f"A range in `keep` has the numbers 'min', 'max' or both; for {name!r} got {dict(rule)!r}."
        )
    values = table.numbers(name, "A range in `keep`")
    limits = [ends.get("min", -math.inf), ends.get("max", math.inf)]
    low, high = np.array(limits, np.float32 if table.column(name).single else float)
    words = {"min": "at least", "max": "at most"}
    said = " and ".join(f"{words[key]} {as_text(ends[key])}" for key in words if key in ends)
    return (low <= values) & (values <= high), said


def _among(table: Table, name: str, rule: Any) -> tuple[Bools, str]:
    """Return a value that no row has is refused: it is more often a misspelling than a wish."""
    values = table.values(name)
    distinct = tally(values).values
    texts = table.column(name).texts(distinct)
    chosen = [find(value, texts, f"value, in {name!r},") for value in names(rule)]
    return np.isin(values, distinct[chosen]), " or ".join(repr(texts[i]) for i in chosen)


def kept_rows(frame: pd.DataFrame, name: str, rule: Any) -> tuple[pd.DataFrame, list[str]]:
    table = Table.of(frame)
    table.position(name)
    if isinstance(rule, Mapping):
        kept, said = _in_range(table, name, rule)
    elif frame[name].dtype.kind in "iu":  # long IDs would merge as floats
        kept, said = _among(Table.of(frame[[name]].astype("category")), name, rule)
    else:
        kept, said = _among(table, name, rule)
    if not kept.any():
        raise AlescoreError(f"No row is left where {name!r} is {said or 'in []'}. Change `keep`.")
    note = f"We kept the {kept.sum():,} of {len(frame):,} rows where {name!r} is {said}."
    return frame[kept].reset_index(drop=True), [note]


def expanded(frame: pd.DataFrame, name: str) -> Step:
    """Return a table of frequencies as its rows."""
    counts = Table.of(frame).numbers(name, "`expand`")
    if not (np.isfinite(counts) & (counts >= 0)).all() or (counts % 1).any():
        raise AlescoreError(
            f"`expand` needs whole counts of 0 or more in {name!r}. For weights, use `sample_weight`."
        )
    if not 0 < counts.sum() <= _MOST_ROWS:
        raise AlescoreError(
            f"`expand` makes 1 to {_MOST_ROWS:,} rows, and {name!r} sums to {counts.sum():,.0f}."
        )
    rows = frame.iloc[np.repeat(np.arange(len(frame)), counts.astype(int))]
    note = f"We expanded {len(frame):,} cells to the {len(rows):,} rows that {name!r} counts."
    return rows.drop(columns=name).reset_index(drop=True), [note]


def recoded(frame: pd.DataFrame, name: str, rule: object) -> Step:
    """Return the frame with some of a column's values replaced. None, or no text, makes one missing."""
    if not isinstance(rule, Mapping) or not rule:
        raise AlescoreError(
            f"`recode` of {name!r} must be a dict from old values to new; got {rule!r}."
        )
    Table.of(frame).position(name)
    codes, old = pd.factorize(frame[name], sort=isinstance(frame[name].dtype, pd.CategoricalDtype))
    texts = [as_text(value) for value in old]
    new = {
        find(value, texts, f"value of {name!r}, for `recode`:"): to for value, to in rule.items()
    }
    values = [new.get(position, value) for position, value in enumerate(old)]
    values = [None if pd.isna(value) or value == "" else value for value in values]

    present = [value for value in values if value is not None]
    if all(np.isfinite(as_number(as_text(value))) for value in present):
        numbers = [np.nan if value is None else as_number(as_text(value)) for value in values]
        column = pd.Series(np.append(numbers, np.nan)[codes])
    else:
        # An order that the column had stays. Otherwise the new levels come first, as they were given.
        ordered = bool(getattr(frame[name].dtype, "ordered", False))
        first = [] if ordered else [value for value in new.values() if value in present]
        levels = list(dict.fromkeys(map(as_text, [*first, *present])))
        written = np.array([*(None if value is None else as_text(value) for value in values), None])
        column = pd.Series(pd.Categorical(written[codes], levels, ordered))
    changes = (f"{texts[i]} as {'missing' if values[i] is None else values[i]}" for i in new)
    return frame.assign(**{name: column}), [f"In {name!r} we recoded {', '.join(changes)}."]


def banded(frame: pd.DataFrame, name: str, rule: object, weights: Floats) -> Step:
    """Return the frame with a number as ordered bands: between cut points, or so many quantiles."""
    values = Table.of(frame).numbers(name, "`bands`")
    if is_several(rule):
        cuts = np.unique([as_number(as_text(cut)) for cut in several(rule)])
        if not len(cuts) or not np.isfinite(cuts).all():
            raise AlescoreError(
                f"`bands` of {name!r} must be cut points, or a number of quantiles; got {rule!r}."
            )
        ends = list(map(as_text, cuts))
        levels = [
            f"under {ends[0]}",
            *(f"{a} to under {b}" for a, b in pairwise(ends)),
            f"{ends[-1]} and over",
        ]
        band = np.searchsorted(cuts, values, "right")
    else:
        count = whole_number(f"bands of {name}", rule, 2, 100)
        rows = tally(values, weights)
        if len(rows) < 2:
            raise AlescoreError(f"{name!r} does not vary, so it has no quantiles for `bands`.")
        cuts = np.unique(rows.quantiles(np.arange(1, count) / count).clip(max=rows.values[-2]))
        ends = [f"{cut:.6g}" for cut in cuts]
        levels = [
            f"up to {ends[0]}",
            *(f"over {a} to {b}" for a, b in pairwise(ends)),
            f"over {ends[-1]}",
        ]
        band = np.searchsorted(cuts, values, "left")
    column = pd.Categorical.from_codes(np.where(np.isnan(values), -1, band), levels, ordered=True)
    return frame.assign(**{name: column}), [
        f"We cut {name!r} into the bands {listing(levels, 12)}."
    ]
