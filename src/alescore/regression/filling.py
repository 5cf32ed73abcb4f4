"""Filling a regression's missing inputs with their linear predictions from the other inputs.

A constant beside an indicator leaves a confounder unadjusted wherever it is missing. With its
conditional mean in the gap, the regression is right in every row (Little, 1992, "Regression with missing
X's"). That needs a conditional mean that is linear in the other columns, and that being missing says
nothing of a value once those are known. A product of two missing values is only approximated.
The outcome is never used.

The predictions come from the inputs' mean and covariance, which the EM algorithm estimates (Little
and Rubin, 2019, section 11.2). Each row is predicted from just those inputs that it has.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from alescore.base.arrays import Bools, Floats, Ints

_MOST_ITERATIONS = 100
_TOLERANCE = 2e-4  # of a change in a correlation
_PRIOR_ROWS = 1.0  # of uncorrelated inputs, which keep collinear or sparse ones invertible
_CHUNK_CELLS = 2_000_000


@dataclass(frozen=True)
class _Chunk:
    """Rows that lack the same number of columns, so that their algebra can be batched."""

    rows: Ints
    pattern: Ints  # of each row, as a position in `lacking`
    lacking: Ints  # patterns x missing columns


def _chunks(missing: Bools) -> Iterator[_Chunk]:
    counts = missing.sum(axis=1)
    packed = np.ascontiguousarray(np.packbits(missing, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        alike = alike[np.argsort(keys[alike], kind="stable")]
        n_chunks = min(1 + len(alike) * count**2 // _CHUNK_CELLS, len(alike))
        for rows in np.array_split(alike, n_chunks):
            _, first, pattern = np.unique(keys[rows], return_index=True, return_inverse=True)
            lacking = np.nonzero(missing[rows[first]])[1].reshape(len(first), count)
            yield _Chunk(rows, pattern, lacking)


def _expectation(
    centred: Floats, precision: Floats, chunks: list[_Chunk], shares: Floats
) -> tuple[Floats, Floats]:
    """Return the completed rows, and the weighted sum of their conditional covariances.

    `centred` is 0 where it is missing. With K the precision, the missing part m of a row has the
    covariance C = K_mm^-1 and the mean -C K_mo z_o, given its observed part o.
    """
    width = len(precision)
    completed = centred.copy()
    pulls = centred @ precision
    unexplained = np.zeros(width * width)
    for chunk in chunks:
        down = chunk.lacking[:, :, None]
        across = chunk.lacking[:, None, :]
        covariances = np.linalg.inv(precision[down, across])
        gaps = chunk.rows[:, None], chunk.lacking[chunk.pattern]
        completed[gaps] = -np.einsum("rij,rj->ri", covariances[chunk.pattern], pulls[gaps])
        weighted = covariances * np.bincount(chunk.pattern, shares[chunk.rows])[:, None, None]
        unexplained += np.bincount((down * width + across).ravel(), weighted.ravel(), width**2)
    return completed, unexplained.reshape(width, width)


def _pairwise_start(standard: Floats, present: Bools, shares: Floats) -> Floats:
    """Return the available-case covariance, made positive definite, as EM's first guess."""
    together = (present * shares[:, None]).T @ present
    covariance = (standard * shares[:, None]).T @ standard / together.clip(min=1e-12)
    values, vectors = np.linalg.eigh(covariance.clip(-1, 1))
    return np.asarray((vectors * values.clip(min=0.02)) @ vectors.T)


