"""Draws docs/pictures/debiased.svg: one simulated study beside the truth."""

from pathlib import Path

import altair as alt
import numpy as np
import pandas as pd
from worlds import WORLDS

import alescore

if __name__ == "__main__":
    world = WORLDS["shapes"]
    data = world.data(seed=0, n=20_000)[["x0", "x1", "x2", "x3", "copy", "b", "y"]]
    names = {
        "x0": "a skewed cause",
        "x3": "a plain cause",
        "copy": "its near copy, which does nothing",
    }
    study = alescore.study(data, "y", models="forest", folds=10, n_jobs=-1)
    everyone = world.draw(np.random.default_rng(1), 400_000)
    truth = (
        alescore.explain(world.mean, everyone, grid=study.grid).curves().assign(model="the truth")
    )
    curves = pd.concat([study.curves(), truth])
    curves[["uncentered", "conf_low", "conf_high"]] *= 100
    curves = curves[curves.feature.isin(names)].assign(feature=lambda d: d.feature.map(names))
    print(
        curves.groupby(["feature", "model"])
        .tail(1)[["feature", "model", "uncentered", "conf_low", "conf_high"]]
        .round(0)
    )
    series = {
        "field": "model",
        "type": "nominal",
        "legend": alt.Legend(title=None, orient="bottom", symbolOpacity=1),
    }
    order = ["the truth", "debiased", "forest"]
    base = alt.Chart(
        curves[["feature", "model", "value", "uncentered", "conf_low", "conf_high"]]
    ).encode(
        x=alt.X(
            "value:Q",
            title="The feature's value",
            scale=alt.Scale(nice=False),
            axis=alt.Axis(tickCount=5, grid=False),
        ),
        color=alt.Color(
            **series, scale=alt.Scale(domain=order, range=["#222222", "#0072B2", "#D55E00"])
        ),
    )
    band = base.mark_area(opacity=0.15).encode(y="conf_low:Q", y2="conf_high:Q")
    line = base.mark_line().encode(
        y=alt.Y("uncentered:Q", title="Effect, in percentage points"),
        strokeDash=alt.StrokeDash(
            "model:N", scale=alt.Scale(domain=order, range=[[4, 3], [1, 0], [1, 0]]), legend=None
        ),
    )
    panels = alt.Column(
        "feature:N", title=None, sort=list(names.values()), header=alt.Header(labelFontSize=13)
    )
    chart = (
        (band + line)
        .properties(width=220, height=200)
        .facet(column=panels)
        .resolve_scale(x="independent")
    )
    chart.configure_view(stroke=None).save(
        Path(__file__).parent.parent / "docs/pictures/debiased.svg"
    )
