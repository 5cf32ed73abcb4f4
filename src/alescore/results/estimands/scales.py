"""A curve on the scale of a contrast: as differences, or as logarithms of ratios or of odds ratios.

Ratios accumulate. A step's ratio is its rows' mean prediction at its end over that at its start, and the
steps multiply. So a ratio that is the same in every row comes out exactly, however the rows are confounded.

A feature in focus asks what the outcome would be if everyone had a value. Its curve on every scale is
that of its predictive margins.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from alescore.ale.curves import Curves
from alescore.ale.nodes import Nodes
from alescore.ale.reading import read_at
from alescore.base.arrays import Floats, Ints
from alescore.base.grid import Axis
from alescore.inference.curve import CurveEstimate
from alescore.results.records import Cell, Effect

Measure = Literal["difference", "ratio", "odds-ratio", "hazard-ratio"]

_CRITICAL = 1.96


def transformed(means: Floats, measure: Measure) -> Floats:
    """Return means on a measure's scale. They are NaN where they have no logarithm."""
    if measure == "difference":
        return means
    inside = (means > 0) & ((means < 1) | (measure == "ratio"))
    means = np.where(inside, means, np.nan)
    return np.asarray(np.log(means) if measure == "ratio" else logit(means))


def untransformed(values: Floats, measure: Measure) -> Floats:
    if measure == "difference":
        return values
    return np.asarray(np.exp(values) if measure == "ratio" else expit(values))


def _with_errors(cell: Cell, effect: Effect, means: Floats, measure: Measure) -> Floats:
    """Return the transformed means of the estimate, in the first row, and of its replicates.

    The replicates follow by the delta method.
    """
    if measure == "difference":
        return means
    point = means[0]
    estimate = effect.curve.scheme.estimate(point, means[1:])
    if not cell.outcome.is_positive:  # a mean that may be 0 has no ratio
        point = np.where(point > np.nan_to_num(estimate.margin(cell.conf_level)), point, np.nan)
    values = transformed(point, measure)
    room = np.where(np.isnan(values), np.nan, point if measure == "ratio" else point * (1 - point))
    slopes = 1 / room
    if not effect.axis.numeric:
        # Only a level without events has an error that is larger than its mean. The logarithm's interval
        # is then made to end where the mean's own does, which the delta method would pass by far.
        relative = np.maximum(np.nan_to_num(estimate.std_error / room), 1)
        slopes *= np.maximum(np.log1p(_CRITICAL * relative) / _CRITICAL, 1) / relative
    return np.asarray(values + slopes * (means - means[0]))


def _bins_of_nodes(axis: Axis, curves: Curves) -> tuple[Ints, Floats]:
    """Return the edge that ends each node's bin, and how far along the bin the node lies."""
    edges = np.array(axis.edges)
    nodes = np.array(curves.nodes.values)
    end = np.searchsorted(edges, nodes)
    return end, (nodes - edges[end - 1]) / (edges[end] - edges[end - 1])


def _margins(cell: Cell, effect: Effect, curves: Curves, measure: Measure) -> Curves:
    size = effect.axis.size
    margins = _with_errors(cell, effect, curves.margins, measure)
    end, along = _bins_of_nodes(effect.axis, curves)
    chords = margins[:, end - 1] * (1 - along) + margins[:, end] * along
    return replace(
        curves, effect=margins[:, :size], bend=margins[:, size:] - chords, level=0 * curves.level
    )


def _accumulated(
    cell: Cell, effect: Effect, curves: Curves, measure: Measure, anchor: int
) -> Curves:
    axis = effect.axis
    base = _with_errors(cell, effect, curves.base, measure)
    top = _with_errors(cell, effect, curves.top, measure)
    steps = top - base
    heights = 0 * curves.effect
    present = np.flatnonzero(np.isfinite(curves.effect[0]))
    if len(present) < 2:
        return curves
    if axis.chained:
        # Outwards from the anchor, so that a step without a ratio voids only what lies beyond it.
        n_through = min(int(np.searchsorted(present, anchor, "right")), len(present))
        above = present[n_through:]
        below = present[:n_through][::-1]
        heights[:, above] += np.cumsum(steps[:, above], axis=1)
        heights[:, below[1:]] -= np.cumsum(steps[:, below[:-1]], axis=1)
        first = present[1]
        level = base[:, first] - heights[:, present[0]]
    else:
        others = present[present != axis.reference]
        heights[:, others] += steps[:, others]
        level = base[:, others[0]]

    end, along = _bins_of_nodes(axis, curves)
    at_nodes = curves.base[:, end] * (1 - along) + curves.top[:, end] * along + curves.bend
    chords = base[:, end] * (1 - along) + top[:, end] * along
    bend = _with_errors(cell, effect, at_nodes, measure) - chords
    return replace(curves, effect=heights, bend=bend, level=level[:, None])


def _estimate_of(curve: CurveEstimate, change: Callable[[Curves], Curves]) -> CurveEstimate:
    """Return the estimate after a change that is made to it and its replicates together."""
    curves = change(Curves.stack([curve.point.without_spread(), curve.replicates]))
    return replace(curve, point=curves[:1], replicates=curves[1:])


def accumulated_on(cell: Cell, effect: Effect, measure: Measure, anchor: int) -> CurveEstimate:
    """Return the ALE curve with its steps on a measure's scale.

    Its `level` is what turns its heights into transformed means. Ratios are 0 at the point `anchor`, or
    for unordered levels at the reference.
    """
    if measure == "difference":
        return effect.curve
    return _estimate_of(
        effect.curve, lambda curves: _accumulated(cell, effect, curves, measure, anchor)
    )


def margins_on(
    cell: Cell, effect: Effect, measure: Measure, values: Sequence[float]
) -> CurveEstimate:
    """Return the curve of the predictive margins on a measure's scale, at its points and at these values.

    The values are read before they are transformed, so that a ratio is exactly that of two risks.
    """
    axis = effect.axis
    inner = sorted(
        {x for x in values if axis.numeric and axis.edges[0] < x < axis.edges[-1]} - set(axis.edges)
    )

    def transformed_margins(curves: Curves) -> Curves:
        risks = _margins(cell, effect, curves, "difference")
        margins = np.column_stack([risks.effect, *(read_at(axis, risks, value) for value in inner)])
        curves = replace(curves, margins=margins, nodes=Nodes(tuple(inner), tuple(inner)))
        return _margins(cell, effect, curves, measure)

    return _estimate_of(effect.curve, transformed_margins)
