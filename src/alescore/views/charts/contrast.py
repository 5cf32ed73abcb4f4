"""Contrasts, over the groups if there are any."""

from collections.abc import Sequence

from alescore.estimands.contrasts import Endpoints
from alescore.results.records import Record
from alescore.views.charts.history import timelines
from alescore.views.charts.importance import dots
from alescore.views.charts.style import Chart, finished
from alescore.views.charts.view import View
from alescore.views.rows import Rows


def contrast(record: Record, contrasts: Sequence[Endpoints]) -> Chart:
    view = View(Rows(record))
    frame = view.select(view.rows.contrasts(contrasts))
    title = view.rows.axis_title("Difference")
    if len(record.groups) > 1:
        chart = timelines(
            view, (part for _, part in frame.groupby(["feature", "at"], sort=False)), title
        )
    else:
        frame = frame.assign(label=frame["label"] + ": " + frame["where"])
        chart = dots(frame, list(frame["label"].unique()), view.models, title)
    named = f"{view.rows.label(contrasts[0].feature)}: {contrasts[0].text}"
    return finished(chart, named if len(contrasts) == 1 else "Contrasts", view.intervals)
