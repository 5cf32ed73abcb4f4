"""Cox's regression, with Breslow's treatment of ties and his baseline hazard.

The constant is the logarithm of the cumulative baseline hazard at the end of follow-up. It is a coefficient
like any other, so that a risk's error allows for the baseline's estimate. The errors are those of Lin and
Wei (1989).
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from alescore.base.arrays import Floats, Ints
from alescore.inference.replication import Plan, indicators
from alescore.regression.least_squares import Cholesky
from alescore.regression.links import HAZARD, LOG
from alescore.regression.matrix import Matrix, Observations
from alescore.regression.solving import Regression
from alescore.regression.variance import CoefficientErrors

_MOST_STEPS = 40
_TOLERANCE = 1e-12
_LEAST_PENALTY = (
    1e-7  # which keeps the coefficient of a level without events finite, and its error large
)
_LEAST_HAZARD = 1e-9  # of a row that leaves before the first event


@dataclass(frozen=True)
class RiskSets:
    """The rows that are at risk at each time of an event. `event` is 0 or 1, and `predictor` is X b."""

    time: Floats
    event: Floats
    weights: Floats
    predictor: Floats

    @cached_property
    def n_times_passed(self) -> Ints:
        """Return, for each row, the number of event times at which it was at risk."""
        return np.asarray(np.searchsorted(np.unique(self.time[self.event > 0]), self.time, "right"))

    @cached_property
    def relative_hazard(self) -> Floats:
        return LOG.mean(self.predictor)

    def totals(self, values: Floats) -> Floats:
        """Return each risk set's sum of some columns, weighted by the rows' hazards, as times x columns."""
        leaving = indicators(self.n_times_passed, self.n_times_passed.max() + 1)
        by_last_time = leaving @ (values * (self.weights * self.relative_hazard)[:, None])
        return np.asarray(np.cumsum(by_last_time[::-1], axis=0)[::-1][1:])

    @cached_property
    def at_risk(self) -> Floats:
        return self.totals(np.ones((len(self.time), 1)))[:, 0]

    @cached_property
    def n_events(self) -> Floats:
        return np.asarray(
            np.bincount(self.n_times_passed, self.weights * self.event)[1:], dtype=float
        )

    @cached_property
    def baseline(self) -> Floats:
        """Return the baseline hazard at each time."""
        return self.n_events / self.at_risk

    def until_leaving(self, by_time: Floats) -> Floats:
        """Return each row's sum of these values over the times at which it was at risk."""
        return np.asarray(
            np.cumsum(np.insert(by_time, 0, 0.0, axis=0), axis=0)[self.n_times_passed]
        )

    def at_leaving(self, by_time: Floats) -> Floats:
        """Return each row's value at the time of its event, and 0 for a row without one."""
        return np.asarray(
            np.insert(by_time, 0, 0.0, axis=0)[self.n_times_passed * (self.event > 0)]
        )

    @property
    def loss(self) -> float:
        """Return the negative logarithm of the partial likelihood."""
        return float(
            self.n_events @ np.log(self.at_risk) - (self.weights * self.event) @ self.predictor
        )

    def as_rates(self, observations: Observations) -> Observations:
        """Return the rows of the Poisson regression that has this likelihood (Whitehead, 1980)."""
        exposure = self.until_leaving(self.baseline).clip(min=_LEAST_HAZARD)
        exposure /= exposure.mean()
        return replace(observations, outcome=self.event / exposure, weights=self.weights * exposure)

    def information_and_scores(self, columns: Floats) -> tuple[Floats, Floats]:
        """Return the information, and each row's score. The baseline must sum to 1."""
        means = self.totals(columns) / self.at_risk[:, None]
        expected = self.relative_hazard * self.until_leaving(self.baseline)
        information = (columns.T * (self.weights * expected)) @ columns - (
            means.T * self.n_events
        ) @ means
        scores = columns * (self.event - expected)[:, None] - self.at_leaving(means)
        scores += self.relative_hazard[:, None] * self.until_leaving(means * self.baseline[:, None])

        # The baseline's sum is the cumulative hazard of the average row at risk.
        average = self.baseline @ means
        precision = 1 / (self.baseline / self.at_risk).sum()
        on_baseline = self.at_leaving(1 / self.at_risk)
        on_baseline -= self.relative_hazard * self.until_leaving(self.baseline / self.at_risk)
        information += precision * np.outer(average, average)
        scores += precision * np.outer(on_baseline, average)
        return information, scores * self.weights[:, None]


def cox_errors(
    start: Regression, observations: Observations, time: Floats, plans: Sequence[Plan]
) -> CoefficientErrors:
    """Return Cox's regression with its errors, from the Poisson fit that chose its terms and penalties."""
    matrix = Matrix(start.formula, observations, start.matrix.n_jobs)
    columns = matrix.rows(slice(None)).astype(float, copy=False)
    penalty = np.append(0, start.penalty[1:].clip(min=_LEAST_PENALTY))

    def risk_sets(coefficients: Floats) -> RiskSets:
        return RiskSets(time, observations.outcome, observations.weights, columns @ coefficients)

    def loss(coefficients: Floats) -> float:
        return risk_sets(coefficients).loss + float(penalty @ coefficients**2) / 2

    coefficients = start.coefficients.copy()
    for _ in range(_MOST_STEPS):
        coefficients[0] += np.log(risk_sets(coefficients).baseline.sum())
        information, scores = risk_sets(coefficients).information_and_scores(columns)
        cholesky = Cholesky.of(information + np.diag(penalty), start.formula.kept)
        gradient = scores.sum(axis=0) - penalty * coefficients
        step = cholesky.solve(gradient)
        if step @ gradient < _TOLERANCE:
            break
        before = loss(coefficients)
        while loss(coefficients + step) > before + 1e-12 * abs(before):
            step /= 2
        coefficients += step

    # Where a mean outcome is wanted, each row stands for its risk and its influence on the mean risk.
    predictors = columns @ coefficients
    risks = HAZARD.mean(predictors)
    on_total = scores @ cholesky.solve((observations.weights * HAZARD.variance(risks)) @ columns)
    stand_ins = risks + (on_total - on_total.mean()) / observations.weights
    fit = replace(
        start,
        matrix=replace(matrix, observations=replace(observations, outcome=stand_ins)),
        link=HAZARD,
        coefficients=coefficients,
        predictors=predictors[:, None],
        penalty=penalty,
        cholesky=cholesky,
    )
    score_moves = [plan.moves(np.arange(len(time)), scores) for plan in plans]
    return CoefficientErrors(fit, score_moves, [], [], np.empty(0))


def p_proportional(fit: Regression, time: Floats, event: Floats, name: Hashable) -> float:
    """Return the p-value that a feature's hazard ratio is the same at every time.

    Its Schoenfeld residuals then have no trend in the rank of the time (Grambsch and Therneau, 1994).
    """
    weights = fit.observations.weights
    coefficients = np.zeros_like(fit.coefficients)
    coefficients[fit.formula.spans[name]] = fit.coefficients[fit.formula.spans[name]]
    term = fit.matrix.times(coefficients)
    sets = RiskSets(time, event, weights, fit.predictors[:, 0])
    residuals = event * term - sets.at_leaving(sets.totals(term[:, None])[:, 0] / sets.at_risk)
    rank = sets.at_leaving(np.cumsum(sets.n_events) - sets.n_events / 2)
    trends = weights * residuals * (rank - sets.n_events.sum() / 2)
    by_unit = np.bincount(fit.observations.unit, trends)
    return float(2 * ndtr(-abs(by_unit.sum()) / (np.linalg.norm(by_unit) + 1e-300)))
