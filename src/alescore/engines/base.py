"""The one question that every engine answers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from alescore.core.arrays import Floats, Ints
from alescore.data.table import Table


class Replacement(NamedTuple):
    """Replacements of one feature: in the i-th, row r gets values[picks[i, r]]; -1 leaves it."""

    column: int
    values: Floats
    picks: Ints


class Answer(NamedTuple):
    """The first axis of every array is the outputs: the classes, or sets of classes, explained."""

    base: Floats  # the rows as they are
    moved: list[Floats]  # for each Replacement, each output's predictions in the shape of its picks


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    def ask(self, table: Table, rows: Ints, replacements: Sequence[Replacement]) -> Answer: ...
