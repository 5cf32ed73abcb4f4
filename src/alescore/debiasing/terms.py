"""One feature's columns in the least-squares fit."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from alescore.ale.tally import Tally, tally
from alescore.core.arrays import Bools, Floats
from alescore.data.table import Table

_KNOT_ROWS = 10  # on each side of a knot, or one row would be fitted exactly
_CENTRING_POINTS = 200
_PAIRED_ROWS = 20  # behind a dummy, for it to enter products


class Encoded(NamedTuple):
    """Each is rows x columns."""

    main: Floats  # a spline, or dummies for levels; 0 off the curve
    off: Floats  # dummies for missing and for special codes
    simple: Floats  # the factors of products


def _supported(knots: Floats, rows: Tally) -> Floats:
    """The shared knots, less those around which this group has too few rows."""
    below = np.cumsum(np.append(0, rows.counts))
    under, through = (
        below[np.searchsorted(rows.values, knots, side)] for side in ("left", "right")
    )
    kept = [0]
    for k in range(1, len(knots) - 1):
        if min(under[k], through[k] - through[kept[-1]], below[-1] - through[k]) >= _KNOT_ROWS:
            kept.append(k)
    return knots[[*kept, -1]]


def natural_spline(knots: Floats, values: Floats) -> Floats:
    """A column for each knot but the first, which is 1 at that knot. It is linear beyond the ends."""
    spline = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
    inside = values.clip(knots[0], knots[-1])
    basis, beyond = spline(inside), np.flatnonzero(values != inside)
    basis[beyond] += spline(inside[beyond], 1) * (values - inside)[beyond, None]
    return np.asarray(basis)


@dataclass(frozen=True)
class Term:
    name: str
    knots: Floats  # of a number
    levels: Floats  # those with a dummy: all but the most frequent
    codes: Floats  # the values off the curve; NaN is missing
    paired: Bools  # which of the number or the levels, and then of the codes, enter products
    centre: Floats  # of the main columns, so that a row off the curve is an average one
    simple_centre: Floats
    simple_scale: Floats

    @classmethod
    def of(cls, table: Table, name: str, knots: Floats | None, weights: Floats) -> "Term":
        """With no `knots`, the feature's values are levels."""
        values, given = table.values(name), table.as_given(name)
        rows, off = tally(values, weights), np.isnan(values)
        codes, code_rows = np.unique(given[off], return_counts=True)
        if knots is None or len(rows) < 2 or len(knots) < 2:
            rest = (
                rows.where(np.arange(len(rows)) != np.argmax(rows.weights)) if len(rows) else rows
            )
            rest = rest if knots is None else rest.where(rest.counts < 0)
            knots, levels, counts = np.empty(0), rest.values, rest.counts
            centre = rest.weights / max(rows.weights.sum(), 1e-300)
            means, scales = centre, np.sqrt(centre * (1 - centre))
        else:
            knots, levels, counts = (
                _supported(knots, rows),
                np.empty(0),
                rows.counts.sum(keepdims=True),
            )
            points = rows.quantiles((np.arange(_CENTRING_POINTS) + 0.5) / _CENTRING_POINTS)
            held = replace(rows, values=rows.values.clip(knots[0], knots[-1]))
            centre = natural_spline(knots, points).mean(axis=0)
            means, scales = np.array([held.mean()]), np.array([held.deviation() or 1.0])
        shares = code_rows / len(values)
        paired = np.append(counts, code_rows) >= _PAIRED_ROWS
        scales = np.append(scales, np.sqrt(shares * (1 - shares)).clip(min=1e-9))
        return cls(name, knots, levels, codes, paired, centre, np.append(means, shares), scales)

    @property
    def widths(self) -> tuple[int, int, int]:
        return len(self.centre), len(self.codes), int(self.paired.sum())

    def encode(self, values: Floats, given: Floats) -> Encoded:
        off_curve = np.isnan(values)
        if len(self.knots):
            filled = np.where(off_curve, self.knots[0], values)
            main = natural_spline(self.knots, filled)
            simple = filled.clip(self.knots[0], self.knots[-1])[:, None]
        else:
            main = simple = 1.0 * (values[:, None] == self.levels)
        off = (given[:, None] == self.codes) | (np.isnan(given)[:, None] & np.isnan(self.codes))
        factors = (np.hstack([simple, off]) - self.simple_centre) / self.simple_scale
        factors[off_curve, : simple.shape[1]] = 0
        return Encoded(
            (main - self.centre) * ~off_curve[:, None], 1.0 * off, factors[:, self.paired]
        )
