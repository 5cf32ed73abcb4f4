"""One feature's effect between two named values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from alescore.results import across
from alescore.results.readings import Between
from alescore.results.records import Record
from alescore.results.summary import published
from alescore.results.tables import INTERVAL

if TYPE_CHECKING:
    import altair as alt


@dataclass(frozen=True, repr=False, eq=False)
class Contrast:
    """One feature's effect between two named values. Made by a result's `contrast`."""

    _record: Record
    _between: Between

    def estimates(self) -> pd.DataFrame:
        """The contrast in each group and model, with its interval."""
        return published(self._record, across.contrast_estimates(self._record, self._between))

    def change(self, a: object, b: object) -> pd.DataFrame:
        """The contrast in group b minus that in group a.

        Parameters
        ----------
        a, b : value
            Two values of `by`.
        """
        return published(self._record, across.change(self._record, a, b, self._between))

    def trend(self) -> pd.DataFrame:
        """The contrast's slope for each unit of `by`."""
        return published(self._record, across.trend(self._record, self._between))

    def plot(self) -> "alt.TopLevelMixin":
        """The contrast over the groups."""
        from alescore.views.charts.contrast import contrast

        chart: alt.TopLevelMixin = contrast(self._record, self._between)
        return chart

    def __repr__(self) -> str:
        shown = self.estimates()[["group", "model", *INTERVAL.split(), "flags"]]
        return f"{self._between.feature}: {self._between.text}, in {self._record.outcome.text}\n{shown}"
