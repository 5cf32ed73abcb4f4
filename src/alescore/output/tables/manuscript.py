"""The tables that `export` writes, by name."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from alescore.base.checking import names, several
from alescore.base.errors import AlescoreError
from alescore.base.text import joined
from alescore.output.display import DisplayColumn, DisplayRow, DisplayTable, plain_table
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection, selections
from alescore.output.tables.curves import dose_table
from alescore.output.tables.effects import (
    FEATURE,
    WHERE,
    effects_table,
    family_table,
    feature_order,
    in_order_of,
    ranking_table,
    regions_table,
)
from alescore.output.tables.extras import (
    MODEL,
    comparators_table,
    disagreement_table,
    pairs_table,
    performance_table,
    sensitivity_table,
)
from alescore.output.tables.focus import (
    coefficients_table,
    contrasts_table,
    focus_table,
    subgroups_table,
)
from alescore.output.tables.groups import (
    as_chosen,
    change_table,
    decompose_table,
    difference_table,
    history_table,
    homogeneity_table,
    trend_table,
)
from alescore.output.tables.sample import describe_table, drift_table, flow_table
from alescore.output.tables.validation import gap_table, monotonicity_table
from alescore.output.wording import (
    NOT_CAUSES,
    OFF_THE_CURVE,
    WIDENED,
    flag_meanings,
    model_text,
    p_clause,
)
from alescore.results.estimands.metrics import METRICS
from alescore.results.frames.registry import TABLES, Choice, frame_of
from alescore.results.frames.rows import published
from alescore.results.records import Record

_IF_MISSING = "if missing: "
_MOST_COUNTED_GROUPS = 12


def _cell_text(row: DisplayRow, *, tested: bool, with_place: bool) -> str:
    if math.isnan(row["estimate"]):
        return str(row["where"])
    text = row["cell_text"]
    if tested and math.isfinite(row["p_value"]):
        text += f", {p_clause(row['p_value'])}"
    if row["flags"]:
        text += "†"
    if with_place and row["end"]:
        text += f", {row['where']}"
    return str(text)


def _counts(shown: Presentation, group: str | None) -> list[str]:
    """Return a sentence with the number of rows, in each group if they are few."""
    sizes = {
        str(cell.group or ""): cell.n_rows
        for cell in shown.record.cells
        if cell.model == shown.models[0] and group in (None, str(cell.group))
    }
    if 1 < len(sizes) <= _MOST_COUNTED_GROUPS:
        return [
            f"There are {joined((f'{n:,} rows in {name}' for name, n in sizes.items()), len(sizes))}."
        ]
    return [f"There are {sum(sizes.values()):,} rows."] if shown.record.kind != "comparison" else []


def _about_the_design(shown: Presentation) -> Iterator[str]:
    """Yield what a reader of any table must know of the weights, the design and the population."""
    facts = shown.facts
    if facts.has_survey_design:
        weighted = "are weighted, and intervals" if facts.sample_weight else "and intervals"
        yield f"Estimates {weighted} follow the survey's design."
    elif facts.sample_weight or facts.weighted:
        yield "Estimates are weighted."
    if facts.population is not None:
        whose = (
            "all groups together"
            if facts.population == "pooled"
            else joined(names(facts.population))
        )
        yield f"Every group is measured on the population of {whose}."


def _off_the_curve(own: Sequence[DisplayRow], columns: Sequence[int]) -> DisplayRow:
    """Return the line under a feature that holds the effects of its being missing, and of its codes."""
    only_missing = all(code["code"] == "missing" for row in own for code in row["codes"])
    line: DisplayRow = {
        "where": "if missing" if only_missing else "off the curve",
        "in_data": False,
    }
    for row, column in zip(own, columns, strict=True):
        line[f"c{column}_text"] = row["off"].removeprefix(_IF_MISSING if only_missing else "")
    return line


def side_by_side_table(selection: Selection) -> DisplayTable:
    """Return features or contrasts down the side, and across the top the groups, or else the models."""
    shown = selection.shown
    grouped = len(shown.groups) > 1 and selection.group is None
    group = None if selection.group is None else selection.one_group
    across_the_top = "group" if grouped else "model"
    models = selection.models
    if grouped and shown.roles[models[0]] == "debiased":
        models = models[:1]
    if selection.contrasts:
        long = selection.rows(contrasts_table(selection))
        title = "Contrasts"
        notes = []
    else:
        # Readers compare along a row, so its groups must be read at one place.
        table = history_table(shown) if grouped else effects_table(shown)
        long = in_order_of(feature_order(shown, models[0], group), selection.rows(table))
        metric = METRICS[selection.one_metric]
        title = f"{metric.title} ({metric.label}) of each feature"
        notes = [metric.meaning]
        if metric.ends_at == "peak" and grouped:
            notes.append("It is read where the groups' mean curve is largest.")
        if metric.ends_at == "peak" and any(cell.simultaneous for cell in shown.record.cells):
            notes.append(WIDENED)
    long = [row for row in long if row["model"] in models and group in (None, row["group"])]
    headings = names(row[across_the_top] for row in long if row[across_the_top] or not grouped)
    headings += ("",) if grouped and any(not row["group"] for row in long) else ()

    lines = defaultdict(list)
    for row in long:
        lines[row["feature"], row.get("ends"), row["model"] if grouped else ""].append(row)
    rows = []
    for own in lines.values():
        known = [row for row in own if math.isfinite(row["estimate"])]
        places = names(row["where"] for row in known)
        varies = len(places) > 1  # then each cell names its own place
        line = {
            "label": own[0]["label"],
            "model": own[0]["model"] if grouped and len(models) > 1 else "",
            "where": own[0].get("ends") or ("" if varies else "".join(places)),
            "flag_set": {flag for row in known for flag in row["flag_set"]},
            "unit": own[0]["unit"],
        }
        line |= {f"c{i}_text": "absent" for i in range(len(headings))}
        for row in own:
            prefix = f"c{headings.index(row[across_the_top])}"
            line |= {f"{prefix}_{name}": value for name, value in row.items()}
            line[f"{prefix}_text"] = _cell_text(
                row, tested=bool(selection.contrasts), with_place=varies
            )
        rows.append(line)
        if any(row.get("off") for row in own):
            rows.append(_off_the_curve(own, [headings.index(row[across_the_top]) for row in own]))

    fields = {
        "": "estimate",
        " low": "low",
        " high": "high",
        " from → to": "where",
        " flags": "flags",
    }
    if not shown.has_intervals:
        del fields[" low"], fields[" high"]
    if selection.contrasts:
        fields[" p"] = "p_value"
    if any(row.get("off") for row in long):
        fields[" off the curve"] = "off"
        notes.append(OFF_THE_CURVE)
    columns = [
        DisplayColumn(
            heading or "All rows",
            f"c{i}_text",
            numeric=True,
            data={
                (heading or "All rows") + suffix: f"c{i}_{name}" for suffix, name in fields.items()
            },
            decimals=f"c{i}_decimals",
        )
        for i, heading in enumerate(headings)
    ]
    one_model = models[0] if grouped and len(models) == 1 else None
    return DisplayTable(
        title="; ".join(
            filter(
                None,
                [title, selection.caption(shown.intervals, model=one_model, group=group or "")],
            )
        ),
        columns=[FEATURE, MODEL, replace(WHERE, in_data=False), *columns],
        rows=rows,
        notes=[*notes, *_counts(shown, group)],
    )


def _leading(selection: Selection) -> str:
    """Return the name of the table that answers the result's question."""
    shown = selection.shown
    if selection.record.kind == "regions":
        return "regions"
    if shown.whole.adjustments or (shown.focus and not (selection.metric or shown.groups)):
        return "focus"
    return "focus" if selection.measure and not selection.contrasts else "effects"


