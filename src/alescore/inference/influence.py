"""From the rows' influence on a curve to a `CurveEstimate`, with no refit.

A covariance is kept as a square root of itself. Each row of that root becomes a replicate one tiny
step from the estimate, so any statistic of the curve gets its delta-method error.

A change in a curve is one vector: `Changes` says where each of its arrays lies.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from alescore.ale.curves import Curves
from alescore.base.arrays import Floats, Ints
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
    overlap : tuple of float
        As in `Coverage`.
    """

    point: Curves
    errors: Floats
    independent: Floats
    paired_moves: Floats
    overlap: tuple[float, ...] = ()

    def paired(self, scheme: Scheme) -> CurveEstimate:
        """Return the curve on the replicates that all the models share."""
        return CurveEstimate(self.point, moved_by(self.point, self.paired_moves), scheme)


class Changes(NamedTuple):
    """Where each of a curve's arrays lies in a change."""

    effect: slice
    mass: slice
    level: slice
    base: slice
    top: slice
    apart: slice
    bend: slice
    margins: slice

    @classmethod
    def of(cls, curves: Curves) -> "Changes":
        bounds = np.cumsum([0, *(getattr(curves, name).shape[1] for name in cls._fields)]).tolist()
        return cls(*(slice(start, stop) for start, stop in pairwise(bounds)))

    @property
    def width(self) -> int:
        return int(self.margins.stop)


def as_change(curves: Curves) -> Floats:
    """Return one curve's numbers in the order of a change."""
    return np.hstack([getattr(curves, name) for name in Changes._fields]).ravel()


def moved_by(point: Curves, changes: Floats) -> Curves:
    """Return the curve after each of these changes."""
    at = Changes.of(point)
    arrays = {name: getattr(point, name) + changes[:, span] for name, span in at._asdict().items()}
    centring = point.centring + changes[:, at.mass]
    return Curves(**arrays, centring=centring, spread=changes[:, :0], nodes=point.nodes)


def step_for(point: Curves, root: CovarianceRoot) -> float:
    """Return the share of each error by which a replicate is to lie from the estimate.

    A huge error, as of a level without events, takes a smaller share, over which a statistic is still
    straight. A curve of huge numbers, such as national incomes, must not: its move would be rounded away.
    """
    magnitude = float(np.nan_to_num(np.abs(as_change(point))).max())
    largest_move = _STEP * max(1.0, _STEP * magnitude)
    return min(_STEP, largest_move / float(np.abs(root.rows).max(initial=1e-300)))


def delta_method_estimate(
    point: Curves, root: CovarianceRoot, *, df: float, design_df: float, step: float
) -> CurveEstimate:
    """Return the curve with a replicate for each row of the root, times the `step`."""
    scheme = Scheme(root.ids, np.full(len(root.ids), step**-2), df, design_df)
    return CurveEstimate(point, moved_by(point, step * root.rows), scheme)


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
        delta_method_estimate(
            curve.point,
            root,
            df=scheme.df,
            design_df=scheme.design_df,
            step=step_for(curve.point, root),
        )
        for curve, root, scheme in zip(curves, roots, schemes, strict=True)
    ]
