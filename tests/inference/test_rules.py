"""Each rule of inference against a closed form or an outside implementation."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats import multivariate, oneway

from alescore.inference import testing
from alescore.inference.curve import pooled_replicates, pooled_scheme
from alescore.inference.estimate import Estimate, Scheme
from alescore.regression.least_squares import Cholesky, adjusted_residuals


def mean_of(values, *, first_id=0):
    """Return the mean of independent values, with an error for each."""
    count = len(values)
    errors = (values - values.mean()) / np.sqrt(count * (count - 1))
    ids = first_id + np.arange(count)
    return Estimate(np.array(values.mean()), errors, ids, count - 1.0, count - 1.0)


def independent(count):
    """Return so many independent points, each with a standard error of 1."""
    return Estimate(np.ones(count), np.eye(count), np.arange(count), 1e6, 1e6)


@pytest.mark.parametrize("size", [1, 2, 6])
def test_a_leave_out_residual_is_that_of_a_fit_without_the_cluster(size):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 4))
    y = random.normal(size=(60, 1))
    cluster = np.arange(60) // size
    refits = [np.linalg.lstsq(X[cluster != c], y[cluster != c])[0] for c in cluster]
    expected = [y[row] - X[row] @ coefficients for row, coefficients in enumerate(refits)]

    residuals = y - X @ np.linalg.lstsq(X, y)[0]
    whitened = Cholesky.of(X.T @ X, np.ones(4, dtype=bool)).whiten(X)
    found = adjusted_residuals(whitened, residuals[:, 0], cluster if size > 1 else None, np.ones(1))
    np.testing.assert_allclose(found, expected)


def test_the_jackknife_of_a_mean_is_its_standard_error():
    values = np.array([3.0, 1, 4, 1, 5])
    training_means = (values.sum() - values) / 4
    found = Scheme.of_folds(5, 5).estimate(values.mean(), training_means)
    assert found.std_error == pytest.approx(stats.sem(values))


def test_imputations_follow_rubin_with_barnard_and_rubin_s_degrees_of_freedom():
    # Three copies give 1, 2 and 3, each with a variance of 4 on 10 degrees of freedom.
    values = [np.array(value) for value in (1.0, 2.0, 3.0)]
    scheme = Scheme(np.arange(1), np.ones(1), 10.0, 10.0)
    replicates = pooled_replicates(values, [value[None] + 2 for value in values], np.array(2.0))
    found = pooled_scheme([scheme] * 3).estimate(2.0, replicates)
    # The total is 4 + (1 + 1/3) 1, a quarter of which lies between the copies.
    assert found.variance == pytest.approx(16 / 3)
    assert found.degrees == pytest.approx(1 / (1 / 32 + 1 / (11 / 13 * 10 * 0.75)))


def test_the_noise_floor_is_the_mean_of_a_half_normal():
    found = testing.noise_floor(independent(4), np.full(4, 0.25))
    assert found == pytest.approx(stats.halfnorm.mean())


def test_the_band_of_independent_points_is_sidak_s():
    expected = stats.norm.ppf((1 + 0.95 ** (1 / 10)) / 2)
    np.testing.assert_allclose(testing.band(independent(10), 0.95), expected, rtol=0.02)


def test_homogeneity_of_independent_groups_is_welch_s_test():
    random = np.random.default_rng(0)
    groups = [random.normal(g / 2, 1 + g, 6 + 3 * g) for g in range(4)]
    parts = [mean_of(values, first_id=100 * g) for g, values in enumerate(groups)]
    expected = oneway.anova_oneway(groups, use_var="unequal").pvalue
    assert testing.homogeneity(parts).p_value == pytest.approx(expected)


def test_homogeneity_of_paired_groups_is_hotelling_s_test():
    random = np.random.default_rng(0)
    panel = random.normal(size=(15, 1)) + random.normal([0, 0.3, 0.6, 0], size=(15, 4))
    expected = multivariate.test_mvmean(np.diff(panel, axis=1)).pvalue
    assert testing.homogeneity([mean_of(wave) for wave in panel.T]).p_value == pytest.approx(
        expected
    )
