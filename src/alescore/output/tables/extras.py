"""The tables that stand beside the effects: quality, comparators, interactions and the columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from alescore.base.checking import names
from alescore.base.text import as_text
from alescore.data.checks.audit import Audit
from alescore.output.display import DisplayColumn, DisplayTable, number_column
from alescore.output.presentation import Presentation
from alescore.output.tables.effects import FEATURE, FLAGGED, plain_count
from alescore.output.wording import plain_number
from alescore.results.estimands.metrics import METRICS, universal_metrics

MODEL = DisplayColumn("Model", "model")
_AGREEMENT = {"rank_correlation": "Rank correlation", "sign_agreement": "Same sign"}


def _table(
    shown: Presentation,
    frame: pd.DataFrame,
    *,
    title: str,
    words: Sequence[DisplayColumn],
    effects: Mapping[str, str] | None = None,
    numbers: Mapping[str, str] | None = None,
    follows: tuple[str, ...] = ("group",),
) -> DisplayTable:
    """Return columns of words, then of `effects` in reading units, and then of plain `numbers`."""
    effects = effects or {}
    numbers = numbers or {}
    rows = shown.readable(frame)
    for row in rows:
        for column in words:
            row[column.text] = "" if pd.isna(row[column.text]) else as_text(row[column.text])
        for name in effects:
            own = shown.numbers(
                row["outcome"], row[name], signed=name in METRICS and METRICS[name].signed
            )
            row |= {name: own["estimate"], f"{name}_text": own["estimate_text"]}
        for name in numbers:
            whole = isinstance(row[name], int)
            row[f"{name}_text"] = plain_count(row[name]) if whole else plain_number(row[name])
    return DisplayTable(
        title=title,
        unit=shown.unit if effects else "",
        columns=[
            *words,
            *(number_column(heading, name) for name, heading in {**effects, **numbers}.items()),
            FLAGGED,
        ],
        rows=rows,
        follows=follows,
    )


def _metric_headings() -> dict[str, str]:
    return {name: METRICS[name].label for name in universal_metrics()}


def performance_table(shown: Presentation) -> DisplayTable:
    numbers = {
        "n_rows": "Rows",
        "prevalence": "Prevalence",
        "auc": "AUC",
        "brier": "Brier score",
        "r_squared": "R squared",
        "rmse": f"RMSE, in units of {shown.outcome.target}",
        "calibration_error": "Calibration error",
        "cutoff": "Cut-off",
    }
    frame = shown.frame("performance")
    return _table(
        shown,
        frame,
        title="Held-out scores" if shown.record.kind == "study" else "Scores against the labels",
        words=[MODEL],
        numbers=numbers,
    )


def calibration_table(shown: Presentation) -> DisplayTable:
    frame = shown.frame("calibration")
    if shown.outcome.is_class:
        frame[["predicted", "observed"]] *= 100
    numbers = {"predicted": "Predicted", "observed": "Observed"}
    return _table(shown, frame, title="Calibration", words=[MODEL], numbers=numbers)


def pairs_table(shown: Presentation) -> DisplayTable:
    frame = shown.frame("interactions")
    return _table(
        shown,
        frame.assign(a=frame["feature_a"].map(shown.label), b=frame["feature_b"].map(shown.label)),
        title="The strongest interactions",
        words=[DisplayColumn("Feature", "a"), DisplayColumn("With", "b"), MODEL],
        effects={"strength": "Strength"},
    )


def disagreement_table(shown: Presentation) -> DisplayTable:
    return _table(
        shown,
        shown.frame("disagreement").assign(outcome=shown.outcome),
        title="How far the models' predictions differ for the average row",
        words=[MODEL, DisplayColumn("Rival", "rival")],
        effects={"mean_absolute_difference": "Mean absolute difference"},
    )


def sensitivity_table(shown: Presentation) -> DisplayTable:
    return _table(
        shown,
        shown.frame("sensitivity"),
        title="The metrics on other grids",
        words=[FEATURE, MODEL, DisplayColumn("Bins", "bins"), DisplayColumn("Trim", "trim")],
        effects=_metric_headings(),
        follows=("group", "feature"),
    )


def comparators_table(shown: Presentation) -> DisplayTable:
    """Return the four metrics beside the familiar measures."""
    measures = list(names(shown.frame("comparators")["measure"]))
    units: dict[str, list[str]] = {}
    for measure in (
        m for cell in shown.record.cells for m in cell.measures if np.isfinite(m.value)
    ):
        note = measure.note if measure.step is None else "finite step"
        units.setdefault(measure.name, []).extend(filter(None, [measure.unit, note]))
    table = _table(
        shown,
        shown.frame("side-by-side").dropna(subset=measures, how="all"),
        title="The metrics beside other measures",
        words=[FEATURE, MODEL, DisplayColumn("Level", "level")],
        effects=_metric_headings(),
        numbers={name: name for name in measures},
    )
    return replace(
        table, notes=[f"{name}: {'; '.join(names(said))}." for name, said in units.items()]
    )


def agreement_table(shown: Presentation) -> DisplayTable:
    """Return how the results of a comparison agree, or else the metrics with the comparators."""
    if shown.record.kind == "comparison":
        words = [DisplayColumn("One", "a"), DisplayColumn("Other", "b")]
    else:
        words = [MODEL, DisplayColumn("Comparator", "measure")]
    return _table(
        shown,
        shown.frame("agreement"),
        title="Agreement",
        words=words,
        numbers=_AGREEMENT,
        follows=("group", "metric"),
    )


def columns_table(shown: Presentation, audit: Audit) -> DisplayTable:
    frame = audit.columns()
    return _table(
        shown,
        frame.assign(missing=frame["missing"] * 100),
        title="Every column",
        words=[DisplayColumn("Column", "column"), DisplayColumn("Kind", "kind")],
        numbers={"missing": "Missing, %", "distinct": "Values", "low": "Lowest", "high": "Highest"},
        follows=(),
    )


def results_table(shown: Presentation) -> DisplayTable:
    """Return what each result of a comparison explains, and on which rows."""
    rows = {}
    for cell in shown.record.cells:
        groups = f"each {shown.by}" if cell.group else "all rows"
        rows[cell.model] = {
            "model": cell.model,
            "what": cell.outcome.text,
            "scale": cell.outcome.unit or "its own units",
            "rows": groups,
        }
    headings = {"model": "Result", "what": "Explains", "scale": "In", "rows": "For"}
    columns = [DisplayColumn(heading, name) for name, heading in headings.items()]
    return DisplayTable(title="The results", columns=columns, rows=list(rows.values()))
