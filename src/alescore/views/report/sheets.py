"""The report's tables: which columns each has, and which of the reader's choices select its rows."""

from collections.abc import Mapping, Sequence

import pandas as pd

METRICS = ("aua", "uas", "mua", "aabsa")
from alescore.estimands.contrasts import Endpoints
from alescore.tables import effects, extras, paired
from alescore.views.report.packing import packed
from alescore.views.rows import METRIC_NAMES, Rows
from alescore.views.wording import p_text, plain_number

Sheet = dict[str, object]
_AGREEMENT = {"rank_correlation": "Rank correlation", "sign_agreement": "Same sign"}
_METRICS = {metric: METRIC_NAMES[metric] for metric in METRICS}
_WORDS = {
    "label",
    "where",
    "flags",
    "off",
    "family",
    "model",
    "group",
    "within",
    "part",
    "level",
    "measure",
    "a",
    "b",
    "column",
    "kind",
    "code",
}


def _cell(value: object) -> str:
    if isinstance(value, float):
        return plain_number(value)
    return f"{value:,}" if isinstance(value, int) else "" if pd.isna(value) else str(value)


def _sheet(frame: pd.DataFrame, shown: Mapping[str, str], follows: str) -> Sheet | None:
    if frame.empty:
        return None
    cells = {f"c{i}": frame[name].astype(object).map(_cell) for i, name in enumerate(shown)}
    keys = frame.columns.intersection([*follows.split(), "feature"])
    return {
        "columns": [
            {"heading": heading, "numeric": name not in _WORDS} for name, heading in shown.items()
        ],
        "follows": follows.split(),
        "rows": packed(pd.DataFrame(cells).join(frame[keys]), [*cells, *keys]),
    }


def _estimated(
    rows: Rows,
    frame: pd.DataFrame,
    follows: str,
    first: Mapping[str, str],
    p: str,
    *,
    fine: bool = True,
) -> Sheet | None:
    """Return a table of estimates, whose p-values are in the column `p`."""
    frame = frame.assign(
        value=[
            rows.number(row.estimate, signed=row.metric != "aabsa" or fine, fine=fine)
            for row in frame.itertuples()
        ],
        span=[
            rows.span(low, high, fine=fine)
            for low, high in zip(frame["low"], frame["high"], strict=True)
        ],
        p=frame[p].astype(float).map(p_text),
    )
    shown = {
        "value": "Estimate",
        "span": f"{rows.level} interval",
        "where": "From → to",
        "p": "p" if p == "p_value" else "Adjusted p",
    }
    last = {"noise": "Noise alone", "off": "Off the curve", "family": "Family", "flags": "Flags"}
    last = {
        name: heading
        for name, heading in last.items()
        if name in frame and (name == "flags" or p == "p_flat")
    }
    return _sheet(frame, {"label": "Feature", **first, **shown, **last}, follows)


