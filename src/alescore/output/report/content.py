"""What the report holds for one outcome: its tables, sentences and charts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from alescore.output import findings
from alescore.output.charts.curves import CURVE_FIELDS
from alescore.output.charts.history import compared_name
from alescore.output.display import DisplayRow, DisplayTable
from alescore.output.findings import Sentence
from alescore.output.presentation import Presentation
from alescore.output.report.figures import View, templates, views_of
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
)
from alescore.output.tables.groups import (
    decompose_table,
    difference_table,
    further_tests,
    headline_of,
    history_table,
    leading_tests,
)
from alescore.output.tables.manuscript import LAYOUTS, frame_table
from alescore.output.tables.validation import (
    gap_table,
    has_directions,
    has_means,
    monotonicity_table,
    segments_table,
)
from alescore.output.wording import flag_meanings, model_text
from alescore.results.estimands.metrics import METRICS
from alescore.results.frames.registry import frame_if_any, report_tables

_ESTIMATES = "label kind family estimate low high null floor where flags within"
# The fields that charts read from a table, beyond those of its columns.
_DRAWN = {
    "ranked": f"{_ESTIMATES} model group metric",
    "overall": f"{_ESTIMATES} model metric",
    "history": f"{_ESTIMATES} position line",
    "points": f"{CURVE_FIELDS} value",
    "contrasts": f"{_ESTIMATES} ends",
}


def _of_groups(selection: Selection) -> dict[str, DisplayTable]:
    """Return the tables that compare the groups. `selection` may name a pair of them."""
    shown = selection.shown
    tables = {}
    if len(shown.groups) > 1 and shown.record.kind != "regions":
        tables["history"] = history_table(shown)
    if shown.overall:
        overall = effects_table(shown.overall)
        tables["overall"] = replace(
            overall, title=f"{overall.title}, {shown.overall.together}", follows=("metric", "model")
        )
    if tests := leading_tests(selection):
        tables |= {"across": headline_of(shown, tests), "across_by_metric": tests}
        if further := further_tests(selection):
            tables |= {"homogeneity": headline_of(shown, further), "homogeneity_by_metric": further}
        if any(effect.own for effect in shown.record.cells[0].effects):
            tables["decompose"] = decompose_table(selection)
    if has_means(shown):
        tables |= {"gap": gap_table(selection), "segments": segments_table(shown)}
    return tables


def _as_declared(shown: Presentation, pair: object) -> dict[str, DisplayTable]:
    """Return the tables that ask to be in the report."""
    tables = {}
    for declared in report_tables():
        name = declared.name
        if (frame := frame_if_any(shown.whole, name)) is not None:
            layout = LAYOUTS.get(name)
            chosen = Selection(shown, group=pair if "group" in declared.uses else None)
            tables[name] = layout(chosen) if layout else frame_table(shown.whole, name, frame)
    return tables


def _tables(selection: Selection) -> dict[str, DisplayTable]:
    """Return the tables that have rows, by their IDs in the page."""
    shown = selection.shown
    record = shown.record
    measures = [measure for cell in record.cells for measure in cell.measures]

    tables = _as_declared(shown, selection.group) | _of_groups(
        Selection(shown, group=selection.group)
    )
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
    if any(effect.family_weights is not None for cell in record.cells for effect in cell.effects):
        tables["family_ranking"] = family_table(shown)
    if selection.contrasts:
        tables["contrasts"] = contrasts_table(replace(selection, group=None))
    if has_directions(shown):
        tables["monotonicity"] = monotonicity_table(shown)
    if record.kind == "comparison":
        tables |= {"results": results_table(shown), "compared": agreement_table(shown)}
    elif shown.has_intervals:
        first, *others = (model for model, role in shown.roles.items() if role != "average")
        others = [
            other
            for other in others
            if any(len(e.curve.scheme) for c in record.cells if c.model == other for e in c.effects)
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
        table = coefficients_table(Selection(shown))
        tables["coefficients"] = replace(table, follows=("group",), columns=[MODEL, *table.columns])
    if record.audit:
        tables["columns"] = columns_table(shown, record.audit)
    return {name: table for name, table in tables.items() if table.rows}


def _written(
    shown: Presentation, tables: Mapping[str, DisplayTable], name: str, rows: list[DisplayRow]
) -> Iterator[Sentence]:
    """Return the sentences of one table's rows, for one choice in the menus."""
    if name == "across":
        further = (
            tables["homogeneity"].select(model=rows[0]["model"]).rows
            if "homogeneity" in tables
            else []
        )
        return findings.of_tests(shown, rows, further)
    if name == "gap":
        return findings.of_gap(shown, rows)
    if shown.record.kind == "regions":
        return findings.of_regions(shown, rows)
    return findings.of_effects(
        shown.overall if name == "overall" and shown.overall else shown, rows
    )


