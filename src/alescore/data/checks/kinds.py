"""Telling quantities and levels from identifiers, dates and free text."""

import re

import numpy as np

from alescore.ale.tally import Tally
from alescore.base.arrays import Floats, Ints
from alescore.data.grouping import looks_like_dates
from alescore.data.table import Column, Table

_ID_WORD = re.compile(r"(^|[_\W])(id|ids|uuid|inscricao|seqn|mrn|serial)($|[_\W])", re.I)
_CODE_WORD = re.compile(r"(^|[_\W])(code|cod|co|key|zip)($|[_\W])", re.I)
_UNIT_NAME = re.compile(
    r"(case|row|resp|subj|subject|participant|respondent|person|patient|customer|client|user"
    r"|account|employee|worker|pupil|student|school|firm|house|household|family)[_ ]?(id|no|nr|num)?",
    re.I,
)
_PERSON = re.compile(
    r"subject|participant|respondent|person|patient|customer|client|user|employee|worker|pupil|student",
    re.I,
)
_ENDS_IN_ID = re.compile(r".*[a-z](ID|Id)|(?i:.*[^aeiou\W]id)")
_ORDINARY_WORD = re.compile(r"(acid|lipid|valid|bid|grid|mid|kid|rapid|covid|solid|hybrid)$", re.I)
_TIME_NAME = re.compile(r"t|time|year|yr|quarter|month|week|day|date|period|obs|trend", re.I)
_DATE_WORD = re.compile(r"(^|[_\W])(dt|day|week|month|time)($|[_\W])|date|timestamp", re.I)

_MOST_LEVELS = 100
_LEAST_IDS = 20
_LEAST_CODES = 50
_LEAST_UNNAMED_UNITS = 30
_DIGITS_OF_A_CODE = 7
_UNEVEN = 0.15  # the largest distance of a serial number's distribution from the uniform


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


def _is_humped(rows: Tally) -> bool:
    """Tell whether values thin out smoothly, as a quantity's do. The sizes of units have no such order."""
    if rows.counts.max() < 2 * rows.counts.min():
        return False
    counts = np.log(rows.counts)
    counts -= counts.mean()
    return bool(counts[1:] @ counts[:-1] > max(0.3, 3 / np.sqrt(len(counts))) * (counts @ counts))


def _is_uniform(values: Floats) -> bool:
    places = (values - values[0]) / np.ptp(values)
    return bool(np.abs(places - np.linspace(0, 1, len(values))).max() < _UNEVEN)


def _names_each_row(name: str, values: Floats, rows: Tally) -> bool:
    """Tell whether whole numbers that nearly all differ are an identifier. Incomes may all differ too."""
    distinct = rows.values
    if rows.n_rows < _LEAST_IDS or len(rows) < 0.98 * rows.n_rows:
        return False
    fills_its_range = np.median(np.diff(distinct)) == 1 and np.ptp(distinct) < 3 * len(rows)
    runs_with_the_rows = (np.diff(values[~np.isnan(values)]) > 0).mean() > 0.98
    digits = {len(f"{end:.0f}") for end in distinct[[len(rows) // 5, -1]]}
    is_a_code = len(digits) == 1 and min(digits) >= _DIGITS_OF_A_CODE
    evenly_spread = _is_uniform(distinct) and (runs_with_the_rows or is_a_code)
    return bool(fills_its_range or evenly_spread or named_like_id(name))


def is_named_identifier(column: Column, rows: Tally) -> bool:
    """Tell from its counts alone whether a column has both an identifier's name and its values."""
    if not named_like_id(column.name) or not rows.whole() or len(rows) < _LEAST_IDS:
        return False
    if column.levels is not None:  # a few dozen schools, by name, are an ordinary feature
        return bool(_PERSON.fullmatch(column.name)) or column.name.lower().endswith("id")
    noun = _UNIT_NAME.fullmatch(column.name)
    least = _LEAST_IDS if _names_a_unit(column.name) else _LEAST_CODES
    if noun and not noun[2]:  # a bare noun, such as school, may count years of it
        least = _LEAST_UNNAMED_UNITS
    is_sparse = np.ptp(rows.values) > 5 * len(rows)
    return bool(len(rows) >= least and (is_sparse or not _is_humped(rows)))


def _share_between(level: Ints, values: Floats) -> tuple[float, float]:
    """Return the share of a column's variance that lies between the levels beyond chance, and its roughness.

    Roughness is von Neumann's ratio of the levels' means: 2 if their order says nothing, and 0 for a trend.
    """
    known = ~np.isnan(values)
    counts = np.bincount(level[known])
    centred = values[known] - values[known].mean() if known.any() else values[known]
    if np.count_nonzero(counts) < _LEAST_IDS or not centred.any():
        return 0.0, 0.0
    means = np.bincount(level[known], centred)[counts > 0] / counts[counts > 0]
    between = counts[counts > 0] @ means**2 / (centred @ centred)
    by_chance = len(means) / len(centred)
    roughness = (np.diff(means) ** 2).sum() / max(((means - means.mean()) ** 2).sum(), 1e-300)
    return float(between - 2 * by_chance) / max(1 - 2 * by_chance, 1e-9), float(roughness)


def _names_units(table: Table, name: str, rows: Tally) -> bool:
    """Tell whether whole numbers that repeat are those of units, such as schools. A name is only a hint."""
    if len(rows) < _LEAST_IDS or named_like_time(name):
        return False
    values = table.values(name)
    # Whatever its name, other columns differ between its values, and jump about from one to the next.
    in_runs = np.count_nonzero(np.diff(values)) < 1.1 * len(rows) and len(rows) >= len(values) / 100
    counts_from_one = rows.values[0] in (0, 1) and np.ptp(rows.values) < 1.5 * len(rows)
    is_numbering = counts_from_one and len(rows) >= _LEAST_UNNAMED_UNITS and not _is_humped(rows)
    if len(rows) > len(values) / 2 or not (in_runs or is_numbering or named_like_id(name)):
        return False
    if in_runs and is_numbering:
        return True
    level = np.unique(values, return_inverse=True)[1]
    others = [other for other in table.names if other != name][:_MOST_LEVELS]
    shares = [
        _share_between(level, np.where(np.isnan(values), np.nan, table.values(one)))
        for one in others
    ]
    least_share = 0.1 if is_numbering else 0.999
    return any(share > least_share and roughness > 1 for share, roughness in shares)


def kind_of(table: Table, name: str, rows: Tally, largest_group: Tally) -> str:
    """Return numeric, binary, ordinal or nominal; constant or empty; or id, date or text."""
    column = table.column(name)
    if len(rows) < 2:
        return "constant" if len(rows) else "empty"
    if column.temporal or (column.levels and looks_like_dates(column.levels)):
        return "date"
    if len(rows) == 2:
        return "binary"
    if is_named_identifier(column, rows):
        return "id"
    if column.levels is None:
        is_whole = rows.whole() and np.isfinite(rows.values).all()
        is_id = is_whole and (
            _names_each_row(name, table.values(name), largest_group)
            or _names_units(table, name, rows)
        )
        return "id" if is_id else "numeric"

    n_rows = largest_group.n_rows
    if len(rows) > _MOST_LEVELS or (n_rows >= _LEAST_IDS and len(largest_group) > n_rows / 2):
        return "text" if any(" " in level for level in column.levels[:50]) else "id"
    return "ordinal" if column.ordered else "nominal"
