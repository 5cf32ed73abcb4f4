"""Laying the grid of an analysis: one axis for each feature, shared by all its samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from alescore.ale.tally import Tally, pool, tally
from alescore.base.arrays import Floats
from alescore.base.coverage import Apart
from alescore.base.grid import Axis, Grid
from alescore.base.options import Options
from alescore.data.table import Rows, Table
from alescore.grid.features import Features
from alescore.grid.linked import apart_in
from alescore.grid.placing import Placement, place_feature, place_on
from alescore.grid.ruler import Similarity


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
