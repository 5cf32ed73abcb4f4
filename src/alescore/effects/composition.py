"""How a segment's rows lie on each feature's pooled curve, from which the gap between segments follows."""

from collections.abc import Sequence

import numpy as np

from alescore.ale.steps import UNCHANGED, Layout, NumericSteps, level_of, steps_of
from alescore.base.arrays import Floats, Ints
from alescore.effects.subject import Subject
from alescore.engines.base import Replacement


def _landing_points(layout: Layout, values: Floats) -> Ints:
    """Return the point to which each row off the axis is moved, and -1 for a row on it.

    A row past an end goes to that end. One that lacks the feature, or has a code, goes to a typical point.
    """
    if not layout.axis.numeric:
        return np.where(level_of(layout.values, values) < 0, layout.reference, UNCHANGED)
    last = len(layout.values) - 1
    off_axis = [values < layout.values[0], values > layout.values[-1], np.isnan(values)]
    return np.select(off_axis, [0, last, last // 2], UNCHANGED)


def sum_composition(
    subject: Subject, layouts: Sequence[Layout], rows: Ints
) -> list[dict[str, Floats]]:
    """Return, for each output and feature, four sums at each point. They add over batches.

    They are the weight of the step that arrives there, and its total local effect; the weight of the rows
    that lie there; and, at the first point, what the curve misses of the rows' predictions. That is how far
    each lies from its bin's chord, or from the point to which it is moved. So where effects add, the
    segment's mean of a feature's term is known exactly.
    """
    table = subject.table
    weights = subject.weights_of(rows)
    weights = np.ones(len(rows)) if weights is None else weights
    moves = []
    replacements = []
    for layout in layouts:
        values = table.values(layout.axis.feature, rows)
        steps = steps_of(layout, values) if len(layout.values) > 1 else None
        landing = _landing_points(layout, values)
        picks = np.vstack([landing, *(steps.picks if steps else ())])
        moves.append((steps, landing))
        replacements.append(Replacement(table.position(layout.axis.feature), layout.values, picks))
    answer = subject.ask_all(rows, replacements)

    by_output: list[dict[str, Floats]] = [{} for _ in answer.base]
    for layout, (steps, landing), by_replacement in zip(layouts, moves, answer.moved, strict=True):
        for by_feature, own, moved in zip(by_output, answer.base, by_replacement, strict=True):
            sums = np.zeros((4, len(layout.values)))
            missed = np.where(landing >= 0, own - moved[0], 0.0)
            if steps is not None:
                of_steps = steps.sums(own, moved[1:], weights, own)
                sums[:3] = of_steps.weight, of_steps.total, of_steps.mass
            if isinstance(steps, NumericSteps):
                missed += steps.off_chord(own, moved[1:])
            sums[2] += np.bincount(landing + 1, weights, len(layout.values) + 1)[1:]
            sums[3, 0] = missed @ weights
            by_feature[layout.axis.feature] = sums
    return by_output
