"""Marginal effects, comparators and interactions, against statsmodels, scikit-learn and shap."""

import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import fitted, learner_study, row
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from alescore import AlescoreError, explain, interaction, marginal_effects
from alescore.base.penalty import NO_PENALTY


def measure(result, name):
    table = result.comparators()
    return table[table.measure == name].set_index("feature")


@pytest.mark.parametrize("library", ["statsmodels", "sklearn"])
def test_marginal_effects_equal_statsmodels(people, library):
    X = people[["age", "income", "urban"]]
    reference = sm.Logit(people.y, sm.add_constant(X)).fit(disp=0)
    ours = make_pipeline(
        StandardScaler(), LogisticRegression(**NO_PENALTY, solver="newton-cholesky", tol=1e-12)
    )
    model = reference if library == "statsmodels" else ours.fit(X, people.y)
    found = (
        marginal_effects(model, X, row={"age": 30, "income": 1.5, "urban": 1})
        .groupby("metric")
        .estimate
    )
    for metric, where in (
        ("ame", {"at": "overall"}),
        ("mem", {"at": "mean"}),
        ("mer", {"at": "mean", "atexog": {1: 30, 2: 1.5, 3: 1}}),
    ):
        expected = reference.get_margeff(dummy=True, **where).margeff
        np.testing.assert_allclose(found.get_group(metric), expected, rtol=0, atol=1e-7)


def test_levels_change_from_the_reference_with_weights(people):
    model, X = fitted(people, RandomForestClassifier(10, min_samples_leaf=10, random_state=0))
    weights = np.arange(600) % 3
    found = marginal_effects(
        model, X, sample_weight=weights, reference={"religion": "Other"}
    ).query("metric == 'ame'")
    at = {
        level: model.predict_proba(X.assign(religion=level))[:, 1] for level in X.religion.unique()
    }
    expected = [
        np.average(at[level] - at["Other"], weights=weights) for level in ("Catholic", "None")
    ]
    np.testing.assert_allclose(found[found.feature == "religion"].estimate, expected)
    age, income = found.iloc[0], found.iloc[1]
    assert age.estimate < 0 < income.estimate  # a tiny step would give a forest 0
    assert (age.step, income.step) == (2, pytest.approx(X.income.std() / 10, rel=0.05))


def test_a_squared_term_gives_one_effect(people):
    X = people[["age", "income"]]
    model = make_pipeline(PolynomialFeatures(), LinearRegression()).fit(X, X.age**2 + X.income)
    found = marginal_effects(model, X, row=X.iloc[[0]], features=["age"])
    np.testing.assert_allclose(
        found.estimate, [2 * X.age.mean(), 2 * X.age.mean(), 2 * X.age[0]], rtol=1e-5
    )


def test_codes_that_the_model_one_hot_encodes_are_levels(people):
    X = pd.DataFrame({"code": people.degree.cat.codes, "age": people.age})
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["code"]), remainder="passthrough"
    )
    model = make_pipeline(encode, LinearRegression()).fit(X, X.code**2 + X.age)
    found = marginal_effects(model, X, reference={"code": 0}).query("feature == 'code'")
    np.testing.assert_allclose(found.estimate, [1, 4, 1, 4])


def test_the_logit_preset_equals_statsmodels(people):
    result = learner_study(
        people, "y", models=["logit"], folds=3, comparators=["coefficient", "ame"]
    )
    fit = smf.logit("y ~ age + income + urban + degree + religion", people).fit(
        disp=0, cov_type="HC0"
    )
    terms = [
        "age",
        "income",
        "urban",
        "degree[T.college]",
        "degree[T.graduate]",
        "religion[T.None]",
        "religion[T.Other]",
    ]
    found = measure(result, "coefficient")
    np.testing.assert_allclose(found.estimate, fit.params[terms], rtol=0, atol=1e-5)
    np.testing.assert_allclose(
        found.std_error, fit.bse[terms], rtol=0.025
    )  # HC3 is a little larger
    np.testing.assert_allclose(measure(result, "odds_ratio").conf_low, np.exp(found.conf_low))
    assert measure(result, "coefficient_sd").estimate["age"] == pytest.approx(
        found.estimate["age"] * people.age.std(), rel=0.01
    )
    assert set(found.note) == {""}


def test_a_study_says_what_is_penalised_missing_or_without_an_interval(full_study):
    table = full_study.comparators().set_index(["model", "measure"]).sort_index()
    assert table.loc[("logistic", "coefficient")].note.str.contains("penalised").all()
    assert table.loc[("boosting", "coefficient")].estimate.isna().all()
    assert table.loc[("boosting", "coefficient")].note.str.contains("not a linear").all()
    assert table.loc[("logistic", "permutation")].std_error.isna().all()
    assert table.loc[("logistic", "ame")].std_error.notna().all()
    agreed = full_study.agreement().query(
        "model == 'logistic' and metric == 'mua' and measure == 'coefficient_sd'"
    )
    assert (agreed.sign_agreement == 1).all()


