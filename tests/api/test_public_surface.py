"""What has been released stays. public_surface.txt only ever grows."""

import inspect
from pathlib import Path

import pandas as pd

import alescore
from alescore.base.flags import FLAGS
from alescore.base.options import COMPARATORS
from alescore.cli.app import app
from alescore.estimators.learners.presets import PRESETS
from alescore.output.charts.kinds import KINDS

HERE = Path(__file__).parent.parent

# These return no table, or need options that the results below were not made with.
NO_TABLE_HERE = ["plot", "report", "export", "save", "contrast", "decompose"]
NO_TABLE_HERE += [
    "subgroups",
    "coefficients",
    "gap",
    "monotonicity",
    "overall",
    "describe",
    "flow",
    "drift",
]
LACKING = [("predictions", alescore.Study), ("folds", alescore.Explanation)]
LACKING += [("performance", alescore.Explanation), ("calibration", alescore.Explanation)]


def signature(name, function):
    yield name
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        yield f"{name}({place}: {parameter.name}{default})"


def members(result):
    for name in (name for name in dir(result) if not name.startswith("_")):
        member, title = getattr(result, name), f"{type(result).__name__}.{name}"
        if not callable(member):
            yield title
            continue
        yield from signature(title, member)
        arguments = {
            "change": (2009, 2010),
            "difference": ("logistic", "logistic"),
            "predictions": ("a",),
        }.get(name, ())
        grouped = name in ("change", "trend", "homogeneity", "difference")
        shows_no_table = name in NO_TABLE_HERE or (name, type(result)) in LACKING
        if not (shows_no_table or (grouped and isinstance(result, alescore.Explanation))):
            yield from (f"{title}: column {column}" for column in member(*arguments))


def surface():
    study, X = (
        alescore.load(HERE / "saved/study-v1.json"),
        pd.DataFrame({"a": [0.1, 0.5, 0.7], "b": [0.3, 0.2, 0.9]}),
    )

    def model(d):
        return d.a * d.b

    for name in alescore.__all__:
        value = getattr(alescore, name)
        yield from signature(name, value) if inspect.isfunction(value) else [name]
    explained, pair = alescore.explain(model, X), alescore.interaction(model, X, "a", "b")
    regions = alescore.regions(model, X, "a")
    for result in (study, study.audit, study.contrast("age", 30, 40), explained, pair, regions):
        yield from members(result)
    yield from (
        line
        for line in members(alescore.compare({"one": explained}))
        if not line.endswith("column one")
    )
    yield from (
        f"marginal_effects: column {column}" for column in alescore.marginal_effects(model, X)
    )
    for what, names in (
        ("flag", FLAGS),
        ("preset", PRESETS),
        ("chart", KINDS),
        ("comparator", COMPARATORS),
    ):
        yield from (f"{what} {name}" for name in names)
    for command in ("demo", "study", "explain", "inspect", "report", "reproduce"):
        for argument in app[command].assemble_argument_collection(
            default_parameter=app.default_parameter
        ):
            yield from (f"alescore {command} {name}" for name in argument.names if name != "*")


def test_the_public_surface_is_the_recorded_one():
    recorded, actual = set((HERE / "public_surface.txt").read_text().splitlines()), set(surface())
    assert recorded - actual == set(), "These were released, and programs rely on them."
    assert actual - recorded == set(), (
        "Add these to public_surface.txt, if they are to stay for good."
    )
