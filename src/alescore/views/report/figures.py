"""The report's charts: templates, and the rows that the page fills them with."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from altair.utils.schemapi import debug_mode

from alescore.core.checking import names
from alescore.estimands.contrasts import Endpoints
from alescore.views.charts.boxes import boxes
from alescore.views.charts.calibration import calibration_lines, calibration_rows
from alescore.views.charts.contrast import contrast
from alescore.views.charts.curves import level_curve, numeric_curve
from alescore.views.charts.heat import interaction
from alescore.views.charts.history import timeline
from alescore.views.charts.importance import dots
from alescore.views.charts.style import Chart, finished
from alescore.views.charts.view import View, with_positions
from alescore.views.report.packing import packed
from alescore.views.rows import Rows

_WHAT = "{what}"
_FEATURE = "{feature}"  # the page puts the chosen metric and feature in their place
_FIELDS = {
    "estimates": "group within model feature label name kind family metric estimate low high "
    "floor where flags",
    "curves": "feature group model role x x2 label y low high dependence density text",
    "calibration": "group model x y",
    "history": "group within model feature label kind family metric position estimate low high where",
}


def _template(chart: Chart) -> dict[str, object]:
    spec: dict[str, Any] = finished(chart).to_dict(validate=False)
    return spec | {"datasets": {name: [] for name in spec["datasets"]}}


def _templates(rows: Rows, data: Mapping[str, pd.DataFrame]) -> dict[str, Chart]:
    models = rows.record.models
    title = rows.axis_title(_WHAT)
    effect = rows.axis_title("ALE")
    curve = data["curves"].head(1)
    estimate = rows.estimates.head(1).assign(floor=0.0)
    overlaid = rows.groups if rows.record.kind == "regions" else []
    drawn: dict[str, Chart] = {
        "dots": dots(estimate, [], models, title),
        "numeric": numeric_curve(curve, models, overlaid, rows.by, effect, _FEATURE),
        "levels": level_curve(curve, [], models, overlaid, rows.by, effect),
        "calibration": calibration_lines(
            data["calibration"], names(data["calibration"]["model"]), rows.outcome
        ),
    }
    if "history" in data or rows.record.naming.families:
        drawn["boxes"] = boxes(estimate, [], rows.groups, rows.by, title)
    if "history" in data:
        by = rows.by if rows.over is None else rows.record.by[rows.over]
        drawn["history"] = timeline(data["history"], models, rows.groups, rows.dates, by, title)
    return drawn


def figures(rows: Rows, estimates: pd.DataFrame, contrasts: Sequence[Endpoints]) -> dict[str, Any]:
    record = rows.record
    fixed = {}
    floor = estimates["floor"].where(estimates["metric"] == "aabsa")
    data = {
        "estimates": estimates.assign(
            name=estimates["label"], label=estimates["label"].map(rows.short), floor=floor
        ),
        "curves": rows.curves(),
        "calibration": calibration_rows(rows),
    }
    if len(rows.groups) > 1 and record.kind != "regions":
        history = with_positions(rows, rows.at_common_places)
        data["history"] = history.assign(label=history["label"].map(rows.short))
    if any(
        c.surfaces
        for c in record.cells
        if c.model == rows.first_learner and str(c.group or "") in (rows.leading_group, "")
    ):
        fixed["interaction"] = interaction(View(rows))
    if contrasts:
        fixed["contrast"] = contrast(rows.whole, contrasts)
    with debug_mode(False):  # checking every part against the schema is most of Altair's time
        templates = {name: _template(chart) for name, chart in _templates(rows, data).items()}
    return {
        "data": {name: packed(frame, _FIELDS[name].split()) for name, frame in data.items()},
        "templates": templates,
        "fixed": {name: chart.to_dict(validate=False) for name, chart in fixed.items()},
    }
