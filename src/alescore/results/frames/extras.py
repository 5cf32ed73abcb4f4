"""Tables of what stands beside the four metrics: comparators, interactions and sensitivity."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from alescore.base.checking import one_of
from alescore.base.errors import AlescoreError
from alescore.base.text import short_number
from alescore.inference.estimate import Interval
from alescore.results.estimands.metrics import METRICS, universal_metrics
from alescore.results.estimands.summary import Summary, summaries
from alescore.results.frames.effects import point_keys
from alescore.results.frames.registry import (
    LEAN,
    registered,
)
from alescore.results.frames.rows import (
    INTERVAL,
    Row,
    cell_keys,
    effect_keys,
    metric_columns,
    table,
)
from alescore.results.records import WITH_INTERVALS, Cell, Measure, Record, by_series

# By measure: how the unit of a coefficient begins, and what its exponential is called.
_UNIT_OF_LOGARITHM = {
    "odds-ratio": ("log-odds", "odds ratio"),
    "ratio": ("log rate", "rate ratio"),
}
_UNSIGNED_MEASURES = {"permutation", "impurity", "shap"}


def _measure_rows(cell: Cell, measure: Measure) -> Iterator[Row]:
    replicates = measure.replicates * (1 if measure.name in WITH_INTERVALS else np.nan)
    numbers = cell.scheme.estimate(measure.value, replicates).interval(cell.conf_level)
    against = "" if measure.against is None else f" against {measure.against}"
    note = measure.note if measure.step is None else f"finite step of {short_number(measure.step)}"
    row = cell_keys(cell) | vars(measure) | {"measure": measure.name, "note": note}
    yield row | numbers._asdict() | {"unit": measure.unit + against}
    if measure.name == "coefficient" and not measure.unit.startswith(("units", "log rate")):
        with np.errstate(over="ignore"):
            estimate, _, low, high = np.exp(numbers)
        unit = "odds ratio" + (against or " per unit")
        ratio = {"measure": "odds_ratio", "unit": unit if measure.unit else ""}
        yield row | ratio | Interval(estimate, np.nan, low, high)._asdict()


@registered("comparators", "The familiar measures", optional=LEAN, in_folder=True)
def comparators(record: Record) -> pd.DataFrame:
    rows = (r for cell in record.cells for m in cell.measures for r in _measure_rows(cell, m))
    return table(record, rows, f"group model feature level measure {INTERVAL} unit note")


def _wide_rows(cell: Cell) -> list[Row]:
    """Return a row for each feature. Of a measure by level, it takes the level at MUA."""
    found = {
        (row["feature"], row["level"], row["measure"]): row["estimate"]
        for measure in cell.measures
        for row in _measure_rows(cell, measure)
    }
    names = dict.fromkeys(name for _, _, name in found)
    rows: list[Row] = []
    for effect in cell.effects:
        summary = Summary.of(cell, effect)
        axis = effect.axis
        level = None if axis.numeric or summary.place is None else axis.levels[summary.place]
        values = {
            str(name): found.get(
                (axis.feature, level, name), found.get((axis.feature, None, name), np.nan)
            )
            for name in names
        }
        rows.append(effect_keys(summary) | {"level": level} | summary.values | values)
    return rows


def measure_names(record: Record) -> list[str]:
    return list(dict.fromkeys(comparators(record)["measure"]))


@registered("side-by-side", "The metrics beside other measures", optional=LEAN)
def side_by_side(record: Record) -> pd.DataFrame:
    rows = (row for cell in record.cells for row in _wide_rows(cell))
    measures = " ".join([*universal_metrics(), *measure_names(record)])
    return table(record, rows, f"group model feature level {measures}")


def _agreement(a: pd.Series, b: pd.Series, *, signed: bool) -> Row:
    both = pd.concat([a, b], axis=1, keys=["a", "b"]).dropna()
    ranks = both.abs().rank()
    varied = len(both) > 2 and (ranks.nunique() > 1).all()
    same_sign = np.sign(both["a"]) == np.sign(both["b"])
    return {
        "rank_correlation": ranks["a"].corr(ranks["b"]) if varied else np.nan,
        "sign_agreement": same_sign.mean() if signed else np.nan,
        "n_features": len(both),
    }


_AGREEMENT = "rank_correlation sign_agreement n_features"


@registered("agreement", "Agreement", optional=LEAN)
def agreement(record: Record) -> pd.DataFrame:
    """Return how the results of a comparison agree, or else the metrics with the comparators."""
    if record.kind == "comparison":
        return _model_agreement(by_series(record))
    rows = []
    names = [name for name in measure_names(record) if name != "odds_ratio"]
    for cell in record.cells:
        wide = pd.DataFrame(_wide_rows(cell))
        for metric, measure in (
            (m, name) for m in universal_metrics() for name in names if name in wide
        ):
            numbers = _agreement(
                wide[metric],
                wide[measure],
                signed=METRICS[metric].signed and measure not in _UNSIGNED_MEASURES,
            )
            rows.append(cell_keys(cell) | {"metric": metric, "measure": measure} | numbers)
    return table(record, rows, f"group model metric measure {_AGREEMENT}")


def _model_agreement(record: Record) -> pd.DataFrame:
    rows = []
    wides = [pd.DataFrame(_wide_rows(cell)).set_index("feature") for cell in record.cells]
    for (a, wide_a), (b, wide_b) in combinations(zip(record.cells, wides, strict=True), 2):
        if a.model != b.model and (a.group == b.group or None in (a.group, b.group)):
            group = cell_keys(a if a.group else b)["group"]
            for metric in universal_metrics():
                numbers = _agreement(wide_a[metric], wide_b[metric], signed=METRICS[metric].signed)
                rows.append(
                    {"group": group, "a": a.model, "b": b.model, "metric": metric} | numbers
                )
    return pd.DataFrame(rows, columns=f"group a b metric {_AGREEMENT}".split())


@registered("interactions", "The strongest interactions", optional=LEAN, in_folder=True)
def interactions(record: Record) -> pd.DataFrame:
    rows = (
        cell_keys(cell)
        | {"feature_a": s.a.feature, "feature_b": s.b.feature, "strength": s.strength}
        for cell in record.cells
        for s in sorted(cell.surfaces, key=lambda surface: -surface.strength)
    )
    return table(record, rows, "group model feature_a feature_b strength")


@registered("surfaces", "Second-order effects", optional=LEAN)
def surfaces(record: Record) -> pd.DataFrame:
    rows = (
        cell_keys(cell)
        | {"feature_a": s.a.feature, "feature_b": s.b.feature}
        | point_keys(s.a, i, "_a")
        | point_keys(s.b, j, "_b")
        | {"effect": s.effect[i, j], "n_rows": s.n_rows[i, j]}
        for cell in record.cells
        for s in cell.surfaces
        for i, j in np.ndindex(s.effect.shape)
    )
    columns = "group model value_a value_b level_a level_b effect n_rows feature_a feature_b"
    return table(record, rows, columns)


@registered("sensitivity", "The metrics on other grids", optional=LEAN, in_folder=True)
def sensitivity(record: Record) -> pd.DataFrame:
    rows = (
        cell_keys(cell) | vars(variant) | dict(variant.metrics)
        for cell in record.cells
        for variant in cell.variants
    )
    return table(record, rows, f"group model feature bins trim {metric_columns()}")


def by_model(record: Record, metric: str) -> pd.DataFrame:
    """Return a column for each model. The keys are the index, so that a model may have any name."""
    one_of("metric", metric, universal_metrics())
    columns: dict[str, dict[Hashable, float]] = {model: {} for model in record.models}
    for summary in summaries(record):
        key = summary.cell.group and summary.cell.group.value, summary.axis.feature
        columns[summary.cell.model][key] = summary.values[metric]
    keys = list(dict.fromkeys(key for column in columns.values() for key in column))
    index = pd.MultiIndex.from_tuples(keys, names=["group", "feature"])
    values = {model: [column.get(key, np.nan) for key in keys] for model, column in columns.items()}
    return pd.DataFrame(values, index=index if record.groups else index.droplevel("group"))


@registered("coefficients", "Coefficients", uses=("measure",), optional=LEAN)
def coefficients(record: Record, measure: str | None = None) -> pd.DataFrame:
    """Return the linear models' coefficients, with a row for each level and each derived column.

    With a ratio as the `measure`, they are exponentiated. The standard error stays that of the logarithm.
    """
    ratio = (
        one_of("measure", measure or "difference", ["difference", *_UNIT_OF_LOGARITHM])
        != "difference"
    )
    rows = []
    for cell in record.cells:
        for term in cell.measures:
            if term.name != "coefficient" or not np.isfinite(term.value):
                continue
            unit = term.unit
            if ratio:
                logarithm, name = _UNIT_OF_LOGARITHM[str(measure)]
                if not unit.startswith(logarithm):
                    raise AlescoreError(
                        f"The coefficients of {cell.model!r} are in {unit}, which gives no {name}. "
                        "Odds ratios need the model logit, and rate ratios the model poisson."
                    )
                unit = unit.replace(logarithm, name, 1)
            estimate = replace(cell.scheme.estimate(term.value, term.replicates), log=ratio)
            row = cell_keys(cell) | estimate.interval(cell.conf_level)._asdict()
            row |= {"feature": term.feature, "level": term.level, "reference": term.against}
            row |= {"p_value": float(estimate.p_value), "unit": unit, "note": term.note}
            r_squared = np.nan if cell.r_squared is None else cell.r_squared
            rows.append(row | {"n_rows": cell.n_rows, "r_squared": r_squared})
    if not rows:
        raise AlescoreError(
            "This result has no coefficients. Pass comparators='coefficient', with a linear, logistic "
            "or Poisson model such as the presets linear, logit and poisson."
        )
    return table(
        record,
        rows,
        f"group model feature level reference {INTERVAL} p_value unit note n_rows r_squared",
    )
