"""One effect read as numbers and flags. Every table starts here, so they cannot disagree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alescore.ale import shape
from alescore.ale.curves import Curves
from alescore.ale.reading import peak
from alescore.base.arrays import Floats
from alescore.base.flags import Flags
from alescore.base.grid import Axis
from alescore.inference.curve import CurveEstimate, Statistic
from alescore.inference.estimate import Estimate, Interval
from alescore.inference.testing import band, noise_draws, p_flat, p_nonlinear, p_trend
from alescore.results.estimands.metrics import METRICS, Metric, Site, universal_metrics
from alescore.results.estimands.scales import Measure, accumulated_on, margins_on
from alescore.results.records import Cell, Effect, Record


class Tests(NamedTuple):
    """The p-values of "no effect", of "no slope in rank", and of "a straight line"."""

    p_flat: float
    p_trend: float
    p_nonlinear: float


def overlap_flags(share: float) -> Flags:
    return frozenset(["extrapolated"] if share == 0 else ["limited-overlap"] if share < 1 else [])


@dataclass(frozen=True)
class Summary:
    """One feature's effect in one cell."""

    cell: Cell
    effect: Effect
    _intervals: dict[str, Interval] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, cell: Cell, effect: Effect) -> "Summary":
        """Return the summary, which every table of the cell shares so that it is computed once."""
        known: Summary | None = cell.summaries.get(effect.axis.feature)
        if known is None or known.effect is not effect:
            known = cell.summaries[effect.axis.feature] = cls(cell, effect)
        return known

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
        return self.difference(lambda curves: curves.effect + gaps)

    def difference(self, statistic: Statistic) -> Estimate:
        """Return a difference between two of the outcome's means, whose interval stays within its bounds."""
        return replace(self.curve.of(statistic), bound=self.cell.largest_effect)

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
        if metric.ratio:
            ratios = accumulated_on(self.cell, self.effect, "ratio", self.axis.reference)
            return replace(ratios.of(lambda curves: metric.function(curves, site)), log=True)
        if metric.ends_at == "last":  # a line through the curve may pass its bounds
            return self.curve.of(lambda curves: metric.function(curves, site))
        if self.cell.role == "fixed":  # its metrics rest on all the rows, and its bends on a sample
            return self.difference(lambda curves: metric.function(curves.on_chords(), site))
        return self.difference(lambda curves: metric.function(curves, site))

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
        if name not in self._intervals:
            self._intervals[name] = self._interval(name)
        return self._intervals[name]

    def _interval(self, name: str) -> Interval:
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

    @property
    def has_margins(self) -> bool:
        return self.curve.point.has_margins

    def contrasts_on(self, measure: Measure, places: Sequence[float] = ()) -> CurveEstimate:
        """Return the curve whose differences are this measure's contrasts: for a focus, of its margins.

        `places` are the values, or the positions of the levels, at which it is to be read.
        """
        if measure == "hazard-ratio":
            return self.effect.log_hazard or CurveEstimate.exact(Curves.absent(self.axis.size))
        if self.has_margins:
            return margins_on(self.cell, self.effect, measure, places)
        anchor = self.axis.reference
        if places:
            anchor = int(
                np.searchsorted(self.axis.edges, min(places)) if self.axis.numeric else min(places)
            )
        return accumulated_on(self.cell, self.effect, measure, anchor)

    def _tests_of(self, curve: CurveEstimate) -> Tests:
        if self.place is None or not self.cell.tested:
            return Tests(np.nan, np.nan, np.nan)
        # Only a debiased curve is free to bend.
        bends = p_nonlinear(self.axis, curve) if self.cell.role == "debiased" else np.nan
        return Tests(p_flat(self.axis, curve), p_trend(self.axis, curve), bends)

    @cached_property
    def tests(self) -> Tests:
        """Return the tests of the ALE curve."""
        tests = self._tests_of(self.curve)
        if saved := self.effect.saved_tests:
            return tests._replace(p_flat=saved[0], p_nonlinear=saved[1])
        return tests

    def tests_on(self, measure: Measure) -> Tests:
        """Return the tests of the curve that this measure's contrasts are read off."""
        if measure == "difference" and (self.effect.saved_tests or not self.has_margins):
            return self.tests
        return self._tests_of(self.contrasts_on(measure))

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
        if not self.cell.outcome.is_chance:
            return False
        reach = np.abs(change.ends(np.nan_to_num(change.margin(self.cell.conf_level)))).max()
        span = np.nanmax(self.curve.effect) - np.nanmin(self.curve.effect)
        return bool(np.maximum(reach, span) > 1 + 1e-9)

    def overlap_between(self, levels: Sequence[float]) -> float:
        """Return the least share of the rows over which a step between these levels is taken.

        It is 0 for an extrapolation, and NaN for a curve that is not doubly robust.
        """
        shares = np.array(self.effect.coverage.overlap)
        points = sorted(map(int, levels))
        if self.axis.numeric or not len(shares) or not points:
            return np.nan
        if self.axis.chained:
            points = list(range(points[0] + 1, points[-1] + 1))
        return float(shares[points].min(initial=1.0))

    def overlap_of(self, metric: Metric) -> float:
        """Return the same for the steps on which a metric rests."""
        end = {"peak": self.place, "at": self.axis.at}.get(str(metric.ends_at))
        return self.overlap_between(
            range(self.axis.size) if end is None else [self.axis.reference, end]
        )

    def apart(self, position: int) -> Estimate:
        return self.difference(lambda curves: curves.apart[:, position])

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
        of_overlap = overlap_flags(self.overlap_of(METRICS["mua"]))
        return self.setting_flags | of_overlap | {flag for flag in tests if tests[flag]}

    @property
    def setting_flags(self) -> Flags:
        """Return those of the rows and the model, which hold wherever the curve is read."""
        at_chance = self.cell.scores is not None and self.cell.scores.at_chance
        return frozenset([*self.effect.coverage.flags, *(["chance"] if at_chance else [])])


def summaries(record: Record) -> Iterator[Summary]:
    return (Summary.of(cell, effect) for cell in record.cells for effect in cell.effects)
