import gc
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from scipy.special import expit

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# The test workers already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
gc.set_threshold(50_000)


def pytest_collection_finish():
    """The libraries that the tests import hold millions of objects, which no collection need search."""
    gc.freeze()


def make_people(n=600, seed=0):
    """Simulated rows with every kind of feature, and an outcome y that depends on most."""
    random = np.random.default_rng(seed)
    age = random.integers(18, 80, n)
    people = pd.DataFrame(
        {
            "age": age,
            "income": age / 20 + random.normal(size=n),
            "urban": random.integers(0, 2, n),
            "degree": pd.Categorical.from_codes(
                random.integers(0, 3, n), ["school", "college", "graduate"], ordered=True
            ),
            "religion": random.choice(["Catholic", "None", "Other"], n, p=[0.5, 0.3, 0.2]),
        }
    )
    margin = -0.03 * (age - 50) + 0.5 * (people.income - 2.5) + 0.8 * people.urban - 1
    margin += 0.4 * people.degree.cat.codes + 0.9 * (people.religion == "None")
    return people.assign(y=(random.random(n) < expit(margin)).astype(int))


@pytest.fixture
def people():
    return make_people()


@pytest.fixture(scope="session")
def waves():
    years = [make_people(400, year).assign(year=year) for year in (2009, 2010, 2012)]
    return pd.concat(years, ignore_index=True).assign(school=np.tile(np.arange(400) // 8, 3))


@pytest.fixture(scope="session")
def full_study(waves):
    """A study with everything that a result can hold."""
    import alescore

    return alescore.study(
        waves,
        "y",
        by="year",
        cluster="school",
        models=["logistic", "boosting"],
        folds=3,
        comparators=["coefficient", "ame", "permutation", "partial_dependence"],
        interactions=2,
        sensitivity=True,
        population="pooled",
        labels={"age": "Age in years"},
        families={"person": ["age", "religion"], "place": ["urban"]},
    )


@pytest.fixture
def real_data():
    """A folder of public files that are not redistributed."""
    folder = os.environ.get("ALESCORE_REAL_DATA")
    if not folder:
        pytest.skip("ALESCORE_REAL_DATA is not set")
    return Path(folder)


HOSTILE = ["</script><img src=x>", "=1+1", "a.b", "50% & more_", "[bold]"]


@pytest.fixture(scope="session")
def hostile_study(waves):
    """Names that mean something to a page, a spreadsheet, a chart, LaTeX or a terminal."""
    import alescore

    data = waves[waves.year < 2012].drop(columns="school")
    data = data.assign(
        year=data.year.map({2009: "<i>then", 2010: "@now"}), religion="<u>" + data.religion
    )
    data.columns = [*HOSTILE, "<b>y", "<s>wave"]
    return alescore.study(data, "<b>y", by="<s>wave", models={"<em>m": "logistic"}, folds=5)
