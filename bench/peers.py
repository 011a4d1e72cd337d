"""How a peer's search, which gives a Pareto front, answers a problem."""

from collections.abc import Callable
from dataclasses import replace

from formula import Array
from problem import Answer, Problem, r2
from results import Settings

# From inputs, targets and a seed to an answer that recommends nothing.
Search = Callable[[Array, Array, int, Settings], Answer]


def fit(search: Search, problem: Problem, seed: int, settings: Settings) -> Answer:
    """Where a law is known the whole front counts. Elsewhere a fifth of the rows picks from it."""
    held_out = 0 if problem.law else len(problem.y) // 5
    answer = search(problem.x[held_out:], problem.y[held_out:], seed, settings)
    if not held_out:
        return answer
    x, y = problem.x[:held_out], problem.y[:held_out]
    return replace(answer, model=max(answer.front, key=lambda member: r2(y, member(x))))
