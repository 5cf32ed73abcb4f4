"""`study`: from a table and an outcome to a record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from alescore.base.arrays import Frame
from alescore.base.checking import names
from alescore.base.design import Design
from alescore.base.errors import AlescoreError, warn
from alescore.base.grid import Grid
from alescore.base.options import Options
from alescore.data.annotations import Annotations
from alescore.data.checks.findings import refuse_if_needed
from alescore.estimators.analysis import StudyAnalysis
from alescore.estimators.choosing import study_estimators
from alescore.estimators.debiased import CannotDebias, Shapes, shapes_for
from alescore.estimators.learners.checkpoint import fingerprint
from alescore.estimators.learners.cross_fitting import CrossFitting
from alescore.estimators.learners.learner import Learner, learners_of
from alescore.estimators.learners.scheduling import Execution
from alescore.estimators.run import diagnostics
from alescore.estimators.run.facts import study_facts
from alescore.grid.placing import range_cautions
from alescore.measures.extras import check_extras
from alescore.results import disclosure
from alescore.results.provenance import naming_of, settings_text, versions
from alescore.results.records import Cell, Record
from alescore.samples.design import SamplingDesign
from alescore.samples.focus import adjusted_inputs, subgroup_design
from alescore.samples.screening import screen
from alescore.samples.study import StudySample, lay_study_grid, study_samples, without_empty_groups


@dataclass(frozen=True)
class _Plan:
    """One analysis, ready to run. Without `shapes`, `obstacle` may say why it is not debiased."""

    analysis: StudyAnalysis
    shapes: list[Shapes | None]
    obstacle: str | None

    def run(self, *, smooth: bool) -> list[Cell]:
        return self.analysis.run(study_estimators(self.analysis, self.shapes, smooth=smooth))


def _plan(
    samples: Sequence[StudySample],
    sampling: SamplingDesign,
    adjustment: str | None,
    *,
    learners: Sequence[Learner],
    grid: Grid,
    design: Design,
    options: Options,
    execution: Execution,
) -> _Plan:
    """Return the fits and the estimators for one set of adjusters."""
    shapes: list[Shapes | None] = []
    obstacle = None
    if design.debias is not False:
        try:
            shapes = shapes_for(samples, options)
        except CannotDebias as refusal:
            obstacle, remedy = refusal.args
            if design.debias:
                raise AlescoreError(
                    f"The debiased estimate cannot be made: {obstacle}. {remedy}, or leave out `debias`."
                ) from None

    cross_fitting = CrossFitting(
        samples,
        sampling,
        learners,
        options=options,
        execution=execution,
        debias=bool(shapes),
        focus=design.focus,
        # Learners that nobody named serve only the debiased estimate, which needs no refit.
        refitted=design.models is not None or not shapes,
    )
    analysis = StudyAnalysis(
        samples=samples,
        grid=grid,
        design=sampling,
        cross_fitting=cross_fitting,
        options=options,
        conf_level=design.conf_level,
        focus=design.focus,
        adjustment=adjustment,
    )
    return _Plan(analysis, shapes, obstacle)


def study_record(data: Frame, design: Design, options: Options, execution: Execution) -> Record:
    """Return the record of `study`."""
    # The audit mends or refuses, and decides the rows and the features.
    annotations = Annotations.of(data)
    screened = screen(data, design, options)
    refuse_if_needed(screened.audit._findings)
    if screened.grouping is None:
        raise AlescoreError("Name the outcome's column in `target`.")
    table = screened.table
    design = screened.design
    options = screened.options
    features = screened.features
    audit = screened.audit
    naming = naming_of(options, [*table.names, *options.one_hot], annotations.labels)
    learners = learners_of(design, screened.grouping.members[0].target)
    grouping = without_empty_groups(features.table, screened.grouping, audit)
    check_extras(options, features.table)

    # The design, the grid and the samples.
    members = grouping.members
    sampling = SamplingDesign.of(table, design, grouping, filtered=annotations.filtered)
    for learner in learners:
        options = options.with_levels(learner.codes_read(features.table, members[0]))
    grid, placements = lay_study_grid(features, members, options)
    plan = partial(
        _plan, learners=learners, grid=grid, design=design, options=options, execution=execution
    )
    adjusted = adjusted_inputs(features.table, design)
    nested = [
        plan(study_samples(inputs, members, placements, design), sampling, label)
        for label, inputs in adjusted.items()
    ]
    main = nested[-1]

    # Subgroups are domains on the whole sample's grid, with the last set of adjusters.
    within = []
    of_subgroups: list[str] = []
    for modifier, cuts in design.subgroups.items():
        source = features.table if modifier in features.table.names else table
        domains, skipped = subgroup_design(source, sampling, modifier, design, options.min_cell)
        inputs = adjusted[main.analysis.adjustment]
        inputs = inputs.select([name for name in inputs.names if cuts or name != modifier])
        _, held = lay_study_grid(
            replace(features, table=inputs), domains.members, replace(options, grid=dict(grid))
        )
        within.append(
            plan(
                study_samples(inputs, domains.members, held, design),
                domains,
                main.analysis.adjustment,
            )
        )
        of_subgroups += skipped

    cross_fitting = main.analysis.cross_fitting
    tasks = cross_fitting.tasks

    used = np.concatenate([one.rows for one in members])
    facts = study_facts(tasks, grouping, sampling) | {
        "features": features.table.names,
        "preparation": annotations.preparation,
        "penalised": True,
        "debias": bool(main.shapes),
        "not_debiased": main.obstacle,
        "filled": {
            name: count
            for name in features.table.names
            if (count := int(features.table.unknown(name)[used].sum()))
        },
    }
    settings = settings_text(design.as_settings() | screened.options.as_settings() | facts)
    digest = table.select(
        names(
            [
                *design.columns,
                *features.table.columns_read,
                *(n for n in design.subgroups if n in table.names),
            ]
        )
    ).digest()
    if execution.checkpoint is not None:
        estimators = [learner.estimator for learner in learners]
        name = fingerprint(
            settings, digest, estimators, options.held, options.derived, versions()[:6]
        )
        for number, one in enumerate(nested + within):
            folder = execution.checkpoint / f"{name}-{number}"
            one.analysis.cross_fitting.execution = replace(execution, checkpoint=folder)

    # What the caller should hear before the fits.
    notes = [
        *grouping.notes,
        *(note for learner in cross_fitting.learners for note in learner.notes),
        *diagnostics.of_pooling(tasks),
        *diagnostics.of_trimming(options),
        *diagnostics.of_shapes(tasks, main.shapes),
        *diagnostics.of_unrefitted(tasks),
    ]
    cautions = [
        *(finding.text for finding in audit._findings if finding.warns),
        *grouping.cautions,
        *sampling.cautions,
        *of_subgroups,
        *(caution for axis in grid.axes for caution in range_cautions(axis)),
        *diagnostics.of_skipped_groups(grouping),
        *diagnostics.of_tied_scores(grouping),
        *diagnostics.of_overlap(tasks),
    ]
    workload = diagnostics.of_work(tasks, cross_fitting.jobs)
    if execution.progress:
        for note in workload:
            execution.progress.note(note)
    for caution in cautions if execution.progress else cautions + workload:
        warn(caution)

    cells = [cell for one in nested for cell in one.run(smooth=design.smooth)]
    subgroups = [cell for one in within for cell in one.run(smooth=design.smooth)]

    # What the fits said. A library's message may quote a level that few people hold.
    n_imputations = len(grouping.copies) if design.imputation else 1
    rare = disclosure.rare_levels(features.table, options.min_cell * n_imputations)
    fitted = [one.analysis.cross_fitting for one in nested + within]
    messages = names(text for one in fitted for text in diagnostics.of_fits(one.tasks, one.fits))
    of_fits = [disclosure.without_levels(text, rare) for text in messages]
    of_fits += diagnostics.of_quality(
        [cell for cell in cells if cell.adjustment == main.analysis.adjustment]
    )
    for caution in of_fits:
        warn(caution)
    failures = [
        replace(problem, reason=disclosure.without_levels(problem.reason, rare))
        for one in fitted
        for problem in diagnostics.failures(one.tasks, one.fits)
    ]
    notes += [
        finding.text
        for finding in audit._findings
        if finding.action == "mend" and not finding.warns
    ]
    notes += diagnostics.of_shrinking(cells)

    record = Record(
        kind="study",
        cells=tuple(cells),
        grid=grid,
        settings=settings,
        versions=versions(),
        data_hash=digest,
        naming=naming,
        by=design.by,
        notes=(*notes, *annotations.cautions, *cautions, *of_fits),
        problems=(*grouping.skipped, *failures),
        audit=audit,
        subgroups=tuple(subgroups),
    )
    return disclosure.without_rare_codes(record, options.min_cell)
