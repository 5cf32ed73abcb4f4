"""One feature's columns in a regression.

A term is made of simple parts, such as a line, a step or a level's dummy, and of the bends of a spline.
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import boxcox1p

from alescore.ale.tally import Tally, tally
from alescore.base.arrays import Bools, Floats, chunks
from alescore.data.table import Table

# The knots' quantiles. They crowd in the tails, where a spline that ended sooner would miss a steep curve
# by many standard errors. A curve is read from its lowest edge, so that would move every point.
_TAIL_KNOTS = np.array([0.0005, 0.007, 0.035])
_KNOTS = np.concatenate([_TAIL_KNOTS, np.linspace(0.11, 0.89, 8), 1 - _TAIL_KNOTS[::-1]])
N_KNOTS = len(_KNOTS)
_MOST_WHOLE_KNOTS = 60  # a whole number with so few values gets a knot at each
_QUANTILES = (np.arange(200) + 0.5) / 200
_TAIL = 0.005
_FENCE = 0.25  # beyond each tail's quantile, as a share of the distance between the two
_SKEWED = 0.5
_POWERS = np.linspace(-0.5, 2.5, 31)
_HEAP_SHARE = 0.1
_HEAP_OVER_NEIGHBOURS = 3.0
ROWS_AT_A_TIME = 8_000  # whose temporaries stay in the cache


def _yeo_johnson(values: Floats, power: float | Floats) -> Floats:
    sizes = np.abs(values)
    return np.asarray(np.sign(values) * boxcox1p(sizes, np.where(values < 0, 2 - power, power)))


def _skewness(values: Floats) -> Floats:
    deviations = values - values.mean(axis=-1, keepdims=True)
    return np.asarray((deviations**3).mean(axis=-1) / deviations.std(axis=-1).clip(1e-100) ** 3)


@dataclass(frozen=True)
class Line:
    """A number, held within two ends, straightened by a power (Yeo and Johnson, 2000) and standardised."""

    centre: float
    scale: float
    low: float = -math.inf
    high: float = math.inf
    power: float = 1.0
    deviation: float = 1.0  # of the straightened values

    @classmethod
    def plain(cls, rows: Tally) -> "Line":
        return cls(rows.mean(), rows.deviation() or 1.0)

    @classmethod
    def straightened(cls, rows: Tally, reach: Iterable[float]) -> "Line":
        """Return the line on which no outlier can pull. It varies at least over the values in `reach`."""
        low, high = rows.quantiles([_TAIL, 1 - _TAIL])
        fence = _FENCE * (high - low)
        typical = rows.quantiles(_QUANTILES).clip(low, high)
        centre = float(np.median(typical))
        scale = float(np.ptp(np.quantile(typical, [0.16, 0.84])) / 2 or rows.deviation() or 1.0)
        standard = (typical - centre) / scale
        power = 1.0
        if abs(_skewness(standard)) > _SKEWED:
            skews = _skewness(_yeo_johnson(standard, _POWERS[:, None]))
            power = float(_POWERS[np.argmin(np.abs(skews))])
        ends = [low - fence, high + fence, *reach]
        deviation = float(_yeo_johnson(standard, power).std() or 1.0)
        return cls(centre, scale, float(min(ends)), float(max(ends)), power, deviation)

    def __call__(self, values: Floats) -> Floats:
        standard = (values.clip(self.low, self.high) - self.centre) / self.scale
        if self.power != 1:
            standard = _yeo_johnson(standard, self.power)
        return np.asarray(standard / self.deviation)


@dataclass(frozen=True)
class Square:
    line: Line

    def __call__(self, values: Floats) -> Floats:
        return self.line(values) ** 2


@dataclass(frozen=True)
class Step:
    """The indicator of lying above a value."""

    last_below: float

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(values > self.last_below, dtype=float)


@dataclass(frozen=True)
class Dummy:
    """The indicator of a level, or of a value on which a number's rows are heaped."""

    value: float

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(values == self.value, dtype=float)


@dataclass(frozen=True)
class Code:
    """The indicator of a value that lies off the curve. None stands for missing."""

    value: float | None

    def __call__(self, values: Floats) -> Floats:
        held = np.isnan(values) if self.value is None else values == self.value
        return np.asarray(held, dtype=float)


