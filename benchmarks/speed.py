"""`explain` beside effector, PyALE and hidimstat: the same model, rows, bins and threads.

    python benchmarks/speed.py peers [--features 100] [--threads 1 2] [--models forest ...]
    python benchmarks/speed.py wrappers | growth | study | start | permutation
    python benchmarks/speed.py links | segments | regions | default | plausible | additions | command

The peers are installed with pip on first use, so run this in a virtual environment.
"""

import argparse
import compileall
import importlib.util
import logging
import os
import subprocess
import sys
import tempfile
import warnings

import numpy as np
import pandas as pd
from common import correlated, model, seconds, table_row
from threadpoolctl import threadpool_limits

import alescore
from alescore.data.table import Table
from alescore.estimators.learners.presets import PRESETS
from alescore.grid.links import Links

MODELS = ["forest", "histogram", "lightgbm", "adaboost", "xgboost", "logistic", "network"]
PEERS = ["effector", "PyALE", "hidimstat", "seaborn"]  # hidimstat's ALE imports seaborn


def effector_ale(fitted, X, binary):
    import effector

    ale = effector.ALE(X, lambda rows: fitted.predict_proba(rows)[:, 1], nof_instances="all")
    ale.fit("all", binning_method=effector.axis_partitioning.Fixed(nof_bins=10))


def pyale(fitted, X, binary):
    from PyALE import ale

    class Probability:
        def predict(self, frame):
            return fitted.predict_proba(frame.to_numpy())[:, 1]

    frame = pd.DataFrame(X).add_prefix("x")
    for name, two_valued in zip(frame, binary, strict=True):
        kind = "discrete" if two_valued else "continuous"
        ale(frame, Probability(), [name], kind, grid_size=10, include_CI=False, plot=False)


def hidimstat(fitted, X, binary):
    from hidimstat.visualization.accumulated_local_effects import compute_ale_1d

    for j, two_valued in enumerate(binary):
        kind = "categorical" if two_valued else "continuous"
        compute_ale_1d(fitted, X, j, kind, "predict_proba", 10, (0, 100), confidence_level=0)


def on_threads(fitted, threads):
    if "n_jobs" in fitted.get_params() and type(fitted).__name__ != "LogisticRegression":
        fitted.set_params(n_jobs=threads)
    return threadpool_limits(threads)


def install(packages):
    if lacking := [name for name in packages if importlib.util.find_spec(name) is None]:
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", *lacking], check=True)


def peers(args):
    install(PEERS)
    logging.disable(logging.INFO)
    X, y = correlated(20_000, args.features)
    binary = [len(np.unique(column)) == 2 for column in X.T]
    for name in args.models:
        fitted = model(name).fit(X, y)
        for threads in args.threads:
            with on_threads(fitted, threads):
                alescore.explain(fitted, X[:500])  # compiling and importing are timed apart
                predict = seconds(fitted.predict_proba, X, repeat=5)
                # The best of three where a peer is quick, and of as many runs of ours.
                repeat, theirs, ours = 3 if predict < 0.02 else 1, {}, []
                for peer in (effector_ale, pyale, hidimstat):
                    if name == args.models[0]:
                        peer(fitted, X[:500], binary)
                    theirs[peer.__name__] = seconds(peer, fitted, X, binary, repeat=repeat)
                    ours.append(seconds(alescore.explain, fitted, X, n_jobs=threads, repeat=repeat))
            own = float(np.median(ours))
            table_row(
                model=name,
                threads=threads,
                predict=f"{predict:.3f}",
                alescore=f"{own:.3f}",
                **{peer.removesuffix("_ale"): f"{time:.2f}" for peer, time in theirs.items()},
                ratio=f"{min(theirs.values()) / own:.1f}x",
                predicts=f"{own / predict:.1f}",
            )


def wrapped_models():
    from catboost import CatBoostClassifier
    from interpret.glassbox import ExplainableBoostingClassifier
    from sklearn import ensemble
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import KBinsDiscretizer

    booster, others = model("histogram", 50), [("linear", model("logistic"))]
    return {
        "grid search": GridSearchCV(booster, {}, cv=2),
        "calibrated": CalibratedClassifierCV(booster, cv=2),
        "soft voting": ensemble.VotingClassifier([("trees", booster), *others], voting="soft"),
        "stacking": ensemble.StackingClassifier([("trees", booster), *others], cv=2),
        "bagging": ensemble.BaggingClassifier(max_features=0.5),
        "binned": make_pipeline(KBinsDiscretizer(20, encode="ordinal"), booster),
        "DART": model("xgboost", 50).set_params(booster="dart", rate_drop=0.1),
        "CatBoost": CatBoostClassifier(200, verbose=0, allow_writing_files=False, thread_count=1),
        "EBM": ExplainableBoostingClassifier(
            outer_bags=1, max_rounds=50, interactions=10, n_jobs=1
        ),
    }


