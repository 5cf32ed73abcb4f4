"""One effect read as numbers and flags. Every table starts here, so they cannot disagree."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from alescore.ale import shape
from alescore.ale.curves import Curves
from alescore.ale.metrics import METRICS, metrics, peak
from alescore.core.arrays import Floats
from alescore.core.flags import Flags, flag_text
from alescore.core.grid import Axis
from alescore.core.keys import Group
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Estimate, Interval
from alescore.inference.testing import band, noise_quantile, p_flat, slope_contrast
from alescore.results.records import Cell, Effect, Record

Row = dict[str, object]


@dataclass(frozen=True)
class Summary:
    cell: Cell
    effect: Effect

    @property
    def axis(self) -> Axis:
        return self.effect.axis

    @property
    def curve(self) -> CurveEstimate:
        return self.effect.curve

    @cached_property
    def place(self) -> int | None:
        """Where MUA lies; None when there is no curve."""
        return peak(self._candidates.value)

    @cached_property
    def _candidates(self) -> Estimate:
        """Return the curve at the points where MUA may lie, and NaN at the others."""
        gaps = np.zeros(self.axis.size)
        gaps[list(self.effect.coverage.minor)] = np.nan
        return self.curve.of(lambda curves: curves.effect + gaps)

    @property
    def comparable(self) -> bool:
        """Tell whether it has a curve that may enter a test across groups."""
        return self.place is not None and "small-group" not in self.effect.coverage.flags

    def metrics_of(self, curves: Curves) -> dict[str, Floats]:
        return metrics(self.axis, curves, self.place, self.cell.convention)

    @property
    def has_slope(self) -> bool:
        return self.cell.role == "debiased" and self.axis.kind != "nominal"

    def slope(self, mass: Floats) -> Estimate:
        """`mass` weights the points, and is missing at those to leave out."""
        used = np.isfinite(mass)
        if np.count_nonzero(mass[used]) < 2:
            return self.curve.of(lambda curves: np.full(len(curves), np.nan))
        contrast = slope_contrast(mass[used])
        return self.curve.of(lambda curves: curves.effect[:, used] @ contrast)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        found = self.curve.each(self.metrics_of)
        return found | {"slope": self.slope(self.curve.mass)} if self.has_slope else found

    def interval(self, metric: str) -> Interval:
        """Return a metric's interval.

        MUA picks the curve's largest point, so it takes the band's critical value. AABSA is positive
        for pure noise, so its lower end allows for what noise alone can give.
        """
        level = self.cell.conf_level
        plain = self.estimates[metric].interval(level)
        if not (self.cell.simultaneous and np.isfinite(plain.std_error)):
            return plain
        if metric == "mua":
            half = float(band(self._candidates, level)[self.place])
            return plain._replace(conf_low=plain.estimate - half, conf_high=plain.estimate + half)
        if metric == "aabsa":
            low = min(plain.conf_low, plain.estimate - noise_quantile(self.curve, level))
            return plain._replace(conf_low=max(low, 0.0))
        return plain

    @cached_property
    def p_flat(self) -> float:
        """Return the p-value of "no effect". Smoothing would make it too large, so it is left out."""
        if self.place is None or not self.cell.tested:
            return np.nan
        return p_flat(self.axis, self.effect.unsmoothed or self.curve)

    def numbers(self, estimate: Estimate) -> Row:
        """Return an estimate's columns, in any table."""
        known = np.isfinite(estimate.variance)
        return estimate.interval(self.cell.conf_level)._asdict() | {
            "p_value": float(estimate.p_value),
            "df": float(estimate.degrees) if known else np.nan,
            "imputed_share": float(estimate.imputed_share) if known else np.nan,
        }

    @property
    def values(self) -> dict[str, float]:
        return {metric: float(self.estimates[metric].value) for metric in METRICS}

    @property
    def keys(self) -> Row:
        return cell_keys(self.cell) | {"feature": self.axis.feature}

    def out_of_bounds(self, change: Estimate) -> bool:
        """A probability moves by 1 at most, also from the curve's lowest point to its highest."""
        if self.cell.outcome.scale != "probability":
            return False
        reach = abs(change.value) + np.nan_to_num(change.margin(self.cell.conf_level))
        span = np.nanmax(self.curve.effect) - np.nanmin(self.curve.effect)
        return bool(np.maximum(reach, span) > 1 + 1e-9)

    def apart(self, position: int) -> Estimate:
        return self.curve.of(lambda curves: curves.apart[:, position])

    def _reverses(self) -> bool:
        """Beyond noise: by two standard errors, where there are any."""
        if (ends := shape.reversal(self.axis, self.curve.effect, self.cell.material)) is None:
            return False
        move = self.curve.of(lambda curves: curves.effect[:, ends[1]] - curves.effect[:, ends[0]])
        return not abs(move.value) <= 2 * move.std_error

    @cached_property
    def flags(self) -> Flags:
        if self.place is None:
            return frozenset(self.effect.coverage.flags or ["missing-fold"])
        axis = self.axis
        at_peak = self.curve.folds.effect[:, self.place]
        tests = {
            "non-monotone": self._reverses(),
            "tail": shape.heavy_tail(axis, self.curve.effect, self.place, self.cell.material),
            "thin": shape.thin(axis, self.effect.coverage, axis.reference, self.place),
            "unstable-sign": (at_peak > 0).any() and (at_peak < 0).any(),
            "missing-fold": self.estimates["mua"].lacks_a_replicate,
            "out-of-bounds": self.out_of_bounds(self.estimates["mua"]),
        }
        return self.setting_flags | {flag for flag in tests if tests[flag]}

    @property
    def setting_flags(self) -> Flags:
        """Return those of the rows and the model, which hold wherever the curve is read."""
        at_chance = self.cell.scores is not None and self.cell.scores.at_chance
        return frozenset([*self.effect.coverage.flags, *((["chance"]) if (at_chance) else [])])


