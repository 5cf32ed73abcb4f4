"""Where a feature's effect differs: splits on the other features that most reduce its spread."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alescore.ale.steps import level_of
from alescore.ale.tally import tally
from alescore.base.arrays import Bools, Floats, Ints
from alescore.base.text import short_number
from alescore.data.table import Table

_DEPTH = 2
_CUTS = 40
_LEAST_SHARE = 0.05
_LEAST_ROWS = 30  # of the searched rows, on each side of a split
_LEAST_GAIN = (
    0.1  # of the spread's sum of squares in all the rows; the other half must show half as much
)
_ROUNDING = 1e-6  # of the predictions' size


@dataclass(frozen=True)
class Local:
    """A feature's local effects: one entry for each row and each step that it serves."""

    row: Ints
    step: Ints
    effect: Floats
    weight: Floats

    def within(self, rows: Bools) -> "Local":
        kept = rows[self.row]
        return Local(self.row[kept], self.step[kept], self.effect[kept], self.weight[kept])

    @cached_property
    def residual(self) -> Floats:
        means = np.bincount(self.step, self.weight * self.effect) / np.bincount(
            self.step, self.weight
        ).clip(min=1e-300)
        return np.asarray(self.effect - means[self.step])

    @property
    def squares(self) -> float:
        return float(self.weight @ self.residual**2)


@dataclass(frozen=True)
class Split:
    feature: str
    cut: float | None = None  # of a number: up to here
    levels: tuple[float, ...] = ()  # or these levels; with neither, the rows that lack the feature

    def holds(self, table: Table) -> Bools:
        values = table.values(self.feature)
        if self.cut is not None:
            return values <= self.cut
        return np.isin(values, self.levels) if self.levels else np.isnan(values)

    def texts(self, table: Table, min_cell: int) -> tuple[str, str]:
        """Return the rule of the rows where the split holds, and that of the others."""
        name = self.feature
        column = table.column(self.feature)
        rows = tally(table.values(self.feature))
        missing = " or missing" if rows.n_missing else ""
        if self.cut is not None:
            return (
                f"{name} <= {short_number(self.cut)}",
                f"{name} > {short_number(self.cut)}{missing}",
            )
        if not self.levels:
            return f"{name} is missing", f"{name} is not missing"
        shown = np.where(rows.counts >= min_cell, column.texts(rows.values), "a rare level")
        inside = np.isin(rows.values, self.levels)
        these = " or ".join(dict.fromkeys(shown[inside]))
        others = " or ".join(dict.fromkeys(shown[~inside]))
        return f"{name} = {these}", f"{name} = {others}{missing}"


def _best_prefix(local: Local, rank: Ints, count: int, least: float) -> tuple[float, int]:
    """Return the gain from parting the ranks up to some one from the rest, and that rank."""
    steps = local.step.max() + 1
    cell = rank * steps + local.step
    weight, total, rows = (
        np.bincount(cell, amounts, count * steps).reshape(count, steps).cumsum(axis=0)
        for amounts in (local.weight, local.weight * local.residual, None)
    )
    rest = weight[-1] - weight
    both = (rows > 0) & (rows < rows[-1])
    gain = np.where(both, total**2 * weight[-1] / np.where(both, weight * rest, 1), 0).sum(axis=1)
    gain *= np.minimum(rows.sum(axis=1), (rows[-1] - rows).sum(axis=1)) >= least
    return float(gain.max()), int(gain.argmax())


def _candidates(
    local: Local, table: Table, name: str, nominal: bool, least: float
) -> Iterator[tuple[float, Split]]:
    """Yield the best splits on one feature, each with the spread of local effects that it removes."""
    values = table.values(name, local.row)
    lacking = np.isnan(values)
    rows = tally(values)
    if lacking.any():
        yield _best_prefix(local, 1 - lacking, 2, least)[0], Split(name)
    if len(rows) < 2:
        return
    if nominal or len(rows) == 2:
        level = level_of(rows.values, values)
        means = np.bincount(level + 1, local.residual, len(rows) + 1)[1:] / rows.counts
        order = np.argsort(means if len(rows) > 2 else rows.values)
        gain, last = _best_prefix(
            local, np.append(np.argsort(order), len(rows))[level], len(rows) + 1, least
        )
        yield gain, Split(name, levels=tuple(np.sort(rows.values[order[: last + 1]]).tolist()))
        return
    low, high = rows.values[[0, -1]]
    for _ in range(2):  # quantiles of all the values, and then of those around the best
        cuts = np.unique(rows.within(low, high).quantiles(np.arange(1, _CUTS + 1) / _CUTS))
        gain, last = _best_prefix(local, np.searchsorted(cuts, values), len(cuts) + 1, least)
        low = cuts[max(last - 1, 0)] if last else low
        high = cuts[min(last + 1, len(cuts) - 1)]
    cut = cuts[min(last, len(cuts) - 1)]
    ordered = table.column(name).levels is not None
    yield (
        gain,
        Split(name, levels=tuple(rows.values[rows.values <= cut].tolist()))
        if ordered
        else Split(name, float(cut)),
    )


def regions_of(
    local: Local,
    table: Table,
    others: Mapping[str, bool],
    searched: Bools,
    size: float,
    min_cell: int,
) -> Iterator[tuple[str, Bools]]:
    """Yield each region's rule and rows. `others` says which are nominal; `size` is the predictions'."""
    halves = local.within(searched), local.within(~searched)
    least = max(_LEAST_ROWS, _LEAST_SHARE * len(halves[0].row))

    def gain(half: Local, rows: Bools, holds: Bools) -> float:
        parts = half.within(rows & holds).squares + half.within(rows & ~holds).squares
        return (half.within(rows).squares - parts) / (half.squares or 1)

    def grow(rule: tuple[str, ...], rows: Bools) -> Iterator[tuple[str, Bools]]:
        """Yield the regions within these rows. A split that one half finds must hold in the other."""
        own = halves[0].within(rows)
        varied = len(rule) < _DEPTH and own.squares > own.weight.sum() * (_ROUNDING * size) ** 2
        found = [
            one
            for name in others
            if varied
            for one in _candidates(own, table, name, others[name], least)
        ]
        best, split = max(found, key=lambda one: one[0], default=(0.0, None))
        holds = split.holds(table) if split and best > 0 else rows
        if (
            split
            and gain(halves[0], rows, holds) >= _LEAST_GAIN
            and gain(halves[1], rows, holds) >= _LEAST_GAIN / 2
        ):
            for text, side in zip(split.texts(table, min_cell), (holds, ~holds), strict=True):
                yield from grow((*rule, text), rows & side)
        elif rule:
            bracketed = (f"({part})" if " or " in part and len(rule) > 1 else part for part in rule)
            yield " and ".join(bracketed), rows

    return grow((), np.ones(table.n_rows, dtype=bool))
