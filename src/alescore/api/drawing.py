"""From a kind of chart to the chart. Altair is imported late, so that numbers never wait for it."""

from collections.abc import Sequence
from typing import Any

from alescore.base.checking import one_of
from alescore.base.errors import AlescoreError
from alescore.output.selection import Selection


def drawn(chosen: Sequence[Selection], kind: str, ax: Any) -> Any:
    """Return the Altair chart of each selection, or with `ax` that axis with the one selection in it."""
    from alescore.output import axes
    from alescore.output.charts.contrast import contrast
    from alescore.output.charts.kinds import KINDS, check_choices, for_each_outcome

    check_choices(kind, chosen[0])
    if ax is None:
        kinds = KINDS
        if chosen[0].contrasts:
            kinds = {"contrast": contrast, "forest": KINDS["forest"], "dose": KINDS["dose"]}
        return for_each_outcome(kinds[one_of("kind", kind, kinds)], chosen)
    if len(chosen) > 1:
        raise AlescoreError("An axis holds one outcome. Name its class in `outcome`.")
    return axes.draw(chosen[0], kind, ax)
