"""The three studies that the paper left to future work, on simulated data whose truth is known."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import altair as alt
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier

import alescore
from alescore.base.arrays import Estimator, Floats, Ints
from alescore.base.errors import need
from alescore.base.options import Comparator
from alescore.base.penalty import NO_PENALTY
from alescore.experiments.local_effect import drawing
from alescore.experiments.outputs import Outputs
from alescore.output.charts.style import Chart

ROWS = 5_000
REPEATS = 5  # as many rows again are held out
CORRELATIONS = (0.0, 0.5, 0.8, 0.9, 0.99)
MEASURES = {
    "aua": "AUA",
    "uas": "UAS",
    "mua": "MUA",
    "aabsa": "AABSA",
    "coefficient": "Coefficient",
    "ame": "AME",
    "permutation": "Permutation",
    "partial_dependence": "PD range",
    "shap": "SHAP",
}
MODELS: dict[str, Callable[[], Estimator]] = {
    "logit": lambda: LogisticRegression(**NO_PENALTY),
    "forest": lambda: RandomForestClassifier(100, min_samples_leaf=5, random_state=0),
    "boosting": lambda: HistGradientBoostingClassifier(
        learning_rate=0.05, max_depth=3, early_stopping=False, random_state=0
    ),
    "network": lambda: MLPClassifier((32,), learning_rate_init=0.01, max_iter=500, random_state=0),
}
_SLOPES = np.array([1.2, -1.0, 0.8, -0.6, 0.4, -0.2])


def _measured(model: Estimator, X: pd.DataFrame, y: Ints) -> pd.DataFrame:
    """Return every measure of every feature. A name is fitted on the first half of the rows."""
    half = len(X) // 2
    fitted = MODELS[model]().fit(X[:half], y[:half]) if isinstance(model, str) else model
    result = alescore.explain(
        fitted,
        X[:half],
        trim=0.01,
        comparators=cast(list[Comparator], list(MEASURES)[4:]),
        holdout=(X[half:], y[half:]),
    )
    dependence = result.curves().groupby("feature")["partial_dependence"]
    table = result.side_by_side().set_index("feature")
    table["partial_dependence"] = dependence.max() - dependence.min()
    held = fitted.predict_proba(X[half:])[:, 1] if isinstance(model, str) else model(X[half:])
    return table[list(MEASURES)].rename(columns=MEASURES).assign(AUC=roc_auc_score(y[half:], held))


def _outcome(random: np.random.Generator, margin: Floats) -> Ints:
    return np.asarray(random.random(len(margin)) < expit(margin), dtype=int)


def omitted_cause(random: np.random.Generator) -> Iterator[dict[str, object]]:
    """Yield the measures of x with a strong, unrelated cause in the model, over those without it."""
    X = pd.DataFrame(random.normal(size=(2 * ROWS, 3)), columns=["x", "other", "cause"])
    y = _outcome(random, X @ [1, 0.5, 2.5])
    for model in MODELS:
        both, without = (_measured(model, part, y).loc["x"] for part in (X, X[["x", "other"]]))
        yield {"model": model, **(both / without).drop("AUC")}


def correlated_neighbour(random: np.random.Generator) -> Iterator[dict[str, object]]:
    """Yield the size of an idle feature's measures, over those of the cause that it follows."""
    x, noise, other = random.normal(size=(3, 2 * ROWS))
    y = _outcome(random, 1.5 * x + other)
    for r in CORRELATIONS:
        X = pd.DataFrame({"x": x, "idle": r * x + np.sqrt(1 - r**2) * noise, "other": other})
        for model in MODELS:
            sizes = _measured(model, X, y).abs().drop(columns="AUC")
            yield {"model": model, "correlation": r, **(sizes.loc["idle"] / sizes.loc["x"])}


