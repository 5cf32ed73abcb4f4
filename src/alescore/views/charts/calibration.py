"""Observed against predicted, in held-out rows."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from alescore.core.errors import AlescoreError
from alescore.core.outcome import Outcome
from alescore.tables import effects
from alescore.views.charts.style import (
    GREY,
    PANEL_WIDTH,
    Chart,
    by_model_channels,
    finished,
    inline,
)
from alescore.views.charts.view import View
from alescore.views.rows import Rows


def calibration_lines(rows: pd.DataFrame, models: Sequence[str], outcome: Outcome) -> Chart:
    base = inline(rows, "model x y")
    numeric = outcome.scale in ("prediction", "sd")
    low, high = (
        (float(rows[["x", "y"]].stack().agg(end)) for end in ("min", "max"))
        if numeric and len(rows)
        else (0, 100)
    )
    scale = alt.Scale(domain=[low, high], zero=False)
    what = outcome.text if numeric else f"P({outcome.event}), %"
    x = alt.X("x:Q", title=[f"Predicted {what}", "in held-out rows"], scale=scale)
    y = alt.Y("y:Q", title="Observed mean" if numeric else "Observed share, %", scale=scale)
    ideal = base.transform_aggregate(rows="count()").mark_rule(color=GREY, strokeDash=[3, 3])
    return alt.layer(
        ideal.encode(x=alt.datum(low), y=alt.datum(low), x2=alt.datum(high), y2=alt.datum(high)),
        base.mark_line(strokeWidth=1.4).encode(
            x=x, y=y, **by_model_channels(models, "color", "strokeDash")
        ),
        base.mark_point(filled=True, opacity=1).encode(
            x=x, y=y, **by_model_channels(models, "color", "shape")
        ),
    ).properties(width=PANEL_WIDTH, height=PANEL_WIDTH)


def calibration_rows(rows: Rows) -> pd.DataFrame:
    frame = rows.in_units(effects.calibration(rows.record))
    factor = 1 if rows.outcome.scale in ("prediction", "sd") else 100
    return frame.assign(x=frame["predicted"] * factor, y=frame["observed"] * factor)


def calibration(view: View) -> Chart:
    frame = view.select(calibration_rows(view.rows), group=view.one_group)
    if frame.empty:
        raise AlescoreError("Calibration needs held-out rows, which only a study has.")
    chart = calibration_lines(frame, list(frame["model"].unique()), view.rows.outcome)
    return finished(chart, "Calibration", view.caption("by decile", group=view.one_group))
