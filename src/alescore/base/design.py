"""The options that decide a study's rows, groups, models and uncertainty."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

from alescore.base.checking import (
    Declared,
    choice,
    column_name,
    column_names,
    each,
    fraction,
    names,
    option,
    optional,
    several,
    switch,
    whole_number,
)
from alescore.base.errors import AlescoreError
from alescore.base.text import as_number, as_text

_MOST_FOLDS = 1000

ReplicateMethod = Literal["fay", "brr", "sdr", "jk1", "jk2", "bootstrap"]
TargetType = Literal["class", "number"]
Lonely = Literal["refuse", "center"]
Preset = Literal[
    "logistic",
    "logit",
    "linear",
    "poisson",
    "forest",
    "adaboost",
    "boosting",
    "xgboost",
    "lightgbm",
    "catboost",
]
Missing = Literal["predict", "complete"]


def _multipliers(argument: str, value: object) -> tuple[float, ...]:
    numbers = tuple(as_number(as_text(one)) for one in several(value))
    if not all(0 <= number < math.inf for number in numbers) or (numbers and not any(numbers)):
        raise AlescoreError(f"`{argument}` must be a positive number, or one for each replicate.")
    return numbers


def _positive(argument: str, value: object) -> float:
    if not 0 < (number := as_number(as_text(value))) < math.inf:
        raise AlescoreError(f"`{argument}` must be a positive number; got {value!r}.")
    return number


def _position(label: str, value: object) -> float:
    if not math.isfinite(number := as_number(as_text(value))):
        raise AlescoreError(f"`time` must give {label!r} a number; got {value!r}.")
    return number


def _time(argument: str, value: object) -> dict[str, float]:
    given = {as_text(k): v for k, v in value.items()} if isinstance(value, Mapping) else value
    return each(_position)(argument, given)


def _adjustment_sets(argument: str, value: object) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, Mapping) and value is not None:
        value = {"Crude": (), "Adjusted": value}
    return each(lambda _, adjusters: names(adjusters))(argument, value)


def _cut_points(modifier: str, value: object) -> tuple[float, ...]:
    cuts = sorted({as_number(as_text(cut)) for cut in several(value)})
    if not all(map(math.isfinite, cuts)):
        raise AlescoreError(
            f"`subgroups` of {modifier!r} must be cut points, or None for its levels; got {value!r}."
        )
    return tuple(cuts)


def _modifiers(argument: str, value: object) -> dict[str, tuple[float, ...]]:
    return each(_cut_points)(
        argument, value if isinstance(value, Mapping) else dict.fromkeys(names(value))
    )


# The learners of a study that names none, by the kind of its outcome.
DEFAULT_MODELS = {
    "class": ("logistic", "boosting"),
    "number": ("linear", "boosting"),
    "rate": ("poisson", "boosting"),
}


@dataclass(frozen=True)
class Design(Declared):
    target: tuple[str, ...] = option(
        None, column_names, "The outcome's column, or its plausible values.", "list", "value"
    )
    exclude: tuple[str, ...] = option(
        (), lambda _, value: names(value), "Columns that are not features.", "list", "value"
    )
    by: tuple[str, ...] = option(
        None,
        column_names,
        "The column or columns of groups, such as years, which are measured apart.",
        "list",
        "value",
    )
    focus: tuple[str, ...] = option(
        None, column_names, "The features to report. The others only adjust.", "list", "value"
    )
    adjust: Mapping[str, tuple[str, ...]] = option(
        None,
        _adjustment_sets,
        "A set of adjusters for the focus. The last set leads.",
        "pairs of lists",
        "members",
    )
    subgroups: Mapping[str, tuple[float, ...]] = option(
        None,
        _modifiers,
        "A modifier of the focus: alone for its levels, or with cut points.",
        "pairs of lists",
        "keys",
    )
    exposure: str | None = option(
        None,
        optional(column_name),
        "The column of each row's time at risk. A count is then explained as a rate.",
        "text",
        "value",
    )
    follow_up: str | None = option(
        None,
        optional(column_name),
        "The column of each row's time until the event, or else until it was last seen.",
        "text",
        "value",
    )
    horizon: float | None = option(
        None, optional(_positive), "With a follow-up: the time at which risks are read.", "float"
    )
    models: object = option(
        None,
        lambda _, value: value,
        f"Any of {', '.join(get_args(Preset))}. By default logistic, or linear, and boosting.",
        "list",
    )
    folds: int = option(
        5,
        partial(whole_number, least=2, most=_MOST_FOLDS),
        "The training sets of each learner.",
        "int",
    )
    cluster: tuple[str, ...] | None = option(
        None,
        optional(column_names),
        "The column, or the columns together, whose rows are not independent. By default it is "
        "looked for; an empty list says that there is none.",
        "list",
        "value",
    )
    sample_weight: str | None = option(
        None, optional(column_name), "The column of weights.", "text", "value", flag="weights"
    )
    top_fraction: float | None = option(
        None,
        optional(fraction),
        "For a numeric target: explain being in this top share of the group.",
        "float",
    )
    max_rows: int | None = option(
        None,
        optional(partial(whole_number, least=1)),
        "Sample each group down to this many rows.",
        "int",
    )
    conf_level: float = option(0.95, fraction, "The level of the intervals.", "float")
    random_state: int = option(
        0,
        partial(whole_number, least=0, most=2**31 - 1),
        "The seed of folds, samples, and estimators that have none.",
        "int",
        flag="seed",
    )

    debias: bool | None = option(
        None,
        optional(switch),
        "Lead with the debiased estimate. It is on wherever it can run.",
        "switch",
    )
    smooth: bool = option(True, switch, "Penalise the bends of the debiased curves.", "switch")
    missing: Missing = choice(
        "predict", Missing, "Fill a missing feature by prediction, or keep only complete rows."
    )
    target_type: TargetType | None = choice(None, TargetType, "How to read a few numbers.")
    strata: tuple[str, ...] = option(
        None,
        column_names,
        "The survey's strata. Clusters are then its primary units.",
        "list",
        "value",
    )
    lonely: Lonely = choice(
        "refuse", Lonely, "For a stratum with one unit: refuse, or measure it from the mean."
    )
    replicate_weights: tuple[str, ...] = option(
        None,
        column_names,
        "The columns of replicate weights, or a pattern such as 'W_FSTR*'.",
        "list",
        "value",
    )
    replicate_method: ReplicateMethod | None = choice(
        None, ReplicateMethod, "How the replicate weights were made."
    )
    replicate_scale: tuple[float, ...] = option(
        None,
        _multipliers,
        "The multiplier of the replicates' squared deviations, or one for each.",
        "list",
    )
    jackknife_zones: tuple[str, ...] = option(
        None,
        column_names,
        "The columns of the zone and of its half, as in TIMSS and PIRLS: JKZONE,JKREP.",
        "list",
        "value",
    )
    fpc: str | None = option(
        None,
        optional(column_name),
        "The column of each stratum's number of units in the population, or its sampling fraction.",
        "text",
        "value",
    )
    imputation: str | None = option(
        None, optional(column_name), "The column that numbers the imputed copies.", "text", "value"
    )
    population: object = option(
        None,
        lambda _, value: value,
        "Explain every group's model on the same rows: 'pooled', or one group's.",
    )
    time: Mapping[str, float] = option(
        None, _time, "A group's place on the axis of a trend.", "pairs"
    )

    @property
    def clusters(self) -> tuple[str, ...]:
        """Return the columns that together name a cluster, if there are any."""
        return self.cluster or ()

    @property
    def stratified(self) -> bool:
        """Tell whether the variance comes from strata. With only `fpc`, the sample is one stratum."""
        return bool(self.strata or self.jackknife_zones or self.fpc)

    @property
    def surveyed(self) -> bool:
        return self.stratified or bool(self.replicate_weights)

    @property
    def columns(self) -> list[str]:
        """Return the columns that describe the study, and so are no features."""
        single = (
            names(self.sample_weight)
            + names(self.imputation)
            + names(self.fpc)
            + names(self.exposure)
            + names(self.follow_up)
        )
        design = self.clusters + single + self.strata + self.replicate_weights
        return list(names(self.target + self.by + design + self.jackknife_zones))

    def as_settings(self) -> dict[str, object]:
        """Return the options as a result records them. One column is its name, and not a list of one."""
        named = {"target": self.target, "by": self.by}
        return (
            vars(self)
            | {"cluster": self.clusters}
            | {key: v[0] if len(v) == 1 else v or None for key, v in named.items()}
        )
