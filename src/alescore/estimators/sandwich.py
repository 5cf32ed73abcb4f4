"""`linear` and `logit` without a survey design: one fit on all the rows, with a sandwich variance.

No fold and no seed moves these numbers. A row's influence on a curve is that on the coefficients,
carried through by the curve's numerical derivative, plus that of its own local effects and mass.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alescore.ale.step_map import StepMap
from alescore.core.arrays import Array, Floats
from alescore.core.captured_warnings import captured_warnings
from alescore.effects.subject import Subject
from alescore.effects.sums import apart_effects, sum_batch, sum_effects
from alescore.estimators.analysis import Estimates, StudyAnalysis
from alescore.estimators.linearised import LinearisedGroup, linearised_effects
from alescore.estimators.refitted import RefittedLearner
from alescore.grid.placing import Placement
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.inference.influence import LinearisedCurve, as_change, n_sampled
from alescore.inference.replication import Plan
from alescore.learners.fits import OutcomeFit, Task, fitted_subject, outcome_fits, placements_in
from alescore.learners.unpenalised import (
    coefficient_influence,
    coefficients_of,
    orthogonal_directions,
    with_coefficients,
)
from alescore.results.measures import WITH_INTERVALS
from alescore.results.records import Cell

_STEP = 1e-6  # the root mean square move of the linear predictor, in its own standard deviations


def _derivative(base: Floats, shifted: Sequence[Floats], step: float) -> Floats:
    """Return the forward differences, as coefficients x values, with 0 for a missing value."""
    return np.nan_to_num((np.array(shifted).reshape(len(shifted), len(base)) - base) / step)


def _sampling_moves(
    subject: Subject, placements: Sequence[Placement], plan: Plan
) -> list[dict[str, Floats]]:
    """Return, by outcome and feature, each replicate's move of the curve with the model held fixed."""
    table = subject.table
    weights = np.ones(table.n_rows) if subject.weights is None else subject.weights
    layouts = [layout for placed in placements if (layout := placed.layout(table))]
    step_maps = {layout.axis.feature: StepMap.of(layout) for layout in layouts}
    cell_weights: dict[str, Array] = {
        name: np.bincount(
            steps.cells(table.values(name, subject.rows)) + 1,
            weights[subject.rows],
            steps.n_cells + 1,
        )[1:]
        for name, steps in step_maps.items()
    }
    totals = sum_effects(subject, placements)
    by_unit = [
        {
            name: np.zeros((plan.n_units, n_sampled(s.layout.axis.size)))
            for name, s in step_maps.items()
        }
        for _ in totals
    ]
    for rows in subject.batches():
        _, local_effects = sum_batch(subject, placements, rows, keep=True)
        for outcome, local in enumerate(local_effects):
            for name, (ends, effects) in local.by_feature.items():
                steps = step_maps[name]
                sums = totals[outcome].steps[name]
                slot, row = np.nonzero(ends >= 0)
                deviations = np.zeros((len(rows), len(steps.layout.kept)))
                deviations[row, ends[slot, row]] = effects[slot, row] - sums.mean[ends[slot, row]]
                mass = np.zeros(steps.layout.axis.size)
                mass[steps.layout.kept] = sums.mass / sums.mass.sum()
                terms = steps.sampling_terms(
                    table.values(name, rows),
                    weights[rows],
                    deviations=deviations[:, steps.end],
                    from_level=local.own - sums.predicted / sums.mass.sum(),
                )
                influence = terms @ steps.influence_of_terms(cell_weights[name], mass)
                if subject.options.convention == "paper":  # its masses are equal, whatever the rows
                    influence[:, len(mass) : 2 * len(mass)] = 0
                units, summed = plan.unit_totals(rows, influence)
                by_unit[outcome][name][units] += summed
    return [{name: plan.combine(summed) for name, summed in own.items()} for own in by_unit]


