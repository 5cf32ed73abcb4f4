"""The tables of the four metrics, their curves and their folds."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from alescore.ale.reading import heterogeneity
from alescore.base.checking import names
from alescore.base.grid import Axis
from alescore.inference.testing import band, benjamini_hochberg, noise_floor
from alescore.results.estimands.contrasts import Endpoints
from alescore.results.estimands.metrics import METRICS, universal_metrics
from alescore.results.estimands.summary import Summary, summaries
from alescore.results.frames.across import at_shared_sites
from alescore.results.frames.contrasts import contrast_estimates
from alescore.results.frames.findings import leading_metric
from alescore.results.frames.registry import (
    LEAN,
    find_groups,
    registered,
)
from alescore.results.frames.rows import (
    INTERVAL,
    Row,
    cell_keys,
    effect_keys,
    estimate_columns,
    is_clear,
    metric_columns,
    table,
)
from alescore.results.records import Cell, Record


def point_keys(axis: Axis, position: int, suffix: str = "") -> Row:
    return {
        "value" + suffix: axis.edges[position] if axis.numeric else np.nan,
        "level" + suffix: None if axis.numeric else axis.levels[position],
    }


def _importance_row(summary: Summary) -> Row:
    """Return one feature's metrics, where they are read, its tests and its flags."""
    axis = summary.axis
    coverage = summary.effect.coverage
    curve = summary.curve
    row = effect_keys(summary) | summary.values
    row |= {
        "kind": axis.kind,
        "n_rows": coverage.n_rows,
        "n_missing": coverage.n_missing,
        "n_outside": coverage.n_outside,
        "flags": summary.flags,
    }
    if coverage.apart:
        missing = summary.apart(0)
        row |= {
            "missing_effect": float(missing.value),
            "missing_std_error": float(missing.std_error),
        }
    if summary.place is None:
        return row
    return row | {
        "reference": axis.point_text(axis.reference),
        "mua_at": axis.point_text(summary.place),
        "uas_at": axis.at_text,
        "noise_floor": noise_floor(summary.centred, curve.mass),
        "p_nonlinear": summary.tests.p_nonlinear,
        "p_flat": summary.tests.p_flat,
        "overlap": summary.overlap_of(METRICS["mua"]),
        "heterogeneity": heterogeneity(axis, curve.point.spread[0]),
    }


@registered("importance", "The four metrics", optional=LEAN, in_folder=True)
def importance(record: Record) -> pd.DataFrame:
    columns = (
        f"group model feature kind {metric_columns()} reference mua_at uas_at n_rows flags "
        "noise_floor p_flat heterogeneity n_missing n_outside missing_effect missing_std_error "
        "p_flat_adjusted p_nonlinear clear overlap"
    )
    rows = []
    for cell in record.cells:
        own = [Summary.of(cell, effect) for effect in cell.effects]
        adjusted = benjamini_hochberg(np.array([summary.tests.p_flat for summary in own]))
        for summary, p_value in zip(own, adjusted, strict=True):
            rows.append(
                _importance_row(summary)
                | {"p_flat_adjusted": p_value, "clear": is_clear(cell, p_value)}
            )
    return table(record, rows, columns)


@registered("special", "The effects of special codes", optional=LEAN, in_folder=True)
def special(record: Record) -> pd.DataFrame:
    rows = (
        effect_keys(summary) | vars(one) | found._asdict() | {"effect": found.estimate}
        for summary in summaries(record)
        for i, one in enumerate(summary.effect.coverage.apart)
        if one.code is not None
        for found in [summary.apart(i).interval(summary.cell.conf_level)]
    )
    return table(
        record, rows, "group model feature code effect n_rows std_error conf_low conf_high"
    )


