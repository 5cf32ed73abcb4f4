"""Reading a curve: at its peak, at any value, and the spread of its local effects."""

import numpy as np

from alescore.ale.curves import Curves
from alescore.base.arrays import Floats
from alescore.base.grid import Axis

# Engines agree to rounding error, so a tie must not hang on the last digit.
_TIE = 1e-9


def peak(effect: Floats) -> int | None:
    """Return the position at which a curve is largest in size. On a tie it is the first."""
    size = np.nan_to_num(np.abs(effect), nan=-1.0)
    if not len(size) or size.max() < 0:
        return None
    return int(np.argmax(size >= size.max() * (1 - _TIE)))


def read_at(axis: Axis, curves: Curves, at: float | None, *, nearest: bool = False) -> Floats:
    """Return each curve at a value, or at the position of a level. It is NaN outside the range."""
    effect = curves.effect
    if at is None or (axis.numeric and not axis.edges[0] <= at <= axis.edges[-1]):
        return np.full(len(effect), np.nan)
    if not axis.numeric:
        return effect[:, int(at)]
    if nearest or at in axis.edges:
        return effect[:, np.argmin(np.abs(np.array(axis.edges) - at))]
    end = int(np.searchsorted(axis.edges, at))
    low, high = axis.edges[end - 1 : end + 1]
    slope = (effect[:, end] - effect[:, end - 1]) / (high - low)
    inner, weights = curves.nodes.weights(low, high, at)
    return np.asarray(
        effect[:, end - 1] + slope * (at - low) + curves.bend[:, inner] @ weights[1:-1]
    )


def heterogeneity(axis: Axis, spread: Floats) -> float:
    """Return how far rows differ over the whole curve: the steps' spreads, accumulated as the steps are.

    A nominal feature's steps do not accumulate, so it gets the largest.
    """
    present = spread[np.isfinite(spread)]
    if not len(present):
        return np.nan
    return float(present.sum() if axis.chained else present.max())
