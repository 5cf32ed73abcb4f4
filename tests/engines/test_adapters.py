"""What a model's output is, and how it reads its inputs."""

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from helpers import assert_same, learner_study, quietly, row
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, TargetEncoder

import alescore
from alescore import AlescoreError, AlescoreWarning
from alescore.cli.app import main

JOBS = pd.DataFrame({"job": np.arange(3000) % 30})
READERS = {
    "formula": lambda y: smf.ols("y ~ C(job)", JOBS.assign(y=y)).fit(),
    "one-hot": lambda y: make_pipeline(OneHotEncoder(sparse_output=False), LinearRegression()).fit(
        JOBS, y
    ),
    "target": lambda y: make_pipeline(
        TargetEncoder(target_type="continuous"), LinearRegression()
    ).fit(JOBS, y),
    "search": lambda y: GridSearchCV(READERS["one-hot"](y), {}, cv=2).fit(JOBS, y),
    "histogram": lambda y: HistGradientBoostingRegressor(categorical_features=["job"]).fit(JOBS, y),
    "lightgbm": lambda y: lightgbm.LGBMRegressor(verbose=-1, min_data_per_group=5).fit(
        JOBS, y, categorical_feature=["job"]
    ),
    "xgboost": lambda y: xgboost.XGBRegressor(feature_types=["c"], enable_categorical=True).fit(
        JOBS, y
    ),
}


@pytest.mark.parametrize("reader", READERS)
def test_codes_that_the_model_reads_as_levels_are_nominal(reader):
    found = row(alescore.explain(READERS[reader](0.3 * (JOBS.job == 13)), JOBS), "job")
    assert (found.kind, found.mua_at, found.mua) == ("nominal", "13", pytest.approx(0.3, abs=1e-3))


def test_a_number_that_is_binned_first_stays_a_number():
    bins = KBinsDiscretizer(3, encode="ordinal", strategy="uniform")
    model = make_pipeline(bins, OneHotEncoder(), LinearRegression()).fit(JOBS, JOBS.job)
    assert row(alescore.explain(model, JOBS), "job").kind == "numeric"


@quietly
def test_a_studys_pipeline_decides_what_is_a_code():
    data = JOBS.assign(y=np.random.default_rng(0).random(3000) < 0.2 + 0.6 * (JOBS.job == 13))
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["job"])), LogisticRegression(C=99)
    )
    found = row(learner_study(data, "y", models={"m": model}, folds=3), "job")
    assert (found.mua_at, found.mua) == ("13", pytest.approx(0.6, abs=0.12))


def own_loss(y, margin):
    return expit(margin) - y, expit(margin) * (1 - expit(margin))


def test_a_raw_margin_is_a_score(people):
    X, y = people[["age", "income"]], people.y
    raw = xgboost.XGBClassifier(objective="binary:logitraw", n_estimators=9).fit(X, y)
    custom = lightgbm.LGBMClassifier(objective=own_loss, n_estimators=9, verbose=-1).fit(X, y)
    for model, booster, margin in (
        (raw, raw.get_booster(), lambda d: raw.predict(d, output_margin=True)),
        (custom, custom.booster_, custom.booster_.predict),
    ):
        for result in (alescore.explain(model, X), alescore.explain(booster, X)):
            assert (result.outcome, result.scale) == ("the model's score", "score")
            assert_same(result, alescore.explain(margin, X), 1e-6)
            assert "points" not in repr(result)


def test_what_is_no_class_probability_is_refused(people):
    X, labels = people[["age", "income"]], people[["y", "urban"]].to_numpy()
    for model, message in (
        (
            xgboost.XGBClassifier(objective="binary:hinge", n_estimators=2).fit(X, people.y),
            "labels",
        ),
        (xgboost.XGBClassifier(n_estimators=2).fit(X, labels), "exclude one another"),
        (OneVsRestClassifier(LogisticRegression()).fit(X, labels), "exclude one another"),
    ):
        with pytest.raises(AlescoreError, match=message):
            alescore.explain(model, X)


