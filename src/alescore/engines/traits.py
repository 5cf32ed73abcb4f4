"""What is known about a model's shape, for the measures that depend on it."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

from alescore.engines.encoding import Source, leading_steps, through
from alescore.engines.libraries import class_name, final_step, library, parts
from alescore.engines.linear import LOGISTIC, read_linear
from alescore.engines.model import Model

_SMOOTH = {
    "sklearn.MLPClassifier", "sklearn.MLPRegressor", "sklearn.GaussianNB", "sklearn.SVR",
    "sklearn.QuadraticDiscriminantAnalysis", "sklearn.GaussianProcessRegressor",
}  # fmt: skip
_SMOOTH_STEPS = {
    f"sklearn.{name}"
    for name in (
        "Pipeline", "ColumnTransformer", "FeatureUnion", "StandardScaler", "MinMaxScaler", "PCA",
        "MaxAbsScaler", "RobustScaler", "PowerTransformer", "PolynomialFeatures", "SimpleImputer",
        "SplineTransformer", "OneHotEncoder", "OrdinalEncoder",
    )
}  # fmt: skip


def is_linear(model: Any) -> bool:
    return read_linear(final_step(model), None) is not None


def is_smooth(model: Any) -> bool:
    """Known to have a derivative everywhere. Anything else may be a staircase."""
    if library(model) == "statsmodels":
        # A formula can hold a threshold or a rounding.
        right = str(getattr(model.model, "formula", "")).partition("~")[2]
        return not re.search(r"[<>]|==|//|cut\(|round\(|floor\(", right)
    steps = [part for step in leading_steps(model) for part in parts(step)]
    return (is_linear(model) or class_name(final_step(model)) in _SMOOTH) and all(
        class_name(step) in (*_SMOOTH_STEPS, "alescore.PresetEncoder")
        or getattr(step, "func", True) is None
        for step in steps
    )


def penalty_note(model: Any) -> str | None:
    """For a logistic regression, whether it is penalised. None for any other model."""
    final = final_step(model)
    if class_name(final) in LOGISTIC:
        off = {"C": float("inf"), "alpha": 0, "penalty": None}
        free = any(getattr(final, name, "") == value for name, value in off.items())
        return "" if free else "penalised: shrunk towards 0"
    if library(model) != "statsmodels":
        return None
    link = getattr(getattr(model.model, "family", None), "link", model.model)
    if type(link).__name__ != "Logit":
        return None
    return "penalised: shrunk towards 0" if re.match("L1|Regularized", type(model).__name__) else ""


def read_as_levels(model: Model, names: Sequence[str]) -> set[str]:
    """The inputs that the model itself treats as levels, and so cannot take a fraction of."""
    if (formula := model.interface.formula) is not None:
        return {name for name in names if re.search(rf"C\(\s*{re.escape(name)}\s*[,)]", formula)}
    sources = [Source(j) for j in range(len(names))]
    found: list[Source] = []
    # After a step that mixes columns the count is lost, but what was found until then holds.
    with contextlib.suppress(IndexError, ValueError):
        for step in leading_steps(model.raw):
            found += (sources := through(step, sources, lenient=True))
        if (native := getattr(final_step(model.raw), "is_categorical_", None)) is not None:
            found += [Source(s.feature, flag) for s, flag in zip(sources, native, strict=True)]
    return {names[source.feature] for source in found if source.discrete}
