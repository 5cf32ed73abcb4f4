"""From a table to a study's samples: their rows, targets, weights and folds."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alescore.base.arrays import Bools, Floats, Ints, distinct
from alescore.base.design import Design
from alescore.base.errors import AlescoreError, listing
from alescore.base.keys import Group
from alescore.base.options import Options
from alescore.base.text import counted
from alescore.data.checks.leaks import AuditedGroup
from alescore.data.design import checked_amounts, combinations_of
from alescore.data.grouping import groups_of, order_notes
from alescore.data.table import Table
from alescore.inference.replication import Folds
from alescore.results.disclosure import small_groups_note
from alescore.results.records import Problem
from alescore.samples.copies import Copies, copies_of
from alescore.samples.follow_up import times_of
from alescore.samples.sample import Sample
from alescore.samples.targets import targets_of

_MOST_SKIPPED = 20
_LEAST_ROWS = 20


def seeded(design: Design, group: Group | None, purpose: int) -> np.random.Generator:
    """Return a generator seeded by the group's name, so that a new group leaves the others as they were."""
    name = zlib.crc32(group.text.encode()) if group else 0
    return np.random.default_rng([design.random_state, name, purpose])


def row_folds(group: Group | None, n_rows: int, design: Design) -> Ints:
    return seeded(design, group, 1).permutation(n_rows) % design.folds


def cluster_folds(cluster: Ints, groups: Sequence[Ints], design: Design) -> Ints:
    """Return one fold for each cluster in every group. Each group deals out its new clusters in turn."""
    random = np.random.default_rng(design.random_state)
    dealt = 0
    fold = np.full(cluster.max() + 1, -1)
    for rows in groups:
        new = random.permutation(np.unique(cluster[rows][fold[cluster[rows]] < 0]))
        fold[new] = (dealt + np.arange(len(new))) % design.folds
        dealt += len(new)
    return np.asarray(fold[cluster])


@dataclass(frozen=True)
class Grouping:
    samples: list[Sample]  # by group, and within it by copy
    skipped: list[Problem]
    notes: list[str]
    cautions: list[str]
    copies: Copies
    unit: Ints  # of each of the table's rows: its cluster, or its person
    unclustered: int  # rows that lack a cluster
    dropped: dict[str, Ints]  # the rows that are left out, by the reason

    @property
    def for_audit(self) -> list[AuditedGroup]:
        return [sample.for_audit for sample in self.first_copies]

    @property
    def first_copies(self) -> list[Sample]:
        """Return one sample of each group."""
        return [sample for sample in self.samples if not sample.copy]

    def without(self, problems: Sequence[Problem]) -> "Grouping":
        """Return the grouping without these groups. One that fails in any imputation goes from all."""
        first = {problem.group: problem for problem in reversed(problems)}
        kept = [sample for sample in self.samples if sample.group not in first]
        skipped = [first[group] for group in dict.fromkeys(p.group for p in problems)]
        return replace(self, samples=kept, skipped=self.skipped + skipped)


def _units(table: Table, design: Design, copies: Copies, usable: Bools) -> Ints:
    """Return a number for each row's cluster, nested in its stratum. A row without one is its own."""
    for name in (*design.strata, *design.clusters) if design.stratified else ():
        if count := int((np.isnan(table.values(name)) & usable).sum()):
            raise AlescoreError(
                f"{name!r} is missing in {counted(count, 'row')} that would be used. Leave those rows "
                "out first. If they are a survey's early waves, say in a config file's [prepare] "
                "which waves to keep, as in keep = { year = { min = 1975 } }."
            )
    if not design.clusters:
        return copies.person
    unit = combinations_of(table, [*design.strata, *design.clusters])
    return unit if design.stratified else np.where(unit < 0, table.n_rows + copies.person, unit)


def _crossing_cautions(table: Table, design: Design, unit: Ints, usable: Bools) -> list[str]:
    """Several columns name one cluster together. They do not cluster two ways."""
    if len(design.clusters) < 2:
        return []
    count = len(distinct(unit[usable]))
    if count <= max(table.codes(name).max() + 1 for name in design.clusters):
        return []
    rows = int(usable.sum()) / count
    return [
        f"Each combination of {listing(design.clusters)} is one cluster, of {rows:.1f} rows on average, so "
        "rows that share only one of them count as independent. That is right where one is numbered "
        "within the other. If they cross, as firms and years do, name only the one whose rows are alike."
    ]


def too_small(sample: Sample, design: Design) -> str | None:
    least = max(_LEAST_ROWS, design.folds)
    if len(sample.rows) < least:
        return f"the target is known in {counted(len(sample.rows), 'row')}, and a fit needs {least}"
    if sample.time is not None and sample.time.max() < (design.horizon or 0):
        return "nobody is followed until the horizon"
    # A subgroup with few events, or none, still counts in the test of interaction.
    if not sample.subgroup and (reason := sample.target.shortfall(sample.labels)):
        return reason
    units = len(sample.rows if sample.cluster is None else np.unique(sample.cluster))
    if (units < design.folds and not design.surveyed) or len(np.unique(sample.folds.fold)) < 2:
        return f"there are {units} clusters, too few for {design.folds} folds"
    return None


