"""The checks of a fixed model: the gap between two segments, and monotonicity."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from alescore.core.arrays import Floats
from alescore.core.errors import AlescoreError
from alescore.estimands.summary import summaries
from alescore.results.records import Effect, Record
from alescore.tables.across import find_group
from alescore.tables.frames import Row, cell_keys, effect_keys, table


def _pooled_curve(effects: Sequence[Effect], weights: Sequence[float]) -> Floats:
    """Return the curve of two segments' rows together: each step is their weighted mean."""
    curves = np.array([effect.curve.effect for effect in effects])
    behind = np.array(
        [e.composition.steps * w for e, w in zip(effects, weights, strict=True) if e.composition]
    )
    present = np.isfinite(curves).any(axis=0)
    chained = effects[0].axis.chained
    steps = (
        np.diff(curves[:, present], axis=1, prepend=curves[:, present][:, :1])
        if chained
        else curves[:, present]
    )
    if effects[0].axis.numeric:
        # After an empty bin a segment's step is interpolated, so the other's is the better one.
        behind[:, 2:] *= behind[:, 1:-1] > 0
    behind = np.where(np.isnan(steps), 0, behind[:, present] + 1e-300)
    mean = np.nansum(steps * behind, axis=0) / behind.sum(axis=0).clip(min=1e-300)
    pooled = np.zeros(len(present))
    pooled[present] = np.cumsum(mean) if chained else mean
    return pooled


def _part_of_gap(effects: Sequence[Effect], weights: Sequence[float]) -> float:
    """Return the second segment's mean of the pooled curve, less the first's."""
    if effects[0].axis != effects[1].axis or not all(effect.composition for effect in effects):
        return np.nan
    curve = _pooled_curve(effects, weights)
    on_curve = np.array([np.nan_to_num(effect.curve.mass) @ curve for effect in effects])
    # A code's effect is measured from the segment's rows that have a value.
    codes = np.array([effect.curve.point.apart[0] for effect in effects]) + on_curve[:, None]
    known = np.isfinite(codes) * np.array(weights)[:, None]
    at_codes = np.nansum(codes * known, axis=0) / np.where(
        known.any(axis=0), known.sum(axis=0), np.nan
    )

    means = []
    for effect, mean in zip(effects, on_curve, strict=True):
        assert effect.composition
        rows = effect.composition
        shares = np.array([one.share for one in effect.coverage.apart]) * np.isfinite(at_codes)
        placed = (
            rows.below * curve[0]
            + rows.above * curve[-1]
            + rows.beyond
            + np.nansum(shares * at_codes)
        )
        # Rows at rare levels, or with a code too rare to measure, count as average ones.
        means.append(placed + (1 - rows.below - rows.above - shares.sum()) * mean)
    return float(means[1] - means[0])


def gap(record: Record, a: object, b: object) -> pd.DataFrame:
    """Return each feature's part of the gap in mean prediction, then the rest and the total."""
    ends = find_group(record, a), find_group(record, b)
    if ends[0] == ends[1]:
        raise AlescoreError(f"A gap needs two different segments; got {ends[0].text} twice.")
    if any(cell.mean_prediction is None for cell in record.cells):
        raise AlescoreError(
            "A gap needs the mean predictions of a fitted model, which this result lacks. Run "
            "`explain` with `by`."
        )
    labels = dict(record.naming.labels)
    firsts, seconds = ([cell for cell in record.cells if cell.group == end] for end in ends)
    rows: list[Row] = []
    for first, second in zip(firsts, seconds, strict=True):
        parts = []
        for effects in zip(first.effects, second.effects, strict=True):
            name = effects[0].axis.feature
            missing = {
                f"missing_{end}": e.coverage.apart[0].share
                for end, e in zip("ab", effects, strict=True)
            }
            size = _part_of_gap(effects, [first.weight or 1.0, second.weight or 1.0])
            parts.append(
                (size, {"part": name, "label": labels.get(name, name), "estimate": size} | missing)
            )
        parts.sort(key=lambda part: -np.nan_to_num(abs(part[0]), nan=-1))
        total = (second.mean_prediction or 0.0) - (first.mean_prediction or 0.0)
        rest = total - float(np.nansum([size for size, _ in parts]))
        sums = [
            {"part": name, "label": name, "estimate": size}
            for name, size in (("rest", rest), ("total", total))
        ]
        means = {"mean_a": first.mean_prediction, "mean_b": second.mean_prediction}
        rows += [cell_keys(first) | means | row for row in [*(row for _, row in parts), *sums]]
    return table(record, rows, "model part estimate mean_a mean_b missing_a missing_b label")


def monotonicity(record: Record) -> pd.DataFrame:
    """Return whether each stated direction holds in every row, and the step where it fails most."""
    rows = []
    for summary in summaries(record):
        if (check := summary.effect.monotonicity) is None:
            continue
        row = effect_keys(summary) | vars(check) | {"holds": not check.share_against > 0}
        if check.share_against > 0:
            end = int(np.nanargmax(check.by_step))
            earlier = np.flatnonzero(np.isfinite(check.by_step[:end]))
            axis = summary.axis
            row |= {
                "worst_from": axis.point_text(int(earlier[-1])) if len(earlier) else "the lowest",
                "worst_to": axis.point_text(end) if end < axis.size else "the highest",
                "worst_share": check.by_step[end],
            }
        rows.append(row)
    if not rows:
        raise AlescoreError(
            "No direction was stated. Pass `monotone`, such as {'limit': 'decreasing'}."
        )
    return table(
        record,
        rows,
        "group model feature direction holds share_against worst_from worst_to worst_share",
    )
