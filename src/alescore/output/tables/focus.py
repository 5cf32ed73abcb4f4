"""The tables of named contrasts, and of one feature in focus."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from alescore.base.checking import names
from alescore.base.errors import AlescoreError
from alescore.base.outcome import Outcome
from alescore.base.text import as_number
from alescore.output.display import DisplayColumn, DisplayRow, DisplayTable, number_column
from alescore.output.presentation import Presentation, unit_of
from alescore.output.selection import Selection
from alescore.output.tables.effects import FEATURE, FLAGGED, WHERE, place_row, plain_count
from alescore.output.wording import among_text, joined, p_text
from alescore.results.estimands.contrasts import (
    Endpoints,
    level_reading,
    places_of,
    usual_contrasts,
)
from alescore.results.estimands.summary import Summary, summaries
from alescore.results.frames import extras
from alescore.results.frames.contrasts import contrast_estimates, subgroups
from alescore.results.records import Cell

_P = number_column("p", "p_value")
_COUNTS = [number_column("n", "n_rows"), number_column("Events", "n_events")]


def _placed(
    shown: Presentation, frame: pd.DataFrame, contrasts: Sequence[Endpoints]
) -> list[DisplayRow]:
    ends = {(contrast.feature, contrast.text): contrast.ends for contrast in contrasts}
    rows = shown.readable(frame)
    for row in rows:
        place_row(row, None, None)
        row["start"], row["end"] = ends[row["feature"], row["at"]]
        row["ends"] = f"{row['start']} → {row['end']}{among_text(row['overlap'])}"
        if not row["cell_text"]:
            row["cell_text"] = row["where"]
    return rows


def contrasts_table(selection: Selection) -> DisplayTable:
    """Return the chosen contrasts, with their intervals and p-values."""
    shown = selection.shown
    frame = contrast_estimates(selection.record, selection.contrasts)
    rows = _placed(shown, frame, selection.contrasts)
    for row in rows:
        row["e_value_text"] = shown.number(row.get("e_value", math.nan), 2, signed=False)
    return DisplayTable(
        title="Contrasts between chosen values",
        columns=[
            FEATURE,
            DisplayColumn(shown.by, "group"),
            replace(WHERE, text="ends"),
            *shown.estimate_columns(),
            _P,
            number_column("E-value", "e_value"),
            FLAGGED,
        ],
        rows=rows,
        follows=("model",),
    )


def focused_features(selection: Selection) -> list[str]:
    """Return the features of the contrasts, or else those that are chosen or in focus."""
    features = (
        names(c.feature for c in selection.contrasts) or selection.features or selection.shown.focus
    )
    if not features and len(selection.record.features) > 1:
        raise AlescoreError("Name the feature in `features`, or run the study with a `focus`.")
    return list(features or selection.record.features)


def summaries_of(selection: Selection, feature: str, *, group: str | None = None) -> list[Summary]:
    """Return a feature's effect under each set of adjusters, for one model and one group."""
    wanted = selection.one_group if group is None else group
    return [
        summary
        for summary in summaries(selection.shown.whole)
        if summary.axis.feature == feature
        and summary.cell.model == selection.one_model
        and str(summary.cell.group or "") in (wanted, "")
    ]


def _contrasts_of(
    selection: Selection, summary: Summary, *, to_the_ends: bool = True
) -> list[Endpoints]:
    named = [one for one in selection.contrasts if one.feature == summary.axis.feature]
    return named or usual_contrasts(
        selection.record, summary, selection.one_measure, to_the_ends=to_the_ends
    )


def _level_row(shown: Presentation, summary: Summary, texts: Sequence[str]) -> DisplayRow:
    """Return a value's name, its counts if it is a level, and the adjusted risk or mean there."""
    row: DisplayRow = {"value": " or ".join(texts), "label": shown.label(summary.axis.feature)}
    places = places_of(summary, texts)
    coverage = summary.effect.coverage
    if not summary.axis.numeric:
        for name, counts in (("n_rows", coverage.support), ("n_events", coverage.events)):
            if len(counts):
                row[name] = float(sum(counts[int(place)] for place in places))
                row[f"{name}_text"] = plain_count(row[name])
    level = level_reading(summary, texts)[0]
    numbers = shown.numbers(
        summary.cell.outcome, level.estimate, level.conf_low, level.conf_high, signed=False
    )
    return row | {f"level_{name}": value for name, value in numbers.items()}


def _cell_column(heading: str, prefix: str, *more: tuple[str, str]) -> DisplayColumn:
    """Return a column of "estimate (low, high)", whose numbers are in the fields with this prefix."""
    suffixes = [("", "estimate"), (" low", "low"), (" high", "high"), *more]
    return DisplayColumn(
        heading,
        f"{prefix}_cell_text",
        numeric=True,
        data={heading + suffix: f"{prefix}_{name}" for suffix, name in suffixes},
        decimals=f"{prefix}_decimals",
    )


