"""Contrasts and predictions: a curve between, or at, values that the caller names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import get_args

import numpy as np

from alescore.base.checking import names, one_of, several
from alescore.base.errors import AlescoreError, unknown
from alescore.base.grid import Axis
from alescore.base.text import as_number, as_text, find, short_number
from alescore.inference.estimate import Interval
from alescore.results.estimands.readings import (
    Reading,
    Readings,
    Statistics,
    read_pooled,
    rise_between,
)
from alescore.results.estimands.scales import Measure, untransformed
from alescore.results.estimands.summary import Summary, summaries
from alescore.results.records import Record

_FEW_VALUES = 8  # a whole number with no wider a range has a row for each value


def _axes_of(record: Record, feature: object) -> list[Axis]:
    if str(feature) not in record.features:
        raise unknown("feature", feature, record.features)
    return [summary.axis for summary in summaries(record) if summary.axis.feature == str(feature)]


def checked_value(record: Record, feature: object, value: object) -> tuple[str, ...]:
    """Return a number, or one or more levels, as the feature's axes spell them."""
    axes = _axes_of(record, feature)
    if not any(axis.numeric and axis.size > 1 for axis in axes):
        levels = names(level for axis in axes for level in axis.levels)
        return names(
            levels[find(one, levels, f"level of {feature!r}:")] for one in several(value) or [value]
        )
    edges = [edge for axis in axes for edge in axis.edges]
    if not min(edges) <= as_number(as_text(value)) <= max(edges):
        raise AlescoreError(
            f"{feature!r} needs numbers from {short_number(min(edges))} to {short_number(max(edges))}, "
            f"the range of its grid; got {value!r}. To widen a trimmed grid, add the values "
            "with `extra_edges`."
        )
    return (as_text(value),)


def check_measure(record: Record, measure: object) -> Measure:
    """Return the measure, if the result's outcome and curves can give it."""
    chosen: Measure = one_of("measure", measure, get_args(Measure))
    if chosen == "difference":
        return chosen
    if chosen == "hazard-ratio" and record.facts.follow_up is None:
        raise AlescoreError("A hazard ratio needs a study with `follow_up`.")
    check_levels(record)
    scale = record.outcome.scale
    if scale in ("log-odds", "score") or (chosen == "odds-ratio" and scale != "probability"):
        raise AlescoreError(
            f"measure={chosen!r} cannot go with an outcome on the scale {scale!r}. Use a difference."
        )
    return chosen


def check_levels(record: Record) -> None:
    """Refuse a result whose curves were saved without their levels."""
    curves = [summary.curve.point for summary in summaries(record)]
    if any(one.estimable[0] and np.isnan(one.level).all() for one in curves):
        raise AlescoreError(
            "This result was saved before alescore 0.3, without its curves' levels, so it has no "
            "predictions or ratios. Run the analysis again."
        )


def places_of(summary: Summary, texts: Sequence[str]) -> list[float]:
    """Return a number as itself, or levels as the positions of those that have rows."""
    axis = summary.axis
    if axis.numeric:
        return [as_number(texts[0])] if axis.size > 1 else []
    present = np.isfinite(summary.curve.effect)
    return [i for i, level in enumerate(axis.levels) if level in texts and present[i]]


