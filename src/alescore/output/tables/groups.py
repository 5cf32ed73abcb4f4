"""The tables that compare groups or models."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from alescore.base.keys import Group
from alescore.base.text import find
from alescore.inference.testing import benjamini_hochberg
from alescore.output.display import DisplayColumn, DisplayRow, DisplayTable, number_column
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection
from alescore.output.tables.effects import (
    FEATURE,
    FLAGGED,
    WHERE,
    effects_table,
    feature_order,
    in_order_of,
    key_of,
    once_for_each,
    place_row,
)
from alescore.output.tables.focus import contrasts_table
from alescore.output.wording import joined, p_text, share_text
from alescore.results.frames import across, paired

# In place of a metric: the slope where a feature has one, which has more power, and else the leading one.
HEADLINE = "headline"
_MOST_GROUP_COLUMNS = 6
_ADJUSTED = number_column("Adjusted p", "p_adjusted")
_ALLOWING = "Adjusted p allows for the number of tests, by Benjamini and Hochberg's method."


def _located(shown: Presentation, frame: pd.DataFrame) -> list[DisplayRow]:
    rows = shown.readable(frame)
    for row in rows:
        place_row(row, shown.record.grid.get(row["feature"]), row["at"])
    return rows


@once_for_each
def history_table(shown: Presentation) -> DisplayTable:
    """Return each group's metrics as changes and trends read them: at one place for all groups."""
    common = {
        (*key_of(row), row["metric"]): row
        for row in _located(shown, across.at_shared_sites(shown.record))
    }
    places = {}
    if shown.over is not None:
        places = {group.text: group.parts[shown.over].position for group in shown.record.groups}
    rows = [
        row | common.get((*key_of(row), row["metric"]), {}) | {"position": places.get(row["group"])}
        for row in effects_table(shown).rows
    ]
    return DisplayTable(
        title=f"Effects by {shown.by}, read at one place for all",
        unit=shown.unit,
        columns=[FEATURE, *shown.estimate_columns(), WHERE, FLAGGED],
        rows=rows,
        follows=("metric", "model", "group"),
    )


def _with_headline(shown: Presentation, rows: Sequence[DisplayRow]) -> list[DisplayRow]:
    """Return the rows, and again under `HEADLINE` those that lead, adjusted as one family."""
    leading = shown.metrics[0]
    sloped = {(row["model"], row["feature"]) for row in rows if row["metric"] == "slope"}
    headline: list[DisplayRow] = []
    for model in shown.models:
        own = [
            row
            for row in rows
            if row["model"] == model
            and row["metric"]
            == ("slope" if (model, row["feature"]) in sloped and leading == "mua" else leading)
        ]
        adjusted = benjamini_hochberg(np.array([row["p_value"] for row in own]))
        headline += [
            row
            | {"metric": HEADLINE, "p_adjusted": p, "p_adjusted_text": p_text(p), "clear": p < 0.05}
            for row, p in zip(own, adjusted, strict=True)
        ]
    return [*rows, *headline]


def _by_p_value(rows: Iterable[DisplayRow]) -> list[DisplayRow]:
    return sorted(rows, key=lambda row: np.nan_to_num(row["p_value"], nan=2))


def _with_values(
    selection: Selection, rows: Sequence[DisplayRow], groups: Sequence[Group], kind: str
) -> list[DisplayColumn]:
    """Add to each test the groups' values that it compares, and return their columns."""
    shown = selection.shown
    values = contrasts_table(selection).rows if selection.contrasts else history_table(shown).rows
    series = defaultdict(list)
    for row in values:
        if math.isfinite(row["estimate"]):
            series[
                row["model"],
                row["feature"],
                row["metric"],
                row.get("at") if selection.contrasts else None,
            ].append(row)
    position = {group.text: i for i, group in enumerate(groups)}
    for row in rows:
        own = series[
            row["model"], row["feature"], row["metric"], row["at"] if selection.contrasts else None
        ]
        own = [
            one
            for one in own
            if one["group"] in position and (kind != "trend" or one["within"] == row["within"])
        ]
        own.sort(
            key=lambda one: one["estimate"] if kind == "homogeneity" else position[one["group"]]
        )
        for one in own:
            row |= {
                f"g{position[one['group']]}": one["estimate"],
                f"g{position[one['group']]}_text": one["estimate_text"],
            }
        for end, one in zip(("first", "last"), own[:1] + own[-1:], strict=False):
            row |= {
                end: one["estimate"],
                f"{end}_text": one["estimate_text"],
                f"{end}_group": one["group"],
            }
    if len(groups) <= _MOST_GROUP_COLUMNS and not any(row["within"] for row in rows):
        return [number_column(group.text, f"g{i}") for i, group in enumerate(groups)]
    first, last = ("Lowest", "Highest") if kind == "homogeneity" else ("First", "Last")
    return [
        number_column(first, "first"),
        DisplayColumn(f"{first} in", "first_group"),
        number_column(last, "last"),
        DisplayColumn(f"{last} in", "last_group"),
    ]


