"""Simulated worlds whose true E[y | x] is known."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import alescore


@dataclass(frozen=True)
class World:
    draw: Callable  # (random, n) -> the features, and any design columns
    mean: Callable  # complete rows -> E[y | x]
    rows: int
    options: dict = field(default_factory=dict)
    observe: Callable | None = None  # (random, rows) -> y, where it is not a coin with that mean
    sample: Callable | None = None  # (random, n) -> rows, where not all are equally likely
    hide: dict = field(default_factory=dict)  # the share of each feature that goes missing
    steps: dict = field(default_factory=dict)  # where a feature's true curve jumps
    interest: str | None = None  # the feature that the world was built to test
    propensity: Callable | None = None  # complete rows -> the chance of that feature's second level
    peer_is_right: bool = False  # whether a regression on four-knot splines is about the true model

    @property
    def design(self):
        return [
            self.options[name]
            for name in ("cluster", "sample_weight", "strata", "exposure")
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
        for name, share in self.hide.items():
            rows[name] = rows[name].mask(random.random(len(rows)) < share)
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


def confounded(random, n):
    """An exposure with no effect, beside a skewed and a nominal confounder."""
    z = np.sqrt(0.5) * (random.normal(size=(n, 1)) + random.normal(size=(n, 3)))
    kind = np.array(list("abc"))[np.digitize(z[:, 2], [-0.5, 0.6])]
    return pd.DataFrame({"exposure": z[:, 0], "amount": np.exp(0.5 * z[:, 1]), "kind": kind})


def by_confounders(d):
    return expit(1.6 * np.log(d.amount) + d.kind.map({"a": -0.8, "b": 0, "c": 0.8}).astype(float))


TWELVE = [f"x{j}" for j in range(1, 13)]


@functools.cache
def real_rows(file, columns):
    """The complete rows of a public file, which then stand for the population."""
    path = Path(os.environ["ALESCORE_REAL_DATA"]) / file
    return alescore.read_table(path, columns=columns, quiet=True).dropna()


def resampled(file, columns, random, n):
    rows = real_rows(file, columns)
    return rows.iloc[random.integers(len(rows), size=n)].reset_index(drop=True)


NHANES = ("Age", "BMI", "Sex", "Race1", "Poverty", "TotChol", "SleepHrsNight")
ENEM = (
    "NU_MATRICULAS",
    "NU_TAXA_PARTICIPACAO",
    "PC_FORMACAO_DOCENTE",
    "NU_TAXA_APROVACAO",
    "NU_TAXA_ABANDONO",
    "TP_LOCALIZACAO_ESCOLA",
)


def nhanes_risk(d):
    age = 2.5 * expit((d.Age - 50) / 9)
    weight = 2.4 * np.log(d.BMI / 28) * (1 + 0.3 * (d.Sex == "male"))
    return expit(age + weight + 0.5 * (d.Race1 == "Black") - 0.12 * d.Poverty - 2.4)


def enem_chance(d):
    size = 0.5 * np.log(d.NU_MATRICULAS / 60)
    return expit(size + 4 * (d.NU_TAXA_APROVACAO / 100) ** 4 + 0.015 * d.PC_FORMACAO_DOCENTE - 4)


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
    "logistic": World(correlated, logistic, 500, peer_is_right=True),
    "logistic, large": World(correlated, logistic, 8_000, peer_is_right=True),
    "3% outcome": World(correlated, lambda d: expit(margin(d) - 3.8), 2_000, peer_is_right=True),
    "shapes": World(shapes, shaped, 1_000, steps={"x2": 0.3}),
    "shapes, large": World(shapes, shaped, 8_000, steps={"x2": 0.3}),
    "products": World(
        correlated, lambda d: expit(margin(d) + 0.7 * d.x0 * d.x1 - 0.6 * d.x2 * d.b), 2_000
    ),
    "other interactions": World(
        correlated,
        lambda d: expit(
            np.maximum(d.x0, d.x1) + np.sin(2 * d.x2) * (d.x0 > 0) - d.b * np.abs(d.x1) - 0.3
        ),
        5_000,
        steps={"x0": 0.0},
    ),
    "30 features, 25 null": World(
        partial(correlated, count=29),
        lambda d: expit(margin(d) + 0.3 * (d.x3**2 - 1)),
        1_500,
        peer_is_right=True,
    ),
    "rare levels": World(
        levels, lambda d: expit(margin(d) + d.level.map(LIFTS) * (1 + d.x0 / 2) - 2.2), 1_000
    ),
    "confounder 25% missing": World(confounded, by_confounders, 3_000, hide={"amount": 0.25}),
    "confounder 60% missing": World(confounded, by_confounders, 3_000, hide={"amount": 0.6}),
    "nominal confounder 40% missing": World(confounded, by_confounders, 3_000, hide={"kind": 0.4}),
    "twelve confounders 12% missing": World(
        partial(correlated, count=13, rho=0.5),
        lambda d: expit(0.15 * d[TWELVE].sum(axis=1)),
        3_000,
        hide=dict.fromkeys(TWELVE, 0.12),
    ),
    "clusters": World(
        schools, schooled, 3_000, {"cluster": "school"}, with_school_effects, peer_is_right=True
    ),
    "weights": World(
        correlated, logistic, 2_000, WEIGHTED, already_drawn, informative, peer_is_right=True
    ),
    "survey": World(
        partial(schools, size=25),
        schooled,
        2_000,
        WEIGHTED | {"cluster": "school", "strata": "stratum"},
        already_drawn,
        stratified,
    ),
}
if "ALESCORE_REAL_DATA" in os.environ:
    WORLDS["NHANES covariates"] = World(
        partial(resampled, "nhanes_2009_2012.csv.gz", NHANES),
        nhanes_risk,
        4_000,
        peer_is_right=True,
    )
    WORLDS["ENEM covariates"] = World(
        partial(resampled, "enem_escola_2015_brasil.csv.gz", ENEM),
        enem_chance,
        4_000,
        peer_is_right=True,
    )
