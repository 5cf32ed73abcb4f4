"""Laying one axis for each feature, and placing each sample's rows on it."""

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from alescore.ale.edges import bin_totals
from alescore.ale.similarity import similarity_order
from alescore.ale.steps import Layout, level_of, supported_edges
from alescore.ale.tally import Tally, pool, tally
from alescore.base.arrays import Floats, Ints
from alescore.base.coverage import Apart, Coverage
from alescore.base.grid import Axis, Grid
from alescore.base.options import Options
from alescore.base.text import short_number
from alescore.data.table import Column, Rows, Table
from alescore.grid.features import Features
from alescore.grid.linked import apart_in
from alescore.grid.ruler import Similarity, lay_axis, own_axis, share_left_out

_NARROW = 0.1
_MOSTLY = 0.5


@dataclass(frozen=True)
class Placement:
    axis: Axis
    coverage: Coverage
    kept: Ints | None  # the points that rows support; None when there can be no curve

    def layout(self, table: Table) -> Layout | None:
        if self.kept is None:
            return None
        axis = self.axis
        values = (
            np.array(axis.edges) if axis.numeric else table.column(axis.feature).stored(axis.levels)
        )
        return Layout(axis, self.kept, values[self.kept])

    def described(self, apart: tuple[Apart, ...], linked: Collection[str] = ()) -> "Placement":
        """Return the placement with what lies off the curve.

        A tally takes special codes for missing, so here they are counted as outside.
        """
        coverage = self.coverage
        coded = sum(one.n_rows for one in apart[1:])
        mostly = coverage.n_missing > _MOSTLY * (
            coverage.n_missing + coverage.n_rows + coverage.n_outside
        )
        flags = {"linked": self.axis.feature in linked, "mostly-missing": mostly}
        coverage = replace(
            coverage.flagged(*(flag for flag in flags if flags[flag] and self.kept is not None)),
            n_missing=coverage.n_missing - coded,
            n_outside=coverage.n_outside + coded,
            apart=apart,
        )
        return replace(self, coverage=coverage)

    def also_on(self, other: "Placement") -> "Placement":
        """Return the placement for a model that is explained on other rows. A level must be in both."""
        if self.kept is None or other.kept is None:
            return replace(self, kept=None)
        kept = other.kept if self.axis.numeric else np.intersect1d(self.kept, other.kept)
        return replace(self, kept=kept if len(kept) > 1 else None)

    def flagged(self, *flags: str) -> "Placement":
        return dataclasses.replace(self, coverage=self.coverage.flagged(*flags))


def place_on(axis: Axis, column: Column, rows: Tally, min_cell: int = 1) -> Placement:
    """Return where the rows lie on the axis. A level with under `min_cell` of them counts as outside.

    `kept` is also None, with no flag, when the rows lack the reference.
    """
    kept: Ints | None = None
    if axis.numeric and axis.size > 1:
        inside = rows.within(axis.edges[0], axis.edges[-1])
        distinct = len(inside)
        support = bin_totals(np.array(axis.edges), inside.values, inside.counts)
        kept = supported_edges(support)
    elif axis.numeric:
        inside = rows.within(axis.edges[0], axis.edges[0]) if axis.size else rows
        distinct = min(len(rows), 1)
        support = np.array([inside.counts.sum()])
    else:
        support = np.zeros(axis.size)
        if axis.size:
            level = level_of(column.stored(axis.levels), rows.values)
            support[level[level >= 0]] = rows.counts[level >= 0]
            support[support < min_cell] = 0
        distinct = int(np.count_nonzero(support))
        kept = np.flatnonzero(support) if distinct and support[axis.reference] else None
    flags = {0: ("absent",), 1: ("constant",)}.get(1 if len(rows) == 1 else distinct, ())
    if flags and len(rows) > 1 and np.count_nonzero(rows.counts >= min_cell) < 2:
        flags = ("small-cells",)
    coverage = Coverage(support, rows.n_missing, int(rows.n_rows - support.sum()), flags)
    return Placement(axis, coverage, None if flags else kept)


