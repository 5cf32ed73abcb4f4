"""The steps of `prepare`, in their order.

Every step is named by data, never by an expression, so a study.toml cannot run code.
"""

import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from alescore.ale.tally import tally
from alescore.base.arrays import Floats, Frame, Ints
from alescore.base.checking import by_name, column_name, fraction, names, whole_number
from alescore.base.errors import AlescoreError, listing, warn
from alescore.base.options import MIN_CELL, Options
from alescore.base.text import counted, printable, short_number
from alescore.data.annotations import Annotations
from alescore.data.checks.audit import Audit, audit_table
from alescore.data.checks.leaks import AuditedGroup
from alescore.data.checks.surveys import plausible_values
from alescore.data.checks.values import missing_codes
from alescore.data.containers import container_of, to_pandas
from alescore.data.design import count_column, unit_counts
from alescore.data.table import Table
from alescore.io.preparing.recoding import Step, banded, expanded, kept_rows, recoded
from alescore.io.preparing.units import COUNT, Roles, averaged_to_units


def prepared(
    data: Frame,
    *,
    expand: object,
    recode: object,
    bands: object,
    mean_of: object,
    keep: object,
    unit: object,
    min_rows: int,
    near_constant: float | None,
    clip: float | None,
    by: object,
    cluster: object,
    strata: object,
    sample_weight: object,
    categories: object,
    leave: object,
    quiet: bool,
) -> pd.DataFrame:
    """Return the frame after each step that is asked for, with a record of the steps in its `attrs`."""
    frame = data if isinstance(data, pd.DataFrame) else to_pandas(container_of(data))
    earlier = Annotations.of(data)
    notes = list(earlier.preparation)
    cautions = list(earlier.cautions)
    told = len(notes)
    frame = frame.set_axis(Table.of(frame).names, axis=1).reset_index(drop=True)
    means = {name: names(parts) for name, parts in by_name("mean_of", mean_of).items()}
    groups = names(by)
    units = names(unit)
    weight = names(sample_weight)
    levelled = Options.checked(categories=categories).categories
    if whole_number("min_rows", min_rows, 1) > 1 and not units:
        raise AlescoreError("`min_rows` counts the rows of a unit, so it needs `unit`.")
    if len(weight) > 1:
        raise AlescoreError("`sample_weight` is the name of one column.")

    flow = list(earlier.flow) or [("In the file", len(frame))]

    def after(step: Step, name: str = "") -> pd.DataFrame:
        notes.extend(step[1])
        flow.extend([(name, len(step[0]))] if name else [])
        return step[0]

    if expand is not None:
        frame = after(expanded(frame, column_name("expand", expand)), "As single rows")
    for name, rule in by_name("recode", recode).items():
        frame = after(recoded(frame, name, rule))

    left = {*groups, *units, *names(cluster), *names(strata), *weight, *means, *names(leave)}
    averaged = {part for parts in means.values() for part in parts}
    changed = [n for n in frame if n in averaged or units or (clip is not None and n not in left)]
    changed = [name for name in changed if name not in (*groups, *units)]
    as_written = {*levelled, *weight, *names(cluster), *names(strata), *by_name("keep", keep)}
    for name in changed:
        if name not in as_written:
            frame = after(_without_codes(frame, name, earlier.codes.get(name, ())))
    for name, parts in means.items():
        frame = after(_with_mean(frame, name, parts))
        if plausible_values(parts):
            cautions.append(
                f"{name!r} averages plausible values, which hides their variance and biases any "
                "top share. List them all as the study's `target` instead."
            )
            warn(cautions[-1])
    counts_units = bool(names(strata)) and not units
    if counts_units:
        counts = count_column(names(strata), names(cluster))
        if keep and counts not in frame:
            frame[counts] = unit_counts(Table.of(frame), names(strata), names(cluster))
        left |= {counts} & set(frame)
    for name in sorted({*left, *levelled}):
        Table.of(frame).position(name)
    for name, rule in by_name("keep", keep).items():
        frame = after(kept_rows(frame, name, rule), f"Kept by {name}")
    audit = _audit(frame, changed, groups, levelled)
    # The parts of a mean would give it away.
    frame = frame.drop(columns=list(averaged - left))
    shares: dict[str, list[str]] = {}
    if units:
        keys = list(dict.fromkeys([*groups, *units]))
        roles = Roles(
            keys=keys,
            weight=weight,
            cluster=names([*names(cluster), *names(strata)]),
            categories=levelled,
            left=left,
            unfit=audit.left_out,
        )
        frame, done, shares = averaged_to_units(frame, roles, min_rows, _weights(frame, weight))
        after((frame, done), f"As units of {' and '.join(units)}")
        left |= {COUNT, *(share for name in left for share in shares.get(name, ()))}
    for caution in _hidden_doubts(audit, shares):
        warn(caution)
        cautions.append(caution)
    weights = _weights(frame, weight)
    for name, rule in by_name("bands", bands).items():
        frame = after(_without_codes(frame, name, earlier.codes.get(name, ())))
        frame = after(banded(frame, name, rule, weights))
    free = [name for name in frame if name not in left]
    if near_constant is not None:
        share = fraction("near_constant", near_constant)
        frame = after(_without_near_constant(frame, free, share, weights))
    if clip is not None:
        free = [name for name in free if name in frame and name not in levelled]
        frame = after(_clipped(frame, free, fraction("clip", clip, 0.5), groups, weights))
    for note in () if quiet else notes[told:]:
        print(printable(f"Preparing: {note}"), file=sys.stderr)
    replace(
        earlier,
        preparation=notes,
        cautions=cautions,
        shares=shares,
        flow=flow,
        expanded=earlier.expanded or expand is not None,
        filtered=earlier.filtered or (bool(keep) and not units and not counts_units),
    ).attach_to(frame)
    return frame


