"""The waterfall from one segment's mean prediction to another's."""

import math
from collections.abc import Sequence

import altair as alt

from alescore.output.charts.style import (
    COLOURS,
    INK,
    Chart,
    axis_title,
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
from alescore.output.tables.validation import gap_table
from alescore.output.wording import capitalised

_MOST_FEATURES = 12
_MISSING_SHIFT = 0.01  # a smaller change in the share of missing values would pass for the cause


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
    percent = ", %" if shown.outcome.is_chance else ""
    x = alt.X(
        "start:Q",
        title=axis_title("", capitalised(shown.outcome.phrase + percent)),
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
