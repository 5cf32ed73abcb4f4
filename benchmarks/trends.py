"""Trends that are there are found, and others are not. Both data sets are simulated.

python benchmarks/trends.py
"""

import numpy as np
import pandas as pd
from common import table_row
from scipy.special import expit

import alescore
from alescore.experiments import schools


def growing_cohort(seeds=10):
    """One truth, in 2,000 to 200,000 rows. The features' own ranges grow with the rows."""
    trends = []
    for seed in range(seeds):
        random, sizes = np.random.default_rng(seed), np.geomspace(2000, 200_000, 5).astype(int)
        X = random.normal(size=(sizes.sum(), 3))
        data = pd.DataFrame({"strong": X[:, 0], "skewed": np.exp(X[:, 1] / 2), "noise": X[:, 2]})
        data["y"] = random.random(len(X)) < expit(data.strong + 0.5 * data.skewed - 1)
        data["year"] = np.repeat(range(5), sizes)
        trends.append(
            alescore.study(
                data, "y", by="year", models=["logistic"], debias=False, folds=10, trim=0, n_jobs=-1
            ).trend()
        )
    trend = pd.concat(trends)
    largest = trend.query("metric == 'mua' and feature == 'strong'").estimate.mean()
    table_row(
        seeds=seeds,
        tests=len(trend),
        p_below_5_percent=f"{(trend.p_value < 0.05).mean():.1%}",
        mean_MUA_slope_of_strong=f"{largest * 100:+.2f} points",
    )


def planted_trends(seeds=10):
    found = pd.concat(
        schools.trends(schools.study(s, ["logistic"], progress=False)) for s in range(seeds)
    )
    planted, steady = found[found.planted != 0], found[found.planted == 0]
    table_row(
        seeds=seeds,
        planted_found=f"{(planted.found == planted.planted).sum()} of {len(planted)}",
        steady_with_p_below_5_percent=f"{(steady.p_value < 0.05).mean():.1%}",
        false_among_adjusted_findings=f"{(steady.found != 0).sum() / (found.found != 0).sum():.1%}",
    )


if __name__ == "__main__":
    growing_cohort()
    planted_trends()
