"""What a study explains. A target owns its encoding, its outcomes and its scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from alescore.ale.scores import Scores, class_scores
from alescore.ale.tally import tally
from alescore.core.arrays import Array, Bools, Estimator, Floats
from alescore.core.checking import column_name
from alescore.core.classes import chosen_classes
from alescore.core.design import Design
from alescore.core.errors import AlescoreError, listing
from alescore.core.options import Options
from alescore.core.outcome import Outcome
from alescore.core.text import counted
from alescore.data.table import Table
from alescore.engines.model import Model

_MOST_CLASSES = 20
_LEAST_IN_CLASS = 3


@dataclass(frozen=True)
class Target(ABC):
    """Its methods take the values that `Table.values` gives for the target's column."""

    name: str
    scale: Literal["probability", "log-odds", "prediction", "sd"]

    @property
    @abstractmethod
    def outcomes(self) -> tuple[Outcome, ...]: ...

    @abstractmethod
    def labels(self, values: Floats, weights: Floats | None) -> Array:
        """What a model is fitted to, for every row. Rows of weight 0 are not trained on."""

    def observed(self, labels: Array) -> Floats:
        """Outcomes x rows: what the predictions estimate."""
        return labels[None].astype(float)

    def model(self, fitted: Estimator) -> Model:
        return Model.of(fitted)

    def scores(self, predicted: Floats, observed: Floats, weights: Floats) -> Scores:
        return class_scores(predicted, observed, weights)

    def cutoff(self, values: Floats, weights: Floats | None) -> float | None:
        return None

    def shortfall(self, labels: Array, least: int = _LEAST_IN_CLASS) -> str | None:
        """Why these rows cannot be fitted, if they cannot."""
        rarest = int(np.bincount(labels, minlength=max(len(self.outcomes), 2)).min())
        return (
            None
            if rarest >= least
            else f"one class has {counted(rarest, 'row')}, and a fit needs {least} in each"
        )

    def two_classes(self, labels: Array) -> Bools | None:
        """For the checks of leaks and separation."""
        return np.asarray(labels == 1)


@dataclass(frozen=True)
class ChosenClasses(Target):
    """One class, or several together, against the rest."""

    classes: tuple[str, ...]
    stored: tuple[float, ...]

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return (Outcome(self.scale, self.name, self.classes),)

    def labels(self, values: Floats, weights: Floats | None) -> Array:
        return np.isin(values, self.stored).astype(int)


@dataclass(frozen=True)
class TopShare(Target):
    fraction: float

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return (Outcome(self.scale, self.name, top_fraction=self.fraction),)

    def cutoff(self, values: Floats, weights: Floats | None) -> float:
        """It is an estimate too, so it comes from the training rows."""
        return float(tally(values, weights).quantiles([1 - self.fraction])[0])

    def labels(self, values: Floats, weights: Floats | None) -> Array:
        return (values > self.cutoff(values, weights)).astype(int)


def _checked_values(table: Table, name: str) -> Floats:
    values = table.values(name)
    if np.isinf(values).any():
        raise AlescoreError(f"The target {name!r} holds infinity. Make it missing.")
    if np.isnan(values).all():
        raise AlescoreError(f"The target {name!r} is missing in every row.")
    return values


def target_of(table: Table, design: Design, options: Options) -> tuple[Target, list[str]]:
    """With notes on what was assumed."""
    name, label = (
        column_name("target", design.target[0] if len(design.target) == 1 else design.target),
        options.pos_label,
    )
    column, distinct = table.column(name), tally(_checked_values(table, name)).values
    scale: Literal["probability", "log-odds"] = (
        "log-odds" if options.scale == "log-odds" else "probability"
    )
    if design.top_fraction is not None:
        if column.levels is not None or label is not None:
            raise AlescoreError("`top_fraction` needs a numeric target, and no `pos_label`.")
        return TopShare(name, scale, design.top_fraction), []
    if column.levels is None and len(distinct) > _MOST_CLASSES:
        raise AlescoreError(
            f"The target {name!r} has {len(distinct):,} different numbers, and a study needs classes. "
            "For a score, use `top_fraction=0.25` (--top-fraction) to study its top quarter."
        )
    classes = column.texts(distinct)
    try:
        (chosen,) = chosen_classes(classes, label)
    except AlescoreError as error:
        score = column.levels is None and len(classes) > 2 and label is None
        hint = " For a count or a score, use `top_fraction` (--top-fraction)." * score
        raise AlescoreError(f"In the target {name!r}: {error}{hint}") from None
    target = ChosenClasses(
        name, scale, tuple(classes[k] for k in chosen), tuple(distinct[list(chosen)])
    )
    guessed = label is None and target.classes[0] not in ("1", "True")
    event = target.outcomes[0].event
    note = f"Explaining {event}. Choose among {listing(classes)} with `pos_label` (--positive)."
    return target, [note] * guessed
