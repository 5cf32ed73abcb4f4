"""Charts, tables and the terminal."""

import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import HOSTILE
from helpers import pick, quietly

import alescore
from alescore import AlescoreError
from alescore.output.charts.kinds import KINDS
from alescore.output.charts.style import DENSITY_HEIGHT, PANEL_WIDTH
from alescore.output.exports import csv_text


def svg(chart):
    chart.save(file := io.StringIO(), format="svg")
    return file.getvalue()


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"dose", "forest", "gap"}))
def test_every_chart_draws_marks_and_names_its_class(full_study, kind):
    drawn = svg(full_study.plot(kind, partial_dependence=True))
    assert len(re.findall(r'aria-roledescription="(point|circle|bar|rect mark)"', drawn)) >= 5
    assert re.search("chance of y|y = 1", re.sub("<[^>]*>", " ", drawn).replace("  ", " "))
    assert kind == "calibration" or "percentage points" in drawn


def test_charts_show_the_tables_numbers_in_points(full_study):
    datasets = full_study.plot(group=2010, model="logistic").to_dict()["datasets"].values()
    shown = {
        round(row["estimate"], 8)
        for rows in datasets
        for row in rows
        if row.get("label") == "Age in years" and "estimate" in row
    }
    own = (
        full_study.importance()
        .query("group == 2010 and model == 'logistic' and feature == 'age'")
        .iloc[0]
    )
    ranked = pick(
        full_study.ranking(), group=2010, model="logistic", feature="age"
    ).importance.item()
    assert shown == {round(own.mua * 100, 8), round(ranked * 100, 8)}


def test_pictures_are_saved_offline(full_study, tmp_path):
    chart = full_study.contrast("age", 25, 70).plot()
    for name, start in (("a.png", b"\x89PNG"), ("a.pdf", b"%PDF")):
        chart.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)


def test_a_chart_that_cannot_be_drawn_says_what_it_needs(people):
    result = alescore.explain(lambda d: d.age / 100, people.assign(gone=np.nan))
    assert ">absent<" in svg(result.plot())
    for kind, message in (
        ("history", "`by`"),
        ("families", "`families`"),
        ("comparators", "`comparators`"),
        ("pie", "one of"),
    ):
        with pytest.raises(AlescoreError, match=message):
            result.plot(kind)


def test_names_stay_text_in_charts_terminals_and_notebooks(hostile_study):
    drawn, printed, html = (
        svg(hostile_study.plot()),
        repr(hostile_study),
        hostile_study._repr_html_(),
    )
    for name in HOSTILE:
        escaped = name.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        assert f">{escaped}</text>" in drawn
        assert escaped in html
        assert name in printed
    assert "<img" not in drawn + html


def test_names_stay_text_and_numbers_stay_numbers_in_spreadsheets(hostile_study, tmp_path):
    back = pd.read_csv(io.StringIO(csv_text(hostile_study.importance())))
    assert set(back.feature) == {name.replace("=1", "'=1") for name in HOSTILE}
    np.testing.assert_allclose(back.mua, hostile_study.importance().mua)
    sheet = openpyxl.load_workbook(hostile_study.export(tmp_path / "t.xlsx")).active
    assert {cell.data_type for row in sheet.iter_rows() for cell in row} <= {"s", "n", "inlineStr"}
    rows = {row[0]: row for row in sheet.iter_rows(values_only=True)}
    first = hostile_study.importance().iloc[0]
    assert set(HOSTILE) <= set(rows)
    assert rows[first.feature][1] == pytest.approx(first.mua * 100)
    assert first.mua < 0


def test_names_stay_text_in_latex_and_markdown(hostile_study, tmp_path):
    latex, markdown = (
        hostile_study.export(tmp_path / name).read_text(encoding="utf-8")
        for name in ("t.tex", "t.md")
    )
    for escaped in (r"50\% \& more\_", "{[}bold{]}", r"\ensuremath{<}/script\ensuremath{>}"):
        assert escaped in latex
    assert {
        len(re.findall(r"(?<!\\)&", line)) for line in latex.splitlines() if line.endswith(r"\\")
    } == {3}
    assert r"\</script\>\<img src=x\>" in markdown
    assert r"\[bold\]" in markdown


