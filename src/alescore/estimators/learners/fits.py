"""One job of a study: fit a model on one training set of one group, and explain it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import joblib
import numpy as np

from alescore.ale.curves import Curves
from alescore.ale.surfaces import Surface
from alescore.ale.tally import tally
from alescore.base.arrays import Array, Floats, Ints
from alescore.base.captured_warnings import captured_warnings
from alescore.base.checking import names
from alescore.base.coverage import Apart
from alescore.base.options import Options
from alescore.base.threads import one_native_thread
from alescore.data.table import Table
from alescore.effects.margins import with_margins
from alescore.effects.subject import Subject
from alescore.effects.sums import Sums, curves_of, layouts_of, sum_effects
from alescore.engines.traits import is_linear, linear_link
from alescore.estimators.debiasing.remainder import remainders
from alescore.estimators.learners.learner import Learner
from alescore.grid.placing import Placement, levelled, place_on, tally_of
from alescore.inference.replication import Plan
from alescore.measures import comparators
from alescore.measures.comparators import HeldOut
from alescore.measures.extras import surfaces_among, variants_of
from alescore.results.records import WITH_INTERVALS, Measure, Variant
from alescore.samples.design import FOLDS, POOLED
from alescore.samples.sample import Sample

_NO_ROWS = np.empty(0, dtype=np.intp)
WHOLE = "whole"  # no plan: all the rows, for interactions and sensitivity


@dataclass(frozen=True, kw_only=True)
class Task:
    """The learners to fit on one sample. On a cluster it travels once, for all its jobs.

    Attributes
    ----------
    table : Table
        The sample's rows of the features that it has. Any common rows follow them.
    plans : dict
        The training sets, by the plan's name.
    estimating : learners
        The name of the plan that gives each learner's estimates.
    debias : bool
        Whether the held-out rows' remainders are wanted.
    focus : tuple of str
        The features that get predictive margins.
    training_rows : learners
        The rows from which training sets are taken. Where they are a sample it is the same for every fold,
        or the jackknife would count the differences between samples as error.
    """

    sample: Sample
    table: Table
    learners: tuple[Learner, ...]
    options: Options
    plans: Mapping[str, Plan]
    estimating: tuple[str, ...]
    debias: bool
    focus: tuple[str, ...]
    training_rows: tuple[Ints, ...]

    @property
    def own_rows(self) -> Table:
        """Return the table without the common rows."""
        return self.table.take(np.arange(self.sample.n_rows)) if self.sample.common else self.table

    @property
    def paired(self) -> str:
        """Return the plan that every model has, on which they are averaged and compared."""
        return POOLED if POOLED in self.plans else FOLDS

    def plans_of(self, learner: int) -> tuple[str, ...]:
        """Return the plans on whose training sets a learner is fitted."""
        plans = [FOLDS, self.estimating[learner]]
        if len(self.learners) > 1 or self.debias:
            plans.append(self.paired)
        return names(plans)


class Job(NamedTuple):
    task: int
    learner: int
    plan: str
    number: int = 0  # of the plan's training set
    leading: tuple[tuple[str, ...], ...] = ()  # for each outcome, the features to pair


@dataclass(frozen=True)
class OutcomeFit:
    """What one fit says of one outcome."""

    curves: tuple[Curves, ...] = ()  # for each placement
    dependence: tuple[Floats | None, ...] = ()
    measures: tuple[Measure, ...] = ()
    own: tuple[Curves, ...] = ()  # with `population`: on the group's own rows
    held_out: Floats | None = None  # predictions
    remainders: Floats | None = None  # of the held-out rows: as they are, and then reweighted
    surfaces: tuple[Surface, ...] = ()
    variants: tuple[Variant, ...] = ()
    r_squared: float | None = None  # in the training rows


@dataclass(frozen=True)
class Fit:
    outcomes: tuple[OutcomeFit, ...]
    engine: str
    engine_reason: str
    linear: bool
    warnings: tuple[str, ...] = ()


def run(task: Task, job: Job) -> tuple[Job, Fit | Exception]:
    """Fit and explain one learner on one training set.

    Warnings and failures come back as data, since a worker has no one to tell.
    """
    # On Dask, joblib would send every step inside the model back out to the cluster.
    alone = joblib.parallel_config(backend="sequential")
    with alone, one_native_thread(), captured_warnings() as heard:
        try:
            fit = _fit_and_explain(task, job)
        except Exception as error:
            return job, error
    return job, replace(fit, warnings=tuple(dict.fromkeys(heard)))


def fitted_subject(task: Task, position: int, shares: Floats) -> tuple[Subject, Array]:
    """Return a learner's model on its training rows, and every row's label."""
    learner = task.learners[position]
    sample = task.sample
    table = learner.table_for(task.table)
    training = task.training_rows[position]
    training = training[shares[training] > 0]
    weights = sample.weights_or_ones * shares
    labels = sample.target.labels(sample.values, weights)
    if not len(training) or sample.target.shortfall(labels[training], 1):
        raise ValueError("the training rows have only one class, or lack one")
    # Held-out rows keep their weight, for the measures that are taken on them.
    plain = sample.weights is None and np.isin(shares, (0, 1)).all()
    used = None if plain else np.where(shares > 0, weights, sample.weights_or_ones)
    model = learner.fitted(table, training, labels, used, levelled(task.sample.placements))
    if task.sample.common:
        used = np.append(
            sample.weights_or_ones if used is None else used, task.sample.common.weights
        )
    subject = Subject.of(
        learner.model(model, sample.target, table), table, task.options, used, n_jobs=1
    )
    subject = replace(subject, unit=sample.target.unit)
    return subject.on(training), labels


def _within(placed: Placement, subject: Subject) -> Placement:
    """Return a group's placement for one training set.

    Bins stay as the group's rows decided. A level that the model never saw has no effect.
    """
    name = placed.axis.feature
    if name not in subject.table.names:
        unmeasured = tuple(Apart(one.code, 0) for one in placed.coverage.apart)
        return Placement(placed.axis, replace(placed.coverage, apart=unmeasured), None)
    if placed.kept is None:
        return placed
    rows = tally_of(subject.table, name, None, subject.rows)
    own = place_on(placed.axis, subject.table.column(name), rows)
    return placed if placed.axis.numeric and own.kept is not None else placed.also_on(own)


def _unbroken_sums(subject: Subject, placements: Sequence[Placement], held: Ints) -> list[Sums]:
    """Return a bin whose rows are all held out borrows them, or the curve would break off there."""
    found = sum_effects(subject, placements)
    steps = found[0].steps
    numeric = (p for p in placements if p.axis.numeric and p.kept is not None)
    gapped = [placed for placed in numeric if not steps[placed.axis.feature].weight[1:].all()]
    if not gapped or not len(held):
        return found
    return [
        replace(
            sums, steps=sums.steps | {n: sums.steps[n].or_else(s) for n, s in spare.steps.items()}
        )
        for sums, spare in zip(found, sum_effects(subject.on(held), gapped), strict=True)
    ]


def _curves(
    task: Task, subject: Subject, placements: Sequence[Placement], spare: Ints
) -> list[tuple[Curves, ...]]:
    """Return the curves of each output and placement."""
    by_output = _unbroken_sums(subject, placements, spare)
    by_feature = []
    for placed in placements:
        curves = [curves_of(placed, subject, sums) for sums in by_output]
        in_focus = placed.axis.feature in task.focus
        by_feature.append(with_margins(subject, placed, curves) if in_focus else curves)
    return list(zip(*by_feature, strict=True))


def _remainders(task: Task, subject: Subject, responses: Floats) -> Floats:
    """Return the predictions beyond the main effects, as outputs x weightings x the subject's rows.

    For a class they are in log-odds.
    """
    if not task.sample.target.numeric:
        subject = subject.using(scale="log-odds")
    subjects = [subject]
    if task.sample.common and subject.weights is not None:
        ratio = np.append(task.sample.common.ratio, np.ones(len(task.sample.common.weights)))
        subjects.append(replace(subject, weights=subject.weights * ratio))
    return np.stack(
        [
            remainders(one, responses, task.sample.placements, len(task.sample.rows))
            for one in subjects
        ],
        axis=1,
    )


def _wanted(task: Task, job: Job) -> list[str]:
    """Return the comparators for training rows. A replicate needs only those with an interval."""
    wanted = [name for name in task.options.comparators if name != "permutation"]
    if job.plan != FOLDS and job.number:
        return [name for name in wanted if name in WITH_INTERVALS]
    return wanted


def placements_in(task: Task, subject: Subject) -> list[Placement]:
    """Return the group's placements, cut to what this training set supports."""
    return [_within(placed, subject) for placed in task.sample.placements]