def _in_units(rows: Rows, frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    texts = {
        name: [
            rows.number(v * rows.outcome.factor, signed=name not in ("aabsa", "strength"))
            for v in frame[name]
        ]
        for name in columns
    }
    return rows.in_units(frame).assign(**texts)


def _comparing(rows: Rows, contrasts: Sequence[Endpoints]) -> dict[str, Sheet | None]:
    record = rows.record
    found = dict[str, Sheet | None]()
    if contrasts:
        found["contrasts"] = _estimated(
            rows,
            rows.contrasts(contrasts),
            "model",
            {"group": rows.by or ""},
            "p_value",
            fine=False,
        )
    if rows.across and rows.across.kind != "difference":
        frame = rows.across.frame.sort_values("p_value", kind="stable")
        found["across"] = _estimated(
            rows, frame, "model metric", {"within": "Within"}, "p_adjusted"
        )
    if rows.across and rows.has_intervals and len(rows.groups) > 2:
        frame = rows.homogeneity.sort_values("p_value", kind="stable")
        frame = frame.assign(
            p=frame["p_adjusted"].astype(float).map(p_text),
            share=frame["i_squared"].map("{:.0%}".format, "ignore"),
        )
        shown = {
            "label": "Feature",
            "share": "I squared",
            "p": "Adjusted p",
            "where": "From → to",
            "flags": "Flags",
        }
        found["homogeneity"] = _sheet(frame, shown, "model metric")
    if rows.across and any(effect.own for effect in record.cells[0].effects):
        frame = rows.located(paired.decompose(record, record.groups[0], record.groups[-1]))
        found["decompose"] = _estimated(rows, frame, "model metric", {"part": "Part"}, "p_adjusted")
    if rows.has_intervals and record.kind != "comparison" and len(rows.whole.outcomes) == 1:
        first, *others = (model for model, role in rows.roles.items() if role != "average")
        if others:
            frame = pd.concat(
                [rows.located(paired.difference(record, first, other)) for other in others],
                ignore_index=True,
            )
            found["difference"] = _estimated(
                rows, frame, "group metric", {"model": "Models"}, "p_adjusted"
            )
    if record.kind == "comparison":
        found["compared"] = _sheet(
            rows.in_units(extras.model_agreement(record)),
            {"a": "One", "b": "Other"} | _AGREEMENT,
            "group metric",
        )
    return found


def _beside(rows: Rows) -> dict[str, Sheet | None]:
    record = rows.record
    pairs = extras.interactions(rows.record)
    pairs = pairs.assign(a=pairs["feature_a"].map(rows.label), b=pairs["feature_b"].map(rows.label))
    quality = {
        "model": "Model",
        "n_rows": "Rows",
        "prevalence": "Prevalence",
        "auc": "AUC",
        "brier": "Brier score",
        "r_squared": "R squared",
        "rmse": "RMSE",
        "calibration_error": "Calibration error",
        "cutoff": "Cut-off",
        "flags": "Flags",
    }
    found = {
        "quality": _sheet(rows.in_units(effects.performance(record)), quality, "group"),
        "pairs": _sheet(
            _in_units(rows, pairs, "strength"),
            {"a": "Feature", "b": "With", "model": "Model", "strength": "Strength"},
            "group",
        ),
        "sensitivity": _sheet(
            _in_units(rows, extras.sensitivity(record), *METRICS),
            {"model": "Model", "bins": "Bins", "trim": "Trim"} | _METRICS,
            "group feature",
        ),
    }
    if measures := {name: name for name in extras.measure_names(record)}:
        wide = _in_units(rows, extras.side_by_side(record), *METRICS).dropna(
            subset=list(measures), how="all"
        )
        found["comparators"] = _sheet(
            wide,
            {"label": "Feature", "model": "Model", "level": "Level"} | _METRICS | measures,
            "group",
        )
        agreement = rows.in_units(extras.measure_agreement(record))
        found["agreement"] = _sheet(
            agreement, {"model": "Model", "measure": "Comparator"} | _AGREEMENT, "group metric"
        )
    if record.audit:
        columns = record.audit.columns()
        shown = {
            "column": "Column",
            "kind": "Kind",
            "missing": "Missing",
            "distinct": "Values",
            "low": "Lowest",
            "high": "Highest",
        }
        found["columns"] = _sheet(
            columns.assign(missing=columns["missing"].map("{:.1%}".format)), shown, ""
        )
    return found


def sheets(rows: Rows, estimates: pd.DataFrame, contrasts: Sequence[Endpoints]) -> dict[str, Sheet]:
    """By the ID of the table in the page. `estimates` are in their ranked order."""
    noise = [
        rows.number(row.floor, signed=False) * (row.metric == "aabsa")
        for row in estimates.itertuples()
    ]
    ranking = _estimated(
        rows, estimates.assign(noise=noise), "group model metric", {}, "p_flat", fine=False
    )
    found = {"ranked": ranking} | _comparing(rows, contrasts) | _beside(rows)
    return {name: sheet for name, sheet in found.items() if sheet}
