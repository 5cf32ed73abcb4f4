"""The peer: the regression that a careful user would fit, on natural splines with four knots.

It has no penalty and no products. Its variance is the sandwich, with HC2 residuals.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import stats
from scipy.interpolate import CubicSpline
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM


def basis_of(column):
    """Return the function that turns a feature's values into its columns."""
    if not pd.api.types.is_numeric_dtype(column) or column.nunique() < 3:
        levels = column.value_counts().index[1:].to_numpy()
        return lambda values: (np.asarray(values)[:, None] == levels).astype(float)
    knots = np.unique(np.quantile(column, [0.005, 0.335, 0.665, 0.995]))
    spline = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
    return lambda values: spline(np.asarray(values, dtype=float).clip(knots[0], knots[-1]))


class SplineRegression:
    def __init__(self, data, options):
        roles = [
            options[k] for k in ("cluster", "sample_weight", "strata", "exposure") if k in options
        ]
        self.rows = data.drop(columns=["y", *roles]).reset_index(drop=True)
        outcome = data.y.to_numpy(float)
        self.weights = np.ones(len(data))
        self.family = families.Binomial() if set(outcome) == {0, 1} else families.Gaussian()
        if "sample_weight" in options:
            self.weights = data[options["sample_weight"]].to_numpy(float)
        if "exposure" in options:
            self.weights = data[options["exposure"]].to_numpy(float)
            outcome = outcome / self.weights
            self.family = families.Poisson()
        self.unit = pd.factorize(data[options["cluster"]])[0] if "cluster" in options else None

        self.bases = {name: basis_of(column) for name, column in self.rows.items()}
        blocks = [np.ones((len(data), 1)), *(self.bases[n](c) for n, c in self.rows.items())]
        ends = np.cumsum([block.shape[1] for block in blocks])
        self.spans = dict(zip(self.rows, map(slice, ends[:-1], ends[1:]), strict=True))
        self.X = np.hstack(blocks)
        self.beta = GLM(outcome, self.X, self.family, var_weights=self.weights).fit().params

        mean = self.family.fitted(self.X @ self.beta)
        information = self.weights * self.family.variance(mean)
        per_score = self.X @ np.linalg.pinv(self.X.T @ (information[:, None] * self.X))
        leverage = (information * (per_score * self.X).sum(axis=1)).clip(max=0.9)
        self.influence = (
            per_score * (self.weights * (outcome - mean) / np.sqrt(1 - leverage))[:, None]
        )

    def _mean_at(self, name, rows, value):
        """Return the rows' mean prediction at a value, and every row's influence on it."""
        X = self.X[rows]
        X[:, self.spans[name]] = self.bases[name]([value])
        mean = self.family.fitted(X @ self.beta)
        shares = self.weights[rows] / self.weights[rows].sum()
        influence = self.influence @ ((shares * self.family.variance(mean)) @ X)
        influence[rows] += shares * (mean - shares @ mean)
        return shares @ mean, influence

    def _by_unit(self, influence):
        return influence if self.unit is None else np.bincount(self.unit, influence)

    def contrast(self, axis, start, end):
        """Return the rise of the ALE curve on this axis between two values, and its standard error."""
        values = self.rows[axis.feature]
        if axis.numeric:
            edges = [start, *(edge for edge in axis.edges if start < edge < end), end]
            steps = [(a, b, values.between(a, b)) for a, b in pairwise(edges)]
        else:
            levels = {str(level): level for level in values.unique()}
            a, b = levels.get(start), levels.get(end)
            steps = [(a, b, values.isin([a, b]) & (None not in (a, b)))]
        rise, influence = 0.0, 0.0
        for a, b, rows in steps:
            if not rows.any():
                return np.nan, np.nan
            low, high = (self._mean_at(axis.feature, np.flatnonzero(rows), x) for x in (a, b))
            rise += high[0] - low[0]
            influence += high[1] - low[1]
        return rise, np.linalg.norm(self._by_unit(influence))

    def standardised_ratio(self, name, start, end):
        """Return the logarithm of the ratio of two predictive margins, and its standard error."""
        rows = np.arange(len(self.rows))
        (low, on_low), (high, on_high) = (self._mean_at(name, rows, x) for x in (start, end))
        return np.log(high / low), np.linalg.norm(self._by_unit(on_high / high - on_low / low))

    def p_flat(self, name):
        """Return Wald's p-value of a feature's levels; of a number, its line's and its bend's in rank."""
        span = self.spans[name]
        errors = np.column_stack([self._by_unit(own) for own in self.influence[:, span].T])
        beta = self.beta[span]
        if not pd.api.types.is_numeric_dtype(self.rows[name]) or len(beta) < 2:
            return stats.chi2.sf(beta @ np.linalg.pinv(errors.T @ errors) @ beta, len(beta))
        ranks = self.rows[name].rank(pct=True).to_numpy() - 0.5
        bend, line, _ = np.polyfit(ranks, self.X[:, span], 2)
        sizes = np.array([abs(one @ beta) / np.linalg.norm(errors @ one) for one in (line, bend)])
        return min(1.0, (2 * stats.norm.sf(sizes) / [0.7, 0.3]).min())
