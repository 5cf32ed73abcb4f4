"""Plans: the weighted training sets whose fits give an estimate and its uncertainty.

A plan also says what its replicates would do to an estimate whose rows' influences are known,
which gives the same variance with no refit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from alescore.core.arrays import Floats, Ints
from alescore.inference.estimate import Scheme


class Plan(Protocol):
    @property
    def scheme(self) -> Scheme: ...

    def __len__(self) -> int:
        """Return the number of training sets, in the order that `CurveEstimate.of_fits` takes them."""

    def shares(self, number: int) -> Floats:
        """Return what a training set multiplies each row's weight by. A row at 0 is not trained on."""

    def moves(self, rows: Ints, influence: Floats) -> Floats:
        """Return, for each replicate, the change that these rows bring about. Those of other rows add."""


def indicators(labels: Ints, count: int) -> sparse.csr_array:
    """Return a sparse matrix, labels x rows, that sums rows by label. Label -1 is in no sum."""
    rows = np.flatnonzero(labels >= 0)
    return sparse.csr_array((np.ones(len(rows)), (labels[rows], rows)), (count, len(labels)))


@dataclass(frozen=True)
class Folds:
    fold: Ints  # of each row
    count: int

    @property
    def scheme(self) -> Scheme:
        return Scheme.of_folds(self.count, len(np.unique(self.fold)))

    def __len__(self) -> int:
        return self.count

    def shares(self, number: int) -> Floats:
        return np.asarray(self.fold != number, dtype=float)

    def moves(self, rows: Ints, influence: Floats) -> Floats:
        totals = indicators(self.fold[rows], self.count) @ influence
        return np.asarray((totals.sum(axis=0) - self.count * totals) / (self.count - 1))


@dataclass(frozen=True)
class WholeSample:
    """One training set and no replicates, for a learner whose own intervals are not wanted."""

    n_rows: int

    @property
    def scheme(self) -> Scheme:
        return Scheme.none()

    def __len__(self) -> int:
        return 1

    def shares(self, number: int) -> Floats:
        return np.ones(self.n_rows)

    def moves(self, rows: Ints, influence: Floats) -> Floats:
        return influence[:0]


@dataclass(frozen=True)
class Reweighted:
    """A survey's own replicate weights. Training set 0 is the whole sample."""

    ratios: Floats  # rows x replicates: each replicate weight over the main weight
    scheme: Scheme

    def __len__(self) -> int:
        return 1 + len(self.scheme)

    def shares(self, number: int) -> Floats:
        # A replicate weight may be negative, as a few of the ACS's are, and no model can be fitted so.
        return self.ratios[:, number - 1].clip(min=0) if number else np.ones(len(self.ratios))

    def moves(self, rows: Ints, influence: Floats) -> Floats:
        return (self.ratios[rows] - 1).T @ influence


@dataclass(frozen=True)
class Jackknife:
    """Each replicate drops some units, and scales up the others of their stratum."""

    slot: Ints  # of each row: the units that are dropped together
    # Replicates x (slots, then strata): what is added to their rows' shares.
    changes: sparse.csr_array
    stratum: Ints  # of each row, counted on from the slots
    scheme: Scheme
    pooled: bool

    def __len__(self) -> int:
        return 1 + len(self.scheme)

    def shares(self, number: int) -> Floats:
        if not number:
            return np.ones(len(self.slot))
        change = self.changes[[number - 1]].toarray()[0]
        return np.asarray(np.round(1 + change[self.slot] + change[self.stratum], 13))

    def moves(self, rows: Ints, influence: Floats) -> Floats:
        width = self.changes.shape[1]
        members = indicators(self.slot[rows], width) + indicators(self.stratum[rows], width)
        return np.asarray(self.changes @ (members @ influence))


def components(keys: Sequence[Ints]) -> Ints:
    """Return a label for each set of keys. Sets that overlap, even through others, get the same."""
    owners = np.repeat(np.arange(len(keys)), list(map(len, keys)))
    flat = np.unique(np.concatenate(keys), return_inverse=True)[1]
    incidence = sparse.csr_array((np.ones(len(flat)), (owners, flat)))
    return np.asarray(connected_components(incidence @ incidence.T, directed=False)[1])


def _slots(stratum: Ints, most: int) -> tuple[Ints, Ints]:
    """Return each unit's slot, and each slot's stratum.

    Past `most` units, a stratum's units are dealt into fewer slots.
    """
    sizes = np.bincount(stratum)
    counts = np.minimum(sizes, np.maximum(2, most * sizes // len(stratum)))
    # Never by the study's seed, and never in the file's order, which may follow the outcome.
    order = np.lexsort((np.random.default_rng(0).random(len(stratum)), stratum))
    turn = np.empty_like(order)
    turn[order] = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[stratum[order]]
    first = np.cumsum(counts) - counts
    return first[stratum] + turn % counts[stratum], np.repeat(np.arange(len(sizes)), counts)


def jackknives(
    stratum: Ints,
    groups: Sequence[Ints],
    most: int,
    first_id: int,
    lone: float,
    sampled: Floats | None = None,
) -> list[Jackknife]:
    """For groups that share a design. `stratum` is each unit's, and `groups` hold their rows' units.

    A stratum's only unit is dropped with nothing in its place, and has the multiplier `lone`.
    `sampled` is each stratum's sampling fraction f, which multiplies its variance by 1 - f.
    """
    slot, home = _slots(stratum, most)
    dropped = np.bincount(slot)
    size = np.bincount(stratum)[home]
    kept = size - dropped
    replicate = np.arange(len(home)) % most
    own = np.where(kept > 0, kept / size, lone)
    if sampled is not None:
        own *= 1 - sampled[home]
    multipliers = np.zeros(min(len(home), most))
    np.maximum.at(multipliers, replicate, own)
    # Strata that share a replicate share its multiplier, so the others are changed by less.
    damped = np.sqrt(own / multipliers[replicate].clip(min=1e-300))
    around = damped * np.where(kept > 0, dropped / kept.clip(min=1), 0)
    columns = np.append(np.arange(len(home)), len(home) + home)
    changes = sparse.csr_array(
        (np.append(-damped - around, around), (np.tile(replicate, 2), columns))
    )
    whole = min(len(home) - len(np.unique(home)), most if len(home) <= most else most // 2)
    plans = []
    for units in groups:
        strata = np.unique(stratum[units])
        used = np.unique(replicate[np.isin(home, strata)])
        df = max(min(len(np.unique(slot[units])) - len(strata), whole), 1)
        scheme = Scheme(first_id + used, multipliers[used], float(df), float(len(stratum)))
        scheme = replace(scheme, design_df=float(max(whole, 1)))
        plans.append(
            Jackknife(
                slot=slot[units],
                changes=changes[used],
                stratum=len(home) + stratum[units],
                scheme=scheme,
                pooled=len(stratum) > most,
            )
        )
    return plans
