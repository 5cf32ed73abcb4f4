"""Asking a model for the local effects of placed features, and summing them."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from alescore.ale.curves import Curves, accumulate
from alescore.ale.steps import Layout, LevelSteps, Local, NumericSteps, StepSums, steps_of
from alescore.base.arrays import Floats, Ints
from alescore.base.errors import AlescoreError
from alescore.base.outcome import Outcome
from alescore.effects.bends import BendSums
from alescore.effects.monotone import Against
from alescore.effects.subject import Subject
from alescore.engines.base import NO_LABELS, Answer, Replacement
from alescore.grid.placing import Placement


def _added(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    return {name: own + second[name] for name, own in first.items()}


@dataclass(frozen=True)
class Sums:
    """All that batches, threads and partitions merge, for one output.

    Attributes
    ----------
    low, high, predicted : float
        The extremes of the rows' own predictions, and their weighted sum.
    apart : dict
        By feature, the sums of `_apart_totals`.
    composition, against, bends : dict
        By feature, the sums that the modules of those names make for a fixed model.
    """

    steps: dict[str, StepSums]
    low: float
    high: float
    only_labels: bool
    weight: float = 0.0
    predicted: float = 0.0
    apart: dict[str, Floats] = field(default_factory=dict)
    composition: dict[str, Floats] = field(default_factory=dict)
    against: dict[str, Against] = field(default_factory=dict)
    bends: dict[str, BendSums] = field(default_factory=dict)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            steps=_added(self.steps, other.steps),
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            only_labels=self.only_labels and other.only_labels,
            weight=self.weight + other.weight,
            predicted=self.predicted + other.predicted,
            apart=_added(self.apart, other.apart),
            composition=_added(self.composition, other.composition),
            bends=_added(self.bends, other.bends),
            against=_added(self.against, other.against),
        )

    def without_features(self) -> "Sums":
        """Return only what is known of the rows' own predictions."""
        return replace(self, steps={}, apart={}, composition={}, against={}, bends={})


def layouts_of(subject: Subject, placements: Sequence[Placement]) -> list[Layout]:
    return [layout for placed in placements if (layout := placed.layout(subject.table)) is not None]


def added(parts: Iterable[list[Sums]]) -> list[Sums]:
    return reduce(lambda a, b: list(map(operator.add, a, b)), parts)


def _apart_totals(
    subject: Subject, placements: Sequence[Placement], rows: Ints
) -> dict[str, Floats]:
    """Return sums of the effect e of moving each row to a code, as outputs x sums x codes.

    With weights w, the sums are of w, we, w^2, w^2 e and (we)^2.
    """
    table = subject.table
    asked = {}
    weights = subject.weights_of(rows)
    for placed in placements:
        name = placed.axis.feature
        if codes := [one.code for one in placed.coverage.apart if one.measured]:
            values = [np.nan if c is None else table.column(name).stored([c])[0] for c in codes]
            picks = np.where(np.isnan(table.values(name, rows)), -1, np.arange(len(codes))[:, None])
            asked[name] = Replacement(table.position(name), np.array(values), picks)
    if not asked:
        return {}
    base, moved = subject.engine.ask(table, rows, list(asked.values()))
    totals = {}
    for (name, replacement), predictions in zip(asked.items(), moved, strict=True):
        counted = (replacement.picks[0] >= 0) * (1.0 if weights is None else weights)
        effects = subject.scaled(predictions) - subject.scaled(base)[:, None]
        powers = ((0, 1), (1, 1), (0, 2), (1, 2), (2, 2))
        totals[name] = np.stack([effects**e @ counted**w for e, w in powers], axis=1)
    return totals


class LocalEffects(NamedTuple):
    """One output in some rows: their own predictions, and each feature's steps and local effects."""

    own: Floats
    by_feature: dict[str, Local]


