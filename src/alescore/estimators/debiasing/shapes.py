"""The numbers' axes and knots. Groups share them, so that their curves are equally free to bend."""

from collections.abc import Mapping, Sequence

import numpy as np

from alescore.ale.tally import Tally, pool, tally
from alescore.base.grid import Axis
from alescore.data.table import Table
from alescore.regression.matrix import Observations
from alescore.regression.terms import N_KNOTS, Shape
from alescore.samples.sample import Sample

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
