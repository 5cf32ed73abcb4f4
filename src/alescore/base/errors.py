"""The one error, the one warning, and the messages that many places need."""

import difflib
import importlib
import inspect
import warnings
from collections.abc import Iterable
from types import ModuleType


class AlescoreError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class AlescoreWarning(UserWarning):
    """A doubt about a result that was nevertheless computed."""


def warn(message: str) -> None:
    """Warn at the first caller outside this package."""
    frame = inspect.currentframe()
    level = 1
    while (
        frame is not None
        and frame.f_globals.get("__package__", "")
        and (frame.f_globals["__package__"].partition(".")[0] == "alescore")
    ):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, AlescoreWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote items for a message, cutting a long list short."""
    quoted = [repr(str(item)[:60]) for item in items]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown(what: str, name: object, known: Iterable[str]) -> AlescoreError:
    """Return the error for a name that is not among the known ones, with the nearest as a suggestion."""
    names = list(known)
    folded = {known_name.casefold(): known_name for known_name in names}
    close = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    hint = f" Did you mean {folded[close[0]]!r}?" if close else ""
    return AlescoreError(
        f"There is no {what} {str(name)!r}.{hint} Choose from: {listing(names) or 'none'}."
    )


def need(module: str, purpose: str, package: str | None = None) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise AlescoreError(
            f"{purpose} needs a package that is not installed. "
            f'Install it with: pip install "{package or module.partition(".")[0]}"'
        ) from error


def error_text(error: Exception) -> str:
    """Return another library's exception as one short line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
