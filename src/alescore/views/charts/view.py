"""A result's rows, and what the caller chose to see of them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from alescore.core.checking import several
from alescore.core.errors import AlescoreError
from alescore.core.keys import Group
from alescore.results.records import Record
from alescore.tables import across
from alescore.views.rows import METRIC_NAMES, Rows, ranked

_PANELS = 6
COMMON_MUA = "MUA at a common place"


@dataclass(frozen=True)
class View:
    """A result's rows, and what the caller chose to see of them."""

    rows: Rows
    metric: str = "mua"
    features: tuple[str, ...] = ()
    model: Any = None  # for a difference, a pair
    group: object = None  # for a change, a pair
    measure: str | None = None
    partial_dependence: bool = False

    @property
    def record(self) -> Record:
        return self.rows.record

    @property
    def models(self) -> list[str]:
        return self.rows.models_named(self.model) if self.model else self.record.models

    @property
    def overlaid(self) -> list[str]:
        """Return where lines overlap, the average would only crowd the models that it is made of."""
        return [
            model for model in self.models if self.rows.roles[model] != "average"
        ] or self.models

    @property
    def one_model(self) -> str:
        """Return the model that leads, for a chart that has room for only one."""
        return self.models[0]

    @property
    def one_learner(self) -> str:
        return self.models[0] if self.model else self.rows.first_learner

    @property
    def pair_of_groups(self) -> tuple[Group, Group]:
        self.need_groups()
        pair = several(self.group) or (self.record.groups[0], self.record.groups[-1])
        if len(pair) != 2:
            raise AlescoreError("For a change, `group` is a pair, such as (2009, 2019).")
        return across.find_group(self.record, pair[0]), across.find_group(self.record, pair[1])

    def compared(self, *, model: str | None = None) -> pd.DataFrame:
        """Return the chosen metric, as groups are compared: MUA is read at one place for all."""
        frame = self.rows.at_common_places
        return self.select(frame[frame["metric"] == self.metric], model=model)

    @property
    def compared_title(self) -> list[str]:
        return self.rows.axis_title(COMMON_MUA) if self.metric == "mua" else self.title

    @property
    def one_group(self) -> str:
        if self.group is not None:
            return across.find_group(self.record, self.group).text
        return self.rows.leading_group

    def select(
        self, frame: pd.DataFrame, *, model: str | None = None, group: str | None = None
    ) -> pd.DataFrame:
        keep = frame["model"].isin([model] if model else self.models)
        if group:
            keep &= frame["group"].isin([group, ""])
        if self.features and "feature" in frame:
            keep &= frame["feature"].isin(self.features)
        return (
            frame[keep].assign(label=lambda f: f["label"].map(self.rows.short))
            if "label" in frame and "role" not in frame
            else frame[keep]
        )

    def leading(self, frame: pd.DataFrame) -> list[str]:
        return list(self.features) or ranked(frame.dropna(subset="estimate"), "feature")[:_PANELS]

    def caption(self, *parts: str, model: str | None = None, group: str = "") -> str:
        where = (([f"{self.rows.by} {group}"]) if (group) else []) + (
            ([f"model {model}"]) if (model) else []
        )
        return "; ".join([*where, *filter(None, parts)])

    @property
    def intervals(self) -> str:
        return f"{self.rows.level} intervals" if self.rows.has_intervals else ""

    @property
    def title(self) -> list[str]:
        return self.rows.axis_title(METRIC_NAMES[self.metric])

    def need_groups(self) -> None:
        if len(self.rows.groups) < 2:
            raise AlescoreError("This chart needs two or more groups. Run a study with `by`.")


def with_positions(rows: Rows, frame: pd.DataFrame) -> pd.DataFrame:
    over = rows.over
    positions = {
        group.text: group.parts[over].position for group in rows.record.groups if over is not None
    }
    return frame.assign(position=frame["group"].map(positions).astype(float))


def place_title(rows: pd.DataFrame) -> list[str]:
    places = rows.dropna(subset="estimate")["where"].unique()
    return [
        rows["label"].iloc[0],
        places[0]
        if len(places) == 1
        else (("each group's own extreme") if (len(places) > 1) else ""),
    ]


def placed_labels(frame: pd.DataFrame) -> pd.DataFrame:
    titles = {
        name: ": ".join(filter(None, place_title(part))) for name, part in frame.groupby("label")
    }
    return frame.assign(label=frame["label"].map(titles))
