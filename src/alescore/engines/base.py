"""How a model is asked for predictions, and the one question that every engine answers."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from alescore.base.arrays import Floats, Frame, Ints
from alescore.base.errors import AlescoreError
from alescore.data.table import Table

TWO_CLASSES = ("0", "1")
NO_LABELS = (
    "Effects on class labels are meaningless. Pass a model with `predict_proba`, or a function "
    "that returns probabilities."
)


@dataclass(frozen=True)
class Interface:
    predict: Callable[[Frame], object]
    classes: tuple[str, ...] | None = None  # None for a regressor, or a function
    inputs: tuple[str, ...] | None = None  # the column names it was fitted on
    width: int | None = None
    needs: Literal["any", "array", "named", "pandas"] = "any"  # the container that it must be given
    formula: str | None = None
    function: bool = False
    score: bool = False  # it gives raw margins, in no known unit
    counts: bool = False  # its objective is that of a count, with a log link
    target: str | None = None  # what it predicts, where it says so
    positive: str | None = None  # the class that it models, where that is not a matter of order
    optional: tuple[str, ...] = ()  # inputs that it can do without
    counted: bool = False  # it was fitted on rows that stand for several cases
    cautions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # Gives copies of the model, each with its coefficients moved by this multiple of one row of a
    # root of their covariance.
    nearby: Callable[[float], Sequence[object]] | None = None
    df: float = math.inf  # of that covariance


def own_names(names: Iterable[object] | None) -> tuple[str, ...] | None:
    """LightGBM and CatBoost invent names for the columns of an array."""
    texts = () if names is None else tuple(map(str, names))
    invented = (tuple(f"{prefix}{j}" for j in range(len(texts))) for prefix in ("Column_", ""))
    return None if texts in invented else texts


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
