"""Nothing is lost."""

import contextlib
import signal
import subprocess
import sys
import time
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import alescore
from alescore.cli.app import main
from alescore.cli.folder import Folder

QUICK = ["--target", "y", "--models", "logit", "--folds", "2"]
PROGRAM = [sys.executable, "-m", "alescore"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limits and /proc")


@pytest.fixture(autouse=True)
def data(people, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people.to_csv("data.csv", index=False)


@on_linux
@pytest.mark.parametrize(
    "arguments",
    [
        "data.csv --export data.csv",
        "soft.csv --export ./out/../data.csv",
        "data.csv --export out/curves.csv",
        "out/curves.csv --out out --overwrite",
    ],
)
def test_no_output_replaces_an_input(arguments, capsys):
    Path("out").mkdir()
    Path("soft.csv").symlink_to("data.csv")
    Path("out/curves.csv").hardlink_to("data.csv")
    before = Path("data.csv").read_bytes()
    assert main(["study", *arguments.split(), *QUICK]) == 2
    assert capsys.readouterr().err.startswith("Error: Writing")
    assert Path("data.csv").read_bytes() == Path("out/curves.csv").read_bytes() == before


@on_linux
def test_files_arrive_with_a_closed_pipe_and_a_limit_on_memory():
    command = " ".join([*PROGRAM, "study", "data.csv", *QUICK, "--export t.csv --out out"])
    done = subprocess.run(
        f"ulimit -v 6000000; {command} | true", shell=True, capture_output=True, text=True
    )
    assert Path("t.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert len(alescore.load("out").importance()) == len(pd.read_csv("out/importance.csv")) == 10
    assert Path("out/report.html").exists() or "There is no report" in done.stderr
    assert not list(Path("out").glob(".fits*"))


def running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def children_of(pid):
    children = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):  # a thread may end meanwhile
            children += (task / "children").read_text().split()
    return children


@on_linux
@pytest.mark.parametrize("fits_done", [0, 30], ids=["starting", "fitting"])
def test_workers_end_with_a_killed_parent(fits_done):
    command = [
        *PROGRAM,
        "study",
        "data.csv",
        *QUICK[:4],
        "--folds",
        "600",
        "--jobs",
        "2",
        "--out",
        "out",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as parent:
        while len(children_of(parent.pid)) < 3 and parent.poll() is None:
            time.sleep(0.05)
        while len(list(Path("out").glob(".fits*/*/*.json"))) < fits_done and parent.poll() is None:
            time.sleep(0.05)
        children = children_of(parent.pid)
        parent.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 30
    while any(map(running, children)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert len(children) >= 2
    assert not any(map(running, children))


def test_a_slope_without_debias_is_refused_before_the_file_is_read(tmp_path, capsys):
    assert (
        main(
            [
                "study",
                str(tmp_path / "none.csv"),
                "--target",
                "y",
                "--metric",
                "slope",
                "--no-debias",
            ]
        )
        == 2
    )
    assert "Leave out --no-debias" in capsys.readouterr().err


def test_only_a_file_that_alescore_wrote_is_replaced(capsys):
    command = ["study", "data.csv", *QUICK, "--export", "t.xlsx"]
    assert main(command) == main(command) == 0
    book = openpyxl.load_workbook("t.xlsx")
    book.create_sheet("mine")
    book.save("t.xlsx")
    capsys.readouterr()
    assert main(command) == 2
    assert capsys.readouterr().err.startswith("Error: t.xlsx exists")
    assert "mine" in openpyxl.load_workbook("t.xlsx")
    assert main([*command, "--overwrite"]) == 0


@pytest.mark.parametrize(
    "flags",
    ["--export t.doc", "--plot pie=p.svg", "--metric best", "--export data.csv/t.md", "--change 1"],
)
def test_a_bad_output_is_refused_before_the_data_is_read(flags, capsys):
    assert main(["study", "nowhere.csv", *QUICK, *flags.split()]) == 2
    assert "nowhere" not in capsys.readouterr().err


def test_one_run_at_a_time_owns_a_folder(capsys):
    with Folder(Path("out"), "another run", overwrite=False):
        assert main(["study", "data.csv", *QUICK, "--out", "out", "--overwrite"]) == 2
    assert "Another run is writing" in capsys.readouterr().err


@on_linux
def test_a_finished_folder_holds_no_rows_and_keeps_its_permissions():
    command = ["study", "data.csv", *QUICK, "--out", "out"]
    assert main(command) == 0
    Path("out/result.json").chmod(0o600)
    Path("out/.fits-0123456789ab").mkdir()
    assert main(command) == 0
    assert Path("out/result.json").stat().st_mode & 0o777 == 0o600
    assert not list(Path("out").glob(".fits*"))


def test_a_string_is_no_boolean(capsys):
    Path("study.toml").write_text('files = "data.csv"\ntarget = "y"\ndebias = "false"')
    assert main(["study", "--config", "study.toml"]) == 2
    assert "without quotes" in capsys.readouterr().err


USED = ["age"]


def only_the_used(rows):
    return rows[USED]


@pytest.mark.filterwarnings("ignore::alescore.AlescoreWarning")
def test_a_checkpoint_is_not_reused_after_a_list_that_the_model_reads_is_edited(
    people, tmp_path, monkeypatch
):
    model = make_pipeline(FunctionTransformer(only_the_used), LogisticRegression())
    options = {"features": ["age", "income"], "models": {"own": model}, "debias": False, "folds": 2}
    assert alescore.study(people, "y", checkpoint=tmp_path, **options).importance().mua[0] != 0
    monkeypatch.setitem(globals(), "USED", ["income"])
    assert alescore.study(people, "y", checkpoint=tmp_path, **options).importance().mua[0] == 0
