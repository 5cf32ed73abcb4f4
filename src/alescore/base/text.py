"""Values as text. Levels, classes and groups are identified by their text everywhere."""

import datetime
import fnmatch
import math
import numbers
import re
import unicodedata
from collections.abc import Iterable, Sequence

from alescore.base.errors import unknown


def as_text(value: object) -> str:
    """Return the exact text of a value, the same for 1 and 1.0.

    >>> as_text(1.0), as_text(0.25), as_text(True)
    ('1', '0.25', 'True')
    """
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        number = float(value)
        return str(int(number)) if number.is_integer() and abs(number) < 1e16 else repr(number)
    return str(value)


def short_number(value: float) -> str:
    """Return a number for reading: about four significant digits, and no digit of a whole part lost.

    >>> short_number(0.123456), short_number(123456.7), short_number(2019.0)
    ('0.1235', '123457', '2019')
    """
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def as_number(text: str) -> float:
    """Return the number that a text spells, or NaN."""
    if "_" in text:  # Python would read the school year 2018_19 as 201819
        return math.nan
    try:
        return float({"true": "1", "false": "0"}.get(text.casefold(), text))
    except ValueError:
        return math.nan


def natural_key(text: str) -> list[str | int]:
    """Return a sort key under which "wave 9" comes before "wave 10"."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", text))]


def fold(text: str) -> str:
    """Return a text without the differences that people overlook: case, outer spaces, composed accents."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def find(value: object, known: Sequence[str], what: str) -> int:
    """Return the position of the one known text that a value names: exactly, by case, or as a number."""
    text = as_text(value)
    if text in known:
        return known.index(text)
    number = as_number(text)
    close = [i for i, k in enumerate(known) if fold(k) == fold(text) or as_number(k) == number]
    if len(close) != 1:
        raise unknown(what, text, known)
    return close[0]


def printable(text: str) -> str:
    """Return a text on one line, without what a terminal would obey or XML cannot hold."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text)


def matching(pattern: str, known: Sequence[str]) -> list[str]:
    """Return the names that a pattern such as "W_FSTR*" stands for, in natural order."""
    matches = (name for name in known if fnmatch.fnmatchcase(fold(name), fold(pattern)))
    return [pattern] if pattern in known else sorted(matches, key=natural_key)


def joined(items: Iterable[str], most: int = 8) -> str:
    """Return "a, b and c", with a count in place of those past `most`."""
    shown = list(items)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most} more"]
    if any(", " in item for item in shown) and len(shown) > 2:  # commas would garble the list
        return f"{'; '.join(shown[:-1])}; and {shown[-1]}"
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
