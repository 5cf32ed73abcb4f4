"""Statistics that are read at the same place in several cells, so that they can be compared."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alescore.ale import shape
from alescore.ale.curves import Curves
from alescore.ale.reading import peak, read_at
from alescore.base.arrays import Floats
from alescore.base.flags import Flags
from alescore.base.grid import Axis
from alescore.inference.estimate import Estimate
from alescore.results.estimands.metrics import METRICS, Metric, Site
from alescore.results.estimands.scales import Measure, transformed, untransformed
from alescore.results.estimands.summary import Summary, overlap_flags

_NOISE_DRAWS = 200
_NOISE_IDS = 1 << 60  # of errors that no other estimate shares


class Reading(NamedTuple):
    """One statistic in one cell. `overlap` is the share of the rows among which it holds."""

    estimate: Estimate
    flags: Flags
    overlap: float = np.nan


class Readings(NamedTuple):
    """One statistic in each of several cells."""

    metric: str
    at: str | None
    readings: list[Reading]
    ends: tuple[str | None, str | None] = (None, None)  # of a contrast


# From one feature's summaries in several cells, and those of them that decide where to read.
Statistics = Callable[[Sequence[Summary], Sequence[Summary]], Iterator[Readings]]


def _mean_curve(cells: Sequence[Summary]) -> Floats:
    """Return the cells' mean curve, in which the groups of a study count by their precision.

    Such a mean is uncorrelated with the groups' differences, so testing them where it is largest is fair.
    In a plain mean, a small group's noise would choose the place and then pass for a change.
    """
    curves = np.array([summary.curve.effect for summary in cells])
    weights = np.ones_like(curves)
    for own, summary in zip(weights, cells, strict=True):
        coverage = summary.effect.coverage
        if summary.cell.simultaneous and summary.axis.numeric:
            own *= max(coverage.n_rows, 1)
        elif summary.cell.simultaneous and len(coverage.support):
            rows = np.maximum(coverage.support, 1)
            own /= 1 / rows + 1 / rows[summary.axis.reference]
    return np.asarray(np.average(curves, axis=0, weights=weights))


def shared_place(cells: Sequence[Summary]) -> int | None:
    """Return where the cells' mean curve is largest, if possible at a place that every replicate has."""
    if not (all(s.axis == cells[0].axis for s in cells) and cells[0].axis.size > 1):
        return None
    mean = _mean_curve(cells)
    mean[cells[0].axis.reference] = np.nan
    wanted = [np.all([summary.curve.complete for summary in cells], axis=0)]
    if cells[0].axis.kind == "nominal":  # or the most extreme would be some tiny level
        wanted.append(np.min([s.effect.coverage.support for s in cells], axis=0) >= shape.THIN_ROWS)
        wanted += [np.isfinite(s.candidates.value) for s in cells if s.cell.simultaneous]
    for places in wanted:
        mean = np.where(places, mean, np.nan) if np.isfinite(mean[places]).any() else mean
    return peak(mean)


def rise_between(
    summary: Summary, starts: Sequence[float], ends: Sequence[float], measure: Measure | None = None
) -> Reading:
    """Return the rise between two values, or two sets of levels' positions.

    It is that of the ALE curve, or with a `measure` that of its contrasts. A ratio is its logarithm.
    """
    axis = summary.axis
    coverage = summary.effect.coverage
    points = [*starts, *ends]
    places = np.searchsorted(axis.edges, points) if axis.numeric else np.array(points, dtype=int)
    curve = summary.curve
    if measure is not None:
        curve = summary.contrasts_on(measure, points)
    scale = measure or "difference"
    pooling: Measure = (
        "difference" if scale == "hazard-ratio" else scale
    )  # levels pool their log hazards
    rise = curve.of(
        lambda curves: (
            read_pooled(axis, curves, ends, pooling) - read_pooled(axis, curves, starts, pooling)
        )
    )
    if scale == "difference":
        rise = replace(rise, bound=summary.cell.largest_effect)
        if np.isnan(rise.value):
            return Reading(rise, frozenset(coverage.flags or ["absent"]))
    else:
        rise = replace(rise, log=True)
        if np.isnan(rise.value) or summary.cell.n_events == 0:
            difference = rise_between(summary, starts, ends, "difference")
            has_curve = np.isfinite(difference.estimate.value)
            return Reading(
                rise.missing(), difference.flags | ({"no-ratio"} if has_curve else set())
            )

    # A learner's curve is known only at its edges, unless it is in focus.
    on_chords = axis.numeric and not (summary.curve.point.nodes or summary.cell.role == "debiased")
    if on_chords and any(
        shape.chord_misleads(axis, summary.curve.effect, point, summary.cell.material)
        for point in points
    ):
        return Reading(rise.missing(), summary.setting_flags | {"interpolated"})
    tests = {
        "thin": shape.thin(axis, coverage, *map(int, places)),
        "missing-fold": rise.lacks_a_replicate,
        "interpolated": on_chords and any(shape.in_wide_bin(axis.edges, x) for x in points),
        "out-of-bounds": scale == "difference" and summary.out_of_bounds(rise),
    }
    overlap = summary.overlap_between(points)
    if measure not in (None, "hazard-ratio") and summary.has_margins and np.isfinite(overlap):
        overlap = coverage.overlap[-1]
    flags = summary.setting_flags | overlap_flags(overlap) | {flag for flag in tests if tests[flag]}
    return Reading(rise, flags, overlap)


