"""A familiar measure above the four metrics."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

METRICS = ("aua", "uas", "mua", "aabsa")
from alescore.core.checking import one_of
from alescore.core.errors import AlescoreError
from alescore.tables import extras
from alescore.views.charts.style import (
    COLOURS,
    CROSS,
    GREY,
    Chart,
    Title,
    finished,
    inline,
    tooltips,
    zero_line,
)
from alescore.views.charts.view import View


def bars(rows: pd.DataFrame, order: Sequence[str], title: Title, *, labelled: bool) -> Chart:
    """Return one strip of the paper's Figures 2 and 3."""
    base = inline(rows, "label estimate")
    axis = alt.Axis(title=None, labelAngle=-50, ticks=False, domain=False) if labelled else None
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
        zero_line(base, "y"),
    ).properties(width={"step": max(18, min(48, 400 // len(order)))}, height=90)


def comparators(view: View) -> Chart:
    model = view.one_learner
    group = view.one_group
    wide = extras.side_by_side(view.record)
    measures = extras.measure_names(view.record)
    wide = view.select(view.rows.in_units(wide), model=model, group=group)
    present = [name for name in measures if name != "odds_ratio" and wide[name].notna().any()]
    if not present:
        raise AlescoreError(f"Model {model!r} has no comparators. Ask for them with `comparators`.")
    usual = "coefficient_sd" if "coefficient_sd" in present else present[0]
    chosen = usual if view.measure is None else one_of("measure", view.measure, present)
    strips = [(wide[chosen], chosen)] + [
        (wide[m] * view.rows.outcome.factor, m.upper()) for m in METRICS
    ]
    level = wide["level"].where(
        wide["feature"].map(lambda n: n in view.record.grid and view.record.grid[n].size > 2)
    )
    labels = wide["label"] + level.map(lambda text: "" if pd.isna(text) else f": {text}")
    chart = alt.vconcat(
        *(
            bars(
                pd.DataFrame({"label": labels, "estimate": values}),
                list(labels),
                name,
                labelled=i == len(METRICS),
            )
            for i, (values, name) in enumerate(strips)
        ),
        spacing=10,
    )
    units = f"the four metrics in {view.rows.units}"
    return finished(
        chart, f"{chosen} beside the four metrics", view.caption(units, model=model, group=group)
    )
