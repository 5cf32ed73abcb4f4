"""What a result holds: settings, curves with their uncertainty, and tables. It has no rows and no model."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from alescore.ale.scores import Scores
from alescore.ale.surfaces import Surface
from alescore.base.arrays import Floats
from alescore.base.coverage import Coverage
from alescore.base.grid import Axis, Grid
from alescore.base.keys import Group
from alescore.base.outcome import Outcome
from alescore.data.checks.audit import Audit
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.results.facts import Facts

# A jackknife needs smooth statistics of the training rows. Permutation importance comes from the
# held-out rows, and impurity and SHAP are positive for pure noise.
WITH_INTERVALS = {"coefficient", "coefficient_sd", "ame", "mem", "mer"}

AVERAGE = "average"
DEBIASED = "debiased"
COX = "cox"
SHRINKS = "Trees shrink effects, and their intervals do not cover that. Only `debiased` does."
Role = Literal["learner", "average", "debiased", "fixed"]  # a fixed model came fitted


@dataclass(frozen=True)
class Measure:
    """A comparator's value, with the replicates of its cell's scheme."""

    name: str
    feature: str
    value: float
    unit: str = ""
    against: str | None = None  # the reference level
    level: str | None = None
    note: str = ""  # why it is missing, or how to read it
    step: float | None = None  # of a finite difference
    replicates: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def key(self) -> tuple[str, str, str | None]:
        return self.name, self.feature, self.level


@dataclass(frozen=True)
class Variant:
    """A feature's metrics on another grid."""

    feature: str
    bins: int | str
    trim: float
    metrics: tuple[tuple[str, float], ...]  # by name


@dataclass(frozen=True)
class StoredColumn:
    """A column of numbers, or else of texts."""

    name: str
    numbers: Floats | None = None
    texts: tuple[str | None, ...] = ()


@dataclass(frozen=True)
class StoredTable:
    """A new one needs no new saved format."""

    name: str
    columns: tuple[StoredColumn, ...]

    @classmethod
    def of(cls, name: str, frame: pd.DataFrame) -> "StoredTable":
        columns = []
        for heading, values in frame.items():
            if values.dtype.kind in "fi":
                columns.append(StoredColumn(str(heading), numbers=values.to_numpy(copy=True)))
            else:
                texts = tuple(None if pd.isna(value) else str(value) for value in values)
                columns.append(StoredColumn(str(heading), texts=texts))
        return cls(name, tuple(columns))

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                column.name: pd.Series(column.texts, dtype=object)
                if column.numbers is None
                else column.numbers
                for column in self.columns
            }
        )


@dataclass(frozen=True)
class Composition:
    """How a segment's rows lie on one feature's pooled axis, in shares of the segment's whole weight.

    Attributes
    ----------
    chained : bool
        Whether steps join neighbours, and do not all leave from the reference.
    step_shares, step_effects : points
        The share behind the step that arrives at each point, and its mean local effect in these rows.
    shares : points
        The share of the rows that lie at each point.
    beyond : float
        What the curve misses of the mean prediction: off the axis, and where the model bends between two
        edges.
    missing : float
        The share that lacks the feature.
    """

    feature: str
    chained: bool
    step_shares: Floats
    step_effects: Floats
    shares: Floats
    beyond: float
    missing: float


def pooled_curve(segments: Sequence[Composition], weights: Floats) -> Floats:
    """Return the curve of some segments' rows together, in which each step is their weighted mean."""
    behind = np.array([one.step_shares for one in segments]) * weights[:, None]
    effects = np.array([one.step_effects for one in segments])
    steps = (behind * effects).sum(axis=0) / behind.sum(axis=0).clip(min=1e-300)
    return np.asarray(np.cumsum(steps) if segments[0].chained else steps)


@dataclass(frozen=True)
class Monotonicity:
    """The share of the rows whose prediction moves against a direction: in all, and by step.

    `by_step` has the step that arrives at each point. At the first point it has the rows below the axis,
    and after the last those above it.
    """

    direction: str
    share_against: float
    by_step: Floats
    largest_against: float  # the most that any such row's prediction turns back
    tolerance: float

    @property
    def holds(self) -> bool:
        return self.share_against == 0 or self.largest_against <= self.tolerance


