"""Each feature's curve, with its metrics marked."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd

from alescore.core.errors import AlescoreError
from alescore.views.charts.style import (
    DENSITY_HEIGHT,
    GREY,
    INK,
    PANEL_HEIGHT,
    PANEL_WIDTH,
    Chart,
    Title,
    by_model_channels,
    dodged,
    finished,
    group_colour,
    inline,
    label_axis,
    panels,
    tooltips,
    zero_line,
)
from alescore.views.charts.view import View


def _roles(rows: pd.DataFrame) -> tuple[Chart, Chart, Chart, Chart]:
    base = inline(rows, "group model role x x2 label y low high dependence density text marked")
    marked = base.transform_filter("datum.marked")
    return (
        base.transform_filter("datum.role == 'point'"),
        *(marked.transform_filter(f"datum.role == '{role}'") for role in ("point", "aua", "mark")),
    )


def numeric_curve(
    rows: pd.DataFrame,
    models: Sequence[str],
    groups: Sequence[str],
    by: str | None,
    title: Title,
    feature: str,
) -> Chart:
    """Overlaid `groups`, if there are any, or else the models. Each has its intervals."""
    points, marked, aua, marks = _roles(rows)
    x = alt.X(
        "x:Q",
        title=feature,
        scale=alt.Scale(zero=False, nice=False),
        axis=alt.Axis(tickCount=5, grid=False),
    )
    scale = alt.Scale(range=[PANEL_HEIGHT - DENSITY_HEIGHT - 6, 14], nice=False)
    y = alt.Y("y:Q", title=title, scale=scale, axis=alt.Axis(tickCount=5))
    series = (
        {"color": group_colour(groups, by)}
        if groups
        else by_model_channels(models, "color", "strokeDash")
    )
    top = alt.expr(f"{PANEL_HEIGHT} - datum.density * {DENSITY_HEIGHT}")
    layers = [
        marked.mark_rect(color="#c4c4c4", stroke="white", strokeWidth=0.5).encode(
            x=x, x2="x2:Q", y=alt.value(top), y2=alt.value("height")
        ),
        points.mark_area(opacity=min(0.14, 0.5 / len(groups or models))).encode(
            x=x, y="low:Q", y2="high:Q", color=series["color"]
        ),
        zero_line(points, "y"),
        points.mark_line(strokeWidth=1.8).encode(
            x=x, y=y, tooltip=tooltips("group", "model", "x", "y"), **series
        ),
        marked.transform_filter("isValid(datum.dependence)")
        .mark_line(color=GREY, strokeDash=[1, 3], strokeCap="round", strokeWidth=2)
        .encode(x=x, y="dependence:Q"),
        aua.mark_rule(color=GREY, strokeDash=[4, 3]).encode(y=y),
        aua.mark_text(align="left", x=3, dy=-6, fontSize=10, color="#444444").encode(
            y=y, text="text:N"
        ),
        marks.mark_point(color=INK, fill="white", size=45, opacity=1).encode(x=x, y=y),
        # One label above and one below, since the two marks may lie side by side.
        marks.mark_text(
            align="right", dx=-6, dy=alt.expr("datum.text == 'UAS' ? 11 : -9"), fontSize=10
        ).encode(x=x, y=y, text="text:N"),
    ]
    return alt.layer(*layers, width=PANEL_WIDTH, height=PANEL_HEIGHT)


def level_curve(
    rows: pd.DataFrame,
    order: Sequence[str],
    models: Sequence[str],
    groups: Sequence[str],
    by: str | None,
    title: Title,
) -> Chart:
    """Levels read best down the side. The bar at the left is each level's share of the rows."""
    points, marked, aua, marks = _roles(rows)
    scale = alt.Scale(rangeMin=DENSITY_HEIGHT + 10)
    x = alt.X("y:Q", title=title, scale=scale, axis=alt.Axis(tickCount=5))
    y = label_axis(order).scale(domain=list(order), paddingOuter=0.45)  # room for a metric's name
    place = {
        "y": y,
        "yOffset": alt.YOffset("group:O", scale=alt.Scale(domain=list(groups)))
        if groups
        else dodged(models),
    }
    series = (
        {"color": group_colour(groups, by)}
        if groups
        else by_model_channels(models, "color", "shape")
    )
    end = alt.expr(f"datum.density * {DENSITY_HEIGHT}")
    layers = [
        marked.mark_rule(color="#c4c4c4", strokeWidth=10).encode(
            y=y, x=alt.value(end), x2=alt.value(0)
        ),
        points.mark_rule().encode(x="low:Q", x2="high:Q", **place, color=series["color"]),
        zero_line(points, "x"),
        aua.mark_rule(color=GREY, strokeDash=[4, 3]).encode(x=x),
        aua.mark_text(y=-6, fontSize=10, color="#444444").encode(x=x, text="text:N"),
        marked.mark_tick(color=GREY, thickness=2, size=10).encode(x="dependence:Q", **place),
        points.mark_point(filled=True, size=40, opacity=1).encode(
            x=x, tooltip=tooltips("group", "model", "label", "y"), **place, **series
        ),
        marks.mark_point(color=INK, size=130, strokeWidth=1, opacity=1).encode(x=x, **place),
        marks.mark_text(dy=13, fontSize=9).encode(x=x, text="text:N", **place),
    ]
    height = {
        "step": min(6 * len(groups), 70) + 16 if groups else 10 * len(models) + 16,
        "for": "position",
    }
    return alt.layer(*layers, width=PANEL_WIDTH, height=height)


