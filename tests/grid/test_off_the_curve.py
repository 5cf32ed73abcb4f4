"""Missing values, special codes and wide bins."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, quietly, row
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
    assert "missing: 16.0" in result.export(tmp_path / "t.md").read_text(encoding="utf-8")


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
        alescore.study(
            people.assign(age=people.age.mask(people.index < 50, code)), "y", special={"age": [code]},
            models="logit", folds=3,
        )
        for code in (-9, 9999)
    )  # fmt: skip
    assert_same(a, b, 1e-9)
    assert a.special().std_error[0] == pytest.approx(b.special().std_error[0])


@quietly
def test_a_chord_in_a_wide_bin_is_flagged_and_extra_edges_remove_it():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"bmi": 18 + random.lognormal(2, 0.6, 3000)})
    data["y"] = random.random(3000) < expit(data.bmi / 6 - 6)
    chord, exact = (
        alescore.study(data, "y", models="logit", extra_edges=edges, comparators="coefficient")
        for edges in (None, {"bmi": [35, 45]})
    )
    truth = expit(45 / 6 - 6) - expit(35 / 6 - 6)
    assert "interpolated" in chord.contrast("bmi", 35, 45).estimates()["flags"][0]
    assert chord.contrast("bmi", 35, 45).estimates().estimate[0] < 0.6 * truth
    found = exact.contrast("bmi", 35, 45).estimates().iloc[0]
    assert found["flags"] == ""
    assert found.conf_low < truth < found.conf_high
