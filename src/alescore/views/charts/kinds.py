"""`result.plot()`: the kinds of chart, by name."""

from collections.abc import Callable
from typing import Any

from alescore.core.checking import names, one_of, several
from alescore.core.errors import unknown
from alescore.results.records import AVERAGE, Record
from alescore.views.charts.boxes import families, groups
from alescore.views.charts.calibration import calibration
from alescore.views.charts.changes import change, decompose, difference, homogeneity
from alescore.views.charts.comparators import comparators
from alescore.views.charts.curves import curves
from alescore.views.charts.heat import heatmap, interaction
from alescore.views.charts.history import history
from alescore.views.charts.importance import importance
from alescore.views.charts.style import Chart
from alescore.views.charts.view import View
from alescore.views.rows import Rows, checked_metric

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
        decompose,
        difference,
        homogeneity,
    )
}


def plot(
    record: Record, kind: str, *, metric: str, features: object, model: object, **chosen: Any
) -> Chart:
    for name in (wanted := names(features)):
        if name not in record.features:
            raise unknown("feature", name, record.features)
    rows = Rows(record, AVERAGE if AVERAGE in several(model) else None)
    return KINDS[one_of("kind", kind, KINDS)](
        View(rows, checked_metric(rows, metric), wanted, model, **chosen)
    )
