"""Studies: groups, folds, the shared grid and the jackknife."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import make_people
from helpers import METRICS, assert_same, learner_study, numbers, pick
from scipy import stats
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import alescore
from alescore import AlescoreError, AlescoreWarning
from alescore.base.design import Design
from alescore.base.options import Options
from alescore.data.table import Table
from alescore.estimators.learners.presets import PRESETS
from alescore.inference.testing import benjamini_hochberg
from alescore.samples.grouping import split

# Tiny simulated studies are often no better than chance; the tests that care ask for the warning.
pytestmark = pytest.mark.filterwarnings("ignore:Model .* is flagged")


def study(data, target="y", **options):
    return learner_study(data, target, **{"models": ["logistic"], "folds": 3} | options)


def flags(result, feature):
    return pick(result.importance(), feature=feature)["flags"].tolist()


class Shares(ClassifierMixin, BaseEstimator):
    """Predicts the weighted share of the class at each value of the first column."""

    def __init__(self, fails_on=None):
        self.fails_on = fails_on

    def fit(self, X, y, sample_weight=None):
        if self.fails_on is not None and len(X) == self.fails_on:
            raise RuntimeError("an unlucky size")
        x, weights = (
            np.asarray(X)[:, 0],
            np.ones(len(y)) if sample_weight is None else sample_weight,
        )
        self.classes_ = np.array([0, 1])
        self.shares_ = np.array([np.average(y[x == v], weights=weights[x == v]) for v in (0, 1)])
        return self

    def predict_proba(self, X):
        p = self.shares_[np.asarray(X)[:, 0].astype(int)]
        return np.column_stack([1 - p, p])


def test_leave_one_out_gives_the_textbook_error_of_a_difference():
    data = make_people(150)[["urban", "y"]]
    found = pick(
        study(data, models={"shares": Shares()}, folds=150).estimates(), metric="mua"
    ).iloc[0]
    sides = data.groupby("urban").y
    assert found.estimate == pytest.approx(sides.mean().diff()[1])
    assert found.std_error == pytest.approx(np.sqrt((sides.var() / sides.size()).sum()), rel=0.01)
    assert found.conf_high - found.estimate == pytest.approx(
        stats.t.ppf(0.975, 149) * found.std_error
    )


def test_intervals_cover_and_false_alarms_are_rare():
    """Sixty groups with one truth: the quick version of benchmarks/intervals.py."""
    random, n = np.random.default_rng(0), 60 * 400
    data = pd.DataFrame(
        {
            "x": random.uniform(-1, 1, n),
            "b": random.integers(0, 2, n),
            "noise": random.uniform(-1, 1, n),
        }
    )

    def truth(d):
        return expit(d.x + 0.8 * d.b - 0.5)

    options = {"grid": dict.fromkeys(["x", "noise"], np.linspace(-1, 1, 6)), "at": {"x": 0}}
    true = alescore.explain(truth, data, **options).importance().set_index("feature")
    result = study(
        data.assign(y=random.random(n) < truth(data), g=np.arange(n) // 400),
        by="g",
        folds=5,
        debias=False,
        **options,
    )
    found = result.estimates().query("feature != 'noise'")
    wanted = [
        true.loc[feature, metric]
        for feature, metric in zip(found.feature, found.metric, strict=True)
    ]
    assert 0.9 <= ((found.conf_low <= wanted) & (wanted <= found.conf_high)).mean() < 0.995
    changes = pd.concat(result.change(g, g + 1) for g in range(0, 60, 2))
    assert (changes.p_value < 0.05).mean() <= 0.09
    rejected = (result.importance().set_index("feature").p_flat < 0.05).groupby("feature").mean()
    assert rejected["noise"] <= 0.1 < 0.6 <= rejected["x"]
    noise = pick(result.importance(), feature="noise")
    assert noise.noise_floor.mean() == pytest.approx(noise.aabsa.mean(), rel=0.3)


def test_changes_and_trends_are_the_same_contrast_in_every_fold(full_study):
    keys = {"model": "logistic", "feature": "age"}
    folds = pick(full_study.folds(), **keys).pivot(index="fold", columns="group", values="uas")
    for table, values in (
        (full_study.change(2009, 2012), folds[2012] - folds[2009]),
        (full_study.trend(), np.polyfit(folds.columns.astype(float), folds.T, 1)[0]),
    ):
        found = pick(table, **keys, metric="uas").iloc[0]
        assert found.estimate == pytest.approx(values.mean())
        assert found.std_error == pytest.approx(
            np.sqrt(2 / 3 * ((values - values.mean()) ** 2).sum())
        )
        assert found.p_value == pytest.approx(
            2 * stats.t.sf(abs(found.estimate / found.std_error), 2)
        )
        family = pick(table, model="logistic", metric="uas").dropna(subset="p_value")
        np.testing.assert_allclose(family.p_adjusted, stats.false_discovery_control(family.p_value))


def test_adjustment_ignores_missing_p_values():
    np.testing.assert_allclose(
        benjamini_hochberg(np.array([0.04, np.nan, 0.01])), [0.04, np.nan, 0.02]
    )


def test_estimates_can_be_read_off_the_curves(full_study):
    curves = pick(full_study.curves(), group=2010, feature="religion").pivot(
        index="level", columns="model", values="uncentered"
    )
    np.testing.assert_allclose(curves["average"], curves[["logistic", "boosting"]].mean(axis=1))
    found = pick(full_study.importance(), group=2010, feature="religion")
    assert found.model.tolist() == ["debiased", "logistic", "boosting", "average"]
    assert found.mua.tolist() == [curves.loc[r.mua_at, r.model] for r in found.itertuples()]
    contrast = pick(full_study.contrast("religion", "Other", "None").estimates(), group=2010)
    np.testing.assert_allclose(
        contrast.estimate, (curves.loc["None"] - curves.loc["Other"])[contrast.model]
    )


def test_a_numeric_contrast_interpolates(full_study):
    curve = pick(full_study.curves(), group=2009, feature="age", model="logistic")
    expected = np.diff(np.interp([25, 70], curve.value, curve.uncentered))[0]
    contrast = full_study.contrast("age", 25, 70)
    found = pick(contrast.estimates(), model="logistic").estimate.tolist()
    assert found[0] == pytest.approx(expected)
    change = pick(contrast.change(2009, 2010), model="logistic").estimate.item()
    assert change == pytest.approx(found[1] - expected)


def test_mua_changes_at_one_place():
    """The extreme moves from b to c. Subtracting the two MUAs would call that no change."""
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {"g": random.choice(list("abc"), 6000, p=[0.5, 0.25, 0.25]), "year": np.arange(6000) % 2}
    )
    data["y"] = random.random(6000) < 0.3 + 0.4 * (data.g == np.where(data.year, "c", "b"))
    found = pick(study(data, by="year").change(0, 1), metric="mua").iloc[0]
    assert found.estimate == pytest.approx({"b": -0.4, "c": 0.4}[found["at"]], abs=0.08)


@pytest.mark.parametrize("preset", sorted(set(PRESETS) - {"poisson"}))
def test_every_preset_runs_on_a_fast_engine(people, preset):
    people.loc[::7, "income"] = people.loc[::11, "religion"] = np.nan
    fast, generic = (study(people, models=[preset], folds=2, engine=e) for e in ("auto", "generic"))
    assert fast.performance().engine[0] == (
        "linear" if preset in ("logistic", "logit", "linear") else "trees"
    )
    assert_same(fast, generic, 2e-6 if preset == "xgboost" else 1e-12)


def test_workers_and_containers_change_nothing(waves, monkeypatch):
    monkeypatch.setattr("alescore.estimators.learners.scheduling._JOBS_WORTH_PROCESSES", 0)
    data = waves.drop(columns="degree")
    options = {
        "by": "year",
        "cluster": "school",
        "models": ["logistic", "boosting"],
        "folds": 2,
        "debias": True,
    }
    serial = study(data, **options)
    pd.testing.assert_frame_equal(
        study(data, **options, n_jobs=2).estimates(), serial.estimates(), check_exact=True
    )
    assert_same(study(pl.from_pandas(data), **options), serial)


def test_a_binary_feature_is_the_same_however_stored(people):
    stored = [
        people.urban,
        people.urban * 100.0 + 1,
        people.urban == 1,
        people.urban.map({0: "no", 1: "yes"}),
    ]
    first, *others = (numbers(study(people.assign(urban=values))) for values in stored)
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-9)


def test_a_held_grid_keeps_a_groups_numbers_when_another_is_added(waves):
    data = waves.drop(columns="school")
    early = study(data[data.year < 2012], by="year")
    later = study(data, by="year", grid=early.grid)
    np.testing.assert_allclose(numbers(later)[:10], numbers(early), atol=1e-12)


def test_the_shared_range_and_own_grids(waves):
    late = waves.year == 2012
    data = waves.assign(
        age=waves.age + 12 * late,
        income=waves.income + 50 * late,
        religion=waves.religion.mask(late, "new " + waves.religion),
    )
    result = study(data, by="year", cluster="school", trim=0)
    assert (result.grid["age"].edges[0], result.grid["age"].edges[-1]) == (30, 79)
    assert all("narrow-range" in text for text in flags(result, "age"))
    for feature in ("income", "religion"):
        assert feature not in result.grid
        assert all("own-grid" in text for text in flags(result, feature))
        assert pick(result.importance(), feature=feature).mua.notna().all()
        for table in (result.change(2009, 2012), result.trend()):
            assert pick(table, feature=feature).estimate.isna().all()


def test_a_feature_that_a_group_lacks(waves):
    data = waves.assign(
        income=waves.income.mask(waves.year == 2009), urban=waves.urban.mask(waves.year == 2010, 1)
    )
    result = study(data, by="year", cluster="school")
    assert (flags(result, "income")[0], flags(result, "urban")[1]) == ("absent", "constant")
    without = study(data.drop(columns="income"), by="year", cluster="school")
    found, expected = (
        one.change(2009, 2012, features=["age"]).estimate for one in (result, without)
    )
    np.testing.assert_allclose(found, expected)
    assert pick(result.change(2009, 2012), feature="income").estimate.isna().all()


def test_rare_values_and_levels(people):
    people["rare"] = np.arange(600) == 0
    people["count"] = np.where(np.arange(600) == 1, 3, np.arange(600) % 3)
    people.loc[2, "religion"] = "Alone"
    result = study(people, min_cell=1)
    assert pick(result.folds(), feature="rare").mua.isna().sum() == 1
    assert "missing-fold" in flags(result, "rare")[0]
    errors = result.estimates().set_index(["feature", "metric"]).std_error
    assert np.isnan(errors["rare", "mua"])
    assert errors["count"].notna().all()
    assert np.isfinite(errors["religion", "aabsa"])


def test_unequal_size_is_flagged_for_flexible_models_and_max_rows_mends_it():
    data = pd.concat([make_people(100).assign(year=1), make_people(500, 1).assign(year=2)])
    models = {"logistic": "logistic", "tree": DecisionTreeClassifier(max_depth=2)}
    flagged = (
        study(data, by="year", models=models)
        .trend()
        .groupby("model")["flags"]
        .agg(lambda f: f.str.contains("unequal").all())
    )
    assert flagged.to_dict() == {"average": True, "logistic": False, "tree": True}
    assert study(data, by="year", max_rows=100).performance().n_rows.tolist() == [100, 100]


def test_separation_is_flagged(people):
    people.loc[people.index[people.y == 1][:6], "religion"] = "Sure"
    result = study(people)
    assert "separation" in flags(result, "religion")[0]
    assert "separation" not in flags(result, "age")[0]


def members_of(data, **options):
    design = Design.checked(**{"target": "y", "by": "year", "folds": 5} | options)
    return split(Table.of(data), design, Options()).samples


def test_a_cluster_has_one_fold_in_every_group(waves):
    data = waves.assign(school=waves.school.mask(waves.index < 10))
    members = members_of(data, cluster="school")
    fold = pd.Series(
        np.concatenate([m.folds.fold for m in members]), np.concatenate([m.rows for m in members])
    )
    assert fold.groupby(data.school).nunique().eq(1).all()
    assert fold[:10].nunique() > 1


def test_the_top_fraction_is_found_in_each_training_set(waves):
    members = members_of(waves, target="income", top_fraction=0.25)[0]
    for fold in range(5):
        shares = members.folds.shares(fold)
        assert members.target.labels(members.values, shares)[shares > 0].mean() == 0.25


def test_weights_reach_the_fit_the_means_and_the_scores(people):
    data = people[["urban", "y"]].assign(w=np.where(people.urban & people.y, 5.0, 1.0))
    result = study(data, models={"shares": Shares()}, sample_weight="w", folds=10)
    shares = [np.average(side.y, weights=side.w) for _, side in data.groupby("urban")]
    assert result.importance().mua[0] == pytest.approx(np.diff(shares)[0], abs=1e-3)
    assert result.curves().mass[1] == pytest.approx(
        np.average(data.urban, weights=data.w), abs=1e-3
    )
    assert result.performance().prevalence[0] == pytest.approx(np.average(data.y, weights=data.w))
    assert_same(
        study(data.assign(w=data.w * 1000), sample_weight="w"), study(data, sample_weight="w"), 1e-9
    )
    with pytest.raises(AlescoreError, match=r"'near' \(KNeighborsClassifier\) cannot take weights"):
        study(data, models={"near": KNeighborsClassifier()}, sample_weight="w")


@pytest.mark.parametrize(
    ("values", "trend"),
    [
        ([9, 10, 11], True),
        (["9", "10", "11"], True),
        (["w9", "w10", "w11"], False),
        (pd.to_datetime(["2019-09-01", "2019-10-01", "2020-01-01"]), True),
    ],
)
def test_groups_come_in_natural_order(waves, values, trend):
    data = waves.assign(year=waves.year.map(dict(zip([2012, 2009, 2010], values, strict=True))))
    result = study(data, by="year", features=["age"])
    assert result.importance().group.tolist() == list(values)
    assert len(result.change(values[0], values[2])) == 4
    if trend:
        assert result.trend().estimate.notna().all()
    else:
        with pytest.raises(AlescoreError, match="use `change"):
            result.trend()


def test_unfit_groups_are_skipped_and_listed(waves):
    extra = [
        make_people(5).assign(year=1),
        make_people(50).assign(year=2, y=np.nan),
        make_people(50).assign(year=3, y=1),
    ]
    with pytest.warns(AlescoreWarning, match="Skipped"):
        result = study(pd.concat([waves, *extra]), by="year", features=["age"])
    assert result.problems().group.tolist() == [1, 2, 3]
    assert result.performance().group.tolist() == [2009, 2010, 2012]
    assert "50 rows have no target" in result.notes[0]
    with pytest.raises(AlescoreError, match="Group 1 was skipped"):
        result.change(1, 2009)


def test_a_failed_fit_is_recorded_while_the_others_finish():
    data = make_people(100)[["urban", "y"]]
    with pytest.warns(AlescoreWarning, match="1 of 6 fits failed"):
        result = study(data, models={"shaky": Shares(fails_on=66), "logistic": "logistic"})
    assert result.problems().reason.tolist() == ["RuntimeError: an unlucky size"]
    found = pick(result.estimates(), metric="mua")
    assert found.estimate.notna().all()
    assert found.std_error.isna().tolist() == [True, False, True]
    with pytest.raises(AlescoreError, match="Every fit failed") as caught:
        study(data, models={"shaky": Shares(fails_on=50)}, folds=2)
    assert isinstance(caught.value.__cause__, RuntimeError)


def test_poor_models_are_named(people):
    with pytest.warns(AlescoreWarning, match="flagged chance"):
        study(people.assign(y=people.y.to_numpy()[::-1]))
    rare = make_people(3000).query("y == 0 or index % 5 == 0")
    with pytest.warns(AlescoreWarning, match="distorted scale"):
        result = study(
            rare,
            models={
                "rebalanced": LogisticRegression(class_weight="balanced"),
                "logistic": "logistic",
                "adaboost": "adaboost",
            },
        )
    assert result.performance()["flags"].tolist()[:3] == ["miscalibrated", "", "miscalibrated"]


def test_the_audit_speaks_before_any_fit(people):
    data = people.assign(
        row=range(600),
        day=pd.date_range("2020", periods=600),
        note=[f"a note {i}" for i in range(600)],
        copy=people.y * 2,
    )
    with pytest.raises(AlescoreError, match="'copy' alone gives away the target"):
        study(data)
    with pytest.warns(AlescoreWarning, match="left out"):
        result = study(data, exclude="copy")
    assert result.audit.left_out == ("row", "day", "note")
    assert list(result.grid) == ["age", "income", "urban", "degree", "religion"]


def test_no_column_name_is_reserved(waves):
    names = {
        "age": "model",
        "income": "feature",
        "urban": 0,
        "degree": "=1+1",
        "religion": "a.b",
        "year": "group",
        "school": "fold",
        "y": "value",
    }
    renamed = study(waves.rename(columns=names), "value", by="group", cluster="fold")
    np.testing.assert_array_equal(
        renamed.importance()[METRICS],
        study(waves, by="year", cluster="school").importance()[METRICS],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "yy"}, "Did you mean 'y'"),
        ({"target": "income", "pos_label": 1}, "top_fraction"),
        ({"target": "religion"}, "3 classes"),
        ({"features": ["age", "y"]}, "is among the `features`"),
        ({"models": ["forrest"]}, "Did you mean 'forest'"),
        ({"models": {"average": "logistic"}}, "none 'average'"),
        ({"models": [LogisticRegression()]}, "Give estimators names"),
        ({"folds": 1}, "`folds` must be"),
        ({"cluster": "urban"}, "2 clusters, too few for 3 folds"),
        ({"sample_weight": np.ones(600)}, "name of a column"),
    ],
)
def test_bad_input_is_named(people, options, message):
    with pytest.raises(AlescoreError, match=message):
        study(people, **options)


def test_one_missing_value_does_not_change_how_a_group_is_encoded(people):
    # A strong penalty makes the fit depend on the scaling, and a small unit makes that show.
    small = people[["income", "y"]].assign(income=people.income / 100)
    data = pd.concat([small.assign(year=1), small.assign(year=2)], ignore_index=True)
    data.loc[len(data) - 1, "income"] = np.nan
    result = study(data, by="year", cluster=[], models={"ridge": LogisticRegression()})
    first, second = result.importance().mua
    assert second == pytest.approx(first, abs=0.03)
    assert "presets' encoding" in result.notes[0]


def test_permutation_importance_of_a_feature_that_is_constant_in_each_fold(people):
    data = people[["y"]].assign(site=np.arange(600) % 6)
    data["level"] = data.site % 2 + data.site / 100
    data["y"] = np.random.default_rng(0).random(600) < 0.15 + 0.7 * (data.site % 2)
    found = study(data, cluster="site", folds=6, comparators="permutation").comparators()
    # Half the rows get the other class's probability, which is 0.7 away.
    assert found.estimate.item() == pytest.approx(0.7**2 / 2, abs=0.05)


def test_tied_scores_that_shrink_the_top_are_named(people):
    score = np.repeat([1, 2, 3], [300, 240, 60])
    with pytest.warns(AlescoreWarning, match="top 25% holds as little as 10%"):
        study(people[["age"]].assign(y=score), top_fraction=0.25)


def test_long_cluster_numbers_stay_apart(waves):
    long = waves.assign(school=waves.school + 2**62)
    assert_same(study(long, by="year", cluster="school"), study(waves, by="year", cluster="school"))


@pytest.mark.parametrize("form", [lambda d: d.dt.to_period("W"), lambda d: d.astype(str)])
def test_weeks_and_written_dates_have_the_trend_of_dates(waves, form):
    mondays = pd.to_datetime(
        waves.year.map({2009: "2009-01-05", 2010: "2010-01-04", 2012: "2012-01-02"})
    )
    ours, dates = (
        study(waves.assign(year=y), by="year", cluster="school") for y in (form(mondays), mondays)
    )
    np.testing.assert_allclose(ours.trend().estimate, dates.trend().estimate)


def test_durations_are_groups_without_a_trend(waves):
    result = study(
        waves.assign(year=pd.to_timedelta(waves.year, unit="D")), by="year", exclude="school"
    )
    assert result.importance().group.nunique() == 3
    with pytest.raises(AlescoreError, match="numbers or dates"):
        result.trend()


def test_a_group_without_any_feature_is_skipped(waves):
    data = waves.assign(age=waves.age.mask(waves.year == 2010))
    with pytest.warns(AlescoreWarning, match="Skipped '2010', where every feature is missing"):
        assert study(data, by="year", features=["age"]).importance().group.tolist() == [2009, 2012]


def test_studies_of_different_targets_are_not_compared_in_silence(people):
    studies = {name: study(people, name, features=["age"]) for name in ("y", "urban")}
    with pytest.warns(AlescoreWarning, match="different classes"):
        alescore.compare(studies)


@pytest.mark.filterwarnings("ignore::alescore.AlescoreWarning")
def test_a_model_at_chance_flags_its_effects_changes_and_trends(waves):
    noise = waves.assign(y=np.random.default_rng(0).permutation(waves.y))
    result = learner_study(noise, "y", by="year", features=["age", "urban"], models=["logistic"])
    contrast = result.contrast("age", 30, 60)
    for table in (result.estimates(), result.change(2009, 2012), result.trend(), contrast.trend()):
        assert table["flags"].str.contains("chance").all()


@pytest.mark.filterwarnings("ignore::alescore.AlescoreWarning")
def test_one_value_outside_the_shared_range_is_constant_not_absent(waves):
    data = waves.assign(age=waves.age * (waves.year > 2009))
    result = learner_study(
        data, "y", by="year", features=["age", "income"], models=["logistic"], folds=2
    )
    assert "constant" in result.importance()["flags"][0]


def test_mistakes_of_a_first_study_name_their_remedy(waves):
    with pytest.raises(AlescoreError, match="name of a column"):
        learner_study(waves, waves.y)
    with pytest.raises(AlescoreError, match="top_fraction"):
        learner_study(waves.assign(y=waves.age // 30), "y")
    with pytest.raises(AlescoreError, match="merge its values into bands"):
        learner_study(waves.assign(pay=waves.income.round(2).clip(lower=1.2)), "y", by="pay")
    with pytest.raises(AlescoreError, match="at most 2,000 features"):
        learner_study(pd.DataFrame(np.zeros((40, 2001))).assign(y=[0, 1] * 20), "y")
