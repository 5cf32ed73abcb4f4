"""Contrasts, over the groups if there are any."""

from collections import defaultdict

from alescore.output.charts.history import timelines
from alescore.output.charts.importance import dots
from alescore.output.charts.style import Chart, axis_title, finished, labelled, labels_of
from alescore.output.presentation import is_ratio
from alescore.output.selection import Selection
from alescore.output.tables.focus import contrasts_table


def contrast(selection: Selection) -> Chart:
    """Draw the contrasts over the groups."""
    shown = selection.shown
    table = contrasts_table(selection)
    rows = selection.rows(table)
    title = axis_title("" if is_ratio(selection.one_measure) else "Difference", table.shown_unit)
    if len(shown.groups) > 1:
        parts = defaultdict(list)
        for row in rows:
            parts[row["feature"], row["at"]].append(row)
        chart = timelines(selection, parts.values(), title)
    else:
        rows = labelled(row | {"label": f"{row['label']}: {row['ends']}"} for row in rows)
        chart = dots(rows, labels_of(rows), selection.models, title)
    first, *others = selection.contrasts
    return finished(
        chart,
        "Contrasts" if others else f"{shown.label(first.feature)}: {first.text}",
        shown.intervals,
    )
