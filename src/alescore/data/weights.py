"""Checks of the numbers that weight rows."""

import numpy as np

from alescore.base.arrays import Floats
from alescore.base.errors import AlescoreError


def checked_amounts(argument: str, amounts: object, n_rows: int) -> Floats:
    """Return a weight or an exposure for each row. They are finite, not negative, and not all 0."""
    try:
        values = np.array(amounts, dtype=float)
    except (TypeError, ValueError) as error:
        raise AlescoreError(f"`{argument}` must be numbers: {error}.") from error
    if values.shape != (n_rows,):
        raise AlescoreError(f"`{argument}` has shape {values.shape} for {n_rows} rows.")
    if bad := np.count_nonzero(~np.isfinite(values) | (values < 0)):
        raise AlescoreError(
            f"`{argument}` is missing, infinite or negative in {bad:,} rows. Drop those rows, or give them 0."
        )
    if not values.any():
        raise AlescoreError(f"`{argument}` is 0 in every row.")
    return values
