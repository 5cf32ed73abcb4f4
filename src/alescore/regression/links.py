"""The links. Each is canonical, so the slope of the mean in the linear predictor is also the variance."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import log_softmax, logit, softmax, xlogy

from alescore.base.arrays import Floats

LEAST_VARIANCE = 1e-24
_LARGEST_LOGARITHM = 300.0
# The prior deviation of a free coefficient, which keeps a separated fit finite (Gelman et al., 2008).
FREE_DEVIATION = 2.5


class Link(ABC):
    """A link and its likelihood. `predictors` are rows x linear predictors, of which most links have one."""

    name: ClassVar[str]
    free_variance: ClassVar[float] = FREE_DEVIATION**2

    @property
    def n_predictors(self) -> int:
        return 1

    @abstractmethod
    def __call__(self, mean: Floats) -> Floats:
        """Return the linear predictor that gives this mean."""

    @abstractmethod
    def mean(self, predictor: Floats) -> Floats: ...

    @abstractmethod
    def variance(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def loss(self, predictors: Floats, outcome: Floats) -> Floats:
        """Return each row's negative log-likelihood, up to a constant."""

    def pearson(self, predictors: Floats, outcome: Floats) -> tuple[Floats, Floats]:
        """Return the likelihood as least squares, with K working rows for each row.

        The first array is rows x K x predictors, and its cross-product R'R is a row's variance. The
        second is rows x K, and R' times it is the outcome less its mean. K is 1 but for several classes.
        """
        mean = self.mean(predictors)
        deviation = np.sqrt(self.variance(mean).clip(min=LEAST_VARIANCE))
        return deviation[:, :, None], (outcome[:, None] - mean) / deviation

    def intercepts(self, outcome: Floats, weights: Floats) -> Floats:
        """Return each linear predictor of a model without features, as a place to start."""
        return self(np.array([np.average(outcome, weights=weights)]))


class Identity(Link):
    name = "identity"
    free_variance = math.inf

    def __call__(self, mean: Floats) -> Floats:
        return mean

    def mean(self, predictor: Floats) -> Floats:
        return predictor

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def loss(self, predictors: Floats, outcome: Floats) -> Floats:
        return (outcome - predictors[:, 0]) ** 2 / 2


class Logit(Link):
    name = "logit"

    def __call__(self, mean: Floats) -> Floats:
        return np.asarray(logit(mean.clip(1e-12, 1 - 1e-12)))

    def mean(self, predictor: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-predictor.clip(min=-_LARGEST_LOGARITHM))))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def loss(self, predictors: Floats, outcome: Floats) -> Floats:
        predictor = predictors[:, 0]
        softplus = predictor.clip(min=0) + np.log1p(np.exp(-np.abs(predictor)))
        return np.asarray(softplus - outcome * predictor)


class Log(Link):
    name = "log"

    def __call__(self, mean: Floats) -> Floats:
        return np.asarray(np.log(mean.clip(min=1e-300)))

    def mean(self, predictor: Floats) -> Floats:
        return np.asarray(np.exp(predictor.clip(max=_LARGEST_LOGARITHM)))

    def variance(self, mean: Floats) -> Floats:
        return mean

    def loss(self, predictors: Floats, outcome: Floats) -> Floats:
        return self.mean(predictors[:, 0]) - outcome * predictors[:, 0]


@dataclass(frozen=True)
class Multinomial(Logit):
    """The logit of several classes. The outcome numbers them, and each is set against the first."""

    n_classes: int

    @property
    def n_predictors(self) -> int:
        return self.n_classes - 1

    def _observed(self, outcome: Floats) -> Floats:
        return np.asarray(outcome[:, None] == np.arange(self.n_classes), dtype=float)

    def loss(self, predictors: Floats, outcome: Floats) -> Floats:
        logarithms = log_softmax(np.pad(predictors, ((0, 0), (1, 0))), axis=1)
        return np.asarray(-(logarithms * self._observed(outcome)).sum(axis=1))

    def pearson(self, predictors: Floats, outcome: Floats) -> tuple[Floats, Floats]:
        chances = softmax(np.pad(predictors, ((0, 0), (1, 0))), axis=1)
        deviation = np.sqrt(chances.clip(min=LEAST_VARIANCE))
        root = deviation[:, :, None] * (np.eye(self.n_classes) - chances[:, None, :])
        return root[:, :, 1:], (self._observed(outcome) - chances) / deviation

    def intercepts(self, outcome: Floats, weights: Floats) -> Floats:
        totals = weights @ self._observed(outcome)
        return np.asarray(np.log(totals[1:] / totals[0]))


class CumulativeHazard(Link):
    """The chance of an event by some time, from the logarithm of its cumulative hazard then.

    It is the scale of a Cox regression's predictions, and nothing is fitted on it. So it is not canonical,
    and `variance` is only the slope of the mean.
    """

    name = "log hazard"

    def __call__(self, mean: Floats) -> Floats:
        return np.asarray(np.log(-np.log1p(-mean.clip(1e-12, 1 - 1e-12))))

    def mean(self, predictor: Floats) -> Floats:
        return np.asarray(-np.expm1(-LOG.mean(predictor)))

    def variance(self, mean: Floats) -> Floats:
        return np.asarray(-xlogy(1 - mean, 1 - mean))

    def loss(self, predictors: Floats, outcome: Floats) -> Floats:
        raise TypeError("a Cox regression is fitted by its partial likelihood")


IDENTITY = Identity()
LOGIT = Logit()
LOG = Log()
HAZARD = CumulativeHazard()
