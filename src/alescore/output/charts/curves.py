"""Each feature's curve, with its metrics marked."""

from collections.abc import Sequence

import altair as alt

from alescore.base.checking import names
from alescore.base.errors import AlescoreError
from alescore.output.charts.style import (
    DENSITY_HEIGHT,
    GREY,
    INK,
    PANEL_HEIGHT,
    PANEL_WIDTH,
    Chart,
    Title,
    axis_title,
    by_model_channels,
    dodged,
    finished,
    group_colour,
    inline,
    label_axis,
    labelled,
    labels_of,
    null_line,
    panels,
    row_height,
    tooltips,
    vega_list,
)
from alescore.output.display import DisplayRow
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection
from alescore.output.tables.curves import curves_table
from alescore.output.tables.effects import feature_order
from alescore.output.wording import wrapped

_PANELS = 6
_SLOT_WIDTH = 44  # pixels for a missing value or a code, beside a numeric curve
CURVE_FIELDS = "group model role x x2 label slot estimate low high null dependence density text"


def _roles(rows: Sequence[DisplayRow]) -> tuple[Chart, ...]:
    """Return the charts of all points, of codes, and then of the marked curve's points, AUA and marks."""
    base = inline(rows, f"{CURVE_FIELDS} marked")
    marked = base.transform_filter("datum.marked")
    return (
        *(base.transform_filter(f"datum.role == '{role}'") for role in ("point", "apart")),
        *(marked.transform_filter(f"datum.role == '{role}'") for role in ("point", "aua", "mark")),
    )


def histogram(base: Chart, x: alt.X) -> Chart:
    """Return the bars along the bottom of a panel that show where the rows lie."""
    # In an expression, `height` would be that of all the panels together, so the bars are offsets.
    bars = base.transform_filter("isValid(datum.density)").mark_rect(
        color="#c4c4c4",
        stroke="white",
        strokeWidth=0.5,
        yOffset=alt.expr(f"-datum.density * {DENSITY_HEIGHT}"),
    )
    return bars.encode(x=x, x2="x2:Q", y=alt.value("height"), y2=alt.value("height"))


