"""Do the intervals and tests hold? A seeded simulation; it takes about an hour on one core.

    python benchmarks/intervals.py [--models logistic forest boosting] [--runs N] [--jobs N]

Each run is a study of three groups of 1,000 simulated rows. Only `moving` changes between them:
its slope flips sign, which leaves every other feature's true effect exactly as it was.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import table_row
from joblib import Parallel, delayed
from scipy import stats
from scipy.special import expit

import alescore

SCENARIOS = {
    "balanced": {},
    "5% outcome": {},
    "clusters": {"cluster": "school"},
    "weights": {"sample_weight": "weight"},
    "top fraction": {"top_fraction": 0.25},
}
RUNS = {"logistic": 120, "forest": 30, "boosting": 40}
FEATURES = ["x", "twin", "binary", "moving", "noise", "sign"]
REAL, NULL = ["x", "binary"], ["noise", "sign"]
NUMERIC = ["x", "twin", "moving", "noise"]
RULER = {
    "grid": dict.fromkeys(NUMERIC, np.linspace(-1.5, 1.5, 11)),
    "at": dict.fromkeys(NUMERIC, 0.0),
    "reference": {"sign": "a"},
}
FOLDS = 10


def simulate(scenario, n_rows, seed):
    random, years = np.random.default_rng(seed), []
    school = np.arange(n_rows) // 10
    # The same schools return every year, with their own level of x and of the outcome.
    lasting = random.normal(size=(2, n_rows // 10))[:, school] * (scenario == "clusters")
    for year, slope in enumerate([-0.2, 0.2, 0.2]):
        z = random.normal(size=(4, n_rows))
        z[0] = (z[0] + lasting[0]) / np.sqrt(1 + (scenario == "clusters"))
        z[1] = 0.6 * z[0] + 0.8 * z[1]
        rows = pd.DataFrame(dict(zip(NUMERIC, 3 * stats.norm.cdf(z) - 1.5, strict=True)))
        rows = rows.assign(year=year, school=school, weight=random.lognormal(0, 0.6, n_rows))
        rows["binary"] = (random.random(n_rows) < 0.4).astype(int)
        rows["sign"] = random.choice(list("abcdef"), n_rows)
        margin = 0.8 * rows.x + 0.3 * rows.twin + 0.7 * rows.binary + slope * rows.moving
        margin += 0.8 * lasting[1] + (-3.6 if scenario == "5% outcome" else -0.3)
        if scenario == "top fraction":
            rows["y"] = margin + random.logistic(size=n_rows)
        else:
            rows["y"] = random.random(n_rows) < expit(margin)
        years.append(rows)
    return pd.concat(years)


def run_study(scenario, model, n_rows, seed, folds=FOLDS):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", alescore.AlescoreWarning)
        return alescore.study(
            simulate(scenario, n_rows, seed),
            "y",
            features=FEATURES,
            by="year",
            models=[model],
            debias=False,
            folds=folds,
            random_state=seed,
            **SCENARIOS[scenario],
            **RULER,
        )


def one_run(scenario, model, seed):
    study = run_study(scenario, model, 1000, seed)
    return study.estimates(), study.change(0, 1), study.trend(), study.importance()


def share(table, features, column):
    return (table.loc[table.feature.isin(features), column].dropna() < 0.05).mean()


def summarise(scenario, model, runs):
    estimates, change, trend, importance = (pd.concat(t) for t in zip(*runs, strict=True))
    real = estimates[estimates.feature.isin(REAL)].reset_index(drop=True)
    # The logistic model is held to the population's value; trees to their own expected value.
    source = (
        run_study(scenario, model, 200_000, 10**6, 2).estimates() if model == "logistic" else real
    )
    truth = source.groupby(["feature", "metric"]).estimate.mean().rename("truth")
    real = real.join(truth, on=["feature", "metric"])
    miss, half = (real.estimate - real.truth).abs(), real.conf_high - real.estimate
    return {
        "model": model,
        "scenario": scenario,
        "runs": len(runs),
        "coverage": (miss <= half).mean(),
        "worst metric": (miss <= half).groupby([real.feature, real.metric]).mean().min(),
        "SD/sqrt(V)": (miss <= half / (FOLDS - 1)).mean(),
        "false change": share(change, REAL + NULL, "p_value"),
        "false trend": share(trend, REAL + NULL, "p_value"),
        "false p_flat": share(importance, NULL, "p_flat"),
        "power change": share(change[change.metric == "mua"], ["moving"], "p_value"),
        "power trend": share(trend[trend.metric == "mua"], ["moving"], "p_value"),
        "power p_flat": share(importance, REAL, "p_flat"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(RUNS))
    parser.add_argument("--scenarios", nargs="+", default=list(SCENARIOS))
    parser.add_argument("--runs", type=int)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    for model in args.models:
        for scenario in args.scenarios:
            seeds = range(args.runs or RUNS[model])
            runs = Parallel(args.jobs)(delayed(one_run)(scenario, model, seed) for seed in seeds)
            row = summarise(scenario, model, runs)
            table_row(**{k: f"{v:.1%}" if isinstance(v, float) else v for k, v in row.items()})


if __name__ == "__main__":
    main()
