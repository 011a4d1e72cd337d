"""Checks an estimator's parameters, and puts them in the engine's terms."""

import math
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from evolute import _knowledge

if TYPE_CHECKING:
    from evolute._native.search import Options
    from evolute._symbolic import SymbolicEstimator

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None

_DEFAULT_SECONDS = 10.0


def of(estimator: "SymbolicEstimator") -> "Options":
    seconds, operators = time(estimator.max_time), estimator.operators
    if seconds is None and estimator.generations is None and not _resumes(estimator):
        seconds = _DEFAULT_SECONDS
    if operators is not None and not isinstance(operators, str):
        names = check_scalar(operators, "operators", (list, tuple, set))
        operators = ",".join(check_scalar(name, "an operator", str) for name in names)
    return {
        "model": check_scalar(estimator.model, "model", str),
        "operators": operators,
        "max_size": whole(estimator.max_size, "max_size", 1),
        "seconds": seconds,
        "generations": count(estimator.generations, "generations"),
        "seed": seed(estimator.random_state, estimator.checkpoint),
        "device": check_scalar(estimator.device, "device", str),
        "balanced": estimator._is_balanced(),
        "n_jobs": jobs(estimator.n_jobs),
        "knowledge": _knowledge.pairs(estimator),
    }


def time(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < check_scalar(seconds, "max_time", Real) < math.inf:
        raise ValueError(f"max_time must be a number of seconds above 0, not {seconds}")
    return seconds


def jobs(n_jobs: int | None) -> int | None:
    return None if n_jobs is None else int(check_scalar(n_jobs, "n_jobs", Integral))


def count(value: int | None, name: str) -> int | None:
    return None if value is None else whole(value, name, 1)


def whole(value: Any, name: str, least: int) -> int:
    return int(check_scalar(value, name, Integral, min_val=least, max_val=2**64 - 1))


def _resumes(estimator: "SymbolicEstimator") -> bool:
    """If so, and no limit is given, those of the checkpoint hold."""
    path = estimator.checkpoint
    return bool(estimator.resume) and isinstance(path, str | PathLike) and Path(path).exists()


def seed(random_state: RandomState, checkpoint: object = None) -> int:
    """A whole number is the command line's `--seed`. Anything else is drawn from."""
    if random_state is None and checkpoint is not None:
        # The run that resumes must have the same seed.
        return 0
    if isinstance(random_state, Integral):
        return whole(random_state, "random_state", 0)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))
