"""Putting one task's fits together: training sets into models, and models into their average."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from alescore.ale.curves import Curves, mean_present
from alescore.ale.metrics import peak
from alescore.ale.scores import Scores
from alescore.core.arrays import Floats
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.measures.values import Measure
from alescore.results.records import AVERAGE, Cell, Effect
from alescore.studies.fits import Fit, Found, Task
from alescore.studies.members import Members
from alescore.studies.sampling import FOLDS
from alescore.studies.sandwich import WholeSampleFit

# For each plan, what each of its training sets gave; None where the fit failed.
Sets = Mapping[str, Sequence[Fit | None]]


def found_in(fits: Sequence[Fit | None], output: int) -> list[Found | None]:
    return [fit.outcomes[output] if fit else None for fit in fits]


def _curve(
    task: Task, sets: Sets, plan: str, output: int, i: int, *, own: bool = False
) -> CurveEstimate:
    placed = task.placements[i]
    absent = Curves.absent(placed.axis.size, len(placed.coverage.apart))
    fits = [(f.own if own else f.curves)[i] if f else absent for f in found_in(sets[plan], output)]
    return CurveEstimate.of_fits(Curves.stack(fits), task.plans[plan].scheme)


def _effects(task: Task, sets: Sets, plan: str, output: int) -> Iterator[Effect]:
    for i, placed in enumerate(task.placements):
        parts = [
            part
            for f in found_in(sets[plan], output)
            if f and (part := f.dependence[i]) is not None
        ]
        paired = plan != task.paired and task.paired in sets
        yield Effect(
            placed.axis,
            _curve(task, sets, plan, output, i),
            placed.coverage,
            dependence=mean_present(np.array(parts)) if parts else None,
            own=_curve(task, sets, plan, output, i, own=True) if task.common else None,
            paired=_curve(task, sets, task.paired, output, i) if paired else None,
        )


def _measures(found: Sequence[Found | None], scheme: Scheme) -> Iterator[Measure]:
    stacked: dict[tuple[str, str, str | None], Measure] = {}
    for index, one in enumerate(found):
        for measure in one.measures if one else ():
            empty = replace(measure, replicates=np.full(len(found), np.nan))
            stacked.setdefault(measure.key, empty).replicates[index] = measure.value
    for measure in stacked.values():
        values = measure.replicates
        if scheme.folds:
            yield replace(measure, value=float(mean_present(values)))
        else:
            yield replace(measure, value=float(values[0]), replicates=values[1:])


def held_out(task: Task, sets: Sets, output: int) -> Floats:
    """Return each row's prediction by the model that did not see it."""
    fold = task.members.folds.fold
    predicted = np.full(len(fold), np.nan)
    for index, found in enumerate(found_in(sets[FOLDS], output)):
        if found and found.held_out is not None:
            predicted[fold == index] = found.held_out
    return predicted


def _scores(members: Members, predicted: Floats, output: int) -> Scores | None:
    if not (known := np.isfinite(predicted)).any():
        return None
    observed = members.target.observed(members.labels)[output]
    return members.target.scores(predicted[known], observed[known], members.weights_or_ones[known])


def _learner_cell(task: Task, learner: int, sets: Sets, output: int, conf_level: float) -> Cell:
    members = task.members
    plan = task.estimating[learner]
    target = task.members.target
    scheme = task.plans[plan].scheme
    outcome = target.outcomes[output]
    fits = [fit for fit in sets[plan] if fit] or [Fit((), "none", "every fit failed", linear=False)]
    slowest = min(fits, key=lambda fit: fit.engine != "generic")
    measures = tuple(_measures(found_in(sets[plan], output), scheme))
    if plan != FOLDS:  # permutation importance still comes from held-out rows
        held = _measures(found_in(sets[FOLDS], output), members.folds.scheme)
        measures += tuple(replace(m, replicates=np.full(len(scheme), np.nan)) for m in held)
    return Cell(
        model=task.learners[learner].name,
        outcome=outcome,
        convention=task.options.convention,
        engine=slowest.engine,
        engine_reason=slowest.engine_reason,
        material=outcome.material(float(np.ptp(members.labels)) / target.unit),
        effects=tuple(_effects(task, sets, plan, output)),
        n_rows=len(members.rows),
        group=members.group,
        conf_level=conf_level,
        linear=slowest.linear,
        inputs=task.table.names,
        scores=_scores(members, held_out(task, sets, output), output),
        measures=measures,
        scheme=scheme,
        cutoff=target.cutoff(members.values, members.weights),
        simultaneous=True,
    )


def _on_all_rows(cell: Cell, fit: WholeSampleFit) -> tuple[Cell, Cell]:
    """Return a learner's cell with the whole sample's estimates.

    The first has their sandwich errors. The second keeps the folds' errors, which other models share.
    """
    reported = []
    on_folds = []
    for folded, whole in zip(cell.effects, fit.effects, strict=True):
        paired = replace(folded.curve, point=whole.curve.point)
        own = folded.own and whole.own and replace(folded.own, point=whole.own.point)
        reported.append(replace(whole, paired=paired))
        on_folds.append(replace(folded, curve=paired, own=own))
    no_replicates = np.full(len(fit.scheme), np.nan)
    permutation = tuple(
        replace(m, replicates=no_replicates) for m in cell.measures if m.name == "permutation"
    )
    measures = fit.measures + permutation
    return (
        replace(cell, effects=tuple(reported), measures=measures, scheme=fit.scheme),
        replace(cell, effects=tuple(on_folds)),
    )


def _mean_effect(same: Sequence[Effect], cell: Cell) -> Effect:
    mean = CurveEstimate.average([e.paired or e.curve for e in same])
    coverage = same[0].coverage
    if (place := peak(mean.effect)) is not None:
        ends = [
            e.curve.of(lambda curves: curves.effect[:, place]).interval(cell.conf_level)
            for e in same
        ]
        if max(one.conf_low for one in ends) - min(one.conf_high for one in ends) > cell.material:
            coverage = coverage.flagged("models-disagree")
    own = [effect.own for effect in same if effect.own and not effect.paired]
    return Effect(
        same[0].axis,
        mean,
        coverage,
        own=CurveEstimate.average(own) if len(own) == len(same) else None,
    )


def _average(cells: Sequence[Cell], scores: Scores | None) -> Cell:
    effects = tuple(
        _mean_effect(same, cells[0]) for same in zip(*(cell.effects for cell in cells), strict=True)
    )
    return replace(
        cells[0],
        model=AVERAGE,
        role="average",
        engine="none",
        effects=effects,
        scores=scores,
        engine_reason="it is the mean of the other models' curves",
        measures=(),
        linear=all(cell.linear for cell in cells),
    )


def cells_of(
    task: Task,
    models: Sequence[Sets],
    whole_sample: Mapping[int, Sequence[WholeSampleFit]],
    conf_level: float,
) -> Iterator[Cell]:
    """Yield, for each outcome, a cell for each model, and for several models their average.

    `whole_sample` holds the fits of the learners that have a sandwich variance, by their position.
    """
    for output in range(len(task.members.target.outcomes)):
        averaged = []
        for learner, sets in enumerate(models):
            cell = on_folds = _learner_cell(task, learner, sets, output, conf_level)
            if learner in whole_sample:
                cell, on_folds = _on_all_rows(cell, whole_sample[learner][output])
            averaged.append(on_folds)
            yield cell
        if len(averaged) > 1:
            mean = np.mean([held_out(task, sets, output) for sets in models], axis=0)
            yield _average(averaged, _scores(task.members, mean, output))
