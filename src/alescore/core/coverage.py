"""How one group's rows fall on a feature's axis."""

from dataclasses import dataclass, replace

from alescore.core.arrays import Floats


@dataclass(frozen=True)
class Coverage:
    support: Floats  # rows in each bin, or at each level
    n_missing: int
    n_outside: int
    flags: tuple[str, ...] = ()  # those that the rows decide; the curve decides the others

    @property
    def n_rows(self) -> int:
        return int(self.support.sum())

    def flagged(self, *flags: str) -> "Coverage":
        return replace(self, flags=tuple(dict.fromkeys([*self.flags, *flags])))
