"""A confounder with missing values is adjusted for, by prediction."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import pick, quietly

import alescore
from alescore.regression.filling import Filling

pytestmark = quietly


def confounded(n, seed, noise=1.0):
    random = np.random.default_rng(seed)
    exposure = random.integers(0, 2, n)
    c = exposure + random.normal(size=n)
    d = c + exposure + random.normal(size=n)
    return pd.DataFrame({"e": exposure, "c": c, "d": d, "y": c + noise * random.normal(size=n)})


def test_one_incomplete_column_is_filled_by_its_regression():
    data = confounded(500, 0)[["e", "d", "c"]]
    data.loc[data.d > 1.5, "c"] = np.nan
    filled = Filling.fit(data.to_numpy(), np.ones(500)).complete(data.to_numpy())[:, 2]
    expected = data.c.fillna(smf.ols("c ~ e + d", data).fit().predict(data))
    np.testing.assert_allclose(filled, expected, atol=0.03)


@pytest.mark.parametrize("gap", ["alone", "together", "at random", "coded", "levels"])
def test_an_exposure_without_effect_shows_none(gap):
    data, options = confounded(20_000, 1), {}
    hidden = np.random.default_rng(2).random(len(data)) < (
        0.3 + 0.4 * data.e * (gap == "at random")
    )
    if gap == "levels":
        data["c"] = np.digitize(data.c, [0, 1])
        data["y"] = data.c + np.random.default_rng(3).normal(size=len(data))
        data = data.drop(columns="d").assign(c=data.c.map(dict(enumerate("xyz"))))
    data["c"] = data.c.mask(hidden, -99 if gap == "coded" else np.nan)
    if gap == "together":
        data["d"] = data.d.mask(hidden)
    if gap == "coded":
        options["special"] = {"c": [-99]}
    result = alescore.study(data, "y", models="linear", folds=2, **options)
    found = pick(result.estimates(), feature="e", metric="mua")
    assert found.model.tolist() == ["debiased", "linear"]
    assert (found.estimate.abs() < 3 * found.std_error).all()
    assert (found.std_error < 0.035).all()


@quietly
def test_the_error_allows_for_the_predictions():
    """With y = c exactly, half of the variance comes from estimating the prediction equation."""
    data = confounded(4000, 0, noise=0.01).drop(columns="d")
    hidden = np.arange(4000) % 2 == 0
    result = alescore.study(
        data.assign(c=data.c.mask(hidden)), "y", features=["e", "c"], models="linear", folds=2
    )
    found = pick(result.estimates(), feature="e", metric="mua")
    # Each half's difference in means has the variance 4 / 2000, and half of the say.
    np.testing.assert_allclose(found.std_error, np.sqrt(2 * 4 / 2000) / 2, rtol=0.08)


def test_complete_cases_keep_the_design():
    data = confounded(600, 0).assign(stratum=np.arange(600) // 100, unit=np.arange(600) // 25)
    data.loc[(data.unit == 0) | (data.index % 5 == 0), "c"] = np.nan
    design = {"strata": "stratum", "cluster": "unit", "models": "linear"}
    complete = alescore.study(data, "y", missing="complete", **design)
    domain = alescore.study(data.assign(y=data.y.mask(data.c.isna())), "y", **design)
    pd.testing.assert_frame_equal(complete.estimates(), domain.estimates())
    assert "140 rows lack a feature and are left out." in complete.notes


@quietly
def test_levels_that_determine_the_year_do_no_harm_beside_missing_values():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"year": np.repeat([2014, 2015], 3000), "x": random.normal(size=6000)})
    band = data.year.astype(str) + random.choice(list("abc"), 6000)
    data["band"] = band.mask((data.year == 2014) & (random.random(6000) < 0.03))
    data["y"] = data.x + random.normal(size=6000)
    result = alescore.study(data, "y", features=["year", "band", "x"], models="linear")
    assert result.performance().r_squared.item() == pytest.approx(0.5, abs=0.03)