def test_a_table_of_counts(people):
    counts = people.groupby(["urban", "religion", "y"]).size().rename("n").reset_index()
    model = smf.glm(
        "y ~ urban + religion", counts, family=sm.families.Binomial(), freq_weights=counts.n
    ).fit()
    with pytest.warns(AlescoreWarning, match="`sample_weight`"):
        alescore.explain(model, counts)
    expanded = alescore.explain(model, people, sample_weight=np.ones(600))
    assert_same(alescore.explain(model, counts, sample_weight=counts.n, min_cell=1), expanded)
    wide = (
        counts.pivot(index=["urban", "religion"], columns="y", values="n")
        .set_axis(["stay", "go"], axis=1)
        .reset_index()
    )
    model = smf.glm("go + stay ~ urban + religion", wide, family=sm.families.Binomial()).fit()
    result = alescore.explain(model, wide, sample_weight=wide.go + wide.stay, min_cell=1)
    assert result.outcome == "P(class go)"
    assert_same(result, expanded, 1e-7)


@pytest.fixture
def stopped(people):
    X = people[["income"]].assign(
        religion=people.religion.astype(pd.CategoricalDtype(["Other", "Catholic", "None"]))
    )
    model = xgboost.XGBClassifier(early_stopping_rounds=9, enable_categorical=True)
    return model.fit(
        X[:400], people.y[:400], eval_set=[(X[400:], people.y[400:])], verbose=False
    ), X


def test_early_stopping_is_noted(stopped):
    model, X = stopped
    assert f"first {model.best_iteration + 1} of" in alescore.explain(model, X).notes[0]
    assert (
        f"all {model.best_iteration + 10} rounds"
        in alescore.explain(model.get_booster(), X).notes[0]
    )


def test_an_early_stopped_file_keeps_its_levels(stopped, tmp_path):
    model, X = stopped
    model.save_model(tmp_path / "m.json")
    X.to_csv(tmp_path / "d.csv", index=False)
    assert main(f"explain {tmp_path}/m.json {tmp_path}/d.csv --out {tmp_path}/out".split()) == 0
    assert_same(alescore.load(tmp_path / "out"), alescore.explain(model, X), 1e-6)


def test_a_constant_column_need_not_hold_one(people):
    X = people[["income", "age"]].assign(year=2019.0)
    model = sm.Logit(people.y, X).fit(disp=0)
    expected = alescore.explain(model.predict, X, features=["income", "age"])
    for rows in (X, X.drop(columns="year")):
        assert_same(alescore.explain(model, rows, features=["income", "age"]), expected)


def test_an_ordered_arrow_dictionary_is_ordered(people):
    def model(rows):
        return (
            pd.Series(np.asarray(rows["degree"])).map({"school": 0, "college": 1.0, "graduate": 2})
        ).to_numpy(float)

    found = row(alescore.explain(model, pa.table(people[["degree"]])), "degree")
    assert (found.kind, found.mua) == ("ordinal", 2)
    booster = xgboost.XGBClassifier(n_estimators=5, enable_categorical=True).fit(
        people[["degree"]], people.y
    )
    assert_same(alescore.explain(booster, pa.table(people)), alescore.explain(booster, people))


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_methods_in_a_formula_and_zero_inflation(people):
    clipped = smf.logit("y ~ income.clip(1, 4) + urban", people).fit(disp=0)
    assert_same(
        alescore.explain(clipped, people),
        alescore.explain(clipped.predict, people[["income", "urban"]]),
    )
    people["visits"] = np.random.default_rng(0).poisson(np.exp(people.income / 3)) * people.y
    X, other = sm.add_constant(people[["income", "urban"]]), sm.add_constant(people[["urban"]])
    for model in (
        sm.ZeroInflatedPoisson(people.visits, X, exog_infl=other).fit(disp=0),
        sm.ZeroInflatedPoisson.from_formula("visits ~ income + urban", people, exog_infl=other).fit(
            disp=0
        ),
    ):

        def mean(d, model=model):
            b = model.params.to_numpy()
            return expit(-b[0] - b[1] * d.urban) * np.exp(b[2] + b[3] * d.income + b[4] * d.urban)

        assert_same(
            alescore.explain(model, people), alescore.explain(mean, X.drop(columns="const")), 1e-9
        )
