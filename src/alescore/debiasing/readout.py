"""One feature's curve as a linear function of the fit's coefficients, and each row's influence on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alescore.ale.curves import Curves
from alescore.ale.ledger import Ledger
from alescore.core.arrays import Floats, Ints
from alescore.debiasing.matrix import Matrix, Solution
from alescore.grid.placing import Placement
from alescore.inference.replication import indicators


class Block(NamedTuple):
    """Some rows, with their part of the matrix."""

    at: Ints
    weights: Floats
    columns: Floats
    simple: Floats


@dataclass
class Totals:
    """Weighted sums over a feature's cells. The last cell holds the rows beyond its axis."""

    weight: Floats
    columns: Floats  # cells x the matrix's columns
    simple: Floats
    mass: Floats

    @classmethod
    def none(cls, ledger: Ledger | None, matrix: Matrix) -> "Totals":
        count, size = (1 + len(ledger.touches), ledger.layout.axis.size) if ledger else (1, 0)
        simple = sum(term.widths[2] for term in matrix.terms)
        return cls(
            np.zeros(count),
            np.zeros((count, matrix.width)),
            np.zeros((count, simple)),
            np.zeros(size),
        )

    def add(
        self, ledger: Ledger | None, values: Floats, weights: Floats, block: Floats, simple: Floats
    ) -> None:
        cells = ledger.cells(values) if ledger else np.full(len(values), -1)
        count = len(self.weight)
        members = indicators(np.where(np.isnan(values), -1, cells % count), count)
        members.data *= weights[members.indices]  # the operator would give a slower format
        self.weight += members @ np.ones(len(values))
        self.columns += members @ block
        self.simple += members @ simple
        if ledger:
            self.mass += weights @ ledger.masses(values, cells)


