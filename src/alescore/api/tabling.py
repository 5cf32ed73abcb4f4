"""The tables and charts that results and their contrasts share."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypedDict, Unpack

import pandas as pd

from alescore.base.checking import names, one_of
from alescore.base.errors import AlescoreError, listing
from alescore.output.display import DisplayTable
from alescore.output.selection import Selection
from alescore.output.tables.manuscript import manuscript_tables
from alescore.results.estimands.contrasts import Endpoints
from alescore.results.estimands.metrics import METRICS
from alescore.results.frames.registry import TABLES, Choice, frame_if_any, frame_of
from alescore.results.frames.rows import published
from alescore.results.records import Record

__all__ = ["METRICS", "TABLES", "Choices", "Comparing", "Tabling"]


class Choices(TypedDict, total=False):
    """What every table takes. Without any of them it has all its rows."""

    model: str | Sequence[str] | None
    group: object
    metric: str | None
    features: Iterable[Hashable] | None
    outcome: object


class Tabling:
    _record: Record
    _contrasts: tuple[Endpoints, ...] = ()

    @property
    def _usual_table(self) -> str:
        return "estimates" if self._contrasts else "importance"

    def _choice(self, *, features: object = None, **chosen: Any) -> Choice:
        return Choice(features=names(features), contrasts=self._contrasts, **chosen)

    def _frame(self, name: str, choices: Choices, **arguments: object) -> pd.DataFrame:
        """Return a table as users get it. `arguments` are the choices that its method makes itself."""
        if refused := [
            key for key in choices if key in arguments or key not in Choices.__annotations__
        ]:
            raise AlescoreError(
                f"The table {name!r} has no choice of {listing(refused)}. Leave that out."
            )
        return published(
            self._record, frame_of(self._record, name, self._choice(**choices, **arguments))
        )

    def _display_tables(
        self, name: str | None, *, manuscript: bool, **chosen: Any
    ) -> list[DisplayTable]:
        """Return a table as people read it, for each outcome."""
        return manuscript_tables(self._record, name, self._choice(**chosen), manuscript=manuscript)

    def _folder_tables(self) -> dict[str, pd.DataFrame]:
        """Return those of the tables for an output folder that this result has."""
        wanted = (name for name, table in TABLES.items() if table.in_folder)
        return {
            name: self._frame(name, {})
            for name in wanted
            if frame_if_any(self._record, name) is not None
        }

    def table(
        self,
        name: str | None = None,
        *,
        measure: str | None = None,
        over: str | None = None,
        **choices: Unpack[Choices],
    ) -> pd.DataFrame:
        """Return any table by its name, which is the frame behind the output of that name.

        `model`, `group`, `metric`, `features` and `outcome` select rows, in this and every other table.
        For a table that compares two groups or models, that choice is the pair. `group="overall"` is
        all the groups together.

        Parameters
        ----------
        name : str, optional
            By default "importance"; of regions, "regions"; and of a contrast, "estimates".
        measure : str, optional
            The scale of the tables of a focus, and of the coefficients.
        over : str, optional
            As in `trend`.
        """
        return self._frame(name or self._usual_table, choices, measure=measure, over=over)


class Comparing(Tabling):
    """The ways to compare groups and models."""

    def overall(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return the estimates of all the groups together: their mean curve, weighted by their rows."""
        return self._frame("overall", choices)

    def change(self, a: object, b: object, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return group b minus group a. MUA is compared at one place, named in `at`.

        Parameters
        ----------
        a, b : value or tuple
            Two groups: a value of each `by` column.
        """
        return self._frame("change", choices, group=(a, b))

    def trend(self, over: str | None = None, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return the least-squares slope for each unit of `by`; for dates, each year.

        Parameters
        ----------
        over : str, optional
            With several `by` columns, the one that it runs over, within each value of the others.
        """
        return self._frame("trend", choices, over=over)

    def homogeneity(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return a test that all groups are the same, with I squared: their spread beyond noise."""
        return self._frame("homogeneity", choices)

    def decompose(self, a: object, b: object, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return the change from a to b in parts: total, relationship and population.

        Parameters
        ----------
        a, b : value or tuple
            Two groups.
        """
        return self._frame("decompose", choices, group=(a, b))

    def difference(self, a: str, b: str, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return model b minus model a, paired on the same rows, in each group.

        Parameters
        ----------
        a, b : str
            Two models' names.
        """
        return self._frame("difference", choices, model=(a, b))


def drawn(chosen: Sequence[Selection], kind: str, ax: Any) -> Any:
    """Return the Altair chart of each selection, or with `ax` that axis with the one selection in it."""
    from alescore.output import axes
    from alescore.output.charts.history import contrast
    from alescore.output.charts.kinds import KINDS, check_choices, for_each_outcome

    check_choices(kind, chosen[0])
    if ax is None:
        kinds = KINDS
        if chosen[0].contrasts:
            kinds = {"contrast": contrast, "forest": KINDS["forest"], "dose": KINDS["dose"]}
        return for_each_outcome(kinds[one_of("kind", kind, kinds)], chosen)
    if len(chosen) > 1:
        raise AlescoreError("An axis holds one outcome. Name its class in `outcome`.")
    return axes.draw(chosen[0], kind, ax)
