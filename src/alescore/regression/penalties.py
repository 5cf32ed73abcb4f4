"""Choosing the penalties by Fellner and Schall's update."""

from collections.abc import Mapping

import numpy as np

from alescore.base.arrays import Floats
from alescore.regression.formula import Component, Formula
from alescore.regression.links import Link

_LARGEST_UPDATE = 2.0  # of a variance's logarithm
_MOST_GAIN = 10.0
_FIRST_PENALTY = 150.0  # in rows
_LEAST_PENALTY = 1e-8  # likewise


class Secant:
    """It hastens the update of the variances' logarithms, which creeps where a variance is small."""

    def __init__(self, n_components: int) -> None:
        self._last_pull = np.zeros(n_components)
        self._last_step = np.zeros(n_components)

    def step(self, pull: Floats) -> Floats:
        """Return the step to where the last two pulls point. The plain update would step by `pull`."""
        fall = self._last_pull - pull
        has_eased = fall * self._last_step > 0
        gain = np.divide(self._last_step, fall, out=np.ones_like(pull), where=has_eased)
        self._last_pull = pull
        self._last_step = (pull * gain.clip(1, _MOST_GAIN)).clip(-_LARGEST_UPDATE, _LARGEST_UPDATE)
        return np.asarray(self._last_step)


class Penalties:
    """The prior's variances, which are kept as multiples of the dispersion while it is still changing."""

    def __init__(
        self,
        formula: Formula,
        link: Link,
        *,
        least: Mapping[Component, float],
        earlier: Mapping[Component, float],
        information: float,
    ) -> None:
        """Start from the `earlier` ratios, or else small ones. `information` is an average row's."""
        self._formula = formula
        self._link = link
        self._prior = formula.prior
        self._least = np.array([least.get(name, 0.0) for name in self._prior.components])
        first_ratio = 1 / (_FIRST_PENALTY * information)
        self.ratios = np.array([earlier.get(name, first_ratio) for name in self._prior.components])
        self._largest_ratio = 1 / (_LEAST_PENALTY * information)
        self._free_variances = np.full(formula.width, link.free_variance)

    def diagonal(self, dispersion: float) -> Floats:
        """Return S."""
        if not self._formula.penalised:
            return np.zeros(self._formula.width * self._link.n_predictors)
        self.ratios = np.maximum(self.ratios, self._least / dispersion)
        variances = self.ratios @ self._prior.loadings
        penalised = variances > 0
        penalty = dispersion / self._free_variances
        penalty[penalised] = 1 / variances[penalised]
        # The constant is all but free. It stays finite in rows that have no event at all.
        penalty[0] *= 0.01
        return np.asarray(penalty)

    def update(
        self, coefficients: Floats, penalty: Floats, degrees: Floats, noise: Floats, secant: Secant
    ) -> float:
        """Move the variances towards the marginal likelihood's maximum (Wood and Fasiolo, 2017).

        Each is pulled by the factor (b'Sb / dispersion + a) / edf, over its own share of the columns. Here
        a is the degrees of freedom that it must leave. `noise` is each column's dispersion. The result
        says how far the fit is from settled, in degrees of freedom.
        """
        shares = self.ratios[:, None] * self._prior.loadings * penalty
        wanted = shares @ (penalty * coefficients**2 / noise) + self._prior.kept_degrees
        used = (shares @ degrees).clip(min=1e-12)
        change = np.exp(secant.step(np.log(wanted / used)))
        # No variance passes that of a free coefficient, which separation would drive it to.
        most = min(self._link.free_variance / noise.min(), self._largest_ratio)
        updated = np.maximum(np.minimum(self.ratios * change, most), self._least / noise.min())
        moved = np.abs(np.log(updated / self.ratios)) * (shares @ (degrees * (1 - degrees)))
        self.ratios = updated
        return float(moved.max(initial=0))

    def widen(self, coefficients: Floats) -> None:
        """Give the free coefficients' prior heavy tails, so that a large effect is hardly shrunk.

        It would otherwise pass some of its size to the features that go with it.
        """
        self._free_variances = self._link.free_variance + coefficients**2

    def variances(self, dispersion: float) -> dict[Component, float]:
        return dict(zip(self._prior.components, (self.ratios * dispersion).tolist(), strict=True))
