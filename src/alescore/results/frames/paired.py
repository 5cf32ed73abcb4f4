"""Differences that are taken on the same replicates: between models, and between populations."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from alescore.base.errors import AlescoreError
from alescore.base.flags import Flags
from alescore.inference.curve import CurveEstimate
from alescore.results.estimands.contrasts import Endpoints
from alescore.results.estimands.metrics import METRICS
from alescore.results.estimands.summary import Summary, summaries
from alescore.results.frames import across
from alescore.results.frames.findings import leading_metric
from alescore.results.frames.registry import (
    pair_of_models,
    registered,
)
from alescore.results.frames.rows import INTERVAL, effect_keys, estimate_columns, table
from alescore.results.records import Record

# Of the readings: each group on the common rows, and then each on its own.
_PARTS = {"total": (0, 0, -1, 1), "relationship": (-1, 1, 0, 0), "population": (1, -1, -1, 1)}


def _on(summary: Summary, curve: CurveEstimate | None) -> Summary:
    # It is not the cell's own effect, so `Summary.of` would only displace the summary that tables share.
    return Summary(summary.cell, replace(summary.effect, curve=curve or summary.curve))


@registered("decompose", "The parts of a change", uses=("group", "contrasts"))
def decompose(record: Record, group: object, contrasts: Sequence[Endpoints] = ()) -> pd.DataFrame:
    """Return a change between two groups as a total, a relationship and a population."""
    if all(effect.own is None for cell in record.cells for effect in cell.effects):
        raise AlescoreError(
            "`decompose` needs common rows. Run the study with population='pooled' (--population)."
        )
    rows = []
    for pair in (pair for pair in across.pairs_of(record, group) if pair[0].effect.own):
        four = [*pair, *(_on(summary, summary.effect.own) for summary in pair)]
        # All three parts are read where `change` reads the relationship.
        for read in across.statistics_of(contrasts)(four, pair):
            rows += [
                across.combined_row(four, read, np.array(w, float)) | {"part": part}
                for part, w in _PARTS.items()
            ]
    return across.tested(record, rows, f"{across.TESTED} part")


@registered("difference", "The difference between two models", uses=("model", "contrasts"))
def difference(record: Record, model: object, contrasts: Sequence[Endpoints] = ()) -> pd.DataFrame:
    """Return the second model less the first in each group, from replicates that the two share."""
    first, second = pair_of_models(record, model)
    found = {
        (s.cell.model, s.cell.adjustment, s.cell.group, s.cell.outcome, s.axis.feature): s
        for s in summaries(record)
    }
    rows = []
    for summary in found.values():
        if summary.cell.model == first:
            other = found[
                second,
                summary.cell.adjustment,
                summary.cell.group,
                summary.cell.outcome,
                summary.axis.feature,
            ]
            pair = [_on(one, one.effect.paired) for one in (summary, other)]
            for read in across.statistics_of(contrasts)(pair, pair):
                row = across.combined_row(pair, read, np.array([-1.0, 1.0]))
                flags = cast(Flags, row["flags"]) - {"different-population", "different-features"}
                rows.append(row | {"model": f"{second} - {first}", "flags": flags})
    return across.tested(record, rows, f"group {across.TESTED}")


@registered("rivals", "Each model's effect, read where the first model's is")
def rivals(record: Record) -> pd.DataFrame:
    """Return every model's leading metric between the two values that the first model's lies between."""
    metric = METRICS[leading_metric(record)]
    leaders: dict[Hashable, Summary] = {}
    rows = []
    for summary in summaries(record):
        cell = summary.cell
        leader = leaders.setdefault(
            (cell.group, cell.adjustment, cell.outcome, summary.axis.feature), summary
        )
        site = leader.site if leader.site and leader.axis == summary.axis else summary.site
        estimate = estimate_columns(summary, summary.estimate(metric, site))
        rows.append(effect_keys(summary) | estimate | {"metric": metric.name})
    return table(record, rows, f"group model feature metric {INTERVAL}")
