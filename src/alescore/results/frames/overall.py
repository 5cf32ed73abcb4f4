"""The tables of all the groups together."""

from collections.abc import Sequence

import pandas as pd

from alescore.base.errors import AlescoreError
from alescore.results.estimands.contrasts import Endpoints
from alescore.results.estimands.overall import overall_record
from alescore.results.frames.effects import estimates
from alescore.results.frames.registry import registered
from alescore.results.records import Record


def together(record: Record) -> Record | None:
    """Return the record of all the groups together, if this result has groups that make a whole."""
    if len(record.groups) < 2 or record.kind not in ("study", "explanation"):
        return None
    return overall_record(record)


@registered("overall", "All the groups together", uses=("contrasts",), in_folder=True)
def overall(record: Record, contrasts: Sequence[Endpoints] = ()) -> pd.DataFrame:
    """Return the estimates of the groups' mean curve."""
    if (whole := together(record)) is None:
        raise AlescoreError(
            "This result has no groups to put together. Use `estimates`, or pass `by`."
        )
    return estimates(whole, contrasts).drop(columns="group")
