"""What `prepare` did to a table, and how that travels with the table to a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import pandas as pd

from alescore.core.checking import names

# Where a prepared frame's `attrs` show it: what was done, the doubts that this hides, and shares.
_KEYS = ("alescore.preparation", "alescore.doubts", "alescore.shares")


@dataclass(frozen=True)
class Preparation:
    steps: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    shares: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # the columns that each became

    filtered: bool = False  # rows were left out
    design: tuple[
        tuple[str, ...], ...
    ] = ()  # the strata's and the clusters' columns, if they were named
    units: Mapping[str, int] = field(default_factory=dict)  # in each stratum, before any row went

    def __add__(self, other: "Preparation") -> "Preparation":
        first = self if self.design else other
        return Preparation(
            names([*self.steps, *other.steps]), names([*self.doubts, *other.doubts]),
            {**self.shares, **other.shares}, self.filtered or other.filtered, first.design, first.units,
        )  # fmt: skip


class _Prepared(pd.DataFrame):  # type: ignore[misc]
    """A frame that keeps its preparation through a merge or a concatenation, as `attrs` do not."""

    _metadata: ClassVar[list[str]] = ["_preparation"]

    @property
    def _constructor(self) -> type[pd.DataFrame]:
        return _Prepared

    def __finalize__(self, other: object, method: str | None = None, **options: object) -> Self:
        super().__finalize__(other, method, **options)
        if method in ("merge", "concat"):
            # pandas 3 lists the inputs under one name, and pandas 2 under others.
            held = vars(other)
            inputs = held.get("input_objs", held.get("objs", (held.get("left"), held.get("right"))))
            self._preparation = sum(map(preparation_of, inputs), Preparation())
        return self


def carrying(frame: pd.DataFrame, preparation: Preparation) -> pd.DataFrame:
    prepared = _Prepared(frame)
    prepared._preparation = preparation
    shown = list(preparation.steps), list(preparation.doubts), dict(preparation.shares)
    prepared.attrs = frame.attrs | dict(zip(_KEYS, shown, strict=True))
    return prepared


def preparation_of(data: object) -> Preparation:
    """A frame that has been through a Parquet file has only its `attrs`."""
    if isinstance(own := getattr(data, "_preparation", None), Preparation):
        return own
    steps, doubts, shares = (getattr(data, "attrs", {}).get(key, ()) for key in _KEYS)
    return Preparation(tuple(steps), tuple(doubts), dict(shares))


LABELS = "alescore.labels"  # where `read_table` leaves a file's variable labels, in `attrs`


def labels_of(data: object) -> Mapping[str, str]:
    return (
        dict(getattr(data, "attrs", {}).get(LABELS, {})) if isinstance(data, pd.DataFrame) else {}
    )
