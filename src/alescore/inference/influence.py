"""From the rows' influence on a curve to a `CurveEstimate`, with no refit.

A covariance is kept as a square root of itself. Each row of that root becomes a replicate one tiny
step from the estimate, so any statistic of the curve gets its delta-method error.

A change in a curve is one vector: its effects, masses and level, its codes' effects, and its spline.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from alescore.ale.curves import Curves
from alescore.core.arrays import Floats, Ints
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.inference.replication import indicators

_STEP = 1e-3
_MOST_REPLICATES = 300  # past it, a joint covariance of many groups is sketched, to about 4%
IDS_OF_A_GROUP = 1 << 32


class CovarianceRoot(NamedTuple):
    """Rows whose cross-products are a covariance. Rows with one ID, in any group, move together."""

    ids: Ints
    rows: Floats


@dataclass(frozen=True)
class LinearisedCurve:
    """One group's curve, with its errors to first order.

    Attributes
    ----------
    errors : replicates x changes
        The sampling errors, with a row for each replicate of the group's design. In a group that shares
        its replicates with none, they may be fewer rows with the same cross-products.
    independent : any x changes
        Further errors, which move with nothing in any other group.
    paired_moves : replicates x changes
        What each of the replicates that all the models share would do to the curve.
    """

    point: Curves
    errors: Floats
    independent: Floats
    paired_moves: Floats

    def at_edges(self) -> "LinearisedCurve":
        """Return the curve with only the errors of its effects, which is all that a test needs."""
        size = self.point.effect.shape[1]
        point = replace(
            self.point, apart=self.point.apart[:, :0], spline=self.point.spline[:, :0], knots=()
        )
        keep = np.eye(self.errors.shape[1], n_sampled(size))
        keep[size:] = 0
        return LinearisedCurve(point, self.errors @ keep, self.independent @ keep, keep[:0])

    def paired(self, scheme: Scheme) -> CurveEstimate:
        """Return the curve on the replicates that all the models share."""
        return CurveEstimate(self.point, moved(self.point, self.paired_moves), scheme)


def n_sampled(size: int) -> int:
    """Return the length of a change's effects, masses and level, for a curve of so many points."""
    return 2 * size + 1


def as_change(curves: Curves) -> Floats:
    """Return one curve's numbers in the order of a change."""
    return np.hstack(
        [curves.effect, curves.mass, curves.level, curves.apart, curves.spline]
    ).ravel()


def moved(point: Curves, changes: Floats) -> Curves:
    """Return the curve after each of these changes."""
    size = point.effect.shape[1]
    bounds = np.cumsum([size, size, 1, point.apart.shape[1]])
    effect, mass, level, apart, spline = np.split(changes, bounds, axis=1)
    return replace(
        point,
        effect=point.effect + effect,
        mass=point.mass + mass,
        centring=point.centring + mass,
        level=point.level + level,
        spread=effect[:, :0],
        apart=point.apart + apart,
        spline=point.spline + spline,
    )


def delta_method_estimate(
    point: Curves, root: CovarianceRoot, *, df: float, design_df: float, size: float | None = None
) -> CurveEstimate:
    """Return the curve with a replicate for each row of the root.

    `size` is that of the largest error. Pass it where several curves are to take the same steps.
    """
    if size is None:
        size = float(np.abs(root.rows).max(initial=0))
    step = _STEP / max(1.0, size)
    scheme = Scheme(root.ids, np.full(len(root.ids), step**-2), df, design_df)
    return CurveEstimate(point, moved(point, step * root.rows), scheme)


def root_of_products(products: Floats) -> Floats:
    """Return rows whose cross-products are these. What a cancellation leaves is rounding error."""
    scale = np.sqrt(np.diag(products)).clip(min=1e-300)
    values, vectors = np.linalg.eigh(products / scale / scale[:, None])
    lengths = np.sqrt(np.where(values > 1e-13 * values[-1], values, 0))
    return np.asarray(lengths[:, None] * vectors.T * scale)


def _side_by_side(roots: Sequence[CovarianceRoot]) -> Floats:
    """Return one root for all the parts, in which rows with the same ID are one row."""
    ids = np.unique(np.concatenate([root.ids for root in roots]))
    widths = [root.rows.shape[1] for root in roots]
    height = len(ids)
    signs = np.ones(len(ids))
    if len(roots) > 1 and min(len(ids), sum(widths)) > _MOST_REPLICATES:
        # A count sketch: rows are given random signs, and added into fewer.
        height = _MOST_REPLICATES
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(ids))
    blocks = []
    for root in roots:
        places = np.searchsorted(ids, root.ids)
        blocks.append(indicators(places % height, height) @ (root.rows * signs[places, None]))
    return np.hstack(blocks)


def compress(roots: Sequence[CovarianceRoot], first_id: int) -> list[CovarianceRoot]:
    """Return roots of the same covariances, within and between the parts, in few rows."""
    widths = [root.rows.shape[1] for root in roots]
    joint = (
        roots[0].rows if len(roots) == 1 and len(roots[0].ids) > widths[0] else _side_by_side(roots)
    )
    if len(joint) > sum(widths):
        joint = root_of_products(joint.T @ joint)
    compressed = []
    for block in np.split(joint, np.cumsum(widths)[:-1], axis=1):
        used = np.asarray(block.any(axis=1))
        used[0] = True  # an error of exactly 0 is still an error
        compressed.append(CovarianceRoot(first_id + np.flatnonzero(used), block[used]))
    return compressed


def joint_estimates(
    curves: Sequence[LinearisedCurve], schemes: Sequence[Scheme], numbers: Sequence[int]
) -> list[CurveEstimate]:
    """Return the estimates of one feature in groups whose errors move together.

    `schemes` are those of each curve's errors. `numbers` tell each group from all the study's others.
    """
    roots = []
    for curve, scheme, number in zip(curves, schemes, numbers, strict=True):
        own_ids = (1 + number) * IDS_OF_A_GROUP + np.arange(len(curve.independent))
        rows = np.vstack([curve.errors, curve.independent])
        roots.append(CovarianceRoot(np.append(scheme.ids[: len(curve.errors)], own_ids), rows))
    if not roots:
        return []
    roots = compress(roots, first_id=numbers[0] * IDS_OF_A_GROUP)
    return [
        delta_method_estimate(curve.point, root, df=scheme.df, design_df=scheme.design_df)
        for curve, root, scheme in zip(curves, roots, schemes, strict=True)
    ]
