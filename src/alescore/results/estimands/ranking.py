"""Importance over all rows: the mean absolute centred effect, with missing values and codes."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from alescore.ale.curves import Curves
from alescore.base.arrays import Floats
from alescore.inference.testing import noise_floor, noise_quantile
from alescore.results.estimands.summary import Summary


def point_values(curves: Curves) -> Floats:
    """Return each curve's centred points, and then its codes. What is not known lies at the mean."""
    lacks_a_curve = ~curves.estimable[:, None]
    return np.hstack(
        [np.where(lacks_a_curve, 0.0, np.nan_to_num(curves.centred)), np.nan_to_num(curves.apart)]
    )


def _shares(summary: Summary, curves: Curves) -> Floats:
    """Return the share of all rows at each point and code. Trimmed tails go with the curve."""
    known = np.isfinite(summary.curve.point.apart[0])
    apart = np.array([one.share for one in summary.effect.coverage.apart]) * known
    mass = np.nan_to_num(curves.mass)
    mass[~mass.any(axis=1), :1] = 1.0  # a constant is one point
    return np.hstack([mass * (1 - apart.sum()), np.tile(apart, (len(curves), 1))])


def _centred_over_all_rows(summary: Summary, curves: Curves) -> Floats:
    values = point_values(curves)
    return np.asarray(values - (_shares(summary, curves) * values).sum(axis=1, keepdims=True))


class Importance(NamedTuple):
    importance: float
    conf_low: float
    conf_high: float


def _corrected(size: float, *, margin: float, floor: float, noise: float) -> Importance:
    """Return an importance without the part that noise adds, with its interval.

    `floor` is the importance that noise alone gives on average, and `noise` one that it rarely passes.
    """
    if not np.isfinite(margin):
        return Importance(size, np.nan, np.nan)
    corrected = float(np.sqrt(max(0.0, size**2 - floor**2)))
    return Importance(corrected, max(0.0, min(corrected, size - max(margin, noise))), size + margin)


def _noise(summary: Summary) -> tuple[float, float]:
    """Return the importance that noise alone gives a feature: on average, and at the most."""
    centred = summary.curve.of(partial(_centred_over_all_rows, summary))
    shares = _shares(summary, summary.curve.point)[0]
    if not summary.cell.simultaneous:  # a fixed model's curve is no estimate of a flat one
        return 0.0, 0.0
    return noise_floor(centred, shares), noise_quantile(centred, shares, summary.cell.conf_level)


def has_importance(summary: Summary) -> bool:
    """Tell whether a feature has a curve, or has one value and acts by being missing."""
    acts_apart = bool(np.isfinite(summary.curve.point.apart).any())
    return summary.place is not None or (acts_apart and "constant" in summary.effect.coverage.flags)


def importance_of(summary: Summary) -> Importance:
    """Return a feature's importance."""
    if not has_importance(summary):
        return Importance(np.nan, np.nan, np.nan)
    size = summary.curve.of(
        lambda curves: (
            _shares(summary, curves) * np.abs(_centred_over_all_rows(summary, curves))
        ).sum(axis=1)
    )
    floor, noise = _noise(summary)
    return _corrected(
        float(size.value),
        margin=float(size.margin(summary.cell.conf_level)),
        floor=floor,
        noise=noise,
    )


def family_importance(members: Sequence[Summary], sampling_error: float) -> Importance:
    """Return the mean absolute value, over rows, of the sum of a family's centred curves.

    The members' margins are added, which holds whatever the correlation of their errors. Their noise
    floors are added as if independent, which takes too much off a family of correlated features.
    `sampling_error` is that from the rows, with the curves held.
    """
    size = 0.0
    margin = 0.0
    noises = []
    for summary in members:
        if (weights := summary.effect.family_weights) is not None:
            part = summary.curve.of(lambda curves, weights=weights: point_values(curves) @ weights)  # type: ignore[misc]
            size += float(part.value)
            margin += float(part.margin(summary.cell.conf_level))
            noises.append(_noise(summary))
    if not noises:
        return Importance(np.nan, np.nan, np.nan)
    margin = np.hypot(margin, ndtri((1 + members[0].cell.conf_level) / 2) * sampling_error)
    floor, noise = np.linalg.norm(noises, axis=0)
    return _corrected(size, margin=margin, floor=floor, noise=noise)


def rank_ranges(sizes: Sequence[Importance]) -> Floats:
    """Return each one's rank, and the best and worst that the intervals allow, as items x 3."""
    value, low, high = np.array(sizes, dtype=float).reshape(-1, 3).T
    rank = 1 + (value[None, :] > value[:, None]).sum(axis=1)
    best = 1 + (low[None, :] > high[:, None]).sum(axis=1)
    worst = np.isfinite(value).sum() - (high[None, :] < low[:, None]).sum(axis=1)
    known = np.column_stack([np.isfinite(value), np.isfinite(low), np.isfinite(low)])
    return np.where(known, np.column_stack([rank, best, worst]), np.nan)
