"""Results made apart, side by side."""

import dataclasses
import hashlib
from collections.abc import Mapping

from alescore.base.errors import AlescoreError, warn
from alescore.base.flags import FLAGS
from alescore.base.grid import Axis, Grid
from alescore.results.facts import Facts
from alescore.results.provenance import versions
from alescore.results.records import Cell, Effect, Naming, Record


def compared(records: Mapping[str, Record], settings: Mapping[str, object]) -> Record:
    """Return one record of several, flagged where their grids, classes or scales differ."""
    cells = [
        dataclasses.replace(
            cell, source=name, model=name if len(record.models) == 1 else f"{name}: {cell.model}"
        )
        for name, record in records.items()
        for cell in record.cells
    ]
    by = next((record.by for record in records.values() if record.by), ())
    if any(len(record.by) not in (0, len(by)) for record in records.values()):
        raise AlescoreError(
            "These results have different numbers of `by` columns, so their groups cannot be paired. "
            "Make them with the same `by`."
        )
    rulers = _rulers(cells)
    differences = {
        "different-class": _explain_different_classes(cells),
        "different-scale": len({(cell.outcome.scale, cell.convention) for cell in cells}) > 1,
    }
    everywhere = tuple(flag for flag, differs in differences.items() if differs)
    notes = [FLAGS[flag] for flag in everywhere]
    for note in notes:
        warn(f"{note} Their numbers cannot be compared.")

    def flagged(effect: Effect) -> Effect:
        apart = ("different-grid",) if len(rulers.get(effect.axis.feature, ())) > 1 else ()
        coverage = dataclasses.replace(
            effect.coverage, flags=effect.coverage.flags + everywhere + apart
        )
        return dataclasses.replace(effect, coverage=coverage)

    parts = list(records.values())
    return Record(
        kind="comparison",
        cells=tuple(dataclasses.replace(c, effects=tuple(map(flagged, c.effects))) for c in cells),
        grid=Grid(tuple(axes[0] for axes in rulers.values() if len(axes) == 1)),
        settings={"results": settings},
        facts=Facts(results=tuple(records)),
        versions=versions(),
        data_hash=hashlib.sha256(
            "".join(record.data_hash for record in parts).encode()
        ).hexdigest(),
        naming=Naming(
            tuple(dict(pair for record in parts for pair in record.naming.labels).items()),
            tuple(dict(pair for record in parts for pair in record.naming.families).items()),
        ),
        by=by,
        notes=(*notes, *(f"{name}: {note}" for name, r in records.items() for note in r.notes)),
    )


def _explain_different_classes(cells: list[Cell]) -> bool:
    """Tell whether the cells explain different classes.

    A study says "y = 1" of what a fitted model knows only as "class 1".
    """
    outcomes = {cell.outcome for cell in cells}
    targets = {outcome.target for outcome in outcomes} - {None}
    return len(targets) > 1 or len({(o.classes, o.top_fraction) for o in outcomes}) > 1


def _rulers(cells: list[Cell]) -> dict[str, list[Axis]]:
    """Return the distinct axes on which each feature has a curve."""
    rulers: dict[str, list[Axis]] = {}
    for effect in (effect for cell in cells for effect in cell.effects):
        if effect.curve.point.estimable.any() and effect.coverage.on_shared_grid:
            known = rulers.setdefault(effect.axis.feature, [])
            known += [effect.axis] if effect.axis not in known else []
    return rulers
