"""Tables that a run computes from its rows, and that a record stores by name."""

from dataclasses import dataclass

import pandas as pd

from alescore.base.arrays import Floats


@dataclass(frozen=True)
class StoredColumn:
    """A column of numbers, or else of texts."""

    name: str
    numbers: Floats | None = None
    texts: tuple[str | None, ...] = ()


@dataclass(frozen=True)
class StoredTable:
    """A new one needs no new saved format."""

    name: str
    columns: tuple[StoredColumn, ...]

    @classmethod
    def of(cls, name: str, frame: pd.DataFrame) -> "StoredTable":
        columns = []
        for heading, values in frame.items():
            if values.dtype.kind in "fi":
                columns.append(StoredColumn(str(heading), numbers=values.to_numpy(copy=True)))
            else:
                texts = tuple(None if pd.isna(value) else str(value) for value in values)
                columns.append(StoredColumn(str(heading), texts=texts))
        return cls(name, tuple(columns))

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                column.name: pd.Series(column.texts, dtype=object)
                if column.numbers is None
                else column.numbers
                for column in self.columns
            }
        )
