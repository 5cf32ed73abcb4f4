"""What every result can do: a thin, immutable face on a record."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

import pandas as pd

from alescore.api.contrast import Contrast
from alescore.api.tabling import Choices, Tabling, drawn
from alescore.base.checking import names, one_of
from alescore.base.files import PathLike
from alescore.base.grid import Grid
from alescore.output.exports import write_tables
from alescore.output.selection import selections
from alescore.results import saving
from alescore.results.frames.registry import Choice
from alescore.results.records import Record, freeze

if TYPE_CHECKING:
    from rich.console import RenderableType

ChartKind = Literal[
    "importance",
    "ranking",
    "curves",
    "dose",
    "forest",
    "gap",
    "groups",
    "history",
    "families",
    "heatmap",
    "change",
    "comparators",
    "interaction",
    "calibration",
    "decompose",
    "difference",
    "homogeneity",
]


@dataclass(frozen=True, repr=False, eq=False)
class Result(Tabling):
    """What every result can do. Tables are new pandas frames; columns and flags may be added."""

    _record: Record

    def __post_init__(self) -> None:
        freeze(self._record)

    @property
    def grid(self) -> Grid:
        """Pass as `grid=` to put another model or study on the same ruler."""
        return self._record.grid

    @property
    def outcome(self) -> str:
        """Return what is explained, such as "P(grass = Legal)"."""
        return self._record.outcome.text

    @property
    def scale(self) -> str:
        """Return the scale of the effects: "probability", "log-odds", "prediction", "sd" or "score"."""
        return self._record.outcome.scale

    @property
    def notes(self) -> tuple[str, ...]:
        """Return what was decided or doubted on the way, including every warning."""
        return self._record.notes

    @property
    def settings(self) -> dict[str, Any]:
        """Return the options, with the libraries' `versions` and the `data_hash`."""
        made = {"versions": dict(self._record.versions), "data_hash": self._record.data_hash}
        return copy.deepcopy(self._record.settings) | made

    def importance(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return a row for each feature: the four metrics, where they are read, and the flags."""
        return self._frame("importance", choices)

    def ranking(
        self, by: Literal["feature", "family"] = "feature", **choices: Unpack[Choices]
    ) -> pd.DataFrame:
        """Return the features in order of importance over all rows, with a range for each rank.

        Parameters
        ----------
        by : {"feature", "family"}
            Whether to rank the features, or their `families`.
        """
        by_family = one_of("by", by, ("feature", "family")) == "family"
        return self._frame("families" if by_family else "ranking", choices)

    def curves(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return a row for each edge or level."""
        return self._frame("curves", choices)

    def plot(
        self,
        kind: ChartKind | None = None,
        *,
        metric: str | None = None,
        features: Iterable[str] | None = None,
        model: str | Sequence[str] | None = None,
        group: object = None,
        outcome: object = None,
        measure: str | None = None,
        partial_dependence: bool = False,
        ax: Any = None,
    ) -> Any:
        """Return an Altair chart, which `.save` writes as SVG, PDF or PNG.

        Parameters
        ----------
        kind : str, optional
            importance (the default), ranking, curves, dose, forest, gap, groups, history, families,
            heatmap, change, decompose, homogeneity, difference, comparators, interaction or calibration.
        metric : {"mua", "aua", "uas", "aabsa", "slope", "ratio"}, optional
            The number to draw. By default it is MUA, or for a count the ratio.
        features : list, optional
            By default all, or for panels the six leading ones.
        model : str or list, optional
            The models to draw. By default the debiased estimate stands alone. For difference, a pair.
        group : value, optional
            Draw only this one. For change, decompose and gap, a pair.
        outcome : label, optional
            With `pos_label="all"`, draw only this class.
        measure : str, optional
            For dose and forest: "difference", "ratio" or "odds-ratio". For comparators: the top strip.
        partial_dependence : bool
            For curves: add it.
        ax : matplotlib.axes.Axes, optional
            Draw importance, dose or one feature's curves there, and return it in place of a chart.
        """
        usual = {"interaction": "interaction", "regions": "curves"}.get(
            self._record.kind, "importance"
        )
        choice = self._choice(
            metric=metric,
            features=features,
            model=model,
            group=group,
            outcome=outcome,
            measure=measure,
        )
        chosen = selections(self._record, choice, partial_dependence=partial_dependence)
        return drawn(chosen, kind or usual, ax)

    def report(
        self,
        path: PathLike,
        *,
        contrasts: Contrast | None = None,
        group: object = None,
        measure: str | None = None,
    ) -> Path:
        """Write the findings, with their tables, figures and methods. They hold no rows of data.

        Parameters
        ----------
        path : path
            Ending in .html, for one page that needs no network; or in .docx, for a Word document.
        contrasts : Contrast, optional
            One of this result's, or several added together, to show as well.
        group : pair, optional
            The two groups of a gap or a change. By default they are the first and the last.
        measure : str, optional
            The scale of the tables and charts of a focus.
        """
        from alescore.output.report import write_report

        named = contrasts._contrasts if contrasts else ()
        return write_report(
            self._record, path, Choice(contrasts=named, group=group, measure=measure)
        )

    def export(
        self,
        path: PathLike,
        *,
        table: str | None = None,
        metric: str | None = None,
        features: Iterable[str] | None = None,
        model: str | tuple[str, str] | None = None,
        group: object = None,
        outcome: object = None,
        measure: str | None = None,
        over: str | None = None,
    ) -> Path:
        """Write a table for a manuscript.

        Parameters
        ----------
        path : path
            Ending in .docx, .md, .tex, .xlsx or .csv.
        table : str, optional
            By default the effects, or in a focused study the focus. Otherwise the name of any table,
            such as "trend", "change", "ranking", "subgroups", "coefficients" or "gap".
        metric, features, model, group, outcome, measure
            As in `plot`.
        over : str, optional
            As in `trend`.
        """
        tables = self._display_tables(
            table,
            manuscript=True,
            metric=metric,
            features=names(features),
            model=model,
            group=group,
            outcome=outcome,
            measure=measure,
            over=over,
        )
        return write_tables(tables, path)

    def save(self, path: PathLike) -> Path:
        """Write the result as JSON, for `alescore.load`.

        Parameters
        ----------
        path : path
            The file to write.
        """
        return saving.write(self._record, path)

    def __rich__(self) -> "RenderableType":
        from alescore.output import console

        return console.terminal(self._record)

    def __repr__(self) -> str:
        from alescore.output import console

        return console.text(self._record)

    def _repr_html_(self) -> str:
        from alescore.output import console

        return console.html(self._record)
