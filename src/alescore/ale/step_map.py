"""A curve as a linear map of its rows' local effects, for estimates that need no refit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alescore.ale.steps import Layout, bin_of, level_of
from alescore.core.arrays import Floats, Ints


@dataclass(frozen=True)
class StepMap:
    """How rows make steps, and steps make a curve.

    Each row lies in one cell, which is a bin or a level. A step is the mean local effect over the
    cells that it touches: its own bin, or the two levels that it joins.

    Attributes
    ----------
    start, end : steps
        The ends of each step, as positions among the layout's points.
    touches : cells x steps
        It is 1 where a cell's rows count in a step.
    accumulate : steps x points
        It turns steps into the curve at the axis's points, and is 0 at a level without rows.
    """

    layout: Layout
    start: Ints
    end: Ints
    touches: Floats
    accumulate: Floats

    @classmethod
    def of(cls, layout: Layout) -> "StepMap":
        """Return the map for the points that these rows support."""
        axis = layout.axis
        points = np.arange(len(layout.kept))
        if axis.chained:
            end = points[1:]
            start = end - 1
            reaches = (end[:, None] <= points).astype(float)
        else:
            end = np.delete(points, layout.reference)
            start = np.full(len(end), layout.reference)
            reaches = (end[:, None] == points).astype(float)
        if axis.numeric:
            touches = np.eye(len(end))
            accumulate = np.array([np.interp(axis.edges, layout.values, row) for row in reaches])
            accumulate -= accumulate[:, [axis.reference]]
        else:
            touches = ((points[:, None] == start) | (points[:, None] == end)).astype(float)
            accumulate = np.zeros((len(end), axis.size))
            accumulate[:, layout.kept] = reaches - reaches[:, [layout.reference]]
        return cls(layout, start, end, touches, accumulate)

    @property
    def n_cells(self) -> int:
        return len(self.touches)

    @property
    def gaps(self) -> Floats:
        """Return NaN at each level without rows, and 0 at every other point."""
        axis = self.layout.axis
        return np.where(axis.numeric | np.isin(np.arange(axis.size), self.layout.kept), 0.0, np.nan)

    def cells(self, column: Floats) -> Ints:
        """Return each row's cell. It is -1 for a row that is missing, or off the axis."""
        values = self.layout.values
        return bin_of(values, column) - 1 if self.layout.axis.numeric else level_of(values, column)

    def upper_shares(self, column: Floats, cells: Ints) -> Floats:
        """Return the share of each row's mass that goes to its bin's upper edge."""
        if not self.layout.axis.numeric:
            return np.zeros(len(cells))
        edges = self.layout.values
        return np.where(cells < 0, 0.0, (column - edges[:-1][cells]) / np.diff(edges)[cells])

    @cached_property
    def mass_terms(self) -> tuple[Floats, Floats]:
        """Return two matrices, cells x points, that give a row's masses.

        The masses are the first, plus the row's upper share times the second.
        """
        at_point = np.eye(self.layout.axis.size)[self.layout.kept]
        if self.layout.axis.numeric:
            return at_point[:-1], np.diff(at_point, axis=0)
        return at_point, np.zeros_like(at_point)

    def masses(self, column: Floats, cells: Ints) -> Floats:
        """Return each row's masses, as rows x points."""
        lower, rise = self.mass_terms
        shares = self.upper_shares(column, cells)[:, None]
        return np.asarray((lower[cells] + shares * rise[cells]) * (cells >= 0)[:, None])

    def sampling_influence(
        self,
        column: Floats,
        weights: Floats,
        *,
        deviations: Floats,
        cell_weights: Floats,
        mass: Floats,
        from_level: Floats,
    ) -> Floats:
        """Return each row's influence on a fixed function's curve, masses and level, side by side.

        A step is a weighted mean, so a row moves it by its weight times its local effect less the
        step's, over the step's weight. `deviations` holds those differences, as rows x steps.
        `from_level` is each row's outcome, or prediction, less the level.
        `cell_weights` and `mass` are those of the whole sample, of which these rows may be a part.
        """
        cells = self.cells(column)
        counted = np.where(cells >= 0, weights, 0.0)[:, None]
        on_steps = counted * self.touches[cells] * deviations / (cell_weights @ self.touches)
        on_masses = counted * (self.masses(column, cells) - mass) / cell_weights.sum()
        on_level = counted * from_level[:, None] / cell_weights.sum()
        return np.hstack([on_steps @ self.accumulate, on_masses, on_level])
