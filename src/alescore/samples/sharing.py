"""What the groups of a study share. Adjusting for different things in two groups fakes a change."""

from collections.abc import Sequence

import numpy as np

from alescore.data.table import Table
from alescore.grid.linked import present_features
from alescore.samples.sample import Sample

_UNSHARED_MASS = 0.05
_ROWS_EXPECTED = 20  # a level that is expected in fewer may be absent by chance


def _levels_differ(table: Table, name: str, groups: Sequence[Sample]) -> bool:
    """Tell whether a material share of some group's rows is at levels that another group lacks."""
    codes = table.codes(name) + 1
    counts = np.array(
        [np.bincount(codes[one.rows], minlength=codes.max() + 1)[1:] for one in groups]
    )
    sizes = counts.sum(axis=1, keepdims=True).clip(min=1)
    shares = counts / sizes
    unshared = ((counts == 0) & (sizes * shares.max(axis=0) >= _ROWS_EXPECTED)).any(axis=0)
    return bool(shares[:, unshared].sum(axis=1).max() > _UNSHARED_MASS)


def unshared_features(
    table: Table, samples: Sequence[Sample], levelled: Sequence[str]
) -> list[str]:
    """Return the features that some group lacks, or whose levels differ between the groups."""
    groups = [one for one in samples if not one.copy]
    if len(groups) < 2:
        return []
    present = [set(present_features(table, one.rows)) for one in groups]
    return [
        name
        for name in table.names
        if 0 < sum(name in own for own in present) < len(groups)
        or (name in levelled and _levels_differ(table, name, groups))
    ]
