"""The one list of tables, and the one way to choose their rows.

To add a table, write a function from a record to a frame under `@registered`, in any module of this
package. It is then in `result.table`, `export` and `--table`, and if it asks, in the report and in `--out`.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import pandas as pd

from alescore.base.checking import is_several, one_of, several
from alescore.base.errors import AlescoreError, listing, unknown
from alescore.base.keys import Group, group_named
from alescore.base.outcome import Outcome
from alescore.base.text import find
from alescore.results.estimands.contrasts import Endpoints
from alescore.results.estimands.metrics import METRICS
from alescore.results.estimands.overall import overall_record
from alescore.results.records import Record

Builder = TypeVar("Builder", bound=Callable[..., pd.DataFrame])

OVERALL = "overall"
KEYS = ("group", "model")
INFERENCE = (
    "noise_floor",
    "p_flat",
    "p_flat_adjusted",
    "p_nonlinear",
    "clear",
    "std_error",
    "conf_low",
    "conf_high",
    "centered_low",
    "centered_high",
    "missing_std_error",
    "band_low",
    "band_high",
)
LEAN = (*KEYS, *INFERENCE, "overlap")
_FEATURE_COLUMNS = ("feature", "part", "feature_a", "feature_b")


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What the caller has chosen to see, as it was given.

    Attributes
    ----------
    model, group : optional
        One or several. For a table that compares two, they are the pair.
    measure : str, optional
        The scale of contrasts.
    contrasts : tuple of Endpoints
        They stand in place of the metrics.
    over : str, optional
        The `by` column that a trend runs over.
    values : optional
        The values of a feature at which to predict.
    """

    model: Any = None
    group: object = None
    metric: str | None = None
    features: tuple[str, ...] = ()
    outcome: object = None
    measure: str | None = None
    contrasts: tuple[Endpoints, ...] = ()
    over: str | None = None
    values: object = None

    @property
    def given(self) -> list[str]:
        """Return the names of the choices that were made."""
        return [field.name for field in fields(Choice) if several(getattr(self, field.name))]


@dataclass(frozen=True, kw_only=True)
class Table:
    """One table's declaration.

    Attributes
    ----------
    build : function
        It takes the record, and by keyword each choice that it `uses`. Any other choice selects rows.
    optional : tuple of str
        The columns that a fitted model's result leaves out where they would say nothing.
    in_folder, in_report : bool
        Whether `--out` writes it as a CSV file, and whether the report shows it as it is.
    """

    name: str
    title: str
    build: Callable[..., pd.DataFrame]
    uses: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    in_folder: bool = False
    in_report: bool = False


TABLES: dict[str, Table] = {}


def registered(name: str, title: str, **description: Any) -> Callable[[Builder], Builder]:
    """Return a decorator that registers a table. It takes `Table`'s attributes."""

    def register(build: Builder) -> Builder:
        if name in TABLES:
            raise ValueError(f"two tables are named {name!r}")
        TABLES[name] = Table(name=name, title=title, build=build, **description)
        return build

    return register


def names_all_groups(record: Record, value: object) -> bool:
    """Tell whether a choice of group is that of all the groups together. A real group's name wins."""
    is_the_word = isinstance(value, str) and value == OVERALL
    return is_the_word and len(record.groups) > 1 and OVERALL not in map(str, record.groups)


def find_group(record: Record, value: object) -> Group:
    """Return the group that a caller's value names."""
    skipped = {p.group: p.reason for p in record.problems if p.group and p.model is None}
    if not record.groups:
        raise AlescoreError("This result has no groups. Pass `by`.")
    if (group := group_named(value, [*record.groups, *skipped], record.by)) in skipped:
        raise AlescoreError(f"Group {group} was skipped: {skipped[group]}.")
    return group


def find_groups(record: Record, value: object) -> list[Group]:
    """Return one group or several. With several `by` columns, one group is itself a tuple."""
    items = several(value)
    is_one = len(record.by) > 1 and not any(
        is_several(one) or isinstance(one, Group) for one in items
    )
    return [find_group(record, one) for one in ([value] if items and is_one else items)]


