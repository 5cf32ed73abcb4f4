"""The models of a study: presets or the caller's estimators, made ready for one weighted training set."""

import contextlib
import copy
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from alescore.base.arrays import Array, Estimator, Floats, Frame, Ints
from alescore.base.captured_warnings import captured_warnings
from alescore.base.checking import names, several
from alescore.base.design import DEFAULT_MODELS, Design
from alescore.base.errors import AlescoreError, unknown
from alescore.data.table import Table
from alescore.engines.levels import ENCODERS, as_fitted
from alescore.engines.libraries import (
    base_name,
    class_name,
    interface_of,
    is_pipeline,
    library,
    parts,
)
from alescore.engines.model import Model
from alescore.engines.traits import coded_levels
from alescore.estimators.learners.encoder import encoder_for
from alescore.estimators.learners.presets import (
    FOR_RATES,
    IN_WORDS,
    IN_WORDS_FOR_NUMBERS,
    PRESETS,
    UNPENALISED,
)
from alescore.estimators.learners.straight import fit_straight
from alescore.grid.linked import with_category_dtypes, with_inputs
from alescore.results.records import AVERAGE, DEBIASED
from alescore.samples.sample import Sample
from alescore.samples.targets import Target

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

_TRIAL_ROWS = 3_000
_NATIVE = ("enable_categorical", "cat_features", "categorical_feature", "categorical_features")
_CONSTRAINTS = ("monotone_constraints", "monotonic_cst")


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


def _is_frozen(estimator: Estimator) -> bool:
    return class_name(estimator) == "sklearn.FrozenEstimator"


def _fresh(estimator: Estimator) -> Estimator:
    """Return an unfitted copy. CatBoost copies its lists of features, which `clone` takes for a fault."""
    if library(estimator) == "catboost":
        return type(estimator)(**estimator.get_params())
    listing = any(library(part) == "catboost" for part in parts(estimator)) and not _is_frozen(
        estimator
    )
    return copy.deepcopy(estimator) if listing else clone(estimator)


def _set_to(estimator: Estimator, settings: Iterable[str]) -> bool:
    own = {k: v for part in parts(estimator) for k, v in part.get_params(deep=False).items()}
    given = (own.get(name) for name in settings)
    return any(v is not None and v is not False and not isinstance(v, str) for v in given)


def _reads_categories(estimator: Estimator, table: Table) -> bool:
    """Tell whether a booster is to get category dtypes, and so keep one column for each feature."""
    by_default = any(
        library(part) == "lightgbm" or getattr(part, "categorical_features", None) is not None
        for part in parts(estimator)
    )
    dtypes = (table.container.column(j).dtype for j in range(len(table.names)))
    typed = any(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes)
    return _set_to(estimator, _NATIVE) or (
        by_default and (typed or _set_to(estimator, _CONSTRAINTS))
    )


@dataclass(frozen=True)
class Learner:
    name: str
    estimator: Estimator
    preset: str | None
    encoded: bool = True
    native: bool = False  # a booster that reads category dtypes

    @property
    def frozen(self) -> bool:
        return _is_frozen(self.estimator)

    @property
    def description(self) -> str:
        words = IN_WORDS if hasattr(self.estimator, "predict_proba") else IN_WORDS_FOR_NUMBERS
        if self.preset:
            return words[self.preset]
        # A function's address in memory would differ from run to run.
        return re.sub(r" at 0x[0-9a-f]+", "", " ".join(repr(self.estimator).split()))

    @property
    def notes(self) -> list[str]:
        if self.frozen:
            return [
                f"Model {self.name!r} is frozen, so it is never refitted: its scores may not be held "
                "out, and its intervals cover only the sampling of rows."
            ]
        note = f"Model {self.name!r} gets the presets' encoding, for levels or missing values."
        return [note] if self.encoded and self.preset is None else []

    def codes_read(self, table: Table, sample: Sample) -> list[str]:
        """Return the numbers that it reads as levels, which only a fitted model can tell."""
        encodes = any(base_name(part) in ENCODERS for part in parts(self.estimator))
        if self.preset or not (
            encodes or self.frozen or _reads_categories(self.estimator, table.inputs)
        ):
            return []
        table = sample.features_in(table)
        trial = replace(self.ready_for([table], ()), encoded=False)
        rows = np.random.default_rng(0).permutation(table.n_rows)[:_TRIAL_ROWS]
        with (
            captured_warnings(),
            contextlib.suppress(Exception),
        ):  # the real fits will say what is wrong
            table = trial.table_for(table)
            fitted = trial.fitted(table, rows, sample.labels, None, ())
            return coded_levels(trial.model(fitted, sample.target, table), table)
        return []

    def ready_for(self, tables: Sequence[Table], categories: Collection[str]) -> "Learner":
        """Return the learner with one encoding for all groups, or scaling would fake a change."""
        if self.preset is not None:
            return self
        own = self.frozen or any(
            hasattr(part, "transformers") or hasattr(part, "steps")
            for part in parts(self.estimator)
        )
        native = not own and any(_reads_categories(self.estimator, t.inputs) for t in tables)
        encoded = not (own or native) and any(
            self._cannot_read(t.inputs, categories) for t in tables
        )
        return replace(self, encoded=encoded, native=native)

    def _cannot_read(self, table: Table, categories: Collection[str]) -> bool:
        if any(table.column(n).levels is not None or n in categories for n in table.names):
            return True
        tags = getattr(self.estimator, "__sklearn_tags__", None)
        takes_missing = tags is not None and tags().input_tags.allow_nan
        return not takes_missing and any(np.isnan(table.values(n)).any() for n in table.names)

    def table_for(self, table: Table) -> Table:
        if self.encoded:
            return table.coded()
        if self.frozen:
            model = Model(self.estimator, interface_of(self.estimator.estimator))
            return with_inputs(table, model.inputs_of(table.inputs, named=True))
        if self.native:
            return with_category_dtypes(table)
        return table

    def fitted(
        self,
        table: Table,
        rows: Ints,
        labels: Array,
        weights: Floats | None,
        categories: Collection[str],
    ) -> Estimator:
        """Return a fresh copy of the estimator, fitted to these rows."""
        if self.frozen:
            return self.estimator.estimator
        model = _fresh(self.estimator)
        if self.preset in UNPENALISED:
            return fit_straight(model, table, categories, rows, labels, weights)
        if self.encoded:
            model = Pipeline([("encode", encoder_for(table, categories)), ("model", model)])
        if weights is None:
            model.fit(table.frame(rows), labels[rows])
        else:
            fit_weighted(model, table.frame(rows), labels[rows], weights[rows])
        return model

    def model(self, fitted: Estimator, target: Target, table: Table) -> Model:
        """Return a fitted learner as a model whose output is in the target's units."""
        # A frozen model knows the target's own classes, not the labels that the others are given.
        model = Model.of(fitted, target.own_label if self.frozen else target.fitted_label)
        if model.interface.score:
            raise AlescoreError(
                f"Model {self.name!r} gives raw scores, which are in no unit of the target. Give it an "
                "objective that predicts the target, or wrap it in CalibratedClassifierCV."
            )
        return as_fitted(model, table.inputs) if self.frozen else model


