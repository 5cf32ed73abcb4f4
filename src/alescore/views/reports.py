"""report.html: one file that needs no network and holds no rows of data.

Each chart goes in once, as a template, and the page's script fills it with the rows that the
reader's choices select. That keeps the file small however many groups and models there are.
"""

import base64
import hashlib
import json
from importlib import resources
from pathlib import Path
from typing import Any

import altair as alt
import jinja2
import numpy as np
import pandas as pd
import vl_convert

from alescore.ale.metrics import METRICS
from alescore.core.files import PathLike, write_atomically
from alescore.core.flags import FLAGS, in_order
from alescore.core.text import short_number
from alescore.results import beside, tables
from alescore.results.records import Record
from alescore.views import prose
from alescore.views.charts.boxes import boxes, families
from alescore.views.charts.calibration import calibration_lines, calibration_rows
from alescore.views.charts.curves import level_curve, numeric_curve
from alescore.views.charts.heat import interaction
from alescore.views.charts.history import timeline
from alescore.views.charts.importance import dots
from alescore.views.charts.style import Chart, finished
from alescore.views.charts.view import View, one_place, with_positions
from alescore.views.console import p_text
from alescore.views.rows import Rows, ranked

_START = "its lowest value or reference level"
_MOVES = "also changes when only the feature's distribution does."
_MEANINGS = {
    "mua": f"MUA, maximum uncentred ALE: the most that a feature moves the prediction from {_START}.",
    "aua": f"AUA, average uncentred ALE: how far a feature moves the average row. It {_MOVES}",
    "uas": f"UAS, uncentred ALE at a specific value: a feature's effect from {_START} to that value.",
    "aabsa": "AABSA, ALE absolute average: overall importance, without direction. Noise alone "
    f"makes it positive, and it {_MOVES}",
}
# Enough for a line on a chart; more for positions, and for numbers that the page rounds again.
_DIGITS = {"x": 9, "x2": 9, "position": 9, "estimate": 7, "low": 7, "high": 7, "floor": 7}
_TITLE = "{what}"  # stands for the metric in a template's axis title


def _packed(frame: pd.DataFrame, fields: str) -> dict[str, Any]:
    """By column, with text as positions in a list of its distinct values."""
    packed: dict[str, Any] = {}
    for name in fields.split():
        column = frame[name].infer_objects()
        if column.dtype.kind in "fi":
            digits = _DIGITS.get(name, 4)
            packed[name] = [
                json.loads(f"{v:.{digits}g}") if np.isfinite(v) else None for v in column
            ]
        else:
            codes, texts = pd.factorize(column)
            packed[name] = {"codes": codes.tolist(), "texts": texts.tolist()}
    return packed


def _template(chart: Chart) -> dict[str, Any]:
    spec: dict[str, Any] = finished(chart).to_dict(validate=False)
    return spec | {"datasets": {name: [] for name in spec["datasets"]}}


def _history_rows(rows: Rows) -> pd.DataFrame:
    parts = [one_place(View(rows, metric), rows.of(metric)) for metric in METRICS]
    return with_positions(rows.record, pd.concat(parts))


def _templates(rows: Rows, data: dict[str, pd.DataFrame]) -> dict[str, Any]:
    record, title = rows.record, rows.axis_title(_TITLE)
    models, sample, effect = record.models, data["curves"].head(1), rows.axis_title("ALE")
    some = rows.of("aabsa")
    drawn = {
        "importance": dots(some.head(1).assign(floor=0.0), [], models, title),
        "numeric": numeric_curve(sample, models, [], None, effect),
        "levels": level_curve(sample, [], models, [], None, effect),
        "calibration": calibration_lines(
            data["calibration"].head(1), models, f"P({rows.outcome.event})"
        ),
    }
    if "history" in data:
        drawn["history"] = timeline(data["history"], models, rows.groups, rows.by, title)
        drawn["groups"] = boxes(some.head(1), [], rows.groups, rows.by, title)
    return {name: _template(chart) for name, chart in drawn.items()}


def _text_table(frame: pd.DataFrame, rows: Rows, shown: dict[str, str]) -> dict[str, Any] | None:
    """A table that the page filters by model and group, with its cells already written out."""
    if frame.empty:
        return None
    frame = rows.in_units(frame) if "estimate" not in frame else frame
    cells = {
        heading: frame[name].map(
            lambda v: (
                ""
                if pd.isna(v)
                else (short_number(v) if abs(v) >= 100 else f"{v:z.3g}")
                if isinstance(v, float)
                else str(v)
            )
        )
        for name, heading in shown.items()
    }
    keys = [name for name in ("group", "model", "metric", "feature") if name in frame]
    texts = pd.DataFrame({f"c{i}": column for i, column in enumerate(cells.values())}).join(
        frame[keys]
    )
    return {"headings": list(cells), "rows": _packed(texts, " ".join(texts))}


def _scaled(frame: pd.DataFrame, rows: Rows, *columns: str) -> pd.DataFrame:
    return frame.assign(
        **{name: frame[name].astype(float) * rows.outcome.factor for name in columns}
    )


