"""The ranking, and the checks of a fixed model, against closed forms."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import pick, quietly
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_validate

import alescore
from alescore import AlescoreError


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    late = np.arange(4000) >= 2000
    return pd.DataFrame(
        {
            "debt": np.where(random.random(4000) < 0.2 + 0.2 * late, np.nan, random.random(4000)),
            "limit": random.integers(0, 5, 4000) + late * 1.0,
            "urban": random.random(4000) < 0.25,
            "quarter": late + 1,
            "customer": np.arange(4000) // 4,
        }
    )


def additive(d):
    return 0.3 * d.debt.isna() + 0.05 * d.limit + 0.1 * d.urban


FEATURES = ["debt", "limit", "urban"]


def mean_deviation(values):
    return (values - values.mean()).abs().mean()


def test_a_feature_that_acts_by_being_missing_ranks_first(loans):
    found = alescore.explain(additive, loans[FEATURES]).ranking()
    expected = [
        mean_deviation(term)
        for term in (0.3 * loans.debt.isna(), 0.05 * loans.limit, 0.1 * loans.urban)
    ]
    assert (found.feature.tolist(), found["rank"].tolist()) == (FEATURES, [1, 2, 3])
    np.testing.assert_allclose(found.importance, expected)


@quietly
def test_effects_that_cancel_in_a_family_count_as_none(loans):
    X = loans[["limit", "urban"]].assign(twin=loans.limit + (loans.index % 7 == 0))
    families = {"pair": ["limit", "twin"], "place": ["urban"]}
    result = alescore.explain(lambda d: d.limit - d.twin + 2 * d.urban, X, families=families)
    found = result.ranking(by="family").set_index("family").importance
    assert found["pair"] == pytest.approx(mean_deviation(X.limit - X.twin))
    assert found["place"] == pytest.approx(mean_deviation(2 * X.urban))


@quietly
@pytest.mark.parametrize("trim", [0, 0.1])
def test_the_gap_of_an_additive_model_is_the_shift_of_each_term(loans, trim, tmp_path):
    X = loans[[*FEATURES, "quarter"]]
    fresh = alescore.explain(additive, X, by="quarter", trim=trim)
    found = alescore.load(fresh.save(tmp_path / "r.json")).gap(1, 2).set_index("part")
    terms = pd.DataFrame(
        {"debt": 0.3 * X.debt.isna(), "limit": 0.05 * X.limit, "urban": 0.1 * X.urban}
    )
    expected = terms.assign(rest=0.0, total=additive(X)).groupby(X.quarter).mean().diff().loc[2]
    np.testing.assert_allclose(found.estimate[expected.index], expected, atol=1e-12)
    assert found.missing_b["debt"] == pytest.approx(X.debt[2000:].isna().mean())
    assert found.mean_a["total"] == pytest.approx(additive(X[:2000]).mean())


@quietly
@pytest.mark.parametrize("bins", [3, 10])
def test_a_bend_inside_a_bin_is_its_feature_s_part_of_the_gap(bins):
    random = np.random.default_rng(0)
    later = np.repeat([False, True], 1500)
    X = pd.DataFrame({"debt": random.lognormal(0.4 * later), "age": random.normal(later)})
    weights = random.uniform(1, 3, len(X))
    terms = pd.DataFrame({"debt": 2.0 * (X.debt > 4.3), "age": X.age**2, "rest": 0.0})
    result = alescore.explain(
        lambda d: 2.0 * (d.debt > 4.3) + d.age**2, X, by=later, bins=bins, sample_weight=weights
    )
    means = [np.average(terms[rows], axis=0, weights=weights[rows]) for rows in (~later, later)]
    found = result.gap(False, True).set_index("part").estimate[terms.columns]
    np.testing.assert_allclose(found, means[1] - means[0], atol=1e-12)


def test_monotonicity_counts_the_rows_that_a_falling_curve_hides(loans):
    def model(d):
        return 0.5 + 0.02 * d.limit * np.where(d.urban, 1, -2) + 0.1 * d.debt.fillna(0)

    directions = {"limit": "decreasing", "debt": "increasing"}
    result = alescore.explain(model, loans[FEATURES], monotone=directions)
    found = result.monotonicity().set_index("feature")
    assert pick(result.importance(), feature="limit").mua.item() < 0
    assert found.holds.to_dict() == {"debt": True, "limit": False}
    assert found.share_against["limit"] == pytest.approx(loans.urban.mean())


@quietly
@pytest.mark.parametrize("narrowing", [{"trim": 0.2}, {"by": np.repeat([1, 2], [25, 40])}])
def test_monotonicity_is_checked_past_the_ends_of_the_curve(narrowing):
    X = pd.DataFrame({"years": np.r_[1:26, 1:41]})
    result = alescore.explain(
        lambda d: -d.years + 50 * (d.years > 35), X, monotone={"years": "decreasing"}, **narrowing
    )
    found = result.monotonicity().iloc[-1]
    assert found.share_against == pytest.approx(5 / (40 if "by" in narrowing else 65))
    assert found.worst_to == "the highest"


@quietly
def test_batches_and_partitions_change_nothing(loans):
    options = {"by": "quarter", "monotone": {"limit": "decreasing"}, "features": FEATURES}

    def model(d):
        return additive(d) - 0.1 * d.limit * d.urban

    whole = alescore.explain(model, loans, **options)
    for other in (
        alescore.explain(model, loans, batch_size=300, **options),
        alescore.explain(model, dd.from_pandas(loans, npartitions=3), **options),
    ):
        np.testing.assert_allclose(other.gap(1, 2).estimate, whole.gap(1, 2).estimate, atol=1e-12)
        np.testing.assert_allclose(other.ranking().importance, whole.ranking().importance)
        np.testing.assert_allclose(
            other.monotonicity().share_against, whole.monotonicity().share_against
        )


@quietly
def test_copies_of_a_cluster_add_no_precision(loans):
    def model(d):
        return d.limit * (1 + d.urban) / 20

    once = loans[["limit", "urban"]][:1000].assign(customer=range(1000))
    alone = alescore.explain(model, once.drop(columns="customer"), conf_level=0.95)
    copied = alescore.explain(model, pd.concat([once] * 4), cluster="customer")
    np.testing.assert_allclose(
        copied.estimates().std_error, alone.estimates().std_error, rtol=0.01, atol=1e-12
    )


def test_each_fold_is_explained_on_its_own_held_out_rows(loans):
    X = loans[["limit", "urban"]] * 1.0
    y = X.limit + X.urban * loans.quarter + np.random.default_rng(0).normal(size=4000)
    folds = cross_validate(
        LinearRegression(), X, y, cv=KFold(4), return_estimator=True, return_indices=True
    )
    result = alescore.explain(folds, X)
    slopes = [model.coef_[1] for model in folds["estimator"]]
    np.testing.assert_allclose(pick(result.folds(), feature="urban").mua, slopes)
    assert pick(result.importance(), feature="urban").mua.item() == pytest.approx(np.mean(slopes))
    del folds["indices"]
    with pytest.raises(AlescoreError, match="return_indices=True"):
        alescore.explain(folds, X)


def test_a_booster_with_an_offset_is_asked_for_one_unit_of_exposure(loans):
    random = np.random.default_rng(0)
    X = loans[["limit", "urban"]] * 1.0
    years = random.uniform(0.1, 1, 4000)
    claims = random.poisson(years * 0.2 * (1 + X.urban))
    model = xgboost.XGBRegressor(objective="count:poisson", n_estimators=30, max_depth=1)
    model.fit(X, claims, base_margin=np.log(years))
    result = alescore.explain(model, X, exposure=years)
    rates = [
        np.average(model.predict(X.assign(urban=u), base_margin=np.zeros(4000)), weights=years)
        for u in (0.0, 1.0)
    ]
    np.testing.assert_allclose(result.predictions("urban").estimate, rates, rtol=0.01)
    ratios = [
        pick(one.estimates(), feature="urban", metric="ratio").estimate.item()
        for one in (result, alescore.explain(model, X))
    ]
    assert ratios == pytest.approx([rates[1] / rates[0]] * 2, rel=0.01)


def test_a_product_without_main_effects_is_found_among_many_features():
    X = np.random.default_rng(0).uniform(-1, 1, (1500, 60))
    result = alescore.explain(
        lambda X: X[:, :40].sum(axis=1) + 3 * X[:, 50] * X[:, 55], X, interactions=12
    )
    assert result.interactions()[["feature_a", "feature_b"]].map(str).sum(axis=1).tolist() in (
        ["x50x55"],
        ["x55x50"],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exposure": -np.ones(4000)}, "`exposure` is missing, infinite or negative"),
        ({"monotone": {"limit": "down"}}, "'increasing', 'decreasing'"),
        ({"monotone": {"limt": "increasing"}}, "Did you mean 'limit'"),
    ],
)
def test_bad_options_are_named(loans, options, message):
    with pytest.raises(AlescoreError, match=message):
        alescore.explain(additive, loans[FEATURES], **options)
