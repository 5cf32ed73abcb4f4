"""Effects between named values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from alescore.api.comparing import Comparing
from alescore.api.drawing import drawn
from alescore.base.checking import one_of
from alescore.base.errors import AlescoreError
from alescore.base.files import PathLike
from alescore.output.display import DisplayTable
from alescore.output.exports import write_tables
from alescore.output.selection import selections
from alescore.output.tables.manuscript import manuscript_table
from alescore.results.estimands.contrasts import Endpoints, all_of
from alescore.results.estimands.readings import Statistics
from alescore.results.frames.contrasts import contrast_estimates, subgroups
from alescore.results.frames.rows import INTERVAL, published
from alescore.results.records import Record

_TABLES = (
    "effects",
    "focus",
    "subgroups",
    "change",
    "trend",
    "homogeneity",
    "decompose",
    "difference",
)


@dataclass(frozen=True, repr=False, eq=False)
class Contrast(Comparing):
    """A feature's effect between two named values. Made by a result's `contrast`.

    Contrasts of one result add, with `+`, into one that holds them all.
    """

    _record: Record
    _contrasts: tuple[Endpoints, ...]

    @property
    def _statistics(self) -> Statistics:
        return all_of(self._contrasts)

    def __add__(self, other: "Contrast") -> "Contrast":
        if not isinstance(other, Contrast) or other._record is not self._record:
            raise AlescoreError("Only contrasts of one result can be added.")
        if other._contrasts[0].measure != self._contrasts[0].measure:
            raise AlescoreError("Only contrasts with the same `measure` can be added.")
        return Contrast(self._record, tuple(dict.fromkeys(self._contrasts + other._contrasts)))

    def estimates(self) -> pd.DataFrame:
        """Return the contrast in each group and model, with its interval and p-value."""
        return published(self._record, contrast_estimates(self._record, self._contrasts))

    def subgroups(self) -> pd.DataFrame:
        """Return the contrast in each subgroup, with the p-value of each modifier's interaction."""
        return published(self._record, subgroups(self._record, self._contrasts))

    def plot(
        self,
        kind: Literal["contrast", "forest", "dose"] = "contrast",
        *,
        model: str | None = None,
        group: object = None,
        outcome: object = None,
    ) -> Any:
        """Return an Altair chart.

        Parameters
        ----------
        kind : {"contrast", "forest", "dose"}
            The contrast over the groups, in each subgroup, or from its start to every value.
        model, group, outcome
            As in a result's `plot`.
        """
        chosen = selections(
            self._record, contrasts=self._contrasts, model=model, group=group, outcome=outcome
        )
        return drawn(chosen, kind, None)

    def export(
        self,
        path: PathLike,
        *,
        table: str | None = None,
        model: str | tuple[str, str] | None = None,
        group: object = None,
        outcome: object = None,
        over: str | None = None,
    ) -> Path:
        """Write a table for a manuscript, with intervals and p-values.

        Parameters
        ----------
        path : path
            Ending in .docx, .md, .tex, .xlsx or .csv.
        table : str, optional
            By default the contrasts. Or "subgroups", "change", "trend", "homogeneity", "decompose"
            or "difference".
        model, group, outcome, over
            As in a result's `export`.
        """
        tables = self._display_tables(
            table, manuscript=True, model=model, group=group, outcome=outcome, over=over
        )
        return write_tables(tables, path)

    def _display_tables(self, table: str | None, **chosen: Any) -> list[DisplayTable]:
        """Return the named table for each outcome. `chosen` are the arguments of `selections`."""
        name = table and one_of("table", table, _TABLES)
        outcomes = selections(self._record, contrasts=self._contrasts, **chosen)
        return [manuscript_table(selection, name) for selection in outcomes]

    def __repr__(self) -> str:
        columns = (
            ["group", "model", "adjustment"] if self._record.adjustments else ["group", "model"]
        )
        if len(self._contrasts) > 1:
            columns.append("at")
        shown = self.estimates()[[*columns, *INTERVAL.split(), "p_value", "flags"]]
        named = "; ".join(f"{between.feature}: {between.text}" for between in self._contrasts)
        return (
            f"{named}, as the {self._contrasts[0].measure} in {self._record.outcome.text}\n{shown}"
        )
