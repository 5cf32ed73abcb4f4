"""A table of features over a table of columns, so that every replacement makes a row that could exist."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from alescore.base.arrays import Bools, Floats, Frame, Ints
from alescore.base.checking import names
from alescore.base.coverage import Apart
from alescore.data.table import Column, Edits, Rows, Table
from alescore.grid.links import NO_LEVEL, Links, as_stored


class LinkedTable(Table):
    """A one-hot set is one feature, a derived column is none, and special codes read as missing."""

    def __init__(
        self, source: Table, links: Links, columns: Sequence[str], *, coded: bool = False
    ) -> None:
        """Link the columns of the source. `columns` are those that the model takes."""
        super().__init__(source.container, names(r for c in columns for r in links.roots(c)))
        self._source = source
        self.links = links
        self._columns = tuple(columns)
        self._coded = coded

    def _members(self, name: str) -> tuple[str, ...]:
        return self.links.sets.get(name, ())

    def column(self, name: str) -> Column:
        if members := self._members(name):
            return Column(name, tuple(sorted([NO_LEVEL, *members])))
        return self._source.column(name)

    def as_given(self, name: str, rows: Rows = slice(None)) -> Floats:
        if not (members := self._members(name)):
            return self._source.values(name, rows)
        dummies = np.array([self._source.numbers(member, "`one_hot`", rows) for member in members])
        *codes, none = self.column(name).stored([*members, NO_LEVEL])
        ones = dummies == 1
        return np.asarray(
            np.where(ones.any(axis=0), np.array(codes) @ ones, none + dummies.sum(axis=0))
        )

    def values(self, name: str, rows: Rows = slice(None)) -> Floats:
        values = self.as_given(name, rows)
        if off := (*self.links.special.get(name, ()), *self.links.inapplicable.get(name, ())):
            return np.where(np.isin(values, self.column(name).stored(off)), np.nan, values)
        return values

    def unknown(self, name: str) -> Bools:
        given = self.as_given(name)
        coded = np.isin(given, self.column(name).stored(self.links.special.get(name, ())))
        return coded if name in self.links.not_asked else coded | np.isnan(given)

    @cached_property
    def inputs(self) -> Table:
        if not self._coded:
            return self._source.select(self._columns)
        # The presets read a one-hot set as they would one column of its levels.
        kept = names(
            c if c in self.links.derived else self.links.roots(c)[0] for c in self._columns
        )
        return Table.of_codes(
            [self.column(name) for name in kept], [self.as_given(name) for name in kept]
        )

    @property
    def columns_read(self) -> tuple[str, ...]:
        return self._source.names

    @property
    def owners(self) -> Ints | None:
        roots = [self.links.roots(name) for name in self.inputs.names]
        if any(len(own) != 1 for own in roots) or any(
            d.opaque for d in self.links.derived.values()
        ):
            return None
        return np.array([self.position(own[0]) for own in roots])

    def _spread(self, rows: Ints, edits: Edits) -> dict[int, tuple[Ints, Floats]]:
        """Return edits of features as edits of the source's columns."""
        source = self._source
        spread = {}
        for j, (positions, values) in edits.items():
            name = self.names[j]
            for member in (members := self._members(name)):
                ones = np.where(
                    np.isnan(values), np.nan, values == self.column(name).stored([member])
                )
                spread[source.position(member)] = positions, as_stored(source.column(member), ones)
            if not members:
                spread[source.position(name)] = positions, values
        for derived in self.links.derived.values():
            moving = [
                positions
                for j, (positions, _) in spread.items()
                if derived.opaque or source.names[j] in derived.parents
            ]
            if moving:
                positions = np.unique(np.concatenate(moving))
                values = derived.values(source, rows, spread)[positions]
                spread[source.position(derived.name)] = positions, values
        return spread

    def frame(self, rows: Ints, edits: Edits | None = None) -> Frame:
        named = {self._source.names[j]: edit for j, edit in self._spread(rows, edits or {}).items()}
        if self._coded:
            named |= {self.names[j]: edit for j, edit in (edits or {}).items()}
        inputs = self.inputs
        return inputs.frame(
            rows, {inputs.position(n): e for n, e in named.items() if n in inputs.names}
        )

    def over(self, source: Table) -> "LinkedTable":
        source = source.select(self._source.names)
        return LinkedTable(source, self.links, self._columns, coded=self._coded)

    def take(self, rows: Ints, edits: Edits | None = None) -> Table:
        return self.over(self._source.take(rows, self._spread(rows, edits or {})))

    def coded(self) -> Table:
        return LinkedTable(self._source, self.links, self._columns, coded=True)

    def select(self, names: Sequence[str]) -> Table:
        kept = [column for column in self._columns if set(self.links.roots(column)) <= set(names)]
        return linked(self._source, self.links, kept)

    def digest(self, *extra: Floats | None) -> str:
        return self.inputs.digest(*extra)


def linked(source: Table, links: Links, columns: Sequence[str]) -> Table:
    """Return the features behind the columns that a model takes. With no link, they are those columns."""
    needed = list(columns)
    for derived in reversed(list(links.derived.values())):
        if derived.name in needed:
            needed += source.names if derived.opaque else derived.parents
    roots = {root for column in columns for root in links.roots(column)}
    sets = {name: members for name, members in links.sets.items() if name in roots}
    needed += [member for members in sets.values() for member in members]
    used = replace(
        links, sets=sets, derived={n: d for n, d in links.derived.items() if n in needed}
    )
    if not (used.sets or used.derived or used.special or used.inapplicable or used.not_asked):
        return source.select(columns)
    return LinkedTable(source.select([n for n in source.names if n in needed]), used, columns)


def over(table: Table, source: Table) -> Table:
    """Return the same features, in other rows."""
    return table.over(source) if isinstance(table, LinkedTable) else source.select(table.names)


def present_features(table: Table, rows: Ints) -> list[str]:
    """Return the features that some of these rows have."""
    # The first few rows settle it for most features.
    parts = (rows[:50], rows)
    return [
        name
        for name in table.names
        if any(not np.isnan(table.as_given(name, part)).all() for part in parts)
    ]


def apart_in(
    table: Table, name: str, rows: Rows = slice(None), weights: Floats | None = None
) -> tuple[Apart, ...]:
    """Return the rows that lack the feature, and those that hold each of its special codes.

    `weights` has an entry for each of these rows.
    """
    values = table.as_given(name, rows)
    codes = table.links.special.get(name, ()) if isinstance(table, LinkedTable) else ()
    holding = [np.isnan(values), *(values == code for code in table.column(name).stored(codes))]
    apart = []
    for code, held in zip([None, *codes], holding, strict=True):
        n_rows = int(np.count_nonzero(held))
        share = float(np.average(held, weights=weights)) if n_rows else 0.0
        apart.append(Apart(code, n_rows, share))
    return tuple(apart)


def with_inputs(table: Table, columns: Sequence[str]) -> Table:
    """Return the table for a model that takes only these columns, in this order."""
    if isinstance(table, LinkedTable):
        return linked(table._source, table.links, columns)
    return table.select(columns)


def with_category_dtypes(table: Table) -> Table:
    """Return text as categories, which is how a booster knows it for levels."""
    source = table._source if isinstance(table, LinkedTable) else table
    frame = source.frame(np.arange(source.n_rows))
    text = [label for label, dtype in frame.dtypes.items() if dtype.kind == "O"]
    return over(table, Table.of(frame.astype(dict.fromkeys(text, "category"))))
