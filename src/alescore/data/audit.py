"""The audit: what a table holds, and what in it would mislead a study."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from alescore.ale.scores import auc
from alescore.ale.tally import Tally, tally
from alescore.core.arrays import Bools, Floats, Ints
from alescore.core.errors import listing
from alescore.core.text import short_number
from alescore.data import checks
from alescore.data.checks import Finding
from alescore.data.redundancy import redundancies
from alescore.data.table import Column, Table

_UNFIT = {"id": "an identifier", "date": "a date", "text": "free text"}
_LEAK_AUC = 0.99
_LEAK_CLASS_ROWS = 20  # in each class, for one group alone to prove a leak
_SCALE_RATIO = 5.0


class Sample(NamedTuple):
    """One group's rows, and their classes if there is a target."""

    name: str
    rows: Ints
    positive: Bools | None = None


@dataclass(frozen=True)
class Profile:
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
        The IDs, dates and free text that a study does not use unasked.
    """

    _profiles: tuple[Profile, ...]
    _findings: tuple[Finding, ...]
    left_out: tuple[str, ...]

    def columns(self) -> pd.DataFrame:
        """Each column's kind, missing share, number of distinct values and range."""
        return pd.DataFrame(map(vars, self._profiles), columns=list(Profile.__annotations__))

    def findings(self) -> pd.DataFrame:
        """What deserves a look: the column, the check and a message."""
        return pd.DataFrame(map(vars, self._findings), columns=list(Finding.__annotations__))

    def __repr__(self) -> str:
        return "\n".join([self.columns().to_string(index=False), *(f.text for f in self._findings)])


def audit_table(
    table: Table,
    features: Sequence[str],
    samples: Sequence[Sample],
    *,
    keep: Collection[str] = (),
    levelled: Collection[str] = (),
) -> Audit:
    """`keep` are used whatever they look like; `levelled` are already declared categorical."""
    rows = np.concatenate([sample.rows for sample in samples])
    largest = max(samples, key=lambda sample: len(sample.rows)).rows
    profiles, findings, left_out, usable = [], [], [], []
    for name in features:
        column, counted = table.column(name), tally(table.values(name, rows))
        kind = checks.kind_of(column, counted, tally(table.values(name, largest)))
        # The range of an identifier would put two real ones in a report.
        ranged = column.levels is None and len(counted) and kind != "id"
        low, high = counted.values[[0, -1]] if ranged else (np.nan, np.nan)
        profiles.append(Profile(name, kind, counted.n_missing / len(rows), len(counted), low, high))
        if kind in _UNFIT:
            left_out += [name] * (name not in keep)
            fate = (
                "is used, as you asked"
                if name in keep
                else "is left out; name it in `features` to use it"
            )
            findings.append(Finding(name, kind, f"looks like {_UNFIT[kind]} and {fate}."))
        elif len(counted) > 1:
            usable.append(name)
            numeric = kind == "numeric" and name not in levelled
            findings += _own_findings(column, counted, numeric=numeric)
            if 2 * counted.n_missing > len(rows):
                share = f"{counted.n_missing / len(rows):.0%}"
                findings.append(
                    Finding(name, "mostly-missing", f"is missing in {share} of the rows.")
                )
            findings += _leak(name, table, samples, numeric=numeric)
        if kind not in _UNFIT and len(samples) > 1 and len(counted):
            findings += _drift(
                column, table, samples, numeric=kind == "numeric" and name not in levelled
            )
    findings += redundancies(table, usable, rows)
    return Audit(tuple(profiles), tuple(findings), tuple(left_out))


def _own_findings(column: Column, rows: Tally, *, numeric: bool) -> list[Finding]:
    if not numeric:
        return checks.rare_levels(column, rows)
    infinite = [Finding(column.name, "infinity", "holds infinity. Make it missing.")] * bool(
        np.isinf(rows.values).any()
    )
    return (
        infinite
        + checks.stray_values(column.name, rows)
        + checks.likely_categories(column.name, rows)
    )


