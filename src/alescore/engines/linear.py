"""Linear models: a replacement moves the margin by coefficient * (new - old)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alescore.base.arrays import Estimator, Floats, Frame, Ints
from alescore.engines.base import Answer
from alescore.engines.fast import dense
from alescore.engines.libraries import class_name
from alescore.engines.links import Link, Outputs

LOGISTIC = {"sklearn.LogisticRegression", "sklearn.LogisticRegressionCV"}
_REGRESSORS = {
    f"sklearn.{name}"
    for name in (
        "LinearRegression",
        "Ridge",
        "RidgeCV",
        "Lasso",
        "LassoCV",
        "ElasticNet",
        "ElasticNetCV",
        "BayesianRidge",
        "HuberRegressor",
        "QuantileRegressor",
        "SGDRegressor",
        "LinearSVR",
    )
}
_WITH_MARGINS = {
    f"sklearn.{name}"
    for name in ("LinearSVC", "RidgeClassifier", "SGDClassifier", "LinearDiscriminantAnalysis")
}
_LOG_LINK = {"sklearn.PoissonRegressor", "sklearn.GammaRegressor"}


@dataclass(frozen=True)
class LinearScorer:
    coefficients: Floats  # outputs x columns
    intercepts: Floats
    link: Link
    tolerance: float
    name = "linear"

    def matrix(self, encoded: Frame) -> Floats | None:
        matrix = dense(encoded)
        return matrix if np.isfinite(matrix).all() else None

    def score(
        self, matrix: Floats, n_rows: int, owner: Ints, features: Ints, picks: Sequence[Ints]
    ) -> Answer:
        margin = self.coefficients @ matrix[:n_rows].T + self.intercepts[:, None]
        moved = []
        for feature, pick in zip(features, picks, strict=True):
            part = np.zeros((len(margin), len(matrix)))
            for column in np.flatnonzero(owner == feature):
                part += self.coefficients[:, column, None] * matrix[:, column]
            change = part[:, n_rows:].take(pick, axis=1) - part[:, None, :n_rows]
            change *= pick >= 0
            change += margin[:, None]
            moved.append(self.link(change))
        return Answer(self.link(margin), moved)

    def thresholds(self, column: int) -> None:
        return None

    def edge_cases(self, column: int) -> Floats:
        return np.empty(0)


def read_linear(
    estimator: Estimator, explained: Outputs, margins: bool = False
) -> LinearScorer | None:
    kind = class_name(estimator)
    if margins and kind in LOGISTIC | _WITH_MARGINS:
        link = Link()
    elif kind in LOGISTIC or kind == "sklearn.LinearDiscriminantAnalysis":
        link = Link.for_classes(len(estimator.coef_), explained)
    elif kind in _REGRESSORS | _LOG_LINK:
        link = Link("exp" if kind in _LOG_LINK else "identity")
    else:
        return None
    coefficients = np.atleast_2d(dense(estimator.coef_))
    intercepts = np.zeros(len(coefficients)) + np.ravel(estimator.intercept_)
    tolerance = 1e-4 if estimator.coef_.dtype == np.float32 else 1e-10
    return LinearScorer(coefficients, intercepts, link, tolerance)