@dataclass(frozen=True)
class Readout:
    matrix: Matrix
    term: int
    placed: Placement
    ledger: Ledger | None
    totals: Totals

    @cached_property
    def _step_weight(self) -> Floats:
        assert self.ledger
        return np.asarray(self.totals.weight[:-1] @ self.ledger.touches)

    @cached_property
    def _step_means(self) -> Floats:
        """Steps x simple columns."""
        assert self.ledger
        return np.asarray(
            self.ledger.touches.T @ self.totals.simple[:-1] / self._step_weight[:, None]
        )

    def _encoded(self, values: Floats, given: Floats) -> tuple[Floats, Floats]:
        """The feature's own columns at these values, among all columns and among all simple ones."""
        main, off, simple = self.matrix.terms[self.term].encode(values, given)
        own, factors = (
            np.zeros((len(values), self.matrix.width)),
            np.zeros((len(values), self.totals.simple.shape[1])),
        )
        own[:, self.matrix.span(0, self.term)], own[:, self.matrix.span(1, self.term)] = main, off
        factors[:, self.matrix.span(2, self.term)] = simple
        return own, factors

    def _with_products(self, own: Floats, factors: Floats, partners: Floats) -> Floats:
        first, second = self.matrix.pairs
        own[:, self.matrix.products] = (
            factors[:, first] * partners[:, second] + factors[:, second] * partners[:, first]
        )
        return own

    @cached_property
    def _rises(self) -> tuple[Floats, Floats]:
        assert self.ledger
        ledger, points = self.ledger, self.ledger.layout.values
        own, factors = self._encoded(points, points)
        return own[ledger.end] - own[ledger.start], factors[ledger.end] - factors[ledger.start]

    @cached_property
    def effect(self) -> Floats:
        """Points x columns."""
        if not self.ledger:
            return np.zeros((self.placed.axis.size, self.matrix.width))
        return np.asarray(
            self.ledger.accumulate.T @ self._with_products(*self._rises, self._step_means)
        )

    @cached_property
    def _at_codes(self) -> tuple[Floats, Floats]:
        column = self.matrix.table.column(self.placed.axis.feature)
        codes = [one.code for one in self.placed.coverage.apart]
        given = np.array([np.nan if code is None else column.stored([code])[0] for code in codes])
        return self._encoded(given * np.nan, given)

    @cached_property
    def _involved(self) -> Floats:
        """1 for the columns that change with the feature's value."""
        matrix = self.matrix
        simple, involved = matrix.span(2, self.term), np.zeros(matrix.width)
        involved[matrix.span(0, self.term)] = 1
        involved[matrix.products] = (
            (matrix.pairs >= simple.start) & (matrix.pairs < simple.stop)
        ).any(axis=0)
        return involved

    def _mean(self, totals: Floats) -> Floats:
        """Over the rows that have a value."""
        return np.asarray(totals.sum(axis=0) / (self.totals.weight.sum() or 1.0))

    @cached_property
    def apart(self) -> Floats:
        """Codes x columns: a row at the code, less the mean of the rows that have a value."""
        there = self._with_products(*self._at_codes, self._mean(self.totals.simple)[None])
        return np.asarray(there - self._involved * self._mean(self.totals.columns))

    @cached_property
    def mass(self) -> Floats:
        if not self.ledger:
            return np.zeros(self.placed.axis.size)
        return np.asarray(self.totals.mass / self.totals.mass.sum())

    def curve(self, solution: Solution, outcome: int) -> Curves:
        """What collinear columns leave open is missing."""
        dropped = np.setdiff1d(np.arange(self.matrix.width), solution.kept)

        def read(rows: Floats, before: int, tolerance: float) -> Floats:
            open_ended = (np.abs(rows @ solution.aliases[:, dropped < before]) > tolerance).any(
                axis=1
            )
            return np.where(open_ended, np.nan, rows @ solution.coefficients[:, outcome])

        measured = [
            one.measured and bool(self.totals.weight.any()) for one in self.placed.coverage.apart
        ]
        apart = np.where(measured, read(self.apart, self.matrix.products.start, 0.5), np.nan)
        effect = read(self.effect, self.matrix.span(1, 0).start, 1e-5) + (
            self.ledger.gaps if self.ledger else np.nan
        )
        effect += 0 if np.isfinite(effect).sum() > 1 else np.nan
        mass = self.mass + effect * 0
        mass = mass / (np.nansum(mass) or 1)
        return Curves(effect[None], mass[None], mass[None], effect[None] * np.nan, apart[None])

    def own_influence(self, rows: Block, coefficients: Floats, slopes: Floats) -> Floats:
        """Rows x (effects, masses, codes): through a row's own local effects, and where it lies.

        `slopes` holds the products' coefficients, as a symmetric matrix of the simple columns.
        """
        values = self.matrix.table.values(self.placed.axis.feature, rows.at)
        return np.hstack(
            [
                self._on_curve(values, rows, slopes),
                self._on_codes(values, rows, coefficients, slopes),
            ]
        )

    def _on_curve(self, values: Floats, rows: Block, slopes: Floats) -> Floats:
        if not (ledger := self.ledger):
            return np.zeros((len(values), 2 * self.placed.axis.size))
        cells = ledger.cells(values)
        counted, gradient = (rows.weights * (cells >= 0))[:, None], slopes @ self._rises[1].T
        local = rows.simple @ gradient - (self._step_means * gradient.T).sum(axis=1)
        steps = counted * ledger.touches[cells] * local / self._step_weight
        mass = counted * (ledger.masses(values, cells) - self.mass) / self.totals.mass.sum()
        return np.hstack([steps @ ledger.accumulate, mass])

    def _on_codes(
        self, values: Floats, rows: Block, coefficients: Floats, slopes: Floats
    ) -> Floats:
        if not any(one.measured for one in self.placed.coverage.apart):
            return np.zeros((len(values), len(self.placed.coverage.apart)))
        own = self._involved * coefficients
        here = rows.columns @ own - self._mean(self.totals.columns) @ own
        there = (rows.simple - self._mean(self.totals.simple)) @ (slopes @ self._at_codes[1].T)
        shares = rows.weights * ~np.isnan(values) / (self.totals.weight.sum() or 1.0)
        return np.asarray(shares[:, None] * (there - here[:, None]))
