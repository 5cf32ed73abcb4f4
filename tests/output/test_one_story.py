"""Every number of the terminal, the exports, the document and the page is a cell of a public frame.

The outputs are read as text, so nothing here knows how they are made.
"""

import contextlib
import itertools
import json
import re

import docx
import numpy as np
import pandas as pd
import pytest
from helpers import quietly
from scipy import stats

import alescore
from alescore import AlescoreError
from alescore.results.frames.registry import TABLES, registered
from alescore.results.frames.rows import cell_keys, table

pytestmark = quietly
DECIMAL = re.compile(r"(?<![\w.<])\d*\.\d+(?![\w.])")
PLACES = re.compile(
    r"(at|for|from|to|over|is|→) [-\u2212]?[\d.]+(?= (than|as|to|it|→|\()|$)|\S+ → \S+"
)
KINDS = ["groups", "design", "focus", "rivals", "outcomes"]


@pytest.fixture(scope="module")
def results(waves):
    """Results of each kind, with today's defaults. Age is in whole years, so that no edge has decimals."""
    data = waves.drop(columns="income").assign(age=waves.age.round(), weight=1 + waves.school % 3)
    data["y"] = np.where((data.year == 2010) & (data.urban == 1), 1, data.y)
    features = {"features": ["age", "urban", "religion"]}
    models = {
        "one": lambda d: d.age / 100 + d.urban / 10,
        "other": lambda d: d.age * (1 + d.urban) / 300,
    }
    adjust = {"Crude": [], "Full": ["urban", "religion"]}
    return {
        "groups": alescore.study(data, "y", by="year", cluster="school", **features),
        "design": alescore.study(
            data, "y", strata="year", cluster="school", sample_weight="weight", **features
        ),
        "focus": alescore.study(
            data, "y", focus="age", adjust=adjust, subgroups="urban", cluster=[], models="logit"
        ),
        "rivals": alescore.explain(
            models, data, by="year", features=["age", "urban"], conf_level=0.9
        ),
        "outcomes": alescore.study(
            data, "religion", pos_label="all", features=["age", "y"], cluster=[], models="logit"
        ),
    }


def frames_of(result, names, **choices):
    frames = []
    for name in names:
        with contextlib.suppress(AlescoreError):
            frames.append(result.table(name, **choices))
    return frames


def sizes_in(frames):
    """The sizes of all the numbers in these frames, also as percentages."""
    sizes = np.abs(
        np.concatenate([f.select_dtypes("number").to_numpy(float).ravel() for f in frames])
    )
    return np.append(sizes, 100 * sizes)


def cells_of(result, names, **choices):
    return sizes_in(frames_of(result, names, **choices))


def strangers(text, cells):
    """The decimal numbers in a text that are no rounding of any of these cells."""
    numbers = DECIMAL.findall(PLACES.sub("", text).replace(",", ""))
    slack = [0.5001 * 10.0 ** -len(number.partition(".")[2]) for number in numbers]
    return [
        n
        for n, half in zip(numbers, slack, strict=True)
        if not (abs(cells - float(n)) <= half).any()
    ]


def choices_of(result):
    rows = result.table("estimates")
    groups = [None] if rows.group.isna().all() else [None, rows.group[0]]
    return itertools.product(
        rows.model.unique()[:2], groups, ["mua", "aabsa"], rows.outcome.unique()[:2]
    )


