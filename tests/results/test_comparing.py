"""Relationship or population; several group columns; contrasts; rival models."""

import numpy as np
import pandas as pd
import pytest
from conftest import make_people
from helpers import learner_study, pick, quietly
from scipy import stats
from scipy.special import expit

import alescore
from alescore import AlescoreError

pytestmark = quietly


def shifted(share, slope, seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {"x": random.uniform(-1, 1, 6000), "graduate": (random.random(6000) < share) * 1}
    )
    return rows.assign(y=random.random(6000) < expit(slope * rows.x + 3 * rows.graduate))


def test_a_shift_in_the_population_is_no_change_in_the_relationship():
    data = pd.concat(
        [
            shifted(*given).assign(year=i)
            for i, given in enumerate([(0.15, 1, 0), (0.7, 1, 1), (0.7, 0.3, 2)])
        ]
    )
    options = {"by": "year", "models": "logit", "debias": True, "folds": 5}
    plain, common = (learner_study(data, "y", population=p, **options) for p in (None, "pooled"))
    naive = pick(plain.change(0, 1), model="logit", feature="x", metric="mua").iloc[0]
    assert naive.p_value < 0.01 and "different-population" in naive["flags"]
    assert "population='pooled'" in repr(plain)
    parts = pick(common.decompose(0, 1), feature="x", metric="uas").pivot(
        index="model", columns="part"
    )
    assert (parts.p_value.relationship > 0.05).all() and (parts.p_value.population < 0.01).all()
    np.testing.assert_allclose(
        parts.estimate.total, parts.estimate.relationship + parts.estimate.population
    )
    np.testing.assert_allclose(
        parts.estimate.total, pick(plain.change(0, 1), feature="x", metric="uas").estimate
    )
    real = pick(common.change(1, 2), feature="x").query(
        "metric == 'slope' or (metric == 'mua' and model == 'logit')"
    )
    assert (real.p_value < 0.01).all()
    with pytest.raises(AlescoreError, match="population='pooled'"):
        plain.decompose(0, 1)


def test_a_group_that_does_not_overlap_is_named(waves):
    data = waves.assign(income=waves.income + 30 * (waves.year == 2012))
    result = learner_study(
        data, "y", by="year", population=2009, exclude="school", models="logit", folds=3
    )
    found = pick(result.importance(), feature="urban")
    assert ["poor-overlap" in flags for flags in found["flags"]] == [False, False, True]
    assert any("'2012' barely overlap" in note for note in result.notes)


@pytest.fixture(scope="module")
def panel():
    labels = {"2009_10": 2009, "2011_12": 2011, "2015_16": 2015}
    parts = [
        make_people(200, year + len(land)).assign(land=land, wave=wave)
        for land in ("BRA", "NL")
        for wave, year in labels.items()
    ]
    return pd.concat(parts)


def test_several_group_columns(panel):
    options = {"features": ["urban"], "models": "logit", "folds": 4}
    result = learner_study(panel, "y", by=["land", "wave"], **options)
    found = result.importance()
    assert (found.group[4], found.by_land[4], found.by_wave[4]) == (
        ("NL", "2011_12"),
        "NL",
        "2011_12",
    )
    slopes = [
        stats.linregress([2009, 2011, 2015], own.mua).slope for _, own in found.groupby("by_land")
    ]
    trend = pick(result.trend(over="wave"), metric="mua")
    assert trend.by_land.tolist() == ["BRA", "NL"]
    np.testing.assert_allclose(trend.estimate, slopes)
    assert result.change(("BRA", "2009_10"), ("NL", "2015_16")).estimate[2] == pytest.approx(
        found.mua[5] - found.mua[0]
    )
    assert len(result.plot("history").concat) == 2
    timed = learner_study(
        panel[panel.land == "NL"],
        "y",
        by="wave",
        time={"2009_10": 0, "2011_12": 1, "2015_16": 3},
        **options,
    )
    assert timed.trend().estimate[2] == pytest.approx(
        stats.linregress([0, 1, 3], timed.importance().mua).slope
    )


