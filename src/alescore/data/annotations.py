"""What the reader and `prepare` say about a table. It travels in the frame's `attrs`.

pandas drops `attrs` in some operations, so nothing that a variance depends on is kept here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

import pandas as pd

_PREFIX = "alescore."


@dataclass(frozen=True)
class Annotations:
    """What is known of a table beyond its values.

    Attributes
    ----------
    labels : dict
        The variable labels of its file.
    codes : dict
        For each number, the values that its file labels as codes for missing.
    preparation : sentences
        What `prepare` did to it.
    cautions : sentences
        What `prepare` saw and a study no longer can.
    shares : dict
        For each column that was averaged to units, the shares that it became.
    filtered : bool
        Whether `prepare` left rows out without knowing the design.
    flow : pairs
        Each step of `prepare` that changed the rows, with the number that were left.
    expanded : bool
        Whether its rows come from a table of frequencies, so that those which agree are no copies.
    """

    labels: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, Sequence[float]] = field(default_factory=dict)
    preparation: Sequence[str] = ()
    cautions: Sequence[str] = ()
    shares: Mapping[str, Sequence[str]] = field(default_factory=dict)
    filtered: bool = False
    flow: Sequence[tuple[str, int]] = ()
    expanded: bool = False

    @classmethod
    def of(cls, data: object) -> "Annotations":
        """Return a table's annotations. Only a pandas frame has any."""
        attrs = data.attrs if isinstance(data, pd.DataFrame) else {}
        keys = {_PREFIX + one.name: one.name for one in fields(cls)}
        return cls(**{name: attrs[key] for key, name in keys.items() if key in attrs})

    def attach_to(self, frame: pd.DataFrame) -> None:
        frame.attrs |= {_PREFIX + name: value for name, value in vars(self).items() if value}
