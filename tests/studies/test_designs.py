"""Survey designs, plausible values and imputations, against R's survey and mitools."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, learner_study, pick, quietly, row
from scipy import stats

import alescore
from alescore import AlescoreError, AlescoreWarning
from alescore.inference.replication import jackknives
from alescore.samples import design as sampling

pytestmark = quietly
FOLDER = Path(__file__).parents[1] / "reference/survey"
DATA, EXPECTED = (
    pd.read_csv(FOLDER / "data.csv"),
    json.loads((FOLDER / "expected.json").read_text()),
)
STRATA = {"strata": "stratum", "cluster": "unit"}
FAY = {"replicate_weights": "rep*", "replicate_method": "fay"}
PLAUSIBLE = ["pv1", "pv2", "pv3"]


def study(data=DATA, target="pv1", **options):
    usual = {
        "features": ["x", "urban", "kind"],
        "sample_weight": "w",
        "models": "linear",
        "folds": 2,
    }
    return learner_study(data, target, **usual | options)


def contrasts(result, **chosen):
    ends = [("x", 0, 1), ("urban", 0, 1), ("kind", "a", "b"), ("kind", "a", "c")]
    found = pd.concat([result.contrast(*one).estimates() for one in ends], ignore_index=True)
    return pick(found, **chosen) if chosen else found


def assert_as_in_r(found, name):
    for column, expected in EXPECTED[name].items():
        np.testing.assert_allclose(found[column], expected, rtol=1e-6)


def with_replicates(ratios):
    """The simulated survey, with replicate weights that are these multiples of the main one."""
    weights = pd.DataFrame(ratios * DATA[["w"]].to_numpy()).rename(columns=lambda r: f"rep{r + 1}")
    return DATA.drop(columns=DATA.filter(regex="^rep").columns).join(weights)


HALVES = 2.0 * DATA.filter(regex="^rep").gt(DATA.w, axis=0).to_numpy()
IN_STRATUM = DATA[["stratum"]].to_numpy() == np.arange(1, 9)
ONE_FOR_A_ZONE = np.where(IN_STRATUM, 2.0 * (DATA[["unit"]].to_numpy() % 2), 1)
REPLICATED = {
    "fay": DATA,
    "sdr": DATA,
    "brr": with_replicates(HALVES),
    "bootstrap": with_replicates(HALVES),
    "jk1": with_replicates(8 / 7 * ~IN_STRATUM),
    "jk2": with_replicates(ONE_FOR_A_ZONE),
}


@pytest.mark.parametrize("method", REPLICATED)
def test_each_kind_of_replicate_weights(method):
    found = contrasts(study(REPLICATED[method], **FAY | {"replicate_method": method}))
    assert_as_in_r(found, method)
    assert set(found.df) == {7}


def test_jackknife_zones_and_their_weights_under_the_name_of_one_for_a_zone():
    found = contrasts(study(DATA.assign(half=DATA.unit % 2), jackknife_zones=("stratum", "half")))
    assert_as_in_r(found, "zones")
    assert set(found.df) == {8}
    both = with_replicates(np.hstack([ONE_FOR_A_ZONE, 2 - ONE_FOR_A_ZONE]))
    assert_as_in_r(contrasts(study(both, **FAY | {"replicate_method": "jk2"})), "zones")


def test_a_finite_population_as_sizes_or_fractions():
    sizes = DATA.stratum + 4
    fractions = DATA.groupby("stratum").unit.transform("nunique") / sizes
    for column in (sizes, fractions):
        assert_as_in_r(contrasts(study(DATA.assign(size=column), **STRATA, fpc="size")), "fpc")
    plain, corrected = (
        contrasts(study(DATA.assign(f=0.75), **STRATA, **more, debias=True, smooth=False))[::2]
        for more in ({}, {"fpc": "f"})
    )
    np.testing.assert_allclose(corrected.std_error[:4:2], plain.std_error[:4:2] / 2, rtol=1e-2)


def debiased_error(data, **options):
    found = study(data, **FAY | options, debias=True, models=None, features=["x", "urban"])
    return found.contrast("urban", 0, 1).estimates().std_error[0]


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (DATA.assign(w=DATA.w / 45), {}),
        (DATA, {"replicate_method": "brr"}),
        (with_replicates(0.3 + 0.7 * HALVES), {}),
        (DATA.assign(rep1=DATA.rep1.mask(DATA.index == 0, -1.0)), {}),
    ],
    ids=["a senate weight", "Fay called brr", "Fay's factor 0.3", "a negative weight"],
)
def test_replicates_are_read_by_what_they_are(data, options):
    assert debiased_error(data, **options) == pytest.approx(debiased_error(DATA), rel=0.03)


def test_a_weight_with_a_scale_for_each_country():
    balanced = with_replicates(0.5 + np.hstack([HALVES, 2 - HALVES]) / 2)
    scale = np.where(DATA.stratum > 4, 1.0, 20.0)
    rescaled = balanced.assign(
        **{name: balanced[name] * scale for name in balanced.filter(regex="^rep")}
    )
    assert debiased_error(rescaled) == pytest.approx(debiased_error(balanced))


def test_a_subpopulation_keeps_its_design_through_concat_and_a_file(tmp_path):
    parts = [
        alescore.prepare(rows, keep={"wave": [2]}, quiet=True, **STRATA)
        for _, rows in DATA.groupby(DATA.stratum > 4)
    ]
    pd.concat(parts).to_csv(tmp_path / "both.csv", index=False)
    both = alescore.read_table(tmp_path / "both.csv", quiet=True)
    assert_as_in_r(contrasts(study(both, **STRATA)), "domain")
    assert not any("n_units" in name for name in alescore.audit(both, "pv1").columns().column)


@pytest.mark.parametrize("columns", [["_mi_m", "_mi_id"], ["_mi_m"]])
def test_statas_mlong_equals_its_flong(columns):
    rows = DATA[["pv1", "x", "urban", "kind", "w"]].assign(_mi_id=DATA.index)
    gaps = rows.index % 6 == 0
    copies = [rows.assign(_mi_m=m, x=rows.x + gaps * m / 3) for m in (1, 2, 3)]
    mlong = pd.concat([rows.assign(_mi_m=0, x=rows.x.mask(gaps)), *(copy[gaps] for copy in copies)])
    mlong = mlong[["pv1", "x", "urban", "kind", "w", *columns]]
    found, expected = (
        contrasts(study(table, imputation="_mi_m", features=None))
        for table in (mlong, pd.concat(copies))
    )
    np.testing.assert_allclose(
        found[["estimate", "std_error"]], expected[["estimate", "std_error"]]
    )


def test_a_multiplier_for_each_replicate():
    assert_as_in_r(
        contrasts(study(replicate_weights="rep*", replicate_scale=np.arange(1, 9) / 10)), "scales"
    )


def test_strata_of_unequal_sizes_with_restarting_numbers_and_any_seed():
    for seed in (0, 1):
        found = contrasts(study(**STRATA, random_state=seed))
        assert_as_in_r(found, "strata")
    assert set(found.df) == {23 - 8}


def test_logit_coefficients():
    found = study(
        target="passed", models="logit", comparators="coefficient", **STRATA
    ).comparators()
    assert_as_in_r(pick(found, measure="coefficient"), "logit")


@pytest.mark.parametrize(
    "domain",
    [
        lambda: contrasts(study(**STRATA, by="wave"), group=2),
        lambda: contrasts(study(DATA.assign(pv1=DATA.pv1.where(DATA.wave == 2)), **STRATA)),
        lambda: contrasts(study(DATA.assign(w=DATA.w * (DATA.wave == 2)), **STRATA)),
        lambda: contrasts(
            study(alescore.prepare(DATA, keep={"wave": [2]}, quiet=True, **STRATA), **STRATA)
        ),
    ],
    ids=["by", "no target", "weight 0", "keep"],
)
def test_a_unit_without_rows_still_counts(domain):
    found = domain()
    assert_as_in_r(found, "domain")
    assert set(found.df) == {15 - 8}


def test_a_lone_unit():
    data = DATA.query("stratum != 1 or unit == 1")
    with pytest.raises(AlescoreError, match=r"stratum '1' of 'stratum'.*lonely='center'"):
        study(data, **STRATA)
    assert_as_in_r(contrasts(study(data, **STRATA, lonely="center")), "lonely")


def test_plausible_values_and_their_long_form(tmp_path):
    result = study(target=PLAUSIBLE, **FAY)
    found = contrasts(result)
    assert_as_in_r(found, "plausible")
    between = np.var(
        [contrasts(study(target=one, **FAY)).estimate for one in PLAUSIBLE], axis=0, ddof=1
    )
    share = 4 / 3 * between / found.std_error**2
    np.testing.assert_allclose(found.imputed_share, share)
    np.testing.assert_allclose(1 / found.df, share**2 / 2 + 1 / (8 / 10 * 7 * (1 - share)))
    page = result.report(tmp_path / "r.html").read_text(encoding="utf-8")
    for said in (
        "8 replicate weights (fay)",
        "7 degrees of freedom",
        "3 plausible values",
        "Rubin",
    ):
        assert said in page
    copies = [
        DATA.assign(imp=i + 1, pv1=DATA[one], id=DATA.index) for i, one in enumerate(PLAUSIBLE)
    ]
    long = pd.concat([DATA.assign(imp=0, pv1=DATA.pv1.mask(DATA.x > 1), id=DATA.index), *copies])
    shuffled = study(long.sample(frac=1, random_state=0), imputation="imp", **FAY)
    assert_as_in_r(contrasts(shuffled), "plausible")
    assert "imp 0 is the unimputed data, and is left out." in shuffled.notes


def stacked(people, count=3):
    return pd.concat([people.assign(imp=i + 1) for i in range(count)], ignore_index=True)


def test_identical_imputations_add_nothing(people):
    """Which also needs each person to keep one fold in them all."""
    options = {"models": "logit", "debias": True, "features": ["age", "urban"], "folds": 4}
    once = learner_study(people.assign(me=people.index), "y", cluster="me", **options).estimates()
    thrice = learner_study(
        stacked(people.drop(columns="income")), "y", imputation="imp", **options
    ).estimates()
    np.testing.assert_allclose(
        thrice[["estimate", "std_error"]], once[["estimate", "std_error"]], rtol=1e-2
    )
    assert (thrice.df < once.df).all() and (thrice.df > 1).all()
    assert "imputations" in set(alescore.audit(stacked(people)).findings().check)


def test_an_imputed_group_is_formed_in_each_copy(people):
    long = stacked(people, 2)
    long.loc[:39, "urban"] = 1 - long.urban[:40]
    options = {
        "by": "urban",
        "features": ["age"],
        "models": "linear",
        "strata": "religion",
        "max_rows": 999,
    }
    few = long[long.index % 600 < 64]
    both = (
        learner_study(few, "income", imputation="imp", **options)
        .contrast("age", 30, 60)
        .estimates()
    )
    slopes = few.groupby(["urban", "imp"])[["age", "income"]].apply(
        lambda d: stats.linregress(d.age, d.income).slope
    )
    np.testing.assert_allclose(both.estimate, 30 * slopes.groupby("urban").mean())


def test_each_plausible_value_has_its_own_cut_off():
    data = DATA.assign(pv2=DATA.pv1 + 0.02)
    one, both = (
        study(data, target, top_fraction=0.25, models="logistic")
        for target in ("pv1", ["pv1", "pv2"])
    )
    assert_same(one, both)
    assert both.performance().cutoff[0] == pytest.approx(one.performance().cutoff[0] + 0.01)


def test_multipliers_and_a_pattern_that_matches_the_main_weight():
    data = DATA.rename(columns={"w": "rep_main"})
    data.update(DATA.filter(regex="rep").div(DATA.w, axis=0))
    result = study(
        data.filter(regex="rep|pv1|x|urban|kind"), **FAY, sample_weight="rep_main", features=None
    )
    assert_as_in_r(contrasts(result), "fay")
    assert list(result.grid) == ["x", "urban", "kind"]
    assert any("multipliers" in note for note in result.notes)


def test_pooled_replicates_keep_the_variance_of_a_total():
    """Exactly, on average over independent units: that is the sum of the squared loadings."""
    stratum = np.repeat(np.arange(150), np.arange(150) % 4 * 5 + 2)
    units = np.arange(len(stratum))
    for most in (20, 100, 500, 5000):
        (plan,) = jackknives(stratum, [units], most, 0, 1.0)
        loadings = plan.moves(units, np.eye(len(units)))
        assert len(plan.scheme) <= most
        assert plan.scheme.multipliers @ (loadings**2).sum(axis=1) == pytest.approx(len(units))
        assert plan.shares(3) == pytest.approx(1 + loadings[2])
        assert plan.shares(3).min() >= 0


def test_only_learners_other_than_linear_are_pooled(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_REFITS", 10)
    result = study(**STRATA, models=["linear", "logistic"], debias=True)
    assert_as_in_r(contrasts(result, model="linear"), "strata")
    assert [note for note in result.notes if "pooled" in note] == [
        "For model 'logistic', units and strata are pooled into at most 10 replicates."
    ]
    gaps = (
        result.difference("linear", "logistic").query("metric == 'uas'").dropna(subset="estimate")
    )
    assert (gaps.std_error < 0.1 * contrasts(result).std_error.max()).all()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA, {"replicate_weights": "rep*"}, "need a `replicate_method`"),
        (DATA, FAY | {"replicate_weights": "wt*"}, r"matches 'wt\*'"),
        (DATA, FAY | STRATA, "not both"),
        (DATA, FAY | {"replicate_scale": [1, 2]}, "one for each"),
        (
            DATA.assign(rep8=DATA.rep8.where(DATA.wave == 1)),
            FAY | {"by": "wave"},
            "'rep8'.*group 2",
        ),
        (DATA.assign(w=DATA.w - 20), STRATA, "negative"),
        (DATA.assign(rep9=DATA.stratum * 5), FAY, "'rep9' is among the `replicate_weights`"),
        (
            with_replicates(np.random.default_rng(0).uniform(0.9, 1.1, (276, 8))),
            FAY,
            "suggest about",
        ),
        (DATA, {"jackknife_zones": ("stratum", "unit")}, "which has two values"),
        (DATA, STRATA | {"jackknife_zones": ("stratum", "urban")}, "cannot go with"),
        (DATA, STRATA | {"fpc": "w"}, "one positive number for each stratum"),
        (DATA.assign(size=3), STRATA | {"fpc": "size"}, "as many units as the population"),
        (DATA.assign(unit=DATA.unit.mask(DATA.x > 2)), STRATA, "'unit' is missing in"),
        (DATA.assign(imp=1), {"imputation": "imp"}, "one imputation"),
        (stacked(DATA)[1:], {"imputation": "imp"}, "different numbers of rows"),
        (
            stacked(DATA.round(0)[["pv1", "x", "urban", "kind", "w"]]).sample(
                frac=1, random_state=0
            ),
            {"imputation": "imp"},
            "Add an ID",
        ),
        (stacked(DATA), {"imputation": "imp", "target": PLAUSIBLE}, "cannot go with `imputation`"),
    ],
)
def test_bad_designs_are_named(data, options, message):
    with pytest.raises(AlescoreError, match=message):
        study(data, **options)


def test_the_audit_names_the_option():
    data = DATA.assign(rep9=DATA.w, rep10=DATA.w * 2, score=DATA[PLAUSIBLE].mean(axis=1))
    found = alescore.audit(data).findings().set_index("check").message
    assert "replicate_weights='rep*'" in found["replicate-weights"]
    assert "`target`" in found["plausible-values"]
    notes = study(data.drop(columns=["rep9", "rep10"]), "score").notes
    assert any("the mean of the plausible values" in note for note in notes)
    with pytest.warns(AlescoreWarning, match="averages plausible values"):
        alescore.prepare(DATA, mean_of={"score": PLAUSIBLE}, quiet=True)


def test_clusters_that_mislead(people):
    panel = people.assign(firm=people.index // 15, year=people.index % 15)
    with pytest.warns(AlescoreWarning, match="1.0 rows on average"):
        learner_study(panel, "y", cluster=["firm", "year"], models="logit")
    panel = panel.assign(rare=panel.firm < 2, part=(panel.firm < 10) & (panel.year < 7))
    result = learner_study(panel, "y", cluster="firm", features=["rare", "urban"], models="logit")
    assert ["thin" in flags for flags in result.importance()["flags"]] == [True, False]
    result = learner_study(
        panel, "y", cluster="firm", by="part", features=["age"], models="logistic", folds=10
    )
    folds = pick(result.folds(), group="True").uas.round(
        12
    )  # an untouched fold repeats the whole fit
    filled = len(folds) - folds.value_counts().max()
    assert result.estimates().groupby("group").df.first().tolist() == [9, filled - 1] != [9, 9]


def test_a_series_of_weights_is_matched_by_label(people):
    def mua(weights):
        return row(
            alescore.explain(lambda d: d.urban * d.age / 100, people, sample_weight=weights),
            "urban",
        ).mua

    weights = people.age**2
    with pytest.warns(AlescoreWarning, match="another order"):
        assert mua(weights.sort_values()) == pytest.approx(
            np.average(people.age, weights=weights) / 100
        )
