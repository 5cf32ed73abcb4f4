"""What the caller has chosen to see of a presentation. Each choice has one default, for every output."""

from dataclasses import dataclass, replace

import pandas as pd

from alescore.base.checking import one_of
from alescore.base.errors import AlescoreError, listing, unknown
from alescore.base.keys import Group
from alescore.output.display import DisplayRow, DisplayTable
from alescore.output.presentation import Presentation
from alescore.output.wording import model_text
from alescore.results.estimands.metrics import METRICS
from alescore.results.frames import focus, registry
from alescore.results.frames.registry import Choice
from alescore.results.records import Record


@dataclass(frozen=True)
class Selection(Choice):
    """A choice, with the presentation of one outcome that it is made of."""

    shown: Presentation
    partial_dependence: bool = False

    def __post_init__(self) -> None:
        for name in self.features:
            if name not in self.record.features:
                raise unknown("feature", name, self.record.features)
        if self.metric and one_of("metric", self.metric, METRICS) not in self.shown.metrics:
            raise AlescoreError(
                f"No curve of this result has the metric {self.metric!r}. "
                f"Choose from {listing(self.shown.metrics)}."
            )

    @property
    def record(self) -> Record:
        return self.shown.record

    def frame(self, name: str, record: Record | None = None) -> pd.DataFrame:
        """Return a public table, as built from these choices. Its rows are not yet selected."""
        uses = {used: getattr(self, used) for used in registry.TABLES[name].uses}
        return registry.frame_of(record or self.record, name, Choice(**uses))

    @property
    def one_metric(self) -> str:
        return self.metric or self.shown.metrics[0]

    @property
    def models(self) -> list[str]:
        return registry.find_models(self.record, self.model) or self.shown.models

    @property
    def one_model(self) -> str:
        """Return the model that leads, for an output that has room for only one."""
        return self.models[0]

    @property
    def one_learner(self) -> str:
        return self.one_model if self.model else self.shown.first_learner

    @property
    def overlaid(self) -> list[str]:
        """Return the models that a chart draws. Unless others are named, the debiased stands alone."""
        roles = self.shown.roles
        if self.model:
            return self.models
        if roles[self.one_model] == "debiased":
            return [self.one_model]
        # The average would only crowd the others.
        return [name for name in self.models if roles[name] != "average"] or self.models

    @property
    def one_group(self) -> str:
        if self.group is None:
            return self.shown.leading_group
        return registry.find_group(self.record, self.group).text

    @property
    def of_one_group(self) -> "Selection":
        """Return the selection for an output with room for one group: without a choice, all together."""
        if self.group is None and self.shown.overall:
            return replace(self, shown=self.shown.overall)
        return self

    @property
    def trend_column(self) -> str | None:
        """Return the `by` column that a trend runs over, which by default is the last that has an order."""
        return self.over or (None if self.shown.over is None else self.record.by[self.shown.over])

    def need_groups(self) -> None:
        registry.pair_of_groups(self.record, None)

    @property
    def pair_of_groups(self) -> tuple[Group, Group]:
        return registry.pair_of_groups(self.record, self.group)

    @property
    def pair_of_models(self) -> list[str]:
        return registry.pair_of_models(self.record, self.model)

    @property
    def one_measure(self) -> str:
        return focus.measure_of(self.record, self.measure, self.contrasts)

    @property
    def focused_features(self) -> list[str]:
        return focus.focused_features(self.record, self.features, self.contrasts)

    def rows(self, table: DisplayTable, **chosen: str | None) -> list[DisplayRow]:
        """Return a table's rows for the chosen metric, models and features, and for these choices."""
        metric = None if self.contrasts else self.one_metric
        models = self.models if "model" in table.follows else None
        return [
            row
            for row in table.select(**{"metric": metric, **chosen}).rows
            if (models is None or row["model"] in models)
            and (not self.features or row.get("feature", self.features[0]) in self.features)
        ]

    def caption(self, *parts: str, model: str | None = None, group: str = "") -> str:
        """Return a line that names the group and the model, and then these parts."""
        where = f"{self.shown.by} {group}" if group else self.shown.together
        return "; ".join(filter(None, [where, model and model_text(model), *parts]))


def selections(
    record: Record, choice: Choice, *, manuscript: bool = False, partial_dependence: bool = False
) -> list[Selection]:
    """Return a selection for each outcome, or for the one that is chosen."""
    outcomes = Presentation.each_outcome(
        record, model=choice.model, outcome=choice.outcome, manuscript=manuscript
    )
    if registry.names_all_groups(record, choice.group):
        outcomes = [shown.overall or shown for shown in outcomes]
        choice = replace(choice, group=None)
    return [Selection(shown, partial_dependence, **vars(choice)) for shown in outcomes]
