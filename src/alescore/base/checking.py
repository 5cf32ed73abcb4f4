"""Checks of a caller's arguments. Each takes the argument's name and gives a plain value."""

import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

from alescore.base.errors import AlescoreError, listing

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
