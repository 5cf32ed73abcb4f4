"""The effects in one fitted model."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from alescore.ale.tally import Tally
from alescore.core.arrays import Estimator, Frame
from alescore.core.checking import by_name, names
from alescore.core.errors import AlescoreError, warn
from alescore.core.grid import Grid
from alescore.core.options import Options
from alescore.effects import partitions
from alescore.effects.pairs import pair_options, surface_of
from alescore.effects.subject import Given, Subject
from alescore.effects.sums import Sums, curves_of, layouts_of, outcome_of, sum_effects
from alescore.engines.model import Model
from alescore.grid.placing import (
    Placement,
    place_feature,
    range_doubt,
    similarity_in,
    tally_of,
    value_doubts,
)
from alescore.grid.ruler import obstacle
from alescore.inference.curve import CurveEstimate
from alescore.measures import comparators
from alescore.measures.comparators import HeldOut
from alescore.measures.extras import check_extras, paired_features, surfaces_among, variants_of
from alescore.measures.margins import margin_table
from alescore.results.provenance import naming_of, settings_text, versions
from alescore.results.records import Cell, Effect, Record
from alescore.results.summary import sizes_in


@dataclass(frozen=True)
class Request:
    """A model, and the rows that it is to be explained on."""

    model: Estimator
    data: Frame
    sample_weight: object
    feature_names: object
    n_jobs: object
    options: Options


class _Laid(NamedTuple):
    placements: list[Placement]
    notes: list[str]


def _lay(given: Given, options: Options, tallies: Mapping[str, Tally]) -> _Laid:
    """Place each feature in turn, so that only one column's tally is in memory at a time."""
    features = None if options.features is None else names(options.features)
    given.check(features or (), options)
    table, placements, doubts, notes = given.table, [], [], []
    for name in (n for n in given.order if features is None or n in features):
        column = table.column(name)
        rows = tallies[name] if name in tallies else tally_of(table, name, given.weights)
        if features is None and (problem := obstacle(column, rows, options)):
            doubts.append(f"{name!r} is not explained: {problem}.")
            continue
        _, (placed,) = place_feature(column, [rows], options, similarity_in(table, given.weights))
        serious, mild = value_doubts(placed.axis, rows)
        doubts += serious + range_doubt(placed.axis)
        notes += mild
        placements.append(placed)
    if not placements:
        raise AlescoreError(f"There is no feature to explain. {' '.join(doubts)}".strip())
    for doubt in doubts:
        warn(doubt)
    return _Laid(placements, doubts + notes)


def _cell(subject: Subject, placements: Sequence[Placement], sums: Sums, n_rows: int) -> Cell:
    outcome = outcome_of(subject, sums)
    effects = tuple(
        Effect(p.axis, CurveEstimate.exact(curves_of(p, subject, sums)), p.coverage)
        for p in placements
    )
    return Cell(
        subject.model.name, outcome, subject.options.convention, subject.engine.name,
        subject.engine_reason, outcome.material(sums.high - sums.low), effects, n_rows,
        inputs=subject.table.names,
    )  # fmt: skip


def _with_extras(
    cell: Cell, subject: Subject, placements: Sequence[Placement], held_out: HeldOut | None
) -> Cell:
    options = subject.options
    if not options.has_extras:
        return cell
    layouts = layouts_of(subject, placements)
    dependence = comparators.partial_dependence(subject, layouts, options.comparators)
    return replace(
        cell,
        effects=tuple(replace(e, dependence=dependence.get(e.axis.feature)) for e in cell.effects),
        measures=comparators.measure(
            subject, layouts, options.comparators, options.row, held_out, cell.outcome
        ),
        surfaces=surfaces_among(subject, paired_features(options, cell.inputs, sizes_in(cell))),
        variants=tuple(variants_of(subject, placements)),
    )


def _explained(request: Request, holdout: object) -> tuple[Record, Subject]:
    options, survey = request.options, None
    model = Model.of(request.model, options.pos_label)
    if not partitions.is_partitioned(request.data):
        given = Given.of(model, request.data, request.sample_weight, request.feature_names)
    elif options.has_extras:
        raise AlescoreError(
            "Comparators, interactions and sensitivity need the rows in memory, not in a Dask "
            "table. Run them on a sample."
        )
    else:
        survey = partitions.survey(model, request.data, request.sample_weight, options)
        given = survey.given
    naming = naming_of(options, given.columns)
    check_extras(options, given.table)
    placements, notes = _lay(given, options, survey.tallies if survey else {})
    subject = Subject.of(model, given.table, options, given.weights, request.n_jobs)
    if survey:
        sums, placements = partitions.sum_partitions(survey, subject, placements)
    else:
        sums = sum_effects(subject, layouts_of(subject, placements))
    cells = []
    for output, own in enumerate(sums):
        about = subject.about(output)
        cell = _cell(about, placements, own, (survey or given.table).n_rows)
        cells.append(
            _with_extras(cell, about, placements, HeldOut.of(about, holdout, request.feature_names))
        )
    classes = [label for cell in cells for label in cell.outcome.classes]
    settings = options.as_settings() | {
        "pos_label": classes[0] if len(classes) == 1 else options.pos_label,
        "weighted": given.weights is not None,
    }
    record = Record(
        "explanation", tuple(cells), Grid(tuple(placed.axis for placed in placements)),
        settings_text(settings | (survey.settings if survey else {})), versions(),
        survey.digest if survey else given.table.digest(given.weights), naming,
        notes=(*model.interface.doubts, *notes, *(survey.notes if survey else ())),
    )  # fmt: skip
    return record, subject


def explanation(request: Request, holdout: object) -> Record:
    return _explained(request, holdout)[0]


def pair_record(request: Request, a: Hashable, b: Hashable) -> Record:
    if len(pair := names([a, b])) < 2:
        raise AlescoreError(f"An interaction needs two different features; got {a!r} twice.")
    if partitions.is_partitioned(request.data):
        raise AlescoreError(
            "An interaction needs the rows in memory, not in a Dask table. Pass a sample."
        )
    options = replace(request.options, features=pair, engine="generic")
    record, subject = _explained(replace(request, options=options), None)
    cells = tuple(
        replace(
            cell,
            surfaces=(surface_of(subject.about(i), pair[0], pair[1], pair_options(subject, pair)),),
        )
        for i, cell in enumerate(record.cells)
    )
    return replace(record, kind="interaction", cells=cells)


def margins_of(request: Request, row: object, step: object) -> pd.DataFrame:
    options, steps = request.options, by_name("step", step)
    model = Model.of(request.model, options.pos_label)
    given = Given.of(model, request.data, request.sample_weight, request.feature_names)
    given.check([*names(options.features), *steps], options)
    subject = Subject.of(model, given.table, options, given.weights, request.n_jobs)
    outputs = range(
        len(subject.on(subject.rows[:1]).responses()) if options.pos_label == "all" else 1
    )
    tables = [margin_table(subject.about(output), given, row, steps) for output in outputs]
    return pd.concat(tables, ignore_index=True)
