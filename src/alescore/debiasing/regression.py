"""The least-squares fit: which products enter, and the coefficients."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from alescore.core.arrays import Bools, Floats, Ints
from alescore.debiasing.matrix import DesignMatrix
from alescore.inference.least_squares import Cholesky

_ROWS_FOR_A_PRODUCT = 30
_MOST_PRODUCTS = 600
_LEAST_EFFECTIVE_ROWS = 8


@dataclass(frozen=True)
class Regression:
    """A solved fit. `coefficients` is the matrix's columns x outcomes, and 0 for a dropped column."""

    matrix: DesignMatrix
    factor: Cholesky
    coefficients: Floats

    def product_slopes(self, outcome: int) -> Floats:
        """Return the products' coefficients as a symmetric matrix, factors x factors."""
        matrix = self.matrix
        slopes = np.zeros((matrix.n_factors, matrix.n_factors))
        slopes[matrix.pairs[0], matrix.pairs[1]] = self.coefficients[matrix.products, outcome]
        return slopes + slopes.T


def _normal_equations(
    matrix: DesignMatrix, outcomes: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return X'WX and X'Wy."""
    gram = np.zeros((matrix.width, matrix.width))
    moments = np.zeros((matrix.width, outcomes.shape[1]))
    for block in matrix.blocks():
        root = np.sqrt(weights[block.rows, None])
        weighted = block.columns * root
        gram += weighted.T @ weighted
        moments += weighted.T @ (outcomes[block.rows] * root)
    return gram, moments


def _missing_together(matrix: DesignMatrix) -> Bools:
    """Return, as factors x factors, the pairs of an indicator and a value that its rows mostly lack.

    Their product would give the predicted values a slope of their own. Those are functions of the
    other features, whose effects in these rows could then not be told from it.
    """
    together = np.zeros((matrix.n_factors, matrix.n_factors), dtype=bool)
    value_ends = [
        span.start + term.n_value_factors
        for span, term in zip(matrix.factor_spans, matrix.terms, strict=True)
    ]
    for (j, lacks_j), (k, lacks_k) in permutations(matrix.incomplete.items(), 2):
        if 2 * np.count_nonzero(lacks_j & lacks_k) > np.count_nonzero(lacks_k):
            values = slice(matrix.factor_spans[j].start, value_ends[j])
            indicators = slice(value_ends[k], matrix.factor_spans[k].stop)
            together[values, indicators] = True
    return together | together.T


def choose_products(
    additive: DesignMatrix, outcomes: Floats, weights: Floats, *, barred: Bools
) -> Ints:
    """Return the pairs of factors whose products enter the fit, as 2 x products.

    These are all the pairs from different features, if the rows can afford them. Otherwise they are
    those with the largest score statistic against the additive fit's residual. `barred` marks the
    terms of which no two may pair.
    """
    owner = np.repeat(np.arange(len(additive.terms)), [term.widths[2] for term in additive.terms])
    allowed = (owner[:, None] < owner) & ~np.outer(barred[owner], barred[owner])
    pairs = np.array(np.nonzero(allowed & ~_missing_together(additive)))
    most = min(additive.table.n_rows // _ROWS_FOR_A_PRODUCT, _MOST_PRODUCTS)
    if pairs.shape[1] <= most:
        return pairs

    gram, moments = _normal_equations(additive, outcomes, weights)
    coefficients = Cholesky.of(gram).solve(moments)
    scores = np.zeros((outcomes.shape[1], len(owner), len(owner)))
    variances = np.zeros_like(scores)
    for block in additive.blocks():
        residuals = outcomes[block.rows] - block.columns @ coefficients
        for outcome, residual in enumerate(residuals.T):
            scaled = block.factors * (residual * weights[block.rows])[:, None]
            scores[outcome] += scaled.T @ block.factors
            variances[outcome] += (scaled**2).T @ block.factors**2
    statistic = (scores**2 / variances.clip(min=1e-300)).sum(axis=0)[pairs[0], pairs[1]]
    return pairs[:, np.sort(np.argsort(-statistic, kind="stable")[:most])]


def solve(matrix: DesignMatrix, outcomes: Floats, weights: Floats) -> Regression:
    """Return the fit, without the products and indicators whose own variation lies in a few rows.

    Two questions that the same people skipped differ in a row or two, and a term that rests on those
    would send its neighbours' curves to any size. A column's effective number of rows is one over
    the sum of its fourth powers, once it is orthogonal to those before it and of unit length.
    """
    gram, moments = _normal_equations(matrix, outcomes, weights)
    optional = np.arange(matrix.indicator_spans[0].start, matrix.products.stop)
    barred: set[int] = set()
    while True:
        factor = Cholesky.of(gram, barred)
        fourth_powers = np.zeros(matrix.width)
        if len(optional):
            for block in matrix.blocks():
                squares = factor.whiten(block.columns) ** 2
                fourth_powers[factor.kept] += weights[block.rows] ** 2 @ (squares * squares)
        narrow = optional[fourth_powers[optional] > 1 / _LEAST_EFFECTIVE_ROWS]
        if not len(narrow):
            return Regression(matrix, factor, factor.solve(moments))
        barred.update(narrow.tolist(), np.setdiff1d(optional, factor.kept).tolist())
