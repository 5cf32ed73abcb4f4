"""What is known about a model's shape, for the measures that depend on it."""

import contextlib
import re
from collections.abc import Iterator, Sequence

import numpy as np

from alescore.base.arrays import Estimator
from alescore.data.table import Table
from alescore.engines.base import TWO_CLASSES
from alescore.engines.encoding import Source, leading_steps, through
from alescore.engines.fast import LOGISTIC, read_linear
from alescore.engines.libraries import (
    base_name,
    class_name,
    final_step,
    library,
    parts,
)
from alescore.engines.model import Model

_SMOOTH = {
    "sklearn.MLPClassifier",
    "sklearn.MLPRegressor",
    "sklearn.GaussianNB",
    "sklearn.SVR",
    "sklearn.QuadraticDiscriminantAnalysis",
    "sklearn.GaussianProcessRegressor",
}
_SMOOTH_STEPS = {
    f"sklearn.{name}"
    for name in (
        "Pipeline",
        "ColumnTransformer",
        "FeatureUnion",
        "StandardScaler",
        "MinMaxScaler",
        "PCA",
        "MaxAbsScaler",
        "RobustScaler",
        "PowerTransformer",
        "PolynomialFeatures",
        "SimpleImputer",
        "SplineTransformer",
        "OneHotEncoder",
        "OrdinalEncoder",
    )
}


# By the name of a statsmodels link, or of a model that has only one.
_LINKS = {
    "Logit": "logit",
    **dict.fromkeys(["Identity", "OLS", "WLS", "GLS"], "identity"),
    **dict.fromkeys(["Log", "Poisson", "NegativeBinomial"], "log"),
}


def is_linear(model: Estimator) -> bool:
    return read_linear(final_step(model), None) is not None


def is_smooth(model: Estimator) -> bool:
    """Known to have a derivative everywhere. Anything else may be a staircase."""
    if library(model) == "statsmodels":
        # A formula can hold a threshold or a rounding.
        right = str(getattr(model.model, "formula", "")).partition("~")[2]
        return not re.search(r"[<>]|==|//|cut\(|round\(|floor\(", right)
    steps = [part for step in leading_steps(model) for part in parts(step)]
    return (is_linear(model) or class_name(final_step(model)) in _SMOOTH) and all(
        class_name(step) in (*_SMOOTH_STEPS, "alescore.PresetEncoder", "alescore.TermEncoder")
        or getattr(step, "func", True) is None
        for step in steps
    )


def linear_link(model: Model) -> tuple[str | None, bool]:
    """Return a linear model's link (identity, logit or log), and whether it is penalised."""
    final = final_step(model.raw)
    if len(model.interface.classes or TWO_CLASSES) > 2:
        return None, False
    if library(final) == "statsmodels":
        link = getattr(getattr(final.model, "family", None), "link", final.model)
        return _LINKS.get(type(link).__name__), bool(
            re.match("L1|Regularized", type(final).__name__)
        )
    if class_name(final) in LOGISTIC:
        off = {"C": float("inf"), "alpha": 0, "penalty": None}
        return "logit", not any(getattr(final, name, "") == value for name, value in off.items())
    if model.interface.classes is None and (scorer := read_linear(final, None)):
        return "log" if scorer.link.kind == "exp" else "identity", bool(
            getattr(final, "alpha_", getattr(final, "alpha", 0))
        )
    return None, False


def fitted_members(model: Estimator) -> list[Estimator]:
    """Return the fitted models inside a wrapper, which all get the wrapper's own input."""
    match base_name(model).removeprefix("sklearn."):
        case "CalibratedClassifierCV":
            return [pair.estimator for pair in model.calibrated_classifiers_]
        case "VotingClassifier" | "VotingRegressor" | "StackingClassifier" | "StackingRegressor":
            return list(model.estimators_)
        case "FrozenEstimator":
            return [model.estimator]
    held = (
        getattr(model, "__dict__", {}).get(name)
        for name in ("best_estimator_", "regressor_", "estimator_")
    )
    whole = library(model) == "sklearn" and not hasattr(model, "estimators_")
    return [inner for inner in held if inner is not None][:1] if whole else []


def booster_of(model: Estimator) -> Estimator:
    return (
        model.get_booster() if hasattr(model, "get_booster") else getattr(model, "booster_", model)
    )


def lightgbm_ranges(model: Estimator) -> list[str]:
    """Return what LightGBM saw of each column: "[low:high]", a list of codes, or "none"."""
    text = booster_of(model).model_to_string(num_iteration=1)
    return list(text.partition("\nfeature_infos=")[2].partition("\n")[0].split())


def native_levels(model: Estimator) -> list[int]:
    """Return the positions of a booster's categorical features."""
    match library(model):
        case "xgboost":
            return [
                j for j, kind in enumerate(booster_of(model).feature_types or ()) if kind == "c"
            ]
        case "lightgbm":
            ranges = lightgbm_ranges(model)
            return [j for j, seen in enumerate(ranges) if seen != "none" and seen[0] != "["]
        case "catboost":
            return list(model.get_cat_feature_indices())
    flags = getattr(model, "is_categorical_", None)
    return [] if flags is None else np.flatnonzero(flags).tolist()


def _discrete(model: Estimator, sources: list[Source]) -> Iterator[int]:
    # After a step that mixes columns the count is lost, but what was found until then holds.
    with contextlib.suppress(IndexError, ValueError):
        for step in leading_steps(model):
            sources = through(step, sources, lenient=True)
            yield from (source.feature for source in sources if source.discrete)
        final = final_step(model)
        yield from (sources[j].feature for j in native_levels(final) if not sources[j].altered)
        for member in fitted_members(final):
            yield from _discrete(member, sources)


def read_as_levels(model: Model, names: Sequence[str]) -> set[str]:
    """Return the inputs that the model itself treats as levels, and so cannot take a fraction of."""
    if (formula := model.interface.formula) is not None:
        wrapped = r"""\bC\(\s*(Q\(\s*['"]|`)?{}(['"]\s*\)|`)?\s*[,)]"""
        return {name for name in names if re.search(wrapped.format(re.escape(name)), formula)}
    return {names[j] for j in _discrete(model.raw, [Source(j) for j in range(len(names))])}


def coded_levels(model: Model, table: Table) -> list[str]:
    """Return the features that hold numbers, which the model reads as levels."""
    levels = read_as_levels(model, table.inputs.names) | {one.name for one in model.respellings}
    return [name for name in table.names if name in levels and table.column(name).levels is None]
