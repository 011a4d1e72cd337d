"""From the user's arrays to what the engine reads."""

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

Floats: TypeAlias = NDArray[np.float64]


def span(matrix: NDArray[Any]) -> tuple[NDArray[Any], tuple[int, int]]:
    """The memory from the first element to the last, and the strides in elements.

    Only a matrix that is reversed, broadcast or misaligned is copied.
    """
    item = matrix.itemsize
    if not matrix.flags.aligned or any(step <= 0 or step % item for step in matrix.strides):
        matrix = matrix.copy()
    (rows, columns), (down, across) = matrix.shape, (step // item for step in matrix.strides)
    length = (rows - 1) * down + (columns - 1) * across + 1
    memory = np.lib.stride_tricks.as_strided(matrix, (length,), (item,), writeable=False)
    return memory, (down, across)


def weights_of(sample_weight: Any, rows: int) -> Floats:
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights: Floats = check_array(
        sample_weight,
        dtype=np.float64,
        ensure_2d=False,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but X has {rows} rows")
    if not weights.any():
        raise ValueError("every sample weight is zero")
    return weights


def target_names(y: Any, count: int) -> list[str]:
    """The names of a series or of a data frame's columns, or else `y`, or `y0`, `y1` and so on."""
    names: list[Any] = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    if len(names) == count and all(isinstance(name, str) and name for name in names):
        return names
    return [f"y{target}" for target in range(count)] if count > 1 else ["y"]


def unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
