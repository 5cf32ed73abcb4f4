"""Laying a feature's axis: once, from all groups, so that their numbers can be compared."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from alescore.ale.edges import (
    lay_edges,
    range_to_show,
    range_without_strays,
    trimmed_range,
    with_tail_edges,
)
from alescore.ale.shape import in_wide_bin
from alescore.ale.tally import Tally
from alescore.base.arrays import Floats, Ints
from alescore.base.errors import AlescoreError
from alescore.base.grid import Axis, Kind
from alescore.base.options import MAX_LEVELS, Options, declared_order
from alescore.base.text import as_number, as_text, find, short_number
from alescore.data.table import Column

# Given a feature's levels as stored values, their order by similarity.
Similarity = Callable[[str, Floats], Ints]


def obstacle(column: Column, tally: Tally, options: Options) -> str | None:
    """Return why a column can have no curve, with the remedy, or None if it can."""
    if column.temporal and column.name not in options.categories:
        return "it holds dates. Convert it to a number, such as the year"
    if (column.levels is not None or column.name in options.categories) and len(tally) > MAX_LEVELS:
        return f"it has {len(tally):,} levels, and the limit is {MAX_LEVELS}. Merge its rare levels"
    return None


def lay_axis(
    column: Column,
    tallies: Sequence[Tally],
    pooled: Tally,
    options: Options,
    similarity: Similarity,
) -> Axis | None:
    """Return the axis that these groups share, or None when they have too little in common."""
    name = column.name
    if problem := obstacle(column, pooled, options):
        raise AlescoreError(f"Cannot explain {name!r}: {problem}, or leave it out of `features`.")
    if np.isinf(pooled.values[[0, -1]] if len(pooled) else []).any():
        raise AlescoreError(f"Column {name!r} holds infinity. Make it missing, or a finite number.")
    held = options.held.get(name)
    edges = options.edges.get(name)
    numeric = edges or name in options.extra_edges or (held and held.numeric)
    if column.levels is not None and len(pooled) and numeric:
        raise AlescoreError(f"The grid gives {name!r} numeric edges, but its values are levels.")
    if held:
        return held
    varying = [tally for tally in tallies if len(tally) > 1] or [pooled]
    two_valued = len(pooled) == 2 and options.convention == "rows"
    if edges:
        given = _as_observed(edges, column, pooled)
        if not (two_valued and np.array_equal(given, pooled.values)):
            return _numeric_axis(column, given, pooled, options)
    if column.levels is not None or name in options.categories or two_valued:
        return _level_axis(column, pooled, varying, options, similarity)
    if len(pooled) < 2:
        return Axis(name, "numeric", tuple(pooled.values.tolist()))
    ranges = [_range_of(tally, options) for tally in varying]
    low = max(low for low, _ in ranges)
    high = min(high for _, high in ranges)
    if len(varying) > 1 and (
        low >= high or any(share_left_out(tally, low, high, options) > 0.5 for tally in varying)
    ):
        return None
    inside = pooled.within(low, high)
    if len(inside) < 2:  # all but a few outlying rows hold one value
        return Axis(name, "numeric", (low,))
    laid = lay_edges(inside, options.bins)
    if options.convention == "rows":
        laid = with_tail_edges(laid, inside)
        # A value that the caller names must not be read off the chord of a stretched bin.
        if name in options.at and in_wide_bin(laid.tolist(), at := as_number(options.at[name])):
            laid = np.union1d(laid, _as_observed([at], column, pooled))
    return _numeric_axis(column, laid, pooled, options)


def _range_of(tally: Tally, options: Options) -> tuple[float, float]:
    if options.convention == "paper":
        return trimmed_range(tally, options.trim)
    low, high = trimmed_range(tally, options.trim) if options.trim else range_without_strays(tally)
    least, most = range_to_show(tally, options.min_cell)
    return (
        (max(low, least), min(high, most)) if max(low, least) < min(high, most) else (least, most)
    )


def own_axis(column: Column, tally: Tally, options: Options, similarity: Similarity) -> Axis:
    """Return a group's own axis. A held axis, or a named level that the group lacks, cannot apply."""
    name = column.name
    present: tuple[str, ...] = ()
    if name in options.at or name in options.reference:
        present = column.texts(tally.values[tally.counts >= options.min_cell][:MAX_LEVELS])
    categories = dict(options.categories)
    if (held := options.held.get(name)) and not held.numeric:
        categories.setdefault(name, "nominal")
    numeric = column.levels is None and name not in categories and len(tally) > 2
    at = {n: v for n, v in options.at.items() if numeric or v in present}
    reference = {n: v for n, v in options.reference.items() if v in present}
    if numeric and name in options.reference:
        low, high = range_to_show(tally, options.min_cell)
        if low <= as_number(options.reference[name]) <= high:
            reference[name] = options.reference[name]
    extra = options.extra_edges.get(name, ()) if numeric else ()
    inside = (
        {name: tuple(v for v in extra if tally.values[0] <= v <= tally.values[-1])} if extra else {}
    )
    relaxed = replace(
        options,
        grid=options.edges,
        at=at,
        reference=reference,
        categories=categories,
        extra_edges=inside,
    )
    axis = lay_axis(column, [tally], tally, relaxed, similarity)
    assert axis is not None  # one group has all its rows in common
    return axis


