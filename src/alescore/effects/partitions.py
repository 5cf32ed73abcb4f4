"""`explain` on a Dask table: one pass lays the grid, and a second sums the bins."""

import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alescore.ale.steps import bin_of
from alescore.ale.tally import Tally, pool
from alescore.core.arrays import Floats
from alescore.core.coverage import Coverage
from alescore.core.errors import AlescoreError
from alescore.core.options import MAX_LEVELS, Options
from alescore.data.table import Table
from alescore.effects.subject import Given, Subject, checked_weights
from alescore.effects.sums import Sums, added, layouts_of, sum_effects
from alescore.engines.model import Model
from alescore.grid.placing import Placement, place_on, tally_of

SAMPLE_ROWS = 200_000
SAMPLE_SEED = 0
_EXACT_VALUES = 2 * MAX_LEVELS
_NO_SAY = 1e-12  # the relative weight of a value that only has to be present


def is_partitioned(data: Any) -> bool:
    return hasattr(data, "to_delayed") and hasattr(data, "columns")


@dataclass(frozen=True)
class _Reading:
    """Which columns to read, and how."""

    inputs: tuple[str, ...]
    weight: str | None
    edges: dict[str, tuple[float, ...]]  # of the features whose grid is given

    def rows(self, part: pd.DataFrame) -> tuple[pd.DataFrame, Floats | None]:
        names = {str(label): label for label in part.columns}
        frame = part[[names[name] for name in self.inputs]]
        if self.weight is None:
            return frame, None
        weights = part[names[self.weight]].to_numpy(dtype=float, na_value=np.nan)
        if weights.any():
            checked_weights(weights, len(part))
        return frame[weights > 0], weights[weights > 0]


@dataclass(frozen=True)
class _Column:
    """One partition's view of one column."""

    tally: Tally  # exact; of a column with many values, only those that a sample must not miss
    levels: tuple[str, ...] | None
    exact: bool


@dataclass(frozen=True)
class _Glimpse:
    columns: dict[str, _Column]
    donors: pd.DataFrame  # a row for every level
    sample: pd.DataFrame
    weights: Floats
    n_rows: int
    digest: str


def _glimpse_column(table: Table, name: str, weights: Floats | None, reading: _Reading) -> _Column:
    rows, levels = tally_of(table, name, weights), table.column(name).levels
    if len(rows) <= _EXACT_VALUES:
        return _Column(rows, levels, exact=True)
    if levels is not None:
        raise AlescoreError(f"{name!r} has over {_EXACT_VALUES:,} levels. Merge its rare levels.")
    keep = np.zeros(len(rows), dtype=bool)
    keep[[0, -1]] = True
    if name in reading.edges:  # so that a bin with rows is never taken for empty
        keep[
            np.unique(bin_of(np.array(reading.edges[name]), rows.values), return_index=True)[1]
        ] = True
    return _Column(rows.where(keep), None, exact=False)


def _glimpse(part: pd.DataFrame, number: int, reading: _Reading, quota: int) -> _Glimpse | None:
    frame, weights = reading.rows(part)
    if not len(frame):
        return None
    table = Table.of(frame)
    columns = {name: _glimpse_column(table, name, weights, reading) for name in table.names}
    firsts = [
        np.unique(table.values(name), return_index=True)[1]
        for name, column in columns.items()
        if column.levels is not None
    ]
    drawn = np.sort(np.random.default_rng([SAMPLE_SEED, number]).permutation(len(frame))[:quota])
    # A partition gives at most its quota, so its rows stand for all that it has.
    scaled = (np.ones(len(drawn)) if weights is None else weights[drawn]) * len(frame) / len(drawn)
    donors = frame.iloc[np.unique(np.concatenate([[0], *firsts]))]
    return _Glimpse(columns, donors, frame.iloc[drawn], scaled, len(frame), table.digest(weights))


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


def _merged(name: str, glimpses: Sequence[_Glimpse], given: Given, n_sampled: int) -> Tally:
    parts, column = [glimpse.columns[name] for glimpse in glimpses], given.table.column(name)
    # A partition's codes are its own; pooling sorts the whole table's codes again.
    tallies = [
        part.tally
        if part.levels is None
        else dataclasses.replace(part.tally, values=column.stored(part.levels))
        for part in parts
    ]
    known = pool(tallies)
    if all(part.exact for part in parts):
        return known
    sampled = tally_of(given.table, name, given.weights, slice(n_sampled))
    least = np.full(len(known), _NO_SAY * (sampled.weights.sum() / len(known) or 1))
    return pool([sampled, Tally(known.values, least, least)])


