"""The metrics: named functions that read one number off a curve.

To add one, write a function here under `@metric`, and give it the metric's name. It appears in every
table, change, trend, chart and export, also of results that were saved before. Only `sensitivity()` is
stored when it is measured, and lacks it there.

Its interval is the delta method's, which does not hold for a maximum or an absolute value. So read a
maximum at `site.peak` and declare `ends_at="peak"`, and declare a size with `signed=False`. Each then
gets an interval that allows for noise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from alescore.ale.curves import Curves
from alescore.ale.reading import read_at
from alescore.base.arrays import Floats
from alescore.base.grid import Axis
from alescore.inference.testing import slope_contrast
from alescore.results.records import Cell


@dataclass(frozen=True)
class Site:
    """Where a curve is read. It is fixed by the estimate, and is the same for every replicate.

    Groups that are compared share one site, or a mere shift of the feature would look like a change.

    Attributes
    ----------
    peak : int
        The position of the point at which the curve is largest in size.
    mass : points
        The share of the rows at each point. It is NaN at a level without rows.
    """

    axis: Axis
    peak: int
    mass: Floats
    convention: str


# It takes any number of curves, and returns a number for each.
MetricFunction = Callable[[Curves, Site], Floats]


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A metric, with what outputs say of it.

    Attributes
    ----------
    label, title : str
        Its name in a table's heading, and in a menu.
    meaning : str
        The sentence that explains it under a table.
    ends_at : {"peak", "at", "last"}, optional
        The point to which it measures the difference from the reference, if there is one.
    signed : bool
        Whether it has a direction. If not, it is a size, which noise alone makes positive.
    ratio : bool
        Whether it is a ratio. The function is then given the curve of accumulated logarithms.
    applies : function, optional
        It tells whether a cell's feature has the metric. By default all do.
    """

    name: str
    function: MetricFunction
    label: str
    title: str
    meaning: str
    ends_at: Literal["peak", "at", "last"] | None = None
    signed: bool = True
    ratio: bool = False
    applies: Callable[[Cell, Axis], bool] | None = None


METRICS: dict[str, Metric] = {}


def metric(**description: Any) -> Callable[[MetricFunction], MetricFunction]:
    """Return a decorator that registers a function as a metric. It takes `Metric`'s attributes."""

    def register(function: MetricFunction) -> MetricFunction:
        name = function.__name__
        METRICS[name] = Metric(name=name, function=function, **description)
        return function

    return register


def universal_metrics() -> list[str]:
    """Return the metrics that every curve has, which are the columns of the wide tables."""
    return [name for name, known in METRICS.items() if known.applies is None]


def _mean_over_rows(curves: Curves, values: Floats) -> Floats:
    return np.where(curves.estimable, np.nansum(curves.mass * values, axis=1), np.nan)


_START = "its lowest value or reference"
_MOVES = "It also changes when only the feature's distribution does."


@metric(
    label="AUA",
    title="Average effect",
    meaning=f"AUA is how far a feature moves the average row from {_START}. {_MOVES}",
)
def aua(curves: Curves, site: Site) -> Floats:
    """Return the average uncentred ALE: the sum over the points of m g."""
    return _mean_over_rows(curves, curves.effect)


@metric(
    label="UAS",
    title="Effect at one value",
    meaning=f"UAS is the difference from {_START} to one value, by default its mean.",
    ends_at="at",
)
def uas(curves: Curves, site: Site) -> Floats:
    """Return the uncentred ALE at a specific value."""
    return read_at(site.axis, curves, site.axis.at, nearest=site.convention == "paper")


@metric(
    label="MUA",
    title="Largest effect",
    meaning=f"MUA is the largest difference that a feature makes from {_START}.",
    ends_at="peak",
)
def mua(curves: Curves, site: Site) -> Floats:
    """Return the maximum uncentred ALE, with its sign."""
    return curves.effect[:, site.peak]


@metric(
    label="AABSA",
    title="Overall size",
    meaning="AABSA is how far a curve lies from its own mean, in either direction. Noise alone "
    f"makes it positive. {_MOVES}",
    signed=False,
)
def aabsa(curves: Curves, site: Site) -> Floats:
    """Return the average absolute centred ALE: the sum over the points of m |g - mean g|."""
    return _mean_over_rows(curves, np.abs(curves.centred))


@metric(
    label="Slope",
    title="Overall slope",
    meaning="The slope is the rise of a straight line through a feature's curve, from its lowest "
    "rank to its highest. It need not be the difference between the two end values.",
    ends_at="last",
    applies=lambda cell, axis: cell.role == "debiased" and axis.kind != "nominal",
)
def slope(curves: Curves, site: Site) -> Floats:
    """Return the rise of the weighted least-squares line of the curve on mid-rank."""
    used = np.isfinite(site.mass)
    if np.count_nonzero(site.mass[used]) < 2:
        return np.full(len(curves), np.nan)
    return curves.effect[:, used] @ slope_contrast(site.mass[used])


@metric(
    label="Ratio",
    title="Largest ratio",
    meaning=f"The ratio is the rate where a feature's effect is largest, over that at {_START}.",
    ends_at="peak",
    ratio=True,
    applies=lambda cell, axis: cell.outcome.counts,
)
def ratio(curves: Curves, site: Site) -> Floats:
    """Return the accumulated ratio at the peak, from the curve of its logarithm."""
    return curves.effect[:, site.peak]
