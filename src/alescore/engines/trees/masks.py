"""The walk of lists.py for small trees, with sets of rows as bit masks.

A booster's trees have few nodes and share few thresholds. So "which rows go right here" is worked
out once for each threshold, and a whole block of rows passes a node in a few word operations.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from alescore.base.arrays import Array, Floats, Index, Ints
from alescore.engines.trees.compiling import compiled
from alescore.engines.trees.ensemble import Node, Packed
from alescore.engines.trees.rowsets import WORDS, RowSet, has_rows, load, store

_BLOCK = 64 * WORDS  # rows
_MOST_NODES = 200  # in a tree; in a larger one, most masks are nearly empty
_MOST_MASKS = 1 << 16
u64 = np.uint64
# Rows that reached a leaf: their bits, the cell of `out` where their word starts, and the leaf.
_ARRIVAL = np.dtype([("bits", "u8"), ("cell", "u4"), ("leaf", "u4")])


def _starts(trees: Packed, slots: Array) -> Ints:
    """Return where each column's masks start. It has one for each cut, as it is and under each slot."""
    variants = 1 + slots["stop"].astype(int) - slots["first"]
    return np.concatenate([[0], np.cumsum(variants * (np.diff(trees.bounds) + 1))])


def suits(trees: Packed, slots: Array) -> bool:
    small = np.diff(trees.roots).max(initial=0) <= _MOST_NODES
    return bool(small and not trees.categories.any() and _starts(trees, slots)[-1] <= _MOST_MASKS)


@compiled
def _fill_masks(
    codes: Ints,
    picks: Ints,
    first_row: int,
    size: int,
    slots: Array,
    bounds: Ints,
    starts: Ints,
    above: Ints,
) -> None:
    """Mask k of a column holds the block's rows whose code is above k. Mask 0 is those not missing."""
    n_rows = picks.shape[1]
    for mask in range(len(above)):
        store(above, mask, load(above, mask) ^ load(above, mask))
    for column in range(len(slots)):
        count = bounds[column + 1] - bounds[column] + 1
        first = np.int64(slots[column].first)
        for variant in range(1 + np.int64(slots[column].stop) - first if count > 1 else 0):
            own = above[starts[column] + variant * count :]
            for r in range(u64(size)):
                row = u64(first_row) + r
                pick = picks[u64(first + variant - 1), row] if variant else -1
                source = u64(n_rows + pick) if pick >= 0 else row
                code = u64(codes[source, column])
                if code:
                    own[code - u64(1), r >> u64(6)] |= u64(1) << (r & u64(63))
            for cut in range(count - 1, 0, -1):
                store(own, cut - 1, load(own, cut - 1) | load(own, cut))


@compiled
def _going_right(rows: RowSet, above: Ints, first: int, node: Node) -> RowSet:
    """Return those of the rows that go right at a node. The masks of its column start at `first`."""
    over = rows & load(above, first + node.cut)
    return over | (rows ^ (rows & load(above, first))) if node.rule else over


@compiled
def _push(rows: RowSet, node: Index, slot: int, pending: tuple[Any, ...], top: int) -> int:
    stack, at, under = pending
    store(stack, top, rows)
    at[top] = node
    under[top] = slot
    return top + int(has_rows(rows))


@compiled
def _arrive(rows: RowSet, cell: Index, leaf: Index, arrivals: Array, count: Index) -> Index:
    for w in range(WORDS):
        bits = rows[w]
        arrival = arrivals[count]
        arrival.bits = bits
        arrival.cell = cell + 64 * w
        arrival.leaf = leaf
        count += u64(bits != u64(0))
    return count


@compiled
def _descend(
    nodes: Array,
    root: Index,
    slots: Array,
    bounds: Ints,
    starts: Ints,
    above: Ints,
    scratch: tuple[Any, ...],
) -> tuple[Index, Index]:
    """Take the set of all rows, in stack[0], down a tree. Slot -1 is the path; others are detours."""
    pending, gone, paths, detours = scratch
    stack, at, under = pending
    n_inner = len(nodes)
    top = 1
    n_paths = u64(0)
    n_detours = u64(0)
    at[0] = root
    under[0] = -1
    while top:
        top -= 1
        slot = under[top]
        here = at[top]
        if here >= n_inner:
            if slot < 0:
                n_paths = _arrive(stack[top], 0, here - n_inner, paths, n_paths)
            else:
                n_detours = _arrive(stack[top], slot * _BLOCK, here - n_inner, detours, n_detours)
            continue
        rows = load(stack, top)
        node = nodes[here]
        column = node.column
        first = np.int64(slots[column].first)
        stop = np.int64(slots[column].stop)
        start = starts[column]
        count = bounds[column + 1] - bounds[column] + 1
        variant = slot - first + 1 if first <= slot < stop else 0
        right = _going_right(rows, above, start + variant * count, node)
        top = _push(rows ^ right, node.child[0], slot, pending, top)
        top = _push(right, node.child[1], slot, pending, top)
        for other in range(first, stop if slot < 0 else first):
            # Rows that this slot sends the other way leave the path here, unless they have left.
            parting = right ^ _going_right(rows, above, start + (other - first + 1) * count, node)
            leaving = parting ^ (parting & load(gone, other))
            store(gone, other, load(gone, other) | leaving)
            top = _push(leaving & right, node.child[0], other, pending, top)
            top = _push(leaving ^ (leaving & right), node.child[1], other, pending, top)
    return n_paths, n_detours