def place_feature(
    column: Column,
    tallies: Sequence[Tally],
    options: Options,
    similarity: Similarity,
) -> tuple[Axis | None, list[Placement]]:
    """Return the shared axis, if there is one, and each group's placement."""
    shared = lay_axis(column, tallies, pool(tallies), options, similarity)
    placements = []
    for rows in tallies:
        placed = place_on(shared, column, rows, options.min_cell) if shared else None
        unusable = placed is None or (
            placed.kept is None
            and not placed.axis.numeric
            and np.count_nonzero(rows.counts >= options.min_cell) > 1
        )
        if placed is None or unusable:
            axis = own_axis(column, rows, options, similarity)
            placed = place_on(axis, column, rows, options.min_cell)
            placed = placed if placed.kept is None else placed.flagged("own-grid")
        elif placed.coverage.n_outside and _share_outside(placed, rows, options) > _NARROW:
            placed = placed.flagged("narrow-range")
        placements.append(placed)
    return shared, placements


def _share_outside(placed: Placement, rows: Tally, options: Options) -> float:
    if placed.axis.numeric:
        return share_left_out(rows, placed.axis.edges[0], placed.axis.edges[-1], options)
    return float(placed.coverage.n_outside / rows.counts.sum())


def levelled(placements: Sequence[Placement]) -> list[str]:
    """Return the features with more than two levels, which an encoder must not read as numbers."""
    return [
        placed.axis.feature for placed in placements if placed.axis.kind in ("ordinal", "nominal")
    ]


def tally_of(table: Table, name: str, weights: Floats | None, rows: Rows = slice(None)) -> Tally:
    return tally(table.values(name, rows), None if weights is None else weights[rows])


def similarity_in(table: Table, weights: Floats | None, rows: Rows = slice(None)) -> Similarity:
    def order(name: str, values: Floats) -> Ints:
        level = level_of(values, table.values(name, rows))
        others = (
            (table.values(other, rows), table.column(other).levels is None)
            for other in table.names
            if other != name
        )
        weight = np.ones(len(level)) if weights is None else weights[rows]
        return similarity_order(level, len(values), others, weight)

    return order


def range_cautions(axis: Axis) -> list[str]:
    if not axis.numeric or axis.at is None or axis.edges[0] <= axis.at <= axis.edges[-1]:
        return []
    return [
        f"UAS of {axis.feature!r} is missing: `at` is {axis.at_text}, outside its range of "
        f"{short_number(axis.edges[0])} to {short_number(axis.edges[-1])}."
    ]


class FeatureCounts(NamedTuple):
    """All that the grid needs to know of one feature in one sample."""

    tally: Tally
    apart: tuple[Apart, ...]


class FeatureGrid(NamedTuple):
    """A feature's shared axis, if it has one, and where each sample's rows lie."""

    axis: Axis | None
    placements: list[Placement]


def count_feature(table: Table, name: str, rows: Rows, weights: Floats | None) -> FeatureCounts:
    """Return a feature's counts in some rows. `weights` has an entry for each of those rows."""
    return FeatureCounts(
        tally(table.values(name, rows), weights), apart_in(table, name, rows, weights)
    )


def lay_feature(
    features: Features,
    name: str,
    counts: Sequence[FeatureCounts],
    *,
    options: Options,
    similarity: Similarity,
    n_copies: int = 1,
) -> FeatureGrid:
    """Return a feature's axis and placements.

    `counts` has an entry for each group, and within it for each of `n_copies` imputations. A group's
    imputations share its axis, and each has its own rows on it.
    """
    column = features.table.column(name)
    groups = []
    for start in range(0, len(counts), n_copies):
        rows = pool([one.tally for one in counts[start : start + n_copies]])
        if n_copies > 1:
            rows = replace(rows, weights=rows.weights / n_copies, counts=rows.counts / n_copies)
        groups.append(rows)
    axis, by_group = place_feature(column, groups, options, similarity)

    placements = []
    for position, own in enumerate(counts):
        placed = by_group[position // n_copies]
        if n_copies > 1:
            flags = placed.coverage.flags
            placed = place_on(placed.axis, column, own.tally, options.min_cell).flagged(*flags)
        placements.append(placed.described(own.apart, features.linked))
    return FeatureGrid(axis, placements)


def assemble(laid: Sequence[FeatureGrid]) -> tuple[Grid, list[tuple[Placement, ...]]]:
    """Return the grid, and each sample's placements."""
    axes = tuple(feature.axis for feature in laid if feature.axis)
    return Grid(axes), list(zip(*(feature.placements for feature in laid), strict=True))
