"""The table or chart that the output flags ask of a result."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from alescore.cli import settings
from alescore.cli.flags import Showing
from alescore.cli.settings import column, items, pair
from alescore.core.errors import AlescoreError
from alescore.core.text import as_number, fold

if TYPE_CHECKING:
    import pandas as pd

    from alescore import Contrast
    from alescore.api.result import ChartKind, Result
    from alescore.present.charts.style import Chart


def _two(flag: str, text: str) -> tuple[str, str]:
    if len(ends := items(text)) != 2:
        raise AlescoreError(
            f"--{flag} takes two values, A,B; got {text!r}. Put one that holds a comma in double quotes."
        )
    return ends[0], ends[1]


def _method(source: Result | Contrast, name: str) -> Any:
    if not hasattr(source, name):
        raise AlescoreError(f"This {type(source).__name__.lower()} has no {name}.")
    return getattr(source, name)


def _groups(result: Result, showing: Showing) -> tuple[object, ...] | None:
    flag = "change" if showing.decompose is None else "decompose"
    text = getattr(showing, flag)
    return text and tuple(
        settings.group(end, result.settings.get("by")) for end in _two(flag, text)
    )


def contrasts_of(result: Result, showing: Showing) -> Contrast | None:
    """Return every --contrast, added together; None if there is none."""
    found = []
    for text in showing.contrast or ():
        name, ends = pair("contrast", text)
        points = result.curves()
        feature = column(name, list(result.importance()["feature"].unique()))
        levels = set(points["level"][points["feature"] == feature].dropna().map(fold))
        sides = (
            end.split("+") if levels and fold(end) not in levels else end
            for end in _two("contrast", ends)
        )
        found.append(_method(result, "contrast")(feature, *sides))
    return reduce(operator.add, found) if found else None


def contrast_edges(
    showing: Showing, data: pd.DataFrame, arguments: Mapping[str, Any]
) -> dict[str, list[object]]:
    """`extra_edges`, with the ends of any contrast of a numeric feature, which makes it exact."""
    edges = {name: list(values) for name, values in arguments.get("extra_edges", {}).items()}
    for text in showing.contrast or ():
        feature, ends = pair("contrast", text)
        feature = column(feature, [*data.columns, *arguments.get("one_hot", ())])
        numbers = [as_number(end) for end in _two("contrast", ends)]
        numeric = feature in data.columns and data[feature].dtype.kind in "iuf"
        if (
            numeric
            and feature not in arguments.get("categories", ())
            and all(map(math.isfinite, numbers))
        ):
            edges[feature] = list(dict.fromkeys([*edges.get(feature, ()), *numbers]))
    return edges


def chosen_table(result: Result, showing: Showing) -> tuple[pd.DataFrame, str]:
    """With the start of its title."""
    source = contrasts_of(result, showing) or result
    if showing.difference is not None:
        return _method(source, "difference")(
            *_two("difference", showing.difference)
        ), "Difference: "
    if ends := _groups(result, showing):
        title = "Change from {} to {}: ".format(
            *_two("change", str(showing.decompose or showing.change))
        )
        return _method(source, "decompose" if showing.decompose else "change")(*ends), title
    if showing.table == "change":
        raise AlescoreError("Name the two groups with --change A,B.")
    if showing.table == "trend":
        return _method(source, "trend")(showing.over), "Trend per unit: "
    usual = (
        "estimates"
        if source is not result
        else "table"
        if hasattr(result, "table")
        else "importance"
    )
    frame = _method(source, (showing.table or usual).replace("-", "_"))()
    return (frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame), ""


def plots_of(showing: Showing) -> list[tuple[str, Path]]:
    plots = [
        (kind, Path(path)) for kind, path in (pair("plot", entry) for entry in showing.plot or ())
    ]
    for _, path in plots:
        if path.suffix.lower() not in (".svg", ".pdf", ".png"):
            raise AlescoreError(
                f"A chart's file must end in .svg, .pdf or .png; got {str(path)!r}."
            )
    return plots


def chosen_chart(result: Result, showing: Showing, kind: str) -> Chart:
    if kind == "contrast":
        if (contrasts := contrasts_of(result, showing)) is None:
            raise AlescoreError("A contrast's chart needs --contrast FEATURE=A,B.")
        return contrasts.plot()
    groups = _groups(result, showing) if kind in ("change", "decompose") else None
    models = (
        _two("difference", showing.difference)
        if kind == "difference" and showing.difference
        else None
    )
    return result.plot(cast("ChartKind", kind), metric=showing.metric, group=groups, model=models)
