"""Columns that are functions of others. Strong correlation alone is none."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from alescore.ale.curves import mean_present
from alescore.base.arrays import Array, Bools, Floats, Ints
from alescore.data.table import Table

_SAMPLE_ROWS = 500
_LEAST_ROWS = 50
_GLANCE = 64
# Along x, y's ranks travel this share of what they would in a random order. A monotone function of
# 500 rows gives 0.006, a cubic 0.018, and a correlation of 0.999 about 0.03.
_SMOOTH = 0.02
_LEAST_CHANGES = 25  # expected between rows that tie on x, for "none" to be no accident
_UNEXPLAINED = 1e-4
_ROUNDED = 0.05  # the most variance that rounding can leave unexplained
_CLEAR_SLOPE = 6  # standard errors
_ROWS_FOR_A_COLUMN = 4
_FEW_VALUES = 10
_BY_CHANCE = 1e-5


class Tie(NamedTuple):
    """A column, and those that it follows. It is `redundant` if it clearly adds nothing to them."""

    column: int
    parents: tuple[int, ...]
    redundant: bool = False

    @property
    def members(self) -> frozenset[int]:
        return frozenset([self.column, *self.parents])


def _ranks(column: Floats) -> Array:
    _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
    twice = (2 * np.cumsum(counts) - counts)[inverse]
    return np.where(np.isnan(column), np.nan, twice).astype(np.float32)


def _travel(ranks: Array) -> Array:
    """Return how far the ranks move from each row to the next. It is 0 where either is missing."""
    moves = np.abs(ranks[1:] - ranks[:-1])
    return np.asarray(np.fmax(moves, 0, out=moves))


def _suspects(ranks: Array, width: int) -> Iterator[Bools]:
    """Yield, for each x, the columns that a glance at a few rows cannot clear."""
    few = ranks[:_GLANCE]
    chance = _travel(few).sum(axis=0)
    unclear = np.asarray(np.isnan(ranks).any(axis=0))
    distinct = 1 + np.count_nonzero(np.diff(np.sort(ranks[:, :width], axis=0), axis=0), axis=0)
    for x, order in enumerate(np.argsort(few[:, :width], axis=0, kind="stable").T):
        # Many values with some ties can name their rows' other values in any order.
        naming = _GLANCE // 8 < distinct[x] < len(ranks) - _LEAST_CHANGES
        yield unclear | unclear[x] | naming | (_travel(few[order]).sum(axis=0) <= chance / 2)


def _switched(matrix: Floats, y: int, x: int) -> Tie:
    """Return the tie of a column that follows x wherever it is not 0.

    If no other column says where that is, then it alone does, and it is not redundant.
    """
    is_on = np.abs(matrix[:, y]) > 0
    is_off = matrix[:, y] == 0
    for dummy, values in enumerate(matrix.T):
        levels = np.unique(values[is_on])
        if len(levels) != 1 or np.isnan(levels[0]):
            continue
        # Within that level, a product is 0 only where x is.
        if len(np.unique(matrix[is_off & (values == levels[0]), x])) <= 1:
            return Tie(y, (x, dummy), redundant=True)
    return Tie(y, (x,))


def _beyond_chance(x: Floats, y: Floats) -> bool:
    """Tell whether a y that follows the number x does so in more of its values than luck would explain.

    Twelve clusters have twelve values, whatever their rows. Their arms are bands of x once in 462 times.
    """
    known = ~np.isnan(y)
    _, first = np.unique(x[known], return_index=True)
    counts = np.unique(y[known][first], return_counts=True)[1]
    if len(counts) == len(first):  # each is a recoding of the other
        return True
    orders = gammaln(len(first) + 1) - gammaln(counts + 1).sum() - gammaln(len(counts) + 1)
    return bool(orders > -np.log(_BY_CHANCE))


def _of_one(matrix: Floats, has_levels: Bools) -> Iterator[Tie]:
    """Yield each column that is a function of one other, or of one other and a dummy, with those."""
    width = matrix.shape[1]
    # A product with a dummy is a function of its other factor, wherever it is not 0.
    zeroed = np.array(
        [
            j
            for j in np.flatnonzero((matrix == 0).mean(axis=0) > 0.1)
            if len(np.unique(matrix[:, j])) > 2
        ],
        int,
    )
    wider = np.hstack([matrix, np.where(matrix[:, zeroed] == 0, np.nan, matrix[:, zeroed])])
    every = np.column_stack([_ranks(c) for c in wider.T])
    owner = np.append(np.arange(width), zeroed)
    for x, suspects in enumerate(_suspects(every, width)):
        present = np.flatnonzero(~np.isnan(matrix[:, x]))
        ys = np.flatnonzero(suspects & (owner != x))
        if len(present) < _LEAST_ROWS or not len(ys):
            continue
        ranks = every[:, ys]
        order = present[np.argsort(matrix[present, x], kind="stable")]
        chance = _travel(ranks[present])
        moves = _travel(ranks[order])
        tied = np.diff(matrix[order, x]) == 0
        changes = np.count_nonzero(chance, axis=0)
        # A monotone function gives 3 / rows on average, and chance varies on few rows.
        n_values = 1 + np.count_nonzero(~tied)
        travel = moves.sum(axis=0)
        mean_move = chance.sum(axis=0) / len(present)
        found = travel < max(_SMOOTH * n_values, 4.5) * mean_move
        found &= changes >= _LEAST_CHANGES
        if tied.any():
            steady = ~moves[tied].any(axis=0)
            # A school's size names the school, and so its other features, without being their cause.
            extent = np.fmax.reduce(ranks[present]) - np.fmin.reduce(ranks[present])
            plain = has_levels[x] | (travel <= 2 * extent)
            # Two amounts that are 0 together agree in those rows, which says nothing of the others.
            elsewhere = (
                np.count_nonzero(tied) - np.unique(matrix[order, x], return_counts=True)[1].max()
            )
            informative = tied.mean() if n_values <= _FEW_VALUES else (elsewhere + 1) / len(tied)
            found = steady & (found | (plain & (changes * informative >= _LEAST_CHANGES)))
        # Rows that are not 0 may be those of one level, which says nothing of x.
        found &= (ys < width) | (moves.any(axis=0) & (tied.mean() < 0.99))
        if not has_levels[x]:
            found &= [
                not is_found or _beyond_chance(matrix[present, x], wider[present, y])
                for y, is_found in zip(ys, found, strict=True)
            ]
        everywhere = ys[found & (ys < width)].tolist()
        yield from (Tie(y, (x,), redundant=True) for y in everywhere)
        for y in owner[ys[found & (ys >= width)]].tolist():
            if y not in everywhere:
                yield _switched(matrix, y, x)


def _exact(columns: Floats) -> bool:
    """Tell whether the first column is a linear function of the other two, and needs both."""
    whole = columns[~np.isnan(columns).any(axis=1)]
    if len(whole) < _LEAST_ROWS:
        return False
    # A few odd rows of a nearly constant column can be fitted exactly by accident.
    if (whole != np.median(whole, axis=0)).sum(axis=0).min() < _LEAST_CHANGES / 2:
        return False
    correlation = np.asarray(np.corrcoef(whole.T))
    minors = 1 - correlation[np.triu_indices(3, 1)] ** 2
    return bool(
        minors.min() > _UNEXPLAINED and np.linalg.det(correlation) < _UNEXPLAINED * minors[2]
    )


def _of_two(matrix: Floats) -> Iterator[Tie]:
    """Yield, for each column, its closest partner, and then the one that adds most."""
    lacking = np.isnan(matrix)
    centred = np.where(lacking, 0, matrix - mean_present(matrix))
    unit = centred / np.sqrt((centred**2).sum(axis=0)).clip(min=1e-300)
    correlation = unit.T @ unit
    np.fill_diagonal(correlation, 0)
    each = np.arange(len(correlation))
    first = np.argmax(np.where(correlation**2 < 1 - _UNEXPLAINED, correlation**2, 0), axis=1)
    closest = correlation[each, first, None]
    gain = (correlation - closest * correlation[first]) ** 2 / (1 - correlation[first] ** 2).clip(
        1e-9
    )
    gain[each, each] = gain[each, first] = 0
    second = gain.argmax(axis=1)
    gaps = np.asarray(lacking.any(axis=0))
    explained = closest[:, 0] ** 2 + gain[each, second]
    # Filling in missing values hides part of an exact relation.
    enough = np.where(gaps | gaps[first] | gaps[second], 0.5, 1 - _UNEXPLAINED)
    for y in np.flatnonzero(explained > enough):
        if _exact(matrix[:, [y, first[y], second[y]]]):
            yield Tie(int(y), (int(first[y]), int(second[y])))


def _rounding_error(column: Floats) -> float:
    """Return half the unit to which a column is recorded. A count of few values is exact."""
    distinct = np.unique(column)
    return float(np.diff(distinct).min() / 2) if len(distinct) > _FEW_VALUES else 0.0


def _of_several(matrix: Floats) -> Iterator[Tie]:
    """Yield the columns that are sums of earlier ones but for rounding, such as the last share."""
    columns = np.flatnonzero(np.isnan(matrix).mean(axis=0) < 0.2)
    rows = matrix[:, columns]
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(columns) < 3 or len(rows) < max(_ROWS_FOR_A_COLUMN * len(columns), _LEAST_ROWS):
        return
    # A few odd rows of a nearly constant column can be fitted exactly by accident.
    varied = (rows != np.median(rows, axis=0)).sum(axis=0)
    columns = columns[varied >= _LEAST_CHANGES / 2]
    rows = rows[:, varied >= _LEAST_CHANGES / 2]
    scale = rows.std(axis=0)
    standard = (rows - rows.mean(axis=0)) / scale
    correlation = standard.T @ standard / len(rows)
    free: list[int] = []
    inverse = np.empty((0, 0))
    for j in range(len(columns)):
        slopes = inverse @ correlation[free, j]
        unexplained = 1 - correlation[free, j] @ slopes
        if unexplained < _ROUNDED:
            errors = np.sqrt(np.diag(inverse) * max(unexplained, 1e-12) / len(rows))
            parts = np.array(free)[np.abs(slopes) > _CLEAR_SLOPE * errors]
            weights = np.linalg.lstsq(standard[:, parts], standard[:, j])[0]
            residuals = standard[:, j] - standard[:, parts] @ weights
            roundings = [_rounding_error(rows[:, k]) / scale[k] for k in (*parts, j)]
            slack = np.append(np.abs(weights), 1) @ roundings
            if len(parts) > 1 and np.quantile(np.abs(residuals), 0.99) <= max(slack, 1e-5):
                yield Tie(int(columns[j]), tuple(columns[parts].tolist()))
                continue
        if unexplained > 1e-9:
            border = np.append(-slopes, 1)
            bordered = np.outer(border, border) / unexplained
            bordered[:-1, :-1] += inverse
            inverse = bordered
            free.append(j)


def functions(table: Table, shuffled: Ints) -> list[Tie]:
    """Return one tie for each set of columns in which one follows the others."""
    sample = np.column_stack([table.values(name, shuffled) for name in table.names])
    sample[np.isinf(sample)] = np.nan
    if len(sample) < _LEAST_ROWS or sample.shape[1] < 2:
        return []
    has_levels = np.array([table.column(name).levels is not None for name in table.names])
    every_number = np.where(has_levels, np.nan, sample)
    numbers = every_number[:_SAMPLE_ROWS]
    # Logarithms turn products and ratios into sums.
    logarithms = np.log(np.abs(np.where(numbers == 0, np.nan, numbers)))
    found = {tie.members: tie for tie in [*_of_two(logarithms), *_of_two(numbers)]}
    for tie in [*_of_one(sample[:_SAMPLE_ROWS], has_levels), *_of_several(every_number)]:
        found.setdefault(tie.members, tie)
    return list(found.values())
