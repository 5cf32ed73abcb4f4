"""A record's numbers as the rows that charts and pages show, in the units that people read.

Users' names are always values here and never field names, in which a dot would draw nothing.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from alescore.ale.metrics import METRICS
from alescore.core.flags import flag_text
from alescore.results import across, tables
from alescore.results.records import Record
from alescore.results.summary import Summary, summaries

_INTERVAL = {"conf_low": "low", "conf_high": "high"}
_CURVE_FIELDS = "feature group model role x x2 label y low high dependence density text"


class Across(NamedTuple):
    kind: Literal["trend", "change"]
    when: str
    frame: pd.DataFrame

    @property
    def name(self) -> str:
        return f"{self.kind.capitalize()} {self.when}"


class Rows:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.outcome = record.outcome
        self.groups = [group.text for group in record.groups]
        self.by = " and ".join(record.by) or None
        self.has_intervals = any(len(e.curve.scheme) for c in record.cells for e in c.effects)

    def label(self, feature: str) -> str:
        return dict(self.record.naming.labels).get(feature, feature)

    def number(self, value: float, *, signed: bool = True, fine: bool = False) -> str:
        """A value that is already in reading units. `fine` adds a digit, as slopes need."""
        if not np.isfinite(value):
            return ""
        sign = "+" if signed else ""
        if self.outcome.scale in ("prediction", "score"):
            return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}z.3g}"
        return f"{value:{sign}z.{fine + (1 if self.outcome.scale == 'probability' else 2)}f}"

    def span(self, low: float, high: float, *, fine: bool = False) -> str:
        ends = (self.number(end, fine=fine) for end in (low, high))
        return " to ".join(ends) if np.isfinite(low) else ""

    @property
    def level(self) -> str:
        """Results that are compared may each have their own."""
        cells = [c for c in self.record.cells if any(len(e.curve.scheme) for e in c.effects)]
        named = {cell.source: f"{cell.conf_level * 100:g}%" for cell in cells}
        if len(set(named.values())) < 2:
            return next(iter(named.values()), "")
        return " and ".join(f"{level} ({source})" for source, level in named.items())

    def axis_title(self, what: str) -> list[str]:
        return [f"{what}, {self.outcome.unit}", f"of {self.outcome.text}"]

    def in_units(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A table with its estimates in reading units, its groups as text, and `flag_set` beside `flags`."""
        frame = frame.rename(columns=_INTERVAL)
        for column in frame.columns.intersection(["estimate", "low", "high"]):
            frame[column] = frame[column].astype(float) * self.outcome.factor
        if "group" in frame:
            frame["group"] = [group.text if group else "" for group in frame["group"]]
        if "flags" in frame:
            frame = frame.assign(
                flag_set=frame["flags"], flags=list(map(flag_text, frame["flags"]))
            )
        return frame

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """A row for each group, model, feature and metric, with where the metric is read."""
        frame = self.in_units(tables.estimates(self.record))
        wide = tables.importance(self.record)
        wide = wide.loc[wide.index.repeat(len(METRICS))].reset_index(drop=True)
        frame["floor"] = wide["noise_floor"].astype(float) * self.outcome.factor
        frame["off"] = [
            self.off_curve[row.group, row.model, row.feature] for row in frame.itertuples()
        ]
        frame[["kind", "p_flat", "start"]] = wide[["kind", "p_flat", "reference"]]
        frame["end"] = wide["mua_at"].where(
            frame["metric"] == "mua", wide["uas_at"].where(frame["metric"] == "uas")
        )
        frame["where"] = [_where(row) for row in frame.itertuples()]
        return frame

    @cached_property
    def off_curve(self) -> dict[tuple[str, str, str], str]:
        """By group, model and feature: the effects of being missing, and of special codes."""
        said = {}
        for s in summaries(self.record):
            effects = zip(s.effect.coverage.apart, s.curve.point.apart[0], strict=True)
            said[s.cell.group.text if s.cell.group else "", s.cell.model, s.axis.feature] = (
                "; ".join(
                    f"{one.code or 'missing'}: {self.number(effect * self.outcome.factor)}"
                    for one, effect in effects
                    if np.isfinite(effect)
                )
            )
        return said

    def of(self, metric: str) -> pd.DataFrame:
        return self.estimates[self.estimates["metric"] == metric]

    @cached_property
    def across(self) -> Across | None:
        """The trend; or, between two groups that have no order, their change."""
        groups = self.record.groups
        span = f"from {groups[0]} to {groups[-1]}" if groups else ""
        if across.timed_columns(self.record) and len(groups) > 2:
            dated = groups[0].parts[-1].kind in ("date", "period")
            unit = "year" if dated or str(self.by).lower() == "year" else f"unit of {self.by}"
            return Across("trend", f"per {unit} {span}", self.located(across.trend(self.record)))
        if len(groups) == 2:
            return Across(
                "change", span, self.located(across.change(self.record, groups[0], groups[1]))
            )
        return None

    def located(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A table of changes or trends, with the two ends of each comparison."""
        frame = self.in_units(frame).rename(columns={"at": "end"})
        starts = {a.feature: a.point_text(a.reference) for a in self.record.grid.axes if a.size > 1}
        frame["start"] = frame["feature"].map(starts)
        frame["where"] = [_where(row) for row in frame.itertuples()]
        return frame

    def curves(self) -> pd.DataFrame:
        rows = (row for summary in summaries(self.record) for row in _curve_rows(summary))
        frame = pd.DataFrame(rows, columns=_CURVE_FIELDS.split())
        scaled = ["y", "low", "high", "dependence"]
        frame[scaled] = frame[scaled].astype(float) * self.outcome.factor
        return frame


def _where(row: Any) -> str:
    if pd.isna(row.estimate):
        return next(
            (f for f in ("constant", "absent", "own-grid") if f in row.flag_set), "not defined"
        )
    if row.metric == "aabsa":
        return ""
    return f"from {row.start}" if pd.isna(row.end) else f"{row.start} → {row.end}"


def _curve_rows(summary: Summary) -> Iterator[dict[str, Any]]:
    """The points of a curve, then the rows that mark its metrics."""
    if summary.place is None:
        return
    axis, cell, values = summary.axis, summary.cell, summary.values
    keys = {
        "feature": axis.feature,
        "group": cell.group.text if cell.group else "",
        "model": cell.model,
    }
    support, points = summary.effect.coverage.support, list(tables.curve_rows(summary))
    density = support / np.diff(axis.edges) if axis.numeric else support
    density = density / density.max()
    # Partial dependence has its own level; shifted, its shape can be compared.
    shift = sum(p["mass"] * (p["uncentered"] - p["partial_dependence"]) for p in points)
    for i, point in enumerate(points):
        if axis.numeric:
            place = {
                "x": axis.edges[i],
                "x2": axis.edges[max(i - 1, 0)],
                "density": density[i - 1] * (i > 0),
            }
        else:
            place = {"label": point["level"], "density": density[axis.levels.index(point["level"])]}
        ends = {"low": point["conf_low"], "high": point["conf_high"]}
        dependence = point["partial_dependence"] + shift
        yield (
            keys
            | place
            | ends
            | {"role": "point", "y": point["uncentered"], "dependence": dependence}
        )
    band = {"low": values["aua"] - values["aabsa"], "high": values["aua"] + values["aabsa"]}
    yield keys | band | {"role": "aua", "y": values["aua"], "text": "AUA"}
    peak = axis.edges[summary.place] if axis.numeric else summary.place
    marks = [("MUA", "mua", peak), ("UAS", "uas", axis.at)]
    for text, metric, at in [("UAS = MUA", "mua", peak)] if axis.at == peak else marks:
        if at is not None and np.isfinite(y := values[metric]):
            place = {"x": at} if axis.numeric else {"label": axis.levels[int(at)]}
            yield keys | place | {"role": "mark", "y": y, "text": text}


def ranked(frame: pd.DataFrame, key: str = "label") -> list[str]:
    """By mean size over the models and groups shown, largest first and absent last."""
    sizes = frame["estimate"].abs().groupby(frame[key], sort=False).mean()
    return list(sizes.sort_values(ascending=False, kind="stable").index)
