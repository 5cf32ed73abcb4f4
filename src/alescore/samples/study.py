"""A study's samples: each group's rows and features, placed on one grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alescore.ale.shape import THIN_CLUSTERS, THIN_ROWS, separates
from alescore.ale.steps import bin_of, level_of
from alescore.base.design import Design
from alescore.base.errors import AlescoreError, listing
from alescore.base.grid import Grid
from alescore.base.keys import Group
from alescore.base.options import Options
from alescore.data.checks.audit import Audit
from alescore.data.table import Table
from alescore.grid.features import Features
from alescore.grid.laying import FeatureGrid, assemble, count_feature, lay_feature
from alescore.grid.linked import present_features
from alescore.grid.placing import Placement, similarity_in
from alescore.results.records import Problem
from alescore.samples.members import Grouping, Members
from alescore.samples.population import Common, CommonRows, common_of, common_rows


@dataclass(frozen=True, kw_only=True)
class StudySample:
    """One group's rows, in one imputation.

    Attributes
    ----------
    table : Table
        The group's rows of the features that it has. With `common`, the common rows follow them.
    common : Common, optional
        The population on which every group's model is explained.
    """

    members: Members
    table: Table
    placements: tuple[Placement, ...]
    common: Common | None = None

    @property
    def group(self) -> Group | None:
        return self.members.group

    @property
    def n_rows(self) -> int:
        return len(self.members.rows)

    @property
    def copy(self) -> int:
        return self.members.copy

    @property
    def own_rows(self) -> Table:
        """Return the table without the common rows."""
        return self.table.take(np.arange(self.n_rows)) if self.common else self.table


def without_empty_groups(inputs: Table, grouping: Grouping, audit: Audit) -> Grouping:
    empty = [members for members in grouping.members if not present_features(inputs, members.rows)]
    grouping = grouping.without([Problem(m.group, "every feature is missing") for m in empty])
    if not grouping.members:
        candidates = listing(audit.columns()["column"]) or "none"
        raise AlescoreError(f"No feature is left to study. Left out or empty: {candidates}.")
    return grouping


def _few_clusters(placed: Placement, table: Table, members: Members) -> tuple[int, ...]:
    if members.cluster is None or placed.kept is None:
        return ()
    axis = placed.axis
    values = table.values(placed.axis.feature, members.rows)
    points = (
        np.array(axis.edges) if axis.numeric else table.column(axis.feature).stored(axis.levels)
    )
    cell = bin_of(points, values) if axis.numeric else level_of(points, values) + 1
    clusters, index = np.unique(members.cluster, return_inverse=True)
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


def _with_diagnostics(placed: Placement, features: Features, members: Members) -> Placement:
    """Return the placement with what the group's clusters and outcome say of it."""
    name = placed.axis.feature
    coverage = replace(
        placed.coverage,
        few_clusters=_few_clusters(placed, features.table, members),
        minor=_minor_levels(placed),
    )
    placed = replace(placed, coverage=coverage)
    if name in features.nested:
        return replace(placed.flagged("nested"), kept=None)
    if name in features.determined:
        return replace(placed, kept=None)
    positive = members.sample.positive
    if placed.kept is not None and positive is not None:
        values = features.table.values(name, members.rows)
        if separates(values, positive, numeric=placed.axis.numeric):
            return placed.flagged("separation")
    return placed


def lay_study_grid(
    features: Features, members: Sequence[Members], options: Options
) -> tuple[Grid, list[tuple[Placement, ...]]]:
    """Return the shared grid, and each group's placements."""
    table = features.table
    weights = np.ones(table.n_rows)
    for one in members:
        weights[one.rows] = one.weights_or_ones
    similarity = similarity_in(table, weights, np.concatenate([one.rows for one in members]))

    laid = []
    for name in table.names:
        counts = [count_feature(table, name, one.rows, one.weights) for one in members]
        axis, placements = lay_feature(
            features,
            name,
            counts,
            options=options,
            similarity=similarity,
            n_copies=members[-1].copy + 1,
        )
        described = zip(placements, members, strict=True)
        laid.append(
            FeatureGrid(axis, [_with_diagnostics(p, features, one) for p, one in described])
        )
    return assemble(laid)


def group_table(inputs: Table, members: Members) -> Table:
    """Return a group's rows. A feature that it wholly lacks is not given to its models."""
    return inputs.select(present_features(inputs, members.rows)).take(members.rows)


def _with_common_rows(sample: StudySample, inputs: Table, chosen: CommonRows) -> StudySample:
    table = inputs.select(sample.table.names).take(np.append(sample.members.rows, chosen.rows))
    common = common_of(table, sample.members, sample.placements, chosen.weights)
    placements = sample.placements
    if common.poor_overlap:
        placements = tuple(placed.flagged("poor-overlap") for placed in placements)
    return replace(sample, table=table, placements=placements, common=common)


def study_samples(
    inputs: Table,
    members: Sequence[Members],
    placements: Sequence[Sequence[Placement]],
    design: Design,
) -> list[StudySample]:
    """Return a sample for each group and imputation, with the features in `inputs`."""
    samples = [
        StudySample(
            members=one,
            table=group_table(inputs, one),
            placements=tuple(placed for placed in own if placed.axis.feature in inputs.names),
        )
        for one, own in zip(members, placements, strict=True)
    ]
    if design.population is None:
        return samples
    common = [
        common_rows([one for one in members if one.copy == copy], design)
        for copy in range(members[-1].copy + 1)
    ]
    return [_with_common_rows(sample, inputs, common[sample.copy]) for sample in samples]
