"""A model's predictive margins: its mean prediction with every row set to one value."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from alescore.ale.curves import Curves
from alescore.ale.nodes import Nodes, lay_nodes
from alescore.base.arrays import Floats, Ints
from alescore.effects.subject import Subject
from alescore.engines.base import Replacement
from alescore.grid.placing import Placement, tally_of


def nodes_of(subject: Subject, placed: Placement) -> Nodes:
    """Return the values between a feature's edges at which its margins are also taken."""
    if not placed.axis.numeric or placed.axis.size < 2:
        return Nodes()
    known = placed.axis.feature in subject.table.names
    whole = known and tally_of(subject.table, placed.axis.feature, None).whole()
    return lay_nodes(placed.axis.edges, whole=whole)


def predictions_at_margins(
    subject: Subject, placed: Placement, nodes: Nodes
) -> Iterator[tuple[Ints, Floats]]:
    """Yield batches of the rows that have the feature, with their predictions at each point and node.

    Those are outputs x (points + nodes) x rows, and NaN at a level that the rows do not support.
    """
    axis = placed.axis
    table = subject.table
    layout = placed.layout(table)
    assert layout is not None
    values = np.array([*axis.edges, *nodes.values]) if axis.numeric else layout.values
    places = np.arange(len(values)) if axis.numeric else layout.kept
    own = table.values(axis.feature, subject.rows)
    having = subject.on(subject.rows[~np.isnan(own) if axis.numeric else np.isin(own, values)])
    for rows in having.batches():
        picks = np.repeat(np.arange(len(values))[:, None], len(rows), axis=1)
        asked = Replacement(table.position(axis.feature), values, picks)
        (moved,) = subject.engine.ask(table, rows, [asked]).moved
        predictions = np.full((len(moved), axis.size + len(nodes), len(rows)), np.nan)
        predictions[:, places] = subject.scaled(moved)
        yield rows, predictions


def with_margins(subject: Subject, placed: Placement, by_output: list[Curves]) -> list[Curves]:
    """Return one feature's curve for each output, with its margins. Between edges it stays on its chords."""
    nodes = nodes_of(subject, placed)
    extended = [curves.with_nodes(nodes, margins=True) for curves in by_output]
    if placed.kept is None:
        return extended
    totals = np.zeros(1)
    weight = 0.0
    for rows, predictions in predictions_at_margins(subject, placed, nodes):
        weights = np.ones(len(rows)) if subject.weights is None else subject.weights[rows]
        totals = totals + predictions @ weights
        weight += weights.sum()
    return [
        replace(curves, bend=np.zeros_like(curves.bend), margins=margins[None])
        for curves, margins in zip(extended, np.asarray(totals) / weight, strict=True)
    ]
