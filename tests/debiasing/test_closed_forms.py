"""Worlds so simple that the debiased estimate, its error and its tests can be worked by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers import pick, quietly
from scipy import stats

import alescore
from alescore.regression import matrix

DEBIASED = {"model": "debiased"}


def study(data, **options):
    return alescore.study(data, "y", **({"models": "linear", "folds": 2, "trim": 0} | options))


@quietly
def test_the_tests_of_four_equal_groups_are_those_of_orthogonal_polynomials():
    x = np.repeat(np.arange(4), 150)
    y = 0.08 * x + 0.1 * (x == 1) + np.random.default_rng(0).normal(size=len(x))
    groups = pd.Series(y).groupby(x)

    def p_value(contrast):
        variance = np.square(contrast) @ groups.var() / 150  # HC2
        return 2 * stats.t.sf(abs(contrast @ groups.mean()) / np.sqrt(variance), len(x) - 4)

    linear, quadratic, cubic = map(
        p_value, np.array([[-3, -1, 1, 3], [1, -1, -1, 1], [-1, 3, -3, 1]])
    )
    found = pick(study(pd.DataFrame({"x": x, "y": y}), smooth=False).importance(), **DEBIASED)
    assert found.p_flat.item() == pytest.approx(
        0.94 * min(linear / 0.7, quadratic / 0.18, cubic / 0.06), rel=0.01
    )
    assert found.p_nonlinear.item() == pytest.approx(2 * min(quadratic, cubic), rel=0.01)


@quietly
def test_the_odds_ratio_of_a_two_by_two_table_has_woolf_s_error():
    counts = np.array([900, 600, 400, 1100])
    data = pd.DataFrame(
        {"x": np.repeat([0, 0, 1, 1], counts), "y": np.repeat([0, 1, 0, 1], counts)}
    )
    odds = study(data).contrast("x", 0, 1, measure="odds-ratio")
    found = pick(odds.estimates(), **DEBIASED)
    assert found.estimate.item() == pytest.approx(900 * 1100 / (600 * 400))
    assert found.std_error.item() == pytest.approx(np.sqrt((1 / counts).sum()), rel=0.01)


@quietly
def test_without_noise_an_interaction_leaves_the_error_of_the_mean_local_effect():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.integers(0, 2, 1000), "z": random.normal(size=1000)})
    result = study(data.assign(y=data.x * data.z))
    found = pick(result.contrast("x", 0, 1).estimates(), **DEBIASED)
    assert found.estimate.item() == pytest.approx(data.z.mean())
    assert found.std_error.item() == pytest.approx(data.z.sem(), rel=0.01)


@quietly
def test_an_interaction_that_only_a_learner_finds_leaves_that_error_too():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.integers(0, 2, 2000), "z": random.integers(-2, 3, 2000)})
    local_effects = data.z.abs()  # no product of x and z has this shape
    result = study(data.assign(y=data.x * local_effects), models="forest", target_type="number")
    found = pick(result.contrast("x", 0, 1).estimates(), **DEBIASED)
    assert found.estimate.item() == pytest.approx(local_effects.mean(), abs=0.01)
    assert found.std_error.item() == pytest.approx(local_effects.sem(), rel=0.15)


@quietly
def test_noise_in_many_levels_is_not_called_importance():
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {"x": random.integers(0, 30, 3000).astype(str), "y": random.normal(size=3000)}
    )
    result = study(data)
    aabsa = pick(result.estimates(), metric="aabsa", **DEBIASED)
    assert aabsa.estimate.item() > 3 * aabsa.std_error.item()
    assert aabsa.conf_low.item() == 0
    assert pick(result.ranking(), **DEBIASED).importance.item() < 0.6 * aabsa.estimate.item()


def noise_in_levels(sizes, seed, draw=lambda random, n: random.normal(size=n)):
    """Return groups of these sizes, whose twelve nominal features have no effect."""
    random = np.random.default_rng(seed)
    n_rows = sum(sizes)
    data = pd.DataFrame(random.choice(list("abcdef"), (n_rows, 12))).add_prefix("x")
    return data.assign(y=draw(random, n_rows), group=np.repeat(range(len(sizes)), sizes))


@quietly
def test_a_small_group_s_noise_does_not_pass_for_a_change():
    changes = [
        study(noise_in_levels([500, 4000], seed), by="group").change(0, 1) for seed in range(3)
    ]
    false_alarms = pd.concat(changes).assign(alarm=lambda d: d.p_value < 0.05)
    assert false_alarms.groupby(["model", "metric"]).alarm.mean().max() < 0.11


@quietly
def test_the_interval_of_the_largest_ratio_allows_for_its_being_the_largest():
    counts = noise_in_levels([3000], 0, lambda random, n: random.poisson(2, n)).assign(group=1.0)
    found = pick(study(counts, exposure="group", models="poisson").estimates(), **DEBIASED)
    ratio, mua = (pick(found, metric=metric) for metric in ("ratio", "mua"))
    critical = np.log(ratio.conf_high / ratio.estimate) / ratio.std_error
    np.testing.assert_allclose(critical, (mua.conf_high - mua.estimate) / mua.std_error)
    assert (critical > 2.4).all()  # Dunnett's, for five levels against one, is 2.51


@quietly
def test_a_cluster_stays_whole_at_the_end_of_a_block(monkeypatch):
    random = np.random.default_rng(0)
    school = np.repeat(np.arange(10), 3500)
    x = random.normal(size=len(school)) + 4 * (school == 8)
    data = pd.DataFrame({"x": x, "school": school, "y": random.normal(size=10)[school] + x / 9})
    errors = []
    for n_bytes in (4_800_000, 10**9):  # blocks of 5,834 rows would cut school 8, at row 29,170
        monkeypatch.setattr(matrix, "_BLOCK_BYTES", n_bytes)
        errors.append(pick(study(data, cluster="school").estimates(), **DEBIASED).std_error)
    np.testing.assert_allclose(*errors, rtol=1e-6)
