"""Simulates differential equations with SciPy, and scores a simulation."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.integrate import solve_ivp

Rates: TypeAlias = Callable[[np.ndarray], Any]

FUNCTIONS = {
    name: getattr(np, name) for name in ["sin", "cos", "tanh", "exp", "log", "sqrt", "abs", "pi"]
}
FUNCTIONS |= {"Abs": np.abs, "cot": lambda angle: 1 / np.tan(angle)}
MOST_CALLS = 60_000


class BreakdownError(Exception):
    """A simulation has left the numbers, or takes too many steps."""


def rates_of(equations: Sequence[str]) -> Rates:
    """The right sides of equations over `x0`, `x1` and so on."""
    names = ", ".join(f"x{state}" for state in range(len(equations)))
    function = eval(f"lambda {names}: [{', '.join(equations)}]", dict(FUNCTIONS))
    return lambda states: function(*states)


def solve(
    rates: Rates,
    start: Sequence[float],
    times: np.ndarray,
    tolerance: float,
    most_calls: int = MOST_CALLS,
) -> np.ndarray:
    """A row of states for each time. All are NaN if the simulation breaks down."""
    calls = 0

    def guarded(_: float, states: np.ndarray) -> Any:
        nonlocal calls
        calls += 1
        values = rates(states)
        if calls > most_calls or not np.isfinite(values).all():
            raise BreakdownError
        return values

    try:
        with np.errstate(all="ignore"):
            span = (times[0], times[-1])
            solved = solve_ivp(
                guarded, span, start, "LSODA", times, rtol=tolerance, atol=tolerance / 100
            )
    except BreakdownError:
        return np.full((len(times), len(start)), np.nan)
    return solved.y.T if solved.success else np.full((len(times), len(start)), np.nan)


def score(truth: np.ndarray, simulated: np.ndarray) -> float:
    """The variance-weighted R2, which is minus infinity after a breakdown."""
    r2 = 1 - np.sum((truth - simulated) ** 2) / np.sum((truth - truth.mean(axis=0)) ** 2)
    return float(r2) if np.isfinite(r2) else -np.inf
