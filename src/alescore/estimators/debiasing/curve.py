"""One feature's curve and its errors, as a linear function of mean predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alescore.ale.curves import Curves
from alescore.ale.nodes import Nodes
from alescore.ale.steps import StepMap
from alescore.base.arrays import Floats, Ints
from alescore.estimators.debiasing.levels import level_means
from alescore.estimators.debiasing.means import CELLS_OF_A_BIN, Means, MovedFeature
from alescore.estimators.debiasing.overlap import Overlaps
from alescore.estimators.debiasing.specification import Specification
from alescore.grid.placing import Placement
from alescore.inference.influence import Changes, LinearisedCurve, moved_by, root_of_products
from alescore.regression.balancing import BalanceCorrection
from alescore.regression.formula import Factor
from alescore.regression.matrix import Tie
from alescore.regression.terms import Code

_ALIASED = 1e-5
_TIED = 0.5  # an indicator's weight in a tie, at which it cannot be told from another


class CurveBuilder:
    """It adds up means, each times its row of a linear map to the curve's numbers, and their errors."""

    def __init__(
        self,
        moved: MovedFeature,
        spec: Specification,
        placed: Placement,
        nodes: Nodes,
        balance: BalanceCorrection | None,
    ) -> None:
        self._moved = moved
        self._spec = spec
        self._placed = placed
        self._nodes = nodes
        self._balance = balance
        self._axis = axis = placed.axis
        layout = placed.layout(spec.table)
        self._steps = StepMap.of(layout) if layout else None
        self._values = spec.table.values(axis.feature)
        self._in_focus = axis.feature in spec.focus

        self._zero = Curves.absent(axis.size, len(placed.coverage.apart))
        self._zero = self._zero.with_nodes(nodes, margins=self._in_focus).zeroed()
        self._at = Changes.of(self._zero)
        width = self._at.width
        self._point = np.zeros(width)
        self._gradient = np.zeros((width, moved.fit.formula.width))
        self._filling_gradient = np.zeros_like(self._gradient)
        self._totals = [np.zeros((width, plan.n_units)) for plan in spec.plans]
        self._balance_gradient: Floats | float = 0.0
        self._per_share = np.zeros(width)
        self._independent = [np.empty((0, width))]
        self._overlap = np.ones(axis.size)
        self._margins_overlap = 1.0

    def _map(self, n_means: int) -> Floats:
        return np.zeros((n_means, self._at.width))

    def _add(self, means: Means, to_curve: Floats) -> None:
        self._point += means.value @ to_curve
        self._gradient += to_curve.T @ means.gradient
        self._filling_gradient += to_curve.T @ (
            means.gradient if means.untargeted is None else means.untargeted
        )
        if means.per_share is not None:
            self._per_share += means.per_share @ to_curve
        if means.correction is not None:
            self._add_influence(means.rows, means.correction, to_curve)
        self._add_sampling(means.rows, means.sampling, to_curve)

    def _add_sampling(self, rows: Ints, influence: Floats, to_curve: Floats) -> None:
        if len(rows):
            self._add_influence(rows, influence, to_curve)
            if self._balance:
                self._balance_gradient += self._balance.gradient(rows, influence) @ to_curve

    def _add_influence(self, rows: Ints, influence: Floats, to_curve: Floats) -> None:
        touched = np.flatnonzero(to_curve.any(axis=0))
        for plan, totals in zip(self._spec.plans, self._totals, strict=True):
            totals[touched] += to_curve[:, touched].T @ plan.all_totals(rows, influence).T

    def _add_masses_and_level(self, steps: StepMap, cells: Ints, by_cell: Sequence[Ints]) -> None:
        """Add the share of the rows at each point, and their mean outcome."""
        observations = self._moved.fit.observations
        total = observations.weights @ (cells >= 0)

        def terms_of(rows: Ints) -> Floats:
            upper_shares = steps.upper_shares(self._values[rows], cells[rows])
            terms = np.array([np.ones(len(rows)), upper_shares, observations.outcome[rows]])
            return np.asarray(terms * (observations.weights[rows] / total))

        of_cells = [terms_of(rows) for rows in by_cell]
        whole, upper, outcomes = np.transpose([terms.sum(axis=1) for terms in of_cells])
        lowers, rises = steps.mass_terms
        mass = whole @ lowers + upper @ rises
        level = np.array(outcomes.sum())
        gain = 1.0
        if self._spec.outcome.is_log_odds:
            link = self._moved.fit.link
            gain = 1 / max(float(link.variance(level)), 1e-12)
        self._point[self._at.mass] = mass
        self._point[self._at.level] = level if gain == 1 else self._moved.fit.link(level)
        if (sensitivity := self._spec.sample.cutoff_sensitivity) is not None:
            shares = observations.weights * (cells >= 0) / total
            self._per_share[self._at.level] = gain * shares @ sensitivity

        for rows, terms, lower, rise in zip(by_cell, of_cells, lowers, rises, strict=True):
            terms[2] -= level * terms[0]
            to_curve = self._map(3)
            to_curve[:2, self._at.mass] = lower - mass, rise
            to_curve[2, self._at.level] = gain
            self._add_sampling(rows, terms.T, to_curve)

    def _add_bins(self, steps: StepMap, by_cell: Sequence[Ints], remainder_spread: Floats) -> None:
        """Add a number's steps, and the way that the curve takes through each bin."""
        edges = np.array(self._axis.edges)
        nodes = np.array(self._nodes.values)
        points = np.arange(len(edges))
        for end in points[1:]:
            # An empty bin borrows the rows of the one that it has joined.
            rows = by_cell[np.searchsorted(steps.layout.kept, end) - 1]
            inner = np.flatnonzero((edges[end - 1] < nodes) & (nodes < edges[end]))
            values = np.array([edges[end - 1], *nodes[inner], edges[end]])
            along = (nodes[inner] - values[0]) / (values[-1] - values[0])
            reaches = (points >= end) - float(self._axis.reference >= end)

            to_curve = self._map(len(values))
            to_curve[[0, -1], self._at.effect] = -reaches, reaches
            to_curve[[0, -1], [self._at.base.start + end, self._at.top.start + end]] = 1
            bends = self._at.bend.start + inner
            to_curve[0, bends] = along - 1
            to_curve[1 + np.arange(len(inner)), bends] = 1
            to_curve[-1, bends] = -along
            self._add(self._moved.means(rows, values, CELLS_OF_A_BIN), to_curve)

            # A remainder was made to have no curve in these very rows, so the splines carry the
            # sampling error of its local effects.
            error = remainder_spread[end] * np.linalg.norm(self._moved.shares(rows))
            if error > 0:
                self._independent.append(self._map(1))
                self._independent[-1][0, self._at.effect] = error * reaches

    def _add_level_means(
        self, levels: Floats, overlaps: Overlaps, to_curve: Floats
    ) -> tuple[Floats, float]:
        """Add the means at these levels. Return their further errors, and the share that overlaps."""
        rows, overlap = overlaps.among(levels.tolist())
        means, errors, hidden = level_means(self._moved, self._spec, levels, rows, overlap)
        self._add(means, to_curve)
        self._independent.append(hidden @ to_curve)
        return errors, overlap.share

    def _add_levels(self, steps: StepMap, overlaps: Overlaps) -> None:
        """Add the doubly robust steps between levels, and for a focus the margins."""
        layout = steps.layout
        further_errors = self._map(len(layout.kept))
        shares = np.ones(len(steps.end))
        for step, ends in enumerate(zip(steps.start, steps.end, strict=True)):
            pair = np.sort(ends)
            to_curve = self._map(2)
            to_curve[:, self._at.effect] = np.outer(
                np.where(pair == ends[1], 1, -1), steps.accumulate[step]
            )
            to_curve[:, self._at.base.start + layout.kept[ends[1]]] = pair == ends[0]
            to_curve[:, self._at.top.start + layout.kept[ends[1]]] = pair == ends[1]
            errors, shares[step] = self._add_level_means(layout.values[pair], overlaps, to_curve)
            further_errors[pair] += errors[:, None] * to_curve
            mass = self._point[self._at.mass][layout.kept[pair]]
            further_errors[pair, self._at.level.start] = errors * mass
        self._overlap[layout.kept[steps.end]] = shares

        if self._in_focus:
            to_curve = np.eye(self._at.width)[self._at.margins.start + layout.kept]
            errors, self._margins_overlap = self._add_level_means(layout.values, overlaps, to_curve)
            further_errors += errors[:, None] * to_curve
        self._independent.append(further_errors[further_errors.any(axis=1)])

    def _add_margins_of_number(self) -> None:
        values = np.array([*self._axis.edges, *self._nodes.values])
        rows = np.flatnonzero(~np.isnan(self._values))
        self._add(self._moved.means(rows, values), np.eye(self._at.width)[self._at.margins])

    def _add_codes(self, ties: Sequence[Tie]) -> None:
        """Add the effects of being missing and of special codes, where they can be told from others'."""
        name = self._axis.feature
        column = self._spec.table.column(name)
        rows = np.flatnonzero(~np.isnan(self._values))
        for number, apart in enumerate(self._placed.coverage.apart, self._at.apart.start):
            code = Code(None if apart.code is None else float(column.stored([apart.code])[0]))
            tied = any(abs(tie.combination.get(Factor(name, code), 0)) > _TIED for tie in ties)
            if apart.measured and len(rows) and code in self._moved.term.parts and not tied:
                self._add(self._moved.effect_of_code(rows, code), np.eye(1, self._at.width, number))
            else:
                self._point[number] = np.nan

    def _unknown_points(self, ties: Sequence[Tie]) -> Ints:
        """Return the points that have no rows, or that collinear columns leave open."""
        points = np.arange(self._axis.size)
        if self._steps is None:
            return points
        layout = self._steps.layout
        term = self._moved.term
        columns = term.encode(layout.values)[:, : len(term.parts)]
        rises = columns - columns[0 if self._axis.numeric else layout.reference]
        aliased = np.zeros(len(rises), dtype=bool)
        # Leaving out an indicator is a choice of model, which leaves no curve open.
        for tie in (tie for tie in ties if not isinstance(tie.barred.part, Code)):
            combination = [tie.combination.get(Factor(term.name, part), 0) for part in term.parts]
            aliased |= np.abs(rises @ combination) > _ALIASED
        if self._axis.numeric:  # rows without events say nothing of a number
            unvarying = not np.ptp(self._moved.fit.observations.outcome)
            return points if aliased.any() or unvarying else points[:0]
        known = layout.kept[~aliased]
        return np.setdiff1d(points, known) if len(known) > 1 else points

    def build(
        self, overlaps: Overlaps, ties: Sequence[Tie], remainder_spread: Floats
    ) -> LinearisedCurve:
        """Return the curve. `remainder_spread` is the remainders' local effects' deviation, by point."""
        unknown_points = self._unknown_points(ties)
        if self._steps is not None and len(unknown_points) < self._axis.size:
            cells = self._steps.cells(self._values)
            by_cell = self._steps.rows_by_cell(cells)
            self._add_masses_and_level(self._steps, cells, by_cell)
            if self._axis.numeric:
                self._add_bins(self._steps, by_cell, remainder_spread)
                if self._in_focus:
                    self._add_margins_of_number()
            else:
                del cells, by_cell  # a step between levels needs their memory
                self._add_levels(self._steps, overlaps)
        self._add_codes(ties)
        point = moved_by(self._zero, self._point[None]).without_points(unknown_points)
        return self._with_errors(replace(point, spread=np.full((1, self._axis.size), np.nan)))

    def _with_errors(self, point: Curves) -> LinearisedCurve:
        errors = self._moved.predictor.errors
        varying = np.flatnonzero(self._gradient.any(axis=1) | self._filling_gradient.any(axis=1))
        by_plan = [
            plan.combine(np.ascontiguousarray(own.T))
            for plan, own in zip(self._spec.plans, self._totals, strict=True)
        ]
        of_coefficients, in_varying = errors.of(
            self._gradient[varying], self._filling_gradient[varying]
        )
        for moves, through_coefficients in zip(by_plan, of_coefficients, strict=True):
            moves[:, varying] += through_coefficients
        for moves, of_share in zip(by_plan, errors.cutoff_moves, strict=False):
            moves -= of_share * self._per_share
        if self._balance and np.ndim(self._balance_gradient):
            undone = self._balance.undone(np.asarray(self._balance_gradient))
            for moves, own in zip(by_plan, undone, strict=True):
                moves -= own

        sampling = by_plan[0] * np.sqrt(self._spec.design.scheme.multipliers)[:, None]
        if self._spec.stands_alone and len(sampling) > self._at.width:
            sampling = root_of_products(sampling.T @ sampling)
        hidden = np.zeros((min(in_varying.shape), self._at.width))
        hidden[:, varying] = np.linalg.qr(in_varying, mode="r")
        return LinearisedCurve(
            point=point,
            errors=sampling,
            independent=np.vstack([hidden[hidden.any(axis=1)], *self._independent]),
            paired_moves=by_plan[1],
            overlap=(*self._overlap.tolist(), self._margins_overlap),
        )