@dataclass(frozen=True)
class Filling:
    """The linear predictions of some columns from one another.

    Attributes
    ----------
    mean, scale : columns
        They standardise the columns, and the two matrices are in those standard units.
    precision : columns x columns
        The inverse of the covariance.
    unexplained : columns x columns
        The mean, over the rows, of the covariance of what a row lacks given what it has.
    missing_share : columns
        The share of the weight that lacks each column.
    total_weight : float
        The weight of the rows that it was fitted on.
    """

    mean: Floats
    scale: Floats
    precision: Floats
    unexplained: Floats
    missing_share: Floats
    total_weight: float

    @classmethod
    def fit(cls, columns: Floats, weights: Floats) -> "Filling":
        """Return the filling that EM finds for these rows x columns, which are NaN where missing."""
        present = ~np.isnan(columns)
        shares = weights / weights.sum()
        observed_share = (shares @ present).clip(min=1e-12)
        centre = shares @ np.nan_to_num(columns) / observed_share
        deviations = np.nan_to_num(columns - centre)
        scale = np.sqrt(shares @ deviations**2 / observed_share)
        scale[scale < 1e-12] = 1.0
        standard = deviations / scale

        chunks = list(_chunks(~present))
        prior_share = _PRIOR_ROWS * (shares**2).sum()
        mean = np.zeros(len(scale))
        covariance = _pairwise_start(standard, present, shares)
        for _ in range(_MOST_ITERATIONS):
            precision = np.asarray(np.linalg.inv(covariance))
            centred = (standard - mean) * present
            completed, unexplained = _expectation(centred, precision, chunks, shares)
            shift = shares @ completed
            weighted = (completed - shift) * np.sqrt(shares)[:, None]
            updated = weighted.T @ weighted + unexplained + prior_share * np.eye(len(scale))
            change = max(np.abs(updated - covariance).max(), np.abs(shift).max())
            mean += shift
            covariance = updated
            if change < _TOLERANCE:
                break
        return cls(
            mean=centre + mean * scale,
            scale=scale,
            precision=np.asarray(np.linalg.inv(covariance)),
            unexplained=unexplained,
            missing_share=1 - observed_share,
            total_weight=float(weights.sum()),
        )

    def complete(self, columns: Floats) -> Floats:
        """Return the columns with a prediction in place of each NaN."""
        missing = np.isnan(columns)
        centred = np.nan_to_num((columns - self.mean) / self.scale)
        chunks = list(_chunks(missing))
        completed, _ = _expectation(centred, self.precision, chunks, np.zeros(len(columns)))
        return np.where(missing, self.mean + completed * self.scale, columns)

    def as_if_unknown(self, completed: Floats, own: slice) -> Floats:
        """Return what some columns would be filled with if the rows lacked them, as rows x those columns."""
        pulls = (completed - self.mean) / self.scale @ self.precision[:, own]
        surprise = np.linalg.solve(self.precision[own, own], pulls.T).T
        return np.asarray(completed[:, own] - surprise * self.scale[own])

    def _with_constant(self, completed: Floats) -> Floats:
        return np.column_stack([np.ones(len(completed)), (completed - self.mean) / self.scale])

    def score_slope(self, completed: Floats, score_rows: Floats) -> Floats:
        """Return how the regression's score depends on one feature's prediction equation.

        It is the sum of (1, z)' s over the rows, where z is a row's standardised columns.

        Both arguments hold the rows that lack the feature. `score_rows` is the fall in the score for
        each unit of a row's linear predictor: w x in least squares. The result is (1 + columns) x
        the score's width, and adds over blocks of rows.
        """
        return self._with_constant(completed).T @ score_rows

    def regressors(self, completed: Floats) -> Floats:
        """Return the completed rows as `pulls` takes them: with a constant, and times the precision."""
        regressors = self._with_constant(completed)
        regressors[:, 1:] = regressors[:, 1:] @ self.precision
        return regressors

    def pulls(self, regressors: Floats, weights: Floats, *, own: Ints, slopes: Floats) -> Floats:
        """Return how each row that has a feature moves its prediction equation, as rows x (1 + columns).

        A row moves it by (Z'WZ)^-1 z w u, with u its residual in that equation, as in any regression.
        The product with `score_slope` is the row's influence on the score. This is exact for one
        pattern of missing values that is independent of the features. Otherwise it takes the
        feature's average pattern.

        Parameters
        ----------
        weights : rows
            The rows' weights, and 0 for those that lack the feature or were not fitted on.
        own : positions
            The feature's columns.
        slopes : own
            Their coefficients in the outcome's regression.
        """
        lacking = max(float(self.missing_share[own[0]]), 1e-12)
        direction = self.unexplained[:, own] @ (slopes * self.scale[own]) / lacking
        residuals = regressors[:, 1:] @ direction
        pull = weights * residuals / (self.total_weight * (1 - lacking))
        return np.asarray(-regressors * pull[:, None])
