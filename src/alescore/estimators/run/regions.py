"""`regions`: one feature's curve in the parts of the rows where it differs."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from alescore.ale.curves import Curves, accumulate
from alescore.ale.steps import Layout, StepSums, steps_of
from alescore.base.arrays import Bools, Floats
from alescore.base.checking import names
from alescore.base.errors import AlescoreError
from alescore.base.keys import Group, Part
from alescore.effects.regions import Local, regions_of
from alescore.effects.subject import Subject
from alescore.effects.sums import Sums, local_effects, only_labels
from alescore.estimators.fixed import fixed_cell
from alescore.estimators.run.explanation import analysis_of, explanation_record
from alescore.grid.placing import Placement, place_on, tally_of
from alescore.grid.ruler import obstacle
from alescore.inference.curve import CurveEstimate
from alescore.results.records import Effect, Record
from alescore.samples.models import Request, fitted_models
from alescore.samples.segments import segment_of, segment_rows

EVERYONE = "everyone"


def _predicted(subject: Subject, layout: Layout) -> tuple[Floats, Floats]:
    """Return every row's prediction, and those at the ends of its steps. Nothing is predicted after this."""
    answers = list(subject.each_batch(lambda rows: local_effects(subject, [layout], rows)[1]))
    if len(answers[0].base) > 1:
        raise AlescoreError(
            "`regions` explains one outcome. Name a class in `pos_label`, not 'all'."
        )
    return np.hstack([a.base[0] for a in answers]), np.hstack([a.moved[0][0] for a in answers])


def _region(placed: Placement, subject: Subject, sums: StepSums, rows: Bools) -> Effect:
    """Return a bin that the region has no rows in adds nothing to its curve."""
    name = placed.axis.feature
    layout = placed.layout(subject.table)
    assert layout is not None
    own = place_on(
        placed.axis,
        subject.table.column(name),
        tally_of(subject.table, name, None, np.flatnonzero(rows)),
        subject.options.min_cell,
    )
    curves = accumulate(layout, sums, "rows")
    if own.kept is None:
        curves = Curves.absent(placed.axis.size)
    elif len(own.kept) < len(layout.kept):
        own = own.flagged("narrow-range")
        curves.effect[
            0, np.flatnonzero(own.coverage.support == 0) if not placed.axis.numeric else []
        ] = np.nan
    return Effect(
        placed.axis, CurveEstimate.exact(curves), own.coverage.flagged(*placed.coverage.flags)
    )


def regions_record(request: Request, feature: Hashable, random_state: int) -> Record:
    """Return the record of `regions`."""
    options = replace(request.options, features=names(feature)[:1])
    models = fitted_models(replace(request.of_one_model("Regions"), options=options))
    segmentation = segment_rows(models, {}, {})
    (subject,) = models.subjects
    (placed,) = segmentation.segments[0].placements
    table = subject.table
    name = placed.axis.feature
    if (layout := placed.layout(table)) is None:
        raise AlescoreError(f"{name!r} does not vary, so it has no effect to split.")

    steps = steps_of(layout, table.values(name))
    raw, moved = _predicted(subject, layout)
    base = subject.scaled(raw)
    moved = subject.scaled(moved)
    weights = np.ones(table.n_rows) if subject.weights is None else subject.weights
    step, effect, _ = steps.local(base, moved)
    slot, row = np.nonzero(step >= 0)
    local = Local(row, step[slot, row], effect[slot, row], weights[row])

    is_nominal = {}
    for other in table.names:
        column = table.column(other)
        if other != name and not obstacle(column, tally_of(table, other, None), models.options):
            unordered = column.levels is not None and not column.ordered
            is_nominal[other] = unordered or other in models.options.categories
    searched = np.random.default_rng(random_state).permutation(table.n_rows) < table.n_rows // 2
    regions = regions_of(
        local, table, is_nominal, searched, float(np.abs(base).max()), options.min_cell
    )

    analysis = analysis_of(models, segmentation, None)
    outputs = Sums({}, raw.min(), raw.max(), only_labels(raw))
    cells = []
    for rule, rows in [(EVERYONE, np.ones(table.n_rows, dtype=bool)), *regions]:
        shown = rows if rule == EVERYONE else rows & ~searched
        segment = segment_of(models, Group((Part(rule),)), np.flatnonzero(shown))
        effects = [_region(placed, subject, steps.sums(base, moved, weights * shown, base), shown)]
        cell = fixed_cell(
            analysis, segment, models.names[0], subject, sums=outputs, effects=effects
        )
        cells.append(replace(cell, share=float(weights @ rows / weights.sum())))
    record = explanation_record(models, segmentation, cells, {"random_state": random_state})
    return replace(record, kind="regions", by=("region",))
