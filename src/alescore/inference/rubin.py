"""Rubin's rules, for plausible values and multiple imputations."""

from collections.abc import Sequence

import numpy as np

from alescore.ale.curves import ESTIMATED, Curves
from alescore.base.arrays import Floats
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme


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
