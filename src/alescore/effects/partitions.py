"""`explain` on a Dask table: one pass lays the grid, and a second sums the bins."""

import hashlib
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from alescore.ale.steps import bin_of
from alescore.ale.tally import Tally, pool
from alescore.base.arrays import Floats, Frame, Ints
from alescore.base.checking import names
from alescore.base.coverage import Apart, Coverage
from alescore.base.errors import AlescoreError, listing
from alescore.base.options import MAX_LEVELS, Options
from alescore.base.text import as_text
from alescore.data.design import checked_amounts, combinations_of
from alescore.data.grouping import MAX_GROUPS
from alescore.data.table import Table
from alescore.effects.inputs import (
    ModelInputs,
    RowRoles,
    inputs_of,
    is_names,
    refuse_missing_clusters,
)
from alescore.effects.moments import CLUSTER_SLOTS
from alescore.effects.segments import SegmentSums, Wanted, sum_segment
from alescore.effects.subject import Subject
from alescore.engines.model import Model
from alescore.grid.linked import LinkedTable, apart_in, linked, over
from alescore.grid.links import Links
from alescore.grid.placing import FeatureCounts, Placement, place_on, tally_of

SAMPLE_ROWS = 200_000
SAMPLE_SEED = 0
_EXACT_VALUES = 2 * MAX_LEVELS
_NO_SAY = 1e-12  # the relative weight of a value that only has to be present


def is_partitioned(data: Frame) -> bool:
    return hasattr(data, "to_delayed") and hasattr(data, "columns")


@dataclass(frozen=True)
class _Reading:
    """Which columns to read, and how. `amounts` names, by argument, those whose product is the weight."""

    columns: tuple[str, ...]
    amounts: Mapping[str, str]
    cluster: str | None
    by: tuple[str, ...]
    options: Options

    def rows(self, part: pd.DataFrame) -> tuple[pd.DataFrame, Floats | None, Ints | None]:
        """Return the rows that have weight, with their weights and their clusters' slots."""
        labels = {str(label): label for label in part.columns}
        weights = None
        for argument, name in self.amounts.items():
            amounts = part[labels[name]].to_numpy(dtype=float, na_value=np.nan)
            if amounts.any():
                checked_amounts(argument, amounts, len(part))
            weights = amounts if weights is None else weights * amounts
        if weights is not None:
            part = part[weights > 0]
            weights = weights[weights > 0]
        slots = None
        if self.cluster is not None:
            cluster = part[labels[self.cluster]]
            refuse_missing_clusters(int(cluster.isna().sum()))
            slots = (
                pd.util.hash_pandas_object(cluster, index=False).to_numpy() % CLUSTER_SLOTS
            ).astype(np.intp)
        return part[[labels[name] for name in self.columns]], weights, slots

    def segments(self, table: Table) -> list[tuple[Hashable, Ints]]:
        """Keyed by their values' text, which is the same in every partition."""
        if not self.by:
            return [((), np.arange(table.n_rows))]
        number = combinations_of(table, self.by)
        found = [np.flatnonzero(number == k) for k in range(min(number.max() + 1, MAX_GROUPS + 1))]
        return [(self.key(table, rows[0]), rows) for rows in found]

    def key(self, table: Table, row: int) -> Hashable:
        columns = (pd.Series(table.container.column(table.position(name))) for name in self.by)
        return tuple(as_text(column.iloc[row]) for column in columns)


@dataclass(frozen=True)
class _Column:
    """One column, in one segment of one partition."""

    tally: Tally  # exact; of a column with many values, only those that a sample must not miss
    levels: tuple[str, ...] | None
    exact: bool
    apart: tuple[Apart, ...]
    weight: float  # of all the segment's rows here


@dataclass(frozen=True)
class _PartitionSummary:
    columns: dict[Hashable, dict[str, _Column]]  # by segment
    sizes: dict[Hashable, int]
    donors: pd.DataFrame  # a row for every level, and every segment
    sample: pd.DataFrame
    weights: Floats
    n_rows: int
    digest: str


