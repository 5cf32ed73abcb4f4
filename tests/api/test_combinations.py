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
from alescore.studies import scheduling

CHOICES = {
    "outcome": [
        {"target": "y"},
        {"target": "score", "scale": "sd"},
        {"target": "score", "top_fraction": 0.3},
        {"target": "rating", "pos_label": "all"},
        {"target": "rating", "pos_label": ["b", "c"], "scale": "log-odds"},
        {"target": ["score", "score2"]},
    ],
    "design": [
        {},
        {"cluster": "unit", "sample_weight": "w"},
        {"strata": "stratum", "cluster": "unit"},
        {"replicate_weights": "rep*", "replicate_method": "brr", "sample_weight": "w"},
        {"imputation": "imp"},
    ],
    "groups": [
        {},
        {"by": "year"},
        {"by": "year", "population": "pooled"},
        {"by": ["land", "year"]},
        {"population": "pooled"},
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
    "debias": [{"debias": True}, {"debias": True}, {}],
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
    return {name: value for one in picks for name, value in one.items()}


def table_for(options):
    random, people = np.random.default_rng(1), make_people(480)
    data = people.assign(
        score=people.income + random.normal(size=480),
        score2=people.income + random.normal(size=480),
        rating=random.choice(list("abc"), 480),
        unit=people.index % 6,
        stratum=people.index % 2,
        w=1 + people.age % 3,
        year=2000 + people.index // 240,
        land=np.where(people.index % 24 < 12, "A", "B"),
        age2=people.age**2,
        k1=(people.religion == "None") * 1,
        k2=(people.religion == "Other") * 1,
        income=people.income.mask(people.index % 9 == 0).mask(people.index % 7 == 1, -9),
    )
    data = data.assign(**{f"rep{i}": data.w * random.choice([0, 2], 480) for i in range(3)})
    copies = [data.assign(imp=i, score=data.score + i / 9) for i in (1, 2)]
    return pd.concat(copies) if "imputation" in options else data


@quietly
@pytest.mark.parametrize("seed", range(int(os.environ.get("ALESCORE_COMBINATIONS", 6))))
def test_a_drawn_combination(seed, tmp_path, monkeypatch):
    options, fits, run = drawn(seed), [], scheduling.run
    monkeypatch.setattr(scheduling, "run", lambda *job: fits.append(job) or run(*job))
    data, features = table_for(options), ["age", "income", "degree", *options.get("one_hot", ())]
    try:
        fresh = alescore.study(
            pl.from_pandas(data) if seed % 2 else data,
            features=features,
            folds=2,
            bins=3,
            **options,
        )
    except AlescoreError as refusal:
        assert not fits
        assert len([name for name in [*options, "by"] if name in str(refusal)]) >= 2, refusal
        return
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
