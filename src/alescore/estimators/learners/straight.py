"""The presets `linear`, `logit` and `poisson`: the package's regression with straight, free terms.

A fit is handed on as a scikit-learn pipeline, so that it is explained as any other learner is.
"""

import copy
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.pipeline import Pipeline

from alescore.base.arrays import Array, Estimator, Floats, Ints
from alescore.data.table import Table
from alescore.engines.encoding import Source
from alescore.regression.links import IDENTITY, LOG, LOGIT, Link, Multinomial
from alescore.regression.matrix import Matrix, Observations, filled_formula, without_aliased
from alescore.regression.solving import Regression, solve
from alescore.regression.terms import Dummy, Term, Values

_TOLERANCE = 1e-10


@dataclass(repr=False, eq=False)
class TermEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """It gives the columns of a fitted regression, in which an unknown value is an average one.

    Moving one feature then never moves the prediction of another, which would undo the adjustment.
    """

    regression: Regression

    def __post_init__(self) -> None:
        self.formula_ = replace(self.regression.formula, filler=None)
        self.n_features_in_ = len(self.formula_.terms)
        self.column_sources_ = [Source(0)]  # a column of zeros, since a model needs at least one
        for position, term in enumerate(self.formula_.terms):
            has_levels = any(isinstance(part, Dummy) for part in term.parts)
            self.column_sources_ += [Source(position, discrete=has_levels)] * term.width

    def fit(self, matrix: Floats, y: object = None) -> "TermEncoder":
        return self

    def transform(self, matrix: Floats) -> Floats:
        columns = self.formula_.columns(dict(zip(self.formula_.term_of, matrix.T, strict=True)))
        columns[:, 0] = 0
        return columns


def _terms(
    table: Table, categories: Collection[str], rows: Ints, weights: Floats
) -> tuple[list[Term], dict[Hashable, Floats]]:
    """Return a term for each of the table's inputs, and their values in these rows."""
    inputs = table.inputs
    terms = []
    given: dict[Hashable, Floats] = {}
    for name in inputs.names:
        levels = inputs.column(name).levels
        numeric = name not in categories and len(levels or ()) < 3
        # A derived column is no feature, and is unknown just where it is missing.
        values = Values.of(table if name in table.names else inputs, name)
        values = replace(values, given=values.given[rows])
        terms.append((Term.of_line if numeric else Term.of_levels)(name, values, weights))
        given[name] = values.given
    return terms, given


def _link_of(model: Estimator, labels: Array) -> Link:
    if isinstance(model, LinearRegression):
        return IDENTITY
    if isinstance(model, PoissonRegressor):
        return LOG
    return LOGIT if labels.max() < 2 else Multinomial(int(labels.max()) + 1)


def fit_straight(
    model: Estimator,
    table: Table,
    categories: Collection[str],
    rows: Ints,
    labels: Array,
    weights: Floats | None,
) -> Pipeline:
    """Return the pipeline that ends in this kind of model, fitted on these rows.

    Missing values are filled by prediction. A column that earlier ones determine gets the coefficient 0,
    as in R's `lm` and `glm`.
    """
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    terms, given = _terms(table, categories, rows, weights)
    observations = Observations(given, labels[rows].astype(float), weights)
    formula = filled_formula(terms, observations, penalised=False)
    matrix, _ = without_aliased(Matrix(formula, observations))
    regression = solve(matrix, _link_of(model, labels), tolerance=_TOLERANCE)
    pipeline = Pipeline([("encode", TermEncoder(regression)), ("model", model)])
    return with_coefficients(pipeline, regression.coefficients)


def with_coefficients(pipeline: Pipeline, coefficients: Floats) -> Pipeline:
    """Return a copy of the pipeline that has these coefficients, in the order of its regression's."""
    encoder = pipeline[0]
    model = copy.copy(pipeline[-1])
    by_predictor = coefficients.reshape(-1, encoder.formula_.width)
    if not hasattr(model, "predict_proba"):
        by_predictor = by_predictor[0]
    else:
        model.classes_ = np.arange(len(by_predictor) + 1)
        if len(by_predictor) > 1:  # scikit-learn gives the first class coefficients too
            by_predictor = np.pad(by_predictor, ((1, 0), (0, 0)))
    if isinstance(model, PoissonRegressor):
        model._base_loss = model._get_loss()  # its link, which only `fit` would set
    model.intercept_ = by_predictor[..., 0]
    model.coef_ = by_predictor
    model.n_features_in_ = encoder.formula_.width
    return Pipeline([("encode", encoder), ("model", model)])


def orthogonal_directions(regression: Regression) -> Floats:
    """Return changes of the coefficients, each of which moves a linear predictor by about 1.

    Their moves are uncorrelated over the rows. The shape is directions x coefficients.
    """
    weights = regression.observations.weights
    kept = regression.formula.kept
    weighted = regression.matrix.columns[:, kept] * np.sqrt(weights / weights.sum())[:, None]
    directions = np.zeros((kept.sum(), len(kept)))
    directions[:, kept] = np.linalg.inv(np.linalg.qr(weighted, mode="r")).T
    return np.asarray(np.kron(np.eye(regression.link.n_predictors), directions))
