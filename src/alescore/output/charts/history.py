"""Effects and contrasts over the groups: as lines, and as boxes by feature or family."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np

from alescore.base.checking import names
from alescore.base.errors import AlescoreError
from alescore.output.charts.curves import leading_features
from alescore.output.charts.importance import dots
from alescore.output.charts.style import (
    COLOURS,
    CROSS,
    GREY,
    INK,
    PANEL_HEIGHT,
    PANEL_WIDTH,
    Chart,
    Title,
    axis_title,
    by_model_channels,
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
    with_places,
)
from alescore.output.display import DisplayRow
from alescore.output.presentation import Presentation, is_ratio
from alescore.output.selection import Selection
from alescore.output.tables.effects import effects_table, feature_order, in_order_of
from alescore.output.tables.focus import contrasts_table
from alescore.output.tables.groups import history_table
from alescore.output.wording import wrapped
from alescore.results.estimands.metrics import METRICS, Metric

_TICKS = 5
_LETTERS_ON_AN_AXIS = 36

_LEAST_BOXED = 5  # groups; quartiles of fewer say nothing


def _time_axis(positions: Sequence[float], dates: Mapping[float, str]) -> alt.Axis:
    """Return the axis of time. A quarter or a date goes by its own text, not by its place in years."""
    if dates:
        room = max(_LETTERS_ON_AN_AXIS // (1 + max(map(len, dates.values()))), 2)
        shown = sorted(dates)[:: math.ceil(len(dates) / min(room, _TICKS))]
        texts = vega_list(dates[position] for position in shown)
        return alt.Axis(
            values=shown,
            labelExpr=f"{texts}[indexof({json.dumps(shown)}, datum.value)]",
            grid=False,
        )
    whole = not np.mod(positions, 1).any()
    return alt.Axis(
        values=positions if whole and len(positions) <= _TICKS else alt.Undefined,
        format="d" if whole else "~f",
        tickCount=_TICKS,
        grid=False,
        tickMinStep=1 if whole else alt.Undefined,
    )


def compared_name(metric: Metric) -> str:
    return (
        f"{metric.label} at a common place" if metric.ends_at in ("peak", "last") else metric.label
    )


def timeline(
    shown: Presentation, rows: Sequence[DisplayRow], models: Sequence[str], title: Title
) -> Chart:
    """Return estimates over the groups. A gap in the line, with a cross below, is an absent one."""
    parts = {} if shown.over is None else {g.text: g.parts[shown.over] for g in shown.record.groups}
    places = {group: part.position or 0.0 for group, part in parts.items()}
    dates = {places[group]: part.text for group, part in parts.items() if part.kind != "number"}
    rows = [row | {"position": places.get(row["group"])} for row in rows]
    base = inline(rows, "label model group position estimate low high null where line")
    colour = by_model_channels(models, "color")
    groups = shown.groups
    by = shown.by if shown.over is None else shown.label(shown.record.by[shown.over])
    timed = bool(parts)
    x: dict[str, Any]
    if timed:
        x = {
            "x": alt.X(
                "position:Q",
                title=wrapped(by),
                scale=alt.Scale(zero=False, nice=False, padding=8),
                axis=_time_axis(sorted(set(places.values())), dates),
            )
        }
        # A band has no width at a year that stands alone, so each year also gets a faint line.
        ends = base.encode(y="low:Q", y2="high:Q", detail="line:N", **x, **colour)
        spread = ends.mark_area(opacity=0.14) + ends.mark_rule(opacity=0.3)
    else:
        x = {
            "x": alt.X(
                "group:N",
                title=wrapped(by),
                scale=alt.Scale(domain=list(groups)),
                axis=alt.Axis(labelAngle=-45),
            ),
            "xOffset": alt.XOffset(
                "model:N", scale=alt.Scale(domain=list(models)), sort="ascending"
            ),
        }
        spread = base.mark_rule().encode(y="low:Q", y2="high:Q", **x, **colour)
    scale = alt.Scale(zero=False, nice=False, padding=12)
    y = alt.Y("estimate:Q", title=title, scale=scale, axis=alt.Axis(tickCount=5))
    layers = [
        spread,
        null_line(base, "y"),
        base.mark_point(filled=True, size=26, opacity=1).encode(
            y=y,
            tooltip=tooltips("group", "model", "estimate", "low", "high", "where"),
            **x,
            **by_model_channels(models, "color", "shape"),
        ),
        base.transform_filter("!isValid(datum.estimate)")
        .mark_text(text=CROSS, color=GREY, dy=-6)
        .encode(y=alt.value("height"), **x),
    ]
    if timed:
        line = base.mark_line(strokeWidth=1.4, invalid="break-paths-show-domains")
        layers.insert(
            1,
            line.encode(
                y=y, detail="line:N", **x, **by_model_channels(models, "color", "strokeDash")
            ),
        )
    width = PANEL_WIDTH if timed else max(PANEL_WIDTH, len(groups) * (8 + 6 * len(models)))
    return alt.layer(*layers, width=width, height=PANEL_HEIGHT)


def _places(rows: Sequence[DisplayRow]) -> str:
    """Return where the rows are read: once if all the models agree, and else for each."""
    places = defaultdict(set)
    for row in rows:
        if math.isfinite(row["estimate"]):
            places[row["model"]].add(row["where"])
    texts = {
        model: min(own) if len(own) == 1 else "each at its own place"
        for model, own in places.items()
    }
    if len(set(texts.values())) < 2:
        return "".join(set(texts.values()))
    return "; ".join(f"{model}: {text}" for model, text in texts.items())


def timelines(selection: Selection, parts: Iterable[Sequence[DisplayRow]], title: Title) -> Chart:
    """Return a panel for each part; with several `by` columns, one for each value of the others too."""
    drawn = []
    titles = []
    for part in parts:
        for within in names(row["within"] for row in part):
            own = [
                row
                for row in part
                if row["within"] == within and row["model"] in selection.overlaid
            ]
            drawn.append(timeline(selection.shown, own, selection.overlaid, title))
            titles.append((", ".join(filter(None, [part[0]["label"], within])), _places(own)))
    return panels(drawn, titles, same_y=True)


def history(selection: Selection) -> Chart:
    selection.need_groups()
    shown = selection.shown
    rows = selection.rows(history_table(shown))
    parts = [
        [row for row in rows if row["feature"] == name] for name in leading_features(selection)
    ]
    absent = any(math.isnan(row["estimate"]) for part in parts for row in part)
    title = axis_title(compared_name(METRICS[selection.one_metric]), rows[0]["unit"])
    caption = selection.caption(
        shown.intervals,
        f"{CROSS} marks an absent estimate" if absent else "",
        model=selection.one_model if len(selection.overlaid) == 1 else None,
    )
    return finished(timelines(selection, parts, title), f"Effects by {shown.by}", caption)


def boxes(
    shown: Presentation, rows: Sequence[DisplayRow], order: Sequence[str], title: Title
) -> Chart:
    """Return a box for each label, and a dot for each group."""
    base = inline(rows, "label name group estimate null where")
    x = alt.X("estimate:Q", title=title, axis=alt.Axis(tickCount=8), scale=alt.Scale(zero=False))
    y = label_axis(order)
    spread = base.transform_filter("isValid(datum.estimate)").transform_aggregate(
        least="min(estimate)",
        q1="q1(estimate)",
        middle="median(estimate)",
        q3="q3(estimate)",
        most="max(estimate)",
        groupby=["label"],
    )
    colour = group_colour(shown) if shown.groups else alt.value(COLOURS[0])
    nowhere = base.transform_aggregate(known="valid(estimate)", groupby=["label"])
    boxed = spread.transform_filter("false" if 0 < len(shown.groups) < _LEAST_BOXED else "true")
    return alt.layer(
        spread.mark_rule(color=GREY).encode(x="least:Q", x2="most:Q", y=y),
        boxed.mark_bar(size=15, fill="#f2f2f2", stroke=GREY).encode(x="q1:Q", x2="q3:Q", y=y),
        null_line(base, "x"),
        base.mark_circle(size=36, opacity=0.9, stroke="white", strokeWidth=0.4).encode(
            x=x, y=y, color=colour, tooltip=tooltips("name", "group", "estimate", "where")
        ),
        boxed.mark_tick(color=INK, size=15, thickness=1.5, opacity=1).encode(x="middle:Q", y=y),
        nowhere.transform_filter("datum.known == 0")
        .mark_text(text="absent", align="left", x=4, color=GREY, fontSize=10)
        .encode(y=y),
    ).properties(width=420, height=row_height(order, 23))


def _rows(selection: Selection) -> list[DisplayRow]:
    """Return one model's estimates. Those of levels are read at one pair of levels in all groups."""
    shown = selection.shown
    own, common = (
        selection.rows(table(shown), model=selection.one_model)
        for table in (effects_table, history_table)
    )
    rows = [row for row in own if row["kind"] not in ("nominal", "binary")]
    rows += with_places(
        [row for row in common if row["kind"] in ("nominal", "binary")], of_numbers=False
    )
    order = feature_order(shown, selection.one_model)
    return [{"name": row["label"]} | row for row in in_order_of(order, rows)]


