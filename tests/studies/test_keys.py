"""Groups are typed values, never text to be parsed."""

import numpy as np
import pandas as pd
import pytest
from helpers import learner_study, quietly

import alescore

pytestmark = quietly


def grouped(waves, values):
    data = waves.assign(wave=waves.year.map(dict(zip((2009, 2010, 2012), values, strict=True))))
    return learner_study(data, "y", by="wave", features=["urban"], models="logit", folds=3)


def test_periods_are_groups_with_a_trend_for_each_year(waves, tmp_path):
    periods = [pd.Period(year, "Y") for year in ("2009", "2010", "2012")]
    result = alescore.load(grouped(waves, periods).save(tmp_path / "r.json"))
    assert result.importance().group.tolist() == periods
    estimates = result.importance().mua
    assert result.change(periods[0], "2012").estimate[2] == pytest.approx(
        estimates[2] - estimates[0]
    )
    assert result.trend().estimate[2] == pytest.approx(
        np.polyfit([2009, 2010, 2012], estimates, 1)[0]
    )


def test_long_integers_stay_apart(waves, tmp_path):
    ids = [2**60, 2**60 + 1, 2**60 + 2]
    result = alescore.load(grouped(waves, ids).save(tmp_path / "r.json"))
    assert result.importance().group.tolist() == ids
    estimates = result.importance().mua
    assert result.change(ids[1], ids[2]).estimate[2] == pytest.approx(estimates[2] - estimates[1])
