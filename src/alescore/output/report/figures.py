"""The report's charts: templates that the page fills with rows, and charts that are fixed."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from alescore.base.errors import AlescoreError
from alescore.output.charts.curves import level_curve, numeric_curve
from alescore.output.charts.focus import dose, forest
from alescore.output.charts.heat import interaction
from alescore.output.charts.history import boxes, timeline
from alescore.output.charts.importance import dots
from alescore.output.charts.style import Chart, axis_title, finished
from alescore.output.charts.validation import calibration_lines, gap
from alescore.output.display import DisplayTable
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection
from alescore.output.tables.focus import focus_table, subgroups_table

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


class View(NamedTuple):
    """The tables and charts that are laid out whole, for one model and one group. No group stands for any."""

    model: str
    group: str
    tables: dict[str, DisplayTable]
    charts: dict[str, Chart]


def _of_focus(
    selection: Selection, suffix: str = ""
) -> tuple[dict[str, DisplayTable], dict[str, Chart]]:
    shown = selection.shown
    tables = {f"focus{suffix}": focus_table(selection)}
    charts = {}
    if not tables[f"focus{suffix}"].rows:
        return {}, {}
    if shown.outcome.is_chance and not (selection.contrasts or selection.measure):
        ratio = "hazard-ratio" if shown.facts.follow_up else "ratio"
        tables[f"ratios{suffix}"] = focus_table(replace(selection, measure=ratio))
    with contextlib.suppress(AlescoreError):  # the first feature in focus may have no curve here
        charts[f"dose{suffix}"] = dose(
            replace(selection, features=tuple(shown.focus[:1]), contrasts=())
        )
    if shown.record.subgroups:
        tables[f"subgroups{suffix}"] = subgroups_table(selection)
        charts[f"forest{suffix}"] = forest(selection)
    return tables, charts


def views_of(selection: Selection, tables: Mapping[str, DisplayTable]) -> Iterator[View]:
    """Yield a view for each choice in the menus of model and group."""
    shown = selection.shown
    contrasts = tuple(
        contrast for contrast in selection.contrasts if contrast.feature in shown.focus
    )
    focus = replace(selection, contrasts=contrasts, group=None)
    for model in shown.models:
        if "gap" in tables:
            yield View(
                model,
                "",
                {},
                {"waterfall": gap(Selection(shown, model=model, group=selection.group))},
            )
        if shown.focus and shown.overall:
            yield View(
                model, "", *_of_focus(replace(focus, shown=shown.overall, model=model), "_overall")
            )
    for cell in shown.record.cells:
        group = str(cell.group or "")
        if shown.focus:
            yield View(
                cell.model, group, *_of_focus(replace(focus, model=cell.model, group=cell.group))
            )
        if cell.surfaces:
            chart = interaction(Selection(shown, model=cell.model, group=cell.group))
            yield View(cell.model, group, {}, {"interaction": chart})
