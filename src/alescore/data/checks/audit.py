"""The audit: what a table holds, and what in it would mislead a study."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alescore.ale.edges import range_to_show
from alescore.ale.tally import tally
from alescore.data.checks.drift import drift_findings
from alescore.data.checks.findings import Finding
from alescore.data.checks.kinds import kind_of
from alescore.data.checks.leaks import AuditedGroup, formula_findings, leak_findings
from alescore.data.checks.redundancy import redundancies
from alescore.data.checks.values import level_findings, number_findings
from alescore.data.table import Table

_LEAST_CELLS = 4  # of `min_cell` rows, behind a number
_UNFIT = {"id": "an identifier", "date": "a date", "text": "free text"}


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
