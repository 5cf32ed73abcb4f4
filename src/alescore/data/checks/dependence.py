"""Rows that are not independent: a repeating identifier, copies of rows, and a series in time."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from alescore.ale.tally import tally
from alescore.base.arrays import Floats, Ints
from alescore.base.errors import AlescoreError, listing
from alescore.data.checks.audit import column_kind
from alescore.data.checks.findings import Finding
from alescore.data.checks.kinds import named_like_counter_of_time, named_like_id
from alescore.data.checks.leaks import AuditedGroup
from alescore.data.grouping import written_dates
from alescore.data.table import Table

_INDEPENDENT = "If the rows are independent, pass cluster=[] (--cluster '')."
_SIGNIFICANT = 0.001
_LEAST_SHARED = 0.1  # of the rows, for an identifier to count as repeating
_LEAST_UNITS = 10
_LEAST_COPIED = 10  # distinct rows
_MOST_COLUMNS = 50
_LEAST_DATES = 20
_AUTOCORRELATED = 2.58  # standard errors
_BLOCK_LENGTH = 5  # times 1 / (1 - autocorrelation), which is how long a series remembers
_LEAST_BLOCKS = 5
_MOST_BLOCKS = 100


class Dependence(NamedTuple):
    """A finding, with the cluster that mends it: a column's name, and its values if it is new."""

    finding: Finding
    cluster: str | None = None
    values: Ints | None = None


def _p_alike(unit: Ints, values: Floats) -> float:
    """Return the p-value of a one-way analysis of variance of the values by unit."""
    known = (unit >= 0) & ~np.isnan(values)
    index = np.unique(unit[known], return_inverse=True)[1]
    centred = values[known] - values[known].sum() / max(known.sum(), 1)
    n_units = index.max(initial=0) + 1
    if not 1 < n_units < len(centred) or not centred.any():
        return 1.0
    between = (np.bincount(index, centred) ** 2 / np.bincount(index)).sum()
    within = max(centred @ centred - between, 1e-12 * between)
    df = n_units - 1, len(centred) - n_units
    return float(fdtrc(*df, between / df[0] / (within / df[1])))


def _repeated_identifier(
    table: Table, identifiers: Sequence[str], measured: Sequence[str], rows: Ints
) -> Dependence | None:
    """Return the identifier whose rows are alike, and so are a cluster, if there is one."""
    candidates: dict[bytes, str] = {}
    for name in identifiers:
        unit = pd.factorize(table.codes(name)[rows])[0]
        sizes = np.bincount(table.codes(name)[rows] + 1)[1:]
        if np.count_nonzero(sizes) >= _LEAST_UNITS and sizes[
            sizes > 1
        ].sum() >= _LEAST_SHARED * len(rows):
            candidates.setdefault(unit.tobytes(), name)  # a name and a code for one unit are one
    names = list(candidates.values())
    if not names:
        return None
    # Numbers that restart in each wave repeat too, but their rows have nothing in common.
    ranks = [
        pd.Series(table.values(name, rows)).rank().to_numpy() for name in measured[:_MOST_COLUMNS]
    ]
    smallest = min(_p_alike(table.codes(name)[rows], own) for name in names for own in ranks)
    if smallest * len(ranks) > _SIGNIFICANT:
        return None
    if len(names) > 1:
        message = (
            f"and {listing(names[1:], 6)} are each shared by several rows, which are thus not "
            "independent. Name the unit that was sampled in `cluster` (--cluster). Where one lies "
            f"within another, the larger is the safer. {_INDEPENDENT}"
        )
        return Dependence(Finding(names[0], "several-ids", message))
    message = f"repeats, so the rows that share it count as one cluster. {_INDEPENDENT}"
    return Dependence(Finding(names[0], "repeated-id", message), names[0])


def _row_numbers(columns: Sequence[Ints]) -> Ints:
    """Return a number for each row, which is the same for rows that agree in every column."""
    number = np.zeros(len(columns[0]), dtype=np.int64)
    for codes in columns:
        number = pd.factorize(number * (codes.max() + 2) + codes + 1)[0]
        if number.max() + 1 == len(number):
            break
    return np.asarray(number)


