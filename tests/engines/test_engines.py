"""The fast engines equal the generic one, which only calls the model."""

import dataclasses

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from helpers import Spy, assert_same, fitted
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from alescore import AlescoreWarning, explain
from alescore.data.table import Table
from alescore.engines.base import Replacement
from alescore.engines.choice import choose_engine
from alescore.engines.generic import GenericEngine
from alescore.engines.model import Model
from alescore.engines.trees import read_sklearn

LIGHT = {
    "n_estimators": 6,
    "verbose": -1,
    "min_child_samples": 3,
    "min_data_per_group": 3,
    "n_jobs": 1,
}
XGB = {"n_estimators": 6, "max_depth": 4, "enable_categorical": True, "n_jobs": 1}
# Each with whether it takes missing values, and native categories.
MODELS = {
    "tree": (tree.DecisionTreeClassifier(), True, False),
    "tree regressor": (tree.DecisionTreeRegressor(), True, False),
    "forest": (ensemble.RandomForestClassifier(5), True, False),
    "forest regressor": (ensemble.RandomForestRegressor(5), True, False),
    "extra trees": (ensemble.ExtraTreesClassifier(5), True, False),
    "gradient": (ensemble.GradientBoostingClassifier(n_estimators=5), False, False),
    "gradient regressor": (
        ensemble.GradientBoostingRegressor(n_estimators=5, loss="huber"),
        False,
        False,
    ),
    "adaboost": (
        ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=2), n_estimators=6),
        False,
        False,
    ),
    "histogram": (
        ensemble.HistGradientBoostingClassifier(max_iter=6, min_samples_leaf=3),
        True,
        True,
    ),
    "histogram poisson": (
        ensemble.HistGradientBoostingRegressor(max_iter=6, loss="poisson"),
        True,
        True,
    ),
    "xgboost": (xgboost.XGBClassifier(**XGB), True, True),
    "xgboost sets": (xgboost.XGBClassifier(**XGB, max_cat_to_onehot=1), True, True),
    "xgboost zero missing": (xgboost.XGBClassifier(**XGB, missing=0.0), False, False),
    "xgboost regressor": (xgboost.XGBRegressor(**XGB), True, True),
    "lightgbm": (lightgbm.LGBMClassifier(**LIGHT), True, True),
    "lightgbm zero missing": (
        lightgbm.LGBMClassifier(**LIGHT, zero_as_missing=True, sigmoid=0.7),
        True,
        False,
    ),
    "lightgbm forest": (
        lightgbm.LGBMClassifier(**LIGHT, boosting_type="rf", subsample=0.7, subsample_freq=1),
        True,
        True,
    ),
    "lightgbm regressor": (lightgbm.LGBMRegressor(**LIGHT), True, True),
    "logistic": (linear_model.LogisticRegression(max_iter=999), False, False),
    "ridge": (linear_model.Ridge(), False, False),
    "poisson": (linear_model.PoissonRegressor(), False, False),
}


def random_table(random, missing, levels, n=150):
    X = pd.DataFrame(
        {
            "a": random.normal(size=n),
            "b": random.integers(-2, 4, n) * 0.1,
            "c": random.integers(0, 2, n).astype(float),
            "d": random.integers(0, 7, n).astype(float),
        }
    )
    signal = (X.a + 3 * X.b * X.c + X.d % 3 + random.normal(size=n)).to_numpy()
    if missing:
        X = X.mask(random.random(X.shape) < [0.15, 0, 0.1, 0.1])
    if levels:
        X["d"] = X.d.map(dict(enumerate("gfedcba"))).astype("category")
    return X, signal


