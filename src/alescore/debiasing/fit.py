"""The debiased curves of one group, from its rows to their errors."""

from dataclasses import dataclass, replace

import numpy as np

from alescore.core.arrays import Floats
from alescore.core.threads import in_threads
from alescore.debiasing import floors, smoothing
from alescore.debiasing.matrix import DesignMatrix
from alescore.debiasing.readout import Readout, readouts_of
from alescore.debiasing.regression import Regression, choose_products, solve
from alescore.debiasing.sample import RegressionSample, varies_only_between_clusters
from alescore.debiasing.terms import Term
from alescore.debiasing.variance import replicate_moves
from alescore.inference.influence import LinearisedCurve, root_of_products

_LEAST_CLUSTERS_TO_PAIR = 300  # for two features of whole clusters to have a product
_NOTHING_LEFT = 0.005  # of the outcome's deviation

JumpWeights = dict[tuple[int, str], float]  # by outcome and feature; see `smoothing.py`


@dataclass(frozen=True)
class DebiasedFit:
    """For each outcome, each feature's curve. `unsmoothed` has the smoothed ones as they were before."""

    curves: list[dict[str, LinearisedCurve]]
    unsmoothed: list[dict[str, LinearisedCurve]]
    jump_weights: JumpWeights
    df: float


def _design_matrix(sample: RegressionSample, n_jobs: int | None) -> DesignMatrix:
    """Return the columns of the fit, with missing values filled by prediction."""
    table = sample.table

    def term_of(name: str) -> Term:
        return Term.of(table, name, sample.knots.get(name), sample.weights)

    terms = list(in_threads(term_of, table.names, n_jobs))
    additive = replace(DesignMatrix.additive(table, terms, sample.cluster), n_jobs=n_jobs)
    additive = additive.filled(sample.weights)

    barred = np.zeros(len(terms), dtype=bool)
    if sample.cluster is not None and len(np.unique(sample.cluster)) < _LEAST_CLUSTERS_TO_PAIR:
        barred[:] = [
            varies_only_between_clusters(table.values(name), sample.cluster) for name in table.names
        ]
    pairs = choose_products(additive, sample.outcomes, sample.weights, barred=barred)

    # An additive model's remainder is only the error of interpolating its curves, which a free slope
    # would blow up. The fit drops a column of zeros.
    informative = sample.remainders.std(axis=0) > _NOTHING_LEFT * sample.outcomes.std()
    return replace(additive, pairs=pairs, remainders=sample.remainders * informative)


def _independent_errors(
    sample: RegressionSample,
    regression: Regression,
    readout: Readout,
    *,
    outcome: int,
    errors: Floats,
    residuals: Floats,
) -> Floats:
    """Return the errors that the rows' influences miss, as any x changes."""
    if not readout.steps:
        return errors[:0]
    size = readout.placed.axis.size
    values = sample.table.values(readout.name)
    remainder_slopes = regression.coefficients[regression.matrix.products.stop :, outcome]
    spread = np.abs(remainder_slopes @ np.nan_to_num(sample.local_spreads[readout.name]))
    rows = floors.remainder_errors(readout.steps, values, sample.weights, spread)
    if not readout.placed.axis.numeric:
        thin = floors.thin_level_errors(
            readout.steps,
            values,
            weights=sample.weights,
            cluster=sample.cluster,
            outcome=sample.outcomes[:, outcome],
            residuals=residuals,
            variance=(errors[:, :size] ** 2).sum(axis=0) + (rows**2).sum(axis=0),
        )
        rows = np.vstack([rows, thin])
    return np.pad(rows, ((0, 0), (0, errors.shape[1] - size)))


def _restore_sum_of_classes(fit: DebiasedFit, sample: RegressionSample) -> None:
    """Make the curves of all the classes sum to 0 again, after each has had its own smoother."""
    variances = sample.outcomes.var(axis=0)
    for name in fit.unsmoothed[0]:
        effect = sum(curves[name].point.effect for curves in fit.curves)
        spline = sum(curves[name].point.spline for curves in fit.curves)
        for curves, share in zip(fit.curves, variances / variances.sum(), strict=True):
            point = curves[name].point
            point = replace(
                point, effect=point.effect - share * effect, spline=point.spline - share * spline
            )
            curves[name] = replace(curves[name], point=point)


def fit_debiased(
    sample: RegressionSample, *, smooth: bool, least_jump_weights: JumpWeights, n_jobs: int | None
) -> DebiasedFit:
    """Return the debiased curves of one group. The package's docstring gives the steps."""
    matrix = _design_matrix(sample, n_jobs)
    responses = sample.outcomes
    if sample.cutoff_sensitivity is not None:
        responses = np.column_stack([responses, sample.cutoff_sensitivity])
    regression = solve(matrix, responses, sample.weights)
    null_space = regression.cholesky.null_space()
    readouts = readouts_of(matrix, sample.placements, sample.weights, responses)

    scheme = sample.design.scheme
    df = min(scheme.df, max(sample.table.n_rows - len(regression.cholesky.kept), 1))
    fit = DebiasedFit(curves=[], unsmoothed=[], jump_weights={}, df=df)
    for outcome, observed in enumerate(sample.outcomes.T):
        mean = np.average(observed, weights=sample.weights)
        deviation = np.sqrt(np.average((observed - mean) ** 2, weights=sample.weights))
        fit.curves.append({})
        fit.unsmoothed.append({})
        moves = replicate_moves(sample, regression, readouts, outcome)
        for readout, (design_moves, paired_moves) in zip(readouts, moves, strict=True):
            errors = design_moves * np.sqrt(scheme.multipliers)[:, None]
            if sample.stands_alone and len(errors) > errors.shape[1]:
                errors = root_of_products(errors.T @ errors)
            curve = LinearisedCurve(
                point=readout.curve(regression, outcome, null_space),
                errors=errors,
                independent=_independent_errors(
                    sample,
                    regression,
                    readout,
                    outcome=outcome,
                    errors=errors,
                    residuals=regression.residuals[:, outcome],
                ),
                paired_moves=paired_moves,
            )
            if smooth and len(readout.knots):
                fit.unsmoothed[outcome][readout.name] = curve
                key = outcome, readout.name
                curve, fit.jump_weights[key] = smoothing.smooth(
                    curve,
                    axis=readout.placed.axis,
                    model_root=regression.cholesky.whiten(readout.linear_map).T,
                    deviation=deviation,
                    df=df,
                    least_jump_weight=least_jump_weights.get(key, 0.0),
                )
            fit.curves[outcome][readout.name] = curve
    if len(fit.curves) > 1:
        _restore_sum_of_classes(fit, sample)
    return fit
