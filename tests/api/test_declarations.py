"""An option is declared once. Signatures, docstrings, flags and the manual are held to that."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import alescore
from alescore.base.design import Design
from alescore.base.options import Options

PUBLIC = {name: getattr(alescore, name) for name in alescore.__all__}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}
METHODS = {
    method.__qualname__: method
    for value in PUBLIC.values()
    for name, method in inspect.getmembers(value, inspect.isfunction)
    if inspect.isclass(value) and not name.startswith("_") and "alescore" in method.__module__
}


def documented(function):
    section = re.search(r"Parameters\n-+\n(.*?)(\n\n|$)", inspect.getdoc(function), re.S)
    heads = re.findall(r"^(\w[\w, ]*?)(?: : .*)?$", section[1] if section else "", re.M)
    return {name for head in heads for name in head.split(", ")}


@pytest.mark.parametrize("name", FUNCTIONS | METHODS)
def test_help_describes_every_parameter(name):
    function = (FUNCTIONS | METHODS)[name]
    assert documented(function) == set(inspect.signature(function).parameters) - {"self", "choices"}
    assert name in METHODS or ">>> " in function.__doc__


@pytest.mark.parametrize(
    ("function", "records"), [(alescore.explain, [Options]), (alescore.study, [Options, Design])]
)
def test_signatures_follow_the_declarations(function, records):
    parameters = inspect.signature(function).parameters
    for name, declared in (item for record in records for item in record.declarations().items()):
        assert name in ("target", "trim") or parameters[name].default == declared.default, name


def test_the_manual_lists_every_option_and_its_flag():
    manual = (Path(__file__).parents[2] / "docs/reference.md").read_text(encoding="utf-8")
    for name, declared in (Options.declarations() | Design.declarations()).items():
        assert f"`--{(declared.flag or name).replace('_', '-')}" in manual, name


def test_returned_classes_are_public(full_study):
    returned = full_study.audit, full_study.contrast("age", 30, 40), full_study.grid
    for value in (*returned, full_study.grid["age"]):
        assert getattr(alescore, type(value).__name__) is type(value)


@pytest.mark.parametrize("container", [pd.Index, np.array, tuple, iter, dict.fromkeys])
def test_any_sequence_does_for_a_list(people, container):
    def run(as_given):
        pair = ["age", "income"]
        result = alescore.study(
            people,
            "y",
            features=as_given(pair),
            interactions=as_given(pair),
            folds=2,
            models=pd.Index(["logit"]),
            comparators=as_given(["ame"]),
            families={"f": as_given(pair)},
        )
        return pd.concat([result.interactions(), result.comparators()])

    pd.testing.assert_frame_equal(run(container), run(list))
