"""One feature in focus: its sets of adjusters, and the subgroups in which it is studied."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import cast

import numpy as np

from alescore.ale.tally import tally
from alescore.base.arrays import Floats
from alescore.base.checking import names
from alescore.base.design import Design
from alescore.base.errors import AlescoreError, unknown
from alescore.base.options import Options
from alescore.base.text import as_text
from alescore.data.table import Table
from alescore.inference.replication import Plan, Reweighted
from alescore.samples.design import SamplingDesign
from alescore.samples.grouping import too_small
from alescore.samples.sample import Sample

_MOST_LEVELS = 20


def with_focus(table: Table, design: Design, options: Options) -> Options:
    """Return the options with the features that the focus and its adjusters make, once checked."""
    columns = [*table.names, *options.one_hot]
    design.check_names(columns)
    for argument in ("adjust", "subgroups"):
        if getattr(design, argument) and not design.focus:
            raise AlescoreError(
                f"`{argument}` needs a `focus`: the feature whose effect is wanted."
            )
    for name in design.focus:
        if name not in columns:
            raise unknown("column, for `focus`, named", name, columns)
        if name in design.subgroups:
            raise AlescoreError(f"{name!r} is the `focus`, so it cannot be among the `subgroups`.")
    for argument in ("top_fraction", "population"):
        if design.subgroups and getattr(design, argument) is not None:
            raise AlescoreError(f"`subgroups` cannot go with `{argument}`. Leave one out.")
    if not design.adjust:
        if options.named_features:
            return replace(options, features=names([*options.named_features, *design.focus]))
        return options

    if len(design.focus) > 1:
        raise AlescoreError("`adjust` takes one `focus`. Run a study for each feature.")
    for label, adjusters in design.adjust.items():
        for name in adjusters:
            if name not in columns:
                raise unknown(f"adjuster, in {label!r}, named", name, columns)
            if name in design.focus:
                raise AlescoreError(
                    f"The focus {name!r} is among its own adjusters, in {label!r}. Take it out."
                )
    features = names(
        [*design.focus, *(name for adjusters in design.adjust.values() for name in adjusters)]
    )
    if options.features is not None and set(options.named_features) | set(design.focus) != set(
        features
    ):
        raise AlescoreError(
            "`adjust` names the features, so `features` cannot name others. Leave it out."
        )
    return replace(options, features=features)


def adjusted_inputs(inputs: Table, design: Design) -> dict[str | None, Table]:
    """Return the features of each set of adjusters, or of the one unnamed set."""
    for name in design.focus:
        if name not in inputs.names:
            raise AlescoreError(
                f"The focus {name!r} is not among the study's features. Name it in `features`."
            )
    if not design.adjust:
        return {None: inputs}
    return {
        label: inputs.select([name for name in inputs.names if name in (*design.focus, *adjusters)])
        for label, adjusters in design.adjust.items()
    }


def _subgroups_of_rows(
    table: Table, modifier: str, cuts: Sequence[float]
) -> tuple[list[str], Floats]:
    """Return a modifier's levels or bands, and each row's position among them; NaN if it has none."""
    values = table.values(modifier)
    if not cuts:
        distinct = tally(values).values
        if len(distinct) > _MOST_LEVELS:
            raise AlescoreError(
                f"{modifier!r} has {len(distinct):,} values, and `subgroups` takes {_MOST_LEVELS}. Give a "
                "number its cut points, or merge levels."
            )
        labels = list(table.column(modifier).texts(distinct))
        return labels, np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
    table.numbers(modifier, "A cut point of `subgroups`")
    ends = [as_text(cut) for cut in cuts]
    labels = [
        f"under {ends[0]}",
        *(f"{a} to under {b}" for a, b in pairwise(ends)),
        f"{ends[-1]} and over",
    ]
    return labels, np.where(np.isnan(values), np.nan, np.searchsorted(cuts, values, "right"))


def subgroup_design(
    table: Table, sampling: SamplingDesign, modifier: str, design: Design, min_cell: int
) -> tuple[SamplingDesign, list[str]]:
    """Return the design with a modifier's subgroups as its domains, and cautions on those left out."""
    cuts = design.subgroups[modifier]
    labels, position = _subgroups_of_rows(table, modifier, cuts)
    n_copies = sampling.samples[-1].copy + 1
    for band, label in enumerate(labels if cuts else ()):
        if not any((position[one.rows] == band).any() for one in sampling.samples):
            raise AlescoreError(
                f"The subgroup {label!r} of {modifier!r} has no rows. Change its cut points."
            )

    samples: list[Sample] = []
    plans: list[Plan] = []
    cautions = []
    for start, (level, label) in product(
        range(0, len(sampling.samples), n_copies), enumerate(labels)
    ):
        parents = sampling.samples[start : start + n_copies]
        inside = [position[one.rows] == level for one in parents]
        n_rows = min(np.count_nonzero(rows) for rows in inside)
        if n_rows < min_cell:
            if n_rows:
                cautions.append(f"Skipped a subgroup of {modifier!r} with under {min_cell} rows.")
            continue
        own = [
            one.within(rows, (modifier, label)) for one, rows in zip(parents, inside, strict=True)
        ]
        if reasons := [reason for one in own if (reason := too_small(one, design))]:
            cautions.append(f"Skipped the subgroup {label!r} of {modifier!r}, where {reasons[0]}.")
            continue
        samples += own
        for plan, rows in zip(sampling.weighted[start : start + n_copies], inside, strict=False):
            plans.append(Reweighted(cast(Reweighted, plan).ratios[rows], plan.scheme))
    if not samples:
        raise AlescoreError(
            f"No subgroup of {modifier!r} is large enough to fit. Merge its levels."
        )
    return replace(sampling, samples=samples, weighted=plans), cautions
