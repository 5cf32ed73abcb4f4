"""The report, in a real browser."""

import shutil

import pytest
from conftest import HOSTILE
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


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report, and afterwards checks that nothing failed or left the page."""
    errors, requests, page = [], [], browser.new_page()
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    url = (tmp_path / "report.html").as_uri()

    def open_report(result):
        result.report(tmp_path / "report.html")
        page.goto(url)
        return settled(page)

    yield open_report
    page.close()
    assert errors == []
    assert set(requests) == {url}


def settled(page):
    page.wait_for_selector("body[data-ready=yes]")
    return page


def marks(page):
    charts = page.locator(".chart").all()
    return {
        chart.get_attribute("id"): chart.locator("svg .role-mark > path").count()
        for chart in charts
    }


def test_every_chart_draws_and_the_controls_change_what_is_shown(opened, full_study):
    page = opened(full_study)
    drawn = marks(page)
    assert set(drawn) == {
        "curve",
        "history",
        "importance",
        "groups",
        "families",
        "calibration",
        "interaction",
    }
    assert min(drawn.values()) >= 3
    table = full_study.importance().set_index(["group", "model", "label"])
    chosen = {"metric": "mua", "model": "logistic", "group": "2012"}
    for control, value in (("metric", "aua"), ("model", "boosting"), ("group", "2009")):
        before = page.inner_html("#detail")
        page.select_option(f"#{control}", value)
        chosen[control] = value
        shown = (
            settled(page)
            .locator("#ranked tr", has_text="Age in years")
            .locator("td")
            .nth(1)
            .inner_text()
        )
        expected = table.loc[
            (int(chosen["group"]), chosen["model"], "Age in years"), chosen["metric"]
        ]
        assert float(shown.replace("\u2212", "-")) == pytest.approx(expected * 100, abs=0.051)
        assert page.inner_html("#detail") != before
    page.click("#ranked button:text('religion')")
    assert settled(page).inner_text("#feature") == "religion"
    assert "Catholic" in page.text_content("#curve")


def test_names_stay_text(opened, hostile_study):
    page = opened(hostile_study)
    assert sorted(page.locator("#ranked button").all_inner_texts()) == sorted(HOSTILE)
    assert page.locator("main img, main u, main s, main em").count() == 0
    assert "<b>y" in page.inner_text("h1")
    for name in HOSTILE:
        page.get_by_role("button", name=name, exact=True).click()
        assert min(marks(settled(page)).values()) >= 2
        assert name in page.text_content("#groups")


def test_it_fits_a_phone_and_prints(opened, full_study):
    page = opened(full_study)
    page.set_viewport_size({"width": 380, "height": 700})
    page.wait_for_function("() => document.querySelector('#curve svg').width.baseVal.value < 380")
    assert settled(page).evaluate("() => document.documentElement.scrollWidth") <= 380
    page.emulate_media(media="print")
    assert not page.is_visible("#controls")
    assert page.is_visible("#ranked")


def test_results_without_groups_or_intervals(opened, people):
    one, other = (
        alescore.explain(lambda d, k=k: d.age * d.income * k, people) for k in (1.5, -2.5)
    )
    pair = alescore.interaction(lambda d: d.age * d.income, people, "age", "income")
    for result, charts in (
        (one, {"curve"}),
        (pair, {"curve", "interaction"}),
        (alescore.compare({"a": one, "b": other}), {"curve", "importance"}),
    ):
        drawn = marks(opened(result))
        assert set(drawn) == charts
        assert min(drawn.values()) >= 3
