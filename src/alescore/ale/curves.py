"""Curves: from step sums to the accumulated effect at every point of an axis."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from alescore.ale.steps import Layout, StepSums
from alescore.core.arrays import Bools, Floats


@dataclass(frozen=True)
class Curves:
    """Some curves of one feature. Every array is curves x points, NaN where absent."""

    effect: Floats  # uncentred
    mass: Floats
    centring: Floats  # weights of the centring constant: the masses, but for the paper's convention
    spread: Floats  # standard deviation of the local effects of the step that arrives here
    apart: Floats  # curves x codes: the effects of values that lie off the curve

    @classmethod
    def absent(cls, size: int, n_apart: int = 0) -> "Curves":
        """One curve that has no value."""
        return cls(*(np.full((1, width), np.nan) for width in (size, size, size, size, n_apart)))

    @classmethod
    def stack(cls, parts: Sequence["Curves"]) -> "Curves":
        return cls(*(np.vstack([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @classmethod
    def average(cls, models: Sequence["Curves"]) -> "Curves":
        """The mean over models, curve by curve. Spreads do not average, so there is none."""
        first = models[0]
        effect = np.mean([curves.effect for curves in models], axis=0)
        gap = np.where(np.isnan(effect), np.nan, 0.0)
        apart = np.mean([curves.apart for curves in models], axis=0)
        return cls(effect, first.mass + gap, first.centring + gap, first.spread * np.nan, apart)

    def __len__(self) -> int:
        return len(self.effect)

    def __getitem__(self, rows: slice) -> "Curves":
        return Curves(*(getattr(self, f.name)[rows] for f in fields(self)))

    def without_spread(self) -> "Curves":
        return replace(self, spread=self.spread[:, :0])

    @property
    def estimable(self) -> Bools:
        """Which of the curves exist."""
        return np.asarray(np.isfinite(self.effect).any(axis=1))

    @property
    def centred(self) -> Floats:
        return np.asarray(self.effect - np.nansum(self.centring * self.effect, 1, keepdims=True))

    def pooled(self) -> "Curves":
        """Their mean, as one curve. A level that some curve lacks has no mass there."""
        if len(self) == 1:
            return self
        effect = mean_present(self.effect)
        count = np.where(np.isnan(effect), np.nan, max(self.estimable.sum(), 1))
        mass, centring = (np.nansum(part, axis=0) / count for part in (self.mass, self.centring))
        parts = effect, mass, centring, mean_present(self.spread), mean_present(self.apart)
        return Curves(*(part[None] for part in parts))


def mean_present(values: Floats) -> Floats:
    """The mean over the first axis of what is not NaN; NaN, quietly, where all is."""
    count = np.isfinite(values).sum(axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(count > 0, count, np.nan))


def accumulate(layout: Layout, sums: StepSums, convention: str) -> Curves:
    axis, kept = layout.axis, layout.kept
    effect = np.cumsum(sums.mean) if axis.chained else sums.mean
    curves = Curves.absent(axis.size)
    if axis.numeric:
        curves.effect[0] = np.interp(axis.edges, layout.values, effect)
        curves.mass[0] = curves.centring[0] = 0.0
    else:
        curves.effect[0, kept] = effect - effect[layout.reference]
    curves.mass[0, kept] = curves.centring[0, kept] = sums.mass / sums.mass.sum()
    curves.spread[0, kept] = np.sqrt(sums.squares / np.where(sums.weight > 0, sums.weight, np.nan))
    if convention == "paper":
        present = np.isfinite(curves.effect)
        curves.mass[present] = 1 / present.sum()
        if axis.numeric:
            both_sides = sums.weight + np.roll(sums.weight, -1)
            curves.centring[0, kept] = both_sides / both_sides.sum()
    return curves
