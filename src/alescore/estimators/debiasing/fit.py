"""The debiased curves of one group, from its rows to their errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alescore.ale.nodes import Nodes, lay_nodes
from alescore.base.arrays import Floats
from alescore.base.threads import in_threads, one_native_thread
from alescore.estimators.debiasing.curve import CurveBuilder
from alescore.estimators.debiasing.means import MovedFeature, Predictor
from alescore.estimators.debiasing.model import (
    Precedent,
    fit_hazards,
    fit_outcome,
    main_effects,
    with_remainders,
)
from alescore.estimators.debiasing.overlap import Overlaps, propensity_terms
from alescore.estimators.debiasing.specification import Specification
from alescore.grid.placing import Placement, tally_of
from alescore.inference.influence import LinearisedCurve
from alescore.regression.balancing import BalanceCorrection
from alescore.regression.cox import p_proportional
from alescore.regression.solving import Regression
from alescore.regression.terms import Dummy, Step
from alescore.regression.variance import coefficient_errors

_NOT_PROPORTIONAL = 0.01


@dataclass(frozen=True)
class DebiasedFit:
    """For each outcome, each feature's curve, and what other groups and imputations take from the fit."""

    curves: list[dict[str, LinearisedCurve]]
    df: float
    precedents: list[Precedent]
    nodes: Mapping[str, Nodes]
    not_proportional: Sequence[str]  # the features whose hazard ratio changes with time

    def binding(self) -> "DebiasedFit":
        """Return the fit as a precedent for the same rows, in another imputation or with other weights."""
        return replace(self, precedents=[replace(one, binding=True) for one in self.precedents])


def _nodes_of(spec: Specification, placed: Placement, fits: Sequence[Regression]) -> Nodes:
    """Return where a number's curve is kept between its edges, which includes both sides of each jump."""
    name = placed.axis.feature
    if not placed.axis.numeric or placed.kept is None:
        return Nodes()
    rows = tally_of(spec.table, name, None)
    gaps = []  # each after the value at this position
    for part in (part for fit in fits for part in fit.formula.term_of[name].parts):
        if isinstance(part, Step):
            gaps.append(np.searchsorted(rows.values, part.last_below, "right") - 1)
        elif isinstance(part, Dummy):
            gaps += [np.searchsorted(rows.values, part.value) + side for side in (-1, 0)]
    values = rows.values.tolist()
    jumps = [(values[gap], values[gap + 1]) for gap in gaps if 0 <= gap < len(values) - 1]
    return lay_nodes(placed.axis.edges, whole=rows.whole(), jumps=jumps)


def _remainder_spread(fit: Regression, spreads: Floats) -> Floats:
    """Return the spread of the local effects of the remainders that entered. `spreads` is by learner."""
    total = np.zeros(spreads.shape[1])
    for learner, spread in enumerate(np.nan_to_num(spreads)):
        if learner in fit.formula.spans:
            total += abs(fit.coefficients[fit.formula.spans[learner]].item()) * spread
    return total


def _restore_sum_of_classes(by_outcome: list[dict[str, LinearisedCurve]], observed: Floats) -> None:
    """Make the chances of all the classes sum to 1 again, after each has had its own regression."""
    shares = observed.var(axis=1) / observed.var(axis=1).sum()
    for name in by_outcome[0]:
        points = [curves[name].point for curves in by_outcome]
        sums = {
            field: sum(getattr(point, field) for point in points)
            for field in ("effect", "bend", "apart", "margins")
        }
        for curves, point, share in zip(by_outcome, points, shares, strict=True):
            point = replace(
                point,
                effect=point.effect - share * sums["effect"],
                bend=point.bend - share * sums["bend"],
                apart=point.apart - share * sums["apart"],
                margins=point.margins / sums["margins"],
            )
            curves[name] = replace(curves[name], point=point)


