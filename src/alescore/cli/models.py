"""Opening a model that was fitted elsewhere."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from alescore.base.errors import AlescoreError, listing, need
from alescore.cli import inputs
from alescore.cli.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from alescore.base.arrays import Estimator
_PICKLES = (".joblib", ".pkl", ".pickle")
_HARMLESS = {"numpy.dtype"}  # an imputer holds one, and skops does not list it
_TRUST = "If you trust whoever made the file, pass --trust."


def _skops(path: Path, trust: bool) -> Estimator:
    skops = need("skops.io", "Opening a .skops file")
    untrusted = skops.get_untrusted_types(file=path)
    if (doubtful := sorted(set(untrusted) - _HARMLESS)) and not trust:
        raise AlescoreError(
            f"{path} holds types that skops does not vouch for: {listing(doubtful, 5)}. {_TRUST}"
        )
    return skops.load(path, trusted=untrusted)


def _xgboost(path: Path) -> Estimator:
    """Return the booster, or if it stopped early a wrapper that stops there too.

    Slicing the booster would drop its levels.
    """
    xgboost = need("xgboost", "Opening an XGBoost model")
    booster = xgboost.Booster(model_file=path)
    if booster.attr("best_iteration") is None:
        return booster
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    classifies = objective.startswith(("binary:", "multi:"))
    wrapper = (xgboost.XGBClassifier if classifies else xgboost.XGBRegressor)(
        enable_categorical=True
    )
    # The objective says what it predicts, whichever wrapper saved it.
    booster.set_attr(scikit_learn=None)
    wrapper.load_model(booster.save_raw())
    return wrapper


def _open(path: Path, trust: bool) -> Estimator:
    """Return the model in a file, by its ending. Without `trust`, refuse one that could run code."""
    suffix = path.suffix.lower()
    if suffix == ".skops":
        return _skops(path, trust)
    if suffix in (".json", ".ubj"):
        return _xgboost(path)
    if suffix == ".cbm":
        catboost = need("catboost", "Opening a CatBoost model")
        classifies = len(catboost.CatBoost().load_model(path).classes_)
        return (
            catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
        )().load_model(path)
    if suffix == ".txt":
        return need("lightgbm", "Opening a LightGBM model").Booster(model_file=path)
    if suffix not in _PICKLES:
        raise AlescoreError(
            f"Cannot tell what {path} holds. A model is .skops, XGBoost's .json or .ubj, "
            "LightGBM's .txt, CatBoost's .cbm, or (with --trust) .joblib or .pkl."
        )
    if not trust:
        raise AlescoreError(f"Opening {path} runs whatever code is in it. {_TRUST}")
    import joblib

    return joblib.load(path)


def open_model(path: Path, *, trust: bool) -> Estimator:
    if not path.is_file():
        raise AlescoreError(f"There is no model file {path}.")
    try:
        return _open(path, trust)
    except AlescoreError:
        raise
    except Exception as error:  # each library has its own
        first_line = str(error).partition("\n")[0][:200]
        raise AlescoreError(
            f"Cannot open {path} as a model. {type(error).__name__}: {first_line}"
        ) from error


def read_for(models: Iterable[Estimator], file: Path, reading: Settings) -> pd.DataFrame:
    """Return a file's table. The columns in which a model knows levels by their text are as written."""
    from alescore.engines.levels import text_inputs
    from alescore.io.reading.reader import read_files

    data = inputs.read([file], {"letter_case": "keep"} | reading)  # a model tells Yes from yes
    levels = text_inputs(models, data)
    if not levels:
        return data
    options: Settings = {"letter_case": "keep"} | inputs.reading_options(reading)
    return read_files(file, **options, verbatim=levels, quiet=True)
