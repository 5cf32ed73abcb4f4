"""A drawing of one local effect, and of its place in the curve, after the paper's Figure 1."""

import altair as alt
import numpy as np
import pandas as pd
from scipy.special import expit

import alescore
from alescore.output.charts.style import Chart

_EDGES = [0.0, 2.0, 4.0, 6.0, 8.0, 10.0]
_LOW = 4.0
_HIGH = 6.0
_BLUE = "#0072B2"


def drawing() -> Chart:
    """Return the manual's picture of one local effect."""
    random = np.random.default_rng(3)
    rows = pd.DataFrame({"x": np.linspace(0.1, 9.9, 40)})
    rows["other"] = 1 + 0.8 * rows["x"] + random.normal(0, 0.8, len(rows))
    curve = alescore.explain(
        lambda d: expit(0.4 * d["x"] + 0.3 * d["other"] - 3.5),
        rows,
        features="x",
        grid={"x": _EDGES},
    ).curves()
    curve = curve[["value"]].assign(points=100 * curve["uncentered"])
    in_bin = rows[rows["x"].between(_LOW, _HIGH)].assign(low=_LOW, high=_HIGH)
    step = curve[curve["value"].between(_LOW, _HIGH)]

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title="The feature, cut into bins", axis=alt.Axis(values=_EDGES))

    other = alt.Y("other:Q", title="A correlated feature", axis=alt.Axis(grid=False))
    effect = alt.Y("points:Q", title="ALE, percentage points", axis=alt.Axis(grid=False))
    moves = alt.Chart(in_bin).encode(y=other)
    left = alt.layer(
        alt.Chart(rows).mark_circle(color="#999999").encode(x=x("x"), y=other),
        moves.mark_rule(color=_BLUE).encode(x=x("low"), x2="high:Q"),
        *(
            moves.mark_point(color=_BLUE, fill="white", size=18, opacity=1).encode(x=x(end))
            for end in ("low", "high")
        ),
        moves.mark_circle(color=_BLUE, opacity=1).encode(x=x("x")),
        title=alt.Title("Move a bin's rows to its two edges", subtitle="Simulated rows"),
    )
    right = alt.layer(
        alt.Chart(curve).mark_line(color="#999999").encode(x=x("value"), y=effect),
        alt.Chart(step).mark_line(color=_BLUE, strokeWidth=3.5).encode(x=x("value"), y=effect),
        title=alt.Title(
            "Their mean change is one step of the curve",
            subtitle=f"This local effect is {np.ptp(step['points']):.0f} points",
        ),
    )
    return alt.hconcat(*(side.properties(width=270, height=220) for side in (left, right)))