def _align_decimals(shown: Presentation, rows: Sequence[DisplayRow], prefix: str) -> None:
    """Rewrite one column's cells with as many decimals as its most precise one has."""
    known = [row for row in rows if math.isfinite(row.get(f"{prefix}_low", math.nan))]
    decimals = max((row[f"{prefix}_decimals"] for row in known), default=0)
    for row in known:
        signed = prefix != "level" and not row[f"{prefix}_null"]
        estimate, low, high = (
            shown.number(row[f"{prefix}_{name}"], decimals, signed=signed)
            for name in ("estimate", "low", "high")
        )
        dagger = "†" if row[f"{prefix}_cell_text"].endswith("†") else ""
        row[f"{prefix}_cell_text"] = f"{estimate} ({low}, {high}){dagger}"
        row[f"{prefix}_decimals"] = decimals


def _focus_rows(selection: Selection, nested: Sequence[Summary]) -> list[DisplayRow]:
    """Return a row for each level or value of the focus, with a cell for each set of adjusters."""
    shown = selection.shown
    last = nested[-1]
    contrasts = _contrasts_of(selection, last)
    rows = []
    for start, own in groupby(contrasts, key=lambda contrast: contrast.start):
        block = [
            _level_row(shown, last, start)
            | {f"a{i}_cell_text": "Reference" for i in range(len(nested))}
        ]
        for contrast in own:
            row = _level_row(shown, last, contrast.end)
            row["flag_set"] = set()
            for i, summary in enumerate(nested):
                estimate, flags, _ = contrast.reading(summary)
                interval = estimate.interval(summary.cell.conf_level)
                numbers = shown.numbers(
                    summary.cell.outcome,
                    interval.estimate,
                    interval.conf_low,
                    interval.conf_high,
                    metric=contrast.metric,
                )
                numbers["cell_text"] = (numbers["cell_text"] or "withheld") + ("†" if flags else "")
                row |= {f"a{i}_{name}": value for name, value in numbers.items()}
                row["flag_set"] |= flags
            block.append(row)
        if last.axis.numeric:
            block.sort(key=lambda row: as_number(row["value"]))
        rows += block
    for prefix in ("level", *(f"a{i}" for i in range(len(nested)))):
        _align_decimals(shown, rows, prefix)
    tests = {"p, overall": "p_flat", "p for trend": "p_trend", "p for non-linearity": "p_nonlinear"}
    for name, attribute in tests.items() if last.axis.size > 2 else [("p", "p_flat")]:
        p_values = [getattr(one.tests_on(selection.one_measure), attribute) for one in nested]
        if np.isfinite(p_values).any():
            rows.append({"value": name, "label": shown.label(last.axis.feature)})
            for i, p in enumerate(p_values):
                rows[-1] |= {f"a{i}_cell_text": p_text(p), f"a{i}_estimate": p, f"a{i}_decimals": 3}
    return rows


def counts_note(cell: Cell) -> str:
    events = "" if cell.n_events is None else f", with {cell.n_events:,.0f} events"
    return f"There are {cell.n_rows:,} rows{events}. Counts are unweighted."


def _lacking_notes(shown: Presentation, by_feature: Sequence[Sequence[Summary]]) -> list[str]:
    return [
        f"{count:,} of the rows lack {shown.label(nested[-1].axis.feature)}."
        for nested in by_feature
        if (count := nested[-1].effect.coverage.n_missing)
    ]


def _overlap_notes(shown: Presentation, by_feature: Sequence[Sequence[Summary]]) -> list[str]:
    return [
        f"{summary.cell.adjustment or 'The estimate'} for {shown.label(summary.axis.feature)} holds among "
        f"the {share:.0%} of the rows in which its levels all occur."
        for nested in by_feature
        for summary in nested
        for share in summary.effect.coverage.overlap[-1:]
        if 0 < share < 1
    ]


def focus_table(selection: Selection) -> DisplayTable:
    """Return a row for each level or contrast, and a column for each set of adjusters."""
    shown = selection.shown
    features = focused_features(selection)
    by_feature = [summaries_of(selection, name) for name in features]
    cells = [summary.cell for summary in by_feature[0]]
    level = {"probability": "Risk, %", "rate": "Rate"}.get(shown.outcome.scale, "Mean")
    adjusters = []
    for cell in cells:
        others = [
            shown.label(name) for name in cell.inputs if name not in features or len(features) > 1
        ]
        how = f"adjusted for {joined(others, len(others))}" if others else "unadjusted"
        adjusters.append(
            f"{cell.adjustment}: {how}." if cell.adjustment else f"The estimate is {how}."
        )
    names_of = joined(map(shown.label, features))
    setting = selection.caption(
        shown.intervals, model=selection.one_model, group=selection.one_group
    )
    return DisplayTable(
        title=f"{shown.outcome.text} by {names_of}: {setting}",
        unit=unit_of(shown.outcome, selection.one_measure),
        columns=[
            *([FEATURE] if len(features) > 1 else []),
            DisplayColumn(names_of if len(features) == 1 else "Value", "value"),
            *_COUNTS,
            *(_cell_column(cell.adjustment or "Estimate", f"a{i}") for i, cell in enumerate(cells)),
            _cell_column(f"{level} ({cells[-1].adjustment or 'adjusted'})", "level"),
        ],
        rows=[row for nested in by_feature for row in _focus_rows(selection, nested)],
        notes=[
            counts_note(cells[-1]),
            *_lacking_notes(shown, by_feature),
            *adjusters,
            *_overlap_notes(shown, by_feature),
        ],
    )


