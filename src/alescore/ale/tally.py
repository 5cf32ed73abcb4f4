"""A column's distribution: all that laying a grid needs to know about the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alescore.base.arrays import Bools, Floats

# Sums of weights carry rounding error, which must not move a rank.
_RANK_SLACK = 1e-10


@dataclass(frozen=True)
class Tally:
    values: Floats  # distinct and ascending
    weights: Floats
    counts: Floats  # rows, whatever their weight
    n_missing: int = 0

    def __len__(self) -> int:
        return len(self.values)

    @property
    def one_row_each(self) -> bool:
        """Tell whether `tally` found unweighted rows without a tie. Their weights are then one shared 1."""
        return len(self) > 0 and self.weights.strides == (0,)

    @property
    def total_weight(self) -> float:
        return float(len(self) if self.one_row_each else self.weights.sum())

    @property
    def n_rows(self) -> float:
        return float(len(self) if self.one_row_each else self.counts.sum())

    def where(self, keep: Bools) -> "Tally":
        return Tally(self.values[keep], self.weights[keep], self.counts[keep], self.n_missing)

    def within(self, low: float, high: float) -> "Tally":
        span = slice(np.searchsorted(self.values, low), np.searchsorted(self.values, high, "right"))
        return Tally(self.values[span], self.weights[span], self.counts[span], self.n_missing)

    def mean(self) -> float:
        weighted = self.values if self.one_row_each else self.values * self.weights
        mean = weighted.sum() / self.total_weight
        return float(np.clip(mean, self.values[0], self.values[-1]))

    def deviation(self) -> float:
        return float(np.sqrt(np.average((self.values - self.mean()) ** 2, weights=self.weights)))

    def whole(self) -> bool:
        # The first few values settle it for most columns.
        return all((part == np.round(part)).all() for part in (self.values[:50], self.values))

    def quantiles(self, shares: Floats | Sequence[float]) -> Floats:
        """Return, for each share, the smallest value whose cumulative weight reaches it."""
        if self.one_row_each:
            ranks = np.ceil((np.asarray(shares) - _RANK_SLACK) * len(self)).astype(int)
            return np.asarray(self.values[(ranks - 1).clip(min=0)])
        cumulative = np.cumsum(self.weights)
        targets = (np.asarray(shares) - _RANK_SLACK) * cumulative[-1]
        return np.asarray(self.values[np.searchsorted(cumulative, targets)])

    def repeats(self) -> Floats:
        """Return weights as numbers of rows: whole weights as they are, others scaled to mean 1."""
        if self.one_row_each or (self.weights == np.round(self.weights)).all():
            return self.weights
        return self.weights * float(self.counts.sum() / self.weights.sum())

    def interpolated_quantiles(self, count: int) -> Floats:
        """Return NumPy's default quantiles of the rows, at evenly spaced probabilities."""
        cumulative = np.cumsum(self.repeats())
        # Multiplying before dividing keeps a whole rank whole.
        rank = np.arange(count) * (cumulative[-1] - 1) / max(count - 1, 1)
        floor = np.floor(rank)
        below, above = (
            self.values[np.searchsorted(cumulative, r, "right").clip(max=len(self) - 1)]
            for r in (floor, floor + 1)
        )
        quantiles: Floats = below + (above - below) * (rank - floor)
        quantiles[0] = self.values[0]
        quantiles[-1] = self.values[-1]
        return quantiles


def tally(column: Floats, weights: Floats | None = None) -> Tally:
    """Return a column's distinct values with their weights, from one sort."""
    if weights is not None and (weights == 1).all():
        weights = None
    if weights is None:
        ordered = np.sort(column)
    else:
        order = np.argsort(column, kind="stable")
        ordered = column[order]
        weights = weights[order]
    present = int(np.searchsorted(ordered, np.nan))  # NaN sorts last
    starts = np.ones(present + 1, dtype=bool)
    np.not_equal(ordered[1:present], ordered[:present][:-1], out=starts[1:present])
    if starts.all():  # the usual continuous column needs no grouping
        ones = np.broadcast_to(1.0, present)
        summed = ones if weights is None else weights[:present]
        return Tally(ordered[:present], summed, ones, len(column) - present)
    bounds = np.flatnonzero(starts)
    counts = np.diff(bounds).astype(float)
    summed = counts if weights is None else np.add.reduceat(weights[:present], bounds[:-1])
    return Tally(ordered[bounds[:-1]], summed, counts, len(column) - present)


def pool(tallies: Sequence[Tally]) -> Tally:
    if len(tallies) == 1:
        return tallies[0]
    values, inverse = np.unique(np.concatenate([t.values for t in tallies]), return_inverse=True)
    return Tally(
        values,
        np.bincount(inverse, np.concatenate([t.weights for t in tallies])).astype(float),
        np.bincount(inverse, np.concatenate([t.counts for t in tallies])).astype(float),
        sum(t.n_missing for t in tallies),
    )
