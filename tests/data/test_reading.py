"""A file as people save it gives the clean file's table, or a message."""

import csv
import gzip
import io
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import alescore
from alescore import AlescoreError
from alescore.io.reading import limits

CLEAN = pd.DataFrame(
    {
        "city": ["São Paulo", "Maceió", "Natal, RN", "Belém"],
        "income": [1234.5, -0.25, np.nan, 20000.0],
        "age": [31, 45, 52, 67],
        "religion": ["None", "Catholic", np.nan, "None"],
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = TEXT.splitlines()
LOCAL = CLEAN.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return alescore.read_table(path, **options)

    return read


def assert_clean(frame, expected=CLEAN):
    # Before pandas 3, missing text may be None or NaN.
    pd.testing.assert_frame_equal(frame.mask(frame.isna()), expected, check_dtype=False)
    assert [t.kind in "if" for t in frame.dtypes] == [t.kind in "if" for t in expected.dtypes]


FORMS = {
    "clean": TEXT,
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "semicolons": CLEAN.to_csv(index=False, sep=";"),
    "decimal commas": LOCAL,
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "thousands commas": TEXT.replace("1234.5", '"1,234.5"').replace("20000.0", '"20,000"'),
    "thousands points": LOCAL.replace("1234,5", "1.234,5").replace("20000,0", "20.000"),
    "thousands spaces": LOCAL.replace("1234,5", "1\u00a0234,5").replace("20000,0", "20 000"),
    "a typeset minus": TEXT.replace("-0.25", "\u22120.25"),
    "a byte-order mark": TEXT.encode("utf-8-sig"),
    "cp1252": LOCAL.encode("cp1252"),
    "utf-16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "title rows": "Survey of 2019, final\n\nSource: us\n" + TEXT,
    "padded title rows": "Survey;;;\n;;;\n" + LOCAL,
    "a sep line": "sep=;\n" + LOCAL,
    "empty rows": "\n".join([HEADER, "", LINES[0], ",,,", *LINES[1:], "", ",,,"]),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + ",\n".join([*LINES, ""]),
    "spaces": LOCAL.replace(";", " ; ").replace("\n", " \n"),
    "a pandas index": CLEAN.to_csv(),
    "an index read back": CLEAN.to_csv(index_label="Unnamed: 0"),
    "R's write.csv": CLEAN.to_csv(quoting=csv.QUOTE_NONNUMERIC, na_rep="NA"),
    "R's write.table": CLEAN.to_csv(index_label=False),
    "decomposed accents": unicodedata.normalize("NFD", TEXT),
    "#N/A": CLEAN.to_csv(index=False, na_rep="#N/A"),
    "Stata's dot": TEXT.replace('RN",,', 'RN",.,'),
    "a total": TEXT + "Total,21234.25,195,\n",
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_clean_table(read, content):
    assert_clean(read(content))


@pytest.mark.parametrize(
    ("content", "message", "option", "column"),
    [
        (
            "a;b\n1,234;x\n5,678;y\n",
            "column 'a', '1,234' could be 1.234 or 1234.*--decimal",
            {"decimal": ","},
            [1.234, 5.678],
        ),
        ('a,b\n"1,234",x\n7,y\n', "'1,234' could be", {"decimal": "."}, [1234, 7]),
        ("a;b\n1.234;x\n5.678;y\n", "'1.234' could be", {"decimal": ","}, [1234, 5678]),
        (
            "a,b\nkg,cm\n1,2\n3,4\n",
            "row 2 holds 'kg', 'cm'.*--skip-rows 2",
            {"skip_rows": [2]},
            [1, 3],
        ),
        (
            "a,b\n1,2\n2,2\nrefused,3\n",
            "column 'a'.*'refused'.*--na-values",
            {"na_values": {"a": "refused"}},
            [1, 2, np.nan],
        ),
        ("a,b\n1,2\n2,2\nx,3\n", "--text 'a'", {"text": ["a"]}, ["1", "2", "x"]),
        (
            "a,b,c\n1,2,3\n4,5\n6,7,8\n",
            "row 3 has 2 cells where the header has 3",
            {"skip_rows": [3]},
            [1, 6],
        ),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has 3 cells", {"skip_rows": [3]}, [1, 6]),
        (
            "a,b\nYes,1\nyes,2\nYes,3\n",
            "'Yes' and 'yes'.*--letter-case",
            {"letter_case": "merge"},
            ["Yes"] * 3,
        ),
        (
            "a;b\n0,5;0.5\n1,5;1.5\n",
            "the file's decimal mark",
            {"decimal": ",", "text": ["b"]},
            [0.5, 1.5],
        ),
        ("a,b\n5%,1\n0.5,2\n7%,3\n", "mixes the units", {"text": ["a"]}, ["5%", "0.5", "7%"]),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(read, content, message, option, column):
    with pytest.raises(AlescoreError, match=message):
        read(content)
    pd.testing.assert_series_equal(
        read(content, **option)["a"], pd.Series(column, name="a"), check_dtype=False
    )


@pytest.mark.parametrize("row", ["7", "7,8,9", "x,8"])
def test_a_fault_far_below_the_head_is_found(read, row):
    with pytest.raises(AlescoreError, match=r"row 1002 has|holds numbers, but also 'x'"):
        read("a,b\n" + "1,2\n" * 1000 + row + "\n1,2\n")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.csv", "a,a\n1,2\n", "several columns 'a'"),
        ("a.csv", "1.5,2\n3,4\n5,6\n7,8\n", "where names should be"),
        ("a.csv", 'a,b\n1,"2\n3,4\n', "damaged"),
        ("a.csv", bytes(range(256)), "not .*text"),
        ("a.csv.gz", "a,b\n", "damaged|gzip"),
        ("a.xlsx", "a,b\n", "damaged"),
        ("a.parquet", "a,b\n", "damaged"),
        ("a.dta", "a,b\n", "damaged"),
        ("a.xls", "", "Save it as CSV"),
    ],
)
def test_unreadable_files(read, name, content, message):
    with pytest.raises(AlescoreError, match=message):
        read(content, name)


def test_the_size_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 50)
    for content, name in ((TEXT, "a.csv"), (gzip.compress(TEXT.encode()), "a.csv.gz")):
        with pytest.raises(AlescoreError, match="over the limit"):
            read(content, name)


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.csv", "to_csv"), ("a.parquet", "to_parquet"), ("a.dta", "to_stata")],
)
def test_the_column_limit(tmp_path, monkeypatch, name, write):
    monkeypatch.setattr(limits, "MAX_COLUMNS", 4)
    getattr(pd.DataFrame([[1.5] * 5] * 3).add_prefix("x"), write)(tmp_path / name)
    with pytest.raises(AlescoreError, match="columns, and the limit is 4"):
        alescore.read_table(tmp_path / name)


def test_a_workbook_is_measured_unpacked(tmp_path, monkeypatch):
    pd.DataFrame({"a": [1] * 5000}).to_excel(tmp_path / "a.xlsx")
    monkeypatch.setattr(limits, "MAX_BYTES", 2 * (tmp_path / "a.xlsx").stat().st_size)
    with pytest.raises(AlescoreError, match="over the limit"):
        alescore.read_table(tmp_path / "a.xlsx")


def test_each_decision_is_one_line_with_its_option(read, capsys):
    read(("Title\n" + LOCAL).encode("cp1252"))
    lines = capsys.readouterr().err.splitlines()
    assert [line.rpartition("(")[2] for line in lines] == [
        "--encoding)",
        "--separator)",
        "--header-row)",
        "--decimal)",
    ]


def test_top_coded_numbers_are_announced_ordered_levels(read, capsys):
    kids = read("kids,b\n10+,1\n2,1\n9,2\n0,3\n", header_row=1).kids
    assert (list(kids.cat.categories), kids.cat.ordered) == (["0", "2", "9", "10+"], True)
    assert "'kids' as ordered levels" in capsys.readouterr().err


def test_options_override_decisions(read):
    assert read("c,n\nNA,1\nBR,2\n", text=["c"]).c.tolist() == ["NA", "BR"]
    assert read(CLEAN.to_csv(), index_name="row").row.tolist() == [0, 1, 2, 3]
    assert read(TEXT, na_values=[45, "Belém"]).isna().sum().tolist() == [1, 1, 1, 1]
    assert list(read(TEXT, columns=["AGE"])) == ["age"]
    assert read("id,n\n90071992547409931,1\n,2\n90071992547409932,3\n").id.nunique() == 2
    assert_clean(read(TEXT.encode("cp850"), encoding="cp850"))


def test_compressed_files(read):
    assert_clean(read(gzip.compress(LOCAL.encode("cp1252")), "data.csv.gz"))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("folder/data.csv", TEXT)
        archive.writestr("readme.pdf", "")
    assert_clean(read(packed.getvalue(), "data.zip"))


def test_excel_and_parquet(tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"note": ["see data"]}).to_excel(book, sheet_name="about", index=False)
        CLEAN.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
    book = openpyxl.load_workbook(tmp_path / "data.xlsx")
    book["data"]["B1"], book["data"]["C4"] = "A title", "1,234.5"
    book.save(tmp_path / "data.xlsx")
    assert_clean(alescore.read_table(tmp_path / "data.xlsx"))
    assert list(alescore.read_table(tmp_path / "data.xlsx", sheet="about")) == ["note"]
    CLEAN.to_parquet(tmp_path / "data.parquet")
    assert_clean(alescore.read_table(tmp_path / "data.parquet"))