def forest_contrasts(selection: Selection) -> list[Endpoints]:
    """Return the named contrasts; or against the reference each level, or the farthest usual value."""
    chosen = []
    for name in focused_features(selection):
        summary = summaries_of(selection, name)[-1]
        own = _contrasts_of(selection, summary, to_the_ends=False)
        if summary.axis.numeric and not selection.contrasts:
            own.sort(key=lambda one: abs(as_number(one.end[0]) - as_number(one.start[0])))
            own = own[-1:]
        chosen += own
    return chosen


def subgroups_table(selection: Selection) -> DisplayTable:
    """Return, for each contrast, a row for all the rows and one for each subgroup."""
    shown = selection.shown
    contrasts = forest_contrasts(selection)
    chosen = {"model": selection.one_model, "group": selection.one_group}
    cell = summaries_of(selection, contrasts[0].feature)[-1].cell
    rows = []
    for contrast in contrasts:
        overall = contrast_estimates(selection.record, [contrast]).assign(
            modifier="", level="All", n_rows=cell.n_rows, n_events=cell.n_events or np.nan
        )
        parts = (
            [overall, subgroups(selection.record, [contrast])]
            if selection.record.subgroups
            else [overall]
        )
        own = [row for part in parts for row in _placed(shown, part, [contrast])]
        own = [row for row in own if all(row[key] == value for key, value in chosen.items())]
        for modifier, levels in groupby(own, key=lambda row: row["modifier"]):
            for position, row in enumerate(levels):
                row |= {f"{name}_text": plain_count(row[name]) for name in ("n_rows", "n_events")}
                row["contrast"] = f"{row['label']}: {contrast.text}"
                row["modifier"] = shown.label(modifier)
                if position:  # a modifier's test is printed once
                    row["p_interaction_text"] = ""
                if (
                    position
                    or contrast != contrasts[0]
                    or row.get("p_joint") == row.get("p_interaction")
                    or len(contrasts) < 2
                ):
                    row["p_joint_text"] = ""
                rows.append(row)
    estimate = {"Estimate": "estimate", f"{shown.level} low": "low", f"{shown.level} high": "high"}
    named = joined(names(row["contrast"] for row in rows), 3)
    return DisplayTable(
        title=f"{named}, by subgroup: {selection.caption(cell.adjustment or '', **chosen)}",
        columns=[
            *([DisplayColumn("Contrast", "contrast")] if len(contrasts) > 1 else []),
            DisplayColumn("Modifier", "modifier"),
            DisplayColumn("Subgroup", "level"),
            *_COUNTS,
            DisplayColumn(
                f"Estimate ({shown.level} interval)", "cell_text", True, estimate, "decimals"
            ),
            number_column("p for interaction", "p_interaction"),
            number_column("p over all levels", "p_joint"),
            FLAGGED,
        ],
        rows=rows,
        notes=[
            "Counts are unweighted, and are of the whole subgroup.",
            "The p for interaction tests that a modifier's subgroups are alike.",
        ],
    )


def coefficients_table(selection: Selection) -> DisplayTable:
    """Return the linear models' coefficients, in their own units."""
    shown = selection.shown
    frame = extras.coefficients(shown.whole)
    rows = shown.readable(frame.drop(columns="estimate"))
    notes = []
    for row, estimate in zip(rows, frame["estimate"], strict=True):
        numbers = shown.numbers(Outcome("prediction"), estimate, row["conf_low"], row["conf_high"])
        row |= numbers | {"own_unit": row["unit"], "unit": ""}
        row["term"] = ": ".join(
            part for part in (row["label"], row["level"]) if isinstance(part, str)
        )
        if isinstance(row["reference"], str):
            row["term"] += f" against {row['reference']}"
        row["n_rows_text"] = plain_count(row["n_rows"])
        row["r_squared_text"] = shown.number(row["r_squared"], 3, signed=False)
        notes += [f"Model {row['model']} is {row['note']}."] if row["note"] else []
    return DisplayTable(
        title=f"Coefficients for {shown.outcome.quantity}",
        columns=[
            DisplayColumn("Adjustment", "adjustment"),
            DisplayColumn("Term", "term"),
            *shown.estimate_columns("Coefficient"),
            _P,
            DisplayColumn("Unit", "own_unit"),
            _COUNTS[0],
            number_column("R squared", "r_squared"),
        ],
        rows=rows,
        follows=("model", "group"),
        notes=names(notes),
    )
