"""The range and the edges of a numeric feature."""

import numpy as np

from alescore.ale.tally import Tally
from alescore.base.arrays import Floats

_FINE_DISTINCT = 10
_FINE_ROWS_PER_BIN = 5
_BEYOND_ROUNDING = 1 + 1e-9  # so that a tie falls the same way in any unit

# A stray row is judged against the fifth most extreme one, which in a small sample is no extreme.
_STRAY_RANK = 5
_LEAST_ROWS_FOR_STRAYS = 50

STRETCHED_END = 2.0  # times the width of all the inner bins together
_LEAST_BINS_FOR_TAILS = 5  # with fewer, the inner bins hold too few of the rows to judge by
_TAIL_SHARES = np.array([0.05, 0.025, 0.01])


def _has_few_values(tally: Tally, bins: int | str) -> bool:
    return len(tally) <= (bins + 1 if isinstance(bins, int) else _FINE_DISTINCT)


def _split_majority(tally: Tally) -> tuple[Floats, Tally]:
    """Return the value that holds over half the weight, if there is one, and the other values."""
    if tally.one_row_each and len(tally) > 1:
        return np.empty(0), tally
    top = int(np.argmax(tally.weights))
    if tally.weights[top] <= tally.weights.sum() * (0.5 + 1e-12):
        return np.empty(0), tally
    return tally.values[[top]], tally.where(np.arange(len(tally)) != top)


def trimmed_range(tally: Tally, trim: float) -> tuple[float, float]:
    """Return the ends that leave out this share of each tail, and keep at least two values.

    Where one value holds over half the weight, only the other values are trimmed.
    """
    if trim == 0 or len(tally) <= 2:
        return tally.values[0], tally.values[-1]
    majority, rest = _split_majority(tally)
    ends = np.concatenate([majority, rest.quantiles([trim, 1 - trim])])
    if ends.min() == ends.max():
        return tally.values[0], tally.values[-1]
    return ends.min(), ends.max()


def _end_without_strays(values: Floats, repeats: Floats, reach: float, rank: int) -> float:
    """Return the first of the `rank` most extreme rows that has so many rows within its reach."""
    ranks = np.arange(1, 2 * rank) / _BEYOND_ROUNDING
    outermost = repeats[: 4 * rank]
    if outermost.sum() < 2 * rank:  # they have little weight
        outermost = repeats
    extremes = values[np.searchsorted(np.cumsum(outermost), ranks)]
    extremes[0] = values[0]  # whatever its weight
    near = np.abs(extremes[:rank] - extremes[rank - 1 :]) <= reach * _BEYOND_ROUNDING
    near[-1] = True
    return float(extremes[np.argmax(near)])


def range_without_strays(tally: Tally) -> tuple[float, float]:
    """Return the extremes, without any stray rows among the four outermost at each end.

    A row is a stray if it lies more than an interquartile range beyond the fourth row inside it. It
    would stretch an end bin, and so put the other rows' mass at that bin's inner edge.
    """
    extremes = tally.values[0], tally.values[-1]
    if len(tally) <= 2:
        return extremes
    repeats = tally.repeats()
    if (tally.n_rows if tally.one_row_each else repeats.sum()) < _LEAST_ROWS_FOR_STRAYS:
        return extremes
    reach = float(np.ptp(_split_majority(tally)[1].quantiles([0.25, 0.75])))
    if _has_few_values(tally, "fine"):  # its ordinary gaps may be as wide as that
        reach = max(reach, _STRAY_RANK * np.diff(tally.values).min())
    low = _end_without_strays(tally.values, repeats, reach, _STRAY_RANK)
    high = _end_without_strays(tally.values[::-1], repeats[::-1], reach, _STRAY_RANK)
    return (low, high) if low < high else extremes


def range_to_show(tally: Tally, min_cell: int) -> tuple[float, float]:
    """Return the extremes, without an outlying value that could point to under `min_cell` people.

    A value may show if that many rows lie within an interquartile range of it. Weights do not count.
    """
    n_rows = tally.n_rows
    if min_cell < 2 or n_rows < 2 * min_cell:
        return tally.values[0], tally.values[-1]
    rows = Tally(tally.values, tally.counts, tally.counts)
    spread = rows if len(rows) <= 2 else _split_majority(rows)[1]
    with np.errstate(invalid="ignore"):
        reach = float(np.ptp(spread.quantiles([0.25, 0.75])))
        if 2 < len(rows) <= _FINE_DISTINCT:  # its ordinary gaps may be as wide as that
            reach = max(reach, min_cell * np.diff(rows.values).min())
        if n_rows < _LEAST_ROWS_FOR_STRAYS:  # and so may those of a small sample
            reach *= 3
        low = _end_without_strays(rows.values, rows.counts, reach, min_cell)
        high = _end_without_strays(rows.values[::-1], rows.counts[::-1], reach, min_cell)
    return low, high


def lay_edges(tally: Tally, bins: int | str) -> Floats:
    """Return the edges of quantile bins. They are observed values, but for the fine grid."""
    if _has_few_values(tally, bins):
        return tally.values
    if isinstance(bins, str):
        return _fine_edges(tally)
    majority, rest = _split_majority(tally)
    inner = rest.quantiles(np.arange(1, bins) / bins)
    return np.unique(np.concatenate([majority, rest.values[[0, -1]], inner]))


def with_tail_edges(edges: Floats, tally: Tally) -> Floats:
    """Return the edges, with more in an end bin that is far wider than all the inner ones."""
    if len(edges) <= _LEAST_BINS_FOR_TAILS:
        return edges
    widths = np.diff(edges)
    limit = STRETCHED_END * widths[1:-1].sum() * _BEYOND_ROUNDING
    more = [edges]
    if widths[0] > limit:
        more.append(_split_majority(tally)[1].quantiles(_TAIL_SHARES).clip(max=edges[1]))
    if widths[-1] > limit:
        more.append(_split_majority(tally)[1].quantiles(1 - _TAIL_SHARES).clip(min=edges[-2]))
    return np.unique(np.concatenate(more))


def bin_totals(edges: Floats, values: Floats, amounts: Floats) -> Floats:
    """Return the sums of the amounts in the bins (low, high]. Values are ascending and in range."""
    starts = np.concatenate([[0], np.searchsorted(values, edges[1:-1], "right")])
    filled = np.diff(starts, append=len(values)) > 0
    totals = np.zeros(len(starts))
    totals[filled] = np.add.reduceat(amounts, starts[filled])
    return totals


def _fine_edges(tally: Tally) -> Floats:
    """Return the paper's grid: by bisection, as many quantiles as leave five rows in every bin."""
    repeats = tally.repeats()
    low = 0
    high = round(repeats.sum())
    while low < high:
        middle = (low + high) // 2
        edges = np.unique(tally.interpolated_quantiles(max(middle, 2)))
        if (bin_totals(edges, tally.values, repeats) >= _FINE_ROWS_PER_BIN).all():
            low = middle + 1
        else:
            high = middle
    return np.unique(tally.interpolated_quantiles(max(low - 1, 2)))
