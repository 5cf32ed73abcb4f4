"""The mean prediction of some rows with one feature set to some values, with all that its error needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alescore.base.arrays import Floats, Ints
from alescore.regression.links import IDENTITY, Link
from alescore.regression.matrix import seeded_rows
from alescore.regression.solving import Regression
from alescore.regression.terms import Code
from alescore.regression.variance import CoefficientErrors

# Where the matrix is too large to keep, a gradient is taken on a sample of this many rows.
_ROWS_FOR_A_GRADIENT = 3_000
_VALUES_AT_A_TIME = 20_000


@dataclass(frozen=True)
class Means:
    """Some means over the same rows.

    Attributes
    ----------
    gradient : means x coefficients
        How they move with the regression's coefficients.
    sampling : rows x means
        Each row's influence through being among the rows that are averaged.
    correction : rows x means, optional
        Each row's influence through a doubly robust correction.
    per_share : means, optional
        With `top_fraction`, how far that correction moves for each unit of the share.
    untargeted : means x coefficients, optional
        The gradient without that correction, which moves with the filling of missing values much as the
        regression itself does.
    """

    rows: Ints
    value: Floats
    gradient: Floats
    sampling: Floats
    correction: Floats | None = None
    per_share: Floats | None = None
    untargeted: Floats | None = None

    def blended(self, other: "Means", own_weight: float, other_weight: float) -> "Means":
        """Return a weighted sum of two doubly robust estimates of the same means."""
        parts = ("value", "gradient", "sampling", "correction", "per_share", "untargeted")
        sums = (
            own_weight * getattr(self, part) + other_weight * getattr(other, part) for part in parts
        )
        return Means(self.rows, *sums)


class Predictor:
    """A regression's predictions. `scale` turns a linear predictor into what the curves are of."""

    def __init__(self, errors: CoefficientErrors, *, on_link_scale: bool) -> None:
        self.errors = errors
        self.fit: Regression = errors.regression
        self.scale: Link = IDENTITY if on_link_scale else self.fit.link
        self.factor_columns = np.unique(self.fit.formula.pairs)
        selection = np.eye(self.fit.formula.width)[:, self.factor_columns]
        self.factors = np.ascontiguousarray(self.fit.matrix.times(selection))

    def weighted_columns(self, rows: Ints, amounts: Floats) -> Floats:
        """Return the sums of these rows of X times the amounts, which are rows x means."""
        matrix = self.fit.matrix
        # With many rows, one pass over the whole matrix is quicker than gathering them.
        if matrix.is_kept and len(rows) > len(matrix.observations) / 4:
            of_all_rows = np.zeros((amounts.shape[1], len(matrix.observations)))
            of_all_rows[:, rows] = amounts.T
            return np.array([of_mean @ matrix.columns for of_mean in of_all_rows])
        if matrix.is_kept or len(rows) <= _ROWS_FOR_A_GRADIENT:
            return np.asarray(amounts.T @ matrix.rows(rows))
        drawn = seeded_rows(len(rows), _ROWS_FOR_A_GRADIENT)
        sums = amounts[drawn].T @ matrix.rows(rows[drawn])
        return np.asarray(sums * (amounts.sum(axis=0) / (sums[:, 0] + 1e-300))[:, None])


