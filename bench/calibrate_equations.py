"""Fits differential equations to real measurements, beside solve_ivp inside least_squares.

SciPy starts 20% from the optimum. It is timed with several solvers and tolerances, and the fastest
that reaches the same sum of squares counts. Evolute has no start, and its time includes its search,
standard errors and profile intervals. Both have one thread.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import evolute

Solver: TypeAlias = Callable[..., Any]

SAME = 1e-6
SIR = "S' = -b*S*I; I' = b*S*I - g*I; S(0) = 763 - I0; I(0) = I0; in_bed = I"
ABSORPTION = """
    gut' = -ka[subject]*gut
    conc' = ka[subject]*gut/V[subject] - ke*conc
    gut(0) = dose
    conc(0) = 0
"""
# Water leaves each tank by Torricelli's law. The upper one, whose level is in units of its own
# height, spills a share of its surplus into the lower, and the sensor's range ends at 10.
TANKS = """
    full = 1/(1 + exp(50*(1 - upper)))
    surplus = full*max(pump*u - drain*sqrt(max(upper, 0)), 0)
    upper' = pump*u - drain*sqrt(max(upper, 0)) - surplus
    lower' = fill*sqrt(max(upper, 0)) + spill*surplus - leak*sqrt(max(lower, 0))
    y = min(lower + offset, 10)
"""
PLAIN_TANKS = """
    upper' = pump*u - drain*sqrt(max(upper, 0))
    lower' = drain*sqrt(max(upper, 0)) - leak*sqrt(max(lower, 0))
    y = min(lower, 10)
"""


def influenza(values: np.ndarray, data: pl.DataFrame, solve: Solver) -> Any:
    b, g, first = values
    times = data["day"].to_numpy()

    def rates(_: float, states: np.ndarray) -> list[float]:
        infections = b * states[0] * states[1]
        return [-infections, infections - g * states[1]]

    return solve(rates, times, [763 - first, first])[1] - data["in_bed"].to_numpy()


def theophylline(
    values: np.ndarray, subjects: list[dict[str, np.ndarray]], solve: Solver
) -> np.ndarray:
    def of_subject(ka: float, volume: float, rows: dict[str, np.ndarray]) -> Any:
        def rates(_: float, states: np.ndarray) -> list[float]:
            return [-ka * states[0], ka * states[0] / volume - values[-1] * states[1]]

        return solve(rates, rows["t"], [rows["dose"][0], 0])[1] - rows["conc"]

    return np.concatenate(list(map(of_subject, values[:12], values[12:24], subjects)))


def solved(rates: Any, times: np.ndarray, start: list[float], method: str, tolerance: float) -> Any:
    span = (0, times[-1])
    return solve_ivp(rates, span, start, method, times, rtol=tolerance, atol=tolerance / 100).y


def least_time(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def compare(
    name: str, model: str, data: pl.DataFrame, along: str, residuals: Solver, pattern: Any
) -> None:
    ours, fit = least_time(lambda: evolute.calibrate(model, data, along=along, n_jobs=1), 5)
    best = np.array(list(fit.parameters.values()))
    start = best * np.resize([1.2, 0.8], len(best))
    runs = []
    sparsities = [None] if pattern is None else [None, pattern]
    for method, tolerance, sparsity in product(
        ["RK45", "DOP853", "LSODA"], [1e-4, 1e-6, 1e-8], sparsities
    ):
        own = partial(residuals, solve=partial(solved, method=method, tolerance=tolerance))
        seconds, found = least_time(
            partial(least_squares, own, start, x_scale=start, jac_sparsity=sparsity), 2
        )
        rss = np.sum(
            residuals(found.x, solve=partial(solved, method="DOP853", tolerance=1e-11)) ** 2
        )
        if rss <= fit.rss * (1 + SAME):
            runs.append((seconds, f"{method} at {tolerance:.0e}", abs(rss / fit.rss - 1)))
    theirs, setting, gap = min(runs)
    slowest = max(runs)[0]
    times = f"{ours:.4f} | {theirs:.4f}, {setting} | {theirs / ours:.1f}x | {slowest / ours:.0f}x"
    print(f"| {name} | {fit.rss:.6g} | {gap:.0e} | {times} |")


def tanks(folder: Path) -> None:
    train, test = (pl.read_csv(folder / f"cascaded_tanks_{part}.csv") for part in ("train", "test"))
    for name, model in [("without overflow", PLAIN_TANKS), ("with overflow", TANKS)]:
        bounds = {"upper_0": (0, 1)} if model is TANKS else {}
        fit = evolute.calibrate(model, train, bounds=bounds, max_time=30)
        errors = [
            np.sqrt(np.mean((fit.predict(own) - own["y"].to_numpy()) ** 2)) for own in (train, test)
        ]
        print(f"Tanks {name}: RMSE {errors[0]:.3f} V in training, {errors[1]:.3f} V in the test")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the tables that bench/README.md lists")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    print("| Data | Sum of squares | SciPy's gap | Evolute, s | SciPy, s | Ratio | Slowest |")
    print("|---|" + "--:|" * 6)
    data = pl.read_csv(folder / "influenza_1978.csv").select("day", "in_bed")
    compare("Influenza", SIR, data, "day", partial(influenza, data=data), None)
    data = pl.read_csv(folder / "theophylline.csv")
    subjects = [
        {name: own[name].to_numpy() for name in own.columns} for own in data.partition_by("subject")
    ]
    own = np.repeat(np.eye(12), 11, axis=0)
    pattern = np.column_stack([own, own, np.ones(len(own))])
    compare(
        "Theophylline", ABSORPTION, data, "t", partial(theophylline, subjects=subjects), pattern
    )
    tanks(folder)


if __name__ == "__main__":
    main()
