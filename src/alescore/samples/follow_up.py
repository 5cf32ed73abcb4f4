"""Each row's time until the event, cut at the horizon."""

import numpy as np

from alescore.base.arrays import Bools, Floats
from alescore.base.design import Design
from alescore.base.errors import AlescoreError
from alescore.base.options import Options
from alescore.base.text import short_number
from alescore.data.table import Table


def check_follow_up(design: Design, options: Options) -> None:
    """Refuse the options that a time to an event cannot go with."""
    if design.follow_up is None:
        if design.horizon is not None:
            raise AlescoreError("`horizon` needs `follow_up`: the column of each row's time.")
        return
    if design.horizon is None:
        raise AlescoreError(
            "`follow_up` needs a `horizon` (--horizon): the time at which risks are read."
        )
    given = {
        "models": design.models is not None,
        "debias": design.debias is False,
        "exposure": design.exposure is not None,
        "top_fraction": design.top_fraction is not None,
        "population": design.population is not None,
        "target_type": design.target_type == "number",
        "scale": options.scale != "response",
        "comparators`, `interactions` or `sensitivity": options.has_extras,
    }
    for argument in (argument for argument, is_given in given.items() if is_given):
        raise AlescoreError(
            f"`follow_up` cannot go with `{argument}`. It fits the debiased estimate and `cox`, to the "
            "chance of the event by the horizon."
        )


def times_of(table: Table, design: Design, usable: Bools) -> Floats:
    """Return the follow-up of every row, which in those that are `usable` must be a time."""
    assert design.follow_up is not None and design.horizon is not None
    times = table.numbers(design.follow_up, "`follow_up`")
    known = times[usable & ~np.isnan(times)]
    if not len(known) or known.min() < 0 or np.isinf(known).any():
        raise AlescoreError(
            f"The follow-up in {design.follow_up!r} must be finite times of 0 or more."
        )
    if known.max() < design.horizon:
        raise AlescoreError(
            f"Nobody is followed until the `horizon` of {short_number(design.horizon)}, so no risk can be "
            f"read there. Choose an earlier one, in the units of {design.follow_up!r}."
        )
    return times


def horizon_text(design: Design) -> str | None:
    """Return when the risks are read, as words such as "within 5 years"."""
    if design.follow_up is None or design.horizon is None:
        return None
    if design.follow_up.lower() in ("days", "weeks", "months", "years"):
        return f"within {short_number(design.horizon)} {design.follow_up.lower()}"
    return f"by {design.follow_up} {short_number(design.horizon)}"