def curve(view: View, rows: pd.DataFrame, models: list[str], groups: list[str]) -> Chart:
    """Return one feature's panel. Its metrics are marked on the leading model, in the last group."""
    last = rows[rows["model"] == rows["model"].iloc[0]].iloc[-1]
    rows = rows.assign(marked=(rows["model"] == last["model"]) & (rows["group"] == last["group"]))
    if not view.partial_dependence:
        rows = rows.assign(dependence=np.nan)
    title = view.rows.axis_title("ALE")
    by = view.rows.by
    if rows["label"].isna().all():
        return numeric_curve(
            rows, models, groups, by, title, view.rows.short[view.rows.label(last["feature"])]
        )
    present = list(rows["label"].dropna().unique())
    shared = view.record.grid.get(last["feature"])
    order = [level for level in (shared.levels if shared else ()) if level in present]
    return level_curve(rows, list(dict.fromkeys(order + present)), models, groups, by, title)


def curves(view: View) -> Chart:
    """With groups and none chosen, one model's groups are overlaid; otherwise the models are."""
    groups = view.rows.groups if view.group is None and len(view.rows.groups) > 1 else []
    model, group = (view.models[0], "") if groups else (None, view.one_group)
    if view.partial_dependence and not any(
        e.dependence is not None for c in view.record.cells for e in c.effects
    ):
        raise AlescoreError(
            "This result has no partial dependence. Add comparators=['partial_dependence']."
        )
    frame = view.select(view.rows.curves(), model=model, group=group)
    frame = frame[frame["model"].isin(view.overlaid)]
    models = list(frame["model"].unique())
    features = view.leading(view.select(view.rows.of("aabsa"), model=model, group=group))
    own = {name: part for name in features if len(part := frame[frame["feature"] == name])}
    if not own:
        raise AlescoreError("None of these features has a curve here: they are constant or absent.")
    chart = panels(
        [curve(view, part, models, groups) for part in own.values()],
        [view.rows.short[view.rows.label(n)] for n in own],
    )
    last = frame.iloc[-1]
    marked = (
        (f" of {last['group'] if groups else models[0]}") if (len(groups or models) > 1) else ""
    )
    parts = [
        view.intervals,
        ((f"metrics are those{marked}") if (marked) else ""),
        "grey bars show where the rows lie",
        (
            ("dots or ticks in grey are partial dependence, shifted")
            if (view.partial_dependence)
            else ""
        ),
        *(f"{view.rows.label(name)} is absent" for name in features if name not in own),
    ]
    return finished(
        chart, "Accumulated local effects", view.caption(*parts, model=model, group=group)
    )