def _summarise_column(
    table: Table, name: str, weights: Floats | None, at: Ints, options: Options
) -> _Column:
    rows = tally_of(table, name, weights, at)
    column = table.column(name)
    apart = apart_in(table, name, at, None if weights is None else weights[at])
    weight = float(len(at) if weights is None else weights[at].sum())
    if len(rows) <= _EXACT_VALUES:
        return _Column(rows, column.levels and column.texts(rows.values), True, apart, weight)
    if column.levels is not None:
        raise AlescoreError(f"{name!r} has over {_EXACT_VALUES:,} levels. Merge its rare levels.")
    keep = np.zeros(len(rows), dtype=bool)
    keep[[0, -1]] = True
    held = options.held.get(name)
    # So that a given bin with rows is never taken for empty.
    if edges := options.edges.get(name) or (held and held.edges):
        keep[np.unique(bin_of(np.array(edges), rows.values), return_index=True)[1]] = True
    return _Column(rows.where(keep), None, False, apart, weight)


def _summarise_partition(
    part: pd.DataFrame, number: int, reading: _Reading, quota: int
) -> _PartitionSummary | None:
    """Return one partition's counts and its share of the sample, or None if it is empty."""
    frame, weights, _ = reading.rows(part)
    if not len(frame):
        return None
    source = Table.of(frame)
    options = reading.options
    table = linked(source, Links.declared(source, replace(options, derived={})), source.names)
    segments = reading.segments(source)
    columns = {
        key: {name: _summarise_column(table, name, weights, rows, options) for name in table.names}
        for key, rows in segments
    }
    levelled = (name for name in table.names if table.column(name).levels is not None)
    firsts = [np.unique(table.as_given(name), return_index=True)[1] for name in levelled]
    drawn = np.sort(np.random.default_rng([SAMPLE_SEED, number]).permutation(len(frame))[:quota])
    # A partition gives at most its quota, so its rows stand for all that it has.
    scaled = (np.ones(len(drawn)) if weights is None else weights[drawn]) * len(frame) / len(drawn)
    donors = frame.iloc[
        np.unique(np.concatenate([[0], *firsts, *(rows[:1] for _, rows in segments)]))
    ]
    sizes = {key: len(rows) for key, rows in segments}
    return _PartitionSummary(
        columns, sizes, donors, frame.iloc[drawn], scaled, len(frame), table.digest(weights)
    )


