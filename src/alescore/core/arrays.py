"""Names for the types used throughout."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from narwhals.typing import IntoDataFrame

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]  # of any dtype, records included
# A caller's table, in the container that the model expects.
Frame: TypeAlias = "Array | IntoDataFrame | Any"
# A model, or a part of one, from any library. They share no class and no protocol.
Estimator: TypeAlias = Any
