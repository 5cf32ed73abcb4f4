"""A model gets its columns as it was fitted on them, from every kind of file."""

import io

import catboost
import dask.dataframe as dd
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from helpers import assert_same, row
from imblearn.pipeline import Pipeline as ResamplingPipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

import alescore
from alescore import AlescoreError, AlescoreWarning
from alescore.cli.app import main


def world(levels, n=600):
    """Rows in which each level adds 1 more than the one before it, so the last adds len - 1."""
    random = np.random.default_rng(0)
    codes = random.integers(len(levels), size=n)
    X = pd.DataFrame({"x": random.normal(size=n), "job": np.array(levels, dtype=object)[codes]})
    return X.infer_objects(), codes + 0.1 * X.x


def encoded(last=LinearRegression):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(
        make_column_transformer((encoder, ["job"]), remainder="passthrough"), last()
    )


@pytest.fixture
def spread(tmp_path, capsys, monkeypatch):
    """Runs `alescore explain` on a saved model, and returns how far the curve of job moves."""
    monkeypatch.chdir(tmp_path)

    def run(model_file, data_file):
        arguments = [
            "explain",
            model_file,
            data_file,
            "--trust",
            "--table",
            "curves",
            "--jobs",
            "1",
        ]
        status = main([*arguments, "--format", "csv"])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return np.ptp(pd.read_csv(io.StringIO(printed.out)).query("feature == 'job'").uncentered)

    return run


SPELLINGS = [
    [" a", " b", " c"],
    ["01", "02", "10"],
    ["false", "true"],
    ["EU", "US", "NA"],
    ["a", " a", "A"],
    ["5%", "10%", "50%"],
]


@pytest.mark.parametrize("levels", SPELLINGS)
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_file_reaches_a_pipeline_in_its_own_spelling(spread, levels, ending):
    X, y = world(levels)
    joblib.dump(encoded().fit(X, y), "m.joblib")
    getattr(X, f"to_{ending}")(f"d.{ending}", index=False)
    assert spread("m.joblib", f"d.{ending}") == pytest.approx(len(levels) - 1)


@pytest.mark.parametrize(
    "levels",
    [
        ["z", " b", "a"],
        ["São Paulo", "Pará", "Ceará", "Acre"],
        ["Piauí", "Bahia", "Goiás"],
        [30, 10, 20],
    ],
)
@pytest.mark.parametrize(
    "library", ["lightgbm", "ordered lightgbm", "xgboost", "catboost", "sklearn"]
)
def test_a_file_reaches_a_booster_with_its_categories(spread, levels, library):
    X, y = world(levels)
    X.to_csv("d.csv", index=False)
    typed = X.astype({"job": pd.CategoricalDtype(levels, ordered="ordered" in library)})
    if "lightgbm" in library:
        name = "m.txt"
        model = lightgbm.LGBMRegressor(n_estimators=20, learning_rate=0.5, verbose=-1).fit(typed, y)
        model.booster_.save_model(name)
    elif library == "xgboost":
        name = "m.json"
        xgboost.XGBRegressor(n_estimators=20, enable_categorical=True).fit(typed, y).save_model(
            name
        )
    elif library == "catboost":
        name = "m.cbm"
        settings = {"one_hot_max_size": 9, "allow_writing_files": False, "verbose": 0, "depth": 3}
        model = catboost.CatBoostRegressor(30, learning_rate=0.5, cat_features=["job"], **settings)
        model.fit(X, y).save_model(name)
    else:
        name = "m.joblib"
        joblib.dump(
            HistGradientBoostingRegressor(max_iter=20, learning_rate=0.5).fit(typed, y), name
        )
    assert spread(name, "d.csv") == pytest.approx(len(levels) - 1, abs=0.05)


def test_a_folder_of_parquet_files_reaches_a_booster_with_its_categories(spread):
    X, y = world([30, 10, 20])
    dd.from_pandas(X, npartitions=3).to_parquet("folder", write_index=False)
    typed = X.astype({"job": pd.CategoricalDtype([30, 10, 20], ordered=True)})
    model = lightgbm.LGBMRegressor(n_estimators=20, learning_rate=0.5, verbose=-1).fit(typed, y)
    model.booster_.save_model("m.txt")
    assert spread("m.txt", "folder") == pytest.approx(2, abs=0.05)


