"""The model `debiased`: from the learners' fits to its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from alescore.base.keys import Group
from alescore.base.options import Options
from alescore.estimators.analysis import Estimates, StudyAnalysis
from alescore.estimators.debiasing.fit import DebiasedFit, fit_debiased
from alescore.estimators.debiasing.sample import RegressionSample
from alescore.estimators.debiasing.shapes import (
    LEAST_ROWS_FOR_A_TERM,
    MOST_TERMS,
    GroupRows,
    plan_shapes,
)
from alescore.estimators.learners.cross_fitting import FitsByPlan, of_outcome
from alescore.estimators.learners.fits import Task
from alescore.estimators.linearised import LinearisedGroup, count_points, linearised_effects
from alescore.estimators.refitted import RefittedLearner
from alescore.estimators.sandwich import SandwichLearner
from alescore.grid.placing import Placement
from alescore.inference.replication import Plan
from alescore.regression.matrix import Observations
from alescore.regression.terms import Shape, Values
from alescore.results.records import COX, DEBIASED, Cell, Effect
from alescore.samples.design import FOLDS
from alescore.samples.study import StudySample

MOST_POINTS = 5_000

Shapes = Mapping[str, Shape]
_FirstFits = dict[tuple[Group | None, tuple[str, ...]], DebiasedFit]  # by group and subgroup


class CannotDebias(Exception):
    """The debiased estimate cannot be made. The arguments are the reason and the remedy."""


def _group_rows(sample: StudySample) -> GroupRows:
    table = sample.own_rows
    members = sample.members
    axes = [placed.axis for placed in sample.placements]
    values = {
        axis.feature: Values.of(table, axis.feature) for axis in axes if axis.feature in table.names
    }
    observations = Observations({}, members.values, members.weights_or_ones, members.cluster)
    return GroupRows(observations, values, axes)


def shapes_for(samples: Sequence[StudySample], options: Options) -> list[Shapes | None]:
    """Return the shapes of each sample's numbers, or raise `CannotDebias` before any fit."""
    if options.convention == "paper":
        raise CannotDebias("it does not follow the paper's convention", "Leave out `convention`")
    if (n_points := count_points(samples)) > MOST_POINTS:
        raise CannotDebias(
            f"it takes {MOST_POINTS:,} edges and levels in all, and there are {n_points:,}",
            "Use fewer `bins`",
        )
    # A group's imputations share the shapes of the first, so that their curves can be pooled.
    groups = [_group_rows(sample) for sample in samples if sample.copy == 0]
    shapes = plan_shapes(groups)
    if all(own is None for own in shapes):
        largest = max(groups, key=lambda group: len(group.observations))
        raise CannotDebias(
            f"it needs {LEAST_ROWS_FOR_A_TERM} rows for each term and takes {MOST_TERMS:,} terms at "
            f"most, and straight lines alone make {largest.count_terms():,} "
            f"terms for {len(largest.observations):,} rows",
            "Use fewer features, or merge levels or groups",
        )
    n_copies = len(samples) // len(groups)
    return [own for own in shapes for _ in range(n_copies)]


def _sample(
    analysis: StudyAnalysis,
    task: Task,
    fits: Sequence[FitsByPlan],
    learner_cells: Sequence[Sequence[Cell]],
    *,
    shapes: Shapes,
    plan: Plan,
    reweighted: bool,
    linked: bool,
) -> RegressionSample:
    """Return the group as it is, or `reweighted` to be like the common population.

    `learner_cells` are by learner and outcome.
    """
    members = task.members
    target = members.target
    remainders = np.zeros((len(target.outcomes), len(fits), len(members.rows)))
    for outcome, learner in np.ndindex(remainders.shape[:2]):
        for fold, fit in enumerate(of_outcome(fits[learner][FOLDS], outcome)):
            if fit and fit.remainders is not None:
                held_out = members.folds.fold == fold
                remainders[outcome, learner, held_out] = fit.remainders[int(reweighted)]

    local_spreads = {}
    for position, placed in enumerate(task.placements):
        spreads = np.empty((*remainders.shape[:2], placed.axis.size))
        for outcome, learner in np.ndindex(remainders.shape[:2]):
            effect = learner_cells[learner][outcome].effects[position]
            curve = effect.curve if reweighted else effect.own or effect.curve
            spreads[outcome, learner] = curve.point.spread[0]
        local_spreads[placed.axis.feature] = spreads

    common = task.common if reweighted else None
    return RegressionSample(
        table=task.own_rows,
        placements=[placed for placed in task.placements if analysis.reports(placed.axis.feature)],
        focus=analysis.focus,
        nested=[
            placed.axis.feature for placed in task.placements if "nested" in placed.coverage.flags
        ],
        shapes=shapes,
        weights=members.weights_or_ones * (common.ratio if common else 1),
        cluster=members.cluster,
        outcome=target.outcomes[0],
        observed=target.observed(members.labels).T / target.unit,
        exposure=members.exposure,
        time=members.time,
        straight=False,
        on_link_scale=target.scale == "log-odds",
        cutoff_sensitivity=target.sensitivity(members.values, members.weights),
        remainders=remainders,
        local_spreads=local_spreads,
        design=plan,
        paired=task.plans[task.paired],
        balancing=common.balancing if common else None,
        stands_alone=not (linked or task.common),
    )


