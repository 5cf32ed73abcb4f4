"""What a family's importance needs of the rows, taken while they are at hand.

The importance is the mean of |t|, where t is the sum of the members' centred curves in a row. With
the sign of t held, that is linear in each member's curve, and those linear weights are what is kept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from alescore.ale.steps import level_of
from alescore.base.arrays import Ints
from alescore.data.table import Table
from alescore.results.estimands.ranking import has_importance, point_values
from alescore.results.estimands.summary import Summary
from alescore.results.records import Cell, Effect
from alescore.samples.sample import Sample


def _row_weights(effect: Effect, table: Table, rows: Ints) -> sparse.csr_array:
    """Return, as rows x (points, then codes), the weights that read the effect at each row."""
    axis = effect.axis
    column = table.column(axis.feature)
    values = table.values(axis.feature, rows)
    upper_share = np.zeros(len(rows))
    if axis.numeric and axis.size > 1:
        position = np.interp(values, axis.edges, np.arange(axis.size))
        point = np.where(np.isnan(position), -1, np.floor(position).clip(max=axis.size - 2)).astype(
            int
        )
        upper_share = np.nan_to_num(position - point)
    else:
        point = (
            level_of(column.stored(axis.levels), values) if axis.levels else np.full(len(rows), -1)
        )
    given = table.as_given(axis.feature, rows)
    for number, one in enumerate(effect.coverage.apart):
        point[np.isnan(given) if one.code is None else given == column.stored([one.code])[0]] = (
            axis.size + number
        )

    placed = np.flatnonzero(point >= 0)
    entries = np.concatenate([1 - upper_share[placed], upper_share[placed]])
    upper = point[placed] + (upper_share[placed] > 0)
    shape = len(rows), axis.size + len(effect.coverage.apart)
    return sparse.csr_array((entries, (np.tile(placed, 2), np.append(point[placed], upper))), shape)


def with_family_weights(
    cell: Cell, table: Table, sample: Sample, families: Mapping[str, Sequence[str]]
) -> Cell:
    """Return the cell with each family member's weights, and the error from the sampling of the rows."""
    if not families:
        return cell
    rows = sample.rows
    cluster = sample.cluster
    shares = sample.weights_or_ones / sample.weights_or_ones.sum()
    effects = {effect.axis.feature: effect for effect in cell.effects}
    errors = []
    for family, members in families.items():
        known = [
            name
            for name in members
            if name in effects and has_importance(Summary(cell, effects[name]))
        ]
        readers = {name: _row_weights(effects[name], table, rows) for name in known}
        total = np.zeros(len(rows))
        for name, reader in readers.items():
            total += reader @ point_values(effects[name].curve.point)[0]
        sign = np.sign(total - shares @ total)
        distances = (total - shares @ total) * (sign - shares @ sign)
        influence = shares * (distances - shares @ distances)
        by_unit = (
            influence
            if cluster is None
            else np.bincount(np.unique(cluster, return_inverse=True)[1], influence)
        )
        errors.append((family, float(np.linalg.norm(by_unit))))
        for name, reader in readers.items():
            effects[name] = replace(
                effects[name], family_weights=(shares * (sign - shares @ sign)) @ reader
            )
    return replace(cell, effects=tuple(effects.values()), family_errors=tuple(errors))
