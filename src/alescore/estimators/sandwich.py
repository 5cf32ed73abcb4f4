"""`linear`, `logit` and `poisson` without a survey design: one fit on all the rows, with a sandwich variance.

No fold and no seed moves these numbers. A row's influence on a curve is that on the coefficients,
carried through by the curve's numerical derivative, plus that of its own local effects and mass.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product, zip_longest

import numpy as np

from alescore.ale.curves import Curves
from alescore.ale.steps import StepMap
from alescore.base.arrays import Floats
from alescore.effects.margins import predictions_at_margins
from alescore.effects.moments import row_influences
from alescore.effects.subject import Subject
from alescore.effects.sums import Sums, apart_effects, sum_batch, sum_effects
from alescore.estimators.analysis import Analysis, Estimates
from alescore.estimators.learners.cross_fitting import CrossFitting
from alescore.estimators.learners.fits import (
    OutcomeFit,
    Task,
    fitted_subject,
    outcome_fits,
    placements_in,
)
from alescore.estimators.learners.straight import orthogonal_directions, with_coefficients
from alescore.estimators.linearised import LinearisedGroup, linearised_effects
from alescore.estimators.refitted import RefittedLearner
from alescore.grid.placing import Placement
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme, error_without_events
from alescore.inference.influence import Changes, LinearisedCurve, as_change
from alescore.inference.replication import Plan
from alescore.regression.solving import Regression
from alescore.regression.variance import coefficient_errors
from alescore.results.facts import Facts
from alescore.results.records import WITH_INTERVALS, Cell

_STEP = 1e-6  # the root mean square move of the linear predictor, in its own standard deviations
_UNBOUNDED = "unbounded: a level has no events, or only events"


def _derivative(base: Floats, shifted: Sequence[Floats], step: float) -> Floats:
    """Return the forward differences, as coefficients x values, with 0 for a missing value."""
    return np.nan_to_num((np.array(shifted).reshape(len(shifted), len(base)) - base) / step)


def _sampling_moves(
    subject: Subject,
    placements: Sequence[Placement],
    curves: Sequence[Sequence[Curves]],
    sums: Sequence[Sums],
    plan: Plan,
) -> list[list[Floats]]:
    """Return, by outcome and feature, each replicate's move of these curves with the model held fixed."""
    table = subject.table
    weights = np.ones(table.n_rows) if subject.weights is None else subject.weights
    totals = [[np.zeros((plan.n_units, Changes.of(one).width)) for one in own] for own in curves]
    step_maps = {
        position: StepMap.of(layout)
        for position, placed in enumerate(placements)
        if (layout := placed.layout(table))
    }

    for rows in subject.batches():
        _, local_effects = sum_batch(subject, placements, rows, keep=True)
        for (outcome, local), (position, steps) in product(
            enumerate(local_effects), step_maps.items()
        ):
            name = steps.layout.axis.feature
            values = table.values(name, rows)
            influence = row_influences(
                steps, values, local, weights[rows], sums[outcome].steps[name]
            )
            if subject.options.convention == "paper":  # its masses are equal, whatever the rows
                influence[:, Changes.of(curves[outcome][position]).mass] = 0
            units, of_units = plan.unit_totals(rows, influence)
            totals[outcome][position][units, : influence.shape[1]] += of_units

    for position in (position for position in step_maps if curves[0][position].has_margins):
        nodes = curves[0][position].nodes
        batches = list(predictions_at_margins(subject, placements[position], nodes))
        rows = np.concatenate([rows for rows, _ in batches])
        shares = weights[rows, None] / weights[rows].sum()
        for outcome, predictions in enumerate(np.concatenate([own for _, own in batches], axis=2)):
            point = curves[outcome][position]
            influence = shares * np.nan_to_num(predictions.T - point.margins)
            units, of_units = plan.unit_totals(rows, influence)
            totals[outcome][position][units, Changes.of(point).margins] += of_units
    return [[plan.combine(total) for total in own] for own in totals]


