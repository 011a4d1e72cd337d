"""What `fit` may be told of each row besides its weight: an error bar, a group or a time."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from evolute import _data
from evolute._data import Floats

# The values of `sigma`, `groups` and `order`, for those that are given.
Auxiliary: TypeAlias = Mapping[str, Floats]


def read(sigma: Any = None, groups: Any = None, order: Any = None) -> Auxiliary:
    """Each as numbers. A `sigma` that is a formula is left to the engine."""
    for name, value in [("groups", groups), ("order", order)]:
        if isinstance(value, str):
            raise TypeError(f"{name} takes a value for each row, such as frame[{value!r}]")
    given = {}
    if sigma is not None and not isinstance(sigma, str):
        given["sigma"] = _data.floats(sigma, "sigma")
        _refuse(
            "sigma", "must be above 0 and finite", ~(given["sigma"] > 0) | np.isinf(given["sigma"])
        )
    if groups is not None:
        given["groups"] = _codes(groups)
    if order is not None:
        given["order"] = _data.floats(order, "order")
        _refuse("order", "is missing or infinite", ~np.isfinite(given["order"]))
    return given


def for_targets(given: Auxiliary, rows: int, targets: int) -> list[Auxiliary]:
    """The columns for each target. A `sigma` may be one number, or have a column for each."""
    shared = dict(given)
    sigmas = [shared.pop("sigma")] * targets if "sigma" in shared else []
    if sigmas and sigmas[0].ndim == 0:
        sigmas = [np.full(rows, sigmas[0])] * targets
    elif sigmas and sigmas[0].shape == (rows, targets):
        sigmas = list(sigmas[0].T)
    each = [{"sigma": sigma, **shared} for sigma in sigmas] or [shared] * targets
    for name, values in each[0].items():
        if values.shape != (rows,):
            raise ValueError(f"{name} has the shape {values.shape}, but X has {rows} rows")
    return list(each)


def _codes(groups: Any) -> Floats:
    """A number for each label, of whatever type the labels are."""
    cells = _data.array(groups)
    if cells.dtype.kind == "O":
        missing = np.array([_data.is_missing(cell) for cell in cells.flat], dtype=bool)
        cells = cells.astype(str)
    else:
        missing = cells != cells
    _refuse("groups", "is missing", missing)
    codes: Floats = np.unique(cells, return_inverse=True)[1].reshape(cells.shape).astype(np.float64)
    return codes


def _refuse(name: str, fault: str, is_bad: Any) -> None:
    if np.any(is_bad):
        raise ValueError(f"{name} at index {np.argwhere(np.atleast_1d(is_bad))[0][0]} {fault}")
