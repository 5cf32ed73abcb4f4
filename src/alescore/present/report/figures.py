"""The report's charts: templates that the page fills with rows, and charts that are fixed."""

from collections.abc import Mapping
from dataclasses import replace

from alescore.present.charts.boxes import boxes
from alescore.present.charts.calibration import calibration_lines
from alescore.present.charts.curves import level_curve, numeric_curve
from alescore.present.charts.focus import dose, forest
from alescore.present.charts.gap import gap
from alescore.present.charts.heat import interaction
from alescore.present.charts.history import timeline
from alescore.present.charts.importance import dots
from alescore.present.charts.style import Chart, axis_title, finished
from alescore.present.display import DisplayTable
from alescore.present.presentation import Presentation
from alescore.present.selection import Selection
from alescore.present.tables.focus import focused_features, summaries_of

# The page puts the chosen metric with its unit, and the chosen feature, in their place.
_WHAT = "{what}"
_FEATURE = "{feature}"


def templates(shown: Presentation, tables: Mapping[str, DisplayTable]) -> dict[str, Chart]:
    """Return the shapes that follow the reader's choice, without their rows."""
    models = shown.models
    effect = axis_title("ALE", shown.unit)
    overlaid = shown if shown.record.kind == "regions" else None
    drawn = {
        "dots": dots([], [], models, _WHAT),
        "numeric": numeric_curve([], models, overlaid, effect, _FEATURE),
        "levels": level_curve([], [], models, overlaid, effect),
    }
    if "calibration" in tables:
        drawn["calibration"] = calibration_lines(tables["calibration"].rows, shown.outcome)
    if "history" in tables or shown.record.naming.families:
        drawn["boxes"] = boxes(shown, [], [], _WHAT)
    if "history" in tables:
        drawn["history"] = timeline(shown, [], models, _WHAT)
    return {name: finished(chart) for name, chart in drawn.items()}


def fixed_charts(focus: Selection, tables: Mapping[str, DisplayTable]) -> dict[str, Chart]:
    """Return the charts of the leading model and group, which say so in their titles."""
    shown = focus.shown
    drawn = {}
    if "focus" in tables:
        feature = focused_features(focus)[0]
        if summaries_of(focus, feature)[-1].place is not None:
            one = replace(focus, features=(feature,), contrasts=())
            drawn["dose"] = dose(one)
    if "subgroups" in tables:
        drawn["forest"] = forest(focus)
    if "gap" in tables:
        drawn["waterfall"] = gap(Selection(shown))
    if "pairs" in tables:
        own = tables["pairs"].select(group=shown.leading_group).rows
        if own:
            drawn["interaction"] = interaction(Selection(shown, model=own[0]["model"]))
    return drawn
