import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.linear_model import LogisticRegression

import alescore
from alescore.base.design import DEFAULT_MODELS
from alescore.cli import ledger
from alescore.cli.app import main

QUICK = ["--models", "logistic", "--folds", "3", "--jobs", "1"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, waves):
    monkeypatch.chdir(tmp_path)
    waves.to_csv("data.csv", index=False)

    def run(*arguments, status=0):
        code = main(list(arguments))
        captured = capsys.readouterr()
        assert code == status, captured.err
        return captured

    return run


def frame(captured):
    return pd.read_csv(io.StringIO(captured.out), keep_default_na=False, na_values=[""])


def test_standard_output_is_the_librarys_table(run, waves):
    printed = run(
        "study",
        "data.csv",
        "--target",
        "Y",
        "--features",
        "AGE, religion,degree",
        "--by",
        "year",
        "--cluster",
        "school",
        "--categories",
        "degree=school,college,graduate",
        "--reference",
        "religion=None",
        "--at",
        "age=40",
        "--bins",
        "4",
        "--seed",
        "7",
        "--positive",
        "0",
        "--format",
        "csv",
        *QUICK,
    )
    expected = alescore.study(
        waves,
        "y",
        features=["age", "religion", "degree"],
        by="year",
        cluster="school",
        reference={"religion": "None"},
        at={"age": 40},
        bins=4,
        random_state=7,
        pos_label=0,
        models=["logistic"],
        folds=3,
    ).importance()
    columns = ["aua", "uas", "mua", "aabsa", "p_flat"]
    np.testing.assert_allclose(frame(printed)[columns], expected[columns], atol=1e-6)
    assert "9/9" in printed.err


def test_out_holds_a_study_toml_that_repeats_the_run(run, tmp_path):
    options = [
        "--label",
        "age=Age, in years",
        "--family",
        "person=age,religion",
        "--na-values",
        "-99",
        "--comparators",
        "ame",
    ]
    first = run(
        "study", "data.csv", "--target", "y", "--by", "year", *options, *QUICK, "--out", "a"
    )
    assert "the chance of y, in percentage points" in first.out
    assert "all groups together" in first.out
    names = {path.name for path in (tmp_path / "a").iterdir()}
    assert {
        "report.html",
        "result.json",
        "importance.csv",
        "estimates.csv",
        "curves.csv",
        "study.toml",
    } <= names
    run("study", "--config", "a/study.toml", "--out", "b", "--jobs", "1")
    for name in ("importance.csv", "estimates.csv", "comparators.csv", "study.toml"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    run("study", "--config", "a/study.toml", "--out", "a", "--jobs", "1")
    assert (
        "--overwrite"
        in run("study", "--config", "a/study.toml", "--seed", "1", "--out", "a", status=2).err
    )
    assert (tmp_path / "a/result.json").read_bytes() == (tmp_path / "b/result.json").read_bytes()
    pd.read_csv("data.csv")[1:].to_csv("data.csv", index=False)
    assert (
        "data has changed" in run("study", "--config", "a/study.toml", "--out", "a", status=2).err
    )


def test_a_killed_run_resumes_and_equals_an_unbroken_one(run, tmp_path):
    arguments = [
        "study",
        "data.csv",
        "--target",
        "y",
        "--by",
        "year",
        "--models",
        "logistic",
        "--jobs",
        "1",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "alescore", *arguments, "--out", "killed"], stderr=subprocess.DEVNULL
    ) as process:
        while len(list(tmp_path.glob("killed/.fits*/*/*.json"))) < 10 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    done = len(list(tmp_path.glob("killed/.fits*/*/*.json")))
    assert 10 <= done < 30
    assert f"Resuming: {done} of 15" in run(*arguments, "--out", "killed").err
    run(*arguments, "--out", "whole")
    assert (tmp_path / "killed/estimates.csv").read_bytes() == (
        tmp_path / "whole/estimates.csv"
    ).read_bytes()
    assert not list(tmp_path.glob("killed/.fits*"))


