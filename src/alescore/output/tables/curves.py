"""The points of the curves: as effects, and for one feature as a dose-response curve."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from alescore.base.errors import AlescoreError
from alescore.base.grid import Axis
from alescore.base.text import as_number, short_number
from alescore.output.display import DisplayColumn, DisplayRow, DisplayTable
from alescore.output.presentation import Presentation, unit_of
from alescore.output.selection import Selection
from alescore.output.tables.effects import (
    axes_of,
    by_effect,
    effects_table,
    off_curve_rows,
    once_for_each,
)
from alescore.output.wording import capitalised, p_clause


def _points(shown: Presentation, axis: Axis, rows: Sequence[DisplayRow]) -> list[DisplayRow]:
    """Return a curve's points, each with the bar that shows how many rows lie there."""
    # Partial dependence has its own level. Shifted, its shape can be compared.
    shift = sum(row["mass"] * (row["uncentered"] - row["partial_dependence"]) for row in rows)
    points: list[DisplayRow] = []
    for row in rows:
        point = shown.numbers(row["outcome"], row["uncentered"], row["conf_low"], row["conf_high"])
        point["dependence"] = (row["partial_dependence"] + shift) * row["outcome"].factor
        if not axis.numeric:
            point |= {"label": row["level"], "value": row["level"], "density": row["n_rows"]}
        else:
            position = axis.edges.index(row["value"])
            point |= {"x": row["value"], "value": axis.point_text(position)}
            if position:
                point["x2"] = axis.edges[position - 1]
                point["density"] = row["n_rows"] / (point["x"] - point["x2"])
        points.append(point | {"role": "point"})
    densest = max(point.get("density", 0) for point in points) or 1
    return [point | {"density": point.get("density", math.nan) / densest} for point in points]


def _codes(shown: Presentation, axis: Axis, rows: Sequence[DisplayRow]) -> Iterator[DisplayRow]:
    """Yield the marks of missing values and codes. A table names its effect from the mean."""
    for slot, row in enumerate(row for row in rows if math.isfinite(row["height"])):
        numbers = shown.numbers(
            row["outcome"], row["height"], row["height_low"], row["height_high"]
        )
        name = f"{row['code']}: {row['estimate_text']} from the mean"
        place = {"slot": slot, "text": row["code"]} if axis.numeric else {"label": f"({name})"}
        yield place | numbers | {"role": "apart", "value": f"({name})"}


def _marks(axis: Axis, rows: Sequence[DisplayRow]) -> Iterator[DisplayRow]:
    """Yield the marks of AUA, MUA and UAS."""
    by_metric = {row["metric"]: row for row in rows}
    texts = [axis.point_text(position) for position in range(axis.size)]
    if by_metric["mua"]["at"] not in texts:
        return
    yield {"role": "aua", "estimate": by_metric["aua"]["estimate"], "text": "AUA"}
    position = texts.index(by_metric["mua"]["at"])
    peak = axis.edges[position] if axis.numeric else position
    marks = [("MUA", "mua", peak), ("UAS", "uas", axis.at)]
    for text, metric, at in [("UAS = MUA", "mua", peak)] if axis.at == peak else marks:
        if at is not None and math.isfinite(by_metric[metric]["estimate"]):
            place = {"x": at} if axis.numeric else {"label": axis.levels[int(at)]}
            yield place | {"role": "mark", "estimate": by_metric[metric]["estimate"], "text": text}


@once_for_each
def curves_table(shown: Presentation) -> DisplayTable:
    """Return every curve's points. The rows that mark metrics have no `value`, and are for charts."""
    points = by_effect(shown.readable(shown.frame("curves")))
    metrics = by_effect(effects_table(shown).rows)
    rows = []
    for key, axis in axes_of(shown).items():
        drawn = _points(shown, axis, points[key]) if points[key] else []
        drawn += _codes(shown, axis, off_curve_rows(shown).get(key, []))
        drawn += _marks(axis, metrics[key])
        rows += [row | dict(zip(("group", "model", "feature"), key, strict=True)) for row in drawn]
    return DisplayTable(
        title="The curve's points",
        unit=shown.unit,
        columns=[DisplayColumn("Value", "value"), *shown.estimate_columns("Effect")],
        rows=rows,
        follows=("feature", "model", "group"),
    )


def _dose_row(shown: Presentation, row: DisplayRow, *, compared: bool) -> DisplayRow:
    """Return a row of the frame as a point: the risk or mean there, or else its contrast."""
    key = row["group"], row["model"], row["feature"]
    if not compared:
        row = row | shown.numbers(
            row["outcome"], row["mean"], row["mean_low"], row["mean_high"], signed=False
        )
    axis = axes_of(shown)[key]
    if not axis.numeric:
        return row | {"label": row["end"], "value": row["end"], "unit": ""}
    value = as_number(row["end"])
    row = {name: row[name] for name in row if name != "label"}
    row |= {"x": value, "value": short_number(value), "unit": ""}
    cell = shown.cell(row["model"], row["group"])
    if cell and value in axis.edges[1:]:
        support = next(effect for effect in cell.effects if effect.axis is axis).coverage.support
        density = support / np.diff(axis.edges)
        position = axis.edges.index(value) - 1
        row |= {"x2": axis.edges[position], "density": density[position] / density.max()}
    return row


def dose_table(selection: Selection) -> DisplayTable:
    """Return one feature's risk or mean at many values; or with a measure, those against its reference."""
    shown = selection.shown
    feature, *others = selection.focused_features
    if others:
        raise AlescoreError("A dose-response curve shows one feature. Name it in `features`.")
    groups = shown.groups if selection.group is None else [selection.one_group]
    record = shown.record.keeping(
        lambda cell: (
            cell.model == selection.one_model and (not cell.group or cell.group.text in groups)
        )
    )
    compared = bool(selection.measure or selection.contrasts)
    frame = (selection if compared else replace(selection, measure="difference")).frame(
        "dose", record
    )
    if frame.empty:
        raise AlescoreError(f"{feature!r} has no curve here: it is constant, absent or withheld.")
    rows = [_dose_row(shown, row, compared=compared) for row in shown.readable(frame)]

    unit = shown.outcome.with_percent(shown.outcome.phrase)
    if compared:
        reference = next((row["value"] for row in rows if row["is_reference"]), "the reference")
        unit = f"{unit_of(shown.outcome, selection.one_measure)}, against {reference}"
    about = record.adjustments
    if len(groups) < 2:
        tests = {"overall": rows[0]["p_flat"], "non-linearity": rows[0]["p_nonlinear"]}
        about += [f"{name} {p_clause(p)}" for name, p in tests.items() if math.isfinite(p)]
    return DisplayTable(
        title=capitalised(f"{shown.outcome.phrase} by {shown.label(feature)}"),
        unit=unit,
        columns=[DisplayColumn(shown.label(feature), "value"), *shown.estimate_columns()],
        rows=rows,
        follows=("group",),
        notes=[f"{'; '.join(about)}."] if about else [],
    )
