"""One feature in focus: its dose-response curve, and the forest plot of its subgroups."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any, Literal

import altair as alt
import numpy as np

from alescore.base.checking import names
from alescore.base.text import printable
from alescore.output.charts.curves import histogram
from alescore.output.charts.style import (
    COLOURS,
    DENSITY_HEIGHT,
    INK,
    Chart,
    axis_title,
    finished,
    group_colour,
    inline,
    label_axis,
    labelled,
    labels_of,
    null_line,
    row_height,
    tooltips,
    vega_list,
)
from alescore.output.display import DisplayRow, DisplayTable
from alescore.output.selection import Selection
from alescore.output.tables.curves import dose_table
from alescore.output.tables.focus import subgroups_table
from alescore.output.wording import wrapped

_WIDTH = 440
_HEIGHT = 280
_ROW = 19
_CHARACTER = 6.3  # pixels
# By the greatest ratio of an axis's ends that they suit.
_RATIO_TICKS = {
    1.6: [0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4, 1.5],
    4: [0.25, 0.33, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 4],
    16: [0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5, 8, 12],
    math.inf: [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100],
}


def _ratio_axis(rows: Sequence[DisplayRow]) -> dict[str, Any]:
    """Return the scale and axis of estimates. Those of ratios are logarithmic."""
    if not any(row.get("null") for row in rows):
        return {"scale": {}, "axis": alt.Axis(tickCount=6)}
    ends = [row.get(name, math.nan) for row in rows for name in ("estimate", "low", "high", "null")]
    span = np.nanmax(ends) / np.nanmin(ends)
    ticks = next(ticks for most, ticks in _RATIO_TICKS.items() if span < most)
    return {
        "scale": {"type": "log", "nice": False, "padding": 8},
        "axis": alt.Axis(values=ticks, format="~g"),
    }


def dose(selection: Selection) -> Chart:
    """Draw one feature's level, or its contrast with the reference, over its whole range."""
    shown = selection.shown
    table = dose_table(selection)
    rows = labelled(table.rows)
    (feature,) = selection.focused_features
    several_groups = len(names(row["group"] for row in rows)) > 1
    colour = group_colour(shown) if several_groups else alt.value(COLOURS[0])
    base = inline(rows, "group x x2 label estimate low high null density is_reference")
    form = _ratio_axis(rows)
    title = axis_title("", table.unit[0].upper() + table.unit[1:])
    compared = bool(selection.measure or selection.contrasts)
    if order := labels_of(rows):
        place = {"y": label_axis(order), "yOffset": alt.YOffset("group:N")}
        x = alt.X(
            "estimate:Q",
            title=title,
            scale=alt.Scale(zero=False, **form["scale"]),
            axis=form["axis"],
        )
        layers = [
            base.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q", color=colour, **place),
            base.mark_point(filled=True, size=50, opacity=1).encode(
                x=x, color=colour, tooltip=tooltips("label", "estimate", "low", "high"), **place
            ),
        ]
        layers += [null_line(base, "x")] if compared else []
        height = row_height(order, 26 if not several_groups else 20 + 6 * len(shown.groups))
    else:
        x = alt.X(
            "x:Q",
            title=wrapped(shown.label(feature)),
            scale=alt.Scale(zero=False, nice=False),
            axis=alt.Axis(grid=False),
        )
        scale = alt.Scale(range=[_HEIGHT - DENSITY_HEIGHT - 6, 6], **form["scale"])
        y = alt.Y("estimate:Q", title=title, scale=scale, axis=form["axis"])
        course = "monotone" if shown.roles[selection.one_model] == "debiased" else "linear"
        last_group = vega_list([rows[-1]["group"]])
        last = base.transform_filter(f"datum.group == {last_group}[0]")
        layers = [
            histogram(last, x),
            base.mark_area(opacity=0.18, interpolate=course).encode(
                x=x, y="low:Q", y2="high:Q", color=colour
            ),
            base.mark_line(strokeWidth=2, interpolate=course).encode(
                x=x, y=y, color=colour, tooltip=tooltips("x", "estimate", "low", "high")
            ),
        ]
        if compared:
            reference = base.transform_filter("datum.is_reference").mark_point(
                color=INK, fill="white", opacity=1
            )
            layers += [null_line(base, "y"), reference.encode(x=x, y=y)]
        height = _HEIGHT
    caption = selection.caption(
        *(note.removesuffix(".") for note in table.notes),
        shown.intervals,
        "" if order else "grey bars show where the rows lie",
        model=selection.one_model,
        group="" if several_groups else rows[0]["group"],
    )
    return finished(alt.layer(*layers, width=_WIDTH, height=height), table.title, caption)


