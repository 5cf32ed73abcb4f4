"""The uncertainty of a risk or a rate that has had no events."""

import math

_TAIL = 0.025
_CRITICAL = 1.96


def error_without_events(one_event: float, *, rate: bool) -> float:
    """Return the standard error with which half an event's 95% interval reaches the exact upper limit.

    `one_event` is what an event would add to the mean. The limit is Clopper and Pearson's for a risk,
    and Garwood's for a rate. Wald's own error would be 0.
    """
    limit = -math.log(_TAIL) * one_event if rate else 1 - _TAIL**one_event
    return (limit - one_event / 2) / _CRITICAL
