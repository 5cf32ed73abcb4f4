"""Tests of whole curves, and of many features at once."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from alescore.base.arrays import Bools, Floats
from alescore.base.grid import Axis
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Estimate, jointly

_DRAWS = 4_000
_SHARES_OF_THE_LEVEL = (0.7, 0.18, 0.06, 0.02, 0.02, 0.01, 0.01)  # by the degree of the polynomial
_DEGREES_FOR_A_CONTRAST = 3


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Adjust the p-values that are present; the missing ones are not tests."""
    from scipy.stats import false_discovery_control  # slow to import

    adjusted = p_values.astype(float)
    present = np.isfinite(p_values)
    if present.any():
        adjusted[present] = false_discovery_control(adjusted[present])
    return adjusted


def slope_weights(positions: Floats) -> Floats:
    """Return the contrast that gives a least-squares slope."""
    centred = positions - positions.mean()
    return np.asarray(centred / (centred**2).sum())


def noise_floor(centred: Estimate, shares: Floats) -> float:
    """Return the mean absolute value that noise alone would give a centred curve.

    A normal error of deviation s has the mean absolute value s sqrt(2 / pi).
    """
    terms = shares * centred.std_error
    return float(np.sqrt(2 / np.pi) * np.nansum(terms)) if np.isfinite(terms).any() else np.nan


def _smallest_weighted(contrasts: Estimate, shares: Sequence[float]) -> float:
    """Return the p-value of several tests, each of which spends its share of the level (Bonferroni)."""
    weights = np.array(shares[: len(contrasts.value)])
    return min(1.0, float((contrasts.p_value * weights.sum() / weights).min()))


def p_all_zero(contrasts: Estimate, rank: int) -> float:
    """Return the p-value that some contrasts are all 0. `rank` of them are linearly independent.

    It is Wald's, in Hotelling's form. With too few degrees of freedom for that, it is the largest |t|'s.
    """
    df = float(contrasts.degrees.min())
    if df < _DEGREES_FOR_A_CONTRAST * rank or not contrasts.variance.all():
        return _smallest_weighted(contrasts, [1.0] * len(contrasts.value))
    statistics = contrasts.value / contrasts.std_error
    errors = contrasts.errors / contrasts.std_error
    variances, directions = np.linalg.eigh(errors.T @ errors)
    wald = ((statistics @ directions[:, -rank:]) ** 2 / variances[-rank:].clip(min=1e-12)).sum()
    return float(fdtrc(rank, df - rank + 1, wald * (df - rank + 1) / df / rank))


def _usable(curve: CurveEstimate) -> Bools:
    """Tell which points have rows, and a height in the curve and in all its replicates."""
    return np.asarray(curve.complete & (curve.mass > 0))


def p_flat(axis: Axis, curve: CurveEstimate) -> float:
    """Return the p-value of "the curve is flat".

    For a feature with an order it tests the orthogonal polynomials in mid-rank. The straight line gets 70%
    of the level, and the others share the rest, so that a wave is found too.
    """
    usable = _usable(curve)
    if usable.sum() < 2 or not len(curve.scheme):
        return np.nan
    mass = curve.mass[usable] / curve.mass[usable].sum()
    if axis.kind == "nominal":
        centring = np.eye(len(mass)) - mass[:, None]
        centred = curve.tested(lambda curves: curves.effect[:, usable] @ centring)
        return p_all_zero(centred, len(mass) - 1)
    contrasts = rank_contrasts(mass, len(_SHARES_OF_THE_LEVEL))
    polynomials = curve.tested(lambda curves: curves.effect[:, usable] @ contrasts)
    return _smallest_weighted(polynomials, _SHARES_OF_THE_LEVEL)


def p_nonlinear(axis: Axis, curve: CurveEstimate) -> float:
    """Return the p-value of "the curve is a straight line in x".

    It tests two contrasts, with Bonferroni's correction: the quadratic and the cubic in mid-rank,
    each made orthogonal to a line in x under the masses. A survey has too few degrees for more.
    """
    usable = _usable(curve)
    if not axis.numeric or usable.sum() < 3 or not len(curve.scheme):
        return np.nan
    mass = curve.mass[usable]
    edges = np.array(axis.edges)[usable]
    rank = np.cumsum(mass) - mass / 2 - 0.5
    columns = np.column_stack(
        [np.ones(len(mass)), (edges - edges[0]) / np.ptp(edges), rank**2, rank**3]
    )
    root = np.sqrt(mass)[:, None]
    basis, _ = np.linalg.qr(root * columns[:, : len(mass)])
    bends = curve.tested(lambda curves: curves.effect[:, usable] @ (root * basis[:, 2:]))
    return _smallest_weighted(bends, [1.0, 1.0])