def share_left_out(tally: Tally, low: float, high: float, options: Options) -> float:
    """Return the share outside a range, of the weight that trimming keeps."""
    kept = tally.within(*_range_of(tally, options))
    return float(1 - kept.within(low, high).total_weight / kept.total_weight)


def _as_observed(typed: Sequence[float], column: Column, pooled: Tally) -> Floats:
    """Return a typed number that some rows hold, in the precision in which they hold it."""
    stored = column.stored([as_text(value) for value in typed])
    return np.where(np.isin(stored, pooled.values), stored, typed)


def _extra_edges(column: Column, pooled: Tally, options: Options) -> Floats:
    """Return the edges that the caller adds. They may widen a trimmed range, but never pass the rows."""
    edges = _as_observed(options.extra_edges[column.name], column, pooled)
    if len(pooled) and ((edges < pooled.values[0]) | (edges > pooled.values[-1])).any():
        raise AlescoreError(
            f"`extra_edges` of {column.name!r}, and the ends of a --contrast, must lie among "
            "its values, from "
            f"{short_number(pooled.values[0])} to {short_number(pooled.values[-1])}."
        )
    return edges


def _numeric_reference(column: Column, pooled: Tally, options: Options) -> float:
    """Return the value at which a number's curve is to be 0. It may widen a trimmed range."""
    given = options.reference[column.name]
    low, high = range_to_show(pooled, options.min_cell)
    (reference,) = _as_observed([as_number(given)], column, pooled)
    if not low <= reference <= high:
        raise AlescoreError(
            f"`reference` of {column.name!r} must be a number among its values, from "
            f"{short_number(low)} to {short_number(high)}; got {given!r}."
        )
    return float(reference)


def _numeric_axis(column: Column, edges: Floats, pooled: Tally, options: Options) -> Axis:
    name = column.name
    reference = None
    if name in options.reference:
        reference = _numeric_reference(column, pooled, options)
        edges = np.union1d(edges, [reference])
    if name in options.extra_edges:
        edges = np.union1d(edges, _extra_edges(column, pooled, options))
    inside = pooled.within(edges[0], edges[-1])
    at = inside.mean() if len(inside) else None
    if name in options.at:
        if not math.isfinite(typed := as_number(options.at[name])):
            raise AlescoreError(f"`at` of {name!r} must be a number; got {options.at[name]!r}.")
        at = float(_as_observed([typed], column, pooled)[0])
    position = 0 if reference is None else int(np.searchsorted(edges, reference))
    return Axis(name, "numeric", tuple(edges.tolist()), reference=position, at=at)


def _level_order(column: Column, pooled: Tally, options: Options, similarity: Similarity) -> Ints:
    given = options.categories.get(column.name)
    levels = column.texts(pooled.values)
    if given == "similarity" and len(levels) > 2:
        return similarity(column.name, pooled.values)
    return np.array(declared_order(column.name, levels, given), dtype=np.intp)


def _level_axis(
    column: Column,
    pooled: Tally,
    varying: Sequence[Tally],
    options: Options,
    similarity: Similarity,
) -> Axis | None:
    """Return the axis of a feature with levels: their order, the reference, and where UAS is read."""
    name = column.name
    given = options.categories.get(column.name)
    ordinal = isinstance(given, tuple) or (column.ordered and given is None)
    kind: Kind = "binary" if len(pooled) == 2 else "ordinal" if ordinal else "nominal"
    pooled = pooled.where(pooled.counts >= options.min_cell)
    if len(pooled) < 2:
        return Axis(name, kind, levels=column.texts(pooled.values))
    order = _level_order(column, pooled, options, similarity)
    values = pooled.values[order]
    weights = pooled.weights[order]
    shown = [tally.where(tally.counts >= options.min_cell) for tally in varying]
    shown = [tally for tally in shown if len(tally) > 1] or [pooled]
    common = np.flatnonzero(np.all([np.isin(values, tally.values) for tally in shown], axis=0))
    if any(t.weights[np.isin(t.values, values[common])].sum() < t.weights.sum() / 2 for t in shown):
        return None
    levels = column.texts(values)
    if name in options.reference:
        reference = find(options.reference[name], levels, f"level of {name!r}:")
    elif kind == "nominal":
        reference = int(common[np.argmax(weights[common] >= weights[common].max() * (1 - 1e-12))])
    else:
        reference = int(common[0])
    ends = [int(end) for end in common[[-1, 0]] if end != reference]
    at = ends[0] if ends and kind != "nominal" else None
    if name in options.at:
        at = find(options.at[name], levels, f"level of {name!r}:")
    chained = kind != "nominal" or given == "similarity"
    return Axis(name, kind, levels=levels, reference=reference, at=at, chained=chained)
