"""Fast engines for wrappers and ensembles, made of their members' engines."""

import copy
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Protocol

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from alescore.base.arrays import Estimator, Floats, Frame, Ints
from alescore.base.checking import several
from alescore.data.table import Table
from alescore.engines.additive import read_additive
from alescore.engines.base import Answer, Engine, Replacement
from alescore.engines.encoding import Encoding, Source, Unsupported, leading_steps, through_all
from alescore.engines.fast import FastEngine, Scorer, dense, read_linear
from alescore.engines.libraries import (
    PASSING,
    base_name,
    class_name,
    is_pipeline,
)
from alescore.engines.links import Outputs, summed_classes
from alescore.engines.model import Model
from alescore.engines.trees.scorer import read_trees

_STEEPNESS = 100  # by which a calibrator or a last model may magnify its members' rounding error

# From the members' answers, each outputs x cases, to the wrapper's.
Combine = Callable[[list[Floats]], Floats]


class Checkable(Engine, Protocol):
    @property
    def tolerance(self) -> float: ...

    @property
    def leaves(self) -> Sequence[FastEngine]: ...


@dataclass(frozen=True)
class Composed:
    members: Sequence[Checkable]
    combine: Combine | None  # or, with `shares`, their weighted mean
    shares: Floats | None = None

    @property
    def leaves(self) -> Sequence[FastEngine]:
        return [leaf for member in self.members for leaf in member.leaves]

    @property
    def name(self) -> str:
        return max(leaf.name for leaf in self.leaves)  # trees, if there are any

    @property
    def tolerance(self) -> float:
        return max(member.tolerance for member in self.members) * (
            _STEEPNESS if self.combine else 1
        )

    def ask(self, table: Table, rows: Ints, replacements: Sequence[Replacement]) -> Answer:
        answers = (member.ask(table, rows, replacements) for member in self.members)
        flat = (
            np.hstack([base[:, None], *moved]).reshape(len(base), -1) for base, moved in answers
        )
        if self.combine:
            found = self.combine(list(flat))
        else:  # one member at a time, so that memory does not grow with them
            found = reduce(operator.iadd, map(operator.mul, flat, several(self.shares)))
        ends = np.cumsum([1, *(len(replacement.picks) for replacement in replacements)])
        base, *moved = np.split(found.reshape(len(found), -1, len(rows)), ends[:-1], axis=1)
        return Answer(base[:, 0], moved)


@dataclass(frozen=True)
class Place:
    """Where an estimator sits: in which model, behind which steps."""

    model: Model
    encoding: Encoding

    def behind(self, *steps: Estimator) -> "Place":
        sources = through_all(steps, list(self.encoding.sources))
        return Place(self.model, Encoding((*self.encoding.steps, *steps), tuple(sources)))


@dataclass(frozen=True)
class _Picked:
    """The step by which a bagged member gets its columns."""

    columns: Ints

    @property
    def column_sources_(self) -> list[Source]:
        return [Source(j) for j in self.columns]

    def transform(self, rows: Frame) -> Floats:
        return dense(rows)[:, self.columns]


