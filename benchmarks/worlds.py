"""Simulated worlds whose true E[y | x] is known."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit


@dataclass(frozen=True)
class World:
    draw: Callable  # (random, n) -> the features, and any design columns
    mean: Callable  # rows -> E[y | what was observed]
    rows: int
    options: dict = field(default_factory=dict)
    observe: Callable | None = None  # (random, rows) -> y, where it is not a coin with that mean
    sample: Callable | None = (
        None  # (random, n) -> rows, where they are not drawn from everyone alike
    )

    @property
    def design(self):
        return [
            self.options[name]
            for name in ("cluster", "sample_weight", "strata")
            if name in self.options
        ]

    def data(self, seed, n=None):
        random = np.random.default_rng(seed)
        rows = (self.sample or self.draw)(random, n or self.rows)
        y = (
            self.observe(random, rows)
            if self.observe
            else random.random(len(rows)) < self.mean(rows)
        )
        return rows.assign(y=y * 1)


def correlated(random, n, count=4, rho=0.4):
    z = np.sqrt(rho) * random.normal(size=(n, 1)) + np.sqrt(1 - rho) * random.normal(
        size=(n, count)
    )
    rows = pd.DataFrame(z).add_prefix("x")
    return rows.assign(b=(random.random(n) < expit(z[:, 0] / 2 - 0.4)) * 1)


def margin(d):
    return 0.8 * d.x0 - 0.5 * d.x1 + 0.3 * d.x2 + 0.6 * d.b - 0.3


def shapes(random, n):
    rows = correlated(random, n)
    return rows.assign(x0=np.exp(0.7 * rows.x0), copy=rows.x3 + 0.3 * random.normal(size=n))


def shaped(d):
    return expit(0.9 * np.log(d.x0) + 0.4 * d.x1**2 + 0.9 * (d.x2 > 0.3) + 0.6 * d.x3 - 0.9)


SHARES = {"a": 0.5, "b": 0.3, "c": 0.17, "d": 0.02, "e": 0.01}
LIFTS = {"a": 0, "b": 0.5, "c": -0.4, "d": 0.6, "e": 0}


def levels(random, n):
    return correlated(random, n, 3).assign(
        level=random.choice(list(SHARES), n, p=list(SHARES.values()))
    )


def hidden(random, n):
    rows = correlated(random, n, 3, 0.5)
    return rows.assign(x0=rows.x0.mask(random.random(n) < 0.2), b=random.integers(0, 2, n))


def seen(d):
    """A probit, so that the missing confounder integrates out: given x1 and x2 it has variance 2/3."""
    lacking = d.x0.isna()
    inner = 0.7 * d.x0.fillna((d.x1 + d.x2) / 3) - 0.3 * d.x1 + 0.4 * d.b - 0.2
    return stats.norm.cdf(inner / np.sqrt(1 + lacking * 0.49 * 2 / 3))


def schools(random, n, size=30):
    school = np.arange(n) // size
    own = random.normal(size=(3, school[-1] + 1))[:, school]
    rows = correlated(random, n, 3)
    return rows.assign(
        x1=(rows.x1 + own[0]) / np.sqrt(2), x2=own[1], b=(own[2] > 0.3) * 1, school=school
    )


def with_school_effects(random, d):
    """A probit with a school's own term of variance 0.25 has the marginal mean `schooled`."""
    luck = 0.5 * random.normal(size=d.school.max() + 1)[d.school]
    return random.normal(size=len(d)) < (0.6 * margin(d) + luck)


def schooled(d):
    return stats.norm.cdf(0.6 * margin(d) / np.sqrt(1.25))


def logistic(d):
    return expit(margin(d))


def informative(random, n):
    """Drawn with chances that depend on the outcome, and on a feature differently for each outcome."""
    rows = correlated(random, 6 * n)
    y = random.random(len(rows)) < logistic(rows)
    chance = np.where(y, expit(rows.x0 - 1), 0.15).clip(0.05) / 1.6
    return rows.assign(weight=1 / chance, drawn=y)[random.random(len(rows)) < chance]


@functools.cache
def finite_population():
    """30 strata of 400 schools of 25, whose outcomes are drawn once."""
    random = np.random.default_rng(99)
    rows = schools(random, 300_000, 25)
    y = with_school_effects(random, rows)
    rank = rows.groupby("school").x1.transform("mean").rank(method="dense") - 1
    return rows.assign(drawn=y, stratum=(rank // 400).astype(int))


def stratified(random, n):
    """Four schools from each stratum, with replacement; then pupils by chances that follow the outcome."""
    everyone = finite_population()
    strata = everyone.stratum.to_numpy()[::25]
    chosen = np.concatenate([random.choice(np.flatnonzero(strata == h), 4) for h in range(30)])
    rows = everyone.iloc[(chosen[:, None] * 25 + np.arange(25)).ravel()].assign(
        school=np.repeat(np.arange(120), 25)
    )
    chance = np.where(rows.drawn, 0.9, np.where(rows.x0 > 0, 0.4, 0.7))
    return rows.assign(weight=1 / chance)[random.random(len(rows)) < chance]


def already_drawn(_, rows):
    return rows.pop("drawn")


WEIGHTED = {"sample_weight": "weight"}
WORLDS = {
    "logistic": World(correlated, logistic, 500),
    "5% outcome": World(correlated, lambda d: expit(margin(d) - 3.3), 2_000),
    "shapes": World(shapes, shaped, 1_000),
    "shapes, large": World(shapes, shaped, 20_000),
    "products": World(
        correlated, lambda d: expit(margin(d) + 0.7 * d.x0 * d.x1 - 0.6 * d.x2 * d.b), 2_000
    ),
    "other interactions": World(
        correlated,
        lambda d: expit(
            np.maximum(d.x0, d.x1) + np.sin(2 * d.x2) * (d.x0 > 0) - d.b * np.abs(d.x1) - 0.3
        ),
        5_000,
    ),
    "25 features": World(
        partial(correlated, count=24),
        lambda d: expit(margin(d) + 0.4 * (d.x3 - d.x4) + 0.3 * (d.x5**2 - 1)),
        1_500,
    ),
    "rare levels": World(
        levels, lambda d: expit(margin(d) + d.level.map(LIFTS) * (1 + d.x0 / 2) - 2.2), 1_000
    ),
    "missing confounder": World(hidden, seen, 2_000),
    "clusters": World(schools, schooled, 3_000, {"cluster": "school"}, with_school_effects),
    "weights": World(correlated, logistic, 2_000, WEIGHTED, already_drawn, informative),
    "survey": World(
        partial(schools, size=25),
        schooled,
        2_000,
        WEIGHTED | {"cluster": "school", "strata": "stratum"},
        already_drawn,
        stratified,
    ),
}
