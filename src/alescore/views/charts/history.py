"""Estimates over the groups."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from alescore.views.charts.style import (
    CROSS,
    GREY,
    PANEL_HEIGHT,
    PANEL_WIDTH,
    Chart,
    Title,
    by_model_channels,
    finished,
    inline,
    panels,
    tooltips,
    zero_line,
)
from alescore.views.charts.view import View, place_title, with_positions

_TICKS = 5
_LETTERS_ON_AN_AXIS = 36


def _time_axis(positions: Sequence[float], dates: Mapping[float, str]) -> alt.Axis:
    """A quarter or a date goes by its own text, and not by its place in years."""
    if dates:
        room = max(_LETTERS_ON_AN_AXIS // (1 + max(map(len, dates.values()))), 2)
        shown = sorted(dates)[:: math.ceil(len(dates) / min(room, _TICKS))]
        texts = json.dumps([dates[position] for position in shown])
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


def timeline(
    rows: pd.DataFrame,
    models: Sequence[str],
    groups: Sequence[str],
    dates: Mapping[float, str],
    by: str | None,
    title: Title,
) -> Chart:
    """Estimates over the groups. A gap in the line, with a cross below, is an absent one."""
    base = inline(rows, "label model group position estimate low high where")
    colour = by_model_channels(models, "color")
    timed = rows["position"].notna().all()
    x: dict[str, Any]
    if timed:
        x = {
            "x": alt.X(
                "position:Q",
                title=by,
                scale=alt.Scale(zero=False, nice=False, padding=8),
                axis=_time_axis(sorted(set(rows["position"])), dates),
            )
        }
        # A band has no width at a year that stands alone, so each year also gets a faint line.
        ends = base.encode(y="low:Q", y2="high:Q", **x, **colour)
        spread = ends.mark_area(opacity=0.14) + ends.mark_rule(opacity=0.3)
    else:
        x = {
            "x": alt.X(
                "group:N",
                title=by,
                scale=alt.Scale(domain=list(groups)),
                axis=alt.Axis(labelAngle=-45),
            ),
            "xOffset": alt.XOffset("model:N", scale=alt.Scale(domain=list(models))),
        }
        spread = base.mark_rule().encode(y="low:Q", y2="high:Q", **x, **colour)
    scale = alt.Scale(nice=False, padding=12)
    y = alt.Y("estimate:Q", title=title, scale=scale, axis=alt.Axis(tickCount=5))
    layers = [
        spread,
        zero_line(base, "y"),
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
        layers.insert(1, line.encode(y=y, **x, **by_model_channels(models, "color", "strokeDash")))
    width = PANEL_WIDTH if timed else max(PANEL_WIDTH, len(groups) * (8 + 6 * len(models)))
    return alt.layer(*layers, width=width, height=PANEL_HEIGHT)


def timelines(view: View, parts: Iterable[pd.DataFrame], title: Title) -> Chart:
    """Return a panel for each part; with several `by` columns, one for each value of the others too."""
    rows = view.rows
    drawn = []
    titles = []
    by = rows.by if rows.over is None else view.record.by[rows.over]
    for part in parts:
        for within, own in with_positions(rows, part[part["model"].isin(view.overlaid)]).groupby(
            "within", sort=False
        ):
            name, place = place_title(own)
            drawn.append(timeline(own, view.overlaid, rows.groups, rows.dates, by, title))
            titles.append([f"{name}, {within}" if within else name, place])
    return panels(drawn, titles, same_y=True)


def history(view: View) -> Chart:
    view.need_groups()
    frame = view.compared()
    parts = [frame[frame["feature"] == name] for name in view.leading(frame)]
    absent = (
        (f"{CROSS} marks an absent estimate")
        if (any(p["estimate"].isna().any() for p in parts))
        else ""
    )
    caption = view.caption(view.intervals, absent, model=view.model)
    return finished(
        timelines(view, parts, view.compared_title), f"Effects by {view.rows.by}", caption
    )