def _separated_levels(task: Task, placed: Placement, outcome: int) -> dict[int, float]:
    """Return the points whose levels have no events, or only events, each with the error of its mean."""
    sample = task.sample
    events = sample.events_of(outcome)
    layout = placed.layout(task.table)
    if events is None or layout is None or placed.axis.numeric:
        return {}
    values = task.table.values(placed.axis.feature, np.arange(len(events)))
    errors = {}
    for point, level in zip(layout.kept.tolist(), layout.values, strict=True):
        rows = np.flatnonzero(values == level)
        if not events[rows].any() or (sample.exposure is None and events[rows].all()):
            shares = sample.weights_or_ones[rows] / sample.weights_or_ones[rows].sum()
            exposure = 1.0 if sample.exposure is None else sample.exposure[rows]
            one_event = float((shares**2 / exposure).sum())
            errors[point] = error_without_events(one_event, rate=sample.exposure is not None)
    return errors


def _independent_errors(
    task: Task, placed: Placement, point: Curves, outcome: int, code_errors: Floats
) -> Floats:
    """Return the errors of the codes' effects, and those of the separated levels, as any x changes."""
    at = Changes.of(point)
    errors = [code_errors[:, None] * np.eye(at.width)[at.apart]]
    separated = _separated_levels(task, placed, outcome)
    layout = placed.layout(task.table)
    for level, error in separated.items() if task.options.scale != "log-odds" else ():
        assert layout is not None
        steps = StepMap.of(layout)
        # Every prediction at this level moves by the error.
        row = np.zeros(at.width)
        row[at.effect] = (np.arange(placed.axis.size) == level) - float(
            level == placed.axis.reference
        )
        row[at.level] = point.mass[0, level]
        row[at.base][layout.kept[steps.end]] = layout.kept[steps.start] == level
        row[at.top][layout.kept[steps.end]] = layout.kept[steps.end] == level
        row[at.margins][level : level + 1] = 1
        errors.append(error * row[None])
    return np.vstack(errors)


def _with_replicates(
    task: Task, outcome: int, fits: Sequence[OutcomeFit], root: Floats, step: float
) -> OutcomeFit:
    """Return the first fit, with its comparators' replicates. The others have moved coefficients."""
    fit, *nearby = fits
    unbounded = {
        (placed.axis.feature, level)
        for placed in task.sample.placements
        for point in _separated_levels(task, placed, outcome)
        for level in (
            placed.axis.levels if point == placed.axis.reference else [placed.axis.levels[point]]
        )
    }
    nearby_values = [{measure.key: measure.value for measure in one.measures} for one in nearby]
    measures = []
    for measure in fit.measures:
        values = np.array([own.get(measure.key, np.nan) for own in nearby_values])
        measure = replace(
            measure, replicates=measure.value + root @ (values - measure.value) / step
        )
        if measure.name.startswith("coefficient") and (measure.feature, measure.level) in unbounded:
            measure = replace(measure, replicates=measure.replicates * np.nan, note=_UNBOUNDED)
        measures.append(measure)
    return replace(fit, measures=tuple(measures))


def _coefficient_errors(task: Task, regression: Regression, plan: Plan) -> Floats:
    """Return a root of the coefficients' sandwich covariance, with a row for each replicate."""
    sample = task.sample
    observations = replace(regression.observations, cluster=sample.cluster)
    regression = replace(regression, matrix=replace(regression.matrix, observations=observations))
    errors = coefficient_errors(regression, [plan], sample.cutoff_sensitivity)
    identity = np.eye(len(regression.coefficients))
    (moves,), _ = errors.of(identity, identity)
    return np.asarray(moves * np.sqrt(plan.scheme.multipliers)[:, None])


