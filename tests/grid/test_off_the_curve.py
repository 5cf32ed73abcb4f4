"""Missing values, special codes and wide bins."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, learner_study, numbers, quietly, row
from scipy.special import expit

import alescore


def test_being_missing_has_an_effect_of_its_own(people, tmp_path):
    X = people[["age", "income"]].assign(income=people.income.mask(people.index < 342))
    result = alescore.explain(lambda d: 0.2 + 0.16 * d.income.isna() + d.age / 1000, X)
    found = row(result, "income")
    assert (found.mua, found.missing_effect) == pytest.approx((0, 0.16))
    assert found["flags"] == "mostly-missing"
    assert np.isnan(row(result, "age").missing_effect)
    page = result.report(tmp_path / "r.html").read_text(encoding="utf-8")
    for shown in (repr(result), result.plot().to_json(), page):
        assert "missing: +16.0" in shown
    assert "| if missing | 16.0 |" in result.export(tmp_path / "t.md").read_text(encoding="utf-8")


def test_a_special_code_reaches_the_model_and_stays_off_the_curve(people):
    X = people[["age", "urban"]].assign(age=people.age.mask(people.index < 50, -99))
    result = alescore.explain(
        lambda d: np.where(d.age == -99, 0.9, d.age / 100) * (0.5 + d.urban / 2),
        X,
        special={"age": [-99]},
    )
    known = X[50:]
    assert (result.grid["age"].edges[0], row(result, "age").n_outside) == (18, 50)
    assert result.special()[["code", "n_rows"]].values.tolist() == [["-99", 50]]
    assert result.special().effect[0] == pytest.approx(
        ((0.9 - known.age / 100) * (0.5 + known.urban / 2)).mean()
    )
    assert row(result, "urban").mua == pytest.approx((0.9 * 50 + known.age.sum() / 100) / 600 / 2)


@quietly
def test_the_size_of_a_special_code_is_no_quantity_to_a_preset(people):
    a, b = (
        learner_study(
            people.assign(age=people.age.mask(people.index < 50, code)),
            "y",
            special={"age": [code]},
            models="logit",
            folds=3,
        )
        for code in (-9, 9999)
    )
    assert_same(a, b, 1e-9)
    assert a.special().std_error[0] == pytest.approx(b.special().std_error[0])


def test_a_contrast_inside_a_bent_bin_follows_the_model_and_extra_edges_make_it_exact():
    X = pd.DataFrame({"bmi": 18 + np.random.default_rng(0).lognormal(2, 0.6, 3000)})

    def model(rows):
        return expit(rows.bmi / 2 - 20)

    stored = alescore.explain(model, X).contrast("bmi", 37, 43).estimates()
    assert stored.estimate.item() == pytest.approx(expit(1.5) - expit(-1.5), abs=0.04)
    exact = alescore.explain(model, X, extra_edges={"bmi": [37, 43]}).contrast("bmi", 37, 43)
    assert exact.estimates().estimate.item() == pytest.approx(expit(1.5) - expit(-1.5))
    asked = alescore.explain(model, X, at={"bmi": 43}).importance().uas.item()
    assert asked == pytest.approx(expit(1.5), abs=1e-4)
    straight = alescore.explain(lambda rows: 2 * rows.bmi, X).contrast("bmi", 37, 43)
    assert straight.estimates().estimate.item() == pytest.approx(12)


@quietly
def test_a_study_withholds_only_the_learners_chords():
    random = np.random.default_rng(0)
    bmi = 18 + random.lognormal(2, 0.6, 3000)
    data = pd.DataFrame({"bmi": bmi, "y": (bmi - 18).clip(min=14) ** 2 + random.normal(size=3000)})
    found = alescore.study(data, "y").contrast("bmi", 25, 38).estimates().set_index("model")
    assert found.estimate["debiased"] == pytest.approx(20**2 - 14**2, rel=0.05)
    assert found.estimate["linear"] > 0
    assert np.isnan(found.estimate["boosting"])
    assert "interpolated" in found["flags"]["boosting"]


@quietly
@pytest.mark.parametrize("values", ["continuous", "few"])
def test_one_stray_row_moves_no_metric_by_a_tenth(values):
    random = np.random.default_rng(0)
    x = random.normal(30, 5, 5000) if values == "continuous" else random.integers(28, 36, 5000)
    clean = pd.DataFrame({"x": x.clip(max=49.9)})

    def model(rows):
        return expit((rows.x - 35) / 8)

    clean["y"] = random.random(5000) < model(clean)
    stray = pd.concat([clean, pd.DataFrame({"x": [200], "y": [False]})])
    for analyse in (
        lambda data: alescore.explain(model, data[["x"]]),
        lambda data: alescore.study(data, "y", models="logit"),
        lambda data: alescore.study(data, "y", models="logit", trim=0),
    ):
        np.testing.assert_allclose(numbers(analyse(stray))[0], numbers(analyse(clean))[0], rtol=0.1)


def test_a_stretched_end_bin_gets_edges_at_5_2_and_1_percent():
    x = np.exp(np.linspace(0, 1, 1000) ** 8 * 9)
    edges = alescore.explain(lambda X: X[:, 0], x[:, None]).grid["x0"].edges
    inside = x[x <= edges[-1]]
    assert edges[-5:-1] == tuple(
        np.quantile(inside, [0.9, 0.95, 0.975, 0.99], method="inverted_cdf")
    )


def test_a_number_with_few_values_is_trimmed_too():
    hours = np.repeat([2.0, 5, 6, 7, 8, 12], [5, 200, 300, 300, 190, 5])[:, None]
    assert alescore.explain(lambda X: X[:, 0], hours, trim=0.025).grid["x0"].edges == (5, 6, 7, 8)
