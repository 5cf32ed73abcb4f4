"""One feature's columns in the least-squares fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alescore.ale.splines import natural_spline_basis
from alescore.ale.tally import Tally, tally
from alescore.core.arrays import Bools, Floats
from alescore.data.table import Table

_QUANTILES = (np.arange(200) + 0.5) / 200
_VALUES_AT_A_TIME = 20_000
_LEAST_ROWS_IN_PRODUCTS = 20  # behind a dummy
_PREDICTOR_KNOTS = 4
_FENCE = 0.25  # beyond each end knot, as a share of the distance between the two


class Columns(NamedTuple):
    """A feature's columns in some rows. Each array is rows x columns."""

    main: Floats  # the spline, or the dummies of levels; centred, and 0 off the curve
    indicators: Floats  # of missing, and of each code that is off the curve
    factors: Floats  # standardised, for products: those of the value, and then of the indicators


@dataclass(frozen=True)
class Spline:
    """The columns of a number: a natural cubic spline, and a slope for each far tail.

    The spline runs on in a straight line to a fence a little beyond each end. Rows past the fence
    get a slope of their own, so that a stray value cannot pull on the curve.
    """

    knots: Floats
    tails: tuple[bool, bool]  # whether any row lies past the lower fence, and the upper

    @staticmethod
    def fences(knots: Floats) -> tuple[float, float]:
        reach = _FENCE * (knots[-1] - knots[0])
        return knots[0] - reach, knots[-1] + reach

    @classmethod
    def of(cls, knots: Floats, rows: Tally) -> "Spline":
        low, high = cls.fences(knots)
        return cls(knots, (bool(rows.values[0] < low), bool(rows.values[-1] > high)))

    def main(self, values: Floats) -> Floats:
        fenced = values.clip(*self.fences(self.knots))
        spline = natural_spline_basis(self.knots, fenced)
        if not any(self.tails):
            return spline
        overshoot = (values - fenced) / np.ptp(self.knots)
        tails = np.column_stack([overshoot.clip(max=0), overshoot.clip(min=0)])
        return np.hstack([spline, tails[:, list(self.tails)]])

    def factors(self, values: Floats) -> Floats:
        return values.clip(self.knots[0], self.knots[-1])[:, None]

    def predictors(self, values: Floats) -> Floats:
        """Return a coarser spline, by which the feature predicts others and is predicted."""
        chosen = np.linspace(0, len(self.knots) - 1, _PREDICTOR_KNOTS).round().astype(int)
        fenced = values.clip(*self.fences(self.knots))
        return natural_spline_basis(self.knots[np.unique(chosen)], fenced)


@dataclass(frozen=True)
class Dummies:
    """The columns of a feature with levels: one for each but the most frequent."""

    levels: Floats

    def main(self, values: Floats) -> Floats:
        return np.asarray(values[:, None] == self.levels, dtype=float)

    factors = main
    predictors = main


