"""What every estimator's cells go through: Rubin's rules, withholding, and the weights of families."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from alescore.ale.curves import Curves, mean_present
from alescore.ale.scores import Scores
from alescore.ale.steps import level_of
from alescore.base.arrays import Ints
from alescore.data.table import Table
from alescore.inference.curve import CurveEstimate, pooled_curve, pooled_replicates, pooled_scheme
from alescore.results.estimands.ranking import has_importance, point_values
from alescore.results.estimands.summary import Summary
from alescore.results.records import Cell, Effect, Measure
from alescore.samples.sample import Sample


def _curve(copies: Sequence[CurveEstimate | None]) -> CurveEstimate | None:
    present = [copy for copy in copies if copy]
    if len(present) < len(copies):
        return None
    points = [copy.point for copy in present]
    if (
        len({(point.nodes, point.margins.shape) for point in points}) > 1
    ):  # some copy lacks the feature
        return CurveEstimate.exact(Curves.absent(points[0].mass.size, points[0].apart.size))
    if not all(len(copy.scheme) for copy in present):
        # The variance between the copies alone would pass for the whole.
        return CurveEstimate.exact(Curves.stack(points).pooled())
    return pooled_curve(present)


def _effect(copies: Sequence[Effect]) -> Effect:
    first = copies[0]
    dependence = [e.dependence for e in copies if e.dependence is not None]
    overlaps = [effect.coverage.overlap for effect in copies if effect.coverage.overlap]
    coverage = replace(
        first.coverage.flagged(*(flag for e in copies for flag in e.coverage.flags)),
        support=np.mean([e.coverage.support for e in copies], axis=0),
        events=tuple(np.mean([e.coverage.events for e in copies], axis=0).tolist()),
        overlap=tuple(np.mean(overlaps, axis=0).tolist()) if overlaps else (),
    )
    return Effect(
        first.axis,
        _curve([e.curve for e in copies]) or first.curve,
        coverage,
        mean_present(np.array(dependence)) if dependence else None,
        own=_curve([e.own for e in copies]),
        paired=_curve([e.paired for e in copies]),
    )


def _measures(copies: Sequence[Cell]) -> Iterator[Measure]:
    keyed = [{m.key: m for m in cell.measures} for cell in copies]
    for key in (key for key in keyed[0] if all(key in own for own in keyed)):
        values = np.array([own[key].value for own in keyed])
        replicates = pooled_replicates(
            list(values), [own[key].replicates for own in keyed], values.mean()
        )
        if not len(copies[0].scheme):
            replicates *= np.nan
        yield replace(keyed[0][key], value=float(values.mean()), replicates=replicates)


def _scores(copies: Sequence[Cell]) -> Scores | None:
    """Return each score's mean. The calibration curve is the first copy's."""
    if not (scores := [cell.scores for cell in copies if cell.scores]):
        return None
    kinds = ("prevalence", "auc", "brier", "r_squared", "rmse")
    means: dict[str, Any] = {
        name: float(np.mean([getattr(one, name) for one in scores])) for name in kinds
    }
    return replace(scores[0], **means)


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def pooled_cell(copies: Sequence[Cell]) -> Cell:
    if len(copies) == 1:
        return copies[0]
    return replace(
        copies[0],
        effects=tuple(map(_effect, zip(*(cell.effects for cell in copies), strict=True))),
        n_rows=round(np.mean([cell.n_rows for cell in copies])),
        scores=_scores(copies),
        measures=tuple(_measures(copies)),
        scheme=pooled_scheme([cell.scheme for cell in copies]),
        cutoff=_mean([cell.cutoff for cell in copies]),
        n_events=_mean([cell.n_events for cell in copies]),
        r_squared=_mean([cell.r_squared for cell in copies]),
    )


def _is_impossible(summary: Summary, outcome_range: float) -> bool:
    """Tell whether MUA clearly passes the outcome's whole range, or its error is half that range."""
    if summary.place is None:
        return False
    mua = summary.estimates["mua"]
    error = np.nan_to_num(mua.std_error)
    return bool(abs(mua.value) - 2 * error > 1.25 * outcome_range or error > outcome_range / 2)