def wrappers(args):
    """The fast engines beside our own generic one. The models are fitted on a quarter of the rows."""
    X, y = correlated(20_000)
    for name, unfitted in wrapped_models().items():
        fitted = unfitted.fit(X[:5000], y[:5000])
        with threadpool_limits(1):
            fast = seconds(alescore.explain, fitted, X, repeat=2)
            plain = seconds(alescore.explain, fitted, X, engine="generic")
        engine = alescore.explain(fitted, X[:500]).engine
        table_row(
            model=name,
            engine=engine,
            seconds=f"{fast:.2f}",
            generic=f"{plain:.1f}",
            ratio=f"{plain / fast:.1f}x",
        )


def links(args):
    from alescore.grid.features import features_of

    for width in (100, 200, 400):
        X, y = correlated(20_000, width)
        table = Table.of(X)
        with threadpool_limits(1):
            finding = seconds(features_of, table, Links({}, {}, {}, {}), table.names, repeat=3)
            fitted = {
                name: model(name).fit(X[:2000], y[:2000]) for name in ("logistic", "histogram")
            }
            times = {
                name: seconds(alescore.explain, one, X, repeat=2) for name, one in fitted.items()
            }
        shares = {name: f"{finding / time:.0%}" for name, time in times.items()}
        table_row(features=width, seconds=f"{finding:.3f}", **shares)


def segments(args):
    X, y = correlated(20_000)
    for name in ("forest", "histogram", "logistic"):
        fitted = model(name).fit(X, y)
        with on_threads(fitted, 1):
            plain = seconds(alescore.explain, fitted, X, repeat=3)
            both = seconds(
                alescore.explain, fitted, X, by=np.arange(20_000) % 4, conf_level=0.95, repeat=3
            )
        table_row(
            model=name,
            plain=f"{plain:.2f}",
            four_segments=f"{both:.2f}",
            ratio=f"{both / plain:.2f}",
        )


def regions(args):
    """The slope of x0 changes sign where x1 passes 0.3."""
    import effector
    from sklearn.ensemble import RandomForestRegressor

    X = np.random.default_rng(0).uniform(-1, 1, (20_000, 8))
    fitted = RandomForestRegressor(
        50, min_samples_leaf=5, max_features=0.5, random_state=0, n_jobs=-1
    )
    fitted.fit(X, X[:, 0] * np.where(X[:, 1] > 0.3, 2, -1) + X[:, 2])

    def theirs():
        ale = effector.ALE(X, fitted.predict, nof_instances="all")
        ale.fit(0, binning_method=effector.axis_partitioning.Fixed(nof_bins=10))
        return ale.find_regions(0)

    with on_threads(fitted, 1):
        print(theirs(), alescore.regions(fitted, X, "x0").table().rule.tolist(), sep="\n")
        peer, own = seconds(theirs), seconds(alescore.regions, fitted, X, "x0", repeat=2)
    table_row(alescore=f"{own:.2f}", effector=f"{peer:.2f}", ratio=f"{peer / own:.1f}x")


def default(args):
    """The default study beside DoubleML's partially linear model, with the same booster and folds.

    DoubleML gives one column's effect at a time, so three are timed and scaled to all. In the second table,
    eight numbers are cut into four levels each, so that half of the features have levels.
    """
    install(["doubleml"])
    from doubleml import DoubleMLData, DoubleMLPLR

    def theirs(dummies, column):
        booster = PRESETS["boosting"](True)
        DoubleMLPLR(DoubleMLData(dummies, "y", column), booster, booster, n_folds=5).fit()

    X, y = correlated(20_000)
    numbers = pd.DataFrame(X).add_prefix("x").assign(y=y)
    levels = {
        name: pd.cut(numbers[name], [-9, -0.7, 0, 0.7, 9], labels=list("abcd")).astype(str)
        for name in numbers.columns[16:24]
    }
    alescore.study(numbers[:300], "y", folds=2, n_jobs=2)
    for name, data in {"a quarter": numbers, "half": numbers.assign(**levels)}.items():
        dummies = pd.get_dummies(data, drop_first=True, dtype=float)
        own, peer = [], []
        for column in ("x0", "x1", "x31"):  # in turn, since the machine's speed drifts
            own.append(seconds(alescore.study, data, "y", n_jobs=2))
            peer.append(seconds(theirs, dummies, column) * (dummies.shape[1] - 1))
        table_row(
            with_levels=name,
            alescore=f"{np.mean(own):.1f}",
            DoubleML=f"{np.mean(peer):.0f}",
            ratio=f"{np.mean(peer) / np.mean(own):.1f}x",
        )


