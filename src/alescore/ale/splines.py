"""Natural cubic splines, written by their heights at the knots."""

import functools

import numpy as np
from scipy import sparse

from alescore.core.arrays import Floats


@functools.lru_cache(1024)
def _pieces(knots: tuple[float, ...]) -> Floats:
    """Return the cardinal splines as cubics in the distance from a knot, as (4 x pieces) x splines.

    The first piece is the line below the first knot, and the last is the line above the last.
    """
    widths = np.diff(knots)[:, None]
    heights = np.eye(len(knots))[:, 1:]
    chords = np.diff(heights, axis=0) / widths
    # The second derivatives are 0 at the ends, and make the first derivatives agree at the other knots.
    inner = widths[1:-1, 0]
    system = np.diag(2 * (widths[:-1] + widths[1:])[:, 0])
    if len(knots) > 2:
        system += np.diag(inner, 1) + np.diag(inner, -1)
    bends = np.pad(np.linalg.solve(system, 6 * np.diff(chords, axis=0)), ((1, 1), (0, 0)))
    slopes = chords - widths * (2 * bends[:-1] + bends[1:]) / 6
    cubics = np.stack(
        [heights[:-1], slopes, bends[:-1] / 2, np.diff(bends, axis=0) / widths / 6], axis=1
    )
    flat = np.zeros(len(knots) - 1)
    below = [heights[0], slopes[0], flat, flat]
    above = [heights[-1], chords[-1] + widths[-1] * bends[-2] / 6, flat, flat]
    return np.vstack([below, *cubics, above])


def natural_spline_basis(knots: Floats, values: Floats) -> Floats:
    """Return the cardinal basis at these values, as values x (knots - 1).

    Column k is the natural cubic spline that is 1 at knot k + 1 and 0 at every other knot. A
    spline's coefficients are thus its heights above the first knot. It is linear beyond the ends.

    >>> natural_spline_basis(np.array([0.0, 2.0]), np.array([1.0, 3.0])).tolist()
    [[0.5], [1.5]]
    """
    pieces = _pieces(tuple(knots.tolist()))
    piece = np.searchsorted(knots, values, "right")
    distance = values - np.append(knots[0], knots)[piece]
    squared = distance * distance
    powers = np.column_stack([np.ones(len(values)), distance, squared, squared * distance])
    # Each value meets only the four coefficients of its own piece.
    columns = (4 * piece[:, None] + np.arange(4)).ravel()
    starts = 4 * np.arange(len(values) + 1)
    local = sparse.csr_array((powers.ravel(), columns, starts), (len(values), len(pieces)))
    return np.asarray(local @ pieces)


def interpolation_weights(edges: Floats, values: Floats) -> Floats:
    """Return the weights of linear interpolation between edges, as values x edges."""
    return np.column_stack([np.interp(values, edges, unit) for unit in np.eye(len(edges))])


def reading_weights(edges: Floats, knots: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Return the weights that read a curve at these values: on its edges, and on its spline.

    A debiased curve is a spline plus the local effects of products, which are linear within each
    bin. So its value is the chord between the edges, plus the spline's distance from its own chord.
    """
    chord = interpolation_weights(edges, values)
    bend = natural_spline_basis(knots, values) - chord @ natural_spline_basis(knots, edges)
    return chord, bend
