"""R's files, archives and other typed files. R itself wrote those in r_files, with make.R."""

import zipfile
from pathlib import Path

import pandas as pd
import pyarrow.feather
import pyreadstat
import pytest

from alescore import AlescoreError, read_table
from alescore.base.text import as_text

FILES = Path(__file__).parent / "r_files"


def test_each_column_is_what_r_prints(capsys):
    frame = read_table(FILES / "workspace.rda")
    printed = pd.read_csv(FILES / "printed.csv", dtype=str, keep_default_na=False)
    for name, expected in printed.items():
        texts = ["" if pd.isna(value) else as_text(value) for value in frame[name]]
        assert texts == expected.str.removesuffix(" 00:00:00").tolist(), name
    assert frame.level.tolist() == ["a", "<NA>", "b", "a"]
    assert frame.day.isna().tolist() == [False, True, True, False]
    assert frame.attrs["alescore.labels"] == {"answer": "The answer"}
    notes = capsys.readouterr().err
    assert "left out 'items'" in notes and "left out 'roman'" in notes


def test_a_column_that_is_asked_for_and_not_understood_is_refused_by_name():
    with pytest.raises(AlescoreError, match="'roman' holds objects of the class roman"):
        read_table(FILES / "workspace.rda", columns=["id", "roman"])
    with pytest.raises(AlescoreError, match="several columns are named 'a'"):
        read_table(FILES / "repeated.rds")


def test_an_archive_of_two_tables_is_refused_until_one_is_named(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "both.zip", "w") as archive:
        archive.writestr("data.txt", "x,y\n1,2\n")
        archive.writestr("codebook.csv", "name,meaning\nx,age\n")
    with pytest.raises(AlescoreError, match=r"data\.txt.*codebook\.csv.*--sheet"):
        read_table(path)
    assert read_table(path, sheet="data.txt").to_dict("list") == {"x": [1], "y": [2]}


def test_a_compression_that_python_lacks_gets_a_message(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "large.zip", "w") as archive:
        archive.writestr("data.csv", "x\n1\n")
        archive.filelist[0].compress_type = 9  # Deflate64
    with pytest.raises(AlescoreError, match="Unpack it"):
        read_table(path)


def test_sas_months_and_quarters_in_a_member_whose_name_ends_in_a_space(tmp_path):
    days = pd.DataFrame({"month": [21915.0], "quarter": [22006.0]})
    pyreadstat.write_xport(
        days, tmp_path / "a.xpt", variable_format={"month": "MONYY7.", "quarter": "YYQ6."}
    )
    with zipfile.ZipFile(path := tmp_path / "survey.zip", "w") as archive:
        archive.write(tmp_path / "a.xpt", "LLCP.XPT ")
    assert read_table(path).iloc[0].map(str).tolist() == ["2020-01", "2020Q2"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_feather_version_1(tmp_path):
    pyarrow.feather.write_feather(
        pd.DataFrame({"x": [1.5, 2.5]}), tmp_path / "old.feather", version=1
    )
    assert read_table(tmp_path / "old.feather").x.tolist() == [1.5, 2.5]


def test_lists_of_answers_among_whole_numbers_stay_text(tmp_path):
    (tmp_path / "a.csv").write_text('id,choice\n1,2\n2,"1,3"\n3,"1,10"\n4,7\n')
    assert read_table(tmp_path / "a.csv").choice.tolist() == ["2", "1,3", "1,10", "7"]
