"""Coverage of levels, ratios and ranks, and false alarms of the tests of one feature in focus."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit
from worlds import WORLDS, World, correlated, margin, schools

import alescore

VALUES = [-1.0, 0.0, 1.0]
CLUSTERS = {"cluster": "school"}


def additive_risk(d):
    """The risk is a straight line in x0, and x0's risk difference is the same at both values of b."""
    return 0.35 + 0.06 * d.x0.clip(-4, 4) + 0.08 * np.tanh(d.x1) + 0.1 * d.b


def with_school_risks(random, d):
    luck = random.uniform(-0.08, 0.08, d.school.max() + 1)[d.school]
    return random.random(len(d)) < additive_risk(d) + luck


def multiplicative_risk(d):
    """x0's risk ratio is the same at both values of b."""
    return (0.25 + 0.05 * d.x0.clip(-4, 4)) * (1 + 0.6 * d.b)


COVERAGE = {
    "2,000 rows": replace(WORLDS["logistic"], rows=2_000),
    "5% outcome": World(correlated, lambda d: expit(margin(d) - 3.2), 3_000),
    "survey": WORLDS["survey"],
}
NULLS = {
    "additive": (World(correlated, additive_risk, 2_000), "difference"),
    "additive, clusters": (
        World(schools, additive_risk, 3_000, CLUSTERS, with_school_risks),
        "difference",
    ),
    "multiplicative": (World(correlated, multiplicative_risk, 3_000), "ratio"),
}


def readings(result):
    parts = [result.predictions("x0", VALUES).assign(number="level")]
    for measure in ("ratio", "odds-ratio"):
        for contrast in (("x0", -1, 1), ("b", 0, 1)):
            found = result.contrast(*contrast, measure=measure).estimates()
            parts.append(found.assign(number=measure))
    ranks = result.ranking().sort_values("feature")
    ends = {"conf_low": ranks.rank_low, "conf_high": ranks.rank_high}
    parts.append(ranks.assign(number="rank", estimate=ranks["rank"], **ends))
    parts.append(ranks.assign(number="importance", estimate=ranks.importance))
    found = pd.concat(parts, ignore_index=True)
    return found[found.model.isna() | (found.model == found.model[0])].reset_index(drop=True)


def truth_of(world):
    everyone = world.draw(np.random.default_rng(10**6), 400_000)
    everyone = everyone.drop(columns=world.design, errors="ignore")
    truth = alescore.explain(world.mean, everyone, trim=0.025, extra_edges={"x0": VALUES})
    return truth.grid, readings(truth).estimate


def coverage_run(name, grid, true, seed):
    world = COVERAGE[name]
    with warnings.catch_warnings(action="ignore", category=alescore.AlescoreWarning):
        result = alescore.study(world.data(seed), "y", grid=grid, **world.options)
    found = readings(result)
    covers = (found.conf_low <= true) & (true <= found.conf_high)
    return pd.concat(
        [
            found.assign(test=found.number + " covers", hit=covers).dropna(subset="estimate"),
            found.query("number == 'ratio'").assign(
                test="ratio withheld", hit=lambda rows: rows.estimate.isna()
            ),
        ]
    )[["test", "hit"]]


def null_run(name, seed):
    world, measure = NULLS[name]
    with warnings.catch_warnings(action="ignore", category=alescore.AlescoreWarning):
        result = alescore.study(world.data(seed), "y", focus="x0", subgroups=["b"], **world.options)
    within = result.contrast("x0", -1, 1, measure=measure).subgroups()
    p_values = {
        "false p_nonlinear": result.importance().p_nonlinear[0],
        "false p_interaction": within.p_interaction[0],
    }
    return pd.DataFrame({"test": list(p_values), "hit": np.array([*p_values.values()]) < 0.05})
