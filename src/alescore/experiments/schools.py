"""A simulated panel shaped like the paper's, whose true effects are known.

Features are correlated within and across four families. In three families one slope rises as
another falls, and the noise keeps the score's variance at 1, so that no other effect moves.
"""

from collections.abc import Sequence
from functools import partial

import altair as alt
import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

import alescore
from alescore.base.arrays import Floats
from alescore.base.design import Preset
from alescore.experiments.outputs import Outputs
from alescore.output.charts.style import Chart

YEARS = range(2009, 2020)
# Each feature's slope on the score in the middle year.
FAMILIES = {
    "student": {
        "family income": 0.16,
        "mother's education": 0.16,
        "father's education": 0.08,
        "age": -0.14,
        "books at home": 0.05,
        "commute": 0.0,
    },
    "teacher": {
        "subject training": 0.10,
        "postgraduate titles": 0.10,
        "experience": 0.06,
        "licensed": 0.03,
        "schools per teacher": -0.07,
        "turnover": -0.04,
        "science teachers": 0.0,
        "language teachers": 0.0,
    },
    "school": {
        "computers": 0.08,
        "teaching hours": 0.08,
        "class size": -0.08,
        "staff": 0.02,
        "classrooms": 0.0,
        "enrolment": 0.0,
        "library": 0.10,
        "science lab": 0.12,
        "broadband": 0.05,
        "sports court": 0.0,
        "reading room": 0.0,
        "meals": 0.0,
    },
    "non-actionable": {
        "town size": 0.05,
        "share of boys": -0.03,
        "distance to capital": -0.05,
        "school age": 0.0,
        "altitude": 0.0,
        "rainfall": 0.0,
    },
}
SLOPES = pd.Series({name: slope for family in FAMILIES.values() for name, slope in family.items()})
# For the demo: each feature's label, and its mean and deviation in that unit.
_IN_UNITS = {
    "family income": ("Family income, reais a month", 3000, 800),
    "mother's education": ("Mother's years of schooling", 10, 2.5),
    "subject training": ("Teachers trained in their subject, %", 55, 11),
    "class size": ("Pupils in a class", 32, 6),
    "commute": ("Commute, minutes", 35, 9),
}
# The change of a slope in a year.
PLANTED = pd.Series(
    {
        "family income": -0.025,
        "mother's education": 0.025,
        "subject training": 0.025,
        "postgraduate titles": -0.025,
        "computers": -0.025,
        "teaching hours": 0.025,
    }
).reindex(SLOPES.index, fill_value=0.0)
_BINARY = ["library", "science lab", "broadband", "sports court", "reading room", "meals"]
_TOP = 0.25
_POPULATION = 50_000  # schools, on which the truth is taken


def _features(
    n_schools: int, random: np.random.Generator, lasting: Floats | None = None
) -> pd.DataFrame:
    """Standardised. `lasting` is what each school keeps from year to year."""
    own = random.normal(size=(n_schools, len(SLOPES) + len(FAMILIES) + 1))
    z = own if lasting is None else np.sqrt(0.5) * (own + lasting)
    family = np.repeat(np.arange(len(FAMILIES)), [len(members) for members in FAMILIES.values()])
    values = (
        np.sqrt(0.15) * z[:, -1:]
        + np.sqrt(0.3) * z[:, len(SLOPES) + family]
        + np.sqrt(0.55) * z[:, : len(SLOPES)]
    )
    table = pd.DataFrame(values, columns=SLOPES.index)
    table[_BINARY] = (table[_BINARY] > 0).astype(int)
    return table


def _signal(table: pd.DataFrame, year: int) -> pd.Series:
    slopes = SLOPES + PLANTED * (year - np.mean(YEARS))
    return table[SLOPES.index] @ slopes - slopes[_BINARY].sum() / 2


def _noise(population: pd.DataFrame, year: int) -> float:
    return float(np.sqrt(1 - _signal(population, year).var()))


def _population() -> pd.DataFrame:
    return _features(_POPULATION, np.random.default_rng(2021))


