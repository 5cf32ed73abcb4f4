"""Simulated worlds that were built to break a regression. Each has one feature of interest."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from worlds import World, correlated, logistic, margin


def treated(covariates, propensity, random, n):
    rows = covariates(random, n)
    return rows.assign(t=(random.random(n) < propensity(rows)) * 1)


def with_noise(mean, deviation, random, rows):
    return mean(rows) + deviation * random.normal(size=len(rows))


def treatment(covariates, propensity, mean, rows, noise=None):
    """A world with the treatment t. Its outcome is a coin, or with `noise` a number."""
    observe = noise and partial(with_noise, mean, noise)
    draw = partial(treated, covariates, propensity)
    return World(draw, mean, rows, observe=observe, interest="t", propensity=propensity)


def normal(random, n, count=4):
    return pd.DataFrame(random.normal(size=(n, count))).add_prefix("x")


def index(d):
    return 0.6 * d.x0 + 0.6 * d.x1 - 0.5 * d.x2


def curved_controls(d):
    return np.where(d.t, 1.85 + 0.5 * index(d), np.exp(index(d)))


def patients(random, n):
    return normal(random, n, 3).assign(age=random.uniform(40, 90, n))


def both_thresholds(d):
    return (d.x0 > 0.3) & (d.x1 > -0.2)


def doses(random, n):
    rows = normal(random, n, 3)
    takes_any = random.random(n) < expit(0.8 * rows.x0)
    return rows.assign(dose=takes_any * np.exp(0.3 * rows.x1 + 0.6 * random.normal(size=n)))


def schooling(random, n):
    rows = normal(random, n, 3)
    years = np.round(13 + 1.2 * rows.x0 + 2.4 * random.normal(size=n)).clip(6, 20)
    return rows.assign(years=years.astype(int))


def log_wage(d):
    return (
        0.04 * d.years + 0.25 * (d.years >= 12) + 0.35 * (d.years >= 16) + 0.2 * d.x0 + 0.1 * d.x1
    )


def cost(d):
    return 1000 * np.exp(0.6 * margin(d))


def lognormal(random, d):
    return cost(d) * np.exp(random.normal(size=len(d)) - 0.5)


def followed(random, n):
    return correlated(random, n).assign(years=random.uniform(0.5, 3, n))


def rate(d):
    return np.exp(0.6 * margin(d))


def negative_binomial(random, d):
    return random.poisson(rate(d) * d.years * random.gamma(1.0, 1.0, len(d)))


def parabola(d):
    return d.x0**2 + 0.5 * d.x1


def ring(d):
    return np.cos(2 * np.hypot(d.x0, d.x1)) * np.sign(d.x2)


def corner(d):
    return 2.0 * ((d.x0 > -0.3) & (d.x1 > -0.5) & (d.x2 < 0.6))


def exposed_to(confounder, random, n):
    rows = normal(random, n, 3)
    return rows.assign(exposure=confounder(rows) + random.normal(size=n))


HARD_WORLDS = {
    "curved controls, fair overlap": treatment(
        normal, lambda d: expit(index(d)), curved_controls, 2_000, noise=1.0
    ),
    "curved controls, poor overlap": treatment(
        normal, lambda d: expit(3 * index(d)), curved_controls, 2_000, noise=1.0
    ),
    "curved controls, a third overlaps": treatment(
        normal, lambda d: expit(9 * index(d)), curved_controls, 4_000, noise=1.0
    ),
    "no effect, a confounder steps at 65": treatment(
        patients,
        lambda d: expit(-1.5 + 3 * (d.age > 65) + 0.3 * d.x0),
        lambda d: expit(-1.5 + 1.5 * (d.age > 65) + 0.02 * (d.age - 65) + 0.4 * d.x0),
        3_000,
    ),
    "no effect, a confounder of two thresholds": treatment(
        normal,
        lambda d: expit(-1.2 + 2.5 * both_thresholds(d)),
        lambda d: expit(-1.2 + 1.8 * both_thresholds(d) + 0.3 * d.x2),
        3_000,
    ),
    "400 rows, 15 features": treatment(
        partial(normal, count=14),
        lambda d: expit(index(d) + 0.3 * d.x3),
        lambda d: expit(index(d) + 0.4 * d.x4 + 0.6 * d.t - 0.5),
        400,
    ),
    "an effect quadratic in a confounder": treatment(
        normal, lambda d: expit(1.2 * d.x0 - 0.5), lambda d: d.x0 + d.x1 + d.t * d.x0**2, 2_000, 1.0
    ),
    "a dose with a heap at zero": World(
        doses,
        lambda d: expit(-1 + 0.7 * (d.dose > 0) + 0.25 * d.dose + 0.5 * d.x0 + 0.3 * d.x1),
        3_000,
        interest="dose",
    ),
    "schooling with jumps at 12 and 16": World(
        schooling, log_wage, 3_000, observe=partial(with_noise, log_wage, 0.5), interest="years"
    ),
    "a steep parabola": World(
        correlated, parabola, 2_000, observe=partial(with_noise, parabola, 0.5), interest="x0"
    ),
    "lognormal costs": World(correlated, cost, 2_000, observe=lognormal, interest="x0"),
    "overdispersed counts": World(
        followed, rate, 2_000, {"exposure": "years"}, negative_binomial, interest="x0"
    ),
    "100 rows, five features": World(correlated, logistic, 100, interest="x0", peer_is_right=True),
    "no effect, a confounder of three thresholds": World(
        partial(exposed_to, corner),
        corner,
        4_000,
        observe=partial(with_noise, corner, 1.0),
        interest="exposure",
    ),
    "no effect, a confounder in a ring": World(
        partial(exposed_to, ring),
        ring,
        4_000,
        observe=partial(with_noise, ring, 1.0),
        interest="exposure",
    ),
}
