"""An estimate with its errors, and the error of a risk or a rate that has had no events.

Every way to get a variance ends in the same form: one error for each replicate, scaled so that the
variance is the sum of their squares. Replicates have IDs. Two estimates' errors move together
where they share an ID and are independent elsewhere, which is all that a contrast needs to know.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from alescore.base.arrays import Floats, Ints

# Below these, a value and its error are the rounding error of something that is really zero.
_ROUNDING = 1e-14
_ROUNDING_ERROR = 1e-12

_TAIL = 0.025
_CRITICAL = 1.96


class Interval(NamedTuple):
    estimate: float
    std_error: float
    conf_low: float
    conf_high: float


@dataclass(frozen=True)
class Estimate:
    """Of one number, or of an array of them."""

    value: Floats
    errors: Floats  # replicates x the value's shape
    ids: Ints  # a negative one stands for the variance between imputations
    df: float  # without imputations
    design_df: float  # the most that a combination with other groups can have
    log: bool = False  # the value is the logarithm of a ratio, which is what intervals report
    bound: float = math.inf  # the largest size that the value can have, within which intervals stay

    @property
    def variance(self) -> Floats:
        """NaN if some replicate lacks the statistic, or there is none."""
        total = (self.errors**2).sum(axis=0)
        return np.asarray(total if len(self.errors) else total * np.nan)

    @property
    def std_error(self) -> Floats:
        return np.asarray(np.sqrt(self.variance))

    @property
    def lacks_a_replicate(self) -> bool:
        return bool(np.isfinite(self.value).all() and np.isnan(self.errors).any())

    @property
    def imputed_share(self) -> Floats:
        """Return the share of the variance that imputations add."""
        between = (self.errors[self.ids < 0] ** 2).sum(axis=0)
        return np.asarray(between / np.where(self.variance == 0, 1.0, self.variance))

    @property
    def degrees(self) -> Floats:
        """Return the degrees of freedom. With imputations they are Barnard and Rubin's (1999)."""
        if not (copies := np.count_nonzero(self.ids < 0)):
            return np.full(self.value.shape, self.df)
        share = self.imputed_share
        observed = (self.df + 1) / (self.df + 3) * self.df * (1 - share)
        with np.errstate(divide="ignore"):
            return np.asarray(np.maximum(1 / (share**2 / (copies - 1) + 1 / observed), 1.0))

    def margin(self, conf_level: float | Floats) -> Floats:
        """Half the width of the confidence interval."""
        return np.asarray(self.std_error * stdtrit(self.degrees, (1 + conf_level) / 2))

    def ends(self, half: Floats | float) -> tuple[Floats, Floats]:
        """Return the ends of an interval of this half-width, within the bound."""
        bound = np.maximum(self.bound, np.abs(self.value))
        return np.maximum(self.value - half, -bound), np.minimum(self.value + half, bound)

    def interval(self, conf_level: float) -> Interval:
        """Return the estimate with Student's interval. A ratio keeps its logarithm's error."""
        half = float(self.margin(conf_level))
        ends = np.array([self.value, *self.ends(half)], dtype=float)
        with np.errstate(over="ignore"):
            value, low, high = np.exp(ends) if self.log else ends
        return Interval(float(value), float(self.std_error), float(low), float(high))

    @property
    def p_value(self) -> Floats:
        size = np.abs(self.value)
        error = self.std_error
        with np.errstate(divide="ignore", invalid="ignore"):
            tail = 2 * stdtr(self.degrees, -size / error)
        return np.where((size < _ROUNDING) & (error < _ROUNDING_ERROR), 1.0, tail)

    def missing(self) -> "Estimate":
        return replace(self, value=self.value * np.nan, errors=self.errors * np.nan)


def jointly(parts: Sequence[Estimate]) -> Estimate:
    """Single numbers as one vector, with their errors lined up by replicate."""
    ids = np.unique(np.concatenate([part.ids for part in parts]))
    errors = np.zeros((len(ids), len(parts)))
    for j, part in enumerate(parts):
        errors[np.searchsorted(ids, part.ids), j] = part.errors
        if not len(part.ids):
            errors[:, j] = np.nan
    values = np.array([part.value for part in parts], dtype=float)
    return Estimate(
        value=values,
        errors=errors,
        ids=ids,
        df=min(p.df for p in parts),
        design_df=max(p.design_df for p in parts),
        log=parts[0].log,
    )


def combined(parts: Sequence[Estimate], weights: Floats) -> Estimate:
    """Return a weighted sum, on Satterthwaite's degrees of freedom or else the whole design's."""
    joint = jointly(parts)
    variances = weights**2 * (joint.errors[joint.ids >= 0] ** 2).sum(axis=0)
    df = joint.df
    if df < joint.design_df and variances.sum() > 0:
        shares = variances / variances.sum()
        df = min(1 / (shares**2 / [part.df for part in parts]).sum(), joint.design_df)
    value, errors = (
        np.asarray((part * weights).sum(axis=-1)) for part in (joint.value, joint.errors)
    )
    return replace(joint, value=value, errors=errors, df=df)


@dataclass(frozen=True)
class Scheme:
    """How replicates give a variance: the sum of multiplier * (replicate - centre) ** 2."""

    ids: Ints
    multipliers: Floats
    df: float
    design_df: float
    # Folds are real training sets, whose mean is the estimate and the centre. Otherwise the
    # estimate comes from the whole sample, and is the centre.
    folds: bool = False

    @classmethod
    def none(cls) -> "Scheme":
        return cls(np.empty(0, dtype=np.int64), np.empty(0), 1.0, 1.0)

    @classmethod
    def of_folds(cls, count: int, filled: int) -> "Scheme":
        """V training sets are a delete-a-group jackknife. `filled` folds hold some of these rows."""
        multipliers = np.full(count, (count - 1) / count)
        return cls(np.arange(count), multipliers, filled - 1.0, count - 1.0, folds=True)

    def __len__(self) -> int:
        return len(self.ids)

    def estimate(self, value: Floats | float, replicates: Floats) -> Estimate:
        centre = replicates.mean(axis=0) if self.folds and len(self) else value
        errors = ((replicates - centre).T * np.sqrt(self.multipliers)).T
        return Estimate(
            value=np.asarray(value, dtype=float),
            errors=errors,
            ids=self.ids,
            df=self.df,
            design_df=self.design_df,
        )


def error_without_events(one_event: float, *, rate: bool) -> float:
    """Return the standard error with which half an event's 95% interval reaches the exact upper limit.

    `one_event` is what an event would add to the mean. The limit is Clopper and Pearson's for a risk,
    and Garwood's for a rate. Wald's own error would be 0.
    """
    limit = -math.log(_TAIL) * one_event if rate else 1 - _TAIL**one_event
    return (limit - one_event / 2) / _CRITICAL
