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


def _groups(result: Result, showing: Showing) -> tuple[object, ...] | None:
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
    from alescore.output.selection import METRIC_NAMES

    for flag in ("difference", "decompose", "gap", "change"):
        if (text := getattr(showing, flag)) is not None:
            _two(flag, text)
    asked = [
        name for name in ("difference", "decompose", "gap", "change") if getattr(showing, name)
    ]
    if asked and showing.table not in (None, asked[0]):
        raise AlescoreError(
            f"--{asked[0]} chooses its own table, so it cannot go with --table {showing.table}."
        )
    if showing.table == "change" and showing.change is None:
        raise AlescoreError("Name the two groups with --change A,B.")
    if showing.metric is not None:
        one_of("--metric", showing.metric, METRIC_NAMES)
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


def chosen_tables(result: Result, showing: Showing, *, manuscript: bool) -> list[DisplayTable]:
    """Return the chosen table as people read it, for each outcome."""
    name = table_name(showing)
    chosen: dict[str, Any] = {
        "manuscript": manuscript,
        "group": (name != "difference" and _groups(result, showing))
        or _shown_group(result, showing),
        "model": _models(showing) or _shown_models(showing),
        "over": showing.over,
    }
    if contrasts := contrasts_of(result, showing):
        return contrasts._display_tables(None if name == "estimates" else name, **chosen)
    tables = result._display_tables(
        name,
        metric=showing.metric,
        features=_features(result, showing),
        measure=showing.measure,
        **chosen,
    )
    if name is None and result.settings.get("monotone"):
        tables += result._display_tables("monotonicity", **chosen)
    return tables


def chosen_frame(result: Result, showing: Showing) -> pd.DataFrame:
    """Return the chosen table as the library returns it."""
    import pandas as pd

    from alescore.base.rows import rows_of

    source = contrasts_of(result, showing) or result
    name = table_name(showing)
    if name in ("effects", "focus", None):
        usual = "table" if hasattr(result, "table") else "importance"
        name = usual if source is result else "estimates"
    if name == "subgroups" and source is result:
        raise AlescoreError("As CSV or JSON, the subgroups need --contrast FEATURE=A,B.")
    match name:
        case "difference":
            frame = _method(source, name)(*_models(showing) or ())
        case "change" | "decompose" | "gap":
            frame = _method(source, name)(*_groups(result, showing) or ())
        case "trend":
            frame = _method(source, name)(showing.over)
        case "families":
            frame = result.ranking(by="family")
        case "predictions":
            features = _features(result, showing) or result.importance()["feature"].unique()
            frame = pd.concat(map(_method(result, name), features), ignore_index=True)
        case _:
            frame = _method(source, str(name).replace("-", "_"))()
    frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
    return rows_of(
        frame,
        feature=_features(result, showing),
        model=None if showing.difference else _shown_models(showing),
        group=showing.only_group,
    )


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
        group=_groups(result, showing) if kind in ("change", "decompose", "gap") else group,
        model=_models(showing) if kind == "difference" else model,
        measure=showing.measure if kind in ("dose", "forest") else None,
    )
