"""Saving, loading and comparing."""

import base64
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import METRICS, fitted
from released import numbers_of_format_3
from sklearn.linear_model import LogisticRegression

import alescore
from alescore import AlescoreError, AlescoreWarning
from alescore.output.charts.kinds import KINDS

SAVED = Path(__file__).parent.parent / "saved"
TABLES = """importance estimates curves folds performance calibration trend comparators side_by_side
agreement interactions surfaces surface sensitivity problems"""


def tables(result):
    wanted = [
        name for name in TABLES.split() if name != "trend" or isinstance(result, alescore.Study)
    ]
    if isinstance(result, alescore.Explanation):  # these need the labels
        wanted = [name for name in wanted if name not in ("performance", "calibration")]
    return {name: getattr(result, name)() for name in wanted if hasattr(result, name)}


def test_a_loaded_result_does_all_that_a_fresh_one_does(full_study, people, tmp_path):
    model, X = fitted(people, LogisticRegression())
    explained = alescore.explain(model, X.assign(age=30), comparators="ame")
    pair = alescore.interaction(model, X, "age", "religion")
    for fresh in (full_study, explained, pair, alescore.compare({"a": explained, "b": full_study})):
        loaded = alescore.load(fresh.save(tmp_path / "result.json"))
        assert type(loaded) is type(fresh)
        assert (loaded.grid, loaded.settings, loaded.notes, repr(loaded)) == (
            fresh.grid,
            fresh.settings,
            fresh.notes,
            repr(fresh),
        )
        for name, table in tables(fresh).items():
            pd.testing.assert_frame_equal(getattr(loaded, name)(), table, check_exact=True)
    assert [path.name for path in tmp_path.iterdir()] == ["result.json"]
    assert repr(pickle.loads(pickle.dumps(full_study))) == repr(full_study)


def test_a_result_holds_no_rows_but_a_hash_of_them(people, tmp_path):
    small, large = (
        alescore.explain(lambda d: d.age / 100, d) for d in (people, pd.concat([people] * 20))
    )
    sizes = [result.save(tmp_path / "r.json").stat().st_size for result in (small, large)]
    assert sizes[1] < 1.1 * sizes[0]
    assert small.settings["data_hash"] != large.settings["data_hash"]
    assert small.settings["versions"]["numpy"] == np.__version__


def test_format_1_keeps_its_numbers():
    """Never regenerate a sample: it stands for the files that users have."""
    path = SAVED / "study-v1.json"
    stored, result = json.loads(path.read_text())["result"], alescore.load(path)
    folds = np.array(stored["cells"][0]["effects"][0]["curves"]["effect"], dtype=float)
    first = result.curves()[: folds.shape[1]]
    np.testing.assert_allclose(first.uncentered, folds.mean(axis=0))
    np.testing.assert_allclose(first.std_error, folds.std(axis=0) * np.sqrt(len(folds) - 1))
    assert (result.outcome, result.importance().label[0]) == ("P(y = 1)", "Age in years")
    assert len(result.audit.columns()) == 3


