"""Plans: the weighted training sets whose fits give an estimate and its uncertainty.

A plan also says what its replicates would do to an estimate whose rows' influences are known,
which gives the same variance with no refit.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from alescore.base.arrays import Floats, Ints
from alescore.inference.estimate import Scheme

_NARROW = 12  # columns, up to which summing them one by one is quicker than a sparse product


class Plan(ABC):
    """Training sets, and the replicates that they stand for.

    Rows' influences reach the replicates in two linear steps. They are summed into the plan's units,
    a block of rows at a time if need be, and the units' totals are then combined.
    """

    if TYPE_CHECKING:

        @property
        def scheme(self) -> Scheme: ...

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of training sets, in the order that `CurveEstimate.of_fits` takes them."""

    @abstractmethod
    def shares(self, number: int) -> Floats:
        """Return what a training set multiplies each row's weight by. A row at 0 is not trained on."""

    @property
    @abstractmethod
    def n_units(self) -> int:
        """Return the number of units into which influences are summed."""

    @abstractmethod
    def unit_totals(self, rows: Ints, influence: Floats) -> tuple[Ints, Floats]:
        """Return the units that these rows touch, and the sums of their influence in each."""

    @abstractmethod
    def combine(self, totals: Floats) -> Floats:
        """Return the change that each replicate brings about, from every unit's totals."""

    def all_totals(self, rows: Ints, influence: Floats) -> Floats:
        """Return the sums of these rows' influence in every unit."""
        totals = np.zeros((self.n_units, influence.shape[1]))
        units, sums = self.unit_totals(rows, influence)
        totals[units] = sums
        return totals

    def moves(self, rows: Ints, influence: Floats) -> Floats:
        """Return, for each replicate, the change that these rows bring about. Those of other rows add."""
        return self.combine(self.all_totals(rows, influence))


def indicators(labels: Ints, count: int) -> sparse.csc_array:
    """Return a sparse matrix, labels x rows, that sums rows by label. Label -1 is in no sum."""
    counted = labels >= 0
    starts = np.append(0, np.cumsum(counted))
    return sparse.csc_array((np.ones(starts[-1]), labels[counted], starts), (count, len(labels)))


def _totals_by(labels: Ints, influence: Floats) -> tuple[Ints, Floats]:
    """Return the distinct labels, and the sum of the rows that have each."""
    counts = np.bincount(labels)
    distinct = np.flatnonzero(counts)
    if len(distinct) == len(labels):
        return labels, influence
    if 0 < influence.shape[1] <= _NARROW:
        sums = np.array([np.bincount(labels, column) for column in influence.T]).T
    else:
        sums = indicators(labels, len(counts)).astype(influence.dtype) @ influence
    return distinct, np.asarray(sums[distinct], dtype=float)


@dataclass(frozen=True)
class Folds(Plan):
    fold: Ints  # of each row
    count: int

    @property
    def scheme(self) -> Scheme:
        return Scheme.of_folds(self.count, int(np.count_nonzero(np.bincount(self.fold))))

    def __len__(self) -> int:
        return self.count

    def shares(self, number: int) -> Floats:
        return np.asarray(self.fold != number, dtype=float)

    @property
    def n_units(self) -> int:
        return self.count

    def unit_totals(self, rows: Ints, influence: Floats) -> tuple[Ints, Floats]:
        return _totals_by(self.fold[rows], influence)

    def combine(self, totals: Floats) -> Floats:
        return np.asarray((totals.sum(axis=0) - self.count * totals) / (self.count - 1))


@dataclass(frozen=True)
class WholeSample(Plan):
    """One training set and no replicates, for a learner whose own intervals are not wanted."""

    n_rows: int

    @property
    def scheme(self) -> Scheme:
        return Scheme.none()

    def __len__(self) -> int:
        return 1

    def shares(self, number: int) -> Floats:
        return np.ones(self.n_rows)

    @property
    def n_units(self) -> int:
        return 0

    def unit_totals(self, rows: Ints, influence: Floats) -> tuple[Ints, Floats]:
        return rows[:0], influence[:0]

    def combine(self, totals: Floats) -> Floats:
        return totals


@dataclass(frozen=True)
class Reweighted(Plan):
    """A survey's own replicate weights. Training set 0 is the whole sample."""

    ratios: Floats  # rows x replicates: each replicate weight over the main weight
    scheme: Scheme

    def __len__(self) -> int:
        return 1 + len(self.scheme)

    def shares(self, number: int) -> Floats:
        # A replicate weight may be negative, as a few of the ACS's are, and no model can be fitted so.
        return self.ratios[:, number - 1].clip(min=0) if number else np.ones(len(self.ratios))

    @property
    def n_units(self) -> int:
        return len(self.scheme)

    def unit_totals(self, rows: Ints, influence: Floats) -> tuple[Ints, Floats]:
        return np.arange(self.n_units), (self.ratios[rows] - 1).T @ influence

    def combine(self, totals: Floats) -> Floats:
        return totals


@dataclass(frozen=True)
class Jackknife(Plan):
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

    @cached_property
    def _units(self) -> tuple[Ints, Ints]:
        """Return the first row of each slot that has any, and each row's position among those slots."""
        _, first_rows, unit = np.unique(self.slot, return_index=True, return_inverse=True)
        return first_rows, unit

    @cached_property
    def _changes_by_unit(self) -> tuple[sparse.csr_array, ...]:
        """Return `changes` for those slots and for their strata, and which slots each stratum holds."""
        first_rows = self._units[0]
        strata, stratum = np.unique(self.stratum[first_rows], return_inverse=True)
        by_column = self.changes.tocsc()
        of_units = by_column[:, self.slot[first_rows]].tocsr()
        return of_units, by_column[:, strata].tocsr(), indicators(stratum, len(strata))

    @property
    def n_units(self) -> int:
        return len(self._units[0])

    def unit_totals(self, rows: Ints, influence: Floats) -> tuple[Ints, Floats]:
        return _totals_by(self._units[1][rows], influence)

    def combine(self, totals: Floats) -> Floats:
        of_units, of_strata, members = self._changes_by_unit
        moves = of_units @ totals
        moves += of_strata @ (members @ totals)
        return np.asarray(moves)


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
    """Return the plans of groups that share a design. `stratum` is each unit's.

    `groups` hold their rows' units. A stratum's only unit is dropped with nothing in its place,
    and has the multiplier `lone`. `sampled` is each stratum's sampling fraction f, which multiplies its
    variance by 1 - f.

    A replicate drops d of a stratum's n units and scales up the rest. Its multiplier is (n - d) / n. There
    are `most` replicates at the most: past that, d is over 1, and several strata share a replicate.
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
    # The degrees of freedom are units less strata. Sharing replicates costs about half of them.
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
