"""What an estimator is given, what it returns, and how one is run.

An analysis is rows, a grid and a design. An estimator turns it into cells, which hold curves with
their uncertainty. Everything after that, from Rubin's rules to the report, is the same for all.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from alescore.core.grid import Grid
from alescore.core.keys import Group
from alescore.core.outcome import Outcome
from alescore.estimators.pooling import pooled_cell
from alescore.estimators.withholding import without_impossible_effects
from alescore.learners.cross_fitting import CrossFitting
from alescore.results.records import Cell, Effect, Role
from alescore.samples.design import SamplingDesign
from alescore.samples.study import StudySample
from alescore.spec.options import Options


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
                    cells.append(self._checked(pooled_cell(copies), self.samples[start]))
        return cells

    def _checked(self, cell: Cell, sample: _Sample) -> Cell:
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


@dataclass(frozen=True, kw_only=True)
class StudyAnalysis(Analysis[StudySample]):
    """An analysis of an outcome, with its sampling design and the fits of its learners."""

    design: SamplingDesign
    cross_fitting: CrossFitting

    def _checked(self, cell: Cell, sample: StudySample) -> Cell:
        return without_impossible_effects(cell, sample.members.outcome_range)

    def new_cell(
        self,
        sample: StudySample,
        model: str,
        role: Role,
        outcome: Outcome,
        effects: Iterable[Effect],
    ) -> Cell:
        members = sample.members
        target = members.target
        return replace(
            super().new_cell(sample, model, role, outcome, effects),
            material=outcome.material(float(np.ptp(members.labels)) / target.unit),
            inputs=sample.table.names,
            cutoff=target.cutoff(members.values, members.weights),
            simultaneous=True,
        )
