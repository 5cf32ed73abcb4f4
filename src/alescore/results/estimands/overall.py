"""All the groups together: the mean of their curves, weighted by their rows."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import fields, replace

import numpy as np

from alescore.ale.curves import Curves
from alescore.base.arrays import Floats
from alescore.base.coverage import Apart, Coverage
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.results.estimands.summary import Summary
from alescore.results.records import Cell, Effect, Record

_SHARES = ("mass", "centring")
_AVERAGED = [field.name for field in fields(Curves) if field.name not in ("nodes", "spread")]


def _mean_scheme(curves: Sequence[CurveEstimate]) -> Scheme:
    """Return a scheme with every group's replicates. Those that groups share keep their covariance."""
    if not all(len(curve.scheme) for curve in curves):
        return Scheme.none()
    ids = np.unique(np.concatenate([curve.scheme.ids for curve in curves]))
    multipliers = np.zeros(len(ids))
    for curve in curves:
        np.maximum.at(multipliers, np.searchsorted(ids, curve.scheme.ids), curve.scheme.multipliers)
    design_df = max(curve.scheme.design_df for curve in curves)
    return Scheme(
        ids, multipliers, min(sum(curve.scheme.df for curve in curves), design_df), design_df
    )


def _mean_array(
    curves: Sequence[CurveEstimate], weights: Floats, scheme: Scheme, name: str
) -> tuple[Floats, Floats]:
    """Return one array of the mean curve, and of its replicates. A point is the mean where it is known."""
    points = np.array([getattr(curve.point, name)[0] for curve in curves])
    known = np.isfinite(points)
    shares = weights[:, None] * (known | (name in _SHARES))
    shares /= shares.sum(axis=0).clip(min=1e-300)
    mean = np.where(known.any(axis=0), (shares * np.nan_to_num(points)).sum(axis=0), np.nan)

    replicates = np.tile(mean, (len(scheme), 1))
    for curve, point, share in zip(curves, points, shares, strict=True) if len(scheme) else ():
        errors = curve.scheme.estimate(point, getattr(curve.replicates, name)).errors
        rows = np.searchsorted(scheme.ids, curve.scheme.ids)
        moves = np.where(np.isfinite(point), share * errors, 0.0)
        replicates[rows] += moves / np.sqrt(scheme.multipliers[rows, None]).clip(min=1e-300)
    return mean[None], replicates


def _mean_curve(curves: Sequence[CurveEstimate], weights: Floats) -> CurveEstimate:
    first = curves[0].point
    if any(
        c.point.nodes != first.nodes or c.point.has_margins != first.has_margins for c in curves
    ):
        curves = [
            replace(c, point=c.point.on_chords(), replicates=c.replicates.on_chords())
            for c in curves
        ]
    scheme = _mean_scheme(curves)
    arrays = {name: _mean_array(curves, weights, scheme, name) for name in _AVERAGED}
    point = replace(curves[0].point, spread=first.spread * np.nan)
    replicates = replace(point, spread=np.empty((len(scheme), 0)))
    for name, (mean, of_replicates) in arrays.items():
        point = replace(point, **{name: mean})  # type: ignore[arg-type]
        replicates = replace(replicates, **{name: of_replicates})  # type: ignore[arg-type]
    return CurveEstimate(point, replicates, scheme)


def _total_coverage(coverages: Sequence[Coverage], weights: Floats) -> Coverage:
    flags = Counter(flag for coverage in coverages for flag in coverage.flags)
    apart = [
        Apart(
            codes[0].code,
            sum(code.n_rows for code in codes),
            weights @ [code.share for code in codes],
        )
        for codes in zip(*(coverage.apart for coverage in coverages), strict=True)
    ]
    overlap = np.empty(0)
    if len({len(coverage.overlap) for coverage in coverages}) == 1:
        by_group = np.array([coverage.overlap for coverage in coverages])
        overlap = np.where((by_group == 1).all(axis=0), 1.0, weights @ by_group)
    return Coverage(
        support=np.sum([coverage.support for coverage in coverages], axis=0),
        n_missing=sum(coverage.n_missing for coverage in coverages),
        n_outside=sum(coverage.n_outside for coverage in coverages),
        flags=tuple(flag for flag, count in flags.items() if 2 * count > len(coverages)),
        apart=tuple(apart),
        few_clusters=tuple(
            set.intersection(*(set(coverage.few_clusters) for coverage in coverages))
        ),
        minor=tuple(set.intersection(*(set(coverage.minor) for coverage in coverages))),
        events=tuple(np.sum([coverage.events for coverage in coverages], axis=0).tolist()),
        person_time=tuple(
            np.atleast_1d(np.sum([one.person_time for one in coverages], axis=0)).tolist()
        ),
        overlap=tuple(overlap.tolist()),
    )


def _mean_effect(groups: Sequence[Summary]) -> Effect:
    """Return one feature's effect over the groups that have it on the grid that they share."""
    usable = [s for s in groups if s.comparable and s.effect.coverage.on_shared_grid]
    if not usable:
        effect = groups[-1].effect
        curve = CurveEstimate.exact(Curves.absent(effect.axis.size, len(effect.coverage.apart)))
        return Effect(effect.axis, curve, effect.coverage)
    usable = [summary for summary in usable if summary.axis == usable[0].axis]
    weights = np.array(
        [summary.cell.weight or summary.cell.n_rows for summary in usable], dtype=float
    )
    weights /= weights.sum()
    curve = _mean_curve([summary.curve for summary in usable], weights)
    coverage = _total_coverage([summary.effect.coverage for summary in usable], weights)
    hazards = [summary.effect.log_hazard for summary in usable if summary.effect.log_hazard]
    return Effect(
        usable[0].axis,
        curve,
        coverage,
        log_hazard=_mean_curve(hazards, weights) if hazards else None,
    )


def _mean_cells(cells: Sequence[Cell]) -> tuple[Cell, ...]:
    series: dict[Hashable, list[Cell]] = {}
    for cell in cells:
        series.setdefault((cell.model, cell.outcome, cell.adjustment, cell.subgroup), []).append(
            cell
        )
    means = []
    for groups in series.values():
        by_feature: dict[str, list[Summary]] = {}
        for cell in groups:
            for effect in cell.effects:
                by_feature.setdefault(effect.axis.feature, []).append(Summary.of(cell, effect))
        events = [cell.n_events for cell in groups if cell.n_events is not None]
        mean = replace(
            groups[-1],
            group=None,
            effects=tuple(map(_mean_effect, by_feature.values())),
            n_rows=sum(cell.n_rows for cell in groups),
            n_events=sum(events) if events else None,
            person_time=sum(cell.person_time or 0 for cell in groups) or None,
            inputs=tuple(dict.fromkeys(name for cell in groups for name in cell.inputs)),
            largest_effect=max(cell.largest_effect for cell in groups),
        )
        means.append(mean.without_extras())
    return tuple(means)


def overall_record(record: Record) -> Record:
    """Return the record of all the groups together. It has curves, and nothing that belongs to one fit."""
    return replace(
        record, cells=_mean_cells(record.cells), subgroups=_mean_cells(record.subgroups), by=()
    )
