"""Smoothing, against its own definition written out prior by prior, and against the truth."""

import numpy as np
import pandas as pd
import pytest
from helpers import pick, quietly
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax

import alescore
from alescore.debiasing.smoothing import smoother_of, working_covariance

pytestmark = quietly


def posterior_by_enumeration(heights, covariance, knots, deviation):
    """The mixture's mean and covariance, on a far finer grid of tau."""
    x = (knots[1:] - knots[0]) / np.ptp(knots)
    hinges = np.array([np.maximum(x - knot, 0) - x * (1 - knot) for knot in x[:-1]])
    logs, means, covariances = [], [], []
    for tau in np.geomspace(1e-4, 1e3, 150):
        prior = (2 * deviation) ** 2 * np.outer(x, x) + tau**2 * hinges.T @ hinges
        shrink = prior @ np.linalg.inv(prior + covariance)
        logs.append(np.log(tau) + stats.multivariate_normal.logpdf(heights, cov=prior + covariance))
        means.append(shrink @ heights)
        covariances.append(shrink @ covariance)
        for start in range(len(x)):
            jump = (np.arange(len(x)) >= start) * deviation / 2
            total = prior + covariance + np.outer(jump, jump)
            share = tau / 2 / len(x)
            logs.append(np.log(share) + stats.multivariate_normal.logpdf(heights, cov=total))
            means.append(heights)
            covariances.append(covariance)
    weights, means = softmax(logs), np.array(means)
    mean = weights @ means
    spread = np.einsum("k,ki,kj->ij", weights, means - mean, means - mean)
    return mean, np.tensordot(weights, covariances, 1) + spread


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.sampled_from([0.0, 0.3]))
def test_the_smoother_is_the_posterior_of_its_priors(seed, step):
    random = np.random.default_rng(seed)
    knots = np.cumsum(random.uniform(0.5, 2, 7))
    covariance = 0.03**2 * (np.eye(6) + 1)
    heights = np.log(knots[1:] / knots[0]) / 8 + step * (np.arange(6) > 2)
    heights += random.multivariate_normal(np.zeros(6), covariance)
    found = smoother_of(heights, covariance, knots, 0.5)
    mean, posterior = posterior_by_enumeration(heights, covariance, knots, 0.5)
    total = found.matrix @ covariance @ found.matrix.T
    total += found.unexplained_root.T @ found.unexplained_root
    np.testing.assert_allclose(found.matrix @ heights, mean, atol=0.001)
    np.testing.assert_allclose(np.sqrt(np.diag(total)), np.sqrt(np.diag(posterior)), rtol=0.02)


def test_a_singular_covariance_borrows_the_models_shape_and_keeps_its_size():
    root = np.random.default_rng(0).normal(size=(3, 8))
    working = working_covariance(root.T @ root, np.eye(8), df=3)
    assert np.trace(working) == pytest.approx((root**2).sum())
    assert np.linalg.eigvalsh(working).min() > 0.9 * np.trace(working) / 8


def test_a_covariance_from_many_units_is_kept_as_it_is():
    sandwich = np.diag([1.0, 4.0, 9.0])
    np.testing.assert_allclose(working_covariance(sandwich, np.eye(3), df=1e6), sandwich, rtol=1e-3)


def curve_of(mean, **options):
    random = np.random.default_rng(1)
    x = random.uniform(size=6000)
    data = pd.DataFrame({"x": x, "y": mean(x) + random.normal(size=6000)})
    return alescore.study(data, "y", models="linear", folds=2, **options)


def test_a_smooth_truth_gets_a_narrower_interval_and_the_same_test():
    smooth, rough = (curve_of(np.sqrt, smooth=flag) for flag in (True, False))
    a, b = (
        pick(r.contrast("x", 0.25, 0.75).estimates(), model="debiased") for r in (smooth, rough)
    )
    assert a.std_error.item() < 0.8 * b.std_error.item()
    assert a.conf_low.item() < np.sqrt(0.75) - 0.5 < a.conf_high.item()
    assert smooth.importance().p_flat[0] == pytest.approx(rough.importance().p_flat[0], rel=1e-6)


def test_a_step_turns_smoothing_off():
    smooth, rough = (curve_of(lambda x: 1.0 * (x > 0.52), smooth=flag) for flag in (True, False))
    np.testing.assert_allclose(smooth.curves().uncentered, rough.curves().uncentered, atol=0.05)


def test_a_contrast_between_edges_follows_the_spline_also_after_loading(tmp_path):
    x = np.random.default_rng(0).uniform(size=4000)
    result = alescore.study(
        pd.DataFrame({"x": x, "y": np.sin(6 * x)}), "y", models="linear", bins=2
    )
    loaded = alescore.load(result.save(tmp_path / "r.json"))
    found = pick(loaded.contrast("x", 0.25, 0.8).estimates(), model="debiased")
    assert found.estimate.item() == pytest.approx(np.sin(4.8) - np.sin(1.5), abs=0.005)


def test_a_step_that_the_large_group_sees_is_not_smoothed_away_in_a_small_one():
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {"x": random.uniform(size=20_400), "group": np.repeat([1, 2], [400, 20_000])}
    )
    data["y"] = 0.6 * (data.x > 0.5) + random.normal(size=len(data))
    smoothed, plain = (
        alescore.study(data, "y", by="group", models="linear", folds=2, smooth=smooth)
        .contrast("x", 0.4, 0.6)
        .change(1, 2)
        .query("model == 'debiased'")[["estimate", "std_error"]]
        for smooth in (True, False)
    )
    np.testing.assert_allclose(smoothed, plain, atol=0.02)
