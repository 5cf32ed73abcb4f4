"""One effect read as numbers and flags. Every table starts here, so they cannot disagree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alescore.ale import shape
from alescore.ale.reading import peak
from alescore.core.arrays import Floats
from alescore.core.flags import Flags
from alescore.core.grid import Axis
from alescore.estimands.metrics import METRICS, Metric, Site, universal_metrics
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Estimate, Interval
from alescore.inference.testing import band, noise_draws, p_flat, p_nonlinear
from alescore.results.records import Cell, Effect, Record


@dataclass(frozen=True)
class Summary:
    """One feature's effect in one cell."""

    cell: Cell
    effect: Effect

    @property
    def axis(self) -> Axis:
        return self.effect.axis

    @property
    def curve(self) -> CurveEstimate:
        return self.effect.curve

    @cached_property
    def place(self) -> int | None:
        """Return the position of MUA, or None if there is no curve."""
        return peak(self.candidates.value)

    @cached_property
    def candidates(self) -> Estimate:
        """Return the curve at the points where MUA may lie, and NaN at the others."""
        gaps = np.zeros(self.axis.size)
        gaps[list(self.effect.coverage.minor)] = np.nan
        points = self.curve.of(lambda curves: curves.effect + gaps)
        if not (self.axis.kind == "nominal" and self.cell.simultaneous):
            return points
        # A level whose interval passes 100 points would be the largest by its noise alone.
        impossible = np.abs(points.value) + points.margin(self.cell.conf_level) > 1
        others = np.isfinite(points.value) & ~impossible
        if self.cell.outcome.scale == "probability" and impossible.any() and others.sum() > 1:
            gaps[impossible] = np.nan
            return self.curve.of(lambda curves: curves.effect + gaps)
        return points

    @property
    def comparable(self) -> bool:
        """Tell whether it has a curve that may enter a test across groups."""
        return self.place is not None and "small-group" not in self.effect.coverage.flags

    @cached_property
    def site(self) -> Site | None:
        """Return where this curve alone is read, or None if there is no curve."""
        if self.place is None:
            return None
        return Site(self.axis, self.place, self.curve.mass, self.cell.convention)

    def has(self, metric: Metric) -> bool:
        return metric.applies is None or metric.applies(self.cell, self.axis)

    def estimate(self, metric: Metric, site: Site | None) -> Estimate:
        """Return a metric with its errors. It is missing where there is no curve or no site."""
        if site is None or self.place is None:
            return self.curve.of(lambda curves: np.full(len(curves), np.nan))
        return replace(
            self.curve.of(lambda curves: metric.function(curves, site)), log=metric.ratio
        )

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Return every metric that this effect has, at its own site."""
        return {
            name: self.estimate(one, self.site) for name, one in METRICS.items() if self.has(one)
        }

    def noise_sizes(self, metric: Metric, count: int | None = None) -> Floats:
        """Return seeded draws of a size, such as AABSA, for a flat curve with this curve's errors."""
        assert self.site is not None
        point = self.curve.point
        errors = noise_draws(self.curve.of(lambda curves: curves.effect))[:count]
        flat = np.where(np.isnan(point.effect), np.nan, errors)
        return metric.function(replace(point, effect=flat), self.site)

    def in_band(self, estimate: Estimate) -> Interval:
        """Return the interval of a number whose place on the curve was chosen from the data."""
        level = self.cell.conf_level
        plain = estimate.interval(level)
        if not (self.cell.simultaneous and np.isfinite(plain.std_error)):
            return plain
        wider = replace(estimate, errors=estimate.errors * self._band_over_pointwise)
        return wider.interval(level)._replace(std_error=plain.std_error)

    @cached_property
    def _band_over_pointwise(self) -> float:
        level = self.cell.conf_level
        pointwise = self.candidates.margin(level)[self.place]
        return float(band(self.candidates, level)[self.place] / pointwise) if pointwise > 0 else 1.0

    def interval(self, name: str) -> Interval:
        """Return a metric's interval.

        A metric at the curve's largest point takes the band's critical value. A size is positive for
        pure noise, so its lower end allows for what noise alone can give.
        """
        level = self.cell.conf_level
        metric = METRICS[name]
        estimate = self.estimates[name]
        plain = estimate.interval(level)
        if not (self.cell.simultaneous and np.isfinite(plain.std_error)):
            return plain
        if metric.ends_at == "peak":
            return self.in_band(estimate)
        if not metric.signed:
            noise = float(np.quantile(self.noise_sizes(metric), level))
            return plain._replace(conf_low=max(min(plain.conf_low, plain.estimate - noise), 0.0))
        return plain

    @cached_property
    def p_flat(self) -> float:
        """Return the p-value of "no effect". Smoothing would make it too large, so it is left out."""
        if self.place is None or not self.cell.tested:
            return np.nan
        return p_flat(self.axis, self.effect.unsmoothed or self.curve)

    @property
    def p_nonlinear(self) -> float:
        """Return the p-value of "a straight line". Only a debiased curve is free to bend."""
        if self.cell.role != "debiased" or len(self.curve.point.knots) < 3 or self.place is None:
            return np.nan
        return p_nonlinear(self.axis, self.effect.unsmoothed or self.curve)

    @property
    def p_trend(self) -> float:
        """Return the p-value of the curve's slope in rank, for a feature whose values have an order."""
        if self.axis.kind == "nominal" or not self.cell.tested:
            return np.nan
        return float(self.estimate(METRICS["slope"], self.site).p_value)

    @cached_property
    def centred(self) -> Estimate:
        return self.curve.of(lambda curves: curves.centred)

    @property
    def values(self) -> dict[str, float]:
        return {metric: float(self.estimates[metric].value) for metric in universal_metrics()}

    def out_of_bounds(self, change: Estimate) -> bool:
        """Tell whether a change, or its interval, is more than the outcome allows.

        A probability moves by 1 at most, also from the curve's lowest point to its highest.
        """
        if self.cell.outcome.scale != "probability":
            return False
        reach = abs(change.value) + np.nan_to_num(change.margin(self.cell.conf_level))
        span = np.nanmax(self.curve.effect) - np.nanmin(self.curve.effect)
        return bool(np.maximum(reach, span) > 1 + 1e-9)

    def apart(self, position: int) -> Estimate:
        return self.curve.of(lambda curves: curves.apart[:, position])

    def _reverses(self) -> bool:
        """Tell whether the curve turns back, by over two standard errors where there are any."""
        if (ends := shape.reversal(self.axis, self.curve.effect, self.cell.material)) is None:
            return False
        move = self.curve.of(lambda curves: curves.effect[:, ends[1]] - curves.effect[:, ends[0]])
        return not abs(move.value) <= 2 * move.std_error

    @cached_property
    def flags(self) -> Flags:
        if self.place is None:
            return frozenset(self.effect.coverage.flags or ["missing-fold"])
        axis = self.axis
        # A fixed model has folds only if it is a cross-validation.
        fits = self.effect.paired if self.cell.role == "fixed" else None
        at_peak = (fits or self.curve).folds.effect[:, self.place]
        tests = {
            "non-monotone": self._reverses(),
            "tail": shape.heavy_tail(axis, self.curve.effect, self.place, self.cell.material),
            "thin": shape.thin(axis, self.effect.coverage, axis.reference, self.place),
            "unstable-sign": (at_peak > 0).any() and (at_peak < 0).any(),
            "missing-fold": self.estimates["mua"].lacks_a_replicate,
            "out-of-bounds": self.out_of_bounds(self.estimates["mua"]),
        }
        return self.setting_flags | {flag for flag in tests if tests[flag]}

    @property
    def setting_flags(self) -> Flags:
        """Return those of the rows and the model, which hold wherever the curve is read."""
        at_chance = self.cell.scores is not None and self.cell.scores.at_chance
        return frozenset([*self.effect.coverage.flags, *(["chance"] if at_chance else [])])


def summaries(record: Record) -> Iterator[Summary]:
    return (Summary(cell, effect) for cell in record.cells for effect in cell.effects)
