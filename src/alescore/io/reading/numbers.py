"""Numbers as people write them: either decimal mark, thousands marks, a unit in front or behind."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from alescore.io.reading.request import MISSING

_GROUPING = " \u00a0\u202f'\u2019"
_CURRENCIES = "EUR USD GBP CHF SEK NOK DKK PLN CZK BRL INR JPY CNY CAD AUD MXN ZAR".replace(
    " ", "|"
)
_UNITS = rf"(?:R|US|C|A|NZ|HK)\$|[$€£¥₹₩₽₺₪₦₱%]|[Kk]r\.?|Fr\.|Rs\.?|zł|Kč|{_CURRENCIES}"


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    # With a decimal point, also as lakhs are written: 1,23,456.
    lakhs = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" if decimal == "." else ""
    return re.compile(
        rf"(?P<sign>[-+\u2212]?)(?P<before>{_UNITS})?\s?(?P<inner>-?)"
        rf"(?=[{decimal}]?[0-9])"
        rf"(?P<whole>[1-9][0-9]{{0,2}}(?P<mark>[{thousands}{_GROUPING}])[0-9]{{3}}(?:(?P=mark)[0-9]{{3}})*|"
        rf"{lakhs}[0-9]*)"
        rf"(?:[{decimal}](?P<part>[0-9]*))?(?P<power>[eE][-+]?[0-9]+)?\s?(?P<after>{_UNITS})?"
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
OTHER_MARK = {".": ",", ",": "."}


class Number(NamedTuple):
    value: float
    unit: str
    grouped: bool


def parse(text: str, decimal: str) -> Number | None:
    bracketed = text[:1] == "(" and text[-1:] == ")"  # an accountant's negative
    found = _GRAMMARS[decimal].fullmatch(text[1:-1] if bracketed else text)
    if found is None:
        return None
    whole = found["whole"].replace(found["mark"] or ",", "")
    negative = bracketed or found["inner"] or found["sign"] not in "+"
    value = float(f"{'-' if negative else ''}{whole}.{found['part'] or 0}{found['power'] or ''}")
    return Number(value, found["before"] or found["after"] or "", bool(found["mark"]))


def is_long_id(text: str) -> bool:
    """Tell whether a text has more digits than a float keeps, so that two IDs could become one."""
    return text.isdigit() and len(text) > 15


def lists_choices(texts: Collection[str]) -> bool:
    """Tell whether a column holds the answers to a multiple choice, such as 2 and 1,3.

    Every list rises, and the options are numbered without a gap. Halves, such as 1,5, are numbers.
    """
    if not any("," in text for text in texts):
        return False
    answers = [text for text in texts if text not in MISSING]
    if not all(re.fullmatch(r"[1-9][0-9]?(, ?[1-9][0-9]?)*", text) for text in answers):
        return False
    lists = [[int(option) for option in text.split(",")] for text in answers]
    if not all(options == sorted(set(options)) for options in lists):
        return False
    offered = {option for options in lists for option in options}
    halves = all(options[1:] in ([], [5]) for options in lists)
    # A writer of decimals who writes 2, and not 2,0, would not write 1,10.
    keeps_a_zero = min(map(len, lists)) == 1 and any(
        options[-1] % 10 == 0 for options in lists if options[1:]
    )
    return keeps_a_zero or max(map(len, lists)) > 2 or (len(offered) == max(offered) and not halves)


def merges_codes(texts: Iterable[str]) -> bool:
    """Tell whether two different codes, such as 0110 and 110, would become one number."""
    codes = {text for text in texts if text.isascii() and text.isdigit()}
    return len(set(map(int, codes))) < len(codes)


def is_number(text: str) -> bool:
    return any(parse(text, mark) for mark in _GRAMMARS)


def decimal_mark(columns: Iterable[Collection[str]]) -> str | None:
    """Return the mark that most columns of numbers prove: 0,5 and 1.234,5 do, and 1,234 does not."""
    votes = dict.fromkeys(_GRAMMARS, 0)
    for column in columns:
        if lists_choices(column):
            continue
        readable = [[mark for mark in _GRAMMARS if parse(text, mark)] for text in column]
        if 2 * sum(map(bool, readable)) > len(readable):
            for mark in votes:
                votes[mark] += [mark] in readable
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None
