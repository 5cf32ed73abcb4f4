"""Against a real cluster of worker processes on this machine."""

import os
import socket
from pathlib import Path

import dask
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from conftest import make_people
from distributed import Client, LocalCluster
from helpers import assert_same, fitted, learner_study, quietly
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import alescore
from alescore.cli.app import main
from alescore.effects import partitions


@pytest.fixture(scope="module")
def client():
    """Two of the workers get killed, and Dask does not always replace them."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=3, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def case():
    """A model, and partitions with weights, missing values, no rows, and a level of their own."""
    people = make_people(3000)
    people.loc[2950:, "religion"] = "Only here"
    people.loc[::13, "income"] = np.nan
    model, X = fitted(people, RandomForestClassifier(5, min_samples_leaf=5, random_state=0))
    X = X.assign(w=np.arange(3000) % 4 / 2)
    return model, X, [X[:1500], X[:0], X[1500:2900], X[2900:]]


def lazy(parts):
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=parts[0][:0])


@pytest.mark.parametrize("engine", ["auto", "generic"])
def test_partitions_give_the_in_memory_curves(client, case, engine, monkeypatch):
    model, X, parts = case
    monkeypatch.setattr(partitions, "SAMPLE_ROWS", 400)
    spread = alescore.explain(model, lazy(parts), sample_weight="w", engine=engine)
    local = alescore.explain(model, X, sample_weight=X.w, grid=spread.grid)
    assert_same(spread, local, 1e-10)
    counts = ["n_rows", "n_missing", "n_outside", "flags"]
    pd.testing.assert_frame_equal(spread.importance()[counts], local.importance()[counts])
    assert "Only here" in spread.grid["religion"].levels
    assert (
        np.array(spread.grid["income"].edges)[[0, -1]].tolist()
        == X.income[X.w > 0].agg(["min", "max"]).tolist()
    )
    assert spread.settings["grid_sample"] == {"rows": 275, "seed": 0, "partitions": 4}


def test_a_given_grid_keeps_a_bin_that_the_sample_misses(client, case, monkeypatch):
    model, X, parts = case
    monkeypatch.setattr(partitions, "SAMPLE_ROWS", 400)
    ordered = np.sort(X.income.dropna())
    options = {"grid": {"income": [-9, -8, *ordered[[500, 501, 1500]], 9]}, "at": {"income": 2}}
    assert_same(
        alescore.explain(model, lazy(parts), **options),
        alescore.explain(model, X, **options),
        1e-10,
    )


def test_a_fit_keeps_its_own_steps_off_the_cluster(client, people):
    def alone(X):
        assert joblib.effective_n_jobs(None) == 1
        return X

    model = make_pipeline(FunctionTransformer(alone), LogisticRegression(max_iter=999))
    options = {"features": ["age", "income"], "models": {"mine": model}, "folds": 3}
    with joblib.parallel_config(backend="dask"):
        spread = learner_study(people, "y", **options)
    assert_same(spread, learner_study(people, "y", **options))


class Mortal(TransformerMixin, BaseEstimator):
    """Passes rows through, and kills the first worker that reaches it second."""

    def __init__(self, folder=None, spared=None):
        self.folder, self.spared = folder, spared

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        if os.getpid() != self.spared:
            for name in ("seen", "died"):
                try:
                    (Path(self.folder) / name).touch(exist_ok=False)
                except FileExistsError:
                    continue
                if name == "died":
                    os._exit(1)
                break
        return X


@pytest.fixture
def mortal(client, tmp_path):
    import cloudpickle

    # Workers cannot import this file, so the class travels by value.
    cloudpickle.register_pickle_by_value(module := __import__(__name__))
    yield make_pipeline(Mortal(str(tmp_path), os.getpid()), LogisticRegression(max_iter=999))
    cloudpickle.unregister_pickle_by_value(module)
    assert (tmp_path / "died").exists()


def test_killing_a_worker_changes_no_curve(client, mortal):
    people = make_people(900)
    X = people[["age", "income"]]
    model = mortal.fit(X, people.y)
    spread = alescore.explain(model, dd.from_pandas(X, npartitions=6))
    assert_same(spread, alescore.explain(model, X, grid=spread.grid), 1e-10)


def test_a_study_equals_the_local_one_though_a_worker_dies(client, waves, mortal):
    options = {
        "by": "year",
        "features": ["age", "income"],
        "models": {"mortal": mortal, "preset": "logistic"},
        "folds": 3,
    }
    with joblib.parallel_config(backend="dask"):
        spread = learner_study(waves, "y", **options)
    pd.testing.assert_frame_equal(
        spread.estimates(), learner_study(waves, "y", **options).estimates()
    )


def test_a_study_on_one_job_at_a_time(client, people):
    options = {"models": ["logistic"], "folds": 3}
    with joblib.parallel_config(backend="dask"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "ncores", lambda: {"the last worker": 1})
        spread = learner_study(people, "y", **options)
    assert_same(spread, learner_study(people, "y", **options))


@quietly
def test_the_command_line_on_a_cluster(client, waves, tmp_path, capsys):
    address, X = client.scheduler.address, waves[["age", "income"]]
    dd.from_pandas(waves, npartitions=3).to_parquet(tmp_path / "parts")
    joblib.dump(model := LogisticRegression().fit(X, waves.y), tmp_path / "m.joblib")
    out = ["--out", str(tmp_path / "explained"), "--scheduler", address]
    assert (
        main(["explain", str(tmp_path / "m.joblib"), str(tmp_path / "parts"), "--trust", *out]) == 0
    )
    assert_same(alescore.load(tmp_path / "explained/result.json"), alescore.explain(model, X), 1e-9)
    waves.to_parquet(tmp_path / "data.parquet")
    study = [
        "study",
        str(tmp_path / "data.parquet"),
        "--target",
        "y",
        "--models",
        "logistic",
        "--folds",
        "3",
    ]
    assert main([*study, "--out", str(tmp_path / "studied"), "--scheduler", address]) == 0
    assert "3/3" in capsys.readouterr().err
    assert_same(
        alescore.load(tmp_path / "studied/result.json"),
        alescore.study(waves, "y", models=["logistic"], folds=3),
    )


def test_a_scheduler_that_cannot_be_reached(waves, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("alescore.cli.cluster._PATIENCE", 0.5)
    waves.to_csv(tmp_path / "data.csv", index=False)
    with socket.socket() as ours:  # bound, so that it is nobody else's, but not listening
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert (
            main(["study", str(tmp_path / "data.csv"), "--target", "y", "--scheduler", address])
            == 2
        )
    assert f"Cannot reach a Dask scheduler at {address}" in capsys.readouterr().err
