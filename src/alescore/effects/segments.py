"""Several fixed models on the same rows: all that is summed over one segment of them."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from alescore.ale.step_map import StepMap
from alescore.ale.steps import UNCHANGED, Layout
from alescore.core.arrays import Floats, Ints
from alescore.effects.moments import Moments, moments_of
from alescore.effects.subject import Subject
from alescore.effects.sums import LocalEffects, Sums, added, layouts_of, sum_batch
from alescore.engines.base import Replacement
from alescore.grid.placing import Placement

# A local effect under this share of the predictions' size is rounding, in single precision.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Wanted:
    """What is summed beside the curves.

    Attributes
    ----------
    errors : bool
        The moments from which the curves' errors follow.
    tails : bool
        What each curve misses, past its ends and between its edges, for the gap between segments.
    monotone : dict
        For some features, the direction in which the prediction should move.
    """

    errors: bool = False
    tails: bool = False
    monotone: Mapping[str, str] = field(default_factory=dict)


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


class _Tail(NamedTuple):
    """The rows of a batch that lie past the ends of one feature's axis."""

    side: Ints  # rows: -1 below the axis, 1 above it, and 0 for any other row
    rise: Floats  # outputs x rows: a row's prediction, less that with the feature at the nearer end


def _tails(subject: Subject, layouts: Sequence[Layout], rows: Ints) -> dict[str, _Tail]:
    """Return the tails of each numeric feature."""
    table = subject.table
    asked = {}
    for layout in layouts:
        if layout.axis.numeric:
            name = layout.axis.feature
            values = table.values(name, rows)
            ends = layout.values[[0, -1]]
            picks = np.select([values < ends[0], values > ends[1]], [0, 1], UNCHANGED)
            asked[name] = Replacement(table.position(name), ends, picks[None])
    if not asked:
        return {}
    outside = np.any([one.picks[0] != UNCHANGED for one in asked.values()], axis=0)
    outside[0] = True  # an engine needs a row
    replacements = [one._replace(picks=one.picks[:, outside]) for one in asked.values()]
    base, moved = subject.engine.ask(table, rows[outside], replacements)
    tails = {}
    for (name, replacement), at_end in zip(asked.items(), moved, strict=True):
        picks = replacement.picks[0]
        rise = np.zeros((len(base), len(rows)))
        rise[:, outside] = subject.scaled(base) - subject.scaled(at_end[:, 0])
        tails[name] = _Tail(np.select([picks == 0, picks == 1], [-1, 1], 0), rise)
    return tails


def _weights_against(
    local: LocalEffects, layout: Layout, tail: _Tail, direction: str, weights: Floats
) -> Floats:
    """Return the weight of the rows that move against a direction, and that of the rows checked.

    Both have an entry for each step, with the rows below the axis first and those above it
    after the last, and then one for all the rows.
    """
    steps, effects = local.by_feature[layout.axis.feature]
    n_points = len(layout.kept)
    steps = np.vstack([steps, np.select([tail.side < 0, tail.side > 0], [0, n_points], -1)])
    effects = np.vstack([effects, tail.side * tail.rise])
    falls = effects if direction == "decreasing" else -effects
    checked = steps >= 0
    against = checked & (falls > _ROUNDING * np.abs(local.own))
    totals = []
    for counted in (against * weights, checked * weights):
        by_step = np.bincount(steps.ravel() + 1, counted.ravel(), n_points + 2)[1:]
        totals.append(np.append(by_step, counted.max(axis=0).sum()))
    return np.array(totals)


def _sum_model(
    subject: Subject, placements: Sequence[Placement], rows: Ints, wanted: Wanted
) -> tuple[list[Sums], list[LocalEffects]]:
    """Return one model's sums over a batch of rows, and its local effects, for each output."""
    placements = used_by(subject, placements)
    keep = wanted.errors or bool(wanted.monotone)
    sums, local = sum_batch(subject, placements, rows, keep=keep, chords=wanted.tails)
    layouts = [
        layout
        for layout in layouts_of(subject, placements)
        if wanted.tails or layout.axis.feature in wanted.monotone
    ]
    tails = _tails(subject, layouts, rows)
    no_tail = _Tail(np.zeros(len(rows), dtype=np.intp), np.zeros((len(sums), len(rows))))
    weights = subject.weights_of(rows)
    weights = np.ones(len(rows)) if weights is None else weights
    for output, own in enumerate(sums):
        for layout in layouts:
            name = layout.axis.feature
            side, rise = tails.get(name, no_tail)
            if wanted.tails and name in tails:
                own.tails[name] += np.array([side < 0, side > 0, rise[output]]) @ weights
            if direction := wanted.monotone.get(name):
                tail = _Tail(side, rise[output])
                own.against[name] = _weights_against(
                    local[output], layout, tail, direction, weights
                )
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

    return reduce(operator.add, subjects[0].on(rows).each_batch(sum_rows))
