"""Coverage of margins, ratios and importance, and false alarms of the tests of one feature in focus."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from spline_peer import SplineRegression
from worlds import WORLDS, World, correlated, schools

import alescore

ENDS = {"x0": (-0.67, 0.67), "b": (0, 1)}  # the quartiles, and the two levels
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


def exposed(direction, random, n):
    """x0 and b both go with the confounder x1, one way or the other."""
    rows = pd.DataFrame(random.normal(size=(n, 3))).add_prefix("x")
    b = (random.random(n) < expit(direction * rows.x1)) * 1
    return rows.assign(x0=0.8 * rows.x0 + 0.6 * direction * rows.x1, b=b)


def confounded_risk(d, intercept):
    return expit(0.4 * d.x0 + 0.8 * d.b + d.x1 + 0.3 * d.x2 + intercept)


def confounded_rate(d):
    return np.exp(0.3 * d.x0 + 0.7 * d.b + 0.6 * d.x1 - 1.5)


def with_years(direction, random, n):
    return exposed(direction, random, n).assign(years=random.uniform(0.5, 3, n))


def counts(random, d):
    return random.poisson(confounded_rate(d) * d.years)


COVERAGE = {"survey": WORLDS["survey"]}
for way, sign in (("with", 1), ("against", -1)):
    COVERAGE |= {
        f"confounded {way} the effect": World(
            partial(exposed, sign), partial(confounded_risk, intercept=-1.2), 2_000
        ),
        f"a 4% outcome, confounded {way}": World(
            partial(exposed, sign), partial(confounded_risk, intercept=-4.3), 4_000
        ),
        f"a rate, confounded {way}": World(
            partial(with_years, sign), confounded_rate, 2_000, {"exposure": "years"}, counts
        ),
    }
NULLS = {
    "additive": (World(correlated, additive_risk, 2_000), "difference"),
    "additive, clusters": (
        World(schools, additive_risk, 3_000, CLUSTERS, with_school_risks),
        "difference",
    ),
    "multiplicative": (World(correlated, multiplicative_risk, 3_000), "ratio"),
}


def truth_of(world):
    """Return the true margins, and the true importance of each feature."""
    everyone = world.draw(np.random.default_rng(10**6), 400_000)
    everyone = everyone.drop(columns=world.design, errors="ignore")
    margins = {
        (name, value): world.mean(everyone.assign(**{name: value})).mean()
        for name, values in ENDS.items()
        for value in values
    }
    truth = alescore.explain(world.mean, everyone, trim=0.025)
    return truth.grid, margins, truth.ranking().set_index("feature").importance


def coverage_run(name, grid, margins, importance, seed):
    world = COVERAGE[name]
    data = world.data(seed)
    with warnings.catch_warnings(action="ignore"):
        result = alescore.study(data, "y", grid=grid, focus=list(ENDS), **world.options)
        peer = SplineRegression(data, world.options)

    def covers(frame, truth):
        return frame.conf_low.iloc[0] <= truth <= frame.conf_high.iloc[0]

    hits = []
    for feature, (start, end) in ENDS.items():
        low, high = margins[feature, start], margins[feature, end]
        difference, ratio = (
            result.contrast(feature, start, end, measure=one).estimates()
            for one in ("difference", "ratio")
        )
        hits += [
            ("risk covers", covers(result.predictions(feature, [start]), low)),
            ("risk covers", covers(result.predictions(feature, [end]), high)),
            ("difference covers", covers(difference, high - low)),
            ("ratio covers", covers(ratio, high / low)),
            (
                "importance covers",
                covers(result.ranking().query("feature == @feature"), importance[feature]),
            ),
        ]
        if feature == "x0":
            width = np.log(ratio.conf_high[0] / ratio.conf_low[0])
            hits.append(
                (
                    "ratio's width over the peer's",
                    width / 3.92 / peer.standardised_ratio(feature, start, end)[1],
                )
            )
    return pd.DataFrame(hits, columns=["test", "hit"]).astype({"hit": float})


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