def test_a_checkpoint_refits_nothing_and_never_serves_another_run(people, tmp_path, monkeypatch):
    fits, fit = [], LogisticRegression.fit
    monkeypatch.setattr(LogisticRegression, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    changed = people.assign(income=people.income.mask(people.index == 0, 2.0))
    for data, options, expected in (
        (people, {}, 3),
        (people, {}, 3),
        (changed, {}, 6),
        (people, {"trim": 0.01}, 9),
        (people, {"models": {"logistic": LogisticRegression(fit_intercept=False)}}, 12),
    ):
        alescore.study(
            data, "y", **{"models": ["logistic"]} | options, folds=3, checkpoint=tmp_path
        )
        assert len(fits) == expected


def test_files_as_groups(run, waves):
    for year, rows in waves.groupby("year"):
        rows.drop(columns="year").to_csv(f"{year}.csv", index=False)
    common = ["--target", "y", "--features", "age", "--table", "trend", "--format", "json", *QUICK]
    apart = run("study", "2009.csv", "2010.csv", "2012.csv", "--by", "file", *common)
    assert json.loads(apart.out) == json.loads(
        run("study", "data.csv", "--by", "year", *common).out
    )


def test_report_prints_draws_and_compares(run, full_study, tmp_path):
    full_study.save("a.json")
    full_study.save("b/result.json")
    printed = frame(
        run(
            "report",
            "a.json",
            "--contrast",
            "age=25,70",
            "--change",
            "2009,2012",
            "--format",
            "csv",
        )
    )
    np.testing.assert_allclose(
        printed.estimate, full_study.contrast("age", 25, 70).change(2009, 2012).estimate
    )
    assert (
        "odds_ratio"
        in run(
            "report",
            "a.json",
            "--table",
            "comparators",
            "--export",
            "t.tex",
            "--plot",
            "heatmap=h.svg",
        ).out
    )
    assert "a: logistic" in run("report", "a.json", "b", "--out", "both").out
    run("report", "b", "--out", "b")
    assert all(
        (tmp_path / name).stat().st_size
        for name in ("t.tex", "h.svg", "both/report.html", "b/report.html")
    )


def test_explain_opens_every_kind_of_model(run, waves):
    X, y = waves[["age", "income"]], waves.y
    models = {
        "m.skops": (LogisticRegression().fit(X, y), skops.io.dump),
        "m.joblib": (LogisticRegression().fit(X, y), joblib.dump),
        "m.ubj": (
            xgboost.XGBClassifier(n_estimators=3).fit(X, y),
            lambda m, path: m.get_booster().save_model(path),
        ),
        "m.txt": (
            lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(X, y),
            lambda m, path: m.booster_.save_model(path),
        ),
    }
    for name, (model, save) in models.items():
        save(model, name)
        printed = run(
            "explain",
            name,
            "data.csv",
            "--weights",
            "school",
            "--format",
            "csv",
            *["--trust"] * ("joblib" in name),
        )
        np.testing.assert_allclose(
            frame(printed).mua,
            alescore.explain(model, X, sample_weight=waves.school).importance().mua,
        )
    assert "runs whatever code" in run("explain", "m.joblib", "data.csv", status=2).err
    held = [
        "--target",
        "y",
        "--holdout",
        "data.csv",
        "--comparators",
        "permutation",
        "--table",
        "comparators",
        "--format",
        "csv",
    ]
    assert (frame(run("explain", "m.skops", "data.csv", *held)).estimate > 0).all()


def test_inspect(run, waves):
    waves.assign(age=waves.age.mask(waves.index == 0, -99)).to_csv("data.csv", index=False)
    assert "missing-code (mend): 'age' holds -99" in run("inspect", "data.csv").out
    assert (
        "missing-code"
        not in run(
            "inspect", "data.csv", "--na-values", "age=-99", "--target", "Y", "--by", "year"
        ).out
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("study data.csv", "--target"),
        ("study nowhere.csv --target y", "No such file"),
        ("study data.csv --target yy", "Did you mean 'y'"),
        ("study data.csv --target y --features agee", "Did you mean 'age'"),
        ("study data.csv --target y --folds many", "--folds"),
        ("study data.csv --target y --at age", "NAME=VALUE"),
        ("study data.csv --target y --out data.csv", "is a file"),
        ("study data.csv --target y --colour red", "--colour"),
        ("study --config data.csv", "Cannot read"),
        ("explain data.csv data.csv", "Cannot tell what"),
        ("report data.csv", "not an alescore result"),
        ("reproduce enem --out o", "--data"),
        ("reproduce enem --out o --data data.csv", "needs NU_ANO"),
    ],
)
def test_bad_input_gets_one_paragraph_and_status_2(run, arguments, message):
    captured = run(*arguments.split(), status=2)
    assert captured.out == ""
    assert message in captured.err
    assert captured.err.startswith("Error: ")
    assert captured.err.count("\n") == 1


