"""Which plans a study's groups get: folds, or the replicates of a survey's design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from alescore.base.arrays import Floats, Ints, distinct
from alescore.base.design import Design
from alescore.base.errors import AlescoreError, listing
from alescore.data.design import count_column, sizes_of, strata_of_units
from alescore.data.table import Table
from alescore.inference.replication import Jackknife, Plan, WholeSample, components, jackknives
from alescore.samples.grouping import Grouping
from alescore.samples.replicates import reweighted
from alescore.samples.sample import Sample

MOST_REFITS = 100  # for a group; past it, units are pooled
_MOST_EXACT_REFITS = 5_000  # of `linear` and `logit`, which are to match R and Stata
_INFLUENCE_CELLS = 2_500_000
_EXACT_INFLUENCE_CELLS = 15_000_000
# Every task has folds, since held-out rows give performance. Under a design, every model has the
# pooled replicates, and those that are never pooled may have the design's own as well.
FOLDS = "folds"
POOLED = "pooled"
DESIGN = "design"


def _sampling_fractions(table: Table, name: str, stratum: Ints, sizes: Ints) -> Floats:
    """Return each stratum's sampling fraction, from a column of those or of the population's units."""
    values = pd.Series(table.numbers(name, "`fpc`"))[stratum >= 0].groupby(stratum[stratum >= 0])
    given = values.min().reindex(range(len(sizes))).to_numpy()
    if not np.array_equal(given, values.max().reindex(range(len(sizes)))) or given.min() <= 0:
        raise AlescoreError(f"`fpc` ({name!r}) must hold one positive number for each stratum.")
    fractions = given if given.max() <= 1 else sizes / given
    if fractions.max() > 1 or fractions.min() == 1:
        raise AlescoreError(
            f"`fpc` ({name!r}) says that the sample has as many units as the population, or more. Give "
            "each stratum's number of primary units in the population, or its sampling fraction."
        )
    return np.asarray(fractions)


@dataclass(frozen=True)
class SamplingDesign:
    samples: Sequence[Sample]
    weighted: Sequence[Plan]  # from replicate weights
    unit: Ints  # of each of the table's rows
    stratum: Ints | None  # of each unit
    cautions: Sequence[str] = ()
    sampled: Floats | None = None  # each stratum's sampling fraction

    @classmethod
    def of(
        cls, table: Table, design: Design, grouping: Grouping, *, filtered: bool
    ) -> "SamplingDesign":
        """Return the study's design. `filtered` says that `prepare` left rows out without knowing it."""
        samples = grouping.samples
        unit = grouping.unit
        if design.replicate_weights:
            plans, cautions = reweighted(table, design, samples)
            return cls(samples, plans, unit, None, cautions)
        if not design.stratified:
            return cls(samples, (), unit, None)
        stratum, texts = strata_of_units(table, design.strata, unit)
        stratum_of_row = np.where(unit < 0, -1, stratum[unit])
        cautions = []
        if (counts := count_column(design.strata, design.clusters)) in table.names:
            # Units whose rows were all filtered out still count.
            before = np.zeros(len(texts) + 1)
            np.fmax.at(before, stratum_of_row, table.numbers(counts, "The count of units"))
            if design.imputation and not design.clusters:  # each person was counted in every copy
                before //= table.codes(design.imputation).max() + 1
            gone = (before[:-1].astype(int) - sizes_of(stratum, len(texts))).clip(min=0)
            stratum = np.append(stratum, np.repeat(np.arange(len(texts)), gone))
        elif filtered:
            cautions.append(
                "`prepare` left rows out without knowing the design, so a unit that lost all its rows "
                "no longer counts in its stratum. Pass it the same `strata` and `cluster`."
            )
        sizes = sizes_of(stratum, len(texts))
        sampled = None
        if design.fpc is not None:
            sampled = _sampling_fractions(table, design.fpc, stratum_of_row, sizes)
        used = np.unique(np.concatenate([stratum[unit[one.rows]] for one in samples]))
        lone = [texts[h] for h in used if sizes[h] == 1 and (sampled is None or sampled[h] < 1)]
        if lone and design.lonely == "refuse":
            raise AlescoreError(
                f"Only one unit lies in the stratum {listing(lone, 6)} of {listing(design.strata)}, so "
                "it has no variance. Merge it with a neighbour, or pass lonely='center' "
                "(--lonely center)."
            )
        return cls(samples, (), unit, stratum, cautions, sampled)

    @cached_property
    def component(self) -> Ints:
        """Return, for each member, a label shared by those whose estimates move together."""
        if self.weighted:
            return np.zeros(len(self.samples), dtype=int)
        units = [distinct(self.unit[one.rows]) for one in self.samples]
        return components(units if self.stratum is None else [self.stratum[own] for own in units])

    def plans(self, most: int, *, refitted: bool = True) -> Sequence[Plan]:
        """Return each member's plan. Without strata, the units of groups that share any are one stratum."""
        if self.weighted:
            return self.weighted
        plans: dict[int, Plan] = {}
        # A refit scales the other strata up, which the multiplier of a lone unit must undo.
        lone = (
            1 - 1 / (self.stratum.max() + 1)
            if refitted and self.stratum is not None and self.stratum.max()
            else 1.0
        )
        for label in range(self.component.max() + 1):
            own = np.flatnonzero(self.component == label).tolist()
            groups = [self.unit[self.samples[i].rows] for i in own]
            units = distinct(np.concatenate(groups))
            stratum = np.zeros(len(units), dtype=int)
            sampled = None
            if self.stratum is not None:
                units = np.flatnonzero(np.isin(self.stratum, self.stratum[units]))
                present, stratum = np.unique(self.stratum[units], return_inverse=True)
                sampled = None if self.sampled is None else self.sampled[present]
            numbered = [np.searchsorted(units, group) for group in groups]
            plans |= zip(
                own, jackknives(stratum, numbered, most, label * most, lone, sampled), strict=True
            )
        ordered = [plans[i] for i in range(len(plans))]
        # Independent parts of the design add their degrees of freedom.
        total = sum(
            {
                c: plan.scheme.design_df for c, plan in zip(self.component, ordered, strict=True)
            }.values()
        )
        return [
            replace(cast(Jackknife, p), scheme=replace(p.scheme, design_df=total)) for p in ordered
        ]

    def for_influence(self, width: int, *, exact: bool) -> Sequence[Plan]:
        """Return plans with so many replicates that pooling costs a standard error 0.5 to 2%.

        `width` is the size of one replicate. An `exact` model, which is to match R and Stata, gets more.
        """
        cells = _EXACT_INFLUENCE_CELLS if exact else _INFLUENCE_CELLS
        return self.plans(int(np.clip(cells // width, 1_000, 20_000)), refitted=False)

    def for_learners(
        self, exact: Sequence[bool], *, refitted: bool
    ) -> list[tuple[dict[str, Plan], tuple[str, ...]]]:
        """Return each member's plans, with the one that gives each learner's estimates.

        `exact` marks the learners whose replicates are never pooled. Unless they are `refitted`,
        the learners get no replicates of a design at all.
        """
        if not self.weighted and self.stratum is None:
            return [({FOLDS: one.folds}, (FOLDS,) * len(exact)) for one in self.samples]
        if not refitted:
            return [
                ({FOLDS: one.folds, POOLED: WholeSample(len(one.rows))}, (POOLED,) * len(exact))
                for one in self.samples
            ]
        pooled = self.plans(MOST_REFITS)
        plans = [
            {FOLDS: one.folds, POOLED: plan} for one, plan in zip(self.samples, pooled, strict=True)
        ]
        if not (any(exact) and any(getattr(plan, "pooled", False) for plan in pooled)):
            return [(own, (POOLED,) * len(exact)) for own in plans]
        whole = self.plans(_MOST_EXACT_REFITS)
        if all(exact):
            return [
                (own | {POOLED: plan}, (POOLED,) * len(exact))
                for own, plan in zip(plans, whole, strict=True)
            ]
        estimating = tuple(DESIGN if one else POOLED for one in exact)
        return [(own | {DESIGN: plan}, estimating) for own, plan in zip(plans, whole, strict=True)]
