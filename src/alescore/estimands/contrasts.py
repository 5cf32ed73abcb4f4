"""Contrasts: a curve between two values that the caller names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alescore.core.checking import names, several
from alescore.core.errors import AlescoreError, unknown
from alescore.core.text import as_number, as_text, find, short_number
from alescore.estimands.readings import Reading, Readings, Statistics, rise_between
from alescore.estimands.summary import Summary, summaries
from alescore.results.records import Record


@dataclass(frozen=True)
class Endpoints:
    """A contrast: the curve at `end` minus the curve at `start`. Several levels are pooled."""

    feature: str
    start: tuple[str, ...]
    end: tuple[str, ...]

    @classmethod
    def checked(cls, record: Record, feature: object, start: object, end: object) -> "Endpoints":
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

        return rise_between(summary, places(self.start), places(self.end))


def all_of(contrasts: Sequence[Endpoints]) -> Statistics:
    return lambda cells, _: (
        Readings("contrast", between.text, [between.reading(summary) for summary in cells])
        for between in contrasts
        if between.feature == cells[0].axis.feature
    )