def simulate(seed: int, n_schools: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    population = _population()
    years = []
    lasting = random.normal(size=(n_schools, len(SLOPES) + len(FAMILIES) + 1))
    for year in YEARS:
        table = _features(n_schools, random, lasting)
        score = _signal(table, year) + _noise(population, year) * random.normal(size=n_schools)
        years.append(
            table.assign(**{"year": year, "school": range(n_schools), "simulated score": score})
        )
    return pd.concat(years, ignore_index=True)


def study(
    seed: int = 0,
    models: Sequence[Preset] = ("logistic", "boosting"),
    *,
    n_schools: int = 2000,
    progress: bool = True,
) -> alescore.Study:
    """Return a study of the simulated panel, by year, with the schools as clusters."""
    return alescore.study(
        simulate(seed, n_schools),
        "simulated score",
        by="year",
        cluster="school",
        top_fraction=_TOP,
        models=models,
        debias=False,
        folds=10,
        grid=dict.fromkeys(SLOPES.index.difference(_BINARY), np.linspace(-2, 2, 9)),
        labels={name: f"{name}, in SD" for name in SLOPES.index.difference(_BINARY)},
        families={name: list(members) for name, members in FAMILIES.items()},
        random_state=seed,
        n_jobs=-1,
        progress=progress,
    )


def demo() -> alescore.Study:
    """Return a default study of some of the panel's features, in units that schools have."""
    panel = simulate(0, 1000)
    table = panel[["year", "school", "simulated score", "library", "science lab"]].copy()
    for name, (_, mean, deviation) in _IN_UNITS.items():
        table[name] = (mean + deviation * panel[name]).round().clip(lower=0)
    return alescore.study(
        table,
        "simulated score",
        by="year",
        cluster="school",
        top_fraction=_TOP,
        labels={name: label for name, (label, _, _) in _IN_UNITS.items()},
        n_jobs=-1,
        progress=True,
    )


def _true_probability(year: int, noise: float, table: pd.DataFrame) -> Floats:
    return np.asarray(ndtr((_signal(table, year) - ndtri(1 - _TOP)) / noise))


def truth(grid: alescore.Grid) -> pd.DataFrame:
    """Return each year's metrics for the function that made the data, on the same grid."""
    population = _population()
    models = {year: partial(_true_probability, year, _noise(population, year)) for year in YEARS}
    found = [
        alescore.explain(model, population, grid=grid).importance().assign(group=year)
        for year, model in models.items()
    ]
    return pd.concat(found).melt(
        ["group", "feature"], ["aua", "uas", "mua", "aabsa"], "metric", "truth"
    )


def trends(result: alescore.Study) -> pd.DataFrame:
    """Return the trends in MUA, beside the sign of the planted one."""
    table = result.trend().query("metric == 'mua'")
    return table.assign(
        planted=np.sign(table["feature"].map(PLANTED)),
        found=np.sign(table["estimate"]) * (table["p_adjusted"] < 0.05),
    )


def _recovery_figure(recovered: pd.DataFrame) -> Chart:
    points = recovered.query("metric == 'mua' and model != 'average'")[
        ["model", "truth", "estimate"]
    ]
    base = alt.Chart(points.assign(truth=points["truth"] * 100, estimate=points["estimate"] * 100))
    x = alt.X("truth:Q", title="True MUA, percentage points")
    dots = base.mark_circle(size=14, color="#0072B2").encode(
        x=x, y=alt.Y("estimate:Q", title="Recovered MUA, percentage points")
    )
    chart = alt.layer(base.mark_line(color="grey", strokeWidth=1).encode(x=x, y="truth:Q"), dots)
    title = alt.Title(
        "Recovered against true effects",
        subtitle="Simulated schools; P(score in the top 25%); a dot for each feature and year",
    )
    return chart.properties(width=280, height=280).facet(
        column=alt.Column("model:N", title=None), title=title
    )


def run(seed: int = 0) -> Outputs:
    """Study the simulated panel, and set what is found beside the truth."""
    result = study(seed, n_schools=6000)
    recovered = result.estimates().merge(truth(result.grid))
    found = trends(result)
    summary = []
    for model, rows in found.groupby("model", sort=False):
        planted = rows[rows["planted"] != 0]
        steady = rows[rows["planted"] == 0]
        mua = recovered[(recovered["model"] == model) & (recovered["metric"] == "mua")]
        summary.append(
            f"{model}: {(planted['found'] == planted['planted']).sum()} of {len(planted)} planted trends "
            f"found with their sign; {(steady['found'] != 0).sum()} of {len(steady)} steady features "
            f"called trends; MUA is off by "
            f"{(mua['estimate'] - mua['truth']).abs().mean() * 100:.1f} points on average."
        )
    figures = {
        "recovery": _recovery_figure(recovered),
        "figure4": result.plot("groups", model="logistic"),
        "figure5": result.plot("history", features=list(PLANTED[PLANTED != 0].index)),
        "figure6": result.plot("families", model="logistic"),
    }
    return Outputs(summary, result, {"recovered": recovered, "trends": found}, figures)
