"""NSGA-II's hypervolume and time on ZDT1 to ZDT3 and DTLZ2, beside pymoo.

Both are given pymoo's own NumPy problem, 100 points, and the same number of generations.
"""

import argparse
import time
from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.indicators.hv import HV
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import evolute
from summary import markdown

POPULATION = 100


def by_pymoo(problem: Any, generations: int, seed: int) -> Any:
    return minimize(problem, NSGA2(pop_size=POPULATION), ("n_gen", generations), seed=seed).X


def by_evolute(problem: Any, generations: int, seed: int) -> Any:
    return evolute.minimize(
        problem.evaluate,
        np.column_stack([problem.xl, problem.xu]),
        "nsga-ii",
        max_evaluations=POPULATION * generations,
        seed=seed,
        vectorized=True,
        n_objectives=problem.n_obj,
        population=POPULATION,
    ).pareto_x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generations", type=int, default=250)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    rows = [["Problem", "pymoo's hypervolume", "Seconds", "Evolute's", "Seconds"]]
    for name in ("zdt1", "zdt2", "zdt3", "dtlz2"):
        problem, row = get_problem(name), [name.upper()]
        hypervolume = HV(ref_point=np.full(problem.n_obj, 1.1))
        for solve in (by_pymoo, by_evolute):
            solve(problem, 2, 0)
            start = time.perf_counter()
            fronts = [solve(problem, options.generations, seed) for seed in range(options.seeds)]
            seconds = (time.perf_counter() - start) / options.seeds
            volume = np.mean([hypervolume(problem.evaluate(front)) for front in fronts])
            row += [f"{volume:.4f}", f"{seconds:.3f}"]
        rows.append(row)
    print(markdown(rows))


if __name__ == "__main__":
    main()
