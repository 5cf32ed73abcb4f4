"""What the debiased fit is given of one group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from alescore.base.arrays import Floats, Ints
from alescore.base.outcome import Outcome
from alescore.data.table import Table
from alescore.grid.placing import Placement
from alescore.inference.replication import Plan
from alescore.regression.balancing import BalancingFit
from alescore.regression.terms import Shape


@dataclass(frozen=True, kw_only=True)
class RegressionSample:
    """One group's rows, and how they were drawn.

    Attributes
    ----------
    placements : features
        Those whose curves are wanted.
    focus : tuple of str
        Those that also get predictive margins.
    shapes : dict
        The shape of each numeric feature. Any other feature has levels.
    observed : rows x outcomes
        The target as a number: 0 and 1 for a class.
    exposure : rows, optional
        For a rate, each row's time at risk. The weights already hold it.
    time : rows, optional
        With a follow-up, each row's time. `observed` then says whether the event ended it.
    straight : bool
        Whether each number is one straight line, and nothing is penalised or searched for.
    on_link_scale : bool
        Whether the curves are of the linear predictor, and not of the mean.
    cutoff_sensitivity : rows, optional
        With `top_fraction`, the change in each row's outcome for each unit of that share.
    remainders : outcomes x learners x rows
        Each learner's held-out prediction, less its own main effects.
    local_spreads : dict
        For each feature, outcomes x learners x points: the standard deviation of their local effects.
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
    focus: tuple[str, ...]
    nested: Sequence[str]  # the features whose levels are shrunk deviations within those of others
    shapes: Mapping[str, Shape]
    weights: Floats
    cluster: Ints | None
    outcome: Outcome
    observed: Floats
    exposure: Floats | None
    time: Floats | None
    straight: bool
    on_link_scale: bool
    cutoff_sensitivity: Floats | None
    remainders: Floats
    local_spreads: Mapping[str, Floats]
    design: Plan
    paired: Plan
    balancing: BalancingFit | None
    stands_alone: bool

    @property
    def plans(self) -> tuple[Plan, Plan]:
        return self.design, self.paired