@pytest.mark.parametrize(
    "labels",
    [
        ("Dec 2019", "Jan 2020", "Apr 2020"),
        ("Dec-19", "Jan-20", "Apr-20"),
        ("11/2019", "1/2020", "04/2020"),
        ("Q4 2019", "Q1 2020", "2020Q2"),
        ("25 Nov 2021", "1 Dec 2021", "3 Jan 2022"),
        ("25/12/2019", "01/02/2020", "02/03/2020"),
    ],
)
def test_labels_that_spell_dates_are_in_their_order(people, labels):
    result = alescore.explain(
        lambda d: d.age / 100, people, features=["age"], by=np.tile(labels, 200)
    )
    assert tuple(result.importance().group) == labels
    assert result.trend().n_groups[0] == 3


def test_one_date_in_two_spellings_and_labels_without_an_order(people):
    def explained(*labels):
        return alescore.explain(
            lambda d: d.age / 100, people, features=["age"], by=np.tile(labels, 200)
        )

    assert explained("2020-3-4", "2020-03-04", "2020-11-01").importance().n_rows.tolist() == [
        400,
        200,
    ]
    assert any(
        "alphabetical order: 'post', 'pre'" in note
        for note in explained("pre", "post", "pre").notes
    )


def test_homogeneity_is_welchs_test_or_the_change_itself(people):
    sizes = people.income * (people.religion == "None").map({True: 3, False: 2.8})
    X = people.assign(size=sizes)[["urban", "size", "religion"]]
    result = alescore.explain(
        lambda d: d.urban * d["size"], X, features=["urban"], by="religion", conf_level=0.95
    )
    found = pick(result.homogeneity(), metric="mua").iloc[0]
    groups = [own for _, own in sizes.groupby(people.religion)]
    weights, means = np.array([[len(g) / g.var(), g.mean()] for g in groups]).T
    wald = weights @ (means - np.average(means, weights=weights)) ** 2
    assert (found.statistic, found.df) == (pytest.approx(wald, rel=0.02), 2)
    assert found.p_value == pytest.approx(stats.chi2.sf(wald, 2), abs=0.01)
    assert found.i_squared == pytest.approx(max(0, 1 - 2 / found.statistic))
    two = learner_study(people, "y", by="urban", models="logit")
    np.testing.assert_allclose(two.homogeneity().p_value, two.change(0, 1).p_value)


def test_pooled_levels_and_several_contrasts_in_one_table(people, tmp_path):
    lift = {"Catholic": 0.1, "None": 0.5, "Other": 0.3}
    result = alescore.explain(
        lambda d: d.religion.map(lift) + d.age / 1000, people, conf_level=0.95
    )
    pooled, others = (
        result.contrast("religion", "Catholic", ["None", "Other"]),
        people.religion[people.religion != "Catholic"].map(lift),
    )
    found = pooled.estimates().iloc[0]
    assert (found.estimate, found.std_error) == (
        pytest.approx(others.mean() - 0.1),
        pytest.approx(others.sem(), rel=0.01),
    )
    written = (
        (pooled + result.contrast("age", 30, 40))
        .export(tmp_path / "t.md")
        .read_text(encoding="utf-8")
    )
    assert "| Catholic → None or Other |" in written
    assert "| age | 30 → 40 | 1.0 (1.0, 1.0) |" in written


def test_two_models_are_paired(people):
    result = learner_study(
        people, "y", models={"a": "logit", "b": "logistic", "c": "logit"}, debias=True
    )
    assert (result.difference("a", "c")[["estimate", "std_error"]].dropna() == 0).all(axis=None)
    folds = pick(result.folds(), feature="urban").pivot(index="fold", columns="model", values="mua")
    found = pick(result.difference("a", "b"), feature="urban", metric="mua").iloc[0]
    mua = pick(result.importance(), feature="urban").set_index("model").mua
    assert (found.estimate, found.std_error) == pytest.approx(
        (mua.b - mua.a, 2 * (folds.b - folds.a).std(ddof=0))
    )
    alone = pick(
        result.estimates(), model="debiased", feature="urban", metric="mua"
    ).std_error.item()
    assert (
        0
        < pick(result.difference("a", "debiased"), feature="urban", metric="mua").std_error.item()
        < alone / 2
    )
