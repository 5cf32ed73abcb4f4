"""Every check, with what a study does about its findings.

A check **mends** a fault where the safe reading is clear, **refuses** where it is not, and only
**informs** where the result is right either way. What the caller names explicitly wins.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from alescore.base.errors import AlescoreError

Action = Literal["mend", "refuse", "inform"]


class Check(NamedTuple):
    """What follows from a finding. One that `leads` is a warning, and opens the answer."""

    action: Action
    leads: bool = False


CHECKS = {
    # Columns that are no features.
    "id": Check("mend"),
    "date": Check("mend"),
    "text": Check("mend"),
    "plausible-values": Check("mend"),
    "spare-weights": Check("mend"),
    "function": Check("mend"),
    "nested": Check("mend"),
    "follow-up": Check("refuse", leads=True),
    "leak": Check("refuse", leads=True),
    # The design.
    "survey-design": Check("refuse", leads=True),
    "replicate-weights": Check("refuse", leads=True),
    "imputations": Check("refuse", leads=True),
    "one-plausible-value": Check("inform", leads=True),
    "matched-sets": Check("refuse", leads=True),
    # Rows that are not independent.
    "panel": Check("mend", leads=True),
    "repeated-id": Check("mend", leads=True),
    "copied-rows": Check("mend", leads=True),
    "time-series": Check("mend", leads=True),
    "several-ids": Check("refuse", leads=True),
    "short-series": Check("refuse", leads=True),
    # Values.
    "missing-code": Check("mend", leads=True),
    "mistyped": Check("mend", leads=True),
    "code-or-value": Check("refuse", leads=True),
    "target-mistyped": Check("refuse", leads=True),
    "target-code": Check("refuse", leads=True),
    "infinity": Check("refuse"),
    "small-cells": Check("mend"),
    "outlier": Check("inform"),
    "codes": Check("inform"),
    "rare-levels": Check("inform"),
    "mostly-missing": Check("inform"),
    # Columns that go together. Effects that a link makes meaningless are withheld.
    "not-applicable": Check("mend"),
    "linked": Check("mend"),
    "collinear": Check("mend"),
    "duplicate": Check("inform"),
    # Between groups. Each group's own numbers are right, and they are compared on what they share.
    "scale-differs": Check("inform", leads=True),
    "absent-in-groups": Check("inform"),
    "levels-differ": Check("inform"),
}


@dataclass(frozen=True)
class Finding:
    """What one check found in one column.

    Attributes
    ----------
    message : str
        It follows the column's name. Its first sentence is the diagnosis.
    overruled : bool
        The caller's own choice stands, so the finding only informs.
    """

    column: str
    check: str
    message: str
    overruled: bool = False

    @property
    def action(self) -> Action:
        return "inform" if self.overruled else CHECKS[self.check].action

    @property
    def leads(self) -> bool:
        return CHECKS[self.check].leads

    @property
    def warns(self) -> bool:
        """Tell whether the caller must hear of it at once, and not only in the notes."""
        return self.leads or self.check in ("id", "date", "text")

    @property
    def text(self) -> str:
        return f"{self.column!r} {self.message}"

    @property
    def diagnosis(self) -> str:
        """Return the text without its remedy, which the reader of a report cannot apply."""
        return f"{self.column!r} " + re.split(r"(?<=[.?]) (?=[A-Z])", self.message)[0]


def refuse_if_needed(findings: Iterable[Finding]) -> None:
    """Raise one error for all the findings that a study cannot go on with."""
    refusals = [finding.text for finding in findings if finding.action == "refuse"]
    if refusals:
        raise AlescoreError(" ".join(refusals[:6]))
