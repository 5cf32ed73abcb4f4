"""The least-squares fit's matrix, built a block of rows at a time so that memory stays bounded."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np

from alescore.core.arrays import Bools, Floats, Ints
from alescore.core.threads import in_threads
from alescore.data.table import Table
from alescore.debiasing.terms import Term
from alescore.inference.filling import Filling

T = TypeVar("T")

_BLOCK_CELLS = 3_000_000
_KEPT_CELLS = 40_000_000  # a matrix up to this size is built only once
_LARGEST_CLUSTER = 20_000  # rows; the leverage of a larger one may be taken in parts
_MOST_ROWS_FOR_FILLING = 100_000


@dataclass(frozen=True)
class Block:
    """Some rows of the matrix."""

    rows: Ints
    columns: Floats  # rows x the matrix's columns
    factors: Floats  # rows x the standardised columns that products are made of
    predictors: Floats  # rows x the columns that predict missing values, completed


def _spans(widths: Sequence[int], start: int = 0) -> list[slice]:
    return [slice(a, b) for a, b in pairwise(start + np.cumsum([0, *widths]))]


@dataclass(frozen=True)
class DesignMatrix:
    """The matrix X. Its columns are a constant, main effects, indicators, products and remainders.

    Attributes
    ----------
    pairs : 2 x products
        The positions of each product's two factors.
    remainders : rows x remainders
        The learners' controls.
    cluster : rows, optional
        Blocks keep the rows of a cluster together.
    filling : Filling, optional
        It predicts the columns of missing values, and was fitted with `filling_weights`.
    """

    table: Table
    terms: tuple[Term, ...]
    pairs: Ints
    remainders: Floats
    cluster: Ints | None = None
    filling: Filling | None = None
    filling_weights: Floats | None = None
    n_jobs: int | None = None
    _built: dict[int, Block] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def additive(
        cls, table: Table, terms: Sequence[Term], cluster: Ints | None = None
    ) -> "DesignMatrix":
        """Return the matrix of the main effects alone, with 0 in the columns of a missing value."""
        no_pairs = np.empty((2, 0), dtype=int)
        return cls(table, tuple(terms), no_pairs, np.empty((table.n_rows, 0)), cluster)

    def filled(self, weights: Floats) -> "DesignMatrix":
        """Return the matrix with predictions in the columns of missing values."""
        if not self.incomplete:
            return self
        n_rows = self.table.n_rows
        rows = np.sort(np.random.default_rng(0).permutation(n_rows)[:_MOST_ROWS_FOR_FILLING])
        used = np.zeros(n_rows)
        used[rows] = weights[rows]
        filling = Filling.fit(self._predictors(rows), weights[rows])
        return replace(self, filling=filling, filling_weights=used)

    @cached_property
    def incomplete(self) -> dict[int, Bools]:
        """Return, by the term's position, the rows whose value is unknown and can be predicted."""
        unknown = {
            position: self.table.unknown(term.name)
            for position, term in enumerate(self.terms)
            if term.widths[0]
        }
        return {position: rows for position, rows in unknown.items() if rows.any()}

    @cached_property
    def main_spans(self) -> list[slice]:
        """Return each term's main columns."""
        return _spans([term.widths[0] for term in self.terms], start=1)

    @cached_property
    def indicator_spans(self) -> list[slice]:
        """Return each term's indicators."""
        return _spans([term.widths[1] for term in self.terms], start=self.main_spans[-1].stop)

    @cached_property
    def factor_spans(self) -> list[slice]:
        """Return each term's positions among the factors."""
        return _spans([term.widths[2] for term in self.terms])

    @cached_property
    def predictor_spans(self) -> list[slice]:
        """Return each term's positions among the predictors of missing values."""
        return _spans([term.basis.predictors(np.zeros(1)).shape[1] for term in self.terms])

    @property
    def products(self) -> slice:
        start = self.indicator_spans[-1].stop
        return slice(start, start + self.pairs.shape[1])

    @property
    def width(self) -> int:
        return int(self.products.stop + self.remainders.shape[1])

    @property
    def n_factors(self) -> int:
        return int(self.factor_spans[-1].stop)

    def _predictors(self, rows: Ints) -> Floats:
        columns = []
        for position, term in enumerate(self.terms):
            unknown = np.zeros(len(rows), dtype=bool)
            if position in self.incomplete:
                unknown = self.incomplete[position][rows]
            columns.append(term.predictors(self.table.values(term.name, rows), unknown))
        return np.hstack(columns)

    def block(self, rows: Ints, *, with_columns: bool = True) -> Block:
        """Return these rows of the matrix, or else only their factors and predictors."""
        columns = np.empty((len(rows), self.width if with_columns else 0))
        factors = np.empty((len(rows), self.n_factors))
        columns[:, :1] = 1
        for position, term in enumerate(self.terms):
            values = self.table.values(term.name, rows)
            given = self.table.as_given(term.name, rows)
            if not with_columns:
                factors[:, self.factor_spans[position]] = term.factors(values, given)
                continue
            own = term.encode(values, given)
            columns[:, self.main_spans[position]] = own.main
            columns[:, self.indicator_spans[position]] = own.indicators
            factors[:, self.factor_spans[position]] = own.factors
        predictors = np.empty((len(rows), 0))
        if self.filling is not None:
            predictors = self.filling.complete(self._predictors(rows))
            for position, unknown in self.incomplete.items():
                gaps = np.flatnonzero(unknown[rows])
                predicted = predictors[gaps, self.predictor_spans[position]]
                to_main, to_factors = self.terms[position].from_predictors
                first_factor = self.factor_spans[position].start
                value_factors = slice(first_factor, first_factor + to_factors.shape[1])
                factors[gaps, value_factors] = predicted @ to_factors
                if with_columns:
                    columns[gaps, self.main_spans[position]] = predicted @ to_main

        if with_columns:
            first, second = (factors.take(side, axis=1) for side in self.pairs)
            np.multiply(first, second, out=columns[:, self.products])
            columns[:, self.products.stop :] = self.remainders[rows]
        return Block(rows, columns, factors, predictors)

    def _rows_of_blocks(self) -> Iterator[Ints]:
        n_rows = self.table.n_rows
        size = max(_BLOCK_CELLS // max(self.width, 100), 100)
        cluster = np.arange(n_rows) if self.cluster is None else self.cluster
        order = np.argsort(cluster, kind="stable")
        ordered = cluster[order]
        start = 0
        while start < n_rows:
            last_cluster = ordered[min(start + size, n_rows) - 1]
            stop = int(np.searchsorted(ordered, last_cluster, "right"))
            stop = min(stop, start + size + _LARGEST_CLUSTER)
            yield order[start:stop]
            start = stop

    def over_blocks(self, work: Callable[[Block], T], *, with_columns: bool = True) -> Iterator[T]:
        """Yield the result for each block in turn. Blocks keep each cluster's rows whole and together.

        They do not depend on the number of threads, and so neither do sums over them.
        """
        rows = list(self._rows_of_blocks())
        keep = self.table.n_rows * self.width <= _KEPT_CELLS

        def on_block(number: int) -> T:
            if not keep:
                return work(self.block(rows[number], with_columns=with_columns))
            if number not in self._built:
                self._built[number] = self.block(rows[number])
            return work(self._built[number])

        return in_threads(on_block, range(len(rows)), self.n_jobs)
