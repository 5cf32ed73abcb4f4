"""From the errors of a curve's parts to a `CurveEstimate`, with no refit.

A covariance is kept as a square root of itself. Each row of that root becomes a replicate one tiny
step from the estimate, so any statistic of the curve gets its delta-method error.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alescore.ale.curves import Curves
from alescore.core.arrays import Floats, Ints
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.inference.replication import indicators

_STEP = 1e-3
_MOST_REPLICATES = 300  # past it, a joint covariance of many groups is sketched, to about 4%


class Errors(NamedTuple):
    """Rows whose cross-products are a covariance. Rows with one ID, in any group, move together."""

    ids: Ints
    rows: Floats

    def with_more(self, rows: Floats, first_id: int) -> "Errors":
        """Add errors that are independent of everything else."""
        return Errors(
            np.append(self.ids, first_id + np.arange(len(rows))), np.vstack([self.rows, rows])
        )


def compressed(parts: Sequence[Errors], first_id: int) -> list[Errors]:
    """The same covariances, within and between the parts, in few rows."""
    ids, widths = (
        np.unique(np.concatenate([p.ids for p in parts])),
        [p.rows.shape[1] for p in parts],
    )
    sketched = len(parts) > 1 and min(len(ids), sum(widths)) > _MOST_REPLICATES
    height = _MOST_REPLICATES if sketched else len(ids)
    signs = (
        np.random.default_rng(0).choice([-1.0, 1.0], len(ids)) if sketched else np.ones(len(ids))
    )
    places = [np.searchsorted(ids, part.ids) for part in parts]
    joint = np.hstack(
        [
            indicators(at % height, height) @ (part.rows * signs[at, None])
            for at, part in zip(places, parts, strict=True)
        ]
    )
    joint = np.asarray(np.linalg.qr(joint, mode="r")) if height > sum(widths) else joint
    blocks = np.split(joint, np.cumsum(widths)[:-1], axis=1)
    used = [np.flatnonzero(block.any(axis=1) | (np.arange(len(block)) == 0)) for block in blocks]
    return [Errors(first_id + rows, block[rows]) for rows, block in zip(used, blocks, strict=True)]


def moved(point: Curves, moves: Floats) -> Curves:
    """The curve after each move: a row of changes in its effects, its masses and its codes' effects."""
    size = point.effect.shape[1]
    effect, mass, apart = np.split(moves, [size, 2 * size], axis=1)
    return Curves(
        point.effect + effect,
        point.mass + mass,
        point.centring + mass,
        effect[:, :0],
        point.apart + apart,
    )


def curve_with(
    point: Curves, errors: Errors, df: float, design_df: float, size: float | None = None
) -> CurveEstimate:
    """`size` is that of the largest error, where several curves are to take the very same steps."""
    step = _STEP / max(1.0, float(np.abs(errors.rows).max(initial=0)) if size is None else size)
    scheme = Scheme(errors.ids, np.full(len(errors.ids), step**-2), df, design_df)
    return CurveEstimate(point, moved(point, step * errors.rows), scheme)
