"""Checks of a caller's arguments, and how an option is declared with its check.

The public functions spell their keywords out for editors; a test holds them to the declarations.
"""

import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, Literal, Self, TypeVar, get_args

from alescore.base.errors import AlescoreError, listing, unknown

T = TypeVar("T")
_Text = TypeVar("_Text", bound=str)
Check = Callable[[str, object], T]


def one_of(argument: str, value: object, allowed: Collection[_Text]) -> _Text:
    for choice in allowed:
        if isinstance(value, str) and value == choice:
            return choice
    raise AlescoreError(f"`{argument}` must be one of {listing(allowed)}; got {value!r}.")


def whole_number(argument: str, value: object, least: int, most: float = math.inf) -> int:
    is_truth = isinstance(value, bool)
    if isinstance(value, numbers.Integral) and not is_truth and least <= int(value) <= most:
        return int(value)
    span = f"from {least} to {most:,.0f}" if most < math.inf else f"of at least {least}"
    raise AlescoreError(f"`{argument}` must be a whole number {span}; got {value!r}.")


def fraction(argument: str, value: object, below: float = 1.0, *, zero: bool = False) -> float:
    if not isinstance(value, numbers.Real) or not (
        0 < float(value) < below or (zero and not value)
    ):
        start = "0 or more" if zero else "above 0"
        raise AlescoreError(f"`{argument}` must be {start} and below {below:g}; got {value!r}.")
    return float(value)


def worker_count(n_jobs: object) -> int | None:
    if n_jobs is None:
        return None
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise AlescoreError(f"`n_jobs` must be a count, or -1 for every core; got {n_jobs!r}.")
    return int(n_jobs)


def is_several(value: object) -> bool:
    """Return a list, or anything that can stand for one: a tuple, an array, an index, a generator."""
    return (
        isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0
    )


def several(value: object) -> tuple[object, ...]:
    if isinstance(value, Iterable) and is_several(value):
        return tuple(value)
    return () if value is None else (value,)


def names(value: object) -> tuple[str, ...]:
    """Return one name or several, as text and without repeats."""
    return tuple(dict.fromkeys(map(str, several(value))))


def by_name(argument: str, value: object) -> dict[str, object]:
    if value is not None and not isinstance(value, Mapping):
        raise AlescoreError(f"`{argument}` must be a dict keyed by name; got {value!r}.")
    return {str(name): item for name, item in (value or {}).items()}


def optional(check: Check[T]) -> Check[T | None]:
    return lambda argument, value: None if value is None else check(argument, value)


def each(check: Check[T]) -> Check[dict[str, T]]:
    """Return a check of a dict that is keyed by column. `check` is given each column's name."""
    return lambda argument, value: {
        name: check(name, item) for name, item in by_name(argument, value).items()
    }


def column_names(argument: str, value: object) -> tuple[str, ...]:
    items = several(value)
    # A column's values in place of its name: a pandas index is names, a long array is not.
    is_data = hasattr(value, "iloc") or (
        hasattr(value, "ndim") and len(set(map(str, items))) < len(items)
    )
    if is_data or any(map(is_several, items)):
        raise AlescoreError(f"In a study, `{argument}` is the name of a column, not an array.")
    return names(items)


def column_name(argument: str, value: object) -> str:
    if is_several(value):
        raise AlescoreError(f"In a study, `{argument}` is the name of a column, not an array.")
    return str(value)


def switch(argument: str, value: object) -> bool:
    """Return a truth value. Text is refused, since "false" would count as true."""
    if isinstance(value, str) or is_several(value) or value not in (0, 1):
        raise AlescoreError(f"`{argument}` must be true or false, without quotes; got {value!r}.")
    return bool(value)


# How a flag's text is read: one value, a,b, NAME=VALUE or NAME=a,b; or a switch.
Syntax = Literal["text", "int", "float", "switch", "list", "repeated", "pairs", "pairs of lists"]
# Which parts of a value name columns.
Columns = Literal["nothing", "value", "keys", "members"]


@dataclass(frozen=True)
class Option:
    default: object  # as the public functions show it
    check: Check[object]
    help: str
    syntax: Syntax = "text"
    columns: Columns = "nothing"
    flag: str | None = None  # where it differs from the option's name
    choices: tuple[str, ...] = ()


def option(
    default: object,
    check: Check[T],
    help: str,
    syntax: Syntax = "text",
    columns: Columns = "nothing",
    *,
    flag: str | None = None,
    choices: tuple[str, ...] = (),
) -> T:
    """Return a field of a `Declared` record."""
    declared = Option(
        default=default,
        check=check,
        help=help,
        syntax=syntax,
        columns=columns,
        flag=flag,
        choices=choices,
    )
    return field(default_factory=lambda: check("default", default), metadata={"option": declared})


def choice(default: str | None, choices: object, help: str) -> Any:
    """Return a field that takes one of a Literal's values."""
    allowed: tuple[str, ...] = get_args(choices)
    check = partial(one_of, allowed=allowed)
    return option(default, optional(check) if default is None else check, help, choices=allowed)


@dataclass(frozen=True)
class Declared:
    @classmethod
    def declarations(cls) -> dict[str, Option]:
        return {f.name: f.metadata["option"] for f in fields(cls)}

    @classmethod
    def checked(cls, **given: object) -> Self:
        """Return the specification of these arguments, each checked as its declaration says."""
        known = cls.declarations()
        return cls(**{name: known[name].check(name, value) for name, value in given.items()})

    def check_names(self, columns: Sequence[str]) -> None:
        """Refuse a name that is no column. A misspelt one must not pass for an option that took effect."""
        for argument, declared in self.declarations().items():
            for name in self._named(argument) if declared.columns == "keys" else ():
                if name not in columns:
                    raise unknown(f"column, for `{argument}`, named", name, columns)

    def _named(self, argument: str) -> Iterable[str]:
        return getattr(self, argument) or ()
