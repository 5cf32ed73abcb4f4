"""The presets' encoding of a coded table, whose levels are already numbers.

It does what scikit-learn's scalers, imputer and one-hot encoder would do together. Their checks of
the input took most of a linear fit's time, and a survey design needs hundreds of fits.
"""

from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from alescore.core.arrays import Array, Floats, Ints
from alescore.data.table import Table
from alescore.engines.encoding import Source


class _Numbers(NamedTuple):
    """Columns that become (value - centre) / width, with the median where they are missing."""

    columns: list[int]
    centre: Floats
    width: Floats
    fill: Floats
    lacking: Ints  # which of them get an indicator of missing

    @classmethod
    def of(cls, matrix: Floats, columns: list[int], *, standardised: bool) -> "_Numbers":
        centre, width, fill = np.zeros((3, len(columns)))
        width += 1
        lacking = []
        for i, j in enumerate(columns):
            values = matrix[~np.isnan(matrix[:, j]), j]
            lacking += [i] * (len(values) < len(matrix))
            if len(values):
                centre[i] = values.mean() if standardised else values.min()
                if span := np.ptp(values):
                    width[i] = values.std() if standardised else span
                fill[i] = (np.median(values) - centre[i]) / width[i]
        return cls(columns, centre, width, fill, np.array(lacking, dtype=int))

    def blocks(self, matrix: Floats) -> list[Array]:
        scaled = (matrix[:, self.columns] - self.centre) / self.width
        missing = np.isnan(scaled)
        return [np.where(missing, self.fill, scaled), missing[:, self.lacking]]

    @property
    def sources(self) -> list[Source]:
        return [Source(j) for j in (*self.columns, *(self.columns[i] for i in self.lacking))]


class PresetEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Numbers are standardised, two values are 0 and 1, and levels are one-hot, missing included."""

    def __init__(
        self, numeric: list[int], binary: list[int], levels: list[int], drop_first: bool
    ) -> None:
        self.numeric, self.binary, self.levels, self.drop_first = (
            numeric,
            binary,
            levels,
            drop_first,
        )

    def fit(self, matrix: Floats, y: object = None) -> Self:
        self.n_features_in_ = matrix.shape[1]
        self.numbers_ = [
            _Numbers.of(matrix, self.numeric, standardised=True),
            _Numbers.of(matrix, self.binary, standardised=False),
        ]
        self.codes_ = {j: np.unique(matrix[:, j])[int(self.drop_first) :] for j in self.levels}
        self.column_sources_ = [source for part in self.numbers_ for source in part.sources] + [
            Source(j, discrete=True) for j, codes in self.codes_.items() for _ in codes
        ]
        return self

    def transform(self, matrix: Floats) -> Floats:
        blocks = [block for part in self.numbers_ for block in part.blocks(matrix)]
        for j, codes in self.codes_.items():
            values = matrix[:, j, None]
            blocks.append((values == codes) | (np.isnan(values) & np.isnan(codes)))
        return np.hstack(blocks, dtype=float)


def encoder_for(table: Table, categories: Collection[str], *, drop_first: bool) -> PresetEncoder:
    """Without a penalty, a full set of indicators would be collinear with the intercept."""
    numeric, binary, levels = [], [], []
    for j, name in enumerate(table.names):
        values = table.values(name)
        values = values[~np.isnan(values)]
        if ((values == values.min()) | (values == values.max())).all():
            binary.append(j)
        elif table.column(name).levels is not None or name in categories:
            levels.append(j)
        else:
            numeric.append(j)
    return PresetEncoder(numeric, binary, levels, drop_first)
