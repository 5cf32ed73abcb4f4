"""Table 1, and the rows that are left at each step. Both need the rows, so a record stores them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from alescore.ale.tally import tally
from alescore.base.arrays import Array, Bools, Floats, Ints
from alescore.base.options import declared_order
from alescore.base.text import short_number
from alescore.data.annotations import Annotations
from alescore.data.table import Table
from alescore.results.records import Cell, StoredTable
from alescore.samples.grouping import Grouping
from alescore.samples.screening import Screened

Row = dict[str, object]
ALL = "All"
_MOST_COLUMNS = 12
_CELLS_FOR_QUARTILES = 4  # of `min_cell` rows, since a quartile is some row's own value
_COLUMNS = "by column feature level n_rows share mean sd median q1 q3 n_missing smd"


def _levels(
    table: Table, name: str, rows: Ints, screened: Screened
) -> tuple[list[str], Ints] | None:
    """Return a feature's levels and each row's position among them, or None for a number."""
    values = table.values(name, rows)
    codes = tally(values).values
    declared = screened.options.categories.get(name)
    if table.column(name).levels is None and len(codes) > 2 and declared is None:
        return None
    texts = table.column(name).texts(codes)
    order = list(declared_order(name, texts, declared))
    position = np.append(np.argsort(order), -1).astype(int)
    return [texts[i] for i in order], position[np.searchsorted(codes, values)]


def _columns(
    screened: Screened, grouping: Grouping, rows: Ints, weights: Floats
) -> tuple[str, list[str], Ints]:
    """Return what divides the table, its headings, and each row's column; -1 for none."""
    table = screened.features.table
    samples = grouping.samples
    if focus := next(iter(screened.design.focus), None):
        if levels := _levels(table, focus, rows, screened):
            return focus, *levels
        values = table.values(focus, rows)
        known = tally(values, weights)
        cuts = np.setdiff1d(known.quantiles([0.25, 0.5, 0.75]), known.values[-1:])
        ends = [short_number(cut) for cut in cuts]
        headings = [*(f"up to {end}" for end in ends), *(f"over {end}" for end in ends[-1:])] or [
            ALL
        ]
        return focus, headings, np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    if screened.design.by:
        groups = list(dict.fromkeys(str(one.group) for one in samples))
        column = np.concatenate(
            [np.full(len(one.rows), groups.index(str(one.group))) for one in samples]
        )
        return " and ".join(screened.design.by), groups, column
    target = samples[0].target
    if target.numeric:
        return "", [], np.full(len(rows), -1)
    if screened.design.follow_up:
        headings = ["Censored, or without the event", "With the event by the horizon"]
        return "", headings, np.concatenate([one.labels for one in samples])
    events = [str(outcome.event) for outcome in target.outcomes]
    return (
        "",
        events if len(events) > 1 else ["The others", *events],
        np.concatenate([m.labels for m in samples]),
    )


def _of_number(values: Floats, weights: Floats, n_copies: int, min_cell: int) -> Row:
    rows = tally(values, weights)
    n_rows = rows.n_rows / n_copies
    row: Row = {"n_rows": n_rows, "n_missing": rows.n_missing / n_copies}
    if n_rows >= max(min_cell, 2):
        row["mean"] = np.average(rows.values, weights=rows.weights)
        row["sd"] = rows.deviation() * np.sqrt(n_rows / (n_rows - 1))
    if n_rows >= _CELLS_FOR_QUARTILES * min_cell:
        row["q1"], row["median"], row["q3"] = rows.quantiles([0.25, 0.5, 0.75])
    return row


def _difference_of_means(rows: Sequence[Row]) -> float:
    """Return the standardised difference between two columns, or among more the mean over their pairs."""
    moments = np.array([[row["mean"], row["sd"]] for row in rows if "mean" in row], dtype=float)
    pairs = [
        abs(a[0] - b[0]) / (np.hypot(a[1], b[1]) / np.sqrt(2) + 1e-300)
        for a, b in combinations(moments, 2)
    ]
    return float(np.mean(pairs)) if pairs and max(pairs) < 1e9 else np.nan


def _difference_of_shares(shares: Floats) -> float:
    """Return the same for levels, as Yang and Dalton (2012) define it. `shares` is columns x levels."""
    pairs = []
    for a, b in combinations(shares[shares.any(axis=1), 1:], 2):
        covariance = (np.diag(a + b) - np.outer(a, a) - np.outer(b, b)) / 2
        pairs.append(np.sqrt(max((a - b) @ np.linalg.pinv(covariance) @ (a - b), 0)))
    return float(np.mean(pairs)) if pairs else np.nan


def _hidden(counts: Floats, min_cell: int) -> Bools:
    """Return the cells of columns x levels that are small, or from which totals would give a small one.

    The first column is that of all the rows.
    """
    small = (counts > 0) & (counts < min_cell)
    hidden = np.zeros_like(small)
    for part, levels in ((slice(1), small[0]), (slice(1, None), small.any(axis=0))):
        hidden[part] = levels
        if np.sum(levels) == 1:
            hidden[part, np.argmin(np.where(levels, np.inf, counts[0]))] = True
    return hidden


