"""What the debiased fit is asked to do with one sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from alescore.base.arrays import Floats
from alescore.base.outcome import Outcome
from alescore.data.table import Table
from alescore.grid.placing import Placement
from alescore.inference.replication import Plan
from alescore.regression.terms import Shape
from alescore.samples.sample import Common, Sample


class Controls(NamedTuple):
    """What the learners found.

    Attributes
    ----------
    remainders : outcomes x learners x rows
        Each learner's held-out prediction, less its own main effects.
    local_spreads : dict
        For each feature, outcomes x learners x points: the standard deviation of their local effects.
    """

    remainders: Floats
    local_spreads: Mapping[str, Floats]


@dataclass(frozen=True, kw_only=True)
class Specification:
    """The terms, the curves and the errors that are wanted.

    Attributes
    ----------
    table : Table
        The sample's rows of the features that it has.
    placements : features
        Those whose curves are wanted.
    focus : tuple of str
        Those that also get predictive margins.
    shapes : dict
        The shape of each numeric feature. Any other feature has levels.
    straight : bool
        Whether each number is one straight line, and nothing is penalised or searched for.
    on_link_scale : bool
        Whether the curves are of the linear predictor, and not of the mean.
    design : Plan
        The replicates that give the errors.
    paired : Plan
        The replicates that all the study's models share, on which they are compared.
    common : Common, optional
        The population to which the rows are reweighted.
    stands_alone : bool
        Whether no other curve shares the design's replicates, so that only the covariance is needed.
    """

    sample: Sample
    table: Table
    placements: Sequence[Placement]
    focus: tuple[str, ...]
    shapes: Mapping[str, Shape]
    smooth: bool
    straight: bool
    on_link_scale: bool
    controls: Controls
    design: Plan
    paired: Plan
    common: Common | None
    stands_alone: bool

    @property
    def plans(self) -> tuple[Plan, Plan]:
        return self.design, self.paired

    @property
    def outcome(self) -> Outcome:
        return self.sample.target.outcomes[0]

    @property
    def weights(self) -> Floats:
        return self.sample.weights_or_ones * (self.common.ratio if self.common else 1)
