"""The one run: what an estimator is given, what it returns, and how its cells are finished.

An analysis is samples on a grid. An estimator turns it into cells, which hold curves with their
uncertainty. Everything after that, from Rubin's rules to the report, is the same for all of them,
in `study` and in `explain`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from alescore.ale.steps import level_of
from alescore.base.arrays import Array, Floats
from alescore.base.grid import Grid
from alescore.base.options import Options
from alescore.base.outcome import Outcome
from alescore.data.table import Table
from alescore.estimators.finishing import (
    pooled_cell,
    with_family_weights,
    without_impossible_effects,
)
from alescore.grid.linked import present_features
from alescore.results.facts import Facts
from alescore.results.records import Cell, Effect, Role
from alescore.samples.sample import Sample

# For each sample, a cell for each of the estimator's models and outcomes.
Estimates = list[list[Cell]]


class CurveEstimator(Protocol):
    def estimate(self, analysis: "Analysis") -> Estimates:
        """Return the curves of every sample, with their uncertainty."""

    def method(self, cells: Sequence[Cell], facts: Facts) -> str:
        """Return its sentences for the methods, in which "{models}" stands for the models' names."""


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """The samples, by group and within it by imputation, with their grid.

    Attributes
    ----------
    table : Table
        The features, in the rows of all the samples.
    focus : tuple of str
        The features to report, if not all.
    adjustment : str, optional
        The name of this set of adjusters.
    """

    table: Table
    samples: Sequence[Sample]
    grid: Grid
    options: Options
    conf_level: float
    focus: tuple[str, ...] = ()
    adjustment: str | None = None
    _done: dict[CurveEstimator, Estimates] = field(default_factory=dict, init=False, repr=False)

    def reports(self, feature: str) -> bool:
        return not self.focus or feature in self.focus

    def estimates(self, estimator: CurveEstimator) -> Estimates:
        """Return an estimator's cells. They are kept, since other estimators may build on them."""
        if estimator not in self._done:
            self._done[estimator] = estimator.estimate(self)
        return self._done[estimator]

    def run(self, estimators: Sequence[CurveEstimator]) -> list[Cell]:
        """Return the cells by group and estimator, with each group's imputations combined."""
        by_estimator = [self.estimates(estimator) for estimator in estimators]
        n_copies = self.samples[-1].copy + 1
        cells = []
        for start in range(0, len(self.samples), n_copies):
            for estimates in by_estimator:
                for copies in zip(*estimates[start : start + n_copies], strict=True):
                    cells.append(self._finished(pooled_cell(copies), self.samples[start]))
        return cells

    def with_methods(self, facts: Facts, estimators: Sequence[CurveEstimator]) -> Facts:
        """Return the facts with what each model's estimator says of its method."""
        methods: dict[str, str] = {}
        for estimator in estimators:
            cells = [cell for of_sample in self.estimates(estimator) for cell in of_sample]
            methods |= dict.fromkeys((cell.model for cell in cells), estimator.method(cells, facts))
        return replace(facts, methods=methods)

    def _finished(self, cell: Cell, sample: Sample) -> Cell:
        """Return the cell with only the effects that are wanted, and that mean something."""
        cell = replace(
            cell,
            effects=tuple(effect for effect in cell.effects if self.reports(effect.axis.feature)),
            measures=tuple(measure for measure in cell.measures if self.reports(measure.feature)),
        )
        if sample.target.outcomes:
            cell = without_impossible_effects(cell, float(np.ptp(sample.observed)))
        return with_family_weights(cell, self.table, sample, self.options.families)

    def new_cell(
        self, sample: Sample, model: str, role: Role, outcome: Outcome, effects: Iterable[Effect]
    ) -> Cell:
        """Return a cell with all that the analysis knows. An estimator may add what it knows."""
        cell = Cell(
            model=model,
            role=role,
            outcome=outcome,
            effects=tuple(effects),
            group=sample.group,
            n_rows=sample.n_rows,
            convention=self.options.convention,
            conf_level=self.conf_level,
            adjustment=self.adjustment,
            subgroup=sample.subgroup,
        )
        return self._with_observed(cell, sample) if sample.target.outcomes else cell

    def _with_observed(self, cell: Cell, sample: Sample) -> Cell:
        """Return the cell with what the sample's own outcomes say."""
        target = sample.target
        events = sample.events_of(target.outcomes.index(cell.outcome))
        time = sample.exposure if sample.time is None else sample.time
        effects = []
        for effect in cell.effects:
            coverage = replace(
                effect.coverage,
                events=self._totals_by_level(effect, sample, events),
                person_time=self._totals_by_level(effect, sample, time),
            )
            effects.append(replace(effect, coverage=coverage))
        return replace(
            cell,
            effects=tuple(effects),
            n_events=None if events is None else float(events.sum()),
            person_time=None if time is None else float(time.sum()),
            material=cell.outcome.material(float(np.ptp(sample.labels)) / target.unit),
            inputs=tuple(present_features(self.table, sample.rows)),
            cutoff=target.cutoff(sample.values, sample.weights),
            simultaneous=True,
            largest_effect=cell.outcome.largest_effect,
        )

    def _totals_by_level(
        self, effect: Effect, sample: Sample, amounts: Floats | None
    ) -> tuple[float, ...]:
        """Return the sum of the rows' amounts at each of a feature's levels that may be shown."""
        axis = effect.axis
        if amounts is None or not axis.levels:
            return ()
        stored = self.table.column(axis.feature).stored(axis.levels)
        level = level_of(stored, self.table.values(axis.feature, sample.rows))
        totals: Array = np.bincount(level + 1, amounts, axis.size + 1)[1:]
        return tuple((totals * (effect.coverage.support > 0)).tolist())
