"""A survey's replicate weights."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from alescore.core.checking import names
from alescore.core.design import Design
from alescore.core.errors import AlescoreError, listing, unknown
from alescore.core.text import counted, matching
from alescore.data.table import Table
from alescore.inference.estimate import Scheme
from alescore.inference.replication import Plan, Reweighted
from alescore.studies.members import Members

_MULTIPLIERS: dict[str, Callable[[int], float]] = {
    "fay": lambda count: 4 / count,  # with PISA's factor of 0.5
    "brr": lambda count: 1 / count,
    "sdr": lambda count: 4 / count,
    "jk1": lambda count: (count - 1) / count,
    "jk2": lambda count: 1.0,
    "bootstrap": lambda count: 1 / (count - 1),
}


def resolved(design: Design, columns: Sequence[str]) -> Design:
    """With patterns of replicate weights spelt out, once the design's options are known to agree."""
    if not design.replicate_weights:
        if design.replicate_method or design.replicate_scale:
            raise AlescoreError(
                "`replicate_method` and `replicate_scale` need `replicate_weights`."
            )
        return design
    if design.strata:
        raise AlescoreError(
            "Give `strata` or `replicate_weights`, not both: replicates already hold the strata."
        )
    if not (design.replicate_method or design.replicate_scale):
        raise AlescoreError(
            f"`replicate_weights` need a `replicate_method`, one of {listing(_MULTIPLIERS)}, as the "
            "survey's manual gives it. PISA's is 'fay'."
        )
    if design.sample_weight is None:
        raise AlescoreError("`replicate_weights` need the main weight too, in `sample_weight`.")
    found: list[str] = []
    for pattern in design.replicate_weights:
        if not (matches := matching(pattern, columns)):
            raise unknown("column, for `replicate_weights`, that matches", pattern, columns)
        found += [name for name in matches if name != design.sample_weight]
    if (count := len(names(found))) < 2 or len(design.replicate_scale) not in (0, 1, count):
        raise AlescoreError(
            f"`replicate_weights` names {counted(count, 'column')}. It needs two or more, and "
            "`replicate_scale` one number, or one for each."
        )
    return replace(design, replicate_weights=names(found))


def reweighted(
    table: Table, design: Design, members: Sequence[Members]
) -> tuple[list[Plan], list[str]]:
    """With doubts."""
    count, plans, doubts = len(design.replicate_weights), list[Plan](), list[str]()
    given = design.replicate_scale or _MULTIPLIERS[str(design.replicate_method)](count)
    scheme = Scheme(np.arange(count), np.zeros(count) + given, count - 1.0, count - 1.0)
    for one in members:
        main = table.values(str(design.sample_weight), one.rows)
        columns = np.column_stack(
            [table.numbers(n, "`replicate_weights`", one.rows) for n in design.replicate_weights]
        )
        if (bad := ~(np.isfinite(columns) & (columns >= 0)).all(axis=0)).any():
            where = f" of group {one.group}" * bool(one.group)
            raise AlescoreError(
                f"The replicate weights {listing(np.array(design.replicate_weights)[bad], 4)} are missing "
                f"or negative in some rows{where}. If cycles have different replicates, study each apart."
            )
        typical = columns.mean(axis=1)
        if np.median(np.abs(typical - 1)) < np.median(np.abs(typical / main - 1)) / 2:
            doubts = [
                f"The replicate columns, such as {design.replicate_weights[0]!r}, have the size of "
                f"multipliers and not of weights, so each is multiplied by {design.sample_weight!r}."
            ]
        else:
            columns /= main[:, None]
        plans.append(Reweighted(columns, scheme))
    return plans, doubts