def _only_common_rows_repeat(columns: Sequence[Ints], same: Ints) -> bool:
    """Tell whether the rows that repeat are those with the commonest values, as chance would have it."""
    _, first, sizes = np.unique(same, return_index=True, return_counts=True)
    if np.count_nonzero(sizes == 1) < _LEAST_COPIED:
        return False
    commonness = np.sum([np.log(np.bincount(c[first] + 1)[c[first] + 1]) for c in columns], axis=0)
    return bool(commonness[sizes > 1].mean() - commonness[sizes == 1].mean() > commonness.std() / 2)


def _sets_of_copies(columns: Sequence[Ints]) -> Ints | None:
    """Return each row's set of copies, if rows repeat beyond chance. The first column is the target."""
    target, *features = columns
    features.sort(key=lambda codes: -codes.max())
    same = _row_numbers([*features, target])
    sizes = np.bincount(same)
    n_copied = np.count_nonzero(sizes > 1)
    if n_copied < _LEAST_COPIED:
        return None
    # Where rows agree by chance, many more agree in all but the target and one feature.
    nearly_same = _row_numbers([features[0], *features[2:]])
    n_near_misses = len(sizes) - (nearly_same.max() + 1)
    beyond_chance = n_near_misses <= 0.05 * n_copied and n_copied >= 0.02 * len(sizes)
    if beyond_chance and not _only_common_rows_repeat(columns, same):
        return same
    # Few-valued rows do agree by chance, but their counts then have no common divisor.
    times = int(np.gcd.reduce(sizes))
    if times > 1 and len(sizes) >= 2 * _LEAST_COPIED and len(np.unique(sizes)) > 2:
        cluster = np.empty_like(same)
        cluster[np.argsort(same, kind="stable")] = np.arange(len(same)) // times
        return cluster
    return None


def _copied_rows(table: Table, columns: Sequence[str], rows: Ints) -> Dependence | None:
    if any(len(tally(table.values(name, rows))) == len(rows) for name in columns):
        return None  # one column tells every row from the others
    sets = _sets_of_copies([table.codes(name)[rows] for name in columns])
    if sets is None:
        return None
    cluster = np.full(table.n_rows, -1)
    cluster[rows] = sets
    message = (
        f"and every feature repeat in copied rows: the {len(rows):,} rows are copies of "
        f"{sets.max() + 1:,}, and each set of copies counts as one cluster. {_INDEPENDENT}"
    )
    return Dependence(Finding(columns[0], "copied-rows", message), "set of copies", cluster)


def _times(table: Table, name: str, kind: str) -> Floats | None:
    """Return each row's place in time, if the column is a date or counts the periods of a series."""
    column = table.column(name)
    values = table.values(name)
    if kind != "date":
        counts_periods = named_like_counter_of_time(name) and column.levels is None
        return values if counts_periods and np.mean(np.diff(values) == 1) > 0.9 else None
    if column.temporal or column.levels is None:
        return values
    try:
        days = [re.sub(r"[ T]\d\d?:.*", "", level) for level in column.levels]
        places, _ = written_dates(name, days)
    except AlescoreError:  # the day and the month cannot be told apart
        return None
    if places is None:
        return None
    return np.asarray(np.append(places, np.nan)[np.nan_to_num(values, nan=-1).astype(int)])