def _without_codes(frame: pd.DataFrame, name: str, labelled: Sequence[float]) -> Step:
    """Make a column's codes missing, before a mean or clipping hides them from a study's audit."""
    table = Table.of(frame)
    if not len(codes := missing_codes(table, name, labelled)):
        return frame, []
    frame = frame.copy()
    frame[name] = frame[name].mask(np.isin(table.values(name), codes.values))
    listed = ", ".join(table.column(name).texts(codes.values))
    values = counted(int(codes.counts.sum()), "value")
    note = f"We took {listed} in {name!r} for a code, and made {values} missing."
    warn(note)
    return frame, [note]


def _groups(frame: pd.DataFrame, by: Sequence[str]) -> list[Ints]:
    group = frame.groupby(list(by), dropna=False, observed=True).ngroup() if by else frame.index * 0
    return [np.asarray(rows) for rows in frame.groupby(np.asarray(group)).indices.values()]


def _audit(
    frame: pd.DataFrame, columns: Sequence[str], by: Sequence[str], levelled: Collection[str]
) -> Audit:
    samples = [AuditedGroup(str(i), rows) for i, rows in enumerate(_groups(frame, by))]
    return audit_table(
        Table.of(frame).select(columns), samples, levelled=levelled, min_cell=MIN_CELL
    )


def _hidden_doubts(audit: Audit, shared: Collection[str]) -> Iterator[str]:
    """Yield what a study's own audit could not see in means, shares and clipped values."""
    for finding in audit._findings:
        if finding.check == "levels-differ" and finding.column in shared:
            yield f"Before preparing, {finding.text} Elsewhere their share is 0. Did its coding change?"


def _weights(frame: pd.DataFrame, weight: tuple[str, ...]) -> Floats:
    if not weight:
        return np.ones(len(frame))
    weights = Table.of(frame).numbers(weight[0], "`sample_weight`")
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise AlescoreError(
            f"The weights in {weight[0]!r} must be present, finite, 0 or more, and not all 0. "
            "Leave other rows out with `keep`."
        )
    return weights


def _with_mean(frame: pd.DataFrame, name: str, parts: tuple[str, ...]) -> Step:
    if name in frame or not parts:
        raise AlescoreError(f"In `mean_of`, {name!r} must be a new name for a list of columns.")
    table = Table.of(frame)
    mean = np.mean([table.numbers(part, "`mean_of`") for part in parts], axis=0)
    lacking = int(np.isnan(mean).sum())
    note = f"{name!r} is the mean of {listing(parts)}"
    note += f", and is missing in the {lacking:,} rows that lack any of them" if lacking else ""
    return pd.concat([frame, pd.Series(mean, name=name)], axis=1), [f"{note}."]


def _without_near_constant(
    frame: pd.DataFrame, columns: Sequence[str], share: float, weights: Floats
) -> Step:
    """Decided on all groups at once: a feature that comes and goes fakes changes in the others."""
    table = Table.of(frame)
    counted = {name: tally(table.values(name), weights).weights for name in columns}
    dropped = [n for n, w in counted.items() if w.max(initial=0) >= (share - 1e-12) * w.sum()]
    note = f"We dropped {listing(dropped, 50)}, where one value covers {share * 100:g}% of the rows or more."
    return frame.drop(columns=dropped), ([note] if dropped else [])


def _limits(values: Floats, weights: Floats, share: float) -> tuple[float, float] | None:
    """Return the same rule at both ends. None where it would leave one value, or there are only two."""
    rising = tally(values, weights)
    falling = tally(-values, weights)
    if len(rising) <= 2 or not rising.weights.sum():
        return None
    low = -falling.quantiles([1 - share])[0]
    high = rising.quantiles([1 - share])[0]
    return (low, high) if low < high else None


def _clipped(
    frame: pd.DataFrame, columns: Sequence[str], share: float, by: Sequence[str], weights: Floats
) -> Step:
    table = Table.of(frame)
    groups = _groups(frame, by)
    clipped = {}
    for name in (name for name in columns if table.column(name).levels is None):
        values = table.values(name).copy()
        for rows in groups:
            if limits := _limits(values[rows], weights[rows], share):
                values[rows] = values[rows].clip(*limits)
        if not np.array_equal(values, table.values(name), equal_nan=True):
            clipped[name] = values
    frame = frame.copy()
    frame[list(clipped)] = pd.DataFrame(clipped, index=frame.index)
    ends = " and ".join(f"{short_number(100 * end)}%" for end in (share, 1 - share))
    note = f"We clipped {listing(clipped, 50)} at the {ends} quantiles"
    return frame, ([note + (f" of each {' and '.join(by)}" if by else "") + "."] if clipped else [])
