"""A learner's remainder: what it predicts beyond its own main effects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alescore.ale.edges import lay_edges, range_without_strays, with_tail_edges
from alescore.ale.steps import level_of
from alescore.base.arrays import Floats
from alescore.base.grid import Axis
from alescore.base.options import Options
from alescore.effects.subject import Subject
from alescore.effects.sums import Sums, curves_of, sum_effects
from alescore.grid.placing import Placement, place_on, similarity_in, tally_of
from alescore.grid.ruler import own_axis

_FINE_BINS = 20
_FINER_BINS = 40
_MANY_ROWS = 3_000


def _on_fine_grid(placed: Placement, subject: Subject, bins: int) -> Placement:
    """Return the feature on an axis that spans all of the subject's own rows."""
    name = placed.axis.feature
    column = subject.table.column(name)
    rows = tally_of(subject.table, name, subject.weights, subject.rows)
    if placed.axis.numeric:
        edges = rows.values[:1]
        if len(rows):  # a stray row gets a bin of its own
            inside = rows.within(*range_without_strays(rows))
            edges = np.union1d(
                with_tail_edges(lay_edges(inside, bins), inside), rows.values[[0, -1]]
            )
        fine = place_on(Axis(name, "numeric", tuple(edges.tolist())), column, rows)
    else:
        fine = place_on(placed.axis, column, rows)
        if fine.kept is None or fine.coverage.n_outside:
            options = Options(categories={name: "nominal"}, min_cell=1)
            axis = own_axis(column, rows, options, similarity_in(subject.table, None))
            fine = place_on(axis, column, rows)
    return replace(fine, coverage=replace(fine.coverage, apart=placed.coverage.apart))


def _main_effect(placed: Placement, subject: Subject, sums: Sums) -> Floats:
    """Return the feature's centred curve at each of the subject's rows."""
    name = placed.axis.feature
    table = subject.table
    curves = curves_of(placed, subject, sums)
    values = table.values(name, subject.rows)
    effect = np.zeros(len(subject.rows))
    if (layout := placed.layout(table)) is not None:
        centred = curves.centred[0]
        if placed.axis.numeric:
            effect = np.nan_to_num(np.interp(values, placed.axis.edges, centred))
        else:
            effect = np.append(centred[layout.kept], 0)[level_of(layout.values, values)]
    given = table.as_given(name, subject.rows)
    for apart, size in zip(placed.coverage.apart, np.nan_to_num(curves.apart[0]), strict=True):
        if apart.code is None:
            effect[np.isnan(given)] = size
        else:
            effect[given == table.column(name).stored([apart.code])] = size
    return effect


def remainders(
    subject: Subject, responses: Floats, placements: Sequence[Placement], n_rows: int
) -> Floats:
    """Return each prediction less the sum of the model's ALE curves, as outputs x the subject's rows.

    The curves are taken on these same rows, so that the remainder has almost no curve of its own.
    `n_rows` is the size of the whole group, which sets how fine their grid is.
    """
    bins = _FINER_BINS if n_rows > _MANY_ROWS else _FINE_BINS
    subject = subject.using(convention="rows")
    fine = [
        _on_fine_grid(placed, subject, bins)
        for placed in placements
        if placed.axis.feature in subject.table.names
    ]
    remainder = subject.scaled(responses).copy()
    for output, sums in enumerate(sum_effects(subject, fine)):
        remainder[output] -= sum(_main_effect(placed, subject, sums) for placed in fine)
    mean = np.average(remainder, axis=1, weights=subject.weights_of(subject.rows))
    return np.asarray(remainder - mean[:, None])
