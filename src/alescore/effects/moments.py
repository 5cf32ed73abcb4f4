"""The sampling error of fixed models' curves, from sums that batches and partitions can add.

Within a cell, which is a bin or a level, a row's influence on a curve is linear in a few terms: 1, its
place in its bin, and for each curve its own prediction, its local effects and their starts. So the
cross-products of those terms give the covariance of every model's curve, and with clusters their sums by
cluster do.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alescore.ale.steps import StepMap, StepSums
from alescore.base.arrays import Floats, Ints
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


def _terms_by_cell(
    step_map: StepMap, column: Floats, curves: Sequence[LocalEffects], weights: Floats | None
) -> Iterator[tuple[Ints, Floats]]:
    """Yield each cell's rows, and their weighted terms as terms x rows."""
    name = step_map.layout.axis.feature
    cells = step_map.cells(column)
    local = [curve.by_feature[name] for curve in curves]
    steps = local[0].step
    shared = [
        np.ones(len(cells)),
        step_map.upper_shares(column, cells),
        *(curve.own for curve in curves),
    ]
    terms = np.vstack([*shared, *(part for one in local for part in (one.effect, one.start))])
    terms = terms if weights is None else terms * weights
    for cell, rows in enumerate(step_map.rows_by_cell(cells)):
        own = terms.take(rows, axis=1)
        if not len(rows):
            own = np.empty((len(shared) + 2 * len(curves) * int(step_map.touches[cell].sum()), 0))
        elif not step_map.layout.axis.numeric:
            # Of the replacements, keep those that this level's rows take, in the order of their steps.
            taken = np.flatnonzero(steps[:, rows[0]] >= 0)
            taken = taken[np.argsort(steps[taken, rows[0]])]
            effects = len(shared) + np.add.outer(len(steps) * np.arange(2 * len(curves)), taken)
            own = own[np.append(np.arange(len(shared)), effects)]
        yield rows, own


def moments_of(
    step_map: StepMap,
    column: Floats,
    curves: Sequence[LocalEffects],
    *,
    weights: Floats | None,
    cluster: Ints | None,
) -> Moments:
    """Return the moments of some rows. `cluster` holds their slots, from 0 to `CLUSTER_SLOTS`."""
    by_cell = []
    for rows, terms in _terms_by_cell(step_map, column, curves, weights):
        if cluster is None:
            by_cell.append(terms @ terms.T)
        else:
            totals = [np.bincount(cluster[rows], term, CLUSTER_SLOTS) for term in terms]
            by_cell.append(np.array(totals, dtype=float).T)
    return Moments(tuple(by_cell), cluster is not None)


def _influence_map(step_map: StepMap, cell: int, sums: Sequence[StepSums]) -> Floats:
    """Return the map from a row's terms to its influence on each curve, side by side.

    Each curve has its effects, its masses, its level, its base and its top, in the order of a change.
    """
    size = step_map.layout.axis.size
    total = sums[0].mass.sum()
    mass = np.zeros(size)
    mass[step_map.layout.kept] = sums[0].mass / total
    lower, rise = step_map.mass_terms
    steps = np.flatnonzero(step_map.touches[cell])
    ends = step_map.end[steps]
    of_starts, to_base, to_top = (weights[steps] for weights in step_map.end_weights)

    n_terms = 2 + len(sums) * (1 + 2 * len(steps))
    blocks = []
    for number, own in enumerate(sums):
        effects = 2 + len(sums) + 2 * number * len(steps) + np.arange(len(steps))
        starts = effects + len(steps)
        # Each step's effect and start is a mean, which a row moves by its deviation over the weight.
        deviations = np.zeros((2, n_terms, len(steps)))
        deviations[0, effects] = deviations[1, starts] = np.eye(len(steps))
        deviations[:, 0] = -own.mean[ends], -own.mean_start[ends]
        on_effects, on_starts = deviations / own.weight[ends].clip(min=1e-300)

        on_masses = np.zeros((n_terms, size))
        on_masses[:2] = (lower[cell] - mass) / total, rise[cell] / total
        on_level = np.zeros((n_terms, 1))
        on_level[[0, 2 + number], 0] = -own.predicted / total**2, 1 / total
        blocks += [on_effects @ step_map.accumulate[steps], on_masses, on_level]
        blocks += [on_starts @ of_starts + on_effects @ to_end for to_end in (to_base, to_top)]
    return np.hstack(blocks)


def row_influences(
    step_map: StepMap, column: Floats, local: LocalEffects, weights: Floats, sums: StepSums
) -> Floats:
    """Return each row's influence on one curve, as rows x its effects, masses, level, base and top."""
    influence = np.zeros((len(column), 4 * step_map.layout.axis.size + 1))
    for cell, (rows, terms) in enumerate(_terms_by_cell(step_map, column, [local], weights)):
        influence[rows] = terms.T @ _influence_map(step_map, cell, [sums])
    return influence


def errors_of(
    step_map: StepMap, moments: Moments, sums: Sequence[StepSums], n_rows: int
) -> tuple[list[Floats], int]:
    """Return each curve's rows of one joint root of the covariance, and its degrees of freedom.

    The columns are the effects, the masses, level, base and top. With clusters, each slot has a row.
    """
    if moments.clustered:
        n_units = int(np.count_nonzero(sum(totals[:, 0] for totals in moments.cells)))
        df = max(n_units - 1, 1)
        maps = [_influence_map(step_map, cell, sums) for cell in range(step_map.n_cells)]
        root = np.hstack(moments.cells) @ np.vstack(maps) * np.sqrt(n_units / df)
    else:
        df = max(n_rows - step_map.n_cells, 1)
        roots = [
            root_of_products(products) @ _influence_map(step_map, cell, sums)
            for cell, products in enumerate(moments.cells)
        ]
        root = np.linalg.qr(np.vstack(roots), mode="r") * np.sqrt(n_rows / df)

    by_curve = np.split(root, len(sums), axis=1)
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
        errors.append(by_curve[first])
    return errors, df
