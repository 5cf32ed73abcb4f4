"""The shortcuts that large tables take, on a small one, against the same study without them."""

import numpy as np
import pandas as pd
import pytest
from helpers import pick, quietly
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import alescore
from alescore.ale.tally import tally
from alescore.base.design import DEFAULT_MODELS
from alescore.estimators.debiasing import curve, means, overlap
from alescore.estimators.learners import cross_fitting
from alescore.regression import matrix
from alescore.regression.formula import Formula
from alescore.regression.terms import Bends, Line, Shape, Term, Values

pytestmark = quietly


@pytest.fixture(scope="module")
def rows():
    """A skewed amount has nearly collinear columns, and a rare level has few rows to be sampled."""
    random = np.random.default_rng(0)
    x = random.normal(size=(6000, 3)) + random.normal(size=(6000, 1))
    kind = random.choice(list("abc"), 6000, p=[0.6, 0.39, 0.01])
    treated = random.random(6000) < expit(x[:, 0])
    margin = 0.8 * x[:, 0] - 0.5 * x[:, 1] + 0.3 * x[:, 0] * x[:, 2] + 0.5 * treated
    return pd.DataFrame(
        {
            "x": x[:, 0],
            "amount": np.exp(x[:, 1]),
            "other": np.where(random.random(6000) < 0.1, np.nan, x[:, 2]),
            "kind": kind,
            "treated": treated,
            "w": random.lognormal(0, 0.5, 6000),
            "y": random.random(6000) < expit(margin),
        }
    )


def readings(rows, **options):
    result = alescore.study(rows, "y", sample_weight="w", models="logistic", folds=2, **options)
    points = result.curves(model="debiased").rename(columns={"uncentered": "estimate"})
    ratio = result.contrast("x", -1, 1, measure="ratio").estimates(model="debiased")
    return pd.concat([points, ratio]).query("std_error > 0")[["estimate", "std_error"]]


def test_the_shortcuts_hardly_move_an_estimate_or_its_error(rows, monkeypatch):
    exact = readings(rows)
    monkeypatch.setattr(matrix, "_QUICK_PRODUCTS", 0)
    monkeypatch.setattr(matrix, "_KEPT_BYTES", 0)
    monkeypatch.setattr(matrix, "_BLOCK_BYTES", 800_000)
    monkeypatch.setattr(curve, "CELLS_OF_A_BIN", 0)
    monkeypatch.setattr(means, "_CELLS_AT_HAND", 50_000)
    monkeypatch.setattr(overlap, "_SEARCHED_ROWS_AT_A_LEVEL", 1000)
    quick = readings(rows)
    assert not quick.equals(exact)
    assert ((quick.estimate - exact.estimate) / exact.std_error).abs().max() < 0.15
    np.testing.assert_allclose(quick.std_error, exact.std_error, rtol=0.04)
    pd.testing.assert_frame_equal(readings(rows, n_jobs=2), quick, check_exact=True)


def noise(rows):
    return np.random.default_rng(1).normal(size=len(rows))


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda d: d.assign(y=1e7 + d.x + noise(d)), {}),
        (lambda d: d.assign(y=1e13 * (d.x + noise(d)), w=1e7 * d.w), {"sample_weight": "w"}),
        (lambda d: d.assign(y=1e-13 * (d.x + noise(d)), w=d.index // 7), {"cluster": "w"}),
        (lambda d: d.assign(y=d.x - d.treated + 1e-3 * noise(d)), {}),
        (lambda d: d.assign(y=np.exp(14 + d.x / 2 + noise(d))), {}),
        (lambda d: d.assign(amount=d.x + 3e-2 * noise(d)), {}),
        (lambda d: d.assign(y=d.y & (d.kind != "c")), {}),
        (lambda d: d, {"follow_up": "w", "horizon": 1}),
    ],
    ids=["far from 0", "huge", "tiny", "exact", "costs", "twins", "no events", "follow-up"],
)
def test_single_precision_changes_no_digit_that_is_shown(rows, monkeypatch, change, options):
    monkeypatch.setattr(matrix, "_QUICK_PRODUCTS", 0)
    data = change(rows[:2500])
    if "follow_up" not in options:
        options = options | {"models": "linear"}

    def estimates():
        features = ["x", "amount", "other", "kind", "treated"]
        result = alescore.study(data, "y", features=features, folds=2, **options)
        return result.curves(model="debiased").query("std_error > 0")

    single = estimates()
    monkeypatch.setattr(matrix.Matrix, "dtype", np.float64)
    double = estimates()
    assert len(double) > 20
    assert not single.equals(double)
    assert ((single.uncentered - double.uncentered) / double.std_error).abs().max() < 0.01
    np.testing.assert_allclose(single.std_error, double.std_error, rtol=0.005)


