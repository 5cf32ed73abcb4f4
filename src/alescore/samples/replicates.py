"""A survey's replicate weights, checked against its main weight."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from alescore.base.arrays import Floats
from alescore.base.checking import names
from alescore.base.design import Design
from alescore.base.errors import AlescoreError, listing, unknown
from alescore.base.text import counted, matching
from alescore.data.table import Table
from alescore.inference.estimate import Scheme
from alescore.inference.replication import Plan, Reweighted
from alescore.samples.sample import Sample

_MULTIPLIERS: dict[str, Callable[[int], float]] = {
    "fay": lambda count: 4 / count,  # with PISA's factor of 0.5
    "brr": lambda count: 1 / count,
    "sdr": lambda count: 4 / count,
    "jk1": lambda count: (count - 1) / count,
    "jk2": lambda count: 1.0,
    "bootstrap": lambda count: 1 / (count - 1),
}
_SAME_SCALE = (
    0.25  # the most, in logarithm, that chance moves the replicates' total from the main one
)
_ROUNDING = 0.02
# Raking and adjusting for non-response move a row's loading about this far from 1.
_LEAST_LOADING = 0.6
_MOST_LOADING = 1.7


def _with_zones_as_strata(design: Design, table: Table) -> Design:
    """Return the design in which each jackknife zone is a stratum, and its two halves are units.

    That gives two replicates for each zone, with the multiplier 1/2, as TIMSS has done since 2015.
    """
    if design.strata or design.replicate_weights:
        raise AlescoreError(
            "`jackknife_zones` cannot go with `strata` or `replicate_weights`. Give one design."
        )
    if len(design.jackknife_zones) != 2 or table.codes(design.jackknife_zones[1]).max() > 1:
        raise AlescoreError(
            "`jackknife_zones` names two columns: the zone, and then its half, which has two values. "
            "In TIMSS and PIRLS they are ('JKZONE', 'JKREP')."
        )
    zone, half = design.jackknife_zones
    return replace(
        design,
        strata=(zone,),
        cluster=(half,),
        lonely="center",
        exclude=design.exclude + design.clusters,
    )


def resolved(design: Design, table: Table) -> Design:
    """Return the design with its patterns and zones spelt out, if its options agree."""
    if design.jackknife_zones:
        design = _with_zones_as_strata(design, table)
    if not design.replicate_weights:
        if design.replicate_method or design.replicate_scale:
            raise AlescoreError(
                "`replicate_method` and `replicate_scale` need `replicate_weights`."
            )
        return design
    if design.strata:
        raise AlescoreError(
            "Give `strata` or `replicate_weights`, not both: replicates already hold the strata."
        )
    if design.fpc:
        raise AlescoreError(
            "`fpc` cannot go with `replicate_weights`. Put the correction in `replicate_scale`."
        )
    if not (design.replicate_method or design.replicate_scale):
        raise AlescoreError(
            f"`replicate_weights` need a `replicate_method`, one of {listing(_MULTIPLIERS)}, as the "
            "survey's manual gives it. PISA's is 'fay'."
        )
    if design.sample_weight is None:
        raise AlescoreError("`replicate_weights` need the main weight too, in `sample_weight`.")
    found: list[str] = []
    for pattern in design.replicate_weights:
        if not (matches := matching(pattern, table.names)):
            raise unknown("column, for `replicate_weights`, that matches", pattern, table.names)
        found += [name for name in matches if name != design.sample_weight]
    if (count := len(names(found))) < 2 or len(design.replicate_scale) not in (0, 1, count):
        raise AlescoreError(
            f"`replicate_weights` names {counted(count, 'column')}. It needs two or more, and "
            "`replicate_scale` one number, or one for each."
        )
    return replace(design, replicate_weights=names(found))


def _columns_of(table: Table, design: Design, sample: Sample) -> Floats:
    """Return one group's replicate weights, as rows x replicates. Negative ones are legal."""
    columns = np.column_stack(
        [
            table.numbers(name, "`replicate_weights`", sample.rows)
            for name in design.replicate_weights
        ]
    )
    if (lacking := ~np.isfinite(columns).all(axis=0)).any():
        where = f" of group {sample.group}" if sample.group else ""
        raise AlescoreError(
            f"The replicate weights {listing(np.array(design.replicate_weights)[lacking], 4)} are "
            f"missing in some rows{where}. If cycles have different replicates, study each apart."
        )
    return columns