def _residuals(features: Table, sample: AuditedGroup) -> Floats:
    """Return the target's residuals from a linear regression on the features."""
    observed = sample.score if sample.positive is None else sample.positive * 1.0
    assert observed is not None
    columns = [np.ones(len(observed))]
    for name in features.names[: min(_MOST_COLUMNS, len(observed) // 4)]:
        values = pd.Series(features.values(name, sample.rows))
        if np.isfinite(spread := values.std()) and spread > 0:
            columns.append(((values - values.mean()) / spread).fillna(0).to_numpy())
    design = np.column_stack(columns)
    coefficients = np.linalg.lstsq(design.T @ design, design.T @ observed)[0]
    return np.asarray(observed - design @ coefficients)


def _autocorrelation(date: Ints, residuals: Floats) -> float | None:
    """Return the lag-1 autocorrelation of the dates' residuals, or None if they seem independent."""
    n_dates = date.max() + 1
    if n_dates < _LEAST_DATES or residuals.std() < 1e-9:
        return None
    standardised = np.bincount(date, residuals) / np.sqrt(np.bincount(date))
    correlation = float(standardised[1:] @ standardised[:-1] / (standardised @ standardised))
    if correlation * np.sqrt(n_dates) > _AUTOCORRELATED:
        return correlation
    return 0.0 if _p_alike(date, residuals) < _SIGNIFICANT else None


def _series_in_time(
    name: str, times: Floats, features: Table, samples: Sequence[AuditedGroup]
) -> Dependence | None:
    """Return blocks of time as clusters, if the residuals are correlated in the order of a date."""
    dates = [np.unique(times[sample.rows], return_inverse=True)[1] for sample in samples]
    correlations = [
        _autocorrelation(date, _residuals(features, sample))
        for date, sample in zip(dates, samples, strict=True)
    ]
    found = [correlation for correlation in correlations if correlation is not None]
    if 2 * len(found) < len(samples):
        return None
    correlation = float(np.mean(found))
    length = max(_BLOCK_LENGTH / (1 - correlation) if correlation else 1, 1)
    diagnosis = f"orders rows whose residuals are correlated in time (lag 1: {correlation:.2f})"

    # Groups that cover the same dates share their blocks, which keeps their covariance.
    rows = np.concatenate([sample.rows for sample in samples])
    date = np.unique(times[rows], return_inverse=True)[1]
    n_dates = date.max() + 1
    n_blocks = min(int(n_dates / length), _MOST_BLOCKS * len(samples))
    block = np.full(len(times), -1)
    block[rows] = date * n_blocks // n_dates
    if max(len(np.unique(block[sample.rows])) for sample in samples) < _LEAST_BLOCKS:
        message = (
            f"{diagnosis}, and the series is too short for an honest interval. Study the changes from "
            f"one period to the next instead. {_INDEPENDENT}"
        )
        return Dependence(Finding(name, "short-series", message))
    message = f"{diagnosis}, so {n_blocks} blocks of time are the clusters. {_INDEPENDENT}"
    return Dependence(Finding(name, "time-series", message), f"block of {name}", block)


def _panel(
    table: Table, units: Sequence[str], times: Floats, rows: Ints, *, time: str, target: str
) -> Dependence | None:
    """Return the column whose values are each seen once at each of several times, if there is one."""
    period = pd.factorize(times[rows])[0]
    for name in units:
        unit = table.codes(name)[rows]
        n_units = len(np.unique(unit))
        is_full = n_units * (period.max() + 1) <= 2 * len(rows)
        if (
            _LEAST_UNITS <= n_units <= len(rows) / 2
            and is_full
            and _row_numbers([unit, period]).max() + 1 == len(rows)
            and _p_alike(unit, table.values(target, rows)) < _SIGNIFICANT
        ):
            message = f"and {time!r} make a panel, so each {name} is a cluster. {_INDEPENDENT}"
            return Dependence(Finding(name, "panel", message), name)
    return None


def dependence_in(
    table: Table,
    features: Table,
    *,
    target: str,
    spare: Sequence[str],
    samples: Sequence[AuditedGroup],
    expanded: bool,
) -> Dependence | None:
    """Return what ties the rows together, if anything does.

    Parameters
    ----------
    table : Table
        Every column, as it was given.
    features : Table
        The study's features.
    spare : names
        The columns that are neither features nor part of the design.
    expanded : bool
        Whether the rows come from a table of frequencies.
    """
    rows = np.concatenate([sample.rows for sample in samples])
    kinds = {}
    for name in spare:
        try:
            kinds[name] = column_kind(table, name, samples)
        except AlescoreError:  # a column that nobody uses may hold anything
            continue
    measured = [target, *features.columns_read]
    # Text with many levels may be a unit's name, or merely an answer that many people gave.
    identifiers = [
        name
        for name, kind in kinds.items()
        if kind == "id" or (kind == "text" and named_like_id(name))
    ]
    if found := _repeated_identifier(table, identifiers, measured, rows):
        return found
    others = [name for name, kind in kinds.items() if kind != "id"]
    if not expanded and (found := _copied_rows(table, [*measured, *others], rows)):
        return found
    columns = list(dict.fromkeys([*kinds, *features.columns_read]))
    for name in columns:
        times = _times(table, name, kinds.get(name, "numeric"))
        periods = (
            table.values(name) if times is None and named_like_counter_of_time(name) else times
        )
        if periods is not None and (
            found := _panel(
                table, [n for n in columns if n != name], periods, rows, time=name, target=target
            )
        ):
            return found
        if times is not None and (found := _series_in_time(name, times, features, samples)):
            return found
    return None