def _settled(estimator: Estimator, seed: int) -> Estimator:
    """Return a clone that is seeded and keeps to one thread: the fits are what runs in parallel."""
    estimator = _fresh(estimator)
    for part in () if _is_frozen(estimator) else parts(estimator):
        own = part.get_params(deep=False) if hasattr(part, "get_params") else {}
        # CatBoost lists only the settings that were given, under several names.
        if library(part) == "catboost":
            quiet = {} if {"verbose", "silent", "logging_level"} & set(own) else {"verbose": 0}
            seeded = {} if {"random_seed", "random_state"} & set(own) else {"random_seed": seed}
            part.set_params(**quiet, **seeded, thread_count=1, allow_writing_files=False)
        if own.get("random_state", 0) is None:
            part.set_params(random_state=seed)
        if "n_jobs" in own and (own["n_jobs"] is not None or library(part) != "sklearn"):
            part.set_params(n_jobs=1)
    return estimator


def _check(
    name: str, estimator: Estimator, preset: str | None, target: Target, *, weighted: bool
) -> None:
    """Refuse an estimator that cannot predict this kind of target."""
    if preset == "linear" and not target.numeric:  # a linear probability model
        if target.scale == "log-odds" or len(target.outcomes) > 1:
            raise AlescoreError(
                "The preset 'linear' cannot go with scale='log-odds' or pos_label='all'."
            )
        return
    usable = not isinstance(estimator, type) and hasattr(estimator, "get_params")
    # A stacking classifier has probabilities only once its default last model is fitted.
    gives_probabilities = usable and (
        hasattr(estimator, "predict_proba")
        or any(
            base_name(part) == "sklearn.StackingClassifier" and part.final_estimator is None
            for part in parts(estimator)
        )
    )
    if target.numeric and (gives_probabilities or not (usable and hasattr(estimator, "fit"))):
        raise AlescoreError(
            f"The target is a number, so model {name!r} must be a scikit-learn regressor."
        )
    if not target.numeric and not gives_probabilities:
        raise AlescoreError(
            f"Model {name!r} must be a scikit-learn classifier with `predict_proba`."
        )
    if weighted and not _is_frozen(estimator) and (part := without_weights(estimator)) is not None:
        raise AlescoreError(
            f"Model {name!r} ({type(part).__name__}) cannot take weights. "
            "Choose another model, or leave out `sample_weight`."
        )


def learners_of(design: Design, target: Target) -> list[Learner]:
    """Return the learners that `models` names, or the default ones for this target."""
    if design.follow_up:  # a learner would take a censored row for one without the event
        return []
    models = design.models
    weighted = bool(design.sample_weight or design.exposure) or design.surveyed
    if models is None:
        kind = "number" if target.numeric else "class"
        models = DEFAULT_MODELS["rate" if target.scale == "rate" else kind]
    if not isinstance(models, Mapping):
        listed = (models,) if hasattr(models, "fit") else several(models)
        if not all(isinstance(model, str) for model in listed):
            raise AlescoreError("Give estimators names, as in models={'mine': estimator}.")
        models = {name: name for name in names(listed)}
    if design.debias is not False and DEBIASED in models:
        raise AlescoreError(f"`debias` adds a model named {DEBIASED!r}. Give yours another name.")
    if not models or AVERAGE in models:
        raise AlescoreError(f"`models` must name at least one model, and none {AVERAGE!r}.")
    learners = []
    for name, model in models.items():
        preset = model if isinstance(model, str) else None
        if preset is not None and preset not in PRESETS:
            raise unknown("model preset", preset, PRESETS)
        estimator: Estimator = model if preset is None else PRESETS[preset](target.numeric)
        if target.scale == "rate" and preset in FOR_RATES:
            estimator.set_params(**FOR_RATES[preset])
        _check(str(name), estimator, preset, target, weighted=weighted)
        learners.append(Learner(str(name), _settled(estimator, design.random_state), preset))
    return learners
