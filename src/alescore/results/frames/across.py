"""Changes, trends and tests of homogeneity: statistics of several groups' estimates."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from alescore.base.arrays import Floats
from alescore.base.errors import AlescoreError, listing
from alescore.base.keys import Part
from alescore.base.text import find
from alescore.inference import testing
from alescore.inference.estimate import combined
from alescore.inference.testing import benjamini_hochberg, slope_weights
from alescore.results.estimands.contrasts import Endpoints, all_of
from alescore.results.estimands.metrics import METRICS
from alescore.results.estimands.readings import (
    Reading,
    Readings,
    Statistics,
    every_metric,
    shared_place,
)
from alescore.results.estimands.summary import Summary, summaries
from alescore.results.frames.findings import leading_metric
from alescore.results.frames.registry import (
    pair_of_groups,
    registered,
)
from alescore.results.frames.rows import INTERVAL, Row, effect_keys, estimate_columns, table
from alescore.results.records import Cell, Record

_SIZE_RATIO = 2.0
_UNSHARED_MASS = 0.1
_SHIFTED_MASS = 0.2  # of some feature, for two groups to be different populations
_SIGNIFICANT = 0.05
_INCOMPARABLE = {"own-grid", "small-group"}
_UNSHARED = {"different-levels", "different-features"}
READINGS = f"group model feature metric {INTERVAL} at flags p_value df imputed_share overlap"
TESTED = f"model feature metric {INTERVAL} p_value p_adjusted at flags n_groups start end"

# A group's parts, with None for the column that a trend runs over.
Within = tuple[Part | None, ...]


def reading_row(summary: Summary, reading: Reading, metric: str, at: str | None) -> Row:
    row = effect_keys(summary) | estimate_columns(summary, reading.estimate)
    if not summary.cell.tested:
        row["p_value"] = np.nan
    return row | {"metric": metric, "at": at, "flags": reading.flags, "overlap": reading.overlap}


def series_of(record: Record, over: int | None = None) -> list[list[Summary]]:
    """Return, for each model, outcome and feature, its summaries in the order of the groups.

    With `over`, groups are split by their other `by` columns.
    """
    series: dict[Hashable, list[Summary]] = {}
    for s in summaries(record):
        key = _within(s, over), s.cell.model, s.cell.adjustment, s.cell.outcome, s.axis.feature
        series.setdefault(key, []).append(s)
    return [_on_what_they_share(groups, record.facts.unshared) for groups in series.values()]


def _on_what_they_share(groups: list[Summary], unshared: Sequence[str]) -> list[Summary]:
    """Return the summaries with the same adjusters in every group, where those were fitted."""
    compared = []
    for summary in groups:
        if shared := summary.effect.shared:
            inputs = tuple(name for name in summary.cell.inputs if name not in unshared)
            summary = Summary.of(replace(summary.cell, inputs=inputs), shared)
        compared.append(summary)
    return compared


def _within(summary: Summary, over: int | None) -> Within | None:
    if over is None or summary.cell.group is None:
        return None
    return tuple(None if i == over else part for i, part in enumerate(summary.cell.group.parts))


def at_shared_sites(record: Record) -> pd.DataFrame:
    """Return each group's metrics as its changes and trends read them: at one site for all groups."""
    rows: list[Row] = []
    for series in series_of(record):
        present = [summary for summary in series if summary.place is not None]
        deciding = [summary for summary in present if summary.comparable] or present
        if present and shared_place(deciding) is not None:
            on_axis = [summary for summary in present if summary.axis == deciding[0].axis]
            for metric, at, readings, _ in every_metric(on_axis, deciding):
                for summary, reading in zip(on_axis, readings, strict=True):
                    row = reading_row(summary, reading, metric, at)
                    if METRICS[metric].ends_at == "peak":
                        row |= summary.in_band(reading.estimate)._asdict()
                    rows.append(row)
    return table(record, rows, READINGS)


