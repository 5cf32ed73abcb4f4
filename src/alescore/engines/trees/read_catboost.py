"""CatBoost, from the JSON form of its model."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from alescore.base.arrays import Array, Estimator
from alescore.engines.encoding import Unsupported
from alescore.engines.links import Link, Outputs
from alescore.engines.trees.ensemble import Ensemble, Tree
from alescore.engines.trees.read_sklearn import single_precision

_LINKS = {
    "Logloss": "logistic",
    "CrossEntropy": "logistic",
    "MultiClass": "softmax",
    "Poisson": "exp",
    "Tweedie": "exp",
    **dict.fromkeys(
        ["RMSE", "MAE", "MAPE", "Quantile", "Huber", "Expectile", "Lq", "LogCosh"], "identity"
    ),
}
_DEEPEST = 10  # an oblivious tree is written out in full, with two to this power of leaves


def _trees(
    tree: Mapping[str, Any], features: Sequence[Mapping[str, Any]], scale: float
) -> list[Tree]:
    """Return one for each output. A leaf's number has a bit for each split, so the last split is the root."""
    splits = (tree["splits"] or [])[::-1]
    if len(splits) > _DEEPEST:
        raise Unsupported(f"its trees are over {_DEEPEST} deep")
    leaves = 2 ** len(splits)
    read = [features[split["float_feature_index"]] for split in splits]
    inner = np.arange(leaves - 1)
    level = np.repeat(np.arange(len(splits)), 2 ** np.arange(len(splits)))

    def by_node(values: Sequence[float], dtype: type) -> Array:
        return np.append(np.array(values, dtype)[level], np.zeros(leaves, dtype))

    left = np.append(2 * inner + 1, np.full(leaves, -1))
    shape = (
        left,
        left + 1,
        by_node([one["flat_feature_index"] for one in read], int),
        by_node([split["border"] for split in splits], np.float32).astype(float),
        by_node([one["nan_value_treatment"] == "AsTrue" for one in read], bool),
    )
    values = scale * np.reshape(tree["leaf_values"], (leaves, -1))
    return [Tree(*shape, np.append(np.zeros(leaves - 1), own)) for own in values.T]


def read_catboost(model: Estimator, explained: Outputs) -> Ensemble:
    """Return a CatBoost model's symmetric trees as ordinary ones."""
    if len(model.get_cat_feature_indices()) or len(model.get_text_feature_indices()):
        raise Unsupported("CatBoost reads levels through statistics and hashes of its own")
    loss = model.get_all_params()["loss_function"].partition(":")[0]
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := f"{folder}/model.json", format="json")
        saved = msgspec.json.decode(Path(path).read_bytes())
    if loss not in _LINKS or "oblivious_trees" not in saved:
        raise Unsupported(f"no faster engine knows CatBoost's {loss} with these trees")
    scale, bias = saved["scale_and_bias"]
    features = saved["features_info"]["float_features"]
    outputs = list(
        zip(*(_trees(tree, features, scale) for tree in saved["oblivious_trees"]), strict=True)
    )
    return Ensemble(
        outputs,
        np.zeros(len(outputs)) + (bias or 0),
        Link(_LINKS[loss], explained),
        single_precision,
    )
