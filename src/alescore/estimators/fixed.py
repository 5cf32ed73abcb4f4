"""Models that came fitted. Their intervals cover the sampling of the rows, and no refit."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.linalg import block_diag

from alescore.ale.curves import Curves
from alescore.ale.steps import StepMap
from alescore.base.arrays import Floats
from alescore.effects import partitions
from alescore.effects.moments import errors_of
from alescore.effects.segments import SegmentSums, Wanted, sum_segment, used_by
from alescore.effects.subject import Subject
from alescore.effects.sums import Sums, added, apart_effects, curves_of, layouts_of, outcome_of
from alescore.engines.model import Model
from alescore.estimators.analysis import Analysis, Estimates
from alescore.grid.placing import Placement
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.inference.influence import (
    IDS_OF_A_GROUP,
    CovarianceRoot,
    as_change,
    compress,
    delta_method_estimate,
    step_for,
)
from alescore.measures import comparators
from alescore.measures.comparators import HeldOut
from alescore.measures.extras import paired_features, surfaces_among, variants_of
from alescore.results.facts import Facts
from alescore.results.records import Cell, Composition, Effect, Monotonicity
from alescore.samples.models import FittedModels
from alescore.samples.sample import Sample

_COEFFICIENT_STEP = 1e-4  # of a standard error
_COEFFICIENT_IDS = 1 << 56


# One curve: a segment's number, a model's and an output's.
_Key = tuple[int, int, int]


def _coefficient_errors(
    subject: Subject, placed: Placement, point: Curves, nearby: Sequence[Sums]
) -> Floats:
    """Return the curve's errors from the model's own coefficients, as coefficients x changes."""
    changes = [as_change(curves_of(placed, subject, sums)) - as_change(point) for sums in nearby]
    return np.asarray(np.nan_to_num(changes) / _COEFFICIENT_STEP)


def _curves(
    subjects: Sequence[Subject],
    placements: Sequence[Placement],
    totals: Sequence[SegmentSums],
    nearby: Sequence[Sequence[SegmentSums] | None],
) -> dict[_Key, CurveEstimate]:
    """Return one feature's curves, for the models that use it.

    `placements` and `totals` are by segment. `nearby` holds, for each model that has a covariance, the
    sums of its copies with moved coefficients.
    """
    name = placements[0].axis.feature
    using = [m for m, subject in enumerate(subjects) if name in subject.table.names]
    points: dict[_Key, Curves] = {}
    roots: dict[_Key, CovarianceRoot] = {}
    degrees: dict[int, int] = {}
    clustered = False
    for number, (placed, total) in enumerate(zip(placements, totals, strict=True)):
        having = {
            (number, m, output): sums for m in using for output, sums in enumerate(total.sums[m])
        }
        points |= {key: curves_of(placed, subjects[key[1]], sums) for key, sums in having.items()}
        if name not in total.moments or (layout := placed.layout(subjects[using[0]].table)) is None:
            continue
        moments = total.moments[name]
        clustered = moments.clustered
        step_sums = [sums.steps[name] for sums in having.values()]
        errors, degrees[number] = errors_of(
            StepMap.of(layout), moments, step_sums, placed.coverage.n_rows
        )
        for (key, sums), sampled in zip(having.items(), errors, strict=True):
            _, m, output = key
            code_errors = np.diag(np.nan_to_num(apart_effects(placed, sums)[1]))
            rows = block_diag(sampled, code_errors) if len(code_errors) else sampled
            rows = np.pad(rows, ((0, 0), (0, len(points[key].nodes))))  # a bend has no such error
            ids = (1 + number) * IDS_OF_A_GROUP + np.arange(len(rows))
            if clustered:  # a cluster may have rows in several segments
                ids[: len(sampled)] = np.arange(len(sampled))
            if copies := nearby[m]:
                more = _coefficient_errors(
                    subjects[m], placed, points[key], [own[output] for own in copies[number].sums]
                )
                # The same coefficients serve every segment, so these errors move together in all.
                ids = np.append(ids, _COEFFICIENT_IDS + m * IDS_OF_A_GROUP + np.arange(len(more)))
                rows = np.vstack([rows, more])
            roots[key] = CovarianceRoot(ids, rows)

    if clustered:
        roots = dict(zip(roots, compress(list(roots.values()), first_id=0), strict=True))
    # All the curves take the same steps, so that their replicates can be set against one another.
    step = min((step_for(points[key], root) for key, root in roots.items()), default=0.0)
    design_df = max(degrees.values()) if clustered else math.inf
    model_df = [subject.model.interface.df for subject in subjects]
    return {
        key: delta_method_estimate(
            point,
            roots[key],
            df=min(degrees[key[0]], model_df[key[1]]),
            design_df=min(design_df, model_df[key[1]]),
            step=step,
        )
        if key in roots
        else CurveEstimate.exact(point)
        for key, point in points.items()
    }


def _composition(placed: Placement, sums: Sums, missing: float) -> Composition:
    weights, totals, masses, beyond = sums.composition[placed.axis.feature]
    return Composition(
        feature=placed.axis.feature,
        chained=placed.axis.chained,
        step_shares=weights / sums.weight,
        step_effects=totals / np.where(weights > 0, weights, 1.0),
        shares=masses / sums.weight,
        beyond=float(beyond[0] / sums.weight),
        missing=missing,
    )


def _monotonicity(placed: Placement, sums: Sums, direction: str, tolerance: float) -> Monotonicity:
    against = sums.against[placed.axis.feature]
    shares = against.weights[0] / against.weights[1].clip(min=1e-300)
    assert placed.kept is not None
    by_step = np.full(placed.axis.size + 1, np.nan)
    by_step[[*placed.kept, -1]] = shares[:-1]
    return Monotonicity(direction, float(shares[-1]), by_step, against.largest, tolerance)


def _of_folds(
    placed: Placement, subject: Subject, total: Sums, folds: Sequence[Sums]
) -> CurveEstimate:
    """Return each fold's curve. A step that a fold has no rows for is that of all the folds."""
    name = placed.axis.feature
    curves = [
        curves_of(
            placed,
            subject,
            replace(sums, steps={name: sums.steps[name].or_else(total.steps[name])}, bends={}),
        )
        for sums in folds
        if sums.steps[name].mass.any()
    ]
    return CurveEstimate.of_fits(Curves.stack(curves), Scheme.of_folds(len(curves), len(curves)))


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
    analysis: Analysis,
    segment: Sample,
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

    `held_out` gives a model's held-out rows, for permutation importance, if there are any.
    """

    models: FittedModels
    wanted: Wanted
    tolerance: float  # of a move against a direction
    held_out: Callable[[Subject], HeldOut | None]

    def estimate(self, analysis: Analysis) -> Estimates:
        """Return a cell for each segment, model and output."""
        models = self.models
        segments = analysis.samples
        by_fold = [self._sums_of_folds(segment) for segment in segments]
        if models.folds:
            totals = [reduce(operator.add, folds) for folds in by_fold]
        else:
            segments, totals = self._sums(models.subjects, segments, self.wanted)
        nearby = [
            self._sums_of_nearby_models(subject, analysis.samples) for subject in models.subjects
        ]
        by_feature = zip(*(segment.placements for segment in segments), strict=True)
        curves = [_curves(models.subjects, placements, totals, nearby) for placements in by_feature]
        # A function is known by all that it returned, not by what it gave in one segment.
        overall = [
            added([sums.without_features() for sums in own] for own in by_segment)
            for by_segment in zip(*(total.sums for total in totals), strict=True)
        ]

        estimates: Estimates = [[] for _ in segments]
        for number, segment in enumerate(segments):
            for m, (name, subject) in enumerate(zip(models.names, models.subjects, strict=True)):
                for output, sums in enumerate(totals[number].sums[m]):
                    about = subject.about(output).on(segment.rows)
                    folds = [fold.sums[m][output] for fold in by_fold[number]]
                    effects = [
                        self._effect(placed, about, own.get((number, m, output)), sums, folds)
                        for placed, own in zip(segment.placements, curves, strict=True)
                    ]
                    cell = replace(
                        fixed_cell(
                            analysis, segment, name, about, sums=overall[m][output], effects=effects
                        ),
                        tested=nearby[m] is not None,
                        simultaneous=nearby[m] is not None,
                        mean_prediction=sums.predicted / sums.weight,
                        weight=sums.weight,
                        composition=self._compositions(segment, sums),
                    )
                    if analysis.options.has_extras:
                        cell = _with_extras(
                            cell, about, used_by(subject, segment.placements), self.held_out(about)
                        )
                    estimates[number].append(cell)
        return estimates

    def method(self, cells: Sequence[Cell], facts: Facts) -> str:
        if any(cell.simultaneous for cell in cells):
            return (
                f"The {facts.level} intervals of a statsmodels result cover the sampling of these rows, "
                "and the covariance of its coefficients."
            )
        if not self.wanted.errors:
            return ""
        return (
            f"The {facts.level} intervals come from each row's influence on the curve, and cover only the "
            "sampling of these rows. They say nothing of a refitted model."
        )

    def _effect(
        self,
        placed: Placement,
        subject: Subject,
        curve: CurveEstimate | None,
        sums: Sums,
        folds: Sequence[Sums],
    ) -> Effect:
        """Return a feature's effect, which is absent for a model that does not use it."""
        name = placed.axis.feature
        if curve is None:
            absent = CurveEstimate.exact(
                Curves.absent(placed.axis.size, len(placed.coverage.apart))
            )
            return Effect(placed.axis, absent, replace(placed.coverage, flags=("absent",)))
        return Effect(
            axis=placed.axis,
            curve=curve,
            coverage=placed.coverage,
            paired=_of_folds(placed, subject, sums, folds)
            if folds and name in sums.steps
            else None,
            monotonicity=_monotonicity(
                placed, sums, self.wanted.monotone[name].name, self.tolerance
            )
            if name in sums.against
            else None,
        )

    def _compositions(self, segment: Sample, sums: Sums) -> tuple[Composition, ...]:
        missing = {
            placed.axis.feature: placed.coverage.apart[0].share for placed in segment.placements
        }
        return tuple(
            _composition(placed, sums, missing.get(placed.axis.feature, 0.0))
            for placed in self.wanted.pooled
            if placed.axis.feature in sums.composition
        )

    def _sums_of_folds(self, segment: Sample) -> list[SegmentSums]:
        """Return the sums of each fold's model over its own held-out rows in the segment."""
        folds = [
            (subject, np.intersect1d(rows, segment.rows)) for subject, rows in self.models.folds
        ]
        cluster = self.models.given.cluster
        return [
            sum_segment([subject], segment.placements, rows, self.wanted, cluster)
            for subject, rows in folds
            if len(rows)
        ]

    def _sums(
        self, subjects: Sequence[Subject], segments: Sequence[Sample], wanted: Wanted
    ) -> tuple[Sequence[Sample], list[SegmentSums]]:
        """Return the segments, with exact counts if the table is partitioned, and their sums."""
        if not self.models.scan:
            cluster = self.models.given.cluster
            return segments, [
                sum_segment(subjects, s.placements, s.rows, wanted, cluster) for s in segments
            ]
        asked = [(segment.rows, segment.placements) for segment in segments]
        summed = partitions.sum_partitions(self.models.scan, subjects, asked, wanted)
        counted = [
            replace(s, placements=tuple(exact))
            for s, (_, exact) in zip(segments, summed, strict=True)
        ]
        return counted, [total for total, _ in summed]

    def _sums_of_nearby_models(
        self, subject: Subject, segments: Sequence[Sample]
    ) -> list[SegmentSums] | None:
        """Return, for a model that has a covariance, the sums of its copies with moved coefficients."""
        model = subject.model
        if not (self.wanted.errors and model.interface.nearby):
            return None
        copies = [
            subject.with_nearby_model(Model.of(moved, model.pos_label))
            for moved in model.interface.nearby(_COEFFICIENT_STEP)
        ]
        own = [replace(s, placements=tuple(used_by(subject, s.placements))) for s in segments]
        return self._sums(copies, own, Wanted(whole=self.wanted.whole))[1] if copies else None
