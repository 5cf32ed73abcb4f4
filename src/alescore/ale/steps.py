"""Each row's steps along a feature, the sums of their local effects, and the curve as a linear map of them.

Step k is the one that arrives at point k: from the edge or level before it, or, for a nominal
feature, from the reference.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from alescore.base.arrays import Floats, Ints
from alescore.base.grid import Axis

UNCHANGED = -1
_FEW = 32  # so many comparisons beat a binary search's mispredicted branches


@dataclass(frozen=True)
class Layout:
    """The points of an axis that some rows support."""

    axis: Axis
    kept: Ints  # positions on the axis
    values: Floats  # those points, as the column stores them

    @cached_property
    def reference(self) -> int:
        return int(np.searchsorted(self.kept, self.axis.reference))


def end_weights(layout: Layout) -> tuple[Floats, Floats, Floats]:
    """Return the weights that give a curve's `base` and `top`, each as the layout's points x the axis's.

    Both take the first of the steps' mean starts. They add the second, or the third, of the steps' mean
    effects. A step across a lost edge is cut in proportion.
    """
    axis = layout.axis
    of_starts = np.eye(axis.size)[layout.kept]
    to_base = np.zeros_like(of_starts)
    to_top = of_starts.copy()
    if axis.numeric and len(layout.kept) < axis.size:
        ends = np.arange(1, axis.size)
        step = np.searchsorted(layout.kept, ends)
        of_starts[step, ends] = 1
        widths = np.diff(layout.values)[step - 1]
        to_base[step, ends] = (np.array(axis.edges[:-1]) - layout.values[step - 1]) / widths
        to_top[step, ends] = (np.array(axis.edges[1:]) - layout.values[step - 1]) / widths
    return of_starts, to_base, to_top


def supported_edges(rows_per_bin: Floats) -> Ints:
    """Return the positions of the edges that remain when empty bins are merged.

    An empty bin joins the next one; empty bins at the top join the one before.
    """
    upper = np.flatnonzero(rows_per_bin) + 1
    return np.concatenate([[0], upper[:-1], [len(rows_per_bin)]])


@dataclass(frozen=True)
class StepSums:
    """What a set of rows says about each step. Sums of disjoint sets add."""

    weight: Floats
    total: Floats
    start: Floats  # the weighted sum of the rows' predictions where the step starts
    squares: Floats  # about the mean: raw squares would cancel to noise in an additive model
    mass: Floats
    predicted: float  # the weighted sum of the own predictions of the rows on the curve

    @property
    def mean(self) -> Floats:
        return self.total / np.where(self.weight > 0, self.weight, 1.0)

    @property
    def mean_start(self) -> Floats:
        return self.start / np.where(self.weight > 0, self.weight, 1.0)

    def __add__(self, other: "StepSums") -> "StepSums":
        weight = self.weight + other.weight
        between = self.weight * other.weight / np.where(weight > 0, weight, 1.0)
        return StepSums(
            weight,
            self.total + other.total,
            self.start + other.start,
            self.squares + other.squares + between * (self.mean - other.mean) ** 2,
            self.mass + other.mass,
            self.predicted + other.predicted,
        )

    def or_else(self, other: "StepSums") -> "StepSums":
        """Take the steps that have no rows here from other rows, which add no mass."""
        own = self.weight > 0
        stand_in = 1e-12  # a weight that gives the step a mean and no say in anything else
        return StepSums(
            np.where(own, self.weight, other.weight * stand_in),
            np.where(own, self.total, other.total * stand_in),
            np.where(own, self.start, other.start * stand_in),
            np.where(own, self.squares, other.squares * stand_in),
            self.mass,
            self.predicted,
        )


def _totals(step: Ints, amounts: Floats | None, size: int) -> Floats:
    return np.bincount(step, amounts, size).astype(float, copy=False)


def _weighted(values: Floats, weights: Floats | None) -> Floats:
    return values if weights is None else values * weights


def _moments(
    step: Ints, effects: Floats, weights: Floats | None, size: int
) -> tuple[Floats, Floats, Floats]:
    weight = _totals(step, weights, size)
    total = _totals(step, _weighted(effects, weights), size)
    deviation = effects - (total / np.where(weight > 0, weight, 1.0)).take(step)
    return weight, total, _totals(step, _weighted(deviation * deviation, weights), size)


def bin_of(edges: Floats, column: Floats) -> Ints:
    """Return each row's bin, counted from 1; 0 when it is missing or out of range."""
    if len(edges) <= _FEW:
        step = (column > edges[1:-1, None]).sum(axis=0, dtype=np.uint8)
    else:
        step = np.searchsorted(edges[1:-1], column)
    step += 1
    step *= (column >= edges[0]) & (column <= edges[-1])
    return np.asarray(step, dtype=np.intp)


def level_of(values: Floats, column: Floats) -> Ints:
    """Return each row's position among the values; -1 when it is missing or another level."""
    if len(values) <= _FEW:
        numbers = np.arange(1, len(values) + 1, dtype=np.uint8)[:, None]
        number = ((column == values[:, None]) * numbers).sum(axis=0, dtype=np.uint8)
        return np.asarray(number, dtype=np.intp) - 1
    order = np.argsort(values)
    nearest = order.take(np.searchsorted(values[order], column), mode="clip")
    return np.where(values.take(nearest) == column, nearest, -1)


