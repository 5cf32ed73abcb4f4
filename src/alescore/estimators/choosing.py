"""The estimators of a study, in the order of its tables. A new one is listed here."""

from collections.abc import Sequence
from dataclasses import replace

from alescore.estimators.analysis import CurveEstimator
from alescore.estimators.average import Average
from alescore.estimators.debiased import Debiased, Shapes
from alescore.estimators.learners.cross_fitting import CrossFitting
from alescore.estimators.learners.presets import UNPENALISED
from alescore.estimators.refitted import RefittedLearner
from alescore.estimators.sandwich import SandwichLearner
from alescore.samples.design import FOLDS


def study_estimators(
    cross_fitting: CrossFitting, shapes: Sequence[Shapes | None], *, smooth: bool
) -> list[CurveEstimator]:
    """Return the estimators. The first one leads. Without `shapes`, none is debiased."""
    task = cross_fitting.tasks[0]
    learners: list[RefittedLearner | SandwichLearner] = []
    for position, learner in enumerate(cross_fitting.learners):
        fitted_once = learner.preset in UNPENALISED and task.estimating[position] == FOLDS
        has_all_rows = cross_fitting.sampled_rows(position) is None
        kind = SandwichLearner if fitted_once and has_all_rows else RefittedLearner
        learners.append(kind(cross_fitting, position))
    debiased = Debiased(cross_fitting, shapes, tuple(learners), smooth)
    if task.sample.time is not None:
        return [debiased, replace(debiased, straight=True)]
    estimators: list[CurveEstimator] = [debiased, *learners] if shapes else [*learners]
    if len(learners) > 1:
        estimators.append(Average(tuple(learners)))
    return estimators
