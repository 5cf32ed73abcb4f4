"""A fixed model's segments, and one grid for them all."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from alescore.ale.tally import Tally, pool
from alescore.checks.drift import drift_findings
from alescore.checks.findings import Finding
from alescore.checks.kinds import is_named_identifier
from alescore.checks.values import level_findings, number_findings
from alescore.core.arrays import Ints
from alescore.core.coverage import Apart
from alescore.core.errors import AlescoreError, listing, warn
from alescore.core.grid import Grid
from alescore.core.keys import Group
from alescore.core.text import counted
from alescore.data.grouping import groups_of, order_notes
from alescore.explanations.request import Opened
from alescore.grid.linked import apart_in
from alescore.grid.placing import (
    Placement,
    place_feature,
    range_doubt,
    similarity_in,
    tally_of,
)
from alescore.grid.ruler import obstacle
from alescore.results.disclosure import small_groups_note
from alescore.results.records import Problem

_LEAST_ROWS = 20


class Segment(NamedTuple):
    group: Group | None
    rows: Ints
    placements: list[Placement]


class Laid(NamedTuple):
    segments: list[Segment]
    grid: Grid
    skipped: list[Problem]
    notes: list[str]
    findings: list[Finding]


def _counter(opened: Opened, rows: Ints) -> Callable[[str], tuple[Tally, tuple[Apart, ...]]]:
    if opened.survey:
        return opened.survey.counted(rows)
    table = opened.given.table
    at = rows if opened.given.keys.names else slice(None)
    return lambda name: (tally_of(table, name, opened.given.weights, at), apart_in(table, name, at))


def _segments(
    opened: Opened, time: Mapping[str, float]
) -> tuple[list[Segment], list[Problem], list[str]]:
    keys = opened.given.keys
    if not keys.names:
        return [Segment(None, np.arange(opened.given.whole.n_rows), [])], [], []
    found = groups_of(keys, keys.names, time)
    kept = []
    skipped = []
    n_unnamed = 0
    for group, rows in found:
        size = opened.survey.size(rows) if opened.survey else len(rows)
        if size < opened.options.min_cell:
            n_unnamed += 1
        elif size < _LEAST_ROWS:
            skipped.append(
                Problem(
                    group, f"there are {counted(size, 'row')}, and a segment needs {_LEAST_ROWS}"
                )
            )
        else:
            kept.append(Segment(group, rows, []))
    if not kept:
        raise AlescoreError(
            f"No value of {listing(keys.names)} has {_LEAST_ROWS} rows. Merge its values into bands."
        )
    lacking = keys.n_rows - sum(len(rows) for _, rows in found)
    notes = ([f"Rows that have no {' or '.join(keys.names)} are left out."]) if (lacking) else []
    if n_unnamed:
        notes.append(small_groups_note(n_unnamed, opened.options.min_cell))
    return kept, skipped, notes + order_notes(keys.names, [s.group for s in kept if s.group], keys)


def lay(opened: Opened, time: Mapping[str, float]) -> Laid:
    """Place each feature in turn, so that only one column's tallies are in memory at a time."""
    given = opened.given
    options = opened.options
    segments, skipped, notes = _segments(opened, time)
    doubts = [f"Skipped {str(problem.group)!r}, where {problem.reason}." for problem in skipped]
    findings = list(given.features.findings)
    table = given.table
    counters = [_counter(opened, s.rows) for s in segments]
    axes = []
    for name in given.chosen():
        tallies, apart = zip(*(count(name) for count in counters), strict=True)
        column = table.column(name)
        pooled = pool(tallies)
        problem = obstacle(column, pooled, options)
        if is_named_identifier(column, pooled) and name not in options.categories:
            problem = problem or "it looks like an identifier. To explain it, name it in `features`"
        if options.features is None and problem:
            doubts.append(f"{name!r} is not explained: {problem}.")
            continue
        axis, placements = place_feature(
            column, tallies, options, similarity_in(table, given.weights), pooled
        )
        for segment, placed, off in zip(segments, placements, apart, strict=True):
            segment.placements.append(placed.described(off, given.features.linked))
        numeric = placements[0].axis.numeric
        if numeric:
            findings += number_findings(name, pooled, options.min_cell)
        else:
            small = level_findings(column, pooled, options.min_cell)
            findings += [finding for finding in small if finding.check == "small-cells"]
        by_segment = {str(s.group): rows for s, rows in zip(segments, tallies, strict=True)}
        findings += drift_findings(column, by_segment, numeric=numeric, min_cell=options.min_cell)
        if axis:
            doubts += range_doubt(axis)
            axes.append(axis)
    if not segments[0].placements:
        raise AlescoreError(f"There is no feature to explain. {' '.join(doubts)}".strip())
    for doubt in doubts + [finding.text for finding in findings if finding.warns]:
        warn(doubt)
    findings = opened.findings + findings
    notes = doubts + notes + [finding.text for finding in findings]
    return Laid(
        segments=segments, grid=Grid(tuple(axes)), skipped=skipped, notes=notes, findings=findings
    )
