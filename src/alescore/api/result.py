"""What every result can do: a thin, immutable face on a record."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from alescore.api.contrast import Contrast
from alescore.api.drawing import drawn
from alescore.base.checking import names, one_of
from alescore.base.files import PathLike
from alescore.base.grid import Grid
from alescore.base.rows import rows_of
from alescore.output.display import DisplayTable, plain_table
from alescore.output.exports import write_tables
from alescore.output.selection import selections
from alescore.output.tables.manuscript import TABLES, manuscript_table
from alescore.results import saving
from alescore.results.frames import effects
from alescore.results.frames.ranking import family_ranking, feature_ranking
from alescore.results.frames.rows import published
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
# The tables that are exported as their frames are, with probabilities as probabilities.
_PLAIN_TABLES = (
    "importance",
    "estimates",
    "curves",
    "folds",
    "calibration",
    "comparators",
    "agreement",
    "surfaces",
    "special",
    "problems",
)


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """What every result can do. Tables are new pandas frames; columns and flags may be added."""

    _record: Record

    def __post_init__(self) -> None:
        freeze(self._record)

    def _shown(self, frame: pd.DataFrame) -> pd.DataFrame:
        return published(self._record, frame)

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
        return dict(json.loads(self._record.settings)) | made

    def importance(self) -> pd.DataFrame:
        """Return a row for each feature: the four metrics, where they are read, and the flags."""
        return self._shown(effects.importance(self._record))

    def ranking(self, by: Literal["feature", "family"] = "feature") -> pd.DataFrame:
        """Return the features in order of importance over all rows, with a range for each rank.

        Parameters
        ----------
        by : {"feature", "family"}
            Whether to rank the features, or their `families`.
        """
        rank = (
            family_ranking
            if one_of("by", by, ("feature", "family")) == "family"
            else feature_ranking
        )
        return published(self._record, rank(self._record)).drop(columns=self._unused_keys)

    @property
    def _unused_keys(self) -> list[str]:
        return []

    def curves(self) -> pd.DataFrame:
        """Return a row for each edge or level."""
        return self._shown(effects.curves(self._record))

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
        chosen = selections(
            self._record,
            metric=metric,
            features=names(features),
            model=model,
            group=group,
            outcome=outcome,
            measure=measure,
            partial_dependence=partial_dependence,
        )
        return drawn(chosen, kind or usual, ax)

    def report(self, path: PathLike, *, contrasts: Contrast | None = None) -> Path:
        """Write one HTML file that needs no network and holds no rows of data.

        Parameters
        ----------
        path : path
            The file to write.
        contrasts : Contrast, optional
            One of this result's, or several added together, to show as well.
        """
        from alescore.output.report.page import report

        return report(self._record, path, contrasts._contrasts if contrasts else ())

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

    def _display_tables(self, table: str | None, **chosen: Any) -> list[DisplayTable]:
        """Return the named table for each outcome. `chosen` are the arguments of `selections`."""
        plain = [name for name in _PLAIN_TABLES if hasattr(self, name)]
        if table is None or one_of("table", table, [*TABLES, *plain]) in TABLES:
            return [manuscript_table(one, table) for one in selections(self._record, **chosen)]
        unit = "a probability of 0.01 is one point" if self.scale == "probability" else ""
        title = f"{table.capitalize()}: {self.outcome}"
        frame = rows_of(
            getattr(self, table)(),
            feature=chosen.get("features"),
            model=chosen.get("model"),
            group=chosen.get("group"),
        )
        return [plain_table(frame, title, unit)]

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
