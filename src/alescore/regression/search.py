"""Finding the steps and products that a regression lacks, by their score statistics.

Each round proposes a few candidates by a quick approximate statistic, tests them exactly given the fit,
adds those that pass as free columns, and fits again.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from alescore.base.arrays import Bools, Floats, Ints
from alescore.regression.formula import Factor, Formula, Product
from alescore.regression.solving import ROUGH_TOLERANCE, Regression, solve
from alescore.regression.terms import Code, Dummy, Line, Square, Step, Term, holds

_MOST_ROUNDS = 6
_STEP_THRESHOLD = 3.0
_FINE_STEP_THRESHOLD = (
    3.5  # where there are so many places for a step that noise would often pass 3
)
_FEW_PLACES = 50
_EXACT_PLACES = 100  # between which the variance of a step's score is interpolated
_PRODUCT_THRESHOLD = 3.5
_FALSE_CORNERS = 0.05  # the chance that noise alone adds a product with a step or a square
_PROPOSED_SHARE = (
    0.7  # of its threshold, at which a candidate's rough statistic earns an exact test
)
_MOST_PROPOSED = 20
_MOST_REFINED = 4
_TRIAL_CUTS = (0.2, 0.4, 0.6, 0.8)
_LEAST_ROWS_BESIDE_A_STEP = 10
_LEAST_SHARE_BESIDE_A_STEP = 0.025
_LEAST_ROWS_IN_PRODUCTS = 20  # behind a dummy
_LEAST_CLUSTERS_TO_PAIR = 300  # for two features of whole clusters to have a product
_MOST_SHRUNK_PRODUCTS = 300
_ALIASED = 1e-6


class Candidate(NamedTuple):
    """A new part, or a product of two, with the score statistic that it must pass."""

    factors: tuple[Factor, ...]
    threshold: float


class _Cuts(NamedTuple):
    """The places at which a number could step.

    Attributes
    ----------
    order : rows
        The rows that have a value, from the lowest to the highest.
    last : places
        The position, in that order, of the last row below each place.
    values : places
        That row's value.
    """

    order: Ints
    last: Ints
    values: Floats

    @classmethod
    def of(cls, term: Term, given: Floats) -> "_Cuts":
        rows = np.flatnonzero(~holds(term.codes, given))
        order = rows[np.argsort(given[rows])]
        ordered = given[order]
        last = np.flatnonzero(ordered[:-1] < ordered[1:])
        least = max(_LEAST_ROWS_BESIDE_A_STEP, _LEAST_SHARE_BESIDE_A_STEP * len(rows))
        last = last[(last + 1 >= least) & (len(rows) - last - 1 >= least)]
        return cls(order, last, ordered[last])

    def sums_below(self, amounts: Floats) -> Floats:
        return np.asarray(np.cumsum(amounts[self.order], axis=0)[self.last])


class _Round:
    """The residuals of one fit, and the candidates that they suggest."""

    def __init__(self, fit: Regression, cuts: dict[Hashable, _Cuts]) -> None:
        self._fit = fit
        self._cuts = cuts
        self._formula = fit.formula
        self._observations = fit.observations
        weights = self._observations.weights
        self._information = fit.working_weights
        self._scores = weights * (self._observations.outcome - fit.fitted)
        # The working residuals, followed by one for each penalty.
        self.pearson = np.append(
            self._scores / np.sqrt(self._information.clip(min=1e-300)),
            np.sqrt(fit.penalty) * fit.coefficients,
        )

    def _column(self, factor: Factor) -> Floats:
        if (position := self._formula.column_of.get(factor)) is not None:
            return np.asarray(self._fit.matrix.columns[:, position])
        term = self._formula.term_of[factor.feature]
        return term.encode_part(factor.part, self._observations.given[factor.feature])

    def _step_variances(self, name: Hashable, cuts: _Cuts) -> Floats:
        """Return the variance of a step's score at each place, given only the number's own term.

        It is infinite where the term has that step already.
        """
        parts = self._formula.term_of[name].parts
        steps = [part.last_below for part in parts if isinstance(part, Step)]
        places = np.linspace(0, len(cuts.last) - 1, _EXACT_PLACES).astype(int)
        places = np.union1d(places, np.searchsorted(cuts.values[:-1], steps))

        span = self._formula.spans[name]
        own = np.ones((1 + span.stop - span.start, len(cuts.order)))
        own[1:] = self._fit.matrix.columns.T[span].take(cuts.order, axis=1)
        weighted = own * self._information[cuts.order]
        hessian = weighted @ own.T + np.diag(np.append(0, self._fit.penalty[span]))
        between = np.add.reduceat(weighted, np.append(0, cuts.last[places] + 1), axis=1)
        below = np.cumsum(between[:, :-1], axis=1)
        explained = (np.linalg.pinv(hessian, hermitian=True) @ below * below).sum(axis=0)
        variance = below[0] - explained
        variance[variance < 10 * _ALIASED * below[0]] = 0
        variance = np.interp(cuts.last, cuts.last[places], variance)
        return np.where(variance > 0, variance, np.inf)

    def steps(self) -> list[Candidate]:
        """Return each number's likeliest step. The rough statistic allows only for the number's own term."""
        candidates = []
        for name, cuts in self._cuts.items():
            scores = cuts.sums_below(self._scores)
            variances = self._fit.dispersion * self._step_variances(name, cuts)
            statistics = np.abs(scores) / np.sqrt(variances + 1e-300)
            threshold = _STEP_THRESHOLD if len(scores) <= _FEW_PLACES else _FINE_STEP_THRESHOLD
            if statistics.max() > _PROPOSED_SHARE * threshold:
                step = Step(float(cuts.values[np.argmax(statistics)]))
                candidates.append(Candidate((Factor(name, step),), threshold))
        return candidates

    @cached_property
    def _trial_factors(self) -> list[Factor]:
        """Return a square and a few steps of each number, through which an interaction may run."""
        factors = []
        for name, cuts in self._cuts.items():
            shape = self._formula.term_of[name].shape
            assert shape is not None
            places = np.searchsorted(cuts.last, np.multiply(_TRIAL_CUTS, len(cuts.order)))
            values = np.unique(cuts.values.take(places, mode="clip")).tolist()
            factors.append(Factor(name, Square(shape.line)))
            factors += [Factor(name, Step(value)) for value in values]
        return [factor for factor in factors if factor not in self._formula.column_of]

    def _best_step_beside(self, factor: Factor, partner: Factor) -> Factor:
        """Return a trial step, moved to where its product with the partner explains the most."""
        if not isinstance(factor.part, Step) or factor in self._formula.column_of:
            return factor
        cuts = self._cuts[factor.feature]
        other = self._column(partner)
        scores = self._scores * other
        information = self._information * other**2
        total = information[cuts.order].sum() + 1e-300
        share = cuts.sums_below(information) / total
        contrast = cuts.sums_below(scores) - share * scores[cuts.order].sum()
        statistics = contrast**2 / (share * (1 - share)).clip(min=1e-3)
        return Factor(factor.feature, Step(float(cuts.values[np.argmax(statistics)])))

    def products(self) -> list[Candidate]:
        """Return the likeliest products: of the parts that there are, and of new steps and squares."""
        plain = product_factors(self._fit)
        factors = plain + self._trial_factors
        if len({factor.feature for factor in factors}) < 2:
            return []
        columns = np.empty((len(factors), len(self._observations)), dtype=np.float32)
        for column, factor in zip(columns, factors, strict=True):
            column[:] = self._column(factor)
        unit = np.sqrt(self._fit.dispersion * self._information.mean()) + 1e-300
        scores = (columns * (self._scores / unit).astype(np.float32)) @ columns.T
        shares = self._information / (self._information.mean() + 1e-300)
        squares = np.square(columns, out=columns)
        squares *= np.sqrt(shares).astype(np.float32)
        statistics = np.abs(scores) / np.sqrt(squares @ squares.T + 1e-6)
        allowed = allowed_pairs(self._fit, factors)
        statistics *= allowed

        candidates = []
        among_plain = statistics[: len(plain), : len(plain)]
        for first, second in _largest(among_plain, _MOST_PROPOSED):
            if among_plain[first, second] > _PROPOSED_SHARE * _PRODUCT_THRESHOLD:
                candidates.append(Candidate((plain[first], plain[second]), _PRODUCT_THRESHOLD))
        among_plain[:] = 0

        # Moving the steps makes each pair worth about four tests.
        threshold = float(-ndtri(_FALSE_CORNERS / 8 / max(allowed.sum(), 1)))
        for first, second in _largest(statistics, _MOST_REFINED):
            if statistics[first, second] > 0.5 * threshold:
                a, b = factors[first], factors[second]
                for _ in range(2):
                    a = self._best_step_beside(a, b)
                    b = self._best_step_beside(b, a)
                candidates.append(Candidate((a, b), threshold))
        return candidates

    def unexplained(self, columns: Floats) -> Floats:
        """Return what the fit's columns leave of these, as working rows, with a row for each penalty."""
        fit = self._fit
        slopes = fit.cholesky.solve(fit.matrix.sums(self._information[:, None] * columns))
        left = np.sqrt(self._information)[:, None] * (columns - fit.matrix.times(slopes))
        return np.vstack([left, np.sqrt(fit.penalty)[:, None] * slopes])

    def statistic(self, column: Floats, residuals: Floats) -> float:
        """Return the score statistic of an unexplained column. Its variance is the model's or the sandwich's,
        whichever is larger, so that neither a few rows nor a few clusters can pass it.
        """
        n_rows = len(self._observations)
        dispersion = self._fit.dispersion
        by_unit = np.bincount(self._observations.unit, column[:n_rows] * residuals[:n_rows])
        sandwich = by_unit @ by_unit + dispersion * column[n_rows:] @ column[n_rows:]
        return float(abs(column @ residuals) / np.sqrt(max(dispersion * column @ column, sandwich)))

    def passing(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Return the candidates that pass their thresholds, each given the fit and the stronger ones."""
        candidates = list(dict.fromkeys(candidates))
        # A product is tested given its factors, which enter with it.
        needed: dict[Candidate, list[tuple[Factor, ...]]] = {}
        for candidate in candidates:
            new = [(one,) for one in candidate.factors if one not in self._formula.column_of]
            needed[candidate] = list(dict.fromkeys([*new, candidate.factors]))
        keys = list(dict.fromkeys(key for own in needed.values() for key in own))
        if not keys:
            return []
        columns = np.array([np.prod([self._column(one) for one in key], axis=0) for key in keys]).T
        least_squares = dict(zip(keys, _ALIASED * self._information @ columns**2, strict=True))
        unexplained = dict(zip(keys, self.unexplained(columns).T.copy(), strict=True))
        entered: dict[tuple[Factor, ...], Floats] = {}  # orthonormal

        def trial(candidate: Candidate) -> tuple[float, dict[tuple[Factor, ...], Floats]]:
            """Return by how much a candidate passes, and the columns that would enter with it."""
            basis = dict(entered)
            left = self.pearson
            for key in needed[candidate]:
                if key in entered and key != candidate.factors:
                    continue
                column = unexplained[key]
                for other in basis.values():
                    column = column - other * (other @ column)
                if column @ column <= least_squares[key]:
                    return -np.inf, {}
                basis[key] = column / np.linalg.norm(column)
            for key, other in basis.items():
                if key != candidate.factors:
                    left = left - other * (other @ left)
            return self.statistic(basis[candidate.factors], left) - candidate.threshold, basis

        margins = {candidate: trial(candidate)[0] for candidate in candidates}
        passed = []
        for candidate in sorted(candidates, key=lambda one: -margins[one]):
            margin, basis = trial(candidate) if margins[candidate] >= 0 else (-1.0, {})
            if margin >= 0:
                entered = basis
                passed.append(candidate)
        return passed

    def additions(self) -> list[Candidate]:
        return self.passing(self.steps() + self.products())


def _largest(values: Floats, count: int) -> list[tuple[int, int]]:
    """Return the positions of a matrix's largest entries."""
    flat = values.ravel()
    contenders = np.flatnonzero(flat >= np.sort(flat)[-count:][0])
    order = contenders[np.argsort(-flat[contenders], kind="stable")[:count]]
    return [divmod(position, values.shape[1]) for position in order.tolist()]


def product_factors(fit: Regression) -> list[Factor]:
    """Return the parts that may enter products: all but the dummies of a few rows."""
    factors = []
    for factor in fit.formula.column_of:
        if isinstance(factor.part, Dummy | Code):
            n_rows = factor.part(fit.observations.given[factor.feature]).sum()
            if n_rows < _LEAST_ROWS_IN_PRODUCTS:
                continue
        factors.append(factor)
    return factors


def allowed_pairs(fit: Regression, factors: Sequence[Factor]) -> Bools:
    """Tell which pairs of factors may have a product that they lack. Each pair is marked once."""
    formula = fit.formula
    observations = fit.observations
    position = {name: number for number, name in enumerate(formula.term_of)}
    owner = np.array([position[factor.feature] for factor in factors], dtype=int)
    allowed = owner[:, None] != owner
    if observations.unit.max() + 1 < _LEAST_CLUSTERS_TO_PAIR:
        whole = np.array([term.of_clusters for term in formula.terms])[owner]
        allowed &= ~np.outer(whole, whole)

    # An indicator's product with a value that its rows mostly lack would give the predicted values a
    # slope of their own. They are functions of the other features, whose effects it would then hide.
    if formula.from_predictors:
        lacking = [holds(term.unknown, observations.given[term.name]) for term in formula.terms]
        counts = np.array(lacking, dtype=np.float32)
        counts = counts @ counts.T
        together = (2 * counts > np.diag(counts))[np.ix_(owner, owner)]
        indicator = np.array([isinstance(factor.part, Code) for factor in factors], dtype=bool)
        together &= np.outer(~indicator, indicator)
        allowed &= ~(together | together.T)

    number = {factor: number for number, factor in enumerate(factors)}
    for first, second in formula.products:
        if first in number and second in number:
            allowed[number[first], number[second]] = allowed[number[second], number[first]] = False
    return np.asarray(np.triu(allowed))


def _refitted(fit: Regression, additions: Sequence[Candidate]) -> Regression:
    formula = fit.formula.with_factors(candidate.factors for candidate in additions)
    matrix = replace(fit.matrix, formula=formula)
    return solve(matrix, fit.link, tolerance=ROUGH_TOLERANCE, start=fit)


def score_statistic(fit: Regression, column: Floats) -> float:
    """Return the score statistic of a further column, given the fit."""
    residuals = _Round(fit, {})
    return residuals.statistic(residuals.unexplained(column[:, None])[:, 0], residuals.pearson)


def with_inherited(fit: Regression, earlier: Formula) -> Regression:
    """Return the fit with the steps and free products of another group's, wherever these rows allow."""
    terms = fit.formula.term_of

    def possible(factor: Factor) -> bool:
        added = isinstance(factor.part, Step | Square) and factor.feature in terms
        return factor in fit.formula.column_of or (added and bool(terms[factor.feature].bends))

    parts = [(factor,) for factor in earlier.column_of if factor not in fit.formula.column_of]
    offered = [factors for factors in (*parts, *earlier.products) if all(map(possible, factors))]
    additions = _Round(fit, {}).passing(Candidate(factors, 0.0) for factors in offered)
    return _refitted(fit, additions) if additions else fit


def _cuts_of(fit: Regression) -> dict[Hashable, _Cuts]:
    flexible = [term for term in fit.formula.terms if term.bends]
    cuts = {term.name: _Cuts.of(term, fit.observations.given[term.name]) for term in flexible}
    return {name: own for name, own in cuts.items() if len(own.last)}


def searched(fit: Regression) -> Regression:
    """Return the fit with the steps and free products that its residuals call for."""
    cuts = _cuts_of(fit)
    for _ in range(_MOST_ROUNDS):
        if not (additions := _Round(fit, cuts).additions()):
            break
        fit = _refitted(fit, additions)
    return fit


def is_worth_searching(fit: Regression, on_sample: Regression) -> bool:
    """Tell whether a sample of the fit's rows calls for a step or a product that all of them confirm."""
    suspects = _Round(on_sample, _cuts_of(on_sample)).additions()
    return bool(_Round(fit, {}).passing(suspects))


def shrunk_products(fit: Regression) -> tuple[Product, ...]:
    """Return the other products of lines and dummies, which are to share one penalty.

    If they are too many, those of the strongest main effects are kept. Choosing them by their own
    statistics would make noise pass for a large variance.
    """
    factors = [one for one in product_factors(fit) if isinstance(one.part, Line | Dummy | Code)]
    positions = [fit.formula.column_of[factor] for factor in factors]
    sizes = np.abs(fit.coefficients[positions]) * fit.matrix.columns[:, positions].std(axis=0)
    first, second = np.nonzero(allowed_pairs(fit, factors))
    order = np.argsort(-sizes[first] * sizes[second], kind="stable")[:_MOST_SHRUNK_PRODUCTS]
    return tuple((factors[first[pair]], factors[second[pair]]) for pair in np.sort(order))
