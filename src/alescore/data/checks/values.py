"""Checks of one column's values: codes for missing, outliers, and rare levels."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from alescore.ale.shape import THIN_ROWS
from alescore.ale.tally import Tally, tally
from alescore.base.arrays import Floats
from alescore.base.errors import listing
from alescore.base.options import Options
from alescore.base.text import counted, short_number
from alescore.data.checks.findings import Finding
from alescore.data.table import Column, Table

_CODE = re.compile(r"-9+[5-8]?|-[178]|-?9{2,}(\.9+)?|9+[5-8]|-?8{2,}|-?7{2,}|6{3,}")
_CODES_AFTER_A_SCALE = (7, 8, 9)
_MOST_CODES_AT_AN_END = 3
_LEAST_VALUES_FOR_A_GAP = 10
_MOST_MISTYPED_ROWS = 4
_LARGEST_SCALE = 100  # of a rating, a count or an age, after which a 99 or a 999 is a code
_NEAR = 5  # times the other values' range
_COMMON = 0.05  # of the rows


def _look_like_codes(values: Iterable[float]) -> bool:
    return all(_CODE.fullmatch(f"{value:.7g}") for value in values)


def _beyond_the_widest_gap(values: Floats) -> tuple[Floats, float]:
    """Return the last few values that a gap parts from the rest, and that gap over the rest's range."""
    beyond = values[:0]
    widest = 0.0
    for count in range(1, min(_MOST_CODES_AT_AN_END + 1, len(values) - 1)):
        gap = abs((values[-count] - values[-count - 1]) / (values[-count - 1] - values[0]))
        if gap > widest:
            beyond = values[-count:]
            widest = gap
    return beyond, widest


def _codes_after_a_full_scale(rows: Tally) -> Floats:
    """Return codes such as 9 beside 1 to 5, or 99 beside ages that stop short at 89.

    The gap before them is narrow. It shows because the values end abruptly, where a tail thins out.
    """
    values = rows.values
    top = len(values) - 1
    while top > 0 and (_look_like_codes([values[top]]) or values[top] in _CODES_AFTER_A_SCALE):
        top -= 1
    scale = values[: top + 1]
    codes = values[top + 1 :]
    if len(scale) < 2 or not len(codes) or not rows.whole():
        return codes[:0]
    if codes[0] < 10 and (scale[0] > 1 or np.diff(scale).max() > 1):
        return codes[:0]
    skipped_steps = (codes[0] - scale[-1]) / (scale[-1] - scale[-2]) - 1
    rows_expected = rows.counts[top] * skipped_steps
    shares = rows.counts / rows.counts.sum()
    abrupt = rows_expected >= (20 if shares[top] >= 0.02 else 100)
    return codes if abrupt and shares[top + 1 :].sum() < 0.2 else codes[:0]


def _outermost_codes(rows: Tally) -> Floats:
    values = rows.values
    if len(values) < 3:
        return values[:0]
    negative = values[values < 0]
    if 0 < len(negative) < len(values) - 1 and negative[0] <= -7 and _look_like_codes(negative):
        return negative
    if np.ptp(np.diff(values)) == 0:  # -1, 0, 1 is a scale
        return values[:0]
    for ordered in (values, values[::-1]):
        beyond, gap = _beyond_the_widest_gap(ordered)
        # A long tail can leave a row or two that far out, and 88 is as likely there as any number.
        least_gap = 0.5 if rows.counts[np.isin(values, beyond)].sum() > 2 else 2.0
        if gap > least_gap and _look_like_codes(beyond):
            return beyond
    return _codes_after_a_full_scale(rows)


def missing_codes(table: Table, name: str, labelled: Sequence[float] = ()) -> Tally:
    """Return the rows of a numeric column that hold a code for missing.

    `labelled` are the codes that the column's file has labelled as such.
    """
    values = table.values(name)
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    suspect = any(_look_like_codes([end]) or end in _CODES_AFTER_A_SCALE for end in ends)
    if table.column(name).levels is not None or not (suspect or len(labelled)):
        return tally(values[:0])
    rows = tally(values[np.isfinite(values)])
    is_code = np.isin(rows.values, labelled)
    while len(codes := _outermost_codes(rows.where(~is_code))):
        is_code |= np.isin(rows.values, codes)
    return rows.where(is_code)


def _holds(column: Column, codes: Tally) -> str:
    rows = counted(int(codes.counts.sum()), "row")
    return f"holds {', '.join(column.texts(codes.values))} in {rows}"


