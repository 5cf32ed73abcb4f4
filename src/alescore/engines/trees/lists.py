"""The one-pass walk for any tree, with rows in lists.

A row follows its own *path* down a tree. A *fork* is a node on it where a replacement (a *slot*)
may go the other way. At the first where it does, a *detour* starts, and follows the replaced row
to its leaf. A slot without a detour in a tree keeps the row's leaf there.

The rows of a block move one level at a time, and lists grow by `count += condition`, so the
processor has no branch to mispredict and many independent loads in flight. Unsigned indices spare
Numba's test for negative ones.
"""

import numpy as np

from alescore.base.arrays import Array, Bools, Floats, Index, Ints
from alescore.engines.trees.compiling import compiled
from alescore.engines.trees.ensemble import Node, Packed

_BLOCK = 1024  # rows; their codes and one deep tree fit in the second-level cache
_NODES_PER_LINE = 4
u64 = np.uint64
# A walker is one word: its node above, and the number of its row or detour below.
_HALF = u64(32)
_LOW = u64(0xFFFFFFFF)
_DETOUR = np.dtype([(name, "u4") for name in ("row", "own", "donor", "feature", "cell", "leaf")])


@compiled
def _describe(
    codes: Ints,
    picks: Ints,
    n_rows: int,
    slots: Array,
    categories: Ints,
    donors: Ints,
    cells: Array,
) -> None:
    """Fill in each slot's donor row, and the span of cuts that can part a row from its donors."""
    width = codes.shape[1]
    n_slots = len(picks)
    for r in range(len(cells) // width):
        for slot in range(n_slots):
            pick = picks[slot, r]
            donors[r * n_slots + slot] = (n_rows + pick if pick >= 0 else r) * width
        for column in range(width):
            cell = cells[r * width + column]
            low = high = cell.code = codes[r, column]
            for slot in range(u64(slots[column].first), u64(slots[column].stop)):
                pick = picks[slot, r]
                code = codes[u64(n_rows + pick if pick >= 0 else r), column]
                low = min(low, code)
                high = max(high, code)
            cell.low = low
            cell.span = high - low
            if (low == 0 or categories[column] > 0) and low < high:  # these codes have no order
                cell.low = 0
                cell.span = 0xFFFFFFFF


@compiled
def _side(code: Index, node: Node, routes: Ints | None) -> Index:
    """Return 0 for left and 1 for right. Without categories `routes` is None, and compiles away."""
    if routes is not None:  # noqa: SIM102 (Numba prunes only a bare test for None)
        if node.rule > np.uint32(1):
            return u64(routes[u64(node.rule) + u64(code)])
    # Under rule 1 a missing value, code 0, wraps round to the largest number.
    return u64(u64(code) - u64(node.rule) > u64(node.cut) - u64(node.rule))


@compiled
def _paths_down(
    nodes: Array,
    routes: Ints | None,
    cells: Array,
    width: Index,
    walkers: Ints,
    onward: Ints,
    forks: Ints,
    leaf: Ints,
) -> tuple[Index, Index]:
    """Move paths down a level. Returns how many go on, and how many met a fork."""
    n_inner = u64(len(nodes))
    n_onward = u64(0)
    n_forks = u64(0)
    for i in range(u64(len(walkers))):
        walker = walkers[i]
        r = walker & _LOW
        node = nodes[walker >> _HALF]
        cell = cells[r * width + node.column]
        child = u64(node.child[_side(cell.code, node, routes)])
        near = u64(u64(node.cut) - u64(cell.low) < u64(cell.span))
        forks[n_forks] = walker
        onward[n_onward] = child << _HALF | r
        leaf[r] = child
        n_forks += near
        n_onward += u64(child < n_inner)
    return n_onward, n_forks


@compiled
def _start_detours(
    nodes: Array,
    routes: Ints | None,
    codes: Ints,
    width: Index,
    slots: Array,
    donors: Ints,
    n_slots: Index,
    forks: Ints,
    gone: Bools,
    detours: Array,
    count: Index,
) -> Index:
    """Add a detour for each move that leaves its row's path, and return the number of detours.

    Forks come in order of depth, so `gone` lets each slot leave at its first.
    """
    for i in range(u64(len(forks))):
        r = forks[i] & _LOW
        node = nodes[forks[i] >> _HALF]
        column = u64(node.column)
        own = r * width
        other = u64(1) - _side(codes[own + column], node, routes)
        owner = slots[column]
        child = node.child[other]
        for cell in range(r * n_slots + owner.first, r * n_slots + owner.stop):
            donor = donors[cell]
            was_gone = gone[cell]
            detour = detours[count]
            leaves = _side(codes[donor + column], node, routes) == other
            detour.row = r
            detour.own = own
            detour.donor = donor
            detour.feature = owner.feature
            detour.cell = cell
            detour.leaf = child
            gone[cell] = was_gone | leaves
            count += u64(leaves > was_gone)
    return count


@compiled
def _detours_down(
    nodes: Array,
    routes: Ints | None,
    codes: Ints,
    slots: Array,
    detours: Array,
    walkers: Ints,
    onward: Ints,
) -> Index:
    """Move detours down a level, reading the replaced feature's columns from the donor row."""
    n_inner = u64(len(nodes))
    n_onward = u64(0)
    for i in range(u64(len(walkers))):
        j = walkers[i] & _LOW
        node = nodes[walkers[i] >> _HALF]
        detour = detours[j]
        column = u64(node.column)
        replaced = u64(0) - u64(slots[column].feature == detour.feature)
        source = u64(detour.own) ^ (u64(detour.own ^ detour.donor) & replaced)
        child = u64(node.child[_side(codes[source + column], node, routes)])
        onward[n_onward] = child << _HALF | j
        detour.leaf = child
        n_onward += u64(child < n_inner)
    return n_onward


@compiled
def _warm(nodes: Array, start: Index, stop: Index, n_rows: int) -> Index:
    """Read a tree in order, which fills the cache far faster than the walk's scattered reads."""
    total = 0
    if stop - start < 16 * n_rows:
        for i in range(start, stop, _NODES_PER_LINE):
            total += nodes[i].cut
    return total


@compiled
def _walk_block(
    nodes: Array,
    routes: Ints | None,
    leaves: Floats,
    roots: Ints,
    codes: Ints,
    slots: Array,
    donors: Ints,
    cells: Array,
    scratch: tuple[Array, ...],
    base: Floats,
    change: Floats,
) -> None:
    """Add every tree's leaves to a block's `base`, and what each move changes to `change`."""
    leaf, gone, detours, forks, walkers, onward = scratch
    n_inner = u64(len(nodes))
    size = u64(len(base))
    width = u64(len(slots))
    n_slots = u64(len(donors) // len(base))
    for tree in range(len(roots) - 1):
        leaf[0] = _warm(nodes, roots[tree], roots[tree + 1], len(base))  # stored, or it is dropped
        for r in range(size):
            walkers[r] = u64(roots[tree]) << _HALF | r
        walking = size
        count = u64(0)
        while walking:
            walking, n_forks = _paths_down(
                nodes, routes, cells, width, walkers[:walking], onward, forks, leaf
            )
            count = _start_detours(
                nodes,
                routes,
                codes,
                width,
                slots,
                donors,
                n_slots,
                forks[:n_forks],
                gone,
                detours,
                count,
            )
            walkers, onward = onward, walkers
        for j in range(count):
            walkers[walking] = u64(detours[j].leaf) << _HALF | j
            walking += u64(detours[j].leaf < n_inner)
        while walking:
            walking = _detours_down(nodes, routes, codes, slots, detours, walkers[:walking], onward)
            walkers, onward = onward, walkers
        for r in range(size):
            base[r] += leaves[leaf[r] - n_inner]
        for j in range(count):
            detour = detours[j]
            change[detour.cell] += (
                leaves[detour.leaf - n_inner] - leaves[leaf[detour.row] - n_inner]
            )
            gone[detour.cell] = False


def walk(trees: Packed, codes: Ints, slots: Array, picks: Ints, start: float, out: Floats) -> None:
    """Write to `out` the scores of the rows and of their moves, by walking lists of rows."""
    n_slots, n_rows = picks.shape
    width = codes.shape[1]
    code = codes.dtype
    routes = trees.routes if trees.categories.any() else None
    most = _BLOCK * max(n_slots, 1) + 1
    lists = np.empty(most, _DETOUR), np.empty(most, u64), np.empty(most, u64), np.empty(most, u64)
    for first in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - first)
        rows = codes[first:]
        block = np.ascontiguousarray(picks[:, first : first + size])
        donors = np.empty(size * n_slots, np.uint32)
        cells = np.empty(size * width, [("code", code), ("low", code), ("span", code)])
        _describe(rows, block, n_rows - first, slots, trees.categories, donors, cells)
        scratch = np.empty(size, np.uint32), np.zeros(len(donors), bool), *lists
        base = np.full(size, start)
        change = np.zeros(len(donors))
        _walk_block(
            trees.nodes,
            routes,
            trees.leaves,
            trees.roots,
            rows.ravel(),
            slots,
            donors,
            cells,
            scratch,
            base,
            change,
        )
        out[0, first : first + size] = base
        np.add(change.reshape(size, n_slots).T, base, out=out[1:, first : first + size])
