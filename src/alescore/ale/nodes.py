"""The values between a number's edges at which its curve is also kept, and reading between them."""

import math
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline

from alescore.base.arrays import Floats, Ints

_LEAST_PARTS = 3  # of a bin, through whose ends a cubic can be drawn
_MOST_PARTS = 12
_USUAL_BINS = 10


@dataclass(frozen=True)
class Nodes:
    """Values that lie strictly between edges.

    Attributes
    ----------
    joints : tuple of float
        Those of them at which the curve may break. Between two joints or edges it is a cubic spline.
    """

    values: tuple[float, ...] = ()
    joints: tuple[float, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def weights(self, low: float, high: float, value: float) -> tuple[Ints, Floats]:
        """Return a bin's nodes, and the weights that read a curve at a value inside it.

        The weights are those of the bin's lower edge, of its nodes, and of its upper edge.
        """
        values = np.array(self.values)
        inner = np.flatnonzero((low < values) & (values < high))
        places = np.array([low, *values[inner], high])
        if value in places:
            return inner, np.asarray(places == value, dtype=float)
        start = max(joint for joint in (low, *self.joints) if joint < value)
        stop = min(joint for joint in (high, *self.joints) if joint > value)
        piece = np.flatnonzero((start <= places) & (places <= stop))
        weights = np.zeros(len(places))
        weights[piece] = CubicSpline(places[piece], np.eye(len(piece)))(value)
        return inner, weights


def lay_nodes(
    edges: Sequence[float],
    *,
    whole: bool,
    jumps: Collection[tuple[float, float]] = (),
    fineness: int = 1,
) -> Nodes:
    """Return nodes that divide each bin evenly, and a wide bin into more parts.

    A `whole` number gets only whole nodes. `jumps` are pairs of neighbouring values between which the
    curve jumps, and is read as a straight line. `fineness` multiplies the number of parts.
    """
    widths = np.diff(edges)
    usual = statistics.median(widths.tolist()) * min(len(widths) / _USUAL_BINS, 1)
    inner_joints = sorted(
        {x for jump in jumps for x in jump if edges[0] < x < edges[-1]} - set(edges)
    )
    values = set(inner_joints)
    for low, high in pairwise(sorted([*edges, *inner_joints])):
        if len(widths) > _MOST_PARTS * _USUAL_BINS and high - low <= _LEAST_PARTS * usual:
            continue  # the edges are fine enough
        n_parts = fineness * min(max(round(2 * (high - low) / usual), _LEAST_PARTS), _MOST_PARTS)
        if whole and high - low <= n_parts + 2:
            n_parts = max(math.ceil(high - low), 1)
        inner = [low + part * ((high - low) / n_parts) for part in range(1, n_parts)]
        if whole:
            inner = [float(round(node)) for node in inner]
        if not any(below <= low and high <= above for below, above in jumps):
            values.update(node for node in inner if low < node < high)
    return Nodes(tuple(sorted(values)), tuple(inner_joints))