def test_a_feature_with_two_terms_has_no_coefficient(people):
    result = explain(
        smf.logit("y ~ age + I(age**2) + income", people).fit(disp=0),
        people,
        comparators=["coefficient"],
    )
    assert measure(result, "coefficient").estimate.isna().to_dict() == {
        "age": True,
        "income": False,
    }


def test_partial_dependence_permutation_and_impurity_equal_scikit_learns(people):
    X, y = people[["age", "income", "urban"]].astype(float), people.y
    forest = RandomForestClassifier(15, min_samples_leaf=10, random_state=0).fit(X, y)
    result = explain(
        forest, X, comparators=["partial_dependence", "permutation", "impurity"], holdout=(X, y)
    )
    for point in result.curves().query("feature == 'income'").itertuples():
        brute = partial_dependence(
            forest, pd.concat([X.assign(income=point.value)]), ["income"], method="brute"
        )
        assert point.partial_dependence == pytest.approx(brute["average"].item(), abs=1e-12)
    theirs = permutation_importance(
        forest, X, y, scoring="neg_brier_score", n_repeats=20, random_state=0
    )
    np.testing.assert_allclose(
        measure(result, "permutation").estimate, theirs.importances_mean, atol=0.005
    )
    np.testing.assert_allclose(measure(result, "impurity").estimate, forest.feature_importances_)


def test_impurity_sums_over_a_features_encoded_columns(people):
    model, X = fitted(people, RandomForestClassifier(5, random_state=0))
    found = measure(explain(model, X, comparators="impurity"), "impurity").estimate
    assert found["religion"] == pytest.approx(model[-1].feature_importances_[3:6].sum())


def test_shap_of_an_additive_model(people):
    X = people[["age", "income", "religion"]]
    found = measure(
        explain(lambda d: d.age / 10 + (d.religion == "None") * 2.0, X, comparators="shap"), "shap"
    ).estimate
    assert found["income"] == pytest.approx(0, abs=1e-12)
    assert found["age"] == pytest.approx((X.age - X.age.mean()).abs().mean() / 10, rel=0.2)
    assert found["religion"] == pytest.approx(2 * 2 * 0.3 * 0.7, rel=0.25)


def test_a_missing_extra_gives_its_command(people, monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(AlescoreError, match='pip install "shap"'):
        learner_study(people, "y", comparators="shap")


def test_an_additive_model_has_no_interaction_on_the_log_odds_scale(people):
    model, X = fitted(people, LogisticRegression())
    for pair in (("age", "income"), ("religion", "age"), ("urban", "religion")):
        assert (
            interaction(model, X, *pair, scale="log-odds").strength
            < 1e-10
            < interaction(model, X, *pair).strength
        )
    with pytest.raises(AlescoreError, match="both have more than two levels"):
        interaction(model, X, "degree", "religion")


def test_heterogeneity_and_the_ranking_find_a_planted_pair():
    X = np.random.default_rng(0).uniform(-1, 1, (4000, 3))
    result = explain(lambda X: X.sum(axis=1) + X[:, 0] * X[:, 2], X, interactions=3)
    # The local effect is width * (1 + other), so the spreads add up to range * SD(other).
    np.testing.assert_allclose(
        result.importance().heterogeneity, [2 / np.sqrt(3), 0, 2 / np.sqrt(3)], atol=0.03
    )
    pairs = result.interactions()
    assert {pairs.feature_a[0], pairs.feature_b[0]} == {"x0", "x2"}
    np.testing.assert_allclose(pairs.strength, [0.25], atol=0.02)


def test_sensitivity_equals_separate_runs(people):
    def model(d):
        return expit(d.income**2 / 5 - 1)

    table = (
        explain(model, people, features=["income"], sensitivity=True)
        .sensitivity()
        .set_index(["bins", "trim"])
    )
    assert len(table) == 12
    assert table.mua[20, 0.05] == row(explain(model, people, bins=20, trim=0.05), "income").mua


def test_mer_is_kept_in_a_result(people):
    model, X = fitted(people, LogisticRegression())
    at = {"age": 30, "religion": "None"}
    expected = marginal_effects(model, X, row=at).query("metric == 'mer'").estimate
    np.testing.assert_allclose(measure(explain(model, X, row=at), "mer").estimate, expected)
