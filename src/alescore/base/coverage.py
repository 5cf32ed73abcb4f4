"""How one group's rows fall on a feature's axis."""

from dataclasses import dataclass, replace

from alescore.base.arrays import Floats

_LEAST_MISSING = 20


@dataclass(frozen=True)
class Apart:
    """A value that lies off the curve: a special code, or None for missing."""

    code: str | None
    n_rows: int
    share: float = 0.0  # of the weight of all the group's rows

    @property
    def measured(self) -> bool:
        return self.n_rows >= (_LEAST_MISSING if self.code is None else 1)


@dataclass(frozen=True)
class Coverage:
    support: Floats  # rows in each bin, or at each level
    n_missing: int
    n_outside: int
    flags: tuple[str, ...] = ()  # those that the rows decide; the curve decides the others
    apart: tuple[Apart, ...] = ()  # in the order of the curves' `apart`
    few_clusters: tuple[int, ...] = ()  # the bins or levels whose rows come from few
    minor: tuple[int, ...] = ()  # the levels with too few rows for MUA to be read at them
    events: tuple[float, ...] = ()  # at each level, for a class or a rate
    person_time: tuple[float, ...] = ()  # at each level, for a rate or a follow-up
    # For the debiased step that arrives at each level, and then for the margins: the share of their rows in
    # which the levels both occur, and over which they are compared. It is 0 for an extrapolation.
    overlap: tuple[float, ...] = ()

    @property
    def n_rows(self) -> int:
        return int(self.support.sum())

    @property
    def on_shared_grid(self) -> bool:
        """Tell whether the group's curve can be set beside the others', point by point."""
        return "own-grid" not in self.flags

    def flagged(self, *flags: str) -> "Coverage":
        return replace(self, flags=tuple(dict.fromkeys([*self.flags, *flags])))
