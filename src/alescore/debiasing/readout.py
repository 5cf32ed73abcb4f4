"""One feature's ALE curve as a linear function of the fit's coefficients.

Moving feature j across a bin changes the fit by the rise of its own columns, plus, for each product
z_j z_k, the rise of z_j times the row's z_k. The mean over the bin's rows thus needs only the bin's
mean of each factor. A remainder has no curve of its own, so it adds nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alescore.ale.curves import Curves
from alescore.ale.step_map import StepMap
from alescore.core.arrays import Floats, Ints
from alescore.debiasing.matrix import Block, DesignMatrix
from alescore.debiasing.regression import Regression
from alescore.debiasing.terms import Spline, Term
from alescore.grid.placing import Placement
from alescore.inference.influence import n_sampled
from alescore.inference.replication import indicators


@dataclass(frozen=True)
class Readout:
    """What turns the coefficients into one feature's curve.

    Attributes
    ----------
    position : int
        The position of the feature's term in the matrix.
    steps : StepMap, optional
        It is None where the feature has no curve in these rows.
    cell_weights : cells + 1
        The weight of the rows in each bin or level. The last cell holds the rows beyond the axis.
    cell_factors : (cells + 1) x factors
        The weighted sums of the factors in those cells.
    mass : points
        The curve's masses.
    outcome_means : outcomes
        Each outcome's mean in the rows that lie on the curve.
    """

    matrix: DesignMatrix
    position: int
    placed: Placement
    steps: StepMap | None
    cell_weights: Floats
    cell_factors: Floats
    mass: Floats
    outcome_means: Floats

    @property
    def name(self) -> str:
        return self.placed.axis.feature

    @property
    def _term(self) -> Term:
        return self.matrix.terms[self.position]

    @property
    def knots(self) -> Floats:
        """Return the spline's knots, or none for a feature with levels."""
        basis = self._term.basis
        return basis.knots if isinstance(basis, Spline) else np.empty(0)

    def _encode(self, values: Floats, given: Floats) -> tuple[Floats, Floats]:
        """Return the feature's columns at these values: among all columns, and among all factors."""
        own = self._term.encode(values, given)
        columns = np.zeros((len(values), self.matrix.width))
        columns[:, self.matrix.main_spans[self.position]] = own.main
        columns[:, self.matrix.indicator_spans[self.position]] = own.indicators
        factors = np.zeros((len(values), self.matrix.n_factors))
        factors[:, self.matrix.factor_spans[self.position]] = own.factors
        return columns, factors

    def _with_products(self, rise: tuple[Floats, Floats], partners: Floats) -> Floats:
        """Return the rise of every column, where the other factors have the means `partners`."""
        columns, factors = rise
        first, second = self.matrix.pairs
        columns = columns.copy()
        columns[:, self.matrix.products] = (
            factors[:, first] * partners[:, second] + factors[:, second] * partners[:, first]
        )
        return columns

    @cached_property
    def _step_rise(self) -> tuple[Floats, Floats]:
        """Return the rise of the feature's columns and factors over each step."""
        assert self.steps
        points = self.steps.layout.values
        columns, factors = self._encode(points, points)
        start = self.steps.start
        end = self.steps.end
        return columns[end] - columns[start], factors[end] - factors[start]

    @cached_property
    def _step_partners(self) -> Floats:
        """Return the mean of each factor over each step's rows, as steps x factors."""
        assert self.steps
        touches = self.steps.touches
        step_weights = self.cell_weights[:-1] @ touches
        return np.asarray(touches.T @ self.cell_factors[:-1] / step_weights[:, None])

    @cached_property
    def _code_rise(self) -> tuple[Floats, Floats]:
        """Return the rise of the columns and factors from having a value to having each code.

        The value's own columns do not rise on average, since a prediction takes their place.
        """
        column = self.matrix.table.column(self.name)
        codes = [one.code for one in self.placed.coverage.apart]
        given = np.array([np.nan if code is None else column.stored([code])[0] for code in codes])
        columns, factors = self._encode(np.full(len(given), np.nan), given)
        _, without_code = self._encode(np.array([np.nan]), np.array([np.inf]))
        return columns, factors - without_code

    @property
    def _mean_partners(self) -> Floats:
        """Return the mean of each factor over the rows that have a value."""
        return np.asarray(self.cell_factors.sum(axis=0) / (self.cell_weights.sum() or 1.0))

    @cached_property
    def _effect_map(self) -> Floats:
        if not self.steps:
            return np.zeros((self.placed.axis.size, self.matrix.width))
        return self.steps.accumulate.T @ self._with_products(self._step_rise, self._step_partners)

    @cached_property
    def _code_map(self) -> Floats:
        return self._with_products(self._code_rise, self._mean_partners[None])

    @cached_property
    def _spline_map(self) -> Floats:
        n_heights = max(len(self.knots) - 1, 0)
        return np.eye(n_heights, self.matrix.width, self.matrix.main_spans[self.position].start)

    @cached_property
    def linear_map(self) -> Floats:
        """Return the change in the curve for each coefficient, as changes x the matrix's columns."""
        on_masses_and_level = np.zeros((self.placed.axis.size + 1, self.matrix.width))
        return np.vstack([self._effect_map, on_masses_and_level, self._code_map, self._spline_map])

    @cached_property
    def varying(self) -> Ints:
        """Return the changes that depend on the coefficients, as the masses do not."""
        return np.flatnonzero(self.linear_map.any(axis=1))

    def curve(self, regression: Regression, outcome: int, null_space: Floats) -> Curves:
        """Return the curve. Whatever collinear columns leave open is missing."""
        coefficients = regression.coefficients[:, outcome]
        dropped = regression.cholesky.dropped

        def read(linear_map: Floats, *, before: int, tolerance: float) -> Floats:
            # Dropping a product is a choice of model, so only the columns before it can alias.
            aliased = np.abs(linear_map @ null_space[:, dropped < before]) > tolerance
            return np.where(aliased.any(axis=1), np.nan, linear_map @ coefficients)

        apart = read(self._code_map, before=self.matrix.products.start, tolerance=0.5)
        unmeasured = [not one.measured for one in self.placed.coverage.apart]
        apart[np.array(unmeasured, dtype=bool) | (not self.cell_weights.any())] = np.nan

        effect = read(self._effect_map, before=self.matrix.main_spans[-1].stop, tolerance=1e-5)
        effect += self.steps.gaps if self.steps else np.nan
        known = np.isfinite(effect)
        if known.sum() < 2 or (self.placed.axis.numeric and not known.all()):
            effect[:] = np.nan
        mass = np.where(np.isnan(effect), np.nan, self.mass)
        mass /= np.nansum(mass) or 1
        return Curves(
            effect=effect[None],
            mass=mass[None],
            centring=mass[None],
            level=np.array([[self.outcome_means[outcome] if self.steps else np.nan]]),
            spread=np.full((1, len(effect)), np.nan),
            apart=apart[None],
            spline=(self._spline_map @ coefficients)[None],
            knots=tuple(self.knots.tolist()),
        )

    def change_for(self, regression: Regression, outcome: int) -> Floats:
        """Return the curve of any fitted column as a change, with the masses held."""
        change = self.linear_map @ regression.coefficients[:, outcome]
        change[n_sampled(self.placed.axis.size) - 1] = self.outcome_means[outcome]
        return change

    def sampling_terms(
        self, block: Block, weights: Floats, product_slopes: Floats, from_level: Floats
    ) -> Floats:
        """Return the terms of each row's influence on the curve with the coefficients held, as rows x terms.

        It comes from where the row lies, and from its own local effects, which the products vary.
        """
        values = self.matrix.table.values(self.name, block.rows)
        terms = np.empty((len(values), 0))
        if self.steps:
            gradient = product_slopes @ self._step_rise[1].T
            step_means = (self._step_partners * gradient.T).sum(axis=1)
            deviations = block.factors @ gradient - step_means
            terms = self.steps.sampling_terms(
                values, weights, deviations=deviations, from_level=from_level
            )
        if not self._has_codes:
            return terms
        gradient = product_slopes @ self._code_rise[1].T
        deviations = block.factors @ gradient - self._mean_partners @ gradient
        shares = np.where(np.isnan(values), 0, weights) / (self.cell_weights.sum() or 1.0)
        return np.hstack([terms, shares[:, None] * deviations])

    @property
    def _has_codes(self) -> bool:
        return any(one.measured for one in self.placed.coverage.apart)

    @cached_property
    def influence_of_terms(self) -> Floats:
        """Return the map from `sampling_terms` to the change in the curve, as terms x changes."""
        first_code = n_sampled(self.placed.axis.size)
        width = len(self.linear_map)
        of_steps = np.empty((0, first_code))
        if self.steps:
            of_steps = self.steps.influence_of_terms(self.cell_weights[:-1], self.mass)
        of_codes = np.eye(len(self._code_map) if self._has_codes else 0, width, first_code)
        return np.vstack([np.pad(of_steps, ((0, 0), (0, width - first_code))), of_codes])


