"""Sentences, tables and exports say one thing, and every number says what it is."""

import re
import shutil
import subprocess

import docx
import matplotlib.figure
import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import pick, quietly
from scipy import stats

import alescore
from alescore.output.presentation import Presentation
from alescore.output.report.content import Content, sentences_of
from alescore.output.selection import Selection
from alescore.output.tables.manuscript import TABLES

NUMBER = re.compile(r"\d+\.\d+")


pytestmark = quietly


@pytest.fixture(scope="module")
def pages(waves, full_study):
    """The tables and sentences of reports with a trend, a change, unordered groups and a gap."""
    drifting = waves.assign(y=np.where((waves.year == 2012) & (waves.age > 45), 1, waves.y))
    options = {"models": "logit", "folds": 2, "exclude": "school"}
    results = [
        full_study,
        alescore.study(drifting, "y", by="year", **options),
        alescore.study(drifting.query("year > 2009"), "y", by="year", **options),
        alescore.study(
            drifting.assign(year=waves.year.map({2009: "a", 2010: "b", 2012: "c"})),
            "y",
            by="year",
            **options,
        ),
        alescore.explain(lambda d: d.age * d.income / 900, waves, by="urban", conf_level=0.9),
    ]
    found = []
    for result in results:
        (shown,) = Presentation.each_outcome(result._record)
        tables = Content.of(Selection(shown)).tables
        found.append((tables, list(sentences_of(shown, tables))))
    return found


def test_the_count_of_clear_tests_is_adjusted_as_one_family(pages):
    for tables, sentences in pages[1:4]:
        rows = tables["across"].select(metric="mua", model="debiased").rows
        adjusted = stats.false_discovery_control([row["p_value"] for row in rows])
        np.testing.assert_allclose([row["p_adjusted"] for row in rows], adjusted)
        assert any(f"in {(adjusted < 0.05).sum()} of 5 tests" in s["text"] for s in sentences)
    assert not any(re.search("grew|shrank", sentence["text"]) for sentence in pages[3][1])


def test_a_rare_outcome_keeps_its_digits(people, tmp_path):
    result = alescore.explain(lambda d: d.age * d.income**2 / 1e7, people, conf_level=0.95)
    contrast = result.contrast("age", 30, 60)
    own = contrast.estimates().iloc[0]
    text = contrast.export(tmp_path / "t.md").read_text(encoding="utf-8")
    shown = [float(number) for number in NUMBER.findall(text)[:3]]
    assert shown[1] < shown[0] < shown[2]
    assert shown[0] == pytest.approx(100 * own.estimate, rel=0.05)
    sheet = openpyxl.load_workbook(contrast.export(tmp_path / "t.xlsx")).active
    assert len(sheet["B2"].number_format) >= len("0.0000")


def test_codes_and_alike_names_survive_an_export(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"q1": random.integers(1, 13, 400), "q11": random.integers(1, 3, 400)})
    X["kids"] = pd.Categorical(random.choice(["0", "3+"], 400), ["0", "3+"], ordered=True)
    result = alescore.explain(lambda d: d.q1 + 2 * d.q11 + 0.5 * (d.kids == "3+"), X)
    contrasts = (
        result.contrast("q1", 1, 12)
        + result.contrast("q11", 1, 2)
        + result.contrast("kids", "0", "3+")
    )
    table = pd.read_csv(contrasts.export(tmp_path / "t.csv"))
    assert table.iloc[:, 1].tolist() == [11, 2, 0.5]
    assert table.iloc[2, 2] == "0 → 3+"


@pytest.mark.parametrize("table", sorted(set(TABLES) - {"gap", "monotonicity"}))
def test_every_table_exports_to_word(full_study, tmp_path, table):
    features = ["age"] if table in ("focus", "predictions", "subgroups") else None
    document = docx.Document(full_study.export(tmp_path / "t.docx", table=table, features=features))
    assert len(document.tables[0].rows) > 1
    assert any(
        NUMBER.search(cell.text)
        for cell in document.tables[0].rows[-1].cells + document.tables[0].rows[1].cells
    )


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="there is no LaTeX on PATH")
def test_a_latex_table_compiles(people, hostile_study, tmp_path):
    labels = {"age": "\u03b2-carotene ≥ 5 µg", "income": 'Größe "net" ^ ~ \\ {x}'}
    alescore.explain(lambda d: d.age * d.income, people, labels=labels).export(tmp_path / "a.tex")
    hostile_study.export(tmp_path / "b.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{a}\input{b}\end{document}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-800:]


def test_an_axis_gets_the_tables_numbers(full_study):
    ax = matplotlib.figure.Figure().subplots()
    chosen = {"model": "debiased", "group": 2012}
    assert full_study.plot("curves", features=["age"], ax=ax, **chosen) is ax
    curve = pick(full_study.curves(), feature="age", **chosen)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), np.c_[curve.value, 100 * curve.uncentered])
    full_study.plot("importance", ax=(ax := matplotlib.figure.Figure().subplots()), **chosen)
    assert sorted(ax.lines[0].get_xdata()) == pytest.approx(
        sorted(100 * pick(full_study.importance(), **chosen).mua)
    )
    full_study.plot(
        "dose", features=["age"], ax=(ax := matplotlib.figure.Figure().subplots()), **chosen
    )
    risks = pick(full_study.predictions("age"), **chosen)
    assert np.interp(risks.value, *ax.lines[0].get_data()) == pytest.approx(
        100 * risks.estimate.to_numpy()
    )


def test_a_pooled_result_is_never_one_years(waves):
    options = {"features": ["age"], "models": "logit", "folds": 2}
    both = {
        "all": alescore.study(waves, "y", **options),
        "each": alescore.study(waves, "y", by="year", **options),
    }
    assert "all: debiased (all rows)" in repr(alescore.compare(both))


def test_a_row_of_groups_is_read_at_one_place(tmp_path):
    X = pd.DataFrame({"party": list("aaabbcc") * 100, "year": np.repeat([1, 2], 350)})
    lifts = {("b", 1): 0.5, ("c", 1): -0.1, ("b", 2): 0.2, ("c", 2): -0.3}

    def model(rows):
        return np.array(
            [0.4 + lifts.get(key, 0) for key in zip(rows.party, rows.wave, strict=True)]
        )

    result = alescore.explain(model, X.assign(wave=X.year), by="year", features=["party"])
    table = result.export(tmp_path / "t.md").read_text(encoding="utf-8")
    assert "| party | a → b | 50.0 | 20.0 |" in table
    one = result.export(tmp_path / "t.md", group=2).read_text(encoding="utf-8")
    assert "| party | a → c | \u221230.0 |" in one


@quietly
def test_labels_and_the_design_reach_a_table_and_its_figure(waves, tmp_path):
    labels = {"y": "Voted", "year": "Wave"}
    design = {"strata": "urban", "sample_weight": "weight", "by": "year"}
    result = alescore.study(
        waves.assign(weight=2.0), "y", features=["age"], labels=labels, **design
    )
    table = result.export(tmp_path / "t.md", table="change").read_text(encoding="utf-8")
    assert "P(Voted = 1) is" in table
    assert "Estimates are weighted, and intervals follow the survey's design." in table
    assert "Wave" in result.plot("history").to_json()
    drawn = result.plot("change").to_json()
    slope = pick(result.change(2009, 2012), model="debiased", metric="slope").estimate.item()
    assert f'"estimate": {100 * slope}' in drawn