def sentences_of(shown: Presentation, tables: Mapping[str, DisplayTable]) -> Iterator[DisplayRow]:
    """Yield each sentence, with the table that it is made from and the choices that it speaks of.

    A verdict is about the whole curve, so no sentence follows the choice of metric.
    """
    for name in ("overall", "ranked", "across", "gap"):
        if name not in tables:
            continue
        table = tables[name].select(metric=shown.metrics[0])
        parts = defaultdict(list)
        for row in table.rows:
            parts[tuple(row[key] for key in table.follows)].append(row)
        for chosen, rows in parts.items():
            keys = dict(zip(table.follows, chosen, strict=True))
            for text, flags in _written(shown, tables, name, rows):
                caution = " ".join(meaning.partition(": ")[2] for meaning in flag_meanings(flags))
                yield keys | {"table": name, "text": text, "caution": caution}
    for one in findings.cautions(shown):
        yield {"table": "cautions", "model": one.model, "text": one.text, "caution": ""}


@dataclass(frozen=True)
class Content:
    """One outcome's part of the page."""

    shown: Presentation
    tables: dict[str, DisplayTable]
    views: list[View]
    sentences: list[DisplayRow]

    @classmethod
    def of(cls, selection: Selection) -> "Content":
        tables = _tables(selection)
        sentences = list(sentences_of(selection.shown, tables))
        return cls(selection.shown, tables, list(views_of(selection, tables)), sentences)

    @property
    def names(self) -> set[str]:
        """Return the IDs of its tables and charts."""
        return {
            *self.tables,
            *(name for view in self.views for name in (*view.tables, *view.charts)),
        }

    def opening(self, table: str) -> list[DisplayRow]:
        """Return a table's sentences for the choices that the page opens with."""
        first = {"table": table, "model": self.shown.models[0], "group": self.shown.leading_group}
        return [
            one
            for one in self.sentences
            if all(one.get(key) in (None, "", first[key]) for key in first)
        ]

    def payload(self) -> dict[str, object]:
        """Return what the page's script reads."""
        shown = self.shown
        metrics = [METRICS[name] for name in shown.metrics]
        return {
            "outcome": shown.outcome.phrase,
            "models": [[model, model_text(model)] for model in shown.models],
            "unit": shown.unit,
            "metrics": [
                [m.name, {"label": m.label, "compared": compared_name(m), "meaning": m.meaning}]
                for m in metrics
            ],
            "tables": {
                name: packed_table(table, _DRAWN.get(name, "").split())
                for name, table in self.tables.items()
            },
            "sentences": packed(self.sentences, ["table", "model", "group", "text", "caution"]),
            "templates": {
                name: chart.to_dict(validate=False)
                for name, chart in templates(shown, self.tables).items()
            },
            "views": [
                {
                    "model": view.model,
                    "group": view.group,
                    "tables": {name: packed_table(table) for name, table in view.tables.items()},
                    "charts": {
                        name: chart.to_dict(validate=False) for name, chart in view.charts.items()
                    },
                }
                for view in self.views
            ],
        }
