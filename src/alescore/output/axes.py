"""Drawing the same display tables into a Matplotlib axis."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from alescore.base.arrays import Floats
from alescore.base.checking import names, one_of
from alescore.base.errors import AlescoreError
from alescore.output.charts.curves import curve_rows
from alescore.output.charts.importance import importance_rows
from alescore.output.charts.style import COLOURS, INK, labels_of, with_places
from alescore.output.display import DisplayRow
from alescore.output.selection import Selection
from alescore.output.tables.curves import dose_table
from alescore.output.wording import wrapped
from alescore.results.estimands.metrics import METRICS

Axes = Any  # Matplotlib is an extra
_FEW_TICKS = 10  # a logarithmic axis of a smaller span needs its minor ticks


def _series(rows: Sequence[DisplayRow]) -> Iterator[tuple[str, str, list[DisplayRow]]]:
    """Yield the name, the colour and the rows of each model or group."""
    key = "group" if len(names(row["group"] for row in rows)) > 1 else "model"
    for name, colour in zip(names(row.get(key, "") for row in rows), itertools.cycle(COLOURS)):
        yield name, colour, [row for row in rows if row.get(key, "") == name]


def _column(rows: Sequence[DisplayRow], name: str) -> Floats:
    return np.array([row[name] for row in rows], dtype=float)


def _plain(text: str) -> str:
    """Return text in lines, which Matplotlib will not read as mathematics."""
    return "\n".join(wrapped(text)).replace("$", r"\$")


def _dots(ax: Axes, rows: Sequence[DisplayRow], title: str) -> None:
    order = labels_of(rows)
    if len(ax.get_shared_y_axes().get_siblings(ax)) > 1 and hasattr(
        ax.yaxis.get_major_formatter(), "func"
    ):
        # Axes that share their y share its names, so the rows that another has drawn keep their places.
        formatter = ax.yaxis.get_major_formatter()
        earlier = [formatter(place, i) for i, place in enumerate(ax.get_yticks())]
        written = {_plain(label): label for label in order}
        order = list(
            names([*(written.get(text, text.replace(r"\$", "$")) for text in earlier), *order])
        )
    places = range(len(order))
    series = list(_series(rows))
    for turn, (name, colour, own) in enumerate(series):
        y = np.array([order.index(row["label"]) for row in own]) + 0.6 * (
            (turn + 0.5) / len(series) - 0.5
        )
        ax.hlines(y, _column(own, "low"), _column(own, "high"), color=colour)
        ax.plot(_column(own, "estimate"), y, "o", color=colour, label=_plain(name))
    ax.set_yticks(places, list(map(_plain, order)))
    ax.set_ylim(len(order) - 0.5, -0.5)
    ax.set_xlabel(_plain(title))


def _lines(ax: Axes, rows: Sequence[DisplayRow], title: str, feature: str) -> None:
    edges = [row["x"] for row in rows if "x" in row] or [0.0, 1.0]
    for name, colour, own in _series(rows):
        points = [row for row in own if "x" in row]
        x = _column(points, "x")
        ax.fill_between(
            x, _column(points, "low"), _column(points, "high"), color=colour, alpha=0.15, lw=0
        )
        ax.plot(x, _column(points, "estimate"), color=colour, label=_plain(name))
        for row in (row for row in own if "slot" in row):
            beside = max(edges) + 0.12 * np.ptp(edges) * (row["slot"] + 1)
            ax.vlines(beside, row["low"], row["high"], color=colour)
            ax.plot(beside, row["estimate"], "o", color=colour)
            ax.annotate(
                _plain(row["text"]),
                (beside, 0.02),
                xycoords=("data", "axes fraction"),
                ha="center",
                rotation=90,
            )
    ax.set_xlabel(_plain(feature))
    ax.set_ylabel(_plain(title))


def draw(selection: Selection, kind: str, ax: Axes) -> Axes:
    """Draw the importance of all features, or the curve of one, and return the axis."""
    shown = selection.shown
    feature = ""
    if one_of("kind", kind, ("importance", "curves", "dose")) == "importance":
        rows = importance_rows(selection)
        rows = with_places(rows, of_numbers=True)
        unit = rows[0]["unit"]
        title = unit if rows[0]["null"] else f"{METRICS[selection.one_metric].label}, {unit}"
    else:
        feature, *others = selection.focused_features
        if others:
            raise AlescoreError("An axis holds one feature's curve. Name it in `features`.")
        if kind == "dose":
            table = dose_table(selection)
            rows = list(table.rows)
            title = table.unit
        else:
            rows = [row for row in curve_rows(selection, feature) if "value" in row]
            title = f"ALE, {shown.unit}"
    if not rows:
        raise AlescoreError(f"{feature!r} has no curve here: it is constant or absent.")

    sideways = "label" in rows[0]
    if sideways:
        _dots(ax, rows, title)
        ax.set_ylabel(_plain(shown.label(feature)))
    else:
        _lines(ax, rows, title, shown.label(feature))
    if kind != "dose" or selection.measure:
        (ax.axvline if sideways else ax.axhline)(rows[0]["null"], color=INK, lw=0.8)
    if rows[0]["null"]:
        (ax.set_xscale if sideways else ax.set_yscale)("log")
        axis = ax.xaxis if sideways else ax.yaxis
        axis.set_major_formatter("{x:g}")
        if np.nanmax(_column(rows, "estimate")) < _FEW_TICKS * np.nanmin(_column(rows, "estimate")):
            axis.set_minor_formatter("{x:g}")
    if len(list(_series(rows))) > 1:
        # Matplotlib leaves out a name that starts with an underscore, unless it is given by hand.
        lines = [line for line in ax.lines if not line.get_label().startswith("_child")]
        ax.legend(
            lines,
            [f" {line.get_label()}" for line in lines],
            frameon=False,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=4,
        )
    return ax
