"""The gap between segments, monotonicity and contrasts between edges, for models with closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import pick, quietly
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import alescore

pytestmark = quietly


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0, 1, 8]), st.integers(2, 3))
def test_each_part_of_an_additive_model_s_gap_is_its_term_s_difference_in_means(
    seed, shift, n_segments
):
    random = np.random.default_rng(seed)
    segment = np.arange(300) % n_segments
    X = pd.DataFrame(
        {
            "income": random.normal(size=300) + shift * segment,
            "online": np.where(segment == 1, 1, random.integers(0, 2, 300)),
            "product": np.where(
                segment == 0, random.choice(list("ab"), 300), random.choice(list("cd"), 300)
            ),
            "age": np.where(
                random.random(300) < 0.03 + 0.2 * segment, np.nan, random.integers(18, 80, 300)
            ),
            "race": np.array(list("xyz"))[segment],
        }
    )
    sizes = random.normal(size=8)

    def terms(d):
        return {
            "income": sizes[0] * d.income + np.sin(3 * d.income),
            "online": 10 * d.online,
            "product": d["product"].map(dict(zip("abcd", sizes[1:5], strict=True))),
            "age": (d.age > 50).mask(d.age.isna(), sizes[5]).astype(float),
            "race": d.race.map({"x": 0, "y": sizes[6], "z": sizes[7]}),
        }

    gap = alescore.explain(lambda d: sum(terms(d).values()), X, by="race").gap("x", "y")
    expected = pd.DataFrame(terms(X)).groupby(segment).mean().diff().loc[1]
    found = gap.set_index("part").estimate
    assert found[expected.index].tolist() == pytest.approx(expected.tolist(), abs=1e-9)
    assert found["rest"] == pytest.approx(0, abs=1e-9)
    assert gap.part[0] == "race"


def test_the_answer_opens_its_gap_with_the_term_that_makes_the_segments(people):
    result = alescore.explain(lambda d: d.age / 200 + 0.05 * d.urban, people, by="urban")
    assert "The model uses urban itself, which makes +5.0 points of that gap." in repr(result)


def dip(x):
    return 0.2 + x / 200 - 0.15 * ((x > 41) & (x < 41.5))


@pytest.mark.parametrize("kind", ["function", "tree", "scaled tree"])
def test_a_fall_inside_one_bin_fails_with_its_size(kind):
    X = pd.DataFrame({"x": np.linspace(0, 100, 1001)})
    model = {
        "function": lambda: lambda d: dip(d.x),
        "tree": lambda: DecisionTreeRegressor().fit(X, dip(X.x)),
        "scaled tree": lambda: make_pipeline(StandardScaler(), DecisionTreeRegressor()).fit(
            X, dip(X.x)
        ),
    }[kind]()
    for tolerance, holds in ((0, False), (0.1, False), (0.16, True)):
        check = alescore.explain(model, X, monotone={"x": "increasing"}, tolerance=tolerance)
        assert check.monotonicity().holds.item() == holds
        assert check.monotonicity().largest_against.item() == pytest.approx(0.15, abs=0.002)


def test_trees_are_checked_at_their_own_thresholds():
    fitted_on = np.r_[np.linspace(0, 100, 50), 41.0001, 41.0002, 41.0003][:, None]
    tree = DecisionTreeRegressor().fit(
        fitted_on, fitted_on[:, 0] - 9 * (fitted_on[:, 0] == 41.0002)
    )
    check = alescore.explain(
        tree, np.linspace(0.5, 99, 200)[:, None], monotone={"x0": "increasing"}
    )
    assert check.monotonicity().largest_against.item() == pytest.approx(9, abs=0.001)


def test_a_long_gentle_fall_does_not_pass_a_tolerance_that_each_step_would():
    X = pd.DataFrame({"x": np.linspace(0, 1, 200)})
    check = alescore.explain(
        lambda d: 0.5 - 0.3 * d.x, X, monotone={"x": "increasing"}, tolerance=0.05
    )
    assert check.monotonicity().largest_against.item() == pytest.approx(0.3)
    assert not check.monotonicity().holds.item()


def test_a_saved_result_answers_a_contrast_between_any_two_values(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"income": random.lognormal(size=3000), "z": random.normal(size=3000)})
    result = alescore.load(
        alescore.explain(lambda d: np.sqrt(d.income) + d.z, X).save(tmp_path / "r.json")
    )
    for start, end in ((0.15, 5), (1, 4.2), (0.5, 12)):
        found = result.contrast("income", start, end).estimates().estimate.item()
        assert found == pytest.approx(np.sqrt(end) - np.sqrt(start), abs=0.005)


def test_a_statsmodels_result_with_six_clusters_has_five_degrees_of_freedom(people):
    fit = smf.ols("y ~ age", people).fit(cov_type="cluster", cov_kwds={"groups": people.index % 6})
    assert set(alescore.explain(fit, people, conf_level=0.95).estimates().df) == {5}


def test_a_constrained_statsmodels_fit_is_explained(people):
    X = sm.add_constant(people[["income", "urban"]].astype(float))
    for model in (sm.GLM(people.age, X), smf.glm("age ~ income + urban", people)):
        found = alescore.explain(model.fit_constrained("urban = 2"), people, conf_level=0.95)
        assert pick(found.importance(), feature="urban").mua.item() == pytest.approx(2)


def test_a_family_of_a_fitted_model_has_the_interval_of_its_rows(people):
    result = alescore.explain(
        lambda d: 0.01 * d.age + d.income,
        people,
        conf_level=0.95,
        families={"f": ["age", "income"]},
    )
    found = result.ranking("family").iloc[0]
    total = 0.01 * people.age + people.income
    error = (total - total.mean()).abs().sem()
    assert 1.5 * error < found.conf_high - found.importance < 4 * error


def test_folds_may_be_boolean_masks(people):
    X = people[["age", "income"]]
    even = np.arange(len(X)) % 2 == 0
    folds = (
        [(even, ~even), (~even, even)],
        [tuple(map(np.flatnonzero, p)) for p in ((even, ~even), (~even, even))],
    )
    options = {"return_estimator": True, "return_indices": True}
    by_mask, by_position = (
        alescore.explain(cross_validate(LinearRegression(), X, people.y, cv=cv, **options), X)
        for cv in folds
    )
    pd.testing.assert_frame_equal(by_mask.importance(), by_position.importance())
