"""Each row's influence on the debiased curves, summed into the design's replicates.

A curve is g = L b, where b holds the coefficients and L is the readout's linear map. Row i moves it

- through the coefficients, by L (X'WX)^-1 x_i w_i e_i, with e_i a leave-out (HC3 or CR3) residual;
- through L itself, by its own local effects and by where it lies among the masses;
- through the predictions that fill other rows' missing values; and
- with `top_fraction`, through the cut-off.

A plan turns these into the change that each replicate would bring about, which is how clusters,
strata and replicate weights enter. All of it is linear, so the rows' scores are summed into the plan's
units first, and only those totals are carried on to the curves.

With m_r the move of replicate r and c_r its multiplier, the covariance is the sum of c_r m_r m_r'. For G
independent units that is G / (G - 1) times the centred sum of squares of their influences. The errors
of `floors.py` are added as independent ones. The learners' fits and the choice of products count as fixed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from alescore.core.arrays import Floats, Ints
from alescore.core.threads import in_threads
from alescore.debiasing.balancing import BalanceCorrection
from alescore.debiasing.matrix import Block
from alescore.debiasing.readout import Readout
from alescore.debiasing.regression import Regression
from alescore.debiasing.sample import RegressionSample

_READOUTS_AT_A_TIME = 4  # enough for a quick product of matrices, and few enough to spare memory


@dataclass(frozen=True)
class UnitTotals:
    """One outcome's influences, summed into one plan's units. Each array has a row for each unit.

    Attributes
    ----------
    scores : units x the matrix's columns
        The influence on the normal equations.
    terms : units x terms
        The sampling terms of every readout, side by side.
    on_share : units x 1
        The influence on the share of the rows that lie above the cut-off.
    """

    scores: Floats
    terms: Floats
    on_share: Floats


def _score_slopes(regression: Regression, weights: Floats) -> dict[int, Floats]:
    """Return, for each incomplete term, how the score depends on its prediction equation."""
    matrix = regression.matrix
    if (filling := matrix.filling) is None:
        return {}

    def of_block(block: Block) -> Floats:
        score_slopes = []
        for unknown in matrix.incomplete.values():
            gaps = np.flatnonzero(unknown[block.rows])
            score_rows = block.columns[gaps] * weights[block.rows[gaps], None]
            score_slopes.append(filling.score_slope(block.predictors[gaps], score_rows))
        return np.array(score_slopes)

    score_slopes = np.asarray(sum(matrix.over_blocks(of_block)))
    return dict(zip(matrix.incomplete, score_slopes, strict=True))


def _scores(
    regression: Regression, block: Block, outcome: int, score_slopes: Mapping[int, Floats]
) -> Floats:
    """Return each row's score, with its influence on the filled main effects of other rows."""
    matrix = regression.matrix
    scores = block.columns * regression.left_out[block.rows, outcome, None]
    if matrix.filling is None or matrix.filling_weights is None:
        return np.asarray(scores)
    fitted_on = np.flatnonzero(matrix.filling_weights[block.rows])
    rows = block.rows[fitted_on]
    regressors = matrix.filling.regressors(block.predictors[fitted_on])
    for position, score_slope in score_slopes.items():
        to_main, _ = matrix.terms[position].from_predictors
        span = matrix.predictor_spans[position]
        pulls = matrix.filling.pulls(
            regressors,
            matrix.filling_weights[rows] * ~matrix.incomplete[position][rows],
            own=np.arange(span.start, span.stop),
            slopes=to_main @ regression.coefficients[matrix.main_spans[position], outcome],
        )
        scores[fitted_on] += pulls @ score_slope
    return np.asarray(scores)


def _unit_totals(
    sample: RegressionSample,
    regression: Regression,
    readouts: Sequence[Readout],
    outcome: int,
    score_slopes: Mapping[int, Floats],
) -> list[UnitTotals]:
    """Return the totals of the design's plan and of the paired one, from one pass over the matrix."""
    plans = [sample.design, sample.paired]
    observed = sample.outcomes[:, outcome]
    slopes = regression.product_slopes(outcome)
    mean = np.average(observed, weights=sample.weights)
    on_share = sample.weights * (observed - mean) / sample.weights.sum()

    def of_block(block: Block) -> tuple[Ints, Floats, list[list[tuple[Ints, Floats]]]]:
        rows = block.rows
        terms = np.hstack(
            [
                readout.sampling_terms(
                    block,
                    sample.weights[rows],
                    slopes,
                    observed[rows] - readout.outcome_means[outcome],
                )
                for readout in readouts
            ]
        )
        parts = (_scores(regression, block, outcome, score_slopes), terms, on_share[rows, None])
        return rows, terms, [[plan.unit_totals(rows, part) for part in parts] for plan in plans]

    n_terms = sum(len(readout.influence_of_terms) for readout in readouts)
    widths = (regression.matrix.width, n_terms, 1)
    totals = [[np.zeros((plan.n_units, width)) for width in widths] for plan in plans]
    correction = sample.balancing and BalanceCorrection(sample.balancing, plans, n_terms)
    for rows, terms, by_plan in regression.matrix.over_blocks(of_block):
        if correction:
            correction.add(rows, terms)
        for total, (units, sums) in zip(chain(*totals), chain(*by_plan), strict=True):
            total[units] += sums
    found = [UnitTotals(*parts) for parts in totals]
    for own, undone in zip(found, correction.undone() if correction else (), strict=False):
        own.terms[:] -= undone
    return found


def replicate_moves(
    sample: RegressionSample, regression: Regression, readouts: Sequence[Readout], outcome: int
) -> Iterator[tuple[Floats, Floats]]:
    """Yield, for each readout, what each replicate would do to its curve: the design's and the paired.

    Both are replicates x changes.
    """
    score_slopes = _score_slopes(regression, sample.weights)
    totals = _unit_totals(sample, regression, readouts, outcome, score_slopes)
    term_ends = np.cumsum([0, *(len(readout.influence_of_terms) for readout in readouts)])

    def of_readouts(numbers: range) -> list[tuple[Floats, Floats]]:
        """Return, for some features, how far each replicate of the two plans moves their curves."""
        maps = [readouts[number].linear_map[readouts[number].varying] for number in numbers]
        score_to_curves = regression.cholesky.solve(np.vstack(maps).T)
        change_ends = np.cumsum(list(map(len, maps)))
        by_plan = []
        for plan, own in zip((sample.design, sample.paired), totals, strict=True):
            through_scores = np.split(own.scores @ score_to_curves, change_ends[:-1], axis=1)
            moves = []
            for number, part in zip(numbers, through_scores, strict=True):
                readout = readouts[number]
                terms = own.terms[:, term_ends[number] : term_ends[number + 1]]
                influence = terms @ readout.influence_of_terms
                influence[:, readout.varying] += part
                if sample.cutoff_sensitivity is not None:
                    # A row above the cut-off raises it. The last outcome fitted is the sensitivity.
                    influence -= own.on_share * readout.change_for(regression, -1)
                moves.append(plan.combine(influence))
            by_plan.append(moves)
        return list(zip(by_plan[0], by_plan[1], strict=True))

    every = range(len(readouts))
    several = [every[start : start + _READOUTS_AT_A_TIME] for start in every[::_READOUTS_AT_A_TIME]]
    return chain.from_iterable(in_threads(of_readouts, several, regression.matrix.n_jobs))
