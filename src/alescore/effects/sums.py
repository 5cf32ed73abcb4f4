"""Asking a model for the local effects of placed features, and summing them."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from alescore.ale.curves import Curves, accumulate
from alescore.ale.steps import Layout, StepSums, steps_of
from alescore.core.arrays import Floats, Ints
from alescore.core.errors import AlescoreError
from alescore.core.outcome import Outcome
from alescore.effects.subject import Subject
from alescore.engines.base import Replacement
from alescore.engines.libraries import NO_LABELS
from alescore.grid.placing import Placement


@dataclass(frozen=True)
class Sums:
    """All that batches, threads and partitions merge, for one output."""

    steps: dict[str, StepSums]
    low: float  # of the rows' own predictions
    high: float
    only_labels: bool

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            {name: sums + other.steps[name] for name, sums in self.steps.items()},
            min(self.low, other.low),
            max(self.high, other.high),
            self.only_labels and other.only_labels,
        )


def layouts_of(subject: Subject, placements: Sequence[Placement]) -> list[Layout]:
    return [layout for placed in placements if (layout := placed.layout(subject.table)) is not None]


def added(parts: Iterable[list[Sums]]) -> list[Sums]:
    return reduce(lambda a, b: list(map(operator.add, a, b)), parts)


def sum_effects(subject: Subject, layouts: Sequence[Layout]) -> list[Sums]:
    """For each output."""
    table, features = subject.table, [layout.axis.feature for layout in layouts]

    def sum_batch(rows: Ints) -> list[Sums]:
        steps = [steps_of(lay, table.values(lay.axis.feature, rows)) for lay in layouts]
        replacements = [
            Replacement(table.position(layout.axis.feature), layout.values, step.picks)
            for layout, step in zip(layouts, steps, strict=True)
        ]
        answer, weights = subject.engine.ask(table, rows, replacements), subject.weights_of(rows)
        found = []
        for output, raw in enumerate(answer.base):
            base = subject.scaled(raw)
            sums = {
                name: step.sums(base, subject.scaled(moved[output]), weights)
                for name, step, moved in zip(features, steps, answer.moved, strict=True)
            }
            found.append(Sums(sums, raw.min(), raw.max(), _only_labels(raw)))
        return found

    return added(subject.each_batch(sum_batch))


def _only_labels(predictions: Floats) -> bool:
    return bool(((predictions == 0) | (np.abs(predictions) == 1)).all())


def curves_of(placed: Placement, subject: Subject, sums: Sums) -> Curves:
    layout = placed.layout(subject.table)
    if layout is None:
        return Curves.absent(placed.axis.size)
    return accumulate(layout, sums.steps[placed.axis.feature], subject.options.convention)


def outcome_of(subject: Subject, sums: Sums) -> Outcome:
    """What is explained. A function is known by what it returned."""
    model, classes = subject.model, subject.model.classes_of(subject.output)
    if model.interface.function and sums.only_labels:
        raise AlescoreError(f"The function returned class labels: only 0, 1 or -1. {NO_LABELS}")
    if subject.options.scale == "log-odds":
        return Outcome("log-odds", classes=classes)
    within_one = model.interface.function and sums.low >= 0 and sums.high <= 1
    if model.outputs is not None or within_one:
        return Outcome("probability", classes=classes)
    return Outcome("prediction")
