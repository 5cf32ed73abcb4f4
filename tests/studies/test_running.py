"""Workers and checkpoints."""

import warnings

import joblib
import pandas as pd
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


def test_a_checkpoint_of_release_0_1_is_refitted_with_a_note(people, tmp_path):
    older = tmp_path / ("0123456789" * 2) / "0-0-0.json"
    older.parent.mkdir()
    older.write_text('{"curves": []}')
    fresh, resumed = (
        learner_study(people, "y", models="logit", folds=2, checkpoint=folder)
        for folder in (None, tmp_path)
    )
    assert any("earlier release" in note for note in resumed.notes)
    pd.testing.assert_frame_equal(resumed.estimates(), fresh.estimates())
