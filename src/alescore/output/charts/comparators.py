"""A familiar measure above the four metrics."""

import math
from collections.abc import Sequence

import altair as alt

from alescore.base.checking import one_of
from alescore.base.errors import AlescoreError
from alescore.base.text import printable
from alescore.output.charts.style import (
    COLOURS,
    CROSS,
    GREY,
    Chart,
    Title,
    finished,
    inline,
    null_line,
    tooltips,
)
from alescore.output.display import DisplayRow
from alescore.output.selection import Selection
from alescore.output.tables.extras import comparators_table
from alescore.results.estimands.metrics import METRICS, universal_metrics
from alescore.results.frames import extras


def bars(
    rows: Sequence[DisplayRow], order: Sequence[str], title: Title, *, with_labels: bool
) -> Chart:
    """Return one strip of the paper's Figures 2 and 3."""
    base = inline(rows, "label estimate null")
    axis = alt.Axis(title=None, labelAngle=-50, ticks=False, domain=False) if with_labels else None
    x = alt.X("label:N", scale=alt.Scale(domain=list(order)), axis=axis)
    colour = (
        alt.when("datum.estimate < 0").then(alt.value(COLOURS[1])).otherwise(alt.value(COLOURS[0]))
    )
    y = alt.Y("estimate:Q", title=title, axis=alt.Axis(tickCount=4, minExtent=36))
    return alt.layer(
        base.mark_bar().encode(x=x, y=y, color=colour, tooltip=tooltips("label", "estimate")),
        base.transform_filter("!isValid(datum.estimate)")
        .mark_text(text=CROSS, color=GREY)
        .encode(x=x, y=alt.datum(0)),
        null_line(base, "y"),
    ).properties(width={"step": max(18, min(48, 400 // len(order)))}, height=90)


def comparators(selection: Selection) -> Chart:
    """Draw a familiar measure above the four metrics, as the paper's Figures 2 and 3 do."""
    model = selection.one_learner
    group = selection.one_group
    rows = [
        row
        for row in selection.rows(comparators_table(selection.shown), group=group)
        if row["model"] == model
    ]
    present = [
        name
        for name in extras.measure_names(selection.record)
        if name != "odds_ratio" and any(math.isfinite(row[name]) for row in rows)
    ]
    if not present:
        raise AlescoreError(f"Model {model!r} has no comparators. Ask for them with `comparators`.")
    usual = "coefficient_sd" if "coefficient_sd" in present else present[0]
    chosen = usual if selection.measure is None else one_of("measure", selection.measure, present)
    labels = []
    for row in rows:
        axis = selection.record.grid.get(row["feature"])
        has_levels = row["level"] and axis and axis.size > 2
        labels.append(printable(f"{row['label']}: {row['level']}" if has_levels else row["label"]))
    titles = {chosen: chosen} | {name: METRICS[name].label for name in universal_metrics()}
    strips: list[Chart] = []
    for name, title in titles.items():
        own = [
            {"label": label, "estimate": row[name], "null": 0}
            for label, row in zip(labels, rows, strict=True)
        ]
        strips.append(bars(own, labels, title, with_labels=len(strips) == len(titles) - 1))
    return finished(
        alt.vconcat(*strips, spacing=10),
        f"{chosen} beside the metrics",
        selection.caption(f"the metrics are in {selection.shown.unit}", model=model, group=group),
    )