def readouts_of(
    matrix: DesignMatrix, placements: Sequence[Placement], weights: Floats, outcomes: Floats
) -> list[Readout]:
    """Return the readout of each placed feature that the matrix has, from one pass over it."""
    table = matrix.table
    readouts = []
    for placed in placements:
        if placed.axis.feature in table.names:
            layout = placed.layout(table)
            steps = StepMap.of(layout) if layout else None
            n_cells = 1 + (steps.n_cells if steps else 0)
            readout = Readout(
                matrix=matrix,
                position=table.position(placed.axis.feature),
                placed=placed,
                steps=steps,
                cell_weights=np.zeros(n_cells),
                cell_factors=np.zeros((n_cells, matrix.n_factors)),
                mass=np.zeros(placed.axis.size),
                outcome_means=np.zeros(outcomes.shape[1]),
            )
            readouts.append(readout)

    def sums_of(block: Block) -> list[tuple[Floats, Floats]]:
        """Return each readout's masses, and its cells' weighted sums of 1, the outcomes and the factors."""
        block_weights = weights[block.rows]
        amounts = np.column_stack([np.ones(len(block.rows)), outcomes[block.rows], block.factors])
        amounts *= block_weights[:, None]
        sums = []
        for readout in readouts:
            values = table.values(readout.name, block.rows)
            cells = readout.steps.cells(values) if readout.steps else np.full(len(values), -1)
            n_cells = len(readout.cell_weights)
            members = indicators(np.where(np.isnan(values), -1, cells % n_cells), n_cells)
            mass = (
                readout.steps.masses(values, block_weights) if readout.steps else 0 * readout.mass
            )
            sums.append((mass, members @ amounts))
        return sums

    first_factor = 1 + outcomes.shape[1]
    for sums in matrix.over_blocks(sums_of, with_columns=False):
        for readout, (mass, by_cell) in zip(readouts, sums, strict=True):
            readout.mass[:] += mass
            readout.cell_weights[:] += by_cell[:, 0]
            readout.outcome_means[:] += by_cell[:-1, 1:first_factor].sum(axis=0)
            readout.cell_factors[:] += by_cell[:, first_factor:]
    for readout in readouts:
        readout.outcome_means[:] /= readout.mass.sum() or 1.0
        readout.mass[:] /= readout.mass.sum() or 1.0
    return readouts
