"""The tables that compare groups or models."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from alescore.base.keys import Group
from alescore.base.text import find, joined
from alescore.output.display import DisplayColumn, DisplayRow, DisplayTable, number_column
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection
from alescore.output.tables.effects import (
    FEATURE,
    FLAGGED,
    WHERE,
    axes_of,
    effects_table,
    feature_order,
    in_order_of,
    key_of,
    once_for_each,
    place_row,
)
from alescore.output.tables.focus import contrasts_table
from alescore.output.wording import share_text
from alescore.results.estimands.metrics import METRICS

_MOST_GROUP_COLUMNS = 6
_ADJUSTED = number_column("Adjusted p", "p_adjusted")
_ALLOWING = "Adjusted p allows for the number of tests, by Benjamini and Hochberg's method."


def _located(shown: Presentation, frame: pd.DataFrame) -> list[DisplayRow]:
    rows = shown.readable(frame)
    for row in rows:
        place_row(row, shown.record.grid.get(row["feature"]), row["at"])
    return rows


@once_for_each
def history_table(shown: Presentation) -> DisplayTable:
    """Return each group's metrics as changes and trends read them: at one place for all groups."""
    places = {}
    if shown.over is not None:
        places = {group.text: group.parts[shown.over].position for group in shown.record.groups}
    shared = {(*key_of(row), row["metric"]): row for row in shown.readable(shown.frame("effects"))}
    rows = []
    for own in effects_table(shown).rows:
        row = own | shared[(*key_of(own), own["metric"])]
        place_row(row, axes_of(shown)[key_of(row)], row["at"])
        # A group on a grid of its own measures something else, so no line may join it to the others.
        line = row["group"] if "own-grid" in row["flag_set"] else ""
        rows.append(row | {"position": places.get(row["group"]), "line": line})
    return DisplayTable(
        title=f"Effects by {shown.by}, read at one place for all",
        unit=shown.unit,
        columns=[FEATURE, *shown.estimate_columns(), WHERE, FLAGGED],
        rows=rows,
        follows=("metric", "model", "group"),
    )


def headline_of(shown: Presentation, table: DisplayTable) -> DisplayTable:
    """Return the one test of each feature that the answer reports, under a title that says which."""
    rows = [row for row in table.rows if row["headline"]]
    metrics = [
        METRICS[name] for name in shown.metrics if any(row["metric"] == name for row in rows)
    ]
    return replace(
        table,
        title=f"{table.title}; {' or '.join(metric.label for metric in metrics)}",
        rows=rows,
        follows=("model",),
        notes=[*(metric.meaning for metric in metrics), *table.notes],
    )


def as_chosen(selection: Selection, table: DisplayTable) -> DisplayTable:
    """Return a table of tests as it is where a metric is chosen, and else its headline."""
    if selection.metric or not any(row.get("headline") for row in table.rows):
        return table
    return headline_of(selection.shown, table)


def _by_p_value(rows: Iterable[DisplayRow]) -> list[DisplayRow]:
    return sorted(rows, key=lambda row: np.nan_to_num(row["p_value"], nan=2))


def _with_values(
    selection: Selection, rows: Sequence[DisplayRow], groups: Sequence[Group], kind: str
) -> list[DisplayColumn]:
    """Add to each test the groups' values that it compares, and return their columns."""
    shown = selection.shown
    values = contrasts_table(selection).rows if selection.contrasts else history_table(shown).rows
    series = defaultdict(list)
    for row in values:
        if math.isfinite(row["estimate"]):
            series[
                row["model"],
                row["feature"],
                row["metric"],
                row.get("at") if selection.contrasts else None,
            ].append(row)
    position = {group.text: i for i, group in enumerate(groups)}
    for row in rows:
        own = series[
            row["model"], row["feature"], row["metric"], row["at"] if selection.contrasts else None
        ]
        own = [
            one
            for one in own
            if one["group"] in position and (kind != "trend" or one["within"] == row["within"])
        ]
        own.sort(
            key=lambda one: one["estimate"] if kind == "homogeneity" else position[one["group"]]
        )
        for one in own:
            row |= {
                f"g{position[one['group']]}": one["estimate"],
                f"g{position[one['group']]}_text": one["estimate_text"],
            }
        for end, one in zip(("first", "last"), own[:1] + own[-1:], strict=False):
            row |= {
                end: one["estimate"],
                f"{end}_text": one["estimate_text"],
                f"{end}_group": one["group"],
            }
    if len(groups) <= _MOST_GROUP_COLUMNS and not any(row["within"] for row in rows):
        return [number_column(group.text, f"g{i}") for i, group in enumerate(groups)]
    first, last = ("Lowest", "Highest") if kind == "homogeneity" else ("First", "Last")
    return [
        number_column(first, "first"),
        DisplayColumn(f"{first} in", "first_group"),
        number_column(last, "last"),
        DisplayColumn(f"{last} in", "last_group"),
    ]


def prevalence_notes(shown: Presentation) -> list[str]:
    """Return how common a study's outcome is in its groups, or of many in the first and the last."""
    shares = {
        cell.group.text: cell.scores.prevalence
        for cell in shown.record.cells
        if cell.group and cell.scores and math.isfinite(cell.scores.prevalence)
    }
    if len(shares) < 2 or shown.outcome.top_fraction is not None:
        return []
    parts = [f"{share_text(share)} in {group}" for group, share in shares.items()]
    parts = parts if len(parts) <= _MOST_GROUP_COLUMNS else [parts[0], parts[-1]]
    return [f"In the data, {shown.outcome.phrase} is {joined(parts, len(parts))}."]