def _withheld(effect: Effect) -> Effect:
    absent = CurveEstimate.exact(Curves.absent(effect.axis.size, len(effect.coverage.apart)))
    coverage = effect.coverage.flagged("out-of-bounds")
    return Effect(effect.axis, absent, coverage, own=absent if effect.own else None)


def without_impossible_effects(cell: Cell, outcome_range: float) -> Cell:
    """Return the cell without the curves that a regression has sent out of bounds.

    That happens where other features all but determine one. Other models' predictions stay within
    the outcome's range, so their curves are what those models really do.
    """
    if (
        cell.outcome.is_log_odds
        or not (cell.role == "debiased" or cell.linear)
        or not outcome_range
    ):
        return cell
    effects = (
        _withheld(effect) if _is_impossible(Summary(cell, effect), outcome_range) else effect
        for effect in cell.effects
    )
    return replace(cell, effects=tuple(effects))


def _row_weights(effect: Effect, table: Table, rows: Ints) -> sparse.csr_array:
    """Return, as rows x (points, then codes), the weights that read the effect at each row."""
    axis = effect.axis
    column = table.column(axis.feature)
    values = table.values(axis.feature, rows)
    upper_share = np.zeros(len(rows))
    if axis.numeric and axis.size > 1:
        position = np.interp(values, axis.edges, np.arange(axis.size))
        point = np.where(np.isnan(position), -1, np.floor(position).clip(max=axis.size - 2)).astype(
            int
        )
        upper_share = np.nan_to_num(position - point)
    else:
        point = (
            level_of(column.stored(axis.levels), values) if axis.levels else np.full(len(rows), -1)
        )
    given = table.as_given(axis.feature, rows)
    for number, one in enumerate(effect.coverage.apart):
        point[np.isnan(given) if one.code is None else given == column.stored([one.code])[0]] = (
            axis.size + number
        )

    placed = np.flatnonzero(point >= 0)
    entries = np.concatenate([1 - upper_share[placed], upper_share[placed]])
    upper = point[placed] + (upper_share[placed] > 0)
    shape = len(rows), axis.size + len(effect.coverage.apart)
    return sparse.csr_array((entries, (np.tile(placed, 2), np.append(point[placed], upper))), shape)


def with_family_weights(
    cell: Cell, table: Table, sample: Sample, families: Mapping[str, Sequence[str]]
) -> Cell:
    """Return the cell with each family member's weights, and the error from the sampling of the rows.

    A family's importance is the mean of |t|, where t is the sum of its members' centred curves in a row.
    With the sign of t held, that is linear in each curve, and those linear weights are what is kept.
    """
    if not families:
        return cell
    rows = sample.rows
    cluster = sample.cluster
    shares = sample.weights_or_ones / sample.weights_or_ones.sum()
    effects = {effect.axis.feature: effect for effect in cell.effects}
    errors = []
    for family, members in families.items():
        known = [
            name
            for name in members
            if name in effects and has_importance(Summary(cell, effects[name]))
        ]
        readers = {name: _row_weights(effects[name], table, rows) for name in known}
        total = np.zeros(len(rows))
        for name, reader in readers.items():
            total += reader @ point_values(effects[name].curve.point)[0]
        sign = np.sign(total - shares @ total)
        distances = (total - shares @ total) * (sign - shares @ sign)
        influence = shares * (distances - shares @ distances)
        by_unit = (
            influence
            if cluster is None
            else np.bincount(np.unique(cluster, return_inverse=True)[1], influence)
        )
        errors.append((family, float(np.linalg.norm(by_unit))))
        for name, reader in readers.items():
            effects[name] = replace(
                effects[name], family_weights=(shares * (sign - shares @ sign)) @ reader
            )
    return replace(cell, effects=tuple(effects.values()), family_errors=tuple(errors))