def read_pooled(
    axis: Axis, curves: Curves, places: Sequence[float], measure: Measure = "difference"
) -> Floats:
    """Return each curve at one place, or at several levels whose means are pooled by their shares."""
    if len(places) < 2:
        return read_at(axis, curves, places[0] if places else None)
    mass, effect = (part[:, list(map(int, places))] for part in (curves.centring, curves.effect))
    level = np.zeros((len(curves), 1)) if measure == "difference" else curves.level
    means = untransformed(effect + level, measure)
    total = np.nansum(mass, axis=1)
    pooled = (np.nan_to_num(mass) * np.where(np.isnan(mass), 0, means)).sum(axis=1)
    return np.asarray(
        transformed(pooled / np.where(total > 0, total, np.nan), measure) - level[:, 0]
    )


def at_place(summary: Summary, place: int) -> Reading:
    """Return the curve at a point that several cells share, with the flags of that point."""
    axis = summary.axis
    ends = (
        (axis.edges[axis.reference], axis.edges[place]) if axis.numeric else (axis.reference, place)
    )
    reading = rise_between(summary, ends[:1], ends[1:])
    # The cell's own peak may lie elsewhere, so its flags about that peak do not apply.
    own = summary.flags - {"thin", "missing-fold", "unstable-sign", "out-of-bounds"}
    own -= {"limited-overlap", "extrapolated"}
    return reading._replace(flags=reading.flags | own)


def _allowing_for_noise(
    metric: Metric, cells: Sequence[Summary], estimates: Sequence[Estimate]
) -> list[Estimate]:
    """Return sizes whose errors include how much more noise each has than the least noisy.

    Noise adds to a size, so that of a small group would otherwise pass for a change.
    """
    if not all(
        s.cell.simultaneous and np.isfinite(e.variance)
        for s, e in zip(cells, estimates, strict=True)
    ):
        return list(estimates)
    floors = np.array([summary.noise_sizes(metric, _NOISE_DRAWS).mean() for summary in cells])
    return [
        replace(one, errors=np.append(one.errors, excess), ids=np.append(one.ids, _NOISE_IDS + i))
        for i, (one, excess) in enumerate(zip(estimates, floors - floors.min(), strict=True))
    ]


def every_metric(cells: Sequence[Summary], deciding: Sequence[Summary]) -> Iterator[Readings]:
    """Yield each metric in all the cells, read at the site that the `deciding` ones share."""
    axis = cells[0].axis
    place = shared_place(deciding)
    shared = None
    if place is not None and all(summary.axis == axis for summary in cells):
        mass = np.mean([summary.curve.mass for summary in deciding], axis=0)
        shared = Site(axis, place, mass, cells[0].cell.convention)

    for metric in METRICS.values():
        if not all(summary.has(metric) for summary in cells):
            continue
        at = None
        if metric.ends_at == "peak":
            # Two groups' own peaks may lie anywhere, so without a shared one there is no number.
            at = None if place is None else axis.point_text(place)
            sites = [shared] * len(cells)
            flags = [s.flags if place is None else at_place(s, place).flags for s in cells]
            ends = [] if place is None else [axis.reference, place]
            overlaps = [summary.overlap_between(ends) for summary in cells]
        else:
            if metric.ends_at == "at" and axis.size > 1 and all(s.axis == axis for s in cells):
                at = axis.at_text
            sites = [shared or summary.site for summary in cells]
            flags = [summary.flags for summary in cells]
            overlaps = [summary.overlap_of(metric) for summary in cells]
        estimates = [one.estimate(metric, site) for one, site in zip(cells, sites, strict=True)]
        if not metric.signed:
            estimates = _allowing_for_noise(metric, cells, estimates)
        yield Readings(metric.name, at, list(map(Reading, estimates, flags, overlaps)))
