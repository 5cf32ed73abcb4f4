"""How good held-out predictions are, and whether probabilities can be taken at face value."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from alescore.ale.tally import tally
from alescore.base.arrays import Bools, Floats

_CALIBRATION_BINS = 10
_LEAST_ROWS_IN_A_BIN = 5
_TOLERATED_ERROR = 0.075  # root mean square


@dataclass(frozen=True)
class Scores:
    # The calibration curve, by decile of the predictions.
    predicted: Floats
    observed: Floats
    share: Floats
    effective_rows: float
    # Of a class.
    prevalence: float = math.nan
    auc: float = math.nan
    brier: float = math.nan
    # Of a number.
    r_squared: float = math.nan
    rmse: float = math.nan

    @property
    def numeric(self) -> bool:
        return not math.isnan(self.rmse)

    @property
    def calibration_error(self) -> float:
        return float(self.share @ np.abs(self.observed - self.predicted))

    @property
    def at_chance(self) -> bool:
        """AUC is within two of its null standard errors of 0.5; for a number, the mean does as well."""
        if self.numeric:
            return not self.r_squared > 0
        variance = 12 * self.effective_rows * self.prevalence * (1 - self.prevalence)
        return not (self.auc - 0.5) * np.sqrt(variance) > 2

    @property
    def miscalibrated(self) -> bool:
        """Tell whether the gap beyond noise is large, and significant (Hosmer-Lemeshow, at 1%)."""
        if self.numeric:
            return False
        variance = (self.predicted * (1 - self.predicted)).clip(min=0.01)
        noise = variance / (self.effective_rows * self.share)
        gaps = (self.observed - self.predicted) ** 2
        significant = chdtrc(len(gaps), (gaps / noise).sum()) < 0.01
        return bool(significant and self.share @ (gaps - noise) > _TOLERATED_ERROR**2)


def auc(score: Floats, positive: Bools, weights: Floats) -> float:
    """Return the chance that a positive row outscores a negative one; ties count half."""
    from sklearn.metrics import roc_auc_score

    if positive.all() or not positive.any():
        return np.nan
    if score.min() == score.max():
        return 0.5
    return float(roc_auc_score(positive, np.nan_to_num(score), sample_weight=weights))


def _calibration(predicted: Floats, observed: Floats, weights: Floats) -> Scores:
    n_bins = min(_CALIBRATION_BINS, max(len(predicted) // _LEAST_ROWS_IN_A_BIN, 1))
    cuts = tally(predicted, weights).quantiles(np.arange(1, n_bins) / n_bins)
    _, decile = np.unique(np.searchsorted(cuts, predicted), return_inverse=True)
    weight = np.bincount(decile, weights)
    return Scores(
        predicted=np.bincount(decile, weights * predicted) / weight,
        observed=np.bincount(decile, weights * observed) / weight,
        share=weight / weights.sum(),
        effective_rows=float(weights.sum() ** 2 / (weights**2).sum()),
    )


def class_scores(probability: Floats, observed: Floats, weights: Floats) -> Scores:
    return replace(
        _calibration(probability, observed, weights),
        prevalence=float(np.average(observed, weights=weights)),
        auc=auc(probability, observed == 1, weights),
        brier=float(np.average((probability - observed) ** 2, weights=weights)),
    )


def number_scores(predicted: Floats, observed: Floats, weights: Floats) -> Scores:
    error = float(np.average((predicted - observed) ** 2, weights=weights))
    variance = tally(observed, weights).deviation() ** 2
    return replace(
        _calibration(predicted, observed, weights),
        r_squared=1 - error / variance if variance else math.nan,
        rmse=math.sqrt(error),
    )
