"""The mean prediction of some rows with one feature set to some values, with all that its error needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alescore.base.arrays import Floats, Ints, chunks
from alescore.regression.links import IDENTITY, Link
from alescore.regression.matrix import multiplied, seeded_rows
from alescore.regression.solving import Regression
from alescore.regression.terms import ROWS_AT_A_TIME, Code
from alescore.regression.variance import CoefficientErrors

# Past so many cells of the matrix, a gradient is taken on a sample of the rows. That of a bin's local effects
# lies nearly all in the feature's own columns, which stay exact, so it needs far fewer.
CELLS_OF_A_BIN = 150_000
_CELLS_OF_A_MEAN = 12_000_000
_LEAST_SAMPLED_ROWS = 250
_CELLS_AT_HAND = 2_500_000
_ROWS_FOR_A_CODE = 30_000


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

    def blended(self, other: "Means", own_weight: float) -> "Means":
        """Return a weighted mean of two doubly robust estimates of the same means."""

        def blend(part: str) -> Floats:
            blended = getattr(self, part) - getattr(other, part)
            blended *= own_weight  # in place, since a part may have a million rows
            blended += getattr(other, part)
            return np.asarray(blended)

        parts = ("value", "gradient", "sampling", "correction", "per_share", "untargeted")
        return Means(self.rows, *map(blend, parts))


class Predictor:
    """A regression's predictions. `scale` turns a linear predictor into what the curves are of."""

    def __init__(self, errors: CoefficientErrors, *, on_link_scale: bool) -> None:
        self.errors = errors
        self.fit: Regression = errors.regression
        self.scale: Link = IDENTITY if on_link_scale else self.fit.link
        matrix = self.fit.matrix
        formula = matrix.formula
        self.factor_columns = np.unique(formula.pairs)
        self.factors: Floats = np.empty(
            (len(matrix.observations), len(self.factor_columns)), matrix.dtype
        )
        among_parts = 1 + np.searchsorted(list(formula.column_of.values()), self.factor_columns)
        parts = matrix.for_one_pass(formula.parts_only)
        for rows, block in parts.over_blocks(lambda rows, X: (rows, X[:, among_parts])):
            self.factors[rows] = block
        # A row is sampled if its turn is early, so most samples lie in these few, which are kept at hand.
        self._turns = np.random.default_rng(0).permutation(len(matrix.observations))
        first = np.argsort(self._turns)[: _CELLS_AT_HAND // matrix.formula.width]
        self._at_hand = np.ascontiguousarray(matrix.rows(first))

    def _sums(self, rows: Ints, amounts: Floats) -> Floats:
        if len(rows) > 2 * len(self._at_hand):  # too few are at hand to spare any work
            return self.fit.matrix.sums_in(rows, amounts)
        at_hand = self._turns[rows] < len(self._at_hand)
        columns = self._at_hand.take(self._turns[rows[at_hand]], axis=0)
        sums = multiplied(columns.T, amounts[at_hand]).T
        if not at_hand.all():
            sums += self.fit.matrix.sums_in(rows[~at_hand], amounts[~at_hand])
        return np.asarray(sums)

    def weighted_columns(self, rows: Ints, amounts: Floats, most_cells: int) -> Floats:
        """Return the sums of these rows of X times the amounts, which are rows x means.

        Many rows are sampled, each in proportion to its amounts. The amounts keep their totals.
        """
        matrix = self.fit.matrix
        most_rows = max(most_cells // matrix.formula.width, _LEAST_SAMPLED_ROWS)
        if len(rows) <= most_rows:
            return self._sums(rows, amounts)
        sizes = sum(map(np.abs, amounts.T), np.zeros(len(rows)))
        chances = np.minimum(most_rows * sizes / (sizes.sum() + 1e-300), 1)
        drawn = np.flatnonzero(self._turns[rows] < chances * len(self._turns))
        enlarged = amounts[drawn] / chances[drawn, None]
        # What the sample lacks of each total is dealt among its rows. Mending single columns would upset
        # the errors of those that are nearly collinear.
        shares = sizes[drawn] / chances[drawn]
        lacking = np.ones(len(rows)) @ amounts - enlarged.sum(axis=0)
        return self._sums(
            rows[drawn], enlarged + np.outer(shares / (shares.sum() + 1e-300), lacking)
        )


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

    @cached_property
    def _own_factors(self) -> Ints:
        """Return the columns of this feature that are in some product."""
        return np.unique(self._own)

    @cached_property
    def _product_slopes(self) -> Floats:
        """Return what the products add to each row's slope in each of those columns, as rows x columns."""
        factor_columns = self.predictor.factor_columns
        partners = np.searchsorted(factor_columns, self._partners)
        own = np.searchsorted(self._own_factors, self._own)
        slopes = np.zeros((len(factor_columns), len(self._own_factors)))
        slopes[partners, own] = self.fit.coefficients[self._products]
        return np.asarray(self.predictor.factors @ slopes.astype(self.predictor.factors.dtype))

    @cached_property
    def _rest(self) -> Floats:
        """Return each row's linear predictor without this feature. It holds for rows that have a value."""
        rest = self.fit.predictors[:, 0].copy()
        for rows in chunks(len(rest), ROWS_AT_A_TIME):
            columns = self.term.encode(self.given[rows])
            factors = columns[:, self._own_factors - self._span.start]
            rest[rows] -= columns @ self.fit.coefficients[self._span]
            rest[rows] -= np.einsum("ij,ij->i", factors, self._product_slopes[rows])
        return rest

    def predictors(self, rows: Ints, values: Floats) -> Floats:
        """Return the linear predictors of these rows at each of these values, as rows x values."""
        columns = self.term.encode(values)
        # By value, since NumPy is slow over short rows.
        by_value = np.add.outer(columns @ self.fit.coefficients[self._span], self._rest[rows])
        factors = columns[:, self._own_factors - self._span.start]
        by_value += np.dot(factors, self._product_slopes.take(rows, axis=0).T)
        return np.asarray(by_value.T)

    def gradient(
        self, rows: Ints, values: Floats, amounts: Floats, most_cells: int = _CELLS_OF_A_MEAN
    ) -> Floats:
        """Return the gradient of the sums of those linear predictors, each row's times its amount."""
        own_columns = self.term.encode(values)
        sums = self.predictor.weighted_columns(rows, amounts, most_cells)
        sums[:, self._span] = own_columns * sums[:, :1]
        own_factors = own_columns[:, self._own - self._span.start]
        sums[:, self._products] = own_factors * sums[:, self._partners]
        return sums

    def shares(self, rows: Ints) -> Floats:
        """Return each of these rows' share of their weight, as rows x 1."""
        weights = self.fit.observations.weights[rows, None]
        return np.asarray(weights / weights.sum())

    def means(self, rows: Ints, values: Floats, most_cells: int = _CELLS_OF_A_MEAN) -> Means:
        """Return the mean prediction of these rows at each of these values."""
        scale = self.predictor.scale
        shares = self.shares(rows)
        predictions = scale.mean(self.predictors(rows, values))
        value = (shares * predictions).sum(axis=0)
        gradient = self.gradient(rows, values, shares * scale.variance(predictions), most_cells)
        return Means(rows, value, gradient, shares * (predictions - value))

    def effect_of_code(self, rows: Ints, code: Code) -> Means:
        """Return the mean change in the prediction when these rows, which have a value, get a code.

        The value's columns are then filled as they would be in such a row. Their sampling error is
        already that of the filling, so the rows have no influence of their own.
        """
        fit = self.fit
        scale = self.predictor.scale
        if not fit.matrix.is_kept:
            rows = rows[seeded_rows(len(rows), _ROWS_FOR_A_CODE)]
        before = fit.matrix.rows(rows).astype(float, copy=False)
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
