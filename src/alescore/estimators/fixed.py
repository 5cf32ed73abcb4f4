"""Models that came fitted. Their intervals cover the sampling of the rows, and no refit."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from alescore.ale.curves import Curves
from alescore.ale.step_map import StepMap
from alescore.core.arrays import Floats
from alescore.effects import partitions
from alescore.effects.moments import errors_of
from alescore.effects.segments import SegmentSums, sum_segment, used_by
from alescore.effects.subject import Subject
from alescore.effects.sums import Sums, added, apart_effects, curves_of, layouts_of, outcome_of
from alescore.engines.model import Model
from alescore.estimators.analysis import Analysis, Estimates
from alescore.grid.placing import Placement
from alescore.inference.curve import CurveEstimate
from alescore.inference.influence import IDS_OF_A_GROUP, CovarianceRoot, delta_method_estimate
from alescore.measures import comparators
from alescore.measures.comparators import HeldOut
from alescore.measures.extras import paired_features, surfaces_among, variants_of
from alescore.results.records import Cell, Effect
from alescore.samples.models import FittedModels
from alescore.samples.segments import Segment

_COEFFICIENT_STEP = 1e-4  # of a standard error
_COEFFICIENT_IDS = 1 << 56


def _coefficient_errors(
    subject: Subject, placed: Placement, point: Curves, nearby: Sequence[Sums]
) -> Floats:
    """Return the curve's errors from the model's own coefficients, as coefficients x changes."""
    errors = np.zeros((len(nearby), 2 * placed.axis.size + point.apart.size))
    for row, sums in zip(errors, nearby, strict=True):
        moved = curves_of(placed, subject, sums)
        row[: placed.axis.size] = moved.effect[0] - point.effect[0]
        row[2 * placed.axis.size :] = moved.apart[0] - point.apart[0]
    return np.nan_to_num(errors) / _COEFFICIENT_STEP


def _curves(
    models: FittedModels,
    placed: Placement,
    found: SegmentSums,
    nearby: Sequence[SegmentSums | None],
    number: int,
) -> dict[tuple[int, int], CurveEstimate]:
    """Return a segment's curves by model and output, for the models that use the feature.

    `nearby` holds, for each model that has a covariance, the sums of its copies with moved coefficients.
    """
    name = placed.axis.feature
    having = {
        (m, output): sums
        for m, subject in enumerate(models.subjects)
        for output, sums in enumerate(found.sums[m])
        if name in subject.table.names
    }
    points = {key: curves_of(placed, models.subjects[key[0]], sums) for key, sums in having.items()}
    if name not in found.moments or (layout := placed.layout(models.given.table)) is None:
        return {key: CurveEstimate.exact(point) for key, point in points.items()}

    n_rows = placed.coverage.n_rows
    step_map = StepMap.of(layout)
    step_sums = [sums.steps[name] for sums in having.values()]
    roots = {}
    for (m, output), rows in zip(
        having, errors_of(step_map, found.moments[name], step_sums, n_rows), strict=True
    ):
        if placed.coverage.apart:
            code_errors = np.nan_to_num(apart_effects(placed, having[m, output])[1])
            rows = block_diag(rows, np.diag(code_errors))
        ids = number * IDS_OF_A_GROUP + np.arange(len(rows))
        if copies := nearby[m]:
            own = [sums[output] for sums in copies.sums]
            more = _coefficient_errors(models.subjects[m], placed, points[m, output], own)
            # The same coefficients serve every segment, so these errors move together in all.
            ids = np.append(ids, _COEFFICIENT_IDS + m * IDS_OF_A_GROUP + np.arange(len(more)))
            rows = np.vstack([rows, more])
        roots[m, output] = CovarianceRoot(ids, rows)

    df = max(n_rows - step_map.n_cells, 1)
    size = max(float(np.abs(root.rows).max()) for root in roots.values())
    return {
        key: delta_method_estimate(points[key], root, df=df, design_df=math.inf, size=size)
        for key, root in roots.items()
    }


def _effect(placed: Placement, curve: CurveEstimate | None) -> Effect:
    """Return a feature's effect, which is absent for a model that does not use it."""
    if curve is not None:
        return Effect(placed.axis, curve, placed.coverage)
    absent = CurveEstimate.exact(Curves.absent(placed.axis.size, len(placed.coverage.apart)))
    return Effect(placed.axis, absent, replace(placed.coverage, flags=("absent",)))


