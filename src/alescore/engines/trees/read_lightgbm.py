"""LightGBM, from the text form of its model."""

from functools import partial

import numpy as np
import pandas as pd

from alescore.base.arrays import Array, Estimator, Floats, Frame, Ints
from alescore.engines.encoding import Unsupported
from alescore.engines.fast import dense
from alescore.engines.links import Link, Outputs
from alescore.engines.trees.ensemble import Ensemble, LevelSet, Tree, as_float32, codes_in_bitset

_LINKS = {
    "binary": "logistic",
    "cross_entropy": "logistic",
    "multiclass": "softmax",
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"], "identity"
    ),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "exp"),
}
_ZERO = float(np.float32(1e-35))
# The bits of `decision_type`.
_CATEGORICAL = 1
_DEFAULT_LEFT = 2
_MISSING = 12
_MISSING_IS_ZERO = 4


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.splitlines())}


def _numbers(fields: dict[str, str], key: str, dtype: type = int) -> Array:
    return np.array(fields.get(key, "").split(), dtype=dtype)


def _tree(fields: dict[str, str], scale: float) -> tuple[Tree, Ints]:
    """Return a tree, and the columns in which it takes zero for missing."""
    if fields.get("is_linear") == "1":
        raise Unsupported("its leaves are linear models")
    decision = _numbers(fields, "decision_type")
    column = _numbers(fields, "split_feature")
    threshold = _numbers(fields, "threshold", float)
    leaves = _numbers(fields, "leaf_value", float)
    categorical = decision & _CATEGORICAL != 0
    # With no missing type, NaN is read as 0.
    missing_right = np.where(decision & _MISSING, decision & _DEFAULT_LEFT == 0, threshold < 0)
    bounds = _numbers(fields, "cat_boundaries")
    words = _numbers(fields, "cat_threshold")
    sets = {
        int(node): LevelSet(codes_in_bitset(words[bounds[k] : bounds[k + 1]]), False)
        for node, k in zip(
            np.flatnonzero(categorical), threshold[categorical].astype(int), strict=True
        )
    }
    # Leaf k is numbered ~k; here the leaves follow the inner nodes.
    left, right = (
        np.where(child < 0, len(decision) + ~child, child)
        for child in (_numbers(fields, "left_child"), _numbers(fields, "right_child"))
    )
    inner = (left, right, column, threshold, missing_right | categorical)
    left, right, columns, threshold, missing_right = (
        np.concatenate([part, np.full(len(leaves), -1, part.dtype)]) for part in inner
    )
    value = np.concatenate([np.zeros(len(decision)), leaves * scale])
    tree = Tree(
        left=left,
        right=right,
        column=columns,
        threshold=threshold,
        missing_right=missing_right,
        value=value,
        sets=sets,
    )
    return tree, column[~categorical & (decision & _MISSING == _MISSING_IS_ZERO)]


def _prepare(labels: list[list[object]], zero_is_missing: Ints, encoded: Frame) -> Floats:
    if isinstance(encoded, pd.DataFrame):
        encoded = encoded.copy(deep=False)
        for j, known in zip(np.flatnonzero(encoded.dtypes == "category"), labels, strict=True):
            codes = encoded.iloc[:, j].cat.set_categories(known).cat.codes
            encoded.isetitem(j, codes.where(codes >= 0))
    matrix = dense(encoded)
    if isinstance(encoded, np.ndarray) and encoded.dtype != np.float64:
        matrix = as_float32(matrix)
    matrix = np.where(np.abs(matrix) <= _ZERO, 0.0, matrix)
    zeros = matrix[:, zero_is_missing]
    matrix[:, zero_is_missing] = np.where(zeros == 0, np.nan, zeros)
    return matrix


def read_lightgbm(model: Estimator, explained: Outputs) -> Ensemble:
    booster: Estimator = getattr(model, "booster_", model)
    # Like predict, this stops at the best iteration.
    head, *blocks = booster.model_to_string().partition("end of trees")[0].split("\nTree=")
    header = _fields(head)
    objective, *options = header.get("objective", "custom").split()
    if objective not in _LINKS or "sqrt" in options:
        raise Unsupported(f"no faster engine knows LightGBM's {objective} objective")
    count = int(header["num_tree_per_iteration"])
    scale = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    if "average_output" in header:
        scale /= len(blocks) // count
    trees, zeros = zip(*(_tree(_fields(block), scale) for block in blocks), strict=True)
    prepare = partial(_prepare, booster.pandas_categorical or [], np.unique(np.concatenate(zeros)))
    outputs = [trees[k::count] for k in range(count)]
    return Ensemble(outputs, np.zeros(count), Link(_LINKS[objective], explained), prepare)
