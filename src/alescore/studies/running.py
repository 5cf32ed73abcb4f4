"""A study from its table to its record."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import joblib

from alescore.core.arrays import Frame
from alescore.core.checking import names
from alescore.core.design import Design
from alescore.core.errors import AlescoreError, warn
from alescore.core.files import PathLike
from alescore.core.options import Options
from alescore.data.containers import container_of, to_pandas
from alescore.data.preparation import preparation_of
from alescore.data.table import Table
from alescore.grid.placing import range_doubt
from alescore.measures.extras import check_extras, paired_features
from alescore.results.provenance import naming_of, settings_text, versions
from alescore.results.records import Cell, Record
from alescore.results.summary import sizes_in
from alescore.studies import doubts
from alescore.studies.assembly import cells_of
from alescore.studies.fits import FOLDS, WHOLE, Fit, Job, Task
from alescore.studies.members import split
from alescore.studies.presets import learners_of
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
        for learner, estimating in enumerate(task.estimating)
        for plan in dict.fromkeys([FOLDS, estimating])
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
    for t, task in enumerate(tasks):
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


def _cells(tasks: Sequence[Task], design: Design, scheduler: Scheduler) -> tuple[list[Cell], Fits]:
    fits, options = scheduler.run(_jobs(tasks)), tasks[0].options
    sets = _sorted_fits(tasks, fits)
    cells = [
        list(cells_of(task, own, design.conf_level)) for task, own in zip(tasks, sets, strict=True)
    ]
    if options.interactions or options.sensitivity:
        fits |= _add_extras(tasks, cells, scheduler)
    return [cell for group in cells for cell in group], fits


def study_record(data: Frame, design: Design, options: Options, running: Running) -> Record:
    learners = learners_of(
        design.models, design.random_state, weighted=design.sample_weight is not None
    )
    table = Table.of(data if hasattr(data, "iloc") else to_pandas(container_of(data)))
    options.check_names(table.names)
    naming, preparation = naming_of(options, table.names), preparation_of(data)

    grouping = split(table, design, options)
    inputs, audit = audited_features(table, design, grouping, options)
    grouping = without_empty_groups(inputs, grouping)
    check_extras(options, inputs)
    shared, tasks = tasks_of(inputs, grouping, learners, options)
    settings = settings_text(
        design.as_settings()
        | options.as_settings()
        | {
            "features": inputs.names,
            "models": {learner.name: learner.description for learner in learners},
            "encoded": [learner.name for learner in tasks[0].learners if learner.encoded],
            "preparation": preparation.steps,
        }
    )
    digest = table.select(names([*design.columns, *inputs.names])).digest()
    checkpoint = Checkpoint(None)
    if running.checkpoint is not None:
        checkpoint = Checkpoint.under(running.checkpoint, _fingerprint(settings, digest, tasks[0]))

    notes = grouping.notes + [note for learner in tasks[0].learners for note in learner.notes]
    notes += checkpoint.notes
    before = [finding.text for finding in audit._findings if finding.serious]
    before += [doubt for axis in shared.axes for doubt in range_doubt(axis)]
    before += doubts.of_skipped_groups(grouping) + doubts.of_tied_scores(grouping)
    if running.progress:
        progress_view.tell(*notes, *(f.text for f in audit._findings if not f.serious))
    for doubt in before:
        warn(doubt)

    cells, fits = _cells(
        tasks, design, Scheduler(tasks, checkpoint, running.n_jobs, running.progress)
    )
    after = doubts.of_fits(tasks, fits) + doubts.of_quality(cells)
    for doubt in after:
        warn(doubt)
    return Record(
        "study", tuple(cells), shared, settings, versions(), digest, naming, design.by,
        notes=(*notes, *preparation.doubts, *before, *after),
        problems=(*grouping.skipped, *doubts.failures(tasks, fits)), audit=audit,
    )  # fmt: skip
