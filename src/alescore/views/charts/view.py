"""A result's rows, and what the caller chose to see of them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from alescore.core.errors import AlescoreError
from alescore.results import across
from alescore.results.records import AVERAGE, Record
from alescore.views.rows import Rows, ranked

_PANELS = 6


@dataclass(frozen=True)
class View:
    """A result's rows, and what the caller chose to see of them."""

    rows: Rows
    metric: str = "mua"
    features: tuple[str, ...] = ()
    model: str | None = None
    group: Any = None
    measure: str | None = None
    partial_dependence: bool = False

    @property
    def record(self) -> Record:
        return self.rows.record

    @property
    def models(self) -> list[str]:
        return [self.model] if self.model else self.record.models

    @property
    def overlaid(self) -> list[str]:
        """Where lines overlap, the average would only crowd the models that it is made of."""
        return [model for model in self.models if model != AVERAGE] or self.models

    @property
    def one_model(self) -> str:
        """Where a chart has room for one: the average, as in the paper."""
        return self.model or (AVERAGE if AVERAGE in self.models else self.models[0])

    @property
    def one_group(self) -> str:
        if self.group is not None:
            return across.find_group(self.record, self.group).text
        return self.rows.groups[-1] if self.rows.groups else ""

    def select(
        self, frame: pd.DataFrame, *, model: str | None = None, group: str | None = None
    ) -> pd.DataFrame:
        keep = frame["model"].isin([model] if model else self.models)
        if group:
            keep &= frame["group"].isin([group, ""])
        if self.features and "feature" in frame:
            keep &= frame["feature"].isin(self.features)
        return frame[keep]

    def leading(self, frame: pd.DataFrame) -> list[str]:
        return list(self.features) or ranked(frame.dropna(subset="estimate"), "feature")[:_PANELS]

    def caption(self, *parts: str, model: str | None = None, group: str = "") -> str:
        where = [f"{self.rows.by} {group}"] * bool(group) + [f"model {model}"] * bool(model)
        return "; ".join([*where, *filter(None, parts)])

    @property
    def intervals(self) -> str:
        return f"{self.rows.level} intervals" if self.rows.has_intervals else ""

    @property
    def title(self) -> list[str]:
        return self.rows.axis_title(self.metric.upper())

    def need_groups(self) -> None:
        if len(self.rows.groups) < 2:
            raise AlescoreError("This chart needs two or more groups. Run a study with `by`.")


def with_positions(record: Record, frame: pd.DataFrame) -> pd.DataFrame:
    positions = {
        group.text: group.parts[-1].position
        for group in record.groups
        if across.timed_columns(record)
    }
    return frame.assign(position=frame["group"].map(positions).astype(float))


def one_place(view: View, frame: pd.DataFrame) -> pd.DataFrame:
    """MUA at one place for all groups: over time, two extremes at different levels would mislead."""
    if view.metric != "mua":
        return frame
    fixed = view.rows.located(across.peaks(view.record))
    fixed = fixed.set_index(["group", "model", "feature"])[["estimate", "low", "high", "where"]]
    frame = frame.set_index(["group", "model", "feature"])
    shared = fixed.index.intersection(frame.index)
    frame.loc[shared, fixed.columns] = fixed.loc[shared]
    return frame.reset_index()


def place_title(rows: pd.DataFrame) -> list[str]:
    places = rows.dropna(subset="estimate")["where"].unique()
    return [
        rows["label"].iloc[0],
        places[0] if len(places) == 1 else "each group's own extreme" * (len(places) > 1),
    ]


def placed_labels(frame: pd.DataFrame) -> pd.DataFrame:
    titles = {
        name: ": ".join(filter(None, place_title(part))) for name, part in frame.groupby("label")
    }
    return frame.assign(label=frame["label"].map(titles))
