"""The regression of a time to an event. Its terms are chosen on the Poisson form of Cox's likelihood."""

from dataclasses import replace

import numpy as np

from alescore.estimators.debiasing.model import Precedent, fit_outcome
from alescore.estimators.debiasing.specification import Specification
from alescore.regression import search
from alescore.regression.cox import RiskSets, cox_errors
from alescore.regression.links import LOG
from alescore.regression.matrix import Matrix
from alescore.regression.solving import solve
from alescore.regression.variance import CoefficientErrors

_BASELINE_UPDATES = 3


def fit_hazards(
    spec: Specification, main: Matrix, *, precedent: Precedent | None
) -> CoefficientErrors:
    """Return Cox's regression, with its errors."""
    assert spec.sample.time is not None
    observations = main.observations
    sets = RiskSets(
        spec.sample.time, observations.outcome, observations.weights, np.zeros(len(observations))
    )
    for _ in range(_BASELINE_UPDATES):
        rates = replace(main, observations=sets.as_rates(observations))
        fit = solve(rates, LOG, tolerance=search.ROUGH_TOLERANCE)
        sets = replace(sets, predictor=fit.predictors[:, 0])
    if not spec.straight:
        fit = fit_outcome(spec, rates, precedent, LOG)
    return cox_errors(fit, observations, spec.sample.time, spec.plans)
