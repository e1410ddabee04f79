"""Arrays in the form that the native part reads."""

import os
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
Path: TypeAlias = str | os.PathLike[str]


def contiguous(values: ArrayLike) -> Array:
    """The same numbers as float64, row after row. It copies only if it must."""
    array = np.ascontiguousarray(values, dtype=np.float64)
    return array if array.flags.aligned else array.copy()
