"""Errors that the rows' influences miss. Each is a row of a covariance's root, over a curve's points."""

import numpy as np

from alescore.ale.shape import THIN_CLUSTERS
from alescore.ale.step_map import StepMap
from alescore.core.arrays import Floats, Ints

_FEW_EVENTS = 10
_FEW_ROWS = 30


def _effective_rows(cells: Ints, weights: Floats, n_cells: int) -> Floats:
    """Return Kish's effective sample size of each cell."""
    total = np.bincount(cells + 1, weights, n_cells + 1)[1:]
    squares = np.bincount(cells + 1, weights**2, n_cells + 1)[1:]
    return np.asarray(total**2 / squares.clip(min=1e-300))


def remainder_errors(steps: StepMap, values: Floats, weights: Floats, spread: Floats) -> Floats:
    """Return the sampling error of the remainders' curves, as steps x points.

    A remainder was made to have no curve in these very rows, so the splines carry the sampling error
    of its local effects, whose standard deviation at each point is `spread`.
    """
    rows_in_step = _effective_rows(steps.cells(values), weights, steps.n_cells) @ steps.touches
    step_errors = np.nan_to_num(spread[steps.layout.kept[steps.end]]) / np.sqrt(rows_in_step)
    return np.asarray(step_errors[:, None] * steps.accumulate)


def thin_level_errors(
    steps: StepMap,
    values: Floats,
    *,
    weights: Floats,
    cluster: Ints | None,
    outcome: Floats,
    residuals: Floats,
    variance: Floats,
) -> Floats:
    """Return the errors that raise a thin level's variance to s^2 (1/n_level + 1/n_reference).

    A level with few rows, events or clusters can look exact by luck. `variance` is what each point
    has so far.
    """
    layout = steps.layout
    reference = layout.reference
    cells = steps.cells(values)
    n_rows = _effective_rows(cells, weights, steps.n_cells)
    floor = np.average(residuals**2, weights=weights) / n_rows
    if np.isin(outcome, (0, 1)).all():
        prevalence = np.average(outcome, weights=weights)
        thin = n_rows * min(prevalence, 1 - prevalence) < _FEW_EVENTS
    else:
        thin = n_rows < _FEW_ROWS
    if cluster is not None:
        index = np.unique(cluster, return_inverse=True)[1]
        cluster_means = np.bincount(index, residuals * weights) / np.bincount(index, weights)
        n_clusters = np.array([len(np.unique(index[cells == c])) for c in range(steps.n_cells)])
        few_clusters = n_clusters < min(THIN_CLUSTERS, len(cluster_means) / 2)
        thin |= few_clusters
        floor = np.maximum(floor, few_clusters * np.mean(cluster_means**2) / n_clusters)

    others = np.arange(steps.n_cells) != reference
    shortfall = (floor + floor[reference] - variance[layout.kept]).clip(min=0)
    at_point = np.eye(layout.axis.size)[layout.kept]
    # What a thin reference lacks moves every other level together.
    shared = min(shortfall[others].min(), floor[reference]) if thin[reference] else 0.0
    own = np.sqrt((shortfall - shared).clip(min=0))[:, None] * at_point
    raised = others & (thin | thin[reference])
    return np.vstack([own[raised], np.sqrt(shared) * at_point[others].sum(axis=0)])
