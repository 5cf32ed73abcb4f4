"""The features in order of their metrics, alone or under a familiar measure."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import altair as alt

from alescore.base.checking import names, one_of
from alescore.base.errors import AlescoreError
from alescore.base.text import printable
from alescore.output.charts.style import (
    COLOURS,
    CROSS,
    GREY,
    PALE,
    Chart,
    Title,
    axis_title,
    by_model_channels,
    dodged,
    finished,
    inline,
    label_axis,
    labelled,
    labels_of,
    null_line,
    row_height,
    tooltips,
)
from alescore.output.display import DisplayRow
from alescore.output.selection import Selection
from alescore.output.tables.effects import effects_table, feature_order, in_order_of, ranking_table
from alescore.output.tables.extras import comparators_table
from alescore.results.estimands.metrics import METRICS, universal_metrics
from alescore.results.frames import extras


def _height(order: Sequence[str], models: Sequence[str]) -> Any:
    return row_height(order, 20 if len(models) == 1 else 12 * len(models) + 10)


def dots(
    rows: Sequence[DisplayRow],
    order: Sequence[str],
    models: Sequence[str],
    title: Title,
    *,
    with_labels: bool = True,
    width: int = 300,
) -> Chart:
    """Return estimates with intervals, a row for each label. `floor`, where given, is a grey bar."""
    base = inline(rows, "label model estimate low high null floor where flags")
    placed = base.encode(y=label_axis(order, shown=with_labels), yOffset=dodged(models))
    x = alt.X(
        "estimate:Q", title=title, axis=alt.Axis(tickCount=width // 55), scale=alt.Scale(zero=False)
    )
    return alt.layer(
        placed.transform_filter("isValid(datum.floor)")
        .mark_rule(color=PALE, strokeWidth=9)
        .encode(x="floor:Q", x2="null:Q"),
        placed.mark_rule(strokeWidth=1.5).encode(
            x="low:Q", x2="high:Q", **by_model_channels(models, "color")
        ),
        placed.mark_point(filled=True, size=45, opacity=1).encode(
            x=x,
            tooltip=tooltips("label", "model", "estimate", "low", "high", "where", "flags"),
            **by_model_channels(models, "color", "shape"),
        ),
        null_line(base, "x"),
        width=width,
        height=_height(order, models),
    )


def remarks(rows: Sequence[DisplayRow], order: Sequence[str], models: Sequence[str]) -> Chart:
    """Return the text beside `dots`: where each number is read, or why there is none, and its flags."""
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows:
        parts = [row["where"], row.get("acts_apart") and f"({row['off']})"]
        if row["flags"] not in ("", row["where"]):
            parts.append(f"[{row['flags']}]")
        texts[row["label"]][row["model"]] = printable("  ".join(filter(None, parts)))
    lines = []
    for label, by_model in texts.items():
        if len(set(by_model.values())) == 1:  # what every model says is said once, in the middle
            by_model = {models[(len(models) - 1) // 2]: min(by_model.values())}
        lines += [
            {"label": label, "model": model, "text": text} for model, text in by_model.items()
        ]
    return (
        inline(lines, "label model text")
        .mark_text(align="left", fontSize=10, color="#444444", x=0)
        .encode(y=label_axis(order, shown=False), yOffset=dodged(models), text="text:N")
        .properties(width=20, height=_height(order, models))
    )


def importance_rows(selection: Selection) -> list[DisplayRow]:
    """Return the chosen metric in one group, in the order of the leading model's ranking."""
    group = selection.one_group
    order = feature_order(selection.shown, selection.one_model, group)
    rows = selection.rows(effects_table(selection.shown), group=group)
    return in_order_of(order, [row for row in rows if row["model"] in selection.overlaid])


def importance(selection: Selection) -> Chart:
    """Draw each feature's metric and its importance, in the order of the ranking."""
    shown = selection.shown
    group = selection.one_group
    rows = labelled(importance_rows(selection))
    order = labels_of(rows)
    models = names(row["model"] for row in rows)
    ranked = selection.rows(ranking_table(shown), group=group)
    overall = labelled(row for row in ranked if row["model"] in models)
    chart = alt.hconcat(
        dots(rows, order, models, axis_title(METRICS[selection.one_metric].label, rows[0]["unit"])),
        dots(
            overall,
            order,
            models,
            ["Importance,", shown.outcome.unit],
            with_labels=False,
            width=130,
        ),
        remarks(rows, order, models),
        spacing=16,
    )
    noise = any(math.isfinite(row.get("floor", math.nan)) for row in rows)
    caption = selection.caption(
        shown.intervals,
        "grey bars are the AABSA of noise alone" if noise else "",
        model=models[0] if len(models) == 1 else None,
        group=group,
    )
    return finished(chart, f"Effects on {shown.outcome.phrase}", caption)


def ranking(selection: Selection) -> Chart:
    shown = selection.shown
    model = selection.one_model
    group = selection.one_group
    rows = [
        row | {"where": row["rank_text"] and f"rank {row.get('range_text', row['rank_text'])}"}
        for row in labelled(selection.rows(ranking_table(shown), model=model, group=group))
    ]
    order = labels_of(rows)
    chart = alt.hconcat(
        dots(rows, order, [model], axis_title("Importance", shown.unit)),
        remarks(rows, order, [model]),
    )
    return finished(
        chart,
        ranking_table(shown).title,
        selection.caption(shown.intervals, model=model, group=group),
    )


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