def hard_values(engine, table, column, takes_missing):
    """Every threshold of the column and its float neighbours, zero and missing; or every level."""
    if (levels := table.column(table.names[column]).levels) is not None:
        return np.arange(len(levels), dtype=float)
    packed = getattr(engine.fast.scorer, "_outputs", [])
    at = np.concatenate(
        [[0.0], *(p.thresholds[p.bounds[column] : p.bounds[column + 1]] for p in packed)]
    )
    at = at[np.abs(at) < 1e30]
    beside = [
        np.nextafter(v, v.dtype.type(side)) for v in (at, at.astype("f4")) for side in (-9, 9)
    ]
    return np.concatenate([at, *beside, [np.nan] * (takes_missing * (1 + len(at) // 2))])


@pytest.mark.parametrize("name", MODELS)
@given(seed=st.integers(0, 10**6), classes=st.sampled_from([2, 3]), plain=st.booleans())
@settings(max_examples=5)
def test_any_replacement_on_or_beside_a_threshold(name, seed, classes, plain):
    estimator, takes_missing, takes_levels = MODELS[name]
    random = np.random.default_rng(seed)
    X, signal = random_table(random, takes_missing and not plain, takes_levels and not plain)
    estimator = clone(estimator)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    y = pd.qcut(signal, classes, labels=False) if is_classifier(estimator) else np.abs(signal) / 5
    model = Model.of(estimator.fit(X, y), seed % classes if is_classifier(estimator) else None)
    table, rows = Table.of(X), np.arange(len(X))
    engine, _ = choose_engine(model, table, "auto")
    assert engine.name != "generic"
    replacements = []
    for column in range(4):
        values = hard_values(engine, table, column, takes_missing)
        replacements.append(
            Replacement(column, values, random.integers(-1, len(values), (3, len(X))))
        )
    fast, slow = (e.ask(table, rows, replacements) for e in (engine, GenericEngine(model)))
    tolerance = 2e-6 if "xgboost" in name else 1e-12
    np.testing.assert_allclose(
        np.hstack([fast.base[:, None], *fast.moved]),
        np.hstack([slow.base[:, None], *slow.moved]),
        rtol=0,
        atol=tolerance,
    )


@pytest.mark.parametrize(
    "name", ["forest", "adaboost", "histogram", "xgboost", "lightgbm", "logistic"]
)
@pytest.mark.parametrize("sparse", [False, True])
def test_behind_column_wise_steps(name, sparse):
    X, signal = random_table(np.random.default_rng(0), missing=True, levels=True, n=300)
    encode = make_column_transformer(
        (preprocessing.OneHotEncoder(drop="first"), ["d"]),
        (
            make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler()),
            ["c", "a"],
        ),
        (preprocessing.SplineTransformer(), ["b"]),
        sparse_threshold=float(sparse and name != "histogram"),
    )
    model = make_pipeline(encode, clone(MODELS[name][0])).fit(X, signal > 1)
    fast = explain(model, X)
    assert fast.engine == ("linear" if name == "logistic" else "trees")
    assert_same(fast, explain(model, X, engine="generic"), 2e-6 if name == "xgboost" else 1e-12)


def test_early_stopping():
    X, signal = random_table(np.random.default_rng(0), missing=False, levels=False, n=400)
    y, held = signal > 1, slice(300, None)
    wrapper = xgboost.XGBClassifier(n_estimators=60, learning_rate=0.8, early_stopping_rounds=4)
    wrapper.fit(X[:300], y[:300], eval_set=[(X[held], y[held])], verbose=False)
    train, valid = lightgbm.Dataset(X[:300], y[:300]), lightgbm.Dataset(X[held], y[held])
    light = lightgbm.train(
        {"objective": "binary", "verbose": -1, "learning_rate": 0.8},
        train,
        60,
        [valid],
        callbacks=[lightgbm.early_stopping(4, verbose=False)],
        keep_training_booster=True,
    )
    assert wrapper.best_iteration + 1 < wrapper.get_booster().num_boosted_rounds()
    assert light.best_iteration < light.num_trees()
    for model in (wrapper, wrapper.get_booster(), light):
        fast = explain(model, X)
        assert fast.engine == "trees"
        assert_same(fast, explain(model, X, engine="generic"), 2e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.GradientBoostingClassifier(n_estimators=5, loss="exponential"),
        tree.DecisionTreeClassifier(min_samples_split=10_000),
        xgboost.XGBClassifier(n_estimators=2, num_parallel_tree=4, subsample=0.8),
    ],
    ids=["exponential loss", "a single leaf", "parallel trees"],
)
def test_odd_ensembles(people, estimator):
    model, X = fitted(people, estimator)
    assert explain(model, X).engine == "trees"
    assert_same(explain(model, X), explain(model, X, engine="generic"), 2e-6)


@pytest.mark.filterwarnings("ignore:.XGBRFClassifier. is deprecated")
def test_xgboosts_forest(people):
    test_odd_ensembles(people, xgboost.XGBRFClassifier(n_estimators=4))


def test_more_thresholds_than_two_bytes_hold():
    X = np.random.default_rng(0).normal(size=(70_000, 1))
    model = tree.ExtraTreeRegressor(random_state=0).fit(X, X[:, 0])
    assert model.get_n_leaves() > 66_000
    assert explain(model, X[:500]).engine == "trees"
    assert_same(explain(model, X[:500]), explain(model, X[:500], engine="generic"))


def test_lightgbm_survives_polars_categories(people):
    X = people[["age", "religion"]].astype({"religion": "category"})
    model = lightgbm.LGBMClassifier(**LIGHT).fit(X, people.y)
    assert_same(explain(model, pl.from_pandas(X), engine="generic"), explain(model, X))


class Squared(ensemble.RandomForestClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X) ** 2


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (Squared(3), "no faster engine knows Squared"),
        (make_pipeline(PCA(2), linear_model.LogisticRegression()), "PCA is not known"),
        (lightgbm.LGBMClassifier(**LIGHT, linear_tree=True), "linear models"),
        (
            ensemble.GradientBoostingClassifier(
                n_estimators=2, init=linear_model.LogisticRegression()
            ),
            "`init`",
        ),
    ],
)
def test_what_is_not_recognised_goes_generic_and_says_why(people, estimator, reason):
    X = people[["age", "income"]]
    result = explain(estimator.fit(X, people.y), X)
    assert result.engine == "generic"
    assert reason in result.engine_reason


