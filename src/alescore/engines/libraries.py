"""Telling a model's library, and so its interface."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from alescore.base.arrays import Estimator
from alescore.base.errors import AlescoreError, error_text
from alescore.base.text import as_text
from alescore.engines.base import NO_LABELS, Interface, own_names
from alescore.engines.boosters import catboost_interface, lightgbm_interface, xgboost_interface
from alescore.engines.statsmodels import statsmodels_interface

_LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "statsmodels", "interpret")
_PIPELINES = ("sklearn.Pipeline", "imblearn.Pipeline")
# Wrappers that predict as one fitted model does, with the attribute that holds it.
PASSING = {
    "sklearn.GridSearchCV": "best_estimator_",
    "sklearn.RandomizedSearchCV": "best_estimator_",
    "sklearn.HalvingGridSearchCV": "best_estimator_",
    "sklearn.HalvingRandomSearchCV": "best_estimator_",
    "sklearn.FrozenEstimator": "estimator",
    "sklearn.FixedThresholdClassifier": "estimator_",
    "sklearn.TunedThresholdClassifierCV": "estimator_",
}
_NOT_FOR_PREDICTING = re.compile(r"_?(fit|score)\w*|[gs]et_\w+|__(?!call)\w+__")


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _library_class(kind: type) -> type:
    """Return the nearest of a class's bases that is one of the libraries' own models."""
    for base in kind.__mro__:
        abstract = base.__name__.startswith(("_", "Base")) or base.__name__.endswith("Mixin")
        if _package(base) in _LIBRARIES and not abstract:
            return base
    return kind


def library(model: Estimator) -> str:
    """Return the package of a model's class, or of the library's class that it extends."""
    return _package(_library_class(type(model)))


def base_name(model: Estimator) -> str:
    """Return a name such as "sklearn.Pipeline", which a subclass shares."""
    return f"{library(model)}.{_library_class(type(model)).__name__}"


def class_name(model: Estimator) -> str:
    """Return `base_name`, or the bare name of a subclass that may predict in a way of its own."""
    base = _library_class(type(model))
    overridden = (
        name
        for kind in type(model).__mro__
        if kind not in base.__mro__
        for name, value in vars(kind).items()
        if hasattr(base, name) and hasattr(value, "__get__")
    )
    if all(map(_NOT_FOR_PREDICTING.fullmatch, overridden)):
        return base_name(model)
    return type(model).__name__


def is_pipeline(model: Estimator) -> bool:
    return base_name(model) in _PIPELINES


def parts(model: Estimator) -> list[Estimator]:
    """Return a model and every estimator nested in it."""
    nested = model.get_params(deep=True).values() if hasattr(model, "get_params") else ()
    return [model, *(part for part in nested if hasattr(part, "fit"))]


def final_step(model: Estimator) -> Estimator:
    """Return the estimator at the end of any pipelines."""
    while is_pipeline(model):
        model = model.steps[-1][1]
    return model


def predictor(model: Estimator) -> Estimator:
    """Return the fitted estimator whose predictions a model passes on, through pipelines and searches."""
    model = final_step(model)
    inner = getattr(model, PASSING.get(base_name(model), ""), None)
    return model if inner is None else predictor(inner)


_BOOSTERS = {"xgboost": xgboost_interface, "lightgbm": lightgbm_interface}


def _interface(model: Estimator) -> Interface:
    """Return how to call a model of any library, or refuse what is no model."""
    if library(model) == "statsmodels" and hasattr(model, "params"):
        return statsmodels_interface(model)
    if library(model) == "catboost" and not isinstance(model, type):
        return catboost_interface(model)
    if library(model) in _BOOSTERS and base_name(model).endswith(".Booster"):
        return _BOOSTERS[library(model)](model, None)
    if hasattr(model, "predict_proba") or hasattr(model, "predict"):
        found = _estimator(model)
        final = predictor(model)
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


def interface_of(model: Estimator) -> Interface:
    """Return how to ask a model for predictions, or refuse it with the cause."""
    try:
        return _interface(model)
    except AlescoreError:
        raise
    except Exception as error:  # each library has its own
        raise AlescoreError(
            f"The {type(model).__name__} could not be read ({error_text(error)}). Check that it is "
            "fitted, or pass a function that returns its prediction for each row."
        ) from error


def _fits_counts(model: Estimator) -> bool:
    """Tell whether a scikit-learn regressor has the loss of a count, with a log link."""
    model = predictor(model)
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
    """Return how to call a fitted estimator that follows scikit-learn's conventions."""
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
    if classes is not None and not len(classes):  # CatBoost's regressor has an empty list
        classes = None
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