def test_a_number_that_is_in_no_frame_is_noticed(results):
    cells = cells_of(
        results["groups"], ["effects"], model="debiased", metric="mua", features=["age"]
    )
    size = (
        results["groups"]
        .table("effects", model="debiased", metric="mua", features=["age"])
        .estimate[0]
    )
    assert strangers(f"{100 * size:.1f} and {100 * size + 0.3:.1f}", cells) == [
        f"{abs(100 * size + 0.3):.1f}"
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_each_line_of_an_export_is_that_feature_s_rows_of_the_frame(results, kind, tmp_path):
    result = results[kind]
    checked = 0
    for model, group, metric, outcome in choices_of(result):
        label = outcome.rpartition(" = ")[2][:-1] if kind == "outcomes" else None
        for name in ("effects", "overall", "trend", "change", "homogeneity", "ranking", "focus"):
            chosen = {"model": model, "group": group, "outcome": label}
            chosen["metric"] = None if name in ("ranking", "focus") else metric
            try:
                lines = result.export(tmp_path / "t.md", table=name, **chosen).read_text(
                    encoding="utf-8"
                )
            except AlescoreError:
                continue
            if name == "focus" and kind == "groups" and group is None:
                chosen["group"] = "overall"
            behind = [name, "effects"] if name in ("trend", "change", "homogeneity") else [name]
            frames = frames_of(result, behind, **chosen)
            for line in (line for line in lines.splitlines() if line.startswith("| ")):
                features = [one for one in result.grid if f"| {one} |" in line] or list(result.grid)
                assert (
                    strangers(line, sizes_in([f[f.feature.isin(features)] for f in frames])) == []
                ), line
                checked += len(DECIMAL.findall(line))
    assert checked > 20


def answer_cells(result):
    """The cells that the answer may show: the leading metric of the leading model, and its neighbours."""
    model = result.table("estimates").model[0]
    names = ["findings", "ranking", "focus", "forest", "gap", "curves", "off-curve"]
    leading = ["estimates", "effects", "trend", "homogeneity"]
    return np.concatenate(
        [
            cells_of(result, [*names, *leading], model=model),
            cells_of(result, ["rivals", "performance"]),
        ]
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_terminal_and_the_document_hold_only_the_frames_numbers(results, kind, tmp_path):
    result = results[kind]
    cells = answer_cells(result)
    if result.settings["by"]:
        names = ["findings", "ranking", "rivals", "curves", "estimates"]
        cells = np.append(cells, cells_of(result, names, group="overall"))
    answer = repr(result).partition("Effect is")[0]
    assert len(DECIMAL.findall(answer)) > 10
    assert strangers(answer, cells) == []
    if kind in ("groups", "focus"):
        document = docx.Document(result.report(tmp_path / "r.docx"))
        paragraphs = [
            one.text
            for one in document.paragraphs
            if one.text.endswith((".", ")")) and " See " in one.text
        ]
        assert len(paragraphs) > 1
        assert strangers(" ".join(paragraphs), cells) == []
        assert not re.search("\u2212[\\d.]+ points (lower|higher)", " ".join(paragraphs))
        assert len(document.inline_shapes) >= 2


def page_rows(page, name):
    """The rows of one table in the page's payload, as its script unpacks them."""
    payload = json.loads(re.search(r'id="payload">(.*?)</script>', page, re.S)[1])
    columns = payload["outcomes"][0]["tables"][name]["rows"]
    return pd.DataFrame(
        {
            name: [rest[0][i] if i >= 0 else None for i in values] if rest else values
            for name, values, *rest in columns
        }
    )


def test_the_page_has_each_choice_s_own_rows_of_the_frames(results, tmp_path):
    result = results["groups"]
    page = result.report(tmp_path / "r.html").read_text(encoding="utf-8")
    for name, frame, column in (
        ("ranked", result.estimates(), "estimate"),
        ("overall", result.overall(), "estimate"),
        ("across_by_metric", result.trend(), "p_adjusted"),
        ("across", result.trend().query("headline"), "p_adjusted"),
        ("homogeneity", result.homogeneity().query("headline"), "p_adjusted"),
    ):
        rows = page_rows(page, name)
        keys = rows.columns.intersection(["group", "model", "metric", "feature"]).tolist()
        both = rows.merge(frame.astype(dict.fromkeys(keys, str)), on=keys, validate="1:1")
        assert len(both) == len(rows) > 5
        factor = 100 if column == "estimate" else 1
        np.testing.assert_allclose(both[f"{column}_x"], factor * both[f"{column}_y"], rtol=1e-5)
    assert (
        "Without a clear trend, the effect of urban clearly differs by year"
        in page.partition("<script")[0]
    )


def test_the_headline_tests_are_one_family_whatever_rows_are_chosen(results):
    result = results["groups"]
    headline = result.change(2009, 2010, model="debiased").query("headline")
    assert headline.metric.tolist() == ["slope", "slope", "mua"]
    np.testing.assert_allclose(headline.p_adjusted, stats.false_discovery_control(headline.p_value))
    one = result.change(2009, 2010, model="debiased", metric="mua", features=["religion"])
    assert one.p_adjusted.item() == headline.p_adjusted.iloc[-1]


@pytest.mark.parametrize(
    ("table", "choice"),
    [
        ("performance", {"metric": "mua"}),
        ("performance", {"features": ["age"]}),
        ("trend", {"group": 2009}),
        ("estimates", {"measure": "ratio"}),
        ("ranking", {"over": "year"}),
    ],
)
def test_a_choice_that_cannot_be_followed_is_refused(results, table, choice, tmp_path):
    for ask in (
        results["groups"].table,
        lambda name, **c: results["groups"].export(tmp_path / "t.md", table=name, **c),
    ):
        with pytest.raises(AlescoreError, match=f"no choice of `{next(iter(choice))}`"):
            ask(table, **choice)


def test_all_the_groups_together_are_their_mean_with_the_covariance_of_shared_units(results):
    result = results["groups"]
    overall = result.contrast("age", 30, 60).overall(model="debiased").iloc[0]
    groups = result.contrast("age", 30, 60).estimates(model="debiased")
    assert overall.estimate == pytest.approx(groups.estimate.mean())
    # Var(a + b) = 2 Var(a) + 2 Var(b) - Var(a - b), so the changes give every covariance.
    changes = [
        result.contrast("age", 30, 60).change(a, b, model="debiased").std_error.item()
        for a, b in itertools.combinations(groups.group, 2)
    ]
    variance = (3 * (groups.std_error**2).sum() - np.sum(np.square(changes))) / 9
    assert overall.std_error == pytest.approx(np.sqrt(variance))


def test_one_function_adds_a_table_to_python_the_exports_and_the_page(results, tmp_path):
    @registered("made-up", "The rows of each fit", in_report=True)
    def sizes(record):
        return table(
            record,
            (cell_keys(c) | {"twice": 2 * c.n_rows} for c in record.cells),
            "group model twice",
        )

    try:
        result = results["rivals"]
        assert result.table("made-up", model="one", group=2009).twice.tolist() == [800]
        assert "800" in result.export(tmp_path / "t.md", table="made-up").read_text(
            encoding="utf-8"
        )
        assert "<h2>The rows of each fit</h2>" in result.report(tmp_path / "r.html").read_text(
            encoding="utf-8"
        )
    finally:
        del TABLES["made-up"]
