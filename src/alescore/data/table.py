"""A table whose every column reads as floats: numbers as they are, levels as their codes."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alescore.base.arrays import Bools, Floats, Frame, Ints, Vector
from alescore.base.checking import several
from alescore.base.errors import AlescoreError, listing, unknown
from alescore.base.text import as_number, as_text
from alescore.data.containers import ArrayContainer, ColumnsContainer, Container, container_of

# By column: positions in a new frame, and the values (numbers or codes) to put there.
Edits = Mapping[int, tuple[Ints, Floats]]
Rows = Ints | slice

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"}


@dataclass(frozen=True)
class Column:
    name: str
    levels: tuple[str, ...] | None = None  # those with rows, in their order; None for numbers
    ordered: bool = False
    temporal: bool = False
    single: bool = False  # float32, whose 0.1 is not the 0.1 that a caller types

    def texts(self, values: Floats) -> tuple[str, ...]:
        if self.levels is None:
            shown = values.astype(np.float32).astype(str).astype(float) if self.single else values
            return tuple(as_text(value) for value in shown)
        return tuple(self.levels[int(code)] for code in values)

    def stored(self, texts: Sequence[str]) -> Floats:
        """Return the values that stand for these levels; NaN for one that the column lacks."""
        if self.levels is None:
            numbers = np.array([as_number(text) for text in texts], dtype=float)
            return numbers.astype(np.float32).astype(float) if self.single else numbers
        codes = {level: code for code, level in enumerate(self.levels)}
        return np.array([codes.get(text, np.nan) for text in texts], dtype=float)


@dataclass(frozen=True)
class _Reading:
    column: Column
    array: Vector  # numbers, or codes with -1 for missing
    donors: Ints | None = None  # for each code, and last for missing, a row that holds it


def _read(name: str, array: Vector) -> _Reading:
    """Return a column's description, with its numbers or the codes of its levels."""
    dtype = array.dtype
    categorical = isinstance(dtype, pd.CategoricalDtype)
    inferred = pd.api.types.infer_dtype(array, skipna=True) if dtype == "O" else None
    if dtype.kind in "iuf" and not categorical:
        return _Reading(
            Column(name, single=getattr(dtype, "numpy_dtype", dtype) == np.float32), array
        )
    if inferred in _NUMBERS:
        return _Reading(Column(name), np.where(pd.isna(array), np.nan, array).astype(float))
    try:
        codes, uniques = pd.factorize(array, sort=True)
    except TypeError as error:
        raise AlescoreError(
            f"Column {name!r} holds values that are neither numbers nor levels ({error}). "
            "Convert it, or leave it out."
        ) from error
    levels = tuple(as_text(value) for value in pd.Index(uniques))
    ordered = categorical and bool(dtype.ordered)
    if categorical and not ordered:
        # The order in which a dtype lists unordered categories must not flip a sign.
        rank, _ = pd.factorize(np.asarray(uniques, dtype=object), sort=True)
        codes = np.append(rank, -1)[codes]
        levels = tuple(levels[i] for i in np.argsort(rank))
    if not ordered and pd.api.types.infer_dtype(np.asarray(uniques)) == "string":
        # Nor must letter case: "no" comes before "Yes".
        order = sorted(range(len(levels)), key=lambda i: (levels[i].casefold(), levels[i]))
        codes = np.append(np.argsort(order), -1)[codes]
        levels = tuple(levels[i] for i in order)
    if len(set(levels)) < len(levels):
        raise AlescoreError(
            f"Column {name!r} holds a value both as text and as a number. Convert it to one type."
        )
    donors = np.zeros(len(levels) + 1, dtype=np.intp)
    donors[codes] = np.arange(len(codes))
    temporal = dtype.kind in "mM" or inferred in _DATES or isinstance(dtype, pd.PeriodDtype)
    small = codes.astype(np.min_scalar_type(-len(levels) - 1))
    return _Reading(Column(name, levels, ordered, temporal), small, donors)


