"""The tables that `export` writes, by name."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from alescore.base.checking import names
from alescore.base.errors import AlescoreError
from alescore.output.display import DisplayColumn, DisplayRow, DisplayTable
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection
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
    HEADLINE,
    change_table,
    decompose_table,
    difference_table,
    history_table,
    homogeneity_table,
    trend_table,
)
from alescore.output.tables.validation import gap_table, monotonicity_table
from alescore.output.wording import (
    NOT_CAUSES,
    OFF_THE_CURVE,
    WIDENED,
    flag_meanings,
    joined,
    p_clause,
)
from alescore.results.estimands.metrics import METRICS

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
    settings = shown.settings
    if any(map(settings.get, ("strata", "replicate_weights", "jackknife_zones", "fpc"))):
        weighted = "are weighted, and intervals" if settings["sample_weight"] else "and intervals"
        yield f"Estimates {weighted} follow the survey's design."
    elif settings.get("sample_weight") or settings.get("weighted"):
        yield "Estimates are weighted."
    if (population := settings.get("population")) is not None:
        whose = "all groups together" if population == "pooled" else joined(names(population))
        yield f"Every group is measured on the population of {whose}."


def _off_the_curve(own: Sequence[DisplayRow], columns: Sequence[int]) -> DisplayRow:
    """Return the line under a feature that holds the effects of its being missing, and of its codes."""
    only_missing = all(row["off"].count(":") == row["off"].count(_IF_MISSING) for row in own)
    line: DisplayRow = {
        "where": "if missing" if only_missing else "off the curve",
        "in_data": False,
    }
    for row, column in zip(own, columns, strict=True):
        line[f"c{column}_text"] = row["off"].removeprefix(_IF_MISSING if only_missing else "")
    return line


def _side_by_side(selection: Selection) -> DisplayTable:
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


def _leading(selection: Selection) -> DisplayTable:
    """Return the table that answers the result's question."""
    if selection.record.kind == "regions":
        return regions_table(selection.shown)
    if selection.shown.whole.adjustments or (
        selection.shown.focus and not (selection.metric or selection.shown.groups)
    ):
        return focus_table(selection)
    return _side_by_side(selection)


def _of_presentation(
    build: Callable[[Presentation], DisplayTable],
) -> Callable[[Selection], DisplayTable]:
    return lambda selection: build(selection.shown)


TABLES: dict[str, Callable[[Selection], DisplayTable]] = {
    "effects": _side_by_side,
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


def manuscript_table(selection: Selection, name: str | None) -> DisplayTable:
    """Return a table with the chosen rows. Whatever is left unchosen gets a column of its own."""
    shown = selection.shown
    table = (TABLES[name] if name else _leading)(selection)
    metric = None if selection.contrasts else selection.one_metric
    if selection.metric is None and any(row.get("metric") == HEADLINE for row in table.rows):
        metric = HEADLINE
    group = (
        selection.one_group if selection.group is not None and "group" in table.follows else None
    )
    rows = selection.rows(table, metric=metric, group=group)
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
            named.append(f"{heading if key == 'group' else 'model'} {values[0]}")
    notes = list(table.notes)
    if "metric" in table.follows and metric:
        used = (
            [shown.metrics[0], "slope"]
            if metric == HEADLINE and any(row["sloped"] for row in rows)
            else [selection.one_metric]
        )
        named.insert(0, " or ".join(METRICS[one].label for one in used))
        notes = [*(METRICS[one].meaning for one in used), *notes]
    table = replace(table, title="; ".join([table.title, *named]), columns=columns, rows=rows)
    daggered = any("†" in text for line in table.texts for text in line)
    flagged = ["† Flagged."] if daggered else []
    return replace(
        table,
        notes=[
            *notes,
            *_about_the_design(shown),
            NOT_CAUSES,
            *flagged,
            *flag_meanings(table.flags),
        ],
    )
