"""The tables of named contrasts, and of one feature in focus."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from alescore.base.checking import names
from alescore.base.errors import AlescoreError
from alescore.base.outcome import Outcome
from alescore.base.text import joined
from alescore.output.display import DisplayColumn, DisplayRow, DisplayTable, number_column
from alescore.output.presentation import Presentation, is_ratio, unit_of
from alescore.output.selection import Selection
from alescore.output.tables.effects import FEATURE, FLAGGED, WHERE, place_row, plain_count
from alescore.output.wording import among_text, capitalised, model_text, p_text
from alescore.results.records import Cell, Record

_MOST_ADJUSTERS = 20
_P = number_column("p", "p_value")
_COUNTS = [
    number_column("n", "n_rows"),
    number_column("Events", "n_events"),
    number_column("Person-time", "person_time"),
]
_COUNTED = ("n_rows", "n_events", "person_time")


def _placed(shown: Presentation, frame: pd.DataFrame) -> list[DisplayRow]:
    rows = shown.readable(frame)
    for row in rows:
        ends = row["start"], row["end"]
        place_row(row, None, None)
        row["start"], row["end"] = ends
        row["ends"] = f"{row['start']} → {row['end']}{among_text(row['overlap'])}"
        row["cell_text"] = row["cell_text"] or row["where"]
    return rows


def contrasts_table(selection: Selection) -> DisplayTable:
    """Return the chosen contrasts, with their intervals and p-values."""
    shown = selection.shown
    rows = _placed(shown, selection.frame("estimates"))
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


def _chosen_cells(selection: Selection) -> Record:
    """Return the record of one model in one group, with every set of adjusters."""
    model = selection.one_model
    group = selection.one_group
    return selection.shown.whole.keeping(
        lambda cell: cell.model == model and str(cell.group or "") in (group, "")
    )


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


def _prefixed(prefix: str, numbers: DisplayRow) -> DisplayRow:
    return {f"{prefix}_{name}": value for name, value in numbers.items()}


def _focus_lines(shown: Presentation, nested: Sequence[Sequence[DisplayRow]]) -> list[DisplayRow]:
    """Return a line for each level or value of one feature, from its rows under each set of adjusters."""
    lines = []
    for rows in zip(*nested, strict=True):
        last = rows[-1]
        line = {name: last[name] for name in ("label", *_COUNTED)} | {"value": last["end"]}
        line |= {f"{name}_text": plain_count(last[name]) for name in _COUNTED}
        mean = shown.numbers(
            shown.outcome, last["mean"], last["mean_low"], last["mean_high"], signed=False
        )
        line |= _prefixed("level", mean) | {"flag_set": set(), "adjusted": last}
        for i, row in enumerate(rows):
            if row["is_reference"]:
                line[f"a{i}_cell_text"] = "Reference"
                continue
            text = (row["cell_text"] or "withheld") + ("†" if row["flags"] else "")
            line |= _prefixed(f"a{i}", row | {"cell_text": text})
            line["flag_set"] |= row["flag_set"]
        lines.append(line)
    for prefix in ("level", *(f"a{i}" for i in range(len(nested)))):
        _align_decimals(shown, lines, prefix)

    tests = {"p, overall": "p_flat", "p for trend": "p_trend", "p for non-linearity": "p_nonlinear"}
    has_two_points = shown.record.grid[nested[0][0]["feature"]].size == 2
    for heading, name in ({"p": "p_flat"} if has_two_points else tests).items():
        p_values = [rows[0][name] for rows in nested]
        if np.isfinite(p_values).any():
            lines.append({"value": heading, "label": lines[0]["label"]})
            for i, p in enumerate(p_values):
                lines[-1] |= _prefixed(
                    f"a{i}", {"cell_text": p_text(p), "estimate": p, "decimals": 3}
                )
    return lines


def _about_the_rows(shown: Presentation, cell: Cell, features: Sequence[str]) -> Iterator[str]:
    """Yield the counts, and which of those rows are not on the curve or were filled in."""
    events = "" if cell.n_events is None else f", with {cell.n_events:,.0f} events"
    events += f" and a person-time of {cell.person_time:,.0f}" if cell.person_time else ""
    yield f"There are {cell.n_rows:,} rows{events}. Counts are unweighted."
    for effect in (effect for effect in cell.effects if effect.axis.feature in features):
        label = shown.label(effect.axis.feature)
        if effect.coverage.n_missing:
            yield f"{effect.coverage.n_missing:,} of the rows lack {label}."
        if effect.coverage.n_outside:
            outside = effect.coverage.n_outside
            yield f"{outside:,} of the rows, with their events, lie outside the curve of {label}."
    lacking = shown.facts.filled if isinstance(shown.facts.filled, dict) else {}
    if filled := [
        shown.label(name) for name in cell.inputs if name in lacking and name not in features
    ]:
        yield f"Rows that lack {joined(filled)} were kept, with the value filled in."


def _about_the_adjusters(shown: Presentation, cell: Cell, features: Sequence[str]) -> str:
    others = [
        shown.label(name) for name in cell.inputs if name not in features or len(features) > 1
    ]
    how = f"adjusted for {joined(others, _MOST_ADJUSTERS)}" if others else "unadjusted"
    return f"{cell.adjustment}: {how}." if cell.adjustment else f"The estimate is {how}."


def focus_table(selection: Selection) -> DisplayTable:
    """Return a row for each level or contrast, and a column for each set of adjusters."""
    selection = selection.of_one_group
    shown = selection.shown
    features = selection.focused_features
    record = _chosen_cells(selection)
    cells = record.cells
    nested: dict[str, dict[str | None, list[DisplayRow]]] = defaultdict(lambda: defaultdict(list))
    for row in shown.readable(selection.frame("focus", record)):
        nested[row["feature"]][row.get("adjustment")].append(row)
    overlaps = [
        f"The estimate for {rows[0]['label']}{f' ({adjustment})' if adjustment else ''} holds among the "
        f"{rows[-1]['overlap']:.0%} of the rows in which its levels all occur."
        for by_adjustment in nested.values()
        for adjustment, rows in by_adjustment.items()
        if 0 < rows[-1]["overlap"] < 1
    ]

    level = {"probability": "Risk, %", "rate": "Rate"}.get(shown.outcome.scale, "Mean")
    names_of = joined(map(shown.label, features))
    setting = selection.caption(
        shown.intervals, model=selection.one_model, group=selection.one_group
    )
    return DisplayTable(
        title=capitalised(f"{shown.outcome.phrase} by {names_of}: {setting}"),
        unit=unit_of(shown.outcome, selection.one_measure),
        columns=[
            *([FEATURE] if len(features) > 1 else []),
            DisplayColumn(names_of if len(features) == 1 else "Value", "value"),
            *_COUNTS,
            *(
                replace(
                    _cell_column(cell.adjustment or "Estimate", f"a{i}"), leads=cell is cells[-1]
                )
                for i, cell in enumerate(cells)
            ),
            _cell_column(f"{level} ({cells[-1].adjustment or 'adjusted'})", "level"),
        ],
        rows=[line for one in nested.values() for line in _focus_lines(shown, list(one.values()))],
        notes=[
            *_about_the_rows(shown, cells[-1], features),
            *(_about_the_adjusters(shown, cell, features) for cell in cells),
            *overlaps,
        ],
    )


def subgroups_table(selection: Selection) -> DisplayTable:
    """Return, for each contrast, a row for all the rows and one for each subgroup."""
    selection = selection.of_one_group
    shown = selection.shown
    record = _chosen_cells(selection)
    rows = _placed(shown, selection.frame("forest", record))
    if not rows:
        raise AlescoreError("The feature has no curve here: it is constant, absent or withheld.")
    contrasts = names(f"{row['label']}: {row['at']}" for row in rows)
    tested: set[str] = set()
    for (at, modifier), levels in groupby(rows, key=lambda row: (row["at"], row["modifier"])):
        for position, row in enumerate(levels):
            row |= {f"{name}_text": plain_count(row[name]) for name in _COUNTED}
            row |= {"contrast": f"{row['label']}: {at}", "modifier": shown.label(modifier)}
            # A modifier's tests are printed once.
            if position:
                row["p_interaction_text"] = ""
            if modifier in tested or len(contrasts) < 2:
                row["p_joint_text"] = ""
            tested.add(modifier)

    estimate = {"Estimate": "estimate", f"{shown.level} low": "low", f"{shown.level} high": "high"}
    setting = selection.caption(
        *record.adjustments[-1:], model=selection.one_model, group=selection.one_group
    )
    return DisplayTable(
        title=f"{joined(contrasts, 3)}, by subgroup: {setting}",
        columns=[
            *([DisplayColumn("Contrast", "contrast")] if len(contrasts) > 1 else []),
            DisplayColumn("Modifier", "modifier"),
            DisplayColumn("Subgroup", "level"),
            *_COUNTS,
            DisplayColumn(
                f"Estimate ({shown.level} interval)",
                "cell_text",
                True,
                estimate,
                "decimals",
                leads=True,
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
    """Return the linear models' coefficients in their own units, or with a measure as ratios."""
    shown = selection.shown
    frame = selection.frame("coefficients", shown.whole)
    rows = shown.readable(frame.drop(columns="estimate"))
    notes = []
    for row, estimate in zip(rows, frame["estimate"], strict=True):
        ends = row["conf_low"], row["conf_high"]
        numbers = shown.numbers(Outcome("prediction"), estimate, *ends, metric=selection.measure)
        row |= numbers | {"own_unit": row["unit"], "unit": ""}
        row["term"] = ": ".join(
            part for part in (row["label"], row["level"]) if isinstance(part, str)
        )
        if isinstance(row["reference"], str):
            row["term"] += f" against {row['reference']}"
        row["n_rows_text"] = plain_count(row["n_rows"])
        row["r_squared_text"] = shown.number(row["r_squared"], 3, signed=False)
        notes += (
            [capitalised(f"{model_text(row['model'])} is {row['note']}.")] if row["note"] else []
        )
    what = (
        rows[0]["own_unit"].partition(" per ")[0] if is_ratio(selection.measure) else "coefficient"
    )
    return DisplayTable(
        title=capitalised(f"{what}s for {shown.outcome.event or shown.outcome.text}"),
        columns=[
            DisplayColumn("Adjustment", "adjustment"),
            DisplayColumn("Term", "term"),
            *shown.estimate_columns(capitalised(what)),
            _P,
            DisplayColumn("Unit", "own_unit"),
            _COUNTS[0],
            number_column("R squared", "r_squared"),
        ],
        rows=rows,
        follows=("model", "group"),
        notes=names(notes),
    )
