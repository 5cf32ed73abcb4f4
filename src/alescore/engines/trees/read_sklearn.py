"""scikit-learn's trees, forests and boosters."""

from functools import partial

import numpy as np

from alescore.base.arrays import Estimator, Floats, Frame, Ints
from alescore.engines.encoding import Unsupported
from alescore.engines.fast import dense
from alescore.engines.libraries import class_name
from alescore.engines.links import Link, Outputs
from alescore.engines.trees.ensemble import Ensemble, LevelSet, Tree, as_float32, codes_in_bitset


def single_precision(encoded: Frame) -> Floats:
    return as_float32(dense(encoded))


def _tree(estimator: Estimator, value: Floats) -> Tree:
    tree = estimator.tree_
    if tree.n_outputs != 1 or not class_name(estimator).startswith("sklearn."):
        raise Unsupported("the trees have several targets, or a class of their own")
    missing_right = tree.missing_go_to_left == 0
    return Tree(
        left=tree.children_left,
        right=tree.children_right,
        column=tree.feature,
        threshold=tree.threshold,
        missing_right=missing_right,
        value=value,
    )


def read_forest(forest: Estimator, explained: Outputs) -> Ensemble:
    members = getattr(forest, "estimators_", [forest])
    trees = [
        [_tree(t, t.tree_.value[:, 0, list(classes)].sum(axis=1) / len(members)) for t in members]
        for classes in explained or [(0,)]
    ]
    takes_missing = forest.__sklearn_tags__().input_tags.allow_nan
    return Ensemble(
        outputs=trees,
        intercepts=np.zeros(len(trees)),
        link=Link(),
        prepare=single_precision,
        takes_missing=takes_missing,
    )


def read_adaboost(booster: Estimator, explained: Outputs) -> Ensemble:
    if not all(hasattr(member, "tree_") for member in booster.estimators_):
        raise Unsupported("AdaBoost's members are not trees")
    count = booster.n_classes_
    weights = booster.estimator_weights_
    # Each tree votes +1 for its class and -1/(K-1) for the others; two classes need one margin.
    classes, scale = ([1], 2.0) if count == 2 else (range(count), 1 / (count - 1))
    votes = [tree.tree_.value[:, 0].argmax(axis=1) for tree in booster.estimators_]
    outputs = [
        [
            _tree(tree, np.where(vote == k, 1.0, -1 / (count - 1)) * scale * weight / weights.sum())
            for tree, vote, weight in zip(booster.estimators_, votes, weights, strict=False)
        ]
        for k in classes
    ]
    link = Link.for_classes(len(outputs), explained)
    return Ensemble(outputs, np.zeros(len(outputs)), link, single_precision, takes_missing=False)


def read_gradient_boosting(booster: Estimator, explained: Outputs) -> Ensemble:
    if booster.init not in (None, "zero"):
        raise Unsupported("a custom `init` varies by row")
    scale = 2.0 if booster.loss == "exponential" else 1.0
    outputs = [
        [_tree(tree, tree.tree_.value[:, 0, 0] * booster.learning_rate * scale) for tree in trees]
        for trees in booster.estimators_.T
    ]
    start = booster._raw_predict_init(np.zeros((1, booster.n_features_in_), dtype=np.float32))[0]
    link = Link() if explained is None else Link.for_classes(len(outputs), explained)
    return Ensemble(outputs, start * scale, link, single_precision, takes_missing=False)


def _recoded(booster: Estimator, order: Ints, encoded: Frame) -> Floats:
    """Return the booster's own recoding, which moves categories to the front, put back in input order."""
    if booster._preprocessor is None:
        return dense(encoded)
    return dense(booster._preprocessor.transform(encoded))[:, np.argsort(order)]


def _histogram_tree(predictor: Estimator, order: Ints) -> Tree:
    nodes = predictor.nodes
    inner = nodes["is_leaf"] == 0
    sets = {
        int(i): LevelSet(
            codes_in_bitset(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][i]]), False
        )
        for i in np.flatnonzero(inner & (nodes["is_categorical"] != 0))
    }
    return Tree(
        left=np.where(inner, nodes["left"].astype(int), -1),
        right=nodes["right"],
        column=order[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_right=nodes["missing_go_to_left"] == 0,
        value=nodes["value"],
        sets=sets,
    )


def read_histogram_boosting(booster: Estimator, explained: Outputs) -> Ensemble:
    order = np.arange(booster.n_features_in_)
    if booster.is_categorical_ is not None:
        order = np.argsort(~booster.is_categorical_, kind="stable")
    outputs = [
        [_histogram_tree(predictor, order) for predictor in predictors]
        for predictors in zip(*booster._predictors, strict=True)
    ]
    if explained is None:
        link = Link("exp" if booster.loss in ("poisson", "gamma") else "identity")
    else:
        link = Link.for_classes(len(outputs), explained)
    start = np.ravel(booster._baseline_prediction)
    return Ensemble(outputs, start, link, partial(_recoded, booster, order))