def holds(new, old):
    """Every value of the old document is in the new one, which may have more fields."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_saved_results_show_the_numbers_that_their_release_showed():
    """Release 0.2.0 wrote the CSV file from these samples."""
    released = pd.read_csv(SAVED / "released-numbers.csv")
    for (sample, table), expected in released.groupby(["sample", "table"]):
        expected = expected.drop(columns=["sample", "table"]).dropna(axis=1, how="all")
        found = getattr(alescore.load(SAVED / f"{sample}.json"), table)()
        np.testing.assert_allclose(found[expected.columns].astype(float), expected, 1e-8, 1e-12)


def test_format_3_shows_the_numbers_that_its_release_showed():
    released = pd.read_csv(SAVED / "released-numbers-v3.csv")
    pd.testing.assert_frame_equal(numbers_of_format_3(), released, rtol=1e-7)


@pytest.mark.parametrize("name", ["study", "survey", "segments", "regions"])
def test_format_2_opens_whole(name, tmp_path):
    path = SAVED / f"{name}-v2.json"
    result = alescore.load(path)
    stored, again = (json.loads(p.read_text()) for p in (path, result.save(tmp_path / "r.json")))
    for cell in stored["result"]["cells"]:
        for variant in cell["variants"]:  # format 3 names the metrics that were stored by position
            packed = np.frombuffer(base64.b64decode(variant["metrics"]["base64"]))
            variant["metrics"] = [[name, v] for name, v in zip(METRICS, packed, strict=True)]
    stored["result"]["settings"] = json.loads(stored["result"]["settings"])  # it was text
    assert holds(again["result"], stored["result"])
    assert "Age in years" in repr(result)
    assert "Age in years" in result.report(tmp_path / "r.html").read_text(encoding="utf-8")


def test_format_2_keeps_what_is_new():
    """The survey's two plausible values are age, with a standard deviation of 18, plus noise of 9."""
    study, survey = (alescore.load(SAVED / f"{name}-v2.json") for name in ("study", "survey"))
    assert list(study.grid) == ["age", "income", "religion"]
    assert set(study.special().code) == {"-99"}
    assert study.importance().query("feature == 'income'").missing_effect.notna().all()
    parts = study.decompose(2009, 2012).pivot_table(
        "estimate", ["model", "feature", "metric"], "part"
    )
    np.testing.assert_allclose(parts.relationship + parts.population, parts.total, atol=1e-12)
    found = survey.contrast("age", 30, 70).estimates()
    assert found.estimate.tolist() == pytest.approx([2] * 4, abs=0.4)
    assert found.imputed_share.gt(0).all()


@pytest.mark.parametrize("path", sorted(SAVED.glob("*-v5.json")), ids=lambda path: path.stem)
def test_the_current_format_is_the_one_that_its_samples_have(path, tmp_path):
    """If this fails, a field of the record has changed. That needs a new version, with a migration."""
    again = alescore.load(path).save(tmp_path / "r.json")
    assert json.loads(again.read_text())["result"] == json.loads(path.read_text())["result"]


@pytest.mark.parametrize("name", ["study", "cohort", "checks"])
def test_format_4_opens_whole(name, tmp_path):
    path = SAVED / f"{name}-v4.json"
    saved = alescore.load(path).save(tmp_path / "r.json")
    stored, again = (json.loads(one.read_text())["result"] for one in (path, saved))
    assert holds(again, stored | {"settings": json.loads(stored["settings"])})


def test_a_result_keeps_the_methods_of_the_release_that_made_it(tmp_path):
    methods = {"study-v3": "weighted least-squares fit", "focus-v5": "Fellner-Schall update"}
    for name, words in methods.items():
        page = alescore.load(SAVED / f"{name}.json").report(tmp_path / "r.html")
        assert words in page.read_text(encoding="utf-8")


def test_format_4_keeps_what_is_new():
    """The cohort's drug halves a constant hazard, and half of its 600 rows take it."""
    cohort, checks = (alescore.load(SAVED / f"{name}-v4.json") for name in ("cohort", "checks"))
    ratio = cohort.contrast("drug", 0, 1, measure="hazard-ratio").overall(model="debiased").iloc[0]
    assert ratio.conf_low < 0.5 < ratio.conf_high < 1
    assert cohort.describe().n_rows[:3].tolist() == [600, 300, 300]
    assert cohort.change(0, 1).estimate.notna().all()
    assert checks.performance().auc.gt(0.5).all()
    assert checks.drift(2009, 2010).psi.between(0, 0.5).all()


def test_format_3_keeps_what_is_new():
    """The model is 0.2 + age (urban - 0.3) / 200, which falls with age in the half that is not urban."""
    checks, focus = (alescore.load(SAVED / f"{name}-v3.json") for name in ("checks", "focus"))
    assert checks.monotonicity().share_against.tolist() == pytest.approx([0.5, 0.5], abs=0.06)
    gap = checks.gap(2009, 2010).set_index("part")
    assert gap.estimate["total"] == pytest.approx(gap.mean_b["total"] - gap.mean_a["total"])
    assert gap.missing_a["age"] == pytest.approx(28 / 300)
    contrast = focus.contrast("age", 40, 60, measure="ratio")
    assert set(contrast.estimates().adjustment) == {"Crude", "Adjusted"}
    assert contrast.subgroups().query("model == 'debiased'").n_rows.sum() == 600
    for result, kind in ((checks, "gap"), (focus, "dose"), (focus, "forest")):
        assert result.plot(kind).to_dict(validate=False)["title"]["text"]


