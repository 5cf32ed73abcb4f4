"""Checks of one column at a time. Each gives findings, and changes nothing."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from alescore.ale.shape import THIN_ROWS
from alescore.ale.tally import Tally
from alescore.core.errors import listing
from alescore.core.text import counted, short_number
from alescore.data.table import Column

_SERIOUS = {"id", "date", "text", "missing-code", "leak", "one-plausible-value", "imputations"}
_CODE = re.compile(r"-9+[5-8]?|-[178]|9{2,}|9+[5-8]|8{2,}|7{2,}|6{3,}|-8{2,}|-7{2,}")
_ID_NAME = re.compile(
    r"(^|[_\W])(id|ids|code|cod|co|key|uuid|zip|inscricao)($|[_\W])|^(case|row|resp|subj)_?(id|no|num)$",
    re.I,
)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)|\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d{2,4}"
    r"|[A-Za-z]{3,9} \d\d?, \d{4})([ T:]\d\d?:.*)?"
)
_MOST_LEVELS = 100


@dataclass(frozen=True)
class Finding:
    column: str
    check: str
    message: str

    @property
    def text(self) -> str:
        return f"{self.column!r} {self.message}"

    @property
    def diagnosis(self) -> str:
        """Without the remedy, which a reader of a report cannot apply."""
        return f"{self.column!r} " + re.split(r"(?<=[.?]) (?=[A-Z])", self.message)[0]

    @property
    def serious(self) -> bool:
        return self.check in _SERIOUS


def named_like_id(name: str) -> bool:
    return bool(_ID_NAME.search(name)) or name.endswith("ID")


def looks_like_dates(levels: Sequence[str]) -> bool:
    sample = levels[:: max(len(levels) // 50, 1)]
    return sum(bool(_DATE.fullmatch(level)) for level in sample) > 0.8 * len(sample)


def kind_of(column: Column, rows: Tally, largest_group: Tally) -> str:
    """numeric, binary, ordinal or nominal; constant or empty; or id, date or text."""
    if len(rows) < 2:
        return "constant" if len(rows) else "empty"
    if column.temporal or (column.levels and looks_like_dates(column.levels)):
        return "date"
    if len(rows) == 2:
        return "binary"
    n_rows, named = (
        largest_group.counts.sum(),
        named_like_id(column.name),
    )
    unique = n_rows >= 20 and len(largest_group) == n_rows
    if column.levels is not None:
        if len(rows) > _MOST_LEVELS or (n_rows >= 20 and len(largest_group) > n_rows / 2):
            return "text" if any(" " in level for level in column.levels[:50]) else "id"
        return "ordinal" if column.ordered else "nominal"
    # Whole incomes may all differ too, but they do not fill their range.
    serial = (
        unique
        and np.median(np.diff(largest_group.values)) == 1
        and np.ptp(largest_group.values) < 3 * n_rows
    )
    return (
        "id" if rows.whole() and (serial or (named and (unique or len(rows) > 50))) else "numeric"
    )


def _apart(rows: Tally, end: int) -> tuple[list[float], float]:
    """The few values at one end that a gap parts from the rest, and that gap in ranges of the rest."""
    values = rows.values if end else rows.values[::-1]
    best, ratio = [], 0.0
    for count in range(1, min(4, len(values) - 1)):
        rest = abs(values[-count - 1] - values[0])
        if (gap := abs(values[-count] - values[-count - 1]) / rest) > ratio:
            best, ratio = values[-count:].tolist(), gap
    return best, ratio


def _are_codes(values: Iterable[float]) -> bool:
    return all(_CODE.fullmatch(f"{value:.12g}") for value in values)


def stray_values(name: str, rows: Tally) -> list[Finding]:
    """Values far from all others: a code for missing, or a slip."""
    if len(rows) <= 2 or not np.isfinite(rows.values[[0, -1]]).all():
        return []
    findings, negative = [], rows.values[: np.searchsorted(rows.values, 0)]
    coded = 0 < len(negative) < min(6, len(rows) - 1) and negative[0] <= -7 and _are_codes(negative)
    for end in (0, -1):
        values, gap = _apart(rows, end)
        if end == 0 and coded:
            values = sorted({*values, *negative.tolist()}, reverse=True)
        lone_negative = (
            end == 0 and rows.values[len(values)] >= 0 > max(values) and min(values) <= -7
        )
        far = gap > 0.5 and np.ptp(np.diff(rows.values)) > 0  # -1, 0, 1 is a scale
        if (far or lone_negative) and _are_codes(values):
            check, advice = (
                "missing-code",
                (
                    "far from its other values: a code for missing? If so, make it missing "
                    f"(--na-values '{name}={','.join(f'{v:.12g}' for v in values)}'), or name "
                    "it in `special`."
                ),
            )
        elif gap > (5 if len(rows) > 10 else 50):
            check, advice = "outlier", "far from the rest. Check it, or use `trim`."
        else:
            continue
        count = counted(int(rows.counts[np.isin(rows.values, values)].sum()), "row")
        shown = ", ".join(map(short_number, values))
        findings.append(Finding(name, check, f"holds {shown} in {count}, {advice}"))
    return findings


def likely_categories(name: str, rows: Tally) -> list[Finding]:
    if not (3 <= len(rows) <= 7 and rows.whole() and rows.values[0] >= 0 and rows.values[-1] <= 9):
        return []
    message = (
        f"holds only {', '.join(map(short_number, rows.values))} and is treated as a number. "
        "If these are codes, name it in `categories`."
    )
    return [Finding(name, "codes", message)]


def rare_levels(column: Column, rows: Tally) -> list[Finding]:
    rare = column.texts(rows.values[rows.counts < THIN_ROWS])
    message = f"has levels with under {THIN_ROWS} rows: {listing(rare, 5)}. Consider merging them."
    return [Finding(column.name, "rare-levels", message)] if rare else []
