"""Weights that were fitted to make the rows like a common population take away some of their noise.

A row with an odd value draws the fitted weights away from such values, which undoes its own pull on
a mean. Left out, a curve's errors under both weightings would cancel where the curves' noise does not.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alescore.core.arrays import Floats, Ints
from alescore.debiasing.matrix import Matrix
from alescore.inference.replication import Plan


class Balance(NamedTuple):
    matrix: Matrix  # of the regression that gave the weights
    pull: Floats  # each row's weight in that regression's score


@dataclass
class Undone:
    """Sums over blocks of rows, from which to project their influence on the balanced columns."""

    balance: Balance
    plans: list[Plan]
    curvature: Floats | float = 0.0
    gradient: Floats | float = 0.0
    pulls: Floats | float = 0.0

    def add(self, at: Ints, influence: Floats) -> None:
        columns = self.balance.matrix.block(at)[0]
        pulled = columns * self.balance.pull[at, None]
        self.curvature += columns.T @ pulled
        self.gradient += columns.T @ influence
        self.pulls += np.vstack([plan.moves(at, pulled) for plan in self.plans])

    def moves(self) -> list[Floats]:
        """For each plan, what to take from its replicates' moves."""
        undone = self.pulls @ np.linalg.lstsq(self.curvature, self.gradient, rcond=1e-9)[0]
        return np.split(undone, np.cumsum([len(plan.scheme) for plan in self.plans])[:-1])