def sum_batch(
    subject: Subject,
    placements: Sequence[Placement],
    rows: Ints,
    *,
    keep: bool = False,
) -> tuple[list[Sums], list[LocalEffects]]:
    """Return each output's sums over these rows, and with `keep` the local effects themselves."""
    layouts = layouts_of(subject, placements)
    steps, answer = local_effects(subject, layouts, rows)
    weights = subject.weights_of(rows)
    apart = _apart_totals(subject, placements, rows)
    summed = []
    kept = []
    for output, raw in enumerate(answer.base):
        base = subject.scaled(raw)
        local = LocalEffects(base, {})
        sums = {}
        for layout, step, moved in zip(layouts, steps, answer.moved, strict=True):
            ends = subject.scaled(moved[output])
            sums[layout.axis.feature] = step.sums(base, ends, weights, local.own)
            if keep:
                local.by_feature[layout.axis.feature] = step.local(base, ends)
        summed.append(
            Sums(
                steps=sums,
                low=raw.min(),
                high=raw.max(),
                only_labels=only_labels(raw),
                apart={name: totals[output] for name, totals in apart.items()},
                weight=len(rows) if weights is None else float(weights.sum()),
                predicted=float(local.own.sum() if weights is None else local.own @ weights),
            )
        )
        kept.append(local)
    return summed, kept


def sum_effects(subject: Subject, placements: Sequence[Placement]) -> list[Sums]:
    """Return the sums over all the subject's rows, for each output."""
    return added(subject.each_batch(lambda rows: sum_batch(subject, placements, rows)[0]))


def local_effects(
    subject: Subject, layouts: Sequence[Layout], rows: Ints
) -> tuple[list[NumericSteps | LevelSteps], Answer]:
    """Return each feature's steps for these rows, and the model's predictions at their ends."""
    table = subject.table
    steps = [steps_of(layout, table.values(layout.axis.feature, rows)) for layout in layouts]
    replacements = [
        Replacement(table.position(layout.axis.feature), layout.values, step.picks)
        for layout, step in zip(layouts, steps, strict=True)
    ]
    return steps, subject.engine.ask(table, rows, replacements)


def only_labels(predictions: Floats) -> bool:
    return bool(((predictions == 0) | (np.abs(predictions) == 1)).all())


def apart_effects(placed: Placement, sums: Sums) -> Floats:
    """Return two rows: the effect of each value off the curve, and its error from the sampling of rows."""
    found = np.full((2, len(placed.coverage.apart)), np.nan)
    if (totals := sums.apart.get(placed.axis.feature)) is not None and totals[0].all():
        weight, total, squared, crossed, squares = totals
        mean = total / weight
        error = np.sqrt((squares - 2 * mean * crossed + mean**2 * squared).clip(min=0)) / weight
        found[:, [one.measured for one in placed.coverage.apart]] = mean, error
    return found


def curves_of(placed: Placement, subject: Subject, sums: Sums) -> Curves:
    layout = placed.layout(subject.table)
    apart = apart_effects(placed, sums)[:1]
    if layout is None:
        return replace(Curves.absent(placed.axis.size), apart=apart)
    steps = sums.steps[placed.axis.feature]
    curves = replace(accumulate(layout, steps, subject.options.convention), apart=apart)
    if bends := sums.bends.get(placed.axis.feature):
        return replace(curves, bend=bends.mean[None], nodes=bends.nodes)
    return curves


def outcome_of(subject: Subject, sums: Sums) -> Outcome:
    """Return what is explained. A function is known by what it returned."""
    model = subject.model
    classes = subject.model.classes_of(subject.output)
    if model.interface.function and sums.only_labels:
        raise AlescoreError(f"The function returned class labels: only 0, 1 or -1. {NO_LABELS}")
    if subject.options.scale == "log-odds":
        return Outcome("log-odds", classes=classes)
    if subject.rate:
        return Outcome("rate", counts=True)
    if model.interface.score:
        return Outcome("score")
    within_one = model.interface.function and sums.low >= 0 and sums.high <= 1
    if model.outputs is not None or within_one:
        return Outcome("probability", classes=classes)
    return Outcome("prediction", model.interface.target, counts=model.interface.counts)
