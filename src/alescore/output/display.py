"""The display table: rows of finished text, beside the numbers that the text was made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from alescore.base.checking import names
from alescore.base.flags import in_order
from alescore.base.text import as_text, short_number

# A row holds its keys (model, group, metric), its numbers in reading units, and its cells' text.
DisplayRow = dict[str, Any]
Choices = dict[str, str | None]  # the model, group and metric to show; None stands for all


@dataclass(frozen=True)
class DisplayColumn:
    """One column, which reads its cells from the rows.

    Attributes
    ----------
    text : str
        The field that holds a cell's text.
    numeric : bool
        Whether the cells are numbers, which are set flush right.
    data : dict
        For a spreadsheet, the fields that stand in place of the text, by their headings.
    decimals : str
        The field that says how many decimals a spreadsheet shows.
    in_data : bool
        Whether a spreadsheet has the column at all.
    leads : bool
        Whether it holds the table's main number, which a narrow screen shows first.
    """

    heading: str
    text: str
    numeric: bool = False
    data: Mapping[str, str] = field(default_factory=dict)
    decimals: str = ""
    in_data: bool = True
    leads: bool = False

    @property
    def fields(self) -> Mapping[str, str]:
        """Return the fields that a spreadsheet gets, by their headings."""
        return self.data or {self.heading: self.text} if self.in_data else {}


def number_column(heading: str, name: str) -> DisplayColumn:
    """Return the column of the number in the field `name`, whose text is in `name_text`."""
    return DisplayColumn(heading, f"{name}_text", numeric=True, data={heading: name})


@dataclass(frozen=True, kw_only=True)
class DisplayTable:
    """A table as people read it.

    Attributes
    ----------
    unit : str
        The unit of its estimates, such as "percentage points of P(y = 1)".
    follows : tuple of str
        The choices that select its rows: any of model, group and metric.
    """

    title: str
    columns: Sequence[DisplayColumn]
    rows: Sequence[DisplayRow]
    unit: str = ""
    follows: tuple[str, ...] = ()
    notes: Sequence[str] = ()

    def select(self, **chosen: str | None) -> "DisplayTable":
        """Return the rows of these choices. A row without a group belongs to every group."""
        keys = [key for key in self.follows if chosen.get(key)]
        rows = [row for row in self.rows if all(row[key] in (chosen[key], "") for key in keys)]
        return replace(self, rows=rows, follows=tuple(k for k in self.follows if k not in keys))

    @property
    def shown(self) -> list[DisplayColumn]:
        """Return the columns that have any text."""
        return [column for column in self.columns if any(row.get(column.text) for row in self.rows)]

    @property
    def texts(self) -> list[list[str]]:
        """Return the headings, and then each row's cells."""
        columns = self.shown
        cells = [[row.get(column.text, "") for column in columns] for row in self.rows]
        return [[column.heading for column in columns], *cells]

    @property
    def data_rows(self) -> list[DisplayRow]:
        """Return the rows of a spreadsheet, without those whose numbers it has in columns."""
        return [row for row in self.rows if row.get("in_data", True)]

    @property
    def flags(self) -> list[str]:
        return in_order(flag for row in self.rows for flag in row.get("flag_set", ()))

    @property
    def shown_unit(self) -> str:
        """Return the unit of the rows that are here, which a choice of metric may change."""
        return "; ".join(names(row["unit"] for row in self.rows if row.get("unit"))) or self.unit

    @property
    def caption(self) -> str:
        return f"{self.title} ({self.shown_unit})." if self.shown_unit else f"{self.title}."


def _plain_text(value: object) -> str:
    if pd.isna(value):
        return ""
    return short_number(value) if isinstance(value, float) else as_text(value)


def plain_table(frame: pd.DataFrame, title: str, unit: str = "") -> DisplayTable:
    """Return any of a result's frames as it is, without the columns that say nothing."""
    if (
        "label" in frame
        and "feature" in frame
        and frame["label"].tolist() == frame["feature"].tolist()
    ):
        frame = frame.drop(columns="label")
    if "imputed_share" in frame and not frame["imputed_share"].any():
        frame = frame.drop(columns="imputed_share")
    if "outcome" in frame and frame["outcome"].nunique() < 2:
        frame = frame.drop(columns="outcome")
    columns = [
        number_column(str(name), str(j))
        if dtype.kind in "iuf"
        else DisplayColumn(str(name), f"{j}_text")
        for j, (name, dtype) in enumerate(frame.dtypes.items())
    ]
    rows = []
    for values in frame.astype(object).itertuples(index=False):
        numbers = {str(j): value for j, value in enumerate(values)}
        rows.append(numbers | {f"{j}_text": _plain_text(value) for j, value in numbers.items()})
    return DisplayTable(title=title, columns=columns, rows=rows, unit=unit)
