"""A fixed model's segments, and one grid for them all."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from alescore.ale.tally import Tally, pool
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
    value_doubts,
)
from alescore.grid.ruler import obstacle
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


def _counter(opened: Opened, rows: Ints) -> Callable[[str], tuple[Tally, tuple[Apart, ...]]]:
    if opened.survey:
        return opened.survey.counted(rows)
    table, at = opened.given.table, rows if opened.given.keys.names else slice(None)
    return lambda name: (tally_of(table, name, opened.given.weights, at), apart_in(table, name, at))


def _segments(
    opened: Opened, time: Mapping[str, float]
) -> tuple[list[Segment], list[Problem], list[str]]:
    keys = opened.given.keys
    if not keys.names:
        return [Segment(None, np.arange(opened.given.whole.n_rows), [])], [], []
    found, kept, skipped = groups_of(keys, keys.names, time), [], []
    for group, rows in found:
        size = opened.survey.size(rows) if opened.survey else len(rows)
        if size < _LEAST_ROWS:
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
    notes = [f"Rows that have no {' or '.join(keys.names)} are left out."] * bool(lacking)
    return kept, skipped, notes + order_notes(keys.names, [s.group for s in kept if s.group], keys)


def lay(opened: Opened, time: Mapping[str, float]) -> Laid:
    """Place each feature in turn, so that only one column's tallies are in memory at a time."""
    given, options = opened.given, opened.options
    segments, skipped, notes = _segments(opened, time)
    doubts = [f"Skipped {str(problem.group)!r}, where {problem.reason}." for problem in skipped]
    notes += [finding.text for finding in given.features.findings]
    table, counters, axes = given.table, [_counter(opened, s.rows) for s in segments], []
    for name in given.chosen():
        tallies, apart = zip(*(count(name) for count in counters), strict=True)
        column, pooled = table.column(name), pool(tallies)
        if options.features is None and (problem := obstacle(column, pooled, options)):
            doubts.append(f"{name!r} is not explained: {problem}.")
            continue
        axis, placements = place_feature(
            column, tallies, options, similarity_in(table, given.weights), pooled
        )
        for segment, placed, off in zip(segments, placements, apart, strict=True):
            segment.placements.append(placed.described(off, given.features.linked))
        if axis:
            serious, mild = value_doubts(axis, pooled)
            doubts, notes = doubts + serious + range_doubt(axis), notes + mild
            axes.append(axis)
    if not segments[0].placements:
        raise AlescoreError(f"There is no feature to explain. {' '.join(doubts)}".strip())
    for doubt in doubts:
        warn(doubt)
    return Laid(segments, Grid(tuple(axes)), skipped, doubts + notes)
