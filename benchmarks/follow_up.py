"""How often the intervals of a time to an event cover the truth, in simulated cohorts.

Usage: python benchmarks/follow_up.py [RUNS]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import alescore

HORIZON = 5
# Each world's log hazard ratio of the drug, whether the treated leave sooner, and whether age's effect bends.
WORLDS = {
    "censoring at random": (-0.5, False, False),
    "the treated leave sooner": (-0.5, True, False),
    "a null drug, whose takers leave sooner": (0.0, True, False),
    "a confounder that bends": (-0.5, True, True),
}


def cumulative_hazard(rows, drug, world):
    """Return the Weibull hazard's sum up to the horizon."""
    log_ratio, _, bends = WORLDS[world]
    age = np.abs(rows.age) if bends else 0.7 * rows.age
    return 0.3 * np.exp(age + 0.4 * rows.sex + log_ratio * drug)


def cohort(world, seed, n):
    random = np.random.default_rng(seed)
    _, sooner, bends = WORLDS[world]
    rows = pd.DataFrame({"age": random.normal(size=n), "sex": random.integers(0, 2, n)})
    rows["drug"] = 1 * (
        (np.abs(rows.age) - 0.8 if bends else rows.age) / 2 + random.normal(size=n) > 0
    )
    time = HORIZON * (random.exponential(size=n) / cumulative_hazard(rows, rows.drug, world)) ** (
        1 / 1.5
    )
    end = random.uniform(0, np.where(rows.drug * sooner, 7, 14))
    return rows.assign(died=1 * (time < end), years=np.minimum(time, end))


def truth(world):
    rows = cohort(world, 0, 1_000_000)
    without, treated = (
        np.mean(1 - np.exp(-cumulative_hazard(rows, drug, world))) for drug in (0, 1)
    )
    ratios = {"ratio": treated / without, "hazard-ratio": np.exp(WORLDS[world][0])}
    return {"risk": treated, "difference": treated - without} | ratios


def covered(world, seed, true):
    warnings.simplefilter("ignore")
    data = cohort(world, seed + 1, 1500)
    result = alescore.study(data, "died", follow_up="years", horizon=HORIZON, focus="drug")
    intervals = {
        name: result.contrast("drug", 0, 1, measure=name).estimates() for name in list(true)[1:]
    }
    intervals["risk"] = result.predictions("drug", [1])
    return [
        {
            "world": world,
            "model": row.model,
            "of": name,
            "covers": row.conf_low <= true[name] <= row.conf_high,
        }
        for name, frame in intervals.items()
        for row in frame.itertuples()
    ]


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    truths = {world: truth(world) for world in WORLDS}
    jobs = (
        delayed(covered)(world, seed, truths[world]) for world in WORLDS for seed in range(runs)
    )
    rows = pd.DataFrame([row for rows in Parallel(-1)(jobs) for row in rows])
    print((100 * rows.pivot_table("covers", ["model", "world"], "of")).round().to_string())
