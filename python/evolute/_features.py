"""The columns of an estimator's `X`: their shape and their names, by scikit-learn's conventions.

scikit-learn's own `validate_data` is not used. It drops masks, takes dates for their ticks, and
before version 1.9 does not see the names in a Polars frame.
"""

import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array

from evolute import _caller, _data

# A matrix with a row for each column, or a list of columns of different types.
Columns: TypeAlias = NDArray[Any] | list[NDArray[Any]]

_MOST_NAMES_SHOWN = 5


def columns(estimator: Any, X: Any, *, reset: bool, least_rows: int = 1) -> Columns:
    """The columns of `X`. With `reset` the estimator learns their names, and else they must fit."""
    keys = _data.column_names(X)
    names = _names(keys or [])
    if not reset:
        keys = _matched(estimator, X, names) or keys
    found = _checked(estimator, X, keys, least_rows)
    if reset:
        estimator.n_features_in_ = len(found)
        vars(estimator).pop("feature_names_in_", None)
        if names:
            estimator.feature_names_in_ = np.array(names, dtype=object)
    elif len(found) != estimator.n_features_in_:
        raise ValueError(
            f"X has {len(found)} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
    return found


def headers(estimator: Any) -> list[str]:
    """What the model calls the columns: their names, or else `x0`, `x1` and so on."""
    numbered = (f"x{column}" for column in range(estimator.n_features_in_))
    return [str(name) for name in getattr(estimator, "feature_names_in_", numbered)]


def _checked(estimator: Any, X: Any, keys: list[Any] | None, least_rows: int) -> Columns:
    """Sparse, complex, flat and empty data get scikit-learn's own errors."""
    checks = {"dtype": None, "ensure_all_finite": False, "ensure_min_samples": least_rows}
    if keys and not _data.is_one_block(X):
        found = [_data.array(X[key]) for key in keys]
        for key, column in zip(keys, found, strict=True):
            if column.ndim != 1:
                raise ValueError(f"the column {key!r} has several values in a row")
        check_array(found[0][:, None], estimator=estimator, input_name="X", **checks)
        return found
    if not issparse(X):
        X = _data.array(X)
    check_array(X, estimator=estimator, input_name="X", **checks)
    matrix: NDArray[Any] = X.T
    return matrix


def _names(keys: list[Any]) -> list[str]:
    """Only strings are names. The numbers that pandas gives to columns by default are not."""
    names = [str(key) for key in keys if isinstance(key, str)]
    if 0 < len(names) < len(keys):
        raise TypeError(
            "Feature names are only supported if all input features have string names: "
            "convert them, as with X.columns = X.columns.astype(str)"
        )
    return names


def _matched(estimator: Any, X: Any, names: list[str]) -> list[str] | None:
    """The names in the order of the fit, or None if the columns can only go by their places."""
    fitted, kind = list(getattr(estimator, "feature_names_in_", ())), type(estimator).__name__
    if names and not fitted:
        message = f"X has feature names, but {kind} was fitted without feature names"
        warnings.warn(message, stacklevel=_caller.stacklevel())
    if fitted and not names:
        message = f"X does not have valid feature names, but {kind} was fitted with feature names"
        warnings.warn(message, stacklevel=_caller.stacklevel())
    if not (names and fitted):
        return None
    fault = _listed("unseen at fit time", sorted(set(names) - set(fitted)))
    fault += _listed("seen at fit time, yet now missing", sorted(set(fitted) - set(names)))
    # scikit-learn's checks of an estimator demand this of pandas.
    if not fault and names != fitted and hasattr(X, "iloc"):
        fault = "Feature names must be in the same order as they were in fit.\n"
    if fault:
        raise ValueError(
            f"The feature names should match those that were passed during fit.\n{fault}"
            "X[model.feature_names_in_] has the columns that the model takes."
        )
    return fitted


def _listed(title: str, names: Sequence[str]) -> str:
    if not names:
        return ""
    shown = [*names[:_MOST_NAMES_SHOWN], "..."] if len(names) > _MOST_NAMES_SHOWN else names
    return f"Feature names {title}:\n" + "".join(f"- {name}\n" for name in shown)
