"""The share of BBOB's 51 targets, from 1e2 to 1e-8 above the optimum, that each method reaches.

Runs are stored as they finish, and a run that is already stored is not repeated.
"""

import argparse
import contextlib
import itertools
import json
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cma
import cocoex
import numpy as np
import optuna
from scipy.optimize import differential_evolution, minimize
from threadpoolctl import threadpool_limits

from formula import Array
from summary import markdown

TARGETS = np.logspace(2, -8, 51)
PEERS = ["pycma-bipop", "pycma-lq", "scipy-de", "scipy-cobyqa", "optuna"]
OURS = ["auto", "cma-es", "l-shade", "genetic", "swarm", "fireworks"]
OURS += ["bayesian", "trust-region", "lq-cma-es"]

# Method, dimensions, evaluations, instance, function.
Key = tuple[str, int, int, int, int]


class FinishedError(Exception):
    """The budget is spent, or the last target is reached."""


class Judge:
    """One problem. It counts the evaluations itself, and ends the run."""

    def __init__(self, function: int, dimensions: int, instance: int, budget: int) -> None:
        self.problem = cocoex.BareProblem("bbob", function, dimensions, instance)
        self.optimum = self.problem.best_value()
        self.left = budget
        self.errors: list[float] = []

    def __call__(self, x: Array) -> float:
        value = float(self.problem(x))
        self.left -= 1
        self.errors.append(value - self.optimum)
        if self.left == 0 or self.errors[-1] <= TARGETS[-1]:
            raise FinishedError
        return value


def solve(method: str, judge: Judge, dimensions: int, seed: int) -> None:
    bounds = [(-5.0, 5.0)] * dimensions
    stream = np.random.default_rng(seed)
    if method == "pycma-bipop":
        options = {"bounds": [-5, 5], "seed": seed, "verbose": -9}
        cma.fmin2(
            judge, lambda: stream.uniform(-4, 4, dimensions), 2, options, restarts=20, bipop=True
        )
    elif method == "pycma-lq":
        # As in Hansen (2019): no bounds, and restarts with twice the population.
        options = {"seed": seed, "verbose": -9}
        cma.fmin_lq_surr2(judge, lambda: stream.uniform(-4, 4, dimensions), 2, options, restarts=20)
    elif method == "scipy-cobyqa":
        start = np.zeros(dimensions)
        limits = {
            "initial_tr_radius": 2,
            "final_tr_radius": 1e-9,
            "maxfev": 10**9,
            "maxiter": 10**9,
        }
        while True:
            minimize(judge, start, method="COBYQA", bounds=bounds, options=limits)
            start = stream.uniform(-4, 4, dimensions)
    elif method == "optuna":
        optuna.logging.set_verbosity(optuna.logging.CRITICAL)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        names = [f"x{at}" for at in range(dimensions)]
        study.optimize(
            lambda trial: judge(np.array([trial.suggest_float(x, -5, 5) for x in names]))
        )
    elif method == "scipy-de":
        # With its default tolerance it stops far from the optimum. It restarts if it converges.
        while True:
            differential_evolution(judge, bounds, maxiter=10**6, tol=0, atol=1e-10, rng=stream)
    else:
        import evolute

        evolute.minimize(judge, bounds, algorithm=method, max_evaluations=judge.left, seed=seed)


def measure(key: Key, budgets: list[int]) -> dict[Key, float]:
    """A peer does not plan for its budget, so its run also serves for the smaller `budgets`."""
    method, dimensions, budget, instance, function = key
    judge = Judge(function, dimensions, instance, budget)
    with contextlib.suppress(FinishedError):
        solve(method, judge, dimensions, seed=100 * instance + function)
    served = [each for each in budgets if each <= budget] if method in PEERS else [budget]
    return {
        (method, dimensions, each, instance, function): min(judge.errors[:each]) for each in served
    }


def report(errors: dict[Key, float]) -> Iterator[list[str]]:
    shares: dict[str, dict[tuple[int, int], list[float]]] = defaultdict(lambda: defaultdict(list))
    for (method, size, budget, *_), error in errors.items():
        shares[method][size, budget].append(float(np.mean(error <= TARGETS)))
    columns = sorted({key[1:3] for key in errors})
    yield ["Method", *(f"{size} dimensions, {budget:,} evaluations" for size, budget in columns)]
    for method, by_column in shares.items():
        cells = (by_column[column] for column in columns)
        yield [
            method,
            *(f"{np.mean(cell):.3f} ({len(cell)} runs)" if cell else "" for cell in cells),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=OURS + PEERS, default=["auto", PEERS[0]])
    parser.add_argument("--dimensions", type=int, nargs="+", default=[10])
    parser.add_argument("--evaluations", type=int, nargs="+", default=[100_000])
    parser.add_argument("--instances", type=int, default=3, help="of each of the 24 functions")
    parser.add_argument(
        "--results", type=Path, default=Path(__file__).parent / "results/bbob.jsonl"
    )
    parser.add_argument("--time", type=float, default=np.inf, help="start no run after so long")
    options = parser.parse_args()
    options.results.parent.mkdir(parents=True, exist_ok=True)
    options.results.touch()
    errors = {tuple(key): error for *key, error in map(json.loads, options.results.open())}
    instances, functions = range(1, options.instances + 1), range(1, 25)
    budgets = sorted(options.evaluations, reverse=True)
    keys = list(
        itertools.product(options.methods, options.dimensions, budgets, instances, functions)
    )
    deadline = time.monotonic() + options.time
    with threadpool_limits(1), options.results.open("a", buffering=1) as results:
        for key in keys:
            if key not in errors and time.monotonic() < deadline:
                for served, error in measure(key, budgets).items():
                    errors[served] = error
                    print(json.dumps([*served, error]), file=results)
    done = {key: errors[key] for key in keys if key in errors}
    print(markdown(list(report(done))))


if __name__ == "__main__":
    main()
