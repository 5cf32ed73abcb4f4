"""The numbers' axes and knots. Groups share them, so that their curves are equally free to bend."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alescore.ale.tally import Tally, pool
from alescore.base.grid import Axis
from alescore.regression.matrix import Observations
from alescore.regression.terms import N_KNOTS, Shape, Values

LEAST_ROWS_FOR_A_TERM = 2
MOST_TERMS = 3_000
LEAST_CLUSTERS_TO_BEND = 50  # with fewer, a feature of whole clusters would follow their noise

_AMPLE_TERMS = 1_000  # up to which whole numbers may have a knot at each value
_AMPLE_KNOTS = 100


@dataclass(frozen=True)
class GroupRows:
    """What the choice of shapes needs to know of one group. `values` has the features that it has."""

    observations: Observations
    values: dict[str, Values]
    axes: Sequence[Axis]

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        return {name: own.tally(self.observations.weights) for name, own in self.values.items()}

    def count_terms(self, most_knots: int = 2) -> int:
        """Return the number of main-effect columns, if no spline has more knots than this."""
        count = 1
        for axis in self.axes:
            n_values = len(self.tallies.get(axis.feature, ()))
            count += max((min(n_values, most_knots) if axis.numeric else n_values) - 1, 0)
        return count

    @property
    def can_be_fitted(self) -> bool:
        return self.count_terms() <= min(len(self.observations) / LEAST_ROWS_FOR_A_TERM, MOST_TERMS)

    def must_be_straight(self, name: str) -> bool:
        few_clusters = self.observations.unit.max() + 1 < LEAST_CLUSTERS_TO_BEND
        return few_clusters and self.observations.of_clusters(self.values[name].given)


def _most_knots(group: GroupRows) -> int:
    """Return the most knots that a spline may have, which is fewer where the features are many."""
    if group.count_terms(_AMPLE_KNOTS // 2) <= _AMPLE_TERMS:
        return _AMPLE_KNOTS
    n_knots = N_KNOTS
    while n_knots > 2 and group.count_terms(n_knots) > MOST_TERMS:
        n_knots -= 1
    return n_knots


def plan_shapes(groups: Sequence[GroupRows]) -> list[dict[str, Shape] | None]:
    """Return each group's shapes, or None for a group that has too few rows even for straight lines."""
    fitted = [number for number, group in enumerate(groups) if group.can_be_fitted]
    most_knots = min((_most_knots(groups[number]) for number in fitted), default=0)
    shapes: dict[int, dict[str, Shape]] = {number: {} for number in fitted}
    for position, name in enumerate(axis.feature for axis in groups[0].axes):
        on_axis: dict[Axis, list[int]] = {}
        for number in fitted:
            axis = groups[number].axes[position]
            if axis.numeric and len(groups[number].tallies.get(name, ())):
                on_axis.setdefault(axis, []).append(number)
        for axis, numbers in on_axis.items():
            rows = pool([groups[number].tallies[name] for number in numbers])
            reach = np.clip(axis.edges, rows.values[0], rows.values[-1]).tolist()
            shape = Shape.of(rows, reach, most_knots=most_knots)
            for number in numbers:
                straight = groups[number].must_be_straight(name)
                shapes[number][name] = Shape(shape.line) if straight else shape
    return [shapes.get(number) for number in range(len(groups))]
