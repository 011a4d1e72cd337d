"""Checks an estimator's parameters, and puts them in the engine's terms."""

import math
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from sklearn.utils import check_random_state, check_scalar

if TYPE_CHECKING:
    from evolute._estimator import SymbolicEstimator
    from evolute._native.search import Options

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None

_DEFAULT_SECONDS = 10.0


def of(estimator: "SymbolicEstimator") -> "Options":
    seconds, operators = estimator.max_time, estimator.operators
    if seconds is not None and not 0 < check_scalar(seconds, "max_time", Real) < math.inf:
        raise ValueError(f"max_time must be a number of seconds above 0, not {seconds}")
    if seconds is None and estimator.generations is None:
        seconds = _DEFAULT_SECONDS
    if operators is not None and not isinstance(operators, str):
        names = check_scalar(operators, "operators", (list, tuple, set))
        operators = ",".join(check_scalar(name, "an operator", str) for name in names)
    if estimator.n_jobs is not None:
        check_scalar(estimator.n_jobs, "n_jobs", Integral)
    return {
        "model": check_scalar(estimator.model, "model", str),
        "operators": operators,
        "max_size": _whole(estimator.max_size, "max_size", 1),
        "seconds": seconds,
        "generations": count(estimator.generations, "generations"),
        "seed": _seed(estimator.random_state),
        "device": check_scalar(estimator.device, "device", str),
        "balanced": estimator._is_balanced(),
        "n_jobs": estimator.n_jobs,
    }


def count(value: int | None, name: str) -> int | None:
    return None if value is None else _whole(value, name, 1)


def _whole(value: Any, name: str, least: int) -> int:
    return int(check_scalar(value, name, Integral, min_val=least, max_val=2**64 - 1))


def _seed(random_state: RandomState) -> int:
    """A whole number is the command line's `--seed`. Anything else is drawn from."""
    if isinstance(random_state, Integral):
        return _whole(random_state, "random_state", 0)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))
