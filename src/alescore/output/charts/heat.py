"""Signed values on a lattice: features by groups, and interactions."""

import math
from collections.abc import Sequence

import altair as alt
import numpy as np

from alescore.base.errors import AlescoreError
from alescore.base.text import printable
from alescore.output.charts.history import compared_name
from alescore.output.charts.style import (
    CROSS,
    INK,
    NO_LIMIT,
    Chart,
    Title,
    axis_title,
    finished,
    inline,
    label_axis,
    labelled,
    labels_of,
    row_height,
    tooltips,
    with_places,
)
from alescore.output.display import DisplayRow
from alescore.output.selection import Selection
from alescore.output.tables.effects import feature_order, in_order_of
from alescore.output.tables.groups import history_table
from alescore.output.wording import wrapped
from alescore.results.estimands.metrics import METRICS

_CELLS_WITH_NUMBERS = 36


def heat(
    rows: Sequence[DisplayRow],
    order: Sequence[str],
    columns: Sequence[str],
    *,
    titles: tuple[str, str | None],
    title: Title,
    least: float,
) -> Chart:
    """Return signed values on a lattice. Each cell prints its value or sign, for greyscale."""
    # A filled-in cell must not set the scale.
    reach = max([least, *(abs(row["signed"]) for row in rows if row["text"] != CROSS)]) or 1.0
    x_title, y_title = (name and wrapped(name) for name in titles)
    base = inline(rows, "label column signed estimate text where").encode(
        x=alt.X(
            "column:N",
            title=x_title,
            scale=alt.Scale(domain=list(columns)),
            axis=alt.Axis(labelAngle=-45, ticks=False, domain=False),
        ),
        y=label_axis(order, title=y_title, grid=False),  # a line would hide the minus signs
    )
    scale = alt.Scale(
        domain=[-reach, 0, reach],
        range=["#b35806", "#f7f7f7", "#2166ac"],
        interpolate="rgb",
        clamp=True,
    )
    colour = alt.Color("signed:Q", scale=scale, legend=alt.Legend(title=title, titleLimit=NO_LIMIT))
    ink = (
        alt.when(f"abs(datum.signed) > {0.6 * reach}")
        .then(alt.value("white"))
        .otherwise(alt.value(INK))
    )
    step = 12 + 5 * max(len(row["text"]) for row in rows)
    return alt.layer(
        base.mark_rect(stroke="white").encode(
            color=colour, tooltip=tooltips("label", "column", "estimate", "where")
        ),
        base.mark_text(fontSize=9).encode(text="text:N", color=ink),
    ).properties(width={"step": max(step, 24)}, height=row_height(order, 22))


def _cell(row: DisplayRow, n_columns: int) -> DisplayRow:
    """Return the row with its cell's text, and a value whose sign is that of the effect."""
    signed = math.log(row["estimate"]) if row["null"] else row["estimate"]
    text = row["estimate_text"].lstrip("+") or CROSS
    if n_columns > _CELLS_WITH_NUMBERS and text != CROSS:
        text = "+" if signed > 0 else "-"
    return row | {"signed": signed, "text": text}


def _least(selection: Selection) -> float:
    """Return how far the colours reach at least, so that rounding error stays pale."""
    return selection.record.cells[0].material * selection.shown.outcome.factor / 4


def heatmap(selection: Selection) -> Chart:
    """Draw the metric as a colour, for each feature and group."""
    selection.need_groups()
    shown = selection.shown
    model = selection.one_model
    metric = METRICS[selection.one_metric]
    rows = in_order_of(
        feature_order(shown, model), selection.rows(history_table(shown), model=model)
    )
    if metric.ends_at == "peak":
        rows = with_places(rows, of_numbers=True)
    rows = labelled(_cell(row, len(shown.groups)) | {"column": row["group"]} for row in rows)
    title = axis_title(
        f"log {metric.label}" if metric.ratio else compared_name(metric), rows[0]["unit"]
    )
    chart = heat(
        rows,
        labels_of(rows),
        shown.groups,
        titles=(shown.by, None),
        title=title,
        least=_least(selection),
    )
    absent = (
        f"{CROSS} marks an absent estimate" if any(row["text"] == CROSS for row in rows) else ""
    )
    return finished(chart, f"Effects by {shown.by}", selection.caption(absent, model=model))


def interaction(selection: Selection) -> Chart:
    """Draw the second-order surface of one pair of features."""
    shown = selection.shown
    model = selection.one_learner
    group = selection.one_group
    candidates = [
        surface
        for cell in selection.record.cells
        if cell.model == model and str(cell.group or "") in (group, "")
        for surface in cell.surfaces
        if set(selection.features) <= {surface.a.feature, surface.b.feature}
    ]
    if not candidates:
        raise AlescoreError(
            f"Model {model!r} has no such surface. Ask for some with `interactions`."
        )
    surface = max(candidates, key=lambda one: one.strength)
    down, across_the_top = (
        _distinct([printable(axis.point_text(i)) for i in range(axis.size)])
        for axis in (surface.a, surface.b)
    )
    rows = []
    decimals = shown.numbers(shown.outcome, np.abs(surface.effect).max())["decimals"]
    for i, j in np.ndindex(surface.effect.shape):
        numbers = shown.numbers(shown.outcome, float(surface.effect[i, j]))
        numbers["estimate_text"] = (
            "" if surface.n_rows[i, j] == 0 else shown.number(numbers["estimate"], decimals)
        )
        rows.append(
            _cell(numbers, len(across_the_top)) | {"label": down[i], "column": across_the_top[j]}
        )
    first = shown.label(surface.a.feature)
    second = shown.label(surface.b.feature)
    chart = heat(
        rows,
        down[::-1] if surface.a.numeric else down,
        across_the_top,
        titles=(second, first),
        title=axis_title("Second-order ALE", shown.unit),
        least=_least(selection),
    )
    strength = shown.numbers(shown.outcome, surface.strength, signed=False)["estimate_text"]
    empty = f"{CROSS} marks a cell without rows" if (surface.n_rows == 0).any() else ""
    caption = selection.caption(f"strength {strength}", empty, model=model, group=group)
    return finished(chart, f"{first} with {second}", caption)


def _distinct(texts: list[str]) -> list[str]:
    """Return the texts made distinct. Close edges can round to one, and a lattice would merge them."""
    return [text + "\u200b" * texts[:i].count(text) for i, text in enumerate(texts)]
