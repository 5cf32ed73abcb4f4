"""A regression's columns, and the prior of their coefficients."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from alescore.base.arrays import Bools, Floats, Ints, chunks
from alescore.regression.filling import Filling
from alescore.regression.terms import Line, Part, Square, Term, holds

Given = Mapping[Hashable, Floats]  # each feature's values in some rows, with its codes

_FILLING_BENDS = 2
_PRODUCTS_AT_A_TIME = 25
_LEAST_DUMMY_DEVIATION = 0.3  # or a rare level's products would escape their penalty

# The degrees of freedom that each kind of penalty must leave, so that no term is declared straight.
# It is never over a third of its columns.
_KEPT_DEGREES = {"bends": 1.0, "roughness": 0.1, "as given": 0.05, "parts": 0.1, "products": 1.0}


class Factor(NamedTuple):
    """One part of one feature."""

    feature: Hashable
    part: Part


Product = tuple[Factor, Factor]
Component = tuple[
    Hashable, str
]  # one variance of the prior: a feature, and the kind of its penalty


def spans(widths: Iterable[int], start: int = 0) -> list[slice]:
    return [slice(a, b) for a, b in pairwise(start + np.cumsum([0, *widths]))]


@dataclass(frozen=True, eq=False)
class Filler:
    """It predicts the columns of a feature's unknown values from the features that the row has.

    Attributes
    ----------
    terms : dict
        The coarse terms that predict one another.
    weights : rows
        The weights with which `filling` was fitted. They are 0 for the rows that it did not use.
    """

    terms: Mapping[Hashable, Term]
    filling: Filling
    weights: Floats

    @classmethod
    def of(cls, terms: Sequence[Term], given: Given, weights: Floats) -> "Filler | None":
        """Return the filler for these rows, or None if they lack nothing. Rows of weight 0 are not used."""
        coarse = {term.name: term.coarse(_FILLING_BENDS) for term in terms if term.of_value.any()}
        if not any(holds(term.unknown, given[name]).any() for name, term in coarse.items()):
            return None
        rows = np.flatnonzero(weights)
        predictors = _predictors(coarse, {name: given[name][rows] for name in coarse})
        return cls(coarse, Filling.fit(predictors, weights[rows]), weights)

    @cached_property
    def spans(self) -> dict[Hashable, slice]:
        """Return each feature's positions among the predictors."""
        widths = (int(term.of_value.sum()) for term in self.terms.values())
        return dict(zip(self.terms, spans(widths), strict=True))

    def completed(self, given: Given) -> Floats:
        """Return the rows' predictors, with a prediction in place of each unknown one."""
        return self.filling.complete(_predictors(self.terms, given))

    def to_columns(self, term: Term) -> Floats:
        """Return the map from a feature's predictors to the columns of its term."""
        coarse = self.terms[term.name]
        root = np.sqrt(term.shares)[:, None]
        predictors = coarse.encode(term.typical)[:, coarse.of_value]
        projection = np.linalg.pinv(predictors * root, rcond=1e-9)
        return np.asarray(projection @ (term.encode(term.typical) * root))


def _predictors(terms: Mapping[Hashable, Term], given: Given) -> Floats:
    """Return the terms' columns, which are NaN where unknown. A question that did not apply keeps 0."""
    blocks = []
    for name, term in terms.items():
        columns = term.encode(given[name])[:, term.of_value]
        columns[holds(term.unknown, given[name])] = np.nan
        blocks.append(columns)
    return np.hstack(blocks)


class Prior(NamedTuple):
    """The coefficients' prior variances, as sums of a few components.

    Attributes
    ----------
    loadings : components x columns
        A column's variance is the sum of these times the components. A free column has none.
    kept_degrees : components
        The degrees of freedom that each component must leave.
    """

    components: list[Component]
    loadings: Floats
    kept_degrees: Floats


