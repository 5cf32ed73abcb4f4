"""One group's debiased curves, with their errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from alescore.ale.curves import Curves
from alescore.ale.ledger import Ledger
from alescore.core.arrays import Floats, Ints
from alescore.data.table import Table
from alescore.debiasing import floors
from alescore.debiasing.balancing import Balance, Undone
from alescore.debiasing.matrix import Matrix, Solution, chosen_pairs, solved
from alescore.debiasing.readout import Block, Readout, Totals
from alescore.debiasing.terms import Term
from alescore.grid.placing import Placement
from alescore.inference.replication import Plan

# A row or a cluster that alone decides a coefficient has leverage 1. This keeps its residual finite.
_LEVERAGE = 0.97
_LEAST_CLUSTERS_TO_PAIR = 300  # for two features of whole clusters to have a product
_FARTHEST = 1000  # times the range of the knots
_NOTHING_LEFT = 1e-7  # of the outcome's deviation: an additive model's remainder is rounding error


@dataclass(frozen=True)
class Sampled:
    """A group's rows, and how they were drawn."""

    table: Table
    placements: Sequence[Placement]
    knots: Mapping[str, Floats]  # of the numeric features
    weights: Floats
    cluster: Ints | None
    outcomes: Floats  # rows x outcomes
    sensitivity: Floats | None  # the outcome's change for each unit of `top_fraction`
    controls: Floats  # rows x remainders
    spreads: Sequence[Sequence[Floats]]  # for each remainder and placement: of its local effects
    plans: Sequence[Plan]  # the first gives the errors, and any other gives paired replicates
    balance: Balance | None  # where the weights were fitted


class Debiased(NamedTuple):
    """One feature's curve for one outcome."""

    point: Curves
    errors: Floats  # a row for each replicate of the first plan
    more: Floats  # independent ones
    moves: list[Floats]  # under each other plan


def of_whole_clusters(values: Floats, cluster: Ints | None) -> bool:
    if cluster is None:
        return False
    _, first, index = np.unique(cluster, return_index=True, return_inverse=True)
    return len(first) < len(values) and np.array_equal(values, values[first][index], equal_nan=True)


def _matrix(rows: Sampled) -> tuple[Matrix, Ints]:
    """With the positions of the remainders that it uses."""
    table, cluster = rows.table, rows.cluster
    terms = tuple(Term.of(table, name, rows.knots.get(name), rows.weights) for name in table.names)
    additive = Matrix(table, terms, np.empty((2, 0), dtype=int), rows.controls[:, :0])
    few = cluster is not None and len(np.unique(cluster)) < _LEAST_CLUSTERS_TO_PAIR
    barred = np.array(
        [few and of_whole_clusters(table.values(name), cluster) for name in table.names]
    )
    used = np.flatnonzero(rows.controls.std(axis=0) > _NOTHING_LEFT * rows.outcomes.std())
    pairs = chosen_pairs(additive, rows.outcomes, rows.weights, barred)
    return replace(additive, pairs=pairs, controls=rows.controls[:, used]), used


def _readouts(rows: Sampled, matrix: Matrix) -> list[Readout]:
    table, placements = (
        rows.table,
        [p for p in rows.placements if p.axis.feature in rows.table.names],
    )
    ledgers = [
        Ledger.of(layout) if layout else None for layout in (p.layout(table) for p in placements)
    ]
    readouts = [
        Readout(
            matrix, table.position(placed.axis.feature), placed, ledger, Totals.none(ledger, matrix)
        )
        for placed, ledger in zip(placements, ledgers, strict=True)
    ]
    for block_rows in matrix.blocks():
        block, simple = matrix.block(block_rows)
        for one in readouts:
            values = table.values(one.placed.axis.feature, block_rows)
            one.totals.add(one.ledger, values, rows.weights[block_rows], block, simple)
    return readouts


def _left_out(white: Floats, residuals: Floats, cluster: Ints | None) -> Floats:
    """The residuals that each row, or each cluster, would have had if the fit had not seen it."""
    if cluster is None:
        return np.asarray(
            residuals / (1 - _LEVERAGE * np.einsum("ij,ij->i", white, white))[:, None]
        )
    adjusted = np.empty_like(residuals)
    for own in np.split(np.arange(len(cluster)), np.flatnonzero(np.diff(cluster)) + 1):
        part, left = white[own] * np.sqrt(_LEVERAGE), residuals[own]
        if len(own) <= white.shape[1]:
            adjusted[own] = np.linalg.solve(np.eye(len(own)) - part @ part.T, left)
        else:  # Woodbury's identity
            adjusted[own] = left + part @ np.linalg.solve(
                np.eye(white.shape[1]) - part.T @ part, part.T @ left
            )
    return adjusted


def _slopes(matrix: Matrix, coefficients: Floats) -> Floats:
    slopes = np.zeros([sum(term.widths[2] for term in matrix.terms)] * 2)
    slopes[matrix.pairs[0], matrix.pairs[1]] = coefficients[matrix.products]
    return slopes + slopes.T


