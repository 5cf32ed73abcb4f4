"""From a study's groups to its tasks: which features, on which grid, for which models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alescore.ale.shape import THIN_CLUSTERS, THIN_ROWS, separates
from alescore.ale.steps import bin_of, level_of
from alescore.ale.tally import Tally, pool, tally
from alescore.checks.audit import Audit
from alescore.core.design import Design
from alescore.core.errors import AlescoreError, listing
from alescore.core.grid import Axis, Grid
from alescore.core.options import Options
from alescore.data.table import Column, Table
from alescore.grid.features import Features
from alescore.grid.linked import apart_in, present_features
from alescore.grid.placing import Placement, levelled, place_feature, place_on, similarity_in
from alescore.grid.ruler import Similarity
from alescore.results.records import Problem
from alescore.studies.fits import Task
from alescore.studies.learners import Learner
from alescore.studies.members import Grouping, Members
from alescore.studies.population import Chosen, common_of, common_rows
from alescore.studies.presets import UNPENALISED
from alescore.studies.sampling import Sampling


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


def _placed(placed: Placement, features: Features, members: Members) -> Placement:
    name = placed.axis.feature
    positive = members.sample.positive
    table = features.table
    placed = placed.described(apart_in(table, name, members.rows), features.linked)
    coverage = replace(
        placed.coverage,
        few_clusters=_few_clusters(placed, table, members),
        minor=_minor_levels(placed),
    )
    placed = replace(placed, coverage=coverage)
    if name in features.determined:
        placed = replace(placed, kept=None)
    if placed.kept is None or positive is None:
        return placed
    values = table.values(name, members.rows)
    return placed.flagged(
        *((["separation"]) if (separates(values, positive, numeric=placed.axis.numeric)) else [])
    )


def _on_one_axis(
    column: Column, tallies: Sequence[Tally], copies: int, options: Options, similarity: Similarity
) -> tuple[Axis | None, list[Placement]]:
    """Return a group's imputations share its axis, and each has its own rows on it."""
    groups = []
    for start in range(0, len(tallies), copies):
        every = pool(tallies[start : start + copies])
        groups.append(replace(every, weights=every.weights / copies, counts=every.counts / copies))
    axis, placements = place_feature(column, groups, options, similarity)
    if copies == 1:
        return axis, placements
    shared = (placed for placed in placements for _ in range(copies))
    return axis, [
        place_on(p.axis, column, rows, options.min_cell).flagged(*p.coverage.flags)
        for p, rows in zip(shared, tallies, strict=True)
    ]


def _lay(
    features: Features, members: Sequence[Members], options: Options
) -> tuple[Grid, list[tuple[Placement, ...]]]:
    """Return the shared grid, and each group's placements."""
    table = features.table
    rows = np.concatenate([m.rows for m in members])
    weights = np.ones(table.n_rows)
    for m in members:
        weights[m.rows] = m.weights_or_ones
    axes = []
    by_feature = []
    for name in table.names:
        tallies = [tally(table.values(name, m.rows), m.weights) for m in members]
        axis, placements = _on_one_axis(
            table.column(name),
            tallies,
            members[-1].copy + 1,
            options,
            similarity_in(table, weights, rows),
        )
        axes += [axis] if axis else []
        by_feature.append(
            [_placed(p, features, m) for p, m in zip(placements, members, strict=True)]
        )
    return Grid(tuple(axes)), list(zip(*by_feature, strict=True))


def _with_common_rows(task: Task, inputs: Table, common: Chosen) -> Task:
    table = inputs.select(task.table.names).take(np.append(task.members.rows, common.rows))
    found = common_of(table, task.members, task.placements, common.weights)
    placements = tuple(
        placed.flagged(*((["poor-overlap"]) if (found.poor_overlap) else []))
        for placed in task.placements
    )
    return replace(task, table=table, placements=placements, common=found)


def tasks_of(
    features: Features,
    sampling: Sampling,
    learners: Sequence[Learner],
    design: Design,
    options: Options,
) -> tuple[Grid, list[Task]]:
    inputs = features.table
    everyone = sampling.members
    # A feature that a group wholly lacks is not given to its models.
    tables = [inputs.select(present_features(inputs, m.rows)).take(m.rows) for m in everyone]
    options = options.with_levels(
        n for one in learners for n in one.codes_read(tables[0], everyone[0])
    )
    grid, placements = _lay(features, everyone, options)
    categories = {name for own in placements for name in levelled(own)}
    ready = tuple(learner.ready_for(tables, categories) for learner in learners)
    tasks = [
        Task(members=members, table=table, placements=own, learners=ready, options=options)
        for members, table, own in zip(everyone, tables, placements, strict=True)
    ]
    if design.population is not None:
        copies = range(everyone[-1].copy + 1)
        common = [common_rows([m for m in everyone if m.copy == copy], design) for copy in copies]
        tasks = [_with_common_rows(task, inputs, common[task.members.copy]) for task in tasks]
    return grid, tasks


def with_plans(
    tasks: Sequence[Task], sampling: Sampling, design: Design, *, debias: bool
) -> list[Task]:
    """Return the tasks with their training sets.

    Learners that nobody named serve only the debiased estimate, which needs no refit under a design.
    """
    exact = [learner.preset in UNPENALISED for learner in tasks[0].learners]
    planned = sampling.for_learners(exact, refitted=design.models is not None or not debias)
    return [
        replace(task, plans=plans, estimating=estimating, debias=debias)
        for task, (plans, estimating) in zip(tasks, planned, strict=True)
    ]
