"""A new metric is one function, and a new estimator is one class and its line in the list."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import pick

import alescore
from alescore.estimators.run import study as analysis
from alescore.results.estimands.metrics import METRICS, metric


@pytest.fixture
def span():
    @metric(label="Span", title="Span", meaning="The span is a curve's range.", signed=False)
    def span(curves, site):
        return np.ptp(curves.effect, axis=1)

    yield
    del METRICS["span"]


def test_a_new_metric_appears_everywhere_also_in_an_older_result(full_study, tmp_path, request):
    path = full_study.save(tmp_path / "result.json")
    request.getfixturevalue("span")
    result = alescore.load(path)
    chosen = {"model": "debiased", "feature": "age"}
    spans = pick(result.curves(), **chosen).groupby("group").uncentered.agg(np.ptp)

    np.testing.assert_allclose(pick(result.importance(), **chosen).span, spans)
    change = pick(result.change(2009, 2012), metric="span", **chosen)
    assert change.estimate.item() == pytest.approx(spans[2012] - spans[2009])
    assert change.std_error.item() > 0
    trend = pick(result.trend(), metric="span", **chosen).estimate.item()
    assert trend == pytest.approx(np.polyfit(spans.index.astype(float), spans, 1)[0])
    table = result.export(tmp_path / "table.md", metric="span").read_text(encoding="utf-8")
    assert f"{100 * spans[2012]:.1f} (" in table
    assert "Span" in result.plot("history", metric="span").to_json()


class Again:
    """An estimator that repeats another under a name of its own."""

    def __init__(self, other):
        self.other = other

    def method(self, cells, facts):
        return "We fitted {models} once more."

    def estimate(self, analysis):
        by_sample = analysis.estimates(self.other)
        return [[replace(cell, model="again") for cell in cells] for cells in by_sample]


def test_a_new_estimator_reaches_the_comparisons_and_the_exports(waves, tmp_path, monkeypatch):
    usual = analysis.study_estimators

    def with_one_more(*arguments, **options):
        estimators = usual(*arguments, **options)
        return [*estimators, Again(estimators[-1])]

    monkeypatch.setattr(analysis, "study_estimators", with_one_more)
    result = alescore.study(waves, "y", by="year", cluster="school", models="logistic")
    difference = pick(result.difference("logistic", "again"), feature="age", metric="aua")
    assert difference.estimate.tolist() == [0, 0, 0]
    table = result.export(tmp_path / "table.md", table="trend", model="again")
    assert "model again" in table.read_text(encoding="utf-8")
    page = result.report(tmp_path / "page.html").read_text(encoding="utf-8")
    assert "We fitted again once more." in page
