"""Effects between named values."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from alescore.api.comparing import Comparing
from alescore.core.errors import AlescoreError
from alescore.core.files import PathLike
from alescore.estimands.contrasts import Endpoints, all_of
from alescore.estimands.readings import Statistics
from alescore.results.records import Record
from alescore.tables.contrasts import contrast_estimates, subgroups
from alescore.tables.frames import INTERVAL, published

if TYPE_CHECKING:
    import altair as alt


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
        return Contrast(self._record, tuple(dict.fromkeys(self._contrasts + other._contrasts)))

    def estimates(self) -> pd.DataFrame:
        """Return the contrast in each group and model, with its interval and p-value."""
        return published(self._record, contrast_estimates(self._record, self._contrasts))

    def subgroups(self) -> pd.DataFrame:
        """Return the contrast in each subgroup, with the p-value of each modifier's interaction."""
        return published(self._record, subgroups(self._record, self._contrasts))

    def plot(self) -> "alt.TopLevelMixin":
        """Return the contrast over the groups."""
        from alescore.views.charts.contrast import contrast

        chart: alt.TopLevelMixin = contrast(self._record, self._contrasts)
        return chart

    def export(self, path: PathLike, *, model: str | None = None) -> Path:
        """Write a table for a manuscript, with intervals and p-values.

        Parameters
        ----------
        path : path
            Ending in .md, .tex, .xlsx or .csv.
        model : str, optional
            Write only this one.
        """
        from alescore.views.exports import export

        return export(self._record, path, self._contrasts, model)

    def __repr__(self) -> str:
        columns = ["group", "model", "at"][: 2 + (len(self._contrasts) > 1)]
        shown = self.estimates()[[*columns, *INTERVAL.split(), "p_value", "flags"]]
        named = "; ".join(f"{between.feature}: {between.text}" for between in self._contrasts)
        return f"{named}, in {self._record.outcome.text}\n{shown}"
