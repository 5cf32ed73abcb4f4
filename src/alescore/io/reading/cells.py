"""What a column of text really holds. Each is judged by its distinct values, so size costs little."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from alescore.base.arrays import Vector
from alescore.base.errors import AlescoreError, listing
from alescore.base.text import as_text, fold
from alescore.io.reading.numbers import (
    OTHER_MARK,
    is_long_id,
    is_number,
    lists_choices,
    merges_codes,
    parse,
)
from alescore.io.reading.request import MISSING, Request, tidy

# Missing among numbers, but perhaps an answer among words.
_MISSING_NUMBER = {
    ".",
    "n/a",
    "na",
    "nan",
    "null",
    "<na>",
    "#n/d",
    "#div/0!",
    "#value!",
    "#null!",
    "#num!",
    "#ref!",
    "#name?",
    "#spill!",
    "#calc!",
}
_OPEN_END = re.compile(
    r"(?:[<>≤≥]=? ?)(\d+)|(\d+)(?: ?\+| or (?:more|less|fewer)|(?:-| to )\d+)", re.I
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?")
_TRUTH = {"true": True, "false": False}
_FEW_LEVELS = 50
_FEW_STEPS = 15
_JUDGED = 500  # distinct values suffice to tell that a column is not numbers


class Cells:
    """A column as its distinct texts, and each row's position among them; -1 is missing."""

    def __init__(self, name: str, column: pd.Series, request: Request) -> None:
        self.name = name
        self._column = column
        self._request = request
        self._codes, distinct = pd.factorize(column)
        self._native = distinct.tolist()
        codes = request.codes_for(name)
        missing = {*codes, *([""] if request.as_text(name) else MISSING)}
        verbatim = name in request.verbatim
        if verbatim:
            missing |= set(MISSING) - set(map(tidy, request.verbatim[name]))
        written = [v if isinstance(v, str) else as_text(v) for v in self._native]
        tidied = list(map(tidy, written))
        request.matched.update(set(codes).intersection(tidied))
        self._texts = [
            None if text in missing else own if verbatim else text
            for own, text in zip(written, tidied, strict=True)
        ]

    @property
    def written(self) -> list[str]:
        """Return some of the values that arrived as text."""
        pairs = zip(self._texts[:_JUDGED], self._native, strict=False)
        return [text for text, native in pairs if text is not None and isinstance(native, str)]

    @property
    def texts(self) -> list[str]:
        return [text for text in self._texts if text is not None]

    def _spread(self, values: Sequence[object], dtype: DTypeLike = object) -> Vector:
        return np.array([*values, np.nan], dtype=dtype)[self._codes]

    def _present(self) -> list[int]:
        return [i for i, text in enumerate(self._texts) if text is not None]

    def typed(self, decimal: str | None) -> Vector:
        """Return the column as numbers, dates, levels or text, whichever its cells are."""
        present = self.texts
        if not present:
            return self._spread([np.nan] * len(self._texts), float)
        if not self._request.as_text(self.name):
            if all(text.lower() in _TRUTH for text in present):
                truth = self._spread([_TRUTH[t.lower()] if t else np.nan for t in self._texts])
                return pd.Series(truth, dtype=object).infer_objects()
            if all(map(_ISO_DATE.fullmatch, present)):
                with contextlib.suppress(ValueError):
                    return pd.to_datetime(self._spread(self._texts), format="ISO8601")
            if self._holds_codes(present):
                self._request.note(
                    f"read {self.name!r} as text: it holds codes or lists", "--decimal"
                )
            elif self._mostly_numbers() and (numbers := self._as_numbers(decimal)) is not None:
                return numbers
        if self._texts == self._native and not self._request.as_text(self.name):
            return self._column
        return pd.Series(self._spread([np.nan if text is None else text for text in self._texts]))

    def _holds_codes(self, present: Sequence[str]) -> bool:
        """Tell whether what looks like numbers would lose its meaning as numbers."""
        if self._request.decimal:
            return False
        return lists_choices(present) or (is_number(present[0]) and merges_codes(present))

    def _mostly_numbers(self) -> bool:
        """Tell whether numbers are most of the rows, or most of the distinct values."""
        judged = [
            i for i in self._present()[:_JUDGED] if fold(str(self._texts[i])) not in _MISSING_NUMBER
        ]
        texts = [str(self._texts[i]) for i in judged]
        if any(map(is_long_id, texts)):
            return False
        numeric = np.array([is_number(text) for text in texts], dtype=bool)
        if not numeric.any():
            return False
        counts = np.bincount(self._codes + 1)[1:][judged]
        by_rows = 2 * counts[numeric].sum() > counts.sum()
        return bool(by_rows or 2 * numeric.sum() > len(judged))

    def _as_numbers(self, decimal: str | None) -> Vector:
        """Return the cells as numbers, or None if they are text."""
        values = np.full(len(self._texts), np.nan)
        units = set()
        words = []
        blanks = []
        grouped = False
        for i in self._present():
            text = str(self._texts[i])
            number = (
                parse(text, decimal or ".")
                if isinstance(self._native[i], str)
                else parse(text, ".")
            )
            if fold(text) in _MISSING_NUMBER:
                blanks.append(text)
            elif number is None:
                words.append(text)
            else:
                if decimal is None and isinstance(self._native[i], str):
                    self._refuse_ambiguous(text)
                values[i] = number.value
                grouped = grouped or number.grouped
                units.add(number.unit)
        if words:
            return self._with_words(words, values, decimal or ".")
        if len(units) > 1:
            raise AlescoreError(
                f"column {self.name!r} mixes the units {listing(unit or 'none' for unit in sorted(units))}. "
                f"Write all in one, or read them as levels with --text '{self.name}'."
            )
        changes = {
            f"dropped {listing(units)} from": any(units),
            "dropped thousands marks from": grouped,
            f"read {listing(blanks)} as missing in": bool(blanks),
        }
        for change in (change for change, made in changes.items() if made):
            self._request.note(f"{change} {self.name!r}", "--decimal, --text")
        numbers = self._spread(values.tolist(), float)
        padded_whole = all(text.isdigit() for text in self.texts) and not np.isnan(numbers).any()
        return numbers.astype(np.int64) if padded_whole else numbers

    def _refuse_ambiguous(self, text: str) -> None:
        readings = {number.value for mark in OTHER_MARK if (number := parse(text, mark))}
        if len(readings) > 1:
            raise AlescoreError(
                f"in column {self.name!r}, {text!r} could be {' or '.join(map(as_text, sorted(readings)))}, "
                "and nothing in the file settles it. Pass --decimal . or --decimal ,"
            )

    def _with_words(self, words: list[str], values: Vector, decimal: str) -> Vector:
        """Settle a column of numbers with some words: as ordered levels, as text, or by refusing it."""
        if other := [word for word in words if parse(word, OTHER_MARK[decimal])]:
            raise AlescoreError(
                f"column {self.name!r} holds {other[0]!r}, but the file's decimal mark is {decimal!r}. "
                f"Mend it, set --decimal, or read the column as levels with --text '{self.name}'."
            )
        if all(map(_OPEN_END.fullmatch, words)) and len(self._present()) <= _FEW_STEPS:
            self._request.note(
                f"read {self.name!r} as ordered levels, because of {listing(words, 3)}",
                "--na-values, --text",
            )
            return self._as_steps(values)
        if len(words) > _FEW_LEVELS:
            self._request.note(
                f"read {self.name!r} as text: it mixes numbers and many words", "--text"
            )
            return None
        raise AlescoreError(
            f"column {self.name!r} holds numbers, but also {listing(words, 3)}. If that means missing, pass "
            f"--na-values '{self.name}={words[0]}'; to read the column as levels, --text '{self.name}'."
        )

    def _as_steps(self, values: Vector) -> pd.Categorical:
        """Return ordered levels: 0, 1, 2 and 3+ are not numbers, but they have an order."""
        order = {}
        for i in self._present():
            text = str(self._texts[i])
            if found := _OPEN_END.fullmatch(text):
                below = text[0] in "<≤" or text.lower().endswith(("less", "fewer"))
                order[text] = int(found[1] or found[2]) + (-0.25 if below else 0.25)
            elif np.isfinite(values[i]):
                order[text] = values[i]
        kept = self._spread([text if text in order else np.nan for text in self._texts])
        return pd.Categorical(kept, sorted(order, key=order.__getitem__), ordered=True)


