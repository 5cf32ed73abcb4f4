"""`study`: from a table and an outcome to a record."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from alescore.base.arrays import Frame, distinct
from alescore.base.checking import names
from alescore.base.design import Design
from alescore.base.errors import AlescoreError, warn
from alescore.base.grid import Grid
from alescore.base.options import Options
from alescore.data.annotations import Annotations
from alescore.data.checks.findings import refuse_if_needed
from alescore.data.table import Table
from alescore.estimators.analysis import Analysis, CurveEstimator
from alescore.estimators.choosing import study_estimators
from alescore.estimators.debiased import CannotDebias, Debiased, Shapes, shapes_for
from alescore.estimators.learners.cross_fitting import CrossFitting
from alescore.estimators.learners.learner import Learner, learners_of
from alescore.estimators.learners.presets import UNPENALISED
from alescore.estimators.learners.scheduling import Execution, fingerprint
from alescore.estimators.run import describing, diagnostics
from alescore.grid.placing import range_cautions
from alescore.inference.replication import WholeSample
from alescore.measures.extras import check_extras
from alescore.results import disclosure
from alescore.results.facts import Facts
from alescore.results.provenance import naming_of, plain_settings, versions
from alescore.results.records import Cell, Effect, Problem, Record
from alescore.samples.design import SamplingDesign
from alescore.samples.focus import adjusted_inputs, subgroup_design
from alescore.samples.grouping import Grouping
from alescore.samples.sample import Sample
from alescore.samples.screening import Screened, screen
from alescore.samples.study import (
    adjusted_for,
    lay_study_grid,
    unshared_features,
    without_empty_groups,
)


@dataclass(frozen=True)
class _ReadyAnalysis:
    """One analysis, ready to run. Without `shapes`, `obstacle` may say why it is not debiased."""

    analysis: Analysis
    cross_fitting: CrossFitting
    estimators: list[CurveEstimator]
    shapes: list[Shapes | None]
    obstacle: str | None

    def run(self) -> list[Cell]:
        """Return the cells. With a follow-up, each effect has its curve of the log hazard too."""
        cells = self.analysis.run(self.estimators)
        if self.analysis.samples[0].time is None:
            return cells
        twins = self.analysis.run(
            [replace(cast(Debiased, one), of_hazards=True) for one in self.estimators]
        )
        for number, twin in enumerate(twins):
            pairs = zip(cells[number].effects, twin.effects, strict=True)
            effects = tuple(replace(effect, log_hazard=other.curve) for effect, other in pairs)
            cells[number] = replace(cells[number], effects=effects)
        return cells


def _ready_analysis(
    inputs: Table,
    samples: Sequence[Sample],
    sampling: SamplingDesign,
    adjustment: str | None,
    *,
    learners: Sequence[Learner],
    grid: Grid,
    design: Design,
    options: Options,
    execution: Execution,
) -> _ReadyAnalysis:
    """Return the fits and the estimators for one set of adjusters."""
    samples = adjusted_for(inputs, samples, design)
    shapes: list[Shapes | None] = []
    obstacle = None
    if design.debias is not False:
        try:
            shapes = shapes_for(inputs, samples, options)
        except CannotDebias as refusal:
            obstacle, remedy = refusal.args
            if design.debias or design.follow_up:
                raise AlescoreError(
                    f"The debiased estimate cannot be made: {obstacle}. {remedy}, or leave out `debias`."
                ) from None

    cross_fitting = CrossFitting(
        inputs,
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
    analysis = Analysis(
        table=inputs,
        samples=samples,
        grid=grid,
        options=options,
        conf_level=design.conf_level,
        focus=design.focus,
        adjustment=adjustment,
    )
    estimators = study_estimators(cross_fitting, shapes, smooth=design.smooth)
    return _ReadyAnalysis(analysis, cross_fitting, estimators, shapes, obstacle)


@dataclass(frozen=True)
class _Analyses:
    """All the analyses of one study.

    Attributes
    ----------
    nested : list
        One for each set of adjusters. The last one leads.
    shared : list
        The same without the `unshared` features, for comparing groups. It is empty if they share all.
    subgroups : list
        One for each modifier, with the last set of adjusters.
    skipped : sentences
        The subgroups that are too small.
    """

    nested: list[_ReadyAnalysis]
    shared: list[_ReadyAnalysis]
    unshared: list[str]
    subgroups: list[_ReadyAnalysis]
    skipped: list[str]

    @property
    def main(self) -> _ReadyAnalysis:
        return self.nested[-1]

    @property
    def every(self) -> list[_ReadyAnalysis]:
        return [*self.nested, *self.shared, *self.subgroups]


def _prepared(
    screened: Screened,
    grouping: Grouping,
    sampling: SamplingDesign,
    learners: Sequence[Learner],
    execution: Execution,
) -> _Analyses:
    """Lay the grid, and prepare each analysis on it."""
    design = screened.design
    features = screened.features
    options = screened.options
    for learner in learners:
        options = options.with_levels(learner.codes_read(features.table, grouping.samples[0]))
    grid, samples = lay_study_grid(features, grouping.samples, options)
    prepare = partial(
        _ready_analysis,
        learners=learners,
        grid=grid,
        design=design,
        options=options,
        execution=execution,
    )

    adjusted = adjusted_inputs(features.table, design)
    nominal = [
        placed.axis.feature for placed in samples[0].placements if placed.axis.kind != "numeric"
    ]
    unshared = unshared_features(features.table, samples, nominal)
    nested = []
    shared = []
    for label, inputs in adjusted.items():
        nested.append(prepare(inputs, samples, sampling, label))
        common = [name for name in inputs.names if name not in unshared]
        if 0 < len(common) < len(inputs.names):
            shared.append(prepare(inputs.select(common), samples, sampling, label))

    # Subgroups are domains on the whole sample's grid.
    label = nested[-1].analysis.adjustment
    subgroups = []
    skipped: list[str] = []
    for modifier, cuts in design.subgroups.items():
        source = features.table if modifier in features.table.names else screened.table
        domains, too_small = subgroup_design(source, sampling, modifier, design, options.min_cell)
        inputs = adjusted[label].select(
            [name for name in adjusted[label].names if cuts or name != modifier]
        )
        held = replace(options, grid=dict(grid))
        _, on_grid = lay_study_grid(replace(features, table=inputs), domains.samples, held)
        subgroups.append(prepare(inputs, on_grid, domains, label))
        skipped += too_small
    return _Analyses(nested, shared, unshared, subgroups, skipped)


def _settings(screened: Screened, analyses: _Analyses) -> dict[str, Any]:
    """Return the options as they were used, which includes those that were left to a default."""
    chosen = {
        "features": screened.features.table.names,
        "models": {one.name: one.description for one in analyses.main.cross_fitting.learners},
        "debias": bool(analyses.main.shapes),
    }
    return plain_settings(screened.design.as_settings() | screened.options.as_settings() | chosen)


def _facts(
    settings: Mapping[str, Any], screened: Screened, grouping: Grouping, analyses: _Analyses
) -> Facts:
    """Return what the outputs need to know of the study, once it has run."""
    main = analyses.main
    tasks = main.cross_fitting.tasks
    learners = main.cross_fitting.learners
    sampling = main.cross_fitting.design
    target = grouping.samples[0].target

    lacking = Counter[str]()
    for task in tasks:
        for name in task.table.names:  # a feature that a group wholly lacks is not filled in
            lacking[name] += int(screened.features.table.unknown(name)[task.sample.rows].sum())
    replicates = [task.plans[plan] for task in tasks for plan in task.estimating]
    if not replicates or isinstance(replicates[0], WholeSample):
        replicates = list(sampling.for_influence(1, exact=False))
    degrees = [plan.scheme.df for plan in replicates]
    units = distinct(np.concatenate([grouping.unit[one.rows] for one in grouping.first_copies]))
    guessed_multiplier = bool(sampling.weighted and sampling.cautions)

    facts = replace(
        Facts.of(settings),
        target_deviation=target.unit if target.scale == "sd" else None,
        taken_as_number=target.guessed,
        dropped={why: len(rows) for why, rows in grouping.dropped.items()},
        n_copies=len(grouping.copies),
        unshared=tuple(analyses.unshared),
        filled=dict(+lacking),
        encoded=tuple(learner.name for learner in learners if learner.encoded),
        unpenalised=tuple(learner.name for learner in learners if learner.preset in UNPENALISED),
        frozen=tuple(learner.name for learner in learners if learner.frozen),
        not_debiased=main.obstacle,
        penalised=True,
        unclustered=grouping.unclustered,
        replicate_multiplier=sampling.weighted[0].scheme.multipliers[0]
        if guessed_multiplier
        else None,
        n_units=len(units),
        n_strata=0 if sampling.stratum is None else len(np.unique(sampling.stratum[units])),
        degrees_of_freedom=(min(degrees), max(degrees)),
        pooling=tuple(diagnostics.of_pooling(tasks)),
    )
    return main.analysis.with_methods(facts, main.estimators)


def _digest(screened: Screened) -> str:
    """Return the digest of every column that the study reads."""
    modifiers = [name for name in screened.design.subgroups if name in screened.table.names]
    read = names([*screened.design.columns, *screened.features.table.columns_read, *modifiers])
    return screened.table.select(read).digest()


def _use_checkpoint(analyses: _Analyses, execution: Execution, *deciding: object) -> None:
    """Give each analysis a folder for its fits, named after all that decides them."""
    options = analyses.main.analysis.options
    estimators = [learner.estimator for learner in analyses.main.cross_fitting.learners]
    if execution.checkpoint is None:
        return
    name = fingerprint(*deciding, estimators, options.held, options.derived, versions()[:6])
    if name is None:
        warn(
            "A model or a `derived` function cannot be pickled, so nothing is kept in `checkpoint`."
        )
    for number, one in enumerate(analyses.every):
        folder = None if name is None else execution.checkpoint / f"{name}-{number}"
        one.cross_fitting.execution = replace(execution, checkpoint=folder)


def _announce(
    screened: Screened, grouping: Grouping, analyses: _Analyses, execution: Execution
) -> list[str]:
    """Warn of what the caller should hear before the fits, and return that with the lesser notes."""
    cross_fitting = analyses.main.cross_fitting
    tasks = cross_fitting.tasks
    findings = screened.audit._findings
    notes = [
        *grouping.notes,
        *(note for learner in cross_fitting.learners for note in learner.notes),
        *diagnostics.of_pooling(tasks),
        *diagnostics.of_trimming(screened.options),
        *diagnostics.of_shapes(tasks, analyses.main.shapes),
        *diagnostics.of_unrefitted(tasks),
        *diagnostics.of_sampled_learners(cross_fitting),
        *(finding.text for finding in findings if finding.action == "mend" and not finding.warns),
    ]
    cautions = [
        *(finding.text for finding in findings if finding.warns),
        *grouping.cautions,
        *cross_fitting.design.cautions,
        *analyses.skipped,
        *(caution for axis in analyses.main.analysis.grid.axes for caution in range_cautions(axis)),
        *diagnostics.of_skipped_groups(grouping),
        *diagnostics.of_tied_scores(grouping),
        *diagnostics.of_overlap(tasks),
    ]
    for caution in cautions:
        warn(caution)
    for workload in diagnostics.of_work(tasks, cross_fitting.jobs):
        (execution.progress.note if execution.progress else warn)(workload)
    return [*notes, *cautions]


def _with_shared_effects(cells: Sequence[Cell], shared: Sequence[Cell]) -> list[Cell]:
    """Return the cells with each effect's twin from the fits on what the groups share."""

    def key(cell: Cell, effect: Effect) -> Hashable:
        return cell.group, cell.model, cell.outcome, cell.adjustment, effect.axis.feature

    twins = {key(cell, effect): effect for cell in shared for effect in cell.effects}
    return [
        replace(
            cell,
            effects=tuple(replace(one, shared=twins.get(key(cell, one))) for one in cell.effects),
        )
        for cell in cells
    ]


