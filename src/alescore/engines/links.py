"""Links from margins to the numbers explained. Each has a leading entry for each margin or output."""

from dataclasses import dataclass

import numpy as np

from alescore.base.arrays import Floats

_LARGEST_EXPONENT = 700.0

# For each output, the positions of the classes whose probabilities it sums. None for a regressor.
Outputs = tuple[tuple[int, ...], ...] | None


@dataclass(frozen=True)
class Link:
    kind: str = "identity"  # identity, exp, logistic or softmax
    outputs: Outputs = None

    @classmethod
    def for_classes(cls, margins: int, outputs: Outputs) -> "Link":
        return cls("logistic" if margins == 1 else "softmax", outputs)

    def __call__(self, margins: Floats) -> Floats:
        if self.kind == "identity":
            return margins
        if self.kind == "exp":
            with np.errstate(over="ignore"):  # an infinite prediction is refused by its row
                return np.asarray(np.exp(margins))
        if self.kind == "softmax":
            odds = np.exp(margins - margins.max(axis=0))
            return np.asarray(summed_classes(odds, self.outputs) / odds.sum(axis=0))
        signs = [1.0 if classes == (0,) else -1.0 for classes in self.outputs or [(1,)]]
        # In place, and NumPy's exp: several times faster than SciPy's expit.
        out: Floats = np.multiply.outer(signs, margins[0])
        np.exp(np.minimum(out, _LARGEST_EXPONENT, out=out), out=out)
        out += 1
        return np.divide(1, out, out=out)


def summed_classes(by_class: Floats, outputs: Outputs) -> Floats:
    return np.array([by_class[list(classes)].sum(axis=0) for classes in outputs or [(0,)]])
