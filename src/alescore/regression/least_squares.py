"""The algebra of least squares: collinear columns, and the residuals of a sandwich variance."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack

from alescore.base.arrays import Bools, Floats, Ints

# A row or a cluster that alone decides a coefficient has leverage 1, and a residual of 0 / 0.
MOST_LEVERAGE = 0.97
_ALIASED = 1e-6  # a column is dropped when those before it leave less than this share of its length
_JITTERS = (0.0, 1e-13, 1e-10, 1e-7)
_PANEL = 128


class Aliasing(NamedTuple):
    """The columns that earlier ones determine.

    Attributes
    ----------
    null_space : columns x dropped
        For each of them, the combination of columns that is 0 in the rows.
    """

    dropped: Ints
    null_space: Floats

    @classmethod
    def of(cls, rows: Floats, least_squares: Floats) -> "Aliasing":
        """Return the aliasing in a matrix. A column also goes if it keeps under its `least_squares`.

        There is no pivoting, as in R's `lm`, so a later column never displaces an earlier one.
        """
        size = rows.shape[1]
        rows = np.pad(rows, ((0, max(size - len(rows), 0)), (0, 0)))
        least = np.maximum(_ALIASED * np.linalg.norm(rows, axis=0), np.sqrt(least_squares))
        kept = np.arange(size)
        upper = np.linalg.qr(rows, mode="r")
        while (aliased := np.abs(np.diag(upper)) <= least[kept]).any():
            position = np.argmax(aliased)
            kept = np.delete(kept, position)
            upper = np.linalg.qr(np.delete(upper, position, axis=1), mode="r")
        dropped = np.setdiff1d(np.arange(size), kept)
        null_space = -np.eye(size)[:, dropped]
        if len(dropped):
            null_space[kept] = np.linalg.lstsq(rows[:, kept], rows[:, dropped])[0]
        return cls(dropped, null_space)


@dataclass(frozen=True)
class Cholesky:
    """The lower triangular factor L of a Hessian H, in the columns that are `kept`."""

    kept: Bools
    lower: Floats

    @classmethod
    def of(cls, hessian: Floats, kept: Bools) -> "Cholesky":
        """Return the factor. Where rounding has made H singular, its diagonal is raised a little."""
        if not kept.all():
            hessian = hessian[np.ix_(kept, kept)]
        for jitter in _JITTERS:
            raised = (
                hessian + jitter * np.diag(np.diag(hessian) + hessian[0, 0]) if jitter else hessian
            )
            lower, failed = lapack.dpotrf(raised.T, lower=True)  # the same, in LAPACK's order
            if not failed:
                return cls(kept, lower)
        raise np.linalg.LinAlgError("the regression's columns cannot be told apart")

    def solve(self, moments: Floats) -> Floats:
        """Return H^-1 times `moments`, with 0 for each column that is not kept."""
        solution = np.zeros_like(moments)
        solution[self.kept] = cho_solve((self.lower, True), moments[self.kept], check_finite=False)
        return solution

    @cached_property
    def inverse_root(self) -> Floats:
        """Return L^-T, as all the columns x those that are kept. Its rows' cross-products are H^-1."""
        of_kept: Floats = lapack.dtrtri(self.lower, lower=True)[0].T
        if self.kept.all():
            return of_kept
        root = np.zeros((len(self.kept), len(self.lower)))
        root[self.kept] = of_kept
        return root

    def whiten(self, rows: Floats) -> Floats:
        """Return rows of X in the coordinates where H is the identity: X L^-T."""
        whitened = np.empty((len(rows), len(self.lower)), rows.dtype, order="F")
        root = self.inverse_root.astype(rows.dtype, copy=False)
        n_dropped = len(self.kept) - len(self.lower)
        # By panels of columns, which skips the zeros of the triangle.
        for start in range(0, len(self.lower), _PANEL):
            stop = start + _PANEL
            used = slice(stop + n_dropped)
            np.matmul(root[used, start:stop].T, rows[:, used].T, out=whitened.T[start:stop])
        return whitened


def adjusted_residuals(
    whitened: Floats, residuals: Floats, cluster: Ints | None, powers: Floats
) -> Floats:
    """Return the residuals e / (1 - h)^power, or with clusters (I - H_cc)^-power e_c, as rows x powers.

    The power 1 gives HC3 and CR3 residuals, which a row or a cluster would have had if the fit had not
    seen it. The power 1/2 gives HC2 and CR2, whose squares are unbiased (MacKinnon and White, 1985; Bell
    and McCaffrey, 2002). Leverage is capped at `MOST_LEVERAGE`.

    Parameters
    ----------
    whitened : rows x columns
        The rows of sqrt(W) X L^-T, whose cross-products are the hat matrix H.
    residuals : rows
        The residuals, times the square roots of the weights.
    cluster : rows, optional
        Each row's cluster. The rows of a cluster are next to one another.
    """
    if cluster is None:
        leverage = np.einsum("ij,ij->i", whitened, whitened).clip(max=MOST_LEVERAGE)
        return np.asarray(residuals[:, None] / (1 - leverage[:, None]) ** powers)

    adjusted = np.tile(residuals[:, None], len(powers))
    bounds = np.flatnonzero(np.diff(cluster)) + 1
    for start, stop in zip([0, *bounds], [*bounds, len(cluster)], strict=True):
        rows = whitened[start:stop].astype(float)
        # H_cc = rows rows' has the eigenvalues of rows' rows, so the smaller of the two will do.
        if len(rows) <= rows.shape[1]:
            leverages, directions = np.linalg.eigh(rows @ rows.T)
        else:
            leverages, directions = np.linalg.eigh(rows.T @ rows)
            directions = rows @ directions / np.sqrt(leverages.clip(min=1e-12))
        inflation = (1 - leverages.clip(0, MOST_LEVERAGE)[:, None]) ** -powers - 1
        along = directions.T @ residuals[start:stop]
        adjusted[start:stop] += directions @ (inflation * along[:, None])
    return adjusted
