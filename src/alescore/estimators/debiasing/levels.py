"""Doubly robust means at a feature's levels.

The regression's mean at a level is right only if the regression is. So its predictions there are first
shifted, on the link's scale, until the level's residuals sum to 0 when each is divided by the row's chance
of that level. The mean is then right if either fit is, as that of Robins, Rotnitzky and Zhao (1994), and
it stays within the outcome's bounds (van der Laan and Rubin, 2006).
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from alescore.base.arrays import Floats, Ints
from alescore.estimators.debiasing.means import Means, MovedFeature
from alescore.estimators.debiasing.overlap import Overlap
from alescore.estimators.debiasing.specification import Specification
from alescore.inference.estimate import error_without_events
from alescore.regression.least_squares import MOST_LEVERAGE
from alescore.regression.links import IDENTITY, LOGIT, Link

_FEW_ROWS = 30
_FEW_CLUSTERS = 10
_LARGEST_SHIFT = 60.0
_KEPT_SHARE = 0.15  # of the correction, at the least


def _shift(link: Link, predictors: Floats, shares: Floats, target: float) -> float:
    """Return what must be added to the linear predictors for their weighted mean outcome to be the target."""
    if link is IDENTITY:
        return float(target - shares @ predictors)

    def excess(shift: float) -> float:
        return float(shares @ link.mean(predictors + shift) - target)

    if excess(-_LARGEST_SHIFT) >= 0:
        return -_LARGEST_SHIFT
    return float(brentq(excess, -_LARGEST_SHIFT, _LARGEST_SHIFT, xtol=1e-13))


@dataclass(frozen=True)
class _Level:
    """The rows at one level, each with its share of their weight over their chance of that level."""

    moved: MovedFeature
    spec: Specification
    rows: Ints
    shares: Floats

    @property
    def outcome(self) -> Floats:
        return self.moved.fit.observations.outcome[self.rows]

    @property
    def one_event(self) -> float:
        """Return what one event would add to the level's mean, which for a class is 1 over Kish's n."""
        exposure = (
            1.0 if self.spec.sample.exposure is None else self.spec.sample.exposure[self.rows]
        )
        return float((self.shares**2 / exposure).sum())

    @property
    def is_separated(self) -> bool:
        """Tell whether it has no events, or only events."""
        if self.moved.fit.link is LOGIT:
            return not np.ptp(self.outcome)
        return self.spec.sample.exposure is not None and not self.outcome.any()

    @property
    def mean_outcome(self) -> float:
        """Return the level's mean. A separated one gets half an event, so that its ratios are finite."""
        mean = float(self.shares @ self.outcome)
        if not self.is_separated:
            return mean
        return abs(
            mean - self.one_event / (1 + self.one_event * (self.spec.sample.exposure is None)) / 2
        )

    def least_error(self) -> float:
        """Return the least error of its mean. Few rows, clusters or events can look exact by luck."""
        fit = self.moved.fit
        observations = fit.observations
        if self.is_separated:
            return error_without_events(self.one_event, rate=self.spec.sample.exposure is not None)
        residuals = observations.outcome - fit.fitted
        variance = 0.0
        if (self.shares**2).sum() > 1 / _FEW_ROWS:
            of_a_row = float(np.average(residuals**2, weights=observations.weights))
            variance = of_a_row * float(self.shares @ self.shares)
        if observations.cluster is not None:
            unit = observations.unit
            n_clusters = len(np.unique(unit[self.rows]))
            if n_clusters < min(_FEW_CLUSTERS, (unit.max() + 1) / 2):
                totals = np.bincount(unit, residuals * observations.weights)
                of_clusters = totals / np.bincount(unit, observations.weights)
                variance = max(variance, float(np.mean(of_clusters**2)) / n_clusters)
        return float(np.sqrt(variance))

    def residual_influence(self, fitted: Floats) -> Floats:
        """Return each row's influence on the level's mean residual, given the shifted predictions.

        The residuals are the regression's leave-out ones, enlarged where a row has so small a chance that
        it decides much of the shift.
        """
        fit = self.moved.fit
        left_out = self.moved.predictor.errors.left_out[self.rows] + fit.fitted[self.rows] - fitted
        variances = fit.link.variance(fitted) + 1e-300
        unit = fit.observations.unit[self.rows]

        def leverages(weights: Floats) -> Floats:
            of_units = np.bincount(unit, weights * variances) / (weights @ variances)
            return np.asarray(of_units[unit].clip(max=MOST_LEVERAGE))

        counted = leverages(fit.observations.weights[self.rows])
        return self.shares * left_out * np.maximum((1 - counted) / (1 - leverages(self.shares)), 1)