def _mean_of(columns: Callable[[Floats], Floats], rows: Tally) -> Floats:
    """Return the weighted mean of some columns over a feature's values, a part at a time."""
    parts = np.array_split(np.arange(len(rows)), 1 + len(rows) // _VALUES_AT_A_TIME)
    total = sum(rows.weights[part] @ columns(rows.values[part]) for part in parts)
    return np.asarray(total / max(rows.weights.sum(), 1e-300))


@dataclass(frozen=True)
class Term:
    """How one feature becomes columns.

    Attributes
    ----------
    codes : codes
        The values that lie off the curve. NaN stands for missing.
    typical : rows
        Values that stand for the feature's distribution, with the weights `typical_weights`.
    main_mean, predictor_mean : columns
        They centre the columns, so that a row off the curve is an average one.
    factor_mean, factor_scale : factors
        They standardise every possible factor, of which `in_products` marks those that are used.
    """

    name: str
    basis: Spline | Dummies
    codes: Floats
    typical: Floats
    typical_weights: Floats
    main_mean: Floats
    predictor_mean: Floats
    factor_mean: Floats
    factor_scale: Floats
    in_products: Bools

    @classmethod
    def of(cls, table: Table, name: str, knots: Floats | None, weights: Floats) -> "Term":
        """Return the term for these rows. With no `knots`, the feature's values are levels."""
        values = table.values(name)
        rows = tally(values, weights)
        basis: Spline | Dummies
        if knots is not None and len(knots) > 1 and len(rows) > 1:
            basis = Spline.of(knots, rows)
            typical = rows.quantiles(_QUANTILES).clip(*Spline.fences(knots))
            typical_weights = np.full(len(typical), 1 / len(typical))
            clipped = replace(rows, values=rows.values.clip(knots[0], knots[-1]))
            means = np.array([clipped.mean()])
            scales = np.array([clipped.deviation() or 1.0])
            counts = rows.counts.sum(keepdims=True)
        else:
            has_dummy = np.full(len(rows), knots is None)
            if len(rows):
                has_dummy[np.argmax(rows.weights)] = False
            basis = Dummies(rows.values[has_dummy])
            typical = rows.values
            typical_weights = rows.weights / max(rows.weights.sum(), 1e-300)
            means = typical_weights[has_dummy]
            scales = np.sqrt(means * (1 - means))
            counts = rows.counts[has_dummy]

        codes, code_counts = np.unique(table.as_given(name)[np.isnan(values)], return_counts=True)
        code_shares = code_counts / len(values)
        return cls(
            name=name,
            basis=basis,
            codes=codes,
            typical=typical,
            typical_weights=typical_weights,
            main_mean=_mean_of(basis.main, rows),
            predictor_mean=_mean_of(basis.predictors, rows),
            factor_mean=np.append(means, code_shares),
            factor_scale=np.append(scales, np.sqrt(code_shares * (1 - code_shares))).clip(min=1e-9),
            in_products=np.append(counts, code_counts) >= _LEAST_ROWS_IN_PRODUCTS,
        )

    @cached_property
    def widths(self) -> tuple[int, int, int]:
        """Return the numbers of main columns, indicators and factors."""
        return len(self.main_mean), len(self.codes), int(self.in_products.sum())

    @cached_property
    def n_value_factors(self) -> int:
        """Return how many of the factors come from the value, and not from an indicator."""
        return int(self.in_products[: len(self.in_products) - len(self.codes)].sum())

    def encode(self, values: Floats, given: Floats) -> Columns:
        """Return the columns of rows. `values` is NaN off the curve, where `given` has the code."""
        off_curve = np.isnan(values)
        known = np.where(off_curve, 0.0, values)
        main = self.basis.main(known)
        main -= self.main_mean
        main[off_curve] = 0
        return Columns(main, self._indicators(given), self.factors(values, given))

    def _indicators(self, given: Floats) -> Floats:
        missing = np.isnan(given)[:, None] & np.isnan(self.codes)
        return np.asarray((given[:, None] == self.codes) | missing, dtype=float)

    def factors(self, values: Floats, given: Floats) -> Floats:
        """Return only the factors of `encode`."""
        off_curve = np.isnan(values)
        of_value = self.basis.factors(np.where(off_curve, 0.0, values))
        factors = np.hstack([of_value, self._indicators(given)])
        factors = ((factors - self.factor_mean) / self.factor_scale)[:, self.in_products]
        factors[off_curve, : self.n_value_factors] = 0
        return np.asarray(factors)

    def predictors(self, values: Floats, unknown: Bools) -> Floats:
        """Return the centred columns that take part in filling.

        They are NaN in the `unknown` rows. A row to which the feature does not apply keeps 0.
        """
        off_curve = np.isnan(values)
        columns = self.basis.predictors(np.where(off_curve, 0.0, values)) - self.predictor_mean
        columns[off_curve] = 0
        columns[unknown] = np.nan
        return columns

    @cached_property
    def from_predictors(self) -> tuple[Floats, Floats]:
        """Return the maps from the predictors to the main columns, and to the value's factors."""
        columns = self.encode(self.typical, self.typical)
        predictors = self.predictors(self.typical, np.zeros(len(self.typical), dtype=bool))
        root = np.sqrt(self.typical_weights)[:, None]
        projection = np.linalg.pinv(predictors * root, rcond=1e-9)
        value_factors = columns.factors[:, : self.n_value_factors]
        return projection @ (columns.main * root), projection @ (value_factors * root)