def _overall_table(selection: Selection) -> DisplayTable:
    return side_by_side_table(selection.of_one_group)


def _of_presentation(
    build: Callable[[Presentation], DisplayTable],
) -> Callable[[Selection], DisplayTable]:
    return lambda selection: build(selection.shown)


# The tables that have a layout of their own. Any other is written as its frame is.
LAYOUTS: dict[str, Callable[[Selection], DisplayTable]] = {
    "effects": side_by_side_table,
    "overall": _overall_table,
    "regions": _of_presentation(regions_table),
    "forest": subgroups_table,
    "dose": dose_table,
    "describe": describe_table,
    "flow": flow_table,
    "drift": drift_table,
    "disagreement": _of_presentation(disagreement_table),
    "focus": focus_table,
    "subgroups": subgroups_table,
    "predictions": dose_table,
    "coefficients": coefficients_table,
    "ranking": _of_presentation(ranking_table),
    "families": _of_presentation(family_table),
    "change": change_table,
    "trend": trend_table,
    "homogeneity": homogeneity_table,
    "decompose": decompose_table,
    "difference": difference_table,
    "gap": gap_table,
    "monotonicity": _of_presentation(monotonicity_table),
    "performance": _of_presentation(performance_table),
    "interactions": _of_presentation(pairs_table),
    "sensitivity": _of_presentation(sensitivity_table),
    "side-by-side": _of_presentation(comparators_table),
}