def _side_tables(rows: Rows) -> dict[str, Any]:
    record, metrics = rows.record, {metric: metric.upper() for metric in METRICS}
    measures = {name: name for name in beside.measure_names(record)}
    pairs = beside.interactions(record)
    pairs = _scaled(
        pairs.assign(a=pairs["feature_a"].map(rows.label), b=pairs["feature_b"].map(rows.label)),
        rows,
        "strength",
    )
    agreement = {"rank_correlation": "Rank correlation", "sign_agreement": "Same sign"}
    quality = {
        "model": "Model",
        "n_rows": "Rows",
        "prevalence": "Prevalence",
        "auc": "AUC",
        "brier": "Brier score",
        "calibration_error": "Calibration error",
        "r_squared": "R squared",
        "rmse": "RMSE",
        "cutoff": "Cut-off",
        "flags": "Flags",
    }
    wide = _scaled(beside.side_by_side(record), rows, *METRICS) if measures else pd.DataFrame()
    compared = beside.model_agreement(record) if record.kind == "comparison" else pd.DataFrame()
    found = {
        "quality": _text_table(tables.performance(record), rows, quality),
        "comparators": _text_table(
            wide, rows, {"label": "Feature", "level": "Level"} | metrics | measures
        ),
        "agreement": _text_table(
            beside.measure_agreement(record) if measures else wide,
            rows,
            {"measure": "Comparator"} | agreement,
        ),
        "compared": _text_table(compared, rows, {"a": "One", "b": "Other"} | agreement),
        "pairs": _text_table(pairs, rows, {"a": "Feature", "b": "With", "strength": "Strength"}),
        "sensitivity": _text_table(
            _scaled(beside.sensitivity(record), rows, *METRICS),
            rows,
            {"bins": "Bins", "trim": "Trim"} | metrics,
        ),
    }
    if rows.across is not None and record.kind == "study":
        frame = rows.across.frame.sort_values("p_value", kind="stable")
        frame = frame.assign(
            value=[rows.number(value, fine=True) for value in frame["estimate"]],
            span=[
                rows.span(low, high, fine=True)
                for low, high in zip(frame["low"], frame["high"], strict=True)
            ],
            p=frame["p_adjusted"].astype(float).map(p_text),
        )
        shown = {
            "label": "Feature",
            "value": "Estimate",
            "span": f"{rows.level} interval",
            "p": "Adjusted p",
            "where": "From → to",
            "flags": "Flags",
        }
        found["across"] = _text_table(frame, rows, shown)
    return {name: table for name, table in found.items() if table}


def _payload(rows: Rows) -> dict[str, Any]:
    record, estimates = rows.record, rows.estimates
    data = {"curves": rows.curves(), "calibration": calibration_rows(rows)}
    if len(rows.groups) > 1:
        data["history"] = _history_rows(rows)
    estimates = estimates.assign(
        p=estimates["p_flat"].astype(float).map(p_text),
        flags=estimates["flag_set"].map(lambda flags: tuple(in_order(flags))),
        floor=estimates["floor"].where(estimates["metric"] == "aabsa"),
    )
    fields = {
        "estimates": "group model feature label kind family metric estimate low high floor where flags p off",
        "curves": "feature group model role x x2 label y low high dependence density text",
        "calibration": "group model x y",
        "history": "group model feature label kind metric position estimate low high where",
    }
    fixed = {}
    if record.naming.families:
        fixed["families"] = families(View(rows))
    if any(
        cell.surfaces
        for cell in record.cells
        if cell.model == record.models[0] and cell.group == record.cells[-1].group
    ):
        fixed["interaction"] = interaction(View(rows))
    return {
        "data": {
            name: _packed(frame, fields[name])
            for name, frame in (data | {"estimates": estimates}).items()
        },
        "templates": _templates(rows, data),
        "fixed": {name: chart.to_dict(validate=False) for name, chart in fixed.items()},
        "tables": _side_tables(rows),
        "first": next(iter(ranked(rows.of("aabsa"), "feature"))),
        "meanings": _MEANINGS,
        "flags": FLAGS,
        "decimals": {"probability": 1, "log-odds": 2}.get(rows.outcome.scale),
        "interval": f"{rows.level} interval" * rows.has_intervals,
    }


def _measure_notes(record: Record) -> list[str]:
    units: dict[str, dict[str, None]] = {}
    for measure in (measure for cell in record.cells for measure in cell.measures):
        said = [measure.unit, measure.note if measure.step is None else "finite step"]
        if np.isnan(measure.value):
            said = [f"missing where {measure.note}"]
        units.setdefault(measure.name, {}).update(dict.fromkeys(filter(None, said)))
    return [f"{name}: {'; '.join(said)}" for name, said in units.items()]


def _asset(name: str) -> str:
    return (resources.files("alescore.views") / "page" / name).read_text(encoding="utf-8")


def report(record: Record, path: PathLike) -> Path:
    rows = Rows(record)
    payload = _payload(rows)
    vega_lite = "_".join(alt.SCHEMA_VERSION.split(".")[:2])
    bundle = vl_convert.javascript_bundle(vl_version=vega_lite)  # type: ignore[call-arg]
    scripts = [
        bundle.replace("</script", r"<\/script"),
        _asset("report.js"),
    ]
    hashes = (
        base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts
    )
    findings = prose.findings(rows)
    shown = [rows.estimates, rows.in_units(tables.performance(record))]
    shown += [rows.across.frame] if rows.across else []
    used = {flag for frame in shown for flags in frame["flag_set"] for flag in flags}
    page = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        _asset("report.html")
    )
    html = page.render(
        record=record,
        rows=rows,
        findings=findings,
        methods=prose.methods(rows),
        flags={flag: meaning for flag, meaning in FLAGS.items() if flag in used},
        all_flags=FLAGS,
        has={*payload["tables"], *payload["fixed"], *payload["templates"]},
        measure_notes=_measure_notes(record),
        style=_asset("report.css"),
        scripts=scripts,
        script_hashes=" ".join(f"'sha256-{digest}'" for digest in hashes),
        # Inside a script element only "<" can end the text, so it is written as an escape.
        payload=json.dumps(payload, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )
    return write_atomically(path, html)