def plausible(args):
    """Ten plausible values beside one, with `linear`."""
    X, _ = correlated(5000, 16)
    noise = np.random.default_rng(0).normal(0, 9, (5000, 10))
    values = pd.DataFrame(X.sum(axis=1)[:, None] + noise).add_prefix("value")
    data = pd.DataFrame(X).add_prefix("x").join(values)
    options = {"features": list(data)[:16], "models": "linear", "n_jobs": 2, "repeat": 2}
    one, ten = (seconds(alescore.study, data, list(values)[:n], **options) for n in (1, 10))
    table_row(one=f"{one:.2f}", ten=f"{ten:.2f}", ratio=f"{ten / one:.1f}")


def additions(args):
    """A forest's ranking, gap and monotonicity beside its plain `explain`."""
    X, y = correlated(20_000)
    fitted = model("forest").fit(X, y)
    half = np.arange(len(X)) % 2

    def with_all():
        result = alescore.explain(fitted, X, by=half, monotone={"x0": "increasing"}, n_jobs=2)
        return result.ranking(), result.gap(0, 1), result.monotonicity()

    plain = seconds(lambda: alescore.explain(fitted, X, n_jobs=2).importance(), repeat=7)
    more = seconds(with_all, repeat=7)
    table_row(plain=f"{plain:.2f}", with_all=f"{more:.2f}", ratio=f"{more / plain:.2f}")


def command(args):
    """The default study of 2,000 rows and four features, with its report, beside the imports alone."""
    X, y = correlated(2000, 4)
    compileall.compile_dir(alescore.__path__[0], quiet=1)  # as installing does, and did for pandas
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(f"{folder}/d.csv", index=False)
        study = f"-m alescore study {folder}/d.csv --target y --out {folder}/out".split()
        imports, whole = (
            seconds(
                subprocess.run, [sys.executable, *words], capture_output=True, check=True, repeat=7
            )
            for words in (["-c", "import pandas, sklearn.linear_model"], study)
        )
    table_row(imports=f"{imports:.1f}", study=f"{whole:.1f}", ratio=f"{whole / imports:.1f}")


def growth(args):
    for name in ("forest", "histogram"):
        for rows, features, trees in [(1, 1, 1), (10, 1, 1), (1, 4, 1), (1, 1, 4)]:
            X, y = correlated(20_000 * rows, 32 * features)
            count = trees * (100 if name == "forest" else 200)
            fitted = model(name, count).fit(X[:20_000], y[:20_000])
            with on_threads(fitted, 1):
                own = seconds(alescore.explain, fitted, X, repeat=2)
                predict = seconds(fitted.predict_proba, X, repeat=2)
            table_row(
                model=name,
                rows=f"{len(X):,}",
                features=X.shape[1],
                trees=count,
                alescore=f"{own:.2f}",
                predicts=f"{own / predict:.1f}",
            )


def study(args):
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import KFold

    for n_rows in (1000, 5000, 20_000):
        X, y = correlated(n_rows)
        data = pd.DataFrame(X).assign(y=y)
        alescore.study(data[:300], "y", models=["forest"], folds=2, debias=False)
        forest = RandomForestClassifier(100, min_samples_leaf=5)
        fits = sum(seconds(forest.fit, X[train], y[train]) for train, _ in KFold(10).split(X))
        whole = seconds(alescore.study, data, "y", models=["forest"], folds=10, debias=False)
        table_row(
            rows=f"{n_rows:,}",
            fits=f"{fits:.1f}",
            study=f"{whole:.1f}",
            ratio=f"{whole / fits:.2f}",
        )


def permutation(args):
    from sklearn.inspection import permutation_importance

    X, y = correlated(12_000)
    fitted, held = model("forest").fit(X[:10_000], y[:10_000]), (X[10_000:], y[10_000:])
    with on_threads(fitted, 1):
        alescore.explain(fitted, X[:500])
        ours = seconds(alescore.explain, fitted, held[0], comparators="permutation", holdout=held)
        theirs = seconds(permutation_importance, fitted, *held, scoring="neg_brier_score")
    table_row(alescore=f"{ours:.1f}", scikit_learn=f"{theirs:.1f}", ratio=f"{theirs / ours:.1f}x")


FIRST_CALL = """
import time, numpy as np
from sklearn.tree import DecisionTreeRegressor
from alescore import explain
X = np.random.rand(200, 3)
tree = DecisionTreeRegressor().fit(X, X[:, 0])
start = time.perf_counter()
explain(tree, X)
print(time.perf_counter() - start)
"""


def start(args):
    helped = seconds(
        subprocess.check_output, [sys.executable, "-m", "alescore", "--help"], repeat=5
    )
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        first, second = (
            float(subprocess.check_output([sys.executable, "-c", FIRST_CALL], env=env))
            for _ in range(2)
        )
    table_row(help=f"{helped:.2f}", compiling=f"{first:.1f}", from_cache=f"{second:.2f}")


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (
            peers,
            wrappers,
            growth,
            study,
            permutation,
            start,
            links,
            segments,
            regions,
            default,
            plausible,
            additions,
            command,
        )
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--features", type=int, default=32)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, os.cpu_count()])
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    parts[arguments.part](arguments)