def _tests(
    selection: Selection,
    frame: pd.DataFrame,
    *,
    kind: str,
    title: str,
    groups: Sequence[Group],
    results: Sequence[DisplayColumn],
) -> DisplayTable:
    """Return a table of tests across groups: the `results`, and then each group's estimate."""
    shown = selection.shown
    rows = _located(shown, frame)
    for row in rows:
        row["test"] = kind
        if kind == "change":
            row["within"] = ""
        if kind == "homogeneity":
            row["i_squared_text"] = (
                "" if math.isnan(row["i_squared"]) else f"{row['i_squared']:.0%}"
            )
    values = _with_values(selection, rows, groups, kind)
    return DisplayTable(
        title=title,
        unit=shown.unit,
        columns=[
            FEATURE,
            DisplayColumn("Within", "within"),
            *results,
            _ADJUSTED,
            WHERE,
            *values,
            FLAGGED,
        ],
        rows=_by_p_value(rows),
        follows=("metric", "model"),
        notes=[*prevalence_notes(shown), _ALLOWING],
    )


def change_table(selection: Selection) -> DisplayTable:
    shown = selection.shown
    a, b = selection.pair_of_groups
    ordered = shown.over is not None
    return _tests(
        selection,
        selection.frame("change"),
        kind="change",
        title=f"Change from {a} to {b}"
        if ordered
        else f"Difference between groups: {b} against {a}",
        groups=[a, b],
        results=shown.estimate_columns("Change" if ordered else "Difference"),
    )


def trend_table(selection: Selection) -> DisplayTable:
    shown = selection.shown
    record = selection.record
    name = selection.trend_column
    frame = replace(selection, over=name).frame("trend")
    column = find(name, record.by, "`by` column")
    parts = sorted({group.parts[column] for group in record.groups}, key=lambda p: p.position or 0)
    yearly = parts[0].kind in ("date", "period", "dated text") or "year" in str(name).lower()
    per = " per year" if yearly else f" per unit of {shown.label(str(name))}"
    table = _tests(
        selection,
        frame,
        kind="trend",
        title=f"Trend{per} from {parts[0].text} to {parts[-1].text}",
        groups=record.groups,
        results=shown.estimate_columns("Trend"),
    )
    return replace(table, rows=[row | {"per": per} for row in table.rows])


def homogeneity_table(selection: Selection) -> DisplayTable:
    table = _tests(
        selection,
        selection.frame("homogeneity"),
        kind="homogeneity",
        title=f"Difference between values of {selection.shown.by}",
        groups=selection.record.groups,
        results=[number_column("I squared", "i_squared")],
    )
    return replace(
        table,
        notes=["I squared is the share of the groups' spread that is beyond noise.", *table.notes],
    )


def leading_tests(selection: Selection) -> DisplayTable | None:
    """Return the trend; between two groups, their change; and among unordered ones, whether they differ."""
    shown = selection.shown
    if shown.overall is None:
        return None
    if len(shown.groups) == 2 or selection.group is not None:
        return change_table(selection)
    return (homogeneity_table if shown.over is None else trend_table)(selection)


def further_tests(selection: Selection) -> DisplayTable | None:
    """Return, beside a trend, the tests that also find a rise and a fall."""
    shown = selection.shown
    has_trend = shown.overall and shown.over is not None and len(shown.groups) > 2
    return homogeneity_table(selection) if has_trend and shown.has_intervals else None


def decompose_table(selection: Selection) -> DisplayTable:
    """Return each change as a total, a relationship and a population."""
    shown = selection.shown
    a, b = selection.pair_of_groups
    return DisplayTable(
        title=f"Parts of the change from {a} to {b}",
        unit=shown.unit,
        columns=[
            FEATURE,
            DisplayColumn("Part", "part"),
            WHERE,
            *shown.estimate_columns(),
            _ADJUSTED,
            FLAGGED,
        ],
        rows=_located(shown, selection.frame("decompose")),
        follows=("metric", "model"),
        notes=[
            "The total is the change on each group's own rows. The relationship is the change on the "
            "same rows for both, and the population is the rest."
        ],
    )


def difference_table(selection: Selection, pairs: Iterable[Sequence[str]] = ()) -> DisplayTable:
    """Return the second model less the first, for these pairs or else the chosen one."""
    shown = selection.shown
    frames = [
        replace(selection, model=pair).frame("difference")
        for pair in pairs or [selection.pair_of_models]
    ]
    rows = [row for frame in frames for row in _located(shown, frame)]
    for row in rows:
        if row["null"]:  # ratios are compared by their quotient
            row["model"] = row["model"].replace(" - ", " / ")
    return DisplayTable(
        title="Paired differences between models",
        unit=shown.unit,
        columns=[
            FEATURE,
            DisplayColumn("Models", "model"),
            WHERE,
            *shown.estimate_columns(),
            _ADJUSTED,
            FLAGGED,
        ],
        rows=in_order_of(feature_order(shown, shown.models[0]), rows),
        follows=("metric", "group"),
        notes=[_ALLOWING],
    )
