"""One feature in focus: levels, ratios, nested adjusters, subgroups and coefficients."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import pick, quietly
from scipy import stats

import alescore
from alescore import AlescoreError

SURVEY = Path(__file__).parents[1] / "reference/survey"
DESIGN = {"strata": "stratum", "cluster": "unit", "sample_weight": "w"}
LINEAR = {"models": "linear", "debias": False, "trim": 0}


@pytest.fixture(scope="module")
def patients():
    """Dose raises the risk by 2 points a unit in women and by 4 in men. Age confounds it."""
    random = np.random.default_rng(0)
    age = random.uniform(20, 80, 6000)
    dose = (age / 12 + random.uniform(-1.5, 3.3, 6000)).round(1)
    sex = random.choice(["f", "m"], 6000)
    risk = 0.004 * age + dose * np.where(sex == "m", 0.04, 0.02)
    return pd.DataFrame({"age": age, "dose": dose, "sex": sex, "y": random.random(6000) < risk})


@pytest.mark.parametrize(("preset", "target"), [("linear", "score"), ("logit", "passed")])
def test_levels_and_ratios_match_the_predictive_margins_of_r(preset, target):
    expected = json.loads((SURVEY / "margins.json").read_text())[preset]
    data = pd.read_csv(SURVEY / "data.csv").eval("score = pv1 + 10")
    result = alescore.study(
        data, target, focus="urban", features=["x", "kind"], models=preset, debias=False, **DESIGN
    )
    levels = result.predictions("urban")
    ratio = result.contrast("urban", 0, 1, measure="ratio").estimates().iloc[0]
    np.testing.assert_allclose(levels.estimate, expected["estimate"], rtol=1e-6)
    assert np.log(ratio.estimate) == pytest.approx(expected["log_ratio"], rel=1e-6)
    # R linearises, and leaves out the covariance of a margin's two parts. We refit.
    np.testing.assert_allclose(levels.std_error, expected["std_error"], rtol=0.25)
    assert ratio.std_error == pytest.approx(expected["log_ratio_error"], rel=0.25)


def test_a_two_by_two_table_gives_the_textbook_ratios():
    counts = {(0, 0): 1800, (0, 1): 200, (1, 0): 1400, (1, 1): 600}
    data = pd.DataFrame([k for k, n in counts.items() for _ in range(n)], columns=["x", "y"])
    result = alescore.study(data, "y")
    risk, odds = (
        result.contrast("x", 0, 1, measure=measure).estimates().iloc[0]
        for measure in ("ratio", "odds-ratio")
    )
    assert risk.model == "debiased"
    assert (risk.estimate, odds.estimate) == pytest.approx((3, 27 / 7))
    katz = np.sqrt(1 / 600 + 1 / 200 - 2 / 2000)
    woolf = np.sqrt(sum(1 / n for n in counts.values()))
    assert (risk.std_error, odds.std_error) == pytest.approx((katz, woolf), rel=0.03)
    assert risk.conf_low * risk.conf_high == pytest.approx(9)
    assert risk.e_value == odds.e_value == pytest.approx(3 + np.sqrt(6))
    low = risk.conf_low
    assert risk.e_value_interval == pytest.approx(low + np.sqrt(low * (low - 1)))


def test_a_fixed_model_has_levels_and_a_numeric_reference(patients):
    result = alescore.explain(
        lambda d: 0.004 * d.age + 0.03 * d.dose, patients, reference={"dose": 4.25}
    )
    found = result.predictions("dose", [2, 7]).estimate
    np.testing.assert_allclose(found, 0.004 * patients.age.mean() + 0.03 * np.array([2, 7]))
    curve = pick(result.curves(), feature="dose")
    np.testing.assert_allclose(curve.uncentered, 0.03 * (curve.value - 4.25), atol=1e-12)
    assert 4.25 in result.grid["dose"].edges


@quietly
def test_a_reference_moves_no_contrast_of_the_smoothed_curve(patients):
    edges = {"extra_edges": {"dose": [4]}}
    found = [
        alescore.study(patients, "y", **options).contrast("dose", 2.5, 6.5).estimates()
        for options in (edges, {"reference": {"dose": 4}})
    ]
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(found[0][columns], found[1][columns], rtol=1e-4)


def test_nested_adjusters_are_the_regressions_of_each_set(patients):
    sets = {"Crude": [], "Age": ["age"], "Full": ["age", "sex"]}
    result = alescore.study(
        patients, "y", focus="dose", adjust=sets, comparators="coefficient", **LINEAR
    )
    found = result.coefficients().set_index("adjustment")
    contrast = result.contrast("dose", 3, 4).estimates().set_index("adjustment")
    assert set(result.importance().feature) == {"dose"}
    for name, adjusters in sets.items():
        formula = " + ".join(["I(y * 1) ~ dose", *adjusters])
        fit = smf.ols(formula, patients).fit(cov_type="HC3")
        own = found.loc[name]
        assert own.estimate == pytest.approx(fit.params["dose"], rel=1e-6)
        assert own.std_error == pytest.approx(fit.bse["dose"], rel=1e-3)
        assert (own.r_squared, own.n_rows) == pytest.approx((fit.rsquared, 6000))
        assert contrast.estimate[name] == pytest.approx(fit.params["dose"], rel=1e-6)


def test_every_level_and_a_square_have_coefficients(people):
    data = people.assign(age2=people.age**2)
    result = alescore.study(
        data,
        "income",
        features=["age", "religion"],
        derived={"age2": "age ** 2"},
        comparators="coefficient",
        **LINEAR,
    )
    fit = smf.ols("income ~ age + age2 + religion", data).fit()
    found = result.coefficients()
    terms = ["age", "age2", "religion[T.None]", "religion[T.Other]"]
    assert found.level.fillna("").tolist() == ["", "age2", "None", "Other"]
    np.testing.assert_allclose(found.estimate, fit.params[terms], rtol=1e-5)


def test_subgroups_are_regressions_within_each_level(patients):
    modifiers = {"sex": None, "age": [50]}
    result = alescore.study(patients, "y", focus="dose", subgroups=modifiers, **LINEAR)
    found = result.contrast("dose", 4, 5).subgroups().set_index("level")
    fits = {}
    for level, rows, adjusters in (
        ("f", patients.sex == "f", "age"),
        ("m", patients.sex == "m", "age"),
        ("under 50", patients.age < 50, "age + sex"),
    ):
        fits[level] = smf.ols(f"I(y * 1) ~ dose + {adjusters}", patients[rows]).fit(cov_type="HC3")
        assert found.estimate[level] == pytest.approx(fits[level].params["dose"], rel=1e-6)
        assert (found.n_rows[level], found.n_events[level]) == (rows.sum(), patients.y[rows].sum())
    gap = fits["m"].params["dose"] - fits["f"].params["dose"]
    z = gap / np.hypot(fits["m"].bse["dose"], fits["f"].bse["dose"])
    assert found.p_interaction["f"] == pytest.approx(2 * stats.norm.sf(abs(z)), rel=0.05)


@quietly
def test_a_bend_is_found_and_a_line_is_not_called_one(patients):
    random = np.random.default_rng(1)
    data = patients.assign(
        y=0.01 * (patients.age - 50) ** 2 + patients.dose + random.normal(size=6000)
    )
    found = pick(alescore.study(data, "y").importance(), model="debiased").set_index("feature")
    assert found.p_nonlinear["age"] < 1e-10
    assert found.p_nonlinear["dose"] > 0.05


@quietly
def test_a_ratio_to_a_mean_that_may_be_0_is_withheld_with_the_reason():
    x = np.repeat([0, 1], 300)
    data = pd.DataFrame({"x": x, "y": x + np.tile([-0.99, 1.01], 300)})
    result = alescore.study(data, "y", target_type="number", models="linear")
    found = result.contrast("x", 0, 1, measure="ratio").estimates().iloc[0]
    assert np.isnan(found.estimate)
    assert "no-ratio" in found["flags"]


@quietly
def test_ratios_change_and_pool_on_the_log_scale(patients, tmp_path):
    copies = pd.concat(patients.assign(copy=i, age=patients.age + i) for i in (1, 2))
    fresh = alescore.study(
        copies, "y", focus="dose", by="sex", imputation="copy", models="logit", debias=False
    )
    result = alescore.load(fresh.save(tmp_path / "r.json"))
    contrast = result.contrast("dose", 3, 7, measure="ratio")
    women, men = contrast.estimates().estimate
    assert contrast.change("f", "m").estimate.item() == pytest.approx(men / women)
    assert contrast.homogeneity().p_value.item() == pytest.approx(
        contrast.change("f", "m").p_value.item(), rel=0.05
    )


@quietly
def test_a_rate_has_the_relativities_of_a_poisson_regression(patients):
    random = np.random.default_rng(2)
    data = patients.assign(years=random.uniform(0.05, 1, 6000))
    rate = np.exp(-1 + 0.1 * data.dose + 0.4 * (data.sex == "m"))
    data["y"] = random.poisson(rate * data.years)
    glm = smf.glm(
        "y ~ dose + sex + age", data, family=sm.families.Poisson(), exposure=data.years
    ).fit()
    studied = alescore.study(data, "y", exposure="years", models="poisson", debias=False)
    explained = alescore.explain(glm, data.drop(columns="y"), exposure="years")
    for result in (studied, explained):
        ratio = result.contrast("sex", "f", "m", measure="ratio").estimates().estimate.item()
        assert ratio == pytest.approx(np.exp(glm.params["sex[T.m]"]), rel=1e-6)
        assert result.scale == "rate"
    default = alescore.study(data, "y", exposure="years")
    found = default.contrast("sex", "f", "m", measure="ratio").estimates().iloc[0]
    assert found.conf_low < np.exp(0.4) < found.conf_high


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"focus": "dose", "adjust": {"A": ["agee"]}}, "adjuster, in 'A'.*Did you mean 'age'"),
        ({"focus": "dose", "adjust": {"A": ["dose"]}}, "among its own adjusters"),
        ({"focus": "dose", "reference": {"dose": 99}}, "`reference`"),
        ({"focus": "dose", "subgroups": {"age": [10]}}, "'under 10' of 'age' has no rows"),
        ({"subgroups": ["sex"]}, "needs a `focus`"),
        ({"exposure": "minus"}, "`exposure` is missing, infinite or negative"),
    ],
)
def test_bad_options_are_named(patients, options, message):
    data = patients.assign(minus=-1.0) if "exposure" in options else patients
    with pytest.raises(AlescoreError, match=message):
        alescore.study(data, "y", **options)
