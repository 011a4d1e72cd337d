"""Formulas fitted a second by this build and by another, in turns, on the same searches."""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

import binary
from formula import evaluate
from summary import markdown

LAW = "x0*sin(x1*x2)/(1 + x3**2) + sqrt(x4)*exp(-x1/x3)"


class Search(NamedTuple):
    rows: int
    generations: int
    flags: tuple[str, ...] = ()


# On few rows the time goes to breeding and bookkeeping, and on many to the fitter.
SEARCHES = {
    "Trees, 50 rows": Search(50, 300),
    "Trees, 4,000 rows": Search(4000, 60),
    "Linear programs": Search(300, 100, ("--model", "linear-gp")),
    "A template": Search(300, 60, ("--template", "f(x0, x1, x2, x3) + k*g(x1, x3, x4)")),
    "Huber's loss": Search(300, 40, ("--loss", "huber")),
    "Three classes": Search(300, 25, ("--task", "classify")),
    "Four islands": Search(300, 40, ("--islands", "4")),
}


def write_table(path: Path, search: Search) -> None:
    random = np.random.default_rng(0)
    x = random.uniform(0.5, 3, (search.rows, 5))
    y = evaluate(LAW, x) + random.normal(0, 0.05, search.rows)
    if "classify" in search.flags:
        y = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3])).astype(np.float64)
    binary.write_table(path, x, y)


def fastest_fits(builds: list[Path], search: Search, options: argparse.Namespace) -> list[Any]:
    """Each build's quickest fit. The builds take turns, so that they share the machine's moods."""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        write_table(table, search)
        budget = ["--generations", search.generations, "--threads", options.threads]
        words = ["fit", table, "--device", "cpu", *budget, *search.flags]
        turns = [[binary.run([build, *words]) for build in builds] for _ in range(options.repeats)]
    return [min(fits, key=lambda fit: fit["seconds"]) for fits in zip(*turns, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, required=True, help="the other build's binary")
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    builds = [options.evolute, options.against]
    for build in builds:
        binary.require(build)

    rows = [["Formulas a second", "This build", "The other", "Ratio", "Same work", "Loss ratio"]]
    ratios = []
    for name, search in SEARCHES.items():
        ours, theirs = fastest_fits(builds, search, options)
        rates = [fit["formulas_tried"] / fit["seconds"] for fit in (ours, theirs)]
        ratios.append(rates[0] / rates[1])
        same_work = "yes" if ours["formulas_tried"] == theirs["formulas_tried"] else "no"
        figures = [f"{rate:,.0f}" for rate in rates] + [f"{ratios[-1]:.2f}"]
        rows.append([name, *figures, same_work, f"{ours['loss'] / theirs['loss']:.6f}"])
    print(markdown(rows))
    print(f"The geometric mean of the ratios is {geometric_mean(ratios):.3f}.")


if __name__ == "__main__":
    main()
