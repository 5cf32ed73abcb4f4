"""`explain`, `interaction` and `marginal_effects`: from fitted models and their rows to a record."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from alescore.base.checking import by_name, names
from alescore.base.errors import AlescoreError, listing, unknown, warn
from alescore.data.checks.audit import Audit
from alescore.effects.pairs import pair_options, surface_of
from alescore.effects.segments import Wanted
from alescore.estimators.analysis import Analysis
from alescore.estimators.fixed import FixedModels
from alescore.estimators.run.validating import validated
from alescore.measures.comparators import HeldOut
from alescore.measures.extras import check_extras
from alescore.measures.margins import margin_table
from alescore.results.facts import Facts
from alescore.results.provenance import plain_settings, versions
from alescore.results.records import Cell, Record
from alescore.samples.models import FittedModels, Request, fitted_models
from alescore.samples.segments import Segmentation, segment_rows


def _with_one_outcome(cells: Sequence[Cell]) -> list[Cell]:
    """Return the cells of rival models, with one name for what they all explain.

    A function does not know its class's name, and a booster knows it only by number.
    """
    named = list(dict.fromkeys(cell.outcome for cell in cells if cell.outcome.classes))
    if len({outcome.classes for outcome in named} - {("1",)}) > 1:
        raise AlescoreError(
            f"The models explain different classes: {listing(o.text for o in named)}. "
            "Name one in `pos_label`."
        )
    outcome = min(named, key=lambda outcome: outcome.classes == ("1",), default=cells[0].outcome)
    outcome = replace(outcome, counts=all(cell.outcome.counts for cell in cells))
    return [replace(cell, outcome=outcome) for cell in cells]


def analysis_of(
    models: FittedModels, segmentation: Segmentation, conf_level: float | None
) -> Analysis:
    return Analysis(
        table=models.given.table,
        samples=segmentation.segments,
        grid=segmentation.grid,
        options=models.options,
        conf_level=conf_level or 0.95,
    )


def explanation_record(
    models: FittedModels,
    segmentation: Segmentation,
    cells: Sequence[Cell],
    more: Mapping[str, object],
) -> Record:
    """Return the record of these cells. `more` holds the settings that are not among the options."""
    options = models.options
    given = models.given
    scan = models.scan
    classes = names(label for cell in cells for label in cell.outcome.classes)
    settings = options.as_settings() | {
        "pos_label": classes[0] if len(classes) == 1 else options.pos_label,
    }
    settings = plain_settings({**settings, **more, **(scan.settings if scan else {})})
    facts = replace(
        Facts.of(settings),
        weighted=given.weights is not None and not models.subjects[0].rate,
        validation_folds=len(models.folds),
    )
    return Record(
        kind="explanation",
        cells=tuple(cells),
        grid=segmentation.grid,
        settings=settings,
        facts=facts,
        versions=versions(),
        data_hash=scan.digest if scan else given.table.digest(given.weights),
        naming=models.naming,
        by=given.keys.names,
        notes=(*models.notes, *segmentation.notes, *(scan.notes if scan else ())),
        problems=tuple(segmentation.skipped),
        audit=Audit((), tuple(segmentation.findings), ()),
    )


def _check_directions(monotone: Mapping[str, str], segmentation: Segmentation) -> None:
    axes = {placed.axis.feature: placed.axis for placed in segmentation.segments[0].placements}
    for name in monotone:
        if name not in axes:
            raise unknown("feature, for `monotone`, named", name, axes)
        if axes[name].kind == "nominal":
            raise AlescoreError(
                f"`monotone` needs an order, and {name!r} has none. List its levels in `categories`."
            )


def _explained(
    request: Request, holdout: object, conf_level: float | None, time: Mapping[str, float]
) -> tuple[Record, FittedModels]:
    """Run the steps of an explanation, and return its record with the models as they were read."""
    if request.options.has_extras:
        request.in_memory("Comparators, interactions and sensitivity")
    if conf_level is not None and request.options.convention == "paper":
        raise AlescoreError("`conf_level` cannot go with convention='paper'. Leave one out.")
    if holdout is not None and request.roles.by is not None:
        raise AlescoreError(
            "`holdout` cannot go with `by`. Explain each segment apart, with its own held-out rows."
        )
    if request.roles.cluster is not None and conf_level is None:
        conf_level = 0.95  # clusters matter only to intervals

    models = fitted_models(request)
    check_extras(models.options, models.given.table)
    segmentation = segment_rows(models, time, request.monotone)
    analysis = analysis_of(models, segmentation, conf_level)
    held_out = partial(HeldOut.of, holdout=holdout, feature_names=request.feature_names)
    _check_directions(request.monotone, segmentation)
    wanted = Wanted(
        errors=conf_level is not None,
        whole=segmentation.whole,
        pooled=segmentation.pooled,
        monotone=segmentation.directions,
    )
    estimators = [FixedModels(models, wanted, request.tolerance, held_out)]
    cells = analysis.run(estimators)

    if len({cell.outcome.scale for cell in cells}) > 1:
        raise AlescoreError(
            "The models' outputs are on different scales. Explain each apart, and use `compare`."
        )
    if len(cells) == len(analysis.samples) * len(models.subjects):
        cells = _with_one_outcome(cells)
    if request.target:
        cells = [replace(cell, outcome=cell.outcome.named(request.target)) for cell in cells]
    settings = {
        "conf_level": conf_level,
        "time": time,
        "by": models.given.keys.names,
        "monotone": request.monotone,
        "tolerance": request.tolerance,
        "clustered": request.roles.cluster is not None,
    }
    cells, tables = validated(models, segmentation.segments, cells, request.observed)
    record = explanation_record(models, segmentation, cells, settings)
    facts = analysis.with_methods(record.facts, estimators)
    return replace(record, facts=facts, tables=tuple(tables)), models


def explanation(
    request: Request, holdout: object, conf_level: float | None, time: Mapping[str, float]
) -> Record:
    """Return the record of `explain`."""
    return _explained(request, holdout, conf_level, time)[0]


def pair_record(request: Request, a: Hashable, b: Hashable) -> Record:
    """Return the record of `interaction`."""
    pair = names([a, b])
    if len(pair) < 2:
        raise AlescoreError(f"An interaction needs two different features; got {a!r} twice.")
    options = replace(request.options, features=pair, engine="generic")
    record, models = _explained(
        replace(request.of_one_model("Interactions"), options=options), None, None, {}
    )
    (subject,) = models.subjects
    cells = []
    for output, cell in enumerate(record.cells):
        surface = surface_of(subject.about(output), pair[0], pair[1], pair_options(subject, pair))
        cells.append(replace(cell, surfaces=(surface,)))
    return replace(record, kind="interaction", cells=tuple(cells))


def margins_of(request: Request, row: object, step: object) -> pd.DataFrame:
    """Return the table of `marginal_effects`."""
    models = fitted_models(request.of_one_model("Marginal effects"))
    for finding in models.given.features.findings:
        if finding.check == "linked":  # a plain table has no flags
            warn(finding.text)
    (subject,) = models.subjects
    n_outputs = len(subject.responses()) if request.options.pos_label == "all" else 1
    tables = [
        margin_table(subject.about(output), models.given, row, by_name("step", step))
        for output in range(n_outputs)
    ]
    return pd.concat(tables, ignore_index=True)
