"""The model `debiased`: from the learners' fits to its cells."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from alescore.data.table import Table
from alescore.debiasing.fit import fit_debiased
from alescore.debiasing.knots import (
    LEAST_ROWS_FOR_A_TERM,
    MOST_TERMS,
    GroupRows,
    Splines,
    count_terms,
    plan_splines,
)
from alescore.debiasing.sample import Sample
from alescore.grid.placing import Placement
from alescore.inference.estimate import Scheme
from alescore.inference.replication import Plan
from alescore.results.records import DEBIASED, Cell, Effect
from alescore.studies.assembly import Sets, found_in
from alescore.studies.fits import Task
from alescore.studies.linearised import LinearisedGroup, count_points, linearised_effects
from alescore.studies.sampling import FOLDS, Sampling

MOST_POINTS = 5_000


class CannotDebias(Exception):
    """The debiased estimate cannot be made. The arguments are the reason and the remedy."""


def _own_rows(task: Task) -> Table:
    return task.table.take(np.arange(len(task.members.rows))) if task.common else task.table


def splines_for(tasks: Sequence[Task]) -> list[Splines | None]:
    """Return each task's splines, or raise `CannotDebias` before any fit."""
    options = tasks[0].options
    if options.scale == "log-odds":
        raise CannotDebias("it has no log-odds", "Leave out scale='log-odds'")
    if options.convention == "paper":
        raise CannotDebias("it does not follow the paper's convention", "Leave out `convention`")
    if (n_points := count_points(tasks)) > MOST_POINTS:
        raise CannotDebias(
            f"it takes {MOST_POINTS:,} edges and levels in all, and there are {n_points:,}",
            "Use fewer `bins`",
        )
    # A group's imputations share the knots of the first, so that their splines can be pooled.
    groups = [
        GroupRows(
            table=_own_rows(task),
            weights=task.members.weights_or_ones,
            cluster=task.members.cluster,
            axes=[placed.axis for placed in task.placements],
        )
        for task in tasks
        if task.members.copy == 0
    ]
    splines = plan_splines(groups)
    if not any(splines):
        largest = max(groups, key=lambda group: group.table.n_rows)
        raise CannotDebias(
            f"it needs {LEAST_ROWS_FOR_A_TERM} rows for each term and takes {MOST_TERMS:,} terms at "
            f"most, and straight lines alone make {count_terms(largest.sizes().values(), 1):,} "
            f"terms for {largest.table.n_rows:,} rows",
            "Use fewer features, or merge levels or groups",
        )
    n_copies = len(tasks) // len(groups)
    return [own for own in splines for _ in range(n_copies)]


def _sample(
    task: Task,
    fits: Sequence[Sets],
    learner_cells: Sequence[Cell],
    *,
    splines: Splines,
    plan: Plan,
    reweighted: bool,
) -> Sample:
    """Return the group as it is, or `reweighted` to be like the common population."""
    members = task.members
    target = members.target
    remainders = np.zeros((len(members.rows), len(learner_cells)))
    for column, (outcome, sets) in enumerate(product(range(len(target.outcomes)), fits)):
        for fold, found in enumerate(found_in(sets[FOLDS], outcome)):
            if found and found.remainders is not None:
                remainders[members.folds.fold == fold, column] = found.remainders[int(reweighted)]
    local_spreads = {}
    for effects in zip(*(cell.effects for cell in learner_cells), strict=True):
        curves = [e.curve if reweighted else e.own or e.curve for e in effects]
        local_spreads[effects[0].axis.feature] = np.vstack([c.point.spread for c in curves])
    common = task.common if reweighted else None
    return Sample(
        table=_own_rows(task),
        placements=task.placements,
        knots=splines.knots,
        weights=members.weights_or_ones * (common.ratio if common else 1),
        cluster=members.cluster,
        outcomes=target.observed(members.labels).T / target.unit,
        cutoff_sensitivity=target.sensitivity(members.values, members.weights),
        remainders=remainders,
        local_spreads=local_spreads,
        design=plan,
        paired=task.plans[task.paired],
        balancing=common.balancing if common else None,
    )


def _flagged(effect: Effect, placed: Placement, splines: Splines | None) -> Effect:
    """Return the effect with the flags that concern a least-squares fit."""
    flags = [flag for flag in effect.coverage.flags if flag != "separation"]
    if placed.kept is not None:
        # Dummies that exclude one another, and a level that does not apply, are ordinary terms here.
        flags = [flag for flag in flags if flag != "linked"]
        if splines is None or placed.axis.feature in splines.simpler:
            flags.append("small-group")
        if splines and np.isnan(effect.curve.effect[placed.kept]).any():
            flags.append("collinear")
    return replace(effect, coverage=replace(effect.coverage, flags=tuple(flags)))


def debiased_cells(
    tasks: Sequence[Task],
    fits: Sequence[Sequence[Sets]],
    cells: Sequence[Sequence[Cell]],
    *,
    splines: Sequence[Splines | None],
    sampling: Sampling,
    smooth: bool,
) -> list[list[Cell]]:
    """Return, for each task, a cell for each outcome. `fits` and `cells` are the learners'."""

    def linearise(t: int, plan: Plan) -> LinearisedGroup | None:
        if (own_splines := splines[t]) is None:
            return None
        learner_cells = [cell for cell in cells[t] if cell.role == "learner"]
        own, *common = (
            fit_debiased(
                _sample(
                    tasks[t],
                    fits[t],
                    learner_cells,
                    splines=own_splines,
                    plan=plan,
                    reweighted=reweighted,
                ),
                smooth=smooth,
            )
            for reweighted in ([False, True] if tasks[t].common else [False])
        )
        reported = common[0] if common else own
        return LinearisedGroup(
            curves=reported.curves,
            df=min(reported.df, own.df),
            own=own.curves if common else None,
            unsmoothed=reported.unsmoothed,
        )

    debiased: list[list[Cell]] = [[] for _ in tasks]
    for t, by_outcome in enumerate(linearised_effects(tasks, sampling, linearise)):
        for outcome, effects in zip(tasks[t].members.target.outcomes, by_outcome, strict=True):
            flagged = (
                _flagged(effect, placed, splines[t])
                for effect, placed in zip(effects, tasks[t].placements, strict=True)
            )
            cell = replace(
                next(cell for cell in cells[t] if cell.outcome == outcome),
                model=DEBIASED,
                role="debiased",
                engine="none",
                engine_reason="it is a least-squares fit",
                effects=tuple(flagged),
                linear=False,
                scores=None,
                measures=(),
                surfaces=(),
                variants=(),
                scheme=Scheme.none(),
            )
            debiased[t].append(cell)
    return debiased
