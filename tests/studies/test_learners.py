"""A study takes any estimator that scikit-learn can fit, and checks what it returns."""

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from helpers import assert_same, quietly, row
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingClassifier, VotingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import alescore
from alescore import AlescoreError

pytestmark = quietly


@pytest.fixture(scope="module")
def halves():
    """The slope is 1 in the rows that have nearly all the weight, and -1 in the others."""
    random = np.random.default_rng(0)
    x = random.uniform(size=400)
    heavy = np.arange(400) % 2 == 0
    y = np.where(heavy, x, -x) + random.normal(0, 0.01, 400)
    return pd.DataFrame({"x": x, "y": y, "w": np.where(heavy, 1, 1e-6)})


def study(data, model, **options):
    options = {"debias": False, "folds": 2, "trim": 0} | options
    return alescore.study(data, "y", features=["x"], models={"m": model}, **options)


def scaled():
    return make_pipeline(StandardScaler(), LinearRegression())


WRAPPED = {
    "search": GridSearchCV(Ridge(), {"alpha": [1e-6]}, cv=2),
    "search of a pipeline": GridSearchCV(scaled(), {"standardscaler__with_std": [True]}, cv=2),
    "vote": VotingRegressor([("a", LinearRegression()), ("b", Ridge(1e-6))]),
    "vote of pipelines": VotingRegressor([("a", scaled()), ("b", Ridge(1e-6))]),
    "target": TransformedTargetRegressor(scaled(), transformer=StandardScaler()),
    "default target": TransformedTargetRegressor(),
}


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("name", WRAPPED)
def test_weights_reach_every_predictor(halves, name, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        result = study(halves, WRAPPED[name], sample_weight="w")
    assert row(result, "x").mua == pytest.approx(1, abs=0.03)


def test_the_predictor_that_cannot_take_weights_is_named(halves):
    vote = VotingRegressor([("a", Ridge()), ("b", KNeighborsRegressor())])
    with pytest.raises(AlescoreError, match=r"\(KNeighborsRegressor\) cannot take weights"):
        study(halves, vote, sample_weight="w")


def test_a_default_stacking_classifier_runs(halves):
    data = halves.assign(y=halves.x + np.random.default_rng(1).normal(0, 0.3, 400) > 0.5)
    assert row(study(data, StackingClassifier([("a", LogisticRegression())], cv=2)), "x").mua > 0.5


def test_raw_margins_are_refused(halves):
    models = {
        "raw": xgboost.XGBClassifier(objective="binary:logitraw", n_estimators=3),
        "ok": "logit",
    }
    with pytest.raises(AlescoreError, match="'raw' gives raw scores"):
        alescore.study(halves.assign(y=halves.y > 0), "y", features=["x"], models=models, folds=2)


def test_linear_is_least_squares_for_a_cubic_in_years():
    year = np.tile(np.arange(1990.0, 2021), 10)
    noise = np.random.default_rng(0).normal(size=len(year))
    data = pd.DataFrame({"year": year, "y": ((year - 2005) / 10) ** 3 - (year - 2005) / 3 + noise})
    result = alescore.study(
        data.assign(square=year**2, cube=year**3),
        "y",
        derived={"square": "year ** 2", "cube": "year ** 3"},
        models="linear",
        debias=False,
        cluster=[],
        extra_edges={"year": [1995, 2015]},
    )
    cubic = np.polynomial.Polynomial.fit(year, data.y, 3)
    found = result.contrast("year", 1995, 2015).estimates().estimate[0]
    assert found == pytest.approx(cubic(2015) - cubic(1995), abs=1e-5)


def test_the_multiprocessing_back_end_changes_no_number(halves):
    with joblib.parallel_config(backend="multiprocessing"):
        parallel = study(halves, Ridge(), n_jobs=2)
    assert_same(parallel, study(halves, Ridge()))
