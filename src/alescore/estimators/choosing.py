"""The estimators of a study, in the order of its tables. A new one is listed here."""

from collections.abc import Sequence

from alescore.estimators.analysis import CurveEstimator, StudyAnalysis
from alescore.estimators.average import Average
from alescore.estimators.debiased import Debiased, Shapes
from alescore.estimators.learners.presets import UNPENALISED
from alescore.estimators.refitted import RefittedLearner
from alescore.estimators.sandwich import SandwichLearner
from alescore.samples.design import FOLDS


def study_estimators(
    analysis: StudyAnalysis, shapes: Sequence[Shapes | None], *, smooth: bool
) -> list[CurveEstimator[StudyAnalysis]]:
    """Return the estimators. The first one leads. Without `shapes`, none is debiased."""
    if analysis.samples[0].members.time is not None:
        return [Debiased(shapes, (), smooth), Debiased(shapes, (), smooth, straight=True)]
    estimating = analysis.cross_fitting.tasks[0].estimating
    learners = tuple(
        SandwichLearner(position)
        if learner.preset in UNPENALISED and estimating[position] == FOLDS
        else RefittedLearner(position)
        for position, learner in enumerate(analysis.cross_fitting.learners)
    )
    estimators: list[CurveEstimator[StudyAnalysis]] = [*learners]
    if len(learners) > 1:
        estimators.append(Average(learners))
    if shapes:
        estimators.insert(0, Debiased(shapes, learners, smooth))
    return estimators
