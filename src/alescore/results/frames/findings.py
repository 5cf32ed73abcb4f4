"""What the answer says of each feature: its verdict, the effect that its sentence quotes, and its rank."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from alescore.base.checking import names
from alescore.base.errors import AlescoreError
from alescore.inference.testing import benjamini_hochberg
from alescore.results.estimands.contrasts import plainest_contrast
from alescore.results.estimands.metrics import METRICS
from alescore.results.estimands.ranking import (
    Importance,
    family_importance,
    importance_of,
    rank_ranges,
)
from alescore.results.estimands.summary import Summary
from alescore.results.frames.registry import (
    KEYS,
    LEAN,
    registered,
)
from alescore.results.frames.rows import INTERVAL, Row, cell_keys, effect_keys, is_clear, table
from alescore.results.records import Cell, Record

_IMPOSSIBLE = 1.25  # times the outcome's whole range

_COLUMNS = "importance conf_low conf_high rank rank_low rank_high"


def leading_metric(record: Record) -> str:
    """Return the metric that outputs lead with, which for a count is the ratio."""
    return "ratio" if all(cell.outcome.counts for cell in record.cells) else "mua"


def _verdict(summary: Summary, metric: str, p_adjusted: float) -> str:
    """Return what can be said of a feature.

    A study's is "clear" or "unclear" by its adjusted p-value alone, and "untested" where it has none. A
    fitted model is only described, so its effect is "present" or "absent". An effect that is withheld,
    or that rests on rows which cannot exist, is "unusable".
    """
    estimate = float(summary.estimates[metric].value)
    impossible = (
        abs(summary.estimates["mua"].value) > _IMPOSSIBLE and "out-of-bounds" in summary.flags
    )
    if np.isnan(estimate) or impossible or "linked" in summary.flags:
        return "unusable"
    if not summary.cell.tested:
        return "present" if abs(estimate) > 1e-11 else "absent"
    if np.isnan(p_adjusted):
        return "untested"
    return "clear" if is_clear(summary.cell, p_adjusted) else "unclear"


def _quoted(summary: Summary, metric: str, verdict: str) -> Row:
    """Return the leading metric. For a clear feature whose interval of it holds no effect, return a
    contrast whose interval does not, or else nothing.
    """
    axis = summary.axis
    if summary.place is None:
        return {}
    interval = summary.interval(metric)
    no_effect = float(METRICS[metric].ratio)
    if verdict != "clear" or not interval.conf_low <= no_effect <= interval.conf_high:
        return interval._asdict() | {
            "metric": metric,
            "start": axis.point_text(axis.reference),
            "end": axis.point_text(summary.place),
            "flags": summary.flags,
            "overlap": summary.overlap_of(METRICS[metric]),
        }
    if (contrast := plainest_contrast(summary)) is None:
        return {}
    reading = contrast.reading(summary)
    start, end = contrast.short_ends if axis.numeric else contrast.ends
    return reading.estimate.interval(summary.cell.conf_level)._asdict() | {
        "metric": contrast.metric,
        "start": start,
        "end": end,
        "flags": reading.flags | (summary.flags & {"non-monotone"}),
        "overlap": reading.overlap,
    }


def acts_off_its_curve(summary: Summary) -> bool:
    """Tell whether being missing, or a code, has a material effect that is beyond doubt."""
    cell = summary.cell
    for position in range(len(summary.effect.coverage.apart)):
        effect = summary.apart(position)
        beyond_doubt = not cell.tested or is_clear(cell, float(effect.p_value) * len(cell.effects))
        if abs(effect.value) > cell.material and beyond_doubt:
            return True
    return False


def _is_missing_informative(summary: Summary) -> bool:
    """Tell whether the interval of being missing leaves out 0, in a study."""
    codes = [apart.code for apart in summary.effect.coverage.apart]
    if summary.cell.role == "fixed" or None not in codes:
        return False
    interval = summary.apart(codes.index(None)).interval(summary.cell.conf_level)
    return bool(interval.conf_low * interval.conf_high > 0)


def _rows(cell: Cell, metric: str) -> list[Row]:
    summaries = [Summary.of(cell, effect) for effect in cell.effects]
    adjusted = benjamini_hochberg(np.array([summary.tests.p_flat for summary in summaries]))
    rows = []
    for summary, p_adjusted in zip(summaries, adjusted, strict=True):
        verdict = _verdict(summary, metric, p_adjusted)
        row = effect_keys(summary) | {"metric": metric, "flags": summary.flags}
        row |= {"verdict": verdict, "p_flat_adjusted": p_adjusted}
        row |= _quoted(summary, metric, verdict)
        row["acts_apart"] = acts_off_its_curve(summary)
        row["informative_missing"] = row["acts_apart"] and _is_missing_informative(summary)
        rows.append(row)
    return rows


@registered("findings", "What the answer says of each feature", optional=LEAN)
def findings(record: Record) -> pd.DataFrame:
    """Return each feature's verdict, and the effect that the answer quotes for it."""
    rows = (row for cell in record.cells for row in _rows(cell, leading_metric(record)))
    columns = f"group model feature verdict p_flat_adjusted metric start end {INTERVAL}"
    columns += " overlap acts_apart informative_missing flags"
    return table(record, rows, columns)


def _ranked(cell: Cell, keys: Sequence[Row], sizes: Sequence[Importance]) -> list[Row]:
    ranks = rank_ranges(sizes)
    # Among the importances that noise has taken to 0, the one that could be largest comes first.
    order = np.lexsort((-np.array([size.conf_high for size in sizes]), ranks[:, 0]))
    return [
        cell_keys(cell)
        | keys[i]
        | sizes[i]._asdict()
        | dict(zip(("rank", "rank_low", "rank_high"), ranks[i], strict=True))
        for i in order
    ]


def _with_whole_ranks(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(
        {name: int for name in ("rank", "rank_low", "rank_high") if frame[name].notna().all()}
    )


@registered("ranking", "Features by importance", optional=KEYS, in_folder=True)
def feature_ranking(record: Record) -> pd.DataFrame:
    """Return each cell's features, from the most important to the least."""
    rows = []
    for cell in record.cells:
        own = [Summary.of(cell, effect) for effect in cell.effects]
        keys: list[Row] = [{"feature": s.axis.feature, "flags": s.setting_flags} for s in own]
        rows += _ranked(cell, keys, [importance_of(summary) for summary in own])
    return _with_whole_ranks(table(record, rows, f"group model feature {_COLUMNS} flags"))


@registered("families", "Families by importance", optional=KEYS)
def family_ranking(record: Record) -> pd.DataFrame:
    """Return each cell's families, from the most important to the least."""
    if all(effect.family_weights is None for cell in record.cells for effect in cell.effects):
        raise AlescoreError(
            "A ranking by family needs `families`. Run the analysis again with them."
        )
    family_of = dict(record.naming.families)
    families = names(family_of.values())
    rows = []
    for cell in record.cells:
        sizes = [
            family_importance(
                [
                    Summary.of(cell, e)
                    for e in cell.effects
                    if family_of.get(e.axis.feature) == family
                ],
                dict(cell.family_errors).get(family, 0.0),
            )
            for family in families
        ]
        rows += _ranked(cell, [{"family": family} for family in families], sizes)
    return _with_whole_ranks(table(record, rows, f"group model family {_COLUMNS}"))
