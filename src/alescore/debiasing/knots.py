"""The splines' knots. All groups share them, or a finer spline in a larger group would fake a change."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from alescore.ale.edges import lay_edges
from alescore.ale.tally import pool, tally
from alescore.core.arrays import Floats, Ints
from alescore.core.errors import AlescoreError
from alescore.data.table import Table
from alescore.debiasing.regression import of_whole_clusters
from alescore.grid.placing import Placement

_LEAST_DF, _MOST_DF = 4, 24
_ROWS_FOR_A_TERM, _LEAST_ROWS_FOR_A_TERM = 4, 2
MOST_TERMS = 3_000


class Planned(NamedTuple):
    """One group's rows and axes."""

    name: str
    table: Table
    weights: Floats
    cluster: Ints | None
    placements: Sequence[Placement]


def _usual_df(count: int) -> int:
    return int(np.clip(round(math.sqrt(count) / 4), _LEAST_DF, _MOST_DF))


def _terms(sizes: Iterable[tuple[bool, int]], df: int) -> int:
    return 1 + sum(
        min(df, distinct - 1) if numeric else distinct - 1 for numeric, distinct in sizes
    )


def _affordable(sizes: Sequence[tuple[bool, int]], count: int) -> int:
    """The degrees of freedom that leave enough rows, or clusters, for each term."""
    most = min(count / _ROWS_FOR_A_TERM, MOST_TERMS)
    return next((df for df in range(_usual_df(count), 1, -1) if _terms(sizes, df) <= most), 1)


def _degrees(group: Planned) -> tuple[dict[str, int], bool]:
    """Each numeric feature's, and whether rows were too few for the usual number."""
    table, n_rows = group.table, group.table.n_rows
    axes = [placed.axis for placed in group.placements if placed.axis.feature in table.names]
    sizes = {a.feature: (a.numeric, len(np.unique(table.as_given(a.feature)))) for a in axes}
    if (least := _terms(sizes.values(), 1)) > min(n_rows / _LEAST_ROWS_FOR_A_TERM, MOST_TERMS):
        raise AlescoreError(
            f"`debias` needs {_LEAST_ROWS_FOR_A_TERM} rows for each term, and takes "
            f"{MOST_TERMS:,} terms at most. "
            f"With straight lines alone, {group.name} has {least:,} terms for {n_rows:,} rows. "
            "Use fewer features, or merge levels or groups."
        )
    df = _affordable(list(sizes.values()), n_rows)
    degrees = {axis.feature: df for axis in axes if axis.numeric}
    if group.cluster is not None:
        whole = [name for name in sizes if of_whole_clusters(table.values(name), group.cluster)]
        coarse = _affordable([sizes[name] for name in whole], len(np.unique(group.cluster)))
        degrees |= {name: min(df, coarse) for name in whole if name in degrees}
    return degrees, df < _usual_df(n_rows)


def shared_knots(groups: Sequence[Planned]) -> tuple[list[dict[str, Floats]], int, bool]:
    """Each group's knots; the most degrees of freedom of any spline; and whether that was cut down."""
    degrees, cut = zip(*map(_degrees, groups), strict=True)
    knots: list[dict[str, Floats]] = [{} for _ in groups]
    for i, name in enumerate(placed.axis.feature for placed in groups[0].placements):
        having = [g for g, own in enumerate(degrees) if name in own]
        for axis in dict.fromkeys(groups[g].placements[i].axis for g in having):
            same = [g for g in having if groups[g].placements[i].axis == axis]
            rows = pool([tally(groups[g].table.values(name), groups[g].weights) for g in same])
            laid = np.array(axis.edges)
            if axis.size > 1 and len(inside := rows.within(axis.edges[0], axis.edges[-1])):
                df = min(degrees[g][name] for g in having)
                laid = np.union1d(laid[[0, -1]], lay_edges(inside, df)[1:-1])
            for g in same:
                knots[g][name] = laid
    most = min((max(own.values(), default=0) for own in degrees), default=0)
    return knots, most, any(cut) and most > 0
