"""The ways to compare groups and models, which results and their contrasts share."""

import pandas as pd

from alescore.results.estimands.readings import Statistics, every_metric
from alescore.results.frames import across, paired
from alescore.results.frames.rows import published
from alescore.results.records import Record


class Comparing:
    _record: Record

    @property
    def _statistics(self) -> Statistics:
        return every_metric

    def change(self, a: object, b: object) -> pd.DataFrame:
        """Return group b minus group a. MUA is compared at one place, named in `at`.

        Parameters
        ----------
        a, b : value or tuple
            Two groups: a value of each `by` column.
        """
        return published(self._record, across.change(self._record, a, b, self._statistics))

    def trend(self, over: str | None = None) -> pd.DataFrame:
        """Return the least-squares slope for each unit of `by`; for dates, each year.

        Parameters
        ----------
        over : str, optional
            With several `by` columns, the one that it runs over, within each value of the others.
        """
        return published(self._record, across.trend(self._record, self._statistics, over))

    def homogeneity(self) -> pd.DataFrame:
        """Return a test that all groups are the same, with I squared: their spread beyond noise."""
        return published(self._record, across.homogeneity(self._record, self._statistics))

    def decompose(self, a: object, b: object) -> pd.DataFrame:
        """Return the change from a to b in parts: total, relationship and population.

        Parameters
        ----------
        a, b : value or tuple
            Two groups.
        """
        return published(self._record, paired.decompose(self._record, a, b, self._statistics))

    def difference(self, a: str, b: str) -> pd.DataFrame:
        """Return model b minus model a, paired on the same rows, in each group.

        Parameters
        ----------
        a, b : str
            Two models' names.
        """
        return published(self._record, paired.difference(self._record, a, b, self._statistics))
