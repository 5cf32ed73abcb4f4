"""Opening a model that was fitted elsewhere."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from alescore.core.errors import AlescoreError, listing, need

if TYPE_CHECKING:
    import pandas as pd

    from alescore.core.arrays import Estimator
_PICKLES = (".joblib", ".pkl", ".pickle")
_TRUST = "If you trust whoever made the file, pass --trust."


def _skops(path: Path, trust: bool) -> Estimator:
    skops = need("skops.io", "Opening a .skops file")
    untrusted = skops.get_untrusted_types(file=path)
    if untrusted and not trust:
        raise AlescoreError(
            f"{path} holds types that skops does not vouch for: {listing(untrusted, 5)}. {_TRUST}"
        )
    return skops.load(path, trusted=untrusted)


def _xgboost(path: Path) -> Estimator:
    """Return one that stopped early goes in a wrapper, which stops there too. Slicing would drop its levels."""
    xgboost = need("xgboost", "Opening an XGBoost model")
    booster = xgboost.Booster(model_file=path)
    if booster.attr("best_iteration") is None:
        return booster
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    kind = (
        xgboost.XGBClassifier
        if objective.startswith(("binary:", "multi:"))
        else xgboost.XGBRegressor
    )
    wrapper = kind(enable_categorical=True)
    wrapper.load_model(path)
    return wrapper


def _open(path: Path, trust: bool) -> Estimator:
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


def with_categories(models: Iterable[Estimator], data: pd.DataFrame) -> pd.DataFrame:
    """A file has no dtypes, so a booster gets back the categories that it was fitted on."""
    from alescore.engines.traits import category_inputs

    text = {name: dtype.kind == "O" for name, dtype in data.dtypes.items()}
    inputs = [name for model in models for name in category_inputs(model, text)]
    return data.astype(dict.fromkeys(inputs, "category"))
