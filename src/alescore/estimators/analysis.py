"""What an estimator is given, what it returns, and how one is run.

An analysis is rows, a grid and a design. An estimator turns it into cells, which hold curves with
their uncertainty. Everything after that, from Rubin's rules to the report, is the same for all.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from alescore.ale.steps import level_of
from alescore.base.arrays import Array, Floats
from alescore.base.grid import Grid
from alescore.base.keys import Group
from alescore.base.options import Options
from alescore.base.outcome import Outcome
from alescore.estimators.families import with_family_weights
from alescore.estimators.learners.cross_fitting import CrossFitting
from alescore.estimators.pooling import pooled_cell
from alescore.estimators.withholding import without_impossible_effects
from alescore.results.records import Cell, Effect, Role
from alescore.samples.design import SamplingDesign
from alescore.samples.study import StudySample


class Sample(Protocol):
    """The rows of one group, in one imputation, placed on the grid."""

    @property
    def group(self) -> Group | None: ...

    @property
    def n_rows(self) -> int: ...

    @property
    def copy(self) -> int: ...


# For each sample, a cell for each of the estimator's models and outcomes.
Estimates = list[list[Cell]]
_Sample = TypeVar("_Sample", bound=Sample)
_Analysis = TypeVar("_Analysis", contravariant=True)


class CurveEstimator(Protocol[_Analysis]):
    def estimate(self, analysis: _Analysis) -> Estimates:
        """Return the curves of every sample, with their uncertainty."""


@dataclass(frozen=True, kw_only=True)
class Analysis(Generic[_Sample]):
    """The samples, by group and within it by imputation, with their grid."""

    samples: Sequence[_Sample]
    grid: Grid
    options: Options
    conf_level: float
    _done: dict[object, Estimates] = field(default_factory=dict, init=False, repr=False)

    def estimates(self, estimator: CurveEstimator[Self]) -> Estimates:
        """Return an estimator's cells. They are kept, since other estimators may build on them."""
        if estimator not in self._done:
            self._done[estimator] = estimator.estimate(self)
        return self._done[estimator]

    def run(self, estimators: Sequence[CurveEstimator[Self]]) -> list[Cell]:
        """Return the cells by group and estimator, with each group's imputations combined."""
        by_estimator = [self.estimates(estimator) for estimator in estimators]
        n_copies = self.samples[-1].copy + 1
        cells = []
        for start in range(0, len(self.samples), n_copies):
            for estimates in by_estimator:
                for copies in zip(*estimates[start : start + n_copies], strict=True):
                    cells.append(self._finished(pooled_cell(copies), self.samples[start]))
        return cells

    def _finished(self, cell: Cell, sample: _Sample) -> Cell:
        return cell

    def new_cell(
        self, sample: _Sample, model: str, role: Role, outcome: Outcome, effects: Iterable[Effect]
    ) -> Cell:
        """Return a cell with all that the analysis knows. An estimator may add what it knows."""
        return Cell(
            model=model,
            role=role,
            outcome=outcome,
            effects=tuple(effects),
            group=sample.group,
            n_rows=sample.n_rows,
            convention=self.options.convention,
            conf_level=self.conf_level,
        )


def _totals_by_level(
    effect: Effect, sample: StudySample, amounts: Floats | None
) -> tuple[float, ...]:
    """Return the sum of the rows' amounts at each of a feature's levels that may be shown."""
    axis = effect.axis
    if amounts is None:
        return ()
    totals: Array = np.zeros(len(axis.levels))
    if axis.levels and axis.feature in sample.table.names:
        stored = sample.table.column(axis.feature).stored(axis.levels)
        level = level_of(stored, sample.table.values(axis.feature, np.arange(sample.n_rows)))
        totals = np.bincount(level + 1, amounts, axis.size + 1)[1:] * (effect.coverage.support > 0)
    return tuple(totals.tolist())


def _with_counts(
    effect: Effect, sample: StudySample, events: Floats | None, time: Floats | None
) -> Effect:
    coverage = replace(
        effect.coverage,
        events=_totals_by_level(effect, sample, events),
        person_time=_totals_by_level(effect, sample, time),
    )
    return replace(effect, coverage=coverage)


@dataclass(frozen=True, kw_only=True)
class StudyAnalysis(Analysis[StudySample]):
    """An analysis of an outcome, with its sampling design and the fits of its learners."""

    design: SamplingDesign
    cross_fitting: CrossFitting
    focus: tuple[str, ...] = ()  # the features to report, if not all
    adjustment: str | None = None

    @property
    def n_jobs(self) -> int | None:
        return self.cross_fitting.execution.n_jobs

    def reports(self, feature: str) -> bool:
        return not self.focus or feature in self.focus

    def _finished(self, cell: Cell, sample: StudySample) -> Cell:
        """Return the cell with only the effects that are wanted, and that mean something."""
        cell = replace(
            cell,
            effects=tuple(effect for effect in cell.effects if self.reports(effect.axis.feature)),
            measures=tuple(measure for measure in cell.measures if self.reports(measure.feature)),
        )
        cell = without_impossible_effects(cell, sample.members.outcome_range)
        rows = np.arange(sample.n_rows)
        return with_family_weights(
            cell,
            sample.table,
            rows,
            sample.members.weights,
            self.options.families,
            sample.members.cluster,
        )

    def new_cell(
        self,
        sample: StudySample,
        model: str,
        role: Role,
        outcome: Outcome,
        effects: Iterable[Effect],
    ) -> Cell:
        """Return the cell of one sample, model and outcome, with what every estimator fills in alike."""
        members = sample.members
        target = members.target
        events = members.events_of(target.outcomes.index(outcome))
        time = members.exposure if members.time is None else members.time
        effects = [_with_counts(effect, sample, events, time) for effect in effects]
        return replace(
            super().new_cell(sample, model, role, outcome, effects),
            adjustment=self.adjustment,
            subgroup=members.subgroup,
            n_events=None if events is None else float(events.sum()),
            person_time=None if time is None else float(time.sum()),
            material=outcome.material(float(np.ptp(members.labels)) / target.unit),
            inputs=sample.table.names,
            cutoff=target.cutoff(members.values, members.weights),
            simultaneous=True,
            largest_effect=1.0 if outcome.scale == "probability" else math.inf,
        )
