"""Averaging rows up to a unit, such as students to their school."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alescore.ale.tally import tally
from alescore.base.arrays import Floats, Ints
from alescore.base.errors import AlescoreError, listing
from alescore.base.options import MIN_CELL, Category, declared_order
from alescore.data.table import Table

COUNT = "n_rows"
_MOST_SHARES = 30  # of one column


@dataclass(frozen=True)
class Roles:
    """The columns that are not simply averaged."""

    keys: Sequence[str]  # together they name a unit
    weight: Sequence[str]  # none or one; it is summed
    cluster: Sequence[str]
    categories: Mapping[str, Category]
    left: Collection[str]  # they must not be lost
    unfit: Collection[str]  # IDs, dates and free text, which have no mean


def _mean(values: Floats, unit: Ints, weights: Floats) -> Floats:
    """Return each unit's mean over the rows that have a value. It is missing if none has."""
    present = ~np.isnan(values)
    total = np.bincount(unit, np.where(present, values, 0) * weights)
    weight = np.bincount(unit, present * weights)
    return np.asarray(total / np.where(weight > 0, weight, np.nan))


def _shares(
    table: Table, name: str, given: Category | None, unit: Ints, weights: Floats
) -> Iterator[tuple[str, Floats]]:
    """Yield each level's share of each unit. Of two levels, the second says it all."""
    values = table.values(name)
    rows = tally(values)
    codes = rows.values
    levels = table.column(name).texts(codes)
    for i in declared_order(name, levels, given)[len(levels) == 2 :]:
        if (
            rows.counts[i] < MIN_CELL <= rows.n_rows / 10
        ):  # the column's name would show whose it is
            continue
        at_level = np.where(np.isnan(values), np.nan, values == codes[i])
        yield f"{name}_{levels[i]}", _mean(at_level, unit, weights)


def _members(frame: pd.DataFrame, keys: Sequence[str], least: int) -> tuple[Ints, Ints, str]:
    """Return the rows of the units that are large enough, each one's unit, and what was left out."""
    unit = frame.groupby(list(keys), observed=True).ngroup().fillna(-1).to_numpy(dtype=int)
    sizes = np.bincount(unit[unit >= 0])
    rows = np.flatnonzero(np.append(sizes >= least, False)[unit])
    if not len(rows):
        raise AlescoreError(
            f"No unit of {listing(keys)} has {least} rows; the largest has {sizes.max(initial=0)}. "
            "Lower `min_rows`, or choose another `unit`."
        )
    lacking = " or ".join(repr(key) for key in keys if frame[key].isna().any())
    lost = {
        f"rows without {lacking}": (unit < 0).sum(),
        f"units with under {least} rows": (sizes < least).sum(),
    }
    said = " and ".join(f"{count:,} {what}" for what, count in lost.items() if count)
    return rows, np.unique(unit[rows], return_inverse=True)[1], said


def _fate(table: Table, name: str, roles: Roles) -> str:
    """Return what a column that varies within a unit becomes: a mean, shares, or nothing."""
    if name in roles.cluster:
        raise AlescoreError(
            f"The cluster {name!r} varies within a unit. Cluster by the unit, or by something larger."
        )
    column = table.column(name)
    asked = name in roles.left or name in roles.categories
    if name in roles.unfit and not asked:
        return "nothing"
    if column.levels is None and name not in roles.categories:
        return "mean"
    if not column.temporal and len(tally(table.values(name))) <= _MOST_SHARES:
        return "shares"
    if asked:
        raise AlescoreError(
            f"{name!r} varies within a unit, and dates or over {_MOST_SHARES} levels cannot become "
            "shares. Merge its levels, make it a number, or leave it out."
        )
    return "nothing"


def averaged_to_units(
    frame: pd.DataFrame, roles: Roles, least: int, weights: Floats
) -> tuple[pd.DataFrame, list[str], dict[str, list[str]]]:
    """Return a row for each unit, ending with its count; what was done; and each column's shares."""
    rows, unit, lost = _members(frame, roles.keys, least)
    frame = frame.iloc[rows].reset_index(drop=True)
    weights = weights[rows]
    table = Table.of(frame)
    units = frame.groupby(unit)
    made: list[tuple[str, Any]] = []
    shared: dict[str, list[str]] = {}
    unfit = []
    for name in dict.fromkeys([*roles.keys, *table.names]):
        if name in roles.weight:
            made.append((name, np.bincount(unit, weights)))
        elif units[name].nunique().max() <= 1:  # it describes the unit itself
            made.append((name, units[name].first().array))
        elif (fate := _fate(table, name, roles)) == "mean":
            made.append((name, _mean(table.values(name), unit, weights)))
        elif fate == "shares":
            shares = list(_shares(table, name, roles.categories.get(name), unit, weights))
            shared[name] = [share for share, _ in shares]
            made += shares
        else:
            unfit.append(name)
    made.append((COUNT, np.bincount(unit)))
    counts = Counter([*shared, *unfit, *(name for name, _ in made)])
    if taken := [name for name, count in counts.items() if count > 1]:
        raise AlescoreError(f"Averaging to units makes a column {listing(taken)}. Rename yours.")
    notes = [
        f"We averaged {len(frame):,} rows to {unit.max() + 1:,} units of {listing(roles.keys)}"
        + (f", weighted by {listing(roles.weight)}" if roles.weight else "")
        + (f", leaving out {lost}" if lost else "")
        + ".",
        *([f"The levels of {listing(shared, 50)} became shares."] if shared else []),
        *(
            [f"We left out {listing(unfit, 50)}, with IDs, dates or too many levels."]
            if unfit
            else []
        ),
    ]
    return pd.DataFrame(dict(made)), notes, shared
