"""One cell from the cells of a group's plausible values or imputations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from alescore.ale.curves import Curves, mean_present
from alescore.ale.scores import Scores
from alescore.inference.curve import CurveEstimate
from alescore.inference.rubin import pooled_curve, pooled_replicates, pooled_scheme
from alescore.results.measures import Measure
from alescore.results.records import Cell, Effect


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
