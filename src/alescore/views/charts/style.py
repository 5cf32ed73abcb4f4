"""What all charts share: colours, axes, legends and panels."""

import json
from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

# Okabe and Ito's colours; shapes and dashes repeat what they say, for greyscale.
COLOURS = ["#0072B2", "#D55E00", "#222222", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#999933"]
_SHAPES = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross"]
_DASHES = [[1, 0], [6, 3], [2, 2], [8, 3, 2, 3]]
INK = "#222222"
GREY = "#767676"
PALE = "#dcdcdc"
PANEL_WIDTH = 250
PANEL_HEIGHT = 200
DENSITY_HEIGHT = 22
_LABEL_WIDTH = 360
_LIGHTEST = 0.58  # of viridis: a lighter line would fall under a contrast of 3 to 1 on white
CROSS = "\u00d7"  # marks what is absent

Chart = Any  # Altair's chart classes share no type that their operators accept
Title = str | list[str]


def inline(rows: pd.DataFrame, fields: str) -> Chart:
    """Inline values, which have no row limit; only these fields go into the chart."""
    kept = rows.reindex(columns=fields.split())
    return alt.Chart({"values": json.loads(kept.to_json(orient="records", double_precision=15))})


def finished(chart: Chart, title: str | None = None, subtitle: str = "") -> Chart:
    """In place, since each of Altair's chained calls copies every layer several times."""
    if title is not None:
        chart.title = alt.Title(title, subtitle=subtitle, anchor="start", offset=10)
    chart.config = alt.Config(
        font="Helvetica, Arial, sans-serif",
        background="white",
        view=alt.ViewConfig(stroke=None),
        axis=alt.AxisConfig(
            labelFontSize=11,
            titleFontSize=11,
            titleFontWeight="normal",
            gridColor="#eeeeee",
            domainColor=GREY,
            tickColor=GREY,
            labelLimit=_LABEL_WIDTH,
            titleLimit=420,
        ),
        legend=alt.LegendConfig(
            orient="bottom", labelFontSize=11, titleFontWeight="normal", labelLimit=220
        ),
        title=alt.TitleConfig(fontSize=13, subtitleColor="#555555"),
    )
    return chart


def by_model_channels(models: Sequence[str], *channels: str) -> dict[str, Any]:
    legend = (
        alt.Legend(title=None, columns=4, symbolOpacity=1, symbolDash=[1, 0])
        if len(models) > 1
        else None
    )
    kinds: dict[str, Any] = {
        "color": (alt.Color, COLOURS),
        "shape": (alt.Shape, _SHAPES),
        "strokeDash": (alt.StrokeDash, _DASHES),
    }
    return {
        name: kinds[name][0](
            "model:N",
            scale=alt.Scale(domain=list(models), range=kinds[name][1]),
            legend=None if name == "strokeDash" else legend,
        )
        for name in channels
    }


def group_colour(groups: Sequence[str], title: str | None) -> alt.Color:
    """Light to dark, which survives greyscale. A long legend keeps a few of its entries."""
    shown = list(groups)[:: -max((len(groups) - 1) // 7, 1)][::-1]
    # Vega leaves out both ends of an extent, so it reaches one step past the colours that are wanted.
    step = _LIGHTEST / max(len(groups) - 1, 1)
    scheme = alt.SchemeParams("viridis", extent=[_LIGHTEST + step, -step])
    scale = alt.Scale(domain=list(groups), scheme=scheme)
    return alt.Color(
        "group:O",
        scale=scale,
        legend=alt.Legend(
            title=title,
            values=shown,
            columns=8 if max(map(len, groups), default=0) < 9 else 2,
            labelLimit=320,
            symbolOpacity=1,
        ),
    )


def label_axis(order: Sequence[str], *, shown: bool = True) -> alt.Y:
    axis = (
        alt.Axis(title=None, ticks=False, domain=False, labelPadding=6, grid=True)
        if shown
        else None
    )
    return alt.Y("label:N", scale=alt.Scale(domain=list(order)), axis=axis)


def dodged(models: Sequence[str]) -> alt.YOffset:
    return alt.YOffset("model:N", scale=alt.Scale(domain=list(models)))


def zero_line(base: Chart, channel: str) -> Chart:
    one = base.transform_aggregate(rows="count()")
    return one.mark_rule(color=INK, strokeWidth=0.8).encode(**{channel: alt.datum(0)})


def tooltips(*fields: str) -> list[alt.Tooltip]:
    numbers = ("estimate", "low", "high", "y", "x")
    return [
        alt.Tooltip(f"{f}:Q", format=",.6~r") if f in numbers else alt.Tooltip(f"{f}:N")
        for f in fields
    ]


def _panel_title(name: Title) -> alt.Title:
    text, subtitle = (name, "") if isinstance(name, str) else name
    return alt.Title(text, subtitle=subtitle, anchor="start", frame="group", fontSize=12, limit=320)


def panels(charts: Sequence[Chart], names: Sequence[Title], *, same_y: bool = False) -> Chart:
    for chart, name in zip(charts, names, strict=True):
        chart.title = _panel_title(name)
    resolve = {"scale": {"y": "shared"}} if same_y else alt.Undefined
    return alt.concat(*charts, columns=2 if len(charts) == 4 else 3, spacing=24, resolve=resolve)
