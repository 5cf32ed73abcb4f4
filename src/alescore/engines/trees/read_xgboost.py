"""XGBoost, from the JSON form of its model."""

import json
from functools import partial
from itertools import pairwise
from typing import Any, TypedDict

import msgspec
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit

from alescore.base.arrays import Estimator, Floats, Frame
from alescore.engines.encoding import Unsupported
from alescore.engines.fast import dense
from alescore.engines.links import Link, Outputs
from alescore.engines.trees.ensemble import Ensemble, LevelSet, Tree, as_float32

_LINKS = {
    "binary:logistic": "logistic",
    "reg:logistic": "logistic",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    "reg:squarederror": "identity",
    "reg:absoluteerror": "identity",
    "reg:pseudohubererror": "identity",
    "count:poisson": "exp",
    "reg:gamma": "exp",
    "reg:tweedie": "exp",
}


# The parts of the JSON that are read. Skipping the others halves the time to decode it.
class _SavedTree(TypedDict):
    tree_param: Any
    left_children: Any
    right_children: Any
    split_indices: Any
    split_conditions: Any
    default_left: Any
    categories: Any
    categories_nodes: Any
    categories_segments: Any
    categories_sizes: Any


class _SavedForest(TypedDict, total=False):
    trees: list[_SavedTree]
    tree_info: Any
    iteration_indptr: Any
    weight_drop: Any
    cats: Any


class _SavedBooster(TypedDict, total=False):
    name: str
    model: _SavedForest
    gbtree: "_SavedBooster"
    weight_drop: Any


class _SavedLearner(TypedDict):
    gradient_booster: _SavedBooster
    objective: Any
    learner_model_param: Any
    attributes: Any


class _Saved(TypedDict):
    learner: _SavedLearner


def _tree(tree: _SavedTree, scale: float) -> Tree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise Unsupported("its leaves hold vectors")
    # A leaf keeps its value where an inner node keeps its threshold.
    condition = np.array(tree["split_conditions"], dtype=np.float32)
    codes = np.array(tree["categories"], dtype=int)
    spans = zip(
        tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
    )
    return Tree(
        left=np.fromiter(tree["left_children"], int),
        right=np.fromiter(tree["right_children"], int),
        column=np.fromiter(tree["split_indices"], int),
        threshold=np.nextafter(condition, np.float32(-np.inf)).astype(float),
        missing_right=np.fromiter(tree["default_left"], int) == 0,
        value=condition.astype(float) * scale,
        sets={node: LevelSet(codes[start : start + size], True) for node, start, size in spans},
    )


def _labels(encoding: dict[str, Any]) -> list[object]:
    if "offsets" not in encoding:
        return list(encoding["values"])
    text = bytes(byte % 256 for byte in encoding["values"])
    return [text[a:b].decode(errors="replace") for a, b in pairwise(encoding["offsets"])]


def _codes(series: pd.Series, labels: list[object]) -> pd.Series:
    # XGBoost truncates accented labels; it then sees the training order, as do we.
    if set(series.cat.categories) <= set(labels):
        series = series.cat.set_categories(pd.unique(pd.Series(labels)))
    elif len(series.cat.categories) != len(labels):
        raise Unsupported("the data has categories that the model does not know")
    return series.cat.codes.where(series.notna())


def _prepare(missing: float, labels: list[list[object]], encoded: Frame) -> Floats:
    if sparse.issparse(encoded):
        stored = encoded.tocoo()
        encoded = np.full(stored.shape, np.nan)  # an absent entry is missing, not zero
        encoded[stored.row, stored.col] = stored.data
    elif isinstance(encoded, pd.DataFrame):
        encoded = encoded.copy(deep=False)
        for j in np.flatnonzero(encoded.dtypes == "category"):
            encoded.isetitem(j, _codes(encoded.iloc[:, j], labels[j]))
    matrix = as_float32(dense(encoded))
    matrix[matrix == np.float32(missing)] = np.nan
    return matrix


def read_xgboost(model: Estimator, explained: Outputs) -> Ensemble:
    """Return an XGBoost model's trees, up to its best round, with its starting score and link."""
    wrapped = hasattr(model, "get_booster")
    saved = (model.get_booster() if wrapped else model).save_raw("json")
    learner = msgspec.json.decode(saved, type=_Saved)["learner"]
    booster = learner["gradient_booster"]
    objective = learner["objective"]["name"]
    parameters = learner["learner_model_param"]
    if (
        booster["name"] not in ("gbtree", "dart")
        or objective not in _LINKS
        or int(parameters["num_target"]) > 1
    ):
        raise Unsupported(f"no faster engine knows XGBoost's {booster['name']} with {objective}")
    forest = booster.get("gbtree", booster)["model"]
    count = len(forest["trees"])
    # The wrapper stops at the best iteration; Booster.predict does not.
    if wrapped and "best_iteration" in learner["attributes"]:
        count = forest["iteration_indptr"][int(learner["attributes"]["best_iteration"]) + 1]
    outputs: list[list[Tree]] = [[] for _ in range(max(int(parameters["num_class"]), 1))]
    scales = booster.get("weight_drop") or forest.get("weight_drop") or [1.0] * count  # DART's
    for tree, output, scale in zip(
        forest["trees"][:count], forest["tree_info"], scales, strict=False
    ):
        outputs[output].append(_tree(tree, scale))
    link = _LINKS[objective]
    start = as_float32(np.zeros(len(outputs)) + json.loads(parameters["base_score"]))
    start = {"logistic": logit, "exp": np.log}.get(link, np.asarray)(start)
    encodings = forest["cats"]["enc"] if "cats" in forest else []
    labels = [_labels(encoding) for encoding in encodings]
    prepare = partial(_prepare, model.missing if wrapped else np.nan, labels)
    return Ensemble(outputs, start, Link(link, explained), prepare, tolerance=1e-5)
