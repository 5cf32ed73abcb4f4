"""The model `debiased`: from the learners' fits to its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from alescore.ale.curves import Curves
from alescore.core.arrays import Floats
from alescore.core.errors import AlescoreError
from alescore.data.table import Table
from alescore.debiasing import regression
from alescore.debiasing.knots import Planned, shared_knots
from alescore.debiasing.regression import Debiased, Sampled
from alescore.grid.placing import Placement
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.inference.influence import Errors, compressed, curve_with, moved
from alescore.inference.replication import Plan
from alescore.results.records import DEBIASED, Cell, Effect
from alescore.studies.assembly import Sets, found_in
from alescore.studies.fits import Task
from alescore.studies.sampling import FOLDS, Sampling

_SHARE = 1 << 32  # of the replicates' IDs, for each group or each set of groups
MOST_POINTS = 5_000


class Fitted(NamedTuple):
    task: Task
    sets: Sequence[Sets]  # for each learner
    cells: Sequence[Cell]


def own_table(task: Task) -> Table:
    return task.table.take(np.arange(len(task.members.rows))) if task.common else task.table


def knots_for(tasks: Sequence[Task]) -> tuple[list[dict[str, Floats]], int, bool]:
    """It refuses, before any fit, what `debias` cannot do."""
    options = tasks[0].options
    if options.scale == "log-odds" or options.convention == "paper":
        raise AlescoreError(
            "`debias` cannot go with scale='log-odds' or convention='paper'. Leave one out."
        )
    if (points := _points(tasks)) > MOST_POINTS:
        raise AlescoreError(
            f"`debias` takes {MOST_POINTS:,} edges and levels in all; got {points:,}. Use fewer `bins`."
        )
    return shared_knots(
        [
            Planned(
                f"group {m.group}" if m.group else "the data",
                own_table(task),
                m.weights_or_ones,
                m.cluster,
                task.placements,
            )
            for task in tasks
            for m in [task.members]
        ]
    )


def _points(tasks: Sequence[Task]) -> int:
    return max(sum(placed.axis.size for placed in task.placements) for task in tasks)


def _sampled(fitted: Fitted, knots: Mapping[str, Floats], plan: Plan, weighting: int) -> Sampled:
    """Weighting 0 is the group's own, and 1 that which makes it like the common rows."""
    task, members, target = fitted.task, fitted.task.members, fitted.task.members.target
    outputs, learners = (
        range(len(target.outcomes)),
        [cell for cell in fitted.cells if cell.role == "learner"],
    )
    controls = np.zeros((len(members.rows), len(learners)))
    for j, (output, sets) in enumerate(product(outputs, fitted.sets)):
        for fold, found in enumerate(found_in(sets[FOLDS], output)):
            if found and found.remainders is not None:
                controls[members.folds.fold == fold, j] = found.remainders[weighting]
    weights = members.weights_or_ones * (task.common.ratio if task.common and weighting else 1)
    return Sampled(
        own_table(task), task.placements, knots, weights, members.cluster,
        target.observed(members.labels).T / target.unit, target.sensitivity(members.values, members.weights),
        controls, [[effect.curve.point.spread[0] for effect in cell.effects] for cell in learners],
        [plan, task.plans[task.paired]], task.common.balance if task.common and weighting else None,
    )  # fmt: skip


def _estimates(
    found: Sequence[Debiased | None], schemes: Sequence[Scheme], numbers: Sequence[int]
) -> list[CurveEstimate | None]:
    """Of one feature, in groups whose errors move together. `numbers` tell the groups from all others."""
    parts = {
        g: Errors(scheme.ids, one.errors).with_more(one.more, (1 + number) * _SHARE)
        for g, (one, scheme, number) in enumerate(zip(found, schemes, numbers, strict=True))
        if one
    }
    joint = (
        dict(zip(parts, compressed(list(parts.values()), numbers[0] * _SHARE), strict=True))
        if parts
        else {}
    )
    return [
        one and curve_with(one.point, joint[g], scheme.df, scheme.design_df)
        for g, (one, scheme) in enumerate(zip(found, schemes, strict=True))
    ]


