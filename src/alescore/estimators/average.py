"""The model `average`: the mean of the learners' curves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alescore.ale.reading import peak
from alescore.estimators.analysis import Analysis, Estimates
from alescore.estimators.refitted import RefittedLearner
from alescore.estimators.sandwich import SandwichLearner
from alescore.inference.curve import CurveEstimate
from alescore.results.facts import Facts
from alescore.results.records import AVERAGE, Cell, Effect


def _mean_effect(effects: Sequence[Effect], cell: Cell) -> Effect:
    """Return one feature's mean effect, flagged if the learners' intervals at its peak lie apart."""
    mean = CurveEstimate.average([effect.paired or effect.curve for effect in effects])
    coverage = effects[0].coverage
    if (place := peak(mean.effect)) is not None:
        at_peak = [effect.curve.of(lambda curves: curves.effect[:, place]) for effect in effects]
        intervals = [estimate.interval(cell.conf_level) for estimate in at_peak]
        gap = max(one.conf_low for one in intervals) - min(one.conf_high for one in intervals)
        if gap > cell.material:
            coverage = coverage.flagged("models-disagree")
    own = [effect.own for effect in effects if effect.own and not effect.paired]
    return Effect(
        axis=effects[0].axis,
        curve=mean,
        coverage=coverage,
        own=CurveEstimate.average(own) if len(own) == len(effects) else None,
    )


@dataclass(frozen=True)
class Average:
    learners: tuple[RefittedLearner | SandwichLearner, ...]

    def method(self, cells: Sequence[Cell], facts: Facts) -> str:
        return "The model called average is the mean of the learners' curves."

    def estimate(self, analysis: Analysis) -> Estimates:
        """Return the mean of the learners' curves, replicate by replicate."""
        by_learner = [learner.on_shared_replicates(analysis) for learner in self.learners]
        estimates: Estimates = []
        for t, sample in enumerate(analysis.samples):
            estimates.append([])
            for output, outcome in enumerate(sample.target.outcomes):
                cells = [own[t][output] for own in by_learner]
                by_feature = zip(*(cell.effects for cell in cells), strict=True)
                effects = [_mean_effect(same, cells[0]) for same in by_feature]
                predictions = [
                    learner.cross_fitting.held_out(t, learner.position, output)
                    for learner in self.learners
                ]
                cell = replace(
                    analysis.new_cell(sample, AVERAGE, "average", outcome, effects),
                    scores=sample.scores(np.mean(predictions, axis=0), output),
                    linear=all(cell.linear for cell in cells),
                )
                estimates[t].append(cell)
        return estimates
