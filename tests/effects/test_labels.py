"""A fitted model against its labels, its rivals and its drifting rows."""

import numpy as np
import pytest
from helpers import quietly
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

import alescore

pytestmark = quietly


def test_scores_by_segment_and_rival_are_scikit_learn_s(waves, tmp_path):
    X = waves[["age", "income"]]
    labels = waves.y.map({0: "paid", 1: "unpaid"}).rename("loan")
    models = {
        "free": LogisticRegression().fit(X, labels),
        "tight": LogisticRegression(C=1e-3).fit(X, labels),
    }
    weights = 1.0 + waves.urban
    result = alescore.explain(
        models, X.assign(year=waves.year), target=labels, by="year", sample_weight=weights
    )
    result = alescore.load(result.save(tmp_path / "r.json"))
    rows = waves.year == 2010
    chances = {name: model.predict_proba(X[rows])[:, 1] for name, model in models.items()}
    for name, chance in chances.items():
        scores = result.performance(model=name, group=2010).iloc[0]
        assert scores.auc == pytest.approx(
            roc_auc_score(waves.y[rows], chance, sample_weight=weights[rows])
        )
        assert scores.brier == pytest.approx(
            brier_score_loss(waves.y[rows], chance, sample_weight=weights[rows])
        )
        bins = result.calibration(model=name, group=2010)
        assert bins.share @ bins.observed == pytest.approx(
            np.average(waves.y[rows], weights=weights[rows])
        )
    gap = np.average(abs(chances["free"] - chances["tight"]), weights=weights[rows])
    assert result.table(
        "disagreement", group=2010
    ).mean_absolute_difference.item() == pytest.approx(gap)
    assert "loan is unpaid" in repr(result)
    assert "Population stability" in result.report(tmp_path / "r.html").read_text(encoding="utf-8")


def test_the_stability_index_of_two_shares(people):
    X = people[["age"]].iloc[np.tile(np.arange(400), 2)].reset_index(drop=True)
    X = X.assign(
        late=X.index >= 400, online=1 * (X.index % 400 < np.where(X.index >= 400, 200, 80))
    )
    result = alescore.explain(
        lambda d: 0.2 + d.online / 2, X, by="late", features=["age", "online"]
    )
    psi = result.drift(False, True).set_index("feature").psi
    expected = 0.3 * np.log(0.5 / 0.2) - 0.3 * np.log(0.5 / 0.8)
    assert psi.to_dict() == pytest.approx({"score": expected, "age": 0, "online": expected})


def test_labels_that_do_not_fit_are_refused(people):
    model = LogisticRegression().fit(people[["age"]], people.y)
    for labels, message in (
        (people.y[:9], "9 values"),
        (people.religion, "as the model was fitted"),
    ):
        with pytest.raises(alescore.AlescoreError, match=message):
            alescore.explain(model, people[["age"]], target=labels)
    with pytest.raises(alescore.AlescoreError, match="as `target`"):
        alescore.explain(model, people[["age"]]).performance()
