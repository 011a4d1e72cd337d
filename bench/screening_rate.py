"""Enumerated formulas screened a second on one thread, with all the work round them counted."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import binary
from formula import evaluate
from summary import markdown

# No source can find this, so each works for the whole run.
LAW = "x0*x1 - x2 + sin(x0*x1*(x2 + x3)*(x3*x4 - 0.7) + x4/(x1 + 11))"
ROWS = 1000
# These screen on 64 rows.
SOURCES = ["enumeration", "inner-constants", "transforms", "residual", "backsolving", "remainder"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    parser.add_argument("--time", type=float, default=10.0, help="seconds of search")
    options = parser.parse_args()
    binary.require(options.evolute)

    x = np.random.default_rng(0).uniform(-5, 5, (ROWS, 5))
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        binary.write_table(table, x, evaluate(LAW, x))
        budget = ["--time", options.time, "--threads", 1, "--device", "cpu"]
        fit = binary.run([options.evolute, "fit", table, *budget, "--profile"])

    work = {name: (fit["yields"][name]["screened"], fit["profile"][name]) for name in SOURCES}
    counts, times = zip(*work.values(), strict=True)
    work["Together"] = (sum(counts), sum(times))
    rows = [[f"On {fit['device']}", "Screened", "Seconds", "A second"]]
    for name, (count, seconds) in work.items():
        rows.append([name, f"{count:,}", f"{seconds:.2f}", f"{count / seconds:.1e}"])
    print(markdown(rows))


if __name__ == "__main__":
    main()