class _Recorded(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for a member whose responses are known, so that the wrapper's own code can run."""

    def __init__(self, member: Estimator, method: str, responses: Floats) -> None:
        def respond(_: object) -> Floats:
            return responses[0] if len(responses) == 1 else responses.T

        respond.__name__ = method
        self.classes_ = member.classes_
        setattr(self, method, respond)

    def fit(self) -> None:
        """Do nothing. scikit-learn knows an estimator by this method."""


def _responding(place: Place, member: Estimator, method: str) -> Checkable:
    """Return an engine for everything that one of the member's methods returns."""
    every = tuple((k,) for k in range(len(member.classes_))) if method != "predict" else None
    if method == "predict" and hasattr(member, "classes_"):
        raise Unsupported("a member gives class labels")
    return engine_of(place, member, every, margins=method == "decision_function")


def _calibrated(place: Place, wrapper: Estimator, outputs: Outputs) -> Checkable:
    from sklearn import calibration

    # scikit-learn 1.10 turned its preference round, and gave it this name.
    preferred = getattr(
        calibration, "_CLASSIFIER_RESPONSE_METHODS", ("decision_function", "predict_proba")
    )

    def one(pair: Estimator) -> Composed:
        method = next(name for name in preferred if hasattr(pair.estimator, name))
        return Composed(
            [_responding(place, pair.estimator, method)], partial(_calibrate, pair, method, outputs)
        )

    members = list(map(one, wrapper.calibrated_classifiers_))
    return Composed(members, None, np.full(len(members), 1 / len(members)))


def _calibrate(pair: Estimator, method: str, outputs: Outputs, answers: list[Floats]) -> Floats:
    known = copy.copy(pair)
    known.estimator = _Recorded(pair.estimator, method, answers[0])
    return summed_classes(known.predict_proba(answers[0].T).T, outputs)


def _stack(wrapper: Estimator, outputs: Outputs, answers: list[Floats]) -> Floats:
    # Of two classes' probabilities, the last model sees only the second.
    inputs = np.vstack([one[-1:] if len(one) == 2 else one for one in answers]).T
    if outputs is None:
        return np.asarray(wrapper.final_estimator_.predict(inputs))[None]
    return summed_classes(wrapper.final_estimator_.predict_proba(inputs).T, outputs)


def _untransform(wrapper: Estimator, answers: list[Floats]) -> Floats:
    return np.asarray(wrapper.transformer_.inverse_transform(answers[0].T)).T


def _of_members(place: Place, wrapper: Estimator, outputs: Outputs) -> Checkable | None:
    """Return an engine that combines the members of an ensemble, or None for any other wrapper."""
    match class_name(wrapper):
        case "sklearn.VotingClassifier" | "sklearn.VotingRegressor":
            weights = np.array(wrapper._weights_not_none or [1.0] * len(wrapper.estimators_))
            return Composed(
                [engine_of(place, one, outputs) for one in wrapper.estimators_],
                None,
                weights / weights.sum(),
            )
        case "sklearn.BaggingClassifier" | "sklearn.BaggingRegressor":
            pairs = list(zip(wrapper.estimators_, wrapper.estimators_features_, strict=True))
            if outputs and any(
                len(one.classes_) != wrapper.n_classes_ or not hasattr(one, "predict_proba")
                for one, _ in pairs
            ):
                raise Unsupported("a bagged member lacks a class, or probabilities")
            members = [
                engine_of(place.behind(_Picked(columns)), one, outputs) for one, columns in pairs
            ]
            return Composed(members, None, np.full(len(members), 1 / len(members)))
        case "sklearn.StackingClassifier" | "sklearn.StackingRegressor":
            if wrapper.passthrough:
                raise Unsupported("with `passthrough`, the last model reads the features too")
            methods = (method for method in wrapper.stack_method_ if method != "drop")
            members = [
                _responding(place, one, method)
                for one, method in zip(wrapper.estimators_, methods, strict=True)
            ]
            return Composed(members, partial(_stack, wrapper, outputs))
        case "sklearn.CalibratedClassifierCV":
            return _calibrated(place, wrapper, outputs)
        case "sklearn.TransformedTargetRegressor":
            return Composed(
                [engine_of(place, wrapper.regressor_, None)], partial(_untransform, wrapper)
            )
    return None


def engine_of(
    place: Place, estimator: Estimator, outputs: Outputs, *, margins: bool = False
) -> Checkable:
    """Return an estimator's engine. With `margins`, it answers with what `decision_function` gives."""
    final = estimator
    while is_pipeline(final):
        if class_name(final) != base_name(final):
            raise Unsupported(f"{type(final).__name__} predicts in a way of its own")
        final = final.steps[-1][1]
    place = place.behind(*leading_steps(estimator))
    if inner := PASSING.get(class_name(final)):
        return engine_of(place, getattr(final, inner, final.estimator), outputs, margins=margins)
    if not margins and (composed := _of_members(place, final, outputs)):
        return composed
    width = len(place.encoding.sources)
    scorer: Scorer | None = (
        read_linear(final, outputs, margins)
        or read_trees(final, outputs, width, margins)
        or read_additive(final, outputs, margins)
    )
    if scorer is None:
        raise Unsupported(f"no faster engine knows {type(final).__name__}")
    return FastEngine(place.model, place.encoding, scorer, final)