def _fit_debiased(
    spec: Specification, earlier: DebiasedFit | None, n_jobs: int | None
) -> DebiasedFit:
    main, ties = main_effects(spec, n_jobs)
    precedents = earlier.precedents if earlier else [None] * len(spec.sample.observed)
    cox = None
    if spec.sample.time is None:
        fits = [fit_outcome(spec, main, precedents[0])]
        for observed, precedent in zip(spec.sample.observed[1:], precedents[1:], strict=True):
            matrix = replace(main, observations=replace(main.observations, outcome=observed))
            fits.append(fit_outcome(spec, matrix, precedent))
    else:
        cox = fit_hazards(spec, main, precedent=precedents[0])
        fits = [cox.regression]
    placements = {p.axis.feature: p for p in spec.placements if p.axis.feature in spec.table.names}
    nodes = {name: _nodes_of(spec, placed, fits) for name, placed in placements.items()}
    if earlier and earlier.precedents[0].binding:  # or the imputations' curves could not be pooled
        nodes |= earlier.nodes
    terms = propensity_terms(fits[0].formula)
    balance = BalanceCorrection(spec.common.balancing, spec.plans) if spec.common else None

    def predictor_of(fit: Regression) -> Predictor:
        errors = cox or coefficient_errors(fit, spec.plans, spec.sample.cutoff_sensitivity)
        return Predictor(errors, on_link_scale=spec.on_link_scale)

    # A remainder is held when a feature moves, which would bias a doubly robust step.
    for_levels = [predictor_of(fit) for fit in fits]
    for_numbers = list(for_levels)
    if any(placed.axis.numeric for placed in placements.values()):
        for outcome, fit in enumerate(fits):
            if (controlled := with_remainders(fit, spec.controls.remainders[outcome])) is not fit:
                for_numbers[outcome] = predictor_of(controlled)

    def curves_of(name: str, own_jobs: int | None = 1) -> list[LinearisedCurve]:
        """Return one feature's curve for each outcome."""
        placed = placements[name]
        known = {} if spec.overlaps is None else spec.overlaps
        overlaps = Overlaps(fits[0], terms, name, ties, known=known, n_jobs=own_jobs)
        by_outcome = []
        for outcome, predictor in enumerate(for_numbers if placed.axis.numeric else for_levels):
            moved = MovedFeature(predictor, name)
            spread = _remainder_spread(moved.fit, spec.controls.local_spreads[name][outcome])
            builder = CurveBuilder(moved, spec, placed, nodes[name], balance)
            by_outcome.append(builder.build(overlaps, ties, spread))
        return by_outcome

    # A step between levels holds many arrays of all its rows, so a large table takes one at a time.
    is_large = not fits[0].matrix.is_kept
    alone = [name for name, placed in placements.items() if is_large and not placed.axis.numeric]
    together = [name for name in placements if name not in alone]
    together.sort(key=lambda name: placements[name].axis.numeric)  # the slowest start first
    by_feature = {name: curves_of(name, n_jobs) for name in alone}
    by_feature |= zip(together, in_threads(curves_of, together, n_jobs), strict=True)
    curves = [
        {name: by_feature[name][outcome] for name in placements} for outcome in range(len(fits))
    ]
    if len(fits) > 1 and spec.outcome.is_chance:
        _restore_sum_of_classes(curves, spec.sample.observed)
    df = min(spec.design.scheme.df, max(round(spec.table.n_rows - fits[0].degrees), 1))
    changing = []
    if spec.sample.time is not None:
        p_values = {
            name: p_proportional(fits[0], spec.sample.time, spec.sample.observed[0], name)
            for name in placements
        }
        changing = [name for name, p in p_values.items() if p < _NOT_PROPORTIONAL]
    return DebiasedFit(curves, df, [Precedent.of(fit) for fit in fits], nodes, changing)


def fit_debiased(
    spec: Specification, earlier: DebiasedFit | None, n_jobs: int | None
) -> DebiasedFit:
    """Return the debiased curves of one group. The package's docstring gives the steps.

    `earlier` is the fit of the largest group, or of this group's first imputation.
    """
    # The work is shared out in fixed parts, so that the number of threads changes no digit.
    with one_native_thread():
        return _fit_debiased(spec, earlier, n_jobs=n_jobs)
