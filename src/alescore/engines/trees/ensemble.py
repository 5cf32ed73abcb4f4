"""The form into which every library's trees are read, and the flat arrays that the kernel walks.

The kernel compares small integers. In a numeric column, a value's code is 1 + the number of the
column's thresholds below it. In a categorical one, it is 2 + the category, or 1 for a category that
no split names. A missing value is 0 in both.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from alescore.base.arrays import Array, Bools, Floats, Frame, Ints
from alescore.engines.encoding import Unsupported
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


class Node(Protocol):
    """What compiled code reads of one of `Packed.nodes`, to choose a side."""

    cut: int
    rule: int


class Packed(NamedTuple):
    """Inner nodes are numbered first, so a number past them is a leaf."""

    # `rule` is 0 or 1 at a threshold, for missing values going left or right. At a split on
    # categories it is where the node's entries start in `routes`.
    nodes: Array
    routes: Ints  # by code: 0 for left, 1 for right
    leaves: Floats
    roots: Ints  # and, last, the number of inner nodes
    thresholds: Floats  # each column's, ascending, one column after another
    bounds: Ints  # where each column's thresholds start, and where the last end
    categories: Ints  # by column: how many its splits tell apart; 0 for numbers
    constant: float  # from trees that are a single leaf


def _ranked(column: Ints, threshold: Floats, width: int) -> tuple[Ints, Floats, Ints]:
    """Return each threshold's code, and the distinct thresholds of every column with their bounds."""
    by_column = np.argsort(column.astype(np.uint16), kind="stable")
    codes = np.empty(len(column), dtype=np.uint32)
    distinct = []
    for nodes in np.split(by_column, np.cumsum(np.bincount(column, minlength=width))[:-1]):
        values, rank = np.unique(threshold[nodes], return_inverse=True)
        codes[nodes] = rank + 1
        distinct.append(values + 0.0)  # the kernel would read -0.0 as below 0.0
    return codes, np.concatenate(distinct), np.cumsum([0, *map(len, distinct)])


def pack(trees: Sequence[Tree], width: int) -> Packed:
    """Return the trees as flat arrays, with each threshold as its rank among its column's."""

    def joined(field: str) -> Array:
        return np.concatenate([getattr(tree, field) for tree in trees])

    if width > np.iinfo(np.uint16).max:
        raise Unsupported("the trees read more than 65,535 columns")
    sizes = np.array([len(tree.left) for tree in trees])
    starts = np.cumsum(sizes) - sizes
    left = joined("left")
    value = joined("value")
    inner = np.flatnonzero(left >= 0)
    leaves = np.flatnonzero(left < 0)
    number = np.empty(len(left), dtype=np.uint32)
    number[inner] = np.arange(len(inner))
    number[leaves] = np.arange(len(inner), len(left))
    shift = np.repeat(starts, sizes)[inner]
    column = joined("column")[inner]
    cuts, thresholds, bounds = _ranked(column, joined("threshold")[inner], width)

    categories = np.zeros(width, dtype=np.int64)
    splits = [
        (number[start + node], tree.missing_right[node], split)
        for tree, start in zip(trees, starts, strict=True)
        for node, split in tree.sets.items()
    ]
    for node, _, split in splits:
        categories[column[node]] = max(categories[column[node]], split.codes.max(initial=0) + 1)

    # Two bytes a code keep a node at 16 bytes and a row of 32 columns in one cache line.
    code = "u2" if max(np.diff(bounds).max(), categories.max()) < 65_000 else "u4"
    layout = [("column", "u2"), ("cut", code), ("rule", "u4"), ("child", "u4", 2)]
    nodes = np.empty(len(inner), dtype=np.dtype(layout, align=True))
    nodes["column"] = column
    nodes["cut"] = cuts
    nodes["rule"] = joined("missing_right")[inner]
    nodes["child"][:, 0] = number[left[inner] + shift]
    nodes["child"][:, 1] = number[joined("right")[inner] + shift]

    routes = [np.zeros(2, dtype=np.uint8)]
    used = 2
    for node, missing_right, split in splits:
        route = np.full(categories[column[node]] + 2, not split.right, dtype=np.uint8)
        route[0] = missing_right
        route[split.codes + 2] = split.right
        nodes["rule"][node] = used
        routes.append(route)
        used += len(route)

    grown = left[starts] >= 0
    roots = np.append(number[starts[grown]], len(inner)).astype(np.uint32)
    constant = float(value[starts[~grown]].sum())
    return Packed(
        nodes=nodes,
        routes=np.concatenate(routes),
        leaves=value[leaves],
        roots=roots,
        thresholds=thresholds,
        bounds=bounds,
        categories=categories,
        constant=constant,
    )
