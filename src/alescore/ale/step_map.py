"""A curve as a linear map of its rows' local effects, for estimates that need no refit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alescore.ale.steps import Layout, bin_of, end_weights, level_of
from alescore.base.arrays import Floats, Ints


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

    def masses(self, column: Floats, weights: Floats) -> Floats:
        """Return the weight that these rows put on each point."""
        cells = self.cells(column)
        lower, rise = self.mass_terms
        whole, upper = (
            np.bincount(cells + 1, amounts, self.n_cells + 1)[1:]
            for amounts in (weights, weights * self.upper_shares(column, cells))
        )
        return np.asarray(whole @ lower + upper @ rise)

    @cached_property
    def end_weights(self) -> tuple[Floats, ...]:
        """Return the weights that give a curve's `base` and `top` from the steps, each as steps x points."""
        return tuple(weights[self.end] for weights in end_weights(self.layout))
