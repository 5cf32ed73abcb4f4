"""Curves: from step sums to the accumulated effect at every point of an axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from alescore.ale.nodes import Nodes
from alescore.ale.steps import Layout, StepSums, end_weights
from alescore.base.arrays import Bools, Floats, Ints

# The arrays that have a sampling error, and all the arrays.
ESTIMATED = ("effect", "mass", "centring", "level", "base", "top", "apart", "bend", "margins")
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
    base, top : curves x points
        For the step that arrives at each point, the mean prediction of its rows where it starts, and
        where it ends. They give the step's ratio.
    spread : curves x points
        The standard deviation of the local effects in that step.
    apart : curves x codes
        The effects of the values that lie off the curve: missing, and then each special code.
    bend : curves x nodes
        How far the mean prediction of a bin's rows lies, at each node, from the chord across that bin.
    margins : curves x (points + nodes)
        For a feature in focus, the mean prediction with every row at each point, and at each node.
        Any other feature has none.
    nodes : Nodes
        The values between the edges at which the curve is known. With none, it is read on the chords.
    """

    effect: Floats
    mass: Floats
    centring: Floats
    level: Floats
    base: Floats
    top: Floats
    spread: Floats
    apart: Floats
    bend: Floats
    margins: Floats
    nodes: Nodes = field(default_factory=Nodes)

    @classmethod
    def absent(cls, size: int, n_apart: int = 0) -> "Curves":
        """Return one curve that has no value at any of its points."""
        return cls(
            effect=np.full((1, size), np.nan),
            mass=np.full((1, size), np.nan),
            centring=np.full((1, size), np.nan),
            level=np.full((1, 1), np.nan),
            base=np.full((1, size), np.nan),
            top=np.full((1, size), np.nan),
            spread=np.full((1, size), np.nan),
            apart=np.full((1, n_apart), np.nan),
            bend=np.empty((1, 0)),
            margins=np.empty((1, 0)),
        )

    def with_nodes(self, nodes: Nodes, *, margins: bool) -> "Curves":
        """Return the curves with room for these nodes, and for margins, which are as yet unknown."""
        n_margins = (self.effect.shape[1] + len(nodes)) * margins
        return replace(
            self,
            bend=np.full((len(self), len(nodes)), np.nan),
            margins=np.full((len(self), n_margins), np.nan),
            nodes=nodes,
        )

    def on_chords(self) -> "Curves":
        """Return the curves as straight lines between their edges."""
        return replace(self, bend=self.bend[:, :0], margins=self.margins[:, :0], nodes=Nodes())

    def zeroed(self) -> "Curves":
        return self._map(np.zeros_like)

    def without_points(self, points: Ints) -> "Curves":
        """Return the curves with no value at these points, and the masses shared among the others."""
        size = self.effect.shape[1]
        gaps = np.zeros(size)
        gaps[points] = np.nan
        whole = np.nan if len(points) == size else 0.0
        mass = self.mass + gaps
        mass /= np.nansum(mass, axis=1, keepdims=True).clip(min=1e-300)
        margin_gaps = np.append(gaps, np.full(len(self.nodes), whole))[: self.margins.shape[1]]
        return replace(
            self,
            effect=self.effect + gaps,
            mass=mass,
            centring=mass,
            level=self.level + whole,
            base=self.base + gaps,
            top=self.top + gaps,
            bend=self.bend + whole,
            margins=self.margins + margin_gaps,
        )

    @classmethod
    def stack(cls, parts: Sequence["Curves"]) -> "Curves":
        """Return the curves of all the parts, in order."""
        arrays = {name: np.vstack([getattr(part, name) for part in parts]) for name in _ARRAYS}
        return cls(**arrays, nodes=parts[0].nodes)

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
            base=np.mean([curves.base for curves in models], axis=0),
            top=np.mean([curves.top for curves in models], axis=0),
            bend=np.mean([curves.bend for curves in models], axis=0),
            margins=np.mean([curves.margins for curves in models], axis=0),
            spread=first.spread * np.nan,
            apart=np.mean([curves.apart for curves in models], axis=0),
        )

    def _map(self, change: Callable[[Floats], Floats]) -> "Curves":
        return Curves(**{name: change(getattr(self, name)) for name in _ARRAYS}, nodes=self.nodes)

    def __len__(self) -> int:
        return len(self.effect)

    def __getitem__(self, rows: slice) -> "Curves":
        return self._map(lambda array: array[rows])

    def without_spread(self) -> "Curves":
        """Return the curves as replicates are kept, which have no use for a spread."""
        return replace(self, spread=self.spread[:, :0])

    @property
    def has_margins(self) -> bool:
        return bool(self.margins.shape[1])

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
    of_starts, to_base, to_top = end_weights(layout)
    starts = np.where(np.isnan(curves.effect[0]), np.nan, sums.mean_start @ of_starts)
    curves.base[0] = starts + sums.mean @ to_base
    curves.top[0] = starts + sums.mean @ to_top
    curves.spread[0, kept] = np.sqrt(sums.squares / np.where(sums.weight > 0, sums.weight, np.nan))
    if convention == "paper":
        present = np.isfinite(curves.effect)
        curves.mass[present] = 1 / present.sum()
        if axis.numeric:
            both_sides = sums.weight + np.roll(sums.weight, -1)
            curves.centring[0, kept] = both_sides / both_sides.sum()
    return curves