def _flagged(effect: Effect, placed: Placement, fit: DebiasedFit | None) -> Effect:
    """Return the effect with the flags that concern the debiased fit."""
    flags = [flag for flag in effect.coverage.flags if flag != "separation"]
    if placed.kept is not None:
        # Dummies that exclude one another, and a level that does not apply, are ordinary terms here.
        flags = [flag for flag in flags if flag != "linked"]
        if fit and placed.axis.feature in fit.not_proportional:
            flags.append("not-proportional")
        if fit is None:
            flags.append("small-group")
        elif np.isnan(effect.curve.effect[placed.kept]).any():
            flags.append("collinear")
    return replace(effect, coverage=replace(effect.coverage, flags=tuple(flags)))


@dataclass(frozen=True, eq=False)
class Debiased:
    """The estimator of the true curve. `alescore.estimators.debiasing` describes it.

    Attributes
    ----------
    shapes : samples
        The shapes of each sample's numbers, or None for a sample that is too small.
    learners : estimators
        Those whose held-out predictions are the regression's controls.
    straight : bool
        Whether it is the model `cox` instead: the same regression of a follow-up, with straight terms.
    of_hazards : bool
        Whether the curves are of the log hazard, and not of the risk.
    """

    shapes: Sequence[Shapes | None]
    learners: tuple[RefittedLearner | SandwichLearner, ...]
    smooth: bool
    straight: bool = False
    of_hazards: bool = False

    def estimate(self, analysis: StudyAnalysis) -> Estimates:
        """Return a cell for each sample and outcome."""
        first_fits: _FirstFits = {}
        by_sample = linearised_effects(analysis, partial(self._linearise, analysis, first_fits))
        link = next((fit.precedents[0].link.name for fit in first_fits.values()), None)
        estimates: Estimates = []
        for sample, by_outcome in zip(analysis.samples, by_sample, strict=True):
            estimates.append([])
            for outcome, effects in zip(sample.members.target.outcomes, by_outcome, strict=True):
                fit = first_fits.get((sample.group, sample.members.subgroup))
                flagged = (
                    _flagged(effect, placed, fit)
                    for effect, placed in zip(effects, sample.placements, strict=True)
                )
                cell = replace(
                    analysis.new_cell(sample, DEBIASED, "debiased", outcome, flagged), link=link
                )
                if self.straight:
                    cell = replace(cell, model=COX, role="learner", linear=True)
                if self.of_hazards:  # like log-odds, they have no bounds
                    cell = replace(cell, outcome=replace(outcome, scale="log-odds"))
                estimates[-1].append(cell)
        return estimates

    def _linearise(
        self,
        analysis: StudyAnalysis,
        first_fits: _FirstFits,
        t: int,
        plan: Plan,
    ) -> LinearisedGroup | None:
        """Return one sample's curves, with the errors of this plan's replicates.

        `first_fits` keeps the first fit of each group, beginning with the largest group's.
        """
        task = analysis.cross_fitting.tasks[t]
        has_no_risk_set = task.members.time is not None and not task.members.labels.any()
        if (shapes := self.shapes[t]) is None or has_no_risk_set:
            return None
        fits = analysis.cross_fitting.by_task[t]
        cells = [analysis.estimates(learner)[t] for learner in self.learners]
        component = analysis.design.component
        linked = any(
            number != t and component[number] == component[t] and other.copy == task.copy
            for number, other in enumerate(analysis.samples)
        )

        def fit(earlier: DebiasedFit | None, *, reweighted: bool) -> DebiasedFit:
            sample = _sample(
                analysis,
                task,
                fits,
                cells,
                shapes=shapes,
                plan=plan,
                reweighted=reweighted,
                linked=linked,
            )
            sample = replace(
                sample,
                straight=self.straight,
                on_link_scale=sample.on_link_scale or self.of_hazards,
            )
            return fit_debiased(sample, earlier, smooth=self.smooth, n_jobs=analysis.n_jobs)

        key = task.group, task.members.subgroup
        if key in first_fits:
            own = fit(first_fits[key].binding(), reweighted=False)
        else:
            own = fit(next(iter(first_fits.values()), None), reweighted=False)
            first_fits[key] = replace(own, curves=[])
        if not task.common:
            return LinearisedGroup(curves=own.curves, df=own.df)
        common = fit(own.binding(), reweighted=True)
        return LinearisedGroup(curves=common.curves, df=min(common.df, own.df), own=own.curves)
