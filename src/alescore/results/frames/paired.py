"""Differences that are taken on the same replicates: between models, and between populations."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from alescore.base.errors import AlescoreError
from alescore.base.flags import Flags
from alescore.base.text import find
from alescore.inference.curve import CurveEstimate
from alescore.results.estimands.readings import Statistics, every_metric
from alescore.results.estimands.summary import Summary, summaries
from alescore.results.frames import across
from alescore.results.records import Record

# Of the readings: each group on the common rows, and then each on its own.
_PARTS = {"total": (0, 0, -1, 1), "relationship": (-1, 1, 0, 0), "population": (1, -1, -1, 1)}


def _on(summary: Summary, curve: CurveEstimate | None) -> Summary:
    return Summary(summary.cell, replace(summary.effect, curve=curve or summary.curve))


def decompose(
    record: Record, a: object, b: object, statistics: Statistics = every_metric
) -> pd.DataFrame:
    if all(effect.own is None for cell in record.cells for effect in cell.effects):
        raise AlescoreError(
            "`decompose` needs common rows. Run the study with population='pooled' (--population)."
        )
    rows = []
    for pair in (pair for pair in across.pairs_of(record, a, b) if pair[0].effect.own):
        four = [*pair, *(_on(summary, summary.effect.own) for summary in pair)]
        # All three parts are read where `change` reads the relationship.
        for read in statistics(four, pair):
            rows += [
                across.combined_row(four, read, np.array(w, float)) | {"part": part}
                for part, w in _PARTS.items()
            ]
    return across.tested(record, rows, f"{across.TESTED} part")


def difference(
    record: Record, a: object, b: object, statistics: Statistics = every_metric
) -> pd.DataFrame:
    """Return model b minus model a in each group, from replicates that the two share."""
    first, second = (record.models[find(name, record.models, "model")] for name in (a, b))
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
            for read in statistics(pair, pair):
                row = across.combined_row(pair, read, np.array([-1.0, 1.0]))
                flags = cast(Flags, row["flags"]) - {"different-population", "different-features"}
                rows.append(row | {"model": f"{second} - {first}", "flags": flags})
    return across.tested(record, rows, f"group {across.TESTED}")