@dataclass(frozen=True)
class Effect:
    axis: Axis
    curve: CurveEstimate
    coverage: Coverage
    dependence: Floats | None = None  # partial dependence at each point
    own: CurveEstimate | None = None  # where `curve` is on common rows: that on the group's own
    # On the replicates that all models share, if `curve` is not.
    paired: CurveEstimate | None = None
    # In a result of an earlier release, which tested curves otherwise: its p_flat and p_nonlinear.
    saved_tests: tuple[float, float] | None = None
    monotonicity: Monotonicity | None = None
    # Its family's importance is the sum, over the members, of these times their points and codes.
    family_weights: Floats | None = None
    # Where the groups' features differ: the same effect, adjusted only for those that they all share.
    shared: "Effect | None" = None
    log_hazard: CurveEstimate | None = None  # with a follow-up: the same curve, on that scale


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One model's effects on one outcome in one group."""

    model: str
    outcome: Outcome
    convention: str
    effects: tuple[Effect, ...]
    n_rows: int
    engine: str = "none"
    engine_reason: str = "it asks no model"
    material: float = 0.0  # the least move of a curve that is worth a flag
    group: Group | None = None
    conf_level: float = 0.95
    linear: bool = False
    link: str | None = None  # of the debiased regression
    inputs: tuple[str, ...] = ()
    scores: Scores | None = None
    measures: tuple[Measure, ...] = ()
    surfaces: tuple[Surface, ...] = ()
    variants: tuple[Variant, ...] = ()
    source: str | None = None  # in a comparison, the result that it came from
    role: Role = "learner"
    scheme: Scheme = field(default_factory=Scheme.none)  # of the measures
    cutoff: float | None = None  # above which a score is in the top fraction
    share: float | None = None  # of a region: its part of all the rows' weight
    # Whether its intervals are about the world, so that an effect has a p-value. Those of a fixed
    # model only describe it, unless it brings the covariance of its coefficients.
    tested: bool = True
    # Whether the intervals of MUA and AABSA allow for being read off a noisy curve.
    simultaneous: bool = False
    largest_effect: float = math.inf  # that the outcome's bounds allow, within which intervals stay
    adjustment: str | None = None  # the name of its set of adjusters
    subgroup: tuple[str, ...] = ()  # the modifier, and its level
    n_events: float | None = None  # the rows of the class, or the count behind a rate
    person_time: float | None = None  # of a rate or a follow-up
    r_squared: float | None = None  # of a linear regression, in the rows that it was fitted on
    mean_prediction: float | None = None  # of a fixed model
    weight: float | None = None  # the sum of a segment's weights
    composition: tuple[Composition, ...] = ()  # of a segment
    # For each family, the error of its importance from the sampling of the rows, with the curves held.
    family_errors: tuple[tuple[str, float], ...] = ()

    @cached_property
    def summaries(self) -> dict[str, Any]:
        """Return the place where `Summary.of` keeps what it has read, by feature. It is never saved."""
        return {}

    def without_extras(self) -> "Cell":
        """Return the cell with its effects, and none of what was measured beside them."""
        return replace(
            self,
            scores=None,
            measures=(),
            surfaces=(),
            variants=(),
            cutoff=None,
            r_squared=None,
            mean_prediction=None,
            composition=(),
            family_errors=(),
        )


@dataclass(frozen=True)
class Problem:
    """A group that was skipped, or a fit that failed."""

    group: Group | None
    reason: str
    model: str | None = None
    fold: int | None = None


@dataclass(frozen=True)
class Naming:
    labels: tuple[tuple[str, str], ...] = ()  # feature, label
    families: tuple[tuple[str, str], ...] = ()  # feature, family


@dataclass(frozen=True)
class Record:
    kind: Literal["explanation", "study", "interaction", "comparison", "regions"]
    cells: tuple[Cell, ...]
    grid: Grid
    settings: dict[str, Any]  # the options, for people to read
    facts: Facts  # what the tables and the outputs read
    versions: tuple[tuple[str, str], ...]
    data_hash: str
    naming: Naming = Naming()
    by: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    audit: Audit | None = None
    subgroups: tuple[Cell, ...] = ()
    tables: tuple[StoredTable, ...] = ()

    @property
    def adjustments(self) -> list[str]:
        return list(dict.fromkeys(cell.adjustment for cell in self.cells if cell.adjustment))

    @property
    def fully_adjusted(self) -> "Record":
        """Return the record with only the last set of adjusters, which is the one that leads."""
        last = {cell.source: cell.adjustment for cell in self.cells}
        return replace(self, cells=tuple(c for c in self.cells if c.adjustment == last[c.source]))

    def keeping(self, wanted: Callable[[Cell], bool]) -> "Record":
        """Return the record with only these cells, in its subgroups too."""
        cells = tuple(filter(wanted, self.cells))
        return replace(self, cells=cells, subgroups=tuple(filter(wanted, self.subgroups)))

    def of_outcome(self, outcome: Outcome) -> "Record":
        return self.keeping(lambda cell: cell.outcome == outcome)

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(e.axis.feature for cell in self.cells for e in cell.effects))

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(cell.model for cell in self.cells))

    @property
    def groups(self) -> list[Group]:
        return list(dict.fromkeys(cell.group for cell in self.cells if cell.group is not None))

    @property
    def outcomes(self) -> list[Outcome]:
        return list(dict.fromkeys(cell.outcome for cell in self.cells))

    @property
    def outcome(self) -> Outcome:
        """Return what every cell explains, or one that stands for them all."""
        first, *others = self.outcomes
        if not others:
            return first
        if any(other.scale != first.scale for other in others):
            return Outcome("prediction", "outcomes on different scales")
        return Outcome(first.scale, None if self.kind == "comparison" else first.target, mixed=True)


def freeze(value: object) -> None:
    """Make every array in a record read-only."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, tuple) and value and not isinstance(value[0], str | float):
        for item in value:
            freeze(item)
    elif hasattr(value, "__dataclass_fields__"):
        for item in vars(value).values():
            freeze(item)


def by_series(record: Record) -> Record:
    """Return the record with each of a model's several outcomes under its own name, as if a model."""
    counts = Counter(model for model, _ in {(cell.model, cell.outcome) for cell in record.cells})
    cells = (
        replace(cell, model=f"{cell.model}: {' or '.join(cell.outcome.classes)}")
        if counts[cell.model] > 1
        else cell
        for cell in record.cells
    )
    return replace(record, cells=tuple(cells))