Part = Line | Square | Step | Dummy | Code


@dataclass(frozen=True, eq=False)
class Bends:
    """The columns by which a natural cubic spline departs from its line, from the smoothest to the roughest.

    They have two priors at once. The first penalises the integrated squared second derivative, and gives
    every column the same variance. The second is a random walk of the heights at the knots, which lets the
    curve jump, and gives the columns the variances `roughness`.
    """

    line: Line
    spline: CubicSpline
    roughness: Floats

    @classmethod
    def on(cls, line: Line, knots: Floats) -> "Bends":
        """Return the bends on three or more knots, which are values of the straightened line."""
        size = len(knots)
        second_derivatives = CubicSpline(knots, np.eye(size), bc_type="natural")(knots, 2)
        # The second derivative is linear between knots, so its square integrates in closed form.
        widths = np.diff(knots)
        overlap = np.diag(np.append(widths, 0) + np.append(0, widths)) / 3
        overlap += (np.diag(widths, 1) + np.diag(widths, -1)) / 6
        curvatures, heights = np.linalg.eigh(second_derivatives.T @ overlap @ second_derivatives)
        # The first two directions are a constant and a line, which do not bend.
        roots = np.sqrt(curvatures[2:])
        heights = heights[:, 2:]
        walk = (heights * roots).T @ np.tri(size, size - 1, -1)
        roughness, rotation = np.linalg.eigh(walk @ walk.T)
        spline = CubicSpline(knots, heights / roots @ rotation, bc_type="natural")
        return cls(line, spline, roughness.clip(min=0))

    def __len__(self) -> int:
        return len(self.roughness)

    def _powers(self, places: Floats) -> Floats:
        """Return 1, the place, and the cube of its distance from each knot, as powers x places."""
        distances = places - self.spline.x[:, None]
        np.abs(distances, out=distances)
        powers = np.empty((2 + len(distances), len(places)))
        powers[0] = 1
        powers[1] = places
        np.multiply(distances, distances, out=powers[2:])
        powers[2:] *= distances
        return powers

    @cached_property
    def _from_powers(self) -> Floats:
        """Return the columns as multiples of those powers, in which any natural spline can be written."""
        ends = self.spline.x[[0, -1]]
        at_ends = self._powers(ends).T
        of_cubes = np.diff(self.spline.c[0], axis=0, prepend=0, append=0) / 2
        of_line = np.linalg.solve(at_ends[:, :2], self.spline(ends) - at_ends[:, 2:] @ of_cubes)
        return np.vstack([of_line, of_cubes]).T

    def __call__(self, values: Floats, out: Floats | None = None) -> Floats:
        """Return the columns of these values, as bends x values."""
        # The powers need no search for each value's interval, and so are quicker than the spline itself.
        places = self.line(values).clip(self.spline.x[0], self.spline.x[-1])
        return np.asarray(np.matmul(self._from_powers, self._powers(places), out=out))

    def smoothest(self, count: int) -> "Bends":
        spline = CubicSpline.construct_fast(self.spline.c[:, :, :count].copy(), self.spline.x)
        return Bends(self.line, spline, self.roughness[:count])

    def combined(self, coefficients: Floats) -> "Bends":
        """Return the one column that is the sum of these, each times its coefficient."""
        spline = CubicSpline.construct_fast(self.spline.c @ coefficients[:, None], self.spline.x)
        return Bends(self.line, spline, np.zeros(1))


