"""Ordinary tables that would mislead a study: each is mended or refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import make_people
from helpers import assert_same, quietly, row
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

import alescore
from alescore import AlescoreError, AlescoreWarning
from alescore.cli.app import main
from alescore.data.checks.findings import CHECKS

pytestmark = quietly


def study(data, target="y", **options):
    return alescore.study(data, target, **{"models": "linear"} | options)


def effect(result, feature, a=0, b=1):
    return result.contrast(feature, a, b).estimates().iloc[0]


@pytest.fixture
def scores():
    """Simulated: `urban` is worth 30, and `x` 10 for each unit."""
    random = np.random.default_rng(1)
    rows = pd.DataFrame({"x": random.normal(size=500), "urban": random.integers(0, 2, 500)})
    return rows.assign(y=500 + 10 * rows.x + 30 * rows.urban + random.normal(0, 20, 500))


@pytest.mark.parametrize(
    "copy", [lambda y: (y / 1000).round(3), np.log, lambda y: pd.qcut(y, 4, labels=list("dbca"))]
)
def test_a_copy_of_a_numeric_target_is_refused_unless_it_is_named(scores, copy):
    data = scores.assign(copy=copy(scores.y))
    with pytest.raises(AlescoreError, match="'copy' alone gives away the target"):
        study(data)
    assert_same(study(data, exclude="copy"), study(scores))
    assert "Caution: 'copy' alone gives away" in repr(study(data, features=["x", "copy"]))


@pytest.mark.parametrize("before", [0, np.nan])
def test_an_amount_that_exists_only_after_the_event_is_refused(people, before):
    recovered = (people.income + 9).where((people.y == 1) & (people.index % 2 == 0), before)
    with pytest.raises(AlescoreError, match="only in the rows of one class"):
        study(people.assign(recovered=recovered))


def test_a_strong_effect_is_no_leak(scores):
    assert effect(study(scores.assign(y=scores.y + 500 * scores.urban)), "urban").estimate > 520


def test_other_plausible_values_are_no_features(scores):
    noise = np.random.default_rng(0).normal(0, 5, (5, 500))
    values = {
        f"PV{i + 1}{test}": scores.y + noise[i] for i in range(5) for test in ("MATH", "READ")
    }
    result = study(scores.drop(columns="y").assign(**values), "PV1MATH")
    assert list(result.grid) == ["x", "urban"]
    assert effect(result, "urban").estimate == pytest.approx(30, abs=4)


@pytest.mark.parametrize(
    "design",
    [
        {"sample_weight": "WTMEC2YR", "strata": "SDMVSTRA", "cluster": "SDMVPSU"},
        {"sample_weight": "wtssps", "strata": "vstrat", "cluster": "vpsu"},
        {"sample_weight": "PERWT", "strata": "STRATA", "cluster": "CLUSTER"},
        {"sample_weight": "TOTWGT", "jackknife_zones": ("JKZONE", "JKREP")},
    ],
)
def test_a_public_surveys_design_is_asked_for_and_the_advice_works(scores, design):
    columns = [name for value in design.values() for name in np.atleast_1d(value)]
    values = [1 + scores.index % 7 / 3, scores.index // 50, scores.index % 2]
    data = scores.assign(**dict(zip(columns, values, strict=True)))
    with pytest.raises(AlescoreError) as refusal:
        study(data)
    assert all(f"{option}={value!r}" in str(refusal.value) for option, value in design.items())
    assert list(study(data, **design).grid) == ["x", "urban"]
    unweighted = study(data, exclude=columns)
    assert "Caution" in repr(unweighted)
    assert_same(unweighted, study(scores))


def customers(seed):
    """200 customers of ten rows each, whose features and outcome are unrelated."""
    random = np.random.default_rng(seed)
    own = pd.DataFrame(random.normal(size=(200, 6))).add_prefix("x")
    own = own.assign(customer_id=own.index + 7000, y=random.integers(0, 2, 200))
    return own.loc[own.index.repeat(10)].assign(visit=random.normal(size=2000))


def series(seed, n=400):
    random = np.random.default_rng(seed)
    drifting = lfilter([1], [1, -0.9], random.normal(size=(n, 6)), axis=0)
    rows = pd.DataFrame(drifting, columns=["y", *"abcde"])
    return rows.assign(date=pd.date_range("2020-01-01", periods=n).strftime("%d/%m/%Y"))


@pytest.mark.parametrize("simulate", [customers, series])
def test_dependent_rows_make_no_null_significant(simulate):
    def false_alarms(**options):
        tables = [study(simulate(seed), **options).importance() for seed in range(6)]
        return (pd.concat(tables).query("model == 'debiased'").p_flat < 0.05).mean()

    assert false_alarms() <= 0.1
    assert false_alarms(cluster=[], debias=True) > 0.25


def test_an_id_is_the_cluster_even_if_it_is_excluded_or_unnamed_on_the_command_line(
    tmp_path, capsys
):
    data = customers(0)
    named = study(data, cluster="customer_id", features=["x0", "visit"]).estimates()
    found = study(data[["customer_id", "x0", "visit", "y"]], exclude="customer_id").estimates()
    pd.testing.assert_frame_equal(found, named)
    data.to_csv(tmp_path / "d.csv", index=False)
    main(["study", str(tmp_path / "d.csv"), "--target=y", "--features=x0", "--models=linear"])
    assert "'customer_id' repeats" in capsys.readouterr().out
    renamed = data.rename(columns={"customer_id": "nr"})
    assert study(renamed).settings["cluster"] == ["nr"]


def test_several_ids_are_asked_about_and_restarting_numbers_are_no_cluster(scores):
    with pytest.raises(AlescoreError, match="'customer_id' and 'branch_id' are each shared"):
        study(customers(0).assign(branch_id=np.arange(2000) % 37))
    assert study(scores.assign(id=scores.index % 100)).settings["cluster"] == []


@pytest.mark.parametrize("copied", [lambda d: [d, d, d], lambda d: [d, d[:250]]])
def test_copies_of_rows_count_once(scores, copied):
    result = study(pd.concat(copied(scores)))
    assert result._record.facts.n_units == 500
    assert effect(result, "urban").std_error == pytest.approx(
        effect(study(scores), "urban").std_error, rel=0.1
    )


def test_rows_that_agree_by_chance_are_no_copies():
    data = make_people(3000).drop(columns="income")
    assert study(data).settings["cluster"] == []
    assert study(pd.concat([data] * 3))._record.facts.n_units == 3000


def test_a_random_walk_is_refused_and_dates_alone_change_nothing(scores):
    walk = series(0, 200).assign(y=lambda d: d.y.cumsum())
    with pytest.raises(AlescoreError, match="too short for an honest interval"):
        study(walk)
    assert_same(study(scores.assign(day=pd.date_range("2020", periods=500))), study(scores))


def test_one_file_named_twice_is_refused(scores, tmp_path):
    for name in ("a.csv", "b.csv"):
        scores.to_csv(tmp_path / name, index=False)
    for second in ("a.csv", "b.csv"):
        with pytest.raises(AlescoreError, match="every row would count twice"):
            alescore.read_table([tmp_path / "a.csv", tmp_path / second])


@pytest.mark.parametrize("code", [-999, 88888])
def test_a_code_in_the_target_is_refused_and_the_advice_works(scores, code):
    data = scores.assign(y=scores.y.mask(scores.index < 2, code))
    with pytest.raises(AlescoreError, match=f"holds {code} in 2 rows"):
        study(data)
    expected = study(scores.assign(y=scores.y.mask(scores.index < 2)))
    assert_same(study(data, special={"y": [code]}), expected)
    assert study(data, special={"y": []}).performance().n_rows[0] == 500


@pytest.mark.parametrize("code", [9, -99, 999.9])
def test_a_code_in_a_feature_stays_off_the_curve(scores, code):
    data = scores.assign(scale=np.where(scores.index < 30, code, scores.index % 5 + 1))
    result = study(data)
    assert result.grid["scale"].edges == (1, 2, 3, 4, 5)
    assert_same(result, study(data, special={"scale": [code]}))
    with pytest.warns(AlescoreWarning, match="code for missing"):
        explained = alescore.explain(lambda d: 3.0 * d.scale, data)
    assert row(explained, "scale").mua == 12
    kept = alescore.explain(lambda d: 3.0 * d.scale, data, special={"scale": []})
    assert code in kept.grid["scale"].edges


@pytest.mark.parametrize(
    "values",
    [
        [3] * 4 + [4] * 200 + [5] * 3 + [6] * 84 + [8] * 103,
        [-1, 0, 1] * 50,
        range(100),
        [*range(8), 9],
    ],
    ids=["cylinders", "a sign", "percentiles", "a thin tail"],
)
def test_real_values_are_no_codes(values):
    found = alescore.audit(pd.DataFrame({"v": np.array(values) * 1.0})).findings()
    assert "missing-code" not in set(found.check)


def test_statas_labels_mark_codes_and_the_event(people, tmp_path):
    kids = np.where(people.index < 50, -1 - people.index % 5, people.age % 4)
    reasons = ["refused", "don't know", "invalid skip", "valid skip", "not interviewed"]
    labels = {
        "kids": dict(zip(range(-1, -6, -1), reasons, strict=True)),
        "y": {0: "Survived", 1: "Died"},
    }
    people[["y", "income"]].assign(kids=kids).to_stata(
        tmp_path / "d.dta", write_index=False, value_labels=labels
    )
    result = study(alescore.read_table(tmp_path / "d.dta", quiet=True))
    assert result.outcome == "P(y = Died)"
    assert result.grid["kids"].edges == (0, 1, 2, 3)


def test_two_amounts_that_are_zero_together_have_no_link(scores):
    random = np.random.default_rng(0)
    amounts = random.lognormal(size=(2, 500)) * (random.random(500) < 0.3)
    found = alescore.audit(scores.assign(a=amounts[0], b=amounts[1]), "y").findings()
    assert not {"linked", "function"} & set(found.check)


def test_a_square_is_left_out_and_its_parent_keeps_its_effect(scores):
    assert_same(study(scores.assign(square=scores.x**2)), study(scores))


@pytest.fixture
def grants():
    """Return pupils whose grant follows their need, if they applied. Applying raises the score."""
    random = np.random.default_rng(0)
    applied = (random.random(2000) < 0.5).astype(int)
    need = random.uniform(1, 2, 2000)
    return pd.DataFrame(
        {
            "need": need,
            "applied": applied,
            "grant": need * applied,
            "idle": applied + random.normal(size=2000),
            "y": 3 * applied + random.normal(size=2000),
        }
    )


def test_a_product_with_a_dummy_is_left_out_beside_its_factors(grants):
    assert_same(study(grants), study(grants.drop(columns="grant")))


def test_a_product_whose_dummy_is_absent_still_adjusts_the_others(grants):
    # Without the grant, the idle feature would take 0.6 from having applied.
    idle = effect(study(grants.drop(columns="applied")), "idle")
    adjusted = effect(study(grants.drop(columns="grant")), "idle")
    assert idle.estimate == pytest.approx(adjusted.estimate, abs=0.01)
    assert abs(idle.estimate) < 3 * idle.std_error < 0.3


def test_a_lesser_feature_that_acts_by_being_missing_is_said_to():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(2000, 5)), columns=[*"abcd", "sign"])
    unasked = random.random(2000) < 0.3
    data["y"] = 3 * data[[*"abcd"]].sum(axis=1) + unasked + random.normal(size=2000)
    answer = repr(study(data.assign(sign=data.sign.mask(unasked))))
    assert "clear effect: sign (only where it is missing)." in answer


def test_a_changed_unit_leads_an_explanation(scores):
    X = scores[["x"]] + 50
    model = LinearRegression().fit(X, scores.y)
    quarter = scores.index % 4
    result = alescore.explain(model, X.assign(x=X.x.mask(quarter == 3, X.x / 1000)), by=quarter)
    assert repr(result).splitlines()[1].startswith("Caution: 'x' spreads")


def test_inspect_sums_up_a_score(scores, tmp_path, capsys):
    scores.assign(copy=scores.y / 2).to_csv(tmp_path / "d.csv", index=False)
    assert main(["inspect", str(tmp_path / "d.csv"), "--target", "y"]) == 0
    printed = capsys.readouterr().out
    assert "'y' is a number from" in printed
    assert "leak (refuse)" in printed
    assert len(printed) < 2000


def test_the_manual_gives_every_check_its_action():
    manual = (Path(__file__).parents[2] / "docs/audit.md").read_text(encoding="utf-8")
    for name, check in CHECKS.items():
        section = manual.partition(f"## What it {check.action}s")[2].partition("\n## ")[0]
        assert f"`{name}`" in section, name
