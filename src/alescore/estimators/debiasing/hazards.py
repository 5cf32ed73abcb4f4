"""The regression of a time to an event. Its terms are chosen on the Poisson form of Cox's likelihood."""

from dataclasses import replace

import numpy as np

from alescore.estimators.debiasing.model import Precedent, fit_outcome
from alescore.estimators.debiasing.sample import RegressionSample
from alescore.regression import search
from alescore.regression.cox import RiskSets, cox_errors
from alescore.regression.links import LOG
from alescore.regression.matrix import Matrix
from alescore.regression.solving import solve
from alescore.regression.variance import CoefficientErrors

_BASELINE_UPDATES = 3


def fit_hazards(
    sample: RegressionSample, main: Matrix, *, precedent: Precedent | None, smooth: bool
) -> CoefficientErrors:
    """Return Cox's regression, with its errors."""
    assert sample.time is not None
    observations = main.observations
    sets = RiskSets(
        sample.time, observations.outcome, observations.weights, np.zeros(len(observations))
    )
    for _ in range(_BASELINE_UPDATES):
        rates = replace(main, observations=sets.as_rates(observations))
        fit = solve(rates, LOG, tolerance=search.ROUGH_TOLERANCE)
        sets = replace(sets, predictor=fit.predictors[:, 0])
    if not sample.straight:
        as_rates = replace(
            sample,
            observed=rates.observations.outcome[:, None],
            outcome=replace(sample.outcome, scale="rate"),
        )
        fit = fit_outcome(
            as_rates, rates, 0, precedent=precedent and replace(precedent, link=LOG), smooth=smooth
        )
    return cox_errors(fit, observations, sample.time, sample.plans)
