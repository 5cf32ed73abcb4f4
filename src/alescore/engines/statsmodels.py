"""statsmodels' results: their constants, their classes, and their second design matrix."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from alescore.base.arrays import Estimator, Floats, Frame
from alescore.base.errors import AlescoreError
from alescore.base.text import as_text
from alescore.engines.base import TWO_CLASSES, Interface

_NO_OFFSET = (
    "The model was fitted with an offset or exposure, and is explained at offset 0 and exposure 1. "
    "For a rate, pass `exposure`."
)

_NO_NAMES = (
    "The model was saved without its data and its columns' names, so columns go by position."
)
_CHECKED_ROWS = 50


def _constant(model: Estimator) -> float:
    """Return the value in a model's constant column. It need not be 1, unless the data is gone."""
    return 1.0 if model.exog is None else float(model.exog[0, model.data.const_idx])


def _design(result: Estimator, frame: Frame) -> Floats:
    """Return the matrix of a model without a formula. The caller may leave out its constant column."""
    model = result.model
    matrix = np.asarray(frame, dtype=float)
    width = len(result.params) if model.exog is None else model.exog.shape[1]
    if matrix.shape[1] == width - 1 and model.data.const_idx is not None:
        return np.insert(matrix, model.data.const_idx, _constant(model), axis=1)
    return matrix


def _inflation_sources(model: Estimator) -> list[Hashable]:
    """Return, for each column of a zero-inflated model's other matrix, the input that it repeats."""
    fitted = model.data.frame if hasattr(model, "formula") else pd.DataFrame(model.exog)
    fitted = fitted.loc[model.data.row_labels] if len(fitted) != len(model.exog) else fitted
    sources: list[Hashable] = []
    for column in model.exog_infl.T:
        same = [name for name, values in fitted.items() if np.array_equal(values, column)]
        if np.ptp(column) and not same:
            raise AlescoreError(
                "The model's `exog_infl` has a column that is not among its other inputs. Pass a "
                "function that hands both matrices to `predict`."
            )
        sources.append(same[0] if np.ptp(column) else None)
    return sources


def _predict(result: Estimator, inflation: Sequence[Hashable], frame: Frame) -> object:
    model = result.model
    exog = frame if hasattr(model, "formula") else _design(result, frame)
    if not inflation:
        return result.predict(exog)
    columns = [
        np.full(len(exog), constant) if source is None else pd.DataFrame(exog)[source]
        for source, constant in zip(inflation, model.exog_infl[0], strict=True)
    ]
    return result.predict(exog, exog_infl=np.column_stack(columns).astype(float))


def _classes(model: Estimator) -> tuple[tuple[str, ...] | None, str | None]:
    """Return a model's classes, and the one that it models where sorting does not tell."""
    kind = type(model).__name__
    family = type(getattr(model, "family", None)).__name__
    if kind == "MNLogit":
        return tuple(as_text(label) for label in model._ynames_map.values()), None
    if kind == "OrderedModel":
        return tuple(as_text(label) for label in model.labels), None
    if kind not in ("Logit", "Probit") and family != "Binomial":
        return None, None
    names = model.endog_names
    if not isinstance(names, list):
        return TWO_CLASSES, None
    # Of two outcome columns, the first is modelled. A formula makes two from text: y[No], y[Yes].
    if all(name.endswith("]") for name in names):
        return tuple(name[name.rindex("[") + 1 : -1] for name in reversed(names)), None
    return (names[1], names[0]), names[0]


def _fits_counts(model: Estimator) -> bool:
    family = getattr(model, "family", None)
    if family is not None and type(family.link).__name__.lower() != "log":
        return False
    return any(
        name in type(family or model).__name__
        for name in ("Poisson", "NegativeBinomial", "Tweedie")
    )


