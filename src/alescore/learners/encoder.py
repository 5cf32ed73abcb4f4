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
from alescore.core.arrays import Array, Bools, Floats, Ints
from alescore.data.table import Table
from alescore.engines.encoding import Source
from alescore.grid.linked import apart_in
from alescore.inference.filling import Filling
from alescore.inference.least_squares import Cholesky

_IDENTITY_MISSED = 0.05  # of a column's spread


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
            values = np.ascontiguousarray(matrix[:, j])
            values = values[~np.isnan(values)]
            lacking += [i] if len(values) < len(matrix) else []
            if len(values):
                centre[i] = values.mean() if standardised else values.min()
                if span := np.ptp(values):
                    width[i] = values.std() if standardised else span
                fill[i] = (np.median(values) - centre[i]) / width[i]
        return cls(columns, centre, width, fill, np.array(lacking, dtype=int))

    def blocks(self, matrix: Floats) -> list[Array]:
        scaled = matrix.take(self.columns, axis=1)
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

    def _dummies(self, column: int, values: Floats) -> Floats:
        return np.unique(values)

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
        self.codes_ = {j: self._dummies(j, matrix[:, j]) for j in self.levels} | self.special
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


@dataclass(repr=False, eq=False)
class FillingEncoder(PresetEncoder):
    """The encoding of `linear` and `logit`, which are fitted on values filled by prediction.

    `completed` gives the rows to fit on. `transform` gives an unknown value's columns their means, so
    that moving one feature never moves the prediction of another, which would undo the adjustment.
    """

    unknown_codes: dict[int, Floats]  # by column, the values to predict; NaN is missing

    def _dummies(self, column: int, values: Floats) -> Floats:
        # Without a penalty, a full set of indicators would be collinear with the intercept.
        distinct = np.unique(values)
        known = np.flatnonzero(~_among(distinct, self.unknown_codes[column]))
        return np.delete(distinct, known[:1])

    def _unknown(self, matrix: Floats) -> Bools:
        """Return, as rows x encoded columns, the places of the values that are to be predicted."""
        unknown = np.zeros(matrix.shape, dtype=bool)
        for j, codes in self.unknown_codes.items():
            unknown[:, j] = _among(matrix[:, j], codes)
        return np.asarray(unknown[:, self.owners_] & self.holds_value_)

    def fit(self, given: Floats, y: object = None, sample_weight: Floats | None = None) -> Self:
        """Learn each column's levels, filling and scale from the training rows."""
        super().fit(given)
        self.owners_ = np.array([source.feature for source in self.column_sources_], dtype=int)
        holds_value: list[bool] = []
        for part in self.numbers_:
            holds_value += [True] * len(part.columns) + [False] * len(part.lacking)
        for j, codes in self.codes_.items():
            holds_value.extend(~_among(codes, self.unknown_codes[j]))
        self.holds_value_ = np.array(holds_value, dtype=bool)

        weights = np.ones(len(given)) if sample_weight is None else sample_weight
        unknown = self._unknown(given)
        encoded = super().transform(given)
        self.means_ = weights @ (encoded * ~unknown) / (weights @ ~unknown).clip(min=1e-300)
        self.filling_ = None
        self.redundant_: list[int] = []
        if unknown.any():
            values = np.where(unknown, np.nan, encoded)[:, self.holds_value_]
            self.filling_ = Filling.fit(values, weights)
            self.redundant_ = _redundant(self._filled(given), complete=unknown.sum(axis=1) == 0)
        return self

    def transform(self, matrix: Floats) -> Floats:
        encoded = super().transform(matrix)
        if self.filling_ is None:
            return encoded
        return np.where(self._unknown(matrix), self.means_, encoded)

    def completed(self, matrix: Floats) -> Floats:
        """Return the rows to fit on. A column that earlier ones determine is 0, and so is left out."""
        encoded = self._filled(matrix)
        encoded[:, self.redundant_] = 0.0
        return encoded

    def _filled(self, matrix: Floats) -> Floats:
        """Return the encoded rows, with a prediction in place of each unknown value."""
        encoded = super().transform(matrix)
        if self.filling_ is not None:
            encoded[self._unknown(matrix)] = np.nan
            encoded[:, self.holds_value_] = self.filling_.complete(encoded[:, self.holds_value_])
        return encoded

    def filling_influence(
        self, matrix: Floats, weights: Floats, slopes: Floats, score_rows: Floats
    ) -> Floats:
        """Return the rows' influence on a model's score through the predictions, as in `Filling`."""
        influence = np.zeros_like(score_rows)
        if self.filling_ is None:
            return influence
        completed = self._filled(matrix)[:, self.holds_value_]
        unknown = self._unknown(matrix)[:, self.holds_value_]
        owners = self.owners_[self.holds_value_]
        regressors = self.filling_.regressors(completed)
        for feature in np.unique(owners[unknown.any(axis=0)]):
            own = np.flatnonzero(owners == feature)
            lacking = unknown[:, own[0]]
            pulls = self.filling_.pulls(
                regressors, weights * ~lacking, own=own, slopes=slopes[self.holds_value_][own]
            )
            influence += pulls @ self.filling_.score_slope(completed[lacking], score_rows[lacking])
        return influence


def _redundant(filled: Floats, *, complete: Bools) -> list[int]:
    """Return the columns that earlier ones determine in the complete rows, and all but so in the others.

    Predictions keep such an identity only roughly. A fit would take what they miss for information,
    and give those columns coefficients of any size.
    """
    design = np.column_stack([np.ones(len(filled)), filled])
    if complete.sum() <= design.shape[1]:
        return []
    factor = Cholesky.of_rows(design[complete])
    missed = np.linalg.norm(design @ factor.null_space(), axis=0)
    spread = design[:, factor.dropped].std(axis=0) * np.sqrt(len(design))
    return [int(column) - 1 for column in factor.dropped[missed < _IDENTITY_MISSED * spread]]


def _among(values: Floats, codes: Floats) -> Bools:
    return np.asarray(np.isin(values, codes) | (np.isnan(values) & np.isnan(codes).any()))


def filling_encoder_for(table: Table, categories: Collection[str]) -> FillingEncoder:
    """Return the encoder of `linear` and `logit` for this table."""
    unknown_codes = {}
    for j, name in enumerate(table.inputs.names):
        given = table.inputs.values(name)
        # A derived column is no feature, and is unknown just where it is missing.
        unknown = table.unknown(name) if name in table.names else np.isnan(given)
        unknown_codes[j] = np.unique(given[unknown])
    return FillingEncoder(**vars(encoder_for(table, categories)), unknown_codes=unknown_codes)


def encoder_for(table: Table, categories: Collection[str]) -> PresetEncoder:
    """Return the encoder of the other presets for this table."""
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
