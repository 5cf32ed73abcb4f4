"""A record's numbers as the rows that charts and pages show, in the units that people read.

Users' names are always values here and never field names, in which a dot would draw nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

METRICS = ("aua", "uas", "mua", "aabsa")
from alescore.core.checking import names, one_of
from alescore.core.errors import AlescoreError
from alescore.core.flags import flag_text
from alescore.core.keys import Part
from alescore.core.text import find
from alescore.estimands.contrasts import Endpoints
from alescore.estimands.summary import Summary, summaries
from alescore.inference.testing import benjamini_hochberg
from alescore.results.records import AVERAGE, Record, by_series
from alescore.tables import across, effects
from alescore.tables.contrasts import contrast_estimates
from alescore.views.wording import plain_number, short_names

SIGNIFICANT = 0.05
VERDICTS = ["clear", "unclear", "unusable"]
# The flags that say why a number is missing.
_REASONS = (
    "constant",
    "absent",
    "small-cells",
    "own-grid",
    "linked",
    "collinear",
    "out-of-bounds",
    "small-group",
)
_TIED = "goes with another feature's, so has no effect of its own"
_INTERVAL = {"conf_low": "low", "conf_high": "high"}
_CURVE_FIELDS = "feature group model role x x2 label y low high dependence density text"


class Across(NamedTuple):
    kind: Literal["trend", "change", "difference"]
    when: str
    frame: pd.DataFrame

    @property
    def name(self) -> str:
        return f"{self.kind.capitalize()} {self.when}"


class Rows:
    def __init__(self, record: Record, model: object = None) -> None:
        """The debiased estimate stands in place of the average, unless `model` asks for that."""
        self.whole = record
        if any(cell.role == "debiased" for cell in record.cells) and model != AVERAGE:
            record = replace(record, cells=tuple(c for c in record.cells if c.role != "average"))
        self.record = record = by_series(record)
        self.outcome = record.outcome
        self.groups = [group.text for group in record.groups]
        self.by = " and ".join(record.by) or None
        self.has_intervals = any(len(e.curve.scheme) for c in record.cells for e in c.effects)
        self.roles = {cell.model: cell.role for cell in record.cells}
        self._labels = dict(record.naming.labels)
        self.short = short_names([self.label(name) for name in record.features])

    def label(self, feature: str) -> str:
        return self._labels.get(feature, feature)

    def models_named(self, name: object) -> list[str]:
        """With several outcomes, a model's name stands for each of its series."""
        cells = (
            c for c in self.whole.cells if c.role != "average" or "average" in self.roles.values()
        )
        own = names(
            ours.model
            for ours, theirs in zip(self.record.cells, cells, strict=True)
            if theirs.model == name
        )
        return list(own) or [self.record.models[find(name, self.record.models, "model")]]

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
            and cell.model == self.record.models[0]
            and not any("small-group" in effect.coverage.flags for effect in cell.effects)
        ]
        return (estimated or self.groups or [""])[-1]

    def number(self, value: float, *, signed: bool = True, fine: bool = False) -> str:
        """Return a value that is already in reading units. `fine` adds a digit, as slopes need."""
        if not np.isfinite(value) or self.outcome.scale in ("prediction", "score"):
            return plain_number(value, signed=signed)
        return (
            f"{value:{'+' * signed}z.{fine + (1 if self.outcome.scale == 'probability' else 2)}f}"
        )

    def span(self, low: float, high: float, *, fine: bool = False) -> str:
        ends = (self.number(end, fine=fine) for end in (low, high))
        return " to ".join(ends) if np.isfinite(low) else ""

    @cached_property
    def level(self) -> str:
        """Results that are compared may each have their own."""
        cells = [c for c in self.record.cells if any(len(e.curve.scheme) for e in c.effects)]
        named = {cell.source: f"{cell.conf_level * 100:g}%" for cell in cells}
        if len(set(named.values())) < 2:
            return next(iter(named.values()), "")
        return " and ".join(f"{level} ({source})" for source, level in named.items())

    @property
    def units(self) -> str:
        return f"{self.outcome.unit} of {self.outcome.quantity}"

    def axis_title(self, what: str) -> list[str]:
        return [f"{what}, {self.outcome.unit}", f"of {self.outcome.quantity}"]

    @cached_property
    def over(self) -> int | None:
        """Return the `by` column that a trend runs over: the last one that has an order."""
        return max(across.timed_columns(self.record), default=None)

    @cached_property
    def dates(self) -> dict[float, str]:
        """By place in time, the text of the groups that are not plain numbers."""
        parts = (g.parts[self.over] for g in self.record.groups if self.over is not None)
        return {p.position: p.text for p in parts if p.kind != "number" and p.position is not None}

    def within(self, parts: Sequence[Part | None]) -> str:
        """Return the group's other `by` values, within which a trend runs."""
        return ", ".join(
            p.text for i, p in enumerate(parts) if p and i != self.over and self.over is not None
        )

    def in_units(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return a table with its estimates in reading units, its groups as text, and `flag_set` beside `flags`."""
        frame = frame.rename(columns=_INTERVAL)
        for column in frame.columns.intersection(["estimate", "low", "high"]):
            frame[column] = frame[column].astype(float) * self.outcome.factor
        if "within" in frame:
            frame["within"] = list(map(self.within, frame["within"]))
        else:
            frame["within"] = [
                self.within(g.parts) if g else "" for g in frame.get("group", [None] * len(frame))
            ]
        if "group" in frame:
            frame["group"] = [group.text if group else "" for group in frame["group"]]
        if "flags" in frame:
            texts = {flags: flag_text(flags) for flags in set(frame["flags"])}
            frame = frame.assign(
                flag_set=frame["flags"], flags=[texts[flags] for flags in frame["flags"]]
            )
        return frame

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Return a row for each group, model, feature and metric, with where the metric is read."""
        keys = ["group", "model", "feature"]
        wide = self.in_units(effects.importance(self.record))
        wide["floor"] = wide["noise_floor"].astype(float) * self.outcome.factor
        wide["off"] = list(map(self._off_curve, summaries(self.record)))
        wide["last"] = [
            s.axis.point_text(s.axis.size - 1) if s.axis.size else None
            for s in summaries(self.record)
        ]
        wide["p_flat"] = wide["p_flat_adjusted"]
        more = [*keys, "floor", "off", "kind", "p_flat", "reference", "mua_at", "uas_at", "last"]
        frame = self.in_units(effects.estimates(self.record)).merge(wide[more], on=keys)
        frame = frame.rename(columns={"reference": "start"}).astype({"p_flat": float})
        ends = {"mua": "mua_at", "uas": "uas_at", "slope": "last"}
        frame["end"] = [
            getattr(row, ends[row.metric]) if row.metric in ends else None
            for row in frame.itertuples()
        ]
        frame["verdict"] = self._verdicts(frame)
        return self._placed(frame)

    def _verdicts(self, frame: pd.DataFrame) -> list[str]:
        """Return, for each row, whether its feature's effect is clear, unclear or unusable.

        A tested effect is clear if its adjusted p-value is small and MUA's interval leaves out 0.
        """
        verdicts = {}
        for row in frame[frame["metric"] == "mua"].itertuples():
            spans_zero = row.low * row.high < 0
            impossible = "out-of-bounds" in row.flag_set and (
                spans_zero or abs(row.estimate) > 1.25 * self.outcome.factor
            )
            if pd.isna(row.estimate) or impossible or "linked" in row.flag_set:
                verdict = "unusable"
            elif row.p_flat >= SIGNIFICANT or spans_zero or abs(row.estimate) < 1e-9:
                verdict = "unclear"
            else:
                verdict = "clear"
            verdicts[row.group, row.model, row.feature] = verdict
        keys = zip(frame["group"], frame["model"], frame["feature"], strict=True)
        return [verdicts[key] for key in keys]

    def _placed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """With `where`, and `sloped`: the slope of two points is simply their difference."""
        steps = [axis.feature for axis in self.record.grid.axes if axis.size == 2]
        frame["sloped"] = frame["metric"].eq("slope") & ~frame["feature"].isin(steps)
        return frame.assign(where=[_where(row) for row in frame.itertuples()])

    def _off_curve(self, summary: Summary) -> str:
        """Return the effects of being missing, and of special codes."""
        effects = zip(
            summary.effect.coverage.apart,
            summary.curve.point.apart[0] * self.outcome.factor,
            strict=True,
        )
        tied = summary.cell.role == "debiased" and summary.place is not None
        return "; ".join(
            f"if {one.code or 'missing'}: {self.number(size) if np.isfinite(size) else _TIED}"
            for one, size in effects
            if np.isfinite(size) or (tied and one.measured)
        )

    def of(self, metric: str) -> pd.DataFrame:
        return self.estimates[self.estimates["metric"] == metric]

    @cached_property
    def at_common_places(self) -> pd.DataFrame:
        """`estimates`, with MUA read at one place for all groups: two extremes elsewhere would mislead."""
        keys = ["group", "model", "feature", "metric"]
        columns = ["estimate", "low", "high", "where", "end"]
        fixed = self.located(across.at_shared_sites(self.record)).set_index(keys)
        frame = self.estimates.set_index(keys)
        frame.loc[fixed.index, columns] = fixed[columns]
        return frame.reset_index()

    @cached_property
    def across(self) -> Across | None:
        """Return the trend; between two groups, their change; among more that have no order, whether they differ."""
        record = self.record
        groups = self.record.groups
        if record.kind not in ("study", "explanation") or len(groups) < 2:
            return None
        if len(groups) == 2:
            return Across(
                "change",
                f"from {groups[0]} to {groups[1]}",
                self.located(across.change(record, groups[0], groups[1])),
            )
        if self.over is None:
            return Across("difference", f"between values of {self.by}", self.homogeneity)
        name = record.by[self.over]
        parts = sorted({g.parts[self.over] for g in groups}, key=lambda p: p.position or 0)
        unit = (
            "year"
            if parts[0].kind in ("date", "period", "dated text") or name.lower() == "year"
            else f"unit of {name}"
        )
        return Across(
            "trend",
            f"per {unit} from {parts[0].text} to {parts[-1].text}",
            self.located(across.trend(record, over=name)),
        )

    @cached_property
    def homogeneity(self) -> pd.DataFrame:
        frame = across.homogeneity(self.record)
        return self.located(
            frame.assign(estimate=frame["statistic"] * 0, conf_low=np.nan, conf_high=np.nan)
        )

    def tested(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Of a table of changes, the rows to report: the slope where there is one, which has more power."""
        sloped = (
            frame["metric"].eq("slope").groupby([frame["model"], frame["feature"]]).transform("any")
        )
        frame = frame[frame["metric"] == np.where(sloped.astype(bool), "slope", "mua")]
        # These tests are one family, though they come from two metrics.
        adjusted = frame["p_value"].astype(float).groupby(frame["model"])
        frame = frame.assign(
            p_adjusted=adjusted.transform(lambda p: benjamini_hochberg(p.to_numpy()))
        )
        return frame.sort_values("p_value", kind="stable")

    def located(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return a table of changes or trends, with the two ends of each comparison."""
        frame = self.in_units(frame)
        axes = [axis for axis in self.record.grid.axes if axis.size > 1]
        last = frame["feature"].map({axis.feature: axis.point_text(axis.size - 1) for axis in axes})
        frame["end"] = frame["at"].astype(object).mask(frame["metric"] == "slope", last)
        frame["start"] = frame["feature"].map({a.feature: a.point_text(a.reference) for a in axes})
        return self._placed(frame)

    def contrasts(self, contrasts: Sequence[Endpoints]) -> pd.DataFrame:
        frame = self.in_units(contrast_estimates(self.record, contrasts))
        ends = {(between.feature, between.text): between.ends for between in contrasts}
        frame[["start", "end"]] = [
            ends[key] for key in zip(frame["feature"], frame["at"], strict=True)
        ]
        return frame.assign(where=frame["start"] + " → " + frame["end"], off="")

    def curves(self) -> pd.DataFrame:
        rows = (row for summary in summaries(self.record) for row in _curve_rows(summary))
        frame = pd.DataFrame(rows, columns=_CURVE_FIELDS.split())
        scaled = ["y", "low", "high", "dependence"]
        frame[scaled] = frame[scaled].astype(float) * self.outcome.factor
        return frame


def _where(row: Any) -> str:
    if pd.isna(row.estimate):
        return next(
            (flag for flag in _REASONS if flag in row.flag_set),
            "not defined",
        )
    if row.metric == "aabsa":
        return ""
    if pd.isna(row.end):
        return f"from {row.start}"
    if row.sloped:  # an arrow would pass for the difference between the two values
        return f"slope over {row.start} to {row.end}"
    return f"{row.start} → {row.end}"


def _curve_rows(summary: Summary) -> Iterator[dict[str, Any]]:
    """Yield the points of a curve, then the rows that mark its metrics."""
    if summary.place is None:
        return
    axis = summary.axis
    cell = summary.cell
    values = summary.values
    keys = {
        "feature": axis.feature,
        "group": cell.group.text if cell.group else "",
        "model": cell.model,
    }
    support = summary.effect.coverage.support
    points = list(effects.curve_rows(summary))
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
    yield keys | {"role": "aua", "y": values["aua"], "text": "AUA"}
    peak = axis.edges[summary.place] if axis.numeric else summary.place
    marks = [("MUA", "mua", peak), ("UAS", "uas", axis.at)]
    for text, metric, at in [("UAS = MUA", "mua", peak)] if axis.at == peak else marks:
        if at is not None and np.isfinite(y := values[metric]):
            place = {"x": at} if axis.numeric else {"label": axis.levels[int(at)]}
            yield keys | place | {"role": "mark", "y": y, "text": text}


def ranked(frame: pd.DataFrame, key: str = "label") -> list[str]:
    """Return the one order of every view: by the first model, its clear effects first, and then by size."""
    own = frame[frame["model"] == frame["model"].iloc[0]] if len(frame) else frame
    size = own["estimate"].abs().groupby(own[key], sort=False).mean()
    verdict = 0
    if "verdict" in own:
        verdict = own["verdict"].map(VERDICTS.index).groupby(own[key], sort=False).min()
    order = pd.DataFrame({"absent": size.isna(), "verdict": verdict, "size": -size})
    return list(dict.fromkeys([*order.sort_values(list(order), kind="stable").index, *frame[key]]))


METRIC_NAMES = {metric: metric.upper() for metric in METRICS} | {"slope": "Slope"}


def checked_metric(rows: Rows, metric: str) -> str:
    if one_of("metric", metric, METRIC_NAMES) == "slope" and rows.of(metric).empty:
        raise AlescoreError(
            "Only the debiased estimate of an ordered feature has a slope. Choose another metric."
        )
    return metric