@registered("estimates", "Each metric, with its interval", uses=("contrasts",), in_folder=True)
def estimates(record: Record, contrasts: Sequence[Endpoints] = ()) -> pd.DataFrame:
    """Return a row for each metric, or else for each of the contrasts."""
    if contrasts:
        return contrast_estimates(record, contrasts)
    rows = (
        _metric_row(summary, metric)
        for summary in summaries(record)
        for metric in summary.estimates
    )
    columns = f"group model feature metric {INTERVAL} flags df imputed_share overlap at noise_floor"
    return table(record, rows, columns)


def _metric_row(summary: Summary, name: str) -> Row:
    metric = METRICS[name]
    row = effect_keys(summary) | estimate_columns(summary, summary.estimates[name])
    row |= summary.interval(name)._asdict()
    row |= {"metric": name, "flags": summary.flags, "overlap": summary.overlap_of(metric)}
    if summary.place is not None:
        places = {"peak": summary.axis.point_text(summary.place), "at": summary.axis.at_text}
        row["at"] = places.get(str(metric.ends_at))
        if name == "aabsa":
            row["noise_floor"] = noise_floor(summary.centred, summary.curve.mass)
    return row


def metrics_of(record: Record) -> list[str]:
    """Return the metrics that some curve has. The first one leads."""
    present = [name for name, one in METRICS.items() if any(s.has(one) for s in summaries(record))]
    return list(names([leading_metric(record), *present]))


@registered("effects", "Each feature's effect", uses=("group", "contrasts"))
def effects(
    record: Record, group: object = None, contrasts: Sequence[Endpoints] = ()
) -> pd.DataFrame:
    """Return the estimates. Where several groups stand side by side, they are read at one place."""
    frame = estimates(record, contrasts)
    if groups := find_groups(record, group):
        return frame[[own in (None, *groups) for own in frame["group"]]].reset_index(drop=True)
    if contrasts or len(record.groups) < 2 or record.kind == "regions":
        return frame
    keys = frame.columns.intersection(
        ["group", "model", "adjustment", "outcome", "feature", "metric"]
    )
    shared = {
        tuple(row[key] for key in keys): row for row in at_shared_sites(record).to_dict("records")
    }
    rows = [
        row | shared.get(tuple(row[key] for key in keys), {}) for row in frame.to_dict("records")
    ]
    return pd.DataFrame(rows, columns=frame.columns)


@registered("off-curve", "The effects of being missing, and of codes", optional=LEAN)
def off_the_curve(record: Record) -> pd.DataFrame:
    """Return each such effect against the rows' own values, and its `height` on the curve's axis."""
    rows = []
    for summary in summaries(record):
        level = summary.cell.conf_level
        heights = summary.difference(lambda curves: curves.apart + curves.mean)
        lows, highs = heights.ends(heights.margin(level))
        for i, apart in enumerate(summary.effect.coverage.apart):
            interval = summary.apart(i).interval(level)
            is_estimated = (
                apart.measured and summary.cell.role == "debiased" and summary.place is not None
            )
            if np.isfinite(interval.estimate) or is_estimated:
                row = effect_keys(summary) | interval._asdict() | {"code": apart.code or "missing"}
                rows.append(
                    row
                    | {"height": heights.value[i], "height_low": lows[i], "height_high": highs[i]}
                )
    return table(record, rows, f"group model feature code {INTERVAL} height height_low height_high")


def curve_rows(summary: Summary, *, bands: bool = False) -> Iterator[dict[str, Any]]:
    """Yield each point of a curve, with its interval and its band."""
    curve = summary.curve
    dependence = summary.effect.dependence
    support = summary.effect.coverage.support
    uncentred = summary.difference(lambda curves: curves.effect)
    about_mean = curve.of(lambda c: c.centred)
    effect = uncentred.value
    centred = about_mean.value
    half, centred_half = (e.margin(summary.cell.conf_level) for e in (uncentred, about_mean))
    columns = {
        "mass": curve.mass,
        "uncentered": effect,
        "centered": centred,
        "std_error": uncentred.std_error,
        **dict(zip(("conf_low", "conf_high"), uncentred.ends(half), strict=True)),
        "centered_low": centred - centred_half,
        "centered_high": centred + centred_half,
        "spread": curve.point.spread[0],
        "n_rows": np.append(0, support) if summary.axis.numeric else support,
        "partial_dependence": effect * np.nan if dependence is None else dependence,
    }
    if bands:
        whole = band(uncentred, summary.cell.conf_level)
        columns |= dict(zip(("band_low", "band_high"), uncentred.ends(whole), strict=True))
    keys = effect_keys(summary)
    for point in np.flatnonzero(np.isfinite(effect)):
        yield (
            keys | point_keys(summary.axis, int(point)) | {n: v[point] for n, v in columns.items()}
        )


