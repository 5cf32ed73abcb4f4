"""Dealing rows, or clusters, into folds."""

import zlib
from collections.abc import Sequence

import numpy as np

from alescore.base.arrays import Ints
from alescore.base.design import Design
from alescore.base.keys import Group


def seeded(design: Design, group: Group | None, purpose: int) -> np.random.Generator:
    """Return a generator seeded by the group's name, so that a new group leaves the others as they were."""
    name = zlib.crc32(group.text.encode()) if group else 0
    return np.random.default_rng([design.random_state, name, purpose])


def row_folds(group: Group | None, n_rows: int, design: Design) -> Ints:
    return seeded(design, group, 1).permutation(n_rows) % design.folds


def cluster_folds(cluster: Ints, groups: Sequence[Ints], design: Design) -> Ints:
    """Return one fold for each cluster in every group. Each group deals out its new clusters in turn."""
    random = np.random.default_rng(design.random_state)
    dealt = 0
    fold = np.full(cluster.max() + 1, -1)
    for rows in groups:
        new = random.permutation(np.unique(cluster[rows][fold[cluster[rows]] < 0]))
        fold[new] = (dealt + np.arange(len(new))) % design.folds
        dealt += len(new)
    return np.asarray(fold[cluster])