def _flags_across(groups: Sequence[Summary], readings: Sequence[Reading]) -> set[str]:
    """Return the flags of a comparison across groups.

    A flag carries over when half the groups have it: over 35 waves, some wave has every flag.
    """
    counts = Counter(flag for reading in readings for flag in reading.flags)
    flags = {flag for flag, count in counts.items() if 2 * count >= len(readings)}
    cells = [summary.cell for summary in groups]
    sizes = [cell.n_rows for cell in cells]
    flags |= _INCOMPARABLE & set(counts)
    if (
        not counts["own-grid"]
        and not groups[0].axis.numeric
        and all(summary.place is not None for summary in groups)
    ):
        mass = np.array([summary.curve.mass for summary in groups])
        if np.nansum(mass[:, np.isnan(mass).any(axis=0)], axis=1).max() > _UNSHARED_MASS:
            flags.add("different-levels")
    if len({frozenset(cell.inputs) for cell in cells}) > 1:
        flags.add("different-features")
    # The debiased groups share their splines, and a fixed model is the same for all of them.
    grows_with_rows = not cells[0].linear and cells[0].role not in ("fixed", "debiased")
    if grows_with_rows and max(sizes) > _SIZE_RATIO * min(sizes):
        flags.add("unequal-size")
    return flags


def _populations_differ(a: Cell, b: Cell) -> bool:
    if a.role == "fixed":  # one model has one relationship, so there is nothing to tell apart
        return False
    return any(
        one.own is None
        and one.axis == other.axis
        and np.nansum(np.abs(one.curve.point.centring - other.curve.point.centring))
        > 2 * _SHIFTED_MASS
        for one, other in zip(a.effects, b.effects, strict=True)
    )


def combined_row(groups: Sequence[Summary], read: Readings, weights: Floats | None) -> Row:
    """Return a weighted sum of the readings, as a row of `TESTED`."""
    flags = _flags_across(groups, read.readings)
    found = read.readings[0].estimate.missing()
    if weights is not None and not flags & _INCOMPARABLE:
        found = combined([reading.estimate for reading in read.readings], weights)
        flags |= {"missing-fold"} if found.lacks_a_replicate else set()
    row = (
        effect_keys(groups[0])
        | estimate_columns(groups[0], found)
        | {"metric": read.metric, "at": read.at, "start": read.ends[0], "end": read.ends[1]}
    )
    if found.p_value < _SIGNIFICANT and _populations_differ(groups[0].cell, groups[-1].cell):
        flags.add("different-population")
    return row | {"flags": frozenset(flags), "n_groups": len({s.cell.group for s in groups})}


