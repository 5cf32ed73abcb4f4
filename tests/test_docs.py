"""The examples in the README and the docs run, and print what they show."""

import contextlib
import doctest
import gzip
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import alescore
from alescore.base.flags import FLAGS
from alescore.cli import settings
from alescore.cli.app import app
from alescore.output.charts.kinds import KINDS
from alescore.output.tables.manuscript import LAYOUTS
from alescore.results.frames.registry import TABLES

KEY_COLUMNS = ("group", "model", "adjustment", "feature", "label", "family", "outcome")
ROOT = Path(__file__).parent.parent
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted((ROOT / "docs").glob("*.md")),
    ROOT / "examples/enem/README.md",
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "pycon")], ids=lambda page: page.name
)
def test_python_examples(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if page.name == "one-exposure.md":
        packed = request.getfixturevalue("real_data") / "nhanes_2009_2012.csv.gz"
        Path("nhanes.csv").write_bytes(gzip.decompress(packed.read_bytes()))
    examples = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {}, page.name, None, 0
    )
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    failed, tried = runner.run(examples)
    assert tried
    assert not failed


def test_the_readme_s_command_prints_its_answer(tmp_path):
    readme = ROOT / "README.md"
    make_file = blocks(readme, "sh")[1].splitlines()[1]
    subprocess.run([sys.executable, *shlex.split(make_file)[1:]], cwd=tmp_path, check=True)
    command, answer = blocks(readme, "console")[0].split("\n", 1)
    run = [sys.executable, "-m", *shlex.split(command)[1:]]
    printed = subprocess.run(run, cwd=tmp_path, check=True, capture_output=True, encoding="utf-8")
    assert answer in printed.stdout


def test_commands_parse():
    text = "\n".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    commands = [
        shlex.split(line, comments=True)[1:]
        for line in text.splitlines()
        if line.startswith("alescore ")
    ]
    assert len(commands) >= 8
    for command in commands:
        app.parse_args(command, exit_on_error=False, print_error=False)


def test_the_example_configs_are_valid(tmp_path):
    (tmp_path / "study.toml").write_text(blocks(ROOT / "docs/survey-data.md", "toml")[0])
    assert settings.read_config(tmp_path / "study.toml")["lonely"] == "center"
    (tmp_path / "study.toml").write_text(blocks(ROOT / "docs/preparing.md", "toml")[0])
    assert settings.read_config(tmp_path / "study.toml")["prepare"]["min_rows"] == 10
    (tmp_path / "study.toml").write_text(blocks(ROOT / "docs/reference.md", "toml")[0])
    config = settings.read_config(tmp_path / "study.toml")
    assert (
        settings.as_arguments(config, ["Vote", "year", "age", "degree", "party"])["target"]
        == "Vote"
    )


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


def test_every_flag_chart_and_table_is_explained():
    numbers = (ROOT / "docs/reading-the-numbers.md").read_text(encoding="utf-8")
    outputs = (ROOT / "docs/outputs.md").read_text(encoding="utf-8")
    assert [flag for flag in FLAGS if f"`{flag}`" not in numbers] == []
    assert [name for name in [*KINDS, *LAYOUTS] if f"`{name}`" not in outputs] == []


def test_the_reference_gives_each_table_s_columns():
    manual = (
        (ROOT / "docs/reference.md")
        .read_text(encoding="utf-8")
        .partition("## The tables' columns")[2]
    )
    listed = dict(
        re.findall(r"^\| `([\w-]+)` \| .*? \| (.*) \|$", manual.partition("\n## ")[0], re.M)
    )
    assert set(listed) == set(TABLES)
    samples = ("study-v4", "cohort-v4", "checks-v4", "checks-v3", "study-v3", "regions-v2")
    results = [alescore.load(ROOT / f"tests/saved/{name}.json") for name in samples]
    for name, text in listed.items():
        for result in results:
            with contextlib.suppress(alescore.AlescoreError):
                if len(frame := result.table(name)) or name == "problems":
                    break
        assert re.findall(r"`(\w+)`", text) == [
            column for column in frame if column not in KEY_COLUMNS
        ], name