def test_the_report_says_what_the_tables_say(full_study, tmp_path):
    page = full_study.report(tmp_path / "report.html").read_text(encoding="utf-8")
    own = (
        full_study.importance()
        .query("group == 2012 and model == 'logistic' and p_flat < 0.05")
        .nlargest(1, "mua")
        .iloc[0]
    )
    direction = "higher" if own.mua > 0 else "lower"
    assert (
        f"{own.label}: the chance of y is {abs(own.mua) * 100:.1f} points "
        f"{direction} at {own.mua_at} than at {own.reference}" in page
    )
    assert "unstratified 3-fold split" in page
    assert "keeping each school in one fold" in page


@quietly
def test_a_slope_is_never_called_the_effect(waves):
    data = waves.assign(y=np.where(waves.year == 2012, waves.age > 50, waves.y))
    text = repr(
        alescore.study(
            data.query("year > 2009"), "y", by="year", features=["age"], models="logit", debias=True
        )
    )
    assert re.search("age: the overall slope (grew|shrank|went) from", text)
    assert re.search(r"slope over \d+ to \d+", text)
    assert "need not be the difference between the two end values" in text


@pytest.mark.parametrize(
    "labels", [["2023Q3", "2023Q4", "2024Q1"], ["2009_10", "2011_12", '2013 "x"]']]
)
def test_a_history_names_its_groups_as_they_are_written(people, labels):
    result = alescore.explain(
        lambda d: d.age / 100,
        people,
        features=["age"],
        by=np.resize(labels, len(people)),
        time={label: 2000 + i / 3 for i, label in enumerate(labels)},
    )
    drawn = svg(result.plot("history")).replace("&quot;", '"')
    assert all(f">{label}</text>" in drawn for label in labels)


def test_an_exported_table_explains_its_metric_and_flags(people, tmp_path):
    result = alescore.explain(lambda d: ((d.age - 45) / 40) ** 2, people, features=["age"])
    text = result.export(tmp_path / "t.md").read_text(encoding="utf-8")
    assert "MUA is the largest difference" in text
    assert "non-monotone: The curve both rises and falls" in text


@quietly
def test_names_that_are_keywords_of_vega_are_drawn(waves):
    data = waves.rename(columns={"age": "constructor", "religion": "if", "year": "valueOf"})
    data["if"] = data["if"].replace({"None": "toString"})
    data["valueOf"] = data["valueOf"].map({2009: "if", 2010: "constructor", 2012: "__proto__"})
    result = alescore.study(
        data.drop(columns="school"),
        "y",
        by="valueOf",
        time={"if": 0, "constructor": 1, "__proto__": 2},
        models={"constructor": "logistic"},
        folds=2,
    )
    for kind in (
        "importance",
        "ranking",
        "curves",
        "dose",
        "groups",
        "history",
        "change",
        "heatmap",
    ):
        assert ">constructor" in svg(result.plot(kind, features=["constructor"]))
    assert ">constructor" in svg(result.plot("curves", group="if"))


def test_in_a_figure_of_panels_the_bars_lie_under_the_curve_and_codes_beside_it(people):
    X = people[["age", "income"]].mask(people.index.to_series() % 5 == 0, axis=0)
    result = alescore.explain(lambda d: d.fillna(0).sum(axis=1), X)
    drawn = svg(result.plot("curves"))
    heights = re.findall(r'"rect mark" d="M[^"]*v([^h"]+)h[^"]*" fill="#c4c4c4"', drawn)
    assert len(heights) >= 18
    assert max(map(float, heights)) == pytest.approx(DENSITY_HEIGHT)
    places = re.findall(r"translate\(([^,]+),[^>]*>missing<", drawn)
    assert [float(place) > PANEL_WIDTH for place in places] == [True, True]


@pytest.mark.parametrize("kind", ["importance", "curves", "history"])
def test_a_figure_shows_the_learners_only_when_they_are_named(full_study, kind):
    assert "boosting" not in svg(full_study.plot(kind, group=None if kind == "history" else 2012))
    both = full_study.plot(
        kind, model=["debiased", "boosting"], group=None if kind == "history" else 2012
    )
    assert ">boosting<" in svg(both)
