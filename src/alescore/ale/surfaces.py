"""Second-order accumulated local effects: what two features do together beyond their own effects."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from alescore.base.arrays import Floats
from alescore.base.grid import Axis


def _midpoints(values: Floats, axis: int = 0) -> Floats:
    return np.asarray(np.delete(values, 0, axis) + np.delete(values, -1, axis)) / 2


def _centres(edges: Floats) -> Floats:
    return np.asarray(_midpoints(edges) / (edges[-1] - edges[0]))


def _accumulated(total: Floats, weight: Floats, centres_a: Floats, centres_b: Floats) -> Floats:
    """Cumulative double differences. An empty cell copies the nearest filled one."""
    filled = weight > 0
    means = total / np.where(filled, weight, 1.0)
    places = np.stack(np.meshgrid(centres_a, centres_b, indexing="ij"), axis=-1)
    if not filled.all():
        means[~filled] = means[filled][KDTree(places[filled]).query(places[~filled])[1]]
    return np.pad(means.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))


def _main_effect(steps: Floats, weight: Floats) -> Floats:
    """Accumulate, down the rows, the weighted mean step of each row."""
    totals = weight.sum(axis=1)
    means = (steps * weight).sum(axis=1) / np.where(totals > 0, totals, 1.0)
    return np.concatenate([[0.0], np.cumsum(means)])


def numeric_surface(
    total: Floats, weight: Floats, edges_a: Floats, edges_b: Floats
) -> tuple[Floats, float]:
    """Return the surface at the edges and its strength, from each cell's summed double difference."""
    raw = _accumulated(total, weight, _centres(edges_a), _centres(edges_b))
    main_a = _main_effect(_midpoints(np.diff(raw, axis=0), 1), weight)
    main_b = _main_effect(_midpoints(np.diff(raw, axis=1), 0).T, weight.T)
    surface = raw - main_a[:, None] - main_b
    surface -= np.average(_midpoints(_midpoints(surface, 0), 1), weights=weight)
    return surface, float(np.average(_midpoints(_midpoints(abs(surface), 0), 1), weights=weight))


def level_surface(total: Floats, weight: Floats, edges_b: Floats) -> tuple[Floats, float]:
    """Return the same for levels x edges. `total` is by pair of neighbours, `weight` by level."""
    pairs = weight[1:] + weight[:-1]
    raw = _accumulated(total, pairs, np.arange(1, len(weight)) / len(pairs), _centres(edges_b))
    main_a = _main_effect(_midpoints(np.diff(raw, axis=0), 1), pairs)
    main_b = _main_effect(np.diff(raw, axis=1).T, weight.T)
    surface = raw - main_a[:, None] - main_b
    surface -= np.average(_midpoints(surface, 1), weights=weight)
    return surface, float(np.average(_midpoints(abs(surface), 1), weights=weight))


@dataclass(frozen=True)
class Surface:
    a: Axis
    b: Axis
    effect: Floats  # points of a x points of b
    n_rows: Floats  # in the cell that ends at each point
    strength: float
