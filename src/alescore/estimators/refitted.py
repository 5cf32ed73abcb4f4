"""A learner that is refitted on each training set, with the jackknife's variance over those fits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alescore.ale.curves import Curves, mean_present
from alescore.estimators.analysis import Analysis, Estimates
from alescore.estimators.learners.cross_fitting import CrossFitting, FitsByPlan, of_outcome
from alescore.estimators.learners.fits import WHOLE, Fit, Job, OutcomeFit, Task
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.measures.extras import paired_features
from alescore.results.facts import Facts
from alescore.results.records import Cell, Effect, Measure
from alescore.samples.design import FOLDS


def _curve(
    task: Task, fits: FitsByPlan, plan: str, output: int, position: int, *, own: bool = False
) -> CurveEstimate:
    """Return one feature's curve from a plan's fits. With `own`, it is on the group's own rows."""
    placed = task.sample.placements[position]
    by_fit = [
        fit and (fit.own if own else fit.curves)[position] for fit in of_outcome(fits[plan], output)
    ]
    absent = Curves.absent(placed.axis.size, len(placed.coverage.apart))
    if made := next(filter(None, by_fit), None):
        absent = absent.with_nodes(made.nodes, margins=made.has_margins)
    curves = [one or absent for one in by_fit]
    return CurveEstimate.of_fits(Curves.stack(curves), task.plans[plan].scheme)


def _effects(task: Task, fits: FitsByPlan, plan: str, output: int) -> Iterator[Effect]:
    has_other_plan = plan != task.paired and task.paired in fits
    for position, placed in enumerate(task.sample.placements):
        dependence = [
            fit.dependence[position]
            for fit in of_outcome(fits[plan], output)
            if fit and fit.dependence[position] is not None
        ]
        yield Effect(
            axis=placed.axis,
            curve=_curve(task, fits, plan, output, position),
            coverage=placed.coverage,
            dependence=mean_present(np.array(dependence)) if dependence else None,
            own=_curve(task, fits, plan, output, position, own=True)
            if task.sample.common
            else None,
            paired=_curve(task, fits, task.paired, output, position) if has_other_plan else None,
        )


def _measures(found: Sequence[OutcomeFit | None], scheme: Scheme) -> Iterator[Measure]:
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


@dataclass(frozen=True)
class RefittedLearner:
    """The estimator of the learner at this position among the study's."""

    cross_fitting: CrossFitting
    position: int

    def estimate(self, analysis: Analysis) -> Estimates:
        estimates = [
            [self._cell(analysis, t, output) for output in range(len(sample.target.outcomes))]
            for t, sample in enumerate(analysis.samples)
        ]
        if analysis.options.interactions or analysis.options.sensitivity:
            self._add_surfaces_and_variants(analysis, estimates)
        return estimates

    def method(self, cells: Sequence[Cell], facts: Facts) -> str:
        sentences = []
        # Under a design its replicates are the design's, which is described apart.
        if not facts.has_survey_design:
            sentences.append(
                f"We fitted and explained {{models}} on the training sets of {facts.split_text}. The "
                f"estimates of {{models}} come from the mean of those curves, and the {facts.level} "
                f"intervals from the delete-a-group jackknife over the folds, with {facts.degrees_text}."
            )
        if n_rows := self.cross_fitting.sampled_rows(self.position):
            sentences.append(
                f"Large groups were sampled down for {{models}}, to {n_rows:,} rows or more."
            )
        return " ".join(sentences)

    def on_shared_replicates(self, analysis: Analysis) -> Estimates:
        """Return cells that can be averaged with the other learners', replicate by replicate."""
        return analysis.estimates(self)

    def _cell(self, analysis: Analysis, t: int, output: int) -> Cell:
        """Return one sample's cell, whose replicates are the learner's refits."""
        cross_fitting = self.cross_fitting
        task = cross_fitting.tasks[t]
        fits = cross_fitting.by_task[t][self.position]
        plan = task.estimating[self.position]
        scheme = task.plans[plan].scheme

        measures = tuple(_measures(of_outcome(fits[plan], output), scheme))
        if plan != FOLDS:  # permutation importance still comes from held-out rows
            held_out = _measures(of_outcome(fits[FOLDS], output), task.sample.folds.scheme)
            measures += tuple(replace(m, replicates=np.full(len(scheme), np.nan)) for m in held_out)

        finished = [fit for fit in fits[plan] if fit] or [
            Fit((), "none", "every fit failed", linear=False)
        ]
        whole = fits[plan][0]
        slowest = min(finished, key=lambda fit: fit.engine != "generic")
        cell = analysis.new_cell(
            task.sample,
            task.learners[self.position].name,
            "learner",
            task.sample.target.outcomes[output],
            _effects(task, fits, plan, output),
        )
        return replace(
            cell,
            engine=slowest.engine,
            engine_reason=slowest.engine_reason,
            linear=slowest.linear,
            scores=task.sample.scores(cross_fitting.held_out(t, self.position, output), output),
            measures=measures,
            scheme=scheme,
            r_squared=whole.outcomes[output].r_squared if whole and not scheme.folds else None,
        )

    def _add_surfaces_and_variants(self, analysis: Analysis, estimates: Estimates) -> None:
        """Add them from one more fit on all the rows, now that the features to pair are known."""
        jobs = [
            Job(
                t,
                self.position,
                WHOLE,
                leading=tuple(paired_features(analysis.options, c) for c in cells),
            )
            for t, cells in enumerate(estimates)
            if analysis.samples[t].copy == 0
        ]
        for job, fit in self.cross_fitting.run(jobs).items():
            if isinstance(fit, Fit):
                estimates[job.task] = [
                    replace(cell, surfaces=own.surfaces, variants=own.variants)
                    for cell, own in zip(estimates[job.task], fit.outcomes, strict=True)
                ]
