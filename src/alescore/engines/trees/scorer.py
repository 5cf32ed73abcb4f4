"""Tree ensembles as a scorer for the fast engine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from alescore.base.arrays import Estimator, Floats, Frame, Ints
from alescore.engines.base import Answer
from alescore.engines.libraries import class_name
from alescore.engines.links import Link, Outputs
from alescore.engines.trees import read_sklearn
from alescore.engines.trees.ensemble import Ensemble, pack
from alescore.engines.trees.read_catboost import read_catboost
from alescore.engines.trees.read_lightgbm import read_lightgbm
from alescore.engines.trees.read_xgboost import read_xgboost

Reader = Callable[[Estimator, Outputs], Ensemble]

_FAMILIES: dict[str, Reader] = {
    "sklearn.DecisionTree": read_sklearn.read_forest,
    "sklearn.ExtraTree": read_sklearn.read_forest,
    "sklearn.RandomForest": read_sklearn.read_forest,
    "sklearn.ExtraTrees": read_sklearn.read_forest,
    "sklearn.GradientBoosting": read_sklearn.read_gradient_boosting,
    "sklearn.HistGradientBoosting": read_sklearn.read_histogram_boosting,
    "xgboost.XGB": read_xgboost,
    "xgboost.XGBRF": read_xgboost,
    "lightgbm.LGBM": read_lightgbm,
    "catboost.CatBoost": read_catboost,
}
_READERS: dict[str, Reader] = {
    **{
        name + task: read
        for name, read in _FAMILIES.items()
        for task in ("Classifier", "Regressor")
    },
    "sklearn.AdaBoostClassifier": read_sklearn.read_adaboost,
    "xgboost.Booster": read_xgboost,
    "lightgbm.Booster": read_lightgbm,
}
_PROBED_NODES = 8  # of each tree: those near its root are the ones that a probe will reach


class TreeScorer:
    name = "trees"

    def __init__(self, ensemble: Ensemble, width: int) -> None:
        self.tolerance = ensemble.tolerance
        self._link = ensemble.link
        self._prepare = ensemble.prepare
        self._takes_missing = ensemble.takes_missing
        self._outputs = [pack(trees, width) for trees in ensemble.outputs]
        self._intercepts = ensemble.intercepts + [packed.constant for packed in self._outputs]
        first = self._outputs[0]
        near_roots = (first.roots[:, None] + np.arange(_PROBED_NODES)).ravel()
        self._probed = first.nodes[near_roots[near_roots < len(first.nodes)]]

    def matrix(self, encoded: Frame) -> Floats | None:
        matrix = self._prepare(encoded)
        refused = np.isinf(matrix) if self._takes_missing else ~np.isfinite(matrix)
        # One layout, so that the kernel compiles once.
        return None if refused.any() else np.require(matrix, requirements=["C", "W"])

    def score(
        self, matrix: Floats, n_rows: int, owner: Ints, features: Ints, picks: Sequence[Ints]
    ) -> Answer:
        from alescore.engines.trees import kernel  # Numba is slow to import

        bounds = np.cumsum([0, *(len(pick) for pick in picks)])
        # For each column, its feature's slots; feature 0 is every one that is not replaced.
        slots = np.zeros(len(owner), dtype=[("first", "u4"), ("stop", "u4"), ("feature", "u4")])
        for i, feature in enumerate(features):
            slots[owner == feature] = bounds[i], bounds[i + 1], i + 1
        stacked = np.concatenate([np.empty((0, n_rows), np.int32), *picks], dtype=np.int32)
        margins = np.empty((len(self._outputs), 1 + len(stacked), n_rows))
        for out, trees, start in zip(margins, self._outputs, self._intercepts, strict=True):
            kernel.walk(trees, matrix, slots, stacked, start, out)
        # A feature at a time: the temporaries then stay in the cache.
        moved = [self._link(margins[:, 1 + start : 1 + stop]) for start, stop in pairwise(bounds)]
        return Answer(self._link(margins[:, 0]), moved)

    def thresholds(self, column: int) -> Floats:
        own = (
            trees.thresholds[slice(*trees.bounds[column : column + 2])] for trees in self._outputs
        )
        return np.concatenate(list(own)).astype(float)

    def edge_cases(self, column: int) -> Floats:
        first = self._outputs[0]
        if first.categories[column]:
            return np.empty(0)
        cuts = self._probed["cut"][self._probed["column"] == column]
        at = first.thresholds[first.bounds[column] + cuts - 1]
        at = at[np.abs(at) < 1e30]
        beside = [
            np.nextafter(value, value.dtype.type(side))
            for value in (at, at.astype(np.float32))
            for side in (-np.inf, np.inf)
        ]
        special = [0.0, np.nan] if self._takes_missing else [0.0]
        return np.concatenate([at, *beside, special * (1 + len(at) // 4)])


def read_trees(
    estimator: Estimator, explained: Outputs, width: int, margins: bool
) -> TreeScorer | None:
    if (reader := _READERS.get(class_name(estimator))) is None:
        return None
    ensemble = reader(estimator, explained)
    return TreeScorer(replace(ensemble, link=Link()) if margins else ensemble, width)
