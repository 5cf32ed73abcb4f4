"""Finding the coefficients by Newton's method, and updating the penalties at each step."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from alescore.base.arrays import Floats
from alescore.regression.formula import Component, Formula
from alescore.regression.least_squares import Cholesky
from alescore.regression.links import LEAST_VARIANCE, LOGIT, Link
from alescore.regression.matrix import Matrix, Observations, Rows, linear_predictors, multiplied
from alescore.regression.penalties import Penalties, Secant

ROUGH_TOLERANCE = 1.0  # of a fit that guides the search, or gives a propensity

_MOST_STEPS = 60
_MOST_HALVINGS = 40
_MOST_UPDATES = 20  # of the penalties in one step, which need no pass over the rows
_STEPS_WITH_UPDATES = 12  # after which the penalties are held, so that the fit must settle
_SETTLED = 0.03  # degrees of freedom, by which no component moves
_ROUGHLY_SETTLED = 0.2
_MOST_SLACK = 0.25
_NOISELESS = 1e-14  # of the outcome's variance


class WorkingRows(NamedTuple):
    """Some rows of the weighted least-squares problem that a Newton step solves.

    Attributes
    ----------
    root : rows x K x predictors
        The roots of the rows' weighted variances. K is 1, but for several classes.
    columns : (rows x K) x coefficients
        The rows of X times those roots.
    residuals : rows x K
        Pearson's residuals, times the roots of the weights.
    """

    root: Floats
    columns: Floats
    residuals: Floats

    @classmethod
    def of(
        cls, link: Link, observations: Observations, rows: Rows, columns: Floats, predictors: Floats
    ) -> "WorkingRows":
        """Return them for these rows and their columns. `predictors` are those of all the rows."""
        root, residuals = link.pearson(predictors[rows], observations.outcome[rows])
        weights = np.sqrt(observations.weights[rows, None])
        root = root * weights[:, :, None]
        if link.n_predictors == 1:
            return cls(root, columns * root[:, 0].astype(columns.dtype), residuals * weights)
        stacked = np.einsum("nkl,np->nklp", root, columns).reshape(residuals.size, -1)
        return cls(root, stacked, residuals * weights)


@dataclass(frozen=True, eq=False)
class Regression:
    """A solved regression.

    Attributes
    ----------
    coefficients : columns
        With several classes, those of each linear predictor follow one another.
    predictors : rows x linear predictors
        X times the coefficients.
    penalty : columns
        The diagonal matrix S, which is the dispersion over each coefficient's prior variance.
    cholesky : Cholesky
        The factor of H = X'WX + S.
    working_weights : rows
        The diagonal of that W, but for several classes.
    dispersion : float
        The variance of a score over its information. It holds the residual variance, any
        overdispersion, and Kish's factor for the weights.
    design_effects : columns
        How much more that is for a column of whole clusters.
    variances : dict
        The estimated components of the prior.
    """

    matrix: Matrix
    link: Link
    coefficients: Floats
    predictors: Floats
    penalty: Floats
    cholesky: Cholesky
    working_weights: Floats
    dispersion: float
    design_effects: Floats
    variances: Mapping[Component, float]

    @property
    def formula(self) -> Formula:
        return self.matrix.formula

    @property
    def observations(self) -> Observations:
        return self.matrix.observations

    @cached_property
    def fitted(self) -> Floats:
        """Return each row's mean."""
        return self.link.mean(self.predictors[:, 0])

    @cached_property
    def degrees(self) -> float:
        """Return the effective number of coefficients."""
        return float(_degrees(self.cholesky, self.penalty).sum())

    @property
    def variance_ratios(self) -> dict[Component, float]:
        """Return the prior's variances as multiples of the dispersion."""
        return {name: size / self.dispersion for name, size in self.variances.items()}

    def working_rows(self, rows: Rows, columns: Floats) -> WorkingRows:
        return WorkingRows.of(self.link, self.observations, rows, columns, self.predictors)


def _degrees(cholesky: Cholesky, penalty: Floats) -> Floats:
    """Return each column's effective degrees of freedom: the diagonal of I - H^-1 S."""
    variances = np.einsum("ij,ij->i", cholesky.inverse_root, cholesky.inverse_root)
    return np.asarray(cholesky.kept * (1 - penalty * variances).clip(min=0))


