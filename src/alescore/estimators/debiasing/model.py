"""The regression of one outcome: its link, its steps and products, and the learners' remainders."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from alescore.base.arrays import Floats
from alescore.estimators.debiasing.specification import Specification
from alescore.regression import search
from alescore.regression.cox import RiskSets, cox_errors
from alescore.regression.formula import Component, Factor, Formula
from alescore.regression.links import FREE_DEVIATION, IDENTITY, LOG, LOGIT, Link
from alescore.regression.matrix import (
    Matrix,
    Observations,
    Tie,
    filled_formula,
    seeded_rows,
    without_aliased,
)
from alescore.regression.solving import ROUGH_TOLERANCE, Regression, solve
from alescore.regression.terms import Dummy, Line, Term, Values
from alescore.regression.variance import CoefficientErrors

_TOLERANCE = 0.01
_SEARCHED_CELLS = 15_000_000  # a larger table is searched on a sample of its rows
_LEAST_SEARCHED_ROWS = 20_000
_SKEWED = 1.0
_REMAINDER_THRESHOLD = 3.0

_BASELINE_UPDATES = 3


@dataclass(frozen=True)
class Precedent:
    """What the largest group's fit found, from which the other groups start.

    A small group cannot see a step or a bend that a large one can, and smoothing it away in only one of
    them would pass for a change.

    Attributes
    ----------
    binding : bool
        Whether it is of the same rows, as in another imputation. Then nothing more is searched for.
    """

    link: Link
    formula: Formula
    variances: dict[Component, float]
    binding: bool = False

    @classmethod
    def of(cls, fit: Regression) -> "Precedent":
        return cls(fit.link, replace(fit.formula, filler=None), dict(fit.variances))


def main_effects(spec: Specification, n_jobs: int | None) -> tuple[Matrix, list[Tie]]:
    """Return the matrix of the main effects, with missing values filled, and the ties between its parts."""
    table = spec.table
    values = {name: Values.of(table, name) for name in table.names}
    given: dict[Hashable, Floats] = {name: own.given for name, own in values.items()}
    observations = Observations(given, spec.sample.observed[0], spec.weights, spec.sample.cluster)
    nested = [p.axis.feature for p in spec.sample.placements if "nested" in p.coverage.flags]
    terms = []
    for name, own in values.items():
        if name in spec.shapes and spec.straight:
            term = Term.of_line(name, own, spec.weights)
        elif name in spec.shapes:
            term = Term.of_shape(name, own, spec.weights, spec.shapes[name])
        elif name in nested and not spec.straight:
            term = Term.of_deviations(name, own, spec.weights)
        else:
            term = Term.of_levels(name, own, spec.weights)
        terms.append(replace(term, of_clusters=observations.of_clusters(own.given)))
    formula = filled_formula(terms, observations, penalised=not spec.straight)
    matrix, ties = without_aliased(Matrix(formula, observations, n_jobs))

    # Two features may be heaped in the same rows. Neither can claim the jump, and both keep their curves.
    tied_heaps = {
        factor
        for tie in ties
        for factor, weight in tie.combination.items()
        if isinstance(factor.part, Dummy) and factor.feature in spec.shapes and abs(weight) > 0.5
    }
    if not tied_heaps:
        return matrix, ties
    terms = [
        replace(term, parts=tuple(p for p in term.parts if Factor(term.name, p) not in tied_heaps))
        for term in terms
    ]
    return without_aliased(Matrix(replace(formula, terms=tuple(terms)), observations, n_jobs))


def _is_skewed_amount(observations: Observations) -> bool:
    deviations = observations.outcome - observations.outcome.mean()
    skewed = (deviations**3).mean() > _SKEWED * deviations.std() ** 3
    return bool(skewed and observations.outcome.min() >= 0)


def _additive_fit(spec: Specification, matrix: Matrix, link: Link | None) -> Regression:
    """Return the fit of the main effects, on the outcome's own link unless one is given.

    A skewed number that is never negative gets the logarithm, unless its effects add better without.
    """
    if link is None and spec.outcome.is_class:
        link = LOGIT
    if link is None and spec.outcome.is_rate:
        link = LOG
    if link is not None or not _is_skewed_amount(matrix.observations):
        return solve(matrix, link or IDENTITY, tolerance=ROUGH_TOLERANCE)

    observations = matrix.observations
    fits = [solve(matrix, one, tolerance=ROUGH_TOLERANCE) for one in (LOG, IDENTITY)]
    # Large amounts vary more, and would otherwise decide alone.
    weights = observations.weights / fits[0].fitted.clip(min=0.1 * observations.outcome.mean())

    def generalised_cross_validation(fit: Regression) -> float:
        squares = weights @ (observations.outcome - fit.fitted) ** 2
        return float(squares / (1 - fit.degrees / len(observations)) ** 2)

    return min(fits, key=generalised_cross_validation)


def _least_variances(
    fit: Regression, precedent: Precedent | None, *, smooth: bool
) -> dict[Component, float]:
    least = {}
    if precedent is not None and not precedent.binding:
        least = {name: size for name, size in precedent.variances.items() if name[0] is not None}
    if not smooth:
        unit = 100 * fit.observations.outcome.std() if fit.link is IDENTITY else 1.0
        for term in fit.formula.terms:
            least[term.name, "roughness"] = (FREE_DEVIATION * unit) ** 2
    return least


def fit_outcome(
    spec: Specification, main: Matrix, precedent: Precedent | None, link: Link | None = None
) -> Regression:
    """Return the regression of the outcome in `main`, without the learners' remainders."""
    everyone = main.observations
    rows = seeded_rows(
        len(everyone), max(_SEARCHED_CELLS // main.formula.width, _LEAST_SEARCHED_ROWS)
    )
    searched = everyone.take(rows)

    matrix = main if searched is everyone else replace(main, observations=searched)
    fit = _additive_fit(spec, matrix, link or (precedent.link if precedent else None))
    if precedent is not None:
        fit = search.with_inherited(fit, precedent.formula)
    if precedent is None or not precedent.binding:
        fit = search.searched(fit)

    # Roughness comes last, since it would soak up half of a step before the search could find it.
    formula = replace(fit.formula, shrunk_products=search.shrunk_products(fit), rough=True)
    least = _least_variances(fit, precedent, smooth=spec.smooth)
    if searched is not everyone:
        matrix = Matrix(formula, searched, main.n_jobs)
        fit = solve(matrix, fit.link, tolerance=_TOLERANCE, start=fit, least_variances=least)
    matrix = Matrix(formula, everyone, main.n_jobs)
    return solve(matrix, fit.link, tolerance=_TOLERANCE, start=fit, least_variances=least)


def with_remainders(fit: Regression, remainders: Floats) -> Regression:
    """Return the fit with those learners' remainders that explain something which it misses.

    `remainders` is learners x rows. A learner's term is named by its position.
    """
    observations = fit.observations
    if fit.link is LOG:  # they are on the outcome's scale
        remainders = remainders / fit.fitted.clip(min=0.1 * observations.outcome.mean())
    given = dict(observations.given)
    terms = list(fit.formula.terms)
    for learner, remainder in enumerate(remainders):
        if remainder.any() and search.score_statistic(fit, remainder) > _REMAINDER_THRESHOLD:
            given[learner] = remainder
            terms.append(Term(learner, (Line(0.0, 1.0),), np.zeros(1), np.ones(1)))
    if len(given) == len(observations.given):
        return fit
    formula = replace(fit.formula, terms=tuple(terms))
    matrix = Matrix(formula, replace(observations, given=given), fit.matrix.n_jobs)
    return solve(matrix, fit.link, tolerance=_TOLERANCE, start=fit, least_variances=fit.variances)


def fit_hazards(
    spec: Specification, main: Matrix, *, precedent: Precedent | None
) -> CoefficientErrors:
    """Return Cox's regression, with its errors."""
    assert spec.sample.time is not None
    observations = main.observations
    sets = RiskSets(
        spec.sample.time, observations.outcome, observations.weights, np.zeros(len(observations))
    )
    for _ in range(_BASELINE_UPDATES):
        rates = replace(main, observations=sets.as_rates(observations))
        fit = solve(rates, LOG, tolerance=ROUGH_TOLERANCE)
        sets = replace(sets, predictor=fit.predictors[:, 0])
    if not spec.straight:
        fit = fit_outcome(spec, rates, precedent, LOG)
    return cox_errors(fit, observations, spec.sample.time, spec.plans)
