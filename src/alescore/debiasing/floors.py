"""Errors that the rows' influences miss. Each is a row of a covariance's root, over a curve's points."""

import numpy as np

from alescore.ale.ledger import Ledger
from alescore.ale.shape import THIN_CLUSTERS
from alescore.core.arrays import Floats, Ints

_FEW_EVENTS, _FEW_ROWS = 10, 30


def _effective(cells: Ints, weights: Floats, count: int) -> Floats:
    total, squares = (np.bincount(cells + 1, w, count + 1)[1:] for w in (weights, weights**2))
    return np.asarray(total**2 / squares.clip(min=1e-300))


def of_learners(ledger: Ledger, values: Floats, weights: Floats, spread: Floats) -> Floats:
    """The remainders have no curve in these rows, so the splines carry the sampling error of theirs."""
    rows = _effective(ledger.cells(values), weights, len(ledger.touches)) @ ledger.touches
    error = np.nan_to_num(spread[ledger.layout.kept[ledger.end]]) / np.sqrt(rows)
    return np.asarray(error[:, None] * ledger.accumulate)


def of_thin_levels(
    ledger: Ledger,
    values: Floats,
    weights: Floats,
    cluster: Ints | None,
    outcome: Floats,
    residual: Floats,
    variance: Floats,
) -> Floats:
    """A level with few rows, events or clusters can look exact by luck. `variance` is that found so far."""
    layout, cells, count = ledger.layout, ledger.cells(values), len(ledger.touches)
    rows = _effective(cells, weights, count)
    noise, share = np.average(residual**2, weights=weights), np.average(outcome, weights=weights)
    is_class = np.isin(outcome, (0, 1)).all()
    thin = rows * min(share, 1 - share) < _FEW_EVENTS if is_class else rows < _FEW_ROWS
    floor = noise / rows
    if cluster is not None:
        index = np.unique(cluster, return_inverse=True)[1]
        means = np.bincount(index, residual * weights) / np.bincount(index, weights)
        units = np.array([len(np.unique(cluster[cells == cell])) for cell in range(count)])
        few = units < min(THIN_CLUSTERS, len(means) / 2)
        thin, floor = thin | few, np.maximum(floor, few * np.mean(means**2) / units)
    others = np.arange(count) != layout.reference
    lacking = (floor + floor[layout.reference] - variance[layout.kept]).clip(min=0)
    at = np.eye(layout.axis.size)[layout.kept]
    # What the reference lacks moves every other level together.
    common = min(lacking[others].min(), floor[layout.reference]) * thin[layout.reference]
    own = np.sqrt((lacking - common).clip(min=0))[:, None] * at
    return np.vstack(
        [own[others & (thin | thin[layout.reference])], np.sqrt(common) * at[others].sum(axis=0)]
    )
