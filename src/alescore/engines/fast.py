"""The fast engine, which encodes once and then swaps blocks of columns, with its scorer of linear models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from alescore.base.arrays import Estimator, Floats, Frame, Ints
from alescore.data.table import Table
from alescore.engines.base import Answer, Replacement
from alescore.engines.encoding import Encoding
from alescore.engines.libraries import class_name
from alescore.engines.links import Link, Outputs
from alescore.engines.model import Model

_MOST_CELLS = 1 << 22  # of the encoded matrix; wider encodings are worked through in parts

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


class Refused(Exception):
    """Rows that the estimator may not take. The model itself gives the answer, or the error."""


class Scorer(Protocol):
    """A final estimator, read into arrays."""

    @property
    def name(self) -> str: ...

    @property
    def tolerance(self) -> float:
        """Return the relative error of the model's own arithmetic."""

    def matrix(self, encoded: Frame) -> Floats | None:
        """Return the rows as the estimator reads them, or None if it may refuse them."""

    def score(
        self, matrix: Floats, n_rows: int, owner: Ints, features: Ints, picks: Sequence[Ints]
    ) -> Answer:
        """Predict the first rows, and again with the columns that each feature owns replaced.

        Pick p stands for the matrix's row n_rows + p.
        """

    def thresholds(self, column: int) -> Floats | None:
        """Return the values of a column at which the prediction can jump, or None if it is no staircase."""

    def edge_cases(self, column: int) -> Floats:
        """Return the values of a column at which a misreading of the model would show."""


def dense(encoded: Frame) -> Floats:
    if sparse.issparse(encoded):
        encoded = encoded.toarray()
    elif hasattr(encoded, "iloc"):
        encoded = encoded.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.asarray(encoded, dtype=np.float64)


@dataclass(frozen=True)
class FastEngine:
    model: Model
    encoding: Encoding
    scorer: Scorer
    estimator: Estimator  # that the scorer read

    @property
    def tolerance(self) -> float:
        return self.scorer.tolerance

    @property
    def leaves(self) -> Sequence["FastEngine"]:
        return [self]

    @property
    def name(self) -> str:
        return self.scorer.name

    def ask(self, table: Table, rows: Ints, replacements: Sequence[Replacement]) -> Answer:
        """Return the predictions for these rows, as they are and under each replacement."""
        if len(rows) > 1 and len(rows) * len(self.encoding.sources) > _MOST_CELLS:
            return self._ask_in_halves(table, rows, replacements)
        # Below the rows come donor rows, whose every replaced column runs through its values.
        count = max((len(replacement.values) for replacement in replacements), default=0)
        donors = np.arange(len(rows), len(rows) + count)
        edits = {column: (donors[: len(values)], values) for column, values, _ in replacements}
        frame = table.frame(np.concatenate([rows, np.full(count, rows[0])]), edits)
        try:
            matrix = self.scorer.matrix(self.encoding.transform(self.model.deliver(frame)))
        except Exception:
            matrix = None
        if matrix is None:
            raise Refused
        owners = table.owners
        assert owners is not None  # or the engine would be generic
        owner = owners[[source.feature for source in self.encoding.sources]]
        features = np.array([replacement.column for replacement in replacements], dtype=int)
        return self.scorer.score(
            matrix, len(rows), owner, features, [r.picks for r in replacements]
        )

    def thresholds(self, table: Table, feature: str, values: Floats) -> Floats | None:
        """Return a feature's values at which the trees split, or None where they cannot be told.

        `values` are a fine ascending grid, on which any encoding of the feature is undone.
        """
        position = table.position(feature)
        donors = np.arange(len(values))
        frame = table.frame(np.zeros_like(donors), {position: (donors, values)})
        encoded = dense(self.encoding.transform(self.model.deliver(frame)))
        assert table.owners is not None
        cuts = []
        for column, source in enumerate(self.encoding.sources):
            if table.owners[source.feature] == position and np.ptp(encoded[:, column]):
                own = self.scorer.thresholds(column)
                if own is None or not (np.diff(encoded[:, column]) > 0).all():
                    return None
                cuts.append(np.interp(own, encoded[:, column], values))
        return np.concatenate([values[[0, -1]], *cuts])

    def _ask_in_halves(
        self, table: Table, rows: Ints, replacements: Sequence[Replacement]
    ) -> Answer:
        first, second = (
            self.ask(table, rows[half], [r._replace(picks=r.picks[:, half]) for r in replacements])
            for half in (slice(len(rows) // 2), slice(len(rows) // 2, None))
        )
        moved = [np.dstack(pair) for pair in zip(first.moved, second.moved, strict=True)]
        return Answer(np.hstack([first.base, second.base]), moved)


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
