"""A fixed model's segments, and one grid for them all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from alescore.ale.tally import Tally, pool
from alescore.base.arrays import Ints
from alescore.base.errors import AlescoreError, listing, warn
from alescore.base.grid import Grid
from alescore.base.keys import Group
from alescore.base.options import Options
from alescore.base.text import counted
from alescore.data.checks.audit import drift_findings
from alescore.data.checks.findings import Finding
from alescore.data.checks.kinds import is_named_identifier
from alescore.data.checks.values import level_findings, number_findings
from alescore.data.grouping import groups_of, order_notes
from alescore.data.table import Column
from alescore.effects.monotone import Direction
from alescore.grid.placing import (
    FeatureCounts,
    Placement,
    assemble,
    count_feature,
    lay_feature,
    place_on,
    range_cautions,
    similarity_in,
    tally_of,
)
from alescore.grid.ruler import Similarity, obstacle, own_axis
from alescore.results.disclosure import small_groups_note
from alescore.results.records import Problem
from alescore.samples.models import FittedModels
from alescore.samples.sample import Sample

_LEAST_ROWS = 20


@dataclass(frozen=True)
class Segmentation:
    """The segments on their grid, with what was left out or noticed on the way.

    Attributes
    ----------
    pooled : placements
        With several segments, each feature on all their rows together.
    whole : set of str
        The numbers that take only whole values.
    directions : dict
        The checks of the features that are to be monotone.
    """

    segments: list[Sample]
    grid: Grid
    skipped: list[Problem]
    notes: list[str]
    findings: list[Finding]
    pooled: tuple[Placement, ...]
    whole: frozenset[str]
    directions: dict[str, Direction]


def segment_of(models: FittedModels, group: Group | None, rows: Ints) -> Sample:
    """Return the sample of these rows, on which the fitted models are explained together."""
    given = models.given
    return Sample(
        group=group,
        rows=rows,
        n_rows=models.scan.size(rows) if models.scan else len(rows),
        weights=None if given.weights is None else given.weights[rows],
        cluster=None if given.cluster is None else given.cluster[rows],
    )


def _segments(
    models: FittedModels, time: Mapping[str, float]
) -> tuple[list[Sample], list[Problem], list[str]]:
    """Return the segments that are large enough, those that are not, and notes."""
    keys = models.given.keys
    min_cell = models.options.min_cell
    if not keys.names:
        return [segment_of(models, None, np.arange(models.given.whole.n_rows))], [], []

    groups = groups_of(keys, keys.names, time)
    kept = []
    skipped = []
    n_unnamed = 0
    for group, rows in groups:
        segment = segment_of(models, group, rows)
        size = segment.n_rows
        if size < min_cell:
            n_unnamed += 1
        elif size < _LEAST_ROWS:
            reason = f"there are {counted(size, 'row')}, and a segment needs {_LEAST_ROWS}"
            skipped.append(Problem(group, reason))
        else:
            kept.append(segment)
    if not kept:
        raise AlescoreError(
            f"No value of {listing(keys.names)} has {_LEAST_ROWS} rows. Merge its values into bands."
        )

    notes = []
    if keys.n_rows > sum(len(rows) for _, rows in groups):
        notes.append(f"Rows that have no {' or '.join(keys.names)} are left out.")
    if n_unnamed:
        notes.append(small_groups_note(n_unnamed, min_cell))
    notes += order_notes(keys.names, [segment.group for segment in kept if segment.group], keys)
    return kept, skipped, notes


def _counter(models: FittedModels, segment: Sample) -> Callable[[str], FeatureCounts]:
    if models.scan:
        return models.scan.counted(segment.rows)
    given = models.given
    rows = segment.rows if given.keys.names else slice(None)
    return lambda name: count_feature(given.table, name, rows, segment.weights)


def _why_unexplained(column: Column, rows: Tally, options: Options) -> str | None:
    """Return the reason to pass over a column that the caller did not name, if there is one."""
    if options.features is not None:
        return None
    if problem := obstacle(column, rows, options):
        return problem
    if is_named_identifier(column, rows) and column.name not in options.categories:
        return "it looks like an identifier. To explain it, name it in `features`"
    return None


def _on_pooled_rows(
    column: Column, rows: Tally, options: Options, similarity: Similarity
) -> Placement:
    """Return a feature on an axis that spans all these rows. None of its values reaches a result."""
    everything = replace(
        options, trim=0.0, min_cell=1, grid={}, reference={}, at={}, convention="rows"
    )
    placed = place_on(own_axis(column, rows, everything, similarity), column, rows)
    return placed if placed.kept is not None else replace(placed, kept=np.zeros(1, dtype=np.intp))


def segment_rows(
    models: FittedModels, time: Mapping[str, float], monotone: Mapping[str, str]
) -> Segmentation:
    """Return the segments on one grid. Only one column's tallies are in memory at a time."""
    given = models.given
    options = models.options
    segments, skipped, notes = _segments(models, time)
    cautions = [f"Skipped {str(problem.group)!r}, where {problem.reason}." for problem in skipped]
    findings = list(given.features.findings)
    counters = [_counter(models, segment) for segment in segments]
    similarity = similarity_in(given.table, given.weights)

    laid = []
    on_pooled_rows = []
    whole = set()
    directions = {}
    # A column that makes the segments has no curve within one, but may be much of their gap.
    for name in given.keys.names if len(segments) > 1 else ():
        if name in given.table.names and name not in given.chosen():
            column = given.table.column(name)
            pooled = tally_of(given.table, name, given.weights)
            if not obstacle(column, pooled, options):
                on_pooled_rows.append(_on_pooled_rows(column, pooled, options, similarity))
    for name in given.chosen():
        column = given.table.column(name)
        counts = [count(name) for count in counters]
        pooled = pool([one.tally for one in counts])
        if reason := _why_unexplained(column, pooled, options):
            cautions.append(f"{name!r} is not explained: {reason}.")
            continue
        feature = lay_feature(given.features, name, counts, options=options, similarity=similarity)
        laid.append(feature)
        if len(segments) > 1 and len(pooled):
            on_pooled_rows.append(_on_pooled_rows(column, pooled, options, similarity))
        if pooled.whole():
            whole.add(name)
        if name in monotone:
            using = [subject for subject in models.subjects if name in subject.table.names]
            directions[name] = Direction.of(monotone[name], using, name, pooled)

        numeric = feature.placements[0].axis.numeric
        if numeric:
            findings += number_findings(name, pooled, options.min_cell)
        else:
            of_levels = level_findings(column, pooled, options.min_cell)
            findings += [finding for finding in of_levels if finding.check == "small-cells"]
        by_segment = {str(s.group): one.tally for s, one in zip(segments, counts, strict=True)}
        findings += drift_findings(column, by_segment, numeric=numeric, min_cell=options.min_cell)
        if feature.axis:
            cautions += range_cautions(feature.axis)
    if not laid:
        raise AlescoreError(f"There is no feature to explain. {' '.join(cautions)}".strip())

    for caution in cautions + [finding.text for finding in findings if finding.warns]:
        warn(caution)
    findings = models.findings + findings
    grid, placements = assemble(laid)
    return Segmentation(
        segments=[replace(s, placements=own) for s, own in zip(segments, placements, strict=True)],
        grid=grid,
        skipped=skipped,
        notes=cautions + notes + [finding.text for finding in findings],
        findings=findings,
        pooled=tuple(on_pooled_rows),
        whole=frozenset(whole),
        directions=directions,
    )
