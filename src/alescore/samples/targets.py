"""What a study explains. A target owns its encoding, its outcomes and its scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, cast

import numpy as np

from alescore.ale.scores import Scores, class_scores, number_scores
from alescore.ale.tally import Tally, tally
from alescore.base.arrays import Array, Bools, Floats
from alescore.base.checking import names
from alescore.base.design import Design
from alescore.base.errors import AlescoreError, listing
from alescore.base.options import Options
from alescore.base.outcome import Outcome, chosen_classes
from alescore.base.text import counted
from alescore.data.checks.surveys import check_draws
from alescore.data.table import Column, Table
from alescore.samples.copies import Copies
from alescore.samples.follow_up import horizon_text

_MOST_CLASSES = 20
_FEW_VALUES = 4  # whole numbers with no more values may as well be classes
_SHARE_STEP = 0.03
_LEAST_IN_CLASS = 3

TargetScale = Literal["probability", "log-odds", "prediction", "sd", "rate"]


@dataclass(frozen=True)
class Target(ABC):
    """Its methods take the values that `Table.values` gives for the target's column."""

    name: str
    scale: TargetScale
    unit: float = field(default=1.0, kw_only=True)  # effects are in so many of the target's own
    guessed: bool = field(
        default=False, kw_only=True
    )  # it is a number whose values could be classes
    numeric: ClassVar[bool] = False
    is_a_score: ClassVar[bool] = False  # its column is a quantity, even if a class is made of it

    @property
    @abstractmethod
    def outcomes(self) -> tuple[Outcome, ...]: ...

    @abstractmethod
    def labels(self, values: Floats, weights: Floats | None) -> Array:
        """Return what a model is fitted to, for every row. Rows of weight 0 are not trained on."""

    def observed(self, labels: Array) -> Floats:
        """Return what the predictions estimate, as outcomes x rows."""
        return labels[None].astype(float)

    @property
    def fitted_label(self) -> object:
        """Return the `pos_label` of a model that was fitted to `labels`."""
        return None

    @property
    def own_label(self) -> object:
        """Return the same, of one that was fitted to the column itself."""
        return self.outcomes[0].classes or None

    def scores(self, predicted: Floats, observed: Floats, weights: Floats) -> Scores:
        return class_scores(predicted, observed, weights)

    def cutoff(self, values: Floats, weights: Floats | None) -> float | None:
        return None

    def sensitivity(self, values: Floats, weights: Floats | None) -> Floats | None:
        """Return where labels hang on an estimated share: their change for each unit of it."""
        return None

    def shortfall(self, labels: Array, least: int = _LEAST_IN_CLASS) -> str | None:
        """Return why these rows cannot be fitted, or None if they can."""
        rarest = int(np.bincount(labels, minlength=max(len(self.outcomes), 2)).min())
        return (
            None
            if rarest >= least
            else f"one class has {counted(rarest, 'row')}, and a fit needs {least} in each"
        )

    def two_classes(self, labels: Array) -> Bools | None:
        """Return which rows are events, for the checks of leaks and separation. A number has none."""
        return np.asarray(labels == 1)


@dataclass(frozen=True)
class Unobserved(Target):
    """The target of a model that came fitted, of which the rows know nothing."""

    name: str = ""
    scale: TargetScale = "prediction"

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return ()

    def labels(self, values: Floats, weights: Floats | None) -> Array:
        return values


@dataclass(frozen=True)
class ChosenClasses(Target):
    """One class, or several together, against the rest."""

    classes: tuple[str, ...]
    stored: tuple[float, ...]
    horizon: str | None = None

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return (Outcome(self.scale, self.name, self.classes, horizon=self.horizon),)

    def labels(self, values: Floats, weights: Floats | None) -> Array:
        return np.isin(values, self.stored).astype(int)


@dataclass(frozen=True)
class EveryClass(ChosenClasses):
    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return tuple(Outcome(self.scale, self.name, (one,)) for one in self.classes)

    @property
    def fitted_label(self) -> object:
        return "all"

    @property
    def own_label(self) -> object:
        return "all"

    def labels(self, values: Floats, weights: Floats | None) -> Array:
        return np.searchsorted(self.stored, values)

    def observed(self, labels: Array) -> Floats:
        return np.asarray(labels == np.arange(len(self.classes))[:, None], dtype=float)


