"""The errors of a regression's coefficients.

Row i moves the coefficients by H^-1 x_i w_i e_i, where e_i is a leave-out (HC3 or CR3) residual. It also
moves them through the predictions that fill other rows' missing values, and through an estimated cut-off.
A plan turns these influences into the change that each replicate would bring about, which is how
clusters, strata and replicate weights enter. That is the sandwich variance.

A penalty adds an independent error, with the covariance dispersion x H^-1 S H^-1. It is what the
penalty may have hidden, and makes the sum the coefficients' posterior covariance (Wahba, 1983). It errs
on the wide side, so a penalised fit with many units takes the smaller HC2 or CR2 residuals.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alescore.base.arrays import Floats, Ints
from alescore.inference.replication import Plan
from alescore.regression.least_squares import adjusted_residuals
from alescore.regression.matrix import Rows, multiplied
from alescore.regression.solving import Regression
from alescore.regression.terms import holds

_MANY_UNITS = 50
_SINGLE_ROUNDING = 1e-7


@dataclass(frozen=True)
class CoefficientErrors:
    """The coefficients' errors.

    Attributes
    ----------
    score_moves : plans, each replicates x coefficients
        What each replicate does to the score. The coefficients move by H^-1 times that.
    filling_moves : plans, each replicates x coefficients
        What it does to the score besides, through the filling of missing values, if there is any.
    cutoff_moves : plans, each replicates x 1
        What each replicate does to the share of the rows above a cut-off, if there is one.
    left_out : rows
        The leave-out residuals, on the outcome's scale.
    """

    regression: Regression
    score_moves: list[Floats]
    filling_moves: list[Floats]
    cutoff_moves: list[Floats]
    left_out: Floats

    def of(self, gradient: Floats, filling_gradient: Floats) -> tuple[list[Floats], Floats]:
        """Return how each plan's replicates move some functions of the coefficients, and further errors.

        Both gradients are functions x coefficients. The second carries the errors of the filling. The further
        errors are any x functions, and are what the penalty or rounding may have hidden.
        """
        fit = self.regression
        per_score = fit.cholesky.solve(gradient.T)
        by_plan = [multiplied(moves, per_score) for moves in self.score_moves]
        if self.filling_moves:
            per_filling = fit.cholesky.solve(filling_gradient.T)
            for moves, through_filling in zip(by_plan, self.filling_moves, strict=True):
                moves += through_filling @ per_filling
        return by_plan, self._score_deviations[:, None] * per_score

    @cached_property
    def _score_deviations(self) -> Floats:
        """Return the deviation of what the penalty, and rounding, may have done to each column's score."""
        fit = self.regression
        variances = fit.dispersion * fit.design_effects * fit.penalty
        if fit.matrix.is_approximate:  # which matters only to an outcome without noise
            information = np.einsum("ij,ij->i", fit.cholesky.lower, fit.cholesky.lower)
            rounding = _SINGLE_ROUNDING * fit.predictors.std()
            variances[fit.cholesky.kept] += rounding**2 * information[0] * information
        return np.asarray(np.sqrt(variances))


def _score_slopes(fit: Regression) -> dict[Hashable, Floats]:
    """Return, for each filled feature and linear predictor, how the score depends on its prediction."""
    formula = fit.formula
    if (filler := formula.filler) is None:
        return {}

    def of_block(rows: Rows, columns: Floats) -> Floats:
        given = fit.observations.given_in(rows)
        predictors = filler.completed(given)
        working = fit.working_rows(rows, columns)
        stacked = working.columns.reshape(*working.residuals.shape, -1)
        slopes = []
        for name in formula.from_predictors:
            gaps = np.flatnonzero(holds(formula.term_of[name].unknown, given[name]))
            # The score falls by this much for each unit that a row's linear predictor rises.
            falls = np.einsum("nkl,nkq->lnq", working.root[gaps], stacked[gaps])
            slopes.append([filler.filling.score_slope(predictors[gaps], fall) for fall in falls])
        return np.array(slopes)

    slopes = np.asarray(sum(fit.matrix.over_blocks(of_block)))
    return dict(zip(formula.from_predictors, slopes, strict=True))