def _of_levels(
    texts: Sequence[str],
    level: Ints,
    parts: dict[str, Array],
    weights: Floats,
    n_copies: int,
    min_cell: int,
) -> Iterator[Row]:
    size = len(texts) + 1
    counts = (
        np.array([np.bincount(level[part] + 1, None, size) for part in parts.values()]) / n_copies
    )
    shares = np.array(
        [np.bincount(level[part] + 1, weights[part], size)[1:] for part in parts.values()]
    )
    shares = shares / shares.sum(axis=1, keepdims=True).clip(min=1e-300)
    difference = _difference_of_shares(shares[1:])
    hidden = _hidden(counts[:, 1:], min_cell)
    for j in np.flatnonzero(counts[0, 1:] >= min_cell).tolist():
        for i, heading in enumerate(parts):
            row: Row = {
                "column": heading,
                "level": texts[j],
                "n_missing": counts[i, 0],
                "smd": difference,
            }
            yield row if hidden[i, j] else row | {"n_rows": counts[i, j + 1], "share": shares[i, j]}


def _table_one(screened: Screened, grouping: Grouping) -> pd.DataFrame:
    """Return a row for each column of the table, feature and level. Imputations are pooled."""
    table = screened.features.table
    min_cell = screened.options.min_cell
    n_copies = len(grouping.copies) if screened.design.imputation else 1
    if not screened.design.imputation:  # plausible values share their features
        grouping = replace(grouping, samples=[one for one in grouping.samples if not one.copy])
    rows = np.concatenate([one.rows for one in grouping.samples])
    weight = screened.design.sample_weight
    weights = np.ones(len(rows)) if weight is None else screened.table.values(weight, rows)

    by, headings, column = _columns(screened, grouping, rows, weights)
    parts: dict[str, Array] = {ALL: np.arange(len(rows))}
    for number, heading in enumerate(headings if 1 < len(headings) <= _MOST_COLUMNS else ()):
        if len(part := np.flatnonzero(column == number)) >= min_cell * n_copies:
            parts[heading if heading != ALL else f"{by} = {ALL}"] = part

    lines: list[Row] = [
        {
            "column": heading,
            "n_rows": len(part) / n_copies,
            "share": weights[part].sum() / weights.sum(),
        }
        for heading, part in parts.items()
    ]
    for name in table.names:
        if levels := _levels(table, name, rows, screened):
            described = (
                list(_of_levels(*levels, parts, weights, n_copies, min_cell)) if name != by else []
            )
        else:
            values = table.values(name, rows)
            described = [
                {"column": heading} | _of_number(values[part], weights[part], n_copies, min_cell)
                for heading, part in parts.items()
            ]
            described = [row | {"smd": _difference_of_means(described[1:])} for row in described]
        lines += [row | {"feature": name} for row in described]
    return pd.DataFrame(lines, columns=_COLUMNS.split()).assign(by=by)


def _flow(
    screened: Screened, grouping: Grouping, annotations: Annotations, cells: Sequence[Cell]
) -> pd.DataFrame:
    """Return the rows and events that are left after each step. They are those of one imputation."""
    design = screened.design
    table = screened.table
    samples = [one for one in grouping.samples if not one.copy]
    target = samples[0].target
    values = table.values(grouping.copies.targets[0])
    events = np.full(table.n_rows, np.nan)
    if design.exposure is not None:
        events = np.nan_to_num(values)
    elif not target.is_a_score and len(target.outcomes) == 1:
        events = target.labels(values, None).astype(float)

    steps = [(step, n_rows, np.nan) for step, n_rows in annotations.flow[:-1]]
    left = np.zeros(table.n_rows, dtype=bool)
    left[grouping.copies.rows[0]] = True

    def note(step: str) -> None:
        steps.append((step, int(left.sum()), events[left].sum()))

    note(annotations.flow[-1][0] if annotations.flow else "In the table")
    for why, rows in grouping.dropped.items():
        left[rows] = False
        note(f"Without the rows that {why}")
    used = np.zeros_like(left)
    for one in samples:
        used[one.rows] = True
        if (own := one.events_of(0)) is not None and len(target.outcomes) == 1:
            events[one.rows] = own
    left &= used
    note(
        "In the analysis, with the events by the horizon" if design.follow_up else "In the analysis"
    )

    for name in design.focus:
        values = screened.features.table.values(name)
        left = used.copy()
        for one in samples:
            effects = next(cell.effects for cell in cells if cell.group == one.group)
            effect = next(effect for effect in effects if effect.axis.feature == name)
            axis = effect.axis
            on_axis = np.isin(
                values[one.rows], screened.features.table.column(name).stored(axis.levels)
            )
            if axis.numeric and axis.size:
                on_axis = (axis.edges[0] <= values[one.rows]) & (values[one.rows] <= axis.edges[-1])
            left[one.rows] = on_axis
        note(f"On the curve of {name}")
    return pd.DataFrame(steps, columns=["step", "n_rows", "n_events"])


def stored_tables(
    screened: Screened, grouping: Grouping, annotations: Annotations, cells: Sequence[Cell]
) -> tuple[StoredTable, ...]:
    return (
        StoredTable.of("flow", _flow(screened, grouping, annotations, cells)),
        StoredTable.of("describe", _table_one(screened, grouping)),
    )
