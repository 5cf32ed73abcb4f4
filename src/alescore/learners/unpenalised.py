"""Fitting the unpenalised presets as R would, and each row's influence on their coefficients."""

import copy
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.pipeline import Pipeline

from alescore.core.arrays import Array, Estimator, Floats, Ints
from alescore.inference.least_squares import Cholesky, leave_out_residuals
from alescore.learners.encoder import FillingEncoder


def _with_constant(columns: Floats) -> Floats:
    return np.column_stack([np.ones(len(columns)), columns])


def fit_unpenalised(
    model: Estimator, encoder: FillingEncoder, table: Floats, labels: Array, weights: Floats | None
) -> Pipeline:
    """Return the pipeline, fitted on rows whose missing values are filled by prediction.

    A column that earlier ones determine gets the coefficient 0, as in R's `lm` and `glm`.
    """
    weights = np.ones(len(table)) if weights is None else weights
    design = _with_constant(encoder.fit(table, sample_weight=weights).completed(table))
    factor = Cholesky.of_rows(design * np.sqrt(weights)[:, None])
    # The fit is made on orthogonal columns, so that no solver's tolerance can bend a polynomial.
    to_orthogonal = factor.inverse_root * np.sqrt(weights.sum())
    orthogonal = design[:, factor.kept] @ to_orthogonal
    if isinstance(model, LinearRegression):
        fitted = (weights * labels)[None] @ orthogonal / weights.sum()
    else:
        slopes = orthogonal[:, 1:] if len(factor.kept) > 1 else 0 * orthogonal  # it needs a column
        model.fit(slopes, labels, sample_weight=weights)
        fitted = np.column_stack([np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_)])
    coefficients = np.zeros((len(fitted), design.shape[1]))
    coefficients[:, factor.kept] = fitted[:, : len(factor.kept)] @ to_orthogonal.T
    return with_coefficients(Pipeline([("encode", encoder), ("model", model)]), coefficients)


def coefficients_of(pipeline: Pipeline) -> Floats:
    """Return the coefficients, as linear predictors x (1 + columns), with the intercept first."""
    model = pipeline[-1]
    return np.column_stack([np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_)])


def with_coefficients(pipeline: Pipeline, coefficients: Floats) -> Pipeline:
    """Return a copy of the pipeline that has these coefficients."""
    model = copy.copy(pipeline[-1])
    own = coefficients if hasattr(model, "predict_proba") else coefficients[0]
    model.intercept_ = own[..., 0]
    model.coef_ = own[..., 1:]
    model.n_features_in_ = coefficients.shape[1] - 1
    return Pipeline([("encode", pipeline[0]), ("model", model)])


def orthogonal_directions(pipeline: Pipeline, table: Floats, weights: Floats) -> Floats:
    """Return changes of the flattened coefficients, each of which moves a linear predictor by about 1.

    Their moves are uncorrelated over the rows. The shape is directions x coefficients.
    """
    design = _with_constant(pipeline[0].completed(table))
    factor = Cholesky.of_rows(design * np.sqrt(weights / weights.sum())[:, None])
    directions = np.zeros((len(factor.kept), design.shape[1]))
    directions[:, factor.kept] = factor.inverse_root.T
    return np.asarray(np.kron(np.eye(len(coefficients_of(pipeline))), directions))


@dataclass(frozen=True)
class _Pearson:
    """A generalised linear model as least squares, with K rows for each of n.

    `root` is n x K x K, and its cross-product R'R is a row's variance. `residuals` is n x K, and R'
    times it is the outcome less its mean. K is 1 but for a multinomial model.
    """

    root: Floats
    residuals: Floats


def _pearson(pipeline: Pipeline, linear_predictors: Floats, labels: Array) -> _Pearson:
    n_rows, n_predictors = linear_predictors.shape
    if isinstance(pipeline[-1], PoissonRegressor):
        deviation = np.exp(linear_predictors / 2).clip(min=1e-12)
        return _Pearson(deviation[:, :, None], labels[:, None] / deviation - deviation)
    if isinstance(pipeline[-1], LinearRegression):
        return _Pearson(np.ones((n_rows, 1, 1)), labels[:, None] - linear_predictors)
    if n_predictors == 1:
        mean = expit(linear_predictors)
        deviation = np.sqrt((mean * (1 - mean)).clip(min=1e-24))
        return _Pearson(deviation[:, :, None], (labels[:, None] - mean) / deviation)
    mean = softmax(linear_predictors, axis=1)
    deviation = np.sqrt(mean.clip(min=1e-24))
    root = deviation[:, :, None] * (np.eye(n_predictors) - mean[:, None, :])
    return _Pearson(root, ((labels[:, None] == np.arange(n_predictors)) - mean) / deviation)


def coefficient_influence(
    pipeline: Pipeline,
    table: Floats,
    labels: Array,
    *,
    weights: Floats,
    cluster: Ints | None,
    cutoff_sensitivity: Floats | None,
) -> Floats:
    """Return each row's influence on the flattened coefficients, as rows x coefficients.

    It is H^-1 times the row's score, with HC3 residuals, or CR3 with clusters. Its cross-products
    are thus the sandwich variance. It allows for the filled values, and for an estimated cut-off.
    """
    encoder = pipeline[0]
    coefficients = coefficients_of(pipeline)
    n_rows = len(table)
    n_predictors = len(coefficients)
    design = _with_constant(encoder.completed(table))
    pearson = _pearson(pipeline, design @ coefficients.T, labels)

    root_weights = np.sqrt(weights)[:, None]
    root = pearson.root * root_weights[:, :, None]
    stacked = np.einsum("nkl,np->nklp", root, design).reshape(n_rows * n_predictors, -1)
    hessian = Cholesky.of_rows(stacked)
    residuals = (pearson.residuals * root_weights).reshape(-1, 1)
    units = None if cluster is None else np.repeat(cluster, n_predictors)
    order = np.arange(len(stacked)) if units is None else np.argsort(units, kind="stable")
    residuals[order] = leave_out_residuals(
        hessian.whiten(stacked[order]), residuals[order], None if units is None else units[order]
    )
    scores = (stacked * residuals).reshape(n_rows, n_predictors, -1).sum(axis=1)

    # The score falls by this much for each unit that a row's linear predictor rises.
    score_rows = np.einsum("nkl,nkq->lnq", root, stacked.reshape(n_rows, n_predictors, -1))
    for predictor, slopes in enumerate(coefficients[:, 1:]):
        scores += encoder.filling_influence(table, weights, slopes, score_rows[predictor])
    if cutoff_sensitivity is not None:
        # A row above the cut-off raises it, which moves the labels of the rows near it.
        on_share = weights * (labels - np.average(labels, weights=weights)) / weights.sum()
        scores -= np.outer(on_share, (weights * cutoff_sensitivity) @ design)
    return hessian.solve(scores.T).T
