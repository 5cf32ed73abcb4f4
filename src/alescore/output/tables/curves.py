"""The points of the curves: as effects, and for one feature as a dose-response curve."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from alescore.base.errors import AlescoreError
from alescore.base.grid import Axis
from alescore.base.text import as_number, as_text, short_number
from alescore.output.display import DisplayColumn, DisplayRow, DisplayTable
from alescore.output.presentation import Presentation, unit_of
from alescore.output.selection import Selection
from alescore.output.tables.effects import once_for_each
from alescore.output.tables.focus import focused_features, summaries_of
from alescore.output.wording import p_clause
from alescore.results.estimands.contrasts import (
    Endpoints,
    check_levels,
    level_reading,
    usual_reference,
)
from alescore.results.estimands.summary import Summary

_LEAST_DOSE_STEPS = 10  # a wider bin of a smooth curve is read at points inside it too


def _point(axis: Axis, position: int) -> DisplayRow:
    if axis.numeric:
        return {"x": axis.edges[position], "value": axis.point_text(position)}
    return {"label": axis.levels[position], "value": axis.levels[position]}


def _density(summary: Summary, position: int) -> DisplayRow:
    """Return how many rows lie at a level, or in the bin that ends at an edge, against the most."""
    axis = summary.axis
    support = summary.effect.coverage.support
    if not axis.numeric:
        return {"density": support[position] / support.max()}
    density = support / np.diff(axis.edges)
    if position == 0:
        return {}
    return {"x2": axis.edges[position - 1], "density": density[position - 1] / density.max()}


def _curve_rows(shown: Presentation, summary: Summary) -> Iterator[DisplayRow]:
    """Yield the points of a curve, then its missing values and codes, and then its metrics' marks."""
    axis = summary.axis
    outcome = summary.cell.outcome
    conf_level = summary.cell.conf_level
    points = summary.curve.of(lambda curves: curves.effect)
    margins = points.margin(conf_level)
    dependence = summary.effect.dependence
    if dependence is None:
        dependence = points.value * np.nan
    # Partial dependence has its own level. Shifted, its shape can be compared.
    dependence = dependence + np.nansum(summary.curve.mass * (points.value - dependence))
    for i in np.flatnonzero(np.isfinite(points.value)).tolist():
        effect = points.value[i]
        numbers = shown.numbers(outcome, effect, effect - margins[i], effect + margins[i])
        place = _point(axis, i) | _density(summary, i)
        yield place | numbers | {"role": "point", "dependence": dependence[i] * outcome.factor}

    # A code's effect is measured from the rows that have a value, so it starts at their mean.
    codes = summary.curve.of(lambda curves: curves.apart + curves.mean)
    margins = codes.margin(conf_level)
    for slot, i in enumerate(np.flatnonzero(np.isfinite(codes.value)).tolist()):
        effect = codes.value[i]
        name = summary.effect.coverage.apart[i].code or "missing"
        numbers = shown.numbers(outcome, effect, effect - margins[i], effect + margins[i])
        place = {"slot": slot, "text": name} if axis.numeric else {"label": f"({name})"}
        yield place | numbers | {"role": "apart", "value": f"({name})"}

    if summary.place is None:
        return
    values = {name: value * outcome.factor for name, value in summary.values.items()}
    yield {"role": "aua", "estimate": values["aua"], "text": "AUA"}
    peak = axis.edges[summary.place] if axis.numeric else summary.place
    marks = (
        [("UAS = MUA", "mua", peak)]
        if axis.at == peak
        else [("MUA", "mua", peak), ("UAS", "uas", axis.at)]
    )
    for text, metric, at in marks:
        if at is not None and math.isfinite(values[metric]):
            place = {"x": at} if axis.numeric else {"label": axis.levels[int(at)]}
            yield place | {"role": "mark", "estimate": values[metric], "text": text}