@registered("curves", "The curves", optional=LEAN, in_folder=True)
def curves(record: Record) -> pd.DataFrame:
    columns = (
        "group model feature value level mass uncentered centered std_error conf_low conf_high "
        "centered_low centered_high spread partial_dependence band_low band_high n_rows"
    )
    return table(
        record, (row for s in summaries(record) for row in curve_rows(s, bands=True)), columns
    )


def _fold_rows(summary: Summary) -> Iterator[Row]:
    own = summary.flags & {"constant", "absent"} or frozenset(["missing-fold"])
    if summary.cell.role == "debiased":  # it is never refitted
        return
    training_sets = (summary.effect.paired or summary.curve).folds
    site = summary.site
    values = {
        name: METRICS[name].function(training_sets, site) for name in universal_metrics() if site
    }
    for fold, estimable in enumerate(training_sets.estimable):
        row = effect_keys(summary) | {name: by_fold[fold] for name, by_fold in values.items()}
        yield row | {"fold": fold, "flags": frozenset() if estimable else own}


@registered("folds", "The metrics in each fold", optional=LEAN)
def folds(record: Record) -> pd.DataFrame:
    rows = (row for summary in summaries(record) for row in _fold_rows(summary))
    return table(record, rows, f"group model feature fold {metric_columns()} flags")


def quality_flags(cell: Cell) -> list[str]:
    if cell.scores is None:
        return []
    return (["chance"] if cell.scores.at_chance else []) + (
        ["miscalibrated"] if cell.scores.miscalibrated else []
    )


@registered("performance", "How well each model predicts", optional=LEAN, in_folder=True)
def performance(record: Record) -> pd.DataFrame:
    rows = (
        cell_keys(cell)
        | vars(cell.scores)
        | {
            "n_rows": cell.n_rows,
            "calibration_error": cell.scores.calibration_error,
            "engine": cell.engine,
            "cutoff": np.nan if cell.cutoff is None else cell.cutoff,
            "flags": frozenset(quality_flags(cell)),
        }
        for cell in record.cells
        if cell.scores is not None
    )
    columns = "group model n_rows prevalence auc brier calibration_error engine flags cutoff r_squared rmse"
    return table(record, rows, columns)


@registered("calibration", "Calibration", optional=LEAN)
def calibration(record: Record) -> pd.DataFrame:
    rows = (
        cell_keys(cell) | {"predicted": predicted, "observed": observed, "share": share}
        for cell in record.cells
        if (scores := cell.scores) is not None
        for predicted, observed, share in zip(
            scores.predicted, scores.observed, scores.share, strict=True
        )
    )
    return table(record, rows, "group model predicted observed share")


@registered("problems", "Skipped groups and failed fits")
def problems(record: Record) -> pd.DataFrame:
    rows = [(p.group, p.model, p.fold, p.reason) for p in record.problems]
    return pd.DataFrame(rows, columns=["group", "model", "fold", "reason"])


@registered("regions", "The regions")
def regions(record: Record) -> pd.DataFrame:
    rows = (
        _importance_row(s) | {"rule": str(s.cell.group), "share": s.cell.share}
        for s in summaries(record)
    )
    return table(
        record, rows, "rule share mua aabsa heterogeneity feature reference mua_at n_rows flags"
    )
