"""Tables in the form that the page's script reads."""

import math
from collections.abc import Iterable

import pandas as pd

_DIGITS = {"x": 9, "x2": 9, "position": 9}  # others need only enough for a line on a chart


def packed(frame: pd.DataFrame, fields: Iterable[str]) -> dict[str, object]:
    """By column, with text as positions in a list of its distinct values."""
    columns: dict[str, object] = {}
    for name in fields:
        column = frame[name].infer_objects()
        if column.dtype.kind in "fi":
            digits = _DIGITS.get(name, 5)
            columns[name] = [
                float(f"{v:.{digits}g}") if math.isfinite(v) else None for v in column.tolist()
            ]
        else:
            codes, texts = pd.factorize(column)
            columns[name] = {"codes": codes.tolist(), "texts": texts.tolist()}
    return columns
