"""Differences between groups or models, with their intervals."""

from collections.abc import Sequence

import altair as alt

from alescore.core.checking import names
from alescore.estimands.metrics import METRICS
from alescore.present.charts.importance import dots, remarks
from alescore.present.charts.style import Chart, Title, axis_title, finished, labelled, labels_of
from alescore.present.display import DisplayRow
from alescore.present.presentation import unit_of
from alescore.present.selection import Selection
from alescore.present.tables.effects import feature_order, in_order_of
from alescore.present.tables.groups import (
    change_table,
    decompose_table,
    difference_table,
    homogeneity_table,
)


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


def change(selection: Selection) -> Chart:
    table = change_table(selection)
    what = "Difference" if selection.shown.over is None else "Change"
    chart = _drawn(selection, selection.rows(table), _title(selection, what))
    moves = (
        ""
        if METRICS[selection.one_metric].ends_at
        else "also moves when only the feature's distribution does"
    )
    return finished(chart, table.title, selection.caption(selection.shown.intervals, moves))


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
        for row in selection.rows(homogeneity_table(selection))
    ]
    title = axis_title(
        f"I squared of {METRICS[selection.one_metric].label}, %", f"for {shown.unit}"
    )
    return finished(
        _drawn(selection, rows, title),
        f"Do effects differ by {shown.by}?",
        "I squared is the share of the groups' spread that is beyond noise",
    )
