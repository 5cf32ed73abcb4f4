"""The way that a fitted model's curve takes between two edges, so that it can be read at any value.

A result holds no model. So a sample of each bin's rows is moved to the bin's nodes, and their mean distance
from their own chords is kept. Where effects add, that is exact at the nodes whichever rows are drawn.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alescore.ale.nodes import Nodes, lay_nodes
from alescore.ale.steps import UNCHANGED, bin_of
from alescore.base.arrays import Floats, Ints
from alescore.effects.subject import Subject
from alescore.engines.base import Replacement
from alescore.grid.placing import Placement

_SAMPLED_ROWS = 400
_ROWS_OF_A_THIN_BIN = 12


@dataclass(frozen=True)
class BendSums:
    """The distances from the chord at each node, summed over some rows, and the number of those rows."""

    nodes: Nodes
    total: Floats
    count: Floats

    def __add__(self, other: "BendSums") -> "BendSums":
        return replace(self, total=self.total + other.total, count=self.count + other.count)

    @property
    def mean(self) -> Floats:
        return self.total / np.maximum(self.count, 1.0)


def _spread_over(weights: Floats, count: int) -> Ints:
    """Return positions at even steps of the cumulative weight, so that weights act as repeated rows."""
    cumulative = np.cumsum(weights)
    steps = (np.arange(count) + 0.5) / count * float(cumulative[-1])
    return np.searchsorted(cumulative, steps)


def _nodes(placed: Placement, *, whole: bool, smooth: bool) -> Nodes:
    """Return a number's nodes. A model that may be a staircase gets more, and is read on straight lines."""
    nodes = lay_nodes(placed.axis.edges, whole=whole, fineness=1 if smooth else 2)
    return nodes if smooth else Nodes(nodes.values, nodes.values)


def sum_bends(
    subject: Subject, placements: Sequence[Placement], whole: Collection[str], *, smooth: bool
) -> list[dict[str, BendSums]]:
    """Return, for each output, the sums of each number. `whole` names those that take only whole values."""
    table = subject.table
    weights = subject.weights_of(subject.rows)
    weights = np.ones(len(subject.rows)) if weights is None else weights
    numbers = [placed for placed in placements if placed.axis.numeric and placed.kept is not None]
    shared = _spread_over(weights, _SAMPLED_ROWS)

    drawn = []  # for each number, positions among the subject's rows, which may repeat
    for placed in numbers:
        edges = np.array(placed.axis.edges)
        sampled = bin_of(edges, table.values(placed.axis.feature, subject.rows[shared]))
        thin = (
            np.flatnonzero(np.bincount(sampled, minlength=len(edges))[1:] < _ROWS_OF_A_THIN_BIN) + 1
        )
        bins = (
            bin_of(edges, table.values(placed.axis.feature, subject.rows)) if len(thin) else sampled
        )
        inside = filter(len, (np.flatnonzero(bins == end) for end in thin))
        more = [rows[_spread_over(weights[rows], _ROWS_OF_A_THIN_BIN)] for rows in inside]
        drawn.append(np.concatenate([shared, *more]))
    positions = np.unique(np.concatenate([shared, *drawn]))
    rows = subject.rows[positions]

    plans = []
    replacements = []
    for placed, own in zip(numbers, drawn, strict=True):
        name = placed.axis.feature
        nodes = _nodes(placed, whole=name in whole, smooth=smooth)
        values = np.union1d(placed.axis.edges, nodes.values)
        at_edges = np.searchsorted(values, placed.axis.edges)
        repeats = np.bincount(np.searchsorted(positions, own), minlength=len(rows))
        end = bin_of(values[at_edges], table.values(name, rows)) * (repeats > 0)
        # A row's first two replacements are its bin's edges, and the others are that bin's nodes.
        inner = at_edges[end - 1] + np.arange(1, np.diff(at_edges).max())[:, None]
        inner = np.where(inner < at_edges[end], inner, UNCHANGED)
        picks = np.vstack([at_edges[end - 1], at_edges[end], inner])
        picks[:, (end == 0) | (inner < 0).all(axis=0)] = UNCHANGED
        plans.append((name, nodes, repeats))
        replacements.append(Replacement(table.position(name), values, picks))

    answer = subject.engine.ask(table, rows, replacements)
    by_output: list[dict[str, BendSums]] = [{} for _ in answer.base]
    for (name, nodes, repeats), (_, values, picks), moved in zip(
        plans, replacements, answer.moved, strict=True
    ):
        # Every slot of every row is worked out, and those that hold no node count 0 times.
        counted = (picks[2:] >= 0) * repeats
        node = np.searchsorted(nodes.values, values).take(picks[2:]).ravel()
        low, high = values[picks[:2]]
        along = (values.take(picks[2:]) - low) / np.where(high > low, high - low, 1.0)
        count = np.bincount(node, counted.ravel(), len(nodes) + 1)[:-1]
        for sums, predictions in zip(by_output, subject.scaled(moved), strict=True):
            chords = predictions[0] + (predictions[1] - predictions[0]) * along
            distances = (predictions[2:] - chords) * counted
            total = np.bincount(node, distances.ravel(), len(nodes) + 1)[:-1]
            sums[name] = BendSums(nodes, total.astype(float), count.astype(float))
    return by_output
