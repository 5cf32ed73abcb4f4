"""Giving a model a column with the spelling, the type and the order of levels that it was fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alescore.base.arrays import Frame
from alescore.base.text import as_text
from alescore.data.containers import container_of, to_pandas


@dataclass(frozen=True)
class Respelling:
    """How one input is rewritten on its way to the model.

    Attributes
    ----------
    spelling : dict
        The model's own value for each of the data's levels, by the level's text.
    dtype : CategoricalDtype, optional
        The type that a booster needs.
    """

    position: int
    name: str
    spelling: Mapping[str, object]
    dtype: pd.CategoricalDtype | None = None

    def applied(self, column: pd.Series) -> pd.Series:
        codes, levels = pd.factorize(column)
        spelt = [self.spelling.get(as_text(level), level) for level in levels]
        if self.dtype is not None:
            positions = self.dtype.categories.get_indexer(pd.Index(spelt, dtype=object))
            values = pd.Categorical.from_codes(np.append(positions, -1)[codes], dtype=self.dtype)
            return pd.Series(values, index=column.index)
        values = np.array([*spelt, np.nan], dtype=object)[codes]
        return pd.Series(values, index=column.index).infer_objects()


def respelt(frame: Frame, respellings: Sequence[Respelling]) -> Frame:
    """Return the rows with these inputs rewritten. An array stays an array."""
    if isinstance(frame, np.ndarray):
        table = pd.DataFrame(frame)
    elif isinstance(frame, pd.DataFrame):
        table = frame.copy(deep=False)
    else:
        table = to_pandas(container_of(frame))
    for one in respellings:
        table.isetitem(one.position, one.applied(table.iloc[:, one.position]))
    return table.to_numpy() if isinstance(frame, np.ndarray) else table
