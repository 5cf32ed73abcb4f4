"""Estimates, against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from alescore.inference.estimate import Scheme, combined

samples = st.integers(0, 10**6).map(lambda seed: np.random.default_rng(seed).normal(size=12))


def mean_of(values, first_id=0):
    """By the delete-one jackknife, which gives a mean its textbook error."""
    n = len(values)
    scheme = Scheme(first_id + np.arange(n), np.full(n, (n - 1) / n), n - 1, 10**6)
    return scheme.estimate(values.mean(), (values.sum() - values) / (n - 1))


@given(samples)
def test_a_mean_gets_students_test(values):
    expected = stats.ttest_1samp(values, 0)
    assert mean_of(values).p_value == pytest.approx(expected.pvalue)
    assert mean_of(values).interval(0.95)[2:] == pytest.approx(
        tuple(expected.confidence_interval())
    )


@given(samples, samples)
def test_shared_replicates_pair_and_others_give_welchs_test(a, b):
    b, minus = 3 * b[::-1], np.array([1.0, -1.0])
    assert combined([mean_of(a), mean_of(b)], minus).std_error == pytest.approx(stats.sem(a - b))
    apart = combined([mean_of(a), mean_of(b, 100)], minus)
    assert apart.p_value == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)
