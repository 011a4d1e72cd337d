"""Times a fit with three parameters for each of many groups and one shared, beside SciPy.

`least_squares` starts at the groups' typical values. It runs once with the Jacobian written out by
hand, and once with only its pattern of zeros. Each is timed with its defaults, and with the fastest
of several settings that reaches the optimum. Evolute gets no start, and its time includes standard
errors, which SciPy lacks.
"""

import argparse
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import least_squares

import evolute

FORMULA = "a[g]*exp(-k[g]*x) + c[g] + b*sin(x)"
ROWS = 20
# A sum of squares within this share of Evolute's has reached the optimum.
TOLERANCE = 1e-6
SETTINGS: list[dict[str, Any]] = [{}, *({"x_scale": "jac", "ftol": each} for each in (1e-4, 1e-8))]


def table(groups: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(groups)
    g, x = np.repeat(np.arange(groups), ROWS), np.tile(np.linspace(0, 8, ROWS), groups)
    a, k, c = (rng.uniform(*ends, groups)[g] for ends in [(2, 10), (0.3, 1.5), (0, 2)])
    return {"g": g, "x": x, "y": rng.normal(a * np.exp(-k * x) + c + 0.4 * np.sin(x), 0.05)}


def by_evolute(groups: int) -> tuple[float, float, float]:
    """The seconds, the sum of squares, and the megabytes by which the peak memory rose."""
    warnings.simplefilter("ignore")
    data = table(groups)
    evolute.calibrate(FORMULA, table(3))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        rss = evolute.calibrate(FORMULA, data).rss
        seconds.append(time.perf_counter() - start)
    return min(seconds), rss, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def by_scipy(groups: int, is_exact: bool, settings: dict[str, Any]) -> tuple[float, float]:
    g, x, y = table(groups).values()
    wave = np.sin(x)
    columns = np.column_stack([3 * g, 3 * g + 1, 3 * g + 2, np.full_like(g, 3 * groups)]).ravel()
    starts = np.arange(0, len(columns) + 1, 4)

    def residuals(values: np.ndarray) -> Any:
        a, k, c = values[:-1].reshape(-1, 3)[g].T
        return a * np.exp(-k * x) + c + values[-1] * wave - y

    def jacobian(values: np.ndarray) -> sparse.csr_array:
        a, k, _ = values[:-1].reshape(-1, 3)[g].T
        decay = np.exp(-k * x)
        slopes = np.column_stack([decay, -a * x * decay, np.ones_like(x), wave])
        return sparse.csr_array((slopes.ravel(), columns, starts))

    typical = np.append(np.tile([6, 0.9, 1], groups), 0.3)
    pattern = sparse.csr_array((np.ones(len(columns)), columns, starts))
    slopes = {"jac": jacobian} if is_exact else {"jac_sparsity": pattern}
    start = time.perf_counter()
    found = least_squares(residuals, typical, **slopes, **settings)
    return time.perf_counter() - start, 2 * found.cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", default="2500,10000,40000")
    print("| Groups | Evolute, s | MB | SciPy by pattern, s | Tuned | By hand | Tuned |")
    print("|--:" * 7 + "|")
    for groups in map(int, parser.parse_args().groups.split(",")):
        with ProcessPoolExecutor(1) as fresh:
            seconds, rss, megabytes = fresh.submit(by_evolute, groups).result()
        cells = [str(groups), f"{seconds:.3f}", f"{megabytes:.0f}"]
        for is_exact in (False, True):
            runs = [by_scipy(groups, is_exact, settings) for settings in SETTINGS]
            if min(reached for _, reached in runs) < rss * (1 - TOLERANCE):
                raise SystemExit(f"Evolute missed the optimum of {groups} groups")
            times = [took for took, reached in runs if reached <= rss * (1 + TOLERANCE)]
            cells += [f"{took:.2f} ({took / seconds:.0f}x)" for took in (runs[0][0], min(times))]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
