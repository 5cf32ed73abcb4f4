"""A study from its table to its record."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import joblib
import numpy as np

from alescore.checks.findings import refuse_if_needed
from alescore.core.arrays import Frame
from alescore.core.checking import names
from alescore.core.design import Design
from alescore.core.errors import AlescoreError, warn
from alescore.core.files import PathLike
from alescore.core.options import Options
from alescore.data.annotations import Annotations
from alescore.debiasing.knots import Splines
from alescore.grid.placing import range_doubt
from alescore.inference.replication import WholeSample
from alescore.measures.extras import check_extras, paired_features
from alescore.results import disclosure
from alescore.results.provenance import naming_of, settings_text, versions
from alescore.results.records import Cell, Record
from alescore.results.summary import sizes_in
from alescore.studies import doubts
from alescore.studies.assembly import cells_of
from alescore.studies.debiased import CannotDebias, debiased_cells, splines_for
from alescore.studies.fits import WHOLE, Fit, Job, Task
from alescore.studies.learners import learners_of
from alescore.studies.members import Grouping
from alescore.studies.pooling import pooled_cell
from alescore.studies.presets import UNPENALISED
from alescore.studies.sampling import FOLDS, Sampling
from alescore.studies.sandwich import whole_sample_fits
from alescore.studies.scheduling import Checkpoint, Fits, Scheduler
from alescore.studies.screening import screen
from alescore.studies.tasks import (
    tasks_of,
    with_plans,
    without_empty_groups,
)
from alescore.studies.withholding import without_impossible_effects
from alescore.views import progress as progress_view


@dataclass(frozen=True)
class Running:
    """How the work is done. None of it changes a number."""

    n_jobs: int | None
    checkpoint: PathLike | None
    progress: bool


def _fingerprint(settings: str, digest: str, task: Task) -> str:
    try:
        models = joblib.hash([learner.estimator for learner in task.learners])
    except Exception as error:
        raise AlescoreError(f"`checkpoint` needs models that can be pickled: {error}") from error
    described = repr((settings, digest, models, task.options.held, versions()[:6]))
    return hashlib.sha256(described.encode()).hexdigest()[:20]


def _jobs(tasks: Sequence[Task]) -> list[Job]:
    return [
        Job(t, learner, plan, index)
        for t, task in enumerate(tasks)
        for learner in range(len(task.learners))
        for plan in task.plans_of(learner)
        for index in range(len(task.plans[plan]))
    ]


def _sorted_fits(tasks: Sequence[Task], fits: Fits) -> list[list[dict[str, list[Fit | None]]]]:
    """By task, learner and plan."""
    if not any(isinstance(fit, Fit) for fit in fits.values()):
        error = next(fit for fit in fits.values() if isinstance(fit, Exception))
        raise AlescoreError(
            f"Every fit failed. The first said: {doubts.error_text(error)}"
        ) from error
    sets: list[list[dict[str, list[Fit | None]]]] = [[{} for _ in task.learners] for task in tasks]
    for job, fit in fits.items():
        sets[job.task][job.learner].setdefault(job.plan, []).append(
            fit if isinstance(fit, Fit) else None
        )
    return sets


def _add_extras(tasks: Sequence[Task], cells: list[list[Cell]], scheduler: Scheduler) -> Fits:
    """Which features lead is known only now, so these come from one more fit on all the rows."""
    places = {}
    for t, task in ((t, task) for t, task in enumerate(tasks) if not task.members.copy):
        for m, learner in enumerate(task.learners):
            own = {i: cell for i, cell in enumerate(cells[t]) if cell.model == learner.name}
            leading = tuple(
                paired_features(task.options, c.inputs, sizes_in(c)) for c in own.values()
            )
            places[Job(task=t, learner=m, plan=WHOLE, number=0, leading=leading)] = list(own)
    fits = scheduler.run(list(places))
    for job, fit in fits.items():
        for i, found in zip(places[job], fit.outcomes, strict=True) if isinstance(fit, Fit) else ():
            cells[job.task][i] = replace(
                cells[job.task][i], surfaces=found.surfaces, variants=found.variants
            )
    return fits


def _cells(
    tasks: Sequence[Task],
    design: Design,
    scheduler: Scheduler,
    sampling: Sampling,
    splines: Sequence[Splines | None],
) -> tuple[list[Cell], Fits]:
    first = tasks[0]
    fits = scheduler.run(_jobs(tasks))
    sets = _sorted_fits(tasks, fits)
    whole_sample = {
        position: whole_sample_fits(tasks, position, sampling)
        for position, learner in enumerate(first.learners)
        if learner.preset in UNPENALISED and first.estimating[position] == FOLDS
    }
    cells = []
    for t, task in enumerate(tasks):
        own = {position: by_task[t] for position, by_task in whole_sample.items()}
        cells.append(list(cells_of(task, sets[t], own, design.conf_level)))
    if first.options.interactions or first.options.sensitivity:
        fits |= _add_extras(tasks, cells, scheduler)
    if first.debias:
        leading = debiased_cells(
            tasks, sets, cells, splines=splines, sampling=sampling, smooth=design.smooth
        )
        cells = [debiased + others for debiased, others in zip(leading, cells, strict=True)]

    n_copies = tasks[-1].members.copy + 1
    pooled = []
    for start in range(0, len(tasks), n_copies):
        outcome_range = tasks[start].members.outcome_range
        for copies in zip(*cells[start : start + n_copies], strict=True):
            pooled.append(without_impossible_effects(pooled_cell(copies), outcome_range))
    return pooled, fits


def _splines(tasks: Sequence[Task], design: Design) -> tuple[list[Splines | None], str | None]:
    """Return the debiased estimate's splines, or none with the reason that it cannot be made."""
    if design.debias is False:
        return [], None
    try:
        return splines_for(tasks), None
    except CannotDebias as obstacle:
        reason, remedy = obstacle.args
        if design.debias:
            raise AlescoreError(
                f"The debiased estimate cannot be made: {reason}. {remedy}, or leave out `debias`."
            ) from None
        return [], reason


