"""Choosing a table's rows by the values that a user types."""

import pandas as pd

from alescore.base.checking import several
from alescore.base.text import as_text, find


def rows_of(frame: pd.DataFrame, **chosen: object) -> pd.DataFrame:
    """Return a published table's rows with the chosen values, in those of the columns that it has."""
    for name, wanted in chosen.items():
        if name in frame and several(wanted):
            known = list(dict.fromkeys(frame[name].map(as_text)))
            found = [known[find(value, known, name)] for value in several(wanted)]
            frame = frame[frame[name].map(as_text).isin(found)]
    return frame
