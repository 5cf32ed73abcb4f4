"""A contrast over the groups."""

from alescore.results import across
from alescore.results.readings import Between
from alescore.results.records import Record
from alescore.views.charts.history import timeline
from alescore.views.charts.importance import dots
from alescore.views.charts.style import Chart, finished
from alescore.views.charts.view import View, with_positions
from alescore.views.rows import Rows, ranked


def contrast(record: Record, between: Between) -> Chart:
    view = View(Rows(record))
    frame = view.rows.in_units(across.contrast_estimates(record, between)).assign(
        where=between.text
    )
    title = view.rows.axis_title("Difference")
    if len(record.groups) > 1:
        chart = timeline(
            with_positions(record, frame[frame["model"].isin(view.overlaid)]),
            view.overlaid,
            view.rows.groups,
            view.rows.by,
            title,
        )
        chart = chart.properties(width=460, height=240)
    else:
        chart = dots(frame, ranked(frame), view.models, title)
    return finished(chart, f"{view.rows.label(between.feature)}: {between.text}", view.intervals)
