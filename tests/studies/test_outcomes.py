"""Numbers, several classes together, and every class."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from helpers import learner_study, numbers, pick, quietly, row
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import alescore
from alescore import AlescoreError
from alescore.estimators.learners.presets import PRESETS

pytestmark = quietly


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_finds_a_numbers_effect(people, preset):
    result = learner_study(
        people.assign(pay=5 + people.income + 10 * people.urban),
        "pay",
        features=["urban"],
        models=preset,
        folds=2,
    )
    assert row(result, "urban").mua == pytest.approx(10, abs=0.4)
    assert result.performance().r_squared[0] > 0.9


def test_a_number_in_its_units_and_in_standard_deviations(people, tmp_path):
    people["w"] = 1 + people.urban
    options = {
        "features": ["age", "urban"],
        "sample_weight": "w",
        "debias": True,
        "folds": 2,
        "models": None,
    }
    own, standard = (
        learner_study(people, "income", scale=scale, **options) for scale in ("response", "sd")
    )
    assert list(own.settings["models"]) == ["linear", "boosting"]
    slope = smf.wls("income ~ age + urban", people, weights=people.w).fit().params["age"]
    assert pick(
        own.contrast("age", 30, 40).estimates(), model="linear"
    ).estimate.item() == pytest.approx(10 * slope, rel=0.02)
    deviation = np.sqrt(np.cov(people.income, aweights=people.w, ddof=0))
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(
        standard.estimates()[columns] * deviation, own.estimates()[columns], rtol=1e-4
    )
    written = standard.export(tmp_path / "t.md"), standard.report(tmp_path / "r.html")
    for shown in (
        repr(standard),
        standard.plot().to_json(),
        *(path.read_text(encoding="utf-8") for path in written),
    ):
        assert "standard deviations" in shown


def test_a_few_numbers_need_a_reading(people):
    people["rating"] = people.age // 20
    with pytest.raises(AlescoreError, match=r"target_type='number'.*`pos_label`"):
        learner_study(people, "rating")
    options = {"features": ["age"], "models": "logit", "folds": 2}
    assert learner_study(people, "rating", target_type="number", **options).scale == "prediction"
    halves = people.assign(rating=people.rating / 2)  # nobody codes classes so
    assert learner_study(halves, "rating", **options).scale == "prediction"
    assert (
        learner_study(people, "rating", pos_label=[2, 3], **options).outcome == "P(rating = 2 or 3)"
    )


@pytest.mark.parametrize(
    "learner",
    [
        LogisticRegression(max_iter=999),
        RandomForestClassifier(5),
        HistGradientBoostingClassifier(max_iter=5),
    ],
)
def test_classes_in_a_fitted_model(people, learner):
    X = people[["age", "income", "y"]]
    model = learner.fit(X, people.religion)
    every = alescore.explain(model, X, pos_label="all")
    assert every.engine != "generic"
    curves = {
        label: part.uncentered.to_numpy() for label, part in every.curves().groupby("outcome")
    }
    np.testing.assert_allclose(sum(curves.values()), 0, atol=1e-12)
    np.testing.assert_allclose(
        curves["P(class None)"],
        alescore.explain(lambda d: model.predict_proba(d)[:, 1], X).curves().uncentered,
        atol=1e-12,
    )
    together = alescore.explain(model, X, pos_label=["None", "Other"])
    np.testing.assert_allclose(
        together.curves().uncentered, -curves["P(class Catholic)"], atol=1e-12
    )


def test_classes_in_a_study(people):
    options = {"features": ["age", "y"], "models": "logit", "folds": 3, "debias": True}
    every = learner_study(people, "religion", pos_label="all", **options)
    curves = every.curves()
    assert curves.outcome.nunique() == 3
    np.testing.assert_allclose(
        curves.groupby(["model", "feature", "value", "level"], dropna=False).uncentered.sum(),
        0,
        atol=1e-9,
    )
    together = learner_study(people, "religion", pos_label=["None", "Other"], **options)
    np.testing.assert_allclose(
        numbers(together)[:, :3],
        -numbers(learner_study(people, "religion", pos_label="Catholic", **options))[:, :3],
        atol=1e-7,
    )


def test_a_class_named_all_keeps_its_meaning(people):
    data = people.assign(y=people.y.map({0: "some", 1: "all"}))
    assert (
        learner_study(data, "y", pos_label="all", models="logit", folds=2).outcome == "P(y = all)"
    )