def _with_true_share(cells: Sequence[Cell], grouping: Grouping) -> list[Cell]:
    """Return the cells with a top fraction named by the share that it holds, where ties leave it short."""
    wanted = cells[0].outcome.top_fraction
    if wanted is None or not diagnostics.of_tied_scores(grouping):
        return list(cells)
    held = np.mean([np.average(one.labels, weights=one.weights) for one in grouping.samples])
    return [
        replace(cell, outcome=replace(cell.outcome, top_fraction=float(f"{held:.2g}")))
        for cell in cells
    ]


def _what_the_fits_said(screened: Screened, analyses: _Analyses) -> tuple[list[str], list[Problem]]:
    """Return the libraries' warnings and failures. They may quote a level that few people hold."""
    n_copies = analyses.main.analysis.samples[-1].copy + 1 if screened.design.imputation else 1
    rare = disclosure.rare_levels(screened.features.table, screened.options.min_cell * n_copies)
    fitted = [one.cross_fitting for one in analyses.every]
    messages = names(text for one in fitted for text in diagnostics.of_fits(one.tasks, one.fits))
    failures = [problem for one in fitted for problem in diagnostics.failures(one.tasks, one.fits)]
    return (
        [disclosure.without_levels(text, rare) for text in messages],
        [
            replace(problem, reason=disclosure.without_levels(problem.reason, rare))
            for problem in failures
        ],
    )


