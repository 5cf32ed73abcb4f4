"""Propensity scores, and the rows among which several levels all occur."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from alescore.base.arrays import Bools, Floats, Ints
from alescore.regression import search
from alescore.regression.formula import Formula
from alescore.regression.links import LOGIT
from alescore.regression.matrix import Matrix, Observations, Tie, seeded_rows
from alescore.regression.solving import ROUGH_TOLERANCE, Regression, solve

_N_BENDS = 3
_TIED = 0.5
_TOLERANCE = 10.0  # of the fit on all the rows, whose penalties are settled already
_MOST_ROWS_AT_A_LEVEL = 10_000  # in a propensity's fit
# The search for its steps and products tries a sample first, and takes all the rows only if they confirm one.
_SEARCHED_ROWS_AT_A_LEVEL = 2_000
_LEAST_ROWS = 20  # or clusters, at a level, for it to have a propensity at all
# A level occurs in a row if its chance there is over this share of its average chance. For two levels of
# equal size, that is a chance from 0.02 to 0.98.
_LEAST_RELATIVE_CHANCE = 0.04
_NEGLIGIBLE = 0.1  # of the rows
_BOUNDARY_WIDTH = 0.5  # in log-odds


def propensity_terms(outcome: Formula) -> Formula:
    """Return the terms that predict a feature: the outcome's, made coarser and all shrunk.

    Missing values are not filled, since their predictions would give the feature away. So would a nested
    term. An ordinary regression claims its effect for all the rows, so it has no propensity.
    """
    terms = [
        replace(term.coarse(_N_BENDS), shrunk=True)
        for term in outcome.terms
        if outcome.penalised and term.width and not term.shrunk
    ]
    return Formula(tuple(terms), outcome.products)


def _without_feature(shared: Formula, name: str, ties: Sequence[Tie]) -> Formula:
    """Return the terms without a feature, and without those that are tied to it and so give it away.

    One such is a question that is asked at only one of its levels.
    """
    left_out: set[Hashable] = {name}
    for tie in ties:
        tied = {factor.feature for factor, weight in tie.combination.items() if abs(weight) > _TIED}
        left_out |= tied if name in tied else set()
    terms = [term for term in shared.terms if term.name not in left_out]
    kept = {term.name for term in terms}
    products = [pair for pair in shared.products if {pair[0].feature, pair[1].feature} <= kept]
    return Formula(tuple(terms), tuple(products))


def _from_each_side(observations: Observations, most: int) -> tuple[Ints, Observations]:
    """Return at most so many rows at the level, and as many off it, weighted to stand for them all."""
    if len(observations) <= 2 * most:
        return np.arange(len(observations)), observations
    weights = observations.weights.copy()
    drawn = []
    for side in (np.flatnonzero(observations.outcome), np.flatnonzero(observations.outcome == 0)):
        drawn.append(side[seeded_rows(len(side), most)])
        weights[side] *= len(side) / len(drawn[-1])
    rows = np.sort(np.concatenate(drawn))
    return rows, replace(observations, weights=weights).take(rows)


@dataclass(frozen=True)
class Propensity:
    """The log-odds of one level in some rows. `fit` was made on the rows at the positions `fitted_on`."""

    log_odds: Floats
    fit: Regression
    fitted_on: Ints

    @classmethod
    def of(cls, everyone: Matrix, at_level: Bools) -> "Propensity":
        formula = everyone.formula
        observations = replace(everyone.observations, outcome=at_level.astype(float))
        rows, searched = _from_each_side(observations, _SEARCHED_ROWS_AT_A_LEVEL)
        fit = solve(Matrix(formula, searched), LOGIT, tolerance=ROUGH_TOLERANCE)
        if len(rows) == len(observations):
            fit = search.searched(fit)
        else:
            on_sample = fit
            rows, fitted = _from_each_side(observations, _MOST_ROWS_AT_A_LEVEL)
            fit = solve(Matrix(formula, fitted), LOGIT, tolerance=_TOLERANCE, start=on_sample)
            if search.is_worth_searching(fit, on_sample):
                fit = search.searched(fit)
        if len(rows) == len(observations):
            return cls(fit.predictors[:, 0], fit, rows)
        return cls(everyone.for_one_pass(fit.formula).times(fit.coefficients), fit, rows)

    def influence(self, slopes: Floats, weights: Floats) -> Floats:
        """Return each row's influence, through this fit, on sums with these slopes in the rows' log-odds."""
        fit = self.fit
        stands_for = (fit.observations.weights / weights[self.fitted_on])[:, None]
        gradient = fit.matrix.sums(slopes[self.fitted_on] * stands_for)
        scores = fit.observations.weights * (fit.observations.outcome - fit.fitted)
        influence = np.zeros_like(slopes)
        influence[self.fitted_on] = scores[:, None] * fit.matrix.times(fit.cholesky.solve(gradient))
        return influence


@dataclass(frozen=True)
class Overlap:
    """Where some levels all occur, among the rows that are at one of them.

    Attributes
    ----------
    chances : rows x levels
        Each level's chance, held above the least that counts as occurring.
    inside : rows
        The rows over which the levels are compared.
    share : float
        Their share of the weight, which is 1 unless over a tenth must leave. It is 0 where almost none
        would be left. All then stay, and the comparison is the regression's own extrapolation.
    boundaries : tuple
        Where rows leave, each propensity with the log-odds at which they do: below, and above.
    """

    chances: Floats
    inside: Bools
    share: float
    boundaries: tuple[tuple[Propensity, float, float], ...] = ()

    @classmethod
    def of(cls, matrix: Matrix, at_levels: Bools, *, of_clusters: bool) -> "Overlap":
        """Return the overlap of the levels that `at_levels` marks, as rows x levels."""
        observations = matrix.observations
        weights = observations.weights
        average = weights @ at_levels / weights.sum()
        everywhere = cls(
            np.broadcast_to(average, at_levels.shape), np.ones(len(weights), dtype=bool), 1.0
        )
        unit = observations.unit if of_clusters else np.arange(len(weights))

        def are_enough(rows: Bools) -> Bools:
            n_units = [np.count_nonzero(np.bincount(unit[rows & at])) for at in at_levels.T]
            return np.array(n_units) >= _LEAST_ROWS

        modelled = are_enough(everywhere.inside)
        if modelled.sum() < 2 or not matrix.formula.terms:
            return everywhere
        least = _LEAST_RELATIVE_CHANCE * average
        chances = everywhere.chances.copy(order="F")  # NumPy is slow over short rows
        boundaries = []
        if len(average) == 2:
            propensity = Propensity.of(matrix, at_levels[:, 1])
            chances = expit(np.outer([-1, 1], propensity.log_odds)).T
            boundaries.append((propensity, logit(least[1]), -logit(least[0])))
        else:
            for level in np.flatnonzero(modelled):
                propensity = Propensity.of(matrix, at_levels[:, level])
                chances[:, level] = expit(propensity.log_odds)
                boundaries.append((propensity, logit(least[level]), np.inf))

        inside = np.asarray((chances >= least).all(axis=1))
        share = float(np.average(inside, weights=weights))
        if share >= 1 - _NEGLIGIBLE:
            return replace(everywhere, chances=np.maximum(chances, least))
        if share < _NEGLIGIBLE or not are_enough(inside)[modelled].all():
            return replace(everywhere, share=0.0)
        return cls(np.maximum(chances, least), inside, share, tuple(boundaries))

    def boundary_influence(self, deviations: Floats, weights: Floats) -> Floats:
        """Return each row's influence on some means through the choice of the rows that are inside.

        `deviations` is rows x means: how far a row lies from each mean, times its share of the weight.
        """
        influence = np.zeros_like(deviations)
        for propensity, low, high in self.boundaries:
            entering = _density(propensity.log_odds, low) - _density(propensity.log_odds, high)
            influence += propensity.influence(entering[:, None] * deviations, weights)
        return influence


def _density(log_odds: Floats, boundary: float) -> Floats:
    """Return a kernel's weight for how near each row lies to a boundary."""
    distance = np.abs(log_odds - boundary) / (2 * _BOUNDARY_WIDTH)
    return np.asarray((1 - distance).clip(min=0) / (2 * _BOUNDARY_WIDTH))