def test_single_precision_gives_no_effect_to_an_idle_feature_of_an_exact_outcome(rows, monkeypatch):
    monkeypatch.setattr(matrix, "_QUICK_PRODUCTS", 0)
    data = rows[["x", "amount", "kind", "treated"]].assign(y=3e4 * rows.x - 6e4 * rows.treated)
    result = alescore.study(data, "y", features=list(data)[:4], models="linear", folds=2)
    found = result.estimates(model="debiased").query("metric == 'uas' and feature != 'x'")
    truth = np.where(found.feature == "treated", -6e4, 0)
    assert not (abs(found.estimate - truth) > found.std_error).any()
    assert 0 < found.std_error.max() < 0.1


def test_a_remainder_in_the_outcome_s_unit_leaves_the_errors_in_that_unit(rows, monkeypatch):
    monkeypatch.setattr(matrix, "_QUICK_PRODUCTS", 0)
    data = rows[["x", "amount", "w"]][:2000]
    outcome = 9 * (data.x > 0) * (data.amount > 1) * (data.w > 1) * data.x - 50 + noise(data)

    def errors(unit):
        result = alescore.study(data.assign(y=unit * outcome), "y", models="forest", folds=2)
        return result.estimates(model="debiased").std_error / unit

    np.testing.assert_allclose(errors(2.0**-22), errors(2.0**-8), rtol=0.05)


def test_a_propensity_keeps_the_step_that_its_sample_finds():
    random = np.random.default_rng(0)
    age = random.uniform(50, 80, 12_000)
    chance = np.where(age > 65, 0.8, 0.2)
    treated = random.random(len(age)) < chance
    weights = np.ones(len(age))
    shape = Shape.of(tally(age), [], most_knots=14)
    formula = Formula((Term.of_shape("age", Values(age), weights, shape).coarse(3),))
    everyone = matrix.Matrix(formula, matrix.Observations({"age": age}, weights, weights))
    found = expit(overlap.Propensity.of(everyone, treated).log_odds)
    assert np.quantile(abs(found - chance), 0.98) < 0.05


def sample_down(monkeypatch):
    least = {"_ROWS_OF_A_BOOSTER": 500, "_ROWS_OF_A_REGRESSION": 500, "_LEAST_EVENTS": 100}
    for name, n_rows in (least | {"_LEAST_AT_A_LEVEL": 40}).items():
        monkeypatch.setattr(cross_fitting, name, n_rows)


def test_a_sampled_regression_takes_clusters_and_a_booster_keeps_a_rare_level(rows, monkeypatch):
    sample_down(monkeypatch)
    data = rows[["x", "kind"]].assign(school=rows.index // 20)
    data["y"] = data.x + 2 * (data.kind == "c") + np.random.default_rng(0).normal(size=len(data))
    result = alescore.study(data, "y", cluster="school")
    effects = result.contrast("kind", "a", "c").estimates().set_index("model")
    assert sum("a sample of the rows" in note for note in result.notes) == 2
    assert effects.estimate["linear"] == pytest.approx(2, abs=0.5)
    assert effects.estimate["boosting"] > 1


def test_sampled_learners_have_the_error_of_their_sample(rows, monkeypatch):
    """A sample drawn anew for each fold would make the jackknife's error three times too large."""
    sample_down(monkeypatch)
    monkeypatch.setitem(DEFAULT_MODELS, "class", ("logistic",))
    data = rows[["x", "treated", "y"]]
    sampled = alescore.study(data, "y", folds=20)
    named = alescore.study(data[:500], "y", models="logit", folds=2)
    errors = [
        pick(result.estimates(), model=model, feature="treated", metric="uas").std_error.item()
        for result, model in ((sampled, "logistic"), (named, "logit"))
    ]
    assert errors[0] == pytest.approx(errors[1], rel=0.4)
    assert any("a sample of the rows" in note for note in sampled.notes)

    rare = alescore.study(data.assign(y=data.index % 600 == 0), "y", folds=2)
    assert rare.problems().empty
    assert not any("a sample of the rows" in note for note in rare.notes)


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(3, 60))
def test_the_columns_of_the_bends_are_their_spline(seed, n_knots):
    random = np.random.default_rng(seed)
    knots = np.cumsum(random.uniform(0.01, 1, n_knots))
    knots = (knots - knots.mean()) / knots.std()
    bends = Bends.on(Line(0.0, 1.0), knots)
    values = random.normal(0, 2, 50)
    expected = bends.spline(values.clip(knots[0], knots[-1]))
    np.testing.assert_allclose(bends(values).T, expected, atol=1e-8)
