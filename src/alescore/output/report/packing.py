"""Tables in the form that the page's script reads."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from alescore.base.checking import names
from alescore.output.charts.style import json_value
from alescore.output.display import DisplayRow, DisplayTable

_DIGITS = {"x": 9, "x2": 9, "position": 9}  # significant ones; other numbers have six


def packed(rows: Sequence[DisplayRow], fields: Iterable[str]) -> list[object]:
    """Return each field's name and values. Text is a position in a list of its distinct values."""
    columns: list[object] = []
    for name in names(fields):
        values = [json_value(row.get(name)) for row in rows]
        if any(isinstance(value, str) for value in values):
            codes, texts = pd.factorize(np.array(values, dtype=object))
            columns.append([name, codes.tolist(), texts.tolist()])
        else:
            digits = _DIGITS.get(name, 6)
            columns.append(
                [name, [float(f"{v:.{digits}g}") if isinstance(v, float) else v for v in values]]
            )
    return columns


def packed_table(table: DisplayTable, more: Iterable[str] = ()) -> dict[str, object]:
    """Return a display table, with `more` fields of its rows for the charts."""
    columns = table.shown
    fields = [name for column in columns for name in (column.text, *column.fields.values())]
    return {
        "title": table.title,
        "unit": table.unit,
        "notes": table.notes,
        "follows": table.follows,
        "columns": [
            {
                "heading": c.heading,
                "text": c.text,
                "numeric": c.numeric,
                "leads": c.leads,
                "fields": list(c.fields.items()),
            }
            for c in columns
        ],
        "rows": packed(table.rows, [*fields, *table.follows, "feature", "unit", *more]),
    }
