"""From a study's groups to its tasks: which features, on which grid, for which models."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from alescore.ale.shape import separates
from alescore.ale.tally import tally
from alescore.core.checking import names
from alescore.core.design import Design
from alescore.core.errors import AlescoreError, listing
from alescore.core.grid import Grid
from alescore.core.options import MAX_FEATURES, Options
from alescore.data.audit import Audit, audit_table
from alescore.data.table import Table
from alescore.grid.placing import Placement, levelled, place_feature, similarity_in
from alescore.results.records import Problem
from alescore.studies.fits import FOLDS, Task
from alescore.studies.members import Grouping, Members
from alescore.studies.presets import Learner


def _present(table: Table, members: Members) -> list[str]:
    return [name for name in table.names if not np.isnan(table.values(name, members.rows)).all()]


def audited_features(
    table: Table,
    design: Design,
    grouping: Grouping,
    options: Options,
) -> tuple[Table, Audit]:
    features = options.features
    common = features == "common"
    named = features is not None and not common
    candidates = (
        list(names(features)) if named else [n for n in table.names if n not in design.columns]
    )
    excluded = {table.position(name) for name in design.exclude}
    candidates = [name for name in candidates if table.position(name) not in excluded]
    if len(candidates) > MAX_FEATURES:
        raise AlescoreError(
            f"A study takes at most {MAX_FEATURES:,} features; got {len(candidates):,}. "
            "Name those that you need in `features`."
        )
    for name in set(design.target) & set(candidates):
        raise AlescoreError(f"The target {name!r} is among the `features`. Take it out.")
    audit = audit_table(
        table,
        candidates,
        [members.sample for members in grouping.members],
        keep=candidates if named else options.categories,
        levelled=options.categories,
    )
    chosen = table.select([name for name in candidates if name not in audit.left_out])
    for members in grouping.members if common else ():
        chosen = chosen.select(_present(chosen, members))
    if not any(_present(chosen, members) for members in grouping.members):
        raise AlescoreError(
            f"No feature is left to study. Left out or empty: {listing(candidates) or 'none'}."
        )
    return chosen, audit


def without_empty_groups(inputs: Table, grouping: Grouping) -> Grouping:
    kept, skipped = [], list(grouping.skipped)
    for members in grouping.members:
        if _present(inputs, members):
            kept.append(members)
        else:
            skipped.append(Problem(members.group, "every feature is missing"))
    return dataclasses.replace(grouping, members=kept, skipped=skipped)


def _lay(
    table: Table, members: Sequence[Members], options: Options
) -> tuple[Grid, list[tuple[Placement, ...]]]:
    """The shared grid, and each group's placements."""
    rows, weights = np.concatenate([m.rows for m in members]), np.ones(table.n_rows)
    for m in members:
        weights[m.rows] = 1.0 if m.weights is None else m.weights
    axes, by_feature = [], []
    positives = [m.sample.positive for m in members]
    for name in table.names:
        columns = [table.values(name, m.rows) for m in members]
        tallies = [tally(values, m.weights) for values, m in zip(columns, members, strict=True)]
        axis, placements = place_feature(
            table.column(name), tallies, options, similarity_in(table, weights, rows)
        )
        axes += [axis] if axis else []
        by_feature.append(
            [
                placed.flagged("separation")
                if placed.kept is not None
                and positive is not None
                and separates(values, positive, numeric=placed.axis.numeric)
                else placed
                for placed, values, positive in zip(placements, columns, positives, strict=True)
            ]
        )
    return Grid(tuple(axes)), list(zip(*by_feature, strict=True))


def tasks_of(
    inputs: Table, grouping: Grouping, learners: Sequence[Learner], options: Options
) -> tuple[Grid, list[Task]]:
    grid, placements = _lay(inputs, grouping.members, options)
    # A feature that a group wholly lacks is not given to its models.
    tables = [inputs.select(_present(inputs, m)).take(m.rows) for m in grouping.members]
    categories = {name for own in placements for name in levelled(own)}
    ready = tuple(learner.ready_for(tables, categories) for learner in learners)
    return grid, [
        Task(members, table, own, ready, options, {FOLDS: members.folds}, (FOLDS,) * len(ready))
        for members, table, own in zip(grouping.members, tables, placements, strict=True)
    ]
