"""What the caller has chosen to see of a presentation. Each choice has one default, for every output."""

from dataclasses import dataclass
from typing import Any

from alescore.base.checking import one_of, several
from alescore.base.errors import AlescoreError, listing, unknown
from alescore.base.keys import Group
from alescore.base.text import find
from alescore.output.display import Choices, DisplayRow, DisplayTable
from alescore.output.presentation import Presentation
from alescore.results.estimands.contrasts import Endpoints, all_of, check_measure
from alescore.results.estimands.metrics import METRICS
from alescore.results.estimands.readings import Statistics, every_metric
from alescore.results.estimands.scales import Measure
from alescore.results.frames import across
from alescore.results.records import Record

METRIC_NAMES = METRICS.keys()


@dataclass(frozen=True)
class Selection:
    """The choices, as the caller gave them.

    Attributes
    ----------
    model, group : optional
        One of each, or a pair for a difference or a change.
    measure : str, optional
        The scale of contrasts, or for the comparators' chart the one to show.
    contrasts : tuple of Endpoints
        They stand in place of the metrics.
    """

    shown: Presentation
    metric: str | None = None
    features: tuple[str, ...] = ()
    model: Any = None
    group: object = None
    measure: str | None = None
    contrasts: tuple[Endpoints, ...] = ()
    over: str | None = None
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

    @property
    def one_metric(self) -> str:
        return self.metric or self.shown.metrics[0]

    @property
    def models(self) -> list[str]:
        known = self.shown.models
        return [known[find(name, known, "model")] for name in several(self.model)] or known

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
        return across.find_group(self.record, self.group).text

    def need_groups(self) -> None:
        if len(self.shown.groups) < 2:
            raise AlescoreError("This needs two or more groups. Pass `by`.")

    @property
    def pair_of_groups(self) -> tuple[Group, Group]:
        self.need_groups()
        pair = several(self.group) or (self.record.groups[0], self.record.groups[-1])
        if len(pair) != 2:
            raise AlescoreError("For a change, `group` is a pair, such as (2009, 2019).")
        return across.find_group(self.record, pair[0]), across.find_group(self.record, pair[1])

    @property
    def pair_of_models(self) -> list[str]:
        pair = self.models if self.model else self.models[:2]
        if len(pair) != 2:
            raise AlescoreError("A difference needs two models. Name them as a pair, in `model`.")
        return pair

    @property
    def one_measure(self) -> Measure:
        """Return the contrasts' scale. A count leads with ratios, which no offset changes."""
        if self.contrasts:
            return self.contrasts[0].measure
        usual = "ratio" if self.shown.outcome.counts else "difference"
        return check_measure(self.record, self.measure or usual)

    @property
    def statistics(self) -> Statistics:
        return all_of(self.contrasts) if self.contrasts else every_metric

    def rows(self, table: DisplayTable, **chosen: str | None) -> list[DisplayRow]:
        """Return a table's rows for the chosen metric, models and features, and for these choices."""
        metric = None if self.contrasts else self.one_metric
        choices: Choices = {"metric": metric, **chosen}
        models = self.models if "model" in table.follows else None
        return [
            row
            for row in table.select(**choices).rows
            if (models is None or row["model"] in models)
            and (not self.features or row.get("feature", self.features[0]) in self.features)
        ]

    def caption(self, *parts: str, model: str | None = None, group: str = "") -> str:
        """Return a line that names the group and the model, and then these parts."""
        where = [group and f"{self.shown.by} {group}", model and f"model {model}"]
        return "; ".join(filter(None, [*where, *parts]))


def selections(
    record: Record, *, outcome: object = None, manuscript: bool = False, **chosen: Any
) -> list[Selection]:
    """Return a selection for each outcome, or for the one named. `chosen` are `Selection`'s attributes."""
    outcomes = Presentation.each_outcome(
        record, model=chosen.get("model"), outcome=outcome, manuscript=manuscript
    )
    return [Selection(shown, **chosen) for shown in outcomes]
