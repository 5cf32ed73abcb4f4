"""`result.plot()`: the kinds of chart, by name."""

from collections.abc import Callable
from typing import Any

from alescore.ale.metrics import METRICS
from alescore.core.checking import names, one_of
from alescore.core.errors import unknown
from alescore.core.text import find
from alescore.results.records import Record
from alescore.views.charts.boxes import families, groups
from alescore.views.charts.calibration import calibration
from alescore.views.charts.comparators import comparators
from alescore.views.charts.curves import curves
from alescore.views.charts.heat import heatmap, interaction
from alescore.views.charts.history import history
from alescore.views.charts.importance import change, importance
from alescore.views.charts.style import Chart
from alescore.views.charts.view import View
from alescore.views.rows import Rows

KINDS: dict[str, Callable[[View], Chart]] = {
    draw.__name__: draw
    for draw in (
        importance,
        curves,
        groups,
        history,
        families,
        heatmap,
        change,
        comparators,
        interaction,
        calibration,
    )
}


def plot(
    record: Record, kind: str, *, metric: str, features: Any, model: str | None, **chosen: Any
) -> Chart:
    for name in names(features):
        if name not in record.features:
            raise unknown("feature", name, record.features)
    model = None if model is None else record.models[find(model, record.models, "model")]
    view = View(Rows(record), one_of("metric", metric, METRICS), names(features), model, **chosen)
    return KINDS[one_of("kind", kind, KINDS)](view)
