"""Strata and their units, as a table's columns give them."""

from collections.abc import Sequence

import numpy as np

from alescore.core.arrays import Ints
from alescore.data.table import Table


def combinations_of(table: Table, columns: Sequence[str]) -> Ints:
    """A number for each row's combination of values; -1 where one is missing."""
    keys = np.column_stack([table.codes(name) for name in columns])
    known, number = (keys >= 0).all(axis=1), np.full(table.n_rows, -1)
    number[known] = np.unique(keys[known], axis=0, return_inverse=True)[1].ravel()
    return number


def strata_of_units(table: Table, strata: Sequence[str], unit: Ints) -> tuple[Ints, list[str]]:
    """Each unit's stratum, or -1; and the strata's names."""
    stratum = combinations_of(table, strata)
    rows = np.flatnonzero((stratum >= 0) & (unit >= 0))
    of_unit = np.full(unit.max() + 1, -1)
    of_unit[unit[rows]] = stratum[rows]
    firsts = np.unique(stratum, return_index=True)[1][int(stratum.min() < 0) :]
    texts = (table.column(name).texts(table.values(name, firsts)) for name in strata)
    return of_unit, [", ".join(parts) for parts in zip(*texts, strict=True)]


def sizes_of(stratum: Ints, count: int) -> Ints:
    return np.bincount(stratum + 1, minlength=count + 1)[1:]


def unit_counts(table: Table, strata: Sequence[str], cluster: Sequence[str]) -> dict[str, int]:
    unit = combinations_of(table, [*strata, *cluster]) if cluster else np.arange(table.n_rows)
    stratum, texts = strata_of_units(table, strata, unit)
    return dict(zip(texts, sizes_of(stratum, len(texts)).tolist(), strict=True))
