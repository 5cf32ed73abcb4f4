"""What XGBoost's and LightGBM's models give: probabilities, predictions, or raw scores."""

import json
import re
from dataclasses import replace
from functools import partial

from alescore.base.arrays import Estimator, Frame
from alescore.base.errors import AlescoreError
from alescore.base.text import as_text
from alescore.engines.base import NO_LABELS, TWO_CLASSES, Interface, own_names

_PROBABILITIES = ("binary:logistic", "reg:logistic", "binary", "cross_entropy")
_COUNTS = ("count:poisson", "reg:tweedie", "poisson", "tweedie")
_RAW = ("binary:logitraw", "rank:", "lambdarank", "rank_xendcg", "custom", "cross_entropy_lambda")


def _classes(objective: str, count: int) -> tuple[str, ...] | None:
    if objective == "multi:softmax":
        raise AlescoreError(f"A booster trained with {objective} returns labels. {NO_LABELS}")
    if objective in _PROBABILITIES:
        return TWO_CLASSES
    return tuple(map(str, range(count))) if count > 1 else None


def _xgboost_predict(booster: Estimator, frame: Frame) -> object:
    import xgboost

    matrix = xgboost.DMatrix(frame, enable_categorical=True)
    return booster.predict(matrix, validate_features=False)  # the names are already matched


def _rounds_note(booster: Estimator, *, wrapped: bool) -> tuple[str, ...]:
    best = int(booster.attr("best_iteration") or -1) + 1
    total = booster.num_boosted_rounds()
    if not 0 < best < total:
        return ()
    if wrapped:
        return (
            f"The model stopped early: like its `predict`, this uses the first {best} of {total} rounds.",
        )
    return (
        f"The booster stopped early at round {best}, but like its `predict`, this uses all {total} "
        "rounds. To use the best, pass its scikit-learn wrapper.",
    )


def xgboost_interface(model: Estimator, wrapper: Interface | None) -> Interface:
    booster = model.get_booster() if wrapper else model
    learner = json.loads(booster.save_config())["learner"]
    objective = learner["objective"]["name"]
    sizes = learner["learner_model_param"]
    if objective == "binary:hinge":
        raise AlescoreError(f"A booster trained with {objective} returns labels. {NO_LABELS}")
    found = wrapper or Interface(
        predict=partial(_xgboost_predict, booster),
        classes=_classes(objective, int(sizes["num_class"])),
        inputs=own_names(booster.feature_names),
        width=booster.num_features(),
        needs="pandas",
    )
    found = replace(found, notes=_rounds_note(booster, wrapped=wrapper is not None))
    return replace(found, score=objective.startswith(_RAW), counts=objective in _COUNTS)


def lightgbm_interface(model: Estimator, wrapper: Interface | None) -> Interface:
    """Return how to call a LightGBM model, and what its objective says of its output."""
    booster = model.booster_ if wrapper else model
    named = re.search(r"^objective=(\S+)", booster.model_to_string(num_iteration=1), re.M)
    objective = named[1] if named else "custom"
    found = wrapper or Interface(
        predict=booster.predict,
        classes=_classes(objective, booster.num_model_per_iteration()),
        inputs=own_names(booster.feature_name()),
        width=booster.num_feature(),
        needs="pandas",
    )
    if 0 < booster.best_iteration < booster.current_iteration():
        note = (
            "The model stopped early: like its `predict`, this uses the first "
            f"{booster.best_iteration} rounds."
        )
        found = replace(found, notes=(note,))
    # A regressor's own loss leaves its predictions in the target's units.
    raw = objective.startswith(_RAW) and "LGBMRegressor" not in (
        kind.__name__ for kind in type(model).__mro__
    )
    return replace(found, score=raw, counts=objective in _COUNTS)


def catboost_interface(model: Estimator) -> Interface:
    """Return CatBoost's interface. It keeps its width and classes in a way of its own."""
    if not model.is_fitted():
        raise AlescoreError("The model is not fitted. Fit it and pass the result.")
    found = Interface(
        predict=model.predict,
        classes=None,
        inputs=own_names(model.feature_names_),
        width=len(model.feature_names_),
        needs="pandas",
    )
    classes = tuple(map(as_text, model.classes_))
    if not classes and hasattr(model, "predict_proba"):
        classes = TWO_CLASSES
    if classes:
        return replace(
            found, predict=partial(model.predict, prediction_type="Probability"), classes=classes
        )
    loss = str(model.get_all_params().get("loss_function")).partition(":")[0].lower()
    if loss in _COUNTS:
        return replace(
            found, predict=partial(model.predict, prediction_type="Exponent"), counts=True
        )
    return replace(found, score=not hasattr(model, "score"))
