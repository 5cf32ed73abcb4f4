"""Statistics that are read at the same place in several cells, so that they can be compared."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alescore.ale import shape
from alescore.ale.curves import Curves
from alescore.ale.metrics import METRICS, peak, read_at
from alescore.core.arrays import Floats
from alescore.core.checking import names, several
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


# From one feature's summaries in several cells, and those of them that decide where to read.
Statistics = Callable[[Sequence[Summary], Sequence[Summary]], Iterator[Read]]


def shared_place(cells: Sequence[Summary]) -> int | None:
    """Where their mean curve is largest; if it can be, a place that every replicate has."""
    if not (all(s.axis == cells[0].axis for s in cells) and cells[0].axis.size > 1):
        return None
    mean = np.mean([summary.curve.effect for summary in cells], axis=0)
    mean[cells[0].axis.reference] = np.nan
    wanted = [np.all([summary.curve.complete for summary in cells], axis=0)]
    if cells[0].axis.kind == "nominal":  # or the most extreme would be some tiny level
        wanted.append(np.min([s.effect.coverage.support for s in cells], axis=0) >= shape.THIN_ROWS)
    for places in wanted:
        mean = np.where(places, mean, np.nan) if np.isfinite(mean[places]).any() else mean
    return peak(mean)


def _between(summary: Summary, starts: Sequence[float], ends: Sequence[float]) -> Reading:
    """Return the curve's rise between two values, or two sets of levels' positions."""
    axis = summary.axis
    coverage = summary.effect.coverage
    points = [*starts, *ends]
    rise = summary.curve.of(lambda curves: _read(axis, curves, ends) - _read(axis, curves, starts))
    if np.isnan(rise.value):
        return Reading(rise, frozenset(coverage.flags or ["absent"]))
    on_chords = axis.numeric and not summary.curve.point.knots
    if on_chords and any(
        shape.chord_misleads(axis, summary.curve.effect, point, summary.cell.material)
        for point in points
    ):
        return Reading(rise.missing(), summary.setting_flags | {"interpolated"})
    places = np.searchsorted(axis.edges, points) if axis.numeric else points
    tests = {
        "thin": shape.thin(axis, coverage, *map(int, places)),
        "missing-fold": rise.lacks_a_replicate,
        "interpolated": on_chords and any(shape.in_wide_bin(axis.edges, x) for x in points),
        "out-of-bounds": summary.out_of_bounds(rise),
    }
    return Reading(rise, summary.setting_flags | {flag for flag in tests if tests[flag]})


def _read(axis: Axis, curves: Curves, places: Sequence[float]) -> Floats:
    """At one place; or at several levels, pooled by their shares of the rows."""
    if len(places) < 2:
        return read_at(axis, curves, places[0] if places else None)
    mass, effect = (part[:, list(map(int, places))] for part in (curves.centring, curves.effect))
    total = np.nansum(mass, axis=1)
    return np.asarray(np.nansum(mass * effect, axis=1) / np.where(total > 0, total, np.nan))


def at_place(summary: Summary, place: int) -> Reading:
    axis = summary.axis
    ends = (axis.edges[0], axis.edges[place]) if axis.numeric else (axis.reference, place)
    reading = _between(summary, ends[:1], ends[1:])
    # The cell's own peak may lie elsewhere, so its flags about that peak do not apply.
    own = summary.flags - {"thin", "missing-fold", "unstable-sign", "out-of-bounds"}
    return reading._replace(flags=reading.flags | own)


def every_metric(cells: Sequence[Summary], deciding: Sequence[Summary]) -> Iterator[Read]:
    axis = cells[0].axis
    place = shared_place(deciding)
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
    if all(summary.has_slope for summary in cells):
        # One set of masses, or a mere shift of the feature would look like a change.
        masses = (
            [np.mean([s.curve.mass for s in deciding], axis=0)] * len(cells)
            if shared
            else [s.curve.mass for s in cells]
        )
        yield Read(
            "slope",
            None,
            [Reading(s.slope(m), s.flags) for s, m in zip(cells, masses, strict=True)],
        )


@dataclass(frozen=True)
class Between:
    """A contrast: the curve at `end` minus the curve at `start`. Several levels are pooled."""

    feature: str
    start: tuple[str, ...]
    end: tuple[str, ...]

    @classmethod
    def checked(cls, record: Record, feature: object, start: object, end: object) -> "Between":
        if (name := str(feature)) not in record.features:
            raise unknown("feature", feature, record.features)
        axes = [s.axis for s in summaries(record) if s.axis.feature == name]
        if any(axis.numeric and axis.size > 1 for axis in axes):
            edges = [edge for axis in axes for edge in axis.edges]
            for value in (start, end):
                if not min(edges) <= as_number(as_text(value)) <= max(edges):
                    raise AlescoreError(
                        f"A contrast of {feature!r} needs two numbers from {short_number(min(edges))} "
                        f"to {short_number(max(edges))}, the range of its grid; got {value!r}. "
                        "To widen a trimmed grid, add the values with `extra_edges`."
                    )
            between = cls(name, (as_text(start),), (as_text(end),))
            readings = [between.reading(s) for s in summaries(record) if s.axis.feature == name]
            if all(np.isnan(reading.estimate.value) for reading in readings) and any(
                "interpolated" in reading.flags for reading in readings
            ):
                raise AlescoreError(
                    f"This contrast of {feature!r} ends inside a wide bin in which the curve bends, "
                    "so its size is not known. Run the analysis again with "
                    f"extra_edges={{{name!r}: [{as_text(start)}, {as_text(end)}]}}."
                )
            return between
        levels = list(dict.fromkeys(level for axis in axes for level in axis.levels))
        a, b = (
            names(
                levels[find(one, levels, f"level of {feature!r}:")]
                for one in several(side) or [side]
            )
            for side in (start, end)
        )
        if a != b and set(a) & set(b):
            raise AlescoreError(
                f"{min(set(a) & set(b))!r} is on both sides of the contrast. Keep it on one."
            )
        return cls(name, a, b)

    @property
    def ends(self) -> tuple[str, str]:
        return " or ".join(self.start), " or ".join(self.end)

    @property
    def text(self) -> str:
        return " against ".join(reversed(self.ends))

    def reading(self, summary: Summary) -> Reading:
        axis = summary.axis
        present = np.isfinite(summary.curve.effect)

        def places(texts: Sequence[str]) -> list[float]:
            if axis.numeric:
                return ([as_number(texts[0])]) if (axis.size > 1) else []
            return [i for i, level in enumerate(axis.levels) if level in texts and present[i]]

        return _between(summary, places(self.start), places(self.end))


def all_of(contrasts: Sequence[Between]) -> Statistics:
    return lambda cells, _: (
        Read("contrast", between.text, [between.reading(summary) for summary in cells])
        for between in contrasts
        if between.feature == cells[0].axis.feature
    )
