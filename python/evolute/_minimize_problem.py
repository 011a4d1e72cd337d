"""Turns the arguments of `minimize` and `Optimizer` into the native options, and checks them."""

import math
import operator
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evolute import _choices, _data
from evolute._choices import Choice, Labels

Array: TypeAlias = NDArray[np.float64]
Pair: TypeAlias = Sequence[float | None] | Choice
Bounds: TypeAlias = Sequence[Pair] | Mapping[str, Pair | Sequence[Pair]] | ArrayLike | None
Numbers: TypeAlias = ArrayLike | Mapping[str, Any] | None
Selection: TypeAlias = bool | str | Sequence[bool] | Sequence[str] | NDArray[Any]

MOST_VARIABLES = 100_000


class Constraint(NamedTuple):
    """`low <= function(x) <= high`"""

    function: Callable[..., Any]
    low: ArrayLike
    high: ArrayLike


def variables(
    bounds: Bounds, x0: Numbers, step: Numbers, integer: Selection, log: Selection
) -> tuple[list[tuple[Any, ...]], Labels]:
    named = _named_bounds(bounds, x0)
    names = [name for name, _ in named]
    labelled = {
        at: (name, pair) for at, (name, pair) in enumerate(named) if isinstance(pair, Choice)
    }
    if all(_choices.is_numeric(choice) for _, choice in labelled.values()):
        labelled = {}
    columns = (
        _numbers("x0", x0, names, labelled),
        _numbers("step", step, names, {}),
        _selected("integer", integer, names),
        _selected("log", log, names),
    )
    fields = [
        (name, _domain(name, pair), *rest)
        for (name, pair), *rest in zip(named, *columns, strict=True)
    ]
    return fields, Labels(labelled)


def _named_bounds(bounds: Any, x0: Numbers) -> list[tuple[str, Any]]:
    if bounds is None and x0 is None:
        raise ValueError("give bounds, or a start as x0")
    if bounds is None:
        starts = x0 if isinstance(x0, Mapping) else {"x": np.atleast_1d(_data.array(x0))}
        bounds = {name: np.full((*np.shape(start), 2), None) for name, start in starts.items()}
    elif hasattr(bounds, "lb"):
        ends = np.broadcast_arrays(_data.floats(bounds.lb, "lb"), _data.floats(bounds.ub, "ub"))
        bounds = np.column_stack(ends)
        # As in SciPy, one pair serves every variable of the start.
        if len(bounds) == 1 and x0 is not None and not isinstance(x0, Mapping):
            bounds = bounds.repeat(_data.array(x0).size, axis=0)
    elif _data.column_names(bounds):
        bounds = _data.array(bounds)
    if not isinstance(bounds, Mapping):
        if not np.iterable(bounds):
            raise ValueError(
                f"bounds must have a (low, high) pair for each variable, not {bounds!r}"
            )
        return [(f"x[{index}]", pair) for index, pair in enumerate(bounds)]
    named = []
    for name, pairs in bounds.items():
        if array := re.fullmatch(r"(.*)\[(\d+)\]", name):
            if not 0 < int(array[2]) <= MOST_VARIABLES:
                raise ValueError(f"the array {name!r} must have 1 to {MOST_VARIABLES} elements")
            named += [(f"{array[1]}[{index}]", pairs) for index in range(int(array[2]))]
        elif np.iterable(pairs) and any(map(_is_domain, pairs)):
            named += [(f"{name}[{index}]", pair) for index, pair in enumerate(pairs)]
        else:
            named.append((name, pairs))
    return named


def _is_domain(given: Any) -> bool:
    return isinstance(given, Choice) or (np.iterable(given) and not isinstance(given, str))


def _domain(name: str, pair: Any) -> tuple[float, float] | list[float] | list[str]:
    if isinstance(pair, Choice):
        return _choices.domain(pair)
    try:
        return _data.interval(pair, name)
    except (TypeError, ValueError):
        raise ValueError(
            f"the bounds of `{name}` must be a (low, high) pair or a Choice, not {pair!r}"
        ) from None


def _places(argument: str, name: str, names: list[str]) -> list[int]:
    """The positions of the variable or the array that has this name."""
    places = [at for at, known in enumerate(names) if name in (known, known.partition("[")[0])]
    if not places:
        raise ValueError(f"{argument} names the unknown variable {name!r}")
    return places