def _linearise(
    task: Task, learner: int, plan: Plan
) -> tuple[LinearisedGroup, list[OutcomeFit], Scheme]:
    """Return one group's curves; and its findings, whose comparators have that scheme's replicates."""
    members = task.members
    n_rows = len(members.rows)
    with captured_warnings():  # the folds' fits have said the same
        subject, labels = fitted_subject(task, learner, np.ones(n_rows))
    pipeline = subject.model.raw
    influence = coefficient_influence(
        pipeline,
        subject.table.frame(subject.rows),
        labels,
        weights=members.weights_or_ones,
        cluster=members.cluster,
        cutoff_sensitivity=members.target.sensitivity(members.values, members.weights),
    )
    scale = np.sqrt(plan.scheme.multipliers)[:, None]
    coefficient_errors = plan.moves(subject.rows, influence) * scale
    df = min(plan.scheme.df, max(n_rows - int(influence.any(axis=0).sum()), 1))

    wanted = [name for name in task.options.comparators if name != "permutation"]
    placements = placements_in(task, subject)
    base = outcome_fits(task, subject, wanted, placements=placements)
    coefficients = coefficients_of(pipeline)
    # Derivatives are taken along orthogonal columns, since correlated ones would lose their digits.
    directions = orthogonal_directions(
        pipeline, subject.table.frame(subject.rows), members.weights_or_ones
    )
    coefficient_errors = coefficient_errors @ np.linalg.pinv(directions, rcond=1e-15)
    step = _STEP * (1.0 if subject.model.interface.counts else max(1.0, float(np.std(labels))))
    with_intervals = [name for name in wanted if name in WITH_INTERVALS]

    def moved_by(shift: Floats) -> list[OutcomeFit]:
        moved = with_coefficients(pipeline, coefficients + shift.reshape(coefficients.shape))
        model = task.learners[learner].model(moved, members.target, subject.table)
        return outcome_fits(
            task, subject.with_nearby_model(model), with_intervals, placements=placements
        )

    shifted = [moved_by(shift) for shift in step * directions]

    sampling_moves = _sampling_moves(subject, placements, plan)
    totals = sum_effects(subject, placements)

    def linearised(outcome: int, field: str, *, sampled: bool) -> dict[str, LinearisedCurve]:
        curves = {}
        for position, placed in enumerate(placements):
            point = getattr(base[outcome], field)[position]
            nearby = [as_change(getattr(found[outcome], field)[position]) for found in shifted]
            errors = coefficient_errors @ _derivative(as_change(point), nearby, step)
            independent = errors[:0]
            if sampled and placed.axis.feature in sampling_moves[outcome]:
                own_errors = sampling_moves[outcome][placed.axis.feature] * scale
                errors[:, : own_errors.shape[1]] += own_errors
                code_errors = np.diag(np.nan_to_num(apart_effects(placed, totals[outcome])[1]))
                independent = np.pad(code_errors, ((0, 0), (own_errors.shape[1], 0)))
            curves[placed.axis.feature] = LinearisedCurve(point, errors, independent, errors[:0])
        return curves

    outcomes = range(len(base))
    # The common population's rows are held fixed, so they add no error.
    group = LinearisedGroup(
        curves=[linearised(outcome, "curves", sampled=not task.common) for outcome in outcomes],
        df=df,
        own=[linearised(outcome, "own", sampled=True) for outcome in outcomes]
        if task.common
        else None,
    )

    root = np.linalg.qr(coefficient_errors, mode="r")
    for outcome, found in enumerate(base):
        nearby_values = [{m.key: m.value for m in near[outcome].measures} for near in shifted]
        measures = []
        for measure in found.measures:
            values = np.array([near.get(measure.key, np.nan) for near in nearby_values])
            replicates = measure.value + root @ (values - measure.value) / step
            measures.append(replace(measure, replicates=replicates))
        base[outcome] = replace(found, measures=tuple(measures))
    return group, base, Scheme(np.arange(len(root)), np.ones(len(root)), df, df)


def _with_point(folded: CurveEstimate | None, whole: CurveEstimate | None) -> CurveEstimate | None:
    return replace(folded, point=whole.point) if folded and whole else None


@dataclass(frozen=True)
class SandwichLearner:
    """The estimator of the unpenalised learner at this position. Its folds give held-out scores."""

    position: int

    def estimate(self, analysis: StudyAnalysis) -> Estimates:
        """Return the curves of one fit on all the rows, with the variance of its coefficients."""
        tasks = analysis.cross_fitting.tasks
        folded = analysis.estimates(RefittedLearner(self.position))
        comparators: dict[int, tuple[list[OutcomeFit], Scheme]] = {}

        def linearise(t: int, plan: Plan) -> LinearisedGroup:
            group, fits, scheme = _linearise(tasks[t], self.position, plan)
            comparators[t] = fits, scheme
            return group

        estimates: Estimates = []
        for t, by_outcome in enumerate(linearised_effects(analysis, linearise)):
            fits, scheme = comparators[t]
            estimates.append([])
            for cell, whole, fit in zip(folded[t], by_outcome, fits, strict=True):
                if fit.logarithmic:
                    whole = [effect.from_logarithms() for effect in whole]
                effects = tuple(
                    replace(
                        own, dependence=dependence, paired=_with_point(on_folds.curve, own.curve)
                    )
                    for own, on_folds, dependence in zip(
                        whole, cell.effects, fit.dependence, strict=True
                    )
                )
                permutation = tuple(
                    replace(measure, replicates=np.full(len(scheme), np.nan))
                    for measure in cell.measures
                    if measure.name == "permutation"
                )
                measures = fit.measures + permutation
                estimates[t].append(
                    replace(
                        cell,
                        effects=effects,
                        measures=measures,
                        scheme=scheme,
                        r_squared=fit.r_squared,
                    )
                )
        return estimates

    def on_shared_replicates(self, analysis: StudyAnalysis) -> Estimates:
        """Return the whole sample's curves with the folds' errors, which other learners share."""

        def shared(folded: Cell, whole: Cell) -> Cell:
            effects = (
                replace(
                    one,
                    curve=replace(one.curve, point=other.curve.point),
                    own=_with_point(one.own, other.own),
                )
                for one, other in zip(folded.effects, whole.effects, strict=True)
            )
            return replace(folded, effects=tuple(effects))

        both = zip(
            analysis.estimates(RefittedLearner(self.position)),
            analysis.estimates(self),
            strict=True,
        )
        return [list(map(shared, folded, whole)) for folded, whole in both]