class _Separation(NamedTuple):
    """In one group, how far from a half the AUC is: of merely having the feature, and of its value."""

    by_presence: float
    by_value: float
    n_rows: int  # that have a value, if they hold both classes


def _separation(values: Floats, positive: Bools, *, numeric: bool) -> _Separation:
    present = ~np.isnan(values)
    by_presence = abs(auc(present * 1.0, positive, np.ones(len(values))) - 0.5)
    values, positive = values[present], positive[present]
    if not numeric:
        level = np.unique(values, return_inverse=True)[1]
        values = (np.bincount(level, positive) / np.bincount(level))[level]
    by_value = abs(auc(values, positive, np.ones(len(values))) - 0.5)
    return _Separation(by_presence, *((by_value, len(values)) if np.isfinite(by_value) else (0, 0)))


def _power(groups: Sequence[_Separation]) -> float:
    """The mean AUC within groups, of the feature or of merely having it, whichever is greater."""
    if not groups:
        return 0.5
    by_presence, by_value, sizes = np.transpose(groups)
    of_value = np.average(by_value, weights=sizes) if sizes.sum() >= 20 else 0.0
    return float(0.5 + max(np.nan_to_num(by_presence).mean(), of_value))


def _leak(name: str, table: Table, samples: Sequence[Sample], *, numeric: bool) -> list[Finding]:
    """A leak in one group alone is the worse kind: it fakes a change in every other feature."""
    groups = [
        (group, positive, _separation(table.values(name, rows), positive, numeric=numeric))
        for group, rows, positive in samples
        if positive is not None
    ]
    power, where = _power([found for *_, found in groups]), ""
    if power < _LEAK_AUC and len(samples) > 1:
        own = {
            group: _power([found])
            for group, positive, found in groups
            if np.bincount(positive, minlength=2).min() >= _LEAK_CLASS_ROWS
        }
        power = max(own.values(), default=power)
        where = f" in {listing((group for group in own if own[group] >= _LEAK_AUC), 6)}"
    message = (
        f"alone gives away the target{where} (AUC {power:.3f}). If it is made from the target, "
        "leave it out with `exclude`."
    )
    return [Finding(name, "leak", message)] * (power >= _LEAK_AUC)


def _drift(
    column: Column, table: Table, samples: Sequence[Sample], *, numeric: bool
) -> Iterator[Finding]:
    name = column.name
    groups = {sample.name: tally(table.values(name, sample.rows)) for sample in samples}
    if absent := [group for group, rows in groups.items() if not len(rows)]:
        yield Finding(name, "absent-in-groups", f"is wholly missing in {listing(absent, 6)}.")
    groups = {group: rows for group, rows in groups.items() if len(rows)}
    if not numeric:
        pooled = np.unique(np.concatenate([rows.values for rows in groups.values()]))
        # A level expected in a handful of rows may be absent by chance.
        share = np.max(
            [
                np.bincount(np.searchsorted(pooled, r.values), r.counts, len(pooled))
                / r.counts.sum()
                for r in groups.values()
            ],
            axis=0,
        )
        lacked = [
            ~np.isin(pooled, r.values) & (share * r.counts.sum() >= 20) for r in groups.values()
        ]
        if (uneven := np.any(lacked, axis=0)).any():
            levels = listing(column.texts(pooled[uneven]), 6)
            yield Finding(
                name, "levels-differ", f"has levels that only some groups have: {levels}."
            )
        return
    widths = {
        group: float(np.ptp(rows.quantiles([0.1, 0.9])))
        for group, rows in groups.items()
        if np.isfinite(rows.values).all()
    }
    if widths := {group: width for group, width in widths.items() if width > 0}:
        narrow, wide = min(widths, key=widths.__getitem__), max(widths, key=widths.__getitem__)
        if widths[wide] > _SCALE_RATIO * widths[narrow]:
            times = short_number(round(widths[wide] / widths[narrow]))
            yield Finding(
                name,
                "scale-differs",
                f"spreads {times} times wider in {wide} than in {narrow}. Did its unit change?",
            )