# Two layouts show more than the frames of their names.
_FRAME_BEHIND = {"subgroups": "forest", "predictions": "dose"}
_OF_THE_ROWS = ("describe", "flow", "drift")
_EFFECT_COLUMNS = {"estimate", "effect", "uncentered", "predicted", "mean", *METRICS}
_OF_ONE_MODEL = ("focus", "forest", "dose")


def manuscript_table(selection: Selection, name: str) -> DisplayTable:
    """Return a table with the chosen rows. Whatever is left unchosen gets a column of its own."""
    shown = selection.shown
    table = as_chosen(selection, LAYOUTS[name](selection))
    chooses_group = selection.group is not None and "group" not in TABLES[name].uses
    group = selection.one_group if chooses_group and "group" in table.follows else None
    rows = selection.rows(table, group=group)
    if group is None and chooses_group:
        rows = [row for row in rows if row.get("group", "") in ("", selection.one_group)]
    if selection.model and "model" not in (*table.follows, *TABLES[name].uses):
        rows = [row for row in rows if row.get("model", "") in ("", *selection.models)]
    if selection.model is None and "model" in table.follows:
        debiased = [row for row in rows if shown.roles[row["model"]] == "debiased"]
        rows = debiased or rows
    if not rows:
        raise AlescoreError(f"This result has no rows for the table {name!r}.")

    columns = list(table.columns)
    named = []
    for key, heading in (("group", shown.by), ("model", "Model")):
        values = names(row[key] for row in rows if row[key]) if key in table.follows else ()
        if len(values) > 1:
            columns.insert(0, DisplayColumn(heading, key))
        elif values:
            named.append(f"{heading} {values[0]}" if key == "group" else model_text(values[0]))
    notes = list(table.notes)
    if "metric" in table.follows and not selection.contrasts:
        named.insert(0, METRICS[selection.one_metric].label)
        notes.insert(0, METRICS[selection.one_metric].meaning)

    table = replace(table, title="; ".join([table.title, *named]), columns=columns, rows=rows)
    if any("†" in text for line in table.texts for text in line):
        notes.append("† Flagged.")
    design = () if name in _OF_THE_ROWS else _about_the_design(shown)
    return replace(table, notes=[*notes, *flag_meanings(table.flags), *design])


def frame_table(record: Record, name: str, frame: pd.DataFrame) -> DisplayTable:
    """Return a table that has no layout, with probabilities as probabilities."""
    has_effects = record.outcome.is_chance and _EFFECT_COLUMNS & set(frame.columns)
    unit = "a probability of 0.01 is one point" if has_effects else ""
    return plain_table(
        published(record, frame), f"{TABLES[name].title}: {record.outcome.text}", unit
    )


def manuscript_tables(
    record: Record, name: str | None, choice: Choice, *, manuscript: bool
) -> list[DisplayTable]:
    """Return the named table, or else the leading one, for each outcome."""
    if choice.contrasts and name == "estimates":
        name = "effects"
    if name is not None and name not in LAYOUTS:
        if (frame := frame_of(record, name, choice)).empty:
            raise AlescoreError(f"This result has no rows for the table {name!r}.")
        return [frame_table(record, name, frame)]
    chosen = selections(record, choice, manuscript=manuscript)
    name = name or _leading(chosen[0])
    behind = _FRAME_BEHIND.get(name, name)
    if behind in _OF_ONE_MODEL and len(several(choice.model)) > 1:
        raise AlescoreError(f"The table {name!r} shows one model. Name one in `model`.")
    # A layout takes the choices that its frame takes. A contrast carries its own measure.
    taken = replace(
        choice, outcome=None, over=chosen[0].trend_column if name == "trend" else choice.over
    )
    taken = replace(taken, group=chosen[0].group)
    frame_of(
        chosen[0].shown.whole, behind, replace(taken, measure=None) if choice.contrasts else taken
    )
    tables = [manuscript_table(selection, name) for selection in chosen]
    if name in _OF_THE_ROWS:
        return tables[:1]
    return [replace(table, notes=[*table.notes, NOT_CAUSES]) for table in tables]
