"""A planted person is in no output."""

import base64
import json
import re

import dask.dataframe
import numpy as np
import pytest
from helpers import fitted, quietly, row
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import alescore

pytestmark = quietly
INCOME, PATIENT = 7654.321, 31415926


@pytest.fixture
def planted(waves):
    """The first row alone has its religion, its clinic and such an income."""
    first = waves.index == 0
    return waves.drop(columns="school").assign(
        religion=waves.religion.mask(first, "Zoroastrian"),
        income=waves.income.mask(first, INCOME),
        patient_id=waves.index + PATIENT,
        clinic=np.where(first, "Tristan", np.where(waves.index % 2, "north", "south")),
    )


def everything_in(result, folder):
    """The text of every output, with the saved arrays spelt out."""
    saved = result.save(folder / "r.json").read_text()
    arrays = [
        np.frombuffer(base64.b64decode(b))
        for b in re.findall(r'"<f8",[^}]*"base64":"(.*?)"', saved)
    ]
    page = result.report(folder / "r.html").read_text(encoding="utf-8")
    page = re.sub(r"<script>.*?</script>", "", page, flags=re.S)
    spelt = json.dumps([round(float(x), 3) for array in arrays for x in array if abs(x) > 1000])
    saved = re.sub(r'"(base64|checksum|data_hash)":".*?"', "", saved)
    return "\n".join([saved, spelt, page, repr(result), result.export(folder / "t.md").read_text()])


def secrets_in(text):
    return re.findall(r"Zoroastrian|Tristan|(?<![.\d])7,?654\b|\b3141\d{4}\b", text)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"trim": 0, "by": "clinic", "comparators": ["coefficient", "ame"], "interactions": 3},
        {"sample_weight": "weight", "by": "year", "sensitivity": True},
    ],
    ids=["defaults", "untrimmed, in groups", "a heavy weight"],
)
def test_a_study_discloses_no_one(planted, options, tmp_path):
    if "sample_weight" in options:
        planted = planted.assign(weight=np.where(planted.index == 0, 60.0, 1.0))
    result = alescore.study(planted, "y", models="logit", **options)
    assert secrets_in(everything_in(result, tmp_path)) == []
    assert result.importance().query("feature == 'religion'").n_outside.sum() == (
        0 if options.get("by") == "clinic" else 2
    )


def test_the_search_finds_what_min_cell_1_lets_through(planted, tmp_path):
    result = alescore.study(planted, "y", models="logit", min_cell=1)
    assert {"Zoroastrian", "Tristan"} <= set(secrets_in(everything_in(result, tmp_path)))


def test_a_librarys_error_does_not_quote_a_rare_level(planted, tmp_path):
    encode = make_column_transformer((OneHotEncoder(), ["religion"]))
    models = {"mine": make_pipeline(encode, LogisticRegression())}
    result = alescore.study(planted, "y", features=["religion", "age"], models=models)
    assert "(a rare level)" in result.problems().reason[0]
    assert secrets_in(everything_in(result, tmp_path)) == []


@pytest.mark.parametrize("partitioned", [False, True])
def test_an_explanation_discloses_no_one(planted, partitioned, tmp_path):
    def model(rows):
        return rows.age / 100 + (rows.religion == "Other").astype(float) / 10

    X = dask.dataframe.from_pandas(planted, npartitions=3) if partitioned else planted
    result = alescore.explain(model, X)
    assert secrets_in(everything_in(result, tmp_path)) == []
    assert row(result, "religion")[["mua", "n_outside"]].tolist() == pytest.approx([0.1, 1])


def test_regions_name_no_rare_level(planted, tmp_path):
    result = alescore.regions(lambda d: d.age * (d.religion == "Other") / 100, planted, "age")
    assert len(result.table()) == 3
    assert secrets_in(everything_in(result, tmp_path)) == []


def test_a_level_that_is_rare_in_one_group_has_no_effect_there(waves):
    data = waves.assign(
        religion=waves.religion.mask((waves.year == 2009) & (waves.index > 3), "None")
    )
    data.loc[4:99, "religion"] = "Catholic"
    data.loc[0, "religion"] = "Other"
    curves = alescore.study(data, "y", by="year", features=["religion", "age"]).curves()
    assert set(curves.query("level == 'Other'").group) == {2010, 2012}


def test_a_flag_that_few_hold_has_no_curve(people):
    model, X = fitted(people.assign(hiv=(people.index < 3) * 1), LogisticRegression())
    found = row(alescore.explain(model, X), "hiv")
    assert np.isnan(found.mua)
    assert found["flags"] == "small-cells"
