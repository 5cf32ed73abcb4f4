"""The table or chart that the output flags ask of a result."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args

from alescore.base.checking import one_of
from alescore.base.errors import AlescoreError
from alescore.base.text import as_number, fold
from alescore.cli import settings
from alescore.cli.flags import Showing
from alescore.cli.settings import column, items, pair

if TYPE_CHECKING:
    import pandas as pd

    from alescore import Contrast
    from alescore.api.result import ChartKind, Result
    from alescore.output.charts.style import Chart
    from alescore.output.display import DisplayTable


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


def chosen_pair(result: Result, showing: Showing) -> tuple[object, ...] | None:
    """Return the two groups of --change, --decompose or --gap."""
    for flag in ("decompose", "gap", "change"):
        if (text := getattr(showing, flag)) is not None:
            return tuple(settings.group(end, result.settings.get("by")) for end in _two(flag, text))
    return None


def _models(showing: Showing) -> tuple[str, str] | None:
    return None if showing.difference is None else _two("difference", showing.difference)


def _shown_models(showing: Showing) -> tuple[str, ...] | None:
    return tuple(items(showing.only_model)) if showing.only_model else None


def _shown_group(result: Result, showing: Showing) -> object:
    return showing.only_group and settings.group(showing.only_group, result.settings.get("by"))


def _features(result: Result, showing: Showing) -> tuple[str, ...]:
    return tuple(column(name, list(result.grid)) for name in items(showing.only or ""))


def table_name(showing: Showing) -> str | None:
    """Return the table that the flags ask for, if any."""
    asked = (
        name for name in ("difference", "decompose", "gap", "change") if getattr(showing, name)
    )
    return next(asked, showing.table)


def check_selection(showing: Showing) -> None:
    """Refuse the mistakes in the output flags that can be seen without a result."""
    from alescore.api.result import ChartKind
    from alescore.api.tabling import METRICS, TABLES

    for flag in ("difference", "decompose", "gap", "change"):
        if (text := getattr(showing, flag)) is not None:
            _two(flag, text)
    asked = [
        name for name in ("difference", "decompose", "gap", "change") if getattr(showing, name)
    ]
    if len(asked) > 1:
        raise AlescoreError(f"--{asked[0]} and --{asked[1]} each choose a table. Give one of them.")
    if asked and showing.table not in (None, asked[0]):
        raise AlescoreError(
            f"--{asked[0]} chooses its own table, so it cannot go with --table {showing.table}."
        )
    if showing.table == "change" and showing.change is None:
        raise AlescoreError("Name the two groups with --change A,B.")
    if showing.metric is not None:
        one_of("--metric", showing.metric, METRICS)
    if showing.table is not None:
        one_of("--table", showing.table, TABLES)
    for kind, _ in plots_of(showing):
        one_of("--plot", kind, (*get_args(ChartKind), "contrast"))
        if kind == "contrast" and not showing.contrast:
            raise AlescoreError("A contrast's chart needs --contrast FEATURE=A,B.")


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
        measure = showing.measure or "difference"
        found.append(_method(result, "contrast")(feature, *sides, measure=measure))
    return reduce(operator.add, found) if found else None


def contrast_edges(
    showing: Showing, data: pd.DataFrame, arguments: Mapping[str, Any]
) -> dict[str, list[object]]:
    """Return `extra_edges` with the ends of any contrast of a numeric feature, which makes it exact."""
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


def _choices(result: Result, showing: Showing) -> dict[str, Any]:
    """Return the keyword arguments that choose a table's rows."""
    pair = chosen_pair(result, showing)
    if (pair and showing.only_group) or (showing.difference and showing.only_model):
        raise AlescoreError(
            "A comparison of two names its own pair. Leave out --only-group or --only-model."
        )
    return {
        "group": pair or _shown_group(result, showing),
        "model": _models(showing) or _shown_models(showing),
        "metric": showing.metric,
        "features": _features(result, showing),
        "measure": None if showing.contrast else showing.measure,
        "over": showing.over,
    }


def chosen_tables(result: Result, showing: Showing, *, manuscript: bool) -> list[DisplayTable]:
    """Return the chosen table as people read it, for each outcome."""
    name = table_name(showing)
    source = contrasts_of(result, showing) or result
    choices = _choices(result, showing)
    tables = source._display_tables(name, manuscript=manuscript, **choices)
    if name is None and source is result and result.settings.get("monotone"):
        rows = {key: choices[key] for key in ("group", "model")}
        tables += result._display_tables("monotonicity", manuscript=manuscript, **rows)
    return tables


def chosen_frame(result: Result, showing: Showing) -> pd.DataFrame:
    """Return the chosen table as the library returns it."""
    source = contrasts_of(result, showing) or result
    choices = _choices(result, showing)
    return source.table(table_name(showing) or ("focus" if choices["measure"] else None), **choices)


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
    """Return the chart of one --plot."""
    contrasts = contrasts_of(result, showing)
    group = _shown_group(result, showing)
    model: Any = _shown_models(showing)
    if contrasts and kind in ("contrast", "history", "forest", "dose"):
        own_kind: Any = "contrast" if kind == "history" else kind
        return contrasts.plot(own_kind, model=model, group=group)
    return result.plot(
        cast("ChartKind", kind),
        metric=showing.metric,
        features=_features(result, showing),
        group=chosen_pair(result, showing) if kind in ("change", "decompose", "gap") else group,
        model=_models(showing) if kind == "difference" else model,
        measure=showing.measure if kind in ("dose", "forest") else None,
    )
