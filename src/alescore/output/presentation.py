"""One outcome of a record, with the units, labels and digits in which people read it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import pandas as pd

from alescore.base.checking import names, several
from alescore.base.flags import flag_text
from alescore.base.keys import Part
from alescore.base.outcome import Outcome
from alescore.output.display import DisplayColumn, DisplayRow, number_column
from alescore.output.wording import MINUS, decimals_for, p_text
from alescore.results.estimands.metrics import METRICS
from alescore.results.frames import across
from alescore.results.frames.effects import metrics_of
from alescore.results.frames.overall import together
from alescore.results.frames.registry import Choice, find_outcome, frame_of
from alescore.results.records import AVERAGE, Cell, Record, by_series

_ALL_ROWS = "(all rows)"
_LEAST_DECIMALS = {"probability": 1, "log-odds": 2, "sd": 2}


def is_ratio(metric: object) -> bool:
    """Tell whether a metric, or a contrast's measure, is a ratio."""
    return metric in ("ratio", "odds-ratio", "hazard-ratio") or (
        metric in METRICS and METRICS[str(metric)].ratio
    )


def unit_of(outcome: Outcome, metric: object = None) -> str:
    """Return what a metric's numbers are, such as "percentage points in the chance of death"."""
    if is_ratio(metric):
        return outcome.ratio_text("ratio" if metric in METRICS else str(metric))
    return outcome.difference_text