def _effect(
    task: Task, placed: Placement, curves: Sequence[CurveEstimate | None], found: Debiased | None
) -> Effect:
    """`curves` has one for each weighting."""
    kept = tuple(flag for flag in placed.coverage.flags if flag != "separation")
    coverage, curve = replace(placed.coverage, flags=kept), curves[-1]
    if curve is None or found is None:
        absent = CurveEstimate.exact(Curves.absent(placed.axis.size, len(coverage.apart)))
        return Effect(placed.axis, absent, coverage, own=absent if task.common else None)
    if placed.kept is not None and np.isnan(curve.effect[placed.kept]).any():
        coverage = coverage.flagged("collinear")
    paired = CurveEstimate(
        found.point, moved(found.point, found.moves[0]), task.plans[task.paired].scheme
    )
    return Effect(
        placed.axis, curve, coverage, own=curves[0] if task.common else None, paired=paired
    )


def _together(
    fitted: Sequence[Fitted],
    knots: Sequence[Mapping[str, Floats]],
    plans: Sequence[Plan],
    numbers: Sequence[int],
) -> list[list[Cell]]:
    """For each of these groups, a cell for each outcome."""
    first, schemes = fitted[0].task, [plan.scheme for plan in plans]
    weightings, found = range(2 if first.common else 1), []
    for g, weighting in product(range(len(fitted)), weightings):
        curves, terms = regression.debiased(_sampled(fitted[g], knots[g], plans[g], weighting))
        found.append(curves)
        schemes[g] = replace(
            schemes[g], df=min(schemes[g].df, max(len(fitted[g].task.members.rows) - terms, 1))
        )
    cells: list[list[Cell]] = [[] for _ in fitted]
    each = [g for g in range(len(fitted)) for _ in weightings]
    for output, outcome in enumerate(first.members.target.outcomes):
        effects: list[list[Effect]] = [[] for _ in fitted]
        for i, name in enumerate(placed.axis.feature for placed in first.placements):
            own = [curves[output].get(name) for curves in found]
            estimates = _estimates(own, [schemes[g] for g in each], [numbers[g] for g in each])
            for g, one in enumerate(fitted):
                mine = [j for j, owner in enumerate(each) if owner == g]
                effects[g].append(
                    _effect(
                        one.task,
                        one.task.placements[i],
                        [estimates[j] for j in mine],
                        own[mine[-1]],
                    )
                )
        for g, one in enumerate(fitted):
            like = next(cell for cell in one.cells if cell.outcome == outcome)
            cells[g].append(
                replace(
                    like,
                    model=DEBIASED,
                    role="debiased",
                    engine="none",
                    engine_reason="it is a least-squares fit",
                    effects=tuple(effects[g]),
                    linear=False,
                    scores=None,
                    measures=(),
                    surfaces=(),
                    variants=(),
                    scheme=Scheme.none(),
                )
            )
    return cells


def debiased_cells(
    fitted: Sequence[Fitted], knots: Sequence[Mapping[str, Floats]], sampling: Sampling
) -> list[list[Cell]]:
    """For each task. Groups that share units are estimated together, to keep their covariance."""
    tasks, cells = [one.task for one in fitted], dict[int, list[Cell]]()
    together: dict[tuple[int, int], list[int]] = {}
    for t, task in enumerate(tasks):
        together.setdefault((sampling.component[t], task.members.copy), []).append(t)
    width = (
        3
        * _points(tasks)
        * len(tasks[0].members.target.outcomes)
        * max(map(len, together.values()))
    )
    plans = sampling.for_influence(width)
    for own in together.values():
        found = _together(
            [fitted[t] for t in own],
            [knots[t] for t in own],
            [plans[t] for t in own],
            own,
        )
        cells |= zip(own, found, strict=True)
    return [cells[t] for t in range(len(tasks))]