def _r_squared(task: Task, subject: Subject) -> float | None:
    """Return the share of the variance that a linear regression explains in its training rows."""
    if linear_link(subject.model)[0] != "identity":
        return None
    observed = task.sample.labels[subject.rows].astype(float)
    weights = subject.weights_of(subject.rows)
    error = np.average((observed - subject.responses()[0]) ** 2, weights=weights)
    return float(1 - error / tally(observed, weights).deviation() ** 2)


def outcome_fits(
    task: Task,
    subject: Subject,
    wanted: Sequence[str],
    held: Ints = _NO_ROWS,
    placements: Sequence[Placement] = (),
) -> list[OutcomeFit]:
    """Return a fitted model's curves and comparators, for each outcome. `held` rows were left out.

    `placements` are those of `placements_in`, where the caller has them already.
    """
    placements = placements or placements_in(task, subject)
    layouts = layouts_of(subject, placements)
    curves = own = _curves(task, subject, placements, held)
    if task.sample.common:
        there = [
            mine.also_on(theirs)
            for mine, theirs in zip(placements, task.sample.common.placements, strict=True)
        ]
        common_rows = np.arange(len(task.sample.rows), subject.table.n_rows)
        curves = _curves(task, subject.on(common_rows), there, _NO_ROWS)
    findings = []
    for output, outcome in enumerate(task.sample.target.outcomes):
        about = subject.about(output)
        dependence = comparators.partial_dependence(about, layouts, wanted)
        found = OutcomeFit(
            curves=curves[output],
            own=own[output] if task.sample.common else (),
            dependence=tuple(dependence.get(placed.axis.feature) for placed in placements),
            measures=comparators.measure(about, layouts, wanted, task.options.row, None, outcome),
            r_squared=_r_squared(task, about) if "coefficient" in wanted else None,
        )
        findings.append(found)
    return findings


