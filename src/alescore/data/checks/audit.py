"""The audit of a table's features: each alone, from group to group, and beside the others."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alescore.ale.edges import range_to_show
from alescore.ale.tally import Tally, pool, tally
from alescore.base.arrays import Floats, Ints
from alescore.base.errors import listing
from alescore.data.checks.findings import Finding
from alescore.data.checks.kinds import kind_of
from alescore.data.checks.leaks import AuditedGroup, formula_findings, leak_findings
from alescore.data.checks.values import level_findings, number_findings
from alescore.data.table import Column, Table

_SCALE_RATIO = 5.0
_ROWS_EXPECTED = 20  # a level that is expected in fewer may be absent by chance

_DUPLICATE_CORRELATION = 0.98
_MOST_ROWS = 20_000
_LEAST_ROWS = 500

_LEAST_PAIRS = 20
_WORK = 10**9  # the work grows with the features' square

_LEAST_CELLS = 4  # of `min_cell` rows, behind a number
_UNFIT = {"id": "an identifier", "date": "a date", "text": "free text"}


def _uneven_levels(column: Column, groups: Mapping[str, Tally], min_cell: int) -> Iterator[Finding]:
    levels = pool(list(groups.values())).values
    counts = np.zeros((len(groups), len(levels)))
    for own, rows in zip(counts, groups.values(), strict=True):
        own[np.searchsorted(levels, rows.values)] = rows.counts
    sizes = counts.sum(axis=1, keepdims=True)
    expected = sizes * (counts / sizes).max(axis=0)
    uneven = ((counts == 0) & (expected >= _ROWS_EXPECTED)).any(axis=0)
    uneven &= counts.sum(axis=0) >= min_cell
    if uneven.any():
        named = listing(column.texts(levels[uneven]), 6)
        yield Finding(
            column.name, "levels-differ", f"has levels that only some groups have: {named}."
        )


def _changed_unit(name: str, groups: Mapping[str, Tally]) -> Iterator[Finding]:
    widths = {}
    for group, rows in groups.items():
        if np.isfinite(rows.values).all() and (width := np.ptp(rows.quantiles([0.1, 0.9]))):
            widths[group] = float(width)
    if not widths:
        return
    narrow = min(widths, key=widths.__getitem__)
    wide = max(widths, key=widths.__getitem__)
    if widths[wide] > _SCALE_RATIO * widths[narrow]:
        message = (
            f"spreads {widths[wide] / widths[narrow]:,.0f} times wider in {wide} than in {narrow}, so "
            "its unit may have changed. If it has, rescale it before you read its effects."
        )
        yield Finding(name, "scale-differs", message)


def drift_findings(
    column: Column, groups: Mapping[str, Tally], *, numeric: bool, min_cell: int
) -> Iterator[Finding]:
    """Yield the findings on a column's values in each of the named groups."""
    present = {group: rows for group, rows in groups.items() if len(rows)}
    if len(groups) < 2 or not present:
        return
    if absent := [group for group in groups if group not in present]:
        yield Finding(
            column.name, "absent-in-groups", f"is wholly missing in {listing(absent, 6)}."
        )
    if numeric:
        yield from _changed_unit(column.name, present)
    else:
        yield from _uneven_levels(column, present, min_cell)


