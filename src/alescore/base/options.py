"""The options that decide what is measured, and how."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Literal, get_args

from alescore.base.checking import (
    Declared,
    choice,
    each,
    fraction,
    is_several,
    names,
    one_of,
    option,
    optional,
    several,
    switch,
    whole_number,
)
from alescore.base.errors import AlescoreError, listing, need
from alescore.base.grid import Axis
from alescore.base.text import as_number, as_text

MAX_BINS = 10_000
MAX_FEATURES = 2_000
MAX_LEVELS = 500
DEFAULT_BATCH_SIZE = 5_000
_MOST_LEADING = 12

Scale = Literal["response", "log-odds", "sd"]
Convention = Literal["rows", "paper"]
EngineChoice = Literal["auto", "generic"]
Comparator = Literal[
    "coefficient", "ame", "mem", "permutation", "impurity", "shap", "partial_dependence"
]
COMPARATORS: tuple[str, ...] = get_args(Comparator)
Derivation = str | Callable[[Any], object]
Category = str | tuple[str, ...]  # "nominal", "similarity", or the levels in order


MIN_CELL = 5
STUDY_TRIM = 0.025  # at the very extremes, a fitted curve is mostly noise


def _bins(argument: str, value: object) -> int | str:
    if isinstance(value, str):
        return one_of(argument, value, ("fine",))
    return whole_number(argument, value, 1, MAX_BINS)


def _ruler(feature: str, given: object) -> Axis | tuple[float, ...]:
    if isinstance(given, Axis):
        return given
    edges = tuple(as_number(as_text(edge)) for edge in several(given))
    rising = all(a < b for a, b in pairwise(edges)) and all(map(math.isfinite, edges))
    if not (2 <= len(edges) <= MAX_BINS + 1 and rising):
        raise AlescoreError(
            f"The `grid` of {feature!r} must be 2 to {MAX_BINS + 1:,} finite, strictly increasing "
            "numbers. To order levels, use `categories`."
        )
    return edges


def _category(feature: str, given: object) -> Category:
    if is_several(given):
        return tuple(dict.fromkeys(map(as_text, several(given))))
    if given not in ("nominal", "similarity"):
        raise AlescoreError(
            f"`categories` of {feature!r} must be 'nominal', 'similarity' or a list of its "
            f"levels in order; got {given!r}."
        )
    return str(given)


def _features(_: str, value: object) -> tuple[str, ...] | str:
    return value if isinstance(value, str) and value == "common" else names(value)


def _classes(argument: str, value: object) -> object:
    if not is_several(value):
        return value
    if not (chosen := tuple(map(as_text, several(value)))):
        raise AlescoreError(f"`{argument}` is an empty list. Name at least one class.")
    return chosen


def _comparators(argument: str, value: object) -> tuple[str, ...]:
    wanted = names(value)
    chosen = COMPARATORS if "all" in wanted else wanted
    if "shap" in chosen:
        need("shap", "The shap comparator")
    return tuple(one_of(argument, name, COMPARATORS) for name in chosen)


def _interactions(argument: str, value: object) -> int | tuple[str, ...]:
    if is_several(value):
        features = names(value)
        whole_number(argument, len(features), 2, _MOST_LEADING)
        return features
    return 0 if value == 0 else whole_number(argument, value, 2, _MOST_LEADING)


def _extra_edges(feature: str, given: object) -> tuple[float, ...]:
    edges = tuple(as_number(as_text(edge)) for edge in several(given))
    if not all(map(math.isfinite, edges)):
        raise AlescoreError(f"`extra_edges` of {feature!r} must be finite numbers; got {given!r}.")
    return edges


def _derivation(column: str, given: object) -> Derivation:
    if not (isinstance(given, str) or callable(given)):
        raise AlescoreError(
            f"`derived` of {column!r} must be arithmetic, such as 'age ** 2', or a function of the rows."
        )
    return given


_texts = each(lambda _, value: as_text(value))


def declared_order(feature: str, levels: Sequence[str], given: Category | None) -> list[int]:
    """Return the positions of the levels, in the order that `categories` lists them if it does."""
    order = given if isinstance(given, tuple) else levels
    if unlisted := [level for level in levels if level not in order]:
        raise AlescoreError(
            f"`categories` of {feature!r} leaves out {listing(unlisted)}. "
            "List every level, or make those rows missing."
        )
    return sorted(range(len(levels)), key=lambda i: order.index(levels[i]))


@dataclass(frozen=True)
class Options(Declared):
    """What `explain` and `study` share, checked and keyed by feature name."""

    features: tuple[str, ...] | str | None = option(
        None,
        optional(_features),
        "The features; by default all. In a study, 'common' means those that every group has.",
        "list",
        "value",
    )
    pos_label: object = option(
        None,
        _classes,
        "The class to explain; by default the second of two. Or several together, or 'all'.",
        "repeated",
        flag="positive",
    )
    scale: Scale = choice(
        "response",
        Scale,
        "Explain the prediction as it is, its log-odds, or in a study a number in its standard deviations.",
    )
    bins: int | str = option(
        10, _bins, "Quantile bins for a numeric feature, or 'fine' for the paper's grid."
    )
    trim: float = option(
        0.0,
        partial(fraction, below=0.5, zero=True),
        "The share to leave out of each tail: 0.025 in a study, and 0 in explain.",
        "float",
    )
    grid: Mapping[str, Axis | tuple[float, ...]] = option(
        None,
        each(_ruler),
        "A feature's edges, in place of its quantiles.",
        "pairs of lists",
        "keys",
    )
    at: Mapping[str, str] = option(
        None,
        _texts,
        "Where a feature's UAS is read. By default its mean, or its last level.",
        "pairs",
        "keys",
    )
    reference: Mapping[str, str] = option(
        None, _texts, "The level, or the number, at which a feature's curve is 0.", "pairs", "keys"
    )
    categories: Mapping[str, Category] = option(
        None,
        each(_category),
        "How a feature's levels are read: 'nominal', 'similarity', or all of them in order.",
        "pairs of lists",
        "keys",
    )
    one_hot: Mapping[str, tuple[str, ...]] = option(
        None,
        each(lambda _, members: names(members)),
        "A name for 0/1 columns that are one feature's levels.",
        "pairs of lists",
        "members",
    )
    derived: Mapping[str, Derivation] = option(
        None,
        each(_derivation),
        "How a column follows from others, such as age2=age**2.",
        "pairs",
        "keys",
    )
    special: Mapping[str, tuple[str, ...]] = option(
        None,
        each(lambda _, codes: names(map(as_text, several(codes)))),
        "A feature's codes that stay off its curve, such as -99.",
        "pairs of lists",
        "keys",
    )
    extra_edges: Mapping[str, tuple[float, ...]] = option(
        None,
        each(_extra_edges),
        "Values to add to a feature's edges, for an exact contrast.",
        "pairs of lists",
        "keys",
    )
    convention: Convention = choice(
        "rows", Convention, "Weight a curve's points by their rows, or equally as the paper does."
    )
    comparators: tuple[str, ...] = option(
        (),
        _comparators,
        f"Measures to set beside ours: any of {', '.join(COMPARATORS)}; or 'all'.",
        "list",
    )
    row: Mapping[str, str] | None = option(
        None,
        optional(_texts),
        "Features' values at which to add marginal effects (mer).",
        "pairs",
        "keys",
    )
    interactions: int | tuple[str, ...] = option(
        0,
        _interactions,
        "Rank the pairs among this many features that interact most, or among those named.",
        "list",
        "value",
    )
    sensitivity: bool = option(False, switch, "Also measure on other bins and trims.", "switch")
    labels: Mapping[str, str] = option(
        None,
        each(lambda _, label: str(label)),
        "A feature's name in outputs.",
        "pairs",
        "keys",
        flag="label",
    )
    families: Mapping[str, tuple[str, ...]] = option(
        None,
        each(lambda _, members: names(members)),
        "A family's features. They are shown, and can be ranked, together.",
        "pairs of lists",
        "members",
        flag="family",
    )
    min_cell: int = option(
        MIN_CELL,
        partial(whole_number, least=1),
        "The result shows no level, group or outlying value that fewer rows hold.",
        "int",
    )
    engine: EngineChoice = choice("auto", EngineChoice, "'generic' always calls the model itself.")
    batch_size: int = option(
        DEFAULT_BATCH_SIZE,
        partial(whole_number, least=1),
        "Rows explained at a time, which sets the working memory.",
        "int",
    )

    @property
    def named_features(self) -> tuple[str, ...]:
        """Return the features that the caller named. There are none if the table is to decide."""
        return self.features if isinstance(self.features, tuple) else ()

    @property
    def edges(self) -> dict[str, tuple[float, ...]]:
        return {name: given for name, given in self.grid.items() if isinstance(given, tuple)}

    @property
    def held(self) -> dict[str, Axis]:
        """Return the axes of an earlier result."""
        return {n: a for n, a in self.grid.items() if isinstance(a, Axis) and a.size > 1}

    @property
    def has_extras(self) -> bool:
        return (
            bool(self.comparators or self.interactions or self.sensitivity) or self.row is not None
        )

    def _named(self, argument: str) -> Iterable[str]:
        # An earlier result may well have features that this table lacks.
        return self.edges if argument == "grid" else super()._named(argument)

    def with_levels(self, codes: Iterable[str]) -> "Options":
        """Return the options with these numbers as codes for levels, unless the caller has said otherwise."""
        numeric = {*self.edges, *self.extra_edges, *(n for n, a in self.held.items() if a.numeric)}
        nominal: dict[str, Category] = {name: "nominal" for name in codes if name not in numeric}
        return replace(self, categories=nominal | dict(self.categories))

    def as_settings(self) -> dict[str, object]:
        derived = {n: d if isinstance(d, str) else "a function" for n, d in self.derived.items()}
        return vars(self) | {"grid": self.edges, "held_grid": list(self.held), "derived": derived}
