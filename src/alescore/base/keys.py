"""A group's key: the typed value that it has in each `by` column."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, cast

import pandas as pd

from alescore.base.checking import several
from alescore.base.errors import AlescoreError, listing, unknown
from alescore.base.text import find


@dataclass(frozen=True)
class Part:
    text: str  # exact, and in ISO form for a date or a period
    kind: Literal["text", "number", "date", "period", "dated text"] = "text"
    position: float | None = None  # on the axis of a trend; a date's is in years
    number: int | float | None = None
    frequency: str | None = None  # of a period

    @property
    def value(self) -> Hashable:
        if self.kind == "date":
            return cast(Hashable, pd.Timestamp(self.text))
        if self.kind == "period":
            return cast(Hashable, pd.Period(self.text.partition("/")[0], self.frequency))
        return self.text if self.number is None else self.number


@dataclass(frozen=True)
class Group:
    parts: tuple[Part, ...]

    def __str__(self) -> str:
        return self.text

    @property
    def text(self) -> str:
        return ", ".join(part.text for part in self.parts)

    @property
    def value(self) -> Hashable:
        values = tuple(part.value for part in self.parts)
        return values if len(values) > 1 else values[0]


def find_part(value: object, known: Sequence[Part], what: str) -> Part:
    """Return the part that a caller's value names. A date names the period that starts on it."""
    for part in known:
        if part.kind == "period" and getattr(part.value, "start_time", None) == value:
            return part
    return known[find(value, [part.text for part in known], what)]


def group_named(value: object, known: Sequence[Group], by: Sequence[str]) -> Group:
    """Return the group that a caller's value names: one value, or one for each `by` column."""
    if isinstance(value, Group):
        return value
    if len(values := several(value) or (None,)) != len(known[0].parts):
        raise AlescoreError(f"A group is one value for each of {listing(by)}; got {value!r}.")
    columns = (list(dict.fromkeys(parts)) for parts in zip(*(g.parts for g in known), strict=True))
    group = Group(
        tuple(find_part(v, parts, "group") for v, parts in zip(values, columns, strict=True))
    )
    if group not in known:
        raise unknown("group", group, [g.text for g in known])
    return group