def numeric_curve(
    rows: Sequence[DisplayRow],
    models: Sequence[str],
    groups: Presentation | None,
    title: Title,
    feature: Title,
) -> Chart:
    """Return overlaid curves with their intervals: one for each of these `groups`, or else each model."""
    points, codes, marked, aua, marks = _roles(rows)
    x = alt.X(
        "x:Q",
        title=feature,
        scale=alt.Scale(zero=False, nice=False),
        axis=alt.Axis(tickCount=5, grid=False),
    )
    scale = alt.Scale(range=[PANEL_HEIGHT - DENSITY_HEIGHT - 6, 14], nice=False)
    y = alt.Y("estimate:Q", title=title, scale=scale, axis=alt.Axis(tickCount=5))
    series = (
        {"color": group_colour(groups)}
        if groups
        else by_model_channels(models, "color", "strokeDash")
    )
    lines = groups.groups if groups else models
    key = "group" if groups else "model"
    turn = f"(indexof({vega_list(lines)}, datum.{key}) + 0.5) / {len(lines)}"
    right_edge = alt.value("width")
    slot = f"{_SLOT_WIDTH} * (datum.slot + 0.7)"
    beside = alt.expr(f"{slot} + 20 * ({turn} - 0.5)")
    layers = [
        histogram(marked, x),
        points.mark_area(opacity=min(0.14, 0.5 / len(lines))).encode(
            x=x, y="low:Q", y2="high:Q", color=series["color"]
        ),
        null_line(points, "y"),
        points.mark_line(strokeWidth=1.8).encode(
            x=x, y=y, tooltip=tooltips("group", "model", "x", "estimate"), **series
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
        codes.mark_rule(xOffset=beside).encode(
            x=right_edge, y="low:Q", y2="high:Q", color=series["color"]
        ),
        codes.mark_point(filled=True, size=45, opacity=1, xOffset=beside).encode(
            x=right_edge,
            y=y,
            color=series["color"],
            tooltip=tooltips("group", "model", "text", "estimate"),
        ),
        codes.transform_aggregate(groupby=["slot", "text"], rows="count()")
        .mark_text(dy=13, fontSize=11, xOffset=alt.expr(slot))
        .encode(x=right_edge, y=alt.value("height"), text="text:N"),
    ]
    return alt.layer(*layers, width=PANEL_WIDTH, height=PANEL_HEIGHT)


def level_curve(
    rows: Sequence[DisplayRow],
    order: Sequence[str],
    models: Sequence[str],
    groups: Presentation | None,
    title: Title,
) -> Chart:
    """Return levels down the side. The bar at the left is each level's share of the rows."""
    points, codes, marked, aua, marks = _roles(rows)
    x = alt.X(
        "estimate:Q",
        title=title,
        scale=alt.Scale(rangeMin=DENSITY_HEIGHT + 10),
        axis=alt.Axis(tickCount=5),
    )
    y = label_axis(order).scale(
        domain=list(order), paddingOuter=0.45, paddingInner=0.35
    )  # room for a metric's name
    place = {"y": y, "yOffset": dodged(models)}
    series = by_model_channels(models, "color", "shape")
    step = 10 * len(models) + 16
    if groups:
        place["yOffset"] = dodged(groups.groups, "group")
        series = {"color": group_colour(groups)}
        step = min(8 * len(groups.groups), 80) + 22
    end = alt.expr(f"datum.density * {DENSITY_HEIGHT}")
    layers = [
        marked.mark_rule(color="#c4c4c4", strokeWidth=10).encode(
            y=y, x=alt.value(end), x2=alt.value(0)
        ),
        null_line(points, "x"),
        aua.mark_rule(color=GREY, strokeDash=[4, 3]).encode(x=x),
        aua.mark_text(y=-6, fontSize=10, color="#444444").encode(x=x, text="text:N"),
        marked.mark_tick(color=GREY, thickness=2, size=10).encode(x="dependence:Q", **place),
        marks.mark_point(color=INK, size=130, strokeWidth=1, opacity=1).encode(x=x, **place),
        # The marked series is the first of the models or the last of the groups.
        marks.mark_text(dy=13 if groups else -12, fontSize=9).encode(x=x, text="text:N", **place),
    ]
    for values in (points, codes):
        layers += [
            values.mark_rule().encode(x="low:Q", x2="high:Q", **place, color=series["color"]),
            values.mark_point(filled=True, size=40, opacity=1).encode(
                x=x, tooltip=tooltips("group", "model", "label", "estimate"), **place, **series
            ),
        ]
    return alt.layer(*layers, width=PANEL_WIDTH, height=row_height(order, step))


def leading_features(selection: Selection, group: str | None = None) -> Sequence[str]:
    """Return the chosen features, or else as many of the most important as have room for a panel."""
    return (
        selection.features or feature_order(selection.shown, selection.one_model, group)[:_PANELS]
    )


def overlays_groups(selection: Selection) -> bool:
    """Tell whether one model's groups are overlaid. With a group chosen, or none, the models are."""
    return selection.group is None and len(selection.shown.groups) > 1


def curve_rows(selection: Selection, feature: str) -> list[DisplayRow]:
    """Return one feature's rows. Its metrics are marked on the leading model, in the last group."""
    chosen = (
        {"model": selection.one_model}
        if overlays_groups(selection)
        else {"group": selection.one_group}
    )
    rows = selection.rows(curves_table(selection.shown), feature=feature, **chosen)
    rows = [row for row in rows if row["model"] in selection.overlaid]
    marked = [(row["model"], row["group"]) for row in rows if row["model"] == rows[0]["model"]][-1:]
    hidden = {} if selection.partial_dependence else {"dependence": None}
    return [row | hidden | {"marked": (row["model"], row["group"]) in marked} for row in rows]


def curves(selection: Selection) -> Chart:
    """Draw a panel for each leading feature's curve."""
    shown = selection.shown
    groups = shown if overlays_groups(selection) else None
    group = None if groups else selection.one_group
    if selection.measure:
        raise AlescoreError("The curves are differences. For a `measure`, draw the chart 'dose'.")
    if selection.partial_dependence and shown.frame("curves")["partial_dependence"].isna().all():
        raise AlescoreError(
            "This result has no partial dependence. Add comparators=['partial_dependence']."
        )
    by_feature = {
        name: labelled(curve_rows(selection, name)) for name in leading_features(selection, group)
    }
    everything = [row for rows in by_feature.values() for row in rows]
    if not everything:
        raise AlescoreError("None of these features has a curve here: they are constant or absent.")
    models = names(row["model"] for row in everything)
    title = axis_title("ALE", shown.unit)
    drawn = []
    for name, rows in by_feature.items():
        if present := labels_of(rows):
            axis = selection.record.grid.get(name)
            shared = labels_of(
                labelled({"label": level} for level in (axis.levels if axis else ()))
            )
            order = names([*(level for level in shared if level in present), *present])
            drawn.append(level_curve(rows, order, models, groups, title))
        elif rows:
            drawn.append(numeric_curve(rows, models, groups, title, wrapped(shown.label(name))))
    marked = [row for row in everything if row["marked"]][-1]
    caption = selection.caption(
        shown.intervals,
        f"metrics are those of {marked['group' if groups else 'model']}"
        if groups or len(models) > 1
        else "",
        "grey bars show where the rows lie",
        "missing values and codes are set against the curve's 0, and not against the average row"
        if any(row["role"] == "apart" for row in everything)
        else "",
        "dots or ticks in grey are partial dependence, shifted"
        if selection.partial_dependence
        else "",
        *(f"{shown.label(name)} is absent" for name, rows in by_feature.items() if not rows),
        model=models[0] if len(models) == 1 else None,
        group=group or "",
    )
    titles = [(shown.label(name), "") for name, rows in by_feature.items() if rows]
    return finished(panels(drawn, titles), "Accumulated local effects", caption)