def _explained(
    task: Task, job: Job, subject: Subject, labels: Array, held: Ints
) -> Iterator[OutcomeFit]:
    """Yield, for each outcome, a fit's curves and what it predicts for the held-out rows."""
    target = task.sample.target
    findings = [OutcomeFit()] * len(target.outcomes)
    # Under a design, the folds serve only for what needs held-out rows.
    if job.plan != FOLDS or task.paired == FOLDS:
        findings = outcome_fits(task, subject, _wanted(task, job), held)
    if job.plan != FOLDS or not len(held):
        yield from findings
        return
    testing = subject.on(held)
    predicted = testing.responses()
    # A linear model has nothing beyond its main effects.
    has_remainders = task.debias and not is_linear(subject.model.raw)
    left = _remainders(task, testing, predicted) if has_remainders else None
    for output, (outcome, found) in enumerate(zip(target.outcomes, findings, strict=True)):
        measures = found.measures
        if "permutation" in task.options.comparators:
            layouts = layouts_of(subject, placements_in(task, subject))
            held_out = HeldOut(testing.about(output), target.observed(labels)[output])
            about = subject.about(output)
            measures += comparators.measure(
                about, layouts, ["permutation"], None, held_out, outcome
            )
        yield replace(
            found,
            measures=measures,
            held_out=predicted[output],
            remainders=None if left is None else left[output],
        )


def _extras(task: Task, subject: Subject, leading: Sequence[Sequence[str]]) -> Iterator[OutcomeFit]:
    for output, features in enumerate(leading):
        about = subject.about(output)
        yield OutcomeFit(
            surfaces=surfaces_among(about, features),
            variants=tuple(variants_of(about, task.sample.placements)),
        )


def _fit_and_explain(task: Task, job: Job) -> Fit:
    whole = job.plan == WHOLE
    shares = np.ones(len(task.sample.rows)) if whole else task.plans[job.plan].shares(job.number)
    subject, labels = fitted_subject(task, job.learner, shares)
    found = (
        _extras(task, subject, job.leading)
        if whole
        else _explained(task, job, subject, labels, np.flatnonzero(shares == 0))
    )
    return Fit(
        tuple(found), subject.engine.name, subject.engine_reason, is_linear(subject.model.raw)
    )