def _with_extras(
    cell: Cell, subject: Subject, placements: Sequence[Placement], held_out: HeldOut | None
) -> Cell:
    options = subject.options
    layouts = layouts_of(subject, placements)
    dependence = comparators.partial_dependence(subject, layouts, options.comparators)
    return replace(
        cell,
        effects=tuple(replace(e, dependence=dependence.get(e.axis.feature)) for e in cell.effects),
        measures=comparators.measure(
            subject, layouts, options.comparators, options.row, held_out, cell.outcome
        ),
        surfaces=surfaces_among(subject, paired_features(options, cell)),
        variants=tuple(variants_of(subject, placements)),
    )


def fixed_cell(
    analysis: Analysis[Segment],
    segment: Segment,
    name: str,
    subject: Subject,
    *,
    sums: Sums,
    effects: Iterable[Effect],
) -> Cell:
    """Return the cell of a model that came fitted. `sums` say what kind of output it has."""
    outcome = outcome_of(subject, sums)
    return replace(
        analysis.new_cell(segment, name, "fixed", outcome, effects),
        engine=subject.engine.name,
        engine_reason=subject.engine_reason,
        material=outcome.material(sums.high - sums.low),
        inputs=subject.table.names,
        tested=False,
    )


@dataclass(frozen=True, eq=False)
class FixedModels:
    """The estimator of rival models. They are worked together, so that their errors are paired.

    Attributes
    ----------
    intervals : bool
        Whether the curves get errors.
    held_out : function
        It gives a model's held-out rows, for permutation importance, if there are any.
    """

    models: FittedModels
    intervals: bool
    held_out: Callable[[Subject], HeldOut | None]

    def estimate(self, analysis: Analysis[Segment]) -> Estimates:
        models = self.models
        segments, totals = self._sums(models.subjects, analysis.samples, errors=self.intervals)
        nearby = [
            self._sums_of_nearby_models(subject, analysis.samples) for subject in models.subjects
        ]
        # A function is known by all that it returned, not by what it gave in one segment.
        overall = [
            added([replace(sums, steps={}, apart={}) for sums in own] for own in by_segment)
            for by_segment in zip(*(total.sums for total in totals), strict=True)
        ]

        estimates: Estimates = []
        for number, (segment, total) in enumerate(zip(segments, totals, strict=True)):
            copies = [by_segment[number] if by_segment else None for by_segment in nearby]
            curves = [
                _curves(models, placed, total, copies, number) for placed in segment.placements
            ]
            estimates.append([])
            for m, (name, subject) in enumerate(zip(models.names, models.subjects, strict=True)):
                for output, sums in enumerate(overall[m]):
                    about = subject.about(output).on(segment.rows)
                    effects = map(
                        _effect, segment.placements, (own.get((m, output)) for own in curves)
                    )
                    cell = fixed_cell(analysis, segment, name, about, sums=sums, effects=effects)
                    if copies[m] is not None:
                        cell = replace(cell, tested=True, simultaneous=True)
                    if analysis.options.has_extras:
                        placements = used_by(subject, segment.placements)
                        cell = _with_extras(cell, about, placements, self.held_out(about))
                    estimates[-1].append(cell)
        return estimates

    def _sums(
        self, subjects: Sequence[Subject], segments: Sequence[Segment], *, errors: bool
    ) -> tuple[Sequence[Segment], list[SegmentSums]]:
        """Return the segments, with exact counts if the table is partitioned, and their sums."""
        if not self.models.scan:
            return segments, [
                sum_segment(subjects, s.placements, s.rows, errors=errors) for s in segments
            ]
        asked = [(segment.rows, segment.placements) for segment in segments]
        summed = partitions.sum_partitions(self.models.scan, subjects, asked, errors=errors)
        counted = [
            replace(s, placements=tuple(exact))
            for s, (_, exact) in zip(segments, summed, strict=True)
        ]
        return counted, [total for total, _ in summed]

    def _sums_of_nearby_models(
        self, subject: Subject, segments: Sequence[Segment]
    ) -> list[SegmentSums] | None:
        """Return, for a model that has a covariance, the sums of its copies with moved coefficients."""
        model = subject.model
        if not (self.intervals and model.interface.nearby):
            return None
        copies = [
            subject.with_nearby_model(Model.of(moved, model.pos_label))
            for moved in model.interface.nearby(_COEFFICIENT_STEP)
        ]
        own = [replace(s, placements=tuple(used_by(subject, s.placements))) for s in segments]
        return self._sums(copies, own, errors=False)[1] if copies else None
