"""A regression's rows, and its matrix X. A large one is built a block at a time, to bound the memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from alescore.base.arrays import Floats, Ints, chunks
from alescore.base.threads import in_threads
from alescore.regression.formula import Factor, Filler, Formula, Given
from alescore.regression.least_squares import Aliasing
from alescore.regression.terms import Code, Term, holds

T = TypeVar("T")
Rows = Ints | slice

_BLOCK_BYTES = 14_000_000
_KEPT_BYTES = 320_000_000  # a matrix up to this size is built only once
_QUICK_PRODUCTS = 2e8  # multiplications
_LARGEST_CLUSTER = 20_000  # rows; the leverage of a larger one may be taken in parts
_MOST_ROWS_TO_SHARE = 50_000
_MOST_ROWS_FOR_FILLING = 100_000
_LEAST_OWN_ROWS = 7.0  # of an indicator: the sum of squares that the other columns leave of it
_IDENTITY_MISSED = 0.05  # of a column's spread


def seeded_rows(n_rows: int, most: int) -> Ints:
    """Return all the rows, or a fixed random choice of `most`, in order."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:most])


@dataclass(frozen=True, eq=False)
class Observations:
    """The rows that a regression is fitted to.

    Many regressions share their terms, so each term's columns are kept once they are made. `source` is
    the rows from which these were taken, with their positions there.
    """

    given: Given
    outcome: Floats
    weights: Floats
    cluster: Ints | None = None
    source: tuple["Observations", Ints] | None = None
    _encoded: dict[Term, Floats] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.outcome)

    def given_in(self, rows: Rows) -> Given:
        return {name: values[rows] for name, values in self.given.items()}

    def take(self, rows: Ints) -> "Observations":
        """Return these rows. All of them, in order, are the same object, with the columns that it keeps."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        cluster = None if self.cluster is None else self.cluster[rows]
        source = (self, rows) if len(self) <= _MOST_ROWS_TO_SHARE else None
        return Observations(
            self.given_in(rows), self.outcome[rows], self.weights[rows], cluster, source
        )

    def encoded(self, term: Term) -> Floats:
        """Return a term's columns in these rows."""
        if self.source is not None:
            source, rows = self.source
            return source.encoded(term).T.take(rows, axis=1).T
        if term not in self._encoded:
            self._encoded[term] = term.encode(self.given[term.name])
        return self._encoded[term]

    @cached_property
    def unit(self) -> Ints:
        """Return each row's cluster, numbered from 0. Without clusters, each row is its own."""
        if self.cluster is None:
            return np.arange(len(self))
        return np.asarray(np.unique(self.cluster, return_inverse=True)[1])

    def of_clusters(self, values: Floats) -> bool:
        """Tell whether these values are the same within each cluster, as a school's size is."""
        if self.cluster is None:
            return False
        of_unit = np.empty(self.unit.max() + 1)
        of_unit[self.unit] = values
        same = np.array_equal(values, of_unit[self.unit], equal_nan=True)
        return same and len(of_unit) < len(self)


def filled_formula(
    terms: Sequence[Term], observations: Observations, *, penalised: bool
) -> Formula:
    """Return the formula of these terms, with unknown values filled by prediction."""
    rows = seeded_rows(len(observations), _MOST_ROWS_FOR_FILLING)
    weights = np.zeros(len(observations))
    weights[rows] = observations.weights[rows]
    filler = Filler.of(terms, observations.given, weights)
    return Formula(tuple(terms), filler=filler, penalised=penalised)


def multiplied(columns: Floats, amounts: Floats) -> Floats:
    """Return some of a matrix times these amounts, in the matrix's own precision."""
    size = np.abs(amounts).max(initial=1e-300)  # so that no amount overflows
    return np.asarray(size * (columns @ (amounts / size).astype(columns.dtype)).astype(float))


