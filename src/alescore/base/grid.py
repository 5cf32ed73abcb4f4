"""The ruler on which effects are measured."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from alescore.base.text import short_number

Kind = Literal["numeric", "binary", "ordinal", "nominal"]


@dataclass(frozen=True)
class Axis:
    """The points at which one feature's curve is known. A `Grid` holds one for each feature.

    Attributes
    ----------
    feature : str
        The feature's name.
    kind : {"numeric", "binary", "ordinal", "nominal"}
        A numeric feature has `edges`, and any other has `levels`.
    reference : int
        The position of the point where the curve is 0.
    at : float or None
        Where UAS is read: a value, or the position of a level.
    """

    feature: str
    kind: Kind
    edges: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()
    reference: int = 0
    at: float | None = None
    chained: bool = True  # steps join neighbours; otherwise each leaves from the reference

    @property
    def numeric(self) -> bool:
        return self.kind == "numeric"

    @property
    def size(self) -> int:
        return len(self.edges) + len(self.levels)

    def point_text(self, position: int) -> str:
        """Return an edge or a level, for reading.

        Parameters
        ----------
        position : int
            Counted from 0.
        """
        return short_number(self.edges[position]) if self.numeric else self.levels[position]

    @property
    def at_text(self) -> str | None:
        if self.at is None:
            return None
        return short_number(self.at) if self.numeric else self.levels[int(self.at)]


@dataclass(frozen=True, repr=False)
class Grid(Mapping[str, Axis]):
    """Each feature's `Axis`, by name. Pass a result's grid as `grid=` to measure on the same ruler.

    Examples
    --------
    >>> import alescore, numpy as np
    >>> X = np.arange(101.0)[:, None]
    >>> alescore.explain(lambda X: X[:, 0] / 100, X, bins=2).grid["x0"].edges
    (0.0, 50.0, 100.0)
    """

    axes: tuple[Axis, ...] = ()

    def __getitem__(self, feature: str) -> Axis:
        for axis in self.axes:
            if axis.feature == feature:
                return axis
        raise KeyError(feature)

    def __iter__(self) -> Iterator[str]:
        return (axis.feature for axis in self.axes)

    def __len__(self) -> int:
        return len(self.axes)

    def __repr__(self) -> str:
        return f"Grid({', '.join(map(repr, self))})"
