"""Exports keep their digits and their text, and every number says what it is."""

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

import alescore
from alescore.output.tables.manuscript import LAYOUTS

NUMBER = re.compile(r"\d+\.\d+")


pytestmark = quietly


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


@pytest.mark.parametrize(
    "table",
    sorted(set(LAYOUTS) - {"gap", "monotonicity", "regions", "flow", "drift", "disagreement"}),
)
def test_every_table_exports_to_word(full_study, tmp_path, table):
    features = ["age"] if table in ("focus", "predictions", "subgroups", "dose", "forest") else None
    document = docx.Document(full_study.export(tmp_path / "t.docx", table=table, features=features))
    assert len(document.tables[0].rows) > 1
    assert any(
        NUMBER.search(cell.text)
        for cell in document.tables[0].rows[-1].cells + document.tables[0].rows[1].cells
    )


@pytest.mark.parametrize(
    ("engine", "label"), [("pdflatex", 'Größe ≥ 5 µg "net" ^ ~ \\ {x}'), ("xelatex", "\u03b2 Łódź")]
)
def test_a_long_latex_table_compiles_whole_with_the_engine_that_it_names(engine, label, tmp_path):
    if not (shutil.which(engine) and shutil.which("pdftotext")):
        pytest.skip(f"there is no {engine} on PATH")
    X = pd.DataFrame(np.random.default_rng(0).random((100, 80))).add_prefix("item")
    result = alescore.explain(lambda d: d.sum(axis=1), X, labels={"item0": label})
    comment = result.export(tmp_path / "a.tex").read_text(encoding="utf-8").splitlines()[0]
    assert engine in comment
    packages = re.search(r"\\usepackage\{.*?\}", comment)[0]
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}{packages}\begin{{document}}\input{{a}}\end{{document}}"
    )
    subprocess.run(
        [engine, "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, check=True
    )
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=tmp_path, text=True)
    assert len(set(re.findall(r"item\d+", text))) == 79


def test_axes_that_share_their_y_keep_each_name_beside_its_own_number(people):
    left, right = matplotlib.figure.Figure().subplots(1, 2, sharey=True)
    X = people[["age", "income"]].rank(pct=True).round(2)
    alescore.explain(lambda d: 3 * d.age + d.income, X).plot("importance", ax=left)
    alescore.explain(lambda d: d.age + 5 * d.income, X).plot("importance", ax=right)
    names = [label.get_text().partition(":")[0] for label in left.get_yticklabels()]
    for ax, largest in ((left, "age"), (right, "income")):
        _, place = max(ax.lines[0].get_xydata().tolist())
        assert names[round(place)] == largest


def test_a_group_whose_name_starts_with_an_underscore_is_in_the_legend(people):
    X = people[["age"]].assign(part=np.where(people.urban, "_other", "main"))
    result = alescore.explain(lambda d: d.age, X, by="part", features=["age"])
    ax = result.plot("curves", ax=matplotlib.figure.Figure().subplots())
    assert [text.get_text().strip() for text in ax.get_legend().get_texts()] == ["_other", "main"]


def test_a_character_that_xml_cannot_hold_is_still_text(people, tmp_path):
    X = people[["age"]].assign(kind=np.where(people.urban, "a\uffffb", "c"))
    result = alescore.explain(lambda d: d.age + (d.kind == "c"), X)
    document = docx.Document(result.report(tmp_path / "r.docx"))
    assert any("a b" in paragraph.text for paragraph in document.paragraphs)
    with pytest.raises(alescore.AlescoreError, match=r"\.html or \.docx"):
        result.report(tmp_path / "x.pdf")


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
    assert "the chance of Voted is" in table
    assert "Estimates are weighted, and intervals follow the survey's design." in table
    assert "Wave" in result.plot("history").to_json()
    drawn = result.plot("change").to_json()
    slope = pick(result.change(2009, 2012), model="debiased", metric="slope").estimate.item()
    assert f'"estimate": {100 * slope}' in drawn
