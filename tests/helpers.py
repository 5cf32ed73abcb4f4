import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import alescore

METRICS = ["aua", "uas", "mua", "aabsa"]


def numbers(result):
    return result.importance()[METRICS].to_numpy()


def assert_same(a, b, tolerance=1e-12):
    np.testing.assert_allclose(numbers(a), numbers(b), rtol=0, atol=tolerance)
    curves = [result.curves()[["value", "mass", "uncentered", "centered"]] for result in (a, b)]
    np.testing.assert_allclose(*curves, rtol=0, atol=tolerance)


def row(result, feature):
    return result.importance().set_index("feature").loc[feature]


def fitted(people, estimator):
    """A pipeline fitted on the `people` fixture, with its inputs."""
    X = people.drop(columns="y")
    encode = make_column_transformer(
        (OneHotEncoder(), ["degree", "religion"]),
        (StandardScaler(), ["age", "income"]),
        remainder="passthrough",
    )
    return make_pipeline(encode, estimator).fit(X, people.y), X


class Spy:
    """A function that keeps every table it is given."""

    def __init__(self, function):
        self.function, self.seen = function, []

    def __call__(self, X):
        self.seen.append(X)
        return self.function(X)


# For tests whose small or weak models are flagged for reasons beside the point.
quietly = pytest.mark.filterwarnings("ignore::alescore.AlescoreWarning")


def pick(table, **values):
    return table[(table[list(values)] == pd.Series(values)).all(axis=1)]


def learner_study(data, target, **options):
    """A study of the learners alone. Every other option has today's default."""
    return alescore.study(data, target, **{"debias": False} | options)
