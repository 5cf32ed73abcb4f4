"""The options that decide a study's rows, groups, models and uncertainty."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

from alescore.core.checking import (
    column_name,
    column_names,
    fraction,
    names,
    optional,
    whole_number,
)
from alescore.core.declaring import Declared, option

_MOST_FOLDS = 1000

Preset = Literal["logistic", "logit", "forest", "adaboost", "boosting", "xgboost", "lightgbm"]
DEFAULT_MODELS: tuple[Preset, ...] = ("logistic", "forest")


@dataclass(frozen=True)
class Design(Declared):
    target: tuple[str, ...] = option(None, column_names, "The outcome's column.", "list", "value")
    exclude: tuple[str, ...] = option(
        (), lambda _, value: names(value), "Columns that are not features.", "list", "value"
    )
    by: tuple[str, ...] = option(
        None, column_names, "The column of groups, such as years, which are fitted apart.", "list",
        "value",
    )  # fmt: skip
    models: object = option(
        DEFAULT_MODELS, lambda _, value: value, f"Any of {', '.join(get_args(Preset))}.", "list"
    )
    folds: int = option(
        10, partial(whole_number, least=2, most=_MOST_FOLDS),
        "Training sets. More of them steady a standard error.", "int",
    )  # fmt: skip
    cluster: tuple[str, ...] = option(
        None, column_names, "The column, or the columns together, whose rows stay in one fold.",
        "list", "value",
    )  # fmt: skip
    sample_weight: str | None = option(
        None, optional(column_name), "The column of weights.", "text", "value", flag="weights"
    )
    top_fraction: float | None = option(
        None, optional(fraction), "For a numeric target: explain being in this top share of the group.",
        "float",
    )  # fmt: skip
    max_rows: int | None = option(
        None, optional(partial(whole_number, least=1)), "Sample each group down to this many rows.",
        "int",
    )  # fmt: skip
    conf_level: float = option(0.95, fraction, "The level of the intervals.", "float")
    random_state: int = option(
        0, partial(whole_number, least=0, most=2**31 - 1),
        "The seed of folds, samples, and estimators that have none.", "int", flag="seed",
    )  # fmt: skip

    @property
    def columns(self) -> list[str]:
        """Those that describe the study, and so are no features."""
        return list(names([*self.target, *self.by, *self.cluster, *names(self.sample_weight)]))

    def as_settings(self) -> dict[str, object]:
        """One column is its name, not a list of one."""
        named = {"target": self.target, "by": self.by}
        return vars(self) | {key: v[0] if len(v) == 1 else v or None for key, v in named.items()}
