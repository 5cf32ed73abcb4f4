"""What a result explains, and in which unit. A class is chosen by label, and never by position."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from alescore.base.arrays import Floats
from alescore.base.checking import several
from alescore.base.errors import AlescoreError, listing
from alescore.base.text import as_number, find, fold

LOG_ODDS_CLIP = 1e-6
_IT_HAPPENS = [("1",), ("True",), ("TRUE",), ("Yes",), ("yes",)]


@dataclass(frozen=True)
class Outcome:
    # A score is a model's output that is not known to be a probability or a prediction.
    scale: Literal["probability", "log-odds", "prediction", "sd", "score", "rate"]
    target: str | None = None  # a fitted model does not know its target's name
    classes: tuple[str, ...] = ()  # those explained together
    top_fraction: float | None = None
    mixed: bool = False  # it stands for several outcomes
    counts: bool = False  # it is a count or a rate, whose ratios are what people compare
    horizon: str | None = None  # of a time to an event, such as "within 5 years"

    @property
    def _when(self) -> str:
        return f" {self.horizon}" if self.horizon else ""

    @property
    def event(self) -> str | None:
        """Such as "grass = Legal"."""
        if self.mixed:
            return f"each class of {self.target}" if self.target else "each outcome"
        if self.top_fraction is not None:
            return f"{self.target} in the top {self.top_fraction * 100:g}%"
        if self.classes:
            what = f"{self.target} =" if self.target else "class"
            return f"{what} {' or '.join(self.classes)}{self._when}"
        return self.target

    @property
    def text(self) -> str:
        event = self.event or "the function's class"
        if self.scale == "probability":
            return f"P({event})"
        if self.scale == "log-odds":
            return f"log-odds({event})"
        if self.scale == "rate":
            return self.event or "the rate for one unit of exposure"
        return self.event or ("the model's score" if self.scale == "score" else "the prediction")

    @property
    def is_chance(self) -> bool:
        """Tell whether its mean lies from 0 to 1, and is shown in percent."""
        return self.scale == "probability"

    @property
    def is_class(self) -> bool:
        """Tell whether it happens or not, on whichever scale it is explained."""
        return self.scale in ("probability", "log-odds")

    @property
    def is_rate(self) -> bool:
        return self.scale == "rate"

    @property
    def is_log_odds(self) -> bool:
        return self.scale == "log-odds"

    @property
    def largest_effect(self) -> float:
        """Return the most that its bounds let it move."""
        return 1.0 if self.is_chance else math.inf

    @property
    def percent(self) -> str:
        """Return the sign that follows its mean."""
        return "%" if self.is_chance else ""

    @property
    def short_unit(self) -> str:
        """Return the unit that follows an effect in a sentence."""
        return "points" if self.is_chance else self.unit

    @property
    def method(self) -> list[str]:
        """Return its sentences for the methods."""
        rate = "The outcome was a rate for one unit of exposure, and rows were weighted by their exposure."
        return [rate] if self.is_rate else []

    def with_percent(self, title: str) -> str:
        """Return the title of a column or an axis that shows its mean."""
        return f"{title}, %" if self.is_chance else title

    @property
    def is_positive(self) -> bool:
        """Tell whether its mean is known never to be negative, as that of a class or a count."""
        return self.scale == "probability" or self.counts

    @property
    def factor(self) -> float:
        """Return the multiplier from a table's numbers to those that people read."""
        return 100.0 if self.scale == "probability" else 1.0

    @property
    def unit(self) -> str:
        """Return the unit of an effect. A number's is that which ends its label, as in "Weight (kg)"."""
        units = {
            "probability": "percentage points",
            "log-odds": "log-odds",
            "sd": "standard deviations",
        }
        written = re.search(r" \(([^()]{1,20})\)$", self.target or "")
        return units.get(self.scale, written[1] if written else "")

    @property
    def phrase(self) -> str:
        """Return it as a sentence names it, such as "the chance that grass is Legal"."""
        if self.scale not in ("probability", "log-odds"):
            if not self.target or self.mixed:
                return self.text
            return f"the rate of {self.target}" if self.scale == "rate" else f"mean {self.target}"
        what = "the chance" if self.scale == "probability" else "the log-odds"
        if self.top_fraction is not None and not self.mixed:
            return f"{what} of being in the top {self.top_fraction * 100:g}% of {self.target}"
        if self.mixed or not (self.target and self.classes):
            return f"{what} of {self.event or 'the class that is predicted'}"
        if self.classes in _IT_HAPPENS:
            return f"{what} of {self.target}{self._when}"
        return f"{what} that {self.target} is {' or '.join(self.classes)}{self._when}"

    @property
    def difference_text(self) -> str:
        """Return what an effect is in, such as "percentage points in the chance of death"."""
        if self.scale in ("probability", "sd"):
            return f"{self.unit} in {self.phrase}"
        return f"difference in {self.phrase}"

    def ratio_text(self, measure: str) -> str:
        """Return what a ratio is of, such as "risk ratio of death = 1"."""
        usual = {"probability": "risk ratio", "rate": "rate ratio"}.get(self.scale, "ratio")
        name = usual if measure == "ratio" else measure.replace("-", " ")
        happens = self.target and self.classes in _IT_HAPPENS
        return f"{name} of {f'{self.target}{self._when}' if happens else self.event or self.text}"

    def named(self, target: str) -> "Outcome":
        """Return the outcome with its target's name, unless it has one such as log(y), or is a score."""
        if self.target or self.scale == "score":
            return self
        return replace(
            self, target=f"{target} per unit of exposure" if self.scale == "rate" else target
        )

    def material(self, spread: float) -> float:
        """Return the least move of a curve that is worth a flag. `spread` is the range of the predictions."""
        # Two points of probability, their worth in log-odds near one half, or 2% of the range.
        return {"probability": 0.02, "log-odds": 0.08}.get(self.scale, 0.02 * spread)


def log_odds(probability: Floats) -> Floats:
    held = np.clip(probability, LOG_ODDS_CLIP, 1 - LOG_ODDS_CLIP)
    return np.log(held / (1 - held))


def chosen_classes(
    classes: tuple[str, ...], label: object, *, ordered: bool = False
) -> tuple[tuple[int, ...], ...]:
    """Return, for each outcome, the positions of its classes.

    The default is the second of two: as they come if they are `ordered`, and else in sorted order.
    """
    if len(classes) < 2:
        raise AlescoreError(f"There is only one class, {listing(classes)}; two are needed.")
    if isinstance(label, str) and label == "all" and "all" not in classes:
        return tuple((k,) for k in range(len(classes)))
    if label is not None:
        chosen = tuple(dict.fromkeys(find(one, classes, "class") for one in several(label)))
        if len(chosen) == len(classes):
            raise AlescoreError(
                "`pos_label` lists every class, whose probabilities sum to 1. For each class in "
                "turn, pass 'all'."
            )
        return (chosen,)
    if len(classes) > 2:
        raise AlescoreError(
            f"There are {len(classes)} classes: {listing(classes)}. "
            "Name the one to explain with `pos_label` (--positive), list several, or pass 'all'."
        )
    first, second = map(as_number, classes)
    if np.isnan(first + second):
        ascending = ordered or fold(classes[0]) <= fold(classes[1])
    else:
        ascending = first < second
    return ((int(ascending),),)