@pytest.mark.parametrize(
    ("write", "name"), [(pyreadstat.write_dta, "a.dta"), (pyreadstat.write_sav, "a.sav")]
)
def test_value_labels_become_levels(tmp_path, write, name):
    coded = pd.DataFrame({"faith": [2.0, 1, 9, 2], "age": [20.0, 35, 89, 50]})
    labels = {"faith": {1: "None", 2: "Catholic", 9: "Refused"}, "age": {89: "89 or older"}}
    write(coded, str(tmp_path / name), variable_value_labels=labels)
    frame = alescore.read_table(tmp_path / name, na_values={"faith": 9})
    assert frame.faith.astype(object).fillna("?").tolist() == ["Catholic", "None", "?", "Catholic"]
    assert frame.age.tolist() == [20, 35, 89, 50]


def test_spellings_are_compared_across_files(tmp_path):
    for word in ("Yes", "yes"):
        pd.DataFrame({"a": pd.Categorical([word, "no"])}).to_parquet(
            tmp_path / f"{word.istitle()}.parquet"
        )
    with pytest.raises(AlescoreError, match="--letter-case"):
        alescore.read_table(sorted(tmp_path.iterdir()))


def test_files_stack_with_their_names(tmp_path):
    (tmp_path / "2009.csv").write_text(TEXT, encoding="utf-8")
    (tmp_path / "2010.csv").write_text(LOCAL.replace("age", "AGE"), encoding="cp1252")
    stacked = alescore.read_table(sorted(tmp_path.iterdir()), source="year")
    assert_clean(
        stacked, pd.concat([CLEAN.assign(year=2009), CLEAN.assign(year=2010)], ignore_index=True)
    )
    (tmp_path / "2011.csv").write_text("age,city\nold,Natal\nyoung,Natal\n")
    with pytest.raises(AlescoreError, match=r"'age' holds numbers in .* but not in"):
        alescore.read_table(sorted(tmp_path.iterdir()))


