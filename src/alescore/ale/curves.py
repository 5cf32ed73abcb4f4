"""Curves: from step sums to the accumulated effect at every point of an axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alescore.ale.steps import Layout, StepSums
from alescore.core.arrays import Bools, Floats

# The arrays that have a sampling error, and all the arrays.
ESTIMATED = ("effect", "mass", "centring", "level", "apart", "spline")
_ARRAYS = (*ESTIMATED, "spread")


@dataclass(frozen=True)
class Curves:
    """One or more curves of one feature, such as its estimate in each fold.

    Every array has a row for each curve. A value is NaN where the curve has none.

    Attributes
    ----------
    effect : curves x points
        The uncentred accumulated local effect, g.
    mass : curves x points
        The share of the rows at each point, m.
    centring : curves x points
        The weights of the centring constant. They are the masses, but for the paper's convention.
    level : curves x 1
        The mean outcome, or a model's mean prediction, in the rows that lie on the curve.
    spread : curves x points
        The standard deviation of the local effects in the step that arrives at each point.
    apart : curves x codes
        The effects of the values that lie off the curve: missing, and then each special code.
    spline : curves x (knots - 1)
        The heights of the spline that the curve follows between its edges, if it has one.
    knots : tuple of float
        That spline's knots. With none, the curve is linear between its edges.
    """

    effect: Floats
    mass: Floats
    centring: Floats
    level: Floats
    spread: Floats
    apart: Floats
    spline: Floats
    knots: tuple[float, ...] = ()

    @classmethod
    def absent(cls, size: int, n_apart: int = 0) -> "Curves":
        """Return one curve that has no value at any of its points."""
        return cls(
            effect=np.full((1, size), np.nan),
            mass=np.full((1, size), np.nan),
            centring=np.full((1, size), np.nan),
            level=np.full((1, 1), np.nan),
            spread=np.full((1, size), np.nan),
            apart=np.full((1, n_apart), np.nan),
            spline=np.empty((1, 0)),
        )

    @classmethod
    def stack(cls, parts: Sequence["Curves"]) -> "Curves":
        """Return the curves of all the parts, in order."""
        arrays = {name: np.vstack([getattr(part, name) for part in parts]) for name in _ARRAYS}
        return cls(**arrays, knots=parts[0].knots)

    @classmethod
    def average(cls, models: Sequence["Curves"]) -> "Curves":
        """Return the mean over models, curve by curve. Spreads do not average, so it has none."""
        first = models[0]
        effect = np.mean([curves.effect for curves in models], axis=0)
        gaps = np.where(np.isnan(effect), np.nan, 0.0)
        return replace(
            first,
            effect=effect,
            mass=first.mass + gaps,
            centring=first.centring + gaps,
            level=np.mean([curves.level for curves in models], axis=0),
            spread=first.spread * np.nan,
            apart=np.mean([curves.apart for curves in models], axis=0),
        )

    def _map(self, change: Callable[[Floats], Floats]) -> "Curves":
        return Curves(**{name: change(getattr(self, name)) for name in _ARRAYS}, knots=self.knots)

    def __len__(self) -> int:
        return len(self.effect)

    def __getitem__(self, rows: slice) -> "Curves":
        return self._map(lambda array: array[rows])

    def without_spread(self) -> "Curves":
        """Return the curves as replicates are kept, which have no use for a spread."""
        return replace(self, spread=self.spread[:, :0])

    @property
    def estimable(self) -> Bools:
        """Tell which of the curves exist."""
        return np.asarray(np.isfinite(self.effect).any(axis=1))

    @property
    def mean(self) -> Floats:
        """Return each curve's mean over its rows, as curves x 1."""
        return np.asarray(np.nansum(self.centring * self.effect, axis=1, keepdims=True))

    @property
    def centred(self) -> Floats:
        """Return each curve less its mean, as curves x points."""
        return self.effect - self.mean

    @property
    def baseline(self) -> Floats:
        """Return what turns each curve g into the risk, or the mean, h = g - mean g + level."""
        return np.asarray((self.level - self.mean)[:, 0])

    def from_logarithms(self, reference: int) -> "Curves":
        """Return curves of a rate, given those of its logarithm and the rate's own level.

        The rate is h = level exp(g) / mean exp(g), so its ratios are those of the log-linear model.
        """
        relative = np.exp(self.effect)
        rate = (
            self.level
            * relative
            / np.nansum(self.centring * relative, axis=1, keepdims=True).clip(min=1e-300)
        )
        return replace(
            self,
            effect=rate - rate[:, reference : reference + 1],
            spread=self.spread * rate[:, : self.spread.shape[1]],
            apart=self.level * np.expm1(self.apart),
        )

    def pooled(self) -> "Curves":
        """Return their mean as one curve. A level that some curve lacks has no mass in that one."""
        if len(self) == 1:
            return self
        mean = self._map(lambda array: mean_present(array)[None])
        count = np.where(np.isnan(mean.effect), np.nan, max(self.estimable.sum(), 1))
        return replace(
            mean,
            mass=np.nansum(self.mass, axis=0) / count,
            centring=np.nansum(self.centring, axis=0) / count,
        )


def mean_present(values: Floats) -> Floats:
    """Return the mean over the first axis of what is not NaN. Where all is, return NaN quietly."""
    count = np.isfinite(values).sum(axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(count > 0, count, np.nan))


def accumulate(layout: Layout, sums: StepSums, convention: str) -> Curves:
    """Return the curve whose steps are the mean local effects (Apley and Zhu, 2020)."""
    axis = layout.axis
    kept = layout.kept
    effect = np.cumsum(sums.mean) if axis.chained else sums.mean
    curves = Curves.absent(axis.size)
    if axis.numeric:
        # The edge of an empty bin is interpolated, and has no mass.
        curves.effect[0] = np.interp(axis.edges, layout.values, effect)
        curves.effect[0] -= curves.effect[0, axis.reference]
        curves.mass[0] = 0.0
    else:
        curves.effect[0, kept] = effect - effect[layout.reference]
    curves.mass[0, kept] = sums.mass / sums.mass.sum()
    curves.centring[0] = curves.mass[0]
    curves.level[0] = sums.predicted / sums.mass.sum()
    curves.spread[0, kept] = np.sqrt(sums.squares / np.where(sums.weight > 0, sums.weight, np.nan))
    if convention == "paper":
        present = np.isfinite(curves.effect)
        curves.mass[present] = 1 / present.sum()
        if axis.numeric:
            both_sides = sums.weight + np.roll(sums.weight, -1)
            curves.centring[0, kept] = both_sides / both_sides.sum()
    return curves
