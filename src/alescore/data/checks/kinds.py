"""Telling quantities and levels from identifiers, dates and free text."""

import re

import numpy as np

from alescore.ale.tally import Tally
from alescore.data.dates import looks_like_dates
from alescore.data.table import Column, Table

_ID_WORD = re.compile(r"(^|[_\W])(id|ids|uuid|inscricao)($|[_\W])", re.I)
_CODE_WORD = re.compile(r"(^|[_\W])(code|cod|co|key|zip)($|[_\W])", re.I)
_UNIT_NAME = re.compile(
    r"(case|row|resp|subj|subject|participant|respondent|person|patient|customer|client|user"
    r"|account|employee|worker|pupil|student|school|firm|house|household|family)[_ ]?(id|no|nr|num)?",
    re.I,
)
_ENDS_IN_ID = re.compile(r".*[a-z](ID|Id)|(?i:.*[^aeiou\W]id)")
_ORDINARY_WORD = re.compile(r"(acid|lipid|valid|bid|grid|mid|kid|rapid|covid|solid|hybrid)$", re.I)
_TIME_NAME = re.compile(r"t|time|year|yr|quarter|month|week|day|date|period|obs|trend", re.I)
_DATE_WORD = re.compile(r"(^|[_\W])(dt|day|week|month|time)($|[_\W])|date|timestamp", re.I)

_MOST_LEVELS = 100
_LEAST_IDS = 20
_LEAST_CODES = 50


def _names_a_unit(name: str) -> bool:
    ends_in_id = _ENDS_IN_ID.fullmatch(name) and not _ORDINARY_WORD.search(name)
    return bool(_ID_WORD.search(name) or _UNIT_NAME.fullmatch(name) or ends_in_id)


def named_like_id(name: str) -> bool:
    """Tell whether a column's name is that of an identifier or a code.

    >>> [named_like_id(name) for name in ("hhid", "CO_ESCOLA", "firm", "paid", "lipid")]
    [True, True, True, False, False]
    """
    return _names_a_unit(name) or bool(_CODE_WORD.search(name))


def named_like_counter_of_time(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name))


def named_like_time(name: str) -> bool:
    return named_like_counter_of_time(name) or bool(_DATE_WORD.search(name))


def is_named_identifier(column: Column, rows: Tally) -> bool:
    """Tell whether a column has both the name of an identifier and enough values for one."""
    if not named_like_id(column.name) or not rows.whole():
        return False
    if column.levels is not None:  # a few dozen schools, by name, are an ordinary feature
        return len(rows) >= _LEAST_IDS and column.name.lower().endswith("id")
    least = _LEAST_IDS if _names_a_unit(column.name) else _LEAST_CODES
    return len(rows) >= least


def kind_of(column: Column, rows: Tally, largest_group: Tally) -> str:
    """Return numeric, binary, ordinal or nominal; constant or empty; or id, date or text."""
    if len(rows) < 2:
        return "constant" if len(rows) else "empty"
    if column.temporal or (column.levels and looks_like_dates(column.levels)):
        return "date"
    if len(rows) == 2:
        return "binary"
    if is_named_identifier(column, rows):
        return "id"
    n_rows = largest_group.counts.sum()
    if column.levels is not None:
        if len(rows) > _MOST_LEVELS or (n_rows >= _LEAST_IDS and len(largest_group) > n_rows / 2):
            return "text" if any(" " in level for level in column.levels[:50]) else "id"
        return "ordinal" if column.ordered else "nominal"
    if n_rows < _LEAST_IDS or len(largest_group) < n_rows or not rows.whole():
        return "numeric"
    # Whole incomes may all differ too, but they do not fill their range.
    values = largest_group.values
    serial = np.median(np.diff(values)) == 1 and np.ptp(values) < 3 * n_rows
    return "id" if serial or named_like_id(column.name) else "numeric"


def numbers_the_units_of_a_panel(table: Table, name: str) -> bool:
    """Tell whether a column is an identifier, whatever its name.

    The file is then sorted by it, and another column holds one value for each of its values but
    jumps about from one to the next, as a function of a real quantity would not.
    """
    values = table.values(name)
    rises = np.diff(values)
    if table.column(name).levels is not None or not (rises >= 0).all() or (values % 1).any():
        return False
    n_units = 1 + np.count_nonzero(rises)
    if not max(_LEAST_IDS, len(values) / 100) <= n_units <= len(values) / 2 or named_like_time(
        name
    ):
        return False
    for other in table.names:
        moves = np.nan_to_num(np.diff(table.values(other)))
        turns = np.count_nonzero(np.diff(np.sign(moves[moves != 0])))
        if not moves[rises == 0].any() and turns > n_units / 3:
            return True
    return False
