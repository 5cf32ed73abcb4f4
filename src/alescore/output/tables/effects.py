"""The tables of every feature's effect, in the order of the ranking."""

import functools
import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from alescore.base.checking import names
from alescore.base.grid import Axis
from alescore.output.display import DisplayColumn, DisplayRow, DisplayTable, number_column
from alescore.output.presentation import Presentation
from alescore.output.wording import among_text, p_text
from alescore.results.estimands.metrics import METRICS

FEATURE = DisplayColumn("Feature", "label")
WHERE = DisplayColumn("From → to", "where")
FLAGGED = DisplayColumn("Flags", "flags")
# The flags that say why a number is missing.
_REASONS = (
    "constant",
    "absent",
    "small-cells",
    "own-grid",
    "different-levels",
    "different-features",
    "nested",
    "linked",
    "collinear",
    "out-of-bounds",
    "small-group",
    "no-ratio",
    "interpolated",
)
_TIED = "tied to another feature"
_IMPORTANCE = (
    "Importance is how far a feature moves the average row, in either direction. It counts missing "
    "values and codes."
)

T = TypeVar("T")


def once_for_each(build: Callable[[Presentation], T]) -> Callable[[Presentation], T]:
    """Return the function, made to keep its answer for as long as the presentation lives."""
    built: weakref.WeakKeyDictionary[Presentation, T] = weakref.WeakKeyDictionary()

    @functools.wraps(build)
    def kept(shown: Presentation) -> T:
        if shown not in built:
            built[shown] = build(shown)
        return built[shown]

    return kept


def key_of(row: DisplayRow) -> tuple[str, str, str]:
    return row["group"], row["model"], row["feature"]


def place_row(row: DisplayRow, axis: Axis | None, end: str | None) -> None:
    """Add where a row's metric is read: its `start` and `end`, and both in `where`."""
    metric = METRICS.get(row["metric"])
    ends = row.get("start"), row.get("end")
    row["start"] = None
    if axis and axis.size > 1 and metric:
        row["start"] = axis.point_text(0 if metric.ends_at == "last" else axis.reference)
        end = axis.point_text(axis.size - 1) if metric.ends_at == "last" else end
    row["end"] = end if isinstance(end, str) else None
    # The slope of two points is simply their difference.
    row["sloped"] = bool(metric and metric.ends_at == "last" and axis and axis.size > 2)
    if math.isnan(row["estimate"] if "estimate" in row else row["p_value"]):
        row["where"] = next((flag for flag in _REASONS if flag in row["flag_set"]), "not defined")
    elif metric is None:  # a contrast
        row["start"], row["end"] = ends
        row["where"] = f"{row['start']} → {row['end']}"
    elif not metric.signed or row["start"] is None:
        row["where"] = ""
    elif row["end"] is None:
        row["where"] = f"from {row['start']}"
    elif row["sloped"]:  # an arrow would pass for the difference between the two values
        row["where"] = f"slope over {row['start']} to {row['end']}"
    else:
        row["where"] = f"{row['start']} → {row['end']}"
    row["where"] += among_text(row.get("overlap", math.nan))


def by_effect(rows: Iterable[DisplayRow]) -> dict[tuple[str, str, str], list[DisplayRow]]:
    """Return the rows of each group, model and feature."""
    grouped = defaultdict(list)
    for row in rows:
        grouped[key_of(row)].append(row)
    return grouped


@once_for_each
def axes_of(shown: Presentation) -> dict[tuple[str, str, str], Axis]:
    return {
        (str(cell.group or ""), cell.model, effect.axis.feature): effect.axis
        for cell in shown.record.cells
        for effect in cell.effects
    }


@once_for_each
def off_curve_rows(shown: Presentation) -> dict[tuple[str, str, str], list[DisplayRow]]:
    """Return the effects of being missing and of codes, for each effect that has any."""
    return by_effect(shown.readable(shown.frame("off-curve")))


def off_curve_text(codes: Sequence[DisplayRow]) -> str:
    return "; ".join(f"if {code['code']}: {code['estimate_text'] or _TIED}" for code in codes)


def _ranked_rows(shown: Presentation, frame: pd.DataFrame) -> list[DisplayRow]:
    rows = shown.readable(frame.rename(columns={"importance": "estimate"}), signed=False)
    for row in rows:
        row["rank_text"] = plain_count(row["rank"])
        if math.isfinite(row["rank_low"]):
            row["range_text"] = " to ".join(
                names(map(plain_count, (row["rank_low"], row["rank_high"])))
            )
    return rows


def plain_count(count: float) -> str:
    return f"{count:,.0f}" if math.isfinite(count) else ""


