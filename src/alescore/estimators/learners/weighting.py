"""Handing rows' weights to any scikit-learn estimator, however deep its predictors lie."""

import sklearn
from sklearn.utils.validation import has_fit_parameter

from alescore.base.arrays import Array, Estimator, Floats, Frame
from alescore.engines.libraries import base_name, is_pipeline, parts

# These pass what `fit` is given on to the estimator in this attribute, under the same name.
_FORWARDING = {
    "sklearn.GridSearchCV": "estimator",
    "sklearn.RandomizedSearchCV": "estimator",
    "sklearn.HalvingGridSearchCV": "estimator",
    "sklearn.HalvingRandomSearchCV": "estimator",
    "sklearn.RFE": "estimator",
    "sklearn.TransformedTargetRegressor": "regressor",
}
_SHARING = ("sklearn.Voting", "sklearn.Stacking", "sklearn.CalibratedClassifierCV")


def _members(estimator: Estimator) -> list[Estimator]:
    """Return the predictors that a wrapper fits."""
    if is_pipeline(estimator):
        return [estimator.steps[-1][1]]
    settings = estimator.get_params(deep=False)
    named = (member for _, member in settings.get("estimators") or ())
    return [
        one
        for one in (*named, *settings.values())
        if hasattr(one, "get_params") and hasattr(one, "predict")
    ]


def _parameter(estimator: Estimator) -> str | None:
    """Return the argument of `fit` that reaches every predictor without metadata routing, if one does."""
    kind = base_name(estimator)
    if is_pipeline(estimator):
        name, last = estimator.steps[-1]
        inner = _parameter(last)
        return inner and f"{name}__{inner}"
    if kind in _FORWARDING:
        member = getattr(estimator, _FORWARDING[kind])
        return "sample_weight" if member is None else _parameter(member)
    if kind.startswith(_SHARING):
        shared = all(_parameter(member) == "sample_weight" for member in _members(estimator))
        return "sample_weight" if shared else None
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def without_weights(estimator: Estimator) -> Estimator | None:
    """Return a predictor in this estimator that cannot take weights, if there is one."""
    if _parameter(estimator):
        return None
    if not (members := _members(estimator)):
        return estimator
    return next((one for one in map(without_weights, members) if one is not None), None)


def fit_weighted(estimator: Estimator, rows: Frame, labels: Array, weights: Floats) -> None:
    """Fit with weights, whatever the caller's setting of metadata routing is."""
    parameter = _parameter(estimator)
    with sklearn.config_context(enable_metadata_routing=parameter is None):
        for part in parts(estimator) if parameter is None else ():
            if has_fit_parameter(part, "sample_weight"):
                part.set_fit_request(sample_weight=hasattr(part, "predict"))
            if hasattr(part, "set_score_request"):
                part.set_score_request(sample_weight=True)
        estimator.fit(rows, labels, **{parameter or "sample_weight": weights})
