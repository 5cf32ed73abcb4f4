"""The sampling error of fixed models' curves, from sums that batches and partitions can add.

A row's influence on a curve is linear in 1, its place in its bin, and its local effects. So the
cross-products of those, within each bin or level, give the covariance of every model's curve.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from alescore.ale.step_map import StepMap
from alescore.ale.steps import StepSums
from alescore.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Moments:
    """For each cell, the cross-products under squared weights."""

    cells: tuple[Floats, ...]

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(tuple(a + b for a, b in zip(self.cells, other.cells, strict=True)))


def moments_of(
    step_map: StepMap, column: Floats, local: Sequence[tuple[Ints, Floats]], weights: Floats | None
) -> Moments:
    """`local` holds each curve's steps and local effects, replacements x rows."""
    cells = step_map.cells(column)
    terms = np.vstack(
        [
            np.ones(len(cells)),
            step_map.upper_shares(column, cells),
            *(effects for _, effects in local),
        ]
    )
    order = np.argsort(cells.astype(np.int16), kind="stable")
    terms = (terms if weights is None else terms * weights).take(order, axis=1)
    bounds = np.cumsum(np.bincount(cells + 1, minlength=len(step_map.touches) + 1))
    if step_map.layout.axis.numeric:  # each row has one local effect, which is its own bin's
        return Moments(tuple(terms[:, a:b] @ terms[:, a:b].T for a, b in pairwise(bounds)))
    steps = local[0][0]
    found = []
    for cell, (start, stop) in enumerate(pairwise(bounds)):
        touched = (
            step_map.layout.kept[:0]
            if start == stop
            else np.flatnonzero(steps[:, order[start]] >= 0)
        )
        touched = touched[np.argsort(steps[touched, order[start]])] if len(touched) else touched
        used = np.append([0, 1], 2 + np.add.outer(len(steps) * np.arange(len(local)), touched))
        part = terms[used, start:stop]
        size = 2 + len(local) * int(step_map.touches[cell].sum())
        found.append(part @ part.T if start < stop else np.zeros((size, size)))
    return Moments(tuple(found))


def errors_of(
    step_map: StepMap, moments: Moments, sums: Sequence[StepSums], n_rows: int
) -> list[Floats]:
    """Return, for each curve, the rows of one joint root of the covariance: effects, then masses."""
    size = step_map.layout.axis.size
    (lower, rise) = step_map.mass_terms
    total = sums[0].mass.sum()
    mass = np.zeros(size)
    roots = []
    mass[step_map.layout.kept] = sums[0].mass / total
    counts = step_map.touches.sum(axis=1).astype(int)
    for count in np.unique(counts):  # cells that touch as many steps are worked together
        cells = np.flatnonzero(counts == count)
        steps = np.nonzero(step_map.touches[cells])[1].reshape(len(cells), count)
        products = np.array([moments.cells[cell] for cell in cells])
        # From a row's terms to its influence on each curve's points, and then on the masses.
        linear = np.zeros((*products.shape[:2], (len(sums) + 1) * size))
        linear[:, 0, -size:] = (lower[cells] - mass) / total
        linear[:, 1, -size:] = rise[cells] / total
        for m, own in enumerate(sums):
            ends = step_map.end[steps, None]
            points = slice(m * size, (m + 1) * size)
            moved_by = step_map.accumulate[steps] / own.weight[ends].clip(min=1e-300)
            linear[:, 2 + m * count : 2 + (m + 1) * count, points] = moved_by
            linear[:, 0, points] = -(own.mean[ends] * moved_by).sum(axis=1)
        values, vectors = np.linalg.eigh(products)
        # What is left of a cancellation is rounding error: an additive model has no spread.
        lengths = np.sqrt(np.where(values > 1e-13 * values[:, -1:], values, 0))
        roots.extend(lengths[..., None] * vectors.transpose(0, 2, 1) @ linear)
    root = np.linalg.qr(np.vstack(roots), mode="r") * np.sqrt(
        n_rows / max(n_rows - len(moments.cells), 1)
    )
    *effects, masses = np.split(root, len(sums) + 1, axis=1)
    # The same model twice gets the very same errors, so that it differs from itself by exactly 0.
    same = [
        next(
            j
            for j, other in enumerate(sums)
            if np.array_equal(own.total, other.total) and np.array_equal(own.squares, other.squares)
        )
        for own in sums
    ]
    return [np.hstack([effects[j], masses]) for j in same]
