"""The tables that check a fixed model: the gap between segments, and monotonicity."""

from itertools import groupby

from alescore.output.display import DisplayColumn, DisplayTable, number_column
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection
from alescore.output.tables.effects import FEATURE, plain_count
from alescore.output.wording import capitalised, share_text


def _mean_text(shown: Presentation, mean: float) -> str:
    text = shown.numbers(shown.outcome, mean, signed=False)["estimate_text"]
    return f"{text}{shown.outcome.percent}"


def has_means(shown: Presentation) -> bool:
    """Tell whether there are segments whose mean predictions are known."""
    known = all(cell.mean_prediction is not None for cell in shown.record.cells)
    return known and len(shown.groups) > 1 and shown.record.kind == "explanation"


def segments_table(shown: Presentation) -> DisplayTable:
    """Return each segment's rows and its mean prediction."""
    rows = shown.readable(shown.frame("segments"))
    for row in rows:
        row |= {
            "n_rows_text": plain_count(row["n_rows"]),
            "mean_text": _mean_text(shown, row["mean"]),
        }
        row["mean"] *= shown.outcome.factor
    return DisplayTable(
        title=capitalised(f"{shown.outcome.phrase} in each {shown.by}"),
        columns=[
            DisplayColumn(shown.by, "group"),
            number_column("Rows", "n_rows"),
            number_column("Mean", "mean"),
        ],
        rows=rows,
        follows=("model",),
    )


def gap_table(selection: Selection) -> DisplayTable:
    """Return each feature's part of the gap. A model's last two rows are the rest and the total."""
    shown = selection.shown
    a, b = selection.pair_of_groups
    rows = shown.readable(selection.frame("gap"))
    for _, own in groupby(rows, key=lambda row: row["model"]):
        *features, rest, total = own
        for row in features:
            if row["missing_a"] or row["missing_b"]:
                for end in "ab":
                    row[f"missing_{end}_text"] = share_text(row[f"missing_{end}"])
                    row[f"missing_{end}_percent"] = 100 * row[f"missing_{end}"]
        inputs = next(cell.inputs for cell in shown.record.cells if cell.model == rest["model"])
        others = " and other features" if set(inputs) - {row["part"] for row in features} else ""
        rest |= {"label": f"The rest (interactions{others})", "role": "rest"}
        total |= {"label": "Total", "role": "total", "a": a.text, "b": b.text}
        for end in "ab":
            total[f"mean_{end}_text"] = _mean_text(shown, total[f"mean_{end}"])
            total[f"mean_{end}_shown"] = total[f"mean_{end}"] * shown.outcome.factor
    return DisplayTable(
        title=f"Why {shown.outcome.phrase} differs: {b} against {a}",
        unit=shown.unit,
        columns=[
            DisplayColumn("Part", "label"),
            *shown.estimate_columns("Gap"),
            *(
                DisplayColumn(
                    f"Missing in {group}",
                    f"missing_{end}_text",
                    numeric=True,
                    data={f"Missing in {group}, %": f"missing_{end}_percent"},
                )
                for end, group in (("a", a), ("b", b))
            ),
            *(
                DisplayColumn(
                    f"Overall mean in {group}",
                    f"mean_{end}_text",
                    numeric=True,
                    data={f"Overall mean in {group}": f"mean_{end}_shown"},
                )
                for end, group in (("a", a), ("b", b))
            ),
        ],
        rows=rows,
        follows=("model",),
        notes=[
            "A feature's part is how far its values alone move the mean. The parts sum to the total."
        ],
    )


def has_directions(shown: Presentation) -> bool:
    return any(effect.monotonicity for cell in shown.record.cells for effect in cell.effects)


def monotonicity_table(shown: Presentation) -> DisplayTable:
    """Return, for each stated direction, the share of the rows that move against it."""
    rows = shown.readable(shown.frame("monotonicity"))
    for row in rows:
        row["holds_text"] = "yes" if row["holds"] else "no"
        row["share_against_text"] = share_text(row["share_against"])
        row["largest"] = row["largest_against"] * shown.outcome.factor
        if row["share_against"] > 0:
            row["largest_text"] = shown.numbers(
                shown.outcome, row["largest_against"], signed=False
            )["estimate_text"]
            row["worst"] = f"{row['worst_from']} → {row['worst_to']}"
            row["worst_share_text"] = share_text(row["worst_share"])
    return DisplayTable(
        title="Whether each direction holds in every row",
        columns=[
            FEATURE,
            DisplayColumn(shown.by, "group"),
            DisplayColumn("Direction", "direction"),
            DisplayColumn("Holds", "holds_text"),
            number_column("Rows against", "share_against"),
            number_column(
                ", in ".join(filter(None, ["Largest move", shown.outcome.unit])), "largest"
            ),
            DisplayColumn("Worst step", "worst"),
            number_column("Against there", "worst_share"),
        ],
        notes=[
            "A row is against a direction if its prediction moves the other way anywhere within its own "
            "step of the curve. The largest move is that of any such row, over the whole range."
        ],
        rows=rows,
        follows=("model",),
    )