def _added(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return first[0] + second[0], first[1] + second[1]


def _cross_products(columns: Floats, weights: Floats, dtype: type) -> Floats:
    """Return X'WX, worked out in this precision. Most weights may be 0, and some negative."""
    products = np.zeros((columns.shape[1], columns.shape[1]))
    for sign, accumulate in ((1, np.add), (-1, np.subtract)):
        if len(rows := np.flatnonzero(sign * weights > 0)):
            scaled = columns.T if len(rows) == len(weights) else columns.T.take(rows, axis=1)
            scaled = scaled * np.sqrt(sign * weights[rows]).astype(dtype)
            accumulate(products, scaled @ scaled.T, out=products)
    return products


class _NormalEquations:
    """The predictors, the information X'WX and the score X'w(y - mu), all from one pass over the rows.

    The information is nearly all of a pass's work. So a large penalised fit takes a row's part of it
    again only when the row's weight has changed by more than the share `slack`. The score always takes
    every row, so the solution stays where it is.
    """

    def __init__(self, matrix: Matrix, link: Link, slack: float) -> None:
        self._matrix = matrix
        self._link = link
        self._slack = slack if matrix.is_approximate else 0.0
        # On the logit, the prior outweighs the rounding of single precision, however alike two columns are.
        self._dtype = matrix.dtype if link is LOGIT else np.float64
        self._coefficients = np.zeros(link.n_predictors * matrix.formula.width)
        self.predictors = np.zeros((len(matrix.observations), link.n_predictors))
        self.working_weights = np.zeros(len(matrix.observations))
        self.information = np.zeros((1, 1))

    def move_to(self, coefficients: Floats, *, afresh: bool = False) -> None:
        """Take the equations at these coefficients."""
        observations = self._matrix.observations
        link = self._link
        afresh = afresh or not self._slack
        # Only the change is worked out, since rounding that differed in each pass would never settle.
        step = coefficients if afresh else coefficients - self._coefficients
        by_predictor = step.reshape(link.n_predictors, -1).T
        predictors = np.zeros_like(self.predictors) if afresh else self.predictors.copy()
        counted = np.zeros(len(observations)) if afresh else self.working_weights.copy()

        def of_block(rows: Rows, columns: Floats) -> tuple[Floats, Floats]:
            predictors[rows] += linear_predictors(columns, by_predictor)
            if link.n_predictors > 1:
                _, working, residuals = WorkingRows.of(
                    link, observations, rows, columns, predictors
                )
                return working.T @ working, working.T @ residuals.ravel()
            mean = link.mean(predictors[rows, 0])
            weights = observations.weights[rows] * link.variance(mean).clip(min=LEAST_VARIANCE)
            change = weights - counted[rows]
            change[np.abs(change) <= self._slack * np.minimum(weights, counted[rows])] = 0
            counted[rows] = np.where(change == 0, counted[rows], weights)
            residuals = observations.weights[rows] * (observations.outcome[rows] - mean)
            return _cross_products(columns, change, self._dtype), multiplied(columns.T, residuals)

        gain, self.score = reduce(_added, self._matrix.over_blocks(of_block))
        self.information = gain if afresh else self.information + gain
        self._coefficients = coefficients
        self.predictors = predictors
        self.working_weights = counted


def _dispersion(
    matrix: Matrix, link: Link, predictors: Floats, degrees: float
) -> tuple[float, Floats]:
    """Return the dispersion, and each column's design effect. `degrees` are those that the fit has used."""
    observations = matrix.observations
    weights = observations.weights
    design_effects = np.ones(matrix.formula.width * link.n_predictors)
    if link.n_predictors > 1:
        return 1.0, design_effects

    mean = link.mean(predictors[:, 0])
    scores = weights * (observations.outcome - mean)
    squares = float(scores @ scores) + 1e-300
    if link is LOGIT:  # a coin has no dispersion of its own, so only the weights count
        dispersion = squares / (float(scores @ (scores / weights)) + 1e-300)
    else:
        least = _NOISELESS * len(scores) * (observations.outcome.var() or 1.0)
        left = max(1 - degrees / len(scores), 0.1)
        dispersion = max(squares / left, least) / float(weights @ link.variance(mean) + 1e-300)
    if observations.cluster is not None:
        totals = np.bincount(observations.unit, scores)
        concerned = matrix.formula.of_clusters | observations.of_clusters(observations.outcome)
        design_effects[concerned] = max(float(totals @ totals) / squares, 1.0)
    return dispersion, design_effects


def _first_coefficients(matrix: Matrix, link: Link, start: Regression | None) -> Floats:
    formula = matrix.formula
    if start is not None:
        known = dict(zip(start.formula.keys, start.coefficients, strict=True))
        return np.where(formula.kept, [known.get(key, 0.0) for key in formula.keys], 0.0)
    coefficients = np.zeros((link.n_predictors, formula.width))
    coefficients[:, 0] = link.intercepts(matrix.observations.outcome, matrix.observations.weights)
    return coefficients.ravel()


def _after_step(fit: Regression, step: Floats, rise: Floats) -> Regression:
    """Return the fit after a Newton step, which is halved until it lowers the penalised loss.

    `rise` is what the whole step adds to the predictors.
    """
    observations = fit.observations

    def loss(length: float) -> float:
        of_rows = fit.link.loss(fit.predictors + length * rise, observations.outcome)
        coefficients = fit.coefficients + length * step
        return float(observations.weights @ of_rows + fit.penalty @ coefficients**2 / 2)

    before = loss(0.0)
    length = 1.0
    for _ in range(_MOST_HALVINGS):
        if loss(length) <= before + 1e-12 * abs(before):
            break
        length /= 2
    coefficients = fit.coefficients + length * step
    return replace(fit, coefficients=coefficients, predictors=fit.predictors + length * rise)


def solve(
    matrix: Matrix,
    link: Link,
    *,
    tolerance: float,
    start: Regression | None = None,
    least_variances: Mapping[Component, float] | None = None,
) -> Regression:
    """Return the fit that maximises the penalised likelihood.

    Parameters
    ----------
    tolerance : float
        The work ends with a step whose squared length, in standard errors, is less than this.
    start : Regression, optional
        A fit of other rows or fewer columns, from which to begin.
    least_variances : dict, optional
        Lower bounds for components of the prior.
    """
    formula = matrix.formula
    kept = np.tile(formula.kept, link.n_predictors)
    coefficients = _first_coefficients(matrix, link, start)
    degrees = start.degrees if start else 1.0
    equations = _NormalEquations(matrix, link, slack=min(tolerance**0.5 / 2, _MOST_SLACK))
    equations.move_to(coefficients)
    penalties = Penalties(
        formula,
        link,
        least=least_variances or {},
        earlier=start.variance_ratios if start else {},
        information=equations.information[0, 0] / len(matrix.observations),
    )
    settled = _SETTLED if tolerance < ROUGH_TOLERANCE else _ROUGHLY_SETTLED

    for number in range(_MOST_STEPS):
        dispersion, design_effects = _dispersion(matrix, link, equations.predictors, degrees)
        updating = bool(formula.prior.components) and number < _STEPS_WITH_UPDATES
        unsettled = 0.0
        if formula.penalised and number < _STEPS_WITH_UPDATES:
            penalties.widen(coefficients)
        secant = Secant(len(formula.prior.components))
        for _ in range(_MOST_UPDATES):
            penalty = penalties.diagonal(dispersion)
            variances = penalties.variances(dispersion)
            cholesky = Cholesky.of(equations.information + np.diag(penalty), kept)
            gradient = equations.score - penalty * coefficients
            step = cholesky.solve(gradient)
            used = _degrees(cholesky, penalty)
            if updating:
                noise = dispersion * design_effects
                unsettled = penalties.update(coefficients + step, penalty, used, noise, secant)
            if unsettled < settled:
                break
        before = Regression(
            matrix=matrix,
            link=link,
            coefficients=coefficients,
            predictors=equations.predictors,
            penalty=penalty,
            cholesky=cholesky,
            working_weights=equations.working_weights,
            dispersion=dispersion,
            design_effects=design_effects,
            variances=variances,
        )
        if step @ gradient < tolerance * dispersion:
            return _after_step(before, step, matrix.times(step.reshape(-1, formula.width).T))
        equations.move_to(coefficients + step)
        fit = _after_step(before, step, equations.predictors - before.predictors)
        if not np.array_equal(fit.coefficients, coefficients + step):
            equations.move_to(fit.coefficients, afresh=True)
        coefficients = fit.coefficients
        degrees = float(used.sum())
    return fit
