"""Differences between groups or models, with their intervals."""

from collections.abc import Sequence

import altair as alt

from alescore.base.checking import names
from alescore.output.charts.importance import dots, remarks
from alescore.output.charts.style import Chart, Title, axis_title, finished, labelled, labels_of
from alescore.output.display import DisplayRow, DisplayTable
from alescore.output.presentation import unit_of
from alescore.output.selection import Selection
from alescore.output.tables.effects import feature_order, in_order_of
from alescore.output.tables.groups import (
    as_chosen,
    change_table,
    decompose_table,
    difference_table,
    homogeneity_table,
)
from alescore.results.estimands.metrics import METRICS


def _drawn(selection: Selection, rows: Sequence[DisplayRow], title: Title) -> Chart:
    rows = labelled(in_order_of(feature_order(selection.shown, selection.one_model), rows))
    order = labels_of(rows)
    series = names(row["model"] for row in rows)
    return alt.hconcat(dots(rows, order, series, title), remarks(rows, order, series))


def _title(selection: Selection, what: str) -> Title:
    metric = selection.one_metric
    return axis_title(
        f"{what} in {METRICS[metric].label}", unit_of(selection.shown.outcome, metric)
    )


def _tested_rows(selection: Selection, table: DisplayTable) -> list[DisplayRow]:
    """Return the rows of a table of tests that its export would hold."""
    rows = selection.rows(as_chosen(selection, table))
    return [row for row in rows if row["model"] in selection.overlaid]


def _tested_metrics(rows: Sequence[DisplayRow], selection: Selection) -> str:
    """Return the names of the metrics in these rows."""
    leading = METRICS[selection.one_metric].label
    return " or ".join(names("slope" if row["sloped"] else leading for row in rows))


def change(selection: Selection) -> Chart:
    table = change_table(selection)
    what = "Difference" if selection.shown.over is None else "Change"
    rows = _tested_rows(selection, table)
    title = axis_title(f"{what} in {_tested_metrics(rows, selection)}", rows[0]["unit"])
    chart = _drawn(selection, rows, title)
    moves = (
        ""
        if METRICS[selection.one_metric].ends_at
        else "also moves when only the feature's distribution does"
    )
    model = selection.one_model if len(selection.overlaid) == 1 else None
    caption = selection.caption(selection.shown.intervals, moves, model=model)
    return finished(chart, table.title, caption)


def decompose(selection: Selection) -> Chart:
    model = selection.one_model
    table = decompose_table(selection)
    rows = [row | {"model": row["part"]} for row in selection.rows(table, model=model)]
    return finished(
        _drawn(selection, rows, _title(selection, "Change")),
        f"{table.title}: relationship or population?",
        selection.caption(selection.shown.intervals, model=model),
    )


def difference(selection: Selection) -> Chart:
    first, second = selection.pair_of_models
    group = selection.one_group
    rows = selection.rows(difference_table(selection), group=group)
    return finished(
        _drawn(selection, rows, _title(selection, "Difference")),
        f"{second} minus {first}",
        selection.caption(selection.shown.intervals, group=group),
    )


def homogeneity(selection: Selection) -> Chart:
    """Draw each feature's I squared, beside its test."""
    selection.need_groups()
    shown = selection.shown
    rows = [
        row
        | {
            "estimate": row["i_squared"] * 100,
            "null": 0,
            "where": f"adjusted p {row['p_adjusted_text']}",
        }
        for row in _tested_rows(selection, homogeneity_table(selection))
    ]
    title = axis_title(f"I squared of {_tested_metrics(rows, selection)}, %", f"for {shown.unit}")
    return finished(
        _drawn(selection, rows, title),
        f"Do effects differ by {shown.by}?",
        "I squared is the share of the groups' spread that is beyond noise",
    )