def without_codes(name: str, column: pd.Series, decimal: str | None, request: Request) -> pd.Series:
    """Return numbers, or declared levels, with the caller's missing codes made missing."""
    codes = request.codes_for(name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = [level for level in column.cat.categories if as_text(level) in codes]
        request.matched.update(map(as_text, levels))
        return column.cat.remove_categories(levels)
    if column.dtype.kind not in "iuf":
        return column
    hit = np.zeros(len(column), dtype=bool)
    for code in codes:
        if number := parse(code, decimal or ".") or parse(code, "."):
            # Stata's floats are single, so its 999.9 is not the 999.9 that a caller types.
            single = float(np.float32(number.value)) if number.value % 1 else number.value
            if (own := column.isin([number.value, single]).to_numpy(dtype=bool)).any():
                request.matched.add(code)
                hit |= own
    if hit.any():
        request.note(f"made {hit.sum():,} values of {name!r} missing", "--na-values")
        return column.mask(hit)
    return column


def one_spelling(name: str, column: pd.Series, request: Request) -> pd.Series:
    """Return a column with one spelling of each level. Only the caller knows if `Yes` is `yes`."""
    if (
        request.letter_case == "keep"
        or name in request.verbatim
        or column.dtype.kind != "O"
        or isinstance(column.dtype, pd.CategoricalDtype)
    ):
        return column
    known = request.spellings.get(fold(name), ())
    if len(set(map(fold, known))) == len(known):  # the usual case needs no pass over the rows
        return column
    counts = column.value_counts()
    if len(counts) > _FEW_LEVELS:
        return column
    usual: dict[str, Any] = {}
    variants = {t: first for t in counts.index if (first := usual.setdefault(fold(str(t)), t)) != t}
    if not variants:
        return column
    variant, first = next(iter(variants.items()))
    if request.letter_case is None:
        raise AlescoreError(
            f"Column {name!r} holds both {first!r} and {variant!r}. Pass --letter-case merge if they "
            "are one level, or --letter-case keep if they are two."
        )
    request.note(f"merged {listing(variants, 3)} with other spellings in {name!r}", "--letter-case")
    return column.replace(variants)