@pytest.mark.parametrize("piped", [False, True])
def test_the_self_check_catches_a_slip_of_one_float(people, monkeypatch, piped):
    read = read_sklearn._histogram_tree

    def misread(*arguments):
        found = read(*arguments)
        return dataclasses.replace(found, threshold=np.nextafter(found.threshold, -np.inf))

    monkeypatch.setattr(read_sklearn, "_histogram_tree", misread)
    X = people[["income"]] + np.random.default_rng(0).random((600, 1))
    model = ensemble.HistGradientBoostingClassifier(max_iter=5, max_bins=13)
    model = (make_pipeline(preprocessing.StandardScaler(), model) if piped else model).fit(
        X, people.y
    )
    with pytest.warns(AlescoreWarning, match="differed from its predictions"):
        result = explain(model, X + 0.123)
    assert result.engine == "generic"


def test_the_generic_engine_wastes_nothing():
    n, random = 12_000, np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(n, 3)), random.integers(0, 2, (n, 2))])
    spy = Spy(lambda X: np.tanh(X.sum(axis=1)))
    explain(spy, X)
    sizes = list(map(len, spy.seen))
    # The way through each bin is taken on 400 rows, whatever the size of the table.
    assert sum(sizes) <= n * (2 * 3 + 2 + 1) + 400 * 3 * 12
    assert max(sizes) <= 10_000
    assert len(sizes) <= 22


def test_a_threshold_of_negative_zero_sends_zero_left():
    X = np.array([[-1.0], [0.0], [1.0]]).repeat(30, axis=0)
    model = tree.DecisionTreeRegressor().fit(X, X[:, 0] > 0)
    model.tree_.threshold[0] = -0.0
    result = explain(model, X)
    assert result.engine == "trees"
    assert result.curves().uncentered.tolist() == [0, 0, 1]
