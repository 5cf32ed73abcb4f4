"""The rows on which every group's model is explained, so that only the relationship can differ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from alescore.ale.edges import lay_edges, trimmed_range
from alescore.ale.tally import tally
from alescore.core.arrays import Floats, Ints
from alescore.core.captured_warnings import captured_warnings
from alescore.core.errors import AlescoreError
from alescore.core.keys import group_named
from alescore.data.table import Table
from alescore.debiasing.balancing import BalancingFit
from alescore.debiasing.matrix import DesignMatrix
from alescore.debiasing.terms import Term
from alescore.grid.placing import Placement, place_on, tally_of
from alescore.samples.folds import seeded
from alescore.samples.members import Members
from alescore.spec.design import Design
from alescore.spec.options import STUDY_TRIM

_COMMON_ROWS = 5_000
_COMPARED_ROWS = 20_000
_RATIO_DF = 4
# Overlap is poor where reweighting leaves this share of the rows, or reaches this much of the common ones.
_LEAST_EFFECTIVE = 0.2
_LEAST_REACHED = 0.8
_MOST_UNMATCHED = 0.01


class CommonRows(NamedTuple):
    rows: Ints  # of the whole table
    weights: Floats


@dataclass(frozen=True)
class Common:
    """In a task's table, the common rows follow the group's own."""

    weights: Floats
    placements: tuple[Placement, ...]
    ratio: Floats  # for each of the group's rows: the common density over the group's
    balancing: BalancingFit
    poor_overlap: bool


def common_rows(everyone: Sequence[Members], design: Design) -> CommonRows:
    """Return the population's rows: a seeded sample with equal weight from each group, or from one."""
    groups = [members.group for members in everyone if members.group]
    if not groups:
        raise AlescoreError("`population` compares groups, so it needs `by`.")
    if isinstance(design.population, str) and design.population == "pooled":
        sources = everyone
    else:
        sources = [everyone[groups.index(group_named(design.population, groups, design.by))]]
    rows = []
    weights = []
    most = max(_COMMON_ROWS // len(sources), 100)
    for members in sources:
        drawn = np.sort(seeded(design, members.group, 2).permutation(len(members.rows))[:most])
        rows.append(members.rows[drawn])
        weights.append(members.weights_or_ones[drawn] / members.weights_or_ones[drawn].sum())
    return CommonRows(
        np.concatenate(rows), np.concatenate(weights) * sum(map(len, rows)) / len(rows)
    )


def _density_ratio(
    table: Table, placements: Sequence[Placement], own: Floats, common: Floats
) -> tuple[Floats, BalancingFit]:
    """Return the common rows' density over the group's, from a logistic regression, with that fit."""
    weights = np.append(own, common)
    numeric = {p.axis.feature for p in placements if p.axis.numeric}
    terms = []
    for name in table.names:
        rows = tally(table.values(name), weights)
        inside = rows.within(*trimmed_range(rows, STUDY_TRIM)) if len(rows) else rows
        terms.append(
            Term.of(table, name, lay_edges(inside, _RATIO_DF) if name in numeric else None, weights)
        )
    matrix = DesignMatrix.additive(table, terms)
    drawn = np.random.default_rng(0).permutation(len(own))[:_COMPARED_ROWS]
    balanced = np.append(own[drawn] / own[drawn].sum(), common / common.sum()) * min(
        len(drawn), len(common)
    )
    model = LogisticRegression(C=10, solver="newton-cholesky")
    with captured_warnings():  # groups that do not overlap separate, and get a flag of their own
        compared = matrix.block(np.append(drawn, np.arange(len(own), table.n_rows))).columns
        model.fit(compared, np.arange(len(compared)) >= len(drawn), balanced)
    odds = np.concatenate(
        list(matrix.over_blocks(lambda block: model.decision_function(block.columns)))
    )
    ratio = np.exp(odds[: len(own)].clip(-20, 20))
    pull = np.zeros(len(own))
    pull[drawn] = (own * ratio / (1 + ratio))[drawn]
    return ratio, BalancingFit(replace(matrix), pull)  # a copy, without the blocks that were kept


def _unmatched(table: Table, placements: Sequence[Placement], count: int, common: Floats) -> float:
    """Return the largest share of the common rows that are at levels which none of the first `count` has."""
    shares = [0.0]
    for name in (
        p.axis.feature for p in placements if not p.axis.numeric and p.axis.feature in table.names
    ):
        own, theirs = np.split(table.values(name), [count])
        if not np.isnan(own).all():
            shares.append(
                float(np.average(~np.isin(theirs, own) & ~np.isnan(theirs), weights=common))
            )
    return max(shares)


def common_of(
    table: Table, members: Members, placements: Sequence[Placement], weights: Floats
) -> Common:
    """Return how one group is measured on the common rows, and how well it overlaps them."""
    own = members.weights_or_ones
    rows = np.arange(len(members.rows), table.n_rows)
    laid = []
    for placed in placements:
        if placed.kept is not None:
            name = placed.axis.feature
            there = place_on(placed.axis, table.column(name), tally_of(table, name, None, rows))
            placed = placed.also_on(there)
        laid.append(placed)
    ratio, balance = _density_ratio(table, placements, own, weights)
    effective = ((own * ratio).sum() ** 2 / ((own * ratio) ** 2).sum()) / (
        own.sum() ** 2 / (own**2).sum()
    )
    reached = np.average(ratio, weights=own)
    return Common(
        weights=weights,
        placements=tuple(laid),
        ratio=ratio / reached,
        balancing=balance,
        poor_overlap=bool(effective < _LEAST_EFFECTIVE or reached < _LEAST_REACHED)
        or _unmatched(table, placements, len(own), weights) > _MOST_UNMATCHED,
    )
