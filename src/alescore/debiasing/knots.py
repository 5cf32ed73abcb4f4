"""The splines' knots. Groups share them, or a finer spline in a larger group would fake a change."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from alescore.ale.edges import lay_edges
from alescore.ale.tally import Tally, pool, tally
from alescore.core.arrays import Floats, Ints
from alescore.core.grid import Axis
from alescore.data.table import Table
from alescore.debiasing.sample import varies_only_between_clusters

USUAL_LEAST_DF = 4
_MOST_DF = 24
_ROWS_FOR_A_TERM = 4
LEAST_ROWS_FOR_A_TERM = 2
MOST_TERMS = 3_000
_ROWS_AROUND_A_KNOT = 10  # on each side, or one row would be fitted exactly


@dataclass(frozen=True)
class GroupRows:
    """What the choice of knots needs to know of one group."""

    table: Table
    weights: Floats
    cluster: Ints | None
    axes: Sequence[Axis]

    def sizes(self) -> dict[str, tuple[bool, int]]:
        """Return whether each feature is numeric, and its number of distinct values."""
        return {
            axis.feature: (axis.numeric, len(np.unique(self.table.as_given(axis.feature))))
            for axis in self.axes
            if axis.feature in self.table.names
        }


@dataclass(frozen=True)
class Splines:
    """One group's splines.

    Attributes
    ----------
    df : int
        The most degrees of freedom that any of them has.
    simpler : frozenset of str
        The features whose splines are simpler than those that the other groups share.
    """

    knots: dict[str, Floats]
    df: int
    simpler: frozenset[str]


def count_terms(sizes: Iterable[tuple[bool, int]], df: int) -> int:
    """Return the number of main-effect columns, with a constant and splines of this size."""
    return 1 + sum(min(df, count - 1) if numeric else count - 1 for numeric, count in sizes)


def _affordable_df(sizes: Sequence[tuple[bool, int]], n_units: int) -> int:
    """Return sqrt(n) / 4 within its bounds, or fewer if a term would lack rows or clusters."""
    df = int(np.clip(round(math.sqrt(n_units) / 4), USUAL_LEAST_DF, _MOST_DF))
    while df > 1 and count_terms(sizes, df) > min(n_units / _ROWS_FOR_A_TERM, MOST_TERMS):
        df -= 1
    return df


def _own_degrees(group: GroupRows) -> dict[str, int] | None:
    """Return the degrees of freedom of each spline, or None if even straight lines are too many."""
    sizes = group.sizes()
    n_rows = group.table.n_rows
    if count_terms(sizes.values(), 1) > min(n_rows / LEAST_ROWS_FOR_A_TERM, MOST_TERMS):
        return None
    df = _affordable_df(list(sizes.values()), n_rows)
    degrees = {axis.feature: df for axis in group.axes if axis.numeric}
    if group.cluster is not None:
        of_clusters = [
            name
            for name in sizes
            if varies_only_between_clusters(group.table.values(name), group.cluster)
        ]
        n_clusters = len(np.unique(group.cluster))
        coarse = _affordable_df([sizes[name] for name in of_clusters], n_clusters)
        degrees |= {name: min(df, coarse) for name in of_clusters if name in degrees}
    return degrees


def _too_small_to_set(n_rows: int, df: int, best_df: int) -> bool:
    """Tell whether a group would force the others into splines far simpler than they can afford."""
    if df < USUAL_LEAST_DF:
        return df < best_df
    return math.sqrt(n_rows) / 4 < USUAL_LEAST_DF and best_df >= 2 * USUAL_LEAST_DF


def _knots_on(axis: Axis, pooled: Tally, own: Tally, df: int) -> Floats:
    """Return quantiles of the pooled rows, less those around which a group has too few of its own."""
    if axis.size < 2:
        return np.array(axis.edges)
    inside = pooled.within(axis.edges[0], axis.edges[-1])
    rows_before = np.cumsum(np.append(0, own.counts))
    knots = [axis.edges[0]]
    for knot in lay_edges(inside, df)[1:-1] if len(inside) else ():
        below = rows_before[np.searchsorted(own.values, knot, "left")]
        through = rows_before[np.searchsorted(own.values, knot, "right")]
        since_last = through - rows_before[np.searchsorted(own.values, knots[-1], "right")]
        if min(below, since_last, rows_before[-1] - through) >= _ROWS_AROUND_A_KNOT:
            knots.append(knot)
    return np.array([*knots, axis.edges[-1]])


def plan_splines(groups: Sequence[GroupRows]) -> list[Splines | None]:
    """Return each group's splines, or None for a group that has too few rows for any.

    The groups share the knots of the smallest, except that a very small one gets simpler splines of
    its own.
    """
    degrees = {g: own for g, group in enumerate(groups) if (own := _own_degrees(group)) is not None}
    most = {g: max(own.values(), default=0) for g, own in degrees.items()}
    setters = [
        g
        for g in degrees
        if not _too_small_to_set(groups[g].table.n_rows, most[g], max(most.values()))
    ]
    knots: dict[int, dict[str, Floats]] = {g: {} for g in degrees}
    used_df: dict[int, list[int]] = {g: [] for g in degrees}
    simpler: dict[int, set[str]] = {g: set() for g in degrees}
    for position, name in enumerate(axis.feature for axis in groups[0].axes):
        having = [g for g in degrees if name in degrees[g]]
        if not having:
            continue
        tallies = {g: tally(np.empty(0)) for g in having}
        for g in having:
            if name in groups[g].table.names:
                tallies[g] = tally(groups[g].table.values(name), groups[g].weights)
        shared_df = min((degrees[g][name] for g in having if g in setters), default=_MOST_DF)
        for axis in dict.fromkeys(groups[g].axes[position] for g in having):
            on_axis = [g for g in having if groups[g].axes[position] == axis]
            pooled = pool([tallies[g] for g in on_axis])
            for g in on_axis:
                df = min(degrees[g][name], shared_df)
                knots[g][name] = _knots_on(axis, pooled, tallies[g], df)
                used_df[g].append(df)
                if df < min(shared_df, len(pooled) - 1):
                    simpler[g].add(name)
    return [
        Splines(knots[g], max(used_df[g], default=0), frozenset(simpler[g]))
        if g in degrees
        else None
        for g in range(len(groups))
    ]
