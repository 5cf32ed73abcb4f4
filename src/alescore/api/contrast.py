"""Effects between named values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Unpack

import pandas as pd

from alescore.api.tabling import Choices, Comparing, drawn
from alescore.base.errors import AlescoreError
from alescore.base.files import PathLike
from alescore.output.exports import write_tables
from alescore.output.selection import selections
from alescore.results.estimands.contrasts import Endpoints
from alescore.results.frames.rows import INTERVAL
from alescore.results.records import Record


@dataclass(frozen=True, repr=False, eq=False)
class Contrast(Comparing):
    """A feature's effect between two named values. Made by a result's `contrast`.

    Contrasts of one result add, with `+`, into one that holds them all.
    """

    _record: Record
    _contrasts: tuple[Endpoints, ...] = ()

    def __add__(self, other: "Contrast") -> "Contrast":
        if not isinstance(other, Contrast) or other._record is not self._record:
            raise AlescoreError("Only contrasts of one result can be added.")
        if other._contrasts[0].measure != self._contrasts[0].measure:
            raise AlescoreError("Only contrasts with the same `measure` can be added.")
        return Contrast(self._record, tuple(dict.fromkeys(self._contrasts + other._contrasts)))

    def estimates(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return the contrast in each group and model, with its interval and p-value."""
        return self._frame("estimates", choices)

    def subgroups(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return the contrast in each subgroup, with the p-value of each modifier's interaction."""
        return self._frame("subgroups", choices)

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
        chosen = selections(self._record, self._choice(model=model, group=group, outcome=outcome))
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
