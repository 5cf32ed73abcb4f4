"""Signed values on a lattice: features by groups, and interactions."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd

from alescore.core.errors import AlescoreError
from alescore.views.charts.style import CROSS, INK, Chart, Title, finished, inline, tooltips
from alescore.views.charts.view import View, placed_labels
from alescore.views.rows import Rows, ranked

_CELLS_WITH_NUMBERS = 36


def heat(
    rows: pd.DataFrame,
    order: Sequence[str],
    columns: Sequence[str],
    titles: tuple[str | None, str | None],
    title: Title,
    least: float,
) -> Chart:
    """Signed values on a lattice. Each cell prints its value or sign, for greyscale."""
    sizes = rows["estimate"][rows["text"] != CROSS].abs()  # a filled-in cell must not set the scale
    reach = float(np.nanmax([least, *sizes])) or 1.0
    base = inline(rows, "label column estimate text where").encode(
        x=alt.X(
            "column:N",
            title=titles[0],
            scale=alt.Scale(domain=list(columns)),
            axis=alt.Axis(labelAngle=-45, ticks=False, domain=False),
        ),
        y=alt.Y(
            "label:N",
            title=titles[1],
            scale=alt.Scale(domain=list(order)),
            axis=alt.Axis(ticks=False, domain=False, labelLimit=420),
        ),
    )
    scale = alt.Scale(
        domain=[-reach, 0, reach],
        range=["#b35806", "#f7f7f7", "#2166ac"],
        interpolate="rgb",
        clamp=True,
    )
    colour = alt.Color("estimate:Q", scale=scale, legend=alt.Legend(title=title, titleLimit=420))
    ink = (
        alt.when(f"abs(datum.estimate) > {0.6 * reach}")
        .then(alt.value("white"))
        .otherwise(alt.value(INK))
    )
    step = 12 + 5 * int(rows["text"].str.len().max())
    return alt.layer(
        base.mark_rect(stroke="white").encode(
            color=colour, tooltip=tooltips("label", "column", "estimate", "where")
        ),
        base.mark_text(fontSize=9).encode(text="text:N", color=ink),
    ).properties(width={"step": max(step, 24)}, height={"step": 22})


def cell_text(rows: Rows, value: float, columns: int) -> str:
    if np.isnan(value):
        return CROSS
    if columns > _CELLS_WITH_NUMBERS:
        return "+" if value > 0 else "-"
    return (
        f"{value:z.0f}"
        if rows.outcome.scale == "probability" and columns > 12
        else rows.number(value, signed=False)
    )


def _least(view: View) -> float:
    """Return the colours reach at least this far, so that rounding error stays pale."""
    return view.record.cells[0].material * view.rows.outcome.factor / 4


def heatmap(view: View) -> Chart:
    view.need_groups()
    frame = view.compared(model=view.one_model)
    frame = placed_labels(frame) if view.metric == "mua" else frame
    text = [cell_text(view.rows, value, len(view.rows.groups)) for value in frame["estimate"]]
    chart = heat(
        frame.assign(column=frame["group"], text=text),
        ranked(frame),
        view.rows.groups,
        (view.rows.by, None),
        view.compared_title,
        _least(view),
    )
    absent = f"{CROSS} marks an absent estimate" * frame["estimate"].isna().any().item()
    return finished(chart, f"Effects by {view.rows.by}", view.caption(absent, model=view.one_model))


def interaction(view: View) -> Chart:
    model = view.one_learner
    group = view.one_group
    found = [
        surface
        for cell in view.record.cells
        if cell.model == model and (cell.group is None or cell.group.text == group)
        for surface in cell.surfaces
        if set(view.features) <= {surface.a.feature, surface.b.feature}
    ]
    if not found:
        raise AlescoreError(
            f"Model {model!r} has no such surface. Ask for some with `interactions`."
        )
    surface = max(found, key=lambda s: s.strength)
    a, b = (
        _distinct([axis.point_text(i) for i in range(axis.size)]) for axis in (surface.a, surface.b)
    )
    values = surface.effect * view.rows.outcome.factor
    frame = pd.DataFrame(
        {
            "label": a[i],
            "column": b[j],
            "estimate": values[i, j],
            "text": cell_text(
                view.rows, np.nan if surface.n_rows[i, j] == 0 else float(values[i, j]), len(b)
            ),
        }
        for i, j in np.ndindex(values.shape)
    )
    titles = view.rows.label(surface.b.feature), view.rows.label(surface.a.feature)
    chart = heat(
        frame,
        a[::-1] if surface.a.numeric else a,
        b,
        titles,
        view.rows.axis_title("Second-order ALE"),
        _least(view),
    )
    strength = (
        f"strength {view.rows.number(surface.strength * view.rows.outcome.factor, signed=False)}"
    )
    empty = (f"{CROSS} marks a cell without rows") if ((surface.n_rows == 0).any()) else ""
    return finished(
        chart,
        f"{titles[1]} with {titles[0]}",
        view.caption(strength, empty, model=model, group=group),
    )


def _distinct(texts: list[str]) -> list[str]:
    """Close edges can round to one text, and a lattice would merge them."""
    return [text + "\u200b" * texts[:i].count(text) for i, text in enumerate(texts)]
