"""Asking a model about two features at once."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alescore.ale.steps import bin_of, level_of
from alescore.ale.surfaces import Surface, level_surface, numeric_surface
from alescore.ale.tally import tally
from alescore.base.arrays import Floats, Ints
from alescore.base.errors import AlescoreError
from alescore.base.grid import Axis
from alescore.base.options import Options
from alescore.effects.subject import Subject
from alescore.grid.placing import place_feature, similarity_in

_MOST_CELLS = 250_000


class NoSurface(AlescoreError):
    """A pair for which second-order ALE is not defined."""


class _Side(NamedTuple):
    axis: Axis  # only the points that the pair's rows support
    values: Floats

    @property
    def by_level(self) -> bool:
        """Return two levels behave as two edges, with one bin between them."""
        return not self.axis.numeric and self.axis.size > 2

    @property
    def edges(self) -> Floats:
        return self.values if self.axis.numeric else np.arange(2.0)

    def place(self, column: Floats) -> Ints:
        """Return each row's bin or level; -1 if it has none."""
        if self.axis.numeric:
            return bin_of(self.values, column) - 1
        level = level_of(self.values, column)
        return level if self.by_level else np.minimum(level, 0)


def pair_options(subject: Subject, features: Sequence[str]) -> Options:
    """Return a surface accumulates along its levels, so nominal ones go in order of similarity."""
    options = subject.options
    categories = dict(options.categories)
    for name in features:
        column = subject.table.column(name)
        unordered = column.levels is not None and not column.ordered
        if categories.get(name, "nominal" if unordered else None) == "nominal":
            categories[name] = "similarity"
    grid = {n: a for n, a in options.grid.items() if not isinstance(a, Axis) or a.chained}
    return dataclasses.replace(options, categories=categories, grid=grid, at={}, reference={})


def _side(subject: Subject, name: str, options: Options) -> _Side:
    table = subject.table
    rows = subject.rows
    counted = tally(table.values(name, rows), subject.weights_of(rows))
    similarity = similarity_in(table, subject.weights, rows)
    layout = place_feature(table.column(name), [counted], options, similarity)[1][0].layout(table)
    if layout is None:
        raise NoSurface(f"{name!r} does not vary in the rows that have both features.")
    axis = layout.axis
    edges, levels = (
        tuple(p[i] for i in layout.kept) if p else () for p in (axis.edges, axis.levels)
    )
    return _Side(Axis(name, axis.kind, edges, levels), layout.values)


def surface_of(subject: Subject, a: str, b: str, options: Options) -> Surface:
    """Return two features' second-order effect, over the rows that have both."""
    table = subject.table
    both = ~np.isnan(table.values(a, subject.rows) + table.values(b, subject.rows))
    subject = subject.on(subject.rows[both])
    first = _side(subject, a, options)
    second = _side(subject, b, options)
    if first.by_level and second.by_level:
        raise NoSurface(
            f"{a!r} and {b!r} both have more than two levels. Give one of them numbers, or two levels."
        )
    if first.axis.size * second.axis.size > _MOST_CELLS:
        raise NoSurface(f"A surface has at most {_MOST_CELLS:,} points. Use fewer `bins`.")
    if not second.by_level:
        return _surface(subject, first, second)
    turned = _surface(subject, second, first)
    return Surface(
        a=turned.b,
        b=turned.a,
        effect=turned.effect.T,
        n_rows=turned.n_rows.T,
        strength=turned.strength,
    )


def _double_differences(
    subject: Subject, rows: Ints, sides: tuple[_Side, _Side], cells: tuple[Ints, Ints]
) -> Floats:
    table = subject.table
    positions = np.arange(4 * len(rows))
    edits = {
        table.position(side.axis.feature): (
            positions,
            side.values[np.add.outer(corners, cell).ravel()],
        )
        for side, cell, corners in zip(sides, cells, ([0, 0, 1, 1], [0, 1, 0, 1]), strict=True)
    }
    corner = subject.predict(np.tile(rows, 4), edits).reshape(4, -1)
    return np.asarray((corner[3] - corner[2]) - (corner[1] - corner[0]))


def _surface(subject: Subject, first: _Side, second: _Side) -> Surface:
    """Average the four-corner differences in each cell, and accumulate them into a surface."""
    shape = first.axis.size, second.axis.size - 1

    def sum_batch(rows: Ints) -> Floats:
        """Summed double differences, weights and rows, by cell."""
        i, j = (s.place(subject.table.values(s.axis.feature, rows)) for s in (first, second))
        inside = (i >= 0) & (j >= 0)
        rows = rows[inside]
        i = i[inside]
        j = j[inside]
        weights = np.ones(len(rows)) if subject.weights is None else subject.weights[rows]
        sums = np.zeros((3, *shape))
        np.add.at(sums[1], (i, j), weights)
        np.add.at(sums[2], (i, j), 1)
        # A row at a level serves the pair of levels below it and the pair above.
        for cell in (i - 1, i) if first.by_level else (i,):
            if (real := (cell >= 0) & (cell < shape[0] - 1)).any():
                cells = cell[real], j[real]
                effects = _double_differences(subject, rows[real], (first, second), cells)
                np.add.at(sums[0], cells, effects * weights[real])
        return sums

    total, weight, count = sum(subject.each_batch(sum_batch), np.zeros((3, *shape)))
    if not count.any():
        raise NoSurface("No row lies inside the ranges of both features.")
    n_rows = np.full((shape[0], shape[1] + 1), np.nan)
    if first.by_level:
        effect, strength = level_surface(total[:-1], weight, second.edges)
        n_rows[:, 1:] = count
    else:
        effect, strength = numeric_surface(total[:-1], weight[:-1], first.edges, second.edges)
        n_rows[1:, 1:] = count[:-1]
    return Surface(a=first.axis, b=second.axis, effect=effect, n_rows=n_rows, strength=strength)
