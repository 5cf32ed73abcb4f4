"""The report's charts: templates that the page fills with rows, and charts that are fixed."""

from collections.abc import Mapping
from dataclasses import replace

from alescore.output.charts.boxes import boxes
from alescore.output.charts.calibration import calibration_lines
from alescore.output.charts.curves import level_curve, numeric_curve
from alescore.output.charts.focus import dose, forest
from alescore.output.charts.gap import gap
from alescore.output.charts.heat import interaction
from alescore.output.charts.history import timeline
from alescore.output.charts.importance import dots
from alescore.output.charts.style import Chart, axis_title, finished
from alescore.output.display import DisplayTable
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection
from alescore.output.tables.focus import focused_features, summaries_of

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