def _through_filling(fit: Regression, rows: Rows, score_slopes: dict[Hashable, Floats]) -> Floats:
    """Return these rows' influence on the score through the filled main effects of other rows."""
    formula = fit.formula
    filler = formula.filler
    assert filler is not None
    given = fit.observations.given_in(rows)
    regressors = filler.filling.regressors(filler.completed(given))
    influence = np.zeros((len(regressors), len(fit.coefficients)))
    by_predictor = fit.coefficients.reshape(-1, formula.width)
    for name, slopes in score_slopes.items():
        span = filler.spans[name]
        weights = filler.weights[rows] * ~holds(formula.term_of[name].unknown, given[name])
        for coefficients, slope in zip(by_predictor, slopes, strict=True):
            pulls = filler.filling.pulls(
                regressors,
                weights,
                own=np.arange(span.start, span.stop),
                slopes=formula.from_predictors[name] @ coefficients[formula.spans[name]],
            )
            influence += pulls @ slope
    return influence


def coefficient_errors(
    fit: Regression, plans: Sequence[Plan], cutoff_sensitivity: Floats | None = None
) -> CoefficientErrors:
    """Return the errors under each plan.

    `cutoff_sensitivity` is, with `top_fraction`, the change in each row's outcome for each unit of
    that share.
    """
    observations = fit.observations
    weights = observations.weights
    positions = np.arange(len(observations))
    score_slopes = _score_slopes(fit)
    left_out = np.empty(len(observations))
    has_margin = fit.formula.penalised and observations.unit.max() + 1 >= _MANY_UNITS
    powers = np.array([1.0, 0.5 if has_margin else 1.0])

    def of_block(rows: Rows, columns: Floats) -> list[tuple[Ints, Floats]]:
        root, stacked, residuals = fit.working_rows(rows, columns)
        cluster = observations.cluster
        if cluster is not None:
            cluster = np.repeat(cluster[rows], residuals.shape[1])
        whitened = fit.cholesky.whiten(stacked)
        unseen, adjusted = adjusted_residuals(whitened, residuals.ravel(), cluster, powers).T
        left_out[rows] = unseen[:: residuals.shape[1]] * root[:, 0, 0] / weights[rows]
        scores = np.multiply(stacked, adjusted[:, None].astype(stacked.dtype), order="C")
        if fit.link.n_predictors > 1:
            scores = scores.reshape(*residuals.shape, -1).sum(axis=1)
        if score_slopes:
            scores = np.hstack([scores, _through_filling(fit, rows, score_slopes)])
        return [plan.unit_totals(positions[rows], scores) for plan in plans]

    width = len(fit.coefficients)
    totals = [np.zeros((plan.n_units, width * (2 if score_slopes else 1))) for plan in plans]
    for of_plans in fit.matrix.over_blocks(of_block, by_cluster=True):
        for total, (units, sums) in zip(totals, of_plans, strict=True):
            total[units] += sums
    by_plan = list(zip(plans, totals, strict=True))
    score_moves = [plan.combine(total[:, :width]) for plan, total in by_plan]
    filling_moves = [plan.combine(total[:, width:]) for plan, total in by_plan if score_slopes]

    cutoff_moves = []
    if cutoff_sensitivity is not None:
        # A row above the cut-off raises it, which takes the label from the rows near it.
        from_mean = observations.outcome - np.average(observations.outcome, weights=weights)
        on_share = (weights * from_mean / weights.sum())[:, None]
        cutoff_moves = [plan.moves(positions, on_share) for plan in plans]
        score_per_share = fit.matrix.sums(weights * cutoff_sensitivity)
        for moves, of_share in zip(score_moves, cutoff_moves, strict=True):
            moves -= of_share * score_per_share
    score_moves = [moves.astype(fit.matrix.dtype, copy=False) for moves in score_moves]
    return CoefficientErrors(fit, score_moves, filling_moves, cutoff_moves, left_out)
