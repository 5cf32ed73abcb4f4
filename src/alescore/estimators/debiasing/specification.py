"""What the debiased fit is asked to do, with the numbers' shapes, which all the groups share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alescore.ale.tally import Tally, pool, tally
from alescore.base.arrays import Floats
from alescore.base.grid import Axis
from alescore.base.outcome import Outcome
from alescore.data.table import Table
from alescore.estimators.debiasing.overlap import KnownOverlaps
from alescore.grid.placing import Placement
from alescore.inference.replication import Plan
from alescore.regression.matrix import Observations
from alescore.regression.terms import N_KNOTS, Shape
from alescore.samples.sample import Common, Sample

LEAST_ROWS_FOR_A_TERM = 2
MOST_TERMS = 3_000
LEAST_CLUSTERS_TO_BEND = 50  # with fewer, a feature of whole clusters would follow their noise

_AMPLE_TERMS = 1_000  # up to which whole numbers may have a knot at each value
_AMPLE_KNOTS = 100


def _tallies(table: Table, sample: Sample) -> dict[str, Tally]:
    """Return the distribution of each feature in the sample's rows."""
    names = (placed.axis.feature for placed in sample.placements)
    return {name: tally(table.values(name, sample.rows), sample.weights) for name in names}


def _count_terms(sample: Sample, tallies: Mapping[str, Tally], most_knots: int) -> int:
    """Return the number of main-effect columns, if no spline has more knots than this."""
    count = 1
    for placed in sample.placements:
        n_values = len(tallies[placed.axis.feature])
        count += max((min(n_values, most_knots) if placed.axis.numeric else n_values) - 1, 0)
    return count


def count_straight_terms(table: Table, sample: Sample) -> int:
    return _count_terms(sample, _tallies(table, sample), 2)


def _most_knots(sample: Sample, tallies: Mapping[str, Tally]) -> int:
    """Return the most knots that a spline may have, which is fewer where the features are many."""
    if _count_terms(sample, tallies, _AMPLE_KNOTS // 2) <= _AMPLE_TERMS:
        return _AMPLE_KNOTS
    n_knots = N_KNOTS
    while n_knots > 2 and _count_terms(sample, tallies, n_knots) > MOST_TERMS:
        n_knots -= 1
    return n_knots


def _must_be_straight(table: Table, sample: Sample, name: str) -> bool:
    if sample.cluster is None:
        return False
    observations = Observations({}, sample.values, sample.weights_or_ones, sample.cluster)
    few_clusters = observations.unit.max() + 1 < LEAST_CLUSTERS_TO_BEND
    return few_clusters and observations.of_clusters(table.as_given(name, sample.rows))


def plan_shapes(table: Table, samples: Sequence[Sample]) -> list[dict[str, Shape] | None]:
    """Return each sample's shapes, or None for one that has too few rows even for straight lines."""
    tallies = {}
    for number, sample in enumerate(samples):
        own = _tallies(table, sample)
        if _count_terms(sample, own, 2) <= min(sample.n_rows / LEAST_ROWS_FOR_A_TERM, MOST_TERMS):
            tallies[number] = own
    most_knots = min((_most_knots(samples[n], own) for n, own in tallies.items()), default=0)

    shapes: dict[int, dict[str, Shape]] = {number: {} for number in tallies}
    for position, name in enumerate(placed.axis.feature for placed in samples[0].placements):
        on_axis: dict[Axis, list[int]] = {}
        for number, own in tallies.items():
            axis = samples[number].placements[position].axis
            if axis.numeric and len(own[name]):
                on_axis.setdefault(axis, []).append(number)
        for axis, numbers in on_axis.items():
            rows = pool([tallies[number][name] for number in numbers])
            reach = np.clip(axis.edges, rows.values[0], rows.values[-1]).tolist()
            shape = Shape.of(rows, reach, most_knots=most_knots)
            for number in numbers:
                straight = _must_be_straight(table, samples[number], name)
                shapes[number][name] = Shape(shape.line) if straight else shape
    return [shapes.get(number) for number in range(len(samples))]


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
    overlaps : dict, optional
        With plausible values, which all have the same rows, the overlaps that they share.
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
    overlaps: KnownOverlaps | None

    @property
    def plans(self) -> tuple[Plan, Plan]:
        return self.design, self.paired

    @property
    def outcome(self) -> Outcome:
        return self.sample.target.outcomes[0]

    @property
    def weights(self) -> Floats:
        return self.sample.weights_or_ones * (self.common.ratio if self.common else 1)
