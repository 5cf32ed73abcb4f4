"""The correction for weights that were fitted to make the rows like a common population.

A row with an odd value draws the fitted weights away from such values, which undoes part of its own
pull on a mean. So the influence is replaced by its residual from a regression on the balanced
columns, as for any estimated propensity score (Hirano, Imbens and Ridder, 2003). Without this, a
curve's errors under the two weightings would cancel where the curves' noise does not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alescore.core.arrays import Floats, Ints
from alescore.debiasing.matrix import DesignMatrix
from alescore.inference.replication import Plan


class BalancingFit(NamedTuple):
    """The logistic regression that gave the weights."""

    matrix: DesignMatrix
    score_weights: Floats  # each row's weight in that regression's score


class BalanceCorrection:
    """The part of the rows' influence that the fitted weights undo, summed block by block."""

    def __init__(self, fit: BalancingFit, plans: Sequence[Plan], n_terms: int) -> None:
        self._fit = fit
        self._plans = plans
        width = fit.matrix.width
        self._hessian = np.zeros((width, width))
        self._gradient = np.zeros((width, n_terms))
        self._score_totals = [np.zeros((plan.n_units, width)) for plan in plans]

    def add(self, rows: Ints, terms: Floats) -> None:
        """Take in the terms of these rows' influence."""
        columns = self._fit.matrix.block(rows).columns
        scores = columns * self._fit.score_weights[rows, None]
        self._hessian += columns.T @ scores
        self._gradient += columns.T @ terms
        for totals, plan in zip(self._score_totals, self._plans, strict=True):
            units, sums = plan.unit_totals(rows, scores)
            totals[units] += sums

    def undone(self) -> list[Floats]:
        """Return, for each plan, what to subtract from its units' totals of the terms."""
        projection = np.linalg.lstsq(self._hessian, self._gradient, rcond=1e-9)[0]
        return [totals @ projection for totals in self._score_totals]