def _about_families(shown: Presentation) -> list[str]:
    members = defaultdict(list)
    for feature, family in shown.record.naming.families:
        members[family].append(shown.label(feature))
    listed = "; ".join(f"{family}: {', '.join(labels)}" for family, labels in members.items())
    return [
        "A family's is that of its features' summed effects, which may cancel.",
        f"The families are these. {listed}.",
    ]


def _ranking(shown: Presentation, rows: Sequence[DisplayRow], name: DisplayColumn) -> DisplayTable:
    """Return the table of these ranked features or families."""
    ranks = {"Best rank": "rank_low", "Worst rank": "rank_high"}
    return DisplayTable(
        title=f"{'Features' if name is FEATURE else 'Families'} by importance",
        unit=shown.unit,
        columns=[
            name,
            *shown.estimate_columns("Importance"),
            number_column("Rank", "rank"),
            DisplayColumn("Possible ranks", "range_text", numeric=True, data=ranks),
            FLAGGED,
        ],
        rows=rows,
        follows=("model", "group"),
        notes=[_IMPORTANCE] if name is FEATURE else [_IMPORTANCE, *_about_families(shown)],
    )


@once_for_each
def ranking_table(shown: Presentation) -> DisplayTable:
    return _ranking(shown, _ranked_rows(shown, shown.frame("ranking")), FEATURE)


def family_table(shown: Presentation) -> DisplayTable:
    rows = _ranked_rows(shown, shown.frame("families"))
    return _ranking(
        shown, [row | {"label": row["family"]} for row in rows], DisplayColumn("Family", "label")
    )


@once_for_each
def effects_table(shown: Presentation) -> DisplayTable:
    """Return a row for each group, model, feature and metric."""
    verdicts = {key_of(row): row for row in shown.readable(shown.frame("findings"))}
    ranked = {key_of(row): row for row in ranking_table(shown).rows}
    rows = shown.readable(shown.frame("estimates"))
    for row in rows:
        key = key_of(row)
        axis = axes_of(shown)[key]
        codes = off_curve_rows(shown).get(key, [])
        place_row(row, axis, row["at"])
        row |= {
            "codes": codes,
            "off": off_curve_text(codes),
            "finding": verdicts[key],
            "acts_apart": verdicts[key]["acts_apart"],
            "kind": axis.kind,
            "p_flat": verdicts[key]["p_flat_adjusted"],
            "p_flat_text": p_text(verdicts[key]["p_flat_adjusted"]),
            "importance": ranked[key]["estimate"],
            "importance_text": ranked[key]["estimate_text"],
            "floor": row["noise_floor"] * row["outcome"].factor,
        }
        row["floor_text"] = shown.number(row["floor"], row["decimals"], signed=False)
    position = {key: i for i, key in enumerate(ranked)}
    return DisplayTable(
        title="Every feature, by importance",
        unit=shown.unit,
        columns=[
            FEATURE,
            *shown.estimate_columns("Effect"),
            WHERE,
            number_column("Adjusted p", "p_flat"),
            number_column("Noise alone", "floor"),
            number_column("Importance", "importance"),
            DisplayColumn("Off the curve", "off"),
            FLAGGED,
        ],
        rows=sorted(rows, key=lambda row: position[key_of(row)]),
        follows=("metric", "model", "group"),
    )


def feature_order(shown: Presentation, model: str, group: str | None = None) -> list[str]:
    """Return the features by a model's importance: in one group, or on average over all."""
    rows = ranking_table(shown).select(model=model, group=group).rows
    sizes = defaultdict(list)
    for row in rows:
        sizes[row["feature"]].append(np.nan_to_num(row["estimate"], nan=-1))
    return list(
        names([*sorted(sizes, key=lambda name: -np.mean(sizes[name])), *shown.record.features])
    )


def in_order_of(features: Sequence[str], rows: Iterable[DisplayRow]) -> list[DisplayRow]:
    position = {name: i for i, name in enumerate(features)}
    return sorted(rows, key=lambda row: position[row["feature"]])


def regions_table(shown: Presentation) -> DisplayTable:
    """Return each region's rule, its share of the rows, and its effect."""
    shares = {str(cell.group): cell.share or 0.0 for cell in shown.record.cells}
    rows = [
        row | {"share": shares[row["group"]], "share_text": f"{shares[row['group']]:.0%}"}
        for row in effects_table(shown).rows
    ]
    return DisplayTable(
        title=f"Where the effect of {rows[0]['label']} differs",
        unit=shown.unit,
        columns=[
            DisplayColumn("Region", "group"),
            number_column("Share", "share"),
            *shown.estimate_columns("Effect"),
            WHERE,
            FLAGGED,
        ],
        rows=rows,
        follows=("metric",),
    )
