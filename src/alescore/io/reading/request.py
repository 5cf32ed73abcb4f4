"""What the caller settled about a file, and where the reader's own decisions go."""

import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from alescore.base.text import fold

# Missing in any column. `None` is a level: a religion, a degree.
MISSING = ("", "NA", "#N/A", "NaN", "nan")


@dataclass(frozen=True)
class Request:
    columns: tuple[str, ...] | None = None
    also: Callable[[str], bool] | None = None  # tells of further columns that are wanted
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    skip_rows: tuple[int, ...] = ()
    sheet: str | None = None
    index_name: str | None = None
    na_values: Mapping[str | None, tuple[str, ...]] = field(
        default_factory=dict
    )  # None: everywhere
    text: tuple[str, ...] = ()
    verbatim: Mapping[str, Collection[str]] = field(
        default_factory=dict
    )  # a model's levels, by column
    letter_case: str | None = None
    matched: set[str] = field(default_factory=set)  # the `na_values` that some cell holds
    spellings: dict[str, set[str]] = field(default_factory=dict)  # by column, over all the files
    labels: dict[str, str] = field(default_factory=dict)  # of the columns, where a file has them
    codes: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # each file's, by level
    missing_codes: dict[str, set[float]] = field(default_factory=dict)  # that a file labels
    notes: list[str] = field(default_factory=list)

    def note(self, decision: str, option: str) -> None:
        self.notes.append(f"{decision} ({option})")

    def wants(self, name: str) -> bool:
        if self.columns is None or fold(name) in map(fold, self.columns):
            return True
        return self.also is not None and self.also(name)

    def as_text(self, name: str) -> bool:
        return fold(name) in map(fold, self.text) or name in self.verbatim

    def codes_for(self, name: str) -> list[str]:
        own = (
            codes for key, codes in self.na_values.items() if key is None or fold(key) == fold(name)
        )
        return [code for codes in own for code in codes]


def tidy(text: str) -> str:
    """Return a text without outer spaces or a stray byte-order mark, and with accents composed."""
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b")