class Presentation:
    """What every output needs to know of a record.

    Attributes
    ----------
    whole : Record
        It has every set of adjusters.
    record : Record
        It has only the last set, which is the one that leads.
    manuscript : bool
        Whether numbers have a true minus sign, and no plus.
    together : str
        For the groups' mean, the words that say so.
    """

    def __init__(self, record: Record, *, manuscript: bool = False, together: str = "") -> None:
        self.together = together
        self.whole = record
        self.record = record.fully_adjusted
        self.manuscript = manuscript
        self.outcome = record.outcome
        self.facts = record.facts
        self.models = record.models
        self.groups = [group.text for group in record.groups]
        self._labels = dict(record.naming.labels)
        self.by = " and ".join(map(self.label, record.by))
        self.roles = {cell.model: cell.role for cell in record.cells}
        self.has_intervals = any(len(e.curve.scheme) for c in record.cells for e in c.effects)

    @classmethod
    def each_outcome(
        cls,
        record: Record,
        *,
        model: object = None,
        outcome: object = None,
        manuscript: bool = False,
    ) -> list["Presentation"]:
        """Return a presentation of each outcome, or of the one named. A comparison has one for all.

        The debiased estimate stands in place of the average, unless `model` asks for that.
        """
        if AVERAGE not in several(model) and any(cell.role == "debiased" for cell in record.cells):
            record = record.keeping(lambda cell: cell.role != "average")
        if outcome is not None:
            record = record.of_outcome(find_outcome(record, outcome))
        record = _with_labelled_target(record)
        if record.kind == "comparison":
            return [cls(_with_pooled_named(by_series(record)), manuscript=manuscript)]
        return [cls(record.of_outcome(one), manuscript=manuscript) for one in record.outcomes]

    def label(self, feature: str) -> str:
        return self._labels.get(feature, feature)

    @cached_property
    def overall(self) -> "Presentation | None":
        """Return the presentation of all the groups together, if there are groups."""
        if (record := together(self.whole)) is None:
            return None
        return Presentation(record, manuscript=self.manuscript, together="all groups together")

    def frame(self, name: str) -> pd.DataFrame:
        """Return a whole public table."""
        return frame_of(self.record, name, Choice())

    def cell(self, model: str, group: str) -> Cell | None:
        cells = (cell for cell in self.record.cells if cell.model == model)
        return next((cell for cell in cells if str(cell.group or "") in (group, "")), None)

    @cached_property
    def metrics(self) -> list[str]:
        """Return the metrics that some curve has. The first one leads: for a count, the ratio."""
        return metrics_of(self.record)

    @property
    def focus(self) -> list[str]:
        return list(self.facts.focus)

    @property
    def first_learner(self) -> str:
        return next(model for model, role in self.roles.items() if role in ("learner", "fixed"))

    @property
    def leading_group(self) -> str:
        """Return the latest group that is not too small; of regions, everyone."""
        if self.record.kind == "regions":
            return self.groups[0]
        estimated = [
            cell.group.text
            for cell in self.record.cells
            if cell.group
            and cell.model == self.models[0]
            and not any("small-group" in effect.coverage.flags for effect in cell.effects)
        ]
        return (estimated or self.groups or [""])[-1]

    @cached_property
    def level(self) -> str:
        """Return the intervals' level as text. Results that are compared may each have their own."""
        cells = [c for c in self.record.cells if any(len(e.curve.scheme) for e in c.effects)]
        by_source = {cell.source: f"{cell.conf_level * 100:g}%" for cell in cells}
        if len(set(by_source.values())) < 2:
            return next(iter(by_source.values()), "")
        return " and ".join(f"{level} ({source})" for source, level in by_source.items())

    @property
    def intervals(self) -> str:
        return f"{self.level} intervals" if self.has_intervals else ""

    @property
    def unit(self) -> str:
        return unit_of(self.outcome)

    @cached_property
    def over(self) -> int | None:
        """Return the `by` column that a trend runs over: the last one that has an order."""
        return max(across.timed_columns(self.record), default=None)

    def within(self, parts: Sequence[Part | None]) -> str:
        """Return a group's other `by` values, within which a trend runs."""
        if self.over is None:
            return ""
        return ", ".join(part.text for i, part in enumerate(parts) if part and i != self.over)

    def number(self, value: float, decimals: int, *, signed: bool = True) -> str:
        """Return a number that is already in reading units."""
        if not math.isfinite(value):
            return ""
        if self.manuscript:
            return f"{value:z,.{decimals}f}".replace("-", MINUS)
        text = f"{value:z,.{decimals}f}"
        return f"+{text}" if signed and value > 0 and float(text.replace(",", "")) else text

    def numbers(
        self,
        outcome: Outcome,
        estimate: float,
        low: float = math.nan,
        high: float = math.nan,
        *,
        metric: object = None,
        signed: bool = True,
    ) -> DisplayRow:
        """Return an estimate and its interval in reading units, as numbers and as text.

        The digits follow from the interval, so that its ends differ however rare the outcome is.
        """
        ratio = is_ratio(metric)
        factor = 1.0 if ratio else outcome.factor
        values = {"estimate": estimate * factor, "low": low * factor, "high": high * factor}
        half_width = (values["high"] - values["low"]) / 2
        least = 2 if ratio else _LEAST_DECIMALS.get(outcome.scale)
        if half_width > 1e-6 * abs(values["estimate"]):
            decimals = decimals_for(half_width, 1 if least else 2)
        else:
            decimals = decimals_for(values["estimate"], 1 if least else 3)
        decimals = max(decimals, least or 0)
        texts = {
            f"{name}_text": self.number(value, decimals, signed=signed and not ratio)
            for name, value in values.items()
        }
        interval = ""
        cell = texts["estimate_text"]
        if cell and math.isfinite(low):
            interval = f"{texts['low_text']} to {texts['high_text']}"
            cell += f" ({texts['low_text']}, {texts['high_text']})"
        return (
            values
            | texts
            | {
                "interval_text": interval,
                "cell_text": cell,
                "decimals": decimals,
                "null": 1.0 if ratio else 0.0,
                "unit": unit_of(outcome, metric),
            }
        )

    def readable(self, frame: pd.DataFrame, *, signed: bool = True) -> list[DisplayRow]:
        """Return a table's rows with their keys as text, and their estimates in reading units."""
        rows: list[DisplayRow] = frame.to_dict("records")
        for row in rows:
            group = row.get("group")
            row["within"] = self.within(row.get("within") or (group.parts if group else ()))
            row["group"] = group.text if group else ""
            row["flag_set"] = row.get("flags", frozenset())
            row["flags"] = flag_text(row["flag_set"])
            for name in [name for name in row if name.startswith("p_")]:
                row[f"{name}_text"] = p_text(row[name])
            if "estimate" in row:
                metric = METRICS.get(row.get("metric", ""))
                row |= self.numbers(
                    row["outcome"],
                    row["estimate"],
                    row.get("conf_low", math.nan),
                    row.get("conf_high", math.nan),
                    metric=row.get("metric"),
                    signed=signed and (metric is None or metric.signed or "p_adjusted" in row),
                )
        return rows

    def estimate_columns(self, heading: str = "Estimate") -> list[DisplayColumn]:
        """Return the columns of an estimate and of its interval."""
        ends = {f"{self.level} low": "low", f"{self.level} high": "high"}
        return [
            replace(number_column(heading, "estimate"), decimals="decimals", leads=True),
            DisplayColumn(
                f"{self.level} interval",
                "interval_text",
                numeric=True,
                data=ends,
                decimals="decimals",
            ),
        ]


def _with_labelled_target(record: Record) -> Record:
    """Return the record with its target under its label. Plausible values take that of any of them."""
    labels = dict(record.naming.labels)
    column = next((name for name in names(record.facts.target) if name in labels), None)
    if column is None:
        return record

    def labelled(cell: Cell) -> Cell:
        target = cell.outcome.target or ""
        rest = (
            target.removeprefix(column) if target.startswith(f"{column} ") else ""
        )  # such as "per unit"
        return replace(cell, outcome=replace(cell.outcome, target=labels[column] + rest))

    cells = tuple(map(labelled, record.cells))
    return replace(record, cells=cells, subgroups=tuple(map(labelled, record.subgroups)))


def _with_pooled_named(record: Record) -> Record:
    """Return a comparison in which a result without groups cannot pass for one group's."""
    if not record.groups:
        return record
    cells = (c if c.group else replace(c, model=f"{c.model} {_ALL_ROWS}") for c in record.cells)
    return replace(record, cells=tuple(cells))
