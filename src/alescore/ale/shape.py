"""Signs, in a curve or its rows, that a single number would mislead."""

from collections.abc import Sequence

import numpy as np

from alescore.ale.edges import STRETCHED_END
from alescore.base.arrays import Bools, Floats
from alescore.base.coverage import Coverage
from alescore.base.grid import Axis

THIN_ROWS = 20
THIN_CLUSTERS = 10
_REVERSAL_SHARE = 0.25
_WIDE_BIN = 2.0  # times the median bin
_BENT = 1 / 3  # of the steeper of two neighbouring slopes
_TAIL_SHARE = 0.15
_PURE_LEVEL_ROWS = 5


def _largest_rise(effect: Floats) -> tuple[int, int]:
    end = int(np.argmax(effect - np.minimum.accumulate(effect)))
    return int(np.argmin(effect[: end + 1])), end


def reversal(axis: Axis, effect: Floats, material: float) -> tuple[int, int] | None:
    """Return the ends of the lesser of the largest rise and the largest fall, if that is material."""
    if axis.kind == "nominal":
        return None
    present = np.flatnonzero(np.isfinite(effect))
    effect = effect[present]
    moves = [_largest_rise(effect), _largest_rise(-effect)]
    sizes = [abs(effect[end] - effect[start]) for start, end in moves]
    start, end = present[list(moves[int(np.argmin(sizes))])]
    return (start, end) if min(sizes) > max(_REVERSAL_SHARE * max(sizes), material) else None


def heavy_tail(axis: Axis, effect: Floats, place: int, material: float) -> bool:
    """Return an end bin, far wider than the inner bins together, carries much of MUA."""
    if not axis.numeric or axis.size < 4:
        return False
    widths = np.diff(axis.edges)
    steps = np.abs(np.diff(effect))
    return any(
        widths[end] > STRETCHED_END * widths[1:-1].sum()
        and steps[end] > max(_TAIL_SHARE * abs(effect[place]), material)
        for end in (0, len(widths) - 1)
        if min(place, axis.reference) <= end < max(place, axis.reference)
    )


def in_wide_bin(edges: Sequence[float], value: float) -> bool:
    """Tell whether a value lies strictly inside a bin that is far wider than most."""
    if value in edges or not edges[0] < value < edges[-1]:
        return False
    widths = np.diff(edges)
    return bool(widths[np.searchsorted(edges, value) - 1] > _WIDE_BIN * np.median(widths))


def chord_misleads(axis: Axis, effect: Floats, value: float, material: float) -> bool:
    """Tell whether a value lies in a wide bin whose slope differs much from a neighbour's.

    The curve then bends, or steps, somewhere inside, and its chord says nothing of where.
    """
    if not in_wide_bin(axis.edges, value):
        return False
    widths = np.diff(axis.edges)
    slopes = np.diff(effect) / widths
    own = int(np.searchsorted(axis.edges, value)) - 1
    neighbours = slopes[[k for k in (own - 1, own + 1) if 0 <= k < len(slopes)]]
    bends = np.abs(slopes[own] - neighbours)
    steeper = np.maximum(abs(slopes[own]), np.abs(neighbours))
    return bool(((bends > _BENT * steeper) & (bends * widths[own] > material)).any())


def thin(axis: Axis, coverage: Coverage, *places: int) -> bool:
    """Few rows, or few clusters, stand behind one of these points."""
    cells = [max(place - 1, 0) if axis.numeric else place for place in places]
    return any(
        coverage.support[cell] < THIN_ROWS or cell in coverage.few_clusters for cell in cells
    )


def separates(column: Floats, positive: Bools, *, numeric: bool) -> bool:
    """Return some threshold, or some level, predicts the target perfectly."""
    present = ~np.isnan(column)
    ones = column[present & positive]
    zeros = column[present & ~positive]
    if numeric:
        return not (len(ones) and len(zeros)) or bool(
            ones.min() >= zeros.max() or zeros.min() >= ones.max()
        )
    levels, counts = np.unique(column[present], return_counts=True)
    pure = np.isin(levels, ones) != np.isin(levels, zeros)
    return bool((pure & (counts >= _PURE_LEVEL_ROWS)).any())