def _facts(tasks: Sequence[Task], grouping: Grouping, sampling: Sampling) -> dict[str, object]:
    """What the methods paragraph says, beyond the options."""
    learners = tasks[0].learners
    target = tasks[0].members.target
    plans = [task.plans[plan] for task in tasks for plan in task.estimating]
    if isinstance(plans[0], WholeSample):
        plans = list(sampling.for_influence(1))
    degrees = [plan.scheme.df for plan in plans]
    units = np.unique(np.concatenate([grouping.unit[sample.rows] for sample in grouping.samples]))
    return {
        "models": {learner.name: learner.description for learner in learners},
        "encoded": [learner.name for learner in learners if learner.encoded],
        "unpenalised": [learner.name for learner in learners if learner.preset in UNPENALISED],
        "frozen": [learner.name for learner in learners if learner.frozen],
        "unclustered": grouping.unclustered,
        "dropped": grouping.dropped,
        "n_units": len(units),
        "n_strata": 0 if sampling.stratum is None else len(np.unique(sampling.stratum[units])),
        "replicate_multiplier": sampling.weighted[0].scheme.multipliers[0]
        if sampling.weighted and sampling.doubts
        else None,
        "n_copies": len(grouping.copies),
        "degrees_of_freedom": [min(degrees), max(degrees)],
        "pooling": doubts.of_pooling(tasks),
        "target_deviation": target.unit if target.scale == "sd" else None,
    }


def study_record(data: Frame, design: Design, options: Options, running: Running) -> Record:
    annotations = Annotations.of(data)
    screened = screen(data, design, options)
    table = screened.table
    design = screened.design
    options = screened.options
    features = screened.features
    audit = screened.audit
    refuse_if_needed(audit._findings)
    if (grouping := screened.grouping) is None:
        raise AlescoreError("Name the outcome's column in `target`.")
    naming = naming_of(options, [*table.names, *options.one_hot], annotations.labels)
    learners = learners_of(design, grouping.members[0].target)
    grouping = without_empty_groups(features.table, grouping, audit)
    check_extras(options, features.table)
    sampling = Sampling.of(table, design, grouping, filtered=annotations.filtered)
    shared, tasks = tasks_of(features, sampling, learners, design, options)
    splines, obstacle = _splines(tasks, design)
    tasks = with_plans(tasks, sampling, design, debias=bool(splines))

    used = np.concatenate([task.members.rows for task in tasks])
    facts = {
        "features": features.table.names,
        "preparation": annotations.preparation,
        "spline_df": doubts.spline_df(splines),
        "debias": bool(splines),
        "not_debiased": obstacle,
        "filled": any(features.table.unknown(n)[used].any() for n in features.table.names),
    }
    settings = settings_text(
        design.as_settings() | options.as_settings() | _facts(tasks, grouping, sampling) | facts
    )
    digest = table.select(names([*design.columns, *features.table.columns_read])).digest()
    checkpoint = Checkpoint(None)
    if running.checkpoint is not None:
        checkpoint = Checkpoint.under(running.checkpoint, _fingerprint(settings, digest, tasks[0]))

    notes = [*grouping.notes, *(note for one in tasks[0].learners for note in one.notes)]
    notes += [
        *checkpoint.notes,
        *doubts.of_pooling(tasks),
        *doubts.of_trimming(options),
        *doubts.of_splines(tasks, splines),
        *doubts.of_unrefitted(tasks),
    ]
    before = [finding.text for finding in audit._findings if finding.warns]
    before += [
        *grouping.doubts,
        *sampling.doubts,
        *(doubt for axis in shared.axes for doubt in range_doubt(axis)),
    ]
    before += (
        doubts.of_skipped_groups(grouping)
        + doubts.of_tied_scores(grouping)
        + doubts.of_overlap(tasks)
    )
    work = doubts.of_work(tasks, _jobs(tasks))
    if running.progress:
        progress_view.tell(*notes, *(f.text for f in audit._findings if not f.warns), *work)
    for doubt in before + work * (not running.progress):
        warn(doubt)

    scheduler = Scheduler(tasks, checkpoint, running.n_jobs, running.progress)
    cells, fits = _cells(tasks, design, scheduler, sampling, splines)
    rare = disclosure.rare_levels(
        features.table, options.min_cell * (len(grouping.copies) if design.imputation else 1)
    )
    after = [disclosure.without_levels(doubt, rare) for doubt in doubts.of_fits(tasks, fits)]
    after += doubts.of_quality(cells)
    for doubt in after:
        warn(doubt)
    failures = [
        replace(problem, reason=disclosure.without_levels(problem.reason, rare))
        for problem in doubts.failures(tasks, fits)
    ]
    notes += [f.text for f in audit._findings if f.action == "mend" and not f.warns]
    notes += doubts.of_shrinking(cells)
    record = Record(
        kind="study",
        cells=tuple(cells),
        grid=shared,
        settings=settings,
        versions=versions(),
        data_hash=digest,
        naming=naming,
        by=design.by,
        notes=(*notes, *annotations.doubts, *before, *after),
        problems=(*grouping.skipped, *failures),
        audit=audit,
    )
    return disclosure.without_rare_codes(record, options.min_cell)
