"""The least-squares fit: which products enter, and the coefficients."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import permutations

import numpy as np

from alescore.core.arrays import Bools, Floats, Ints
from alescore.debiasing.matrix import Block, DesignMatrix
from alescore.inference.least_squares import Cholesky, leave_out_residuals

_ROWS_FOR_A_PRODUCT = 30
_MOST_PRODUCTS = 600
_LEAST_EFFECTIVE_ROWS = 8


@dataclass(frozen=True)
class Regression:
    """A solved fit.

    Attributes
    ----------
    coefficients : columns x outcomes
        They are 0 for a dropped column.
    residuals, left_out : rows x outcomes
        The ordinary residuals, and the leave-out (HC3 or CR3) residuals times the rows' weights.
    """

    matrix: DesignMatrix
    cholesky: Cholesky
    coefficients: Floats
    residuals: Floats
    left_out: Floats

    def product_slopes(self, outcome: int) -> Floats:
        """Return the products' coefficients as a symmetric matrix, factors x factors."""
        matrix = self.matrix
        slopes = np.zeros((matrix.n_factors, matrix.n_factors))
        slopes[matrix.pairs[0], matrix.pairs[1]] = self.coefficients[matrix.products, outcome]
        return slopes + slopes.T


def _summed(parts: Iterable[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """Return the sums of the blocks' first arrays, and of their second."""
    return reduce(lambda total, part: (total[0] + part[0], total[1] + part[1]), parts)


def _normal_equations(
    matrix: DesignMatrix, outcomes: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return X'WX and X'Wy."""

    def of_block(block: Block) -> tuple[Floats, Floats]:
        root = np.sqrt(weights[block.rows, None])
        weighted = block.columns if (root == 1).all() else block.columns * root
        return weighted.T @ weighted, weighted.T @ (outcomes[block.rows] * root)

    return _summed(matrix.over_blocks(of_block))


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

    def scores_of(block: Block) -> tuple[Floats, Floats]:
        residuals = outcomes[block.rows] - block.columns @ coefficients
        scaled = block.factors * (residuals.T * weights[block.rows])[:, :, None]
        return scaled.mT @ block.factors, (scaled**2).mT @ block.factors**2

    scores, variances = _summed(additive.over_blocks(scores_of))
    statistic = (scores**2 / variances.clip(min=1e-300)).sum(axis=0)[pairs[0], pairs[1]]
    return pairs[:, np.sort(np.argsort(-statistic, kind="stable")[:most])]


def _fitted(
    matrix: DesignMatrix,
    cholesky: Cholesky,
    coefficients: Floats,
    outcomes: Floats,
    weights: Floats,
) -> tuple[Regression, Floats]:
    """Return the fit with its residuals, and the sum of the fourth powers of each orthonormal column."""
    residuals = np.empty_like(outcomes)
    left_out = np.empty_like(outcomes)

    def of_block(block: Block) -> Floats:
        rows = block.rows
        root = np.sqrt(weights[rows, None])
        whitened = cholesky.whiten(block.columns)
        whitened *= root
        residuals[rows] = outcomes[rows] - block.columns @ coefficients
        cluster = None if matrix.cluster is None else matrix.cluster[rows]
        left_out[rows] = root * leave_out_residuals(whitened, residuals[rows] * root, cluster)
        squares = np.square(whitened, out=whitened)
        return np.asarray(np.einsum("ij,ij->j", squares, squares))

    fourth_powers = np.zeros(matrix.width)
    fourth_powers[cholesky.kept] = sum(matrix.over_blocks(of_block))
    return Regression(matrix, cholesky, coefficients, residuals, left_out), fourth_powers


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
        cholesky = Cholesky.of(gram, barred)
        regression, fourth_powers = _fitted(
            matrix, cholesky, cholesky.solve(moments), outcomes, weights
        )
        narrow = optional[fourth_powers[optional] > 1 / _LEAST_EFFECTIVE_ROWS]
        if not len(narrow):
            return regression
        barred.update(narrow.tolist(), np.setdiff1d(optional, cholesky.kept).tolist())
