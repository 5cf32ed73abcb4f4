"""The least-squares fit's matrix, a block of rows at a time, so that memory does not grow with them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from alescore.core.arrays import Bools, Floats, Ints
from alescore.data.table import Table
from alescore.debiasing.terms import Term

_BLOCK_CELLS = 4_000_000
_LARGEST_CLUSTER = 10_000  # rows that are held at once
_ROWS_FOR_A_PRODUCT, _MOST_PRODUCTS = 30, 600
_LEAST_ROWS_BEHIND = 8  # effective rows: one over the sum of a unit column's fourth powers


@dataclass(frozen=True)
class Matrix:
    """Its columns: a constant, main effects, dummies off the curves, products, and remainders."""

    table: Table
    terms: tuple[Term, ...]
    pairs: Ints  # 2 x products, among the simple columns
    controls: Floats  # rows x remainders

    def span(self, part: int, term: int) -> slice:
        """A term's main (0) or off (1) columns in the matrix, or its simple (2) columns among those."""
        widths = np.array([t.widths for t in self.terms])
        start = widths[:term, part].sum() + (1, 1 + widths[:, 0].sum(), 0)[part]
        return slice(start, start + widths[term, part])

    @property
    def products(self) -> slice:
        start = self.span(1, len(self.terms) - 1).stop
        return slice(start, start + self.pairs.shape[1])

    @property
    def width(self) -> int:
        return int(self.products.stop + self.controls.shape[1])

    def block(self, rows: Ints) -> tuple[Floats, Floats]:
        """These rows of the matrix, and their simple columns."""
        table = self.table
        parts = [
            t.encode(table.values(t.name, rows), table.as_given(t.name, rows)) for t in self.terms
        ]
        main, off, simple = zip(*parts, strict=True)
        factors = np.hstack(simple)
        products = factors[:, self.pairs[0]] * factors[:, self.pairs[1]]
        return np.hstack(
            [np.ones((len(rows), 1)), *main, *off, products, self.controls[rows]]
        ), factors

    def blocks(self, cluster: Ints | None = None, width: int = 0) -> Iterator[Ints]:
        """Rows in blocks, which keep clusters whole and together. `width` is that of other work."""
        size, n_rows = max(_BLOCK_CELLS // (self.width + width), 100), self.table.n_rows
        order = np.arange(n_rows) if cluster is None else np.argsort(cluster, kind="stable")
        ordered, start = order if cluster is None else cluster[order], 0
        while start < n_rows:
            stop = np.searchsorted(ordered, ordered[min(start + size, n_rows) - 1], "right")
            stop = min(int(stop), start + max(size, _LARGEST_CLUSTER))
            yield order[start:stop]
            start = int(stop)


class Solution(NamedTuple):
    kept: Ints  # the columns that those before them do not determine
    root: Floats  # the lower Cholesky factor of their weighted cross-products
    coefficients: Floats  # all the columns x outcomes
    aliases: Floats  # all the columns x the others: combinations that are 0 in all rows, or all but a few

    @classmethod
    def of(cls, gram: Floats, moments: Floats, barred: Collection[int] = ()) -> "Solution":
        """Columns are eliminated in order, so that a product never displaces a main effect."""
        lower = np.zeros_like(gram)
        for j in range(len(gram)):
            rest = gram[j:, j] - lower[j:, :j] @ lower[j, :j]
            if rest[0] > 1e-9 * gram[j, j] > 0 and j not in barred:
                lower[j:, j] = rest / np.sqrt(rest[0])
        kept, dropped = np.flatnonzero(np.diag(lower)), np.flatnonzero(np.diag(lower) == 0)
        root = lower[np.ix_(kept, kept)]
        coefficients, aliases = np.zeros_like(moments), -np.eye(len(gram))[:, dropped]
        coefficients[kept] = linalg.cho_solve((root, True), moments[kept])
        aliases[kept] = linalg.cho_solve((root, True), gram[np.ix_(kept, dropped)])
        return cls(kept, root, coefficients, aliases)

    def whitened(self, rows: Floats) -> Floats:
        """In coordinates where the weighted columns are orthonormal."""
        return np.asarray(
            linalg.solve_triangular(
                self.root, rows[:, self.kept].T, lower=True, check_finite=False
            ).T
        )


def _cross_products(matrix: Matrix, outcomes: Floats, weights: Floats) -> tuple[Floats, Floats]:
    gram, moments = (
        np.zeros((matrix.width, matrix.width)),
        np.zeros((matrix.width, outcomes.shape[1])),
    )
    for rows in matrix.blocks():
        root = np.sqrt(weights[rows, None])
        weighted = matrix.block(rows)[0] * root
        gram += weighted.T @ weighted
        moments += weighted.T @ (outcomes[rows] * root)
    return gram, moments


def solved(matrix: Matrix, outcomes: Floats, weights: Floats) -> Solution:
    """Without the products and the dummies for missing whose own variation lies in a few rows.

    Two questions that the same people skipped differ in a row or two. A term that rests on those
    would send the curves of their neighbours to any size.
    """
    gram, moments = _cross_products(matrix, outcomes, weights)
    optional, barred = np.arange(matrix.span(1, 0).start, matrix.products.stop), set[int]()
    while True:
        solution, fourth = Solution.of(gram, moments, barred), np.zeros(matrix.width)
        for rows in matrix.blocks() if len(optional) else ():
            white = solution.whitened(matrix.block(rows)[0] * np.sqrt(weights[rows, None]))
            fourth[solution.kept] += np.square(np.square(white, out=white), out=white).sum(axis=0)
        if not len(narrow := optional[fourth[optional] > 1 / _LEAST_ROWS_BEHIND]):
            return solution
        barred |= {*narrow.tolist(), *np.setdiff1d(optional, solution.kept).tolist()}


def chosen_pairs(additive: Matrix, outcomes: Floats, weights: Floats, barred: Bools) -> Ints:
    """All products, or those that go most with the additive fit's residual. No two `barred` terms pair."""
    owner = np.repeat(np.arange(len(additive.terms)), [term.widths[2] for term in additive.terms])
    pairs = np.array(np.nonzero((owner[:, None] < owner) & ~np.outer(barred[owner], barred[owner])))
    most = min(additive.table.n_rows // _ROWS_FOR_A_PRODUCT, _MOST_PRODUCTS)
    if pairs.shape[1] <= most:
        return pairs
    coefficients = Solution.of(*_cross_products(additive, outcomes, weights)).coefficients
    totals, squares = np.zeros((2, outcomes.shape[1], len(owner), len(owner)))
    for rows in additive.blocks():
        block, simple = additive.block(rows)
        for k, residual in enumerate(
            ((outcomes[rows] - block @ coefficients) * weights[rows, None]).T
        ):
            scaled = simple * residual[:, None]
            totals[k] += scaled.T @ simple
            squares[k] += (scaled**2).T @ simple**2
    score = (totals**2 / squares.clip(min=1e-300)).sum(axis=0)[pairs[0], pairs[1]]
    return pairs[:, np.sort(np.argsort(-score, kind="stable")[:most])]
