"""Placing a study's samples on one grid, and finding the features that they do not share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alescore.ale.shape import THIN_CLUSTERS, THIN_ROWS, separates
from alescore.ale.steps import bin_of, level_of
from alescore.base.design import Design
from alescore.base.errors import AlescoreError, listing
from alescore.base.grid import Grid
from alescore.base.options import Options
from alescore.data.checks.audit import Audit
from alescore.data.table import Table
from alescore.grid.features import Features
from alescore.grid.linked import present_features
from alescore.grid.placing import (
    FeatureGrid,
    Placement,
    assemble,
    count_feature,
    lay_feature,
    similarity_in,
)
from alescore.results.records import Problem
from alescore.samples.grouping import Grouping
from alescore.samples.population import on_common_rows
from alescore.samples.sample import Sample

_UNSHARED_MASS = 0.05
_ROWS_EXPECTED = 20  # a level that is expected in fewer may be absent by chance


def without_empty_groups(inputs: Table, grouping: Grouping, audit: Audit) -> Grouping:
    empty = [sample for sample in grouping.samples if not present_features(inputs, sample.rows)]
    grouping = grouping.without([Problem(m.group, "every feature is missing") for m in empty])
    if not grouping.samples:
        candidates = listing(audit.columns()["column"]) or "none"
        raise AlescoreError(f"No feature is left to study. Left out or empty: {candidates}.")
    return grouping


def _few_clusters(placed: Placement, table: Table, sample: Sample) -> tuple[int, ...]:
    if sample.cluster is None or placed.kept is None:
        return ()
    axis = placed.axis
    values = table.values(placed.axis.feature, sample.rows)
    points = (
        np.array(axis.edges) if axis.numeric else table.column(axis.feature).stored(axis.levels)
    )
    cell = bin_of(points, values) if axis.numeric else level_of(points, values) + 1
    clusters, index = np.unique(sample.cluster, return_inverse=True)
    counts = np.bincount(
        np.unique(cell * len(clusters) + index) // len(clusters), minlength=axis.size + 1
    )[1:]
    return tuple(np.flatnonzero(counts < min(THIN_CLUSTERS, len(clusters) / 2)).tolist())


def _minor_levels(placed: Placement) -> tuple[int, ...]:
    """Return the nominal levels whose noise would otherwise make them the most extreme."""
    if placed.axis.kind != "nominal" or placed.kept is None:
        return ()
    others = placed.kept[placed.kept != placed.axis.reference]
    minor = others[placed.coverage.support[others] < THIN_ROWS]
    return tuple(minor.tolist()) if len(minor) < len(others) else ()


def _with_diagnostics(placed: Placement, features: Features, sample: Sample) -> Placement:
    """Return the placement with what the group's clusters and outcome say of it."""
    name = placed.axis.feature
    coverage = replace(
        placed.coverage,
        few_clusters=_few_clusters(placed, features.table, sample),
        minor=_minor_levels(placed),
    )
    placed = replace(placed, coverage=coverage)
    if name in features.nested:
        return replace(placed.flagged("nested"), kept=None)
    if name in features.determined:
        return replace(placed, kept=None)
    positive = sample.target.two_classes(sample.labels)
    if placed.kept is not None and positive is not None:
        values = features.table.values(name, sample.rows)
        if separates(values, positive, numeric=placed.axis.numeric):
            return placed.flagged("separation")
    return placed


def lay_study_grid(
    features: Features, samples: Sequence[Sample], options: Options
) -> tuple[Grid, list[Sample]]:
    """Return the shared grid, and the samples with their placements on it."""
    table = features.table
    weights = np.ones(table.n_rows)
    for one in samples:
        weights[one.rows] = one.weights_or_ones
    similarity = similarity_in(table, weights, np.concatenate([one.rows for one in samples]))

    laid = []
    for name in table.names:
        counts = [count_feature(table, name, one.rows, one.weights) for one in samples]
        axis, placements = lay_feature(
            features,
            name,
            counts,
            options=options,
            similarity=similarity,
            n_copies=samples[-1].copy + 1,
        )
        described = zip(placements, samples, strict=True)
        laid.append(
            FeatureGrid(axis, [_with_diagnostics(p, features, one) for p, one in described])
        )
    grid, by_sample = assemble(laid)
    placed = zip(samples, by_sample, strict=True)
    return grid, [replace(sample, placements=own) for sample, own in placed]


def adjusted_for(inputs: Table, samples: Sequence[Sample], design: Design) -> list[Sample]:
    """Return the samples with only the features in `inputs`, and with any common population."""
    adjusted = []
    for sample in samples:
        placements = (placed for placed in sample.placements if placed.axis.feature in inputs.names)
        adjusted.append(replace(sample, placements=tuple(placements)))
    return adjusted if design.population is None else on_common_rows(inputs, adjusted, design)


def _levels_differ(table: Table, name: str, groups: Sequence[Sample]) -> bool:
    """Tell whether a material share of some group's rows is at levels that another group lacks."""
    codes = table.codes(name) + 1
    counts = np.array(
        [np.bincount(codes[one.rows], minlength=codes.max() + 1)[1:] for one in groups]
    )
    sizes = counts.sum(axis=1, keepdims=True).clip(min=1)
    shares = counts / sizes
    unshared = ((counts == 0) & (sizes * shares.max(axis=0) >= _ROWS_EXPECTED)).any(axis=0)
    return bool(shares[:, unshared].sum(axis=1).max() > _UNSHARED_MASS)


def unshared_features(
    table: Table, samples: Sequence[Sample], levelled: Sequence[str]
) -> list[str]:
    """Return the features that some group lacks, or whose levels differ between the groups."""
    groups = [one for one in samples if not one.copy]
    if len(groups) < 2:
        return []
    present = [set(present_features(table, one.rows)) for one in groups]
    return [
        name
        for name in table.names
        if 0 < sum(name in own for own in present) < len(groups)
        or (name in levelled and _levels_differ(table, name, groups))
    ]
