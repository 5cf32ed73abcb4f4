"""Inputs that break other tools."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from helpers import Spy, assert_same, fitted, numbers, row
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import LinearSVC

from alescore import AlescoreError, AlescoreWarning, explain, marginal_effects


def by_age(d):
    return d["age"].astype(float) / 100


def test_constant_and_absent_columns_are_flagged_and_missing(people):
    found = explain(by_age, people[["age"]].assign(one=1, none=np.nan, word="a")).importance()
    assert found["flags"].tolist() == ["", "constant", "absent", "constant"]
    assert found.mua.isna().tolist() == found.aabsa.isna().tolist() == [False, True, True, True]


@pytest.mark.parametrize("trim", [0, 0.05])
def test_mostly_zeros_leaves_bins_for_the_amounts(trim):
    X = np.concatenate([np.zeros(970), np.arange(1, 31) * 10.0])[:, None]
    edges = explain(lambda X: X[:, 0] / 400, X, trim=trim).curves().value.tolist()
    assert edges[:2] == [0, 10]
    assert (len(edges), edges[-1]) == (12, 290 if trim else 300)


@pytest.mark.parametrize("store", [float, int, bool, "boolean", "Int8", "category", "words"])
def test_zero_and_one_however_stored(people, store):
    def model(d):
        return expit(d.urban.astype(object).isin([1, "yes"]) * d.income)

    X = people[["income", "urban"]]
    stored = X.urban.map({0: "no", 1: "yes"}) if store == "words" else X.urban.astype(store)
    np.testing.assert_allclose(
        numbers(explain(model, X.assign(urban=stored))), numbers(explain(model, X))
    )


@pytest.mark.parametrize(
    "dtype", ["int64", "uint8", "Int64", "int64[pyarrow]", "float32", "object"]
)
def test_integers_stay_integers(people, dtype):
    spy, X = Spy(lambda d: by_age(d) ** 2), people[["age"]].astype(dtype)
    assert_same(explain(spy, X), explain(spy.function, X.astype(float)))
    assert all(seen.age.dtype == X.age.dtype for seen in spy.seen)


@pytest.mark.parametrize("dtype", ["int64", "Int64"])
def test_a_fractional_edge_is_not_truncated(people, dtype):
    result = explain(by_age, people[["age"]].astype(dtype), grid={"age": [17.5, 50.25, 80.75]})
    np.testing.assert_allclose(result.curves().uncentered, [0, 0.3275, 0.6325])


def test_row_labels_do_not_matter(people):
    model, X = fitted(people, LogisticRegression())
    relabelled = X.set_axis(np.arange(600)[::-1] // 2)
    weights = pd.Series(np.arange(600) % 3 + 1)
    assert_same(
        explain(model, relabelled, sample_weight=weights, engine="generic"),
        explain(model, X, sample_weight=weights.to_numpy()),
    )


NAMED = {
    "sklearn": lambda X, y: LogisticRegression().fit(X, y),
    "lightgbm": lambda X, y: lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(X, y),
    "lightgbm booster": lambda X, y: lightgbm.train(
        {"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, y), 5
    ),
    "xgboost": lambda X, y: xgboost.XGBClassifier(n_estimators=5).fit(X, y),
    "xgboost booster": lambda X, y: xgboost.train(
        {"objective": "binary:logistic"}, xgboost.DMatrix(X, y), 5
    ),
    "statsmodels": lambda X, y: sm.Logit(y, sm.add_constant(X)).fit(disp=0),
    "formula": lambda X, y: smf.logit("y ~ age + Q('net income')", X.assign(y=y)).fit(disp=0),
}


@pytest.mark.parametrize("fit", NAMED.values(), ids=NAMED)
def test_columns_are_matched_by_name(people, fit):
    X = people[["age", "income"]].rename(columns={"income": "net income"})
    model = fit(X, people.y)
    straight, other = explain(model, X), explain(model, X.iloc[:, ::-1].assign(y=people.y))
    assert other.importance().feature.tolist() == ["net income", "age"]
    np.testing.assert_allclose(numbers(other)[::-1], numbers(straight), atol=1e-12)
    assert straight.outcome == "P(class 1)"
    assert row(straight, "age").mua < 0 < row(straight, "net income").mua


def test_a_lacking_column_is_named(people):
    model, X = fitted(people, LogisticRegression())
    with pytest.raises(AlescoreError, match="fitted on 'age', which the data lacks"):
        explain(model, X.drop(columns="age"))


def test_a_formula_on_a_text_outcome_names_the_class_it_models(people):
    data = people.assign(answer=people.y.map({0: "no", 1: "yes"}))
    result = explain(
        smf.glm("answer ~ urban", data, family=sm.families.Binomial()).fit(), data, pos_label="yes"
    )
    assert row(result, "urban").mua == pytest.approx(data.groupby("urban").y.mean().diff()[1])


@pytest.mark.parametrize(
    "booster",
    [
        HistGradientBoostingClassifier(max_iter=10),
        lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, min_data_per_group=5),
        xgboost.XGBClassifier(n_estimators=10, enable_categorical=True),
    ],
    ids=lambda booster: type(booster).__name__,
)
def test_native_categories_reach_the_booster_intact(people, booster):
    dtype = pd.CategoricalDtype(["unused", "Other", "None", "Catholic"])
    X = people[["age", "religion"]].astype({"religion": dtype})
    spy = Spy(booster.fit(X, people.y).predict_proba)
    result = explain(booster, X)
    assert_same(result, explain(spy, X), 2e-6)
    assert all(list(seen.religion.cat.categories) == list(dtype.categories) for seen in spy.seen)
    assert (result.engine, row(result, "religion").mua_at) == ("trees", "None")
    reordered = X.assign(religion=X.religion.cat.reorder_categories(dtype.categories[::-1]))
    assert_same(explain(booster, reordered), result)


def test_a_level_without_rows_is_skipped_and_none_is_a_level():
    X = pd.DataFrame(
        {"g": pd.Categorical(["None", "b", "c"] * 20, ["unused", "None", "b", "c"], ordered=True)}
    )
    result = explain(lambda d: d.g.cat.codes / 10, X)
    assert result.curves().level.tolist() == ["None", "b", "c"]
    assert row(result, "g")[["reference", "mua", "n_rows"]].tolist() == [
        "None",
        pytest.approx(0.2),
        60,
    ]


def test_codes_are_numbers_with_a_note():
    X = np.tile([1, 2, 3, 4], 30)[:, None]
    result = explain(lambda X: X[:, 0] / 10, X)
    assert row(result, "x0").kind == "numeric"
    assert "`categories`" in result.notes[0]
    assert explain(
        lambda X: X[:, 0] / 10, X, categories={"x0": "nominal"}
    ).curves().level.tolist() == list("1234")


def test_missing_values_leave_their_own_feature_alone(people):
    X = people[["age", "income", "religion"]].copy()
    X.loc[:99, ["income", "religion"]] = np.nan
    result = explain(lambda d: by_age(d) * np.where(d.income.isna(), 0.5, 1), X)
    assert result.importance().n_missing.tolist() == [0, 100, 100]
    assert result.importance().n_rows.tolist() == [600, 500, 500]
    assert row(result, "age").mua == pytest.approx(0.61 * (1 - 0.5 / 6), abs=0.005)


def test_infinity_and_missing_codes_name_the_column(people):
    people.loc[0, "income"] = np.inf
    with pytest.raises(AlescoreError, match="'income' holds infinity"):
        explain(by_age, people)
    people.loc[0, "age"] = -99
    with pytest.warns(AlescoreWarning, match="'age' holds -99"):
        explain(by_age, people, features=["age"])


def test_no_name_is_reserved():
    names = ["group", "model", "feature", "fold", "value", "a.b", 0, "<b>", "=1+1"]
    X = pd.DataFrame(np.random.default_rng(0).random((50, 9)), columns=names)
    found = explain(lambda d: d[0] * 0.5, X, at={0: 0.5}).importance()
    assert found.feature.tolist() == list(map(str, names))
    assert found.mua.tolist() == [0] * 6 + [pytest.approx(np.ptp(X[0]) / 2), 0, 0]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["age", "age"]), "Several columns are named 'age'"),
        (pd.DataFrame({"age": []}), "no rows"),
        (np.arange(3), "two-dimensional"),
    ],
)
def test_unusable_tables(X, message):
    with pytest.raises(AlescoreError, match=message):
        explain(by_age, X)


def test_classes_are_listed(people):
    X = people[["age"]]
    three = RandomForestClassifier(2).fit(X, people.religion)
    for options in ({}, {"pos_label": "Hindu"}):
        with pytest.raises(AlescoreError, match="'Catholic', 'None', 'Other'"):
            explain(three, X, **options)
    with pytest.raises(AlescoreError, match="only one class"):
        explain(RandomForestClassifier(2).fit(X, np.ones(600)), X)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda d: d.age > 40, "class labels"),
        (lambda d: (d.age > 40) * 1.0, "class labels"),
        (lambda d: d.age // 30, "class labels"),
        (lambda d: np.where(d.age > 40, "yes", "no"), "class labels"),
        (lambda d: by_age(d).where(d.age > 20), "returned NaN"),
        (lambda d: by_age(d)[:-1], "one prediction"),
        (lambda d: 0.5, "one prediction"),
        (lambda d: np.column_stack([d.age, d.age]) / 7, "not class probabilities"),
    ],
)
def test_bad_functions_never_give_a_curve(people, function, message):
    with pytest.raises(AlescoreError, match=message):
        explain(function, people[["age"]])


def test_classifiers_without_probabilities_and_unfitted_models(people):
    X = people[["income"]]
    for model in (LinearSVC().fit(X, people.y), LogisticRegression().fit(X, people.y).predict):
        with pytest.raises(AlescoreError, match="labels"):
            explain(model, X)
    with pytest.raises(AlescoreError, match="not fitted"):
        explain(LogisticRegression(), X)


def test_the_models_own_error_is_the_cause(people):
    X = people[["age", "income"]].copy()
    model = LogisticRegression().fit(X, people.y)
    X.loc[301, "income"] = np.nan
    with pytest.raises(AlescoreError, match="missing values in 'income'") as caught:
        explain(model, X)
    assert "NaN" in str(caught.value.__cause__)


def test_one_feature_or_all(people):
    model, X = fitted(people, RandomForestClassifier(10, random_state=0))
    together = explain(model, X)
    for name in X:
        pd.testing.assert_series_equal(
            row(explain(model, X, features=[name]), name).dropna(), row(together, name).dropna()
        )


def test_read_only_and_memory_mapped_input(people, tmp_path):
    X = people[["age", "income"]].to_numpy()
    np.save(tmp_path / "x.npy", X)
    model = RandomForestClassifier(5, random_state=0).fit(X, people.y)
    for engine in ("auto", "generic"):
        assert_same(
            explain(model, np.load(tmp_path / "x.npy", mmap_mode="r"), engine=engine),
            explain(model, X),
        )


def test_a_pipeline_is_explained_in_the_original_units(people):
    X = people[["age", "income"]]
    squares = make_column_transformer((PolynomialFeatures(), ["age"]), remainder="passthrough")
    result = explain(make_pipeline(squares, LinearRegression()).fit(X, X.age**2 + X.income), X)
    assert result.importance().mua.tolist() == pytest.approx([79**2 - 18**2, np.ptp(X.income)])
    assert result.engine == "linear"


def test_dates_and_ids_are_left_out_with_a_warning(people):
    X = people[["age"]].assign(
        day=pd.date_range("2020", periods=600), id=[f"p{i}" for i in range(600)]
    )
    with pytest.warns(AlescoreWarning, match="is not explained"):
        assert explain(by_age, X).importance().feature.tolist() == ["age"]
    with pytest.raises(AlescoreError, match="600 levels, and the limit is 500"):
        explain(by_age, X, features=["id"])


def test_a_model_that_looks_at_other_rows_is_refused(people):
    X = people[["age"]]
    for model in (
        lambda d: expit((d.age - d.age.mean()) / d.age.std()),
        smf.logit("y ~ I(age - age.mean())", people).fit(disp=0),
    ):
        for measure in (explain, marginal_effects):
            with pytest.raises(AlescoreError, match=r"depends on the other rows.*center\(x\)"):
                measure(model, X)
    centred, plain = (smf.logit(f"y ~ {x}", people).fit(disp=0) for x in ("center(age)", "age"))
    assert_same(explain(centred, X), explain(plain, X), 1e-9)


def test_an_exposure_is_not_dropped_in_silence(people):
    model = smf.poisson("y ~ income", people, exposure=people.age).fit(disp=0)
    with pytest.warns(AlescoreWarning, match="exposure 1"):
        result = explain(model, people)
    rates = np.exp(model.params.Intercept + model.params.income * people.income.agg(["min", "max"]))
    assert row(result, "income").mua == pytest.approx(rates["max"] - rates["min"])
    assert "exposure" in result.notes[0]


def test_the_default_class_ignores_the_order_of_a_dtype(people):
    vote = pd.Categorical(np.where(people.y, "yes", "no"), ["yes", "no"], ordered=True)
    model = smf.glm("vote ~ age", people.assign(vote=vote), family=sm.families.Binomial()).fit()
    result = explain(model, people)
    assert result.outcome == "P(class yes)"
    assert_same(result, explain(smf.logit("y ~ age", people).fit(disp=0), people), 1e-7)


def test_a_mistyped_feature_name_does_not_fall_back_to_position(people):
    model = LogisticRegression().fit(people[["age", "income"]], people.y)
    with pytest.raises(AlescoreError, match="'income', which the data lacks"):
        explain(model, people[["income", "age"]].to_numpy(), feature_names=["incme", "age"])


def test_typed_decimals_meet_their_float32_copies():
    X = pd.DataFrame(
        {"dose": np.tile([0.1, 0.3, 0.7], 30), "grade": np.repeat([0.1, 0.3, 0.7], 30)}
    )
    options = {
        "grid": {"dose": [0.1, 0.3, 0.7]},
        "at": {"dose": 0.7},
        "categories": {"grade": [0.7, 0.3, 0.1]},
    }
    single, double = (
        explain(lambda d: d.dose * d.grade, X.astype(dtype), **options) for dtype in ("f4", "f8")
    )
    assert_same(single, double, 1e-6)
    assert single.importance().n_rows.tolist() == [90, 90]
    assert single.grid["grade"].levels == ("0.7", "0.3", "0.1")


def test_a_function_of_whole_numbers_has_marginal_effects(people):
    found = marginal_effects(lambda d: (3 * d.age).round().astype(int), people[["age"]])
    assert found.estimate[0] == pytest.approx(3)
