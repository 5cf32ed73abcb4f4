"""The penalised regression: its penalties, its steps and its links, against closed forms and the truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import pick, quietly
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize
from scipy.special import expit

import alescore
from alescore.regression.formula import Formula
from alescore.regression.links import IDENTITY
from alescore.regression.matrix import Matrix, Observations
from alescore.regression.solving import solve
from alescore.regression.terms import Bends, Line, Term, Values

pytestmark = quietly


def study(data, **options):
    return alescore.study(data, "y", **{"models": "linear", "folds": 2} | options)


def contrast(result, *ends, model="debiased", **options):
    return pick(result.contrast(*ends, **options).estimates(), model=model).iloc[0]


def covers(found, truth):
    return found.conf_low <= truth <= found.conf_high


def uniform_world(mean, n=6000, noise=1.0, seed=2):
    random = np.random.default_rng(seed)
    x = random.uniform(size=n)
    return pd.DataFrame({"x": x, "y": mean(x) + noise * random.normal(size=n)})


def test_a_short_contrast_is_less_certain_than_a_straight_line_would_make_it():
    """A curve that is drawn straight may still bend. Without that doubt, the two errors would be alike."""
    ratios = []
    for seed in range(5):
        result = study(uniform_world(lambda x: x, n=2000, seed=seed))
        errors = result.contrast("x", 0.45, 0.55).estimates().set_index("model").std_error
        ratios.append(errors["debiased"] / errors["linear"])
    assert 2 < min(ratios) <= np.median(ratios) < 6


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_the_penalty_of_the_bends_is_their_integrated_squared_second_derivative(seed):
    random = np.random.default_rng(seed)
    knots = np.cumsum(random.uniform(0.2, 2, 6))
    bends = Bends.on(Line(0.0, 1.0), knots)
    coefficients = random.normal(size=len(bends))
    curvature, _ = integrate.quad(
        lambda x: (bends.spline(x, 2) @ coefficients) ** 2, knots[0], knots[-1], points=knots[1:-1]
    )
    assert curvature == pytest.approx(coefficients @ coefficients)


def test_the_variance_of_shrunk_levels_is_that_of_a_mixed_model():
    random = np.random.default_rng(0)
    level = np.arange(1200) % 40
    y = random.normal(size=40)[level] * (level > 0) + 2 * random.normal(size=1200)
    term = Term.of_levels("level", Values(level.astype(float)), None)
    shrunk = Term(**vars(term) | {"shrunk": True})
    matrix = Matrix(Formula((shrunk,)), Observations({"level": level * 1.0}, y, np.ones(1200)))
    fit = solve(matrix, IDENTITY, tolerance=1e-8)

    def restricted_deviance(log_variances):
        between, within = np.exp(log_variances)
        dummies = matrix.columns[:, 1:]
        # By Woodbury's identity. The dummies are centred, so the constant is apart from them.
        inner = dummies.T @ dummies + within / between * np.eye(39)
        explained = (dummies.T @ y) @ np.linalg.solve(inner, dummies.T @ y)
        determinant = np.linalg.slogdet(inner * between / within)[1] + 1199 * np.log(within)
        return determinant + (1200 * y.var() - explained) / within

    best = np.exp(optimize.minimize(restricted_deviance, [0.0, 1.0]).x)
    assert [fit.variances["level", "parts"], fit.dispersion] == pytest.approx(best, rel=0.02)


def test_smoothing_narrows_the_interval_of_a_smooth_truth():
    smooth, rough = (
        contrast(study(uniform_world(np.sqrt), smooth=flag), "x", 0.25, 0.75)
        for flag in (True, False)
    )
    assert smooth.std_error < 0.8 * rough.std_error
    assert covers(smooth, np.sqrt(0.75) - 0.5)


def test_a_contrast_between_edges_follows_the_curve_also_after_loading(tmp_path):
    result = study(uniform_world(lambda x: np.sin(6 * x), noise=0), bins=2)
    loaded = alescore.load(result.save(tmp_path / "r.json"))
    found = contrast(loaded, "x", 0.25, 0.8)
    assert found.estimate == pytest.approx(np.sin(4.8) - np.sin(1.5), abs=0.005)


def test_a_wave_is_not_flat():
    result = study(uniform_world(lambda x: 0.2 * np.cos(4 * np.pi * x), n=3000))
    assert result.importance().clear.tolist() == [True, False]


def test_both_jumps_in_years_of_schooling_are_found():
    random = np.random.default_rng(0)
    years = random.integers(8, 21, 4000)
    y = 0.03 * years + 0.3 * (years >= 12) + 0.4 * (years >= 16) + 0.3 * random.normal(size=4000)
    result = study(pd.DataFrame({"years": years, "y": y}))
    rises = [contrast(result, "years", year - 1, year).estimate for year in range(11, 18)]
    assert rises == pytest.approx([0.03, 0.33, 0.03, 0.03, 0.03, 0.43, 0.03], abs=0.06)


def test_a_heap_at_zero_jumps_at_once():
    random = np.random.default_rng(0)
    dose = np.where(random.random(3000) < 0.5, 0, random.uniform(0.01, 5, 3000))
    y = (dose > 0) + 0.1 * dose + 0.2 * random.normal(size=3000)
    found = contrast(study(pd.DataFrame({"dose": dose, "y": y})), "dose", 0, 0.2)
    assert found.estimate == pytest.approx(1.02, abs=0.03)


def test_a_step_that_the_large_group_sees_is_not_smoothed_away_in_a_small_one():
    data = uniform_world(lambda x: 0.6 * (x > 0.5), n=20_400).assign(
        k=np.repeat([1, 2], [400, 20_000])
    )
    across = study(data, by="k").contrast("x", 0.48, 0.52)
    small = pick(across.estimates(), model="debiased", group=1).iloc[0]
    assert covers(small, 0.6)
    assert small.std_error > 0.15  # a step of its own, and no smooth line's small error
    assert not pick(across.change(1, 2), model="debiased").clear.item()


def test_a_skewed_amount_gets_the_logarithm_only_where_effects_multiply(tmp_path):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(2000, 2)), columns=["a", "b"])
    noise = random.gamma(8, 1 / 8, 2000)
    outcomes = {
        "log": np.exp(data.a + data.b) * noise,
        "identity": np.exp(data.a) + np.exp(data.b) + noise,
    }
    for link, y in outcomes.items():
        assert study(data.assign(y=y))._record.cells[0].link == link


def test_log_odds_are_the_coefficients_of_a_logistic_truth():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.normal(size=6000), "b": random.integers(0, 2, 6000)})
    result = study(
        data.assign(y=random.random(6000) < expit(data.x - data.b)),
        models="logit",
        scale="log-odds",
    )
    for ends, truth in ((("x", -1, 1), 2), (("b", 0, 1), -1)):
        assert covers(found := contrast(result, *ends), truth)
        assert found.std_error < 1.25 * contrast(result, *ends, model="logit").std_error


def test_an_interval_stays_within_the_outcome_s_bounds():
    random = np.random.default_rng(0)
    age = random.uniform(18, 90, 600)
    result = study(
        pd.DataFrame({"age": age, "y": random.random(600) < expit((age - 58) / 6)}), models="logit"
    )
    mua = pick(result.estimates(), model="debiased", metric="mua").iloc[0]
    assert mua.estimate + 2 * mua.std_error > 1 == mua.conf_high
    assert result.curves().band_high.max() <= 1
    assert "out-of-bounds" not in mua["flags"]


@pytest.mark.parametrize(("preset", "family"), [("linear", "Gaussian"), ("poisson", "Poisson")])
@pytest.mark.parametrize("huge", [1e6, -1e15])
def test_one_huge_value_leaves_a_straight_regression_as_it_was(preset, family, huge):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(500, 2)), columns=["x", "z"])
    data["y"] = random.poisson(np.exp(1 + 0.5 * data.x + 0.2 * data.z))
    clean = smf.glm("y ~ x + z", data[1:], family=getattr(sm.families, family)()).fit()
    data.loc[0, "x"] = huge
    result = study(data, models=preset, target_type="number", comparators="coefficient")
    assert result.coefficients().estimate.tolist() == pytest.approx(clean.params[1:].tolist())
    assert any("'x' has a value" in note for note in result.notes)


def test_a_steep_curve_is_followed_to_the_end_of_its_range():
    """With little noise, what a spline misses in a tail is many standard errors."""
    n_rows = 6_000
    errors = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        x = random.normal(size=n_rows)
        data = pd.DataFrame({"x": x, "y": x**2 + 0.3 * random.normal(size=n_rows)})
        curve = study(data).curves(model="debiased")
        truth = curve.value**2 - curve.value[0] ** 2
        errors += ((curve.uncentered - truth) / curve.std_error)[1:].tolist()
    assert np.sqrt(np.mean(np.square(errors))) < 1.5


def test_a_step_is_found_once_a_strong_product_has_changed_the_rows_weights():
    random = np.random.default_rng(4)
    data = pd.DataFrame(
        {
            "a": random.choice([-1, 1], 3000),
            "b": random.normal(size=3000),
            "z": random.uniform(-1, 1, 3000),
        }
    )
    product = 8 * data.a * data.b
    data["y"] = random.random(3000) < expit(product + 2 * (data.z > 0.3))
    truth = np.mean(expit(product + 2) - expit(product))
    assert covers(contrast(study(data, models="logistic"), "z", 0.2, 0.4), truth)


def test_a_ratio_of_rates_is_the_same_in_any_unit_of_exposure():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.uniform(-2, 2, 1000), "miles": random.uniform(0.5, 1.5, 1000)})
    data["y"] = random.poisson(data.miles * np.exp(np.sin(2.5 * data.x)))
    in_units = (data.assign(miles=unit * data.miles) for unit in (1, 1e12))
    first, second = (
        contrast(study(one, exposure="miles", models="poisson"), "x", -0.6, 0.6, measure="ratio")
        for one in in_units
    )
    assert second.estimate == pytest.approx(first.estimate, rel=1e-4)