class Table:
    """The caller's data, by position, read a column at a time and never written to."""

    def __init__(self, container: Container, names: Sequence[str]) -> None:
        self.container = container
        self.names = tuple(names)
        self.n_rows = container.n_rows
        self._positions = {name: j for j, name in enumerate(self.names)}
        self._readings: dict[int, _Reading] = {}
        self._coded_columns: Sequence[Column] = ()

    @classmethod
    def of(cls, data: Frame, feature_names: object = None) -> "Table":
        container = container_of(data)
        names = [
            str(n) for n in (container.labels if feature_names is None else several(feature_names))
        ]
        if feature_names is not None and not isinstance(container, ArrayContainer):
            raise AlescoreError(
                "`feature_names` is for arrays. Rename the table's columns instead."
            )
        if len(names) != len(container.labels):
            raise AlescoreError(
                f"`feature_names` has {len(names)} names for {len(container.labels)} columns."
            )
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise AlescoreError(f"Several columns are named {listing(repeated)}. Rename them.")
        if not container.n_rows or not names:
            raise AlescoreError(f"The data has no {'rows' if names else 'columns'}.")
        return cls(container, names)

    def position(self, name: str) -> int:
        if name not in self._positions:
            raise unknown("column", name, self.names)
        return self._positions[name]

    def _reading(self, name: str) -> _Reading:
        j = self.position(name)
        if j not in self._readings:
            self._readings[j] = _read(name, self.container.column(j))
        return self._readings[j]

    def column(self, name: str) -> Column:
        return self._reading(name).column

    def values(self, name: str, rows: Rows = slice(None)) -> Floats:
        """Return numbers or level codes, NaN where missing."""
        reading = self._reading(name)
        part = reading.array[rows]
        if reading.donors is not None:
            return np.where(part < 0, np.nan, part)
        if isinstance(part, np.ndarray):
            return np.ascontiguousarray(part, dtype=np.float64)
        return np.asarray(part.to_numpy(dtype=np.float64, na_value=np.nan))

    def as_given(self, name: str, rows: Rows = slice(None)) -> Floats:
        """Return the values that the model sees, those that stay off the curve included."""
        return self.values(name, rows)

    def unknown(self, name: str) -> Bools:
        """Return the rows whose value exists and is not known: missing, or a special code."""
        return np.isnan(self.values(name))

    @property
    def inputs(self) -> "Table":
        """Return the columns that the model takes, where these differ from the features."""
        return self

    @property
    def columns_read(self) -> tuple[str, ...]:
        return self.names

    @property
    def owners(self) -> Ints | None:
        """Return, for each input, the position of the one feature that moves it. None if several do."""
        return np.arange(len(self.names))

    def numbers(self, name: str, purpose: str, rows: Rows = slice(None)) -> Floats:
        """Return the values of a column that must hold quantities. True counts as 1."""
        levels = self.column(name).levels
        if levels is not None and not set(levels) <= {"False", "True"}:
            raise AlescoreError(
                f"{purpose} needs numbers, and {name!r} holds levels such as {listing(levels, 3)}."
            )
        return self.values(name, rows) + (levels == ("True",))

    def codes(self, name: str) -> Ints:
        """Return a number for each distinct value, -1 where missing. Long IDs would merge as floats."""
        array = self._reading(name).array
        exact = self.column(name).levels is None and array.dtype.kind in "iu"
        return np.asarray(pd.factorize(array if exact else self.values(name), sort=True)[0])

    def frame(self, rows: Ints, edits: Edits | None = None) -> Frame:
        """Return these rows in the caller's kind of container, with some values replaced."""
        sources = {}
        numbers = {}
        for j, (positions, values) in (edits or {}).items():
            donors = self._reading(self.names[j]).donors
            if donors is None:
                numbers[j] = positions, values
            else:
                sources[j] = rows.copy()
                sources[j][positions] = donors[np.nan_to_num(values, nan=-1).astype(np.intp)]
        return self.container.gather(rows, sources, numbers)

    def select(self, names: Sequence[str]) -> "Table":
        if tuple(names) == self.names:
            return self
        return Table(self.container.select([self.position(name) for name in names]), names)

    def take(self, rows: Ints, edits: Edits | None = None) -> "Table":
        frame = self.frame(rows, edits)
        if self._coded_columns:
            return Table.of_codes(self._coded_columns, list(frame.T))
        return Table(container_of(frame), self.names)

    def coded(self) -> "Table":
        """Return the same table as floats, which a model gets as one array. Its codes know their levels."""
        columns = [self.column(name) for name in self.names]
        return Table.of_codes(columns, [self.values(name) for name in self.names])

    @staticmethod
    def of_codes(columns: Sequence[Column], values: Sequence[Floats]) -> "Table":
        coded = Table(ColumnsContainer(values), [column.name for column in columns])
        coded._coded_columns = columns
        coded._readings = dict(enumerate(map(_Reading, columns, values)))
        return coded

    def digest(self, *extra: Floats | None) -> str:
        """Return a hash of the names and values, which is the same in any container."""
        digest = hashlib.sha256()
        for name in self.names:
            digest.update(repr(self.column(name)).encode())
            digest.update(self.values(name).data)
        for array in extra:
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()
