"""Array types."""

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type CountArray = NDArray[np.int32]
type BoolArray = NDArray[np.bool_]
