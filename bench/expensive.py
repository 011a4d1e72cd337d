"""Small budgets on awkward problems: `auto` beside Optuna's default and random sampling.

Each method is judged by the best feasible value that it evaluated, in the median of several seeds.
Optuna is given the constraints, the integers, the choices and the log scales as such.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from math import inf, isnan

import numpy as np
import optuna
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

import evolute
from expensive_problems import HELD_OUT, TUNING, Problem
from formula import Array
from summary import markdown


class Judge:
    """One run of a problem. It keeps the best feasible value, and the time spent evaluating."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.best = inf
        self.evaluations = 0
        self.seconds = 0.0

    def __call__(self, x: ArrayLike) -> Array:
        start = time.perf_counter()
        outputs = np.atleast_1d(self.problem.function(np.array(x, dtype=float)))
        self.evaluations += 1
        if np.all(outputs[1:] <= 0) and not isnan(outputs[0]):
            self.best = min(self.best, outputs[0])
        self.seconds += time.perf_counter() - start
        return outputs


def with_evolute(judge: Judge, seed: int) -> None:
    variables = judge.problem.variables
    optimizer = evolute.Optimizer(
        [
            evolute.Choice([str(at) for at in range(int(high) + 1)])
            if kind == "choice"
            else (low, high)
            for low, high, kind in variables
        ],
        integer=[variable.kind == "integer" for variable in variables],
        log=[variable.kind == "log" for variable in variables],
        max_evaluations=judge.problem.budget,
        seed=seed,
    )
    while not optimizer.done:
        points = optimizer.ask()
        outputs = np.array([judge(x) for x in points])
        optimizer.tell(points, outputs[:, 0], inequalities=outputs[:, 1:])


def with_optuna(judge: Judge, seed: int) -> None:
    def suggest(trial: optuna.Trial, name: str, low: float, high: float, kind: str) -> float:
        if kind == "choice":
            return float(trial.suggest_categorical(name, range(int(high) + 1)))
        if kind == "integer":
            return float(trial.suggest_int(name, int(low), int(high)))
        return float(trial.suggest_float(name, low, high, log=kind == "log"))

    def objective(trial: optuna.Trial) -> float:
        variables = enumerate(judge.problem.variables)
        value, *constraints = judge([suggest(trial, f"x{at}", *each) for at, each in variables])
        for at, constraint in enumerate(constraints):
            trial.set_constraint(f"g{at}", constraint)
        return float(value)

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=judge.problem.budget)


def at_random(judge: Judge, seed: int) -> None:
    stream = np.random.default_rng(seed)

    def draw(low: float, high: float, kind: str) -> float:
        if kind == "log":
            return float(np.exp(stream.uniform(np.log(low), np.log(high))))
        return (
            stream.uniform(low, high)
            if kind == "real"
            else float(stream.integers(int(low), int(high) + 1))
        )

    for _ in range(judge.problem.budget):
        judge([draw(*variable) for variable in judge.problem.variables])


def measure(
    method: Callable[[Judge, int], None], problem: Problem, seeds: int
) -> tuple[float, float]:
    """The median best value, and the method's own milliseconds for an evaluation."""
    judges = [Judge(problem) for _ in range(seeds)]
    start = time.perf_counter()
    for seed, judge in enumerate(judges):
        method(judge, seed)
    own = time.perf_counter() - start - sum(judge.seconds for judge in judges)
    assert all(judge.evaluations <= problem.budget for judge in judges)
    evaluations = sum(judge.evaluations for judge in judges)
    return float(np.median([judge.best for judge in judges])), 1e3 * own / evaluations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--tuning", action="store_true", help="the problems that auto was tuned on")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    rows = [["Problem", "Evaluations", "Evolute", "Optuna", "Random", "Evolute's ms an evaluation"]]
    ahead = behind = 0
    for problem in TUNING if options.tuning else HELD_OUT:
        with threadpool_limits(1):
            (ours, cost), (theirs, _), (random, _) = (
                measure(method, problem, options.seeds)
                for method in (with_evolute, with_optuna, at_random)
            )
        ahead += ours < theirs
        behind += ours > random
        values = (f"{value:.6g}" for value in (ours, theirs, random))
        rows.append([problem.name, str(problem.budget), *values, f"{cost:.1f}"])
    print(markdown(rows))
    print(
        f"\nAhead of Optuna on {ahead} of {len(rows) - 1}, and behind random sampling on {behind}."
    )


if __name__ == "__main__":
    main()
