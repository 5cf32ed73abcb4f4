"""Tests of whole curves, and of many features at once."""

import numpy as np

from alescore.core.arrays import Floats
from alescore.core.grid import Axis
from alescore.inference.curve import CurveEstimate


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Adjust the p-values that are present; the missing ones are not tests."""
    from scipy.stats import false_discovery_control  # slow to import

    adjusted, present = p_values.astype(float), np.isfinite(p_values)
    if present.any():
        adjusted[present] = false_discovery_control(adjusted[present])
    return adjusted


def slope_weights(positions: Floats) -> Floats:
    """The contrast that gives a least-squares slope."""
    centred = positions - positions.mean()
    return np.asarray(centred / (centred**2).sum())


def noise_floor(curve: CurveEstimate) -> float:
    """The AABSA that noise alone would give."""
    terms = curve.mass * curve.of(lambda curves: curves.centred).std_error
    return float(np.sqrt(2 / np.pi) * np.nansum(terms)) if np.isfinite(terms).any() else np.nan


def p_flat(axis: Axis, curve: CurveEstimate) -> float:
    """The p-value of "the curve is flat", over the points that every replicate has."""
    usable = curve.complete & (curve.mass > 0)
    if usable.sum() < 2 or not len(curve.scheme):
        return np.nan
    if axis.kind == "nominal":
        found = curve.tested(lambda curves: curves.centred[:, usable])
    else:
        contrasts = _rank_contrasts(curve.mass[usable])
        found = curve.tested(lambda curves: curves.effect[:, usable] @ contrasts)
    return min(1.0, float(found.p_value.min()) * len(found.value))


def _rank_contrasts(mass: Floats) -> Floats:
    """Linear and quadratic polynomials in mid-rank, orthogonal under the masses, as columns."""
    rank = np.cumsum(mass) - mass / 2
    root = np.sqrt(mass)[:, None]
    basis, _ = np.linalg.qr(root * np.vander(rank, min(len(mass), 3), increasing=True))
    return np.asarray(root * basis[:, 1:])
