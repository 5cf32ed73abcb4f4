"""The audit's checks of features that repeat what other features say."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from alescore.ale.tally import tally
from alescore.base.arrays import Floats, Ints
from alescore.data.checks.findings import Finding
from alescore.data.table import Table

_DUPLICATE_CORRELATION = 0.98
_MOST_ROWS = 20_000
_LEAST_ROWS = 500

_LEAST_PAIRS = 20
_WORK = 10**9  # the work grows with the features' square


def redundancies(table: Table, features: Sequence[str], rows: Ints) -> list[Finding]:
    most = int(np.clip(_WORK // (len(features) ** 2 + 1), _LEAST_ROWS, _MOST_ROWS))
    rows = rows[:: len(rows) // most + 1]
    return list(_near_duplicates(table, features, rows))


def _near_duplicates(table: Table, features: Sequence[str], rows: Ints) -> Iterator[Finding]:
    """Rank correlation for numbers and pairs of values; the same partition for other levels."""
    ranked: dict[str, Floats] = {}
    partitions: dict[bytes, str] = {}
    for name in features:
        values = table.values(name, rows)
        levels = table.column(name).levels
        if levels is None or len(levels) == 2:
            ranked[name] = pd.Series(values).rank().to_numpy()
        if levels is not None or len(tally(values)) <= 20:
            twin = partitions.setdefault(pd.factorize(values)[0].tobytes(), name)
            if twin != name and not (twin in ranked and name in ranked):
                yield Finding(name, "duplicate", f"is a recoding of {twin!r}. Keep one of them.")
    ranks = pd.DataFrame(ranked)
    if len(ranks) < _LEAST_PAIRS or len(ranked) < 2 or ranks.isna().any(axis=None):
        correlation = ranks.corr(min_periods=_LEAST_PAIRS).abs().to_numpy()
    else:  # many times faster than pandas, which looks for the rows that each pair shares
        with np.errstate(invalid="ignore", divide="ignore"):
            correlation = np.abs(np.corrcoef(ranks.to_numpy(), rowvar=False))
    order = list(ranked)
    for j, name in enumerate(order):
        earlier = np.nan_to_num(correlation[j, :j])
        if j and earlier.max() >= _DUPLICATE_CORRELATION:
            message = (
                f"nearly duplicates {order[int(earlier.argmax())]!r} (rank correlation "
                f"{earlier.max():.3f}), so a model may split one effect between them."
            )
            yield Finding(name, "duplicate", message)
