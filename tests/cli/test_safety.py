"""Nothing is lost."""

import contextlib
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import alescore
from alescore.cli.app import main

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


@on_linux
def test_workers_end_with_a_killed_parent():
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
        while len(list(Path("out").glob(".fits*/*/*.json"))) < 30 and parent.poll() is None:
            time.sleep(0.05)
        children = [
            pid
            for task in Path(f"/proc/{parent.pid}/task").iterdir()
            for pid in (task / "children").read_text().split()
        ]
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
