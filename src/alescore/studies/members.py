"""From a table to a study's groups: their rows, targets, weights and folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alescore.core.arrays import Array, Bools, Floats, Ints
from alescore.core.design import Design
from alescore.core.errors import AlescoreError, listing
from alescore.core.keys import Group
from alescore.core.options import Options
from alescore.core.text import counted
from alescore.data.audit import Sample
from alescore.data.grouping import groups_of
from alescore.data.table import Table
from alescore.effects.subject import checked_weights
from alescore.results.records import Problem
from alescore.studies.plans import Folds, cluster_folds, row_folds, seeded
from alescore.studies.targets import Target, target_of

_MOST_SKIPPED = 20
_LEAST_ROWS = 20


@dataclass(frozen=True)
class Members:
    """A group's rows in the table, and, for each, what a fit needs besides the features."""

    group: Group | None
    rows: Ints
    target: Target
    values: Floats  # of the target
    weights: Floats | None
    folds: Folds
    cluster: Ints | None

    @cached_property
    def labels(self) -> Array:
        return self.target.labels(self.values, self.weights)

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    @property
    def sample(self) -> Sample:
        return Sample(str(self.group), self.rows, self.target.two_classes(self.labels))


@dataclass(frozen=True)
class Grouping:
    members: list[Members]
    skipped: list[Problem]
    notes: list[str]


def _clusters(table: Table, columns: tuple[str, ...]) -> Ints:
    """A number for each row's cluster. A row without one is its own."""
    keys = np.column_stack([table.codes(name) for name in columns])
    known = (keys >= 0).all(axis=1)
    cluster = table.n_rows + np.arange(table.n_rows)
    cluster[known] = np.unique(keys[known], axis=0, return_inverse=True)[1].ravel()
    return cluster


def _too_small(members: Members, design: Design) -> str | None:
    least = max(_LEAST_ROWS, design.folds)
    if len(members.rows) < least:
        return (
            f"the target is known in {counted(len(members.rows), 'row')}, and a fit needs {least}"
        )
    if reason := members.target.shortfall(members.labels):
        return reason
    units = len(members.rows if members.cluster is None else np.unique(members.cluster))
    if units < design.folds or len(np.unique(members.folds.fold)) < 2:
        return f"there are {units} clusters, too few for {design.folds} folds"
    return None


def _usable(table: Table, design: Design) -> tuple[Bools, Floats | None, list[str]]:
    """Which rows can be used, their weights, and notes on the others."""
    usable, notes, weights = np.ones(table.n_rows, dtype=bool), [], None

    def drop(rows: Bools, why: str) -> None:
        if count := np.count_nonzero(rows & usable):
            notes.append(f"{count:,} rows {why} and are left out.")
        usable[rows] = False

    for name in design.target:
        drop(np.isnan(table.values(name)), "have no target")
    for name in design.by:
        drop(np.isnan(table.values(name)), f"have no {name}")
    if design.sample_weight is not None:
        if table.column(design.sample_weight).levels is not None:
            raise AlescoreError(f"The weights in {design.sample_weight!r} must be numbers.")
        weights = checked_weights(
            np.where(usable, table.values(design.sample_weight), 0), table.n_rows
        )
        drop(np.asarray(weights == 0), "have weight 0")
    return usable, weights, notes


def _check_enough(
    kept: Sequence[Members], skipped: Sequence[Problem], offered: int, design: Design
) -> None:
    if len(skipped) > _MOST_SKIPPED and 2 * sum(len(members.rows) for members in kept) < offered:
        raise AlescoreError(
            f"{listing(design.by)} has {len(kept) + len(skipped)} values, and most rows are in groups too "
            "small to fit. `by` is for a few large groups, such as years: merge its values into bands."
        )
    if not kept:
        where = "No group can be fitted. In the first" if design.by else "The data cannot be fitted"
        raise AlescoreError(f"{where}: {skipped[0].reason}.")


def split(table: Table, design: Design, options: Options) -> Grouping:
    target, notes = target_of(table, design, options)
    usable, weights, dropped = _usable(table, design)
    values = table.values(design.target[0])
    found = [(group, rows[usable[rows]]) for group, rows in groups_of(table, design.by)]
    if (most := design.max_rows) is not None:
        found = [(g, np.sort(seeded(design, g, 0).permutation(rows)[:most])) for g, rows in found]
    cluster = _clusters(table, design.cluster) if design.cluster else None
    shared = (
        None if cluster is None else cluster_folds(cluster, [rows for _, rows in found], design)
    )
    kept, skipped = [], []
    for group, rows in found:
        fold = row_folds(group, len(rows), design) if shared is None else shared[rows]
        scaled = None if weights is None or not len(rows) else weights[rows] / weights[rows].mean()
        own = None if cluster is None else cluster[rows]
        members = Members(group, rows, target, values[rows], scaled, Folds(fold, design.folds), own)
        if reason := _too_small(members, design):
            skipped.append(Problem(group, reason))
        else:
            kept.append(members)
    _check_enough(kept, skipped, sum(len(rows) for _, rows in found), design)
    return Grouping(kept, skipped, notes + dropped)
