"""Evaluations a second of CMA-ES on Rosenbrock's function, beside pycma."""

import argparse
import time

import cma
import numpy as np
from threadpoolctl import threadpool_limits

import evolute
from summary import markdown

TARGET = 1e-10


def by_pycma(dimensions: int, seed: int) -> tuple[int, float]:
    """With a whole generation in one NumPy call and no bounds, which is its fastest form."""
    options = {"seed": seed, "verbose": -9, "ftarget": TARGET}
    strategy = cma.CMAEvolutionStrategy(np.zeros(dimensions), 0.5, options)
    while not strategy.stop():
        points = strategy.ask()
        x = np.array(points)
        values = (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)
        strategy.tell(points, values.tolist())
    return strategy.result.evaluations, strategy.result.fbest


def by_evolute(dimensions: int, seed: int) -> tuple[int, float]:
    formula = "sum(100*(x[i+1] - x[i]**2)**2 + (1 - x[i])**2 for i in range(len(x) - 1))"
    bounds = [(-5, 5)] * dimensions
    result = evolute.minimize(
        formula, bounds, "cma-es", target=TARGET, seed=seed, step=0.5, n_jobs=1
    )
    return result.nfev, result.fun


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimensions", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=15)
    options = parser.parse_args()
    rows = [["Method", "Solved", "Median evaluations", "Evaluations a second"]]
    for name, solve in {"pycma": by_pycma, "evolute": by_evolute}.items():
        with threadpool_limits(1):
            solve(2, 1)
            start = time.perf_counter()
            runs = [solve(options.dimensions, seed) for seed in range(1, options.seeds + 1)]
            seconds = time.perf_counter() - start
        counts, values = np.transpose(runs)
        solved = f"{np.sum(values <= TARGET)} of {len(runs)}"
        rows.append([name, solved, f"{np.median(counts):,.0f}", f"{counts.sum() / seconds:,.0f}"])
    print(markdown(rows))


if __name__ == "__main__":
    main()
