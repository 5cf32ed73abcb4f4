"""The model `debiased`: from the learners' fits to its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from alescore.base.keys import Group
from alescore.base.options import Options
from alescore.base.text import joined
from alescore.data.table import Table
from alescore.estimators.analysis import Analysis, Estimates
from alescore.estimators.debiasing.fit import DebiasedFit, fit_debiased
from alescore.estimators.debiasing.overlap import KnownOverlaps
from alescore.estimators.debiasing.specification import (
    LEAST_ROWS_FOR_A_TERM,
    MOST_TERMS,
    Controls,
    Specification,
    count_straight_terms,
    plan_shapes,
)
from alescore.estimators.learners.cross_fitting import CrossFitting, FitsByPlan, of_outcome
from alescore.estimators.learners.fits import Task
from alescore.estimators.linearised import LinearisedGroup, count_points, linearised_effects
from alescore.estimators.refitted import RefittedLearner
from alescore.estimators.sandwich import SandwichLearner
from alescore.grid.placing import Placement
from alescore.inference.replication import Plan
from alescore.regression.terms import Shape
from alescore.results.facts import Facts, student_text
from alescore.results.records import COX, DEBIASED, Cell, Effect
from alescore.samples.design import FOLDS
from alescore.samples.sample import Sample

MOST_POINTS = 5_000

Shapes = Mapping[str, Shape]
_Key = tuple[Group | None, tuple[str, ...]]  # a group, and a subgroup
_FirstFits = dict[_Key, DebiasedFit]


class CannotDebias(Exception):
    """The debiased estimate cannot be made. The arguments are the reason and the remedy."""


def shapes_for(table: Table, samples: Sequence[Sample], options: Options) -> list[Shapes | None]:
    """Return the shapes of each sample's numbers, or raise `CannotDebias` before any fit."""
    if options.convention == "paper":
        raise CannotDebias("it does not follow the paper's convention", "Leave out `convention`")
    if (n_points := count_points(samples)) > MOST_POINTS:
        raise CannotDebias(
            f"it takes {MOST_POINTS:,} edges and levels in all, and there are {n_points:,}",
            "Use fewer `bins`",
        )
    # A group's imputations share the shapes of the first, so that their curves can be pooled.
    groups = [sample for sample in samples if sample.copy == 0]
    shapes = plan_shapes(table, groups)
    if all(own is None for own in shapes):
        largest = max(groups, key=lambda sample: sample.n_rows)
        raise CannotDebias(
            f"it needs {LEAST_ROWS_FOR_A_TERM} rows for each term and takes {MOST_TERMS:,} terms at "
            f"most, and straight lines alone make {count_straight_terms(table, largest):,} "
            f"terms for {largest.n_rows:,} rows",
            "Use fewer features, or merge levels or groups",
        )
    n_copies = len(samples) // len(groups)
    return [own for own in shapes for _ in range(n_copies)]


def _controls(
    task: Task,
    fits: Sequence[FitsByPlan],
    learner_cells: Sequence[Sequence[Cell]],
    *,
    reweighted: bool,
) -> Controls:
    """Return what the learners found, in the group as it is or `reweighted` to the common population.

    `learner_cells` are by learner and outcome.
    """
    sample = task.sample
    target = sample.target
    remainders = np.zeros((len(target.outcomes), len(fits), len(sample.rows)))
    for outcome, learner in np.ndindex(remainders.shape[:2]):
        for fold, fit in enumerate(of_outcome(fits[learner][FOLDS], outcome)):
            if fit and fit.remainders is not None:
                held_out = sample.folds.fold == fold
                remainders[outcome, learner, held_out] = fit.remainders[int(reweighted)]

    local_spreads = {}
    for position, placed in enumerate(task.sample.placements):
        spreads = np.empty((*remainders.shape[:2], placed.axis.size))
        for outcome, learner in np.ndindex(remainders.shape[:2]):
            effect = learner_cells[learner][outcome].effects[position]
            curve = effect.curve if reweighted else effect.own or effect.curve
            spreads[outcome, learner] = curve.point.spread[0]
        local_spreads[placed.axis.feature] = spreads

    return Controls(remainders, local_spreads)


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


def _of_regression(cells: Sequence[Cell], facts: Facts) -> list[str]:
    """Return the sentences on the regression, its doubly robust steps and its variance."""
    link = next((cell.link for cell in cells if cell.link), "identity")
    splines = "penalised natural cubic splines" if facts.smooth else "natural cubic splines"
    sentences = [
        f"We report the debiased estimate, which is the curve of one regression with the {link} link, on "
        f"{splines}, indicators of levels and any missing values, and penalised products of pairs. Score "
        "statistics chose whether to add a jump in a curve, an unpenalised product, or what another model "
        "predicted for held-out rows beyond its own main effects. Penalties were chosen by the "
        "Fellner-Schall update."
    ]
    axes = [effect.axis for cell in cells for effect in cell.effects]
    reported = [axis for axis in axes if not facts.focus or axis.feature in facts.focus]
    if any(not axis.numeric for axis in reported):
        sentences.append(
            "Differences between levels were made doubly robust by a targeted correction with a "
            "propensity score, and were limited to the rows in which both levels occur if over a tenth of "
            "the rows lay outside those."
        )
    sentences.append(
        "The estimate's variance comes from the rows' influences, corrected for leverage, plus the bias that "
        "the penalties allow."
    )
    return sentences


