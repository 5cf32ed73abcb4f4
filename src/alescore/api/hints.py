"""Names for the types of the public functions' arguments."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

from alescore.base.checking import T

Names = Iterable[Hashable]  # one column's name will do, too
ByColumn = Mapping[Any, T]
Levels = Literal["nominal", "similarity"] | Iterable[object]
