"""Every learner on every training set of every sample. The estimators share these fits."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from alescore.base.arrays import Floats, Ints
from alescore.base.errors import AlescoreError, error_text
from alescore.base.options import Options
from alescore.data.table import Table
from alescore.estimators.learners.fits import Fit, Job, OutcomeFit, Task
from alescore.estimators.learners.learner import Learner
from alescore.estimators.learners.presets import UNPENALISED
from alescore.estimators.learners.scheduling import Execution, Fits, Scheduler
from alescore.grid.placing import levelled
from alescore.regression.matrix import seeded_rows
from alescore.samples.design import FOLDS, SamplingDesign
from alescore.samples.sample import Sample

# The rows to which a learner is fitted if it only serves the debiased estimate. The booster has just 700
# splits, which more rows hardly improve.
_ROWS_OF_A_BOOSTER = 10_000
_ROWS_OF_A_REGRESSION = 100_000
_LEAST_EVENTS = 1_000
_LEAST_AT_A_LEVEL = 200
_MOST_ROWS_FOR_LEVELS = 250_000

# For each plan, what each of its training sets gave; None where the fit failed.
FitsByPlan = Mapping[str, Sequence[Fit | None]]


def of_outcome(fits: Sequence[Fit | None], output: int) -> list[OutcomeFit | None]:
    """Return what each fit says of one outcome."""
    return [fit.outcomes[output] if fit else None for fit in fits]


def _rows_of_a_control(sample: Sample, learner: Learner) -> Ints:
    """Return a sample of the rows. Unequal weights, rare events and rare levels each need more."""
    weights = sample.weights_or_ones
    design_effect = float(np.mean(weights**2) / np.mean(weights) ** 2)
    usual = _ROWS_OF_A_BOOSTER if learner.preset == "boosting" else _ROWS_OF_A_REGRESSION
    needed = [usual * design_effect]
    for output in range(len(sample.target.outcomes)):
        if (events := sample.events_of(output)) is not None:
            share = float(np.mean(events > 0))
            rarer = share if sample.target.numeric else min(share, 1 - share)
            needed.append(_LEAST_EVENTS / max(rarer, 1e-12))
    for support in (placed.coverage.support for placed in sample.placements):
        share = support[support > 0].min(initial=sample.n_rows) / sample.n_rows
        needed.append(min(_LEAST_AT_A_LEVEL / share, _MOST_ROWS_FOR_LEVELS))
    return seeded_rows(sample.n_rows, int(max(needed)))


class CrossFitting:
    """The fits of a study's learners. They are made when they are first asked for.

    Parameters
    ----------
    debias : bool
        Whether to keep the held-out rows' remainders.
    focus : tuple of str
        The features that get predictive margins.
    refitted : bool
        Whether the learners are refitted for each replicate of a survey's design. If not, they only serve
        the debiased estimate, and on large data they are fitted to a sample, unless a comparator needs them.
    """

    def __init__(
        self,
        inputs: Table,
        samples: Sequence[Sample],
        design: SamplingDesign,
        learners: Sequence[Learner],
        *,
        options: Options,
        execution: Execution,
        debias: bool,
        focus: tuple[str, ...],
        refitted: bool,
    ) -> None:
        categories = {name for sample in samples for name in levelled(sample.placements)}
        tables = [sample.features_in(inputs) for sample in samples]
        self.design = design
        self.learners = tuple(learner.ready_for(tables, categories) for learner in learners)
        exact = [learner.preset in UNPENALISED for learner in learners]
        planned = design.for_learners(exact, refitted=refitted)
        wanted = refitted or options.has_extras  # for their own sake
        self.tasks = [
            Task(
                sample=sample,
                table=table,
                learners=self.learners,
                options=options,
                plans=plans,
                estimating=estimating,
                debias=debias,
                focus=focus,
                training_rows=tuple(
                    np.arange(sample.n_rows) if wanted else _rows_of_a_control(sample, learner)
                    for learner in learners
                ),
            )
            for sample, table, (plans, estimating) in zip(samples, tables, planned, strict=True)
        ]
        self.jobs = [
            Job(t, learner, plan, number)
            for t, task in enumerate(self.tasks)
            for learner in range(len(learners))
            for plan in task.plans_of(learner)
            for number in range(len(task.plans[plan]))
        ]
        self.execution = execution
        self.fits: Fits = {}

    def sampled_rows(self, learner: int) -> int | None:
        """Return the fewest rows to which a learner's groups were sampled down, if any was."""
        sizes = [(len(task.training_rows[learner]), task.sample.n_rows) for task in self.tasks]
        return min((used for used, n_rows in sizes if used < n_rows), default=None)

    @cached_property
    def _scheduler(self) -> Scheduler:
        return Scheduler(self.tasks, self.execution)

    def run(self, jobs: Sequence[Job]) -> Fits:
        """Return the fits of these jobs, and remember them for the diagnostics."""
        fits = self._scheduler.run(jobs)
        self.fits |= {
            job: fit for job, fit in fits.items() if self.tasks[job.task].sample.can_be_learnt
        }
        return fits

    @cached_property
    def by_task(self) -> list[list[FitsByPlan]]:
        """Return the fits by task and learner."""
        fits = self.run(self.jobs)
        errors = [fit for fit in fits.values() if isinstance(fit, Exception)]
        if len(errors) == len(fits) and self.fits:
            raise AlescoreError(
                f"Every fit failed. The first said: {error_text(errors[0])}"
            ) from errors[0]
        for position in range(len(self.learners)):
            own = [fit for job, fit in fits.items() if job.learner == position]
            if isinstance(own[0], AlescoreError) and all(isinstance(f, AlescoreError) for f in own):
                raise own[0]  # the fault is in the model itself, and not in a training set
        arranged: list[list[dict[str, list[Fit | None]]]] = [
            [{} for _ in self.learners] for _ in self.tasks
        ]
        for job, fit in fits.items():
            plan = arranged[job.task][job.learner].setdefault(job.plan, [])
            plan.append(fit if isinstance(fit, Fit) else None)
        return [list(by_learner) for by_learner in arranged]

    def held_out(self, task: int, learner: int, output: int) -> Floats:
        """Return each row's prediction by the model that did not see it."""
        fold = self.tasks[task].sample.folds.fold
        predicted = np.full(len(fold), np.nan)
        for number, fit in enumerate(of_outcome(self.by_task[task][learner][FOLDS], output)):
            if fit and fit.held_out is not None:
                predicted[fold == number] = fit.held_out
        return predicted