def level_reading(summary: Summary, texts: Sequence[str]) -> tuple[Interval, Reading]:
    """Return the risk, or the mean, at a named value, and its reading against the reference.

    For a focus it is the predictive margin, whose interval is made on the logit or the logarithm where the
    outcome is bounded. For any other feature it is the ALE curve, moved to the mean outcome.
    """
    axis = summary.axis
    cell = summary.cell
    places = places_of(summary, texts)
    reference = (
        [axis.edges[axis.reference] if axis.numeric else axis.reference] if axis.size > 1 else []
    )
    rise = rise_between(summary, reference, places, "difference")
    if summary.has_margins:
        level = summary.contrasts_on("difference", places).of(
            lambda curves: read_pooled(axis, curves, places)
        )
    else:
        level = summary.curve.of(lambda curves: read_pooled(axis, curves, places) + curves.baseline)
    if np.isnan(rise.estimate.value):
        level = level.missing()
    estimate, error, low, high = level.interval(cell.conf_level)

    if summary.has_margins and cell.outcome.is_positive and not cell.outcome.is_log_odds:
        measure: Measure = "odds-ratio" if cell.outcome.is_chance else "ratio"
        on_link = summary.contrasts_on(measure, places).of(
            lambda c: read_pooled(axis, c, places, measure)
        )
        ends = np.array(on_link.ends(on_link.margin(cell.conf_level)))
        if np.isfinite([estimate, *ends]).all():
            low, high = untransformed(ends.clip(max=700), measure)
    if cell.outcome.is_chance:
        estimate, low, high = np.clip([estimate, low, high], 0, 1)
    return Interval(estimate, error, low, high), rise


def e_value(risk_ratio: float) -> float:
    """Return R + sqrt(R (R - 1)), of the ratio R or its inverse (VanderWeele and Ding, 2017)."""
    larger = np.maximum(risk_ratio, 1 / risk_ratio)
    return float(larger + np.sqrt(larger * (larger - 1)))


@dataclass(frozen=True)
class Endpoints:
    """A contrast: the curve at `end` against the curve at `start`. Several levels are pooled."""

    feature: str
    start: tuple[str, ...]
    end: tuple[str, ...]
    measure: Measure = "difference"

    @classmethod
    def checked(
        cls, record: Record, feature: object, start: object, end: object, measure: object
    ) -> "Endpoints":
        """Return the caller's contrast, if this result can give it."""
        name = str(feature)
        first = checked_value(record, feature, start)
        second = checked_value(record, feature, end)
        if first != second and (both := set(first) & set(second)):
            raise AlescoreError(f"{min(both)!r} is on both sides of the contrast. Keep it on one.")
        contrast = cls(name, first, second, check_measure(record, measure))

        readings = [contrast.reading(s) for s in summaries(record) if s.axis.feature == name]
        unknown_size = all(np.isnan(reading.estimate.value) for reading in readings)
        if unknown_size and any(
            reading.flags & {"interpolated", "no-ratio"} == {"interpolated"} for reading in readings
        ):
            raise AlescoreError(
                f"This contrast of {feature!r} ends inside a wide bin in which the curve bends, "
                "so its size is not known. Run the analysis again with "
                f"extra_edges={{{name!r}: [{first[0]}, {second[0]}]}}."
            )
        return contrast

    @property
    def ends(self) -> tuple[str, str]:
        return " or ".join(self.start), " or ".join(self.end)

    @property
    def short_ends(self) -> tuple[str, str]:
        """Return a number's two ends, rounded for reading."""
        return short_number(as_number(self.start[0])), short_number(as_number(self.end[0]))

    @property
    def text(self) -> str:
        return " against ".join(reversed(self.ends))

    @property
    def metric(self) -> str:
        """Return what the tables call it."""
        return "contrast" if self.measure == "difference" else self.measure

    def reading(self, summary: Summary) -> Reading:
        """Return the contrast in one cell. A ratio is carried as its logarithm."""
        starts = places_of(summary, self.start)
        ends = places_of(summary, self.end)
        return rise_between(summary, starts, ends, self.measure)


def all_of(contrasts: Sequence[Endpoints]) -> Statistics:
    """Return the contrasts as statistics, for changes, trends and tests."""

    def statistics(cells: Sequence[Summary], deciding: Sequence[Summary]) -> Iterator[Readings]:
        for contrast in contrasts:
            if contrast.feature == cells[0].axis.feature:
                readings = [contrast.reading(summary) for summary in cells]
                yield Readings(contrast.metric, contrast.text, readings, contrast.ends)

    return statistics