def test_help_loads_no_heavy_library():
    code = "import sys; from alescore.cli.app import main; main(['study', '--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8")
    assert "--top-fraction" in loaded
    assert not {"numpy", "pandas", "sklearn", "altair", "numba"} & set(loaded.split())


def test_the_demo(run, tmp_path):
    printed = run("demo")
    assert "diagnosis is benign" in printed.out
    assert printed.err.strip().endswith("report.html")
    assert alescore.load(tmp_path / "alescore-demo/result.json").performance().engine.tolist()[
        :2
    ] == ["linear", "trees"]


def test_a_change_is_titled_and_in_points_for_the_eye(run):
    asked = ["--contrast", "age=30,60", "--change", "2009,2012"]
    common = [
        "study",
        "data.csv",
        "--target",
        "y",
        "--by",
        "year",
        "--exclude",
        "SCHOOL",
        *QUICK,
        *asked,
    ]
    estimate = frame(run(*common, "--format", "csv")).estimate[0]
    printed = run(*common).out
    assert (
        "Change from 2009 to 2012; debiased estimate (percentage points in the chance of y)"
        in printed
    )
    assert f"{estimate * 100:.1f}" in printed


def test_a_list_with_spaces_is_told_to_use_commas(run):
    said = run("study", "data.csv", "--target", "y", "--features", "age", "urban", status=2).err
    assert "--features a,b" in said


def test_output_is_utf_8_whatever_the_locale():
    saved = Path(__file__).parent.parent / "saved/study-v1.json"
    command = [sys.executable, "-m", "alescore", "report", str(saved)]
    assert "→".encode() in subprocess.check_output(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )


def test_a_focus_and_its_study_toml(run, waves, tmp_path):
    flags = "--focus AGE --reference age=40 --adjust Crude= --adjust Full=income,urban --subgroups urban"
    outputs = "--subgroups income=2 --measure ratio --export t.md --plot forest=f.svg --out a"
    printed = run("study", "data.csv", "--target", "y", *flags.split(), *outputs.split(), *QUICK)
    assert "p for interaction" in printed.out
    assert "| Crude | Full |" in (tmp_path / "t.md").read_text(encoding="utf-8")
    assert "risk ratio" in (tmp_path / "f.svg").read_text(encoding="utf-8").lower()
    asked = [
        "--contrast",
        "age=40,60",
        "--measure",
        "ratio",
        "--table",
        "subgroups",
        "--format",
        "csv",
    ]
    again = frame(run("study", "--config", "a/study.toml", "--jobs", "1", *asked))
    expected = alescore.study(
        waves,
        "y",
        focus="age",
        reference={"age": 40},
        adjust={"Crude": [], "Full": ["income", "urban"]},
        subgroups={"urban": None, "income": [2]},
        extra_edges={"age": [40, 60]},
        models="logistic",
        folds=3,
    ).contrast("age", 40, 60, measure="ratio")
    np.testing.assert_allclose(again.estimate, expected.subgroups().estimate, rtol=1e-5)


