"""What the debiased fit is given of one group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from alescore.core.arrays import Floats, Ints
from alescore.data.table import Table
from alescore.debiasing.balancing import BalancingFit
from alescore.grid.placing import Placement
from alescore.inference.replication import Plan


@dataclass(frozen=True, kw_only=True)
class RegressionSample:
    """One group's rows, and how they were drawn.

    Attributes
    ----------
    knots : dict
        The knots of each numeric feature. Any other feature has levels.
    outcomes : rows x outcomes
        The target as a number: 0 and 1 for a class.
    cutoff_sensitivity : rows, optional
        With `top_fraction`, the change in each row's outcome for each unit of that share.
    remainders : rows x remainders
        Each learner's held-out prediction, less its own main effects.
    local_spreads : dict
        For each feature, remainders x points: the standard deviation of those learners' local effects.
    design : Plan
        The replicates that give the errors.
    paired : Plan
        The replicates that all the study's models share, on which they are compared.
    balancing : BalancingFit, optional
        The regression that gave the weights, where they were fitted to match a common population.
    stands_alone : bool
        Whether no other curve shares the design's replicates, so that only the covariance is needed.
    """

    table: Table
    placements: Sequence[Placement]
    knots: Mapping[str, Floats]
    weights: Floats
    cluster: Ints | None
    outcomes: Floats
    cutoff_sensitivity: Floats | None
    remainders: Floats
    local_spreads: Mapping[str, Floats]
    design: Plan
    paired: Plan
    balancing: BalancingFit | None
    stands_alone: bool


def varies_only_between_clusters(values: Floats, cluster: Ints | None) -> bool:
    """Tell whether a feature is one of whole clusters, such as a school's size."""
    if cluster is None:
        return False
    _, first, index = np.unique(cluster, return_index=True, return_inverse=True)
    return len(first) < len(values) and np.array_equal(values, values[first][index], equal_nan=True)