def _numbers(
    argument: str, given: Any, names: list[str], labelled: Mapping[int, tuple[str, Choice]]
) -> list[float | None]:
    numbers = np.full(len(names), None)
    if given is None:
        return list(numbers)
    parts = (
        [(_places(argument, name, names), part) for name, part in given.items()]
        if isinstance(given, Mapping)
        else [(list(range(len(names))), given)]
    )
    for places, part in parts:
        if labelled.keys() & places:
            cells = part if _is_domain(part) and len(places) > 1 else [part] * len(places)
            part = [
                _choices.position(*labelled[at], cell) if at in labelled else cell
                for at, cell in zip(places, cells, strict=True)
            ]
        values = _data.floats(part, argument)
        if values.shape not in ((), (len(places),)):
            raise ValueError(f"{argument} has the shape {values.shape} for {len(places)} variables")
        numbers[places] = values
    return list(numbers)


def _selected(argument: str, given: Selection, names: list[str]) -> list[bool]:
    chosen = _data.array(given)
    if chosen.dtype == object:
        chosen = _data.array(chosen.tolist())
    if chosen.dtype == bool and chosen.shape in ((), (len(names),)):
        return [bool(flag) for flag in np.broadcast_to(chosen, len(names))]
    if chosen.dtype.kind != "U" and chosen.size:
        raise ValueError(f"{argument} must be True, a list of names, or {len(names)} booleans")
    places = {at for name in chosen.flat for at in _places(argument, str(name), names)}
    return [at in places for at in range(len(names))]


def constraints(given: Any) -> tuple[list[str], list[Constraint]]:
    """The formulas, and the functions."""
    every = given if isinstance(given, list | tuple) else [] if given is None else [given]
    formulas = [each for each in every if isinstance(each, str)]
    return formulas, [_constraint(each) for each in every if not isinstance(each, str)]


def _constraint(given: Any) -> Constraint:
    if isinstance(given, Mapping) and given.get("type") in ("eq", "ineq") and "fun" in given:
        function = _WithArguments(given["fun"], tuple(given.get("args", ())))
        return Constraint(function, 0, 0 if given["type"] == "eq" else math.inf)
    if hasattr(given, "lb") and hasattr(given, "fun"):
        return Constraint(given.fun, *_limits(given))
    if hasattr(given, "lb") and hasattr(given, "A"):
        return Constraint(_WithArguments(operator.matmul, (given.A.T,)), *_limits(given))
    raise TypeError(
        'a constraint is a text such as "x[0] + x[1] <= 1", {"type": "ineq", "fun": f} for '
        'f(x) >= 0, {"type": "eq", "fun": f}, or SciPy\'s NonlinearConstraint or '
        f"LinearConstraint, not {given!r}"
    )


def _limits(constraint: Any) -> tuple[Array, Array]:
    """The bounds of one of SciPy's constraints."""
    low, high = _data.floats(constraint.lb, "lb"), _data.floats(constraint.ub, "ub")
    if np.isnan(low).any() or np.isnan(high).any():
        raise ValueError("a constraint's bound is NaN or missing: an infinity leaves an end open")
    # SciPy gives it no meaning for an equality.
    if np.any(np.asarray(getattr(constraint, "keep_feasible", False), bool) & (low != high)):
        raise ValueError(
            "keep_feasible cannot be kept for a constraint, since the search evaluates points that "
            "break it: leave it out, and return NaN from the objective where it cannot be computed"
        )
    return low, high


@dataclass
class _WithArguments:
    """Unlike a closure, it can be sent to another process."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __call__(self, x: Array) -> Any:
        return self.function(x, *self.arguments)


def count(argument: str, given: float | None) -> int | None:
    """Takes 1e5 too."""
    if given is not None and not (1 <= given < 2**63 and given == int(given)):
        raise ValueError(f"{argument} must be a whole number from 1 up, not {given!r}")
    return None if given is None else int(given)


def duration(seconds: float | None) -> timedelta | None:
    if seconds is not None and not seconds > 0:
        raise ValueError(f"max_time must be above 0 seconds, not {seconds!r}")
    return None if seconds is None else timedelta(seconds=min(max(float(seconds), 1e-6), 1e10))


def seed(given: int | np.random.Generator | None) -> int:
    if isinstance(given, np.random.Generator):
        return int(given.integers(2**63))
    if given is not None and not 0 <= operator.index(given) < 2**64:
        raise ValueError(f"seed must be from 0 to 2**64 - 1, not {given!r}")
    return secrets.randbits(63) if given is None else int(given)
