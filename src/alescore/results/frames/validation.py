"""The checks of a fixed model: the gap between two segments, and monotonicity."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from alescore.base.errors import AlescoreError
from alescore.results.estimands.summary import summaries
from alescore.results.frames.registry import (
    KEYS,
    LEAN,
    pair_of_groups,
    registered,
)
from alescore.results.frames.rows import Row, cell_keys, effect_keys, table
from alescore.results.records import Cell, Record, pooled_curve


def _parts_of_gap(cells: Sequence[Cell], first: Cell, second: Cell) -> Iterator[Row]:
    """Yield each feature's part: the second segment's mean of their pooled curve, less the first's."""
    # The other segments speak only for a step in which neither of the two has rows.
    weights = np.array(
        [(c.weight or 1.0) * (1 if c is first or c is second else 1e-30) for c in cells]
    )
    for position, (a, b) in enumerate(zip(first.composition, second.composition, strict=True)):
        curve = pooled_curve([cell.composition[position] for cell in cells], weights)
        estimate = float((b.shares - a.shares) @ curve + b.beyond - a.beyond)
        yield {
            "part": a.feature,
            "estimate": estimate,
            "missing_a": a.missing,
            "missing_b": b.missing,
        }


@registered("gap", "Why the mean prediction differs", uses=("group",), optional=LEAN)
def gap(record: Record, group: object) -> pd.DataFrame:
    """Return each feature's part of the gap in mean prediction, then the rest and the total."""
    ends = pair_of_groups(record, group)
    if any(cell.mean_prediction is None for cell in record.cells):
        raise AlescoreError(
            "A gap needs the mean predictions of a fitted model, which this result lacks. Run "
            "`explain` with `by`."
        )
    labels = dict(record.naming.labels)
    firsts, seconds = ([cell for cell in record.cells if cell.group == end] for end in ends)
    rows: list[Row] = []
    for first, second in zip(firsts, seconds, strict=True):
        cells = [c for c in record.cells if (c.model, c.outcome) == (first.model, first.outcome)]
        parts = pd.DataFrame(_parts_of_gap(cells, first, second))
        parts["label"] = [labels.get(name, name) for name in parts["part"]]
        # The feature that makes the segments comes first, and the others by their size.
        parts = parts.iloc[
            np.lexsort((-parts["estimate"].abs().fillna(-1), ~parts["part"].isin(record.by)))
        ]
        total = (second.mean_prediction or 0.0) - (first.mean_prediction or 0.0)
        rest = total - float(parts["estimate"].sum())
        sums = [
            {"part": name, "label": name, "estimate": size}
            for name, size in (("rest", rest), ("total", total))
        ]
        means = {"mean_a": first.mean_prediction, "mean_b": second.mean_prediction}
        rows += [cell_keys(first) | means | row for row in [*parts.to_dict("records"), *sums]]
    return table(record, rows, "model part estimate mean_a mean_b missing_a missing_b label")


@registered("monotonicity", "Whether each direction holds", optional=LEAN, in_folder=True)
def monotonicity(record: Record) -> pd.DataFrame:
    """Return whether each stated direction holds, how far it fails, and where most often."""
    rows = []
    for summary in summaries(record):
        if (check := summary.effect.monotonicity) is None:
            continue
        row = effect_keys(summary) | vars(check) | {"holds": check.holds}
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
        "group model feature direction holds share_against worst_from worst_to worst_share"
        " largest_against tolerance",
    )


@registered("segments", "Each segment's mean prediction", optional=KEYS)
def segments(record: Record) -> pd.DataFrame:
    rows = (
        cell_keys(cell) | {"n_rows": cell.n_rows, "mean": cell.mean_prediction}
        for cell in record.cells
        if cell.mean_prediction is not None
    )
    return table(record, rows, "group model n_rows mean")
