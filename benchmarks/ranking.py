"""Where our ranking, SHAP and permutation importance differ. The data are simulated.

    python benchmarks/ranking.py

Each case has a feature in question, and a plain linear one as a yardstick. A figure is the first one's
importance over the yardstick's, as the mean of five forests of 4,000 rows. Permutation importance is a
squared error, so its ratio is given as a square root. The truth is the ratio of the two terms' mean
absolute deviations.
"""

import warnings

import numpy as np
import pandas as pd
from common import table_row
from sklearn.ensemble import RandomForestRegressor

import alescore

ROWS = 4_000


def missing(random, X):
    lacks = random.random(len(X)) < 0.25
    return X.assign(x=X.x.mask(lacks)), 2.0 * lacks


def u_shape(random, X):
    return X, X.x**2


def near_copy(random, X):
    return X.assign(x=0.99 * X.plain + np.sqrt(1 - 0.99**2) * X.x), 0.0 * X.x


def product(random, X):
    return X, 2 * X.x * X.other


def step_in_the_tail(random, X):
    return X.assign(x=np.exp(X.x)), 4.0 * (np.exp(X.x) > 4)


CASES = {
    "It acts only by being missing": missing,
    "It has a U shape": u_shape,
    "It does nothing, and is correlated 0.99 with the yardstick": near_copy,
    "It acts only in a product with a third feature": product,
    "It acts in one step, inside its top tenth": step_in_the_tail,
}


def ratios(case, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(2 * ROWS, 3)), columns=["plain", "x", "other"])
    X, term = case(random, X)
    y = X.plain + term + random.normal(size=len(X))
    forest = RandomForestRegressor(min_samples_leaf=5, max_features=1, random_state=0)
    forest.fit(X[:ROWS], y[:ROWS])
    result = alescore.explain(
        forest, X[:ROWS], comparators=["shap", "permutation"], holdout=(X[ROWS:], y[ROWS:])
    )
    sizes = result.side_by_side().set_index("feature")[["aabsa", "shap", "permutation"]]
    sizes["permutation"] = np.sqrt(sizes.permutation.clip(lower=0))
    sizes.insert(0, "ranking", result.ranking().set_index("feature").importance)
    truth = np.abs(term - term.mean()).mean() / np.abs(X.plain).mean()
    return {"truth": truth, **(sizes.loc["x"] / sizes.loc["plain"])}


if __name__ == "__main__":
    warnings.simplefilter("ignore", alescore.AlescoreWarning)
    for name, case in CASES.items():
        means = pd.DataFrame([ratios(case, seed) for seed in range(5)]).mean()
        table_row(case=name, **{measure: f"{ratio:.2f}" for measure, ratio in means.items()})
