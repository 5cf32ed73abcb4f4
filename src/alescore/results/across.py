"""Changes and trends: weighted sums of the groups' estimates."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from alescore.core.arrays import Floats
from alescore.core.checking import several
from alescore.core.errors import AlescoreError, listing, unknown
from alescore.core.keys import Group, find_part
from alescore.inference.estimate import combined
from alescore.inference.testing import benjamini_hochberg, slope_weights
from alescore.results.readings import (
    Between,
    Reading,
    Statistics,
    at_place,
    every_metric,
    shared_place,
)
from alescore.results.records import Record
from alescore.results.summary import Row, Summary, summaries, table
from alescore.results.tables import INTERVAL

_SIZE_RATIO = 2.0
_UNSHARED_MASS = 0.1
_ESTIMATES = f"group model feature metric {INTERVAL} at flags"


def _estimate_row(summary: Summary, reading: Reading, metric: str, at: str) -> Row:
    interval = reading.estimate.interval(summary.cell.conf_level)
    return summary.keys | interval._asdict() | {"metric": metric, "at": at, "flags": reading.flags}


def peaks(record: Record) -> pd.DataFrame:
    """Each group's curve at the one place where its model's trend in MUA is read."""
    rows = []
    for series in _series(record):
        present = [summary for summary in series if summary.place is not None]
        if present and (place := shared_place(present)) is not None:
            at = present[0].axis.point_text(place)
            rows += [_estimate_row(s, at_place(s, place), "mua", at) for s in present]
    return table(record, rows, _ESTIMATES)


def contrast_estimates(record: Record, between: Between) -> pd.DataFrame:
    own = (summary for summary in summaries(record) if summary.axis.feature == between.feature)
    rows = (_estimate_row(s, between.reading(s), "contrast", between.text) for s in own)
    return table(record, rows, _ESTIMATES)


def _flags_across(groups: Sequence[Summary], readings: Sequence[Reading]) -> set[str]:
    """A flag carries over when half the groups have it: over 35 waves, some wave has every flag."""
    counts = Counter(flag for reading in readings for flag in reading.flags)
    flags = {flag for flag, count in counts.items() if 2 * count >= len(readings)}
    cells = [summary.cell for summary in groups]
    sizes = [cell.n_rows for cell in cells]
    if counts["own-grid"]:
        flags.add("own-grid")
    elif not groups[0].axis.numeric and all(summary.place is not None for summary in groups):
        mass = np.array([summary.curve.mass for summary in groups])
        if np.nansum(mass[:, np.isnan(mass).any(axis=0)], axis=1).max() > _UNSHARED_MASS:
            flags.add("different-levels")
    if len({frozenset(cell.inputs) for cell in cells}) > 1:
        flags.add("different-features")
    if max(sizes) > _SIZE_RATIO * min(sizes) and not cells[0].linear:
        flags.add("unequal-size")
    return flags


def _combined(
    groups: Sequence[Summary], readings: Sequence[Reading], weights: Floats | None
) -> Row:
    flags, found = _flags_across(groups, readings), readings[0].estimate.missing()
    if weights is not None and "own-grid" not in flags:
        found = combined([reading.estimate for reading in readings], weights)
        flags |= {"missing-fold"} if found.lacks_a_replicate else set()
    row = groups[0].keys | found.interval(groups[0].cell.conf_level)._asdict()
    return row | {"p_value": float(found.p_value), "flags": frozenset(flags)}


def _series(record: Record) -> list[list[Summary]]:
    """For each model, outcome and feature, its summaries in the order of the groups."""
    series: dict[Hashable, list[Summary]] = {}
    for s in summaries(record):
        series.setdefault((s.cell.model, s.cell.outcome, s.axis.feature), []).append(s)
    return list(series.values())


def _tested(record: Record, rows: list[Row]) -> pd.DataFrame:
    columns = f"model feature metric {INTERVAL} p_value p_adjusted at flags n_groups"
    frame = table(record, rows, columns)
    families = frame.groupby(["model", "metric", "outcome"], sort=False)["p_value"]
    frame["p_adjusted"] = families.transform(lambda p: benjamini_hochberg(p.to_numpy()))
    return frame


def find_group(record: Record, value: object) -> Group:
    """The group that a caller's value names: one value, or one for each `by` column."""
    if isinstance(value, Group):
        return value
    skipped = {p.group: p.reason for p in record.problems if p.group and p.model is None}
    if not record.groups:
        raise AlescoreError("This result has no groups. Pass `by`.")
    known, values = [*record.groups, *skipped], several(value) or (None,)
    if len(values) != len(known[0].parts):
        raise AlescoreError(
            f"A group is one value for each of {listing(record.by)}; got {value!r}."
        )
    group = Group(
        tuple(
            find_part(one, list(dict.fromkeys(g.parts[i] for g in known)), "group")
            for i, one in enumerate(values)
        )
    )
    if group in skipped:
        raise AlescoreError(f"Group {group} was skipped: {skipped[group]}.")
    if group not in known:
        raise unknown("group", group, [g.text for g in record.groups])
    return group


def change(
    record: Record, a: object, b: object, statistics: Statistics = every_metric
) -> pd.DataFrame:
    ends = find_group(record, a), find_group(record, b)
    if ends[0] == ends[1]:
        raise AlescoreError(f"A change needs two different groups; got {ends[0].text} twice.")
    rows = []
    for series in _series(record):
        pair = [summary for end in ends for summary in series if summary.cell.group == end]
        for metric, at, readings in statistics(pair) if len(pair) == 2 else ():
            row = _combined(pair, readings, np.array([-1.0, 1.0]))
            rows.append(row | {"metric": metric, "at": at, "n_groups": 2})
    return _tested(record, rows)


def has_trend(record: Record) -> bool:
    positions = [group.parts[-1].position for group in record.groups]
    return None not in positions and len(set(positions)) == len(positions) > 1


def trend(record: Record, statistics: Statistics = every_metric) -> pd.DataFrame:
    if not has_trend(record):
        raise AlescoreError(
            "A trend needs two or more groups that are numbers or dates. "
            "To compare two groups of any kind, use `change(a, b)`."
        )
    rows = []
    for series in _series(record):
        present = [summary for summary in series if summary.place is not None] or series
        for metric, at, readings in statistics(present):
            known = [i for i, reading in enumerate(readings) if np.isfinite(reading.estimate.value)]
            used = known if len(known) > 1 else range(len(present))
            groups = [present[i] for i in used]
            positions = np.array([s.cell.group.parts[-1].position for s in groups if s.cell.group])
            weights = slope_weights(positions) if len(known) > 1 else None
            row = _combined(groups, [readings[i] for i in used], weights)
            if len(present) < 2:
                row["flags"] = frozenset(
                    f for s in series for f in s.flags & {"absent", "constant"}
                )
            rows.append(row | {"metric": metric, "at": at, "n_groups": len(known)})
    return _tested(record, rows)
