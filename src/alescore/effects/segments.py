"""Several fixed models on the same rows: all that is summed over one segment of them."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np

from alescore.ale.steps import UNCHANGED, Layout, NumericSteps, StepMap, level_of, steps_of
from alescore.base.arrays import Floats, Ints
from alescore.base.threads import in_threads
from alescore.effects.bends import BendSums, sum_bends
from alescore.effects.moments import Moments, moments_of
from alescore.effects.monotone import Direction, sum_against
from alescore.effects.subject import Subject
from alescore.effects.sums import LocalEffects, Sums, added, layouts_of, sum_batch
from alescore.engines.base import Replacement
from alescore.engines.traits import is_smooth
from alescore.grid.placing import Placement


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


@dataclass(frozen=True)
class Wanted:
    """What is summed beside the curves.

    Attributes
    ----------
    errors : bool
        The moments from which the curves' errors follow.
    whole : set of str
        The numbers that take only whole values.
    pooled : placements
        Each feature on all the segments' rows together, for the gap between segments.
    monotone : dict
        For some features, the direction in which the prediction should move.
    """

    errors: bool = False
    whole: frozenset[str] = frozenset()
    pooled: tuple[Placement, ...] = ()
    monotone: Mapping[str, Direction] = field(default_factory=dict)


@dataclass(frozen=True)
class SegmentSums:
    sums: list[list[Sums]]  # by model and output
    moments: dict[str, Moments]  # by feature, over the curves of every model that has it

    def __add__(self, other: "SegmentSums") -> "SegmentSums":
        return SegmentSums(
            [added(pair) for pair in zip(self.sums, other.sums, strict=True)],
            {name: moments + other.moments[name] for name, moments in self.moments.items()},
        )


def used_by(subject: Subject, placements: Sequence[Placement]) -> list[Placement]:
    """Return the placements of the features that a model takes."""
    return [placed for placed in placements if placed.axis.feature in subject.table.names]


def _sum_model(
    subject: Subject, placements: Sequence[Placement], rows: Ints, wanted: Wanted
) -> tuple[list[Sums], list[LocalEffects]]:
    """Return one model's sums over a batch of rows, and its local effects, for each output."""
    placements = used_by(subject, placements)
    sums, local = sum_batch(subject, placements, rows, keep=wanted.errors)
    if pooled := layouts_of(subject, used_by(subject, wanted.pooled)):
        for own, composition in zip(sums, sum_composition(subject, pooled, rows), strict=True):
            own.composition.update(composition)
    for layout in layouts_of(subject, placements) if wanted.monotone else ():
        if direction := wanted.monotone.get(layout.axis.feature):
            for own, against in zip(
                sums, sum_against(subject, layout, rows, direction), strict=True
            ):
                own.against[layout.axis.feature] = against
    return sums, local


def sum_segment(
    subjects: Sequence[Subject],
    placements: Sequence[Placement],
    rows: Ints,
    wanted: Wanted,
    cluster: Ints | None,
) -> SegmentSums:
    """Return the models' sums over these rows. `cluster` has an entry for each of the table's rows."""
    owners = {name: subject.table for subject in subjects for name in subject.table.names}
    layouts = (placed.layout(owners[placed.axis.feature]) for placed in placements)
    step_maps = {
        layout.axis.feature: StepMap.of(layout) for layout in layouts if layout and wanted.errors
    }

    def sum_rows(batch: Ints) -> SegmentSums:
        sums, by_model = zip(
            *(_sum_model(subject, placements, batch, wanted) for subject in subjects), strict=True
        )
        moments = {}
        for name, step_map in step_maps.items():
            having = [local for model in by_model for local in model if name in local.by_feature]
            moments[name] = moments_of(
                step_map,
                owners[name].values(name, batch),
                having,
                weights=subjects[0].weights_of(batch),
                cluster=None if cluster is None else cluster[batch],
            )
        return SegmentSums(list(sums), moments)

    def sum_all_bends() -> list[list[dict[str, BendSums]]]:
        return [
            sum_bends(
                subject.on(rows),
                used_by(subject, placements),
                wanted.whole,
                smooth=is_smooth(subject.model.raw),
            )
            for subject in subjects
        ]

    # The bends are mostly the interpreter's work, so they go beside the batches, which are not.
    first = subjects[0].on(rows)
    parts: list[Callable[[], Any]] = [partial(sum_rows, batch) for batch in first.batches()]
    results: Iterator[Any] = in_threads(operator.call, [sum_all_bends, *parts], first.n_threads)
    bends = next(results)
    total: SegmentSums = reduce(operator.add, results)
    for sums, by_output in zip(total.sums, bends, strict=True):
        for own, of_output in zip(sums, by_output, strict=True):
            own.bends.update(of_output)
    return total
