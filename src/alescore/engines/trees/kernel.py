"""The kernel: every row's margin, and its margin under every replacement, in one pass."""

import numpy as np

from alescore.base.arrays import Array, Floats, Ints
from alescore.engines.trees import lists, masks
from alescore.engines.trees.compiling import compiled
from alescore.engines.trees.ensemble import Packed

_SEARCHES = 256
u64 = np.uint64


@compiled
def _encode(
    matrix: Floats,
    thresholds: Floats,
    bounds: Ints,
    categories: Ints,
    codes: Ints,
    values: Floats,
    below: Ints,
) -> None:
    """Fill `codes` as ensemble.py defines them. The binary searches of a block run in step."""
    for first in range(0, len(matrix), len(values)):
        size = u64(min(len(values), len(matrix) - first))
        block = matrix[first:]
        out = codes[first:]
        for column in range(matrix.shape[1]):
            own = thresholds[bounds[column] : bounds[column + 1]]
            count = categories[column]
            for i in range(size):
                values[i] = block[i, column]
                below[i] = 0
            left = len(own)
            while left:
                half = u64((left + 1) // 2)
                for i in range(size):
                    # The sign bit, since a comparison would compile to a branch, half of them missed.
                    gap = np.float64(own[below[i] + half - u64(1)] - values[i])
                    below[i] += half & u64(gap.view(np.int64) >> 63)
                left //= 2
            for i in range(size):
                value = values[i]
                code = np.int64(below[i]) + 1
                if count:
                    code = np.int64(value) + 2 if -1 < value < count else np.int64(1)
                out[i, column] = code if value == value else 0


def walk(
    trees: Packed, matrix: Floats, slots: Array, picks: Ints, start: float, out: Floats
) -> None:
    """Write the margins: out[0] for the rows as they are, out[1 + s] under slot s."""
    codes = np.empty(matrix.shape, dtype=trees.nodes.dtype["cut"])
    searches = np.empty(_SEARCHES), np.empty(_SEARCHES, u64)
    _encode(matrix, trees.thresholds, trees.bounds, trees.categories, codes, *searches)
    (masks.walk if masks.suits(trees, slots) else lists.walk)(
        trees, codes, slots, picks, start, out
    )
