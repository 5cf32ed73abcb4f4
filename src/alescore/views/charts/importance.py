"""Ranked estimates, with their intervals."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from alescore.views.charts.style import (
    PALE,
    Chart,
    Title,
    by_model_channels,
    dodged,
    finished,
    inline,
    label_axis,
    tooltips,
    zero_line,
)
from alescore.views.charts.view import View
from alescore.views.rows import ranked


def _row_height(models: Sequence[str]) -> Any:
    return {"step": 20 if len(models) == 1 else 12 * len(models) + 10, "for": "position"}


def dots(
    rows: pd.DataFrame,
    order: Sequence[str],
    models: Sequence[str],
    title: Title,
    *,
    labelled: bool = True,
    width: int = 300,
) -> Chart:
    """Estimates with intervals, a row for each label. `floor`, where given, is a grey bar."""
    base = inline(rows, "label model estimate low high floor where flags")
    placed = base.encode(y=label_axis(order, shown=labelled), yOffset=dodged(models))
    x = alt.X("estimate:Q", title=title, axis=alt.Axis(tickCount=width // 55))
    layers = [
        placed.mark_rule(strokeWidth=1.5).encode(
            x="low:Q", x2="high:Q", **by_model_channels(models, "color")
        ),
        placed.mark_point(filled=True, size=45, opacity=1).encode(
            x=x,
            tooltip=tooltips("label", "model", "estimate", "low", "high", "where", "flags"),
            **by_model_channels(models, "color", "shape"),
        ),
    ]
    if "floor" in rows and rows["floor"].notna().any():
        layers.insert(
            0, placed.mark_rule(color=PALE, strokeWidth=9).encode(x="floor:Q", x2=alt.datum(0))
        )
    return alt.layer(*layers, zero_line(base, "x"), width=width, height=_row_height(models))


def remarks(rows: pd.DataFrame, order: Sequence[str], models: Sequence[str]) -> Chart:
    """Beside `dots`: where each number is read, or why there is none, and its flags."""
    flags = rows["flags"].where(rows["flags"] != rows["where"], "")
    off = rows["off"].map(lambda text: (f"  ({text})") if (text) else "") if "off" in rows else ""
    text = (rows["where"] + off + flags.map(lambda flag: f"  [{flag}]" if flag else "")).str.strip()
    # What every model says is said once, in the middle.
    rows = rows.assign(text=text)
    agreed = rows.groupby("label")["text"].transform("nunique") == 1
    rows = rows.assign(model=rows["model"].mask(agreed, models[(len(models) - 1) // 2]))
    return (
        inline(rows.drop_duplicates(["label", "model"]), "label model text")
        .mark_text(align="left", fontSize=10, color="#444444", limit=340, x=0)
        .encode(y=label_axis(order, shown=False), yOffset=dodged(models), text="text:N")
        .properties(width=20, height=_row_height(models))
    )


def importance(view: View) -> Chart:
    rows = view.rows
    models = view.models
    group = view.one_group
    chosen, overall = (
        view.select(rows.of(metric), group=group) for metric in (view.metric, "aabsa")
    )
    order = ranked(chosen)
    models = [model for model in models if model in set(chosen["model"])]
    overall = overall[overall["label"].isin(order) & overall["model"].isin(models)]
    if view.metric == "aabsa":
        parts = [dots(chosen, order, models, view.title)]
    else:
        parts = [
            dots(chosen.drop(columns="floor"), order, models, view.title),
            dots(overall, order, models, ["AABSA,", rows.outcome.unit], labelled=False, width=130),
        ]
    floor = ("grey bars are the AABSA of noise alone") if (rows.has_intervals) else ""
    chart = alt.hconcat(*parts, remarks(chosen, order, models), spacing=16)
    return finished(
        chart, f"Effects on {rows.outcome.text}", view.caption(view.intervals, floor, group=group)
    )