def redundancies(table: Table, features: Sequence[str], rows: Ints) -> list[Finding]:
    most = int(np.clip(_WORK // (len(features) ** 2 + 1), _LEAST_ROWS, _MOST_ROWS))
    rows = rows[:: len(rows) // most + 1]
    return list(_near_duplicates(table, features, rows))


def _near_duplicates(table: Table, features: Sequence[str], rows: Ints) -> Iterator[Finding]:
    """Rank correlation for numbers and pairs of values; the same partition for other levels."""
    ranked: dict[str, Floats] = {}
    partitions: dict[bytes, str] = {}
    for name in features:
        values = table.values(name, rows)
        levels = table.column(name).levels
        if levels is None or len(levels) == 2:
            ranked[name] = pd.Series(values).rank().to_numpy()
        if levels is not None or len(tally(values)) <= 20:
            twin = partitions.setdefault(pd.factorize(values)[0].tobytes(), name)
            if twin != name and not (twin in ranked and name in ranked):
                yield Finding(name, "duplicate", f"is a recoding of {twin!r}. Keep one of them.")
    ranks = pd.DataFrame(ranked)
    if len(ranks) < _LEAST_PAIRS or len(ranked) < 2 or ranks.isna().any(axis=None):
        correlation = ranks.corr(min_periods=_LEAST_PAIRS).abs().to_numpy()
    else:  # many times faster than pandas, which looks for the rows that each pair shares
        with np.errstate(invalid="ignore", divide="ignore"):
            correlation = np.abs(np.corrcoef(ranks.to_numpy(), rowvar=False))
    order = list(ranked)
    for j, name in enumerate(order):
        earlier = np.nan_to_num(correlation[j, :j])
        if j and earlier.max() >= _DUPLICATE_CORRELATION:
            message = (
                f"nearly duplicates {order[int(earlier.argmax())]!r} (rank correlation "
                f"{earlier.max():.3f}), so a model may split one effect between them."
            )
            yield Finding(name, "duplicate", message)


@dataclass(frozen=True)
class Profile:
    """One column in brief."""

    column: str
    kind: str
    missing: float  # share of the rows
    distinct: int
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Audit:
    """What a table holds, and what in it would mislead. Made by `audit`, and before every study.

    Attributes
    ----------
    left_out : tuple of str
        The columns that a study does not use unasked, such as IDs, dates and free text.
    """

    _profiles: tuple[Profile, ...]
    _findings: tuple[Finding, ...]
    left_out: tuple[str, ...]

    def columns(self) -> pd.DataFrame:
        """Return each column's kind, missing share, number of distinct values and range."""
        return pd.DataFrame(map(vars, self._profiles), columns=list(Profile.__annotations__))

    def findings(self) -> pd.DataFrame:
        """Return what deserves a look: the column, the check, a message, and what a study does about it."""
        rows = [(f.column, f.check, f.message, f.action) for f in self._findings]
        return pd.DataFrame(rows, columns=["column", "check", "message", "action"])

    def __repr__(self) -> str:
        return "\n".join([self.columns().to_string(index=False), *(f.text for f in self._findings)])


def column_kind(table: Table, name: str, samples: Sequence[AuditedGroup]) -> str:
    """Return a column's kind, as `kind_of` names them, in the rows that are used."""
    rows = np.concatenate([sample.rows for sample in samples])
    largest = max((sample.rows for sample in samples), key=len)
    values = table.values(name)
    used = tally(values[rows])
    return kind_of(table, name, used, used if len(samples) == 1 else tally(values[largest]))


def audit_table(
    table: Table,
    samples: Sequence[AuditedGroup],
    *,
    named: Collection[str] = (),
    levelled: Collection[str] = (),
    min_cell: int = 1,
) -> Audit:
    """Return the audit of each of a table's columns as a feature.

    Parameters
    ----------
    named : names
        The caller's `features`, which are used whatever they look like.
    levelled : names
        The columns that the caller has declared categorical.
    min_cell : int
        No message shows a value or a level that fewer rows hold.
    """
    rows = np.concatenate([sample.rows for sample in samples])
    profiles = []
    findings: list[Finding] = []
    left_out = []
    usable = []
    for name in table.names:
        column = table.column(name)
        counted = tally(table.values(name, rows))
        kind = column_kind(table, name, samples)
        missing_share = counted.n_missing / len(rows)
        low = np.nan
        high = np.nan
        # The edges of so few rows' curve would be their own values.
        is_rare = kind == "numeric" and counted.n_rows < min(_LEAST_CELLS * min_cell, len(rows) / 2)
        if column.levels is None and len(counted) and kind != "id" and not is_rare:
            low, high = range_to_show(counted, min_cell)
        profiles.append(
            Profile(
                column=name,
                kind=kind,
                missing=missing_share,
                distinct=len(counted),
                low=low,
                high=high,
            )
        )

        if is_rare and min_cell > 1:
            message = f"has a value in only {counted.n_rows} rows, and is left out to protect them."
            findings.append(Finding(name, "small-cells", f"{message} To use it, lower `min_cell`."))
            left_out.append(name)
            continue
        if kind in _UNFIT:
            wanted = name in named or name in levelled
            fate = (
                "is used, as you asked"
                if wanted
                else "is left out; name it in `features` to use it"
            )
            message = f"looks like {_UNFIT[kind]} and {fate}."
            findings.append(Finding(name, kind, message, overruled=wanted))
            if not wanted:
                left_out.append(name)
            continue

        numeric = kind == "numeric" and name not in levelled
        if len(counted) > 1:
            usable.append(name)
            if numeric:
                findings += number_findings(name, counted, min_cell)
            else:
                findings += level_findings(column, counted, min_cell)
            if missing_share > 0.5:
                message = f"is missing in {missing_share:.0%} of the rows."
                findings.append(Finding(name, "mostly-missing", message))
            findings += leak_findings(table, name, samples, numeric=numeric, named=name in named)
        if len(samples) > 1:
            groups = {sample.name: tally(table.values(name, sample.rows)) for sample in samples}
            findings += drift_findings(column, groups, numeric=numeric, min_cell=min_cell)
    numbers = [
        name for name in usable if table.column(name).levels is None and name not in levelled
    ]
    if not any(finding.check == "leak" for finding in findings):
        findings += formula_findings(table, numbers, samples, named=named)
    findings += redundancies(table, usable, rows)
    return Audit(tuple(profiles), tuple(findings), tuple(left_out))
