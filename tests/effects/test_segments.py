"""A fixed model by segment, with intervals; rival models; regions."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from conftest import make_people
from helpers import Spy, fitted, pick, quietly, row
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import alescore
from alescore import AlescoreError


def model(d):
    return expit(
        (d.age - 50) / 20 * (1 + d.urban)
        + (d.religion == "None").to_numpy(bool) * d.income / 3
        - (d.degree == "graduate") * d.urban
    )


def test_errors_are_those_of_leaving_rows_out():
    people = make_people(900).drop(columns="y")
    weights = (1 + people.age % 4).to_numpy(float)
    result = alescore.explain(model, people, sample_weight=weights, bins=4, conf_level=0.95)
    options = {"grid": result.grid}

    def numbers(scale):
        found = alescore.explain(
            model, people, sample_weight=weights * scale, **options
        ).importance()
        return found[["aua", "uas"]].to_numpy().ravel()

    # Random signs on the rows' weights give the sum of their squared influences.
    signs = np.random.default_rng(5).choice([-1e-4, 1e-4], (120, 900))
    expected = np.std([numbers(1 + row) for row in signs], axis=0) / 1e-4
    np.testing.assert_allclose(
        result.estimates().query("metric in ('aua', 'uas')").std_error, expected, rtol=0.2
    )


def test_a_binary_feature_has_the_error_of_a_mean(people):
    result = alescore.explain(
        lambda d: d.urban * d.age / 100, people, conf_level=0.95, batch_size=70
    )
    found = pick(result.estimates(), feature="urban", metric="mua").iloc[0]
    assert (found.estimate, found.std_error) == pytest.approx(
        (people.age.mean() / 100, people.age.sem() / 100), rel=1e-3
    )
    assert "not a refitted model" in repr(result)


def test_a_change_in_a_fixed_model_is_put_down_to_the_rows(people):
    result = alescore.explain(model, people, features=["age"], by=people.urban, conf_level=0.95)
    assert "what differs is the rows" in repr(result)


def test_a_segment_is_its_own_rows_on_the_shared_grid(waves):
    pipeline, _ = fitted(waves.drop(columns=["year", "school"]), LogisticRegression())
    result = alescore.explain(pipeline, waves, by="year", conf_level=0.9)
    alone = alescore.explain(
        pipeline, waves[waves.year == 2010], grid=result.grid, conf_level=0.9
    ).estimates()
    ours = pick(result.estimates(), group=2010)
    np.testing.assert_allclose(
        ours[["estimate", "conf_low"]], alone[["estimate", "conf_low"]], atol=1e-10
    )
    each = pick(result.estimates(), feature="urban", metric="mua").std_error.to_numpy()
    assert pick(
        result.change(2009, 2010), feature="urban", metric="mua"
    ).std_error.item() == pytest.approx(np.hypot(*each[:2]))
    pd.testing.assert_frame_equal(
        alescore.explain(pipeline, waves, by=waves.year, conf_level=0.9).trend(), result.trend()
    )


@quietly
def test_segments_and_rivals_on_a_dask_table(waves):
    data = waves.assign(w=1.0 + waves.index % 3, year=waves.year.mask(waves.index < 5, 1999))
    models = {"a": model, "b": lambda d: model(d) ** 2}
    options = {"by": "year", "conf_level": 0.95, "features": ["age", "religion", "urban"]}
    parted = alescore.explain(models, dd.from_pandas(data, 5), sample_weight="w", **options)
    whole = alescore.explain(models, data, sample_weight=data.w, **options)
    for table in (
        lambda r: r.estimates(),
        lambda r: r.difference("a", "b"),
        lambda r: r.problems(),
    ):
        pd.testing.assert_frame_equal(table(parted), table(whole), rtol=1e-4)
    assert whole.problems().group.tolist() == [1999]


def test_rivals_are_paired_and_a_model_less_itself_is_nothing(people):
    def other(d):
        return d.urban * d.age / 100

    result = alescore.explain({"a": model, "b": other, "c": model}, people, conf_level=0.95)
    gap = alescore.explain(lambda d: other(d) - model(d), people, conf_level=0.95).estimates()
    ours = result.difference("a", "b")
    linear = ours.metric.isin(["aua", "uas"])
    np.testing.assert_allclose(
        ours[linear][["estimate", "std_error"]],
        gap[linear][["estimate", "std_error"]],
        rtol=1e-3,
        atol=1e-7,
    )
    assert (result.difference("a", "c")[["estimate", "std_error"]].dropna() == 0).all(axis=None)


def test_a_rival_that_lacks_a_feature(people):
    models = {
        name: LogisticRegression().fit(people[inputs], people.y)
        for name, inputs in {"old": ["age"], "new": ["income", "age"]}.items()
    }
    found = (
        alescore.explain(models, people, conf_level=0.95)
        .importance()
        .set_index(["model", "feature"])
    )
    assert found.loc[("old", "income"), "flags"] == "absent"
    assert found.mua["new", "age"] == pytest.approx(
        row(alescore.explain(models["new"], people), "age").mua
    )


def test_regions_find_a_planted_interaction_with_no_more_predictions(tmp_path):
    people = make_people(4000).drop(columns="y")
    spy = Spy(
        lambda d: d.age / 610 * np.where(d.income > 3, 4, np.where(d.religion == "None", -2, 1))
    )
    result = alescore.regions(spy, people, "age")
    found, asked = alescore.load(result.save(tmp_path / "r.json")).table(), sum(map(len, spy.seen))
    assert found.rule[0] == "everyone"
    assert found.share[1:].sum() == pytest.approx(1)
    assert sorted(found.mua[1:]) == pytest.approx([-0.2, 0.1, 0.4], abs=0.005)
    assert float(found.rule[3].removeprefix("income > ")) == pytest.approx(3, abs=0.01)
    assert asked <= 3 * len(people)


@pytest.mark.parametrize("feature", ["age", "religion", "urban"])
def test_an_additive_model_has_no_region(people, feature):
    pipeline, X = fitted(people, LogisticRegression())
    assert alescore.regions(pipeline, X, feature, scale="log-odds").table().rule.tolist() == [
        "everyone"
    ]


def test_a_fixed_models_missing_effect_has_the_error_of_a_mean(people):
    X = people[["income"]].mask(people.urban == 1)
    found = alescore.explain(lambda d: d.income.fillna(9), X, conf_level=0.95).importance()
    assert found.missing_effect.item() == pytest.approx(9 - X.income.mean())
    assert found.missing_std_error.item() == pytest.approx(X.income.sem(), rel=0.01)


def test_by_that_cannot_be_paired_is_refused(people):
    def model(d):
        return d.age / 100

    with pytest.raises(AlescoreError, match="pass their names"):
        alescore.explain(model, people, by=people[["urban", "y"]].to_numpy())
    results = {str(by): alescore.explain(model, people, by=by) for by in (["urban", "y"], "urban")}
    with pytest.raises(AlescoreError, match="the same `by`"):
        alescore.compare(results)
