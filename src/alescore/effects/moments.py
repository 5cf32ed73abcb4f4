"""The sampling error of fixed models' curves, from sums that batches and partitions can add.

Within a cell, which is a bin or a level, a row's influence on a curve is linear in a few terms: 1, its
place in its bin, and for each curve its own prediction and its local effects. So the cross-products of
those terms give the covariance of every model's curve, and with clusters their sums by cluster do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from alescore.ale.step_map import StepMap
from alescore.ale.steps import StepSums
from alescore.core.arrays import Floats, Ints
from alescore.effects.sums import LocalEffects
from alescore.inference.influence import root_of_products

# Past this many, clusters are pooled at random. That keeps the variance, and costs about 2% of its precision.
CLUSTER_SLOTS = 1_500


@dataclass(frozen=True)
class Moments:
    """For each cell, the terms' cross-products; or, if `clustered`, their sums as slots x terms."""

    cells: tuple[Floats, ...]
    clustered: bool

    def __add__(self, other: "Moments") -> "Moments":
        return replace(
            self, cells=tuple(a + b for a, b in zip(self.cells, other.cells, strict=True))
        )


def moments_of(
    step_map: StepMap,
    column: Floats,
    curves: Sequence[LocalEffects],
    *,
    weights: Floats | None,
    cluster: Ints | None,
) -> Moments:
    """Return the moments of some rows. `cluster` holds their slots, from 0 to `CLUSTER_SLOTS`."""
    name = step_map.layout.axis.feature
    cells = step_map.cells(column)
    steps = curves[0].by_feature[name][0]
    shared = [
        np.ones(len(cells)),
        step_map.upper_shares(column, cells),
        *(curve.own for curve in curves),
    ]
    terms = np.vstack([*shared, *(curve.by_feature[name][1] for curve in curves)])
    order = np.argsort(cells.astype(np.int16), kind="stable")
    terms = (terms if weights is None else terms * weights).take(order, axis=1)
    bounds = np.cumsum(np.bincount(cells + 1, minlength=step_map.n_cells + 1))

    by_cell = []
    for cell, (start, stop) in enumerate(pairwise(bounds)):
        own = terms[:, start:stop]
        if start == stop:
            own = np.empty((len(shared) + len(curves) * int(step_map.touches[cell].sum()), 0))
        elif not step_map.layout.axis.numeric:
            # Of the replacements, keep those that this level's rows take, in the order of their steps.
            taken = np.flatnonzero(steps[:, order[start]] >= 0)
            taken = taken[np.argsort(steps[taken, order[start]])]
            effects = len(shared) + np.add.outer(len(steps) * np.arange(len(curves)), taken)
            own = own[np.append(np.arange(len(shared)), effects)]
        if cluster is None:
            by_cell.append(own @ own.T)
        else:
            slots = cluster[order[start:stop]]
            by_cell.append(
                np.array([np.bincount(slots, term, CLUSTER_SLOTS) for term in own], dtype=float).T
            )
    return Moments(tuple(by_cell), cluster is not None)


def _influence_map(step_map: StepMap, cell: int, sums: Sequence[StepSums]) -> Floats:
    """Return the map from a row's terms to its influence: on each curve, the masses, and each level."""
    size = step_map.layout.axis.size
    n_curves = len(sums)
    total = sums[0].mass.sum()
    mass = np.zeros(size)
    mass[step_map.layout.kept] = sums[0].mass / total
    lower, rise = step_map.mass_terms
    steps = np.flatnonzero(step_map.touches[cell])
    ends = step_map.end[steps]

    linear = np.zeros((2 + n_curves * (1 + len(steps)), (n_curves + 1) * size + n_curves))
    masses = slice(n_curves * size, (n_curves + 1) * size)
    linear[0, masses] = (lower[cell] - mass) / total
    linear[1, masses] = rise[cell] / total
    for m, own in enumerate(sums):
        points = slice(m * size, (m + 1) * size)
        first = 2 + n_curves + m * len(steps)
        per_effect = step_map.accumulate[steps] / own.weight[ends, None].clip(min=1e-300)
        linear[first : first + len(steps), points] = per_effect
        linear[0, points] = -own.mean[ends] @ per_effect
        linear[2 + m, masses.stop + m] = 1 / total
        linear[0, masses.stop + m] = -own.predicted / total**2
    return linear


def errors_of(
    step_map: StepMap, moments: Moments, sums: Sequence[StepSums], n_rows: int
) -> tuple[list[Floats], int]:
    """Return each curve's rows of one joint root of the covariance, and its degrees of freedom.

    The columns are the effects, the masses and the level. With clusters, there is a row for each slot.
    """
    maps = [_influence_map(step_map, cell, sums) for cell in range(step_map.n_cells)]
    if moments.clustered:
        n_units = int(np.count_nonzero(sum(totals[:, 0] for totals in moments.cells)))
        df = max(n_units - 1, 1)
        root = np.hstack(moments.cells) @ np.vstack(maps) * np.sqrt(n_units / df)
    else:
        df = max(n_rows - step_map.n_cells, 1)
        roots = [
            root_of_products(products) @ linear
            for products, linear in zip(moments.cells, maps, strict=True)
        ]
        root = np.linalg.qr(np.vstack(roots), mode="r") * np.sqrt(n_rows / df)

    *effects, masses = np.split(root[:, : -len(sums)], len(sums) + 1, axis=1)
    levels = root[:, -len(sums) :]
    errors = []
    for own in sums:
        # The same model twice gets the very same errors, so that it differs from itself by exactly 0.
        first = next(
            m
            for m, other in enumerate(sums)
            if np.array_equal(own.total, other.total)
            and np.array_equal(own.squares, other.squares)
            and own.predicted == other.predicted
        )
        errors.append(np.hstack([effects[first], masses, levels[:, [first]]]))
    return errors, df
