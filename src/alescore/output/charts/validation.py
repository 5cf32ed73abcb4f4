"""The charts that check a model: its calibration, and the waterfall between two segments."""

import math
from collections.abc import Sequence

import altair as alt

from alescore.base.checking import names
from alescore.base.errors import AlescoreError
from alescore.base.outcome import Outcome
from alescore.output.charts.style import (
    COLOURS,
    GREY,
    INK,
    PANEL_WIDTH,
    Chart,
    axis_title,
    by_model_channels,
    finished,
    inline,
    label_axis,
    labelled,
    labels_of,
    row_height,
)
from alescore.output.display import DisplayRow
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection
from alescore.output.tables.extras import calibration_table
from alescore.output.tables.validation import gap_table
from alescore.output.wording import capitalised

_MOST_FEATURES = 12
_MISSING_SHIFT = 0.01  # a smaller change in the share of missing values would pass for the cause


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


def _steps(rows: Sequence[DisplayRow], shown: Presentation) -> list[DisplayRow]:
    """Return a bar for each large part, between marks of the two means."""
    *features, rest, total = rows
    parts = [row for row in features if math.isfinite(row["estimate"])]
    if len(parts) > _MOST_FEATURES:
        small = parts[_MOST_FEATURES - 1 :]
        size = sum(row["estimate"] for row in small) / shown.outcome.factor
        parts[_MOST_FEATURES - 1 :] = [
            shown.numbers(shown.outcome, size) | {"label": f"{len(small)} other features"}
        ]
    level = total["mean_a"] * shown.outcome.factor
    steps = [
        {
            "label": f"Mean in {total['a']}",
            "start": level,
            "end": level,
            "text": total["mean_a_text"],
        }
    ]
    for row in [*parts, rest]:
        text = row["estimate_text"]
        if abs(row.get("missing_b", 0) - row.get("missing_a", 0)) >= _MISSING_SHIFT:
            text += f"  (missing: {row['missing_a_text']} → {row['missing_b_text']})"
        steps.append(
            {"label": row["label"], "start": level, "end": level + row["estimate"], "text": text}
        )
        level += row["estimate"]
    return [
        *steps,
        {
            "label": f"Mean in {total['b']}",
            "start": level,
            "end": level,
            "text": total["mean_b_text"],
        },
    ]


def gap(selection: Selection) -> Chart:
    """Draw a waterfall from one segment's mean prediction to the other's."""
    shown = selection.shown
    table = gap_table(selection).select(model=selection.one_model)
    rows = labelled(_steps(table.rows, shown))
    order = labels_of(rows)
    y = label_axis(order)
    base = inline(rows, "label start end text").transform_calculate(
        right="max(datum.start, datum.end)"
    )
    x = alt.X(
        "start:Q",
        title=axis_title("", capitalised(shown.outcome.with_percent(shown.outcome.phrase))),
        scale=alt.Scale(zero=False),
    )
    colour = (
        alt.when("datum.end < datum.start")
        .then(alt.value(COLOURS[1]))
        .otherwise(alt.value(COLOURS[0]))
    )
    chart = alt.layer(
        base.mark_bar(size=14).encode(x=x, x2="end:Q", y=y, color=colour),
        base.mark_tick(color=INK, size=20, thickness=1.2, opacity=1).encode(x="end:Q", y=y),
        base.mark_text(align="left", dx=6, fontSize=10).encode(x="right:Q", y=y, text="text:N"),
        width=360,
        height=row_height(order, 22),
    )
    return finished(
        chart,
        table.title,
        selection.caption(
            shown.outcome.unit and f"parts are in {shown.outcome.unit}", model=selection.one_model
        ),
    )
