"""A study from its table to its record."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import joblib
import numpy as np

from alescore.core.arrays import Floats, Frame
from alescore.core.checking import names
from alescore.core.design import Design
from alescore.core.errors import AlescoreError, warn
from alescore.core.files import PathLike
from alescore.core.options import Options
from alescore.data.containers import container_of, to_pandas
from alescore.data.preparation import labels_of, preparation_of
from alescore.data.table import Table
from alescore.grid.placing import range_doubt
from alescore.measures.extras import check_extras, paired_features
from alescore.results.provenance import naming_of, settings_text, versions
from alescore.results.records import Cell, Record
from alescore.results.summary import sizes_in
from alescore.studies import doubts
from alescore.studies.assembly import cells_of
from alescore.studies.debiased import Fitted, debiased_cells, knots_for
from alescore.studies.fits import WHOLE, Fit, Job, Task
from alescore.studies.learners import learners_of
from alescore.studies.members import Grouping, split
from alescore.studies.pooling import pooled_cell
from alescore.studies.replicates import resolved
from alescore.studies.sampling import Sampling
from alescore.studies.scheduling import Checkpoint, Fits, Scheduler
from alescore.studies.tasks import audited_features, tasks_of, without_empty_groups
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
            places[Job(t, m, WHOLE, 0, leading)] = list(own)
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
    knots: Sequence[Mapping[str, Floats]],
) -> tuple[list[Cell], Fits]:
    fits, options = scheduler.run(_jobs(tasks)), tasks[0].options
    sets = _sorted_fits(tasks, fits)
    cells = [
        list(cells_of(task, own, design.conf_level)) for task, own in zip(tasks, sets, strict=True)
    ]
    if options.interactions or options.sensitivity:
        fits |= _add_extras(tasks, cells, scheduler)
    if design.debias:
        leading = debiased_cells(list(map(Fitted, tasks, sets, cells)), knots, sampling)
        cells = [first + others for first, others in zip(leading, cells, strict=True)]
    copies = tasks[-1].members.copy + 1
    groups = (cells[start : start + copies] for start in range(0, len(cells), copies))
    return [pooled_cell(same) for group in groups for same in zip(*group, strict=True)], fits


def _facts(tasks: Sequence[Task], grouping: Grouping, sampling: Sampling) -> dict[str, object]:
    """What the methods paragraph says, beyond the options."""
    learners, target = tasks[0].learners, tasks[0].members.target
    degrees = [task.plans[plan].scheme.df for task in tasks for plan in task.estimating]
    units = np.unique(np.concatenate([grouping.unit[sample.rows] for sample in grouping.samples]))
    return {
        "models": {learner.name: learner.description for learner in learners},
        "encoded": [learner.name for learner in learners if learner.encoded],
        "frozen": [learner.name for learner in learners if learner.frozen],
        "unclustered": grouping.unclustered,
        "dropped": grouping.dropped,
        "n_units": len(units),
        "n_strata": 0 if sampling.stratum is None else len(np.unique(sampling.stratum[units])),
        "n_copies": len(grouping.copies),
        "degrees_of_freedom": [min(degrees), max(degrees)],
        "pooling": doubts.of_pooling(tasks),
        "target_deviation": target.unit if target.scale == "sd" else None,
    }


def study_record(data: Frame, design: Design, options: Options, running: Running) -> Record:
    table = Table.of(data if hasattr(data, "iloc") else to_pandas(container_of(data)))
    options.check_names(known := [*table.names, *options.one_hot])
    design, naming, preparation = (
        resolved(design, table.names),
        naming_of(options, known, labels_of(data)),
        preparation_of(data),
    )

    grouping = split(table, design, options)
    learners = learners_of(design, grouping.members[0].target)
    audited = replace(design, exclude=design.exclude + names(grouping.copies.identifier))
    features, audit = audited_features(table, audited, grouping.samples, options)
    grouping = without_empty_groups(features.table, grouping, audit)
    check_extras(options, features.table)
    sampling = Sampling.of(table, design, grouping, preparation)
    shared, tasks = tasks_of(features, sampling, learners, design, options)
    knots, spline_df, simplified = knots_for(tasks) if design.debias else ([], 0, False)

    facts = {
        "features": features.table.names,
        "preparation": preparation.steps,
        "spline_df": spline_df,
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
        *doubts.of_debiasing(design, options, spline_df, simplified),
    ]
    before = [finding.text for finding in audit._findings if finding.serious]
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
        progress_view.tell(*notes, *(f.text for f in audit._findings if not f.serious), *work)
    for doubt in before + work * (not running.progress):
        warn(doubt)

    scheduler = Scheduler(tasks, checkpoint, running.n_jobs, running.progress)
    cells, fits = _cells(tasks, design, scheduler, sampling, knots)
    after = doubts.of_fits(tasks, fits) + doubts.of_quality(cells)
    for doubt in after:
        warn(doubt)
    notes += [finding.text for finding in features.findings] + doubts.of_shrinking(cells)
    return Record(
        "study", tuple(cells), shared, settings, versions(), digest, naming, design.by,
        notes=(*notes, *preparation.doubts, *before, *after),
        problems=(*grouping.skipped, *doubts.failures(tasks, fits)), audit=audit,
    )  # fmt: skip