@pytest.mark.parametrize(
    ("flags", "title"),
    [
        ("--table trend", "Trend per year"),
        ("--decompose 2009,2012", "Parts of the change"),
        ("--table ranking", "Features by"),
    ],
)
def test_the_table_that_is_printed_is_the_one_exported(run, full_study, tmp_path, flags, title):
    full_study.save("a.json")
    assert run("report", "a.json", *flags.split(), "--export", "t.md").out.startswith(title)
    assert (tmp_path / "t.md").read_text(encoding="utf-8").startswith(title)


def test_a_direction_that_fails_has_a_status_of_its_own(run, waves):
    skops.io.dump(LogisticRegression().fit(waves[["age", "income"]], waves.y), "m.skops")
    command = ["explain", "m.skops", "data.csv", "--target", "default", "--cluster", "school"]
    held = run(*command, "--monotone", "age=decreasing", "--by", "year", "--gap", "2009,2012")
    assert held.out.startswith("Why the chance of default differs")
    assert (
        "not increasing in age for 100"
        in run(*command, "--monotone", "age=increasing", status=3).out
    )


def test_the_output_flags_choose_rows_and_refuse_two_tables(run, full_study):
    full_study.save("result.json")
    chosen = ["--only", "age", "--only-model", "logistic", "--only-group", "2010"]
    found = frame(run("report", "result.json", "--table", "importance", "--format", "csv", *chosen))
    assert found[["group", "model", "feature"]].values.tolist() == [[2010, "logistic", "age"]]
    refusal = run("report", "result.json", "--change", "2009,2010", "--table", "families", status=2)
    assert "cannot go with --table families" in refusal.err


SMALL_STUDY = [
    "study",
    "data.csv",
    "--target",
    "y",
    "--features",
    "age",
    "--models",
    "logit",
    "--out",
    "out",
]


def test_what_someone_saves_during_a_run_is_kept(run, monkeypatch):
    study = alescore.study

    def slow_study(*arguments, **options):
        Path("out/importance.csv").write_text("mine")
        Path("out/.fits-old").mkdir()
        return study(*arguments, **options)

    monkeypatch.setattr(alescore, "study", slow_study)
    assert "importance.csv was saved by someone else" in run(*SMALL_STUDY).err
    assert Path("out/importance.csv").read_text() == "mine"
    assert "age" in Path("out/importance-new.csv").read_text()
    assert Path("out/.fits-old").is_dir()


def test_a_run_that_is_killed_just_after_its_result_is_written_runs_again(run, monkeypatch):
    write = ledger.write_atomically

    def then_killed(path, content):
        write(path, content)
        if path.name == "result.json":
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(ledger, "write_atomically", then_killed)
        run(*SMALL_STUDY, status=130)
    assert "age" in run(*SMALL_STUDY).out


def test_an_export_onto_a_link_writes_its_target(run):
    Path("link.md").symlink_to("paper.md")
    run(*SMALL_STUDY[:-2], "--export", "link.md")
    assert Path("link.md").is_symlink()
    assert "age" in Path("paper.md").read_text(encoding="utf-8")


def test_a_study_toml_keeps_the_defaults_that_it_was_run_with(run, tmp_path, monkeypatch):
    run("study", "data.csv", "--target", "y", "--features", "age", "--folds", "2", "--out", "a")
    monkeypatch.setitem(DEFAULT_MODELS, "class", ("logit",))
    again = frame(run("study", "--config", "a/study.toml", "--jobs", "1", "--format", "csv"))
    assert "debias = true" in (tmp_path / "a/study.toml").read_text()
    pd.testing.assert_frame_equal(again, pd.read_csv("a/importance.csv"))
