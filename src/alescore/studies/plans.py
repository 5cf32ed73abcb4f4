"""Plans: the weighted training sets whose fits give an estimate and its uncertainty."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from alescore.core.arrays import Floats, Ints
from alescore.core.design import Design
from alescore.core.keys import Group
from alescore.inference.estimate import Scheme


class Plan(Protocol):
    @property
    def scheme(self) -> Scheme: ...

    def __len__(self) -> int:
        """The number of training sets, in the order that `CurveEstimate.of_fits` takes them."""

    def shares(self, index: int) -> Floats:
        """What a training set multiplies each row's weight by. A row at 0 is not trained on."""


@dataclass(frozen=True)
class Folds:
    fold: Ints  # of each row
    count: int

    @property
    def scheme(self) -> Scheme:
        return Scheme.of_folds(self.count, len(np.unique(self.fold)))

    def __len__(self) -> int:
        return self.count

    def shares(self, index: int) -> Floats:
        return np.asarray(self.fold != index, dtype=float)


def seeded(design: Design, group: Group | None, purpose: int) -> np.random.Generator:
    """By the group's name, so that adding a group leaves the others as they were."""
    name = zlib.crc32(group.text.encode()) if group else 0
    return np.random.default_rng([design.random_state, name, purpose])


def row_folds(group: Group | None, n_rows: int, design: Design) -> Ints:
    return seeded(design, group, 1).permutation(n_rows) % design.folds


def cluster_folds(cluster: Ints, groups: Sequence[Ints], design: Design) -> Ints:
    """One fold for each cluster in every group. Each group deals out its new clusters in turn."""
    random, dealt = np.random.default_rng(design.random_state), 0
    fold = np.full(cluster.max() + 1, -1)
    for rows in groups:
        new = random.permutation(np.unique(cluster[rows][fold[cluster[rows]] < 0]))
        fold[new] = (dealt + np.arange(len(new))) % design.folds
        dealt += len(new)
    return np.asarray(fold[cluster])
