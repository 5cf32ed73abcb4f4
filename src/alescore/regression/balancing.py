"""The correction for weights that were fitted to make the rows like a common population.

A row with an odd value draws the fitted weights away from such values, which undoes part of its own
pull on a mean. So the influence is replaced by its residual from a regression on the balanced
columns, as for any estimated propensity score (Hirano, Imbens and Ridder, 2003). Without this, a
curve's errors under the two weightings would cancel where the curves' noise does not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alescore.base.arrays import Floats, Ints
from alescore.inference.replication import Plan
from alescore.regression.formula import Formula
from alescore.regression.matrix import Matrix, Observations


class BalancingFit(NamedTuple):
    """The logistic regression that gave the weights, in the group's own rows."""

    formula: Formula
    observations: Observations
    score_weights: Floats  # each row's weight in that regression's score


class BalanceCorrection:
    """The part of the rows' influence that the fitted weights undo."""

    def __init__(self, fit: BalancingFit, plans: Sequence[Plan]) -> None:
        self._matrix = Matrix(fit.formula, fit.observations)
        used = np.flatnonzero(fit.score_weights)
        columns = self._matrix.rows(used)
        scores = columns * fit.score_weights[used, None]
        inverse = np.linalg.pinv(columns.T @ scores, rcond=1e-9, hermitian=True)
        self._coefficient_moves = [plan.moves(used, scores) @ inverse for plan in plans]

    def gradient(self, rows: Ints, influence: Floats) -> Floats:
        """Return how the means with this influence move with the fit's coefficients, as columns x means."""
        return np.asarray(self._matrix.rows(rows).T @ influence)

    def undone(self, gradient: Floats) -> list[Floats]:
        """Return, for each plan, what to subtract from its replicates' moves."""
        return [moves @ gradient for moves in self._coefficient_moves]