def study_record(data: Frame, design: Design, options: Options, execution: Execution) -> Record:
    """Return the record of `study`: audit the table, prepare and run the analyses, and keep what may show."""
    annotations = Annotations.of(data)
    screened = screen(data, design, options)
    refuse_if_needed(screened.audit._findings)
    if screened.grouping is None:
        raise AlescoreError("Name the outcome's column in `target`.")
    design = screened.design
    options = screened.options
    naming = naming_of(options, [*screened.table.names, *options.one_hot], annotations.labels)
    learners = learners_of(design, screened.grouping.samples[0].target)
    grouping = without_empty_groups(screened.features.table, screened.grouping, screened.audit)
    check_extras(options, screened.features.table)

    sampling = SamplingDesign.of(screened.table, design, grouping, filtered=annotations.filtered)
    analyses = _prepared(screened, grouping, sampling, learners, execution)
    settings = _settings(screened, analyses) | {"preparation": list(annotations.preparation)}
    digest = _digest(screened)
    _use_checkpoint(analyses, execution, settings, digest)
    notes = _announce(screened, grouping, analyses, execution)

    cells, shared, subgroups = (
        [cell for one in kind for cell in one.run()]
        for kind in (analyses.nested, analyses.shared, analyses.subgroups)
    )
    cautions, failures = _what_the_fits_said(screened, analyses)
    cautions += diagnostics.of_quality([c for c in cells if c.adjustment == cells[-1].adjustment])
    for caution in cautions:
        warn(caution)

    record = Record(
        kind="study",
        cells=tuple(_with_true_share(_with_shared_effects(cells, shared), grouping)),
        grid=analyses.main.analysis.grid,
        settings=settings,
        facts=_facts(settings, screened, grouping, analyses),
        versions=versions(),
        data_hash=digest,
        naming=naming,
        by=design.by,
        notes=(*notes, *annotations.cautions, *diagnostics.of_shrinking(cells), *cautions),
        problems=(*grouping.skipped, *failures),
        audit=screened.audit,
        subgroups=tuple(subgroups),
        tables=describing.stored_tables(screened, grouping, annotations, cells),
    )
    return disclosure.without_rare_codes(record, options.min_cell)
