"""What a fitted model knows beyond its own main effects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alescore.ale.steps import level_of
from alescore.core.arrays import Floats
from alescore.core.options import Options
from alescore.effects.subject import Subject
from alescore.effects.sums import Sums, curves_of, sum_effects
from alescore.grid.placing import Placement, place_on, similarity_in, tally_of
from alescore.grid.ruler import own_axis

_FINE_BINS, _FINER_BINS, _MANY_ROWS = 20, 40, 3_000


def _fine(placed: Placement, subject: Subject, options: Options) -> Placement:
    """On the subject's own rows, and over all their range."""
    name, table = placed.axis.feature, subject.table
    column, rows = table.column(name), tally_of(table, name, subject.weights, subject.rows)
    fine = place_on(placed.axis, column, rows)
    if placed.axis.numeric or fine.kept is None or fine.coverage.n_outside:
        fine = place_on(own_axis(column, rows, options, similarity_in(table, None)), column, rows)
    return replace(fine, coverage=replace(fine.coverage, apart=placed.coverage.apart))


def _main_effect(placed: Placement, subject: Subject, sums: Sums) -> Floats:
    """The feature's centred curve, at each of the subject's rows."""
    name, table, curves = placed.axis.feature, subject.table, curves_of(placed, subject, sums)
    values, effect = table.values(name, subject.rows), np.zeros(len(subject.rows))
    if (layout := placed.layout(table)) is not None:
        centred = curves.centred[0]
        if placed.axis.numeric:
            effect = np.nan_to_num(np.interp(values, placed.axis.edges, centred))
        else:
            effect = np.append(centred[layout.kept], 0)[level_of(layout.values, values)]
    given = table.as_given(name, subject.rows)
    for one, size in zip(placed.coverage.apart, np.nan_to_num(curves.apart[0]), strict=True):
        effect[
            np.isnan(given) if one.code is None else given == table.column(name).stored([one.code])
        ] = size
    return effect


def remainders(subject: Subject, placements: Sequence[Placement], n_rows: int) -> Floats:
    """Outputs x the subject's rows: each prediction, less the sum of the curves taken on these rows."""
    bins = _FINER_BINS if n_rows > _MANY_ROWS else _FINE_BINS
    nominal = {p.axis.feature: "nominal" for p in placements if not p.axis.numeric}
    options = Options(bins=bins, categories=nominal)
    subject = subject.using(convention="rows")
    fine = [_fine(p, subject, options) for p in placements if p.axis.feature in subject.table.names]
    left = subject.scaled(subject.responses())
    for output, sums in enumerate(sum_effects(subject, fine)):
        left[output] -= sum(_main_effect(placed, subject, sums) for placed in fine)
    return np.asarray(
        left - np.average(left, axis=1, weights=subject.weights_of(subject.rows))[:, None]
    )
