"""The spread of effects over groups, by feature or by family."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from alescore.core.errors import AlescoreError
from alescore.views.charts.style import (
    COLOURS,
    GREY,
    INK,
    Chart,
    Title,
    finished,
    group_colour,
    inline,
    label_axis,
    tooltips,
    zero_line,
)
from alescore.views.charts.view import View, placed_labels

_LEAST_BOXED = 5  # groups; quartiles of fewer say nothing


def boxes(
    rows: pd.DataFrame, order: Sequence[str], groups: Sequence[str], by: str | None, title: Title
) -> Chart:
    """Return a box for each label, and a dot for each group, shaded in the groups' order."""
    base = inline(rows, "label name group estimate where")
    x = alt.X("estimate:Q", title=title, axis=alt.Axis(tickCount=8))
    y = label_axis(order)
    spread = base.transform_filter("isValid(datum.estimate)").transform_aggregate(
        least="min(estimate)",
        q1="q1(estimate)",
        middle="median(estimate)",
        q3="q3(estimate)",
        most="max(estimate)",
        groupby=["label"],
    )
    colour = group_colour(groups, by) if groups else alt.value(COLOURS[0])
    nowhere = base.transform_aggregate(known="valid(estimate)", groupby=["label"]).transform_filter(
        "datum.known == 0"
    )
    boxed = spread.transform_filter("false" if 0 < len(groups) < _LEAST_BOXED else "true")
    return alt.layer(
        spread.mark_rule(color=GREY).encode(x="least:Q", x2="most:Q", y=y),
        boxed.mark_bar(size=15, fill="#f2f2f2", stroke=GREY).encode(x="q1:Q", x2="q3:Q", y=y),
        zero_line(base, "x"),
        base.mark_circle(size=36, opacity=0.9, stroke="white", strokeWidth=0.4).encode(
            x=x, y=y, color=colour, tooltip=tooltips("name", "group", "estimate", "where")
        ),
        boxed.mark_tick(color=INK, size=15, thickness=1.5, opacity=1).encode(x="middle:Q", y=y),
        nowhere.mark_text(text="absent", align="left", dx=4, color=GREY, fontSize=10).encode(
            x=alt.datum(0), y=y
        ),
    ).properties(width=420, height={"step": 23})


def _with_levels(view: View) -> pd.DataFrame:
    """Return one model's estimates. A nominal MUA means nothing without its levels, so it gets one pair."""
    frame = view.select(view.rows.of(view.metric), model=view.one_model)
    levelled = frame["feature"][frame["kind"].isin(["nominal", "binary"])]
    if view.metric != "mua" or levelled.empty:
        return frame
    placed = view.compared(model=view.one_model)
    return pd.concat(
        [
            frame[~frame["feature"].isin(levelled)],
            placed_labels(placed[placed["feature"].isin(levelled)]),
        ]
    )


def groups(view: View) -> Chart:
    view.need_groups()
    frame = _with_levels(view)
    medians = (
        frame.groupby("label", sort=False)["estimate"]
        .median()
        .sort_values(ascending=False, kind="stable")
    )
    chart = boxes(
        frame.assign(name=frame["label"]),
        list(medians.index),
        view.rows.groups,
        view.rows.by,
        view.title,
    )
    return finished(
        chart,
        f"Effects by {view.rows.by}",
        view.caption(f"a dot for each {view.rows.by}", model=view.one_model),
    )


def families(view: View) -> Chart:
    if not view.record.naming.families:
        raise AlescoreError("This result has no families. Name them with `families`.")
    frame = _with_levels(view).dropna(subset="family")
    frame = frame.assign(name=frame["label"], label=frame["family"])
    order = list(dict.fromkeys(family for _, family in view.record.naming.families))
    chart = boxes(frame, order, view.rows.groups, view.rows.by, view.title)
    each = "a dot for each feature" + ((f" and {view.rows.by}") if (view.rows.groups) else "")
    return finished(chart, "Effects by family", view.caption(each, model=view.one_model))