@dataclass(frozen=True, eq=False)
class Formula:
    """The columns: a constant, each term's own, the free products, and the products that share a penalty.

    Both factors of a product are columns too.

    Attributes
    ----------
    barred : set of Factor
        The parts that others determine, whose coefficients are held at 0.
    penalised : bool
        Whether there is a prior at all. Without one this is an ordinary regression.
    rough : bool
        Whether the curves have their second prior, which lets them jump.
    """

    terms: tuple[Term, ...]
    products: tuple[Product, ...] = ()
    shrunk_products: tuple[Product, ...] = ()
    filler: Filler | None = None
    barred: frozenset[Factor] = frozenset()
    penalised: bool = True
    rough: bool = False

    @cached_property
    def term_of(self) -> dict[Hashable, Term]:
        return {term.name: term for term in self.terms}

    @cached_property
    def spans(self) -> dict[Hashable, slice]:
        """Return each term's columns."""
        widths = (term.width for term in self.terms)
        return dict(zip(self.term_of, spans(widths, start=1), strict=True))

    @cached_property
    def first_product(self) -> int:
        return 1 + sum(term.width for term in self.terms)

    @property
    def width(self) -> int:
        return self.first_product + len(self.products) + len(self.shrunk_products)

    @cached_property
    def column_of(self) -> dict[Factor, int]:
        """Return the column of each part."""
        return {
            Factor(term.name, part): self.spans[term.name].start + position
            for term in self.terms
            for position, part in enumerate(term.parts)
        }

    @cached_property
    def keys(self) -> list[Hashable]:
        """Return a name for each column, by which a larger formula can start from this one's fit."""
        keys: list[Hashable] = ["constant"]
        for term in self.terms:
            keys += [Factor(term.name, part) for part in term.parts]
            keys += [(term.name, number) for number in range(term.width - len(term.parts))]
        return [*keys, *self.products, *self.shrunk_products]

    @cached_property
    def pairs(self) -> Ints:
        """Return the columns of each product's factors, as products x 2."""
        products = (*self.products, *self.shrunk_products)
        columns = [(self.column_of[first], self.column_of[second]) for first, second in products]
        return np.array(columns, dtype=int).reshape(-1, 2)

    @cached_property
    def kept(self) -> Bools:
        """Tell which columns have a coefficient."""
        kept = np.ones(self.width, dtype=bool)
        kept[[self.column_of[factor] for factor in self.barred]] = False
        return kept

    @cached_property
    def of_clusters(self) -> Bools:
        """Tell which columns vary only between clusters."""
        whole = np.zeros(self.width, dtype=bool)
        for term in self.terms:
            whole[self.spans[term.name]] = term.of_clusters
        whole[self.first_product :] = whole[self.pairs].all(axis=1)
        return whole

    def with_factors(self, additions: Iterable[Sequence[Factor]]) -> "Formula":
        """Return the formula with these parts, each given alone, and products, each given as a pair."""
        terms = dict(self.term_of)
        products = list(self.products)
        for factors in additions:
            for feature, part in factors:
                terms[feature] = terms[feature].with_parts([part])
            if len(factors) == 2:
                products.append((factors[0], factors[1]))
        return replace(self, terms=tuple(terms.values()), products=tuple(products))

    @cached_property
    def from_predictors(self) -> dict[Hashable, Floats]:
        """Return, for each term that is filled, the map from its predictors to its columns."""
        if self.filler is None:
            return {}
        filled = [term for term in self.terms if term.unknown and term.name in self.filler.terms]
        return {term.name: self.filler.to_columns(term) for term in filled}

    @cached_property
    def parts_only(self) -> "Formula":
        """Return the formula of the constant and the parts, whose columns are quick to build."""
        terms = tuple(replace(term, shape=None) for term in self.terms)
        return Formula(terms, filler=self.filler, penalised=False)

    def collapsed(self, coefficients: Floats) -> tuple["Formula", Floats]:
        """Return a formula and coefficients with the same predictions, in which a spline is one column."""
        terms = []
        pieces = [coefficients[:1]]
        for term in self.terms:
            own = coefficients[self.spans[term.name]]
            if term.shape and term.bends:
                bends = term.bend_columns
                shape = replace(term.shape, bends=term.bends.combined(own[bends]))
                term = replace(term, shape=shape)
                own = np.concatenate([own[: bends.start], [1.0], own[bends.stop :]])
            terms.append(term)
            pieces.append(own)
        pieces.append(coefficients[self.first_product :])
        return replace(self, terms=tuple(terms)), np.concatenate(pieces)

    def columns(
        self, given: Given, dtype: type = float, encoded: Callable[[Term], Floats] | None = None
    ) -> Floats:
        """Return the matrix X of these rows. `encoded` gives each term's columns, if they are at hand."""
        n_rows = len(next(iter(given.values())))
        columns: Floats = np.empty((n_rows, self.width), dtype, order="F")
        columns[:, 0] = 1
        for term in self.terms:
            if encoded:
                columns[:, self.spans[term.name]] = encoded(term)
            else:
                term.encode(given[term.name], out=columns[:, self.spans[term.name]])
        if self.filler is not None:
            predictors = self.filler.completed(given)
            for name, to_columns in self.from_predictors.items():
                gaps = np.flatnonzero(holds(self.term_of[name].unknown, given[name]))
                predicted = predictors[gaps, self.filler.spans[name]] @ to_columns
                columns[gaps, self.spans[name]] += predicted
        products = columns.T[self.first_product :]
        for some in chunks(len(products), _PRODUCTS_AT_A_TIME):
            first, second = self.pairs[some].T
            np.multiply(columns.T[first], columns.T[second], out=products[some])
        return columns

    def _deviation(self, factor: Factor) -> float:
        if isinstance(factor.part, Line | Square):
            return 1.0
        term = self.term_of[factor.feature]
        share = term.shares @ factor.part(term.typical)
        return max(float(np.sqrt(abs(share * (1 - share)))), _LEAST_DUMMY_DEVIATION)

    @cached_property
    def prior(self) -> Prior:
        """Return the prior. Each term has its own variances, and the shrunk products have one."""
        entries: dict[Component, tuple[Ints, Floats | float]] = {}
        for term in self.terms:
            columns = np.arange(self.width)[self.spans[term.name]]
            if term.shrunk and term.parts:
                entries[term.name, "parts"] = columns[: len(term.parts)], 1.0
            if term.bends:
                bends = columns[term.bend_columns]
                entries[term.name, "bends"] = bends, 1.0
                if self.rough:
                    entries[term.name, "roughness"] = bends, term.bends.roughness
            if term.as_given:
                entries[term.name, "as given"] = columns[-1:], 1.0
        if self.shrunk_products:
            factors = {factor for product in self.shrunk_products for factor in product}
            deviation = {factor: self._deviation(factor) for factor in factors}
            scales = np.array([deviation[a] * deviation[b] for a, b in self.shrunk_products])
            entries[None, "products"] = np.arange(self.width)[-len(scales) :], 1 / scales**2

        loadings = np.zeros((len(entries), self.width))
        kept_degrees = np.zeros(len(entries))
        for row, ((_, kind), (penalised, loading)) in enumerate(entries.items()):
            loadings[row, penalised] = loading
            kept_degrees[row] = min(_KEPT_DEGREES[kind], len(penalised) / 3)
        return Prior(list(entries), loadings, kept_degrees)
