"""What is measured beside the curves."""

from dataclasses import dataclass, field

import numpy as np

from alescore.base.arrays import Floats

# A jackknife needs smooth statistics of the training rows. Permutation importance comes from the
# held-out rows, and impurity and SHAP are positive for pure noise.
WITH_INTERVALS = {"coefficient", "coefficient_sd", "ame", "mem", "mer"}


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