def p_trend(axis: Axis, curve: CurveEstimate) -> float:
    """Return the p-value of the curve's slope in rank, for a feature whose values have an order."""
    known = np.isfinite(curve.mass) & np.isfinite(curve.effect)
    if axis.kind == "nominal" or np.count_nonzero(curve.mass[known]) < 2:
        return np.nan
    weights = slope_contrast(curve.mass[known])
    return float(curve.of(lambda curves: curves.effect[:, known] @ weights).p_value)


def rank_contrasts(mass: Floats, degree: int) -> Floats:
    """Return the polynomials in mid-rank up to a degree, orthogonal under the masses, as columns."""
    rank = np.cumsum(mass) - mass / 2 - 0.5
    root = np.sqrt(mass)[:, None]
    basis, _ = np.linalg.qr(root * np.vander(rank, min(len(mass), degree + 1), increasing=True))
    return np.asarray(root * basis[:, 1:])


def slope_contrast(mass: Floats) -> Floats:
    """Return the curve's linear part in mid-rank, as the effect from its lowest point to its highest."""
    mass = mass / mass.sum()
    rank = np.cumsum(mass) - mass / 2
    centred = rank - mass @ rank
    return np.asarray(mass * centred / (mass @ centred**2) * (rank[-1] - rank[0]))


@functools.lru_cache(64)
def _normal_draws(width: int) -> Floats:
    return np.random.default_rng(0).standard_normal((_DRAWS, width))


@functools.lru_cache(64)
def _scale_draws(df: float) -> Floats:
    return np.sqrt(np.random.default_rng(1).chisquare(df, _DRAWS) / df)


def noise_draws(curve: Estimate) -> Floats:
    """Return seeded draws of the curve's error from its multivariate t, as draws x points."""
    errors = np.nan_to_num(curve.errors)
    variances, directions = np.linalg.eigh(errors.T @ errors)
    # The symmetric root is the same for any replicates that give this covariance.
    root = (directions * np.sqrt(variances.clip(min=0))) @ directions.T
    df = float(curve.degrees[np.isfinite(curve.variance)].min())
    return np.asarray(_normal_draws(len(root)) @ root / _scale_draws(df)[:, None])


def band(curve: Estimate, conf_level: float) -> Floats:
    """Return half the width of a band that holds the whole curve at once.

    Its critical value is a quantile of the largest |t| over the points (the sup-t band of Montiel
    Olea and Plagborg-Moller, 2019).
    """
    error = curve.std_error
    varying = error > 1e-12 * np.nanmax(np.abs(curve.value), initial=0)
    if varying.sum() < 2:
        return curve.margin(conf_level)
    errors = curve.errors[:, varying] / error[varying]
    standardised = replace(curve, value=curve.value[varying], errors=errors)
    critical = np.quantile(np.abs(noise_draws(standardised)).max(axis=1), conf_level)
    return np.asarray(np.maximum(critical * error, curve.margin(conf_level)))


def noise_quantile(centred: Estimate, shares: Floats, conf_level: float) -> float:
    """Return the mean absolute value that a flat curve with these errors stays under, so often."""
    if not np.isfinite(centred.variance).any():
        return np.nan
    sizes = np.abs(noise_draws(centred)) @ np.nan_to_num(shares)
    return float(np.quantile(sizes, conf_level))


class Homogeneity(NamedTuple):
    statistic: float
    df: int
    p_value: float
    i_squared: float


def homogeneity(parts: Sequence[Estimate]) -> Homogeneity:
    """Return Wald's test that the values are equal, referred to F since the variances are estimates.

    Parts that share replicates get Hotelling's form, where those are enough to give covariances.
    Otherwise they count as independent, and get Welch's.
    """
    joint = jointly(parts)
    df = len(parts) - 1
    if df < 1 or not (joint.variance > 0).all():
        return Homogeneity(np.nan, max(df, 0), np.nan, np.nan)
    shared = (joint.ids >= 0).sum() < sum((part.ids >= 0).sum() for part in parts)
    degrees = np.array([float(part.degrees) for part in parts])
    residual = degrees.min() if (joint.ids < 0).any() else min(degrees.sum(), joint.design_df)
    if shared and residual >= 3 * df - 2:
        gaps = np.diff(joint.value)
        errors = np.diff(joint.errors, axis=1)
        wald = float(gaps @ np.linalg.pinv(errors.T @ errors) @ gaps)
        p_value = fdtrc(df, residual - df + 1, wald * (residual - df + 1) / (residual * df))
    else:
        weights = 1 / joint.variance
        wald = float(weights @ (joint.value - np.average(joint.value, weights=weights)) ** 2)
        noise = ((1 - weights / weights.sum()) ** 2 / degrees).sum() / (df * (df + 2))
        p_value = fdtrc(df, 1 / (3 * noise), wald / df / (1 + 2 * (df - 1) * noise))
    return Homogeneity(wald, df, float(p_value), max(0.0, 1 - df / wald) if wald else 0.0)
