"""Closed forms and invariances of `explain`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import METRICS, assert_same, fitted, numbers, row
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

import alescore
from alescore import AlescoreError, AlescoreWarning, explain

seeds = st.integers(0, 2**32 - 1)


def curved(X):
    X = np.asarray(X, dtype=float)
    return expit(X[:, 0] * (1 + X[:, 1]) - 0.3 * X[:, 2] ** 2 + 0.1)


def sample(seed, n=120):
    random = np.random.default_rng(seed)
    ties = np.where(random.random(n) < random.random(), 0, random.normal(size=n).round(1))
    return np.column_stack([random.normal(size=n), random.integers(0, 2, n), ties])


def test_a_linear_model_has_closed_forms(people):
    X = people[["age", "income"]]
    result = explain(LinearRegression().fit(X, 3 * X.age - 2 * X.income), X, at={"age": 30})
    income = row(result, "income")
    assert income.aua == pytest.approx(-2 * (X.income.mean() - X.income.min()))
    assert income.uas == pytest.approx(income.aua)
    assert income.mua == pytest.approx(-2 * np.ptp(X.income))
    assert income.aabsa == pytest.approx(2 * (X.income - X.income.mean()).abs().mean(), rel=0.01)
    assert row(result, "age").uas == pytest.approx(3 * (30 - X.age.min()))
    assert result.outcome == "the prediction"


def test_a_binary_feature_has_closed_forms(people):
    model, X = fitted(people, LogisticRegression())
    step = np.mean(
        model.predict_proba(X.assign(urban=1)) - model.predict_proba(X.assign(urban=0)), axis=0
    )[1]
    p = X.urban.mean()
    np.testing.assert_allclose(
        row(explain(model, X), "urban")[METRICS].astype(float),
        [p * step, step, step, 2 * p * (1 - p) * abs(step)],
    )
    flipped = row(explain(model, X, reference={"urban": 1}), "urban")
    assert (flipped.uas, flipped.mua) == pytest.approx((-step, -step))


def test_log_odds_recover_the_coefficient(people):
    X = people[["age", "income"]]
    model = LogisticRegression().fit(X, people.y)
    found = explain(model, X, scale="log-odds").importance()
    np.testing.assert_allclose(found.mua, model.coef_[0] * np.ptp(X.to_numpy(), axis=0))
    np.testing.assert_allclose(found.heterogeneity, 0, atol=1e-10)


def test_steps_between_levels_use_the_rows_at_either_level():
    X = pd.DataFrame({"g": list("aaabbc"), "x": [1.0, 2, 3, 10, 20, 100]})

    def model(d):
        return d.g.map({"a": 0, "b": 1, "c": 3}) * d.x

    nominal = explain(model, X, min_cell=1, features=["g"])
    np.testing.assert_allclose(nominal.curves().uncentered, [0, 36 / 5, 3 * 106 / 4])
    assert row(nominal, "g")[["kind", "reference", "mua_at"]].tolist() == ["nominal", "a", "c"]
    assert np.isnan(row(nominal, "g").uas)
    ordinal = explain(
        model, X, min_cell=1, features=["g"], categories={"g": list("abc")}, reference={"g": "b"}
    )
    np.testing.assert_allclose(ordinal.curves().uncentered, [-36 / 5, 0, 2 * 130 / 3])
    np.testing.assert_allclose(ordinal.curves().mass, [3 / 6, 2 / 6, 1 / 6])


@pytest.mark.parametrize("weight", [None, 0.1, 1 / 3])
def test_rounding_does_not_move_a_rank(weight):
    X = np.arange(1.0, 401)[:, None]
    result = explain(lambda X: X[:, 0] / 500, X, sample_weight=weight and np.full(400, weight))
    assert result.curves().value.tolist() == [1, *range(40, 401, 40)]


def test_trimming_and_at():
    X = np.arange(1.0, 101)[:, None]
    with pytest.warns(AlescoreWarning, match="outside its range of 5 to 95"):
        found = row(explain(lambda X: X[:, 0] / 200, X, trim=0.05, at={"x0": 99}), "x0")
    assert (found.n_rows, found.n_outside, found.mua) == (91, 9, pytest.approx(0.45))
    assert np.isnan(found.uas)
    assert found["flags"] == "thin"


def test_an_empty_bin_joins_the_next_and_the_last_the_one_before():
    X = np.array([[0.5], [0.7], [2.5], [2.6]])
    curve = explain(lambda X: X[:, 0] ** 2, X, grid={"x0": [0, 1, 2, 3, 4]}).curves()
    np.testing.assert_allclose(curve.uncentered, [0, 1, 6, 11, 16])
    assert curve.mass[2] == curve.mass[3] == 0


def test_a_results_grid_holds_everything_still(people):
    model, X = fitted(people, LogisticRegression())
    first = explain(model, X, bins=4, reference={"religion": "Other"})
    again = explain(model, X[:300], grid=first.grid, bins=20, at={"age": 20})
    assert again.grid == first.grid
    lacking = explain(model, X[X.religion != "Other"], grid=first.grid)
    assert row(lacking, "religion")["flags"] == "own-grid"


def test_one_class_of_many(people):
    X = people[["age", "income"]]
    model = LogisticRegression(max_iter=999).fit(X, people.religion)
    each = [explain(model, X, pos_label=label) for label in model.classes_]
    np.testing.assert_allclose(sum(numbers(result)[:, 0] for result in each), 0, atol=1e-12)
    assert_same(each[1], explain(lambda d: model.predict_proba(d)[:, 1], X))
    assert each[1].outcome == "P(class None)"


@given(seeds, st.floats(0.01, 100), st.floats(-50, 50))
@settings(max_examples=25)
def test_units_do_not_matter(seed, factor, shift):
    X = sample(seed)
    np.testing.assert_allclose(
        numbers(explain(lambda Z: curved((Z - shift) / factor), X * factor + shift)),
        numbers(explain(curved, X)),
        atol=1e-9,
    )


@given(
    seeds,
    st.sampled_from([3, 10, "fine"]),
    st.sampled_from([0, 0.1]),
    st.sampled_from(["rows", "paper"]),
)
@settings(max_examples=40)
def test_integer_weights_are_repeated_rows(seed, bins, trim, convention):
    X, weights = sample(seed), np.random.default_rng(seed).integers(0, 4, 120)
    options = {"bins": bins, "trim": trim, "convention": convention, "min_cell": 1}
    assert_same(
        explain(curved, X, sample_weight=weights, **options),
        explain(curved, X.repeat(weights, axis=0), **options),
    )


@given(seeds, st.integers(1, 130))
@settings(max_examples=20)
def test_batches_and_row_order_do_not_matter(seed, batch_size):
    X = sample(seed)
    shuffled = explain(curved, np.random.default_rng(seed).permutation(X), batch_size=batch_size)
    assert_same(explain(curved, X), shuffled)
    np.testing.assert_allclose(
        explain(curved, X).curves().spread, shuffled.curves().spread, atol=1e-12
    )


def test_swapping_the_classes_negates_the_signed_metrics(people):
    model, X = fitted(people, RandomForestClassifier(10, random_state=0))
    np.testing.assert_allclose(
        numbers(explain(model, X, pos_label=0)),
        numbers(explain(model, X)) * [-1, -1, -1, 1],
        atol=1e-12,
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_every_container_gives_the_arrays_numbers(convert):
    X = sample(0)
    X[::9, 2] = np.nan
    frame, seen = convert({f"x{j}": X[:, j] for j in range(3)}), set()

    def model(d):
        seen.add(type(d))
        return curved(np.nan_to_num(np.column_stack([np.asarray(d[f"x{j}"]) for j in range(3)])))

    assert_same(explain(model, frame), explain(lambda X: curved(np.nan_to_num(X)), X))
    assert seen == {type(frame)}


@pytest.mark.parametrize("engine", ["auto", "generic"])
def test_polars_levels_and_integers(people, engine):
    model, X = fitted(people, LogisticRegression())
    frame = pl.from_pandas(X).with_columns(
        pl.col("degree").cast(pl.String).cast(pl.Enum(list(X.degree.cat.categories)))
    )
    assert_same(explain(model, frame, engine=engine), explain(model, X))


def test_workers_change_nothing_and_the_input_is_unchanged(people):
    model, X = fitted(people, RandomForestClassifier(10, random_state=0))
    before = X.copy(deep=True)
    for engine in ("auto", "generic"):
        serial, parallel = (
            explain(model, X, batch_size=200, engine=engine, n_jobs=n) for n in (1, 2)
        )
        assert_same(serial, parallel, 0)
    pd.testing.assert_frame_equal(X, before)


def test_flags_fire_on_their_shapes_alone():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    X[:8, 2] = -40
    found = explain(lambda X: expit(X[:, 0] - X[:, 1] ** 2 + 0.5 * X[:, 2]), X).importance()
    assert found["flags"].tolist() == ["", "non-monotone", "tail"]


def test_the_first_extreme_wins_a_tie():
    X = np.arange(5.0)[:, None]
    assert row(explain(lambda X: np.minimum(X[:, 0], 2) / 10, X), "x0").mua_at == "2"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": 0}, "`bins` must be a whole number"),
        ({"trim": 0.5}, "`trim` must be"),
        ({"scale": "odds"}, "`scale` must be one of"),
        ({"features": ["agee"]}, "Did you mean 'age'"),
        ({"at": {"agee": 3}}, "Did you mean 'age'"),
        ({"at": {"age": "old"}}, "must be a number"),
        ({"reference": {"age": 300}}, "reference"),
        ({"reference": {"religion": "Nome"}}, "Did you mean 'None'"),
        ({"categories": {"religion": ["None", "Other"]}}, "leaves out 'Catholic'"),
        ({"grid": {"age": [3, 2]}}, "strictly increasing"),
        ({"grid": {"religion": [1, 2]}}, "its values are levels"),
        ({"sample_weight": [1, 2]}, "for 600 rows"),
        ({"sample_weight": -np.ones(600)}, "negative in 600 rows"),
        ({"features": []}, "no feature to explain"),
    ],
)
def test_bad_options_are_named(people, options, message):
    with pytest.raises(AlescoreError, match=message):
        explain(lambda d: d.age / 100, people, **options)


def test_results_are_immutable(people):
    result = explain(lambda d: d.age / 100, people, features=["age"])
    table = result.importance()
    table.loc[0, "mua"] = 9
    result.settings["bins"] = 3
    assert (row(result, "age").mua, result.settings["bins"]) == (pytest.approx(0.61), 10)
    with pytest.raises(AttributeError):
        result.grid = None
    assert isinstance(result, alescore.Explanation)