def linear_predictors(columns: Floats, coefficients: Floats) -> Floats:
    """Return rows of X times the coefficients. The constant goes apart, or it would round the rest."""
    return np.asarray(coefficients[0] + multiplied(columns[:, 1:], coefficients[1:]))


@dataclass(frozen=True, eq=False)
class Matrix:
    """A formula's columns in some rows. Blocks, and so sums over them, do not depend on `n_jobs`."""

    formula: Formula
    observations: Observations
    n_jobs: int | None = 1
    reused: bool = True

    def for_one_pass(self, formula: Formula) -> "Matrix":
        """Return another formula's matrix in these rows, which is not worth keeping."""
        return replace(self, formula=formula, reused=False)

    @property
    def is_approximate(self) -> bool:
        """Tell whether its cross-products take so long that a close approximation is worth having.

        It is then held in single precision. An ordinary regression, which is to match R and Stata, never is.
        """
        n_products = len(self.observations) * self.formula.width**2
        return self.formula.penalised and n_products > _QUICK_PRODUCTS

    @property
    def dtype(self) -> type:
        return np.float32 if self.is_approximate else np.float64

    @property
    def is_kept(self) -> bool:
        n_cells = len(self.observations) * self.formula.width
        return self.reused and n_cells * np.dtype(self.dtype).itemsize <= _KEPT_BYTES

    @cached_property
    def columns(self) -> Floats:
        """Return the whole matrix, which the caller knows to be small enough."""
        observations = self.observations
        shared = observations.encoded if len(observations) <= _MOST_ROWS_TO_SHARE else None
        return self.formula.columns(observations.given, self.dtype, shared)

    def rows(self, rows: Rows) -> Floats:
        if not self.is_kept:
            return self.formula.columns(self.observations.given_in(rows), self.dtype)
        return (
            self.columns[rows] if isinstance(rows, slice) else self.columns.T.take(rows, axis=1).T
        )

    @property
    def _block_size(self) -> int:
        """Return the rows of a block. Several blocks are an even number, for two threads to share."""
        n_rows = len(self.observations)
        row_bytes = max(self.formula.width * np.dtype(self.dtype).itemsize, 800)
        most = max(_BLOCK_BYTES // row_bytes, 100)
        return most if n_rows <= most else math.ceil(n_rows / 2 / math.ceil(n_rows / 2 / most))

    def _blocks_of_clusters(self) -> Iterator[Ints]:
        unit = self.observations.unit
        order = np.argsort(unit, kind="stable")
        ordered = unit[order]
        start = 0
        while start < len(unit):
            last_cluster = ordered[min(start + self._block_size, len(unit)) - 1]
            stop = int(np.searchsorted(ordered, last_cluster, "right"))
            stop = min(stop, start + self._block_size + _LARGEST_CLUSTER)
            yield order[start:stop]
            start = stop

    def over_blocks(
        self, work: Callable[[Rows, Floats], T], *, by_cluster: bool = False
    ) -> Iterator[T]:
        """Yield the result for each block's rows and columns. `by_cluster` keeps clusters together."""
        blocks: Sequence[Rows] = chunks(len(self.observations), self._block_size)
        if by_cluster and self.observations.cluster is not None:
            blocks = list(self._blocks_of_clusters())
        if self.is_kept:
            self.rows(slice(0))  # built here, or each thread would build it
        return in_threads(lambda rows: work(rows, self.rows(rows)), blocks, self.n_jobs)

    def times(self, coefficients: Floats) -> Floats:
        """Return X times these coefficients, which may have several columns."""
        if self.is_kept:
            return linear_predictors(self.columns, coefficients)
        matrix = self
        # One sum of a spline's columns is quicker to build than all of them.
        if coefficients.size == len(coefficients):
            formula, collapsed = self.formula.collapsed(coefficients.ravel())
            matrix = self.for_one_pass(formula)
            coefficients = collapsed.reshape(-1, *coefficients.shape[1:])
        blocks = matrix.over_blocks(lambda _, columns: linear_predictors(columns, coefficients))
        return np.concatenate(list(blocks))

    def sums(self, amounts: Floats) -> Floats:
        """Return X' times these amounts, which have an entry for each row."""
        blocks = self.over_blocks(lambda rows, columns: multiplied(columns.T, amounts[rows]))
        return np.asarray(sum(blocks))

    def sums_in(self, rows: Ints, amounts: Floats) -> Floats:
        """Return the sums of some rows of X times their amounts, which are rows x sums."""
        if not self.is_kept or len(rows) < len(self.observations) / 4:
            sums = np.zeros((amounts.shape[1], self.formula.width))
            for some in chunks(len(rows), self._block_size):
                sums += multiplied(self.rows(rows[some]).T, amounts[some]).T
            return sums
        # With many rows, a pass over the whole matrix is quicker than gathering them.
        of_all_rows = np.zeros((amounts.shape[1], len(self.observations)))
        of_all_rows[:, rows] = amounts.T
        return np.array([multiplied(self.columns.T, of_sum) for of_sum in of_all_rows])


class Tie(NamedTuple):
    """A barred part, and the combination of parts that is 0, or all but 0, in the rows.

    A contrast can be estimated only if it is orthogonal to that combination.
    """

    barred: Factor
    combination: dict[Factor, float]


def without_aliased(matrix: Matrix) -> tuple[Matrix, list[Tie]]:
    """Return the matrix with the parts barred that earlier ones determine, and those ties.

    A penalised fit also bars an indicator whose own variation lies in a few rows. Two questions that
    the same people skipped differ in a row or two, and a term that rests on those can take any size.
    """
    formula = matrix.formula
    parts = matrix.for_one_pass(formula.parts_only)
    free = [factor for factor in formula.column_of if not formula.term_of[factor.feature].shrunk]
    free.sort(key=lambda factor: isinstance(factor.part, Code))
    columns = [0, *(parts.formula.column_of[factor] for factor in free)]
    indicators = np.array([False, *(isinstance(factor.part, Code) for factor in free)])

    def triangle(rows: Floats) -> Floats:
        return np.asarray(np.linalg.qr(rows, mode="r"))

    def triangles(rows: Rows, block: Floats) -> tuple[Floats, Floats]:
        lacking = np.zeros(len(block), dtype=bool)
        for name in formula.from_predictors:
            lacking |= holds(formula.term_of[name].unknown, matrix.observations.given[name][rows])
        return triangle(block[:, columns][~lacking]), triangle(block[:, columns][lacking])

    def stacked(
        first: tuple[Floats, Floats], second: tuple[Floats, Floats]
    ) -> tuple[Floats, Floats]:
        return triangle(np.vstack([first[0], second[0]])), triangle(
            np.vstack([first[1], second[1]])
        )

    complete, incomplete = reduce(stacked, parts.over_blocks(triangles))
    everyone = np.vstack([complete, incomplete])
    least_squares = indicators * _LEAST_OWN_ROWS * formula.penalised
    if len(incomplete) and len(complete) == len(columns):
        # Predictions keep an identity between columns only roughly. A fit would take what they miss
        # for information, and give those columns coefficients of any size.
        exact = Aliasing.of(complete, np.zeros(len(columns)))
        missed = np.linalg.norm(everyone @ exact.null_space, axis=0)
        spread = np.linalg.norm(everyone[:, exact.dropped], axis=0)
        least_squares[exact.dropped[missed < _IDENTITY_MISSED * spread]] = np.inf
    aliasing = Aliasing.of(everyone, least_squares)

    ties = [
        Tie(free[position - 1], dict(zip(free, combination[1:].tolist(), strict=True)))
        for position, combination in zip(aliasing.dropped, aliasing.null_space.T, strict=True)
    ]
    if not ties:
        return matrix, ties
    return replace(
        matrix, formula=replace(formula, barred=frozenset(tie.barred for tie in ties))
    ), ties