def _usable(
    table: Table, design: Design, copies: Copies, incomplete: Bools | None
) -> tuple[Bools, Floats | None, dict[str, Ints]]:
    """Return which rows can be used, their weights, and the others by the reason."""
    usable = copies.person >= 0
    dropped: dict[str, Ints] = {}
    weights = None

    def drop(rows: Bools, why: str) -> None:
        if len(leaving := np.flatnonzero(rows & usable)):
            dropped[why] = np.append(dropped.get(why, leaving[:0]), leaving)
        usable[rows] = False

    for name in design.target:
        drop(np.isnan(table.values(name)), "have no target")
    for name in design.by:
        drop(np.isnan(table.values(name)), f"have no {name}")
    if design.sample_weight is not None:
        if table.column(design.sample_weight).levels is not None:
            raise AlescoreError(f"The weights in {design.sample_weight!r} must be numbers.")
        weights = checked_amounts(
            "sample_weight", np.where(usable, table.values(design.sample_weight), 0), table.n_rows
        )
        drop(np.asarray(weights == 0), "have weight 0")
    if design.exposure is not None:
        exposure = table.numbers(design.exposure, "`exposure`")
        drop(np.isnan(exposure), "have no exposure")
        exposure = checked_amounts("exposure", np.where(usable, exposure, 0), table.n_rows)
        if any(table.values(name)[usable & (exposure == 0)].any() for name in design.target):
            raise AlescoreError(
                "Some rows have events and an `exposure` of 0. Mend those rows, or leave them out."
            )
        drop(np.asarray(exposure == 0), "have exposure 0")
        weights = exposure if weights is None else weights * exposure
    if design.follow_up is not None:
        drop(np.isnan(times_of(table, design, usable)), "have no follow-up")
    if incomplete is not None:
        drop(incomplete, "lack a feature")
    return usable, weights, dropped


def _check_enough(grouping: Grouping, offered: int, design: Design) -> None:
    kept = grouping.samples
    skipped = grouping.skipped
    if len(skipped) > _MOST_SKIPPED and 2 * sum(len(sample.rows) for sample in kept) < offered:
        raise AlescoreError(
            f"{listing(design.by)} has {len(grouping.first_copies) + len(skipped)} values, and "
            "most rows are in groups too "
            "small to fit. `by` is for a few large groups, such as years: merge its values into bands."
        )
    if not kept:
        where = "No group can be fitted. In the first" if design.by else "The data cannot be fitted"
        raise AlescoreError(f"{where}: {skipped[0].reason}.")


def _rows_of_groups(
    table: Table, design: Design, copies: Copies, usable: Bools
) -> Iterator[tuple[Group | None, int, Ints]]:
    """Yield each group with its rows.

    Groups are formed within each copy, since a `by` column may itself be imputed.
    """
    for group, rows in groups_of(table, design.by, design.time):
        inside = np.zeros(table.n_rows, dtype=bool)
        inside[rows] = usable[rows]
        for copy, own in enumerate(copies.rows):
            own = own[inside[own]]
            if (most := design.max_rows) is not None:
                own = own[np.sort(seeded(design, group, 0).permutation(len(own))[:most])]
            yield group, copy, own


def split(
    table: Table, design: Design, options: Options, incomplete: Bools | None = None
) -> Grouping:
    """Return the study's groups. `incomplete` rows are left out, and still count in the design."""
    copies = copies_of(table, design)
    usable, weights, dropped = _usable(table, design, copies, incomplete)
    targets, notes = targets_of(
        table, design, options, copies, np.where(usable, 1.0 if weights is None else weights, 0)
    )
    found = list(_rows_of_groups(table, design, copies, usable))
    unit = _units(table, design, copies, usable)
    # A person has one fold in every imputation.
    tied = bool(design.clusters or design.imputation)
    shared = cluster_folds(unit, [rows for *_, rows in found], design) if tied else None
    everyone = []
    for group, copy, rows in found:
        fold = Folds(
            row_folds(group, len(rows), design) if shared is None else shared[rows], design.folds
        )
        scaled = None if weights is None or not len(rows) else weights[rows] / weights[rows].mean()
        values = table.values(copies.targets[copy], rows)
        cluster = unit[rows] if design.clusters else None
        exposure = None
        if design.exposure is not None:
            exposure = table.values(design.exposure, rows)
            values = values / exposure
        time = None
        if design.follow_up is not None and design.horizon is not None:
            time = table.values(design.follow_up, rows)
            values = np.where(
                time > design.horizon, -np.inf, values
            )  # of no class, and so no event
            time = time.clip(max=design.horizon)
        everyone.append(
            Sample(
                group=group,
                rows=rows,
                n_rows=len(rows),
                target=targets[copy],
                values=values,
                weights=scaled,
                folds=fold,
                cluster=cluster,
                copy=copy,
                exposure=exposure,
                time=time,
            )
        )
    cautions = _crossing_cautions(table, design, unit, usable)
    notes += [f"{len(rows):,} rows {why} and are left out." for why, rows in dropped.items()]
    grouping = Grouping(
        samples=everyone,
        skipped=[],
        notes=[*copies.notes, *notes],
        cautions=cautions,
        copies=copies,
        unit=unit,
        unclustered=0,
        dropped=dropped,
    )
    grouping = grouping.without(
        [Problem(m.group, why) for m in everyone if (why := too_small(m, design))]
    )
    _check_enough(grouping, sum(len(rows) for *_, rows in found), design)
    groups = groups_of(table, design.by, design.time)
    least = options.min_cell * (len(copies) if design.imputation else 1)
    small = {group for group, rows in groups if group and len(rows) < least}
    if small:
        named = [problem for problem in grouping.skipped if problem.group not in small]
        cautions.append(small_groups_note(len(small), options.min_cell))
        grouping = replace(
            grouping, skipped=named, samples=[m for m in grouping.samples if m.group not in small]
        )
    alone = sum(int((unit[sample.rows] >= table.n_rows).sum()) for sample in grouping.first_copies)
    notes = (
        [f"{counted(alone, 'row')} lack a cluster, and each counts as its own."] if alone else []
    )
    notes += order_notes(design.by, [m.group for m in grouping.samples if m.group], table)
    return replace(grouping, notes=grouping.notes + notes, unclustered=alone)
