"""What every result can do: a thin, immutable face on a record.

Views are imported late, so that numbers never wait for Altair.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from alescore.api.contrast import Contrast
from alescore.core.checking import one_of
from alescore.core.files import PathLike
from alescore.core.grid import Grid
from alescore.results import saving
from alescore.results.records import Record, freeze
from alescore.tables import effects
from alescore.tables.frames import published
from alescore.tables.ranking import family_ranking, feature_ranking

if TYPE_CHECKING:
    import altair as alt
    from rich.console import RenderableType

ChartKind = Literal[
    "importance",
    "curves",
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
        """What is explained, such as "P(grass = Legal)"."""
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
        metric: str = "mua",
        features: Iterable[str] | None = None,
        model: str | tuple[str, str] | None = None,
        group: object = None,
        measure: str | None = None,
        partial_dependence: bool = False,
    ) -> "alt.TopLevelMixin":
        """Return an Altair chart, which `.save` writes as SVG, PDF or PNG.

        Parameters
        ----------
        kind : str, optional
            importance (the default), curves, groups, history, families, heatmap, change,
            decompose, homogeneity, difference, comparators, interaction or calibration.
        metric : {"mua", "aua", "uas", "aabsa", "slope"}
            The number to draw.
        features : list, optional
            By default all, or for panels the six leading ones.
        model : str, optional
            Draw only this one. For difference, a pair.
        group : value, optional
            Draw only this one. For change and decompose, a pair.
        measure : str, optional
            For comparators: the top strip.
        partial_dependence : bool
            For curves: add it.
        """
        from alescore.views.charts.kinds import plot

        default = {"interaction": "interaction", "regions": "curves"}.get(
            self._record.kind, "importance"
        )
        chart: alt.TopLevelMixin = plot(
            self._record,
            kind or default,
            metric=metric,
            features=features,
            model=model,
            group=group,
            measure=measure,
            partial_dependence=partial_dependence,
        )
        return chart

    def report(self, path: PathLike, *, contrasts: Contrast | None = None) -> Path:
        """Write one HTML file that needs no network and holds no rows of data.

        Parameters
        ----------
        path : path
            The file to write.
        contrasts : Contrast, optional
            One of this result's, or several added together, to show as well.
        """
        from alescore.views.report.page import report

        return report(self._record, path, contrasts._contrasts if contrasts else ())

    def export(self, path: PathLike, *, metric: str = "mua", model: str | None = None) -> Path:
        """Write a table for a manuscript.

        Parameters
        ----------
        path : path
            Ending in .md, .tex, .xlsx or .csv.
        metric : {"mua", "aua", "uas", "aabsa", "slope"}
            The number in the cells.
        model : str, optional
            Write only this one.
        """
        from alescore.views.exports import export

        return export(self._record, path, metric, model)

    def save(self, path: PathLike) -> Path:
        """Write the result as JSON, for `alescore.load`.

        Parameters
        ----------
        path : path
            The file to write.
        """
        return saving.write(self._record, path)

    def __rich__(self) -> "RenderableType":
        from alescore.views import console

        return console.terminal(self._record)

    def __repr__(self) -> str:
        from alescore.views import console

        return console.text(self._record)

    def _repr_html_(self) -> str:
        from alescore.views import console

        return console.html(self._record)