def _stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate, keeping a category dtype whose levels differ between partitions."""
    stacked = pd.concat(frames, ignore_index=True)
    for label, dtype in frames[0].dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype) and stacked[label].dtype != dtype:
            if dtype.ordered:
                raise AlescoreError(
                    f"The partitions order the levels of {label!r} differently. Give it one dtype."
                )
            levels = dict.fromkeys(
                level for frame in frames for level in frame[label].cat.categories
            )
            stacked[label] = stacked[label].astype(pd.CategoricalDtype(list(levels)))
    return stacked


def _summed(parts: Sequence[_Column]) -> tuple[Apart, ...]:
    weights = [part.weight for part in parts]
    return tuple(
        Apart(
            same[0].code,
            sum(one.n_rows for one in same),
            float(np.average([one.share for one in same], weights=weights)),
        )
        for same in zip(*(part.apart for part in parts), strict=True)
    )


@dataclass(frozen=True)
class PartitionScan:
    given: ModelInputs  # the sample, with a row for every level
    summaries: Sequence[_PartitionSummary]
    parts: list[Frame]
    reading: _Reading

    @property
    def n_rows(self) -> int:
        return sum(summary.n_rows for summary in self.summaries)

    @property
    def n_sampled(self) -> int:
        return sum(len(summary.sample) for summary in self.summaries)

    @property
    def digest(self) -> str:
        return hashlib.sha256(
            "".join(summary.digest for summary in self.summaries).encode()
        ).hexdigest()

    @property
    def settings(self) -> dict[str, object]:
        sample = {"rows": self.n_sampled, "seed": SAMPLE_SEED, "partitions": len(self.parts)}
        return {"weighted": "sample_weight" in self.reading.amounts, "grid_sample": sample}

    @property
    def notes(self) -> list[str]:
        note = f"Quantiles and means for the grid come from a seeded sample of {self.n_sampled:,} rows."
        return [note] if self.n_sampled < self.n_rows else []

    def keys(self, rows: Ints) -> set[Hashable]:
        """Return the keys of the segment that has these rows of the sample.

        One date may be spelt in several ways, and so have several keys.
        """
        whole = self.given.whole
        firsts = (
            np.unique(combinations_of(whole, self.reading.by)[rows], return_index=True)[1]
            if self.reading.by
            else [0]
        )
        return {self.reading.key(whole, rows[first]) for first in firsts}

    def size(self, rows: Ints) -> int:
        keys = self.keys(rows)
        return sum(count for g in self.summaries for key, count in g.sizes.items() if key in keys)

    def counted(self, rows: Ints) -> Callable[[str], FeatureCounts]:
        """Return a function that gives a feature's counts in a segment, over all the partitions."""
        keys = self.keys(rows)
        columns = [
            own for summary in self.summaries for key, own in summary.columns.items() if key in keys
        ]
        return lambda name: self._merged(
            name, [own[name] for own in columns], rows[rows < self.n_sampled]
        )

    def _merged(self, name: str, parts: Sequence[_Column], sampled_rows: Ints) -> FeatureCounts:
        """Return a feature's counts in all the partitions, from those of each."""
        table = self.given.table
        apart = _summed(parts)
        column = table.column(name)
        # A partition's codes are its own; pooling sorts the whole table's codes again.
        known = pool(
            [
                p.tally if p.levels is None else replace(p.tally, values=column.stored(p.levels))
                for p in parts
            ]
        )
        if isinstance(table, LinkedTable):  # these were found only in the sample
            off = np.isin(known.values, column.stored(table.links.inapplicable.get(name, ())))
            known = replace(
                known.where(~off), n_missing=known.n_missing + int(known.counts[off].sum())
            )
        if all(part.exact for part in parts):
            return FeatureCounts(known, apart)
        sampled = tally_of(table, name, self.given.weights, sampled_rows)
        least = np.full(len(known), _NO_SAY * (sampled.weights.sum() / len(known) or 1))
        return FeatureCounts(pool([sampled, Tally(known.values, least, least)]), apart)


