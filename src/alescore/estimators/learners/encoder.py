"""The presets' encoding of a coded table, whose levels are already numbers.

It does what scikit-learn's scalers, imputer and one-hot encoder would do together. Their checks of
the input took most of a linear fit's time, and a survey design needs hundreds of fits.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from alescore.ale.curves import mean_present
from alescore.base.arrays import Array, Floats, Ints
from alescore.data.table import Table
from alescore.engines.encoding import Source
from alescore.grid.linked import apart_in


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
            values = np.sort(matrix[:, j])
            values = values[: np.searchsorted(values, np.nan)]  # NaN sorts last
            lacking += [i] if len(values) < len(matrix) else []
            if len(values):
                centre[i] = values.mean() if standardised else values[0]
                if span := values[-1] - values[0]:
                    width[i] = values.std() if standardised else span
                median = (values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2
                fill[i] = (median - centre[i]) / width[i]
        return cls(columns, centre, width, fill, np.array(lacking, dtype=int))

    def blocks(self, matrix: Floats) -> list[Array]:
        scaled = matrix[:, self.columns]
        scaled -= self.centre  # in place, since the matrix may be most of the memory in use
        scaled /= self.width
        missing = np.isnan(scaled)
        np.copyto(scaled, self.fill, where=missing)
        return [scaled, missing[:, self.lacking]]

    @property
    def sources(self) -> list[Source]:
        return [Source(j) for j in (*self.columns, *(self.columns[i] for i in self.lacking))]


@dataclass(repr=False, eq=False)
class PresetEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Numbers are standardised, two values are 0 and 1, and levels are one-hot, missing included."""

    numeric: list[int]
    binary: list[int]
    levels: list[int]
    special: dict[int, Floats]  # codes that get an indicator, and are no quantity

    def _quantities(self, matrix: Floats, stand_in: Mapping[int, float]) -> Floats:
        matrix = matrix.copy() if self.special else matrix
        for j, codes in self.special.items():
            matrix[np.isin(matrix[:, j], codes), j] = stand_in[j]
        return matrix

    def fit(self, given: Floats, y: object = None) -> Self:
        rest = {j: given[~np.isin(given[:, j], codes), j] for j, codes in self.special.items()}
        self.stand_in_ = {
            j: float(np.nan_to_num(mean_present(values))) for j, values in rest.items()
        }
        matrix = self._quantities(given, self.stand_in_)
        self.n_features_in_ = matrix.shape[1]
        self.numbers_ = [
            _Numbers.of(matrix, self.numeric, standardised=True),
            _Numbers.of(matrix, self.binary, standardised=False),
        ]
        self.codes_ = {j: np.unique(matrix[:, j]) for j in self.levels} | self.special
        self.column_sources_ = [source for part in self.numbers_ for source in part.sources] + [
            Source(j, discrete=j in self.levels) for j, codes in self.codes_.items() for _ in codes
        ]
        return self

    def transform(self, matrix: Floats) -> Floats:
        quantities = self._quantities(matrix, self.stand_in_)
        blocks = [block for part in self.numbers_ for block in part.blocks(quantities)]
        for j, codes in self.codes_.items():
            values = matrix[:, j, None]
            blocks.append((values == codes) | (np.isnan(values) & np.isnan(codes)))
        return np.hstack(blocks, dtype=float)


def encoder_for(table: Table, categories: Collection[str]) -> PresetEncoder:
    """Return the presets' encoder for this table."""
    numeric = []
    binary = []
    levels = []
    special: dict[int, Floats] = {}
    for j, name in enumerate(table.inputs.names):
        column = table.inputs.column(name)
        values = table.inputs.values(name)
        values = values[~np.isnan(values)]
        codes = column.stored(
            [one.code for one in apart_in(table, name) if one.code and one.n_rows]
        )
        if not len(codes) and ((values == values.min()) | (values == values.max())).all():
            binary.append(j)
        elif column.levels is not None or name in categories:
            levels.append(j)
        else:
            numeric.append(j)
            special |= {j: codes} if len(codes) else {}
    return PresetEncoder(numeric, binary, levels, special)