@dataclass(frozen=True)
class Number(Target):
    numeric: ClassVar[bool] = True
    is_a_score: ClassVar[bool] = True

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return (Outcome(self.scale, self.name, counts=self.scale == "rate"),)

    def labels(self, values: Floats, weights: Floats | None) -> Array:
        return values

    def scores(self, predicted: Floats, observed: Floats, weights: Floats) -> Scores:
        return number_scores(predicted, observed, weights)

    def shortfall(self, labels: Array, least: int = _LEAST_IN_CLASS) -> str | None:
        return None if np.ptp(labels) else "the target has one value"

    def two_classes(self, labels: Array) -> Bools | None:
        return None


@dataclass(frozen=True)
class TopShare(Target):
    fraction: float
    is_a_score: ClassVar[bool] = True

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return (Outcome(self.scale, self.name, top_fraction=self.fraction),)

    def sensitivity(self, values: Floats, weights: Floats | None) -> Floats | None:
        step = min(_SHARE_STEP, self.fraction / 2, (1 - self.fraction) / 2)
        more, fewer = (
            replace(self, fraction=self.fraction + s).labels(values, weights) for s in (step, -step)
        )
        gap = np.average(more - fewer, weights=weights)
        return (more - fewer) / gap if gap else None

    def cutoff(self, values: Floats, weights: Floats | None) -> float:
        """Return the top share's threshold. It is an estimate too, so it comes from the training rows."""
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


def _is_number(
    name: str, column: Column, distinct: Tally, design: Design, options: Options
) -> bool:
    if design.target_type == "number" and (
        column.levels is not None or options.pos_label is not None
    ):
        raise AlescoreError(f"target_type='number' needs numbers in {name!r}, and no `pos_label`.")
    if design.target_type is not None or column.levels is not None or len(distinct) <= 2:
        return design.target_type == "number"
    could_be_codes = len(distinct) <= _FEW_VALUES and distinct.whole()
    if could_be_codes and options.pos_label is None:
        raise AlescoreError(
            f"The target {name!r} has {len(distinct)} different numbers, which could be a score or classes. "
            "For a score, pass target_type='number' (--target-type number), or `top_fraction` for its "
            "top share. For classes, name one or several in `pos_label` (--positive), or pass 'all'."
        )
    return options.pos_label is None


def _of_classes(
    name: str, column: Column, distinct: Floats, scale: TargetScale, label: object
) -> tuple[Target, list[str]]:
    """Return the target of a column of classes, with notes on which class is explained."""
    if column.levels is None and len(distinct) > _MOST_CLASSES:
        raise AlescoreError(
            f"The target {name!r} has {len(distinct):,} different numbers, too many for classes. "
            "Leave out `pos_label` to explain the number, or use `top_fraction` (--top-fraction)."
        )
    classes = column.texts(distinct)
    try:
        chosen, *others = chosen_classes(classes, label, ordered=column.ordered)
    except AlescoreError as error:
        raise AlescoreError(f"In the target {name!r}: {error}") from None
    if others:
        if len(classes) > _MOST_CLASSES:
            raise AlescoreError(
                f"pos_label='all' takes {_MOST_CLASSES} classes at most. Merge the rare ones."
            )
        return EveryClass(name, scale, classes, tuple(distinct)), []
    target = ChosenClasses(
        name, scale, tuple(classes[k] for k in chosen), tuple(distinct[list(chosen)])
    )
    guessed = label is None and target.classes[0] not in ("1", "True")
    event = target.outcomes[0].event
    return target, (
        [f"Explaining {event}. Choose among {listing(classes)} with `pos_label` (--positive)."]
        if guessed
        else []
    )


