"""The examples in the README and the docs run, and print what they show."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from alescore.cli import settings
from alescore.cli.app import app
from alescore.core.flags import FLAGS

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
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {}, page.name, None, 0
    )
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert tried
    assert not failed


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


def test_links_lead_somewhere_and_every_flag_is_explained():
    for page in PAGES:
        for target in re.findall(r"\]\(([^):#]+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
    manual = (ROOT / "docs/reading-the-numbers.md").read_text(encoding="utf-8")
    assert [flag for flag in FLAGS if f"`{flag}`" not in manual] == []