@compiled
def _settle(
    arrivals: Array, count: Index, leaves: Floats, own: Floats, change: Floats | None
) -> None:
    """Note each row's `own` leaf, or add a detour's `change`."""
    for i in range(count):
        bits = arrivals[i].bits
        cell = u64(arrivals[i].cell)
        value = leaves[arrivals[i].leaf]
        while bits:
            place = cell + u64(trailing_zeros(bits))
            if change is None:
                own[place] = value
            else:
                change[place] += value - own[place & u64(_BLOCK - 1)]
            bits &= bits - u64(1)


@compiled
def _walk_block(
    trees: Packed,
    slots: Array,
    starts: Ints,
    above: Ints,
    everyone: Ints,
    scratch: tuple[Any, ...],
    own: Floats,
    base: Floats,
    change: Floats,
) -> None:
    """Add every tree's leaves to a block's `base`, and what each move changes to `change`."""
    (stack, _, _), gone, paths, detours = scratch
    nodes, leaves, roots, bounds = trees.nodes, trees.leaves, trees.roots, trees.bounds
    rows = load(everyone, 0)
    for tree in range(len(roots) - 1):
        store(stack, 0, rows)
        for slot in range(len(gone)):
            store(gone, slot, rows ^ rows)
        n_paths, n_detours = _descend(nodes, roots[tree], slots, bounds, starts, above, scratch)
        _settle(paths, n_paths, leaves, own, None)
        _settle(detours, n_detours, leaves, own, change)
        for r in range(len(base)):
            base[r] += own[r]


@compiled
def _walk_blocks(
    trees: Packed,
    codes: Ints,
    slots: Array,
    picks: Ints,
    starts: Ints,
    scratch: tuple[Any, ...],
    of_block: tuple[Any, ...],
    out: Floats,
) -> None:
    """Fill `out`, whose first row holds the start. It is one call, so other threads run all the while."""
    above, everyone, own, change = of_block
    n_slots, n_rows = picks.shape
    for first in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - first)
        for word in range(WORDS):
            everyone[0, word] = 0
        for r in range(size):
            everyone[0, r >> 6] |= u64(1) << u64(r & 63)
        _fill_masks(codes, picks, first, size, slots, trees.bounds, starts, above)
        base = out[0, first : first + size]
        _walk_block(trees, slots, starts, above, everyone, scratch, own, base, change)
        for slot in range(n_slots):
            for r in range(u64(size)):
                out[1 + slot, u64(first) + r] = base[r] + change[u64(slot * _BLOCK) + r]
                change[u64(slot * _BLOCK) + r] = 0


def walk(trees: Packed, codes: Ints, slots: Array, picks: Ints, start: float, out: Floats) -> None:
    """Write to `out` the scores of the rows and of their moves, by passing masks of rows down the trees."""
    n_slots = len(picks)
    starts = _starts(trees, slots)
    # A node on the way down leaves a sibling on the stack, and two sets for each slot.
    depth = _MOST_NODES * (1 + 2 * int((slots["stop"] - slots["first"]).max())) + 3
    scratch = (
        (np.empty((depth, WORDS), u64), np.empty(depth, np.int64), np.empty(depth, np.int64)),
        np.empty((n_slots, WORDS), u64),
        np.empty(_BLOCK + 1, _ARRIVAL),
        np.empty(_BLOCK * n_slots + 1, _ARRIVAL),
    )
    of_block = (
        np.empty((starts[-1], WORDS), u64),
        np.empty((1, WORDS), u64),
        np.empty(_BLOCK),
        np.zeros(n_slots * _BLOCK),
    )
    out[0] = start
    _walk_blocks(trees, codes, slots, picks, starts, scratch, of_block, out)