def _drawn(selection: Selection, rows: Sequence[DisplayRow], title: str, dot: str) -> Chart:
    rows = labelled(rows)
    axis = axis_title(METRICS[selection.one_metric].label, rows[0]["unit"])
    chart = boxes(selection.shown, rows, labels_of(rows), axis)
    return finished(
        chart, title, selection.caption(f"a dot for each {dot}", model=selection.one_model)
    )


def groups(selection: Selection) -> Chart:
    selection.need_groups()
    by = selection.shown.by
    return _drawn(selection, _rows(selection), f"Effects by {by}", by)


def families(selection: Selection) -> Chart:
    shown = selection.shown
    order = names(family for _, family in selection.record.naming.families)
    if not order:
        raise AlescoreError("This result has no families. Name them with `families`.")
    own = _rows(selection)
    rows = [row | {"label": family} for family in order for row in own if row["family"] == family]
    if not rows:
        raise AlescoreError("None of these features is in a family. Name them in `families`.")
    return _drawn(
        selection,
        rows,
        "Effects by family",
        f"feature and {shown.by}" if shown.groups else "feature",
    )


def contrast(selection: Selection) -> Chart:
    """Draw the contrasts over the groups."""
    shown = selection.shown
    table = contrasts_table(selection)
    rows = selection.rows(table)
    title = axis_title("" if is_ratio(selection.one_measure) else "Difference", table.shown_unit)
    if len(shown.groups) > 1:
        parts = defaultdict(list)
        for row in rows:
            parts[row["feature"], row["at"]].append(row)
        chart = timelines(selection, parts.values(), title)
    else:
        rows = labelled(row | {"label": f"{row['label']}: {row['ends']}"} for row in rows)
        chart = dots(rows, labels_of(rows), selection.models, title)
    first, *others = selection.contrasts
    return finished(
        chart,
        "Contrasts" if others else f"{shown.label(first.feature)}: {first.text}",
        shown.intervals,
    )
