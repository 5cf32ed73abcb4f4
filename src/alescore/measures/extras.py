"""What can be asked for beside the four metrics: comparators, interactions and sensitivity."""

import contextlib
from collections.abc import Iterator, Sequence
from itertools import combinations, product

from alescore.ale.reading import heterogeneity, peak
from alescore.ale.surfaces import Surface
from alescore.base.options import Options
from alescore.data.table import Table
from alescore.effects.pairs import NoSurface, pair_options, surface_of
from alescore.effects.subject import Subject
from alescore.effects.sums import curves_of, sum_effects
from alescore.grid.placing import Placement, place_feature, similarity_in, tally_of
from alescore.measures import margins
from alescore.results.estimands.metrics import METRICS, Site, universal_metrics
from alescore.results.records import Cell, Variant

_ROUNDING = 1e-4  # of the least move that is material; single precision stays under it
_BINS = (5, 10, 20, 40)
_TRIMS = (0.0, 0.01, 0.05)


def check_extras(options: Options, table: Table) -> None:
    for name in options.interactions if isinstance(options.interactions, tuple) else ():
        table.position(name)
    margins.given_row(table, {}, options.row or {}, table.names)


def paired_features(options: Options, cell: Cell) -> tuple[str, ...]:
    """Return the features whose pairs get a surface: those named, or those that interact most.

    Heterogeneity finds a feature that interacts, even where it has no main effect.
    """
    if isinstance(options.interactions, tuple):
        return tuple(name for name in options.interactions if name in cell.inputs)
    spreads = {
        effect.axis.feature: heterogeneity(
            effect.axis, (effect.own or effect.curve).point.spread[0]
        )
        for effect in cell.effects
    }
    interacting = [name for name, spread in spreads.items() if spread > _ROUNDING * cell.material]
    return tuple(sorted(interacting, key=lambda name: -spreads[name])[: options.interactions])


def surfaces_among(subject: Subject, features: Sequence[str]) -> tuple[Surface, ...]:
    options = pair_options(subject, features)
    surfaces = []
    for a, b in combinations(features, 2):
        with contextlib.suppress(NoSurface):
            surfaces.append(surface_of(subject, a, b, options))
    return tuple(surfaces)


def variants_of(subject: Subject, placements: Sequence[Placement]) -> Iterator[Variant]:
    """Yield the numeric features' metrics on other grids, with UAS read where it was."""
    table = subject.table
    options = subject.options
    axes = [p.axis for p in placements if p.axis.numeric and p.kept is not None]
    if not (axes and options.sensitivity):
        return
    tallies = [tally_of(table, axis.feature, subject.weights, subject.rows) for axis in axes]
    at = {axis.feature: repr(axis.at) for axis in axes}
    for bins, trim in dict.fromkeys([(options.bins, options.trim), *product(_BINS, _TRIMS)]):
        other = subject.using(bins=bins, trim=trim, at=at, grid={})
        laid = [
            place_feature(
                table.column(axis.feature), [rows], other.options, similarity_in(table, None)
            )[1][0]
            for axis, rows in zip(axes, tallies, strict=True)
            if len(rows) > 2
        ]
        sums = sum_effects(other, laid)[subject.output]
        for placed in laid:
            curves = curves_of(placed, other, sums)
            if (place := peak(curves.effect[0])) is not None:
                site = Site(placed.axis, place, curves.mass[0], options.convention)
                values = (
                    (n, float(METRICS[n].function(curves, site)[0])) for n in universal_metrics()
                )
                yield Variant(placed.axis.feature, bins, trim, tuple(values))
