"""The rows on which every group's model is explained, so that only the relationship can differ."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from alescore.base.arrays import Floats, Ints
from alescore.base.design import Design
from alescore.base.errors import AlescoreError
from alescore.base.keys import group_named
from alescore.data.table import Table
from alescore.grid.linked import present_features
from alescore.grid.placing import Placement, place_on, tally_of
from alescore.regression.balancing import BalancingFit
from alescore.regression.formula import Component, Formula
from alescore.regression.links import LOGIT
from alescore.regression.matrix import Matrix, Observations
from alescore.regression.solving import solve
from alescore.regression.terms import Shape, Term, Values
from alescore.samples.grouping import seeded
from alescore.samples.sample import Common, Sample

_COMMON_ROWS = 5_000
_COMPARED_ROWS = 20_000
_RATIO_KNOTS = 5
_FREE_BENDS = 100.0  # their prior variance
# Overlap is poor where reweighting leaves this share of the rows, or reaches this much of the common ones.
_LEAST_EFFECTIVE = 0.2
_LEAST_REACHED = 0.8
_MOST_UNMATCHED = 0.01


def _common_rows(everyone: Sequence[Sample], design: Design) -> tuple[Ints, Floats]:
    """Return the common rows and weights: a seeded sample with equal weight from each group, or from one."""
    groups = [sample.group for sample in everyone if sample.group]
    if not groups:
        raise AlescoreError("`population` compares groups, so it needs `by`.")
    if isinstance(design.population, str) and design.population == "pooled":
        sources = everyone
    else:
        sources = [everyone[groups.index(group_named(design.population, groups, design.by))]]
    rows = []
    weights = []
    most = max(_COMMON_ROWS // len(sources), 100)
    for sample in sources:
        drawn = np.sort(seeded(design, sample.group, 2).permutation(len(sample.rows))[:most])
        rows.append(sample.rows[drawn])
        weights.append(sample.weights_or_ones[drawn] / sample.weights_or_ones[drawn].sum())
    return (np.concatenate(rows), np.concatenate(weights) * sum(map(len, rows)) / len(rows))


def _density_ratio(
    table: Table, placements: Sequence[Placement], own: Floats, common: Floats
) -> tuple[Floats, BalancingFit]:
    """Return the common rows' density over the group's, from a logistic regression, with that fit."""
    weights = np.append(own, common)
    numeric = {p.axis.feature for p in placements if p.axis.numeric}
    terms = []
    given: dict[Hashable, Floats] = {}
    for name in table.names:
        values = Values.of(table, name)
        given[name] = values.given
        if name in numeric and len(rows := values.tally(weights)) > 1:
            shape = replace(Shape.of(rows, (), most_knots=_RATIO_KNOTS), as_given=None)
            terms.append(Term.of_shape(name, values, weights, shape))
        else:
            terms.append(Term.of_levels(name, values, weights))
    is_common = np.arange(len(weights)) >= len(own)
    observations = Observations(given, is_common.astype(float), weights)
    drawn = np.random.default_rng(0).permutation(len(own))[:_COMPARED_ROWS]
    balanced = np.append(own[drawn] / own[drawn].sum(), common / common.sum()) * min(
        len(drawn), len(common)
    )
    compared = observations.take(np.append(drawn, np.flatnonzero(is_common)))
    # The bends are free, so that the weights balance them too.
    free: dict[Component, float] = {(name, "bends"): _FREE_BENDS for name in table.names}
    matrix = Matrix(Formula(tuple(terms)), replace(compared, weights=balanced))
    fit = solve(matrix, LOGIT, tolerance=1e-4, least_variances=free)
    own_rows = observations.take(np.arange(len(own)))
    ratio = np.exp(Matrix(fit.formula, own_rows).times(fit.coefficients).clip(-20, 20))
    pull = np.zeros(len(own))
    pull[drawn] = (own * ratio / (1 + ratio))[drawn]
    return ratio, BalancingFit(fit.formula, own_rows, pull)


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


def _common_of(inputs: Table, sample: Sample, common_rows: Ints, weights: Floats) -> Common:
    """Return how one group is measured on the common rows, and how well it overlaps them."""
    table = inputs.select(present_features(inputs, sample.rows))
    table = table.take(np.append(sample.rows, common_rows))
    placements = sample.placements
    own = sample.weights_or_ones
    rows = np.arange(len(sample.rows), table.n_rows)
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
        rows=common_rows,
        weights=weights,
        placements=tuple(laid),
        ratio=ratio / reached,
        balancing=balance,
        poor_overlap=bool(effective < _LEAST_EFFECTIVE or reached < _LEAST_REACHED)
        or _unmatched(table, placements, len(own), weights) > _MOST_UNMATCHED,
    )


def on_common_rows(inputs: Table, samples: Sequence[Sample], design: Design) -> list[Sample]:
    """Return the samples with the population on which they are all explained."""
    by_copy = [
        _common_rows([sample for sample in samples if sample.copy == copy], design)
        for copy in range(samples[-1].copy + 1)
    ]
    sharing = []
    for sample in samples:
        common = _common_of(inputs, sample, *by_copy[sample.copy])
        placements = sample.placements
        if common.poor_overlap:
            placements = tuple(placed.flagged("poor-overlap") for placed in placements)
        sharing.append(replace(sample, placements=placements, common=common))
    return sharing