@pytest.mark.parametrize("path", sorted(SAVED.glob("study-*.json")), ids=lambda path: path.stem)
def test_every_sample_goes_through_every_table_chart_and_export(path, tmp_path):
    result = alescore.load(path)
    assert [name for name, table in tables(result).items() if table.empty] in ([], ["problems"])
    again = alescore.load(result.save(tmp_path / "again.json"))
    for name, table in tables(result).items():
        pd.testing.assert_frame_equal(getattr(again, name)(), table, check_exact=True)
    # These need what the samples were not made with: a focus, a fixed model, or a population.
    lacking = {"dose", "forest", "gap"}
    lacking |= {"decompose", "difference"} if path.stem == "study-v1" else set()
    for kind in set(KINDS) - lacking:
        assert result.plot(kind).to_dict(validate=False)["title"]["text"]
    for name in ("t.md", "t.tex", "t.csv"):
        assert "Age in years" in result.export(tmp_path / name).read_text(encoding="utf-8")
    assert result.export(tmp_path / "t.xlsx").stat().st_size
    assert "Age in years" in result.report(tmp_path / "r.html").read_text(encoding="utf-8")


def test_compare_says_each_results_own_level(people):
    half, usual = (
        alescore.study(people, "y", models="logit", folds=5, conf_level=level)
        for level in (0.5, 0.95)
    )
    both = alescore.compare({"usual": usual, "half": half})
    assert both.estimates().groupby("result").conf_level.first().to_dict() == {
        "half": 0.5,
        "usual": 0.95,
    }
    assert "95% (usual) and 50% (half) interval" in repr(both)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"n_rows":', '"n_rows":1', 1), "checksum"),
        (lambda text: text.replace('"format_version":1', '"format_version":99'), "newer alescore"),
        (lambda text: "[1, 2]", "not an alescore result"),
    ],
)
def test_damaged_and_newer_files(tmp_path, damage, message):
    (tmp_path / "r.json").write_text(damage((SAVED / "study-v1.json").read_text()))
    with pytest.raises(AlescoreError, match=message):
        alescore.load(tmp_path / "r.json")


def test_a_failed_save_leaves_the_old_file(full_study, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "r.json").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(AlescoreError, match="No space left"):
        full_study.save(tmp_path / "r.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_compare_measures_agreement():
    X = np.random.default_rng(0).random((200, 4))
    a = alescore.explain(lambda X: 0.4 + X @ [0.1, 0.2, 0.03, -0.04], X)
    b = alescore.explain(lambda X: 0.4 + X @ [0.2, 0.1, 0.03, 0.04], X, grid=a.grid)
    both = alescore.compare({"a": a, "b": b})
    agreed = both.agreement().set_index("metric").loc["mua"]
    assert (agreed.rank_correlation, agreed.sign_agreement) == pytest.approx((0.8, 0.75))
    assert both.side_by_side()["b"].tolist() == b.importance().mua.tolist()
    assert set(both.importance()["flags"]) == {""}


def test_compare_flags_what_differs(people):
    model, X = fitted(people, LogisticRegression())
    first = alescore.explain(model, X)
    flagged = alescore.compare({"a": first, "b": alescore.explain(model, X, bins=4)}).importance()
    assert set(flagged.feature[flagged["flags"].str.contains("different-grid")]) == {
        "age",
        "income",
    }
    for options, flag in (
        ({"pos_label": 0}, "different-class"),
        ({"scale": "log-odds"}, "different-scale"),
    ):
        with pytest.warns(AlescoreWarning, match="cannot be compared"):
            both = alescore.compare({"a": first, "b": alescore.explain(model, X, **options)})
        assert both.importance()["flags"].str.contains(flag).all()
