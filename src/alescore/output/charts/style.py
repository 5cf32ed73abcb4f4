"""What all charts share: colours, axes, legends and panels."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import altair as alt
import numpy as np

from alescore.base.checking import names
from alescore.base.text import printable
from alescore.output.display import DisplayRow
from alescore.output.presentation import Presentation
from alescore.output.wording import wrapped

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
_TITLE_LINE = 40  # characters
_LINE_HEIGHT = 13
NO_LIMIT = 10_000  # pixels: text is wrapped, and never cut
_LIGHTEST = 0.58  # of viridis: a lighter line would fall under a contrast of 3 to 1 on white
CROSS = "\u00d7"  # marks what is absent

Chart = Any  # Altair's chart classes share no type that their operators accept
Title = str | list[str]


def inline(rows: Iterable[DisplayRow], fields: str) -> Chart:
    """Return a chart of these fields of the rows. Inline values have no row limit."""
    return alt.Chart(
        {"values": [{name: json_value(row.get(name)) for name in fields.split()} for row in rows]}
    )


def json_value(value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):  # the renderer stops at a character that XML cannot hold
        return "\n".join(map(printable, value.split("\n")))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def vega_list(texts: Iterable[str]) -> str:
    """Return a Vega expression for a list of users' texts, none of which can pass for a keyword."""
    items = [f"slice({json.dumps(' ' + text)}, 1)" for text in texts]
    return f"[{', '.join(items)}]"


def axis_title(what: str, unit: str) -> list[str]:
    return wrapped(f"{what}, {unit}" if what else unit, _TITLE_LINE)


def labelled(rows: Iterable[DisplayRow]) -> list[DisplayRow]:
    """Return the rows with each label broken into lines, which `label_axis` sets one under another."""
    return [
        row | {"label": "\n".join(wrapped(row["label"]))} if "label" in row else row for row in rows
    ]


def labels_of(rows: Iterable[DisplayRow]) -> list[str]:
    return list(names(row["label"] for row in rows if "label" in row))


def row_height(order: Iterable[str], least: int) -> Any:
    """Return a height for each label's row that has room for the longest label."""
    lines = max((label.count("\n") + 1 for label in order), default=1)
    return {"step": max(least, lines * _LINE_HEIGHT + 6), "for": "position"}


def finished(chart: Chart, title: str | None = None, subtitle: str = "") -> Chart:
    """Return the chart with its title and style. Altair's chained calls would copy every layer."""
    if title is not None:
        chart.title = alt.Title(
            wrapped(title, 90), subtitle=wrapped(subtitle, 90), anchor="start", offset=10
        )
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
            labelLimit=NO_LIMIT,
            titleLimit=NO_LIMIT,
        ),
        legend=alt.LegendConfig(
            orient="bottom", labelFontSize=11, titleFontWeight="normal", labelLimit=NO_LIMIT
        ),
        title=alt.TitleConfig(fontSize=13, subtitleColor="#555555"),
    )
    return chart


def by_model_channels(models: Sequence[str], *channels: str) -> dict[str, Any]:
    """Return the encodings that tell the models apart, among color, shape and strokeDash."""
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


def group_colour(shown: Presentation) -> alt.Color:
    """Return the groups' colours: light to dark if they have an order, which survives greyscale."""
    groups = shown.groups
    listed = groups
    scale = alt.Scale(domain=groups, range=COLOURS)
    if shown.over is not None:
        listed = groups[:: -max((len(groups) - 1) // 7, 1)][::-1]
        # Vega leaves out both ends of an extent, so it reaches a step past the colours that are wanted.
        step = _LIGHTEST / max(len(groups) - 1, 1)
        scale = alt.Scale(
            domain=groups, scheme=alt.SchemeParams("viridis", extent=[_LIGHTEST + step, -step])
        )
    elif len(groups) > len(COLOURS):
        scale = alt.Scale(domain=groups, scheme="tableau20")
    columns = 8 if max(map(len, groups), default=0) < 9 else 2
    legend = alt.Legend(
        title=wrapped(shown.by),
        values=alt.expr(vega_list(listed)),
        columns=columns,
        symbolOpacity=1,
    )
    return alt.Color("group:N", scale=scale, legend=legend)


def label_axis(
    order: Sequence[str], *, shown: bool = True, title: Title | None = None, grid: bool = True
) -> alt.Y:
    lines = "split(datum.value, '\\n')"
    axis = alt.Axis(
        title=title,
        ticks=False,
        domain=False,
        labelPadding=6,
        grid=grid,
        labelExpr=lines,
        labelOffset=alt.expr(f"-{_LINE_HEIGHT / 2} * (length({lines}) - 1)"),
    )
    return alt.Y("label:N", scale=alt.Scale(domain=list(order)), axis=axis if shown else None)


def dodged(order: Sequence[str], field: str = "model") -> alt.YOffset:
    """Return the offsets that set the models, or the groups, under one another in this order."""
    # Without a sort of its own, Vega-Lite would write the names into an expression.
    return alt.YOffset(f"{field}:N", scale=alt.Scale(domain=list(order)), sort="ascending")


def null_line(base: Chart, channel: str) -> Chart:
    """Return the line of no effect, which is at 0, or for ratios at 1."""
    one = base.transform_aggregate(level="max(null)", groupby=[])
    return one.mark_rule(color=INK, strokeWidth=0.8).encode(**{channel: "level:Q"})


def tooltips(*fields: str) -> list[alt.Tooltip]:
    """Return the tooltips of these fields, under names that a reader knows."""
    numbers = {"estimate": "Estimate", "low": "Lower end", "high": "Upper end", "x": "Value"}
    texts = {"label": "Name", "where": "Between", "column": "Column"}
    return [
        alt.Tooltip(f"{name}:Q", format=",.4~r", title=numbers[name])
        if name in numbers
        else alt.Tooltip(f"{name}:N", title=texts.get(name, name.capitalize()))
        for name in fields
    ]


def _panel_title(name: str, subtitle: str) -> alt.Title:
    return alt.Title(
        wrapped(name, _TITLE_LINE),
        subtitle=wrapped(subtitle),
        anchor="start",
        frame="group",
        fontSize=12,
    )


def panels(
    charts: Sequence[Chart], titles: Sequence[tuple[str, str]], *, same_y: bool = False
) -> Chart:
    for chart, title in zip(charts, titles, strict=True):
        chart.title = _panel_title(*title)
    resolve = {"scale": {"y": "shared"}} if same_y else alt.Undefined
    return alt.concat(*charts, columns=2 if len(charts) == 4 else 3, spacing=24, resolve=resolve)


def with_places(rows: Sequence[DisplayRow], *, of_numbers: bool) -> list[DisplayRow]:
    """Return the rows with where each is read in its label. An effect of levels means nothing without."""
    places = defaultdict(set)
    for row in rows:
        if (
            math.isfinite(row["estimate"])
            and row["where"]
            and (of_numbers or row["kind"] != "numeric")
        ):
            places[row["feature"]].add(row["where"])
    texts = {
        name: min(own) if len(own) == 1 else "each at its own place" for name, own in places.items()
    }
    return [
        row
        | {
            "name": row["label"],
            "label": ": ".join(filter(None, [row["label"], texts.get(row["feature"])])),
        }
        for row in rows
    ]