def _refuse_strangers(design: Design, columns: Floats) -> None:
    """Refuse a column whose total, or whose rise and fall over the rows, is unlike the others'."""
    totals = columns.sum(axis=0)
    strange = np.abs(np.log(totals.clip(min=1e-300) / np.median(totals))) > np.log(3)
    whole = ~(columns % 1).any(axis=0)
    if whole.mean() < 0.25:
        strange |= whole
    typical = columns.mean(axis=1) - columns.mean()
    centred = columns - columns.mean(axis=0)
    agreement = (
        typical @ centred / (np.linalg.norm(centred, axis=0) * np.linalg.norm(typical) + 1e-300)
    )
    if np.median(agreement) > 0.5:
        strange |= agreement < np.median(agreement) / 4
    if strange.any():
        raise AlescoreError(
            f"{listing(np.array(design.replicate_weights)[strange], 6)} is among the "
            "`replicate_weights`, but is unlike the others. List the replicates without it."
        )


def _ratios(design: Design, columns: Floats, main: Floats) -> tuple[Floats, str | None]:
    """Return each replicate weight over its row's main weight on the replicates' own scale.

    The note says how the two scales were matched, where they differ.
    """
    means = columns.mean(axis=1)
    ratios = columns / main[:, None]
    note = None
    if means.std() / means.mean() < np.std(means / main) / np.mean(means / main) / 2:
        ratios = columns
        note = (
            f"The replicate columns, such as {design.replicate_weights[0]!r}, are multipliers and not "
            f"weights, so each is multiplied by {design.sample_weight!r}."
        )
    # A jackknife leaves most weights as they are. The other kinds keep each row's mean.
    medians = np.median(ratios, axis=1)
    mostly_unchanged = np.isclose(ratios, medians[:, None], rtol=1e-3).mean() > 0.75
    scales = (
        medians if mostly_unchanged and design.replicate_method != "jk1" else ratios.mean(axis=1)
    )
    # A senate weight has a scale for each country, which then stands out from a row's own noise.
    noise = np.mean(ratios.std(axis=1) / scales.clip(min=1e-300)) / np.sqrt(ratios.shape[1])
    if scales.min() > 0 and np.log(scales).std() > 2 * noise + _ROUNDING:
        scale = scales[:, None]
    else:
        scale = np.average(scales, weights=main)
        chance = _SAME_SCALE if scales.std() > _ROUNDING * scale else _ROUNDING
        if abs(np.log(scale)) < chance:
            return ratios, note
    rescaled = f"The replicate weights are on another scale than {design.sample_weight!r}, and were rescaled."
    return ratios / scale, note or rescaled


def _multiplier(design: Design, ratios: Floats) -> tuple[float, str | None]:
    """Return the multiplier c of the squared deviations, with a note if it is not the method's own.

    Under any replication method, a row's loading c * sum (ratio - 1)^2 is 1, since the variance of a
    total holds each unit's own square once. So the weights show whether the method is theirs.
    """
    method = str(design.replicate_method)
    multiplier = _MULTIPLIERS[method](ratios.shape[1])
    loadings = multiplier * ((ratios - 1) ** 2).sum(axis=1)
    loadings = loadings[loadings > 1e-6 * loadings.max()]  # a certainty unit never varies
    if not len(loadings):
        raise AlescoreError(
            "The `replicate_weights` all equal the main weight, so give no variance."
        )
    low, loading, high = np.quantile(loadings, [0.25, 0.5, 0.75])
    exact = high - low < _ROUNDING * loading and method != "bootstrap"
    if abs(loading - 1) < _ROUNDING or (not exact and _LEAST_LOADING < loading < _MOST_LOADING):
        return multiplier, None
    found = f"The replicate weights vary {loading:.2f} times as much as replicate_method={method!r} implies"
    if not exact:
        raise AlescoreError(
            f"{found}. Check the method in the survey's manual, or give the multiplier in "
            f"`replicate_scale`. The weights suggest about {multiplier / loading:.3g}."
        )
    return multiplier / loading, (
        f"{found}, so the multiplier {multiplier / loading:.4g} was read off the weights. To set "
        "another, pass `replicate_scale`."
    )


def reweighted(
    table: Table, design: Design, samples: Sequence[Sample]
) -> tuple[list[Plan], list[str]]:
    """Return each group's plan, with notes on what was mended."""
    columns = [_columns_of(table, design, one) for one in samples]
    first_copies = [i for i, one in enumerate(samples) if one.copy == 0]
    _refuse_strangers(design, np.vstack([columns[i] for i in first_copies]))
    ratios = []
    notes = []
    for one, own in zip(samples, columns, strict=True):
        scaled, note = _ratios(design, own, table.values(str(design.sample_weight), one.rows))
        ratios.append(scaled)
        notes.append(note)
    count = len(design.replicate_weights)
    multipliers = np.zeros(count)
    if design.replicate_scale:
        multipliers += design.replicate_scale
    else:
        multiplier, note = _multiplier(design, np.vstack([ratios[i] for i in first_copies]))
        multipliers += multiplier
        notes.append(note)
    scheme = Scheme(np.arange(count), multipliers, df=count - 1.0, design_df=count - 1.0)
    return [Reweighted(own, scheme) for own in ratios], list(names(filter(None, notes)))
