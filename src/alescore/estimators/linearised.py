"""Effects from estimators that know each row's influence, and so need no refit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from alescore.ale.curves import Curves
from alescore.estimators.learners.cross_fitting import CrossFitting
from alescore.estimators.learners.fits import Task
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.inference.influence import LinearisedCurve, joint_estimates
from alescore.inference.replication import Plan
from alescore.results.records import Effect
from alescore.samples.sample import Sample

CurvesByFeature = Mapping[str, LinearisedCurve]


@dataclass(frozen=True)
class LinearisedGroup:
    """One group's curves. Each sequence has an entry for each outcome.

    Attributes
    ----------
    own : sequence, optional
        Where `curves` are on a common population, those on the group's own rows.
    """

    curves: Sequence[CurvesByFeature]
    df: float
    own: Sequence[CurvesByFeature] | None = None


def count_points(samples: Sequence[Sample]) -> int:
    """Return the most edges and levels that any group has, over all its features."""
    return max(sum(placed.axis.size for placed in sample.placements) for sample in samples)


def _effects_of_feature(
    tasks: Sequence[Task],
    groups: Mapping[int, LinearisedGroup],
    schemes: Mapping[int, Scheme],
    *,
    outcome: int,
    position: int,
) -> dict[int, Effect]:
    """Return one feature's effect in each of some groups, with the covariance between them."""
    name = tasks[0].sample.placements[position].axis.feature
    curves: dict[tuple[int, str], LinearisedCurve] = {}
    for t, group in groups.items():
        if name in group.curves[outcome]:
            curves[t, "reported"] = group.curves[outcome][name]
            if group.own:
                curves[t, "own"] = group.own[outcome][name]
    numbers = [t for t, _ in curves]
    estimates = joint_estimates(list(curves.values()), [schemes[t] for t in numbers], numbers)
    by_key = dict(zip(curves, estimates, strict=True))

    effects = {}
    for t in dict.fromkeys(numbers):
        task = tasks[t]
        placed = task.sample.placements[position]
        effects[t] = Effect(
            axis=placed.axis,
            curve=by_key[t, "reported"],
            coverage=replace(placed.coverage, overlap=curves[t, "reported"].overlap),
            own=by_key.get((t, "own")),
            paired=curves[t, "reported"].paired(task.plans[task.paired].scheme),
        )
    return effects


def _absent_effect(task: Task, position: int) -> Effect:
    placed = task.sample.placements[position]
    absent = CurveEstimate.exact(Curves.absent(placed.axis.size, len(placed.coverage.apart)))
    return Effect(placed.axis, absent, placed.coverage, own=absent if task.sample.common else None)


def linearised_effects(
    cross_fitting: CrossFitting,
    linearise: Callable[[int, Plan], LinearisedGroup | None],
    *,
    exact: bool,
) -> list[list[list[Effect]]]:
    """Return the effects of one estimator, by task, outcome and feature.

    `linearise` takes a task's number and the plan for its errors. It gives None for a group that has
    no estimate, and is called on the largest group first. Groups that share units are worked
    together, to keep their covariance. `exact` is as in `for_influence`.
    """
    tasks = cross_fitting.tasks
    n_outcomes = len(tasks[0].sample.target.outcomes)
    linked: dict[tuple[int, int], list[int]] = {}
    for t, task in enumerate(tasks):
        linked.setdefault((cross_fitting.design.component[t], task.sample.copy), []).append(t)
    n_changes = (
        4
        * count_points([task.sample for task in tasks])
        * n_outcomes
        * max(map(len, linked.values()))
    )
    plans = cross_fitting.design.for_influence(n_changes, exact=exact)

    effects: list[list[list[Effect]]] = [[[] for _ in range(n_outcomes)] for _ in tasks]
    sizes = [len(task.sample.rows) for task in tasks]
    for numbers in sorted(linked.values(), key=lambda numbers: -max(sizes[t] for t in numbers)):
        fitted = {t: linearise(t, plans[t]) for t in sorted(numbers, key=lambda t: -sizes[t])}
        groups = {t: group for t in numbers if (group := fitted[t])}
        schemes = {t: replace(plans[t].scheme, df=group.df) for t, group in groups.items()}
        for outcome in range(n_outcomes):
            for position in range(len(tasks[0].sample.placements)):
                found = _effects_of_feature(
                    tasks, groups, schemes, outcome=outcome, position=position
                )
                for t in numbers:
                    effects[t][outcome].append(found.get(t) or _absent_effect(tasks[t], position))
    return effects