# By feature and levels: the rows at any of those levels, and their overlap.
KnownOverlaps = dict[tuple[str, tuple[float, ...]], tuple[Ints, Overlap]]


class Overlaps:
    """The overlap of one feature's levels. It owes nothing to the outcome, so it is found only once.

    `terms` are those of `propensity_terms`, and `known` holds what has been found in these rows.
    """

    def __init__(
        self,
        fit: Regression,
        terms: Formula,
        name: str,
        ties: Sequence[Tie],
        *,
        known: KnownOverlaps,
        n_jobs: int | None,
    ) -> None:
        self._name = name
        self._observations = fit.observations
        self._formula = _without_feature(terms, name, ties)
        self._given = fit.observations.given[name]
        self._of_clusters = fit.formula.term_of[name].of_clusters
        self._known = known
        self._n_jobs = n_jobs

    def among(self, levels: Sequence[float]) -> tuple[Ints, Overlap]:
        """Return the rows at any of these levels, and where the levels all occur."""
        if (key := (self._name, tuple(levels))) not in self._known:
            rows = np.flatnonzero(np.isin(self._given, levels))
            overlap = Overlap.of(
                Matrix(self._formula, self._observations.take(rows), self._n_jobs),
                (self._given[rows] == np.array(levels)[:, None]).T,
                of_clusters=self._of_clusters,
            )
            self._known[key] = rows, overlap
        return self._known[key]
