"""What the report holds for one outcome: its tables, sentences and charts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from alescore.output import findings
from alescore.output.charts.curves import CURVE_FIELDS
from alescore.output.charts.history import compared_name
from alescore.output.charts.style import Chart
from alescore.output.display import DisplayRow, DisplayTable
from alescore.output.presentation import Presentation
from alescore.output.report.figures import fixed_charts, templates
from alescore.output.report.packing import packed, packed_table
from alescore.output.selection import Selection
from alescore.output.tables.curves import curves_table
from alescore.output.tables.effects import (
    effects_table,
    family_table,
    ranking_table,
    regions_table,
)
from alescore.output.tables.extras import (
    MODEL,
    agreement_table,
    calibration_table,
    columns_table,
    comparators_table,
    pairs_table,
    performance_table,
    results_table,
    sensitivity_table,
)
from alescore.output.tables.focus import (
    coefficients_table,
    contrasts_table,
    focus_table,
    forest_contrasts,
    subgroups_table,
)
from alescore.output.tables.groups import (
    HEADLINE,
    decompose_table,
    difference_table,
    history_table,
    homogeneity_table,
    leading_tests,
)
from alescore.output.tables.validation import (
    gap_table,
    has_directions,
    has_means,
    monotonicity_table,
    segments_table,
)
from alescore.output.wording import flag_meanings
from alescore.results.estimands.metrics import METRICS

_ESTIMATES = "label kind family estimate low high null floor where flags within"
# The fields that charts read from a table, beyond those of its columns.
_DRAWN = {
    "ranked": f"{_ESTIMATES} model group metric",
    "history": f"{_ESTIMATES} position",
    "points": f"{CURVE_FIELDS} value",
    "contrasts": f"{_ESTIMATES} ends",
}


def _as_in_the_menu(shown: Presentation, table: DisplayTable) -> DisplayTable:
    """Return a table of tests whose headline stands under the metric that the page opens with."""
    leading = shown.metrics[0]
    rows = [row for row in table.rows if row["metric"] != leading]
    rows = [row | {"metric": leading} if row["metric"] == HEADLINE else row for row in rows]
    sloped = ["Where it says slope, the test is of the overall slope. " + METRICS["slope"].meaning]
    return replace(
        table,
        rows=rows,
        notes=[*table.notes, *(sloped if any(row["sloped"] for row in rows) else [])],
    )


def _of_groups(shown: Presentation) -> dict[str, DisplayTable]:
    selection = Selection(shown)
    tables = {}
    if len(shown.groups) > 1 and shown.record.kind != "regions":
        tables["history"] = history_table(shown)
    if tests := leading_tests(shown):
        tables["across"] = _as_in_the_menu(shown, tests)
        if shown.has_intervals and len(shown.groups) > 2 and shown.over is not None:
            tables["homogeneity"] = _as_in_the_menu(shown, homogeneity_table(selection))
        if any(effect.own for effect in shown.record.cells[0].effects):
            tables["decompose"] = decompose_table(selection)
    if has_means(shown):
        tables |= {"gap": gap_table(selection), "segments": segments_table(shown)}
    return tables


def _of_focus(focus: Selection) -> dict[str, DisplayTable]:
    if not focus.shown.focus:
        return {}
    tables = {"focus": focus_table(focus)}
    if focus.shown.outcome.scale == "probability" and not focus.contrasts:
        tables["ratios"] = focus_table(replace(focus, measure="ratio"))
    if focus.record.subgroups and forest_contrasts(focus):
        tables["subgroups"] = subgroups_table(focus)
    return tables


def _tables(selection: Selection, focus: Selection) -> dict[str, DisplayTable]:
    """Return the tables that have rows, by their IDs in the page."""
    shown = selection.shown
    record = shown.record
    measures = [measure for cell in record.cells for measure in cell.measures]
    tables = _of_focus(focus) | _of_groups(shown)
    tables |= {
        "ranked": regions_table(shown) if record.kind == "regions" else effects_table(shown),
        "points": curves_table(shown),
        "quality": performance_table(shown),
        "calibration": calibration_table(shown),
        "pairs": pairs_table(shown),
        "sensitivity": sensitivity_table(shown),
    }
    if len(record.features) > 1 and shown.has_intervals:
        tables["ranking"] = ranking_table(shown)
    if any(summary.effect.family_weights is not None for summary in shown.summaries):
        tables["family_ranking"] = family_table(shown)
    if selection.contrasts:
        tables["contrasts"] = contrasts_table(selection)
    if has_directions(shown):
        tables["monotonicity"] = monotonicity_table(shown)
    if record.kind == "comparison":
        tables |= {"results": results_table(shown), "compared": agreement_table(shown)}
    elif shown.has_intervals:
        first, *others = (model for model, role in shown.roles.items() if role != "average")
        others = [
            other
            for other in others
            if any(len(s.curve.scheme) for s in shown.summaries if s.cell.model == other)
        ]
        if others:
            tables["difference"] = difference_table(
                Selection(shown), [(first, other) for other in others]
            )
    if measures:
        tables["comparators"] = comparators_table(shown)
        if record.kind != "comparison":
            tables["agreement"] = agreement_table(shown)
    if any(measure.name == "coefficient" and np.isfinite(measure.value) for measure in measures):
        tables["coefficients"] = replace(coefficients_table(Selection(shown)), follows=("group",))
        tables["coefficients"] = replace(
            tables["coefficients"], columns=[MODEL, *tables["coefficients"].columns]
        )
    if record.audit:
        tables["columns"] = columns_table(shown, record.audit)
    return {name: table for name, table in tables.items() if table.rows}


def sentences_of(shown: Presentation, tables: Mapping[str, DisplayTable]) -> Iterator[DisplayRow]:
    """Yield each sentence, with the table that it is made from and the choices that it speaks of."""
    writers = {
        "ranked": findings.of_regions if shown.record.kind == "regions" else findings.of_effects,
        "across": findings.of_tests,
        "gap": findings.of_gap,
    }
    for name, write in writers.items():
        if name in tables:
            follows = tables[name].follows
            parts = defaultdict(list)
            for row in tables[name].rows:
                parts[tuple(row[key] for key in follows)].append(row)
            for chosen, rows in parts.items():
                for text, flags in write(shown, rows):
                    cautions = " ".join(
                        meaning.partition(": ")[2] for meaning in flag_meanings(flags)
                    )
                    yield dict(zip(follows, chosen, strict=True)) | {
                        "table": name,
                        "text": text,
                        "caution": cautions,
                    }


@dataclass(frozen=True)
class Content:
    """One outcome's part of the page."""

    shown: Presentation
    tables: dict[str, DisplayTable]
    charts: dict[str, Chart]

    @classmethod
    def of(cls, selection: Selection) -> "Content":
        shown = selection.shown
        focus = replace(
            selection, contrasts=tuple(c for c in selection.contrasts if c.feature in shown.focus)
        )
        tables = _tables(selection, focus)
        return cls(shown, tables, fixed_charts(focus, tables))

    def payload(self) -> dict[str, object]:
        """Return what the page's script reads."""
        shown = self.shown
        metrics = [METRICS[name] for name in shown.metrics]
        return {
            "outcome": shown.outcome.text,
            "unit": shown.unit,
            "metrics": [
                [m.name, {"label": m.label, "compared": compared_name(m), "meaning": m.meaning}]
                for m in metrics
            ],
            "tables": {
                name: packed_table(table, _DRAWN.get(name, "").split())
                for name, table in self.tables.items()
            },
            "sentences": packed(
                list(sentences_of(shown, self.tables)),
                ["table", "metric", "model", "group", "text", "caution"],
            ),
            "templates": {
                name: chart.to_dict(validate=False)
                for name, chart in templates(shown, self.tables).items()
            },
            "fixed": {name: chart.to_dict(validate=False) for name, chart in self.charts.items()},
        }
