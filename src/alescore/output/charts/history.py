"""Estimates over the groups."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np

from alescore.base.checking import names
from alescore.output.charts.curves import leading_features
from alescore.output.charts.style import (
    CROSS,
    GREY,
    PANEL_HEIGHT,
    PANEL_WIDTH,
    Chart,
    Title,
    axis_title,
    by_model_channels,
    finished,
    inline,
    null_line,
    panels,
    tooltips,
    vega_list,
)
from alescore.output.display import DisplayRow
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection
from alescore.output.tables.groups import history_table
from alescore.output.wording import wrapped
from alescore.results.estimands.metrics import METRICS, Metric

_TICKS = 5
_LETTERS_ON_AN_AXIS = 36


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
