"""The debiased estimate, against closed forms and the truth. benchmarks/truth.py has the long runs."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import make_people
from helpers import pick, quietly
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn.dummy import DummyRegressor

import alescore
from alescore import AlescoreError
from alescore.regression import matrix

pytestmark = quietly


def debiased(data, target="y", **options):
    return alescore.study(data, target, debias=True, **{"models": "linear", "folds": 2} | options)


def own(table, **chosen):
    return pick(table, model="debiased", **chosen)


@pytest.mark.parametrize("clustered", [False, True])
def test_one_binary_feature_is_a_difference_in_means(people, clustered):
    people["school"] = people.index // (20 if clustered else 1)
    found = own(
        debiased(people, "income", features=["urban"], cluster=["school"] * clustered).estimates(),
        metric="mua",
    )

    def gap(rows):
        return rows.groupby("urban").income.mean().diff()[1]

    count = people.school.nunique()
    jackknife = np.array([gap(people[people.school != school]) for school in range(count)])
    assert found.estimate.item() == pytest.approx(gap(people))
    assert found.std_error.item() == pytest.approx(
        jackknife.std(ddof=1) * np.sqrt(count**2 / count), rel=1e-3
    )
    assert found.df.item() == (29 if clustered else 598)


def test_a_noiseless_world_of_its_terms_is_exact(people):
    def world(d):
        return 0.3 * d.age + d.age * d.urban / 9 + 2 * (d.religion == "None") * d.age / 50

    X = people[["age", "urban", "religion"]]
    found = debiased(X.assign(y=world(X)), trim=0, smooth=False, models={"mean": DummyRegressor()})
    truth = alescore.explain(world, X, conf_level=0.95).estimates()
    ours = own(found.estimates()).query("metric != 'slope'")
    np.testing.assert_allclose(ours.estimate, truth.estimate, atol=1e-8)
    # All that is left is the sampling of the rows, which a fixed model has too.
    np.testing.assert_allclose(ours.std_error, truth.std_error, rtol=0.02)


def test_it_undoes_a_forests_shrinking_and_leaking():
    random = np.random.default_rng(0)
    x = random.normal(size=4000)
    data = pd.DataFrame(
        {
            "x": x,
            "copy": x + 0.4 * random.normal(size=4000),
            "y": random.random(4000) < expit(1.2 * x),
        }
    )
    result = debiased(data, models="forest")
    ends = result.grid["x"].edges[0], result.grid["x"].edges[-1]
    found = (result.contrast("x", *ends) + result.contrast("copy", *ends)).estimates()
    found["truth"] = np.where(found.feature == "x", np.diff(expit(1.2 * np.array(ends)))[0], 0)
    assert (own(found).eval("abs(estimate - truth) < 2 * std_error")).all()
    assert pick(found, model="forest").eval("abs(estimate - truth)").min() > 0.05


def test_intervals_cover_and_are_no_wider_than_they_need_be():
    def world(d):
        return expit(d.x + 0.8 * d.x * d.b - d.b)

    def draw(n, seed):
        random = np.random.default_rng(seed)
        rows = pd.DataFrame({"x": random.normal(size=n), "b": random.integers(0, 2, n)})
        return rows.assign(y=random.random(n) < world(rows))

    truth = alescore.explain(world, draw(100_000, 99).drop(columns="y"), trim=0.05)
    runs = pd.concat(
        [own(debiased(draw(500, seed), grid=truth.grid).estimates()) for seed in range(40)]
    )
    found = runs.merge(
        truth.estimates().query("metric in ('aua', 'uas')"),
        on=["feature", "metric"],
        suffixes=("", "_true"),
    )
    z = (found.estimate - found.estimate_true) / found.std_error
    assert (z.abs() < 1.96).mean() > 0.9
    assert 0.8 < z.std() < 1.15


@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_units_order_and_blocks_change_nothing(seed):
    data = make_people(200, seed).assign(w=lambda d: 1 + d.age % 3, school=lambda d: d.index // 5)
    options = {
        "sample_weight": "w",
        "cluster": "school",
        "models": {"mean": DummyRegressor()},
        "target_type": "number",
    }
    expected = own(debiased(data, **options).estimates())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrix, "_BLOCK_BYTES", 1)
        turned = data.assign(income=1e6 * data.income + 5, w=data.w * 7).sample(
            frac=1, random_state=0
        )
        found = own(debiased(turned, **options).estimates())
    np.testing.assert_allclose(
        found[["estimate", "std_error"]], expected[["estimate", "std_error"]], rtol=1e-4
    )


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.permutations(["age", "income", "urban", "religion"]))
def test_the_order_of_the_columns_changes_nothing(seed, order):
    data = make_people(300, seed)
    expected, found = (
        own(debiased(data[[*names, "y"]], models="logit").estimates())
        .set_index(["feature", "metric"])[["estimate", "std_error"]]
        .sort_index()
        for names in (["age", "income", "religion", "urban"], order)
    )
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-6, 1e12])
def test_errors_are_in_the_outcome_s_unit_however_large(people, unit):
    def errors(unit):
        data = people.assign(income=unit * people.income)
        studied = debiased(data, "income", features=["age", "urban"])
        explained = alescore.explain(
            lambda rows: unit * rows.age * rows.urban, people[["age", "urban"]], conf_level=0.95
        )
        return pd.concat([studied.estimates(), explained.estimates()]).std_error / unit

    np.testing.assert_allclose(errors(unit), errors(1.0), rtol=1e-3)


def test_awkward_columns(people):
    data = people.assign(
        total=people.age + people.income,
        same=1.0,
        religion=people.religion.mask(people.index == 0, "Alone"),
    )
    result = debiased(data.assign(none=np.nan), min_cell=1)
    found = own(result.importance()).set_index("feature")
    assert found.mua.isna().to_dict() == {
        name: name not in ("urban", "degree", "religion") for name in found.index
    }
    assert all("linked" in flags for flags in found["flags"][["age", "income", "total"]])
    alone = own(result.contrast("religion", "Catholic", "Alone").estimates())
    assert alone.conf_high.item() - alone.conf_low.item() > 0.9  # one toss of a coin


def test_questions_that_the_same_people_skipped_do_no_harm(people):
    skipped = people.index < 80
    data = people.assign(
        urban=people.urban.mask(skipped), income=people.income.mask(skipped | (people.index == 99))
    )
    found = own(debiased(data).importance())
    complete = own(debiased(people).importance())
    np.testing.assert_allclose(found.mua.abs(), complete.mua.abs(), atol=0.1)
    assert not (found.missing_effect.abs() > 0.3).any()


def test_groups_that_share_clusters_keep_their_covariance(people):
    twice = pd.concat([people.assign(year=year, school=people.index // 4) for year in (1, 2)])
    paired, apart = (
        own(
            debiased(twice, features=["urban"], by="year", cluster=cluster).change(1, 2),
            metric="mua",
        ).std_error.item()
        for cluster in ("school", [])
    )
    assert paired < 1e-9
    assert apart == pytest.approx(
        np.sqrt(2) * smf.ols("y ~ urban", people).fit(cov_type="HC3").bse["urban"], rel=0.01
    )


def test_the_cut_off_is_an_estimate_too():
    """Half the rows are above any sample's median, so when b decides, AUA's two parts cancel."""

    def run(seed):
        random = np.random.default_rng(seed)
        b = random.random(600) < 0.6
        return own(
            debiased(
                pd.DataFrame({"b": b, "y": 2 * b + random.normal(size=600)}), top_fraction=0.4
            ).estimates(),
            metric="aua",
        )

    runs = pd.concat(map(run, range(60)))
    assert runs.std_error.mean() == pytest.approx(runs.estimate.std(), rel=0.2)


def test_slope_and_bands(people):
    result = debiased(people.assign(y=np.arange(600.0), x=np.arange(600.0)), features=["x"], trim=0)
    assert own(result.estimates(), metric="slope").estimate.item() == pytest.approx(599, rel=0.04)
    curve = own(debiased(people).curves(), feature="age")[1:]
    critical = (curve.band_high - curve.uncentered) / curve.std_error
    assert critical.between(2.1, stats.norm.isf(0.025 / len(curve))).all()


def test_it_leads_and_trims(people, tmp_path):
    result = debiased(people, models=["logit", "boosting"])
    assert result.importance().model.unique().tolist() == [
        "debiased",
        "logit",
        "boosting",
        "average",
    ]
    assert (result.settings["trim"], debiased(people, trim=0.0).settings["trim"]) == (0.025, 0)
    for shown in (repr(result), result.export(tmp_path / "t.md").read_text(encoding="utf-8")):
        assert "debiased" in shown and not re.search(r"\baverage\b(?! row)", shown)
    assert "Trees shrink" in repr(alescore.study(people, "y", models="boosting", debias=False))


def test_what_cannot_be_debiased_is_refused(people):
    wide = people[:30].join(pd.DataFrame(np.random.default_rng(0).random((30, 20))))
    for data, options, message in (
        (wide, {}, "terms for 30 rows"),
        (people, {"convention": "paper"}, "paper's convention"),
        (people, {"models": {"debiased": "logit"}}, "another name"),
    ):
        with pytest.raises(AlescoreError, match=message):
            debiased(data, **options)


def test_the_missing_effect_has_the_error_of_a_difference_in_means():
    random = np.random.default_rng(0)
    x, lacking = random.normal(size=2000), random.random(2000) < 0.4
    y = np.where(lacking, 1, 3 * x) + random.normal(size=2000) / 2
    found = own(debiased(pd.DataFrame({"x": np.where(lacking, np.nan, x), "y": y})).importance())
    assert found.missing_effect.item() == pytest.approx(y[lacking].mean() - y[~lacking].mean())
    assert found.missing_std_error.item() == pytest.approx(
        np.hypot(stats.sem(y[lacking]), stats.sem(y[~lacking])), rel=0.02
    )


@quietly
@pytest.mark.parametrize("count", [5, 40])
def test_the_effect_of_a_rare_code_is_left_empty(count):
    random = np.random.default_rng(0)
    x, coded = random.normal(size=400), np.arange(400) < count
    y = np.where(coded, 2, x) + random.normal(size=400) / 2
    data = pd.DataFrame({"x": np.where(coded, -9, x), "y": y})
    found = own(debiased(data, special={"x": [-9]}).special()).effect.item()
    expected = np.nan if count < 8 else y[coded].mean() - y[~coded].mean()
    assert found == pytest.approx(expected, nan_ok=True)


def test_features_that_go_missing_together_say_so(people):
    people.loc[:150, ["age", "income"]] = np.nan
    assert "missing: tied to another feature" in repr(debiased(people, models="logit"))


def test_the_population_part_keeps_the_noise_of_the_groups_own_rows():
    """Where y = xb, b's effect is the mean of x: in two like groups, a difference of two means."""
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.normal(size=4000), "b": random.integers(0, 2, 4000)})
    data = data.assign(y=data.x * data.b + random.normal(size=4000) / 100, k=data.index % 2)
    parts = debiased(data, by="k", population="pooled", trim=0).decompose(0, 1)
    errors = own(parts, feature="b", metric="mua").set_index("part").std_error
    assert errors["population"] == pytest.approx(np.sqrt(2 / 2000), rel=0.1)
    assert errors["relationship"] < errors["population"] / 5


def test_a_level_that_one_group_lacks_is_poor_overlap(people):
    people["k"] = people.index % 2
    people.loc[(people.k == 1) & (people.index < 60), "religion"] = "New"
    found = own(debiased(people, "income", by="k", population="pooled").importance(), feature="age")
    assert found["flags"].str.contains("poor-overlap").tolist() == [True, False]


def test_one_absurd_value_leaves_the_curve(people):
    data = people[["age", "income"]].astype(float)
    clean = own(debiased(data, "income").curves()).uncentered.to_numpy()
    data.loc[data.age.idxmax(), "age"] = 1e9
    np.testing.assert_allclose(own(debiased(data, "income").curves()).uncentered, clean, atol=0.05)