def _linearise(
    task: Task, learner: int, plan: Plan
) -> tuple[LinearisedGroup, list[OutcomeFit], Scheme]:
    """Return one group's curves; and its findings, whose comparators have that scheme's replicates."""
    sample = task.sample
    subject, labels = fitted_subject(task, learner, np.ones(len(sample.rows)))
    pipeline = subject.model.raw
    regression = pipeline[0].regression
    df = min(plan.scheme.df, max(len(sample.rows) - round(regression.degrees), 1))

    wanted = [name for name in task.options.comparators if name != "permutation"]
    placements = placements_in(task, subject)
    base = outcome_fits(task, subject, wanted, placements=placements)

    # Derivatives are taken along orthogonal columns, since correlated ones would lose their digits.
    directions = orthogonal_directions(regression)
    along = _coefficient_errors(task, regression, plan) @ np.linalg.pinv(directions, rcond=1e-15)
    step = _STEP * (1.0 if subject.model.interface.counts else max(1.0, float(np.std(labels))))
    with_intervals = [name for name in wanted if name in WITH_INTERVALS]
    shifted = []
    for direction in directions:
        moved = with_coefficients(pipeline, regression.coefficients + step * direction)
        nearby = subject.with_nearby_model(
            task.learners[learner].model(moved, sample.target, subject.table)
        )
        shifted.append(outcome_fits(task, nearby, with_intervals, placements=placements))

    own_curves = [fit.own or fit.curves for fit in base]
    totals = sum_effects(subject, placements)
    sampling_moves = _sampling_moves(subject, placements, own_curves, totals, plan)

    def linearised(outcome: int, field: str, *, sampled: bool) -> dict[str, LinearisedCurve]:
        curves = {}
        for position, placed in enumerate(placements):
            point = getattr(base[outcome], field)[position]
            nearby = [as_change(getattr(fits[outcome], field)[position]) for fits in shifted]
            errors = along @ _derivative(as_change(point), nearby, step)
            if sampled:
                errors += (
                    sampling_moves[outcome][position] * np.sqrt(plan.scheme.multipliers)[:, None]
                )
            code_errors = np.nan_to_num(apart_effects(placed, totals[outcome])[1]) * sampled
            independent = _independent_errors(task, placed, point, outcome, code_errors)
            curves[placed.axis.feature] = LinearisedCurve(point, errors, independent, errors[:0])
        return curves

    outcomes = range(len(base))
    # The common population's rows are held fixed, so they add no error.
    group = LinearisedGroup(
        curves=[
            linearised(outcome, "curves", sampled=not task.sample.common) for outcome in outcomes
        ],
        df=df,
        own=[linearised(outcome, "own", sampled=True) for outcome in outcomes]
        if task.sample.common
        else None,
    )
    root = np.asarray(np.linalg.qr(along, mode="r"))
    findings = [
        _with_replicates(task, outcome, fits, root, step)
        for outcome, fits in enumerate(zip(base, *shifted, strict=True))
    ]
    return group, findings, Scheme(np.arange(len(root)), np.ones(len(root)), df, df)


def _with_point(folded: CurveEstimate | None, whole: CurveEstimate | None) -> CurveEstimate | None:
    return replace(folded, point=whole.point) if folded and whole else None


@dataclass(frozen=True)
class SandwichLearner:
    """The estimator of the unpenalised learner at this position. Its folds give held-out scores."""

    cross_fitting: CrossFitting
    position: int

    @property
    def _on_folds(self) -> RefittedLearner:
        return RefittedLearner(self.cross_fitting, self.position)

    def method(self, cells: Sequence[Cell], facts: Facts) -> str:
        variance = "cluster-robust (CR3)" if facts.cluster else "sandwich (HC3)"
        return f"We fitted {{models}} on all the rows, with a {variance} variance."

    def estimate(self, analysis: Analysis) -> Estimates:
        """Return the curves of one fit on all the rows, with the variance of its coefficients."""
        tasks = self.cross_fitting.tasks
        folded = analysis.estimates(self._on_folds)
        comparators: dict[int, tuple[list[OutcomeFit], Scheme]] = {}

        def linearise(t: int, plan: Plan) -> LinearisedGroup | None:
            if not tasks[t].sample.can_be_learnt:
                comparators[t] = [OutcomeFit() for _ in folded[t]], Scheme.none()
                return None
            group, fits, scheme = _linearise(tasks[t], self.position, plan)
            comparators[t] = fits, scheme
            return group

        estimates: Estimates = []
        for t, by_outcome in enumerate(
            linearised_effects(self.cross_fitting, linearise, exact=True)
        ):
            fits, scheme = comparators[t]
            estimates.append([])
            for cell, whole, fit in zip(folded[t], by_outcome, fits, strict=True):
                effects = tuple(
                    replace(
                        own, dependence=dependence, paired=_with_point(on_folds.curve, own.curve)
                    )
                    for own, on_folds, dependence in zip_longest(
                        whole, cell.effects, fit.dependence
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

    def on_shared_replicates(self, analysis: Analysis) -> Estimates:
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
            analysis.estimates(self._on_folds),
            analysis.estimates(self),
            strict=True,
        )
        return [list(map(shared, folded, whole)) for folded, whole in both]