def _check(result: Estimator, interface: Interface) -> None:
    """Refuse an adapter that does not give the model's own predictions on the rows that it was fitted on."""
    model = result.model
    rows = slice(_CHECKED_ROWS)
    more = {"exog_infl": model.exog_infl[rows]} if hasattr(model, "exog_infl") else {}
    constant = [] if model.data.const_idx is None else [model.data.const_idx]
    ours = interface.predict(np.delete(model.exog[rows], constant, axis=1))
    if not np.allclose(np.asarray(ours), result.predict(model.exog[rows], **more)):
        raise AlescoreError(
            "The model's own predictions could not be reproduced. Pass a function that calls its `predict`."
        )


def _nearby(result: Estimator, step: float) -> list[Estimator]:
    """Return the result moved along each row of a root of `cov_params()`; none if it has none."""
    inner: Estimator = getattr(result, "_results", result)
    try:
        covariance = np.asarray(inner.cov_params())
    except (AttributeError, ValueError):  # a penalised fit has no covariance
        return []
    if not np.isfinite(covariance).all():
        return []
    # A constrained coefficient has no variance, but for rounding.
    deviations = np.sqrt(np.diag(covariance).clip(min=0))
    deviations[deviations < 1e-100] = 1.0
    variances, directions = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    root = (directions * np.sqrt(variances.clip(min=0))).T * deviations
    params = np.asarray(inner.params)
    copies = []
    for shift in step * root:
        moved = copy.copy(inner)
        # A multinomial model's covariance runs over its parameters column by column.
        moved.params = params + shift.reshape(params.shape, order="F")
        copies.append(moved)
    return copies


def _degrees(result: Estimator) -> float:
    """Return the degrees of freedom of a cluster-robust covariance, which are the clusters less one."""
    if "groups" not in (settings := getattr(result, "cov_kwds", None) or {}):
        return np.inf
    groups = pd.DataFrame(np.asarray(settings["groups"]))
    return float(max(groups.nunique().min() - 1, 1))


def statsmodels_interface(result: Estimator) -> Interface:
    """Return how to ask a fitted statsmodels result, which may have been stripped of its data."""
    model = result.model
    family = type(model).__module__.split(".")[1:2]
    if family in (["tsa"], ["duration"]):
        what = "a series over time" if family == ["tsa"] else "times to an event"
        raise AlescoreError(
            f"statsmodels' {type(model).__name__} models {what}, and has no one prediction for a row. "
            "Pass a function that returns the number to explain, such as the linear predictor."
        )
    classes, positive = _classes(model)
    shifted = any(getattr(model, name, None) is not None for name in ("offset", "exposure"))
    counts = (getattr(model, name, None) for name in ("freq_weights", "n_trials"))
    inflation = _inflation_sources(model) if hasattr(model, "exog_infl") else []
    found = Interface(
        partial(_predict, result, inflation),
        classes,
        positive=positive,
        counts=_fits_counts(model),
        counted=any(np.ptp(count) > 0 for count in counts if count is not None),
        cautions=((_NO_OFFSET,) if shifted else ()),
        nearby=partial(_nearby, result),
        df=_degrees(result),
    )
    if formula := getattr(model, "formula", None):
        others = [str(source) for source in inflation if source is not None]
        right = " + ".join([str(formula).partition("~")[2], *others])
        left = str(formula).partition("~")[0].strip()
        return replace(found, needs="pandas", formula=right, target=left or None)
    if model.exog is not None:
        _check(result, found)
    if isinstance(model.data.orig_exog, pd.DataFrame):
        inputs = [str(name) for name in model.data.orig_exog.columns]
    elif model.exog is None:
        labels = list(getattr(result.params, "index", [0]))
        if not isinstance(labels[0], str):
            return replace(found, notes=(_NO_NAMES,))
        inputs = labels
    else:
        return found
    constant = model.data.const_idx
    if constant is None:
        return replace(found, inputs=tuple(inputs))
    if _constant(model) == 1:  # the intercept, which is no feature
        return replace(found, inputs=tuple(inputs[:constant] + inputs[constant + 1 :]))
    return replace(found, inputs=tuple(inputs), optional=(inputs[constant],))
