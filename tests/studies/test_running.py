"""Workers and checkpoints."""

import warnings

import joblib
import pytest
from helpers import learner_study, quietly
from sklearn.linear_model import LogisticRegression

from alescore import AlescoreWarning


class Grumbling(LogisticRegression):
    def fit(self, X, y):
        warnings.warn("a grumble", stacklevel=1)
        return super().fit(X, y)


@quietly
def test_every_threads_warning_arrives(people):
    with (
        joblib.parallel_config(backend="threading"),
        pytest.warns(AlescoreWarning, match="in 12 fits: a grumble"),
    ):
        learner_study(people[["age", "y"]], "y", models={"m": Grumbling()}, folds=12, n_jobs=4)