def _moves(
    rows: Sampled, readouts: Sequence[Readout], solution: Solution
) -> tuple[list[Floats], Floats]:
    """For each plan, replicates x outcomes x every feature's parts; and the residuals."""
    matrix, count = readouts[0].matrix, rows.outcomes.shape[1]
    linear = np.vstack(
        [part for one in readouts for part in (one.effect, 0 * one.effect, one.apart)]
    )
    varying = linear.any(axis=1)
    directions = solution.whitened(linear[varying]).T
    slopes = [_slopes(matrix, solution.coefficients[:, k]) for k in range(count)]
    moves = [np.zeros((len(plan.scheme), count, len(linear))) for plan in rows.plans]
    residuals, share = (
        np.empty_like(rows.outcomes),
        np.average(rows.outcomes[:, 0], weights=rows.weights),
    )
    undone = [Undone(rows.balance, list(rows.plans)) for _ in range(count)] if rows.balance else []
    for at in matrix.blocks(rows.cluster, len(linear)):
        (block, simple), weights = matrix.block(at), rows.weights[at]
        root = np.sqrt(weights)[:, None]
        white = solution.whitened(block * root)
        residuals[at] = rows.outcomes[at] - block @ solution.coefficients[:, :count]
        together = None if rows.cluster is None else rows.cluster[at]
        adjusted, through_fit = _left_out(white, residuals[at] * root, together), white @ directions
        for k in range(count):
            influence = np.hstack(
                [
                    one.own_influence(
                        Block(at, weights, block, simple), solution.coefficients[:, k], slopes[k]
                    )
                    for one in readouts
                ]
            )
            if undone:
                undone[k].add(at, influence)
            influence[:, varying] += through_fit * adjusted[:, [k]]
            if rows.sensitivity is not None:  # a row above the cut-off raises the cut-off
                on_share = weights * (rows.outcomes[at, 0] - share) / rows.weights.sum()
                influence -= np.outer(on_share, linear @ solution.coefficients[:, -1])
            for total, plan in zip(moves, rows.plans, strict=True):
                total[:, k] += plan.moves(at, influence)
    for k, sums in enumerate(undone):
        for total, less in zip(moves, sums.moves(), strict=True):
            total[:, k] -= less
    return moves, residuals


def _more(
    rows: Sampled, one: Readout, errors: Floats, k: int, residual: Floats, spread: Floats
) -> Floats:
    if not (ledger := one.ledger):
        return errors[:0]
    values, size = rows.table.values(one.placed.axis.feature), one.placed.axis.size
    more = floors.of_learners(ledger, values, rows.weights, spread)
    if not one.placed.axis.numeric:
        variance = (errors[:, :size] ** 2).sum(axis=0) + (more**2).sum(axis=0)
        thin = floors.of_thin_levels(
            ledger, values, rows.weights, rows.cluster, rows.outcomes[:, k], residual, variance
        )
        more = np.vstack([more, thin])
    return np.pad(more, ((0, 0), (0, errors.shape[1] - size)))


def _without_strays(rows: Sampled) -> Sampled:
    """One value a million times too large would leave the other rows' spline to rounding error."""
    near = np.ones(len(rows.weights), dtype=bool)
    for name, knots in rows.knots.items():
        if len(knots) > 1:
            near &= ~(np.abs(rows.table.values(name) - knots.mean()) > _FARTHEST * np.ptp(knots))
    return replace(rows, weights=rows.weights * near)


def debiased(rows: Sampled) -> tuple[list[dict[str, Debiased]], int]:
    """For each outcome, each feature's curve; and the number of terms that were fitted."""
    rows = _without_strays(rows)
    matrix, used = _matrix(rows)
    fitted = (
        rows.outcomes
        if rows.sensitivity is None
        else np.column_stack([rows.outcomes, rows.sensitivity])
    )
    solution, readouts = solved(matrix, fitted, rows.weights), _readouts(rows, matrix)
    moves, residuals = _moves(rows, readouts, solution)
    scale = np.sqrt(rows.plans[0].scheme.multipliers)[:, None]
    position = {placed.axis.feature: i for i, placed in enumerate(rows.placements)}
    found: list[dict[str, Debiased]] = [{} for _ in rows.outcomes.T]
    for k, curves in enumerate(found):
        start, slopes = 0, solution.coefficients[matrix.products.stop :, k]
        for one in readouts:
            name, size = one.placed.axis.feature, one.placed.axis.size
            own = slice(start, start := start + 2 * size + len(one.apart))
            spreads = np.array([rows.spreads[j][position[name]] for j in used]).reshape(
                len(used), size
            )
            errors = moves[0][:, k, own] * scale
            more = _more(
                rows, one, errors, k, residuals[:, k], np.abs(slopes @ np.nan_to_num(spreads))
            )
            curves[name] = Debiased(
                one.curve(solution, k), errors, more, [m[:, k, own] for m in moves[1:]]
            )
    return found, len(solution.kept)
