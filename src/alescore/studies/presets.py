"""The models of a study: fixed presets, or the caller's estimators, made ready for one fold."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from alescore.core.arrays import Array, Floats, Ints
from alescore.core.checking import names, several
from alescore.core.errors import AlescoreError, need, unknown
from alescore.core.penalty import NO_PENALTY
from alescore.data.table import Table
from alescore.engines.libraries import final_step, library, parts
from alescore.results.records import AVERAGE
from alescore.studies.encoder import encoder_for

PRESETS: dict[str, Callable[[], Any]] = {
    "logistic": lambda: LogisticRegression(solver="newton-cholesky", tol=1e-8),
    "logit": lambda: LogisticRegression(**NO_PENALTY, solver="newton-cholesky", tol=1e-10, max_iter=200),
    "forest": lambda: ensemble.RandomForestClassifier(100, min_samples_leaf=5),
    "adaboost": lambda: ensemble.AdaBoostClassifier(n_estimators=50),
    "boosting": lambda: ensemble.HistGradientBoostingClassifier(
        max_iter=100, learning_rate=0.05, max_depth=3, early_stopping=False
    ),
    "xgboost": lambda: need("xgboost", "The xgboost preset").XGBClassifier(
        n_estimators=100, learning_rate=0.05, max_depth=3, min_child_weight=5
    ),
    "lightgbm": lambda: need("lightgbm", "The lightgbm preset").LGBMClassifier(
        n_estimators=100, learning_rate=0.05, max_depth=3, num_leaves=8, verbose=-1, deterministic=True,
        force_row_wise=True,
    ),
}  # fmt: skip
_SMALL_TREES = "100 trees of depth 3, at a learning rate of 0.05"
_IN_WORDS = {
    "logistic": "a ridge logistic regression (C = 1) on standardised numeric inputs",
    "logit": "an unpenalised logistic regression",
    "forest": "a random forest of 100 trees with at least 5 rows in a leaf",
    "adaboost": "AdaBoost with 50 stumps",
    "boosting": f"histogram gradient boosting with {_SMALL_TREES}",
    "xgboost": f"XGBoost with {_SMALL_TREES}",
    "lightgbm": f"LightGBM with {_SMALL_TREES}",
}


@dataclass(frozen=True)
class Learner:
    name: str
    estimator: Any
    preset: str | None
    encoded: bool = True

    @property
    def description(self) -> str:
        return _IN_WORDS[self.preset] if self.preset else " ".join(repr(self.estimator).split())

    @property
    def notes(self) -> list[str]:
        note = f"Model {self.name!r} gets the presets' encoding, for levels or missing values."
        return [note] if self.encoded and self.preset is None else []

    def ready_for(self, tables: Sequence[Table], categories: Collection[str]) -> "Learner":
        """One choice for all groups: scaling in only some of them would fake a change."""
        return replace(self, encoded=any(self._needs_encoding(t, categories) for t in tables))

    def _needs_encoding(self, table: Table, categories: Collection[str]) -> bool:
        """Presets get our encoding. So does a bare estimator that could not read the table."""
        if self.preset is not None:
            return True
        if any(
            hasattr(part, "transformers") or hasattr(part, "steps")
            for part in parts(self.estimator)
        ):
            return False
        if any(table.column(n).levels is not None or n in categories for n in table.names):
            return True
        tags = getattr(self.estimator, "__sklearn_tags__", None)
        takes_missing = tags is not None and tags().input_tags.allow_nan
        return not takes_missing and any(np.isnan(table.values(n)).any() for n in table.names)

    def build(self, table: Table, categories: Collection[str]) -> Any:
        estimator = clone(self.estimator)
        if not self.encoded:
            return estimator
        encoder = encoder_for(table, categories, drop_first=self.preset == "logit")
        return Pipeline([("encode", encoder), ("model", estimator)])


def fit(model: Any, table: Table, rows: Ints, labels: Array, weights: Floats | None) -> Any:
    prefix, step = "", model
    while isinstance(step, Pipeline):
        name, step = step.steps[-1]
        prefix += f"{name}__"
    weighted = {} if weights is None else {f"{prefix}sample_weight": weights[rows]}
    return model.fit(table.frame(rows), labels[rows], **weighted)


def _settled(estimator: Any, seed: int) -> Any:
    """A clone that is seeded and keeps to one thread: the fits are what runs in parallel."""
    estimator = clone(estimator)
    for part in parts(estimator):
        own = part.get_params(deep=False) if hasattr(part, "get_params") else {}
        if own.get("random_state", 0) is None:
            part.set_params(random_state=seed)
        if "n_jobs" in own and (own["n_jobs"] is not None or library(part) != "sklearn"):
            part.set_params(n_jobs=1)
    return estimator


def learners_of(models: Any, seed: int, *, weighted: bool) -> list[Learner]:
    if not isinstance(models, Mapping) and not hasattr(models, "fit"):
        models = several(models)
    if hasattr(models, "fit") or not all(
        isinstance(m, str) or isinstance(models, Mapping) for m in models
    ):
        raise AlescoreError("Give estimators names, as in models={'mine': estimator}.")
    chosen = models if isinstance(models, Mapping) else {name: name for name in names(models)}
    if not chosen or AVERAGE in chosen:
        raise AlescoreError(f"`models` must name at least one model, and none {AVERAGE!r}.")
    learners = []
    for name, model in chosen.items():
        preset = model if isinstance(model, str) else None
        if preset is not None and preset not in PRESETS:
            raise unknown("model preset", preset, PRESETS)
        estimator = model if preset is None else PRESETS[preset]()
        if isinstance(estimator, type) or not all(
            hasattr(estimator, m) for m in ("get_params", "predict_proba")
        ):
            raise AlescoreError(
                f"Model {name!r} must be a scikit-learn classifier with `predict_proba`."
            )
        if weighted and not has_fit_parameter(final_step(estimator), "sample_weight"):
            raise AlescoreError(
                f"Model {name!r} ({type(final_step(estimator)).__name__}) cannot take weights. "
                "Choose another model, or leave out `sample_weight`."
            )
        learners.append(Learner(str(name), _settled(estimator, seed), preset))
    return learners
