"""Several fixed models on the same rows: all that is summed over one segment of them."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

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


def _tail_totals(subject: Subject, layouts: Sequence[Layout], rows: Ints) -> dict[str, Floats]:
    """Return, as outputs x 3, the weights below and above each axis, and what those rows add.

    What a row adds is its prediction, less that with the feature at the nearer end of the axis.
    """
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
    weights = np.ones(outside.sum()) if subject.weights is None else subject.weights[rows[outside]]
    totals = {}
    for name, replacement, at_end in zip(asked, replacements, moved, strict=True):
        beyond = (subject.scaled(base) - subject.scaled(at_end[:, 0])) @ weights
        below, above = (weights @ (replacement.picks[0] == end) for end in (0, 1))
        totals[name] = np.array([[below, above, own] for own in beyond])
    return totals


def _weights_against(
    local: LocalEffects, layout: Layout, direction: str, weights: Floats | None
) -> Floats:
    """Return the weight of the rows that move against a direction: at each step, and then at any."""
    steps, effects = local.by_feature[layout.axis.feature]
    falls = effects if direction == "decreasing" else -effects
    against = (steps >= 0) & (falls > _ROUNDING * np.abs(local.own))
    weighted = against * (1.0 if weights is None else weights)
    by_step = np.bincount(steps.ravel() + 1, weighted.ravel(), len(layout.kept) + 1)[1:]
    return np.append(by_step, weighted.max(axis=0).sum())


def _sum_model(
    subject: Subject, placements: Sequence[Placement], rows: Ints, wanted: Wanted
) -> tuple[list[Sums], list[LocalEffects]]:
    placements = used_by(subject, placements)
    keep = wanted.errors or bool(wanted.monotone)
    sums, local = sum_batch(subject, placements, rows, keep=keep, chords=wanted.tails)
    layouts = layouts_of(subject, placements)
    tails = _tail_totals(subject, layouts, rows) if wanted.tails else {}
    for output, own in enumerate(sums):
        for name, totals in tails.items():
            own.tails[name] += totals[output]
        for layout in layouts:
            if direction := wanted.monotone.get(layout.axis.feature):
                own.against[layout.axis.feature] = _weights_against(
                    local[output], layout, direction, subject.weights_of(rows)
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
