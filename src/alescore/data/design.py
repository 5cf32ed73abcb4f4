"""The columns of a sampling design: weights, strata and their units."""

from collections.abc import Sequence

import numpy as np

from alescore.base.arrays import Floats, Ints
from alescore.base.errors import AlescoreError
from alescore.data.table import Table

COUNT_PREFIX = "n_units__"


def checked_amounts(argument: str, amounts: object, n_rows: int) -> Floats:
    """Return a weight or an exposure for each row. They are finite, not negative, and not all 0."""
    try:
        values = np.array(amounts, dtype=float)
    except (TypeError, ValueError) as error:
        raise AlescoreError(f"`{argument}` must be numbers: {error}.") from error
    if values.shape != (n_rows,):
        raise AlescoreError(f"`{argument}` has shape {values.shape} for {n_rows} rows.")
    if bad := np.count_nonzero(~np.isfinite(values) | (values < 0)):
        raise AlescoreError(
            f"`{argument}` is missing, infinite or negative in {bad:,} rows. Drop those rows, or give them 0."
        )
    if not values.any():
        raise AlescoreError(f"`{argument}` is 0 in every row.")
    return values


def combinations_of(table: Table, columns: Sequence[str]) -> Ints:
    """Return a number for each row's combination of values; -1 where one is missing."""
    if not columns:
        return np.zeros(table.n_rows, dtype=int)
    keys = np.column_stack([table.codes(name) for name in columns])
    known = (keys >= 0).all(axis=1)
    number = np.full(table.n_rows, -1)
    number[known] = np.unique(keys[known], axis=0, return_inverse=True)[1].ravel()
    return number


def strata_of_units(table: Table, strata: Sequence[str], unit: Ints) -> tuple[Ints, list[str]]:
    """Return each unit's stratum, or -1; and the strata's names."""
    stratum = combinations_of(table, strata)
    rows = np.flatnonzero((stratum >= 0) & (unit >= 0))
    of_unit = np.full(unit.max() + 1, -1)
    of_unit[unit[rows]] = stratum[rows]
    firsts = np.unique(stratum, return_index=True)[1][int(stratum.min() < 0) :]
    texts = (table.column(name).texts(table.values(name, firsts)) for name in strata)
    return of_unit, [", ".join(parts) for parts in zip(*texts, strict=True)] or ["all"]


def sizes_of(stratum: Ints, count: int) -> Ints:
    return np.bincount(stratum + 1, minlength=count + 1)[1:]


def count_column(strata: Sequence[str], cluster: Sequence[str]) -> str:
    """Return the name of the column in which `prepare` records each stratum's number of units."""
    return COUNT_PREFIX + "__".join([*strata, *cluster])


def unit_counts(table: Table, strata: Sequence[str], cluster: Sequence[str]) -> Ints:
    """Return, for each row, the number of units in its stratum."""
    unit = combinations_of(table, [*strata, *cluster]) if cluster else np.arange(table.n_rows)
    stratum, texts = strata_of_units(table, strata, unit)
    return np.append(sizes_of(stratum, len(texts)), 0)[combinations_of(table, strata)]
