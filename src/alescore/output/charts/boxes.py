"""The spread of effects over groups, by feature or by family."""

from collections.abc import Sequence

import altair as alt

from alescore.base.checking import names
from alescore.base.errors import AlescoreError
from alescore.output.charts.style import (
    COLOURS,
    GREY,
    INK,
    Chart,
    Title,
    axis_title,
    finished,
    group_colour,
    inline,
    label_axis,
    labelled,
    labels_of,
    null_line,
    row_height,
    tooltips,
    with_places,
)
from alescore.output.display import DisplayRow
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection
from alescore.output.tables.effects import effects_table, feature_order, in_order_of
from alescore.output.tables.groups import history_table
from alescore.results.estimands.metrics import METRICS

_LEAST_BOXED = 5  # groups; quartiles of fewer say nothing


def boxes(
    shown: Presentation, rows: Sequence[DisplayRow], order: Sequence[str], title: Title
) -> Chart:
    """Return a box for each label, and a dot for each group."""
    base = inline(rows, "label name group estimate null where")
    x = alt.X("estimate:Q", title=title, axis=alt.Axis(tickCount=8), scale=alt.Scale(zero=False))
    y = label_axis(order)
    spread = base.transform_filter("isValid(datum.estimate)").transform_aggregate(
        least="min(estimate)",
        q1="q1(estimate)",
        middle="median(estimate)",
        q3="q3(estimate)",
        most="max(estimate)",
        groupby=["label"],
    )
    colour = group_colour(shown) if shown.groups else alt.value(COLOURS[0])
    nowhere = base.transform_aggregate(known="valid(estimate)", groupby=["label"])
    boxed = spread.transform_filter("false" if 0 < len(shown.groups) < _LEAST_BOXED else "true")
    return alt.layer(
        spread.mark_rule(color=GREY).encode(x="least:Q", x2="most:Q", y=y),
        boxed.mark_bar(size=15, fill="#f2f2f2", stroke=GREY).encode(x="q1:Q", x2="q3:Q", y=y),
        null_line(base, "x"),
        base.mark_circle(size=36, opacity=0.9, stroke="white", strokeWidth=0.4).encode(
            x=x, y=y, color=colour, tooltip=tooltips("name", "group", "estimate", "where")
        ),
        boxed.mark_tick(color=INK, size=15, thickness=1.5, opacity=1).encode(x="middle:Q", y=y),
        nowhere.transform_filter("datum.known == 0")
        .mark_text(text="absent", align="left", x=4, color=GREY, fontSize=10)
        .encode(y=y),
    ).properties(width=420, height=row_height(order, 23))


def _rows(selection: Selection) -> list[DisplayRow]:
    """Return one model's estimates. Those of levels are read at one pair of levels in all groups."""
    shown = selection.shown
    own, common = (
        selection.rows(table(shown), model=selection.one_model)
        for table in (effects_table, history_table)
    )
    rows = [row for row in own if row["kind"] not in ("nominal", "binary")]
    rows += with_places(
        [row for row in common if row["kind"] in ("nominal", "binary")], of_numbers=False
    )
    order = feature_order(shown, selection.one_model)
    return [{"name": row["label"]} | row for row in in_order_of(order, rows)]


def _drawn(selection: Selection, rows: Sequence[DisplayRow], title: str, dot: str) -> Chart:
    rows = labelled(rows)
    axis = axis_title(METRICS[selection.one_metric].label, rows[0]["unit"])
    chart = boxes(selection.shown, rows, labels_of(rows), axis)
    return finished(
        chart, title, selection.caption(f"a dot for each {dot}", model=selection.one_model)
    )


def groups(selection: Selection) -> Chart:
    selection.need_groups()
    by = selection.shown.by
    return _drawn(selection, _rows(selection), f"Effects by {by}", by)


def families(selection: Selection) -> Chart:
    shown = selection.shown
    order = names(family for _, family in selection.record.naming.families)
    if not order:
        raise AlescoreError("This result has no families. Name them with `families`.")
    own = _rows(selection)
    rows = [row | {"label": family} for family in order for row in own if row["family"] == family]
    if not rows:
        raise AlescoreError("None of these features is in a family. Name them in `families`.")
    return _drawn(
        selection,
        rows,
        "Effects by family",
        f"feature and {shown.by}" if shown.groups else "feature",
    )
