"""A curve as a linear map of its rows' local effects, for estimates that need no refit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alescore.ale.steps import Layout, bin_of, level_of
from alescore.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Ledger:
    """Each row lies in one cell, a bin or a level. A step is the mean over the cells that it touches."""

    layout: Layout
    start: Ints  # of each step, among the layout's points
    end: Ints
    touches: Floats  # cells x steps
    accumulate: Floats  # steps x the axis's points; 0 at a level without rows

    @classmethod
    def of(cls, layout: Layout) -> "Ledger":
        axis, points = layout.axis, np.arange(len(layout.kept))
        end = points[1:] if axis.chained else np.delete(points, layout.reference)
        start = end - 1 if axis.chained else np.full(len(end), layout.reference)
        effect = (end[:, None] <= points if axis.chained else end[:, None] == points).astype(float)
        if axis.numeric:
            spread = np.array([np.interp(axis.edges, layout.values, row) for row in effect])
            return cls(layout, start, end, np.eye(len(end)), spread)
        spread = np.zeros((len(end), axis.size))
        spread[:, layout.kept] = effect - effect[:, [layout.reference]]
        return cls(
            layout,
            start,
            end,
            1.0 * ((points[:, None] == start) | (points[:, None] == end)),
            spread,
        )

    @property
    def gaps(self) -> Floats:
        """NaN at each level without rows, and 0 elsewhere."""
        axis = self.layout.axis
        return np.where(axis.numeric | np.isin(np.arange(axis.size), self.layout.kept), 0.0, np.nan)

    def cells(self, column: Floats) -> Ints:
        """-1 for a row that is missing, or off the axis."""
        values = self.layout.values
        return bin_of(values, column) - 1 if self.layout.axis.numeric else level_of(values, column)

    def upper_shares(self, column: Floats, cells: Ints) -> Floats:
        """Of each row's mass, the share that goes to its bin's upper edge. A level has no edges."""
        if not self.layout.axis.numeric:
            return np.zeros(len(cells))
        edges = self.layout.values
        return np.where(cells < 0, 0.0, (column - edges[:-1][cells]) / np.diff(edges)[cells])

    @cached_property
    def mass_terms(self) -> tuple[Floats, Floats]:
        """Cells x points: a row's masses are the first, plus its upper share times the second."""
        at = np.eye(self.layout.axis.size)[self.layout.kept]
        return (at[:-1], np.diff(at, axis=0)) if self.layout.axis.numeric else (at, 0 * at)

    def masses(self, column: Floats, cells: Ints) -> Floats:
        """Rows x points."""
        lower, rise = self.mass_terms
        shares = self.upper_shares(column, cells)[:, None]
        return np.asarray((lower[cells] + shares * rise[cells]) * (cells >= 0)[:, None])
