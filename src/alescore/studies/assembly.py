"""Putting a group's fits together: training sets into models, and models into their average."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from alescore.ale.curves import Curves, mean_present
from alescore.ale.scores import Scores
from alescore.core.arrays import Floats
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.measures.values import Measure
from alescore.results.records import AVERAGE, Cell, Effect
from alescore.studies.fits import FOLDS, Fit, Found, Task
from alescore.studies.members import Members

# For each plan, what each of its training sets gave; None where the fit failed.
Sets = Mapping[str, Sequence[Fit | None]]


def _of(fits: Sequence[Fit | None], output: int) -> list[Found | None]:
    return [fit.outcomes[output] if fit else None for fit in fits]


def _effects(task: Task, found: Sequence[Found | None], scheme: Scheme) -> Iterator[Effect]:
    for i, placed in enumerate(task.placements):
        curves = Curves.stack(
            [f.curves[i] if f else Curves.absent(placed.axis.size) for f in found]
        )
        parts = [part for f in found if f and (part := f.dependence[i]) is not None]
        dependence = mean_present(np.array(parts)) if parts else None
        yield Effect(
            placed.axis, CurveEstimate.of_fits(curves, scheme), placed.coverage, dependence
        )


def _measures(found: Sequence[Found | None], scheme: Scheme) -> Iterator[Measure]:
    stacked: dict[tuple[str, str, str | None], Measure] = {}
    for index, one in enumerate(found):
        for measure in one.measures if one else ():
            key = measure.name, measure.feature, measure.level
            empty = replace(measure, replicates=np.full(len(found), np.nan))
            stacked.setdefault(key, empty).replicates[index] = measure.value
    for measure in stacked.values():
        values = measure.replicates
        if scheme.folds:
            yield replace(measure, value=float(mean_present(values)))
        else:
            yield replace(measure, value=float(values[0]), replicates=values[1:])


def held_out(task: Task, sets: Sets, output: int) -> Floats:
    """Each row's prediction by the model that did not see it."""
    fold = task.members.folds.fold
    predicted = np.full(len(fold), np.nan)
    for index, found in enumerate(_of(sets[FOLDS], output)):
        if found and found.held_out is not None:
            predicted[fold == index] = found.held_out
    return predicted


def _scores(members: Members, predicted: Floats, output: int) -> Scores | None:
    if not (known := np.isfinite(predicted)).any():
        return None
    observed = members.target.observed(members.labels)[output]
    return members.target.scores(predicted[known], observed[known], members.weights_or_ones[known])


def _learner_cell(task: Task, learner: int, sets: Sets, output: int, conf_level: float) -> Cell:
    members, plan = task.members, task.estimating[learner]
    scheme, found = task.plans[plan].scheme, _of(sets[plan], output)
    fits = [fit for fit in sets[plan] if fit] or [Fit((), "none", "every fit failed", linear=False)]
    slowest = min(fits, key=lambda fit: fit.engine != "generic")
    outcome = members.target.outcomes[output]
    return Cell(
        task.learners[learner].name, outcome, task.options.convention, slowest.engine,
        slowest.engine_reason, outcome.material(float(np.ptp(members.labels))),
        tuple(_effects(task, found, scheme)), len(members.rows), members.group, conf_level,
        slowest.linear, task.table.names, _scores(members, held_out(task, sets, output), output),
        tuple(_measures(found, scheme)), scheme=scheme,
    )  # fmt: skip


def _average(cells: Sequence[Cell], scores: Scores | None) -> Cell:
    effects = tuple(
        Effect(same[0].axis, CurveEstimate.average([e.curve for e in same]), same[0].coverage)
        for same in zip(*(cell.effects for cell in cells), strict=True)
    )
    return replace(
        cells[0], model=AVERAGE, role="average", engine="none", effects=effects, scores=scores,
        engine_reason="it is the mean of the other models' curves", measures=(),
        linear=all(cell.linear for cell in cells),
    )  # fmt: skip


def cells_of(task: Task, models: Sequence[Sets], conf_level: float) -> Iterator[Cell]:
    """For each outcome a cell for each model, in order, and for several models their average."""
    for output in range(len(task.members.target.outcomes)):
        cells = [_learner_cell(task, i, sets, output, conf_level) for i, sets in enumerate(models)]
        yield from cells
        if len(cells) > 1:
            mean = np.mean([held_out(task, sets, output) for sets in models], axis=0)
            yield _average(cells, _scores(task.members, mean, output))