@dataclass(frozen=True)
class Shape:
    """What a number's term is made of, before any step is found. Groups share it.

    Attributes
    ----------
    heaps : values
        Those that hold a tenth of the rows, and far more than their neighbours, such as a dose of 0.
    as_given : Line, optional
        The number itself, where `line` bends or cuts it. An effect that is linear in a skewed amount
        would otherwise be missed in the tail.
    """

    line: Line
    heaps: tuple[float, ...] = ()
    bends: Bends | None = None
    as_given: Line | None = None

    @classmethod
    def of(cls, rows: Tally, reach: Iterable[float], *, most_knots: int) -> "Shape":
        """Return the shape for these rows. With under three knots it is a line alone."""
        if most_knots < 3 or len(rows) < 3:
            return cls(Line.straightened(rows, reach))
        shares = rows.weights / rows.total_weight
        padded = np.pad(shares, 1)
        neighbours = np.maximum(padded[:-2], padded[2:])
        heaped = (shares >= _HEAP_SHARE) & (shares > _HEAP_OVER_NEIGHBOURS * neighbours)
        if len(rows) - heaped.sum() < 3:
            heaped[:] = False
        heaps = tuple(rows.values[heaped].tolist())
        rest = rows.where(~heaped)
        line = Line.straightened(rest, [*reach, *heaps])

        has_all_knots = most_knots >= N_KNOTS
        values = rest.quantiles(
            _KNOTS if has_all_knots else np.linspace(_TAIL, 1 - _TAIL, most_knots)
        )
        inside = rest.within(*rest.quantiles([_TAIL, 1 - _TAIL]))
        if len(inside) <= min(most_knots, _MOST_WHOLE_KNOTS if rest.whole() else N_KNOTS):
            values = np.append(inside.values, values[[0, -1]])
        # Knots that all but coincide would make the penalty singular.
        knots = np.unique(line(values))
        knots = knots[np.diff(knots, prepend=-np.inf) > 1e-3]
        distorted = line.power != 1 or rows.values[0] < line.low or rows.values[-1] > line.high
        return cls(
            line=line,
            heaps=heaps,
            bends=Bends.on(line, knots) if len(knots) > 2 else None,
            as_given=Line.plain(rows) if distorted else None,
        )


@dataclass(frozen=True)
class Values:
    """A feature's values in some rows.

    Attributes
    ----------
    given : rows
        The values, with the codes that lie off the curve.
    codes : tuple of Code
        Those codes.
    unknown : tuple of Code
        The codes that stand for a value which exists, and so can be predicted.
    """

    given: Floats
    codes: tuple[Code, ...] = ()
    unknown: tuple[Code, ...] = ()

    @classmethod
    def of(cls, table: Table, name: str) -> "Values":
        given = table.as_given(name)
        values = table.values(name)

        def codes_in(rows: Bools) -> tuple[Code, ...]:
            distinct = np.unique(given[rows]).tolist()
            return tuple(Code(None if math.isnan(code) else code) for code in distinct)

        return cls(given, codes_in(np.isnan(values)), codes_in(table.unknown(name)))

    def tally(self, weights: Floats | None) -> Tally:
        """Return the distribution of the values that lie on the curve."""
        return tally(np.where(holds(self.codes, self.given), np.nan, self.given), weights)


def holds(codes: Iterable[Code], given: Floats) -> Bools:
    """Tell which rows hold one of these codes."""
    held = np.zeros(len(given), dtype=bool)
    for code in codes:
        held |= code(given) > 0
    return held


