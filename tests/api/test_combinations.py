"""Options work together, or are refused by name before any fit."""

import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import make_people
from helpers import quietly

import alescore
from alescore import AlescoreError

CHOICES = {
    "outcome": [
        {"target": "y"},
        {"target": "score", "scale": "sd"},
        {"target": "score", "top_fraction": 0.3},
        {"target": "rating", "pos_label": "all"},
        {"target": "rating", "pos_label": ["b", "c"]},
        {"target": ["score1", "score2"]},
    ],
    "design": [
        {},
        {"cluster": "unit", "sample_weight": "w"},
        {"strata": "stratum", "cluster": "unit"},
        {"replicate_weights": "rep*", "replicate_method": "fay", "sample_weight": "w"},
        {"imputation": "imp"},
    ],
    "groups": [
        {},
        {"by": "year"},
        {"by": "year", "population": "pooled"},
        {"by": ["land", "year"]},
    ],
    "links": [
        {},
        {
            "one_hot": {"kind": ["k1", "k2"]},
            "derived": {"age2": "age ** 2"},
            "special": {"income": [-9]},
        },
    ],
    "models": [
        {"models": "logit"},
        {"models": ["logistic", "logit"], "comparators": "ame", "interactions": 2},
    ],
    "smooth": [{}, {"smooth": False}],
}


def drawn(seed):
    """Each choice comes round in turn, in an order of its own."""
    orders = (
        np.random.default_rng([seed // len(own), i]).permutation(len(own))
        for i, own in enumerate(CHOICES.values())
    )
    picks = [
        own[order[seed % len(own)]] for own, order in zip(CHOICES.values(), orders, strict=True)
    ]
    options = {name: value for one in picks for name, value in one.items()}
    if "imputation" in options and isinstance(options["target"], list):
        options["target"] = "score"
    return options


def table_for(options):
    random, people = np.random.default_rng(1), make_people(960)
    data = people.assign(
        score=people.income + random.normal(size=960),
        score2=people.income + random.normal(size=960),
        rating=random.choice(list("abc"), 960),
        unit=people.index % 36,
        stratum=people.index % 2,
        w=1 + people.age % 3,
        year=2000 + people.index // 480,
        land=np.where(people.index % 24 < 12, "A", "B"),
        age2=people.age**2,
        k1=(people.religion == "None") * 1,
        k2=(people.religion == "Other") * 1,
        income=people.income.mask(people.index % 9 == 0).mask(people.index % 7 == 1, -9),
    )
    if "replicate_weights" in options:
        data = data.assign(
            **{f"rep{i}": data.w * random.choice([0.5, 1.5], 960) for i in range(12)}
        )
    data = data.assign(score1=data.score, score2=data.score + random.normal(size=960) / 10)
    copies = [data.assign(imp=i, score=data.score + i / 9) for i in (1, 2)]
    return pd.concat(copies) if "imputation" in options else data


@quietly
@pytest.mark.parametrize("seed", range(int(os.environ.get("ALESCORE_COMBINATIONS", 6))))
def test_a_drawn_combination(seed, tmp_path):
    options = drawn(seed)
    data, features = table_for(options), ["age", "income", "degree", *options.get("one_hot", ())]
    data = pl.from_pandas(data) if seed % 2 else data
    fresh = alescore.study(data, features=features, folds=2, bins=3, **options)
    result = alescore.load(fresh.save(tmp_path / "r.json"))
    pd.testing.assert_frame_equal(result.estimates(), fresh.estimates(), check_exact=True)
    assert result.problems().empty
    first, groups = result.importance().model[0], result.importance().group.dropna().unique()
    tables = [
        result.estimates().query("metric == 'aua'"),
        result.curves(),
        result.contrast("age", 30, 60).estimates(),
    ]
    tables += [result.difference(first, "logit").query("metric == 'aua'")]
    tables += [result.special()] * ("special" in options)
    if len(groups):
        tables += [
            result.change(*groups[:2]).dropna(subset="at"),
            result.trend().dropna(subset="at"),
        ]
        assert result.homogeneity().p_value.dropna().between(0, 1).all()
        tables += [result.decompose(*groups).dropna(subset="at")] if "population" in options else []
    for table in tables:
        assert len(table) and table.std_error.notna().all()
    assert len(result.performance()) and len(result.calibration())
    assert result.plot("history" if len(groups) else "importance", features=["age"]).to_dict(
        validate=False
    )["datasets"]
    for shown in (
        repr(result),
        result.export(tmp_path / "t.md").read_text("utf-8"),
        result.report(tmp_path / "r.html").read_text("utf-8"),
    ):
        assert "income" in shown and "nan%" not in shown


@pytest.mark.parametrize(
    "options",
    [
        {"target": ["score1", "score2"], "imputation": "imp"},
        {"target": "y", "population": "pooled"},
        {"target": "y", "convention": "paper", "debias": True},
        {"target": "y", "strata": "stratum", "replicate_weights": "rep*"},
    ],
)
def test_a_pair_that_cannot_work_is_refused_by_name(options):
    with pytest.raises(AlescoreError) as refusal:
        alescore.study(table_for(options), features=["age"], **options)
    assert sum(name in str(refusal.value) for name in [*options, "by"]) >= 2
