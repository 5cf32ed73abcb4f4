"""Names for the types used throughout, and two helpers for arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]  # of any dtype, records included
Index = int | np.integer[Any]
# One column's values: a NumPy array, or one of pandas' extension arrays, which ship no types.
Vector: TypeAlias = Any
# A caller's table: NumPy, pandas, Polars, Arrow or Dask. They share no class.
Frame: TypeAlias = Any
# A model, or a part of one, from any library. They share no class and no protocol.
Estimator: TypeAlias = Any


def distinct(codes: Ints) -> Ints:
    """Return what `np.unique` does for numbers that count from 0, far sooner where there are many."""
    return np.flatnonzero(np.bincount(codes))


def chunks(length: int, size: int) -> list[slice]:
    """Return the slices that cut this length into pieces of this size. The last may be shorter."""
    return [slice(start, start + size) for start in range(0, length, size)]
