"""The rows of one group, which is what every estimator works on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from alescore.ale.scores import Scores
from alescore.base.arrays import Array, Bools, Floats, Ints
from alescore.base.keys import Group
from alescore.data.checks.leaks import AuditedGroup
from alescore.data.table import Table
from alescore.grid.linked import present_features
from alescore.grid.placing import Placement
from alescore.inference.replication import Folds
from alescore.regression.balancing import BalancingFit
from alescore.samples.targets import Target, Unobserved


@dataclass(frozen=True)
class Common:
    """The population on which every group's model is explained, as one group sees it.

    Attributes
    ----------
    rows, weights : common rows
        Their positions in the whole table, and their weights.
    ratio : the group's rows
        The common density over the group's.
    """

    rows: Ints
    weights: Floats
    placements: tuple[Placement, ...]
    ratio: Floats
    balancing: BalancingFit
    poor_overlap: bool


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One group's rows, in one imputation. Each array has an entry for each of those rows.

    A fitted model is explained without its outcome, so `explain` leaves the fields from `target` on empty.

    Attributes
    ----------
    rows : rows
        Their positions in the whole table. Of a partitioned table, they are those of its sample.
    n_rows : int
        Their number, in all the partitions.
    placements : features
        Where the rows lie on the grid, once it is laid.
    copy : int
        The plausible value, or the imputation.
    subgroup : tuple of str
        The modifier, and its level.
    values : rows
        The target's column, as `Table.values` gives it.
    exposure : rows, optional
        For a rate, each row's time at risk. The weights already hold it.
    time : rows, optional
        Each row's follow-up, cut at the horizon.
    """

    group: Group | None
    rows: Ints
    n_rows: int
    weights: Floats | None = None
    cluster: Ints | None = None
    placements: tuple[Placement, ...] = ()
    copy: int = 0
    subgroup: tuple[str, ...] = ()
    target: Target = field(default_factory=Unobserved)
    values: Floats = field(default_factory=lambda: np.empty(0))
    folds: Folds = field(default_factory=lambda: Folds(np.empty(0, dtype=int), 0))
    exposure: Floats | None = None
    time: Floats | None = None
    common: Common | None = None

    @cached_property
    def labels(self) -> Array:
        """Return what a learner is fitted to."""
        return self.target.labels(self.values, self.weights)

    @cached_property
    def observed(self) -> Floats:
        """Return each outcome as a number in the units of the effects, as outcomes x rows."""
        return self.target.observed(self.labels) / self.target.unit

    @cached_property
    def cutoff_sensitivity(self) -> Floats | None:
        """Return, with `top_fraction`, the change in each row's outcome for each unit of that share."""
        return self.target.sensitivity(self.values, self.weights)

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    @property
    def can_be_learnt(self) -> bool:
        """Tell whether the outcome varies enough for a learner, as that of a subgroup may not."""
        return not self.target.shortfall(self.labels)

    @property
    def for_audit(self) -> AuditedGroup:
        score = self.values if self.target.is_a_score else None
        return AuditedGroup(str(self.group), self.rows, self.target.two_classes(self.labels), score)

    def features_in(self, table: Table) -> Table:
        """Return the group's rows of the table, then any common rows, in the features that it has."""
        rows = np.append(self.rows, self.common.rows) if self.common else self.rows
        table = table.select(present_features(table, self.rows))
        return table if np.array_equal(rows, np.arange(table.n_rows)) else table.take(rows)

    def events_of(self, output: int) -> Floats | None:
        """Return each row's events, unweighted. A number has none."""
        if self.target.numeric:
            return None if self.exposure is None else np.round(self.values * self.exposure, 9)
        return np.asarray(self.observed[output])

    def within(self, inside: Bools, subgroup: tuple[str, str]) -> "Sample":
        """Return the rows that are in a subgroup, in the folds that they had."""

        def part(values: Array | None) -> Any:
            return None if values is None else values[inside]

        weights = part(self.weights)
        return replace(
            self,
            rows=self.rows[inside],
            n_rows=int(inside.sum()),
            weights=None if weights is None else weights / weights.mean(),
            cluster=part(self.cluster),
            subgroup=subgroup,
            values=self.values[inside],
            folds=replace(self.folds, fold=self.folds.fold[inside]),
            exposure=part(self.exposure),
            time=part(self.time),
        )

    def scores(self, predicted: Floats, output: int) -> Scores | None:
        """Return how well these held-out predictions do, over the rows that have one."""
        known = np.isfinite(predicted)
        if not known.any():
            return None
        observed = self.target.observed(self.labels)[output]
        return self.target.scores(predicted[known], observed[known], self.weights_or_ones[known])