WORDS = st.sampled_from(
    ["None", "São José", "a,b", "c;d", 'say "hi"', "two\nlines", "=1+1", "x|y", None]
)
NUMBERS = st.one_of(
    st.none(), st.integers(-9999, 9999), st.integers(-(10**7), 10**7).map(lambda n: n / 1000)
)


@given(
    data=st.data(),
    n_rows=st.integers(1, 8),
    kinds=st.lists(st.sampled_from([WORDS, NUMBERS]), min_size=1, max_size=4),
    sep=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    missing=st.sampled_from(["", "NA", "#N/A"]),
    index=st.booleans(),
    title=st.sampled_from(["", "A title\n\n"]),
)
@settings(max_examples=150)
def test_any_table_in_any_dialect_reads_back_or_is_refused(
    tmp_path_factory, data, n_rows, kinds, sep, decimal, encoding, ending, missing, index, title
):
    table = pd.DataFrame({"n": range(n_rows)})
    for j, kind in enumerate(kinds):
        values = data.draw(st.lists(kind, min_size=n_rows, max_size=n_rows))
        numeric = kind is NUMBERS or not any(values)
        table[f"é{j}"] = pd.Series(
            [np.nan if v is None else v for v in values], dtype=float if numeric else None
        )
    path = tmp_path_factory.getbasetemp() / "any.csv"
    text = table.to_csv(
        sep=sep, decimal=decimal, lineterminator=ending, na_rep=missing, index=index
    )
    path.write_bytes((title + text).encode(encoding))
    try:
        back = alescore.read_table(path, quiet=True)
    except AlescoreError as refusal:
        assert "could be" in str(refusal)  # the only ambiguity that these tables can have
        back = alescore.read_table(path, decimal=decimal, quiet=True)
    assert_clean(back, table)


def test_the_latin_1_national_file_equals_its_clean_copy(real_data):
    local = alescore.read_table(real_data / "enem_escola_2015_brasil.csv.gz")
    clean = pd.read_csv(real_data / "enem_escola_2014_2015_brasil.csv.gz").query("NU_ANO == 2015")
    by_school = [
        t[clean.columns].sort_values("CO_ESCOLA_EDUCACENSO", ignore_index=True)
        for t in (local, clean)
    ]
    assert_clean(*by_school)
    assert "5822" in alescore.audit(local).findings().query("check == 'outlier'").message.item()


def test_every_real_file_reads_without_options(real_data):
    files = sorted(real_data.glob("*.csv.gz"))
    assert files
    for path in files:
        frame = alescore.read_table(path)
        numbers = frame.filter(
            regex="^(NU|QT|IN|PC|TP(?!_SEXO)|W)_|^(age|year|wts|math|escs|stu_|SDMV|WTMEC)"
        )
        assert numbers.shape[1] >= 3
        assert all(dtype.kind in "if" for dtype in numbers.dtypes), path.name


def test_stacked_files_keep_the_order_of_their_levels(tmp_path):
    for name, levels in {"a": ["low", "middle"], "b": ["low", "middle", "high"]}.items():
        column = pd.Categorical(levels, levels, ordered=True)
        pd.DataFrame({"size": column}).to_parquet(tmp_path / f"{name}.parquet")
    stacked = alescore.read_table(sorted(tmp_path.iterdir()), quiet=True)["size"]
    assert stacked.dtype == pd.CategoricalDtype(["low", "middle", "high"], ordered=True)
