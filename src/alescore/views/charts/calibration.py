"""Observed against predicted, in held-out rows."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from alescore.core.errors import AlescoreError
from alescore.results import tables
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


def calibration_lines(rows: pd.DataFrame, models: Sequence[str], outcome: str) -> Chart:
    base = inline(rows, "model x y")
    scale = alt.Scale(domain=[0, 100])
    x = alt.X("x:Q", title=[f"Predicted {outcome}", "in held-out rows, %"], scale=scale)
    y = alt.Y("y:Q", title="Observed share, %", scale=scale)
    ideal = base.transform_aggregate(rows="count()").mark_rule(color=GREY, strokeDash=[3, 3])
    return alt.layer(
        ideal.encode(x=alt.datum(0), y=alt.datum(0), x2=alt.datum(100), y2=alt.datum(100)),
        base.mark_line(strokeWidth=1.4).encode(
            x=x, y=y, **by_model_channels(models, "color", "strokeDash")
        ),
        base.mark_point(filled=True, opacity=1).encode(
            x=x, y=y, **by_model_channels(models, "color", "shape")
        ),
    ).properties(width=PANEL_WIDTH, height=PANEL_WIDTH)


def calibration_rows(rows: Rows) -> pd.DataFrame:
    frame = rows.in_units(tables.calibration(rows.record))
    return frame.assign(x=frame["predicted"] * 100, y=frame["observed"] * 100)


def calibration(view: View) -> Chart:
    frame = view.select(calibration_rows(view.rows), group=view.one_group)
    if frame.empty:
        raise AlescoreError("Calibration needs held-out rows, which only a study has.")
    chart = calibration_lines(frame, view.models, f"P({view.rows.outcome.event})")
    return finished(chart, "Calibration", view.caption("by decile", group=view.one_group))
