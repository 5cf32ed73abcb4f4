"""Keeping the rows where a column has some values, or lies in a range."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from alescore.ale.tally import tally
from alescore.base.arrays import Bools
from alescore.base.checking import names
from alescore.base.errors import AlescoreError
from alescore.base.text import as_number, as_text, find
from alescore.data.table import Table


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
