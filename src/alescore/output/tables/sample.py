"""The tables that describe the rows: Table 1, their flow, and their drift between segments."""

import math
from itertools import groupby

from alescore.base.checking import names
from alescore.output.display import DisplayColumn, DisplayRow, DisplayTable, number_column
from alescore.output.selection import Selection
from alescore.output.tables.effects import FEATURE, plain_count
from alescore.output.wording import decimals_for, plain_number
from alescore.results.frames.registry import TABLES


def _of_number(rows: list[DisplayRow], headings: list[str]) -> list[DisplayRow]:
    decimals = decimals_for(rows[0]["sd"], 3)
    means: DisplayRow = {"what": "mean (SD)"}
    medians: DisplayRow = {"what": "median (quartiles)"}
    for row in rows:
        mean, sd, median, low, high = (
            f"{row[n]:z,.{decimals}f}" for n in ("mean", "sd", "median", "q1", "q3")
        )
        column = f"c{headings.index(row['column'])}"
        means[column] = f"{mean} ({sd})" if math.isfinite(row["mean"]) else "*"
        medians[column] = f"{median} ({low}, {high})" if math.isfinite(row["median"]) else "*"
    return [means, medians]


def _counts(rows: list[DisplayRow], headings: list[str]) -> DisplayRow:
    return {
        f"c{headings.index(row['column'])}": (
            f"{plain_count(row['n_rows'])} ({row['share']:.1%})"
            if math.isfinite(row["n_rows"])
            else "*"
        )
        for row in rows
    }


def _labelled(selection: Selection, heading: str) -> str:
    """Return a heading such as "y = 1" with the target under its label."""
    target = selection.shown.facts.target
    if isinstance(target, str) and heading.startswith(f"{target} "):
        return selection.shown.label(target) + heading.removeprefix(target)
    return heading


def describe_table(selection: Selection) -> DisplayTable:
    """Return Table 1: the features down the side, and across the top what divides the rows."""
    shown = selection.shown
    rows: list[DisplayRow] = selection.frame("describe").to_dict("records")
    headings = list(names(row["column"] for row in rows))
    lines = [{"label": "Rows"} | _counts(rows[: len(headings)], headings)]
    for feature, of_feature in groupby(rows[len(headings) :], key=lambda row: row["feature"]):
        own = list(of_feature)
        if isinstance(own[0]["level"], str):
            by_level = groupby(own, key=lambda row: row["level"])
            block = [{"what": level} | _counts(list(cells), headings) for level, cells in by_level]
        else:
            block = _of_number(own, headings)
        if own[0]["n_missing"]:
            missing = {
                f"c{i}": plain_count(row["n_missing"]) for i, row in enumerate(own[: len(headings)])
            }
            block.append({"what": "missing"} | missing)
        block[0] |= {"label": own[0]["label"], "smd": own[0]["smd"]}
        block[0]["smd_text"] = shown.number(own[0]["smd"], 2, signed=False)
        lines += [line | {"feature": feature} for line in block]

    notes = [
        "SMD is the standardised difference between the columns; among more than two, its mean over pairs."
    ]
    notes = notes if len(headings) > 2 else []
    if shown.facts.sample_weight:
        notes.append("Counts are unweighted, and all else is weighted.")
    if any(cell == "*" for line in lines for cell in line.values()):
        notes.append("* Withheld, since it rests on few rows or would reveal such a cell.")
    return DisplayTable(
        title=f"The sample, by {shown.label(rows[0]['by'])}" if rows[0]["by"] else "The sample",
        columns=[
            FEATURE,
            DisplayColumn("Level", "what"),
            *(
                DisplayColumn(_labelled(selection, heading), f"c{i}", numeric=True)
                for i, heading in enumerate(headings)
            ),
            number_column("SMD", "smd"),
        ],
        rows=lines,
        notes=notes,
    )


def flow_table(selection: Selection) -> DisplayTable:
    rows: list[DisplayRow] = selection.frame("flow").to_dict("records")
    for row in rows:
        row |= {f"{name}_text": plain_count(row[name]) for name in ("n_rows", "n_events")}
    columns = [
        DisplayColumn("Step", "step"),
        number_column("Rows", "n_rows"),
        number_column("Events", "n_events"),
    ]
    return DisplayTable(title=TABLES["flow"].title, columns=columns, rows=rows)


def drift_table(selection: Selection) -> DisplayTable:
    rows: list[DisplayRow] = selection.frame("drift").to_dict("records")
    return DisplayTable(
        title=f"Population stability, from {rows[0]['a']} to {rows[0]['b']}",
        columns=[FEATURE, number_column("PSI", "psi")],
        rows=[row | {"psi_text": plain_number(row["psi"])} for row in rows],
        notes=[
            "The bins are the levels, or the deciles of all the segments together, and one for missing."
        ],
    )
