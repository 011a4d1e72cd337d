"""`SymbolicRegressor.predict` beside NumPy on the same formula, and the time to import Evolute."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from evolute import SymbolicRegressor
from formula import Array
from summary import markdown

# The number of columns, and the formula.
FORMULAS = [
    (2, "2*pi*sqrt(x0/x1)"),
    (4, "1.5*x0*x1/(x2 + x3)**2 - 0.25*x0"),
    (3, "exp(-0.5*((x0 - x1)/x2)**2)/(2.5066*x2)"),
    (4, "0.7*x0*sin(3.1*x1 + x2)*exp(-0.2*x3)"),
    (5, "4.2 + 0.3*x0**1.7*log(x1 + x2) - 2.1*tanh(x3/x4) + 0.05*x0*x4/sqrt(x2)"),
]
IMPORT = """
import time, numpy, sklearn.base
start = time.perf_counter()
import evolute
evolute.SymbolicRegressor
print(time.perf_counter() - start)
"""


def holding(formula: str, columns: int, folder: Path) -> SymbolicRegressor:
    """A regressor whose model file has been given this formula."""
    path, rows = folder / "model.json", np.repeat([[1], [3]], columns, axis=1)
    SymbolicRegressor(generations=1).fit(rows, [0, 1]).save(path)
    file = json.loads(path.read_text())
    file |= {"front": [{"parts": [formula], "loss": 0}], "recommended": 0}
    path.write_text(json.dumps(file))
    return SymbolicRegressor.load(path)


def fastest(work: Callable[[], Array], repeats: int) -> tuple[float, Array]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest is kept")
    parser.add_argument("--threads", type=int, help="for Evolute; all cores by default")
    arguments = parser.parse_args()

    table = [["Formula", "Order", "NumPy, ms", "Evolute, ms", "Ratio"]]
    ratios: dict[str, list[float]] = {"C": [], "F": []}
    for columns, formula in FORMULAS:
        with tempfile.TemporaryDirectory() as folder:
            model = holding(formula, columns, Path(folder)).set_params(n_jobs=arguments.threads)
        x = np.random.default_rng(0).uniform(1, 3, (arguments.rows, columns))
        for order, laid_out in [("C", x), ("F", np.asfortranarray(x))]:
            names = vars(np) | {f"x{index}": column for index, column in enumerate(laid_out.T)}
            theirs, expected = fastest(partial(eval, formula, names), arguments.repeats)
            ours, predicted = fastest(partial(model.predict, laid_out), arguments.repeats)
            if not np.allclose(predicted, expected, rtol=1e-12, atol=1e-12):
                sys.exit(f"Evolute and NumPy disagree on {formula}")
            ratios[order].append(theirs / ours)
            times = [f"{1000 * theirs:.0f}", f"{1000 * ours:.0f}", f"{theirs / ours:.1f}x"]
            table.append([f"`{formula}`", order, *times])
    for order, each in ratios.items():
        table.append(["Geometric mean", order, "", "", f"{geometric_mean(each):.1f}x"])
    print(markdown(table))

    command = [sys.executable, "-c", IMPORT]
    seconds = min(float(subprocess.check_output(command)) for _ in range(arguments.repeats))
    print(f"Importing Evolute's estimators after NumPy and scikit-learn: {1000 * seconds:.0f} ms")


if __name__ == "__main__":
    main()
