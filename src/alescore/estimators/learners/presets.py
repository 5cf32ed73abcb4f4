"""The presets: models with fixed settings, so that a name means the same in every paper."""

import importlib
from collections.abc import Callable

from sklearn import linear_model
from sklearn.linear_model import LogisticRegression

from alescore.base.arrays import Estimator
from alescore.base.errors import need
from alescore.base.penalty import NO_PENALTY

_SMALL = {"learning_rate": 0.05, "max_depth": 3}


def _logistic(numeric: bool) -> Estimator:
    return (
        linear_model.Ridge() if numeric else LogisticRegression(solver="newton-cholesky", tol=1e-8)
    )


def _logit(numeric: bool) -> Estimator:
    return linear_model.LinearRegression() if numeric else LogisticRegression(**NO_PENALTY)


def _ensemble() -> object:
    return importlib.import_module("sklearn.ensemble")  # slow, and a linear study has no need of it


def _of(library: object, family: str, numeric: bool, **settings: object) -> Estimator:
    return getattr(library, family + ("Regressor" if numeric else "Classifier"))(**settings)


# Each takes whether the target is a number.
PRESETS: dict[str, Callable[[bool], Estimator]] = {
    "logistic": _logistic,
    "logit": _logit,
    "linear": lambda _: linear_model.LinearRegression(),
    "poisson": lambda _: linear_model.PoissonRegressor(alpha=0),
    "forest": lambda numeric: _of(
        _ensemble(),
        "RandomForest",
        numeric,
        min_samples_leaf=5,
        max_features=1 / 3 if numeric else "sqrt",
    ),
    "adaboost": lambda numeric: _of(_ensemble(), "AdaBoost", numeric, n_estimators=50),
    "boosting": lambda numeric: _of(
        _ensemble(), "HistGradientBoosting", numeric, **_SMALL, max_iter=100, early_stopping=False
    ),
    "xgboost": lambda numeric: _of(
        need("xgboost", "The xgboost preset"),
        "XGB",
        numeric,
        **_SMALL,
        n_estimators=100,
        min_child_weight=5,
    ),
    "lightgbm": lambda numeric: _of(
        need("lightgbm", "The lightgbm preset"),
        "LGBM",
        numeric,
        **_SMALL,
        n_estimators=100,
        num_leaves=8,
        verbose=-1,
        deterministic=True,
        force_row_wise=True,
    ),
    "catboost": lambda numeric: _of(
        need("catboost", "The catboost preset"), "CatBoost", numeric, **_SMALL, n_estimators=100
    ),
}
_SMALL_TREES = "100 trees of depth 3, at a learning rate of 0.05"
IN_WORDS = {
    "logistic": "a ridge logistic regression (C = 1) on standardised numeric inputs",
    "logit": "an unpenalised logistic regression",
    "linear": "a linear regression by least squares",
    "poisson": "an unpenalised Poisson regression",
    "forest": "a random forest of 100 trees with at least 5 rows in a leaf",
    "adaboost": "AdaBoost with 50 stumps",
    "boosting": f"histogram gradient boosting with {_SMALL_TREES}",
    "xgboost": f"XGBoost with {_SMALL_TREES}",
    "lightgbm": f"LightGBM with {_SMALL_TREES}",
    "catboost": f"CatBoost with {_SMALL_TREES}",
}


IN_WORDS_FOR_NUMBERS = IN_WORDS | {
    "logistic": "a ridge regression (alpha = 1) on standardised numeric inputs",
    "logit": IN_WORDS["linear"],
    "forest": IN_WORDS["forest"] + ", trying a third of the inputs at each split",
    "adaboost": "AdaBoost.R2 with 50 trees of depth 3",
}
UNPENALISED = ("logit", "linear", "poisson")  # as in R and Stata

# What makes a booster's loss that of a rate.
FOR_RATES = {
    "boosting": {"loss": "poisson"},
    "xgboost": {"objective": "count:poisson"},
    "lightgbm": {"objective": "poisson"},
    "catboost": {"loss_function": "Poisson"},
}
