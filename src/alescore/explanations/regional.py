"""`regions`: one feature's curve in the parts of the rows where it differs."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from alescore.ale.curves import Curves, accumulate
from alescore.ale.steps import Layout, StepSums, steps_of
from alescore.core.arrays import Bools, Floats
from alescore.core.checking import names
from alescore.core.errors import AlescoreError
from alescore.core.keys import Group, Part
from alescore.effects.regions import Local, regions_of
from alescore.effects.subject import Subject
from alescore.effects.sums import Sums, local_effects, only_labels
from alescore.explanations.explaining import cell_of, record_of
from alescore.explanations.laying import lay
from alescore.explanations.request import Request, opened
from alescore.grid.placing import Placement, place_on, tally_of
from alescore.grid.ruler import obstacle
from alescore.inference.curve import CurveEstimate
from alescore.results.records import Effect, Record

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
    ready = opened(
        replace(
            request.alone("Regions"), options=replace(request.options, features=names(feature)[:1])
        )
    )
    laid = lay(ready, {})
    (subject,) = ready.subjects
    (placed,) = laid.segments[0].placements
    table = subject.table
    if (layout := placed.layout(table)) is None:
        raise AlescoreError(f"{placed.axis.feature!r} does not vary, so it has no effect to split.")
    steps = steps_of(layout, table.values(placed.axis.feature))
    (raw, moved) = _predicted(subject, layout)
    base = subject.scaled(raw)
    moved = subject.scaled(moved)
    weights = np.ones(table.n_rows) if subject.weights is None else subject.weights
    step, effect = steps.local(base, moved)
    slot, row = np.nonzero(step >= 0)
    local = Local(row, step[slot, row], effect[slot, row], weights[row])
    nominal = {
        name: name in ready.options.categories or not (column.levels is None or column.ordered)
        for name in table.names
        if name != placed.axis.feature
        and not obstacle(column := table.column(name), tally_of(table, name, None), ready.options)
    }
    searched = np.random.default_rng(random_state).permutation(table.n_rows) < table.n_rows // 2
    found = regions_of(
        local, table, nominal, searched, float(np.abs(base).max()), ready.options.min_cell
    )
    kind = Sums({}, raw.min(), raw.max(), only_labels(raw))
    cells = []
    for rule, rows in [(EVERYONE, np.ones(table.n_rows, dtype=bool)), *found]:
        shown = rows if rule == EVERYONE else rows & ~searched
        effects = [_region(placed, subject, steps.sums(base, moved, weights * shown), shown)]
        cell = cell_of(ready.names[0], subject, kind, effects, int(shown.sum()))
        cells.append(
            replace(cell, group=Group((Part(rule),)), share=float(weights @ rows / weights.sum()))
        )
    return replace(
        record_of(ready, laid, cells, {"random_state": random_state}),
        kind="regions",
        by=("region",),
    )
