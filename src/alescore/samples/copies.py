"""Plausible values and imputations: the copies of the data that Rubin's rules combine."""

from dataclasses import dataclass

import numpy as np

from alescore.base.arrays import Ints
from alescore.base.design import Design
from alescore.base.errors import AlescoreError, listing
from alescore.data.checks.kinds import named_like_id
from alescore.data.grouping import groups_of
from alescore.data.table import Table


@dataclass(frozen=True)
class Copies:
    rows: tuple[Ints, ...]  # of each copy, with the same person at the same position in each
    targets: tuple[str, ...]  # each copy's column
    person: Ints  # of each of the table's rows; -1 outside every copy
    notes: tuple[str, ...] = ()
    identifier: str | None = None

    def __len__(self) -> int:
        return len(self.rows)


def _lacks_more(table: Table, rows: Ints, others: Ints) -> bool:
    """Tell whether some column is missing more often in these rows. Another may be so in the others."""
    missing = (np.isnan(table.values(name)) for name in table.names)
    return any(is_missing[rows].sum() > is_missing[others].sum() for is_missing in missing)


def _matched(table: Table, copies: list[Ints]) -> tuple[list[Ints], str | None]:
    """Return each copy's rows in one order, with the identifier that matched them if there is one.

    They are matched by a column that names each row once, or else by an order that all agree on.
    """
    untouched = []
    for name in sorted(table.names, key=lambda name: not named_like_id(name)):
        codes = [table.codes(name)[rows] for rows in copies]
        if np.ptp(codes[0]) and all(
            np.array_equal(np.sort(own), np.sort(codes[0])) for own in codes
        ):
            if len(np.unique(codes[0])) == len(codes[0]):
                ordered = [rows[np.argsort(own)] for rows, own in zip(copies, codes, strict=True)]
                return ordered, name if named_like_id(name) else None
            untouched.append(all(np.array_equal(own, codes[0]) for own in codes))
    # One column can keep its tallies by chance while its imputed values move.
    if 2 * sum(untouched) <= len(untouched):
        raise AlescoreError(
            "The imputations' rows cannot be matched: they are not in one order, and no column names "
            "each row. Add an ID column."
        )
    return copies, None


def _imputed(table: Table, name: str, target: str) -> Copies:
    """Return the imputed copies that the column `name` numbers."""
    if np.isnan(table.values(name)).any():
        raise AlescoreError(
            f"{name!r} is missing in some rows. Every row must belong to an imputation."
        )
    found = {str(group): rows for group, rows in groups_of(table, [name], {})}
    notes = []
    others = [rows for label, rows in found.items() if label != "0"]
    if "0" in found and others and _lacks_more(table, found["0"], others[0]):
        del found["0"]
        notes.append(f"{name} 0 is the unimputed data, and is left out.")
    if len(found) < 2:
        raise AlescoreError(f"{name!r} holds one imputation, and Rubin's rules need two or more.")
    if len({len(rows) for rows in found.values()}) > 1:
        sizes = listing((f"{label}: {len(rows):,}" for label, rows in found.items()), 6)
        raise AlescoreError(
            f"The imputations have different numbers of rows ({sizes}). Each must hold every row."
        )
    copies, identifier = _matched(table, list(found.values()))
    person = np.full(table.n_rows, -1)
    for rows in copies:
        person[rows] = np.arange(len(rows))
    return Copies(
        rows=tuple(copies),
        targets=(target,) * len(copies),
        person=person,
        notes=tuple(notes),
        identifier=identifier,
    )


def rows_of_whole_copies(table: Table, name: str) -> Ints | None:
    """Return the rows that make every imputation whole, if the table is in Stata's mlong style.

    There copy 0 has every row, and the other copies have only the rows that were incomplete. The
    result has two rows: a row of the table, and the row from which it takes its imputation's number.
    """
    copies = {str(group): rows for group, rows in groups_of(table, [name], {})}
    original = copies.pop("0", None)
    if original is None or not copies or min(map(len, copies.values())) >= len(original):
        return None
    first = next(iter(copies.values()))
    for identifier in sorted(filter(named_like_id, table.names), key=lambda one: one != "_mi_id"):
        codes = table.codes(identifier)
        if len(np.unique(codes[original])) == len(original):
            complete = original[~np.isin(codes[original], codes[first])]
            break
    else:
        imputed = [n for n in table.names if not np.isnan(table.values(n, first)).any()]
        complete = original[~np.isnan([table.values(n, original) for n in imputed]).any(axis=0)]
    if len(complete) + len(first) != len(original):
        raise AlescoreError(
            f"The copies in {name!r} hold only some rows, as in Stata's mlong style, but the complete "
            "rows cannot be told. Keep the column _mi_id, or run `mi convert flong` in Stata."
        )
    parts = [np.append(complete, rows) for rows in copies.values()]
    numbers = [np.full(len(original), rows[0]) for rows in copies.values()]
    return np.array([np.concatenate(parts), np.concatenate(numbers)])


def copies_of(table: Table, design: Design) -> Copies:
    if not design.target:
        raise AlescoreError("Name the outcome's column in `target`.")
    if design.imputation is None:
        everyone = np.arange(table.n_rows)
        return Copies((everyone,) * len(design.target), design.target, everyone)
    if len(design.target) > 1:
        raise AlescoreError(
            "Plausible values (several `target` columns) cannot go with `imputation`. Give each "
            "imputation its own plausible value, in one column."
        )
    return _imputed(table, design.imputation, design.target[0])