@dataclass(frozen=True)
class Survey:
    given: Given  # the sample, with a row for every level
    tallies: dict[str, Tally]
    donors: pd.DataFrame
    parts: list[Any]
    reading: _Reading
    n_rows: int
    n_sampled: int
    digest: str

    @property
    def settings(self) -> dict[str, object]:
        sample = {"rows": self.n_sampled, "seed": SAMPLE_SEED, "partitions": len(self.parts)}
        return {"weighted": self.reading.weight is not None, "grid_sample": sample}

    @property
    def notes(self) -> list[str]:
        note = f"Quantiles and means for the grid come from a seeded sample of {self.n_sampled:,} rows."
        return [note] * (self.n_sampled < self.n_rows)


def survey(model: Model, data: Any, weight: Any, options: Options) -> Survey:
    import dask

    columns = tuple(str(label) for label in data.columns)
    if weight is not None and not (isinstance(weight, str) and weight in columns):
        raise AlescoreError("With a Dask table, `sample_weight` is the name of one of its columns.")
    others = [name for name in columns if name != weight]
    order = Given.of(model, pd.DataFrame([[0] * len(others)], columns=others), None)
    held = {name: axis.edges for name, axis in options.held.items() if axis.numeric}
    reading = _Reading(order.table.names, weight, {**options.edges, **held})
    wanted = [label for label in data.columns if str(label) in (*reading.inputs, weight)]
    parts = data[wanted].to_delayed()
    quota = max(SAMPLE_ROWS // len(parts), 100)
    glimpse_at = dask.delayed(functools.partial(_glimpse, reading=reading, quota=quota))
    tasks = [glimpse_at(part, number) for number, part in enumerate(parts)]
    glimpses = [glimpse for glimpse in dask.compute(*tasks) if glimpse is not None]
    if not glimpses:
        raise AlescoreError("The data has no rows, or none with weight.")
    donors = _stacked([glimpse.donors for glimpse in glimpses])
    weights = np.concatenate([glimpse.weights for glimpse in glimpses])
    sample = Table.of(_stacked([*(glimpse.sample for glimpse in glimpses), donors]))
    padded = np.concatenate([weights, np.full(len(donors), _NO_SAY * weights.mean())])
    given = Given(sample, padded, order.order, columns)
    tallies = {name: _merged(name, glimpses, given, len(weights)) for name in reading.inputs}
    digest = hashlib.sha256("".join(glimpse.digest for glimpse in glimpses).encode()).hexdigest()
    n_rows = sum(glimpse.n_rows for glimpse in glimpses)
    return Survey(given, tallies, donors, parts, reading, n_rows, len(weights), digest)


@dataclass(frozen=True)
class _Orders:
    """All that a worker needs besides its partition. It travels to each worker once."""

    subject: Subject  # whose table is the donors
    placements: Sequence[Placement]
    reading: _Reading
    donors: pd.DataFrame


def _sum_partition(part: pd.DataFrame, orders: _Orders) -> tuple[list[Sums], list[Coverage]] | None:
    frame, weights = orders.reading.rows(part)
    if not len(frame):
        return None
    # The donors bring the levels that this partition lacks; they are never explained.
    own = slice(len(orders.donors), None)
    table = Table.of(_stacked([orders.donors, frame]))
    weights = None if weights is None else np.concatenate([np.zeros(len(orders.donors)), weights])
    subject = dataclasses.replace(
        orders.subject, table=table, rows=np.arange(table.n_rows)[own], weights=weights
    )
    counted = [
        place_on(
            placed.axis,
            table.column(placed.axis.feature),
            tally_of(table, placed.axis.feature, None, own),
        )
        for placed in orders.placements
    ]
    return sum_effects(subject, layouts_of(subject, orders.placements)), [
        p.coverage for p in counted
    ]


def sum_partitions(
    found: Survey, subject: Subject, placements: Sequence[Placement]
) -> tuple[list[Sums], list[Placement]]:
    """The sums over all rows, and the placements with exact counts in place of the sample's."""
    import dask

    light = dataclasses.replace(
        subject, table=Table.of(found.donors), rows=np.arange(0), weights=None, n_jobs=1
    )
    # Wrapped in a function, the orders are one node of the graph, which Dask does not take apart.
    orders = dask.delayed(
        functools.partial(_same, _Orders(light, placements, found.reading, found.donors))
    )()
    tasks = [dask.delayed(_sum_partition)(part, orders) for part in found.parts]
    done = [result for result in dask.compute(*tasks) if result is not None]
    counted = []
    for placed, parts in zip(
        placements, zip(*(coverages for _, coverages in done), strict=True), strict=True
    ):
        coverage = Coverage(
            np.sum([part.support for part in parts], axis=0),
            sum(part.n_missing for part in parts),
            sum(part.n_outside for part in parts),
            placed.coverage.flags,
        )
        counted.append(dataclasses.replace(placed, coverage=coverage))
    return added(sums for sums, _ in done), counted


def _same(orders: _Orders) -> _Orders:
    return orders