def scan_partitions(
    models: Sequence[Model], data: Frame, roles: RowRoles, options: Options
) -> PartitionScan:
    """Return what one pass over the partitions finds: tallies, and a sample of the rows."""
    import dask

    by = roles.by
    columns = tuple(str(label) for label in data.columns)
    named = {}
    for argument in ("sample_weight", "exposure", "cluster"):
        if (given := getattr(roles, argument)) is not None:
            if isinstance(given, list | tuple) and len(given) == 1:
                (given,) = given
            if not (isinstance(given, str) and given in columns):
                raise AlescoreError(
                    f"With a Dask table, `{argument}` is the name of one of its columns."
                )
            named[argument] = given
    if not (by is None or is_names(by, columns)):
        raise AlescoreError(
            f"With a Dask table, `by` names some of its columns: {listing(columns)}."
        )
    others = [
        name
        for name in columns
        if name != named.get("sample_weight") and name not in roles.spare_columns(models, columns)
    ]
    inputs = inputs_of(
        models, Table.of(pd.DataFrame([[0] * len(others)], columns=others)), names(by), None
    )
    options.check_names([*columns, *options.one_hot])
    used = {*names(by), *(name for own in inputs for name in own)}
    needed = tuple(name for name in others if name in used or options.derived or options.one_hot)
    amounts = {argument: name for argument, name in named.items() if argument != "cluster"}
    reading = _Reading(
        columns=needed, amounts=amounts, cluster=named.get("cluster"), by=names(by), options=options
    )
    parts = data[
        [label for label in data.columns if str(label) in (*needed, *named.values())]
    ].to_delayed()
    quota = max(SAMPLE_ROWS // len(parts), 100)
    summarise = dask.delayed(partial(_summarise_partition, reading=reading, quota=quota))
    tasks = [summarise(part, number) for number, part in enumerate(parts)]
    summaries = [summary for summary in dask.compute(*tasks) if summary is not None]
    if not summaries:
        raise AlescoreError("The data has no rows, or none with weight.")
    weights = np.concatenate([summary.weights for summary in summaries])
    sample = Table.of(_stacked([*(g.sample for g in summaries), *(g.donors for g in summaries)]))
    padded = np.append(weights, np.full(sample.n_rows - len(weights), _NO_SAY * weights.mean()))
    inputs_of_sample = ModelInputs(
        whole=sample,
        inputs=inputs,
        weights=padded,
        options=options,
        keys=sample.select(reading.by),
        unread=columns,
    )
    return PartitionScan(inputs_of_sample, summaries, parts, reading)


@dataclass(frozen=True)
class _WorkerInputs:
    """All that a worker needs besides its partition. It travels to each worker once."""

    subjects: Sequence[Subject]  # whose tables are the donors
    features: Table
    segments: Sequence[tuple[set[Hashable], Sequence[Placement]]]
    reading: _Reading
    donors: pd.DataFrame
    wanted: Wanted


def _sum_partition(
    part: pd.DataFrame, shared: _WorkerInputs
) -> dict[int, tuple[SegmentSums, list[Coverage]]]:
    """Return the sums of one partition's local effects, by segment."""
    frame, weights, cluster = shared.reading.rows(part)
    if not len(frame):
        return {}
    # The donors bring the levels that this partition lacks; they are never explained.
    source = Table.of(_stacked([shared.donors, frame]))
    skipped = len(shared.donors)
    weights = None if weights is None else np.append(np.zeros(skipped), weights)
    cluster = None if cluster is None else np.append(np.zeros(skipped, dtype=np.intp), cluster)
    subjects = [replace(s, table=over(s.table, source), weights=weights) for s in shared.subjects]
    table = over(shared.features, source)
    present = shared.reading.segments(source)
    found = {}
    for i, (keys, placements) in enumerate(shared.segments):
        rows = np.concatenate([own[own >= skipped] for key, own in present if key in keys])
        if len(rows):
            counted = (
                place_on(p.axis, table.column(name), tally_of(table, name, None, rows)).described(
                    apart_in(table, name, rows)
                )
                for p in placements
                for name in [p.axis.feature]
            )
            found[i] = (
                sum_segment(subjects, placements, rows, shared.wanted, cluster),
                [p.coverage for p in counted],
            )
    return found


def _recounted(placed: Placement, parts: Sequence[Coverage]) -> Placement:
    counts = np.sum([part.support for part in parts], axis=0)
    # The first pass counted levels exactly, and has emptied those under `min_cell`.
    support = counts if placed.axis.numeric else counts * (placed.coverage.support > 0)
    coverage = replace(
        placed.coverage,
        support=support,
        n_missing=sum(part.n_missing for part in parts),
        n_outside=sum(part.n_outside for part in parts) + int((counts - support).sum()),
    )
    return replace(placed, coverage=coverage)


def sum_partitions(
    found: PartitionScan,
    subjects: Sequence[Subject],
    segments: Sequence[tuple[Ints, Sequence[Placement]]],
    wanted: Wanted,
) -> list[tuple[SegmentSums, list[Placement]]]:
    """Return, for each segment, the sums over all rows, and its placements with exact counts."""
    import dask

    donors = _stacked([summary.donors for summary in found.summaries])
    small = Table.of(donors)
    light = [
        replace(s, table=over(s.table, small), rows=np.arange(0), weights=None, n_jobs=1)
        for s in subjects
    ]
    keyed = [(found.keys(rows), placements) for rows, placements in segments]
    shared = _WorkerInputs(
        light, over(found.given.table, small), keyed, found.reading, donors, wanted
    )
    # Wrapped in a function, the shared are one node of the graph, which Dask does not take apart.
    node = dask.delayed(partial(_same, shared))()
    done = dask.compute(*(dask.delayed(_sum_partition)(part, node) for part in found.parts))
    totals = []
    for i, (_, placements) in enumerate(segments):
        sums, coverages = zip(*(own[i] for own in done if i in own), strict=True)
        totals.append(
            (
                reduce(operator.add, sums),
                list(map(_recounted, placements, zip(*coverages, strict=True))),
            )
        )
    return totals


def _same(shared: _WorkerInputs) -> _WorkerInputs:
    return shared