class MovedFeature:
    """A regression's predictions with one feature set to other values, and the rest held."""

    def __init__(self, predictor: Predictor, name: str) -> None:
        self.predictor = predictor
        self.fit = fit = predictor.fit
        self.term = fit.formula.term_of[name]
        self.given = fit.observations.given[name]
        self._span = span = fit.formula.spans[name]

        # The products that hold this feature, each with its own factor first.
        pairs = fit.formula.pairs
        inside = (pairs >= span.start) & (pairs < span.stop)
        held = np.flatnonzero(inside.any(axis=1))
        self._products = fit.formula.first_product + held
        self._own, self._partners = np.where(inside[held, :1], pairs[held], pairs[held, ::-1]).T

    @property
    def has_free_product(self) -> bool:
        """Tell whether the search has found that the feature's effect varies."""
        return any(
            one.feature == self.term.name for pair in self.fit.formula.products for one in pair
        )

    def _product_slopes(self, own_columns: Floats) -> Floats:
        """Return the slope in each factor at each of these values, as factors x values."""
        factor_columns = self.predictor.factor_columns
        slopes = np.zeros((len(factor_columns), len(own_columns)))
        rises = own_columns[:, self._own - self._span.start] * self.fit.coefficients[self._products]
        np.add.at(slopes, np.searchsorted(factor_columns, self._partners), rises.T)
        return slopes

    @cached_property
    def _rest(self) -> Floats:
        """Return each row's linear predictor without this feature. It holds for rows that have a value."""
        factors = self.predictor.factors
        own, partners = np.searchsorted(self.predictor.factor_columns, [self._own, self._partners])
        slopes = np.zeros((factors.shape[1], factors.shape[1]))
        slopes[partners, own] = self.fit.coefficients[self._products]
        own = np.unique(own)
        rest = self.fit.predictors[:, 0].copy()
        for start in range(0, len(rest), _VALUES_AT_A_TIME):
            rows = slice(start, start + _VALUES_AT_A_TIME)
            rest[rows] -= self.term.encode(self.given[rows]) @ self.fit.coefficients[self._span]
            rest[rows] -= np.einsum("ij,ij->i", factors[rows] @ slopes[:, own], factors[rows, own])
        return rest

    def predictors(self, rows: Ints, values: Floats) -> Floats:
        """Return the linear predictors of these rows at each of these values, as rows x values."""
        own_columns = self.term.encode(values)
        main = own_columns @ self.fit.coefficients[self._span]
        products = self.predictor.factors.take(rows, axis=0) @ self._product_slopes(own_columns)
        return np.asarray(self._rest[rows, None] + main + products)

    def gradient(self, rows: Ints, values: Floats, amounts: Floats) -> Floats:
        """Return the gradient of the sums of those linear predictors, each row's times its amount."""
        own_columns = self.term.encode(values)
        sums = self.predictor.weighted_columns(rows, amounts)
        sums[:, self._span] = own_columns * sums[:, :1]
        own_factors = own_columns[:, self._own - self._span.start]
        sums[:, self._products] = own_factors * sums[:, self._partners]
        return sums

    def shares(self, rows: Ints) -> Floats:
        """Return each of these rows' share of their weight, as rows x 1."""
        weights = self.fit.observations.weights[rows, None]
        return np.asarray(weights / weights.sum())

    def means(self, rows: Ints, values: Floats) -> Means:
        """Return the mean prediction of these rows at each of these values."""
        scale = self.predictor.scale
        shares = self.shares(rows)
        predictions = scale.mean(self.predictors(rows, values))
        value = (shares * predictions).sum(axis=0)
        gradient = self.gradient(rows, values, shares * scale.variance(predictions))
        return Means(rows, value, gradient, shares * (predictions - value))

    def effect_of_code(self, rows: Ints, code: Code) -> Means:
        """Return the mean change in the prediction when these rows, which have a value, get a code.

        The value's columns are then filled as they would be in such a row. Their sampling error is
        already that of the filling, so the rows have no influence of their own.
        """
        fit = self.fit
        scale = self.predictor.scale
        if not fit.matrix.is_kept:
            rows = rows[seeded_rows(len(rows), 10 * _ROWS_FOR_A_GRADIENT)]
        before = fit.matrix.rows(rows)
        after = before.copy()
        after[:, self._span] = self.term.encode(np.array([code.value], dtype=float))
        filler = fit.formula.filler
        if filler and code in self.term.unknown and self.term.name in fit.formula.from_predictors:
            completed = filler.completed(fit.observations.given_in(rows))
            filled = filler.filling.as_if_unknown(completed, filler.spans[self.term.name])
            after[:, self._span] += filled @ fit.formula.from_predictors[self.term.name]
        after[:, self._products] = after[:, self._own] * after[:, self._partners]

        shares = self.shares(rows)[:, 0]
        value = np.zeros(1)
        gradient = np.zeros((1, fit.formula.width))
        for sign, columns in ((1, after), (-1, before)):
            predictions = scale.mean(columns @ fit.coefficients)
            value += sign * shares @ predictions
            gradient += sign * (shares * scale.variance(predictions)) @ columns
        return Means(rows[:0], value, gradient, np.empty((0, 1)))