def summaries(record: Record) -> Iterator[Summary]:
    return (Summary(cell, effect) for cell in record.cells for effect in cell.effects)


def sizes_in(cell: Cell) -> dict[str, float]:
    return {effect.axis.feature: Summary(cell, effect).values["aabsa"] for effect in cell.effects}


def cell_keys(cell: Cell) -> Row:
    return {
        "result": cell.source,
        "group": cell.group,
        "model": cell.model,
        "outcome": cell.outcome,
        "conf_level": cell.conf_level,
    }


def table(record: Record, rows: Iterable[Row], columns: str) -> pd.DataFrame:
    """Return rows as a frame with these columns, then the features' labels and what is explained.

    Groups, outcomes and flags are still typed values here; see `published`.
    """
    names = columns.split()
    if record.kind == "comparison":
        names = ["result", *names, *((["conf_level"]) if ("conf_low" in names) else [])]
    frame = pd.DataFrame(list(rows), columns=[*names, "outcome"])
    if "feature" in names:
        labels = dict(record.naming.labels)
        families = dict(record.naming.families)
        frame.insert(len(names), "label", [labels.get(name, name) for name in frame["feature"]])
        frame.insert(len(names) + 1, "family", [families.get(name) for name in frame["feature"]])
    return frame


def published(record: Record, frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table as users get it: a group is its own value, and outcomes and flags are text."""
    forms: dict[str, Callable[[Any], object]] = {
        "group": lambda group: group and group.value,
        "outcome": lambda outcome: outcome.text,
        "flags": flag_text,
    }
    frame = frame.copy()
    # A trend has a value of each `by` column but the one that it runs over.
    keyed = frame.pop("within") if "within" in frame else frame.get("group")
    for i, name in enumerate(record.by if len(record.by) > 1 and keyed is not None else ()):
        parts = [key.parts[i] if isinstance(key, Group) else key and key[i] for key in keyed]
        if any(parts):
            frame[f"by_{name}"] = [part and part.value for part in parts]
    for name in frame.columns.intersection(forms) if len(frame) else ():
        known = {key: forms[name](key) for key in set(frame[name])}
        frame[name] = [known[key] for key in frame[name]]
    return frame
