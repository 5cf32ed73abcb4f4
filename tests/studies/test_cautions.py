"""Models and numbers that a study must not present as ordinary."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import learner_study, pick, quietly, row
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import alescore

pytestmark = quietly


def test_a_frozen_model_gets_the_table_as_it_is(people):
    people["y"] = people.y.map({0: "yes", 1: "no"})
    model = LogisticRegression().fit(people[["urban", "age"]], people.y)
    result = learner_study(people, "y", models={"m": FrozenEstimator(model)}, pos_label="no")
    expected = alescore.explain(model, people, pos_label="no", grid=result.grid)
    assert row(result, "age").mua == pytest.approx(row(expected, "age").mua, abs=1e-3)
    assert any("frozen" in note and "held out" in note for note in result.notes)


def test_a_booster_keeps_its_categories_and_constraints(people):
    model = xgboost.XGBClassifier(
        n_estimators=9, enable_categorical=True, monotone_constraints={"age": 1}
    )
    result = learner_study(people, "y", models={"m": model}, folds=3)
    assert list(result._record.facts.encoded) == []
    assert (pick(result.curves(), feature="age").uncentered.diff().dropna() >= -1e-9).all()
    assert row(result, "religion").mua > 0.05


def test_rows_without_a_cluster_are_counted(people, tmp_path):
    people["school"] = (people.index // 10).where(people.index >= 35)
    result = learner_study(people, "y", cluster="school", models="logit")
    assert "35 rows lack a cluster" in " ".join(result.notes)
    assert "the 35 rows without one" in result.report(tmp_path / "r.html").read_text(
        encoding="utf-8"
    )


def test_more_than_100_points_is_flagged_and_is_no_finding(tmp_path):
    x = np.linspace(0, 1, 30)
    result = alescore.explain(lambda d: expit(9 * (d.a - d.b)), pd.DataFrame({"a": x, "b": x}))
    assert row(result, "a").mua > 1
    assert "out-of-bounds" in row(result, "a")["flags"]
    assert "No usable estimate for a and b" in result.report(tmp_path / "r.html").read_text(
        encoding="utf-8"
    )


def test_an_average_of_models_that_disagree_is_flagged(people):
    def flags(other):
        result = learner_study(people, "y", models={"a": "logit", "b": other})
        return pick(result.importance(), model="average", feature="urban")["flags"].item()

    assert "models-disagree" in flags(DummyClassifier())
    assert "models-disagree" not in flags("logistic")


def test_a_nominal_trend_is_read_where_there_are_rows(waves):
    tiny = waves.index % 50 == 0
    data = waves.assign(
        religion=waves.religion.mask(tiny, "Tiny"),
        y=waves.y.mask(tiny, (waves.index % 400 > 0) * 1),
    )
    result = learner_study(data, "y", by="year", exclude="school", models="logit")
    assert set(pick(result.importance(), feature="religion").mua_at) == {"None"}
    assert pick(result.trend(), feature="religion", metric="mua")["at"].item() == "None"


def test_each_groups_cut_off_is_kept(waves, tmp_path):
    result = learner_study(
        waves, "income", by="year", top_fraction=0.25, features=["age"], models="logit"
    )
    expected = waves.groupby("year").income.apply(lambda income: np.sort(income)[299])
    assert result.performance().cutoff.tolist() == expected.tolist()
    assert f"{expected[2009]:.3g}" in result.report(tmp_path / "r.html").read_text(encoding="utf-8")