def _of_intervals(cells: Sequence[Cell], facts: Facts) -> str:
    """Return the sentence on the intervals of a study without a survey design."""
    degrees = [e.curve.scheme.df for cell in cells for e in cell.effects if len(e.curve.scheme)]
    sentence = f"Its {facts.level} intervals use {student_text(degrees)}"
    if facts.cluster:
        sentence += f", with the influences totalled in {facts.n_units:,} clusters ({joined(facts.cluster)})"
    return f"{sentence}."


def _of_hazards() -> list[str]:
    """Return the same for a time to an event."""
    return [
        "We report the debiased estimate, which is a Cox regression with Breslow's ties on penalised "
        "natural cubic splines, indicators of levels and any missing values, and the jumps and products "
        "that their score statistics chose. Risks come from Breslow's baseline hazard, and the robust "
        "variance allows for its estimate. Levels were compared in the rows in which both occur, if over "
        "a tenth of the rows lay outside those."
    ]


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

    cross_fitting: CrossFitting
    shapes: Sequence[Shapes | None]
    learners: tuple[RefittedLearner | SandwichLearner, ...]
    smooth: bool
    straight: bool = False
    of_hazards: bool = False
    _overlaps: dict[tuple[_Key, bool], KnownOverlaps] = field(default_factory=dict, init=False)

    def estimate(self, analysis: Analysis) -> Estimates:
        """Return a cell for each sample and outcome."""
        first_fits: _FirstFits = {}
        by_sample = linearised_effects(
            self.cross_fitting, partial(self._linearise, analysis, first_fits), exact=self.straight
        )
        link = next((fit.precedents[0].link.name for fit in first_fits.values()), None)
        estimates: Estimates = []
        for sample, by_outcome in zip(analysis.samples, by_sample, strict=True):
            estimates.append([])
            for outcome, effects in zip(sample.target.outcomes, by_outcome, strict=True):
                fit = first_fits.get((sample.group, sample.subgroup))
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

    def method(self, cells: Sequence[Cell], facts: Facts) -> str:
        if self.straight:
            return ""
        sentences = _of_hazards() if facts.follow_up else _of_regression(cells, facts)
        if facts.has_survey_design:
            sentences.append(
                "The design's replicates reweight the influences, and nothing is refitted."
            )
        else:
            sentences.append(_of_intervals(cells, facts))
        if facts.population is not None:
            sentences.append("Its fit was reweighted to the common sample.")
        return " ".join(sentences)

    def _linearise(
        self,
        analysis: Analysis,
        first_fits: _FirstFits,
        t: int,
        plan: Plan,
    ) -> LinearisedGroup | None:
        """Return one sample's curves, with the errors of this plan's replicates.

        `first_fits` keeps the first fit of each group, beginning with the largest group's.
        """
        task = self.cross_fitting.tasks[t]
        has_no_risk_set = task.sample.time is not None and not task.sample.labels.any()
        if (shapes := self.shapes[t]) is None or has_no_risk_set:
            return None
        fits = self.cross_fitting.by_task[t]
        cells = [analysis.estimates(learner)[t] for learner in self.learners]
        component = self.cross_fitting.design.component
        linked = any(
            number != t and component[number] == component[t] and other.copy == task.sample.copy
            for number, other in enumerate(analysis.samples)
        )

        key = task.sample.group, task.sample.subgroup
        copies = [one for one in analysis.samples if (one.group, one.subgroup) == key]
        same_rows = len(copies) > 1 and all(
            np.array_equal(one.rows, copies[0].rows) for one in copies
        )

        def fit(earlier: DebiasedFit | None, *, reweighted: bool) -> DebiasedFit:
            specification = Specification(
                sample=task.sample,
                table=task.own_rows,
                placements=[p for p in task.sample.placements if analysis.reports(p.axis.feature)],
                focus=analysis.focus,
                shapes=shapes,
                smooth=self.smooth,
                straight=self.straight,
                on_link_scale=self.of_hazards or task.sample.target.scale == "log-odds",
                controls=_controls(task, fits, cells, reweighted=reweighted),
                design=plan,
                paired=task.plans[task.paired],
                common=task.sample.common if reweighted else None,
                overlaps=self._overlaps.setdefault((key, reweighted), {}) if same_rows else None,
                stands_alone=not (linked or task.sample.common),
            )
            return fit_debiased(specification, earlier, self.cross_fitting.execution.n_jobs)

        if key in first_fits:
            own = fit(first_fits[key].binding(), reweighted=False)
        else:
            own = fit(next(iter(first_fits.values()), None), reweighted=False)
            first_fits[key] = replace(own, curves=[])
        if not task.sample.common:
            return LinearisedGroup(curves=own.curves, df=own.df)
        common = fit(own.binding(), reweighted=True)
        return LinearisedGroup(curves=common.curves, df=min(common.df, own.df), own=own.curves)
