"""The ranking of features, or of their families."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from alescore.base.checking import names
from alescore.base.errors import AlescoreError
from alescore.results.estimands.ranking import (
    Importance,
    family_importance,
    importance_of,
    rank_ranges,
)
from alescore.results.estimands.summary import Summary
from alescore.results.frames.registry import (
    KEYS,
    registered,
)
from alescore.results.frames.rows import Row, cell_keys, table
from alescore.results.records import Cell, Record

_COLUMNS = "importance conf_low conf_high rank rank_low rank_high"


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
        own = [Summary(cell, effect) for effect in cell.effects]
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
                [Summary(cell, e) for e in cell.effects if family_of.get(e.axis.feature) == family],
                dict(cell.family_errors).get(family, 0.0),
            )
            for family in families
        ]
        rows += _ranked(cell, [{"family": family} for family in families], sizes)
    return _with_whole_ranks(table(record, rows, f"group model family {_COLUMNS}"))
