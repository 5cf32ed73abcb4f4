"""Numbers from outside: R's ALEPlot, and the paper's Figure 3."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold

import alescore
from alescore.experiments import breast_cancer

FOLDER = Path(__file__).parent.parent / "reference" / "aleplot"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
DATA = pd.read_csv(FOLDER / "data.csv")


def model(d):
    G, H = (d.g.map(EXPECTED["model"][name]) for name in "GH")
    main = -0.3 + 1.1 * d.x1 - 0.8 * d.x2 + 0.5 * d.x3**2 - 0.25 * d.k + 0.6 * d.b + G
    return expit(
        main + 0.7 * d.x1 * d.x2 + (0.4 * d.x1 + 0.15 * d.k) * d.x3 + H * (d.x1 + d.x3 / 2)
    )


def given_grid(bins, **edges):
    """With few distinct values ALEPlot still takes quantiles, where we take every value."""
    return {name: values for name, values in edges.items() if DATA[name].nunique() <= bins + 1}


def test_the_model_is_the_reference_model():
    np.testing.assert_allclose(model(DATA)[:5], EXPECTED["first_predictions"], atol=1e-14)


@pytest.mark.parametrize("case", EXPECTED["numeric_1d"], ids=lambda c: f"{c['feature']}-{c['K']}")
def test_aleplot_curves(case):
    name, bins = case["feature"], case["K"]
    grid = given_grid(bins, **{name: case["x"]})
    curve = alescore.explain(
        model, DATA, features=[name], bins=bins, grid=grid, convention="paper"
    ).curves()
    np.testing.assert_allclose(curve.value, case["x"], rtol=0, atol=1e-12)
    np.testing.assert_allclose(curve.centered, case["f"], rtol=0, atol=1e-10)


def test_aleplot_levels():
    case = EXPECTED["categorical_1d"]
    curve = alescore.explain(
        model, DATA, features=["g"], categories={"g": "similarity"}, convention="paper"
    ).curves()
    assert list(curve.level) in (case["level_order"], case["level_order"][::-1])
    np.testing.assert_allclose(
        curve.set_index("level").centered[case["level_order"]], case["f"], rtol=0, atol=1e-10
    )


@pytest.mark.parametrize("case", EXPECTED["numeric_2d"], ids=lambda c: f"{c['features']}-{c['K']}")
def test_aleplot_surfaces(case):
    a, b = case["features"]
    grid = {a: case["x1"], b: case["x2"]}  # ALEPlot has no rule for stray rows
    surface = alescore.interaction(model, DATA, a, b, grid=grid).surface()
    np.testing.assert_allclose(surface.effect, np.ravel(case["f"]), rtol=0, atol=1e-10)
    assert surface.n_rows.dropna().tolist() == np.ravel(case["counts"]).tolist()
    assert (surface.n_rows == 0).sum() == case["empty_cells"]


@pytest.mark.parametrize(
    "case", EXPECTED["categorical_numeric_2d"], ids=lambda c: f"{c['features']}-{c['K']}"
)
def test_aleplot_level_surfaces(case):
    for pair, level, value in (
        (case["features"], "level_a", "value_b"),
        (case["features"][::-1], "level_b", "value_a"),
    ):
        surface = alescore.interaction(model, DATA, *pair, bins=case["K"]).surface()
        wide = surface.pivot(index=level, columns=value, values="effect").loc[case["level_order"]]
        np.testing.assert_allclose(wide, case["f"], rtol=0, atol=1e-10)


def test_figure_3():
    folds = breast_cancer.paper_folds(RandomForestClassifier(random_state=0))
    published = breast_cancer.figure3()
    ours = pd.concat(folds).groupby("feature").mean().loc[published.index, published.columns]
    assert published.size == 150
    np.testing.assert_allclose(ours, published, rtol=0, atol=0.004)


def test_the_notebooks_logistic_fold():
    """The notebook prints 4 of its 30 coefficients. Hold those, and fit the rest to convergence."""
    import statsmodels.api as sm

    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    train, published = next(StratifiedKFold(5).split(X, y))[0], breast_cancer.NOTEBOOK
    X, others = X.iloc[train], ["worst radius", "worst texture", "worst perimeter", "worst area"]
    held = X[published.index] @ published.coefficient
    rest = sm.GLM(y[train], sm.add_constant(X[others]), sm.families.Binomial(), offset=held).fit()
    coefficients = pd.concat([published.coefficient, rest.params[others]])

    def gaps(**options):
        ours = (
            alescore.explain(
                lambda rows: expit(rows[coefficients.index] @ coefficients + rest.params["const"]),
                X,
                features=published.index,
                convention="paper",
                **options,
            )
            .importance()
            .set_index("feature")
        )
        return (ours[breast_cancer.METRICS] - published[breast_cancer.METRICS]).abs().max()

    assert (gaps(bins="fine") < [0.05, 0.05, 0.05, 0.01]).all()
    assert (
        gaps(bins=10).aabsa > 0.01
    )  # the paper's text says deciles; its notebook did not use them
