"""Statistics that are read at the same place in several cells, so that they can be compared."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alescore.ale import shape
from alescore.ale.metrics import METRICS, peak, read_at
from alescore.core.errors import AlescoreError, unknown
from alescore.core.flags import Flags
from alescore.core.grid import Axis
from alescore.core.text import as_number, as_text, find, short_number
from alescore.inference.estimate import Estimate
from alescore.results.records import Record
from alescore.results.summary import Summary, summaries


class Reading(NamedTuple):
    """One statistic in one cell."""

    estimate: Estimate
    flags: Flags


class Read(NamedTuple):
    """One statistic in each of several cells."""

    metric: str
    at: str | None
    readings: list[Reading]


# From one feature's summaries in several cells.
Statistics = Callable[[Sequence[Summary]], Iterator[Read]]


def shared_place(cells: Sequence[Summary]) -> int | None:
    """Where their mean curve is largest; if it can be, a place that every replicate has."""
    if not (all(s.axis == cells[0].axis for s in cells) and cells[0].axis.size > 1):
        return None
    mean = np.mean([summary.curve.effect for summary in cells], axis=0)
    mean[cells[0].axis.reference] = np.nan
    complete = np.all([summary.curve.complete for summary in cells], axis=0)
    return peak(np.where(complete, mean, np.nan) if np.isfinite(mean[complete]).any() else mean)


def _between(summary: Summary, start: float | None, end: float | None) -> Reading:
    """The curve's rise between two values, or two levels' positions."""
    axis, coverage = summary.axis, summary.effect.coverage
    rise = summary.curve.of(lambda c: read_at(axis, c.effect, end) - read_at(axis, c.effect, start))
    if start is None or end is None or np.isnan(rise.value):
        return Reading(rise, frozenset(coverage.flags or ["absent"]))
    places = np.searchsorted(axis.edges, [start, end]) if axis.numeric else (start, end)
    tests = {
        "thin": shape.thin(axis, coverage.support, *map(int, places)),
        "missing-fold": rise.lacks_a_replicate,
    }
    return Reading(rise, summary.setting_flags | {flag for flag in tests if tests[flag]})


def at_place(summary: Summary, place: int) -> Reading:
    axis = summary.axis
    ends = (axis.edges[0], axis.edges[place]) if axis.numeric else (axis.reference, place)
    reading = _between(summary, *ends)
    # The cell's own peak may lie elsewhere, so its flags about that peak do not apply.
    own = summary.flags - {"thin", "missing-fold", "unstable-sign"}
    return reading._replace(flags=reading.flags | own)


def every_metric(cells: Sequence[Summary]) -> Iterator[Read]:
    axis, place = cells[0].axis, shared_place(cells)
    shared = all(summary.axis == axis for summary in cells) and axis.size > 1
    for metric in METRICS:
        if metric != "mua":
            at = axis.at_text if metric == "uas" and shared else None
            yield Read(metric, at, [Reading(s.estimates[metric], s.flags) for s in cells])
        elif place is None:
            yield Read(
                metric, None, [Reading(s.estimates[metric].missing(), s.flags) for s in cells]
            )
        else:
            yield Read(metric, axis.point_text(place), [at_place(s, place) for s in cells])


@dataclass(frozen=True)
class Between:
    """A contrast: the curve at `end` minus the curve at `start`."""

    feature: str
    start: str
    end: str

    @classmethod
    def checked(cls, record: Record, feature: object, start: object, end: object) -> "Between":
        if str(feature) not in record.features:
            raise unknown("feature", feature, record.features)
        axes = [s.axis for s in summaries(record) if s.axis.feature == str(feature)]
        if any(axis.numeric and axis.size > 1 for axis in axes):
            edges = [edge for axis in axes for edge in axis.edges]
            for value in (start, end):
                if not min(edges) <= as_number(as_text(value)) <= max(edges):
                    raise AlescoreError(
                        f"A contrast of {feature!r} needs two numbers from {short_number(min(edges))} "
                        f"to {short_number(max(edges))}, the range of its grid; got {value!r}."
                    )
            return cls(str(feature), as_text(start), as_text(end))
        levels = list(dict.fromkeys(level for axis in axes for level in axis.levels))
        return cls(
            str(feature), *(levels[find(v, levels, f"level of {feature!r}:")] for v in (start, end))
        )

    @property
    def text(self) -> str:
        return f"{self.end} against {self.start}"

    def _position(self, axis: Axis, text: str) -> float | None:
        if axis.numeric:
            return as_number(text) if axis.size > 1 else None
        return axis.levels.index(text) if text in axis.levels else None

    def reading(self, summary: Summary) -> Reading:
        return _between(summary, *(self._position(summary.axis, t) for t in (self.start, self.end)))

    def __call__(self, cells: Sequence[Summary]) -> Iterator[Read]:
        if cells[0].axis.feature == self.feature:
            yield Read("contrast", self.text, [self.reading(summary) for summary in cells])
