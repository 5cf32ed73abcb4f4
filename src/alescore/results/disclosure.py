"""Keeping what few people hold out of a result, since people share results.

The grid already has no level under `min_cell` rows, and no outlying edge. This is the rest.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from alescore.ale.tally import tally
from alescore.base.text import counted
from alescore.data.table import Table
from alescore.inference.curve import CurveEstimate
from alescore.results.records import Cell, Effect, Record


def small_groups_note(n_groups: int, min_cell: int) -> str:
    return f"Skipped {counted(n_groups, 'group')} with under {min_cell} rows, without naming any."


def rare_levels(table: Table, min_cell: int) -> set[str]:
    """Return the text of every level that under `min_cell` of a table's rows hold."""
    found: set[str] = set()
    for name in table.names:
        if (column := table.column(name)).levels is not None:
            rows = tally(table.values(name))
            found.update(column.texts(rows.values[rows.counts < min_cell]))
    return found


def without_levels(message: str, levels: Iterable[str]) -> str:
    """Return a library's warning or error without these levels, which it may quote."""
    for level in levels:
        if level and level in message:
            message = re.sub(rf"(?<!\w){re.escape(level)}(?!\w)", "(a rare level)", message)
    return message


def _without_rare_codes(effect: Effect, min_cell: int) -> Effect:
    gaps = np.array([np.nan if one.n_rows < min_cell else 0.0 for one in effect.coverage.apart])

    def blanked(curve: CurveEstimate) -> CurveEstimate:
        if curve.point.apart.shape[1] != len(gaps):
            return curve
        return replace(
            curve,
            point=replace(curve.point, apart=curve.point.apart + gaps),
            replicates=replace(curve.replicates, apart=curve.replicates.apart + gaps),
        )

    return replace(
        effect,
        curve=blanked(effect.curve),
        own=effect.own and blanked(effect.own),
        paired=effect.paired and blanked(effect.paired),
        log_hazard=effect.log_hazard and blanked(effect.log_hazard),
        shared=effect.shared and _without_rare_codes(effect.shared, min_cell),
    )


def without_rare_codes(record: Record, min_cell: int) -> Record:
    """Return the record without the effects of codes that few rows hold, which are those rows' own."""

    def cleared(cell: Cell) -> Cell:
        if cell.role == "fixed":  # a fitted model's effect of a code owes nothing to these rows
            return cell
        return replace(cell, effects=tuple(_without_rare_codes(e, min_cell) for e in cell.effects))

    return replace(
        record,
        cells=tuple(map(cleared, record.cells)),
        subgroups=tuple(map(cleared, record.subgroups)),
    )
