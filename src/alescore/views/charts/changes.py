"""Differences between groups or models, with their intervals."""

from dataclasses import replace

import altair as alt
import pandas as pd

from alescore.core.checking import several
from alescore.core.errors import AlescoreError
from alescore.tables import across, paired
from alescore.views.charts.importance import dots, remarks
from alescore.views.charts.style import Chart, finished
from alescore.views.charts.view import View
from alescore.views.rows import METRIC_NAMES, ranked
from alescore.views.wording import p_text


def _drawn(view: View, frame: pd.DataFrame, what: str) -> Chart:
    frame = frame[frame["metric"] == view.metric]
    order = ranked(frame)
    series = list(frame["model"].unique())
    title = view.rows.axis_title(f"{what} in {METRIC_NAMES[view.metric]}")
    return alt.hconcat(dots(frame, order, series, title), remarks(frame, order, series))


def change(view: View) -> Chart:
    a, b = view.pair_of_groups
    chart = _drawn(view, view.select(view.rows.located(across.change(view.record, a, b))), "Change")
    moves = (
        ("also moves when only the feature's distribution does")
        if (view.metric in ("aua", "aabsa"))
        else ""
    )
    return finished(chart, f"Change from {a} to {b}", view.caption(view.intervals, moves))


def decompose(view: View) -> Chart:
    (a, b) = view.pair_of_groups
    model = view.models[0]
    frame = view.select(view.rows.located(paired.decompose(view.record, a, b)), model=model)
    chart = _drawn(view, frame.assign(model=frame["part"]), "Change")
    return finished(
        chart,
        f"Change from {a} to {b}: relationship or population?",
        view.caption(view.intervals, model=model),
    )


def difference(view: View) -> Chart:
    pair = several(view.model) or view.record.models[:2]
    group = view.one_group
    if len(pair) != 2:
        raise AlescoreError("A difference needs two models. Name them as a pair, in `model`.")
    frame = view.rows.located(paired.difference(view.record, pair[0], pair[1]))
    frame = replace(view, model=None).select(frame.assign(model=view.record.models[0]), group=group)
    return finished(
        _drawn(view, frame, "Difference"),
        f"{pair[1]} minus {pair[0]}",
        view.caption(view.intervals, group=group),
    )


def homogeneity(view: View) -> Chart:
    view.need_groups()
    frame = view.select(view.rows.homogeneity[view.rows.homogeneity["metric"] == view.metric])
    frame = frame.assign(
        estimate=frame["i_squared"] * 100,
        where="adjusted p " + frame["p_adjusted"].astype(float).map(p_text),
    )
    order = ranked(frame)
    title = [f"I squared of {METRIC_NAMES[view.metric]}, %", f"for {view.rows.units}"]
    chart = alt.hconcat(dots(frame, order, view.models, title), remarks(frame, order, view.models))
    return finished(
        chart,
        f"Do effects differ by {view.rows.by}?",
        "I squared is the share of the groups' spread that is beyond noise",
    )
