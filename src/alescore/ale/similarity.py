"""Ordering the levels of a nominal feature by how alike their rows are, as R's ALEPlot does."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial.distance import cdist

from alescore.ale.tally import tally
from alescore.base.arrays import Floats, Ints

_QUANTILES = 100


def _distances(level: Ints, size: int, other: Floats, numeric: bool, weights: Floats) -> Floats:
    present = (level >= 0) & np.isfinite(other)
    if not present.any():
        return np.zeros((size, size))
    pooled = tally(other[present], weights[present])
    cuts = pooled.interpolated_quantiles(_QUANTILES) if numeric else pooled.values
    shares = np.zeros((size, len(cuts)))
    np.add.at(shares, (level[present], np.searchsorted(cuts, other[present])), weights[present])
    totals = shares.sum(axis=1, keepdims=True)
    # A level for which the column is always missing is taken to look like the pool.
    shares = np.where(totals > 0, shares, shares.sum(axis=0))
    shares /= shares.sum(axis=1, keepdims=True)
    if numeric:
        return np.asarray(cdist(shares.cumsum(axis=1), shares.cumsum(axis=1), "chebyshev"))
    return np.asarray(cdist(shares, shares, "cityblock") / 2)


def similarity_order(
    level: Ints, size: int, others: Iterable[tuple[Floats, bool]], weights: Floats
) -> Ints:
    """Return the levels in an order that puts those with similar rows side by side.

    `level` is each row's level, or -1; `others` are the other columns, each with "is numeric".
    """
    distance = np.zeros((size, size))
    for other, numeric in others:
        distance += _distances(level, size, other, numeric, weights)
    centre = np.eye(size) - 1 / size
    scales, axes = np.linalg.eigh(-0.5 * centre @ distance**2 @ centre)
    coordinate = np.round(axes[:, -1] * np.sqrt(max(scales[-1], 0.0)), 7)
    # An eigenvector's sign is arbitrary: put the first level that is off centre on the left.
    direction = -np.sign(coordinate[np.argmax(coordinate != 0)])
    return np.argsort(coordinate * direction, kind="stable")
