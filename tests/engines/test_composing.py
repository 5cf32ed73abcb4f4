"""Wrappers, ensembles and other libraries keep a fast engine, and the generic one's numbers."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from conftest import make_people
from helpers import assert_same, learner_study, quietly
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from sklearn import ensemble, model_selection
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler, TargetEncoder
from sklearn.svm import LinearSVC

import alescore
from alescore.cli.app import main

PEOPLE = make_people(300)
X = PEOPLE[["age", "income", "urban"]]
FOREST, BOOSTER = (
    ensemble.RandomForestClassifier(3, min_samples_leaf=9),
    ensemble.HistGradientBoostingClassifier(max_iter=4),
)
TREES, LINEAR = (
    ensemble.RandomForestRegressor(3),
    make_pipeline(StandardScaler(), LogisticRegression()),
)
CAT = {"iterations": 8, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
EBM = {
    "outer_bags": 1,
    "max_rounds": 5,
    "smoothing_rounds": 2,
    "interaction_smoothing_rounds": 1,
    "n_jobs": 1,
}
CLASSIFIERS = {
    "search": model_selection.GridSearchCV(make_pipeline(StandardScaler(), FOREST), {}, cv=2),
    "sigmoid": CalibratedClassifierCV(BOOSTER, cv=2),
    "isotonic": CalibratedClassifierCV(FOREST, method="isotonic", cv=2),
    "calibrated margins": make_pipeline(
        StandardScaler(), CalibratedClassifierCV(LinearSVC(), cv=2)
    ),
    "voting": ensemble.VotingClassifier(
        [("a", FOREST), ("b", "drop"), ("c", LINEAR)], voting="soft", weights=[1, 5, 3]
    ),
    "bagging": ensemble.BaggingClassifier(n_estimators=3, max_features=2, bootstrap_features=True),
    "stacking": ensemble.StackingClassifier(
        [("a", BOOSTER), ("b", LINEAR), ("c", LinearSVC())], cv=2
    ),
    "selector": make_pipeline(SelectKBest(k=2), FOREST),
    "bins": make_pipeline(
        make_column_transformer(
            (KBinsDiscretizer(4, strategy="uniform"), make_column_selector("age")),
            remainder="passthrough",
        ),
        FOREST,
    ),
    "target": make_pipeline(
        make_column_transformer((TargetEncoder(), ["urban"]), remainder="passthrough"), FOREST
    ),
    "dart": xgboost.XGBClassifier(booster="dart", n_estimators=5, rate_drop=0.5),
    "lightgbm dart": lightgbm.LGBMClassifier(boosting_type="dart", n_estimators=5, verbose=-1),
    "catboost": catboost.CatBoostClassifier(**CAT),
    "additive": ExplainableBoostingClassifier(**EBM),
}
REGRESSORS = {
    "transformed": TransformedTargetRegressor(TREES, func=np.log1p, inverse_func=np.expm1),
    "stacking": ensemble.StackingRegressor([("a", TREES), ("b", Ridge())], cv=2),
    "voting": ensemble.VotingRegressor([("a", TREES), ("b", Ridge())]),
    "catboost": catboost.CatBoostRegressor(**CAT, nan_mode="Max", loss_function="Poisson"),
    "additive": ExplainableBoostingRegressor(**EBM),
}


def assert_fast_and_exact(model, rows=X, **options):
    fast = alescore.explain(model, rows, batch_size=200, **options)
    assert fast.engine != "generic", fast.engine_reason
    assert_same(fast, alescore.explain(model, rows, engine="generic", **options), 1e-6)


@pytest.mark.filterwarnings(
    "ignore::UserWarning:interpret", "ignore:.*`booster=dart` is deprecated"
)
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(name):
    assert_fast_and_exact(clone(CLASSIFIERS[name]).fit(X, PEOPLE.y))
    assert_fast_and_exact(
        clone(CLASSIFIERS[name]).fit(X, PEOPLE.degree.cat.codes.astype(int)), pos_label="all"
    )


@pytest.mark.filterwarnings("ignore::UserWarning:interpret")
@pytest.mark.parametrize("name", REGRESSORS)
def test_regressors(name):
    rows = X.assign(income=X.income.mask(X.index < 30)) if name in ("catboost", "additive") else X
    rows = rows.assign(religion=PEOPLE.religion) if name == "additive" else rows
    assert_fast_and_exact(clone(REGRESSORS[name]).fit(rows, PEOPLE.age * PEOPLE.y / 9), rows)


def test_frozen_models_and_thresholds():
    frozen = FrozenEstimator(clone(FOREST).fit(X, PEOPLE.y))
    for model in (
        frozen,
        model_selection.FixedThresholdClassifier(FOREST),
        model_selection.TunedThresholdClassifierCV(FOREST, cv=2),
        CalibratedClassifierCV(frozen),
    ):
        assert_fast_and_exact(model.fit(X, PEOPLE.y))


@quietly
def test_catboost_with_levels_from_a_file_and_in_a_study(tmp_path):
    rows = X.assign(religion=PEOPLE.religion, job=PEOPLE.index % 4)
    model = catboost.CatBoostClassifier(**CAT, cat_features=["religion", "job"])
    study = learner_study(rows.assign(y=PEOPLE.y), "y", models={"m": model}, folds=2)
    assert (list(study._record.facts.encoded), study.grid["job"].kind, len(study.problems())) == (
        [],
        "nominal",
        0,
    )
    model.fit(rows, PEOPLE.y).save_model(tmp_path / "m.cbm")
    rows.assign(extra=1).to_csv(tmp_path / "d.csv", index=False)
    assert main(f"explain {tmp_path}/m.cbm {tmp_path}/d.csv --out {tmp_path}/out".split()) == 0
    loaded = alescore.load(tmp_path / "out")
    assert "statistics" in loaded.engine_reason
    assert_same(loaded, alescore.explain(model.predict_proba, rows))


def test_a_csv_file_gives_a_booster_its_categories(tmp_path):
    rows = PEOPLE[["income", "degree"]].assign(job=pd.Categorical(PEOPLE.index % 4 * 10))
    model = lightgbm.LGBMClassifier(n_estimators=9, verbose=-1, min_data_per_group=5).fit(
        rows, PEOPLE.y | (rows.job == 20)
    )
    model.booster_.save_model(tmp_path / "m.txt")
    rows.to_csv(tmp_path / "d.csv", index=False)
    order = "--categories degree=school,college,graduate"
    assert (
        main(f"explain {tmp_path}/m.txt {tmp_path}/d.csv {order} --out {tmp_path}/out".split()) == 0
    )
    assert_same(alescore.load(tmp_path / "out"), alescore.explain(model, rows), 1e-9)
