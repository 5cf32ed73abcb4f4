"""Natural cubic splines, written by their heights at the knots."""

import numpy as np

from alescore.core.arrays import Floats


def natural_spline_basis(knots: Floats, values: Floats) -> Floats:
    """Return the cardinal basis at these values, as values x (knots - 1).

    Column k is the natural cubic spline that is 1 at knot k + 1 and 0 at every other knot. A
    spline's coefficients are thus its heights above the first knot. It is linear beyond the ends.

    >>> natural_spline_basis(np.array([0.0, 2.0]), np.array([1.0, 3.0])).tolist()
    [[0.5], [1.5]]
    """
    from scipy.interpolate import CubicSpline  # slow to import

    spline = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
    inside = values.clip(knots[0], knots[-1])
    basis = spline(inside)
    beyond = np.flatnonzero(values != inside)
    overshoot = values[beyond] - inside[beyond]
    basis[beyond] += spline(inside[beyond], 1) * overshoot[:, None]
    return np.asarray(basis)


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
