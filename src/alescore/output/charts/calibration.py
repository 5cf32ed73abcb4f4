"""Observed against predicted, in held-out rows."""

from collections.abc import Sequence

import altair as alt

from alescore.base.checking import names
from alescore.base.errors import AlescoreError
from alescore.base.outcome import Outcome
from alescore.output.charts.style import (
    GREY,
    PANEL_WIDTH,
    Chart,
    axis_title,
    by_model_channels,
    finished,
    inline,
)
from alescore.output.display import DisplayRow
from alescore.output.selection import Selection
from alescore.output.tables.extras import calibration_table


def calibration_lines(rows: Sequence[DisplayRow], outcome: Outcome) -> Chart:
    """Return each model's observed against predicted outcomes, over the line of equality."""
    base = inline(rows, "model predicted observed")
    models = names(row["model"] for row in rows)
    numeric = not outcome.is_class
    values = [row[name] for row in rows for name in ("predicted", "observed")]
    low, high = (min(values), max(values)) if numeric else (0, 100)
    scale = alt.Scale(domain=[low, high], zero=False)
    what = outcome.text if numeric else f"P({outcome.event}), %"
    x = alt.X(
        "predicted:Q", title=axis_title("", f"Predicted {what} in held-out rows"), scale=scale
    )
    y = alt.Y("observed:Q", title="Observed mean" if numeric else "Observed share, %", scale=scale)
    ideal = base.transform_aggregate(rows="count()").mark_rule(color=GREY, strokeDash=[3, 3])
    return alt.layer(
        ideal.encode(x=alt.datum(low), y=alt.datum(low), x2=alt.datum(high), y2=alt.datum(high)),
        base.mark_line(strokeWidth=1.4).encode(x=x, y=y, **by_model_channels(models, "color")),
        base.mark_point(filled=True, opacity=1).encode(
            x=x, y=y, **by_model_channels(models, "color", "shape")
        ),
    ).properties(width=PANEL_WIDTH, height=PANEL_WIDTH)


def calibration(selection: Selection) -> Chart:
    group = selection.one_group
    rows = [
        row
        for row in selection.rows(calibration_table(selection.shown), group=group)
        if row["model"] in selection.models
    ]
    if not rows:
        raise AlescoreError("Calibration needs held-out rows, which only a study has.")
    chart = calibration_lines(rows, selection.shown.outcome)
    return finished(chart, "Calibration", selection.caption("by decile", group=group))
