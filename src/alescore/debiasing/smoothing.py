"""Smoothing a numeric curve after the fit, by Bayesian model averaging.

The least-squares curve is a saw-tooth. A penalty inside the fit would let confounding back in, so
each curve is smoothed afterwards. Let g hold its heights at the knots, with covariance V. The true
heights get a mixture of Gaussian priors P:

- a straight line in x, plus a random walk of the slope from one knot interval to the next, whose
  step tau runs from negligible to unrestricted under a flat prior; and
- each of those with a jump in one knot interval.

A prior's weight is its share times the density of g under N(0, P + V). Without a jump it gives the
posterior mean S g and covariance S V, where S = P (P + V)^-1. With a jump it gives g and V as they
are, so evidence of a step turns smoothing off. The result is the mixture's mean and covariance.

A small group cannot see a step that a large one can, and smoothing it away in only one of them would
pass for a change. So in a small group, the jumps get at least the weight that they have in the largest.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.special import softmax

from alescore.ale.splines import natural_spline_basis, reading_weights
from alescore.core.arrays import Floats
from alescore.core.grid import Axis
from alescore.inference.influence import LinearisedCurve, moved

# In standard deviations of the outcome: the prior deviation of the line's rise, and of a jump.
_RISE = 2.0
_JUMP = 0.5
_JUMP_ODDS = 0.5
_TAU_RATIO = 1.5  # between neighbours on the grid of tau
_MOST_TAUS = 120
_UNITS_FOR_A_KNOT = 10  # at so many degrees of freedom, V is half the sandwich and half the model's


@dataclass(frozen=True)
class Smoother:
    """The posterior of the true heights, given the estimated heights g.

    Attributes
    ----------
    matrix : heights x heights
        The mixture's mean of S. The posterior mean is this times g.
    unexplained_root : heights x heights
        A root of the posterior covariance, less that of `matrix` times g. It is the uncertainty
        about what smoothing took away.
    jump_weight : float
        The posterior weight of the priors with a jump.
    """

    matrix: Floats
    unexplained_root: Floats
    jump_weight: float


def working_covariance(sandwich: Floats, model_based: Floats, df: float) -> Floats:
    """Return the sandwich covariance, drawn towards the model-based one where it is noisy.

    With few survey units the sandwich is singular, and its smallest directions would pass for exact.
    The model-based covariance is first scaled to the sandwich, which keeps the design effect.
    """
    size = len(sandwich)
    design_effect = np.trace(np.linalg.solve(model_based, sandwich)) / size
    trust = df / (df + _UNITS_FOR_A_KNOT * size)
    return np.asarray(trust * sandwich + (1 - trust) * design_effect * model_based)


def _random_walk_prior(knots: Floats) -> Floats:
    """Return the covariance of the heights when the slope takes unit steps and the ends are held."""
    position = (knots[1:] - knots[0]) / (knots[-1] - knots[0])
    # A step of the slope at a knot adds a hinge. Its chord is left to the straight line.
    hinges = (position[:, None] - position[:-1]).clip(min=0)
    hinges -= np.outer(position, hinges[-1])
    return np.asarray(hinges @ hinges.T)


def smoother_of(
    heights: Floats,
    covariance: Floats,
    knots: Floats,
    deviation: float,
    least_jump_weight: float = 0.0,
) -> Smoother:
    """Return the posterior of a curve with these heights. `deviation` is that of the outcome."""
    size = len(heights)
    position = (knots[1:] - knots[0]) / (knots[-1] - knots[0])
    line = (_RISE * deviation) ** 2 * np.outer(position, position)
    # In this basis V + line is the identity and the walk is diagonal, so every P + V is diagonal.
    roughness, basis = linalg.eigh(_random_walk_prior(knots), covariance + line)
    roughness = roughness.clip(min=1e-14 * roughness[-1])
    roughness[0] = 0.0
    rotated = basis.T @ heights

    least_tau = 0.1 / np.sqrt(roughness[-1])
    most_tau = 10 * np.sqrt(((1 + rotated[1:] ** 2) / roughness[1:]).max())
    n_taus = int(min(np.log(most_tau / least_tau) / np.log(_TAU_RATIO) + 2, _MOST_TAUS))
    taus = np.geomspace(least_tau, most_tau, n_taus)
    precisions = 1 / (1 + taus[:, None] ** 2 * roughness)  # taus x heights: of (P + V)^-1
    log_smooth = np.log(taus) + (np.log(precisions).sum(axis=1) - precisions @ rotated**2) / 2

    # A jump adds u u' to P + V, whose density follows from the Sherman-Morrison formula.
    jumps = basis.T @ np.tril(np.ones((size, size))) * _JUMP * deviation
    inflation = 1 + precisions @ jumps**2  # taus x knot intervals
    overlap = (precisions * rotated) @ jumps
    log_gain = (overlap**2 / inflation - np.log(inflation)) / 2
    log_jump = log_smooth[:, None] + log_gain + np.log(_JUMP_ODDS / size)
    jump_weight = max(softmax(np.append(log_smooth, log_jump))[n_taus:].sum(), least_jump_weight)
    shares = (1 - jump_weight) * softmax(log_smooth)

    # I - S = V (P + V)^-1 is the part that a prior takes away. The priors with a jump take nothing.
    loadings = covariance @ basis
    mean_precision = shares @ precisions
    matrix = np.eye(size) - (loadings * mean_precision) @ basis.T
    removed = (precisions * rotated) @ loadings.T  # taus x heights
    mean_removed = shares @ removed
    between = (removed.T * shares) @ removed - np.outer(mean_removed, mean_removed)
    posterior = matrix @ covariance + between

    unexplained = posterior - matrix @ covariance @ matrix.T
    variances, directions = np.linalg.eigh((unexplained + unexplained.T) / 2)
    unexplained_root = (directions * np.sqrt(variances.clip(min=0))) @ directions.T
    return Smoother(matrix, unexplained_root, float(jump_weight))


def smooth(
    curve: LinearisedCurve,
    *,
    axis: Axis,
    model_root: Floats,
    deviation: float,
    df: float,
    least_jump_weight: float,
) -> tuple[LinearisedCurve, float]:
    """Return the smoothed curve, and the weight that its jumps got.

    Replicates move by the mean smoother, which keeps the covariance between groups. The rest of the
    posterior covariance is independent error. `model_root` is a root of the curve's covariance, up
    to a factor, if the residuals were independent and alike. `df` is that of the errors.
    """
    point = curve.point
    edges = np.array(axis.edges)
    knots = np.array(point.knots)
    if len(knots) < 3 or not point.estimable[0]:
        return curve, 0.0

    # From a change in the curve to that in its heights at the knots, and back through the spline.
    n_heights = len(knots) - 1
    n_between = len(edges) + 1 + point.apart.shape[1]
    chord, bend = reading_weights(edges, knots, knots[1:])
    chord[:, 0] -= 1  # heights are above the first knot, wherever the reference is
    to_heights = np.vstack([chord.T, np.zeros((n_between, n_heights)), bend.T])
    at_edges = natural_spline_basis(knots, edges)
    at_edges -= at_edges[axis.reference].copy()
    from_heights = np.hstack([at_edges.T, np.zeros((n_heights, n_between)), np.eye(n_heights)])

    heights = chord @ point.effect[0] + bend @ point.spline[0]
    root = np.vstack([curve.errors, curve.independent]) @ to_heights
    model_based = (model_root @ to_heights).T @ (model_root @ to_heights)
    spread = np.linalg.eigvalsh(model_based)
    if np.abs(root).max() < 1e-6 * deviation or spread[0] < 1e-12 * spread[-1]:
        return curve, 0.0  # it has no noise, or its heights cannot be told apart
    covariance = working_covariance(root.T @ root, model_based, df)
    smoother = smoother_of(heights, covariance, knots, deviation, least_jump_weight)

    correction = (smoother.matrix - np.eye(n_heights)).T @ from_heights
    transform = np.eye(len(to_heights)) + to_heights @ correction
    smoothed = moved(point, heights[None] @ correction)
    result = LinearisedCurve(
        point=replace(smoothed, spread=point.spread),
        errors=curve.errors @ transform,
        independent=np.vstack(
            [curve.independent @ transform, smoother.unexplained_root @ from_heights]
        ),
        paired_moves=curve.paired_moves @ transform,
    )
    return result, smoother.jump_weight
