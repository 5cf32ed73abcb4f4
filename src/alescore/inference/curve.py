"""A feature's curve with its uncertainty, and Rubin's rules for the curves of several imputations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alescore.ale.curves import ESTIMATED, Curves
from alescore.base.arrays import Bools, Floats
from alescore.inference.estimate import Estimate, Scheme

Statistic = Callable[[Curves], Floats]  # with a leading entry for each curve


@dataclass(frozen=True)
class CurveEstimate:
    point: Curves  # one curve
    replicates: Curves
    scheme: Scheme

    @classmethod
    def exact(cls, curve: Curves) -> "CurveEstimate":
        """Return a curve that has no interval."""
        return cls(curve, curve[:0].without_spread(), Scheme.none())

    @classmethod
    def of_fits(cls, fits: Curves, scheme: Scheme) -> "CurveEstimate":
        """Return the estimate from the folds' curves, or from the whole sample's and then its replicates'."""
        if scheme.folds:
            return cls(fits.pooled(), fits.without_spread(), scheme)
        return cls(fits[:1], fits[1:].without_spread(), scheme)

    @classmethod
    def average(cls, models: Sequence["CurveEstimate"]) -> "CurveEstimate":
        """Return the mean of models that share a scheme, replicate by replicate."""
        scheme = models[0].scheme
        replicates = Curves.average([m.replicates for m in models])
        point = Curves.average([model.point for model in models])
        return cls(point, replicates, scheme)

    @property
    def effect(self) -> Floats:
        return np.asarray(self.point.effect[0])

    @property
    def mass(self) -> Floats:
        return np.asarray(self.point.mass[0])

    @property
    def complete(self) -> Bools:
        """Return the points that the curve and all its replicates have."""
        return np.asarray(
            np.isfinite(self.effect) & np.isfinite(self.replicates.effect).all(axis=0)
        )

    @property
    def folds(self) -> Curves:
        """Return the training sets' own curves, where the estimate is their mean."""
        return self.replicates if self.scheme.folds else self.replicates[:0]

    def of(self, statistic: Statistic) -> Estimate:
        return self.scheme.estimate(statistic(self.point)[0], statistic(self.replicates))

    def tested(self, statistic: Statistic) -> Estimate:
        """Return the same, at the centre from which its errors are measured."""
        found = self.of(statistic)
        return (
            replace(found, value=statistic(self.folds).mean(axis=0)) if len(self.folds) else found
        )


def pooled_scheme(schemes: Sequence[Scheme]) -> Scheme:
    """Return the copies' replicates, whose variances average; then the copies themselves."""
    count = len(schemes)
    ids = [scheme.ids * count + copy for copy, scheme in enumerate(schemes)]
    multipliers = [scheme.multipliers / count for scheme in schemes]
    between = np.full(count, (1 + 1 / count) / (count - 1))
    return Scheme(
        np.concatenate([*ids, -1 - np.arange(count)]),
        np.concatenate([*multipliers, between]),
        min(scheme.df for scheme in schemes),
        min(scheme.design_df for scheme in schemes),
    )


def pooled_replicates(
    values: Sequence[Floats], replicates: Sequence[Floats], centre: Floats
) -> Floats:
    """Return every copy's replicates, moved to the common centre, in the order of `pooled_scheme`."""
    own = [centre + (some - value) for value, some in zip(values, replicates, strict=True)]
    return np.concatenate([*own, np.array(values)])


def pooled_curve(copies: Sequence[CurveEstimate]) -> CurveEstimate:
    point = Curves.stack([copy.point for copy in copies]).pooled()
    parts = {
        name: pooled_replicates(
            [getattr(copy.point, name)[0] for copy in copies],
            [getattr(copy.replicates, name) for copy in copies],
            getattr(point, name)[0],
        )
        for name in ESTIMATED
    }
    replicates = Curves(**parts, spread=parts["effect"][:, :0], nodes=point.nodes)
    return CurveEstimate(point, replicates, pooled_scheme([copy.scheme for copy in copies]))
