"""What changes in a column from one group to another, other than its effect."""

from collections.abc import Iterator, Mapping

import numpy as np

from alescore.ale.tally import Tally, pool
from alescore.base.errors import listing
from alescore.data.checks.findings import Finding
from alescore.data.table import Column

_SCALE_RATIO = 5.0
_ROWS_EXPECTED = 20  # a level that is expected in fewer may be absent by chance


def _uneven_levels(column: Column, groups: Mapping[str, Tally], min_cell: int) -> Iterator[Finding]:
    levels = pool(list(groups.values())).values
    counts = np.zeros((len(groups), len(levels)))
    for own, rows in zip(counts, groups.values(), strict=True):
        own[np.searchsorted(levels, rows.values)] = rows.counts
    sizes = counts.sum(axis=1, keepdims=True)
    expected = sizes * (counts / sizes).max(axis=0)
    uneven = ((counts == 0) & (expected >= _ROWS_EXPECTED)).any(axis=0)
    uneven &= counts.sum(axis=0) >= min_cell
    if uneven.any():
        named = listing(column.texts(levels[uneven]), 6)
        yield Finding(
            column.name, "levels-differ", f"has levels that only some groups have: {named}."
        )


def _changed_unit(name: str, groups: Mapping[str, Tally]) -> Iterator[Finding]:
    widths = {}
    for group, rows in groups.items():
        if np.isfinite(rows.values).all() and (width := np.ptp(rows.quantiles([0.1, 0.9]))):
            widths[group] = float(width)
    if not widths:
        return
    narrow = min(widths, key=widths.__getitem__)
    wide = max(widths, key=widths.__getitem__)
    if widths[wide] > _SCALE_RATIO * widths[narrow]:
        message = (
            f"spreads {widths[wide] / widths[narrow]:,.0f} times wider in {wide} than in {narrow}, so "
            "its unit may have changed. If it has, rescale it before you read its effects."
        )
        yield Finding(name, "scale-differs", message)


def drift_findings(
    column: Column, groups: Mapping[str, Tally], *, numeric: bool, min_cell: int
) -> Iterator[Finding]:
    """Yield the findings on a column's values in each of the named groups."""
    present = {group: rows for group, rows in groups.items() if len(rows)}
    if len(groups) < 2 or not present:
        return
    if absent := [group for group in groups if group not in present]:
        yield Finding(
            column.name, "absent-in-groups", f"is wholly missing in {listing(absent, 6)}."
        )
    if numeric:
        yield from _changed_unit(column.name, present)
    else:
        yield from _uneven_levels(column, present, min_cell)