def _adjusted(frame: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    """Return the p-values, adjusted among the rows that agree in these keys."""
    values = frame[frame.columns.intersection(keys)].itertuples(index=False, name=None)
    family = pd.factorize(pd.Series(list(values), dtype=object))[0]
    return frame["p_value"].groupby(family).transform(lambda p: benjamini_hochberg(p.to_numpy()))


def _is_headline(record: Record, frame: pd.DataFrame) -> pd.Series:
    """Mark each feature's one test that the answer reports: of its slope if it has one, for the power."""
    leading = leading_metric(record)
    effects = list(zip(frame["model"], frame["feature"], strict=True))
    sloped = set(compress(effects, frame["metric"] == "slope")) if leading == "mua" else set()
    return frame["metric"] == ["slope" if effect in sloped else leading for effect in effects]


def tested(
    record: Record, rows: Iterable[Row], columns: str = TESTED, *, with_headline: bool = False
) -> pd.DataFrame:
    """Return the table with its p-values adjusted over the features, within its other keys.

    The headline's tests are one family, although their metrics differ.
    """
    frame = table(record, rows, columns)
    # Such groups' estimates mean different things. A result of an earlier release keeps its numbers.
    unshared = np.array(
        [record.kind == "study" and bool(flags & _UNSHARED) for flags in frame["flags"]], bool
    )
    if record.facts.penalised:
        numbers = frame.columns.intersection(
            [*INTERVAL.split(), "statistic", "p_value", "i_squared"]
        )
        frame.loc[unshared, numbers] = np.nan
    keys = ["group", "part", "model", "adjustment", "outcome"]
    frame["p_adjusted"] = _adjusted(frame, [*keys, "within", "metric"])
    if with_headline:
        frame["headline"] = _is_headline(record, frame)
        frame.loc[frame["headline"], "p_adjusted"] = _adjusted(frame[frame["headline"]], keys)
    frame["clear"] = (frame["p_adjusted"] < 1 - record.cells[0].conf_level) & ~unshared
    return frame


def statistics_of(contrasts: Sequence[Endpoints]) -> Statistics:
    """Return what is compared: the contrasts, or without any the metrics."""
    return all_of(contrasts) if contrasts else every_metric


def pairs_of(record: Record, group: object) -> Iterator[list[Summary]]:
    """Yield each effect's summaries in the two groups that `group` names."""
    ends = pair_of_groups(record, group)
    for series in series_of(record):
        pair = [summary for end in ends for summary in series if summary.cell.group == end]
        if len(pair) == 2:
            yield pair


@registered("change", "The change between two groups", uses=("group", "contrasts"))
def change(record: Record, group: object, contrasts: Sequence[Endpoints] = ()) -> pd.DataFrame:
    """Return the second group less the first."""
    rows = (
        combined_row(pair, read, np.array([-1.0, 1.0]))
        for pair in pairs_of(record, group)
        for read in statistics_of(contrasts)(pair, pair)
    )
    return tested(record, rows, with_headline=not contrasts)


def timed_columns(record: Record) -> list[int]:
    """Return the `by` columns whose values have places of their own, as numbers and dates do."""
    columns = (set(parts) for parts in zip(*(group.parts for group in record.groups), strict=False))
    places = [[part.position for part in parts] for parts in columns]
    return [i for i, own in enumerate(places) if None not in own and len(set(own)) == len(own) > 1]


def _trend_column(record: Record, over: object) -> int:
    timed = timed_columns(record)
    chosen = timed if over is None else [find(over, record.by, "`by` column")]
    if len(chosen) > 1:
        raise AlescoreError(
            f"Name the column that the trend runs over: one of {listing(record.by)}, in `over`."
        )
    if not chosen or chosen[0] not in timed:
        raise AlescoreError(
            "A trend needs two or more groups that are numbers or dates, or that `time` places. "
            "To compare two groups of any kind, use `change(a, b)`."
        )
    return chosen[0]


def _known(
    series: Sequence[Summary], statistics: Statistics
) -> Iterator[tuple[list[Summary], Readings, int]]:
    """Yield each statistic in the groups that have it, with their number. Under two, in all the groups."""
    present = [summary for summary in series if summary.comparable] or list(series)
    for read in statistics(present, present):
        known = [
            i for i, reading in enumerate(read.readings) if np.isfinite(reading.estimate.value)
        ]
        used = known if len(known) > 1 else range(len(present))
        yield (
            [present[i] for i in used],
            read._replace(readings=[read.readings[i] for i in used]),
            len(known),
        )


@registered("trend", "The trend over the groups", uses=("over", "contrasts"), in_folder=True)
def trend(record: Record, over: object = None, contrasts: Sequence[Endpoints] = ()) -> pd.DataFrame:
    """Return the least-squares slope over the groups."""
    statistics = statistics_of(contrasts)
    rows = []
    column = _trend_column(record, over)
    for series in series_of(record, column):
        for groups, read, count in _known(series, statistics):
            positions = np.array(
                [s.cell.group.parts[column].position for s in groups if s.cell.group]
            )
            row = combined_row(groups, read, slope_weights(positions) if count > 1 else None)
            if sum(summary.comparable for summary in series) == 1:
                row["flags"] = frozenset(
                    f for s in series for f in s.flags & {"absent", "constant", "small-group"}
                )
            rows.append(row | {"n_groups": count, "within": _within(series[0], column)})
    return tested(record, rows, f"{TESTED} within", with_headline=not contrasts)


@registered("homogeneity", "Whether the groups differ", uses=("contrasts",))
def homogeneity(record: Record, contrasts: Sequence[Endpoints] = ()) -> pd.DataFrame:
    """Return, for each feature and metric, the test that all groups are the same."""
    if len(record.groups) < 2:
        raise AlescoreError("A test of homogeneity needs two or more groups. Pass `by`.")
    rows = []
    for series in series_of(record):
        for groups, read, count in _known(series, statistics_of(contrasts)):
            flags = _flags_across(groups, read.readings)
            parts = [
                r.estimate.missing() if flags & _INCOMPARABLE else r.estimate for r in read.readings
            ]
            row = effect_keys(groups[0]) | testing.homogeneity(parts)._asdict()
            rows.append(
                row
                | {
                    "metric": read.metric,
                    "at": read.at,
                    "start": read.ends[0],
                    "end": read.ends[1],
                    "flags": frozenset(flags),
                    "n_groups": count,
                }
            )
    return tested(
        record,
        rows,
        "model feature metric statistic df p_value p_adjusted i_squared at flags n_groups start end",
        with_headline=not contrasts,
    )