@dataclass(frozen=True, eq=False)
class Term:
    """How one feature becomes columns: its parts, then its bends, and then the number as it was given.

    The columns of a value are centred, and are 0 in a row that has a code. So that row is an average one.

    Attributes
    ----------
    typical, shares : values
        A few values that stand for the feature's distribution, and their shares of the rows.
    unknown : tuple of Code
        The codes whose rows get predicted columns.
    shape : Shape, optional
        A number's shape. A term without one has only its parts.
    shrunk : bool
        Whether the parts share a penalty, and are not free.
    of_clusters : bool
        Whether the feature is one of whole clusters, such as a school's size.
    """

    name: Hashable
    parts: tuple[Part, ...]
    typical: Floats
    shares: Floats
    unknown: tuple[Code, ...] = ()
    shape: Shape | None = None
    shrunk: bool = False
    of_clusters: bool = False

    @classmethod
    def of_levels(cls, name: Hashable, values: Values, weights: Floats | None) -> "Term":
        """Return the term with a dummy for each level but the most frequent."""
        rows = values.tally(weights)
        levels = np.delete(rows.values, np.argmax(rows.weights)) if len(rows) else rows.values
        parts: tuple[Part, ...] = (*map(Dummy, levels.tolist()), *values.codes)
        return cls(name, parts, rows.values, rows.weights / rows.weights.sum(), values.unknown)

    @classmethod
    def of_deviations(cls, name: Hashable, values: Values, weights: Floats | None) -> "Term":
        """Return the term with a shrunk dummy for every level, like the random effects of a mixed model."""
        term = cls.of_levels(name, values, weights)
        parts: tuple[Part, ...] = (
            *map(Dummy, values.tally(weights).values.tolist()),
            *values.codes,
        )
        return replace(term, parts=parts, shrunk=True)

    @classmethod
    def of_line(cls, name: Hashable, values: Values, weights: Floats | None) -> "Term":
        """Return the term of a number in an ordinary regression."""
        rows = values.tally(weights)
        if len(rows) < 2:
            return cls.of_levels(name, values, weights)
        line = Line.plain(rows)
        typical = line.centre + line.scale * np.array([-1.0, 1.0])
        return cls(name, (line, *values.codes), typical, np.full(2, 0.5), values.unknown)

    @classmethod
    def of_shape(cls, name: Hashable, values: Values, weights: Floats, shape: Shape) -> "Term":
        """Return the term of a number whose curve may bend."""
        rows = values.tally(weights)
        if len(rows) < 2:
            return cls.of_levels(name, values, weights)
        typical, counts = rows.values, rows.weights
        if len(rows) > len(_QUANTILES):
            typical, repeats = np.unique(rows.quantiles(_QUANTILES), return_counts=True)
            counts = repeats.astype(float)
        heaps = [Dummy(heap) for heap in shape.heaps if heap in rows.values]
        parts: tuple[Part, ...] = (shape.line, *heaps, *values.codes)
        return cls(name, parts, typical, counts / counts.sum(), values.unknown, shape)

    @property
    def bends(self) -> Bends | None:
        return self.shape.bends if self.shape else None

    @property
    def as_given(self) -> Line | None:
        return self.shape.as_given if self.shape else None

    @cached_property
    def codes(self) -> list[Code]:
        return [part for part in self.parts if isinstance(part, Code)]

    @cached_property
    def width(self) -> int:
        return len(self.parts) + len(self.bends or ()) + (self.as_given is not None)

    @property
    def bend_columns(self) -> slice:
        return slice(len(self.parts), len(self.parts) + len(self.bends or ()))

    @cached_property
    def of_value(self) -> Bools:
        """Tell which columns depend on the value, as the indicators of codes do not."""
        indicators = [isinstance(part, Code) for part in self.parts]
        return ~np.pad(np.array(indicators, dtype=bool), (0, self.width - len(self.parts)))

    def with_parts(self, parts: Iterable[Part]) -> "Term":
        extended = tuple(dict.fromkeys([*self.parts, *parts]))
        return self if extended == self.parts else replace(self, parts=extended)

    def coarse(self, n_bends: int) -> "Term":
        """Return the term with only its smoothest bends."""
        if self.shape is None:
            return self
        bends = self.bends.smoothest(n_bends) if self.bends else None
        return replace(self, shape=replace(self.shape, bends=bends, as_given=None))

    def _uncentred(self, given: Floats) -> Floats:
        columns = np.empty((len(given), self.width), order="F")
        for position, part in enumerate(self.parts):
            columns[:, position] = part(given)
        if self.bends:
            self.bends(given, out=columns.T[self.bend_columns])
        if self.as_given:
            columns[:, -1] = self.as_given(given)
        return columns

    @cached_property
    def _means(self) -> Floats:
        return np.asarray(self.shares @ self._uncentred(self.typical) * self.of_value)

    def encode(self, given: Floats, out: Floats | None = None) -> Floats:
        """Return the columns of these values, as rows x the term's width."""
        columns = np.empty((len(given), self.width), order="F") if out is None else out
        for rows in chunks(len(given), ROWS_AT_A_TIME):
            uncentred = self._uncentred(given[rows])
            uncentred -= self._means
            columns[rows] = uncentred
        if self.codes:
            columns[np.ix_(holds(self.codes, given), self.of_value)] = 0
        return columns

    def encode_part(self, part: Part, given: Floats) -> Floats:
        """Return the column that a part of the value would have, whether or not the term has it."""
        column = part(given) - self.shares @ part(self.typical)
        return np.where(holds(self.codes, given), 0, column) if self.codes else column
