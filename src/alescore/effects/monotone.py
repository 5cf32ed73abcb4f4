"""Checking that a model's prediction moves one way in a feature, in every row."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from alescore.ale.steps import UNCHANGED, Layout, bin_of, level_of
from alescore.ale.tally import Tally
from alescore.base.arrays import Bools, Floats, Ints
from alescore.effects.subject import Subject
from alescore.engines.base import Replacement
from alescore.engines.choice import thresholds_of

_ROUNDING = (
    1e-6  # a move under this share of the predictions' size is rounding, in single precision
)
_PARTS_OF_A_BIN = 64
_PARTS_BESIDE_THRESHOLDS = 4
_N_BINS = 10
_MOST_THRESHOLDS = 1_500
_PREDICTIONS_AT_A_TIME = 1_000_000


@dataclass(frozen=True)
class Direction:
    """The way in which a prediction should move, and for a number the values at which that is checked."""

    name: str
    values: Floats

    @classmethod
    def of(cls, name: str, subjects: list[Subject], feature: str, rows: Tally) -> "Direction":
        """Return the check of these models: between each two of the trees' thresholds, or on a fine grid."""
        if len(rows) < 2:
            return cls(name, rows.values)
        edges = np.union1d(rows.quantiles(np.linspace(0, 1, _N_BINS + 1)), rows.values[[0, -1]])

        def divided(n_parts: int) -> Floats:
            return np.unique([np.linspace(low, high, n_parts + 1) for low, high in pairwise(edges)])

        values = [divided(_PARTS_BESIDE_THRESHOLDS)]
        for subject in subjects:
            cuts = thresholds_of(subject.engine, subject.table, feature, divided(_PARTS_OF_A_BIN))
            if cuts is None:
                values.append(divided(_PARTS_OF_A_BIN))
                continue
            cuts = cuts[:: 1 + len(cuts) // _MOST_THRESHOLDS]
            values.append((cuts[:-1] + cuts[1:]) / 2)
        joined = np.concatenate(values)
        joined = np.unique([np.floor(joined), np.ceil(joined)] if rows.whole() else joined)
        return cls(name, joined[(edges[0] <= joined) & (joined <= edges[-1])])


@dataclass(frozen=True)
class Against:
    """The rows that move against a direction.

    Attributes
    ----------
    weights : 2 x (points + 2)
        The weight of those rows, and of the rows that were checked. There is an entry for each step, with
        the rows below the axis first and those above it after the last, and then one for all the rows.
    largest : float
        The largest move of any of them.
    """

    weights: Floats
    largest: float

    def __add__(self, other: "Against") -> "Against":
        return Against(self.weights + other.weights, max(self.largest, other.largest))


def _largest_moves(
    subject: Subject, feature: str, rows: Ints, values: Floats, direction: Direction, side: int = 0
) -> Floats:
    """Return, as outputs x rows, the most that a prediction turns back along these values.

    Rows below the axis (`side` -1), or above it (1), go only between their own value and its end.
    """
    parts = []
    for part in np.array_split(rows, 1 + len(rows) * len(values) // _PREDICTIONS_AT_A_TIME):
        picks = np.repeat(np.arange(len(values))[:, None], len(part), axis=1)
        picks[side * (values[:, None] - subject.table.values(feature, part)) > 0] = UNCHANGED
        asked = Replacement(subject.table.position(feature), values, picks)
        (paths,) = subject.ask_all(part, [asked]).moved
        paths = paths if direction.name == "increasing" else -paths
        moves = (np.maximum.accumulate(paths, axis=1) - paths).max(axis=1)
        parts.append(np.where(moves > _ROUNDING * np.abs(paths).max(axis=1), moves, 0.0))
    return np.hstack(parts)


def _stretches(layout: Layout, values: Floats, grid: Floats) -> Iterator[tuple[int, Bools, Floats]]:
    """Yield each step's position, its rows, and the values that they run through."""
    points = layout.values
    if not layout.axis.numeric:
        level = level_of(points, values)
        for end in range(1, len(points)):
            yield end, (level == end - 1) | (level == end), points[end - 1 : end + 1]
        return
    yield 0, values < points[0], grid[grid <= points[0]]
    bins = bin_of(points, values)
    for end in range(1, len(points)):
        yield end, bins == end, grid[(points[end - 1] <= grid) & (grid <= points[end])]
    yield len(points), values > points[-1], grid[grid >= points[-1]]


def sum_against(
    subject: Subject, layout: Layout, rows: Ints, direction: Direction
) -> list[Against]:
    """Return, for each output, the rows that move against a direction within their own step.

    Those rows are then run through the whole range, since a fall may be longer than a step.
    """
    feature = layout.axis.feature
    weights = subject.weights_of(rows)
    weights = np.ones(len(rows)) if weights is None else weights
    grid = np.union1d(direction.values, layout.values) if layout.axis.numeric else layout.values
    n_outputs = len(subject.ask_all(rows[:1], []).base)
    totals = np.zeros((n_outputs, 2, len(layout.values) + 2))
    against = np.zeros((n_outputs, len(rows)), dtype=bool)
    checked = np.zeros(len(rows), dtype=bool)
    for step, inside, values in _stretches(layout, subject.table.values(feature, rows), grid):
        if inside.any():
            side = {0: -1, len(layout.values): 1}.get(step, 0)
            turning = _largest_moves(subject, feature, rows[inside], values, direction, side) > 0
            totals[:, 0, step] = turning @ weights[inside]
            totals[:, 1, step] = weights[inside].sum()
            against[:, inside] |= turning
            checked |= inside
    totals[:, 0, -1] = against @ weights
    totals[:, 1, -1] = checked @ weights

    largest = np.zeros(n_outputs)
    if (failing := against.any(axis=0)).any():
        moves = _largest_moves(subject, feature, rows[failing], grid, direction)
        largest = (moves * against[:, failing]).max(axis=1)
    return [Against(own, float(size)) for own, size in zip(totals, largest, strict=True)]
