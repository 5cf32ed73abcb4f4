"""Statistical formats, workbooks and habits."""

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from helpers import assert_same, quietly
from openpyxl.styles import Font

import alescore
from alescore import AlescoreError


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "d.csv").write_text(text, encoding="utf-8")
        return alescore.read_table(tmp_path / "d.csv", **options)

    return read


@pytest.mark.parametrize("word", ["≥65", "µg", "ñ", "\u2013", "한", "Å"])
def test_valid_utf_8_is_utf_8(read, word):
    assert read(f"band,n\n{word},1\n" + "x,2\n" * 3).band[0] == word


def test_value_labels(tmp_path):
    data = pd.DataFrame(
        {"age": [None, *range(83, 90)], "side": [*range(1, 8), 1], "word": [*"abababa", ""]},
        dtype=object,
    )
    labels = {
        "age": {89: "89 or older"},
        "side": {1: "left", 7: "right", 4: "", **dict.fromkeys((2, 3, 5, 6), "between")},
    }
    pyreadstat.write_dta(
        data[["age", "side"]],
        tmp_path / "d.dta",
        variable_value_labels=labels,
        column_labels=["Age in years", None],
    )
    frame = alescore.read_table(tmp_path / "d.dta")
    assert frame.age[1:].tolist() == list(range(83, 90))
    assert frame.side[:4].tolist() == ["left", "between (2)", "between (3)", "4"]
    assert alescore.explain(lambda d: d.age.fillna(0) / 100, frame).importance().label.tolist() == [
        "Age in years",
        "side",
    ]
    pyreadstat.write_sav(
        data[["word"]], tmp_path / "d.sav", variable_value_labels={"word": {"a": "A", "b": "B"}}
    )
    assert alescore.read_table(tmp_path / "d.sav").word.dropna().unique().tolist() == ["A", "B"]


def test_waves_are_ordered_by_code(tmp_path, capsys):
    for name, labels in {
        "a": {1: "poor", 2: "fair", 4: "top"},
        "b": {1: "poor", 3: "good", 4: "best"},
    }.items():
        pyreadstat.write_sav(
            pd.DataFrame({"health": list(labels)}),
            tmp_path / f"{name}.sav",
            variable_value_labels={"health": labels},
            variable_measure={"health": "ordinal"},
        )
    health = alescore.read_table(sorted(tmp_path.iterdir())).health
    assert health.dtype == pd.CategoricalDtype(
        ["poor", "fair", "good", "top", "best"], ordered=True
    )
    assert "'4 = top', '4 = best'" in capsys.readouterr().err


def test_sas(tmp_path):
    data = pd.DataFrame({"SEQN": [1.0, 2.0], "BMI": [0.0, np.nan]})
    pyreadstat.write_xport(data, tmp_path / "DEMO.XPT")
    pd.testing.assert_frame_equal(alescore.read_table(tmp_path / "DEMO.XPT"), data)


def test_a_workbook_as_people_lay_it_out(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["name", "meaning"])
    book.active["A500"].font = Font(bold=True)
    sheet = book.create_sheet("data")
    for line in [
        ["school", "score", "n"],
        *(["AB"[i // 3], i, i**2] for i in range(6)),
        [],
        ["Source: our survey"],
        ["* rounded"],
    ]:
        sheet.append(line)
    sheet["B3"] = "#REF!"
    sheet.merge_cells("A2:A4")
    sheet.merge_cells("A9:C9")
    book.save(tmp_path / "d.xlsx")
    frame = alescore.read_table(tmp_path / "d.xlsx")
    assert frame.school.tolist() == list("AAABBB")
    np.testing.assert_array_equal(frame.score, [0, np.nan, 2, 3, 4, 5])
    sheet["C2"] = "=B2+1"
    book.save(tmp_path / "d.xlsx")
    with pytest.raises(AlescoreError, match="C2, in column 'n', holds a formula"):
        alescore.read_table(tmp_path / "d.xlsx")


def test_a_parquet_files_types_are_facts(tmp_path):
    ids, codes = [2**60 + 1, 2**60 + 2, 2**60 + 3, None], ["01", "1", "001", "NA"]
    pq.write_table(pa.table({"id": ids, "code": codes, "tags": [[1]] * 4}), tmp_path / "d.parquet")
    frame = alescore.read_table(tmp_path / "d.parquet")
    assert (frame.id[:3].tolist(), frame.code.tolist(), list(frame)) == (
        ids[:3],
        codes,
        ["id", "code"],
    )
    frame.set_axis([5, 3, 8, 1]).set_index("code", append=True).to_parquet(tmp_path / "d.parquet")
    assert alescore.read_table(tmp_path / "d.parquet").code.tolist() == codes


BODY = "name,a,b\n" + "".join(f"p{i},{i},{i * i + 0.5}\n" for i in range(7))


@pytest.mark.parametrize(
    "under",
    [
        "TOTAL (n=7),21,94.5",
        "Average,3,13.5",
        ",21,94.5",
        ",21,94.5\n,3,13.5",
        "Total,21,94.5\nMean,3.0,13.5",
        ",21,\nNote: made up,,",
    ],
)
def test_summary_rows_are_no_data(read, under):
    pd.testing.assert_frame_equal(read(BODY + under), read(BODY), check_dtype=False)


@pytest.mark.parametrize("row", ["Average,40,1", ",3,13.5", ",21,2", "Total recall,1,1"])
def test_rows_that_only_look_so_stay(read, row):
    assert len(read(BODY + row)) == 8


def test_a_survey_tools_export(read):
    frame = read(
        'Q1,Q2\n"How old\nare you?",Happy?\n'
        '"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n31,yes\n45,no\n52,?\n'
    )
    assert frame.values.tolist() == [[31, "yes"], [45, "no"], [52, "?"]]
    assert alescore.explain(lambda d: d.Q1 / 100, frame).importance().label[1] == "Happy?"


@pytest.mark.parametrize("form", ["{} kr", "CHF {}", "{} EUR", "₹{}", "kr. {}"])
def test_amounts(read, form):
    assert read(
        "pay;n\n" + "".join(f"{form.format(x)};1\n" for x in ("12.5", "1,23,456"))
    ).pay.tolist() == [12.5, 123456]


def test_advice_on_missing_values(read, capsys):
    frame = read(
        "job,x\n" + "".join(f"{'?' if x == 1 else 'cook'},{x}\n" for x in (-99, -9, -8, *range(9)))
    )
    assert "--na-values 'job=?'" in capsys.readouterr().err
    assert "holds -99, -9, -8" in " ".join(alescore.audit(frame).findings().message)


@quietly
def test_letter_case_decides_neither_the_class_nor_the_order(people):
    def run(no, yes):
        data = people.assign(
            y=people.y.map({0: no, 1: yes}), urban=people.urban.map({0: no, 1: yes})
        )
        return alescore.study(data, "y", models="logit", folds=2)

    assert_same(run("no", "YES"), run("No", "Yes"))