def prevalence_notes(shown: Presentation) -> list[str]:
    """Return how common a study's outcome is in its groups, or of many in the first and the last."""
    shares = {
        cell.group.text: cell.scores.prevalence
        for cell in shown.record.cells
        if cell.group and cell.scores and math.isfinite(cell.scores.prevalence)
    }
    if len(shares) < 2 or shown.outcome.top_fraction is not None:
        return []
    parts = [f"{share_text(share)} in {group}" for group, share in shares.items()]
    parts = parts if len(parts) <= _MOST_GROUP_COLUMNS else [parts[0], parts[-1]]
    return [f"Overall, {shown.outcome.text} is {joined(parts, len(parts))}."]


def _tests(
    selection: Selection,
    frame: pd.DataFrame,
    *,
    kind: str,
    title: str,
    groups: Sequence[Group],
    results: Sequence[DisplayColumn],
) -> DisplayTable:
    """Return a table of tests across groups: each group's estimate, and then the `results`."""
    shown = selection.shown
    rows = _located(shown, frame)
    for row in rows:
        row["test"] = kind
        if kind == "change":
            row["within"] = ""
        if kind == "homogeneity":
            row["i_squared_text"] = (
                "" if math.isnan(row["i_squared"]) else f"{row['i_squared']:.0%}"
            )
    values = _with_values(selection, rows, groups, kind)
    return DisplayTable(
        title=title,
        unit=shown.unit,
        columns=[
            FEATURE,
            DisplayColumn("Within", "within"),
            WHERE,
            *values,
            *results,
            _ADJUSTED,
            FLAGGED,
        ],
        rows=_by_p_value(rows if selection.contrasts else _with_headline(shown, rows)),
        follows=("metric", "model"),
        notes=[*prevalence_notes(shown), _ALLOWING],
    )


def change_table(selection: Selection) -> DisplayTable:
    shown = selection.shown
    a, b = selection.pair_of_groups
    ordered = shown.over is not None
    return _tests(
        selection,
        across.change(selection.record, a, b, selection.statistics),
        kind="change",
        title=f"Change from {a} to {b}"
        if ordered
        else f"Difference between groups: {b} against {a}",
        groups=[a, b],
        results=shown.estimate_columns("Change" if ordered else "Difference"),
    )


def trend_table(selection: Selection) -> DisplayTable:
    shown = selection.shown
    record = selection.record
    name = selection.over or (None if shown.over is None else record.by[shown.over])
    frame = across.trend(record, selection.statistics, name)
    column = find(name, record.by, "`by` column")
    parts = sorted({group.parts[column] for group in record.groups}, key=lambda p: p.position or 0)
    yearly = parts[0].kind in ("date", "period", "dated text") or "year" in str(name).lower()
    per = " per year" if yearly else f" per unit of {shown.label(str(name))}"
    table = _tests(
        selection,
        frame,
        kind="trend",
        title=f"Trend{per} from {parts[0].text} to {parts[-1].text}",
        groups=record.groups,
        results=shown.estimate_columns("Trend"),
    )
    return replace(table, rows=[row | {"per": per} for row in table.rows])


def homogeneity_table(selection: Selection) -> DisplayTable:
    table = _tests(
        selection,
        across.homogeneity(selection.record, selection.statistics),
        kind="homogeneity",
        title=f"Difference between values of {selection.shown.by}",
        groups=selection.record.groups,
        results=[number_column("I squared", "i_squared")],
    )
    return replace(
        table,
        notes=["I squared is the share of the groups' spread that is beyond noise.", *table.notes],
    )


def leading_tests(shown: Presentation) -> DisplayTable | None:
    """Return the trend; between two groups, their change; and among unordered ones, whether they differ."""
    if shown.record.kind not in ("study", "explanation") or len(shown.groups) < 2:
        return None
    if len(shown.groups) == 2:
        return change_table(Selection(shown))
    return (homogeneity_table if shown.over is None else trend_table)(Selection(shown))


def decompose_table(selection: Selection) -> DisplayTable:
    """Return each change as a total, a relationship and a population."""
    shown = selection.shown
    a, b = selection.pair_of_groups
    return DisplayTable(
        title=f"Parts of the change from {a} to {b}",
        unit=shown.unit,
        columns=[
            FEATURE,
            DisplayColumn("Part", "part"),
            WHERE,
            *shown.estimate_columns(),
            _ADJUSTED,
            FLAGGED,
        ],
        rows=_located(shown, paired.decompose(selection.record, a, b, selection.statistics)),
        follows=("metric", "model"),
        notes=[
            "The total is the change on each group's own rows. The relationship is the change on the "
            "same rows for both, and the population is the rest."
        ],
    )


def difference_table(selection: Selection, pairs: Iterable[Sequence[str]] = ()) -> DisplayTable:
    """Return the second model less the first, for these pairs or else the chosen one."""
    shown = selection.shown
    frames = [
        paired.difference(selection.record, a, b, selection.statistics)
        for a, b in pairs or [selection.pair_of_models]
    ]
    rows = [row for frame in frames for row in _located(shown, frame)]
    for row in rows:
        if row["null"]:  # ratios are compared by their quotient
            row["model"] = row["model"].replace(" - ", " / ")
    return DisplayTable(
        title="Paired differences between models",
        unit=shown.unit,
        columns=[
            FEATURE,
            DisplayColumn("Models", "model"),
            WHERE,
            *shown.estimate_columns(),
            _ADJUSTED,
            FLAGGED,
        ],
        rows=in_order_of(feature_order(shown, shown.models[0]), rows),
        follows=("metric", "group"),
        notes=[_ALLOWING],
    )
