"""Columns that belong together: a replacement must make a row that could exist."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from conftest import make_people
from helpers import assert_same, learner_study, quietly, row
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import alescore
from alescore import AlescoreError
from alescore.cli.app import main

LEVELS = ["Catholic", "None", "Other"]
SET = {"religion": LEVELS}


def with_dummies(people, dtype=int):
    return people.drop(columns=["religion", "degree"]).join(
        pd.get_dummies(people.religion, dtype=dtype)
    )


def linked(result):
    table = result.importance()
    return set(table.feature[table["flags"].str.contains("linked")])


@pytest.mark.parametrize("dtype", [int, bool, float])
@pytest.mark.parametrize("kept", [LEVELS, LEVELS[1:]])
@pytest.mark.parametrize(
    "learner", [LogisticRegression(max_iter=999), HistGradientBoostingClassifier(max_iter=9)]
)
def test_a_one_hot_set_is_its_text_column(people, dtype, kept, learner):
    X = with_dummies(people, dtype)[["age", *kept]]
    model = learner.fit(X, people.y)
    ours = alescore.explain(model, X, one_hot={"religion": kept})
    text = alescore.explain(
        lambda d: model.predict_proba(
            d[["age"]].assign(**{k: (d.religion == k).astype(dtype) for k in kept})
        ),
        people[["age", "religion"]],
    )
    assert ours.engine != "generic"
    assert not linked(ours)
    np.testing.assert_allclose(
        ours.importance()[["aua", "mua", "aabsa"]],
        text.importance()[["aua", "mua", "aabsa"]],
        atol=1e-10,
    )
    assert linked(alescore.explain(model, X)) == set(kept)


@quietly
def test_a_study_of_dummies_is_that_of_the_text_column(people):
    options = {
        "models": ["logit", "forest"],
        "folds": 2,
        "features": ["age", "religion"],
        "comparators": ["ame", "mem", "impurity"],
    }
    ours, text = (
        learner_study(with_dummies(people), "y", one_hot=SET, **options),
        learner_study(people, "y", **options),
    )
    pd.testing.assert_frame_equal(ours.estimates(), text.estimates())
    pd.testing.assert_frame_equal(ours.comparators(), text.comparators())


@pytest.mark.parametrize("rule", ["age ** 2", "`age` * age", lambda rows: rows.age**2])
def test_a_derived_column_is_a_pipeline_that_derives_it(people, rule):
    squares = make_column_transformer(
        (PolynomialFeatures(include_bias=False), ["age"]), remainder="passthrough"
    )
    pipeline = make_pipeline(squares, LogisticRegression(solver="newton-cholesky"))
    expected = alescore.explain(pipeline.fit(people[["age", "income"]], people.y), people)
    X = people.assign(age2=people.age**2)[["age", "age2", "income"]]
    model = LogisticRegression(solver="newton-cholesky").fit(X, people.y)
    ours = alescore.explain(model, X, derived={"age2": rule})
    assert_same(ours, expected, 1e-9)
    assert ours.engine == ("linear" if isinstance(rule, str) else "generic")
    undeclared = alescore.explain(model, X)
    assert linked(undeclared) == {"age", "age2"}
    assert "`derived`" in undeclared.notes[0]


def test_chains_products_and_parents_that_the_model_never_sees(people):
    X = people.assign(root=np.sqrt(people.age), both=np.sqrt(people.age) * people.urban)
    model = RandomForestRegressor(5, random_state=0).fit(X[["root", "both"]], X.y)
    ours = alescore.explain(model, X, derived={"both": "root * urban", "root": "sqrt(age)"})
    expected = alescore.explain(
        lambda d: model.predict(
            pd.DataFrame({"root": np.sqrt(d.age), "both": np.sqrt(d.age) * d.urban})
        ),
        X[["age", "urban"]],
    )
    assert_same(ours, expected)


def test_links_hold_on_a_dask_table(people):
    X = with_dummies(people).assign(
        age2=people.age**2, income=people.income.round(1).mask(people.index < 60)
    )
    X.loc[100:110, "income"] = -99
    model = HistGradientBoostingClassifier(max_iter=9).fit(X.drop(columns="y"), X.y)
    options = {"one_hot": SET, "derived": {"age2": "age ** 2"}, "special": {"income": [-99]}}
    parted, whole = (alescore.explain(model, rows, **options) for rows in (dd.from_pandas(X, 3), X))
    pd.testing.assert_frame_equal(parted.importance(), whole.importance())
    pd.testing.assert_frame_equal(parted.special(), whole.special())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"derived": {"age2": "__import__('os').getcwd()"}}, "'age2'.*not arithmetic"),
        ({"derived": {"age2": "age **"}}, "Cannot read `derived` of 'age2'"),
        ({"derived": {"age2": "agee ** 2"}}, "'age2'.*Did you mean 'age'"),
        ({"derived": {"age2": "age ** 3"}}, "does not give the column 'age2'"),
        ({"derived": {"age2": "9 ** 9 ** 9 ** 9"}}, "does not give the column 'age2'"),
        ({"derived": {"age2": "age ** 2", "age": "sqrt(age2)"}}, "circle: 'age"),
        ({"derived": {"age2": "age ** 2"}, "features": ["age2"]}, "'age2' has no row"),
        ({"one_hot": {"set": ["None", "urban"]}}, "two 1s in row .* 'urban'"),
        ({"one_hot": {"set": ["None", "age"]}}, "'age'.*only 0 and 1"),
        ({"extra_edges": {"age": [200]}}, "'age'.* must lie among its values"),
    ],
)
def test_bad_links_are_named(people, options, message):
    with pytest.raises(AlescoreError, match=message):
        alescore.explain(
            lambda d: d.age / 100, with_dummies(people).assign(age2=people.age**2), **options
        )


@quietly
@pytest.mark.parametrize("order", [1, -1])
def test_not_applicable_is_no_step(order):
    random = np.random.default_rng(0)
    service = random.choice(["none", "dsl", "fibre"], 4000)
    addon = np.where(service == "none", "no service", random.choice(["yes", "no"], 4000))
    data = pd.DataFrame({"service": service, "addon": addon}).iloc[:, ::order]
    data["y"] = random.random(4000) < np.where(service == "none", 0.1, 0.5)
    result = learner_study(data, "y", models="logistic")
    found = row(result, "addon")
    assert (found.kind, found.n_missing) == ("binary", (service == "none").sum())
    assert abs(found.mua) < 0.04
    assert found.p_flat > 0.05
    assert linked(result) == {"service"}
    assert "not-applicable" in set(alescore.audit(data).findings().check)


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        ("a + b", "a b"),
        ("a / exp(b)", ""),
        ("a * b", "a b"),
        ("(a - 0.2) ** 2", "a"),
        ("a > 0", "a"),
        ("a * urban", "a urban"),
        ("age // 10", "age"),
        ("a + noise / 10", ""),
        ("a + noise / 5 > 0", ""),
    ],
)
def test_functions_are_links_and_correlation_is_none(made, expected):
    data = make_people(2000)[["age", "urban"]]
    data[["a", "b", "noise"]] = np.random.default_rng(1).normal(size=(2000, 3))
    data = data.assign(made=data.eval(made)).drop(columns="noise")
    found = linked(alescore.explain(lambda d: d.age / 100, data))
    assert found - {"made"} == set(expected.split())


@given(st.integers(0, 10**6), st.integers(30, 700))
def test_independent_columns_are_never_linked(seed, n):
    random = np.random.default_rng(seed)
    columns = [random.random(n) < share for share in (0.01, 0.05, 0.5)]
    columns += [random.poisson(mean, n) for mean in (0.1, 2, 200)] + [random.normal(size=n)] * 1
    data = pd.DataFrame(np.column_stack(columns)).mask(
        random.random((n, 7)) < random.random(7) ** 3
    )
    assert "linked" not in set(alescore.audit(data).findings().check)


def test_few_of_the_breast_cancer_features_are_linked():
    X = load_breast_cancer(as_frame=True).data
    assert all(
        re.search("radius|perimeter|area", n)
        for n in linked(alescore.explain(lambda d: d.iloc[:, 0], X))
    )


@quietly
def test_the_command_line(people, tmp_path, capsys):
    with_dummies(people).assign(age2=people.age**2).to_csv(tmp_path / "d.csv", index=False)
    flags = "--one-hot religion=Catholic,None,Other --derived age2=age**2 --contrast age=20.5,70.5"
    command = (
        f"study {tmp_path}/d.csv --target y --models logit --jobs 1 --out {tmp_path}/out {flags}"
    )
    assert main(command.split()) == 0
    result = alescore.load(tmp_path / "out")
    assert list(result.grid) == ["age", "income", "urban", "religion"]
    assert {20.5, 70.5} <= set(result.grid["age"].edges)
    assert (
        main(
            [
                "study",
                "--config",
                f"{tmp_path}/out/study.toml",
                "--jobs",
                "1",
                "--out",
                f"{tmp_path}/b",
            ]
        )
        == 0
    )
    assert_same(alescore.load(tmp_path / "b"), result)


def test_one_odd_row_is_no_link():
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (60, 3)), columns=list("abc"))
    data["b"] = data["c"] = 0
    data.loc[0], data.loc[1, "c"] = (88888, 1, 1), 1
    assert "linked" not in set(alescore.audit(data).findings().check)
