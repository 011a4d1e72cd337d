"""Checks an estimator's parameters, and puts them in the engine's terms.

The engine has a table of options. A parameter of a symbolic estimator that is named as one of its
rows needs no code here: it is checked by the row's syntax, and passed on.
"""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from evolute import _data
from evolute._native import search

if TYPE_CHECKING:
    from evolute._symbolic import SymbolicEstimator

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None

SYNTAX = {name: syntax for name, syntax, _ in search.options()}
_EVERY_SYNTAX = dict(search.syntaxes())

# The arguments of `fit` decide these.
_OF_THE_DATA = {"target", "weights", "sigma", "groups", "order", "columns", "task"}
# These go through `_running`, since the searches of several targets share them.
_OF_THE_RUN = {"time", "checkpoint", "checkpoint_every", "resume", "scheduler"}
# These have a default of their own in the signature, so None would be a mistake, as for "no limit".
_NEVER_NONE = {"max_size", "model"}


def of(estimator: "SymbolicEstimator") -> dict[str, Any]:
    """The options of its search, by their names in the table."""
    derived = {
        "balanced": estimator._is_balanced(),
        "bounds": _data.range_texts(getattr(estimator, "bounds", None)),
        "operators": _operators(estimator.operators),
        "seed": seed(estimator.random_state, estimator.checkpoint),
        "islands": _islands(estimator.islands),
        "repeatable": bool(estimator.repeatable),
        "device": check_scalar(estimator.device, "device", str),
    }
    elsewhere = {*derived, *_OF_THE_DATA, *_OF_THE_RUN}
    plain = (name for name in SYNTAX if name not in elsewhere)
    return derived | {name: _checked(getattr(estimator, name, None), name) for name in plain}


def of_named(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters of another search that are named as rows of the table, checked by their syntax."""
    checked = {
        name: _checked(value, name) for name, value in parameters.items() if name != "operators"
    }
    return checked | {"operators": _operators(parameters["operators"])}


def _checked(value: Any, name: str) -> Any:
    if value is None and name not in _NEVER_NONE:
        return None
    match _EVERY_SYNTAX[name]:
        case "switch":
            return bool(check_scalar(value, name, (bool, np.bool_)))
        case "count":
            return whole(value, name, 1)
        case "whole":
            return whole(value, name, 0)
        case "texts" | "names":
            texts = value if isinstance(value, list | tuple) else [value]
            return [check_scalar(text, name, str) for text in texts]
        case "pairs" if isinstance(value, Mapping):
            return ", ".join(f"{key}={text}" for key, text in value.items())
        case _:
            return check_scalar(value, name, str)


def _operators(operators: Any) -> str | None:
    if operators is None or isinstance(operators, str):
        return operators
    names = check_scalar(operators, "operators", (list, tuple, set))
    return ",".join(check_scalar(name, "an operator", str) for name in names)


def _islands(islands: Any) -> int | None:
    if islands is None:
        return None
    if not (isinstance(islands, Integral) and 0 < int(islands) < 2**32):
        raise ValueError(f"islands must be a whole number above 0, not {islands!r}")
    return int(islands)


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
