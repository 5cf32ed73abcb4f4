"""Telling a model's library, and so its interface."""

from dataclasses import replace
from functools import partial

import numpy as np

from alescore.core.arrays import Estimator
from alescore.core.errors import AlescoreError
from alescore.core.text import as_text
from alescore.engines.boosters import catboost_interface, lightgbm_interface, xgboost_interface
from alescore.engines.interface import NO_LABELS, Interface, own_names
from alescore.engines.statsmodels import statsmodels_interface


def library(model: Estimator) -> str:
    return type(model).__module__.partition(".")[0]


def class_name(model: Estimator) -> str:
    """Such as "sklearn.Pipeline". A subclass, which may predict in its own way, has another."""
    return f"{library(model)}.{type(model).__name__}"


def parts(model: Estimator) -> list[Estimator]:
    """Return a model and every estimator nested in it."""
    nested = model.get_params(deep=True).values() if hasattr(model, "get_params") else ()
    return [model, *(part for part in nested if hasattr(part, "fit"))]


def final_step(model: Estimator) -> Estimator:
    while class_name(model) == "sklearn.Pipeline":
        model = model.steps[-1][1]
    return model


_BOOSTERS = {"xgboost": xgboost_interface, "lightgbm": lightgbm_interface}


def interface_of(model: Estimator) -> Interface:
    if library(model) == "statsmodels" and hasattr(model, "params"):
        return statsmodels_interface(model)
    if library(model) == "catboost" and not isinstance(model, type):
        return catboost_interface(model)
    if library(model) in _BOOSTERS and type(model).__name__ == "Booster":
        return _BOOSTERS[library(model)](model, None)
    if hasattr(model, "predict_proba") or hasattr(model, "predict"):
        found = _estimator(model)
        final = final_step(model)
        return _BOOSTERS[library(final)](final, found) if library(final) in _BOOSTERS else found
    if callable(model):
        owner = getattr(model, "__self__", None)
        if hasattr(owner, "classes_") and model.__name__ == "predict":
            raise AlescoreError(f"A classifier's `predict` returns labels. {NO_LABELS}")
        return Interface(model, function=True)
    raise AlescoreError(
        "The model must be a fitted estimator, a booster, a statsmodels result or a function; "
        f"got {type(model).__name__}."
    )


def _fits_counts(model: Estimator) -> bool:
    """Tell whether a scikit-learn regressor has the loss of a count, with a log link."""
    model = final_step(getattr(model, "best_estimator_", model))
    tweedie = (
        class_name(model) == "sklearn.TweedieRegressor"
        and 1 <= model.power < 2
        and model.link != "identity"
    )
    return (
        tweedie
        or class_name(model) == "sklearn.PoissonRegressor"
        or getattr(model, "loss", None) == "poisson"
    )


def _estimator(model: Estimator) -> Interface:
    unfitted = AlescoreError("The model is not fitted. Fit it and pass the result.")
    booster = library(final_step(model)) in _BOOSTERS
    if isinstance(model, type) or library(model) == "statsmodels":
        raise unfitted
    if booster and not final_step(model).__sklearn_is_fitted__():
        raise unfitted
    inputs = own_names(getattr(model, "feature_names_in_", None))
    width = getattr(model, "n_features_in_", None)
    found = Interface(model.predict if hasattr(model, "predict") else model, None, inputs, width)
    if {library(part) for part in parts(model)} & {*_BOOSTERS, "catboost"}:
        found = replace(found, needs="pandas")  # LightGBM aborts the process on Polars text
    elif inputs or (width and library(model) == "sklearn"):
        found = replace(found, needs="named" if inputs else "array")
    classes = getattr(model, "classes_", None)
    classes = (
        classes if classes is not None and len(classes) else None
    )  # CatBoost's regressor has none
    if not hasattr(model, "predict_proba"):
        if classes is not None:
            raise AlescoreError(f"{type(model).__name__} has no `predict_proba`. {NO_LABELS}")
        return replace(found, counts=_fits_counts(final_step(model)))
    if classes is None:
        if hasattr(model, "get_params") and width is None:
            raise unfitted
        return replace(found, predict=model.predict_proba, function=True)
    if np.ndim(classes[0]):
        raise AlescoreError("The model predicts several targets. Fit one model for each.")
    predict = model.predict_proba
    if library(final_step(model)) == "lightgbm" and callable(final_step(model).objective):
        predict = partial(predict, raw_score=True)  # what it gives anyway, without the warning
    return replace(found, predict=predict, classes=tuple(map(as_text, classes)))