def _could_be_real(values: Floats, codes: Tally) -> bool:
    """Tell whether a code is so common, and so near to large values, that it may be one such as a price."""
    others = values[np.isfinite(values) & ~np.isin(values, codes.values)]
    gap = codes.values[0] - others.max(initial=-np.inf)
    is_near = others.max(initial=0) > _LARGEST_SCALE and 0 < gap <= _NEAR * np.ptp(others)
    return bool(is_near and codes.n_rows >= _COMMON * len(values))


def with_codes_off_the_curve(
    table: Table, names: Iterable[str], options: Options, labelled: Mapping[str, Sequence[float]]
) -> tuple[Options, list[Finding]]:
    """Return the options with each code for missing in `special`, and what was found."""
    declared = {*options.special, *options.categories, *options.edges, *options.derived}
    declared.update(*options.one_hot.values())
    special = dict(options.special)
    findings = []
    for name in names:
        if name in declared or not len(codes := missing_codes(table, name, labelled.get(name, ()))):
            continue
        column = table.column(name)
        special[name] = column.texts(codes.values)
        if_real = f"If it is a real value, pass special={{{name!r}: []}} (--special '{name}=')."
        if not labelled.get(name) and _could_be_real(table.values(name), codes):
            listed = ",".join(special[name])
            message = (
                f"{_holds(column, codes)}, which may be a code for missing or a real value. If it is a code, "
                f"pass special={{{name!r}: [{listed}]}} (--special '{name}={listed}'). {if_real}"
            )
            findings.append(Finding(name, "code-or-value", message))
        else:
            message = f"{_holds(column, codes)}, which is taken for a code for missing"
            findings.append(
                Finding(name, "missing-code", f"{message} and stays off its curve. {if_real}")
            )
    return replace(options, special=special), findings


def target_code_finding(column: Column, codes: Tally) -> Finding:
    name = column.name
    listed = ",".join(column.texts(codes.values))
    message = (
        f"is the target and {_holds(column, codes)}, which looks like a code for missing. To leave "
        f"those rows out, pass special={{{name!r}: [{listed}]}} (--special '{name}={listed}'). If it is "
        f"a real value, pass special={{{name!r}: []}} (--special '{name}=')."
    )
    return Finding(name, "target-code", message)


def mistyped_values(rows: Tally, least_gap: float) -> Floats:
    """Return the few outermost values that a gap of so many times the others' whole range parts from them."""
    mistyped = [rows.values[:0]]
    if len(rows) >= _LEAST_VALUES_FOR_A_GAP and np.isfinite(rows.values).all():
        for ordered in (rows.values[::-1], rows.values):
            # The other end may have a stray too, which must not count as range.
            beyond, gap = _beyond_the_widest_gap(ordered[1:])
            mistyped += [beyond] if gap > least_gap else []
    values = np.concatenate(mistyped)
    return (
        values
        if rows.counts[np.isin(rows.values, values)].sum() <= _MOST_MISTYPED_ROWS
        else values[:0]
    )


def number_findings(name: str, rows: Tally, min_cell: int) -> Iterator[Finding]:
    """Yield what deserves a look among a numeric feature's values."""
    if np.isinf(rows.values).any():
        yield Finding(name, "infinity", "holds infinity. Make it missing, or a finite number.")
        return
    for ordered in (rows.values[::-1], rows.values):
        beyond, gap = _beyond_the_widest_gap(ordered)
        if gap > (5 if len(rows) > 10 else 50):
            counts = rows.counts[np.isin(rows.values, beyond)]
            shown = ", ".join(map(short_number, beyond)) if counts.min() >= min_cell else "a value"
            message = f"holds {shown} in {counted(int(counts.sum()), 'row')}, far from the rest. Check it."
            yield Finding(name, "outlier", message)
    if 3 <= len(rows) <= 7 and rows.whole() and rows.values[0] >= 0 and rows.values[-1] <= 9:
        message = (
            f"holds only {len(rows)} small whole numbers, and is treated as a number. If these are "
            "codes for levels, name it in `categories`."
        )
        yield Finding(name, "codes", message)


def level_findings(column: Column, rows: Tally, min_cell: int) -> Iterator[Finding]:
    """Yield the findings on levels with few rows. Those under `min_cell` are counted, not named."""
    too_few = rows.counts < min_cell
    if too_few.any():
        message = (
            f"has {counted(int(too_few.sum()), 'level')} with under {min_cell} rows, left out of the "
            f"result to protect the {counted(int(rows.counts[too_few].sum()), 'row')} there. Merge "
            "them with others, or lower `min_cell`."
        )
        yield Finding(column.name, "small-cells", message)
    if rare := column.texts(rows.values[~too_few & (rows.counts < THIN_ROWS)]):
        message = (
            f"has levels with under {THIN_ROWS} rows: {listing(rare, 5)}. Consider merging them."
        )
        yield Finding(column.name, "rare-levels", message)
