"""The report, in a real browser."""

import io
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from conftest import HOSTILE
from helpers import pick, quietly
from playwright.sync_api import sync_playwright

import alescore

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium on PATH")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def full_report(full_study, tmp_path_factory):
    return full_study.report(tmp_path_factory.mktemp("full") / "report.html")


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report, and afterwards checks that nothing failed or left the page."""
    errors, requests, page = [], [], browser.new_page()
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(result):
        page.goto(
            (result if isinstance(result, Path) else result.report(tmp_path / "r.html")).as_uri()
        )
        return settled(page)

    yield open_report
    page.close()
    assert errors == []
    assert {url.partition(":")[0] for url in requests} <= {"file", "blob"}


def settled(page):
    page.wait_for_selector("body[data-ready=yes]")
    return page


def marks(page):
    """Returns how many marks each chart has, or 0 if it says that it could not be drawn."""
    return {
        c.get_attribute("id"): c.locator("svg .role-mark > path").count()
        for c in page.locator(".chart").all()
    }


def shown(page, label):
    return float(page.locator("#ranked tr", has_text=label).locator("td").nth(1).inner_text())


def test_everything_follows_the_choice_and_back_restores_it(opened, full_report, full_study):
    page, table = (
        opened(full_report),
        full_study.importance().set_index(["group", "model", "label"]),
    )
    drawn = marks(page)
    assert (
        " ".join(drawn)
        == "leading curve timeline groups importance families calibrated interaction"
    )
    assert [name for name, count in drawn.items() if count < 3] == ["interaction"]
    assert "no such chart for debiased estimate, year 2012" in page.inner_text("#interaction")
    assert page.locator("[data-sentences=overall]").bounding_box()["y"] < 400
    chosen, seen = {"metric": "mua", "model": "debiased", "group": "2012"}, []
    for control, value, parts in (
        ("metric", "aua", "#families"),
        ("model", "boosting", "#families"),
        ("group", "2009", "#findings"),
    ):
        seen.append(shown(page, "Age in years"))
        before = page.inner_html(parts)
        page.select_option(f"#{control}", value)
        chosen[control] = value
        expected = table.loc[
            (int(chosen["group"]), chosen["model"], "Age in years"), chosen["metric"]
        ]
        assert shown(settled(page), "Age in years") == pytest.approx(expected * 100, abs=0.051)
        assert page.inner_html(parts) != before
    page.go_back()
    page.wait_for_function(
        "() => document.querySelector('#ranked .caption').textContent.includes('2012')"
    )
    assert (page.input_value("#group"), shown(settled(page), "Age in years")) == ("2012", seen[-1])
    page.reload()
    assert (settled(page).input_value("#model"), shown(page, "Age in years")) == (
        "boosting",
        seen[-1],
    )
    page.click("#ranked td button:text('religion')")
    page.wait_for_selector("#curve :text('Catholic')")


def test_sorting_keeps_the_focus_and_everything_downloads(opened, full_report, full_study):
    page = opened(full_report)
    page.focus("#ranked th button:text('Effect')")
    page.keyboard.press("Enter")
    assert page.evaluate("() => document.activeElement.textContent") == "Effect"

    def downloaded(selector):
        with page.expect_download() as download:
            page.click(selector)
        return Path(download.value.path()).read_bytes()

    table = pd.read_csv(io.BytesIO(downloaded("#ranked button:text('CSV')")))
    expected = pick(full_study.importance(), group=2012, model="debiased").sort_values("mua")
    assert table.Feature.tolist() == expected.label.tolist()
    np.testing.assert_allclose(table.Effect, expected.mua * 100, atol=0.051)
    assert set(table.group) == {2012}
    assert set(table.unit) == {"percentage points in the chance of y"}
    assert ((table["95% low"] < table.Effect) & (table.Effect < table["95% high"])).all()
    assert b"percentage points" in downloaded("#answer button:text('SVG')")
    assert downloaded("#answer button:text('PNG')").startswith(b"\x89PNG")
    page.click("#copy")
    assert "jackknife" in page.evaluate("() => String(getSelection())")


def test_it_is_accessible_fits_a_phone_and_prints(opened, full_report):
    page = opened(full_report)
    rules = {
        "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"],
        "resultTypes": ["violations"],
    }
    page.emulate_media(color_scheme="dark")
    assert (
        page.evaluate("() => getComputedStyle(document.body).backgroundColor")
        != "rgb(255, 255, 255)"
    )
    assert Axe().run(page, options=rules).response["violations"] == []
    page.emulate_media(color_scheme="light")
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function(
        "() => document.querySelector('#calibrated svg')?.width.baseVal.value < 360"
    )
    assert Axe().run(settled(page), options=rules).response["violations"] == []
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
    assert page.locator("#metric").bounding_box()["height"] >= 44
    page.set_viewport_size({"width": 700, "height": 900})
    page.emulate_media(media="print")
    assert not page.is_visible("#controls")
    assert "debiased estimate" in page.inner_text("#ranked .caption")
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 700


def test_names_stay_text(opened, hostile_study):
    page = opened(hostile_study)
    assert sorted(page.locator("#ranked td button").all_inner_texts()) == sorted(HOSTILE)
    assert page.locator("main img, main u, main s, main em").count() == 0
    assert "<b>y" in page.inner_text("h1")
    for name in HOSTILE:
        assert name in page.text_content("#groups")
    with page.expect_download() as download:
        page.click("#ranked button:text('CSV')")
    assert '"\'=1+1"' in Path(download.value.path()).read_text(encoding="utf-8")


def test_many_long_names_stay_apart_and_can_be_searched(opened):
    names = [
        f"How satisfied are you with the quality of item number {i} in the last twelve months?"
        for i in range(20)
    ]
    X = pd.DataFrame(np.random.default_rng(0).random((50, 20)), columns=names)
    page = opened(alescore.explain(lambda d: d.to_numpy() @ np.arange(1, 21) * 40_000, X))
    assert (
        len(
            {
                text.partition(":")[0]
                for text in page.locator("#leading .role-axis-label text").all_text_contents()
                if ":" in text
            }
        )
        == 8
    )
    assert "e+0" not in page.inner_text("main")
    page.fill("#ranked input", "number 17")
    assert page.locator("#ranked tbody tr").count() == 1


def test_the_other_kinds_of_result(opened, people):
    def model(d):
        return d.age * d.income * d.urban

    one = alescore.explain(model, people)
    rivals = alescore.explain(
        {"a": model, "b": lambda d: -model(d)}, people, by="religion", conf_level=0.95
    )
    for result, parts in (
        (alescore.interaction(model, people, "age", "income"), {"interaction", "pairs"}),
        (alescore.compare({"a": one, "b": one}), {"importance", "compared", "results"}),
        (alescore.regions(model, people, "age"), set()),
        (
            rivals,
            {
                "timeline",
                "groups",
                "importance",
                "difference",
                "across",
                "ranking",
                "gap",
                "segments",
                "waterfall",
            },
        ),
    ):
        page = opened(result)
        ids = set(page.eval_on_selector_all(".chart, .sheet", "all => all.map(one => one.id)"))
        assert ids - {
            "overall",
            "across_by_metric",
            "homogeneity_by_metric",
            "describe",
            "flow",
            "drift",
            "disagreement",
        } == parts | {"leading", "ranked", "curve", "points"}
        assert min(marks(page).values()) >= 2


def test_awkward_names_draw_every_chart(opened, people):
    X = people.rename(columns={"age": "constructor", "income": "two\nlines", "urban": "__proto__"})
    page = opened(alescore.explain(lambda d: d.iloc[:, :3].sum(axis=1), X, by="religion"))
    assert min(marks(page).values()) >= 2
    assert page.inner_text("#feature") == "constructor"


def test_the_feature_stays_and_a_tap_gives_values(opened, full_report):
    page = opened(full_report)
    page.click("#ranked td button:text('religion')")
    page.wait_for_selector("#curve :text('Catholic')")
    settled(page).select_option("#group", "2009")
    assert settled(page).inner_text("#feature") == "religion"
    page.locator("#leading .mark-symbol.role-mark path").first.click(force=True)
    assert "Estimate: " in page.inner_text("#answer [role=status]")
    page.select_option("#metric", "slope")
    settled(page).select_option("#model", "boosting")
    assert "model boosting has no slope" in settled(page).inner_text("#ranked")


@quietly
def test_each_class_has_its_own_page(opened, people):
    result = alescore.study(people, "religion", pos_label="all", models="logit", folds=2)
    page = opened(result)
    page.select_option("#outcome", "the chance that religion is None")
    own = pick(result.importance(), model="debiased", outcome="P(religion = None)", feature="y")
    assert shown(settled(page), re.compile(r"^y")) == pytest.approx(100 * own.mua.item(), abs=0.051)
    assert "percentage points in the chance that religion is None" in page.inner_text(
        "#ranked .caption"
    )


@pytest.mark.skipif(shutil.which("pdftotext") is None, reason="there is no pdftotext on PATH")
def test_the_printout_repeats_headings_and_marks_a_search(opened, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).random((200, 130))).add_prefix("item ")
    page = opened(alescore.explain(lambda d: d.to_numpy() @ np.arange(1, 131), X))
    page.fill("#ranked input", "item")
    page.pdf(path=tmp_path / "r.pdf")
    printed = subprocess.check_output(["pdftotext", "-layout", tmp_path / "r.pdf", "-"], text=True)
    with_rows = [text for text in printed.split("\f") if re.search(r"item \d+ +\+\d", text)]
    assert len(with_rows) > 1
    assert all(re.search("Feature +Effect", text) for text in with_rows)
    assert "Only the 130 of 130 rows that match" in " ".join(printed.split())


@quietly
def test_a_pooled_model_is_shown_for_no_year(opened, waves):
    options = {"features": ["age"], "models": "logit", "folds": 2}
    pooled = alescore.study(waves, "y", **options)
    yearly = alescore.study(waves, "y", by="year", **options)
    page = opened(alescore.compare({"all": pooled, "each": yearly}))
    assert "year" not in page.inner_text("#answer h3 >> nth=0")
    assert "no value for each year" in page.inner_text("#timeline")
    assert "no value for each year" in page.inner_text("#groups")
    page.select_option("#model", "each: debiased")
    assert "year" in settled(page).inner_text("#answer h3 >> nth=0")
    assert marks(page)["timeline"] > 0


@quietly
def test_what_is_laid_out_whole_follows_the_menus_and_fits_a_phone(opened, waves):
    labels = {
        "urban": "Lives in a town of over twenty thousand",
        "age": "Age in whole years at the interview",
    }
    study = alescore.study(
        waves, "y", focus="urban", adjust=["age"], by="year", models="logit", labels=labels
    )
    page = opened(study)
    page.set_viewport_size({"width": 390, "height": 800})
    for model, year in (("logit", 2009), ("debiased", 2010)):
        for menu, value in (("#model", model), ("#group", str(year))):
            page.select_option(menu, value)
            settled(page)
        expected = study.table("focus", model=model, group=year).estimate.iloc[-1]
        cell = page.locator("#focus tbody tr").nth(1).locator("td").nth(1)
        assert float(cell.inner_text().split()[0]) == pytest.approx(100 * expected, abs=0.051)
        assert cell.bounding_box()["x"] + cell.bounding_box()["width"] <= 390
        assert f"year {year}" in page.text_content("#dose svg")
    pinned = page.locator("#ranked tbody td").first.bounding_box()
    assert pinned["x"] + pinned["width"] < 390 / 2
