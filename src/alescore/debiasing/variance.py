"""Each row's influence on the debiased curves, summed into the design's replicates.

A curve is g = L b, where b holds the coefficients and L is the readout's linear map. Row i moves it

- through the coefficients, by L (X'WX)^-1 x_i w_i e_i, with e_i a leave-out (HC3 or CR3) residual;
- through L itself, by its own local effects and by where it lies among the masses;
- through the predictions that fill other rows' missing values; and
- with `top_fraction`, through the cut-off.

A plan turns these into the change that each replicate would bring about, which is how clusters,
strata and replicate weights enter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alescore.core.arrays import Floats
from alescore.debiasing.balancing import BalanceCorrection
from alescore.debiasing.matrix import Block
from alescore.debiasing.readout import Readout
from alescore.debiasing.regression import Regression
from alescore.debiasing.sample import RegressionSample
from alescore.inference.least_squares import leave_out_residuals


@dataclass(frozen=True)
class ReplicateMoves:
    """The changes of every feature's curve, side by side in the order of the readouts.

    Attributes
    ----------
    design, paired : outcomes x replicates x changes
        What each replicate of the sample's two plans would do.
    residuals : rows x outcomes
        The fit's ordinary residuals.
    """

    design: Floats
    paired: Floats
    residuals: Floats


def _filling_exposures(
    regression: Regression, weights: Floats, linear_map: Floats
) -> dict[int, Floats]:
    """Return, for each incomplete term, how the curves depend on its prediction equation."""
    matrix = regression.matrix
    if matrix.filling is None:
        return {}
    shape = (1 + len(matrix.filling.mean), matrix.width)
    on_score = {position: np.zeros(shape) for position in matrix.incomplete}
    for block in matrix.blocks():
        for position, unknown in matrix.incomplete.items():
            gaps = np.flatnonzero(unknown[block.rows])
            score_rows = block.columns[gaps] * weights[block.rows[gaps], None]
            on_score[position] += matrix.filling.exposure(block.predictors[gaps], score_rows)
    score_to_curves = regression.factor.solve(linear_map.T)
    return {position: exposure @ score_to_curves for position, exposure in on_score.items()}


def _filling_influence(
    regression: Regression, block: Block, outcome: int, exposures: dict[int, Floats]
) -> Floats | float:
    """Return the block's influence through the predictions of other rows' missing values."""
    matrix = regression.matrix
    if matrix.filling is None or matrix.filling_weights is None:
        return 0.0
    influence: Floats | float = 0.0
    for position, exposure in exposures.items():
        to_main, _ = matrix.terms[position].from_predictors
        span = matrix.predictor_spans[position]
        known = ~matrix.incomplete[position][block.rows]
        influence += matrix.filling.influence(
            block.predictors,
            matrix.filling_weights[block.rows] * known,
            own=np.arange(span.start, span.stop),
            slopes=to_main @ regression.coefficients[matrix.main_spans[position], outcome],
            exposure=exposure,
        )
    return influence


def replicate_moves(
    sample: RegressionSample, regression: Regression, readouts: Sequence[Readout]
) -> ReplicateMoves:
    """Return what each replicate would do to every curve, from one pass over the matrix."""
    n_outcomes = sample.outcomes.shape[1]
    plans = [sample.design, sample.paired]
    linear_map = np.vstack([readout.linear_map for readout in readouts])
    varying = linear_map.any(axis=1)  # the masses do not depend on the coefficients
    directions = regression.factor.whiten(linear_map[varying]).T
    exposures = _filling_exposures(regression, sample.weights, linear_map[varying])
    product_slopes = [regression.product_slopes(outcome) for outcome in range(n_outcomes)]
    top_share = np.average(sample.outcomes[:, 0], weights=sample.weights)
    corrections = []
    if sample.balancing:
        corrections = [
            BalanceCorrection(sample.balancing, plans, len(linear_map)) for _ in range(n_outcomes)
        ]

    moves = [np.zeros((n_outcomes, len(plan.scheme), len(linear_map))) for plan in plans]
    residuals = np.empty_like(sample.outcomes)
    for block in regression.matrix.blocks():
        rows = block.rows
        weights = sample.weights[rows]
        root = np.sqrt(weights)[:, None]
        fitted = block.columns @ regression.coefficients[:, :n_outcomes]
        residuals[rows] = sample.outcomes[rows] - fitted
        whitened = regression.factor.whiten(block.columns) * root
        cluster = None if sample.cluster is None else sample.cluster[rows]
        left_out = leave_out_residuals(whitened, residuals[rows] * root, cluster)
        per_residual = whitened @ directions

        for outcome in range(n_outcomes):
            slopes = product_slopes[outcome]
            influence = np.hstack(
                [
                    readout.sampling_influence(
                        block,
                        weights,
                        slopes,
                        outcome=outcome,
                        observed=sample.outcomes[rows, outcome],
                    )
                    for readout in readouts
                ]
            )
            if corrections:
                corrections[outcome].add(rows, influence)
            through_filling = _filling_influence(regression, block, outcome, exposures)
            influence[:, varying] += per_residual * left_out[:, [outcome]] + through_filling
            if sample.cutoff_sensitivity is not None:
                # A row above the cut-off raises it. The last outcome fitted is the sensitivity.
                on_share = weights * (sample.outcomes[rows, 0] - top_share) / sample.weights.sum()
                per_share = np.concatenate(
                    [readout.change_for(regression, -1) for readout in readouts]
                )
                influence -= np.outer(on_share, per_share)
            for total, plan in zip(moves, plans, strict=True):
                total[outcome] += plan.moves(rows, influence)

    for outcome, correction in enumerate(corrections):
        for total, undone in zip(moves, correction.moves(), strict=True):
            total[outcome] -= undone
    return ReplicateMoves(design=moves[0], paired=moves[1], residuals=residuals)