def _forest_lines(table: DisplayTable) -> list[DisplayRow]:
    """Return the table's rows, with a line for the heading of each contrast and modifier."""
    lines: list[DisplayRow] = []
    several_contrasts = len(names(row["contrast"] for row in table.rows)) > 1
    for (contrast, modifier), own in groupby(
        table.rows, key=lambda row: (row["contrast"], row["modifier"])
    ):
        levels = list(own)
        if modifier:
            lines.append({"name": modifier, "bold": True, "p": levels[0]["p_interaction_text"]})
            lines += [row | {"name": row["level"]} for row in levels]
        else:
            lines.append(
                levels[0] | {"name": contrast if several_contrasts else "All", "bold": True}
            )
    return [line | {"line": number} for number, line in enumerate(lines)]


def forest(selection: Selection) -> Chart:
    """Draw the contrast in each subgroup, between columns of counts and of estimates."""
    table = subgroups_table(selection)
    lines = _forest_lines(table)
    y = alt.Y("line:O", axis=None, scale=alt.Scale(domain=list(range(len(lines)))))
    height = _ROW * len(lines)

    def text_column(heading: str, field: str, align: Literal["left", "right"]) -> Chart:
        texts = [line | {"text": printable(line.get(field, ""))} for line in lines]
        width = _CHARACTER * max(len(heading), *(len(line["text"]) for line in texts))
        weight = alt.expr("datum.bold ? 'bold' : 'normal'") if field == "name" else "normal"
        indent = alt.expr("datum.bold ? 0 : 10") if field == "name" else 0
        marks = inline(texts, "line text bold").mark_text(
            align=align, x=0 if align == "left" else width, fontWeight=weight, dx=indent
        )
        title = alt.Title(heading, anchor="start" if align == "left" else "end", fontSize=11)
        return marks.encode(y=y, text="text:N").properties(width=width, height=height, title=title)

    base = inline(lines, "line estimate low high null n_rows")
    form = _ratio_axis(table.rows)
    unit = table.shown_unit
    x = alt.X(
        "estimate:Q",
        title=axis_title("", unit[0].upper() + unit[1:]),
        scale=alt.Scale(**form["scale"]),
        axis=form["axis"],
    )
    size = alt.Size("n_rows:Q", legend=None, scale=alt.Scale(range=[12, 110]))
    plot = alt.layer(
        null_line(base, "x"),
        base.mark_rule(color=INK).encode(x="low:Q", x2="high:Q", y=y),
        base.mark_square(color=INK, opacity=1).encode(x=x, y=y, size=size),
    ).properties(width=200, height=height, title=alt.Title(" ", fontSize=11))
    headings = {column.text: column.heading for column in table.shown}
    columns = [
        text_column("Subgroup", "name", "left"),
        *(
            text_column(headings[name], name, "right")
            for name in ("n_rows_text", "n_events_text")
            if name in headings
        ),
        plot,
        text_column(headings["cell_text"], "cell_text", "right"),
    ]
    if "p_interaction_text" in headings:
        columns.append(text_column(headings["p_interaction_text"], "p", "right"))
    return finished(alt.hconcat(*columns, spacing=10), table.title, "")
