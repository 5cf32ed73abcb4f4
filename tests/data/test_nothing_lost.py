"""A reader drops a row or changes a value only on proof, and otherwise says so."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import rdata

from alescore import AlescoreError, read_table

PUPILS = pd.DataFrame(
    {"name": list("ABCDEFG"), "age": [12, 14, 13, 12, 11, 14, 13], "mark": [5, 7, 6, 9, 4, 8, 3]}
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_table("t.csv", **options)

    return read


@pytest.mark.parametrize("closing", ['a 5" nail', 'it is 5"'])
@pytest.mark.parametrize("later", [11, 80])
def test_a_stray_quote_never_swallows_rows(read, closing, later):
    comments = ["fine"] * 300
    comments[10], comments[later] = '"not bad', closing
    with pytest.raises(AlescoreError, match="a quote opens in row 12"):
        read("n\tcomment\ty\n" + "".join(f"{i}\t{c}\t{i % 2}\n" for i, c in enumerate(comments)))


def test_a_comment_of_several_lines_is_one_cell(read):
    assert len(read('n,comment,y\n1,"well,\nI think, on balance,\nyes",0\n2,no,1\n')) == 2


@pytest.mark.parametrize("separator", [",", ";"])
def test_several_choices_are_text_and_halves_are_numbers(read, separator):
    rows = zip(['"1,3"', "2", "1", '"2,3"'], ['"1,5"', "2", '"2,5"', "4"], strict=True)
    table = read("\n".join(map(separator.join, [("why", "dose"), *rows])))
    assert table.why.tolist() == ["1,3", "2", "1", "2,3"]
    assert table.dose.tolist() == [1.5, 2, 2.5, 4]


@pytest.mark.parametrize("header", ["code,month", "month,code"])
def test_codes_that_differ_by_a_zero_stay_apart_however_late_they_come(read, header):
    rows = [("110", "01")] * 500 + [("0110", "12")]
    table = read("\n".join([header, *(",".join(r if header[0] == "c" else r[::-1]) for r in rows)]))
    assert table.code.value_counts().to_dict() == {"110": 500, "0110": 1}
    assert table.month.tolist() == [1] * 500 + [12]


@pytest.mark.parametrize(
    ("last", "kept"),
    [("Max,14,6", 8), ("Max,14,7", 8), ("Min,13,3", 8), ("Max,14,9", 7), ("Total,89,42", 7)],
)
def test_a_pupil_named_max_is_data(read, last, kept):
    assert len(read(PUPILS.to_csv(index=False) + last)) == kept


@pytest.mark.parametrize(
    ("ending", "message"),
    [("Total,89,42\nChecked,1,2", "has 1 row under it"), ("Total,12,5", "not the sums")],
)
def test_a_doubtful_total_is_named(read, ending, message):
    with pytest.raises(AlescoreError, match=message):
        read(PUPILS.to_csv(index=False) + ending)


def test_a_total_without_a_label_is_found_above_another_row(read):
    table = pd.concat([PUPILS[["age", "mark"]]] * 5)
    with pytest.raises(AlescoreError, match="a row without a label sums up"):
        read(table.to_csv(index=False) + "445,210\n12,5")


@pytest.mark.parametrize(
    ("ending", "display", "count", "text"),
    [
        ("dta", "%tm", 720, "2020-01"),
        ("dta", "%tq", 241, "2020Q2"),
        ("dta", "%th", 121, "2020-07-01 00:00:00"),
        ("dta", "%tw", 3121, "2020-01-08 00:00:00"),
        ("dta", "%tdD_m_Y", 21915, "2020-01-01 00:00:00"),
        ("dta", "%td", 2936549, "9999-12-31 00:00:00"),
        ("sav", "MOYR8", 13797216000, "2020-01"),
        ("sav", "QYR8", 13797216000, "2020Q1"),
        ("sav", "EDATE10", 13797216000, "2020-01-01 00:00:00"),
    ],
)
def test_dates_in_every_format_are_dates(ending, display, count, text):
    frame = pd.DataFrame({"when": [float(count), np.nan], "x": [1.0, 2.0]})
    getattr(pyreadstat, f"write_{ending}")(frame, f"t.{ending}", variable_format={"when": display})
    assert list(map(str, read_table(f"t.{ending}").when)) == [text, "NaT"]


def test_a_fault_matters_only_in_a_column_that_is_read(read):
    pyreadstat.write_dta(
        pd.DataFrame({"when": [9e9], "x": [1.0]}), "t.dta", variable_format={"when": "%td"}
    )
    pq.write_table(pa.table({"when": [[1]], "x": [1]}), "t.parquet")
    pq.write_table(pa.table({"a": [[1]], "b": [[2]]}), "nested.parquet")
    assert read("a,a,x\n3,2,1", columns=["x"]).x.tolist() == [1]
    for name in ("t.dta", "t.parquet"):
        assert read_table(name, columns=["x"]).x.tolist() == [1]
    for name, message in (("t.dta", "after the year 9999"), ("nested.parquet", "lists or records")):
        with pytest.raises(AlescoreError, match=message):
            read_table(name)


def test_na_values_take_a_single_float_or_a_label_and_name_what_they_miss(capsys):
    frame = pd.DataFrame({"kg": np.float32([60.5, 999.9, 70]), "age": np.int8([30, 41, 98])})
    frame.to_stata("t.dta", write_index=False, value_labels={"age": {98: "Refused"}})
    table = read_table("t.dta", na_values=[999.9, "Refused", -7])
    assert table.isna().to_numpy().nonzero()[0].tolist() == [1, 2]
    assert "found no value '-7' to" in capsys.readouterr().err


@pytest.mark.parametrize("cells", [("H2", "I2"), ("E1", "F1"), ("D3", "D4")])
def test_cells_beside_a_table_are_left_out(cells):
    table = pd.concat([PUPILS] * 5, ignore_index=True)
    table.to_excel("t.xlsx", index=False)
    book = openpyxl.load_workbook("t.xlsx")
    book.active[cells[0]], book.active[cells[1]] = "mean age", 12.7
    book.save("t.xlsx")
    pd.testing.assert_frame_equal(read_table("t.xlsx"), table)


def test_every_container_gives_the_same_table(tmp_path):
    PUPILS.to_csv("t.csv", index=False)
    PUPILS.to_stata("t.dta", write_index=False)
    PUPILS.to_parquet("t.parquet")
    PUPILS.to_feather("t.feather")
    rdata.write_rds("t.rds", PUPILS.astype({"name": object}))
    rdata.write_rda("t.rda", {"pupils": PUPILS.astype({"name": object}), "note": np.arange(3)})
    for ending, module in (("gz", gzip), ("bz2", bz2), ("xz", lzma)):
        for name in ("t.csv", "t.dta"):
            (tmp_path / f"{name}.{ending}").write_bytes(
                module.compress((tmp_path / name).read_bytes())
            )
    for name in ("t.dta", "t.parquet"):
        with zipfile.ZipFile(f"{name[2:]}.zip", "w") as archive:
            archive.write(name)
            archive.writestr("codebook.pdf", "About the pupils")
    for path in tmp_path.iterdir():
        assert read_table(path).to_numpy().tolist() == PUPILS.to_numpy().tolist(), path.name


@pytest.mark.parametrize(
    "name", ["t.csv", "t.rds", "t.feather", "t.dta", "t.csv.xz", "t.csv.zst", "t.xlsx"]
)
def test_a_file_that_is_something_else_gets_no_advice_about_utf_16(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(range(256)) * 9)
    with pytest.raises(AlescoreError) as refusal:
        read_table(name)
    assert "16" not in str(refusal.value)
