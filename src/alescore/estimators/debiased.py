"""The model `debiased`: from the learners' fits to its cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from alescore.debiasing.fit import DebiasedFit, JumpWeights, fit_debiased
from alescore.debiasing.knots import (
    LEAST_ROWS_FOR_A_TERM,
    MOST_TERMS,
    GroupRows,
    Splines,
    count_terms,
    plan_splines,
)
from alescore.debiasing.sample import RegressionSample
from alescore.estimators.analysis import Estimates, StudyAnalysis
from alescore.estimators.linearised import LinearisedGroup, count_points, linearised_effects
from alescore.estimators.refitted import RefittedLearner
from alescore.estimators.sandwich import SandwichLearner
from alescore.grid.placing import Placement
from alescore.inference.replication import Plan
from alescore.learners.cross_fitting import FitsByPlan, of_outcome
from alescore.learners.fits import Task
from alescore.results.records import DEBIASED, Cell, Effect
from alescore.samples.design import FOLDS
from alescore.samples.study import StudySample
from alescore.spec.options import Options

_SMALL_SHARE = 0.5  # of the largest group's rows
MOST_POINTS = 5_000


class CannotDebias(Exception):
    """The debiased estimate cannot be made. The arguments are the reason and the remedy."""


def splines_for(samples: Sequence[StudySample], options: Options) -> list[Splines | None]:
    """Return each sample's splines, or raise `CannotDebias` before any fit."""
    if options.scale == "log-odds":
        raise CannotDebias("it has no log-odds", "Leave out scale='log-odds'")
    if options.convention == "paper":
        raise CannotDebias("it does not follow the paper's convention", "Leave out `convention`")
    if (n_points := count_points(samples)) > MOST_POINTS:
        raise CannotDebias(
            f"it takes {MOST_POINTS:,} edges and levels in all, and there are {n_points:,}",
            "Use fewer `bins`",
        )
    # A group's imputations share the knots of the first, so that their splines can be pooled.
    groups = [
        GroupRows(
            table=sample.own_rows,
            weights=sample.members.weights_or_ones,
            cluster=sample.members.cluster,
            axes=[placed.axis for placed in sample.placements],
        )
        for sample in samples
        if sample.members.copy == 0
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
    n_copies = len(samples) // len(groups)
    return [own for own in splines for _ in range(n_copies)]


def _sample(
    task: Task,
    fits: Sequence[FitsByPlan],
    learner_cells: Sequence[Cell],
    *,
    splines: Splines,
    plan: Plan,
    reweighted: bool,
    linked: bool,
) -> RegressionSample:
    """Return the group as it is, or `reweighted` to be like the common population."""
    members = task.members
    target = members.target
    remainders = np.zeros((len(members.rows), len(learner_cells)))
    for column, (outcome, sets) in enumerate(product(range(len(target.outcomes)), fits)):
        for fold, found in enumerate(of_outcome(sets[FOLDS], outcome)):
            if found and found.remainders is not None:
                remainders[members.folds.fold == fold, column] = found.remainders[int(reweighted)]
    local_spreads = {}
    for effects in zip(*(cell.effects for cell in learner_cells), strict=True):
        curves = [e.curve if reweighted else e.own or e.curve for e in effects]
        local_spreads[effects[0].axis.feature] = np.vstack([c.point.spread for c in curves])
    common = task.common if reweighted else None
    return RegressionSample(
        table=task.own_rows,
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
        stands_alone=not (linked or task.common),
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


@dataclass(frozen=True, eq=False)
class Debiased:
    """The estimator of the true curve. `alescore.debiasing` describes its regression.

    Attributes
    ----------
    splines : samples
        Each sample's knots, or None for one that is too small.
    learners : estimators
        Those whose held-out predictions are the regression's controls.
    """

    splines: Sequence[Splines | None]
    learners: tuple[RefittedLearner | SandwichLearner, ...]
    smooth: bool

    def estimate(self, analysis: StudyAnalysis) -> Estimates:
        """Return a cell for each sample and outcome."""
        by_sample = linearised_effects(analysis, partial(self._linearise, analysis, {}))
        estimates: Estimates = []
        for sample, splines, by_outcome in zip(
            analysis.samples, self.splines, by_sample, strict=True
        ):
            estimates.append([])
            for outcome, effects in zip(sample.members.target.outcomes, by_outcome, strict=True):
                flagged = (
                    _flagged(effect, placed, splines)
                    for effect, placed in zip(effects, sample.placements, strict=True)
                )
                estimates[-1].append(
                    analysis.new_cell(sample, DEBIASED, "debiased", outcome, flagged)
                )
        return estimates

    def _linearise(
        self, analysis: StudyAnalysis, of_largest: dict[int, JumpWeights], t: int, plan: Plan
    ) -> LinearisedGroup | None:
        """Return one sample's curves, with the errors of this plan's replicates.

        `of_largest` keeps, for each imputation, the jump weights of the largest group, which comes first.
        """
        if (splines := self.splines[t]) is None:
            return None
        task = analysis.cross_fitting.tasks[t]
        fits = analysis.cross_fitting.by_task[t]
        by_learner = [analysis.estimates(learner)[t] for learner in self.learners]
        cells = [
            cell for of_one_outcome in zip(*by_learner, strict=True) for cell in of_one_outcome
        ]

        component = analysis.design.component
        linked = any(
            number != t and component[number] == component[t] and other.copy == task.copy
            for number, other in enumerate(analysis.samples)
        )

        most_rows = max(len(sample.members.rows) for sample in analysis.samples)
        small = len(task.members.rows) < _SMALL_SHARE * most_rows
        least_jump_weights = of_largest.get(task.copy, {}) if small else {}

        def fit(*, reweighted: bool) -> DebiasedFit:
            sample = _sample(
                task, fits, cells, splines=splines, plan=plan, reweighted=reweighted, linked=linked
            )
            reported = [
                placed for placed in task.placements if analysis.reports(placed.axis.feature)
            ]
            return fit_debiased(
                replace(sample, placements=reported),
                smooth=self.smooth,
                least_jump_weights=least_jump_weights,
                n_jobs=analysis.n_jobs,
            )

        own = fit(reweighted=False)
        of_largest.setdefault(task.copy, own.jump_weights)
        if not task.common:
            return LinearisedGroup(curves=own.curves, df=own.df, unsmoothed=own.unsmoothed)
        common = fit(reweighted=True)
        return LinearisedGroup(
            curves=common.curves,
            df=min(common.df, own.df),
            own=own.curves,
            unsmoothed=common.unsmoothed,
        )