def _targeted_means(
    moved: MovedFeature, spec: Specification, levels: Floats, rows: Ints, overlap: Overlap
) -> tuple[Means, Floats]:
    """Return the shifted mean at each level, and the independent error that each must get besides."""
    fit = moved.fit
    scale = moved.predictor.scale
    weights = fit.observations.weights[rows]
    inside = weights * overlap.inside / (weights @ overlap.inside)
    # Each column is shifted and then turned into predictions in place, since it may have a million rows.
    predictions = moved.predictors(rows, levels)

    correction = np.zeros_like(predictions)
    # How each mean moves with each row's linear predictor. The shift takes some of that back.
    slopes = np.zeros_like(predictions)
    per_share = np.zeros(len(levels))
    further_errors = np.zeros(len(levels))
    for number, value in enumerate(levels):
        own = np.flatnonzero(moved.given[rows] == value)
        # A level too rare to have a propensity may lie outside the others' overlap.
        own = own[overlap.inside[own]] if overlap.inside[own].any() else own
        inverse_chances = weights[own] / overlap.chances[own, number]
        level = _Level(moved, spec, rows[own], inverse_chances / inverse_chances.sum())
        column = predictions[:, number]
        column += _shift(fit.link, column[own], level.shares, level.mean_outcome)
        fitted = fit.link.mean(column[own])
        column[:] = scale.mean(column)
        slopes[:, number] = inside * scale.variance(column)

        # The shift is an M-estimate, and the mean moves by `gain` for each unit of the mean residual.
        own_slopes = level.shares * fit.link.variance(fitted)
        gain = slopes[:, number].sum() / (own_slopes.sum() + 1e-300)
        influence = level.residual_influence(fitted)
        correction[own, number] = gain * influence
        slopes[own, number] -= gain * own_slopes
        if spec.sample.cutoff_sensitivity is not None:
            per_share[number] = gain * level.shares @ spec.sample.cutoff_sensitivity[level.rows]

        by_unit = np.bincount(fit.observations.unit[level.rows], influence)
        shortfall = level.least_error() ** 2 - float(by_unit @ by_unit)
        further_errors[number] = gain * math.sqrt(max(shortfall, 0))

    value = inside @ predictions
    untargeted = gradient = moved.gradient(rows, levels, slopes)
    if fit.formula.filler:
        untargeted = moved.gradient(rows, levels, inside[:, None] * scale.variance(predictions))
    deviations = np.subtract(predictions, value, out=predictions)
    if overlap.boundaries:
        shares = weights / (weights @ overlap.inside)
        correction += overlap.boundary_influence(shares[:, None] * deviations, weights)
    sampling = np.multiply(inside[:, None], deviations, out=deviations)
    means = Means(rows, value, gradient, sampling, correction, per_share, untargeted)
    return means, further_errors


def _share_of_correction(statistic_squared: float) -> float:
    """Return the share w of a correction that its penalty leaves, given its squared t statistic.

    It is the fixed point of Fellner and Schall's update for one coefficient, w = w (1 - w) t^2 + a.
    """
    linear = 1 - statistic_squared
    return 2 * _KEPT_SHARE / (linear + math.sqrt(linear**2 + 4 * _KEPT_SHARE * statistic_squared))


def _errors_of_difference(
    moved: MovedFeature, spec: Specification, first: Means, second: Means
) -> Floats:
    """Return a root of the covariance of two estimates' difference, as any x levels."""
    gradient = first.gradient - second.gradient
    (moves, _), hidden = moved.predictor.errors.of(gradient, 0 * gradient)
    for sign, means in ((1, first), (-1, second)):
        assert means.correction is not None
        moves += sign * spec.design.moves(means.rows, means.correction + means.sampling)
    sampling = moves * np.sqrt(spec.design.scheme.multipliers)[:, None]
    return np.vstack([sampling, hidden])


def level_means(
    moved: MovedFeature, spec: Specification, levels: Floats, rows: Ints, overlap: Overlap
) -> tuple[Means, Floats, Floats]:
    """Return the doubly robust mean at each level, with two kinds of independent error.

    `rows` are those at any of the levels, and the means are over those of them that are inside the overlap.
    The first errors are one for each level, which every step that touches it shares. The second are any x
    levels, and are what the correction's penalty may have hidden.
    """
    nothing_hidden = np.empty((0, len(levels)))
    if (
        spec.sample.time is not None
    ):  # a censored row has no residual with which to correct the regression
        means = moved.means(rows[overlap.inside], levels)
        # Half an event gives a log hazard the variance 2.
        has_no_event = [not spec.sample.observed[0, moved.given == level].any() for level in levels]
        return (
            means,
            math.sqrt(2) * moved.predictor.scale.variance(means.value) * has_no_event,
            nothing_hidden,
        )
    robust, of_levels = _targeted_means(moved, spec, levels, rows, overlap)
    if not any(map(np.ptp, overlap.chances.T)) or moved.has_free_product:
        return robust, of_levels, nothing_hidden

    # No product says that the effect varies, so the correction is penalised like the regression's bends.
    average = (moved.given[rows] == levels[:, None]) @ moved.shares(rows)[:, 0]
    alike = replace(overlap, chances=np.broadcast_to(average, overlap.chances.shape))
    plain, plain_errors = _targeted_means(moved, spec, levels, rows, alike)
    errors = _errors_of_difference(moved, spec, robust, plain)
    centring = np.eye(len(levels)) - 1 / len(levels)
    variances = ((errors @ centring) ** 2).sum(axis=0) + 1e-300
    share = _share_of_correction(
        min((((robust.value - plain.value) @ centring) ** 2 / variances).max(), 1e6)
    )
    hidden = math.sqrt(share * (1 - share)) * np.asarray(np.linalg.qr(errors, mode="r"))
    of_levels = share * of_levels + (1 - share) * plain_errors
    return robust.blended(plain, share), of_levels, hidden
