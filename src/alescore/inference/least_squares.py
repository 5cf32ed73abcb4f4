"""Weighted least squares with collinear columns, and the residuals of a sandwich variance."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from alescore.core.arrays import Floats, Ints

# A row or a cluster that alone decides a coefficient has leverage 1, and a residual of 0 / 0.
MOST_LEVERAGE = 0.97

_ALIASED = 1e-9  # a column is dropped when those before it leave less than this share of it

_ALIASED_IN_QR = 1e-7  # the same as a share of its length, as in R's `lm`
_PANEL = 64


@dataclass(frozen=True)
class Cholesky:
    """The factor of a Gram matrix X'WX, without the columns that earlier ones determine.

    Attributes
    ----------
    kept : columns
        The positions of the columns that stay.
    lower : kept x kept
        The lower triangular factor L of their Gram matrix.
    """

    gram: Floats
    kept: Ints
    lower: Floats

    @classmethod
    def of(cls, gram: Floats, barred: Collection[int] = ()) -> "Cholesky":
        """Return the factor, leaving out the `barred` columns too.

        There is no pivoting, as in R's `lm`, so a later column never displaces an earlier one.
        """
        size = len(gram)
        lower = np.zeros_like(gram)
        for start in range(0, size, _PANEL):
            stop = min(start + _PANEL, size)
            panel = gram[start:, start:stop] - lower[start:, :start] @ lower[start:stop, :start].T
            for j in range(start, stop):
                rest = panel[j - start :, j - start] - lower[j:, start:j] @ lower[j, start:j]
                if rest[0] > _ALIASED * gram[j, j] > 0 and j not in barred:
                    lower[j:, j] = rest / np.sqrt(rest[0])
        kept = np.flatnonzero(np.diag(lower))
        return cls(gram, kept, lower[np.ix_(kept, kept)])

    @classmethod
    def of_rows(cls, weighted: Floats) -> "Cholesky":
        """Return the factor from the QR decomposition of sqrt(W) X.

        It tells apart columns that a Gram matrix cannot, such as the powers of a year.
        """
        upper = np.asarray(np.linalg.qr(weighted, mode="r"))
        upper = np.pad(upper, ((0, upper.shape[1] - len(upper)), (0, 0)))
        lengths = np.linalg.norm(upper, axis=0)
        kept = np.arange(len(lengths))
        reduced = upper
        while (aliased := np.abs(np.diag(reduced)) <= _ALIASED_IN_QR * lengths[kept]).any():
            position = np.argmax(aliased)
            kept = np.delete(kept, position)
            reduced = np.asarray(np.linalg.qr(np.delete(reduced, position, axis=1), mode="r"))
        return cls(upper.T @ upper, kept, reduced.T * np.sign(np.diag(reduced)))

    @property
    def dropped(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.gram)), self.kept)

    def solve(self, moments: Floats) -> Floats:
        """Return (X'WX)^-1 times `moments`, with 0 for each dropped column."""
        solution = np.zeros_like(moments)
        solution[self.kept] = linalg.cho_solve((self.lower, True), moments[self.kept])
        return solution

    def null_space(self) -> Floats:
        """Return, for each dropped column, the combination of columns that is 0 in the rows.

        The shape is columns x dropped. A contrast is estimable only if it is orthogonal to them.
        """
        dropped = self.dropped
        combinations = self.solve(self.gram[:, dropped])
        combinations[dropped, np.arange(len(dropped))] = -1
        return combinations

    @cached_property
    def inverse_root(self) -> Floats:
        """Return L^-T, which is upper triangular, as kept x kept."""
        return np.asarray(linalg.solve_triangular(self.lower, np.eye(len(self.kept)), lower=True).T)

    def whiten(self, rows: Floats) -> Floats:
        """Return rows of X in coordinates where its weighted columns are orthonormal: X L^-T."""
        kept = rows if len(self.kept) == rows.shape[1] else rows.take(self.kept, axis=1)
        whitened = np.empty(kept.shape)
        # By panels of columns, which skips the zeros of the triangle and runs beside other threads.
        for start in range(0, len(self.kept), 2 * _PANEL):
            stop = start + 2 * _PANEL
            np.matmul(
                kept[:, :stop], self.inverse_root[:stop, start:stop], out=whitened[:, start:stop]
            )
        return whitened


def leave_out_residuals(whitened: Floats, residuals: Floats, cluster: Ints | None) -> Floats:
    """Return HC3 residuals, e / (1 - h), or with clusters CR3 residuals, (I - H_cc)^-1 e_c.

    They are the residuals that a row, or a cluster, would have had if the fit had not seen it
    (MacKinnon and White, 1985; Bell and McCaffrey, 2002). Leverage is capped at `MOST_LEVERAGE`.

    Parameters
    ----------
    whitened : rows x columns
        The rows of sqrt(W) X L^-T, whose cross-products are the hat matrix H.
    residuals : rows x outcomes
        The residuals, times the square roots of the weights.
    cluster : rows, optional
        Each row's cluster. The rows of a cluster are next to one another.
    """
    if cluster is None:
        leverage = np.einsum("ij,ij->i", whitened, whitened).clip(max=MOST_LEVERAGE)
        return np.asarray(residuals / (1 - leverage)[:, None])
    adjusted = residuals.copy()
    bounds = np.flatnonzero(np.diff(cluster)) + 1
    for start, stop in zip([0, *bounds], [*bounds, len(cluster)], strict=True):
        rows = whitened[start:stop]
        # H_cc = rows rows' has the eigenvalues of rows' rows, so the smaller of the two will do.
        if len(rows) <= rows.shape[1]:
            leverages, directions = np.linalg.eigh(rows @ rows.T)
        else:
            leverages, directions = np.linalg.eigh(rows.T @ rows)
            directions = rows @ directions / np.sqrt(leverages.clip(min=1e-12))
        leverages = leverages.clip(0, MOST_LEVERAGE)
        inflation = leverages / (1 - leverages)
        adjusted[start:stop] += (directions * inflation) @ (directions.T @ residuals[start:stop])
    return adjusted
