"""Two classes that are no simple risk: an event that ends a follow-up, and the cases of matched sets."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from alescore.base.arrays import Bools, Floats
from alescore.base.errors import AlescoreError
from alescore.data.checks.findings import Finding
from alescore.data.checks.leaks import AuditedGroup
from alescore.data.table import Table

_DURATION = re.compile(
    r"time|fu_?(days|months|years)|follow|surviv|^dur(at.*)?$|^(days|weeks?|months|years|stop)$",
    re.I,
)
_EVENT = re.compile(
    r"status|event|death|died|dead|cens|delta|fail|relapse|recur|arrest|fustat", re.I
)
_LEAST_TIMES = 10
_LEAST_SETS = 15
_MOST_ROWS = 20_000


def _is_follow_up(name: str, target: str, times: Floats, positive: Bools) -> bool:
    """Tell whether a column looks like the time to the event, or else to the end of follow-up."""
    positive = positive[~np.isnan(times)]
    times = times[~np.isnan(times)]
    if len(np.unique(times)) < _LEAST_TIMES or times.min() < 0 or not 0 < positive.mean() < 1:
        return False
    # Most of those without the event reach the end of the study, and hardly anyone with it does.
    at_the_end = times == times.max()
    if at_the_end[~positive].mean() > 0.5 and at_the_end[positive].mean() < 0.05:
        return bool(at_the_end.sum() >= 2 * _LEAST_TIMES)
    # An event cuts follow-up short, so the two go together beyond chance.
    correlation = np.corrcoef(pd.Series(times).rank(), positive)[0, 1]
    statistic = correlation * np.sqrt(len(times))
    is_a_duration = bool(_DURATION.search(name)) and len(np.unique(times)) >= 2 * _LEAST_TIMES
    return is_a_duration and (abs(statistic) > 2 if _EVENT.search(target) else statistic < -5)


def follow_up_findings(
    table: Table, target: str, sample: AuditedGroup, *, named: Collection[str]
) -> Iterator[Finding]:
    """Yield the finding if a feature is the follow-up of a two-class target."""
    if sample.positive is None or sample.score is not None:
        return
    rows = slice(None, None, len(sample.rows) // _MOST_ROWS + 1)
    for name in table.names:
        if table.column(name).levels is None:
            times = table.values(name, sample.rows[rows])
            if _is_follow_up(name, target, times, sample.positive[rows]):
                message = (
                    f"looks like the time until {target!r} or the end of follow-up. As a feature it distorts "
                    f"every other effect. Pass follow_up={name!r} with a `horizon` (--follow-up, --horizon). "
                    "If it is known at the start, name it in `features`."
                )
                yield Finding(name, "follow-up", message, overruled=name in named)
                return


def matched_set_findings(
    table: Table, columns: Sequence[str], sample: AuditedGroup
) -> Iterator[Finding]:
    """Yield the finding if every value of a column has exactly one case, and some controls."""
    if sample.positive is None or not _LEAST_SETS <= sample.positive.sum() <= 0.5 * len(
        sample.rows
    ):
        return
    cases = sample.rows[sample.positive]
    controls = sample.rows[~sample.positive]
    for name in columns:
        try:
            of_cases = table.values(name, cases)
        except AlescoreError:  # a column that nobody uses may hold anything
            continue
        # One control settles it for most columns.
        if table.values(name, controls[:1])[0] not in of_cases or not pd.Series(of_cases).is_unique:
            continue
        of_controls = table.values(name, controls)
        if np.isin(of_controls, of_cases).all() and np.isin(of_cases, of_controls).mean() > 0.9:
            message = (
                "numbers sets with exactly one case each, as matching makes them. Their share of cases "
                "was chosen, so no risk can be estimated. Use a conditional logistic regression instead."
            )
            yield Finding(name, "matched-sets", message)
            return
