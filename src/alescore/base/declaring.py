"""How an option is declared. Its check, flag, study.toml key and saved setting all come from here.

The public functions spell their keywords out for editors; a test holds them to the declarations.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, Literal, Self, get_args

from alescore.base.checking import Check, T, one_of, optional
from alescore.base.errors import unknown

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
