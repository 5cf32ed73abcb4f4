"""The one question that every engine answers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from alescore.base.arrays import Floats, Ints
from alescore.base.errors import AlescoreError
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


def refuse_infinite(answer: Answer, rows: Ints) -> None:
    """Refuse predictions that have overflowed, and name the first row."""
    for predictions in (answer.base, *answer.moved):
        if not np.isfinite(predictions.sum()) and not np.isfinite(predictions).all():
            row = rows[np.nonzero(~np.isfinite(predictions))[-1].min()]
            raise AlescoreError(
                f"The model's prediction is infinite for the row at position {row}, counted from 0. "
                "Look for a mistyped value there, or leave that row out."
            )