class Local(NamedTuple):
    """The local effects of some rows. Each array is replacements x rows."""

    step: Ints  # it is -1 where a replacement leaves the row alone
    effect: Floats
    start: Floats  # the prediction where the step starts


class NumericSteps:
    """Each row moves to the two edges of its bin."""

    def __init__(self, layout: Layout, column: Floats) -> None:
        self._edges = layout.values
        self._column = column
        self._step = bin_of(self._edges, column)
        self.picks: Ints = self._step + np.array([[-1], [0]])
        self.picks[1, self._step == 0] = UNCHANGED

    def local(self, base: Floats, moved: Floats) -> Local:
        return Local(self.picks[1:], (moved[1] - moved[0])[None], moved[:1])

    def off_chord(self, own: Floats, moved: Floats) -> Floats:
        """Return how far each row's prediction lies from the straight line between its bin's edges."""
        lower = self._edges.take(self._step - 1)
        upper = self._edges.take(self._step)
        along = (self._column - lower) / (upper - lower)
        chord = moved[0] + along * (moved[1] - moved[0])
        return np.where(self._step > 0, own - chord, 0.0)

    def sums(self, base: Floats, moved: Floats, weights: Floats | None, own: Floats) -> StepSums:
        """Return the sums of the local effects, and of the rows' `own` predictions."""
        edges = self._edges
        step = self._step
        size = len(self._edges)
        weight, total, squares = _moments(step, moved[1] - moved[0], weights, size)
        above = _totals(step, _weighted(self._column - edges.take(self.picks[0]), weights), size)
        start = _totals(step, _weighted(moved[0], weights), size)
        weight[0] = total[0] = start[0] = squares[0] = 0.0  # the rows left out
        upper_mass = above[1:] / (edges[1:] - edges[:-1])
        mass = np.zeros(size)
        mass[1:] += upper_mass
        mass[:-1] += weight[1:] - upper_mass
        predicted = float(_weighted(own, weights) @ (step > 0))
        return StepSums(weight, total, start, squares, np.maximum(mass, 0), predicted)


class LevelSteps:
    """Each row moves to the other end of every step that touches its level."""

    def __init__(self, layout: Layout, column: Floats) -> None:
        self._layout = layout
        self._level = level_of(layout.values, column)
        # The spare last column serves the rows at level -1.
        moves = _moves(layout)
        self._moves = np.column_stack([moves, np.full(len(moves), UNCHANGED)])
        self.picks: Ints = self._moves.take(self._level, axis=1)

    def local(self, base: Floats, moved: Floats) -> Local:
        there = self._moves
        here = np.arange(there.shape[1]) + np.zeros_like(there)
        forward = there > here if self._layout.axis.chained else here == self._layout.reference
        step = np.where(there == UNCHANGED, -1, np.where(forward, there, here))
        rising = forward.take(self._level, axis=1)
        effects = (moved - base) * (2.0 * rising - 1)
        return Local(step.take(self._level, axis=1), effects, np.where(rising, base, moved))

    def sums(self, base: Floats, moved: Floats, weights: Floats | None, own: Floats) -> StepSums:
        """Return the sums of the local effects, and of the rows' `own` predictions."""
        size = len(self._layout.kept)
        step, effects, starts = self.local(base, moved)
        repeated = None if weights is None else np.tile(weights, len(moved))
        # Rows that a replacement leaves alone go to a spare first step.
        moments = _moments(step.ravel() + 1, effects.ravel(), repeated, size + 1)
        weight, total, squares = (part[1:] for part in moments)
        start = _totals(step.ravel() + 1, _weighted(starts.ravel(), repeated), size + 1)[1:]
        mass = _totals(self._level + 1, weights, size + 1)[1:]
        predicted = float(_weighted(own, weights) @ (self._level >= 0))
        return StepSums(weight, total, start, squares, mass, predicted)


def _moves(layout: Layout) -> Ints:
    """Return, for each replacement and level, the level that its rows go to."""
    size = len(layout.kept)
    reference = layout.reference
    levels = np.arange(size)
    if size == 2:
        return levels[None, ::-1]
    if layout.axis.chained:
        return np.stack([levels - 1, np.where(levels + 1 < size, levels + 1, UNCHANGED)])
    moves = np.full((size - 1, size), UNCHANGED)
    moves[0] = reference
    moves[:, reference] = np.delete(levels, reference)
    return moves


def steps_of(layout: Layout, column: Floats) -> NumericSteps | LevelSteps:
    return NumericSteps(layout, column) if layout.axis.numeric else LevelSteps(layout, column)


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

    def rows_by_cell(self, cells: Ints) -> list[Ints]:
        """Return the rows that lie in each cell, in their order."""
        order = np.argsort(cells.astype(np.min_scalar_type(-self.n_cells)), kind="stable")
        bounds = np.cumsum(np.bincount(cells + 1, minlength=self.n_cells + 1))
        return [order[start:stop] for start, stop in pairwise(bounds)]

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

    @cached_property
    def end_weights(self) -> tuple[Floats, ...]:
        """Return the weights that give a curve's `base` and `top` from the steps, each as steps x points."""
        return tuple(weights[self.end] for weights in end_weights(self.layout))
