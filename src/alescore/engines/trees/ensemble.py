"""The form into which every library's trees are read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from alescore.base.arrays import Bools, Floats, Frame, Ints
from alescore.engines.links import Link


class LevelSet(NamedTuple):
    """A split on categories: these codes go one way, and every other the other way."""

    codes: Ints
    right: bool


@dataclass(frozen=True)
class Tree:
    """Arrays by node, with the root first. A value goes left when it is <= the threshold."""

    left: Ints  # -1 at a leaf
    right: Ints
    column: Ints
    threshold: Floats
    missing_right: Bools
    value: Floats  # what a leaf adds to the margin
    sets: Mapping[int, LevelSet] = field(default_factory=dict)  # by node, in place of a threshold


@dataclass(frozen=True)
class Ensemble:
    outputs: Sequence[Sequence[Tree]]  # the trees that add up to each margin
    intercepts: Floats
    link: Link
    # From the estimator's input to the float64 values, or category codes, that its trees compare.
    prepare: Callable[[Frame], Floats]
    takes_missing: bool = True
    tolerance: float = 1e-10


def as_float32(matrix: Floats) -> Floats:
    """Round as the libraries that compare in single precision do."""
    with np.errstate(over="ignore"):
        return matrix.astype(np.float32).astype(np.float64)


def codes_in_bitset(words: Ints) -> Ints:
    """Return the positions of the set bits of 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.asarray(words, "<u4").view(np.uint8), bitorder="little"))