def _rate(name: str, column: Column, distinct: Floats, design: Design, options: Options) -> Target:
    for argument, given in {
        "top_fraction": design.top_fraction is not None,
        "pos_label": options.pos_label is not None,
        "scale": options.scale != "response",
        "target_type": design.target_type == "class",
    }.items():
        if given:
            raise AlescoreError(
                f"`exposure` makes the target a rate, so it cannot go with `{argument}`."
            )
    if distinct[0] < 0 or (
        column.levels is not None and (len(distinct) != 2 or design.target_type)
    ):
        raise AlescoreError(
            f"With `exposure`, the target {name!r} must be a count, which is never negative."
        )
    if design.target_type is None and len(distinct) == 2:
        raise AlescoreError(
            f"`exposure` is each row's time at risk, and the target {name!r} has two classes. For the effect "
            f"of {design.exposure!r}, pass it as `focus`. If it is the time until the event, pass it as "
            "`follow_up`. If the target is a count, pass target_type='number'."
        )
    if design.target_type is None and (distinct % 1).any():
        raise AlescoreError(
            f"With `exposure` the target {name!r} is divided by it, but it has fractions, as a rate already "
            "would. Pass the count instead. If it is an amount, pass target_type='number'."
        )
    return Number(f"{name} per unit of {design.exposure}", "rate")


def _target(
    name: str, column: Column, distinct: Tally, design: Design, options: Options
) -> tuple[Target, list[str]]:
    """Return the kind of target that a column is, with notes on what was decided."""
    if design.follow_up is not None:
        if len(distinct) != 2 or options.pos_label == "all":
            raise AlescoreError(
                f"With `follow_up`, the target {name!r} must have two values: the event, and none. Competing "
                "risks are not supported."
            )
        event, notes = _of_classes(name, column, distinct.values, "probability", options.pos_label)
        return replace(cast(ChosenClasses, event), horizon=horizon_text(design)), notes
    if design.exposure is not None:
        return _rate(name, column, distinct.values, design, options), []
    numeric = design.top_fraction is None and _is_number(name, column, distinct, design, options)
    if options.scale == ("log-odds" if numeric else "sd"):
        kinds = ("a number", "a class") if numeric else ("a class", "a number")
        raise AlescoreError(
            f"The target {name!r} is {kinds[0]}, and scale={options.scale!r} is for {kinds[1]}."
        )
    if numeric:
        guessed = design.target_type is None and len(distinct) <= _MOST_CLASSES and distinct.whole()
        note = f"The target {name!r} is taken as a number. For classes, name one in `pos_label` (--positive)."
        return Number(name, "sd" if options.scale == "sd" else "prediction", guessed=guessed), [
            note
        ] * guessed
    scale: TargetScale = "log-odds" if options.scale == "log-odds" else "probability"
    if design.top_fraction is None:
        return _of_classes(name, column, distinct.values, scale, options.pos_label)
    if column.levels is not None or options.pos_label is not None:
        raise AlescoreError("`top_fraction` needs a numeric target, and no `pos_label`.")
    return TopShare(name, scale, design.top_fraction), []


def targets_of(
    table: Table, design: Design, options: Options, copies: Copies, weights: Floats
) -> tuple[list[Target], list[str]]:
    """Return one for each copy, with notes on what was assumed. Rows of weight 0 are not used."""
    check_draws(table, design.target)
    name = " to ".join(names([design.target[0], design.target[-1]]))
    found = {
        column: _target(
            name,
            table.column(column),
            tally(_checked_values(table, column)),
            design,
            options,
        )
        for column in design.target
    }
    targets = [found[column][0] for column in copies.targets]
    if len({target.outcomes for target in targets}) > 1:
        raise AlescoreError(
            f"The plausible values {listing(design.target)} must be of one kind, with the same classes."
        )
    if options.scale == "sd":
        used = [rows[weights[rows] > 0] for rows in copies.rows]
        spreads = [
            tally(table.values(c, rows), weights[rows]).deviation()
            for c, rows in zip(copies.targets, used, strict=True)
        ]
        targets = [
            replace(target, unit=float(np.sqrt(np.mean(np.square(spreads)))) or 1.0)
            for target in targets
        ]
    return targets, found[design.target[0]][1]
