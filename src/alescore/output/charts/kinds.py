"""`result.plot()`: the kinds of chart, by name."""

from collections.abc import Callable, Sequence

import altair as alt

from alescore.base.errors import AlescoreError
from alescore.output.charts.changes import change, decompose, difference, homogeneity
from alescore.output.charts.curves import curves
from alescore.output.charts.focus import dose, forest
from alescore.output.charts.heat import heatmap, interaction
from alescore.output.charts.history import families, groups, history
from alescore.output.charts.importance import comparators, importance, ranking
from alescore.output.charts.style import Chart, finished
from alescore.output.charts.validation import calibration, gap
from alescore.output.selection import Selection

KINDS: dict[str, Callable[[Selection], Chart]] = {
    draw.__name__: draw
    for draw in (
        importance,
        ranking,
        curves,
        dose,
        forest,
        gap,
        groups,
        history,
        families,
        heatmap,
        change,
        comparators,
        interaction,
        calibration,
        decompose,
        difference,
        homogeneity,
    )
}

# The kinds that have no use for a choice, and so refuse it.
_WITHOUT = {
    "metric": ("ranking", "curves", "dose", "forest", "gap", "interaction", "calibration"),
    "features": ("gap", "calibration"),
    "group": ("groups", "history", "heatmap", "homogeneity", "families"),
    "measure": tuple(set(KINDS) - {"curves", "dose", "forest", "comparators"}),
}


def check_choices(kind: str, selection: Selection) -> None:
    for name in selection.given:
        if kind in _WITHOUT.get(name, ()):
            raise AlescoreError(f"The chart {kind!r} has no choice of `{name}`. Leave that out.")


def for_each_outcome(draw: Callable[[Selection], Chart], selections: Sequence[Selection]) -> Chart:
    """Return the chart of one outcome, or those of several under one another."""
    charts = [draw(selection) for selection in selections]
    if len(charts) == 1:
        return charts[0]
    for chart in charts:
        chart.config = alt.Undefined
    return finished(alt.vconcat(*charts, spacing=36), "Each outcome in turn")