@once_for_each
def curves_table(shown: Presentation) -> DisplayTable:
    """Return every curve's points. The rows that mark metrics have no `value`, and are for charts."""
    rows = [
        row | {"feature": s.axis.feature, "group": str(s.cell.group or ""), "model": s.cell.model}
        for s in shown.summaries
        for row in _curve_rows(shown, s)
    ]
    return DisplayTable(
        title="The curve's points",
        unit=shown.unit,
        columns=[DisplayColumn("Value", "value"), *shown.estimate_columns("Effect")],
        rows=rows,
        follows=("feature", "model", "group"),
    )


def _dose_rows(selection: Selection, summary: Summary) -> Iterator[DisplayRow]:
    """Yield one curve's level, or its contrast with the reference, at each value."""
    shown = selection.shown
    axis = summary.axis
    reference = usual_reference(selection.record, summary)
    start = selection.contrasts[0].start if selection.contrasts else (reference,)
    values: list[Any] = [
        level for level, n in zip(axis.levels, summary.effect.coverage.support, strict=False) if n
    ]
    if axis.numeric:
        values = [*axis.edges, as_number(start[0])]
        widest = np.ptp(axis.edges) / _LEAST_DOSE_STEPS
        for low, high in pairwise(axis.edges) if summary.curve.point.nodes else ():
            values += np.linspace(low, high, 1 + math.ceil((high - low) / widest))[1:-1].tolist()
        values = sorted(set(values))
    for value in values:
        texts = (as_text(value),)
        metric = None
        if selection.measure or selection.contrasts:
            contrast = Endpoints(axis.feature, start, texts, selection.one_measure)
            interval = contrast.reading(summary).estimate.interval(summary.cell.conf_level)
            metric = contrast.metric
        else:
            interval = level_reading(summary, texts)[0]
        numbers = shown.numbers(
            summary.cell.outcome,
            interval.estimate,
            interval.conf_low,
            interval.conf_high,
            metric=metric,
            signed=bool(metric),
        )
        place = (
            {"x": value, "value": short_number(value)}
            if axis.numeric
            else {"label": value, "value": value}
        )
        if axis.numeric and value in axis.edges:
            place |= _density(summary, axis.edges.index(value))
        yield (
            numbers | place | {"group": str(summary.cell.group or ""), "reference": texts == start}
        )


def dose_table(selection: Selection) -> DisplayTable:
    """Return one feature's risk or mean at many values; or with a measure, those against its reference."""
    shown = selection.shown
    feature, *others = focused_features(selection)
    if others:
        raise AlescoreError("A dose-response curve shows one feature. Name it in `features`.")
    check_levels(selection.record)
    groups = [selection.one_group] if selection.group is not None else shown.groups or [""]
    own = [summaries_of(selection, feature, group=group)[-1] for group in groups]
    own = [summary for summary in own if summary.place is not None]
    if not own:
        raise AlescoreError(f"{feature!r} has no curve here: it is constant, absent or withheld.")
    rows = [row for summary in own for row in _dose_rows(selection, summary)]
    unit = (
        f"{shown.outcome.text}, %" if shown.outcome.scale == "probability" else shown.outcome.text
    )
    if selection.measure or selection.contrasts:
        reference = next((row["value"] for row in rows if row["reference"]), "the reference")
        unit = f"{unit_of(shown.outcome, selection.one_measure)}, against {reference}"
    of_curve = own[0].tests_on(
        selection.one_measure if selection.measure or selection.contrasts else "difference"
    )
    tests = (
        {"overall": of_curve.p_flat, "non-linearity": of_curve.p_nonlinear} if len(own) == 1 else {}
    )
    about = [own[0].cell.adjustment] if own[0].cell.adjustment else []
    about += [f"{name} {p_clause(p)}" for name, p in tests.items() if math.isfinite(p)]
    return DisplayTable(
        title=f"{shown.outcome.text} by {shown.label(feature)}",
        unit=unit,
        columns=[DisplayColumn(shown.label(feature), "value"), *shown.estimate_columns()],
        rows=[row | {"unit": ""} for row in rows],
        follows=("group",),
        notes=[f"{'; '.join(about)}."] if about else [],
    )
