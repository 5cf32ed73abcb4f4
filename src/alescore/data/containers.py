"""The containers that data arrives in, behind one small interface.

A model gets back the container, names and dtypes that it was given, so rows and levels are
gathered from the caller's own columns and never rebuilt from literals.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from alescore.base.arrays import Array, Floats, Frame, Ints, Vector
from alescore.base.errors import AlescoreError

# By column: positions in the new frame, and the numbers to put there.
Numbers = Mapping[int, tuple[Ints, Floats]]
# By column: the rows to gather it from, where these differ from the frame's rows.
Sources = Mapping[int, Ints]
_COPIED_BYTES = 1 << 24


class Container(Protocol):
    n_rows: int

    @property
    def labels(self) -> Sequence[object]: ...

    def column(self, j: int) -> Vector:
        """Return a NumPy or pandas array, for reading only."""

    def select(self, columns: Sequence[int]) -> "Container": ...

    def gather(self, rows: Ints, sources: Sources, numbers: Numbers) -> Frame:
        """Return a new native container."""


def _fits(values: Floats, dtype: DTypeLike) -> bool:
    """Tell whether a dtype holds these values exactly. If not, the column must widen to float64."""
    if dtype in (np.float64, object):
        return True
    with np.errstate(invalid="ignore", over="ignore"):
        return np.array_equal(values.astype(dtype), values, equal_nan=True)


def _same_kind(values: Floats, original: Array) -> Array:
    """Return the values as integers, if they replace those of an object column of integers."""
    integers = original.dtype == object and isinstance(original.flat[0], int | np.integer)
    return values.astype(np.int64) if integers and _fits(values, np.int64) else values


class ArrayContainer:
    def __init__(self, array: Array) -> None:
        self._array = array
        self.labels: Sequence[object] = [f"x{j}" for j in range(array.shape[1])]
        self.n_rows = len(array)

    @cached_property
    def _by_column(self) -> Array:
        """Return the array stored column by column, if a copy is affordable.

        Columns are read several times each, and a strided read is several times slower.
        """
        return (
            np.asfortranarray(self._array) if self._array.nbytes <= _COPIED_BYTES else self._array
        )

    def column(self, j: int) -> Vector:
        return self._by_column[:, j]

    def select(self, columns: Sequence[int]) -> "ArrayContainer":
        return ArrayContainer(self._array[:, list(columns)])

    def gather(self, rows: Ints, sources: Sources, numbers: Numbers) -> Frame:
        out = self._array[rows]
        if not all(_fits(values, out.dtype) for _, values in numbers.values()):
            out = out.astype(np.float64)
        for j, source in sources.items():
            out[:, j] = self._array[source, j]
        for j, (positions, values) in numbers.items():
            out[positions, j] = _same_kind(values, self._array[:, j])
        return out


class ColumnsContainer:
    """Columns of floats, which a model gets as one array. No copy of the whole table is made."""

    def __init__(self, columns: Sequence[Floats]) -> None:
        self._columns = columns
        self.labels: Sequence[object] = [f"x{j}" for j in range(len(columns))]
        self.n_rows = len(columns[0])

    def column(self, j: int) -> Vector:
        return self._columns[j]

    def select(self, columns: Sequence[int]) -> "ColumnsContainer":
        return ColumnsContainer([self._columns[j] for j in columns])

    def gather(self, rows: Ints, sources: Sources, numbers: Numbers) -> Frame:
        out = np.empty((len(rows), len(self._columns)), order="F")
        for j, column in enumerate(self._columns):
            out[:, j] = column[sources.get(j, rows)]
        for j, (positions, values) in numbers.items():
            out[positions, j] = values
        return out


class PandasContainer:
    def __init__(self, labels: pd.Index, arrays: list[Vector], n_rows: int) -> None:
        self._labels = labels
        self._arrays = arrays
        self.n_rows = n_rows
        self.labels: Sequence[object] = list(labels)

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "PandasContainer":
        arrays = [
            series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
            for _, series in frame.items()
        ]
        return cls(frame.columns, arrays, len(frame))

    def column(self, j: int) -> Vector:
        return self._arrays[j]

    def select(self, columns: Sequence[int]) -> "PandasContainer":
        arrays = [self._arrays[j] for j in columns]
        return PandasContainer(self._labels[list(columns)], arrays, self.n_rows)

    def gather(self, rows: Ints, sources: Sources, numbers: Numbers) -> Frame:
        columns = {}
        for j, array in enumerate(self._arrays):
            taken = array[sources.get(j, rows)]  # `take` would first copy all of a strided column
            if j in numbers:
                taken = self._written(taken, *numbers[j])
            # Left to itself, pandas would infer another dtype for objects.
            columns[j] = pd.Series(taken, dtype=object) if taken.dtype == object else taken
        frame = pd.DataFrame(columns, copy=False)
        frame.columns = self._labels
        return frame

    @staticmethod
    def _written(array: Vector, positions: Ints, values: Floats) -> Vector:
        if isinstance(array, np.ndarray):
            array = array if _fits(values, array.dtype) else array.astype(np.float64)
            array[positions] = _same_kind(values, array)
            return array
        merged = array.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
        merged[positions] = values
        exact = _fits(values[~np.isnan(values)], getattr(array.dtype, "numpy_dtype", np.float64))
        return pd.array(merged, dtype="Float64").astype(array.dtype if exact else "Float64")


class NarwhalsContainer:
    """Polars and Arrow."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame = frame
        self.labels: Sequence[str] = frame.columns
        self.n_rows = len(frame)

    def __reduce__(self) -> tuple[object, ...]:
        return container_of, (self._frame.to_native(),)

    def column(self, j: int) -> Vector:
        series = self._frame.get_column(self.labels[j])
        if series.dtype.is_numeric():
            return (series.cast(nw.Float64) if series.dtype == nw.Decimal else series).to_numpy()
        if isinstance(series.dtype, nw.Enum):
            return pd.Categorical(series.to_list(), series.dtype.categories, ordered=True)
        if series.dtype == nw.Categorical:  # Arrow's may be ordered; Polars' never is
            arrow = series.implementation.is_pyarrow()
            return (
                series.to_native().to_pandas().array if arrow else pd.Categorical(series.to_list())
            )
        return series.to_numpy()

    def select(self, columns: Sequence[int]) -> "NarwhalsContainer":
        return NarwhalsContainer(self._frame[:, list(columns)])

    def gather(self, rows: Ints, sources: Sources, numbers: Numbers) -> Frame:
        frame = self._frame[rows]
        changed = [self._frame.get_column(self.labels[j])[source] for j, source in sources.items()]
        for j, (positions, values) in numbers.items():
            changed.append(self._written(frame.get_column(self.labels[j]), positions, values))
        return frame.with_columns(*changed).to_native()

    @staticmethod
    def _written(series: nw.Series[Any], positions: Ints, values: Floats) -> nw.Series[Any]:
        new = nw.new_series(series.name, values, backend=series.implementation).fill_nan(None)
        stored = series.drop_nulls().head(0).to_numpy().dtype
        dtype = series.dtype if _fits(values[~np.isnan(values)], stored) else nw.Float64
        return series.cast(dtype).scatter(positions.tolist(), new.cast(dtype))


def container_of(data: Frame) -> Container:
    if isinstance(data, pd.DataFrame):
        return PandasContainer.of(data)
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return NarwhalsContainer(frame)
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    if isinstance(data, list):
        data = pd.DataFrame(data).to_numpy()
    if not isinstance(data, np.ndarray) or data.ndim != 2:
        shape = f" of shape {data.shape}" if hasattr(data, "shape") else ""
        raise AlescoreError(
            "The data must be a two-dimensional NumPy array, or a pandas, Polars or Arrow table; "
            f"got {type(data).__name__}{shape}. Collect a lazy frame, make a sparse matrix dense, "
            "or read a file with `alescore.read_table`."
        )
    return ArrayContainer(np.asarray(data))


def to_pandas(container: Container) -> pd.DataFrame:
    """Return the same columns as a pandas frame, for the models that read nothing else."""
    columns = {j: container.column(j) for j in range(len(container.labels))}
    return pd.DataFrame(columns).set_axis(list(container.labels), axis=1)