def test_in_python_spaces_and_types_are_mended_and_other_levels_are_refused():
    X, y = world([" a", " b", " c"])
    model = encoded().fit(X, y)
    assert_same(
        alescore.explain(model, X.assign(job=X.job.str.strip())), alescore.explain(model, X)
    )
    with pytest.raises(AlescoreError, match=r"never saw, such as ' [ABC]'.*100% of the rows"):
        alescore.explain(model, X.assign(job=X.job.str.upper()))
    with pytest.warns(AlescoreWarning, match="never saw in 10 rows"):
        alescore.explain(model, X.assign(job=X.job.mask(X.index < 10, "new")))
    formula = smf.ols("y ~ x + job", X.assign(y=y)).fit()
    stripped = alescore.explain(formula, X.assign(job=X.job.str.strip()))
    assert np.ptp(stripped.curves().query("feature == 'job'").uncentered) == pytest.approx(2)


def test_catboost_on_levels_that_it_never_saw_is_refused():
    X, y = world([" a", " b", " c"])
    model = catboost.CatBoostRegressor(
        10, cat_features=["job"], allow_writing_files=False, verbose=0
    )
    with pytest.raises(AlescoreError, match="never saw"):
        alescore.explain(model.fit(X, y), X.assign(job=X.job.str.strip()))


class OwnPipeline(Pipeline):
    pass


class OwnForest(RandomForestRegressor):
    pass


class DoubledForest(RandomForestRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize("kind", [ResamplingPipeline, OwnPipeline])
def test_another_pipeline_is_read_as_one(kind):
    X, _ = world(list(range(1, 15)), n=2000)
    steps = encoded(LogisticRegression).steps
    if kind is ResamplingPipeline:
        steps.insert(1, ("balance", RandomUnderSampler(random_state=0)))
    model = kind(steps).fit(X, X.job == 7)
    plain = Pipeline([steps[0], steps[-1]])
    assert row(alescore.explain(model, X), "job").kind == "nominal"
    assert_same(alescore.explain(model, X), alescore.explain(plain, X))


def test_a_subclass_is_as_fast_as_its_parent_unless_it_predicts_otherwise():
    X, y = world([1, 2, 3])
    own, doubled = (kind(5, random_state=0).fit(X, y) for kind in (OwnForest, DoubledForest))
    assert [alescore.explain(model, X).engine for model in (own, doubled)] == ["trees", "generic"]
    assert row(alescore.explain(doubled, X), "job").mua == pytest.approx(4, abs=0.05)


def test_a_search_over_a_booster_of_raw_scores_gives_a_score():
    X, y = world([1, 2, 3])
    booster = xgboost.XGBRegressor(objective="binary:logitraw", n_estimators=3)
    search = GridSearchCV(booster, {"max_depth": [2]}, cv=2).fit(X, y > 1)
    assert alescore.explain(search, X).scale == "score"


def test_an_early_stopped_regressor_of_probabilities_opens(spread):
    X, y = world([1, 2, 3])
    X.to_csv("d.csv", index=False)
    model = xgboost.XGBRegressor(objective="binary:logistic", early_stopping_rounds=2)
    model.fit(X, y > 1.5, eval_set=[(X[:99], np.arange(99) % 7 < X.job[:99])], verbose=False)
    model.save_model("m.json")
    assert spread("m.json", "d.csv") == pytest.approx(row(alescore.explain(model, X), "job").mua)


def test_stripped_statsmodels_results_run_and_series_are_refused_by_name(tmp_path):
    X, y = world([1, 2, 3])
    data = X.assign(y=y, event=y > 1, size=np.exp(y))
    for fit in (
        lambda: sm.OLS(y, sm.add_constant(X)).fit(),
        lambda: smf.ols("y ~ x + C(job)", data).fit(),
        lambda: sm.GLM(np.exp(y).round(), sm.add_constant(X), sm.families.Poisson()).fit(),
    ):
        fit().save(tmp_path / "m.pkl", remove_data=True)
        assert_same(
            alescore.explain(sm.load(tmp_path / "m.pkl"), X), alescore.explain(fit(), X), 1e-9
        )
    assert "np.log(size)" in repr(alescore.explain(smf.ols("np.log(size) ~ x", data).fit(), X))
    with pytest.raises(AlescoreError, match="PHReg models times to an event"):
        alescore.explain(sm.PHReg(np.exp(y), X[["x"]]).fit(), X[["x"]])
    with pytest.raises(AlescoreError, match="SARIMAX models a series"):
        alescore.explain(sm.tsa.SARIMAX(y, X[["x"]]).filter([0.1, 0.1, 1]), X[["x"]])