def _round_quantiles(summary: Summary, shares: Sequence[float]) -> list[float]:
    """Return round numbers near these quantiles of the rows on a numeric curve."""
    edges = np.array(summary.axis.edges)
    below = (
        np.append(0, np.cumsum(summary.effect.coverage.support)) / summary.effect.coverage.n_rows
    )
    quantiles = np.interp(shares, below, edges)
    spread = np.ptp(np.interp([0.1, 0.9], below, edges)) or np.ptp(edges)
    power = 10.0 ** np.floor(np.log10(spread / 3))
    unit = power * max(step for step in (1, 2, 5) if step * power <= spread / 3 * (1 + 1e-9))
    if not (edges % 1).any():
        unit = max(unit, 1.0)
    rounded = np.round(np.round(quantiles / unit) * unit, 12)
    return [
        float(value)
        for value in np.where(
            (edges[0] <= rounded) & (rounded <= edges[-1]), rounded, np.round(quantiles, 12)
        )
    ]


def usual_reference(record: Record, summary: Summary) -> str:
    """Return the feature's reference. For a number that was given none, it is near the median."""
    axis = summary.axis
    if not axis.numeric:
        return axis.levels[axis.reference]
    if axis.feature in record.facts.reference:
        return as_text(axis.edges[axis.reference])
    return as_text(_round_quantiles(summary, [0.5])[0])


def _round_ends(axis: Axis) -> list[float]:
    """Return round numbers just inside the two ends of a numeric axis."""
    low, high = axis.edges[0], axis.edges[-1]
    unit = 10.0 ** np.floor(np.log10((high - low) / 10))
    if not (np.array(axis.edges) % 1).any():
        unit = max(unit, 1.0)
    ends = np.round([np.ceil(low / unit - 1e-9) * unit, np.floor(high / unit + 1e-9) * unit], 12)
    return list(ends.clip(low, high).tolist())


def usual_contrasts(
    record: Record, summary: Summary, measure: Measure, *, to_the_ends: bool = True
) -> list[Endpoints]:
    """Return each level against the reference; of a number, its `extra_edges` or round quantiles.

    The quantiles are joined by the ends of the range, where an effect may be the only clear one.
    """
    axis = summary.axis
    if summary.place is None:
        return []
    reference = usual_reference(record, summary)
    values = [
        level for level, n in zip(axis.levels, summary.effect.coverage.support, strict=False) if n
    ]
    if axis.numeric:
        usual = _round_quantiles(summary, [0.1, 0.25, 0.5, 0.75, 0.9])
        if to_the_ends:
            usual += _round_ends(axis)
        if (
            to_the_ends
            and np.ptp(axis.edges) <= _FEW_VALUES
            and not (np.array(axis.edges) % 1).any()
        ):
            usual = np.arange(axis.edges[0], axis.edges[-1] + 1).tolist()
        chosen = record.facts.extra_edges.get(axis.feature)
        values = list(names(map(as_text, sorted(chosen or usual))))
    return [
        Endpoints(axis.feature, (reference,), (value,), measure)
        for value in values
        if value != reference
    ]


def plainest_contrast(summary: Summary) -> Endpoints | None:
    """Return the contrast with the largest t statistic among a few, if its interval leaves out no effect.

    For a number they are the spans about its middle edge, and from there to each edge. For levels they are
    all the pairs.
    """
    axis = summary.axis
    points = np.flatnonzero(summary.curve.complete)
    pairs = list(combinations(np.setdiff1d(points, summary.effect.coverage.minor).tolist(), 2))
    if axis.numeric and len(points):
        middle = points[len(points) // 2]
        pairs = [pair for pair in pairs if sum(pair) == axis.size - 1 or middle in pair]
    if not pairs:
        return None
    start, end = np.array(pairs).T
    measure: Measure = "ratio" if summary.cell.outcome.counts else "difference"
    rises = summary.contrasts_on(measure).of(lambda c: c.effect[:, end] - c.effect[:, start])
    p_values = np.nan_to_num(rises.p_value, nan=1.0)
    best = int(np.argmin(p_values))
    if p_values[best] >= 1 - summary.cell.conf_level:
        return None
    texts = [
        as_text(axis.edges[point]) if axis.numeric else axis.levels[point] for point in pairs[best]
    ]
    return Endpoints(axis.feature, (texts[0],), (texts[1],), measure)