def pair_of_groups(record: Record, value: object) -> tuple[Group, Group]:
    """Return the two groups to compare, which by default are the first and the last."""
    if len(record.groups) < 2:
        raise AlescoreError("This needs two or more groups. Pass `by`.")
    pair = several(value) or (record.groups[0], record.groups[-1])
    if len(pair) != 2:
        raise AlescoreError("To compare two groups, `group` is a pair, such as (2009, 2019).")
    first, second = (find_group(record, end) for end in pair)
    if first == second:
        raise AlescoreError(f"Name two different groups; got {first.text} twice.")
    return first, second


def find_models(record: Record, value: object) -> list[str]:
    return [record.models[find(name, record.models, "model")] for name in several(value)]


def pair_of_models(record: Record, value: object) -> list[str]:
    """Return the two models to compare, which by default are the first two."""
    pair = find_models(record, value) or record.models[:2]
    if len(pair) != 2:
        raise AlescoreError("A difference needs two models. Name them as a pair, in `model`.")
    return pair


def find_outcome(record: Record, value: object) -> Outcome:
    classes = [" or ".join(outcome.classes) or outcome.text for outcome in record.outcomes]
    return record.outcomes[find(value, classes, "outcome")]


def _with_metric(frame: pd.DataFrame, metric: str) -> pd.DataFrame | None:
    if "metric" in frame:
        if not (frame["metric"] == metric).any():
            raise AlescoreError(
                f"No row here has the metric {metric!r}. Choose from {listing(frame['metric'].unique())}."
            )
        return frame[frame["metric"] == metric]
    if metric in frame:
        return frame.drop(columns=[name for name in METRICS if name in frame and name != metric])
    return None


def _following(
    record: Record, frame: pd.DataFrame, name: str, choice: Choice
) -> pd.DataFrame | None:
    """Return the rows that one choice selects, or None if the table has no such choice."""
    if name == "metric":
        return _with_metric(frame, one_of("metric", choice.metric, METRICS))
    if name == "features" and (columns := [one for one in _FEATURE_COLUMNS if one in frame]):
        known = [*record.features, *frame.get("feature", ())]
        for feature in choice.features:
            if feature not in known:
                raise unknown("feature", feature, record.features)
        return frame[frame[columns].isin(choice.features).any(axis=1)]
    if name == "model" and name in frame:
        return frame[frame[name].isin(find_models(record, choice.model))]
    if name == "group" and name in frame:
        # A row without a group belongs to every group.
        wanted = {None, *find_groups(record, choice.group)}
        return frame[[group in wanted for group in frame[name]]]
    if name == "outcome" and name in frame:
        outcome = find_outcome(record, choice.outcome)
        return frame[[one == outcome for one in frame[name]]]
    return None


def frame_of(record: Record, name: str, choice: Choice) -> pd.DataFrame:
    """Return a table with the chosen rows. A choice is followed or refused, and never ignored.

    Rows are chosen last, so that no p-value's adjustment depends on the choice.
    """
    table = TABLES[one_of("table", name, TABLES)]
    if names_all_groups(record, choice.group):
        frame = frame_of(
            replace(overall_record(record), tables=()), name, replace(choice, group=None)
        )
        if frame.empty:
            raise AlescoreError(
                f"The table {name!r} has no rows for all the groups together. Name one group."
            )
        return frame
    frame = table.build(record, **{used: getattr(choice, used) for used in table.uses})
    for chosen in choice.given:
        if chosen not in table.uses:
            rows = _following(record, frame, chosen, choice) if len(frame) else frame
            if rows is None:
                raise AlescoreError(
                    f"The table {name!r} has no choice of `{chosen}`. Leave that out."
                )
            frame = rows.reset_index(drop=True)
    return frame


def report_tables() -> list[Table]:
    """Return the tables that ask to be in the report. Those of the sample come first."""
    tables = [table for table in TABLES.values() if table.in_report]
    return sorted(tables, key=lambda table: table.name not in ("flow", "describe"))


def frame_if_any(record: Record, name: str) -> pd.DataFrame | None:
    """Return a whole table, or None if this result has no rows for it."""
    try:
        frame = frame_of(record, name, Choice())
    except AlescoreError:  # such as a trend, of groups that have no order
        return None
    return None if frame.empty else frame
