"""One job of a study: fit a model on one training set of one group, and explain it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import joblib
import numpy as np

from alescore.ale.curves import Curves
from alescore.ale.steps import Layout
from alescore.ale.surfaces import Surface
from alescore.core.arrays import Array, Floats, Ints
from alescore.core.options import Options
from alescore.data.table import Table
from alescore.effects.subject import Subject, thread_pools
from alescore.effects.sums import Sums, curves_of, layouts_of, sum_effects
from alescore.engines.traits import is_linear
from alescore.grid.placing import Placement, levelled, place_on, tally_of
from alescore.measures import comparators
from alescore.measures.comparators import HeldOut
from alescore.measures.extras import surfaces_among, variants_of
from alescore.measures.values import Measure, Variant
from alescore.studies import presets
from alescore.studies.listening import listening
from alescore.studies.members import Members
from alescore.studies.plans import Plan

FOLDS = "folds"  # the plan that every task has, since held-out rows give performance
WHOLE = "whole"  # no plan: all the rows, for interactions and sensitivity


@dataclass(frozen=True)
class Task:
    """What all the jobs of one group share. On a cluster it travels once."""

    members: Members
    table: Table  # the group's rows, and the models' inputs
    placements: tuple[Placement, ...]
    learners: tuple[presets.Learner, ...]
    options: Options
    plans: Mapping[str, Plan]
    estimating: tuple[str, ...]  # for each learner, the plan that gives its estimates


class Job(NamedTuple):
    task: int
    learner: int
    plan: str
    number: int = 0  # of the plan's training set
    leading: tuple[tuple[str, ...], ...] = ()  # for each outcome, the features to pair


@dataclass(frozen=True)
class Found:
    """What one fit says of one outcome."""

    curves: tuple[Curves, ...] = ()  # for each placement
    dependence: tuple[Floats | None, ...] = ()
    measures: tuple[Measure, ...] = ()
    held_out: Floats | None = None  # predictions
    surfaces: tuple[Surface, ...] = ()
    variants: tuple[Variant, ...] = ()


@dataclass(frozen=True)
class Fit:
    outcomes: tuple[Found, ...]
    engine: str
    engine_reason: str
    linear: bool
    warnings: tuple[str, ...] = ()


def run(task: Task, job: Job) -> tuple[Job, Fit | Exception]:
    """Warnings and failures come back as data, since a worker has no one to tell."""
    # On Dask, joblib would send every step inside the model back out to the cluster.
    alone = joblib.parallel_config(backend="sequential")
    with alone, thread_pools().limit(limits=1), listening() as heard:
        try:
            fit = _fit_and_tally(task, job)
        except Exception as error:
            return job, error
    return job, replace(fit, warnings=tuple(dict.fromkeys(heard)))


def _fitted(task: Task, job: Job, shares: Floats) -> tuple[Subject, Array]:
    """The model on its training rows, and every row's label."""
    learner, members = task.learners[job.learner], task.members
    table = task.table.coded() if learner.encoded else task.table
    training, weights = np.flatnonzero(shares), members.weights_or_ones * shares
    labels = members.target.labels(members.values, weights)
    if members.target.shortfall(labels[training], 1):
        raise ValueError("the training rows have only one class, or lack one")
    # Held-out rows keep their weight, for the measures that are taken on them.
    plain = members.weights is None and np.isin(shares, (0, 1)).all()
    used = None if plain else np.where(shares > 0, weights, members.weights_or_ones)
    model = presets.fit(
        learner.build(table, levelled(task.placements)), table, training, labels, used
    )
    subject = Subject.of(members.target.model(model), table, task.options, used, n_jobs=1)
    return subject.on(training), labels


def _within(placed: Placement, subject: Subject) -> Placement:
    """Bins stay as the group's rows decided. A level that the model never saw has no effect."""
    if placed.kept is None:
        return placed
    name = placed.axis.feature
    rows = tally_of(subject.table, name, None, subject.rows)
    own = place_on(placed.axis, subject.table.column(name), rows)
    return placed if placed.axis.numeric and own.kept is not None else own


def _unbroken_sums(subject: Subject, layouts: Sequence[Layout], held: Ints) -> list[Sums]:
    """A bin whose rows are all held out borrows them, or the curve would break off there."""
    found = sum_effects(subject, layouts)
    steps = found[0].steps
    gapped = [
        lay for lay in layouts if lay.axis.numeric and not steps[lay.axis.feature].weight[1:].all()
    ]
    if not gapped:
        return found
    return [
        replace(
            sums, steps=sums.steps | {n: sums.steps[n].or_else(s) for n, s in spare.steps.items()}
        )
        for sums, spare in zip(found, sum_effects(subject.on(held), gapped), strict=True)
    ]


def _tallied(task: Task, subject: Subject, labels: Array, held: Ints) -> Iterator[Found]:
    options, target = task.options, task.members.target
    placements = [_within(placed, subject) for placed in task.placements]
    layouts = layouts_of(subject, placements)
    predicted = subject.on(held).responses() if len(held) else None
    for output, sums in enumerate(_unbroken_sums(subject, layouts, held)):
        about, held_out = subject.about(output), None
        if "permutation" in options.comparators and len(held):
            held_out = HeldOut(about.on(held), target.observed(labels)[output])
        dependence = comparators.partial_dependence(about, layouts, options.comparators)
        yield Found(
            curves=tuple(curves_of(placed, about, sums) for placed in placements),
            dependence=tuple(dependence.get(placed.axis.feature) for placed in placements),
            measures=comparators.measure(
                about, layouts, options.comparators, options.row, held_out, target.outcomes[output]
            ),
            held_out=None if predicted is None else predicted[output],
        )


def _extras(task: Task, subject: Subject, leading: Sequence[Sequence[str]]) -> Iterator[Found]:
    for output, features in enumerate(leading):
        about = subject.about(output)
        yield Found(
            surfaces=surfaces_among(about, features),
            variants=tuple(variants_of(about, task.placements)),
        )


def _fit_and_tally(task: Task, job: Job) -> Fit:
    whole = job.plan == WHOLE
    shares = np.ones(len(task.members.rows)) if whole else task.plans[job.plan].shares(job.number)
    subject, labels = _fitted(task, job, shares)
    found = (
        _extras(task, subject, job.leading)
        if whole
        else _tallied(task, subject, labels, np.flatnonzero(shares == 0))
    )
    return Fit(
        tuple(found), subject.engine.name, subject.engine_reason, is_linear(subject.model.raw)
    )
