"""Runs `evolute calibrate` on the nonlinear regression problems of NIST, with no starts."""

import argparse
import math
import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import binary

FIRST_ROW = 60
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Problem:
    formula: str
    table: str
    rss: float
    standard_errors: list[float]


def read(path: Path) -> Problem:
    text = path.read_text()
    model = re.search(r"^\s*(y|log\[y\])\s*=(.*?)\+\s*e\s*$", text, re.MULTILINE | re.DOTALL)
    rss = re.search(r"Residual Sum of Squares:\s*(\S+)", text)
    if not model or not rss:
        raise ValueError(f"{path} is not in NIST's format")
    lines = text.splitlines()
    rows = [[float(word) for word in line.split()] for line in lines[FIRST_ROW:] if line.strip()]
    if model[1] != "y":
        rows = [[math.log(y), *inputs] for y, *inputs in rows]
    cells = [lines[FIRST_ROW - 1].split()[1:], *([str(value) for value in row] for row in rows)]
    return Problem(
        formula=" ".join(model[2].replace("[", "(").replace("]", ")").split()),
        table="\n".join(",".join(row) for row in cells),
        rss=float(rss[1]),
        standard_errors=[float(each) for each in re.findall(r"^\s*b\d+ =.* (\S+)$", text, re.M)],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NIST's .dat files")
    parser.add_argument("--seeds", type=int, default=5, help="runs of each problem")
    parser.add_argument("--time", type=float, default=3, help="the most seconds for a run")
    parser.add_argument("--binary", type=Path, default=binary.DEFAULT_PATH)
    arguments = parser.parse_args()
    binary.require(arguments.binary)

    paths = sorted(arguments.folder.glob("*.dat"))
    solved = [0] * arguments.seeds
    print("| Problem | Solved | Worst gap in RSS | In standard errors | Longest, s |")
    print("|---|--:|--:|--:|--:|")
    for path in paths:
        problem = read(path)
        gaps, error_gaps, seconds = [], [], []
        for seed in range(arguments.seeds):
            with tempfile.NamedTemporaryFile("w", suffix=".csv") as table:
                print(problem.table, file=table, flush=True)
                words = ["calibrate", problem.formula, table.name, "--target", "y", "--seed", seed]
                start = time.perf_counter()
                fit = binary.run([arguments.binary, *words, "--time", arguments.time])
                seconds.append(time.perf_counter() - start)
            gaps.append(abs(fit["rss"] / problem.rss - 1))
            # Sorted, because like terms of a sum may come in any order.
            errors = sorted(error or math.inf for error in fit["standard_errors"].values())
            pairs = zip(errors, sorted(problem.standard_errors), strict=True)
            error_gaps.append(max(abs(ours / certified - 1) for ours, certified in pairs))
        passed = [
            g <= TOLERANCE and s <= arguments.time for g, s in zip(gaps, seconds, strict=True)
        ]
        solved = [count + each for count, each in zip(solved, passed, strict=True)]
        figures = f"{max(gaps):.0e} | {max(error_gaps):.0e} | {max(seconds):.2f}"
        print(f"| {path.stem} | {sum(passed)}/{len(passed)} | {figures} |", flush=True)
    print(f"\nSolved of {len(paths)}, by seed: {solved}")


if __name__ == "__main__":
    main()
