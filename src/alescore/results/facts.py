"""What a run did, as typed values. A fact that an earlier release did not record has its default."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from alescore.base.text import joined
from alescore.results.plain import converted

Names = tuple[str, ...]


def student_text(degrees: Sequence[float]) -> str:
    """Return the distribution of intervals that have these degrees of freedom, in words."""
    low = min(degrees, default=0)
    high = max(degrees, default=0)
    span = f"{low:g} to {high:g}" if high > low else f"{low:g}"
    return f"Student's t on {span} degrees of freedom"


@dataclass(frozen=True, kw_only=True)
class Facts:
    """The settings and counts that tables and the methods paragraph read. Most are options, by name."""

    # The outcome.
    target: str | Names | None = None
    top_fraction: float | None = None
    target_deviation: float | None = None  # the unit of an outcome in standard deviations
    taken_as_number: bool = False  # although its few whole values could be classes
    follow_up: str | None = None
    horizon: float | None = None

    # The rows.
    preparation: Names = ()  # the sentences of `prepare`
    dropped: dict[str, int] = field(default_factory=dict)  # the rows left out, by the reason
    max_rows: int | None = None
    population: Any = None
    imputation: str | None = None
    n_copies: int = 1  # imputations or plausible values

    # The features, and their grid.
    features: Names | str | None = None
    exclude: Names = ()
    focus: Names = ()
    unshared: Names = ()  # the features that comparisons of groups leave out
    adjust: dict[str, Names] = field(default_factory=dict)
    subgroups: dict[str, Any] = field(default_factory=dict)
    one_hot: dict[str, Names] = field(default_factory=dict)
    derived: dict[str, str] = field(default_factory=dict)
    special: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    filled: dict[str, int] | bool = False  # the rows that lacked each feature
    bins: int | str = 0
    trim: float | None = None
    grid: Any = None
    held_grid: Any = None
    extra_edges: dict[str, tuple[float, ...]] = field(default_factory=dict)
    reference: dict[str, Any] = field(default_factory=dict)
    convention: str = "rows"

    # The models. The lists name those whose inputs were encoded, that had no penalty, or that came fitted.
    models: dict[str, str] = field(default_factory=dict)  # each one's description
    encoded: Names = ()
    unpenalised: Names = ()
    frozen: Names = ()
    debias: bool | None = None
    not_debiased: str | None = None  # the reason
    penalised: bool = False  # whether the debiased estimate is the penalised regression
    smooth: bool = False
    folds: int = 0
    random_state: int | None = None
    validation_folds: int = 0
    monotone: dict[str, str] = field(default_factory=dict)
    results: Names = ()  # of a comparison
    methods: dict[str, str] = field(default_factory=dict)  # what each model's estimator says

    # The design.
    conf_level: float | None = None
    sample_weight: str | None = None
    weighted: bool = False
    cluster: Names = ()
    clustered: bool = False
    unclustered: int = 0  # the rows without a cluster
    strata: Names = ()
    fpc: str | None = None
    lonely: str | None = None
    replicate_weights: Names = ()
    replicate_method: str | None = None
    replicate_scale: tuple[float, ...] = ()
    replicate_multiplier: float | None = None
    jackknife_zones: Names = ()
    n_units: int = 0
    n_strata: int = 0
    degrees_of_freedom: tuple[float, ...] = ()  # the least and the most
    pooling: Names = ()  # the sentences on replicates that stand for several units

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Facts":
        """Return the facts that are among these settings, checked against their types."""
        return converted(cls, {name: one for name, one in settings.items() if one is not None})

    @property
    def level(self) -> str:
        return f"{(self.conf_level or 0.95) * 100:g}%"

    @property
    def split_text(self) -> str:
        """Return the folds in words."""
        text = f"a shuffled, unstratified {self.folds}-fold split (seed {self.random_state})"
        if self.cluster:
            text += f", keeping each {joined(self.cluster)} in one fold"
        if self.unclustered:
            text += f" (the {self.unclustered:,} rows without one each counted as their own)"
        return text

    @property
    def degrees_text(self) -> str:
        """Return the intervals' distribution in words."""
        return student_text(self.degrees_of_freedom or [self.folds - 1])

    @property
    def has_survey_design(self) -> bool:
        return bool(self.strata or self.replicate_weights or self.jackknife_zones or self.fpc)