def equal_accuracy(random: np.random.Generator) -> Iterator[dict[str, object]]:
    """Yield each model's measures against the same measures of the true function, over six features."""
    parts = random.normal(size=(2 * ROWS, len(_SLOPES) + 1)) * np.sqrt(0.5)
    X = pd.DataFrame(parts[:, 1:] + parts[:, :1]).add_prefix("x")
    y = _outcome(random, X @ _SLOPES)
    true = _measured(lambda rows: expit(rows.to_numpy() @ _SLOPES), X, y)
    true["Coefficient"] = _SLOPES
    for model in MODELS:
        own = _measured(model, X, y)
        answers = {
            "size": own.abs().mean() / true.abs().mean(),
            "order": own.abs().rank().iloc[:, :-1].corrwith(true.abs().rank().iloc[:, :-1]),
            "sign": (np.sign(own) == np.sign(true))
            .where(own.notna())[["AUA", "UAS", "MUA", "Coefficient", "AME"]]
            .astype(float)
            .mean(),
        }
        for answer, values in answers.items():
            yield {"answer": answer, "model": model, **values, "AUC": own["AUC"].iloc[0]}


def _repeat(
    study: Callable[..., Iterator[dict[str, object]]], seed: int, repeat: int
) -> pd.DataFrame:
    return pd.DataFrame(study(np.random.default_rng([seed, repeat]))).assign(repeat=repeat)


def _long(table: pd.DataFrame, *keys: str) -> pd.DataFrame:
    return table.melt(["model", *keys], list(MEASURES.values()), "measure", "ratio").dropna()


def _by_model() -> dict[str, Any]:
    colours = alt.Scale(domain=list(MODELS), range=["#0072B2", "#D55E00", "#222222", "#009E73"])
    return {
        "color": alt.Color("model:N", scale=colours, title=None),
        "shape": alt.Shape("model:N", scale=alt.Scale(domain=list(MODELS)), title=None),
    }


def _dots(table: pd.DataFrame, title: str, axis: str) -> Chart:
    base = alt.Chart(_long(table))
    dots = base.mark_point(filled=True, size=55, opacity=0.9).encode(
        x=alt.X("ratio:Q", title=axis), y=alt.Y("measure:N", sort=None, title=None), **_by_model()
    )
    ideal = base.mark_rule(color="grey").encode(x=alt.datum(1))
    return (ideal + dots).properties(title=alt.Title(title, subtitle="Simulated; 1 is ideal"))


def _lines(table: pd.DataFrame) -> Chart:
    base = alt.Chart(_long(table, "correlation"), width=170, height=110).encode(
        x=alt.X("correlation:O", title="Correlation", axis=alt.Axis(labelAngle=0)),
        y=alt.Y("ratio:Q", title="Idle over cause"),
    )
    lines = base.mark_line().encode(color=_by_model()["color"])
    title = alt.Title("An idle neighbour of a cause", subtitle="Simulated; 0 is ideal")
    return (lines + base.mark_point(filled=True).encode(**_by_model())).facet(
        alt.Facet("measure:N", sort=list(MEASURES.values()), title=None), columns=3, title=title
    )


def run(seed: int = 0) -> Outputs:
    """Run the three simulations, and return their tables and figures."""
    need("shap", "This experiment")
    studies = {
        omitted_cause: ["model"],
        correlated_neighbour: ["correlation", "model"],
        equal_accuracy: ["answer", "model"],
    }
    tables: dict[str, pd.DataFrame] = {}
    summary = [f"Simulated data: means of {REPEATS} data sets."]
    with Parallel(n_jobs=-1) as parallel:
        for study, keys in studies.items():
            runs = pd.concat(parallel(delayed(_repeat)(study, seed, i) for i in range(REPEATS)))
            mean = runs.drop(columns="repeat").groupby(keys, sort=False).mean().reset_index()
            mean = mean.sort_values(keys[:-1], kind="stable")
            tables |= {study.__name__: mean, f"{study.__name__}_runs": runs}
            shown = mean.round(2).to_string(index=False, na_rep="").splitlines()
            summary += ["", str(study.__doc__), *shown]
    figures = {
        "omitted_cause": _dots(
            tables["omitted_cause"], "Adding an unrelated cause", "With it, over without it"
        ),
        "correlated_neighbour": _lines(tables["correlated_neighbour"]),
        "equal_accuracy": _dots(
            tables["equal_accuracy"].query("answer == 'size'"),
            "Four algorithms on one data set",
            "Mean size, over the true function's",
        ),
        "local_effect": drawing(),
    }
    return Outputs(summary, None, tables, figures)
