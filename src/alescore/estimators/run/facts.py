"""What a study's methods paragraph says, beyond its options."""

from collections.abc import Sequence

import numpy as np

from alescore.estimators.learners.fits import Task
from alescore.estimators.learners.presets import UNPENALISED
from alescore.estimators.run import diagnostics
from alescore.inference.replication import WholeSample
from alescore.samples.design import SamplingDesign
from alescore.samples.members import Grouping


def study_facts(
    tasks: Sequence[Task], grouping: Grouping, sampling: SamplingDesign
) -> dict[str, object]:
    """Return the facts about a study's models and design, for its settings."""
    learners = tasks[0].learners
    most = tasks[0].most_rows if learners else None
    target = tasks[0].members.target
    plans = [task.plans[plan] for task in tasks for plan in task.estimating]
    if not plans or isinstance(plans[0], WholeSample):
        plans = list(sampling.for_influence(1))
    degrees = [plan.scheme.df for plan in plans]
    units = np.unique(np.concatenate([grouping.unit[sample.rows] for sample in grouping.samples]))
    return {
        "models": {learner.name: learner.description for learner in learners},
        "encoded": [learner.name for learner in learners if learner.encoded],
        "unpenalised": [learner.name for learner in learners if learner.preset in UNPENALISED],
        "frozen": [learner.name for learner in learners if learner.frozen],
        "unclustered": grouping.unclustered,
        "dropped": {why: len(rows) for why, rows in grouping.dropped.items()},
        "n_units": len(units),
        "n_strata": 0 if sampling.stratum is None else len(np.unique(sampling.stratum[units])),
        "replicate_multiplier": sampling.weighted[0].scheme.multipliers[0]
        if sampling.weighted and sampling.cautions
        else None,
        "learners_rows": most
        if most and max(len(task.members.rows) for task in tasks) > most
        else None,
        "n_copies": len(grouping.copies),
        "degrees_of_freedom": [min(degrees), max(degrees)],
        "pooling": diagnostics.of_pooling(tasks),
        "taken_as_number": target.guessed,
        "target_deviation": target.unit if target.scale == "sd" else None,
    }
