"""Levels that go together exactly: "not applicable", and dummies that exclude one another."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from alescore.ale.tally import tally
from alescore.base.arrays import Bools, Ints
from alescore.data.table import Rows, Table

_SAMPLE_ROWS = 2_000
_MOST_LEVELS = 50
_LEAST_ROWS = 10  # behind a coincidence, for it to be no accident
_SLIPS = 0.01  # a question that only some are asked is also skipped by a few of them
_SAYS_SO = re.compile(r"not? ?(applic|asked)|inapplic|^n/?a$|^iap$", re.I)


class Level(NamedTuple):
    column: str
    value: float  # NaN stands for being missing

    def rows(self, table: Table, rows: Rows) -> tuple[Bools, Bools]:
        """Return those at this level, and those of which that is known."""
        values = table.values(self.column, rows)
        if np.isnan(self.value):
            return np.isnan(values), np.ones(len(values), dtype=bool)
        return values == self.value, ~np.isnan(values)

    def text(self, table: Table) -> str:
        return table.column(self.column).texts(np.array([self.value]))[0]


class Coincidences(NamedTuple):
    inapplicable: dict[Level, Level]  # each dependent level, with the one that it goes with
    exclusive: list[tuple[str, str]]


def _candidates(table: Table, rows: Ints) -> tuple[list[Level], dict[str, int], set[str]]:
    """Return the common levels; each column's number of values; and the columns that hold 0 and 1."""
    levels = []
    sizes = {}
    dummies = set()
    for name in table.names:
        column = table.column(name)
        counted = tally(table.values(name, rows))
        sizes[name] = len(counted)
        if 1 < len(counted) <= (_MOST_LEVELS if column.levels else 2):
            levels += [Level(name, v) for v in counted.values[counted.counts >= _LEAST_ROWS]]
            if column.texts(counted.values) in (("0", "1"), ("False", "True")):
                dummies.add(name)
        if len(counted) and counted.n_missing >= _LEAST_ROWS:
            levels.append(Level(name, np.nan))
    return levels, sizes, dummies


def _both(table: Table, a: Level, b: Level, rows: Rows) -> tuple[Bools, Bools]:
    at_a, knows_a = a.rows(table, rows)
    at_b, knows_b = b.rows(table, rows)
    return at_a & knows_b, at_b & knows_a


def _dependence(
    table: Table, level: Level, other: Level, sizes: Mapping[str, int]
) -> tuple[int, ...]:
    """Return a rank. Of two levels that go together, the one that is not applicable has the greater."""
    if np.isnan(level.value):
        return (2,)
    text = level.text(table)
    words = re.findall(r"[a-z]{4,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", other.column).lower())
    says_so = bool(_SAYS_SO.search(text)) or any(word in text.lower() for word in words)
    possible = sizes[level.column] > 2
    return possible, says_so, sizes[level.column], table.position(level.column)


def _inapplicable(
    table: Table, pairs: Sequence[tuple[Level, Level]], sizes: Mapping[str, int]
) -> dict[Level, Level]:
    """Return each level that means "not applicable", with the level that it depends on.

    Columns that share several levels are recodings of each other, which is another link.
    """
    shared = Counter((a.column, b.column) for a, b in pairs if not np.isnan(a.value + b.value))
    found: dict[Level, Level] = {}
    for a, b in pairs:
        if shared[a.column, b.column] < 2:
            turned = _dependence(table, a, b, sizes) < _dependence(table, b, a, sizes)
            dependent, parent = (b, a) if turned else (a, b)
            if np.isnan(dependent.value) or sizes[dependent.column] > 2:
                found.setdefault(dependent, parent)
    for dependent in found:  # several add-ons all hang on the one service
        for _ in found:
            found[dependent] = found.get(found[dependent], found[dependent])
    return found


def coincidences(table: Table, rows: Ints, shuffled: Ints) -> Coincidences:
    """Found on a sample, and confirmed on all the rows."""
    sample = shuffled[:_SAMPLE_ROWS]
    levels, sizes, dummies = _candidates(table, sample)
    if not levels:
        return Coincidences({}, [])
    at, known = np.array([level.rows(table, sample) for level in levels], np.float32).swapaxes(0, 1)
    together = at @ at.T
    within = at @ known.T
    lacking = np.isnan([level.value for level in levels])
    slack = _SLIPS * (lacking[:, None] | lacking)
    same = (within + within.T - 2 * together <= slack * together) & (together >= _LEAST_ROWS)
    same &= known @ known.T - together >= _LEAST_ROWS
    pairs = [
        (a, b)
        for i, j in np.argwhere(np.triu(same, 1))
        if not (np.isnan((a := levels[i]).value) & np.isnan((b := levels[j]).value))
        and np.logical_xor(*(both := _both(table, a, b, rows))).sum() <= slack[i, j] * both[0].sum()
    ]
    ones = np.array([level.column in dummies and level.value == 1 for level in levels])
    expected = within * within.T / (known @ known.T).clip(min=1)
    apart = np.outer(ones, ones) & (together == 0) & (expected >= _LEAST_ROWS - 1)
    exclusive = [
        (levels[i].column, levels[j].column)
        for i, j in np.argwhere(np.triu(apart, 1))
        if not np.logical_and(*_both(table, levels[i], levels[j], rows)).any()
    ]
    return Coincidences(_inapplicable(table, pairs, sizes), exclusive)
